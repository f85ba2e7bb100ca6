package dmi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const fixLayout = "The output is kept in the bundle. Run the same command by hand, and compare the two."

// Tool reads logs of ascend-dmi. NPUs keep its numbers, which are the logical IDs.
func Tool() bench.Tool {
	return bench.Tool{Name: Name, Parse: func(lines []string) (r bench.Reading) {
		l := parse(lines)
		l.complain(&r)
		for _, p := range l.products {
			first, _, two := strings.Cut(p.device, "/")
			labels := record.Labels{bench.LabelNPU: first}
			if two {
				labels[labelDies] = "2"
			}
			if first == "all" {
				r.Add(record.Warn, labels, "this is the sum of all NPUs, which hides a slow one")
			}
			p.measure(&r, labels)
		}
		for _, s := range l.sweeps {
			labels := record.Labels{}
			for key, value := range map[string]string{
				bench.LabelNPU: s.device, bench.LabelPeerNPU: s.peer, labelTest: s.test, labelDirection: s.direction,
			} {
				if value != "" {
					labels[key] = value
				}
			}
			if s.bytes > 0 {
				labels[bench.LabelSize] = strconv.FormatFloat(s.bytes, 'f', 0, 64)
			}
			r.Measure(bandwidth(), s.rate, labels)
		}
		for _, found := range l.items {
			found.judge(&r)
		}
		numberRuns(r.Measurements)
		return r
	}}
}

// numberRuns tells apart the figures of a log in which a test was repeated.
func numberRuns(all []record.Measurement) {
	counts, runs := map[string]int{}, make([]int, len(all))
	for i, m := range all {
		key := m.Metric + " " + m.Labels.String()
		counts[key]++
		runs[i] = counts[key]
	}
	if len(counts) == len(all) {
		return
	}
	for i := range all {
		all[i].Labels["run"] = strconv.Itoa(runs[i])
	}
}

// Read implements bench.Benchmark.
func (*Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(process record.Process, output bench.Output) (r bench.Reading) {
		l := parse(bench.Lines(output.Stdout))
		l.errors = append(l.errors, parse(bench.Lines(output.Stderr)).errors...)
		l.complain(&r)
		switch c := call(process.Command); {
		case slices.Contains(c, "--dg"):
			c.readItems(&r, l.items)
		case r.Status() != record.Pass:
			// A figure beside an error must not blame an NPU.
		case slices.Contains(c, "-f"):
			c.readProduct(&r, l.products, diesOf(process.Labels))
		default:
			c.readSweeps(&r, l.sweeps)
		}
		return r
	})
}

// complain reports the tool's errors, after which it may still exit with 0. None of them names a device.
func (l log) complain(r *bench.Reading) {
	for _, message := range l.errors {
		r.AddFix(record.Incomplete, nil,
			"Check that the ToolBox, CANN with its ops package, and the driver fit together: run `ascend-dmi -c`.",
			"ascend-dmi gave an error: %s", text.Clip(message, 200))
	}
	for _, line := range l.unread {
		r.AddFix(record.Incomplete, nil, fixLayout, "this is cut short, or in an unknown layout: %s", text.Clip(line, 200))
	}
}

func (p product) measure(r *bench.Reading, labels record.Labels) {
	labels = labels.With(record.Labels{labelType: p.kind})
	r.Measure(rate(), p.rate, labels)
	if p.watts > 0 {
		r.Measure(power(), p.watts, labels)
	}
}

// call is a planned command.
type call []string

func (c call) flag(name string) string {
	if i := slices.Index(c, name); i >= 0 && i+1 < len(c) {
		return c[i+1]
	}
	return ""
}

func lacks(r *bench.Reading, what string) {
	r.AddFix(record.Incomplete, nil, fixLayout, "the output does not hold the one %s result that was asked for", what)
}

func (c call) readProduct(r *bench.Reading, products []product, dies float64) {
	if len(products) == 1 && products[0].kind == c.flag("-t") {
		if devices := strings.Split(products[0].device, "/"); devices[0] == c.flag("-d") && float64(len(devices)) == dies {
			products[0].measure(r, nil)
			return
		}
	}
	lacks(r, c.flag("-t"))
}

func (c call) readSweeps(r *bench.Reading, sweeps []sweep) {
	test, device := c.flag("-t"), cmp.Or(c.flag("-d"), c.flag("--ds"))
	directions, least := []string{""}, float64(peerBytes)
	if test == testPeer {
		directions = []string{oneWay, bothWays}
	}
	for _, direction := range directions {
		found := slices.DeleteFunc(slices.Clone(sweeps), func(s sweep) bool {
			// A small copy is slow on any NPU. Only the sweep between NPUs must say how far it came.
			small := s.bytes < least && (s.bytes > 0 || test == testPeer)
			return small || s.direction != direction || cmp.Or(s.test, test) != test ||
				s.device != device || s.peer != c.flag("--dd")
		})
		switch {
		case len(found) != 1:
			lacks(r, strings.TrimSpace(test+" "+direction))
		case direction == "":
			r.Measure(bandwidth(), found[0].rate, nil)
		default:
			r.Measure(bandwidth(), found[0].rate, record.Labels{labelDirection: direction})
		}
	}
}

func (c call) readItems(r *bench.Reading, items []item) {
	asked := strings.Split(c.flag("-i"), ",")
	for _, name := range asked {
		if !slices.ContainsFunc(items, func(found item) bool { return strings.EqualFold(found.name, name) }) {
			lacks(r, name)
		}
	}
	for _, found := range items {
		if found.verdict != "SKIP" || slices.ContainsFunc(asked, func(name string) bool { return strings.EqualFold(found.name, name) }) {
			found.judge(r)
		}
	}
}

// judge grades a verdict. One that may come of the software or of the site's network blames no NPU.
func (i item) judge(r *bench.Reading) {
	labels := record.Labels{labelItem: text.Clip(i.name, 40)}
	said := text.Clip(strings.Join(slices.Concat([]string{i.verdict}, i.notes), "; "), 300)
	switch i.verdict {
	case "PASS", "HEALTH":
		r.Measure(passed(), 1, labels)
	case "WARN", "GENERAL_WARN":
		r.Measure(passed(), 1, labels)
		r.Add(record.Warn, labels, "the diagnosis warns of %s: %s", labels[labelItem], said)
	case "FAIL", "IMPORTANT_WARN", "EMERGENCY_WARN":
		// The tool also says FAIL when it has no threshold for this model.
		noThreshold := strings.Contains(said, "threshold failed from configuration file")
		if name := strings.ToLower(i.name); noThreshold || ofSoftware(name) || name == "network" || name == "signalquality" {
			r.AddFix(record.Incomplete, labels, "Run the same item on the host, outside any container.",
				"the diagnosis of %s did not pass, which may be no fault of an NPU: %s", labels[labelItem], said)
			return
		}
		r.Measure(passed(), 0, labels)
		r.Add(record.Fail, labels, "the diagnosis of %s failed: %s", labels[labelItem], said)
	default:
		r.Add(record.Incomplete, labels, "the diagnosis of %s gave no verdict: %s", labels[labelItem], said)
	}
}
