//go:build linux && cgo

package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	hostfacts "github.com/gpu-acceptance/appliance/internal/collect/host"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// withEDAC gives each DIMM a count. Only the first socket's have the label of their slot.
func withEDAC(f *host) {
	for i, dimm := range f.Memory.DIMMs {
		count := record.EDACCount{ID: fmt.Sprintf("mc%d/dimm%d", i/16, i%16), Label: dimm.Slot, Slot: dimm.Slot}
		if i >= 16 {
			count.Label, count.Slot = fmt.Sprintf("CPU_SrcID#1_MC#0_Chan#%d_DIMM#%d", i%16/2, i%2), ""
		}
		f.Memory.EDAC = append(f.Memory.EDAC, count)
	}
}

// dimmErrors counts errors for each of these DIMMs, and for none at -1.
func dimmErrors(corrected, uncorrected uint64, dimms ...int) edit {
	return func(f *host) {
		m := &f.Memory
		for _, i := range dimms {
			m.CorrectedErrors = new(*m.CorrectedErrors + corrected)
			m.UncorrectedErrors = new(*m.UncorrectedErrors + uncorrected)
			if i >= 0 {
				m.EDAC[i].Corrected, m.EDAC[i].Uncorrected = corrected, uncorrected
			}
		}
	}
}

func TestBadMemoryIsNamed(t *testing.T) {
	const a2 = "DIMM P1-DIMMA2 (serial 4E1A2C01)"
	flip := func(w Work) bool { return w.Test == "memtest" && w.Nodes[0] == 1 }
	for name, c := range map[string]struct {
		fault        Fault
		probe        bool
		blamed, says string
	}{
		"healthy":     {},
		"uncorrected": {Fault{After: dimmErrors(0, 1, 1)}, true, "fail " + a2, "uncorrected memory errors rose by 1"},
		"corrected":   {Fault{After: dimmErrors(3, 0, 1)}, false, "warn " + a2, "rose by 3"},
		"a label that is no slot": {Fault{After: dimmErrors(5000, 0, 19)}, true,
			"fail EDAC mc1/dimm3 CPU_SrcID#1_MC#0_Chan#1_DIMM#1", "does not say which slot"},
		"of no DIMM":    {Fault{After: dimmErrors(0, 1, -1)}, false, "fail Host", "BMC's log"},
		"only together": {Fault{After: dimmErrors(600, 0, 1, 2)}, false, "fail Host", "rose by 1200"},
		"a flipped bit": {Fault{Wrong: flip}, false, "fail NUMA node 1", "in bits 17, first at physical address 0x12c4e14000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := rig.Plain()
			withEDAC(server)
			config := Config{Suite: own("{use: host-memory-test}"), Host: server, Fault: c.fault, Probe: c.probe}
			_, results := Run(t, config).Grade(t)
			if c.blamed == "" {
				check(t, planted{verdict: pass}, results)
				return
			}
			if len(results.Parts) == 0 || len(results.Parts) > 1 && name != "only together" {
				t.Fatalf("blamed: %+v", results.Parts)
			}
			p := results.Parts[0]
			if !strings.HasPrefix(string(p.Status)+" "+p.Name, c.blamed) || !strings.Contains(p.Message+p.Fix, c.says) {
				t.Errorf("%s %s: %s %s", p.Status, p.Name, p.Message, p.Fix)
			}
		})
	}
}

func TestTheReportListsDIMMs(t *testing.T) {
	first, last := rig.Plain(), rig.Plain()
	withEDAC(first)
	withEDAC(last)
	dimmErrors(4, 0, 1, 19)(last)
	section := hostfacts.Source().Section
	shown := fmt.Sprint(section(first, last).Tables)
	for _, row := range []string{
		"[P1-DIMMA2 64 GiB DDR5 4400 MT/s Example Memory EM5R64G-48 4E1A2C01 0 → 4 0]",
		"4E1A2C13  ]", "[All memory 0 → 8 0]", "Chan#1_DIMM#1 0 → 4 0]",
	} {
		if !strings.Contains(shown, row) {
			t.Errorf("no %q in %s", row, shown)
		}
	}
	if first.OS.Virtual = new(true); section(first, last) != nil {
		t.Error("a virtual machine's DIMMs are listed")
	}
}
