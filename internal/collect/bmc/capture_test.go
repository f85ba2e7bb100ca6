package bmc_test

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// quirk gives a BMC's answer, from the one that a sound BMC gives. nil is silence.
type quirk func(request collect.IPMIRequest, sound []byte) []byte

type quirky struct {
	*rig.Controller
	quirk
}

func (q quirky) Ask(ctx context.Context, request collect.IPMIRequest) ([]byte, error) {
	sound, err := q.Controller.Ask(ctx, request)
	if answer := q.quirk(request, sound); answer != nil {
		return answer, err
	}
	<-ctx.Done()
	return nil, context.Cause(ctx)
}

func on(command collect.IPMICommand, change func(sound []byte) []byte) quirk {
	return func(request collect.IPMIRequest, sound []byte) []byte {
		if request.Command == command {
			return change(sound)
		}
		return sound
	}
}

func always(answer ...byte) func([]byte) []byte { return func([]byte) []byte { return answer } }

func lookAt(raw collect.Raw) rule.Look {
	f := &record.Fingerprint{}
	bmc.Source().ReadInto(f, raw)
	return rule.Look{Fingerprint: f}
}

func denied() collect.Raw { return collect.Raw{"device": collect.NewOutput("", fs.ErrPermission)} }

// ask reads a healthy BMC that has a quirk, by a clock that does not wait.
func ask(t *testing.T, q quirk) (look rule.Look) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, collect.Overdue(time.Minute))
		defer cancel()
		look = lookAt(bmc.Source().Capture(ctx, &collect.Machine{OpenIPMI: func(string) (collect.IPMI, error) {
			return quirky{rig.NewController(rig.HealthyBMC()), q}, nil
		}}, nil))
	})
	return look
}

func TestABMCIsReadWhole(t *testing.T) {
	want := rig.HealthyBMC()
	requests, seen := 0, map[collect.IPMICommand]bool{}
	for name, q := range map[string]quirk{
		"sound": on(0, nil),
		"busy now and then": func(_ collect.IPMIRequest, sound []byte) []byte {
			if requests++; requests%3 == 0 {
				return []byte{0xc0}
			}
			return sound
		},
		"small buffers, and another reader": func(request collect.IPMIRequest, sound []byte) []byte {
			seen[request.Command] = true
			switch requests++; {
			case request.Command != collect.IPMIGetSDR:
			case len(sound) > 20:
				return []byte{0xca}
			case requests%7 == 0 || request.Data[4] > 0 && request.Data[0] != 0x34:
				return []byte{0xc5}
			}
			return sound
		},
		"truncates whole records": on(collect.IPMIGetSDR, func(sound []byte) []byte { return sound[:min(len(sound), 24)] }),
	} {
		got := bmc.Of(ask(t, q).Fingerprint)
		if len(got.Supplies) != 6 || got.Supplies[2] != (bmc.Supply{
			Slot: "3", Instance: 3, ID: "PSU3", Present: true, Model: "Example Power EP-3000", Serial: "EP30K00423",
		}) {
			t.Errorf("%s: the supplies are %+v", name, got.Supplies)
		}
		got.Supplies = nil
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}

	// By their numbers in the specification, these are all that is sent and all that the device lets through.
	reading := []collect.IPMICommand{0x042d, 0x0601, 0x0a10, 0x0a11, 0x0a22, 0x0a23, 0x0a40, 0x0a43}
	var allowed []collect.IPMICommand
	for command := range 1 << 16 {
		if collect.IPMICommand(command).OnlyReads() {
			allowed = append(allowed, collect.IPMICommand(command))
		}
	}
	if sent := slices.Sorted(maps.Keys(seen)); !slices.Equal(sent, reading) || !slices.Equal(allowed, reading) {
		t.Errorf("%x were sent and %x are allowed, want %x", sent, allowed, reading)
	}
}

func TestAnEmptyLogMayRefuseInAnyWay(t *testing.T) {
	look := ask(t, func(request collect.IPMIRequest, sound []byte) []byte {
		if request.Command == collect.IPMIGetSELInfo {
			sound[2] = 0
		}
		return on(collect.IPMIGetSELEntry, always(0xcc))(request, sound)
	})
	finds(t, nil, []rule.Look{look, look})
}

