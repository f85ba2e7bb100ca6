// Package simd holds the inner loops of the host benchmarks, for each vector instruction set.
package simd

// Side is the width and height of the tile that Multiply adds to.
const Side = 64

// LoopStep is how many elements a Loop does at a time.
const LoopStep = 16

// Loop is one of STREAM's four. to starts on a cache line, and its length is a multiple of LoopStep above 0.
// x and y are no shorter. Nothing checks this.
type Loop func(to, x, y []float64, factor float64)

// Unit is the loops of one instruction set.
type Unit struct {
	Name string
	// Multiply adds the product of a[k][Rows] and b[k][Columns] to the block that starts at c[0], in rows of Side.
	// The count of k is a multiple of 4 above 0. It may fetch the start of next into the cache.
	Multiply      func(c, a, b, next []float64)
	Rows, Columns int
	// Copy gives x, Scale factor·x, Add x + y, and Triad factor·x + y.
	Copy, Scale, Add, Triad Loop
}

// Units lists those that this processor has, the widest first. The last is plain Go.
func Units() []Unit { return append(vectorUnits(), Portable()) }

// Portable is plain Go. Its loops take any length and alignment.
func Portable() Unit {
	return Unit{
		Name: "portable", Multiply: multiplyPortable, Rows: 4, Columns: 2,
		Copy: func(to, x, _ []float64, _ float64) { copy(to, x) },
		Scale: func(to, x, _ []float64, factor float64) {
			for i, value := range x[:len(to)] {
				to[i] = factor * value
			}
		},
		Add: func(to, x, y []float64, _ float64) {
			x, y = x[:len(to)], y[:len(to)]
			for i := range to {
				to[i] = x[i] + y[i]
			}
		},
		Triad: func(to, x, y []float64, factor float64) {
			x, y = x[:len(to)], y[:len(to)]
			for i := range to {
				to[i] = factor*x[i] + y[i]
			}
		},
	}
}

// multiplyPortable keeps eight sums in registers, which is all that amd64 has room for.
func multiplyPortable(c, a, b, _ []float64) {
	var c00, c01, c10, c11, c20, c21, c30, c31 float64
	for ; len(a) >= 4 && len(b) >= 2; a, b = a[4:], b[2:] {
		c00 += a[0] * b[0]
		c01 += a[0] * b[1]
		c10 += a[1] * b[0]
		c11 += a[1] * b[1]
		c20 += a[2] * b[0]
		c21 += a[2] * b[1]
		c30 += a[3] * b[0]
		c31 += a[3] * b[1]
	}
	for i, sum := range [...]float64{c00, c01, c10, c11, c20, c21, c30, c31} {
		c[i/2*Side+i%2] += sum
	}
}
