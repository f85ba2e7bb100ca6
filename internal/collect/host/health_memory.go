package host

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// The names of EDAC's counts.
const (
	corrected   = "memory.corrected_errors"
	uncorrected = "memory.uncorrected_errors"
)

const (
	fixDIMM     = "Reseat or replace this DIMM. If the errors stay with the slot, replace the board or the processor."
	fixUnplaced = "The kernel does not say which slot this is. " +
		"Find it in the BMC's log or the board's manual, and replace that DIMM."
)

func memoryTable() rule.Table {
	one := rule.From(1)
	return rule.Table{Title: "Host memory (EDAC)", Rows: []rule.Row{{
		Names: []string{uncorrected, "edac.uncorrected"}, What: record.Say("uncorrected memory errors"),
		Code: "host-memory", Fix: fixMemory, Rise: rule.AnyUncorrectable(), Highest: rule.AnyUncorrectable(),
		Source: "not calibrated; each is a loss of data",
	}, {
		Names: []string{corrected, "edac.corrected"}, What: record.Say("corrected DIMM errors"),
		Code: "host-memory", Fix: fixMemory,
		Rise:    rule.Levels{Warn: one, Fail: rule.Level{From: 1000, AMinute: 1}},
		Highest: rule.Levels{Warn: rule.From(1000), Fail: rule.Flood()},
		Source:  rule.NotCalibrated,
	}}}
}

// edacModule is a DIMM as EDAC knows it: by its slot, or else only by the kernel's name for it.
type edacModule struct{ slot, edac string }

func moduleOf(e record.EDACCount) edacModule {
	if e.Slot != "" {
		return edacModule{slot: e.Slot}
	}
	return edacModule{edac: text.Join(" ", "EDAC", e.ID, e.Label)}
}

// counts adds up the module's ranks.
func (m edacModule) counts(memory *record.Memory) rule.Counts {
	counts := rule.Counts{}
	for _, e := range memory.EDAC {
		if m.slot == e.Slot && moduleOf(e) == m {
			counts[corrected] += e.Corrected
			counts[uncorrected] += e.Uncorrected
		}
	}
	return counts
}

// mostModules is more than any server has. It bounds the work that a bundle can ask for.
const mostModules = 512

func modulesWithErrors(hosts ...*record.Fingerprint) (modules []edacModule) {
	for _, host := range hosts {
		for _, e := range host.Memory.EDAC {
			if e.Corrected|e.Uncorrected != 0 && len(modules) < mostModules && !slices.Contains(modules, moduleOf(e)) {
				modules = append(modules, moduleOf(e))
			}
		}
	}
	return modules
}

func totals(m *record.Memory) rule.Counts {
	return rule.Known(map[string]*uint64{uncorrected: m.UncorrectedErrors, corrected: m.CorrectedErrors})
}

// ofNoModule gives the errors that the kernel could not place.
func ofNoModule(m *record.Memory) rule.Counts {
	counts := totals(m)
	for _, e := range m.EDAC {
		for name, n := range (rule.Counts{corrected: e.Corrected, uncorrected: e.Uncorrected}) {
			if total, known := counts[name]; known {
				counts[name] = total - min(n, total)
			}
		}
	}
	return counts
}

// memoryErrors grades EDAC's counts: each module's, and then the rest as the host's.
func memoryErrors(c *rule.Check) {
	worst := record.Pass
	grade := func(read func(*record.Memory) rule.Counts) []rule.Symptom {
		memory := func(host *record.Fingerprint) *record.Memory { return &host.Memory }
		symptoms := rule.KernelCounters(c, memoryTable(), memory, read)
		for _, s := range symptoms {
			worst = worst.Worse(s.Status)
		}
		return symptoms
	}
	var hosts []*record.Fingerprint
	for _, look := range c.Looks {
		if hosts = append(hosts, look.Fingerprint); look.Recounted != nil {
			hosts = append(hosts, look.Recounted)
		}
	}
	for _, m := range modulesWithErrors(hosts...) {
		part, fix := rule.OfDIMM(record.DIMM{Slot: m.slot}), fixDIMM
		if m.slot == "" {
			part, fix = record.Labels{record.PartComponent: m.edac}, fixUnplaced
		}
		symptoms := grade(m.counts)
		for i := range symptoms {
			symptoms[i].Fix = fix
		}
		c.Report(part, symptoms)
	}
	rest := grade(ofNoModule)
	// Errors that are spread over many DIMMs may reach a level only together.
	apart := worst
	if together := grade(totals); worst != apart {
		rest = together
	}
	c.Report(nil, rest)
	if c.Gapped(record.GapMemoryErrors) {
		c.Unread(record.Say("the host's memory error counts"), "")
	}
}
