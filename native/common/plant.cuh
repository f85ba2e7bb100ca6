// Faults that test builds inject, to show that the checks find them. Other builds inject none.
#pragma once

#include "common/device.cuh"

inline void flip_lowest_bit(void* byte) {
    unsigned char value;
    CHECK(cudaMemcpy(&value, byte, 1, cudaMemcpyDeviceToHost));
    value ^= 1;
    CHECK(cudaMemcpy(byte, &value, 1, cudaMemcpyHostToDevice));
}

// For the checks that compare bits.
inline void plant_bit_flip([[maybe_unused]] void* byte) {
#ifdef PLANT_BIT_FLIP
    flip_lowest_bit(byte);
#endif
}

// For the check against the reference. The argument points to an element's highest byte.
inline void plant_wrong_element([[maybe_unused]] void* byte) {
#ifdef PLANT_WRONG_ELEMENT
    flip_lowest_bit(byte);
#endif
}

// For the comparison of SMs: the bit to flip in one result of one thread, in one round.
// Each unit has its fault on another SM, from SM 17 on.
__device__ inline unsigned plant_sm_bit_flip([[maybe_unused]] unsigned sm, [[maybe_unused]] int unit, [[maybe_unused]] int round) {
#ifdef PLANT_BIT_FLIP
    return sm == 17u + unit && round == 2 && threadIdx.x == 77;
#else
    return 0;
#endif
}

// For the proof that every SM was reached: whether this one does no work.
__device__ inline bool plant_absent_sm([[maybe_unused]] unsigned sm) {
#ifdef PLANT_ABSENT_SM
    return sm == 5;
#else
    return false;
#endif
}
