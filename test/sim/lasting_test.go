//go:build linux && cgo

package sim

import (
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// A repair keeps the findings that these two methods pick, until their part is replaced.
func TestWhichFaultsStandThroughARepair(t *testing.T) {
	logged := func(sensorType byte) edit {
		return inBMC(func(b *bmc.Facts) {
			rig.LogEvent(b, bmc.Sensor{Owner: bmc.OwnerBMC, Type: sensorType, Number: 0x53, Kind: bmc.KindSpecific}, 1, true)
		})
	}
	aer := func(counts record.AER) edit { return func(f *host) { f.GPUs[0].PCI.AER = &counts } }
	for name, c := range map[string]struct {
		Fault
		stands bool
	}{
		"NVMe":       {Fault{After: func(f *host) { f.Disks[1].Health.MediaErrors = 1 }}, true},
		"EDAC":       {Fault{Host: withEDAC, After: dimmErrors(0, 1, 3)}, true},
		"BMC":        {Fault{After: logged(bmc.TypeMemory)}, true},
		"row remap":  {Fault{After: func(f *host) { f.GPUs[0].Remaps = &record.Remaps{Uncorrectable: 1} }}, true},
		"AER":        {Fault{Host: aer(record.AER{}), After: aer(record.AER{NonFatal: 1})}, true},
		"GPU memory": {Fault{Wrong: func(Work) bool { return true }}, true},
		"a supply":   {Fault{After: logged(bmc.TypeSupply)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, results := Run(t, Config{Suite: own("{use: memory}"), Fault: c.Fault, SampleSeconds: 8}).Grade(t)
			stands := slices.ContainsFunc(results.Findings, func(f record.Finding) bool {
				return f.IsUncorrectable() || f.IsWrongResult()
			})
			if results.Verdict != fail || stands != c.stands {
				t.Errorf("%s, and stands is %t: %+v", results.Verdict, stands, results.Findings)
			}
		})
	}
}

func TestAChallengeFindsEveryKindOfSerial(t *testing.T) {
	ev, _ := Run(t, Config{Suite: own("{use: host-tcp}"), SampleSeconds: 8}).Grade(t)
	f := ev.Hosts[0]
	f.CPU.Serials = map[string]string{"0": "a1b2c3d4e5f60011"}
	for _, serial := range []string{
		"a1b2c3d4e5f60011", "EP30K00423", "EC2601C0090", cable.Serials(f)["mlx5_0:1"][0], f.GPUs[0].Serial, f.GPUs[0].UUID,
	} {
		if !slices.Contains(sources.Serials(f), serial) {
			t.Errorf("%s is not found", serial)
		}
	}
}
