package hostbench

import (
	"math"

	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

const (
	// The product is made in square tiles. side is their width, and depth is how much of K is done at a time.
	side  = simd.Side
	depth = 256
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

func newProduct(unit simd.Unit, n int, seed uint64) *product {
	across := n / side
	p := &product{unit: unit, n: n}
	p.a, p.b, p.want = allocate(n*n), allocate(n*n), make([]uint64, across*across)
	for i := range side {
		p.u[i], p.v[i] = binding.Random(^seed, i)|1, binding.Random(^seed, side+i)|1
	}
	// place keeps together a strip of side rows, in that each depth of K, and in that each panel of width rows.
	place := func(i, k, width int) int {
		from := k / depth * depth
		return i/side*side*n + from*side + i%side/width*width*min(depth, n-from) + (k-from)*width + i%width
	}
	left, right := make([]uint64, across*n), make([]uint64, across*n)
	for i := range n {
		for k := range n {
			a, b := binding.ProductInputs(seed, n, i, k)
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

// sample makes the tiles that hold the sampled elements once more, and counts those that are wrong.
func (p *product) sample(key binding.Key) (sample string, wrong int64) {
	c := (*tile)(allocate(len(tile{})))
	sample = key.Sample(p.n*p.n, func(place int) uint64 {
		row, column := place/p.n, place%p.n
		index := row/side*(p.n/side) + column/side
		if p.multiply(c, index); !p.matches(c, index) {
			wrong++
		}
		return uint64(int64(c[row%side*side+column%side]))
	})
	return sample, wrong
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
