package memory

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	wordBytes = 8
	// leastCoverage is in per cent of the GPU's memory.
	leastCoverage = 80
	// leastTransferSeconds is well under the fifth of a second that the program aims for.
	leastTransferSeconds = 0.1

	replaceFix = "Look at this GPU's ECC counters and remapped rows in `appliance fingerprint`, and have it replaced."
)

// line holds the fields of all the program's events.
type line struct {
	UUID        string `json:"uuid"`
	CUDADriver  string `json:"cuda_driver"`
	MemoryBytes int64  `json:"memory_bytes"`

	Kernel   string  `json:"kernel"`
	Bytes    int64   `json:"bytes"`
	Passes   int64   `json:"passes"`
	Seconds  float64 `json:"seconds"`
	Patterns int64   `json:"patterns"`
	Checked  int64   `json:"checked"`
	Wrong    *int64  `json:"wrong"`

	Pattern  string `json:"pattern"`
	Address  string `json:"address"`
	Offset   uint64 `json:"offset"`
	Expected string `json:"expected"`
	Found    string `json:"found"`
}

// kernel is one "bandwidth" event that a test must give.
type kernel struct {
	name, test string
	// arrays is how many a pass reads or writes.
	arrays int64
}

func kernels() []kernel {
	return []kernel{
		{"copy", testBandwidth, 2}, {"triad", testBandwidth, 3},
		{"read", testBandwidth, 1}, {"write", testBandwidth, 1},
		{"memcpy", testBandwidth, 2}, {"h2d", testHost, 1}, {"d2h", testHost, 1},
	}
}

func (k kernel) metric() (bench.Metric, record.Labels) {
	switch {
	case k.test == testHost:
		return transfer(), record.Labels{"direction": k.name}
	case k.name == "memcpy":
		return memcpy(), nil
	}
	return bandwidth(), record.Labels{"kernel": k.name}
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, p.readGPU)
}

func (p *Params) readGPU(process record.Process, output bench.Output) bench.Reading {
	var r bench.Reading
	var device line
	due := slices.DeleteFunc(kernels(), func(k kernel) bool { return !slices.Contains(p.Tests, k.test) })
	patternDue, badWords := slices.Contains(p.Tests, testPattern), false
	bench.ReadEvents(&r, output.Stdout, func(event string, l line) {
		switch event {
		case "device":
			device = l
			r.Fact("cuda_driver", l.CUDADriver)
		case "bandwidth":
			if i := slices.IndexFunc(due, func(k kernel) bool { return k.name == l.Kernel }); i >= 0 {
				p.readKernel(&r, due[i], l)
				due = slices.Delete(due, i, i+1)
			} else {
				unasked(&r, l.Kernel, l)
			}
		case "bad_word":
			badWords = true
			r.AddWrong(nil, "bad word at address %s (offset %d) with the %s pattern: expected %s, found %s%s",
				l.Address, l.Offset, l.Pattern, l.Expected, l.Found, flipped(l.Expected, l.Found))
		case "pattern":
			if !patternDue {
				unasked(&r, testPattern, l)
			} else if l.corrupt() || !badWords {
				readPattern(&r, l, device.MemoryBytes)
			}
			patternDue = false
		}
	})
	if asked := process.Devices.GPUs; len(r.Measurements) > 0 && (len(asked) != 1 || asked[0].UUID != device.UUID) {
		r.Measurements = nil
		r.Add(record.Incomplete, nil, "the program ran on GPU %q, which is not the one that it was given", device.UUID)
	}
	var lacking []string
	for _, k := range due {
		lacking = append(lacking, k.name)
	}
	if patternDue {
		lacking = append(lacking, "the pattern test")
	}
	if len(lacking) > 0 {
		r.Add(record.Incomplete, nil, "there is no result for %s", strings.Join(lacking, ", "))
	}
	return r
}

func (l line) corrupt() bool { return l.Wrong != nil && *l.Wrong != 0 }

