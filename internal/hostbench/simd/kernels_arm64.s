#include "textflag.h"

// FMLA Vd.2D, Vn.2D, Vm.D[lane], which Go's assembler lacks.
#define FMLA(d, n, m, lane) WORD $(0x4FC01000 | (lane)<<11 | (m)<<16 | (n)<<5 | (d))

// ROW adds the columns in V16 to V19, times one lane of Vm, to the four sums from Vd on.
#define ROW(d, m, lane) \
	FMLA(d, 16, m, lane);   \
	FMLA(d+1, 17, m, lane); \
	FMLA(d+2, 18, m, lane); \
	FMLA(d+3, 19, m, lane)

// func multiplyNEON(c, a, b, next []float64)
TEXT ·multiplyNEON(SB), NOSPLIT, $0-96
	MOVD c_base+0(FP), R0
	MOVD a_base+24(FP), R4
	MOVD a_len+32(FP), R5
	MOVD b_base+48(FP), R6

	// The four rows of sums are 512 bytes apart.
	ADD  $512, R0, R1
	ADD  $1024, R0, R2
	ADD  $1536, R0, R3
	VLD1 (R0), [V0.D2, V1.D2, V2.D2, V3.D2]
	VLD1 (R1), [V4.D2, V5.D2, V6.D2, V7.D2]
	VLD1 (R2), [V8.D2, V9.D2, V10.D2, V11.D2]
	VLD1 (R3), [V12.D2, V13.D2, V14.D2, V15.D2]

loop:
	VLD1.P 32(R4), [V20.D2, V21.D2]
	VLD1.P 64(R6), [V16.D2, V17.D2, V18.D2, V19.D2]
	ROW(0, 20, 0)
	ROW(4, 20, 1)
	ROW(8, 21, 0)
	ROW(12, 21, 1)
	SUBS   $4, R5
	BGT    loop

	VST1 [V0.D2, V1.D2, V2.D2, V3.D2], (R0)
	VST1 [V4.D2, V5.D2, V6.D2, V7.D2], (R1)
	VST1 [V8.D2, V9.D2, V10.D2, V11.D2], (R2)
	VST1 [V12.D2, V13.D2, V14.D2, V15.D2], (R3)
	RET