func TestABrokenBMCIsIncomplete(t *testing.T) {
	short := func(sound []byte) []byte { return sound[:min(len(sound), 3)] }
	for _, c := range []struct {
		quirk
		want string
	}{
		{on(collect.IPMIGetDeviceID, always()), "version: no answer within 1m0s"},
		{on(collect.IPMIGetDeviceID, always(0xc3)), "version: it did not answer in time"},
		{on(collect.IPMIGetSDR, always()), "sensor list: no answer"},
		{on(collect.IPMIGetSDR, short), "sensor list: a record is cut off"},
		{on(collect.IPMIGetSDR, always(0xc5)), "sensor list: it answered with error 0xc5"},
		{on(collect.IPMIGetSensorReading, always(0xc3)), "sensors: PSU1 Status: it did not answer in time"},
		{on(collect.IPMIGetSensorReading, always(0, 0, 0xe0)), "sensors: none of them has a reading"},
		{on(collect.IPMIGetSELInfo, short), "event log: a record is cut off"},
		{on(collect.IPMIGetSELEntry, short), "event log: a record is cut off"},
		{on(collect.IPMIGetSELEntry, always(0xcb)), "event log: a record is cut off"},
		{on(collect.IPMIGetSELEntry, always(make([]byte, 19)...)), "event log: a record is cut off: the records do not end"},
		{on(collect.IPMIGetSELEntry, always(0xcc)), "event log: it answered with error 0xcc"},
		{on(collect.IPMIReadFRU, always()), "FRUs: no answer"},
	} {
		broken, sound := ask(t, c.quirk), looksAt(nil)[0]
		want := "incomplete bmc-unread : Power supplies, fans and the BMC's event log were not tested: " +
			"the BMC failed (reading its " + c.want
		finds(t, nil, []rule.Look{broken, sound}, want)
		finds(t, nil, []rule.Look{sound, broken}, want)
		if bmc.Source().Listed(broken.Fingerprint) {
			t.Errorf("%s: a supply that was not read would count as lost", c.want)
		}
	}
}

func TestOutputThatIsCutOffAnywhereIsNoticed(t *testing.T) {
	whole := rig.CaptureBMC(rig.HealthyBMC())
	for name, out := range whole {
		for length := 1; length < len(out.Text); length++ {
			if length%17 != 0 && out.Text[length-1] != '\n' {
				continue
			}
			raw := maps.Clone(whole)
			raw[name] = collect.Output{Text: out.Text[:length]}
			if state := bmc.Of(lookAt(raw).Fingerprint).State; state != bmc.StateBroken {
				t.Fatalf("%d bytes of %s give the state %s", length, name, state)
			}
		}
	}
}

func TestABMCThatCannotBeOpened(t *testing.T) {
	const untested = " bmc-unread : Power supplies, fans and the BMC's event log were not tested: "
	noRoot := lookAt(denied())
	finds(t, nil, []rule.Look{noRoot, noRoot}, "note"+untested+"only root")
	finds(t, &manifests.Expect{}, []rule.Look{noRoot, noRoot}, "incomplete"+untested+"only root")

	m := &collect.Machine{Root: t.TempDir(), OpenIPMI: rig.OpenBMC(nil)}
	none := lookAt(bmc.Source().Capture(t.Context(), m, nil))
	finds(t, nil, []rule.Look{none, none})
	if note := bmc.Source().Section(none.Fingerprint, none.Fingerprint).Note; !strings.Contains(note.String(), "has no BMC") {
		t.Errorf("the report says %q", note)
	}
	finds(t, nil, []rule.Look{looksAt(nil)[0], none}, "incomplete"+untested)

	if err := os.MkdirAll(filepath.Join(m.Root, "sys/bus/platform/devices/IPI0001:00"), 0o755); err != nil {
		t.Fatal(err)
	}
	noDriver := lookAt(bmc.Source().Capture(t.Context(), m, nil))
	finds(t, nil, []rule.Look{noDriver, noDriver}, "note"+untested+"the server has a BMC, and /dev/ipmi0 is missing")
}

func FuzzRead(f *testing.F) {
	sound := rig.CaptureBMC(rig.HealthyBMC())
	names := slices.Sorted(maps.Keys(sound))
	for i, name := range names {
		f.Add(uint8(i), sound[name].Text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		raw := maps.Clone(sound)
		raw[names[int(which)%len(names)]] = collect.Output{Text: text}
		source, before, after := bmc.Source(), lookAt(sound), lookAt(raw)
		findings, _ := rule.Apply(rule.Run{Looks: []rule.Look{before, after}}, source.Rules...)
		if bmc.Of(after.Fingerprint).State != bmc.StateOK && len(findings) == 0 {
			t.Error("a BMC that was not read gives no finding")
		}
		source.Parts(after.Fingerprint)
		source.Section(before.Fingerprint, after.Fingerprint)
		source.Section(after.Fingerprint, before.Fingerprint)
	})
}
