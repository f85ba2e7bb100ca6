package binding

import (
	"math"
	"strconv"
)

// results are the values that a line's sample is taken from.
type results struct {
	count int
	at    func(place int) uint64
}

// Exact works out on the CPU the sample that a line of a command must have. It gives "" where the arithmetic is
// not exact, and for a line that has no results.
func (s Start) Exact(command []string, line string) string {
	var r results
	switch programOf(command) {
	case "gemm":
		r = integerProduct(s.Seed, line)
	case "memory":
		r = gpuWords(s.Seed, line)
	case "hostbench gemm":
		r = hostProduct(s.Seed, line)
	case "hostbench memory":
		r = hostStream(s.Seed, line)
	case "hostbench memtest":
		r = hostPattern(s.Seed, line)
	}
	if r.at == nil {
		return ""
	}
	return s.Key().Sample(r.count, r.at)
}

func programOf(command []string) string {
	switch {
	case len(command) > 3 && command[2] == "hostbench":
		return "hostbench " + command[3]
	case len(command) > 0:
		return command[0]
	}
	return ""
}

func number(line, key string) int {
	n, _ := strconv.Atoi(Field(line, key))
	return n
}

// integerProduct is that of native/gemm/digest.cuh.
func integerProduct(seed uint64, line string) results {
	const side, depth = 4096, 1024
	if Field(line, "event") != "digest" {
		return results{}
	}
	a, b := bitsOf(seed), bitsOf(^seed)
	return results{side * side, func(place int) uint64 {
		var sum int64
		for k := range depth {
			sum += (int64(a.at(place%side*depth+k)) >> 56) * (int64(b.at(place/side*depth+k)) >> 56) //nolint:gosec // signed bytes
		}
		return uint64(uint32(sum)) //nolint:gosec // its bits
	}}
}

// gpuWords is what each test of native/memory leaves in its array.
func gpuWords(seed uint64, line string) results {
	words, b, c := number(line, "bytes")/8, bitsOf(seed), bitsOf(^seed)
	whole := func(i int) uint64 { return math.Float64bits(float64(b.at(i) >> 14)) }
	switch Field(line, "event") + " " + Field(line, "kernel") {
	case "pattern ", "bandwidth h2d", "bandwidth d2h":
		return results{words, b.at}
	case "bandwidth copy", "bandwidth memcpy":
		return results{words / 2, whole}
	case "bandwidth read":
		return results{words, whole}
	case "bandwidth triad":
		return results{words / 3, func(i int) uint64 { return math.Float64bits(float64(b.at(i)>>14 + 3*(c.at(i)>>14))) }}
	case "bandwidth write":
		return results{words, func(i int) uint64 { return (seed + uint64(i)) * golden }} //nolint:gosec // an index
	}
	return results{}
}

// MaxN is the largest side of host-gemm's matrices.
const MaxN = 8192

// hostProduct numbers the elements row by row.
func hostProduct(seed uint64, line string) results {
	n := number(line, "n")
	if Field(line, "event") != "result" || n < 1 || n > MaxN {
		return results{}
	}
	return results{n * n, func(place int) uint64 {
		var sum int64
		for k := range n {
			a, _ := ProductInputs(seed, n, place/n, k)
			_, b := ProductInputs(seed, n, place%n, k)
			sum += a * b
		}
		return uint64(sum) //nolint:gosec // its bits
	}}
}

func hostStream(seed uint64, line string) results {
	factor := map[string]float64{"copy": 1, "scale": 3, "add": 4, "triad": 15}[Field(line, "kernel")]
	if factor == 0 {
		return results{}
	}
	return results{number(line, "checked"), func(i int) uint64 { return math.Float64bits(factor * StreamValue(seed, i)) }}
}

// hostPattern is the memory test's first pattern, as it lay in memory once all was written.
func hostPattern(seed uint64, line string) results {
	if Field(line, "event") != "result" {
		return results{}
	}
	return results{number(line, "filled_bytes") / 8, func(i int) uint64 {
		return Random(seed, 0) + uint64(i)*(Random(seed, 1)|1) //nolint:gosec // an index
	}}
}
