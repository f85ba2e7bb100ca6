package grade

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// gaps reports what the entry's limits could not be checked against, so that a missing figure is never a pass.
func (g gauge) gaps(all []record.Measurement) []record.Finding {
	findings := append(g.unreferenced(all), ChangedFloors(g.entry)...)
	for _, limit := range g.entry.Limits {
		var matched []record.Measurement
		for _, m := range all {
			if g.applies(limit, m) {
				matched = append(matched, m)
			}
		}
		if len(matched) == 0 {
			findings = append(findings, g.unmatched(limit)...)
			continue
		}
		findings = append(findings, g.unmatchedGPUs(limit, matched)...)
		findings = append(findings, g.unsensed(limit, all)...)
		findings = append(findings, g.uncompared(limit, matched)...)
	}
	figures := make([]judging, len(all))
	for i, m := range all {
		figures[i] = judging{m, &g}
	}
	findings = append(findings, g.floors.unjudged(g.suite.Expect(), figures)...)
	seen := map[string]bool{}
	var distinct []record.Finding
	for _, finding := range findings {
		// An entry that measured nothing is incomplete already.
		if len(all) == 0 && finding.Status == record.Note {
			continue
		}
		if key := string(finding.Status) + finding.Labels.String() + finding.Message; !seen[key] {
			seen[key], finding.Benchmark = true, g.entry.Name
			distinct = append(distinct, finding)
		}
	}
	return distinct
}

func subject(metric string, where record.Labels) string {
	return strings.TrimSpace(metric + " " + where.String())
}

// sensed reports whether the benchmark takes figures from sensors. Such a figure can be missing with no error.
func (g gauge) sensed() bool {
	_, ok := g.entry.Benchmark.(bench.Concluder)
	return ok
}

func (g gauge) unmatched(limit plan.Limit) []record.Finding {
	covered := func(gpu record.GPU) bool { return limit.Covers(g.host, gpu.PCI.Address) }
	if limit.Row != "" && !slices.ContainsFunc(g.host.GPUs, covered) {
		return nil
	}
	status := record.Incomplete
	// A hardware row may have limits for tests that this entry does not run. If a test ran and gave
	// no figure, the benchmark has reported that itself.
	if limit.Optional || limit.Row != "" && !g.sensed() {
		status = record.Note
	}
	return []record.Finding{Unmatched(status, limit)}
}

// Unmatched reports a limit that applied to no measurement.
func Unmatched(status record.Status, limit plan.Limit) record.Finding {
	return record.NewFinding(status, "limit-unmatched",
		"the limit on %s matched no measurement", subject(limit.Metric, limit.Where))
}

// unmatchedGPUs reports the GPUs that have no figure for a limit, while other GPUs have one.
func (g gauge) unmatchedGPUs(limit plan.Limit, matched []record.Measurement) []record.Finding {
	if _, one := limit.Where[bench.LabelGPU]; one || !limit.EachGPU {
		return nil
	}
	var findings []record.Finding
	for _, gpu := range g.host.GPUs {
		measured := slices.ContainsFunc(matched, func(m record.Measurement) bool {
			return m.Labels[bench.LabelGPU] == gpu.PCI.Address
		})
		// Another model may not support the data type, but a GPU of the same model must have the figure too.
		twin := slices.ContainsFunc(matched, func(m record.Measurement) bool {
			other := g.host.GPU(m.Labels[bench.LabelGPU])
			return other != nil && other.PCI.Device == gpu.PCI.Device
		})
		if !measured && limit.Covers(g.host, gpu.PCI.Address) && (twin || !limit.Optional) {
			finding := record.NewFinding(record.Incomplete, "limit-unmatched",
				"the limit on %s matched no measurement of this GPU", subject(limit.Metric, limit.Where))
			finding.Labels = record.Labels{bench.LabelGPU: gpu.PCI.Address}
			findings = append(findings, finding)
		}
	}
	return findings
}

// unsensed reports each GPU and step whose sensor gave no figure for a limit. The others' figures do not cover it.
func (g gauge) unsensed(limit plan.Limit, all []record.Measurement) []record.Finding {
	if !g.sensed() {
		return nil
	}
	seen := map[string]bool{}
	for _, m := range all {
		if g.applies(limit, m) {
			seen[m.Labels.String()] = true
		}
	}
	var findings []record.Finding
	for _, m := range all {
		m.Metric = limit.Metric
		if g.applies(limit, m) && !seen[m.Labels.String()] {
			seen[m.Labels.String()] = true
			finding := record.NewFinding(record.Incomplete, "limit-unmatched",
				"there is no figure to hold against the limit on %s", limit.Metric)
			finding.Labels, finding.Origin = m.Labels, m.Origin
			findings = append(findings, finding)
		}
	}
	return findings
}

