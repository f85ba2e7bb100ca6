// Command generate writes the AVX2 and AVX-512 kernels. It is a module of its own,
// so that avo is no dependency of the appliance.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const cacheLine = 64

// unit is a vector instruction set.
type unit struct {
	name     string
	bytes    int
	register func() reg.VecVirtual
	// rows is the height of the block of sums that stays in registers. Its width is two vectors.
	rows int
}

func main() {
	for _, u := range []unit{{"AVX2", 32, YMM, 4}, {"AVX512", 64, ZMM, 8}} {
		u.multiply()
		u.stream("copy", false, false)
		u.stream("scale", true, false)
		u.stream("add", false, true)
		u.stream("triad", true, true)
	}
	Generate()
}

func pointer(name string) Mem { return Mem{Base: Load(Param(name).Base(), GP64())} }

// multiply writes Unit.Multiply.
func (u unit) multiply() {
	const unroll, rowBytes = 4, 64 * 8
	TEXT("multiply"+u.name, NOSPLIT, "func(c, a, b, next []float64)")
	c, a, b, next := pointer("c"), pointer("a"), pointer("b"), pointer("next")
	left := Load(Param("a").Len(), GP64())
	sums := make([]reg.VecVirtual, 2*u.rows)
	place := func(i int) Mem { return c.Offset(i/2*rowBytes + i%2*u.bytes) }
	for i := range sums {
		sums[i] = u.register()
		VMOVUPD(place(i), sums[i])
	}
	Label("loop")
	PREFETCHT1(next)
	for k := range unroll {
		columns := [2]reg.VecVirtual{u.register(), u.register()}
		for j, column := range columns {
			VMOVUPD(b.Offset((2*k+j)*u.bytes), column)
		}
		if at := k * u.rows * 8; at%cacheLine == 0 {
			PREFETCHT0(a.Offset(at + 8*cacheLine))
		}
		for i := range u.rows {
			element := u.register()
			VBROADCASTSD(a.Offset((k*u.rows+i)*8), element)
			for j, column := range columns {
				VFMADD231PD(column, element, sums[2*i+j])
			}
		}
	}
	ADDQ(U32(unroll*u.rows*8), a.Base)
	ADDQ(U32(unroll*2*u.bytes), b.Base)
	// All the calls for one pair of panels together fetch as much as one panel.
	ADDQ(U32(unroll*64*8/(64/u.rows)/(64*8/(2*u.bytes))), next.Base)
	SUBQ(U32(unroll*u.rows), left)
	JG(LabelRef("loop"))
	for i, sum := range sums {
		VMOVUPD(sum, place(i))
	}
	VZEROUPPER()
	RET()
}

// stream writes a Loop: to = x, times factor if scaled, plus y if added.
// Its stores go past the cache, which saves reading each line before it is written.
func (u unit) stream(name string, scaled, added bool) {
	TEXT(name+u.name, NOSPLIT, "func(to, x, y []float64, factor float64)")
	to, x := pointer("to"), pointer("x")
	length, at := Load(Param("to").Len(), GP64()), GP64()
	var y Mem
	if added {
		y = pointer("y")
	}
	factor := u.register()
	if scaled {
		address, _ := Param("factor").Resolve()
		VBROADCASTSD(address.Addr, factor)
	}
	XORQ(at, at)
	Label("loop")
	for offset := 0; offset < 2*cacheLine; offset += u.bytes {
		value := u.register()
		VMOVUPD(x.Idx(at, 8).Offset(offset), value)
		if scaled {
			VMULPD(factor, value, value)
		}
		if added {
			VADDPD(y.Idx(at, 8).Offset(offset), value, value)
		}
		VMOVNTPD(value, to.Idx(at, 8).Offset(offset))
	}
	ADDQ(U32(2*cacheLine/8), at)
	CMPQ(at, length)
	JL(LabelRef("loop"))
	SFENCE()
	VZEROUPPER()
	RET()
}
