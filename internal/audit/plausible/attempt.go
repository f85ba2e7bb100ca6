package plausible

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// attempt is one try at a step, under examination.
type attempt struct {
	*checker
	record.Attempt
	measured []record.Measurement

	// host is the fingerprint that opened its session.
	host      *record.Fingerprint
	fromImage bool
	contained bool
	sensors   map[string][]record.Bucket
	// tracked are the GPUs of its session, and bus is the last ceiling that PCIe gave, with its GPU.
	tracked []*tracked
	bus     bench.Ceiling
	busOf   string
	digests []digest
	said    map[[2]string]bool
}

// Breach keeps the first of each code for a device, since one edit often breaks a whole table.
func (a *attempt) Breach(code, device, format string, args ...any) {
	if key := [2]string{code, device}; !a.said[key] {
		a.said[key] = true
		a.Breaches = append(a.Breaches,
			Breach{Code: code, Step: a.Step.ID, Attempt: a.Number, Device: device}.saying(format, args...))
	}
}

func (a *attempt) check() {
	a.host, a.said = a.Hosts[0], map[[2]string]bool{}
	if a.Session >= 1 && a.Session <= len(a.Run.Sessions) {
		session := a.Run.Sessions[a.Session-1]
		a.contained = session.Engine.InContainers()
		a.fromImage, a.tracked = session.FromImage, a.sessions[a.Session-1]
		if a.fingerprint(session.Before) != nil {
			a.host = a.fingerprint(session.Before)
		}
	}
	outputs, err := a.Outputs(a.Step, a.Attempt)
	if err != nil {
		a.Unchecked("%v", err)
		return
	}
	for i, planned := range a.Step.Processes {
		if i >= len(a.Exits) {
			break
		}
		stdout, stderr := outputs[i].Stdout, outputs[i].Stderr
		p := bench.Ran{Process: planned, Exit: a.Exits[i], Stdout: stdout}
		a.fitsAttempt(p)
		// Grading does not look for faults in an attempt of which nothing started.
		if p.Exit.Ending == record.NotStarted && stdout != "" {
			a.Breach(NeverStarted, p.Device(), "the process is on record as never started, yet it has output")
		}
		// A process that failed claims nothing, and may have printed anything.
		if !p.Exit.OK() {
			a.hidesNoFault(p)
			continue
		}
		a.proof(p, stderr)
		a.examine(p)
		if entry := a.Suite.Entry(a.Step.Benchmark); entry != nil {
			a.bound(p, entry.Definition)
		}
		a.watched(p)
	}
	a.compareDigests()
	a.compareReadings()
}

// Measured lists the attempt's measurements of one metric.
func (a *attempt) Measured(name string) []record.Measurement {
	return slices.DeleteFunc(slices.Clone(a.measured), func(m record.Measurement) bool { return m.Metric != name })
}

// Host implements bench.Auditor.
func (a *attempt) Host() *record.Fingerprint { return a.host }

// Planned implements bench.Auditor.
func (a *attempt) Planned() record.Step { return a.Step }

// examine has the benchmark check a process's output.
func (a *attempt) examine(p bench.Ran) {
	// The benchmark's reader has already checked the figures of a log against each other.
	for _, f := range a.results.Findings {
		if f.Reason == record.ReasonFiguresDisagree && f.Step == a.Step.ID && f.Attempt == a.Number {
			a.Breach(RateDisagrees, p.Device(), "%s", f.Message)
		}
	}
	if examiner, ok := a.Suite.Benchmark(a.Step.Benchmark).(bench.Examiner); ok {
		examiner.Examine(a, p)
	} else {
		a.Unchecked("the output of %s has no known bounds", a.Step.Benchmark)
	}
}

type digest struct {
	device, value string
	shape         [3]float64
}

// Digest implements bench.Auditor.
func (a *attempt) Digest(p bench.Ran, shape [3]float64, value string) {
	a.digests = append(a.digests, digest{p.Device(), value, shape})
}

// compareDigests accepts a disagreement if the bundle does not claim PASS: that is a faulty GPU, and no forgery.
func (a *attempt) compareDigests() {
	for _, d := range a.digests {
		first := a.digests[0]
		if d.value == first.value || d.shape != first.shape {
			continue
		}
		if claimed, err := a.Claimed(); err == nil && claimed.Verdict == record.VerdictPass {
			a.Breach(DigestHidden, d.device,
				"its exact product has the digest %s and that of %s has %s, yet the bundle claims PASS",
				d.value, first.device, first.value)
		}
		return
	}
}
