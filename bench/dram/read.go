package dram

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	fixFree = "Stop other programs, free reserved huge pages or raise the memory limit, and run again."
	fixSwap = "Run as root, or raise `ulimit -l`, so that the memory can be locked. Or turn swap off."
	fixDIMM = "Replace the DIMM that EDAC or the BMC's log names. " +
		"If neither names one, swap this node's DIMMs, half at a time, and run again."
)

// line holds the fields of the "setup", "fault" and "result" events.
type line struct {
	Threads    int   `json:"threads"`
	TotalBytes int64 `json:"total_bytes"`
	CacheBytes int64 `json:"cache_bytes"`

	Offset   int64  `json:"offset"`
	Physical string `json:"physical"`
	Expected string `json:"expected"`
	Got      string `json:"got"`

	// Bytes is what the program still held at its end. Checked and Wrong count words of 8 bytes.
	Bytes          int64   `json:"bytes"`
	SwappedBytes   int64   `json:"swapped_bytes"`
	ElsewhereBytes int64   `json:"elsewhere_bytes"`
	Passes         int64   `json:"passes"`
	Checked        int64   `json:"checked"`
	Wrong          *int64  `json:"wrong"`
	Bits           string  `json:"bits"`
	Seconds        float64 `json:"seconds"`
	CheckSeconds   float64 `json:"check_seconds"`
}

// inDRAM leaves out what was in swap or on another node, which says nothing of this node's DIMMs.
func (l line) inDRAM() int64 { return max(max(l.Bytes-l.SwappedBytes, 0)-l.ElsewhereBytes, 0) }

// beyondCache adds a problem unless the tested bytes are over one and a half times the cache.
func beyondCache(r *bench.Reading, fix string, tested int64, setup line) bool {
	if tested/3 > setup.CacheBytes/2 {
		return true
	}
	r.AddFix(record.Incomplete, nil, fix,
		"only %d MiB could be tested, which a cache of %d MiB may have held", tested>>20, setup.CacheBytes>>20)
	return false
}

// read gives the result only if it is whole and has no wrong word.
func read(output bench.Output, duration manifests.Duration) (r bench.Reading, setup line, result *line) {
	var faults []line
	var wrong int64
	var wrongBits uint64
	bench.ReadEvents(&r, output.Stdout, func(event string, l line) {
		if l.Wrong != nil && *l.Wrong != 0 {
			wrong, wrongBits = max(wrong, *l.Wrong, 1), wrongBits|word(l.Bits)
		}
		switch {
		case event == "fault":
			faults, wrongBits = append(faults, l), wrongBits|(word(l.Expected)^word(l.Got))
		case event == "setup" && setup.Threads < 1:
			setup = l
		case event == "result" && result == nil:
			result = &l
		default:
			r.Add(record.Incomplete, nil, "the output has a %q line that was not asked for", event)
		}
	})
	switch wrong = max(wrong, int64(len(faults))); {
	case wrong > 0:
		r.AddCoded(record.Fail, record.ReasonWrongResult, nil, fixDIMM,
			"words of memory that read back wrong: %d, in bits %s, first at %s",
			wrong, bitNumbers(wrongBits), place(faults))
	case result == nil || setup.Threads < 1 || setup.TotalBytes < 1 || setup.CacheBytes < 1:
		r.Add(record.Incomplete, nil, "the memory test gave no result")
	case result.Bytes < 1:
		r.AddFix(record.Incomplete, nil, fixFree, "other programs needed all the memory that the test had taken")
	case result.Wrong == nil || result.Checked < 1 || result.CheckSeconds <= 0 || result.Bytes > setup.TotalBytes ||
		result.SwappedBytes < 0 || result.ElsewhereBytes < 0:
		r.Add(record.Incomplete, nil, "the memory was not written and checked in full")
	case result.Seconds < duration.Seconds():
		r.Add(record.Incomplete, nil,
			"the memory test ran for %g s, short of the %s that was asked for", result.Seconds, duration)
	default:
		return r, setup, result
	}
	return r, setup, nil
}

// word reads "0x" and hex digits. Anything else is 0.
func word(s string) uint64 {
	value, _ := strconv.ParseUint(strings.TrimPrefix(s, "0x"), 16, 64)
	return value
}

// bitNumbers lists a few bits by number, and gives many as a mask.
func bitNumbers(mask uint64) string {
	if n := bits.OnesCount64(mask); n == 0 || n > 8 {
		return fmt.Sprintf("%#x", mask)
	}
	var numbers []string
	for ; mask != 0; mask &= mask - 1 {
		numbers = append(numbers, strconv.Itoa(bits.TrailingZeros64(mask)))
	}
	return strings.Join(numbers, " ")
}

func place(faults []line) *record.Phrase {
	switch {
	case len(faults) == 0:
		return record.Say("an unknown address")
	case word(faults[0].Physical) != 0:
		return record.Say("physical address %s", fmt.Sprintf("%#x", word(faults[0].Physical)))
	}
	return record.Say("offset %s of the tested memory", fmt.Sprintf("%#x", faults[0].Offset))
}

// ReadLoad reads the output of a Load. It measures nothing, since other loads ran beside it.
func ReadLoad(process record.Process, output bench.Output, duration manifests.Duration) (all bench.Reading) {
	r, setup, result := read(output, duration)
	if result != nil {
		beyondCache(&r, fixFree, min(result.inDRAM()/8, result.Checked)*8, setup)
	}
	all.Merge(r, process.Labels)
	return all
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(process record.Process, output bench.Output) bench.Reading {
		r, setup, result := read(output, p.Duration)
		if result != nil {
			p.measure(&r, process.Name, setup, *result)
		}
		return r
	})
}

func (p *Params) measure(r *bench.Reading, name string, setup, result line) {
	if result.Passes < 2 || result.Checked/result.Passes < result.Bytes/8 {
		r.Add(record.Incomplete, nil, "the memory was not written and checked in full")
		return
	}
	tested, owed := result.inDRAM(), setup.TotalBytes
	if p.Size != 0 {
		owed = min(owed, int64(p.Size))
	}
	fix := fixFree
	if result.SwappedBytes > result.Bytes/10 {
		fix = fixSwap
	}
	const partly = "only %d of %d MiB of memory could be tested"
	switch {
	case tested < owed/2:
		r.AddFix(record.Incomplete, nil, fix, partly, tested>>20, owed>>20)
	case !beyondCache(r, fix, tested, setup):
		return
	case tested < owed/3*2:
		r.AddFix(record.Warn, nil, fix, partly, tested>>20, owed>>20)
	}
	r.Fact(name, fmt.Sprintf("%d of %d MiB, %d passes, %d threads",
		tested>>20, setup.TotalBytes>>20, result.Passes, setup.Threads))
	r.Measure(coverage(), 100*float64(tested)/float64(setup.TotalBytes), nil)
	// Each word that is checked is read and written, and both count, as in stressapptest.
	r.Measure(rate(), 16*float64(result.Checked)/result.CheckSeconds/1e9, nil)
}
