// Package cuda is what the simulations of our own CUDA programs have in common.
package cuda

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Faults makes a simulated program's GPU less than healthy. The zero value is a healthy H100.
// Its hooks get the name of a result: a type such as "bf16" (gemm, soak), a kernel such as "copy"
// or "h2d", "pattern" (memory), or the solver (linpack).
type Faults struct {
	// Model, unless empty, is the name of another model than the H100.
	Model string
	// Scale multiplies a rate. elapsed runs from 0 to 1 over a soak or gemm's samples, and is otherwise 0.
	Scale func(result string, elapsed float64) float64
	// Wrong plants a wrong result. In a soak it appears half-way.
	Wrong func(result string) bool
}

// Slow scales the rates of the named results, or of all if none is named.
func Slow(factor float64, results ...string) Faults {
	return Faults{Scale: func(result string, _ float64) float64 {
		if len(results) == 0 || slices.Contains(results, result) {
			return factor
		}
		return 1
	}}
}

// Wrong plants a wrong result in the named results, or in all if none is named.
func Wrong(results ...string) Faults {
	return Faults{Wrong: func(result string) bool { return len(results) == 0 || slices.Contains(results, result) }}
}

// Printed is a program's standard output and exit code.
type Printed struct {
	Stdout string
	Code   int
	// Seconds is the time that the printed work takes.
	Seconds float64
}

// Exit is the record of a process that ended so.
func (p Printed) Exit(process record.Process) record.Exit {
	return record.Exit{Process: process.Name, Ending: record.Exited, Code: &p.Code}
}

// Fields are the keys and values of a line.
type Fields map[string]any

// Run is one run of a program.
type Run struct {
	faults Faults
	Model  kit.Model
	// FreeBytes is the memory that an idle GPU has free.
	FreeBytes int64
	// Flags holds the value of each flag, or its default.
	Flags map[string]string
	out   strings.Builder
	code  int
	// Worked is the time that the work so far takes.
	Worked float64
}

// Simulate reads the flags, refusing as the real programs do any that has no default, and prints
// the first and the last line around those of body. A flag's value that is no number panics.
func Simulate(process record.Process, faults Faults, defaults map[string]string, body func(*Run) error) Printed {
	return simulate(process, faults, defaults, nil, body)
}

// SimulateProducts is Simulate for a program that uses cuBLASLt.
func SimulateProducts(
	process record.Process, faults Faults, defaults map[string]string, body func(*Run) error,
) Printed {
	return simulate(process, faults, defaults, Fields{"cublaslt": "130100"}, body)
}

func simulate(
	process record.Process, faults Faults, defaults map[string]string, libraries Fields, body func(*Run) error,
) Printed {
	p := &Run{faults: faults, Flags: defaults, Model: kit.ModelNamed(faults.Model)}
	p.FreeBytes = (p.Model.MiB - 526) << 20
	p.Flags["--gpu"], p.Flags["--seed"] = "", "1"
	err := p.parse(process.Command[1:])
	if err == nil {
		device := Fields{
			"uuid": p.Flags["--gpu"], "name": cmp.Or(faults.Model, p.Model.Name), "sms": p.Model.SMs,
			"compute_capability": p.Model.Capability, "memory_bytes": p.Model.MiB << 20, "free_bytes": p.FreeBytes,
			"cuda_driver": "13.0", "cuda_runtime": "13.0",
		}
		p.Print("device", device, libraries)
		err = body(p)
	}
	if err != nil {
		p.Print("error", Fields{"message": err.Error()})
		return Printed{p.out.String(), 2, p.Worked}
	}
	p.Print("end")
	return Printed{p.out.String(), p.code, p.Worked}
}

func (p *Run) parse(args []string) error {
	for pair := range slices.Chunk(args, 2) {
		if _, known := p.Flags[pair[0]]; !known || len(pair) < 2 {
			return fmt.Errorf("%s is unknown or has no value; the flags are %s",
				pair[0], strings.Join(slices.Sorted(maps.Keys(p.Flags)), " "))
		}
		p.Flags[pair[0]] = pair[1]
	}
	return nil
}

// Print prints one line of JSON.
func (p *Run) Print(event string, parts ...Fields) {
	all := Fields{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	// A soak's lines count from its start, so only the result's time is added.
	if seconds, timed := all["seconds"].(float64); timed && event != "progress" {
		p.Worked += seconds
	}
	rest, err := json.Marshal(all)
	if err != nil {
		panic(err)
	}
	if len(all) > 0 {
		rest[0] = ','
	} else {
		rest = rest[1:]
	}
	fmt.Fprintf(&p.out, "{\"event\":%q%s\n", event, rest)
}

// Timing gives the fields of a time, with the second sources that a real line has.
// spread is how much quicker than the mean the quickest calls were. The callers' figures are an H200's.
func Timing(calls int64, seconds, spread float64) Fields {
	return Fields{
		"seconds": seconds, "host_seconds": max(seconds-2e-5, 0), "quickest": (1 - spread) * seconds / float64(max(calls, 1)),
	}
}

// List gives the items of a flag.
func (p *Run) List(flag string) []string {
	return strings.FieldsFunc(p.Flags[flag], func(r rune) bool { return r == ',' })
}

// Number gives the number of a flag.
func (p *Run) Number(flag string) float64 { return ParseNumber(p.Flags[flag]) }

// ParseNumber panics if the text is no number.
func ParseNumber(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(err)
	}
	return value
}

// Scale is what a result's healthy rate is multiplied by.
func (p *Run) Scale(result string, elapsed float64) float64 {
	if p.faults.Scale == nil {
		return 1
	}
	return p.faults.Scale(result, elapsed)
}

// Wrong is the count of wrong words to print for a result, and sets the exit code by it.
func (p *Run) Wrong(result string) int {
	if p.faults.Wrong == nil || !p.faults.Wrong(result) {
		return 0
	}
	p.code = 1
	return 1
}

// Repeat gives the whole calls that outlast least seconds at a rate of work, and their time.
func Repeat(work, rate, least float64) (calls int64, seconds float64) {
	calls = int64(least*rate/work) + 1
	return calls, float64(calls) * work / rate
}

// TooLittleMemory is the error of a program that needs so many bytes.
func (p *Run) TooLittleMemory(need float64) error {
	return fmt.Errorf("this needs %.1f GiB of GPU memory and %.1f GiB is free; stop whatever else uses this GPU, or choose a smaller size",
		need/(1<<30), float64(p.FreeBytes)/(1<<30))
}
