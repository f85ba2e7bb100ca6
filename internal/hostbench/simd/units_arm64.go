package simd

// Every arm64 processor has NEON. Its cores stop caching a long run of stores by themselves,
// so STREAM's loops stay in Go.
func vectorUnits() []Unit {
	neon := Portable()
	neon.Name, neon.Multiply, neon.Rows, neon.Columns = "neon", multiplyNEON, 4, 8
	return []Unit{neon}
}

func multiplyNEON(c, a, b, next []float64)
