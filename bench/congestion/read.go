package congestion

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// line holds the fields of all the events. Its times are in seconds, on the process's own clock.
type line struct {
	At   float64 `json:"at"`
	Gbps float64 `json:"gbps"`
	From float64 `json:"from"`
	To   float64 `json:"to"`

	Load   string  `json:"load"`
	Test   string  `json:"test"`
	Mean   float64 `json:"mean_us"`
	P99    float64 `json:"p99_us"`
	Stdout string  `json:"stdout"`
	Stderr string  `json:"stderr"`
}

// rail is what the processes of one rail showed.
type rail struct {
	labels record.Labels
	// probed has each probe's value, by load and figure.
	probed map[string]*[figureCount][]float64
	// longest is the longest loaded phase of a probe.
	longest float64
	flows   []flow
}

const fixRun = "Check that the nodes reach each other, and read the step's logs. Then run again with --resume."

// ReadGroup implements bench.Collective. No problem has a node's label: what goes wrong under load may be the
// fabric's doing. A rail has figures only if its flood is proven.
func (p *Params) ReadGroup(_ []bench.Node, step record.Step, outputs []bench.Output) (r bench.Reading) {
	const mostCauses = 3
	var rails []*rail
	unfinished := 0
	for i, process := range step.Processes {
		name := process.Labels[bench.LabelRail]
		at := slices.IndexFunc(rails, func(known *rail) bool { return known.labels[bench.LabelRail] == name })
		if at < 0 {
			at, rails = len(rails), append(rails, newRail(name))
		}
		own, abandoned := p.readProcess(rails[at], process, outputs[i].Stdout)
		if len(own.Problems) == 0 && outputs[i].Exit.OK() {
			continue
		}
		// One process that stops makes all the others stop, and they have nothing to add.
		unfinished++
		stopped := outputs[i].Exit.Ending == record.Interrupted
		if len(own.Problems) > 0 && !abandoned && !stopped && len(r.Problems) < mostCauses {
			r.AddFix(record.Incomplete, nil, cmp.Or(own.Problems[0].Fix, fixRun), "from %s to %s: %s",
				nameOf(process), process.Labels[bench.LabelPeerNode], said(own.Problems[0]))
		}
	}
	if unfinished > 0 || len(rails) == 0 {
		r.AddFix(record.Incomplete, nil, fixRun, "%d of its %d processes have no whole result", unfinished, len(outputs))
		return r
	}
	for _, rail := range rails {
		if rail.proveFlood(&r) {
			rail.measure(&r)
		}
	}
	r.Fact("transport", p.Network)
	r.Fact("probes", strconv.Itoa(len(rails[0].probed[quiet][bandwidth])))
	r.Fact("flooders", strconv.Itoa(len(rails[0].flows)))
	return r
}

func newRail(name string) *rail {
	r := &rail{probed: map[string]*[figureCount][]float64{quiet: {}, loaded: {}}}
	if name != "" {
		r.labels = record.Labels{bench.LabelRail: name}
	}
	return r
}

func nameOf(process record.Process) string {
	return text.Join(" ", process.Node, process.Labels[bench.LabelPort])
}

// readProcess adds a process's output to its rail, and gives its problems.
func (p *Params) readProcess(to *rail, process record.Process, stdout string) (r bench.Reading, abandoned bool) {
	floods := slices.Contains(process.Command, floodFlag)
	own := flow{sender: nameOf(process), receiver: process.Labels[bench.LabelPeerNode]}
	owed := []string{"quiet latency", "quiet bandwidth", "loaded latency", "loaded bandwidth"}
	if floods {
		owed = []string{"loaded"}
	}
	bench.ReadEvents(&r, stdout, func(event string, l line) {
		switch due := len(owed) > 0; {
		case event == "abandoned":
			abandoned = true
		case due && floods && event == "flood":
			own.samples = append(own.samples, sample{l.At, l.Gbps})
		case due && floods && event == "loaded":
			own.from, own.to, owed = l.From, l.To, nil
		case due && event == "probe" && l.Load+" "+l.Test == owed[0]:
			p.readProbe(&r, to, process, l)
			owed = owed[1:]
		default:
			r.Add(record.Incomplete, nil, "the output has a %q line that was not asked for", event)
		}
	})
	if len(owed) > 0 {
		r.Add(record.Incomplete, nil, "there is no result")
	}
	if floods {
		to.flows = append(to.flows, own)
	}
	return r, abandoned
}

func (p *Params) readProbe(r *bench.Reading, to *rail, process record.Process, l line) {
	test, wanted := writeBandwidth, []int{bandwidth}
	if l.Test == "latency" {
		test, wanted = writeLatency, []int{meanLatency, tailLatency}
	}
	values := [figureCount]float64{meanLatency: l.Mean, tailLatency: l.P99, bandwidth: l.Gbps}
	if p.Network == overRDMA {
		own := p.flows().ReadClient(test, process.Devices.RDMA[0], bench.Output{Stdout: l.Stdout, Stderr: l.Stderr})
		r.Problems, values = append(r.Problems, own.Problems...), [figureCount]float64{}
		for _, m := range own.Measurements {
			for i, metric := range figures() {
				if metric.Name == m.Metric {
					values[i] = m.Value
				}
			}
		}
	}
	for _, i := range wanted {
		if values[i] <= 0 || l.At <= 0 {
			r.Add(record.Incomplete, nil, "the probe has no figure for %s", l.Load+" "+figures()[i].Name)
		}
		to.probed[l.Load][i] = append(to.probed[l.Load][i], values[i])
	}
	if l.Load == loaded {
		to.longest = max(to.longest, l.At)
	}
}

// measure gives the means over the probes, and their factors.
func (r *rail) measure(reading *bench.Reading) {
	for i, metric := range figures() {
		before, after := mean(r.probed[quiet][i]), mean(r.probed[loaded][i])
		reading.Measure(metric, before, r.labels.With(record.Labels{labelLoad: quiet}))
		reading.Measure(metric, after, r.labels.With(record.Labels{labelLoad: loaded}))
		worse := after / before
		if i == bandwidth {
			worse = before / after
		}
		reading.Measure(factor(metric), worse, r.labels)
	}
}