// DevicesOf keeps the labels of a measurement that name devices.
func DevicesOf(m record.Measurement) record.Labels {
	devices := record.Labels{}
	for _, key := range bench.DeviceLabels() {
		if name, ok := m.Labels[key]; ok {
			devices[key] = name
		}
	}
	return devices
}

// uncompared reports the measurements that a relative limit had nothing sound to compare with.
func (g gauge) uncompared(limit plan.Limit, matched []record.Measurement) []record.Finding {
	var findings []record.Finding
	for _, m := range matched {
		// Nearly every server has a drive with no rating, such as its boot drive, and no row could give it one.
		expected := limit.Optional && m.Labels[bench.LabelDisk] != ""
		if limit.Share != nil && !expected && g.rating(limit, m) == nil {
			finding := record.NewFinding(record.Incomplete, "no-reference",
				"%s has no reference rate to take a share of", m.Metric)
			finding.Fix = "Add the device's row to the hardware table, or give the limit as min."
			if limit.Optional {
				finding.Status = record.Note
			}
			finding.Labels = DevicesOf(m)
			findings = append(findings, finding)
		}
		switch values := g.peersOf(limit, m); {
		case len(values) == 1:
			finding := record.NewFinding(record.Note, "no-peers", "%s has no peer to be compared with", m.Metric)
			finding.Labels = DevicesOf(m)
			findings = append(findings, finding)
		case len(values) > 1:
			_, ahead := farAhead(limit, values)
			if _, count := peersMedian(limit, values); limit.Speed && len(ahead) > 0 && count == len(values) {
				finding := record.NewFinding(record.Warn, "peers-split",
					"%s is far better on %d of %d peers than their median, so the others may all be slow",
					strings.TrimSpace(m.Metric+" "+plan.GroupOf(g.host, m).Where), len(ahead), count)
				finding.Fix = "Hold them to an absolute limit or a baseline."
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// unreferenced reports the GPUs with no limits in the hardware table, and an entry with no figure in the baseline.
func (g gauge) unreferenced(all []record.Measurement) []record.Finding {
	var findings []record.Finding
	if g.suite.Baseline() != nil && len(g.baseline) == 0 && len(all) > 0 {
		findings = append(findings, record.NewFinding(record.Note, "no-reference", "the baseline has no figure for it"))
	}
	// A site's row replaces the whole built-in row. If that removes the limits of an order, the reader must be warned.
	status := record.Note
	if g.suite.Expect() != nil {
		status = record.Warn
	}
	for _, m := range all {
		gpu := g.host.GPU(m.Labels[bench.LabelGPU])
		if gpu == nil || !g.entry.TableLimits {
			continue
		}
		if row := g.suite.Hardware.GPU(gpu.PCI); row == nil || len(row.Limits) == 0 {
			findings = append(findings, record.NewFinding(status, "no-reference",
				"the %s has no reference limits in the hardware table", cmp.Or(gpu.Name, gpu.PCI.Device)))
		}
	}
	return findings
}

// lacking reports the baseline's figures that this run does not have, or has for fewer devices.
func (e node) lacking(all []record.Measurement) []record.Finding {
	baseline := e.Suite.Baseline()
	if baseline == nil {
		return nil
	}
	type key struct {
		entry string
		group plan.Group
	}
	counts := map[key]int{}
	for _, m := range all {
		counts[key{m.Benchmark, plan.GroupOf(e.Hosts[0], m)}]++
	}
	var findings []record.Finding
	for _, figure := range baseline.Figures {
		if count := counts[key{figure.Entry, groupOfFigure(figure)}]; count < figure.Count {
			finding := record.NewFinding(record.Incomplete, "baseline-unmatched",
				"this run has %d of the baseline's %d measurements of %s",
				count, figure.Count, strings.TrimSpace(subject(figure.Metric, figure.Where)+" "+figure.Devices))
			finding.Benchmark = figure.Entry
			finding.Fix = "Run the baseline's suite, on the same kind and number of devices."
			findings = append(findings, finding)
		}
	}
	return findings
}