// unasked handles a repeated or unexpected result. It gives no figure, but a wrong result still fails.
func unasked(r *bench.Reading, name string, l line) {
	if l.corrupt() {
		r.AddWrong(nil, "%q found %d wrong words", name, *l.Wrong)
	}
	r.Add(record.Incomplete, nil, "the output has a result for %q that was not asked for", name)
}

// readKernel works the rate out from the bytes and the time, and only for data that arrived intact.
func (p *Params) readKernel(r *bench.Reading, k kernel, l line) {
	metric, labels := k.metric()
	seconds, onGPU := p.Duration.Seconds(), k.test == testBandwidth
	if !onGPU {
		seconds = leastTransferSeconds
	}
	switch array := manifests.Size(l.Bytes / k.arrays); {
	case l.corrupt() && k.name == "read":
		r.AddWrong(labels, "read gave wrong data: the sum of its %d words is not what was written", l.Checked)
	case l.corrupt():
		r.AddWrong(labels, "%s gave wrong data: %d of %d checked words differ", k.name, *l.Wrong, l.Checked)
	case l.Wrong == nil || l.Checked < int64(array)/wordBytes:
		r.Add(record.Incomplete, labels, "the data of %s was not checked in full", k.name)
	case onGPU && p.Size != 0 && array != p.Size:
		r.Add(record.Incomplete, labels, "%s ran on arrays of %s, not the %s that was asked for", k.name, array, p.Size)
	case array < 1 || onGPU && array < leastArray:
		r.Add(record.Incomplete, labels,
			"%s ran on arrays of %s, too small to measure memory: stop whatever else uses this GPU", k.name, array)
	case l.Passes < 1 || l.Seconds < seconds:
		r.Add(record.Incomplete, labels, "%s made %d passes in %g s, short of the %g s that it needs",
			k.name, l.Passes, l.Seconds, seconds)
	default:
		r.Measure(metric, float64(l.Bytes)*float64(l.Passes)/l.Seconds/1e9, labels)
	}
}

func readPattern(r *bench.Reading, l line, memoryBytes int64) {
	switch {
	case l.corrupt():
		r.AddCoded(record.Fail, record.ReasonWrongResult, nil, replaceFix,
			"the pattern test read %d of %d words back wrong", *l.Wrong, l.Checked)
	case l.Wrong == nil || l.Patterns < 1 || l.Checked/l.Patterns < l.Bytes/wordBytes:
		r.Add(record.Incomplete, nil, "the pattern test did not read back every word that it wrote")
	case l.Bytes < 1 || l.Bytes > memoryBytes:
		r.Add(record.Incomplete, nil, "the pattern test claims %d bytes of a GPU that has %d", l.Bytes, memoryBytes)
	default:
		share := bench.Round(100 * float64(l.Bytes) / float64(memoryBytes))
		if r.Measure(coverage(), share, nil); share < leastCoverage {
			r.AddFix(record.Incomplete, nil, "Stop whatever else uses this GPU.",
				"the pattern test covered %.4g%% of the GPU's memory, short of %d%%", share, leastCoverage)
		}
	}
}

// flipped names the bits in which two hexadecimal words differ, counting from the lowest.
func flipped(expected, found string) string {
	want, wantErr := strconv.ParseUint(expected, 0, 64)
	got, gotErr := strconv.ParseUint(found, 0, 64)
	if wantErr != nil || gotErr != nil || want == got {
		return ""
	}
	var bits []string
	for bit := range 64 {
		if (want^got)>>bit&1 == 1 {
			bits = append(bits, strconv.Itoa(bit))
		}
	}
	switch {
	case len(bits) == 1:
		return "; bit " + bits[0] + " flipped"
	case len(bits) <= 8:
		return "; bits " + strings.Join(bits, ", ") + " flipped"
	}
	return fmt.Sprintf("; %d bits flipped (0x%016x)", len(bits), want^got)
}
