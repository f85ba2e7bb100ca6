// Seeded work for each unit of an SM. It depends on the seed and the thread alone, so every SM must give the same bits.
#pragma once

#include <mma.h>

#include <cstring>

#include "common/random.cuh"

namespace sm {

enum class Unit { tensor, fp32, fp64, integer, shared };

// One thread's random inputs, and the checksum of its results.
class Lane {
public:
    // flip is 0, except for a planted fault in the first result.
    __device__ Lane(uint64_t seed, uint32_t flip) : state_(static_cast<uint32_t>(mix(seed + threadIdx.x))), flip_(flip) {}

    __device__ uint32_t bits() {
        state_ = state_ * 1664525u + 1013904223u;
        return state_ ^ (state_ >> 15);
    }

    // The sign and the mantissa are random. The size is from 1/8 to 2, so that no term of a sum hides another.
    __device__ uint32_t fp16_pair() { return (bits() & 0x8fff8fff) | 0x30003000; }
    __device__ uint32_t bf16_pair() { return (bits() & 0x81ff81ff) | 0x3e003e00; }
    __device__ float fp32() { return __uint_as_float((bits() & 0x81ffffff) | 0x3e000000); }
    __device__ double fp64() {
        const uint32_t high = (bits() & 0x803fffff) | 0x3fc00000;
        return __hiloint2double(high, bits());
    }

    // Each step can be undone, so one wrong result always changes the checksum.
    __device__ void take(uint32_t result) {
        sum_ = (__funnelshift_l(sum_, sum_, 13) ^ result ^ flip_) * 0x9e3779b1u;
        flip_ = 0;
    }
    __device__ void take(int result) { take(static_cast<uint32_t>(result)); }
    __device__ void take(float result) { take(__float_as_uint(result)); }
    __device__ void take(double result) {
        take(__double2loint(result));
        take(__double2hiint(result));
    }

    __device__ uint32_t checksum() const { return sum_; }

private:
    uint32_t state_, flip_, sum_ = 0;
};

#if __CUDA_ARCH__ >= 700
// Fills this thread's registers of a matrix. Which elements they hold does not matter here.
template <class Fragment, class Draw>
__device__ void draw_fragment(Fragment& fragment, Draw draw) {
    decltype(draw()) words[sizeof fragment.x / sizeof draw()];
    for (auto& word : words) word = draw();
    memcpy(fragment.x, words, sizeof words);
}

template <class In, class Sum, int m, int n, int k, class DrawIn, class DrawSum>
__device__ void multiply(Lane& lane, DrawIn draw_input, DrawSum draw_sum) {
    namespace wmma = nvcuda::wmma;
    wmma::fragment<wmma::matrix_a, m, n, k, In, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, m, n, k, In, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, m, n, k, Sum> c;
    draw_fragment(a, draw_input);
    draw_fragment(b, draw_input);
    draw_fragment(c, draw_sum);
    wmma::mma_sync(c, a, b, c);
    for (const Sum result : c.x) lane.take(result);
}
#endif

__device__ inline void tensor_step([[maybe_unused]] Lane& lane) {
#if __CUDA_ARCH__ >= 700
    auto fp32 = [&] { return lane.fp32(); };
    multiply<__half, float, 16, 16, 16>(lane, [&] { return lane.fp16_pair(); }, fp32);
#endif
#if __CUDA_ARCH__ >= 800
    auto bits = [&] { return lane.bits(); };
    auto fp64 = [&] { return lane.fp64(); };
    multiply<__nv_bfloat16, float, 16, 16, 16>(lane, [&] { return lane.bf16_pair(); }, fp32);
    multiply<nvcuda::wmma::precision::tf32, float, 16, 16, 8>(lane, [&] { return __float_as_uint(lane.fp32()) & 0xffffe000; }, fp32);
    multiply<signed char, int, 16, 16, 16>(lane, bits, bits);
    multiply<double, double, 8, 8, 4>(lane, fp64, fp64);
#endif
}

__device__ inline void fp32_step(Lane& lane) {
    const float a = lane.fp32(), b = lane.fp32(), c = lane.fp32();
    for (const float result : {fmaf(a, b, c), fmaf(b, c, a), fmaf(c, a, b), __fmul_rn(a, b), __fadd_rn(b, c)}) lane.take(result);
    // These three run on the special function unit.
    for (const float result : {rsqrtf(fabsf(a)), __expf(b), __sinf(c)}) lane.take(result);
}

__device__ inline void fp64_step(Lane& lane) {
    const double a = lane.fp64(), b = lane.fp64(), c = lane.fp64();
    for (const double result : {fma(a, b, c), fma(b, c, a), fma(c, a, b), __dmul_rn(a, b), __dadd_rn(b, c)}) lane.take(result);
}

__device__ inline void integer_step(Lane& lane) {
    const uint32_t a = lane.bits(), b = lane.bits(), c = lane.bits();
    for (const uint32_t result : {a * b + c, __umulhi(b, c), a + b - c, (a & b) | (~a & c), __funnelshift_r(a, b, c), min(a, c)}) lane.take(result);
    for (const uint32_t result : {__byte_perm(a, b, c & 0x7777), __brev(b), __shfl_xor_sync(~0u, a, c & 31)}) lane.take(result);
    lane.take(__popc(a));
}

// Every word holds a random value and then its complement. Another warp reads it than the one that wrote it.
__device__ inline void shared_step(Lane& lane, uint32_t* words, unsigned count) {
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) words[i] = lane.bits();
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        const uint32_t word = words[count - 1 - i];
        lane.take(word);
        words[count - 1 - i] = ~word;
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) lane.take(words[i]);
    __syncthreads();
}

// One round of a unit. It takes about a millisecond.
__device__ inline void work(Unit unit, Lane& lane, uint32_t* shared, unsigned shared_words) {
    switch (unit) {
    case Unit::tensor:
        for (int step = 0; step < 512; step++) tensor_step(lane);
        break;
    case Unit::fp32:
        for (int step = 0; step < 4096; step++) fp32_step(lane);
        break;
    case Unit::fp64:
        for (int step = 0; step < 4096; step++) fp64_step(lane);
        break;
    case Unit::integer:
        for (int step = 0; step < 4096; step++) integer_step(lane);
        break;
    case Unit::shared:
        for (int step = 0; step < 64; step++) shared_step(lane, shared, shared_words);
        break;
    }
}

}  // namespace sm
