package hostbench

import (
	"math"
	"math/bits"

	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

const (
	// The product is made in square tiles. side is their width, and depth is how much of K is done at a time.
	side  = simd.Side
	depth = 256
	// mantissaBits is how wide a whole number FP64 holds exactly.
	mantissaBits = 53
)

type tile [side * side]float64

// product is that of two seeded N×N matrices of whole numbers. It is exact, so its check needs no tolerance.
type product struct {
	unit simd.Unit
	n    int
	operands
}

// operands are all that the threads share.
type operands struct {
	// a and b are in the order in which the inner loop reads them.
	a, b []float64
	// want holds uᵀCv for each tile C, worked out as (uᵀA)(Bv) in integers modulo 2⁶⁴.
	// The weights are odd, so one wrong element always changes the sum.
	u, v [side]uint64
	want []uint64
}

// inputs gives A[i][k] and B[k][i]. Together they are as wide as a sum of n products allows.
// Their shares of that width change with k, so that each operand uses the low bits of its mantissa too.
func inputs(seed uint64, n, i, k int) (a, b int64) {
	value := func(index, width int) int64 {
		r := random(seed, index)
		return int64(r>>(64-width)|1<<(width-1)|1) * (int64(r&2) - 1)
	}
	both := mantissaBits - bits.Len(uint(n-1))
	width := 2 + k%(both-3)
	return value(i*n+k, width), value((n+i)*n+k, both-width)
}

func newProduct(unit simd.Unit, n int, seed uint64) *product {
	across := n / side
	p := &product{unit: unit, n: n}
	p.a, p.b, p.want = allocate(n*n), allocate(n*n), make([]uint64, across*across)
	for i := range side {
		p.u[i], p.v[i] = random(^seed, i)|1, random(^seed, side+i)|1
	}
	// place keeps together a strip of side rows, in that each depth of K, and in that each panel of width rows.
	place := func(i, k, width int) int {
		from := k / depth * depth
		return i/side*side*n + from*side + i%side/width*width*min(depth, n-from) + (k-from)*width + i%width
	}
	left, right := make([]uint64, across*n), make([]uint64, across*n)
	for i := range n {
		for k := range n {
			a, b := inputs(seed, n, i, k)
			p.a[place(i, k, unit.Rows)], p.b[place(i, k, unit.Columns)] = float64(a), float64(b)
			left[i/side*n+k] += p.u[i%side] * uint64(a)
			right[i/side*n+k] += p.v[i%side] * uint64(b)
		}
	}
	for index := range p.want {
		for k := range n {
			p.want[index] += left[index/across*n+k] * right[index%across*n+k]
		}
	}
	return p
}

// multiply makes one tile. Tiles are numbered row by row.
func (p *product) multiply(c *tile, index int) {
	*c = tile{}
	across, rows, columns := p.n/side, p.unit.Rows, p.unit.Columns
	for from := 0; from < p.n; from += depth {
		deep := min(depth, p.n-from)
		a, at := p.a[(index/across*p.n+from)*side:], (index%across*p.n+from)*side
		// The part of b that follows is the next to be used, in this tile or the next.
		b, next := p.b[at:], p.b[(at+deep*side)%len(p.b):]
		step := deep * rows * columns / side
		for j := 0; j < side; j += columns {
			for i := 0; i < side; i += rows {
				p.unit.Multiply(c[i*side+j:], a[i*deep:][:rows*deep], b[j*deep:][:columns*deep], next)
				next = next[min(step, len(next)):]
			}
		}
	}
}

func (p *product) matches(c *tile, index int) bool {
	var sum, inexact uint64
	for i, weight := range &p.u {
		var row uint64
		for j, value := range (*[side]float64)(c[i*side:]) {
			whole := int64(value)
			inexact |= math.Float64bits(float64(whole)) ^ math.Float64bits(value)
			row += uint64(whole) * p.v[j]
		}
		sum += weight * row
	}
	return inexact == 0 && sum == p.want[index]
}
