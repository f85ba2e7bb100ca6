package plan

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
)

// Plan is all that a suite asks of one host.
type Plan struct {
	// Entries are those that apply to this hardware.
	Entries []Entry
	Steps   []record.Step
	// Findings say what cannot be tested here.
	Findings []record.Finding
}

// hardwareKinds lists the words that an entry's `when` takes.
func hardwareKinds() []string {
	var kinds []string
	for _, vendor := range vendors.All() {
		kinds = append(kinds, vendor.Key())
	}
	return append(kinds, "rdma", "drive")
}

func has(host *record.Fingerprint, kind string) bool {
	if vendor, known := vendors.ByKey(kind); known {
		return len(vendor.Parts(host)) > 0
	}
	if kind == "drive" {
		return slices.ContainsFunc(host.Disks, record.Disk.Physical)
	}
	return len(host.DataAdapters()) > 0
}

// Build plans the suite's steps, in the suite's order.
func Build(suite *Suite, host *record.Fingerprint, seed uint64) Plan {
	var p Plan
	for _, entry := range suite.Entries {
		if kind := entry.Lacks(host); kind != "" {
			p.Findings = append(p.Findings, leftOut(entry, kind))
			continue
		}
		p.Entries = append(p.Entries, entry)
		var planned bench.Plan
		if sized, ok := entry.Benchmark.(bench.HardwarePlanner); ok {
			planned = sized.PlanWith(host, suite.Hardware, seed)
		} else {
			planned = entry.Benchmark.Plan(host, seed)
		}
		for _, step := range planned.Steps {
			step.Benchmark = entry.Name
			if step.ID == "" {
				step.ID = entry.Name
			} else {
				step.ID = entry.Name + "." + step.ID
			}
			if entry.timeout > 0 {
				step.DeadlineSeconds = entry.timeout.Seconds()
			}
			p.Steps = append(p.Steps, step)
		}
		origin := record.Origin{Benchmark: entry.Name}
		for _, problem := range planned.Problems {
			p.Findings = append(p.Findings, problem.Finding("plan", origin))
		}
		if len(planned.Steps)+len(planned.Problems) == 0 {
			p.Findings = append(p.Findings, record.Finding{
				Status: record.Incomplete, Code: "plan", Message: "it found nothing to test on this host",
				Origin: origin,
			})
		}
	}
	p.Findings = append(p.Findings, untestedNPUs(suite, host)...)
	return p
}

// leftOut puts on record an entry whose hardware is not there. Limits that go unchecked deserve a warning.
func leftOut(entry Entry, kind string) record.Finding {
	name := record.Say("RDMA adapter")
	if vendor, known := vendors.ByKey(kind); known {
		name = record.Say("%s", vendor.Noun)
	} else if kind == "drive" {
		name = record.Say("physical drive")
	}
	finding := record.NewFinding(record.Note, "left-out", "left out, since this host has no %s", name)
	if slices.ContainsFunc(entry.Limits, func(l Limit) bool { return l.Absolute() && !l.Optional && l.Row == "" }) {
		finding = record.NewFinding(record.Warn, "left-out", "%s; its limits were not checked", finding.Phrase)
	}
	finding.Benchmark = entry.Name
	return finding
}

// Next lists the steps that are still to run: those of the chosen entries, or
// of all if none is chosen, that are neither finished nor exhausted.
func (p Plan) Next(only []string, earlier []record.StepResult) []record.Step {
	over := map[string]bool{}
	for _, result := range earlier {
		over[result.ID] = result.Finished || result.Exhausted
	}
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step record.Step) bool {
		return over[step.ID] || len(only) > 0 && !slices.Contains(only, step.Benchmark)
	})
}

// CheckFits refuses steps whose evidence could not be sealed beside the members that there already are.
func CheckFits(steps []record.Step, members int) error {
	const perSession = 8
	members += perSession
	taken := map[string]bool{}
	for _, step := range steps {
		members += 2 + 2*len(step.Processes)
		dir := record.DirOf(step.ID, 999)
		for _, process := range step.Processes {
			name := dir.Stdout(process.Name)
			if err := bundles.ValidName(name); err != nil {
				return fmt.Errorf("step %s cannot be recorded: %w", step.ID, err)
			}
			if taken[name] {
				return fmt.Errorf("step %s cannot be recorded: two processes would share %s", step.ID, name)
			}
			taken[name] = true
		}
	}
	if members > bundles.MaxMembers {
		return fmt.Errorf("the bundle would have %d members, over the limit of %d: split the suite",
			members, bundles.MaxMembers)
	}
	return nil
}
