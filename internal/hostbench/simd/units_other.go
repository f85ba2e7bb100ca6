//go:build !amd64 && !arm64

package simd

func vectorUnits() []Unit { return nil }
