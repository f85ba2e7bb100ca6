//go:build linux

package probe

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const cutShort = `| NPU   Name      | Health       | Power(W)  Temp(C)  Hugepages-Usage(page) |
| Chip  Phy-ID    | Bus-Id       | AICore(%) Memory-Usage(MB) HBM-Usage(MB) |
| 3     Ascend910 | OK           | 171.2     35       0    / 0              |
| 0     6         | 0000:8D:00.0 | 0         0    / 0         3102 / 65536  |
| 3     Ascend910 | Alarm        | -         44       0    / 0              |
`

func TestNPUSMIFailures(t *testing.T) {
	for _, c := range []struct {
		name, script string
		state        record.DriverState
		why          string
		chips        int
	}{
		{"error", "echo dcmi module initialize failed. ret is -8005; exit 1", record.DriverBroken, "ret is -8005", 0},
		{"error with status 0", "echo dcmi module initialize failed", record.DriverBroken, "initialize failed", 0},
		{"busy", "echo the device is used. ret is -8020; exit 1", record.DriverUnasked, "in use", 0},
		{"crash", "kill -SEGV $$", record.DriverBroken, "segmentation fault", 0},
		{"hang", "sleep 600", record.DriverBroken, "no answer within 3s", 0},
		{"flood", "yes " + strings.Repeat("x", 999), record.DriverBroken, "more than 1 MiB", 0},
		{"new layout", "echo '| Unit | State | Load |'", record.DriverUnasked, "layout", 0},
		{"cut short", "cat <<'END'\n" + cutShort + "END", record.DriverUnasked, `"3 Ascend910"`, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := files(t, map[string]string{"dev/davinci_manager": "", "script": c.script + "\n"})
			script(t, p, "usr/local/sbin/npu-smi")
			p.Deadline = 3 * time.Second
			f := p.Fingerprint(t.Context())
			wantDriver(t, f.Ascend, c.state, c.why)
			same(t, len(f.NPUs), c.chips)
		})
	}
}

// script installs the tree's file "script" as a program.
func script(t *testing.T, p Prober, name string) {
	t.Helper()
	runTool(t, []string{"sh", "-c", `mkdir -p "${2%/*}" && { echo '#!/bin/sh'; cat "$1"; } >"$2" && chmod +x "$2"`,
		"sh", filepath.Join(p.Root, "script"), filepath.Join(p.Root, name)})
}

func TestAscendToolWithNoModule(t *testing.T) {
	p := files(t, map[string]string{"script": "exit 1\n"})
	script(t, p, "usr/local/bin/npu-smi")
	wantDriver(t, p.Fingerprint(t.Context()).Ascend, record.DriverAbsent, "kernel module")
}

func TestInterruptionDoesNotBlameAscend(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantDriver(t, host(t, rig.Ascend()).Fingerprint(ctx).Ascend, record.DriverUnasked, "interrupted")
}

func TestToolsOutputIsKeptByteForByte(t *testing.T) {
	p := files(t, map[string]string{"dev/davinci_manager": "", "script": `printf 'one\r\n\n\377two'; exit 3`})
	script(t, p, "usr/local/bin/npu-smi")
	f := p.Fingerprint(t.Context())
	same(t, string(f.Raw["ascend/info.out"]), "one\r\n\n\xfftwo")
	if index := string(f.Raw["ascend/index.json"]); !strings.Contains(index, "exit status 3") {
		t.Errorf("the index is %s", index)
	}
	same(t, len(files(t, nil).Fingerprint(t.Context()).Raw), 0)
}

func TestNPUPorts(t *testing.T) {
	want := rig.Ascend()
	down, mute := &want.NPUs[2], &want.NPUs[5]
	down.LinkUp, down.LinkGbps, down.NetHealth, down.IP = new(false), nil, "Init", ""
	mute.LinkUp, mute.LinkGbps, mute.NetHealth, mute.IP = nil, nil, "", ""
	p := host(t, want)
	f := p.Fingerprint(t.Context())
	same(t, f.NPUs, want.NPUs)
	wantGap(t, f, "NPU 5 network port", "hccn_tool -link: exit status 1: Invalid parameter")
	same(t, hasGap(f, "NPU 2 network port", ""), false)

	must(t, os.Remove(filepath.Join(p.Root, ascendDriver, "tools/hccn_tool")))
	f = p.Fingerprint(t.Context())
	same(t, f.Ascend, want.Ascend)
	wantGap(t, f, "NPU network ports", "not installed")
}

func TestEveryDieIsSampledUntilTheRecordingStops(t *testing.T) {
	a3 := rig.AscendA3()
	sampler := host(t, a3).Watch(t.Context(), a3, time.Millisecond)
	defer sampler.Close()
	sampler.Await(t.Context())
	seen, all := map[string]record.Sample{}, make(chan struct{})
	stop := sampler.Record(func(s record.Sample) {
		if _, known := seen[s.GPU]; !known {
			s.Seconds = 0
			if seen[s.GPU] = s; len(seen) == len(a3.NPUs) {
				close(all)
			}
		}
	})
	<-all
	must(t, stop())
	same(t, seen["npu-11"], record.Sample{
		GPU: "npu-11", PowerWatts: new(93.4), TemperatureC: new(38), SMClockMHz: new(800), UtilisationPct: new(0),
	})
}

// Some of these tools' setters look like queries, such as `hccn_tool -eth_test -g`.
func TestOnlyQueriesAreRunOnAnNPU(t *testing.T) {
	query := regexp.MustCompile(`/(npu-smi info( -m| -t (board|common|ecc|health|hccs) -i \d+( -c \d)?)?|` +
		`hccn_tool -i \d+ -(link|speed|net_health|ip|link_stat|stat|optical) -g)$`)
	f := host(t, rig.Ascend()).Fingerprint(t.Context())
	for _, index := range []string{"ascend/index.json", "ascend-status/index.json"} {
		var raw collect.Raw
		must(t, json.Unmarshal(f.Raw[index], &raw))
		for _, out := range raw {
			if command := strings.Join(out.Command, " "); command != "" && !query.MatchString(command) {
				t.Errorf("it ran %s", command)
			}
		}
	}
}
