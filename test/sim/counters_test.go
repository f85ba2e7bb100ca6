//go:build linux && cgo

package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// setCounter sets a counter of the part that pick chooses, and names that part. It gives "" if the host has none such.
func setCounter(t *testing.T, f *record.Fingerprint, row rule.Row, name string, pick int, n uint64) string {
	if part, ofNPUs := setNPUCounter(f, name, pick, n); ofNPUs {
		return part
	}
	// Each order covers the first four adapters that carry data. The storage card comes after them.
	first := slices.IndexFunc(f.RDMA, func(a record.Adapter) bool { return !a.Management })
	adapter := &f.RDMA[first+pick%min(len(f.RDMA), 4)]
	switch {
	case row.Code == "port-errors":
		adapter.Ports[0].Counters[name] = n
		return "port " + adapter.Name + ":1"
	case name == "media_errors":
		own := len(f.Disks)
		f.Disks = rig.WithDrives(f).Disks[:own]
		disk := &f.Disks[pick%own]
		disk.Health.MediaErrors = n
		return "disk " + disk.Name
	case strings.HasPrefix(name, "edac."):
		dimm := pick % 16
		withEDAC(f)
		map[string]edit{"edac.corrected": dimmErrors(n, 0, dimm), "edac.uncorrected": dimmErrors(0, n, dimm)}[name](f)
		return "component DIMM " + f.Memory.DIMMs[dimm].Slot
	case row.Code == "host-memory":
		*map[string]**uint64{
			"memory.corrected_errors":   &f.Memory.CorrectedErrors,
			"memory.uncorrected_errors": &f.Memory.UncorrectedErrors,
		}[name] = &n
		return "host"
	case row.Code == "pcie-errors":
		aer := map[string]*record.AER{
			"aer.fatal": {Fatal: n}, "aer.non_fatal": {NonFatal: n}, "aer.correctable": {Correctable: n},
		}[name]
		switch i := pick / 8 % 8; {
		case pick/64%2 == 0:
			adapter.PCI.AER = aer
			return "adapter " + adapter.Name
		case len(f.NPUs) > 0:
			f.NPUs[i].PCI.AER = aer
			return "npu " + strconv.Itoa(f.NPUs[i].ID)
		default:
			f.GPUs[i].PCI.AER = aer
			return "gpu " + f.GPUs[i].PCI.Address
		}
	case len(f.GPUs) == 0:
		return ""
	}
	gpu := &f.GPUs[pick%len(f.GPUs)]
	field, isField := map[string]**uint64{
		"ecc.volatile_uncorrected": &gpu.ECC.VolatileUncorrected, "ecc.volatile_corrected": &gpu.ECC.VolatileCorrected,
		"ecc.aggregate_uncorrected": &gpu.ECC.AggregateUncorrected,
		"ecc.aggregate_corrected":   &gpu.ECC.AggregateCorrected, "pcie_replays": &gpu.PCIeReplays,
	}[name]
	switch {
	case isField:
		*field = &n
	case name == "row_remaps.correctable":
		gpu.Remaps.Correctable = int(n)
	case name == "row_remaps.uncorrectable":
		gpu.Remaps.Uncorrectable = int(n)
	case row.Code == "nvlink-errors":
		gpu.NVLinks[pick/8%len(gpu.NVLinks)].Errors[name] = n
	default:
		t.Fatalf("teach this test to raise %s", name)
	}
	return "gpu " + gpu.PCI.Address
}

// raise grades a run in which one counter stood at these values before and after it.
func raise(
	t *testing.T, healthy Members, hosts []*record.Fingerprint, row rule.Row, name string, pick int, at ...uint64,
) {
	m, part := maps.Clone(healthy), ""
	for i, n := range at {
		host := clone(hosts[i])
		if part = setCounter(t, host, row, name, pick, n); part == "" {
			return
		}
		m.PutHost(t, i+1, host)
	}
	_, results := m.Grade(t)
	var blamed []string
	for _, p := range results.Parts {
		if p.Status == record.Fail {
			blamed = append(blamed, strings.TrimSpace(fmt.Sprint(p.Cause, " ", p.Kind, " ", p.ID)))
		}
	}
	if results.Verdict != record.VerdictFail || !slices.Equal(blamed, []string{"hardware " + part}) {
		t.Errorf("%s of %s at %d: %s, blaming %q", name, part, at, results.Verdict, blamed)
	}
}

func TestAMillionOnAnyGradedCounterFailsItsPart(t *testing.T) {
	tier.Slow(t)
	const million = 1_000_000
	for suite, host := range map[string]*record.Fingerprint{
		"auto": rig.HGX(), "hgx-h100": rig.HGX(), "hgx-h200": rig.H200(), "hgx-b200": rig.B200(),
		"dgx-a100": rig.DGXA100(), "ascend-910b": rig.Ascend(),
	} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			healthy := Run(t, Config{Suite: suite, Host: host, SampleSeconds: 8})
			ev, results := healthy.Grade(t)
			wantVerdict(t, results, record.VerdictPass)
			random := rand.New(rand.NewPCG(1, uint64(len(suite)+int(suite[len(suite)-3]))))
			for _, source := range sources.All() {
				if source.Tables == nil {
					continue
				}
				for _, table := range source.Tables() {
					for _, row := range table.Rows {
						if row.Rise == (rule.Levels{}) { // a sensor, or only for information
							continue
						}
						for _, name := range row.Names {
							raise(t, healthy, ev.Hosts, row, name, random.IntN(1<<16), 0, million)
							if row.Highest != (rule.Levels{}) {
								raise(t, healthy, ev.Hosts, row, name, random.IntN(1<<16), million, million)
							}
						}
					}
				}
			}
		})
	}
}
