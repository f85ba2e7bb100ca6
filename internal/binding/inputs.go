package binding

import "math/bits"

const golden = 0x9e3779b97f4a7c15

// mix is the SplitMix64 finaliser.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// randomBits is RandomBits of native/common/random.cuh.
type randomBits uint64

func bitsOf(seed uint64) randomBits { return randomBits(mix(seed)) }

func (r randomBits) at(index int) uint64 { return mix(uint64(r) + uint64(index)*golden) } //nolint:gosec // an index

// The inputs of the host's benchmarks are here, so that they and the audit have one definition.

// Random gives the value at an index of a seeded sequence (SplitMix64).
func Random(seed uint64, index int) uint64 { return randomBits(seed).at(index + 1) }

// StreamValue is an element's starting value in host-memory: a whole number so small that all four kernels are exact.
func StreamValue(seed uint64, index int) float64 {
	return float64(int64(Random(seed, index)>>16 | 1)) //nolint:gosec // 48 bits
}

// ProductInputs gives A[i][k] and B[k][i] of host-gemm. Together they are as wide as a sum of n products allows.
// Their shares of that width change with k, so that each operand uses the low bits of its mantissa too.
func ProductInputs(seed uint64, n, i, k int) (a, b int64) {
	// mantissaBits is how wide a whole number FP64 holds exactly.
	const mantissaBits = 53
	value := func(index, width int) int64 {
		r := Random(seed, index)
		return int64(r>>(64-width)|1<<(width-1)|1) * (int64(r&2) - 1) //nolint:gosec // under 53 bits
	}
	both := mantissaBits - bits.Len(uint(n-1)) //nolint:gosec // n is positive
	width := 2 + k%(both-3)
	return value(i*n+k, width), value((n+i)*n+k, both-width)
}
