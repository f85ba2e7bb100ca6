package simd

import "golang.org/x/sys/cpu"

//go:generate go run -C generate . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg simd

func vectorUnits() (units []Unit) {
	if cpu.X86.HasAVX512F {
		units = append(units, Unit{"avx512", multiplyAVX512, 8, 16, copyAVX512, scaleAVX512, addAVX512, triadAVX512})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		units = append(units, Unit{"avx2", multiplyAVX2, 4, 8, copyAVX2, scaleAVX2, addAVX2, triadAVX2})
	}
	return units
}
