//go:build linux

package cable_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// oneCard has an InfiniBand adapter, mlx5_4, and no GPU.
func oneCard() *record.Fingerprint {
	f := rig.Plain()
	f.RDMA = rig.H100().RDMA[:1]
	return f
}

func written(t *testing.T, f *record.Fingerprint) string {
	root := t.TempDir()
	rig.Write(t, root, f)
	return root
}

type silent struct{ io.Writer }

func (silent) Next() (string, error) { return "", io.EOF }

func TestEveryCommandOnlyReads(t *testing.T) {
	f := rig.HGX()
	root := written(t, f)
	for _, path := range []string{
		"usr/bin/mlxlink", "usr/sbin/ethtool", filepath.Join(collect.PCIDevices, f.RDMA[4].PCI.Address, "net/ens9f0np0"),
		filepath.Join(collect.PCIDevices, f.RDMA[5].PCI.Address, "physfn"),
		filepath.Join(collect.PCIDevices, f.RDMA[6].PCI.Address, "net/--reset"),
	} {
		if err := os.MkdirAll(filepath.Join(root, path), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	allowed := regexp.MustCompile(`^(mstlink -d [0-9a-f:.]+ --json -m -c|ethtool -m ens9f0np0|` +
		`smpquery --Ca=mlx5_\d+ --Port=1 --Direct node(info|desc) 0,1)$`)
	var mu sync.Mutex
	ran := map[string]int{}
	cable.Source().Capture(t.Context(), &collect.Machine{
		Root: root, Carried: func(string) []string { return nil },
		LookPath: func(string) (string, error) { return "", os.ErrNotExist },
		Start: func(_ context.Context, argv []string, _ ...string) collect.Child {
			mu.Lock()
			defer mu.Unlock()
			tool := filepath.Base(argv[0])
			if ran[tool]++; !allowed.MatchString(tool + " " + strings.Join(argv[1:], " ")) {
				t.Errorf("it ran %q", argv)
			}
			return silent{}
		},
	}, nil)
	// One of the eleven is a virtual function.
	if ran["mstlink"] != 10 || ran["ethtool"] != 1 || ran["smpquery"] != 18 {
		t.Errorf("it ran %v", ran)
	}
}

func TestToolsThatFailAreNamed(t *testing.T) {
	for tool, want := range map[string]string{
		rig.ToolAbsent: "mstlink or mlxlink is not installed", rig.ToolHangs: "mstlink: no answer within 1s",
		rig.ToolCutOff: "cut off",
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			f := oneCard()
			rig.Plug(f, "mlx5_4", rig.Cable{Tool: tool})
			prober := probe.Prober{Root: written(t, f)}
			if tool == rig.ToolHangs {
				prober.Deadline = time.Second
			}
			found := prober.Fingerprint(t.Context())
			links := *collect.Facts[[]cable.Link](found, cable.Name)
			if len(links) != 1 || links[0].Listed || !strings.Contains(links[0].Why, want) {
				t.Errorf("got %+v", links)
			}
		})
	}
}

func TestMlxlinkStandsInForAnMstlinkThatIsTooOld(t *testing.T) {
	root := written(t, oneCard())
	if err := os.Rename(root+"/usr/sbin/mstlink", root+"/usr/sbin/mlxlink"); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/bin/false", root+"/usr/sbin/mstlink"); err != nil {
		t.Fatal(err)
	}
	found := probe.Prober{Root: root}.Fingerprint(t.Context())
	want := "mlx5_4:1, cable serial EXFE5B1A40, to port 2 of leaf-01 (0xfc6a1c0300a1b200)"
	if got := cable.Locate(found, "mlx5_4:1", record.Say("mlx5_4:1")).String(); got != want || found.Gapped(cable.Name) {
		t.Errorf("got %q, and %v", got, found.Unread)
	}
}

func TestHostWithNoCableToReadKeepsNothing(t *testing.T) {
	soft := oneCard()
	soft.RDMA[0].PCI = nil
	for _, f := range []*record.Fingerprint{rig.Plain(), soft} {
		found := probe.Prober{Root: written(t, f)}.Fingerprint(t.Context())
		gap := func(g record.Gap) bool { return g.What == cable.Name }
		if found.Facts[cable.Name] != nil || cable.Source().Keeps(found) || slices.ContainsFunc(found.Unread, gap) {
			t.Errorf("got %s", found.Facts[cable.Name])
		}
	}
}
