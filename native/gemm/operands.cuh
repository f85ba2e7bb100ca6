// The matrices of a product, and their random inputs.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "common/random.cuh"
#include "gemm/problem.cuh"

template <class T>
struct Normal {
    __device__ T operator()(size_t i) const { return static_cast<T>(normal(bits(i))); }
    RandomBits bits;
};

// Has only the bits that TF32 keeps, so that the reference multiplies the same numbers.
struct NormalTF32 {
    __device__ float operator()(size_t i) const { return __uint_as_float(__float_as_uint(normal(bits(i))) & 0xffffe000); }
    RandomBits bits;
};

// Every bit is random. A float that is converted to double would end in zero bits.
struct NormalFP64 {
    __device__ double operator()(size_t i) const { return normal(bits(i)) * (1 + mix(bits(i)) * 0x1p-87); }
    RandomBits bits;
};

// From integer arithmetic alone, so the same on every GPU.
struct UniformINT8 {
    __host__ __device__ int8_t operator()(size_t i) const { return static_cast<int8_t>(bits(i) >> 56); }
    RandomBits bits;
};

inline void fill_input(const Type& type, DeviceArray<char>& matrix, uint64_t seed) {
    const RandomBits bits(seed);
    const size_t count = matrix.bytes() / type.input_bytes;
    void* values = matrix.data();
    switch (type.kind) {
    case Kind::fp64: return fill(static_cast<double*>(values), count, NormalFP64{bits});
    case Kind::fp32: return fill(static_cast<float*>(values), count, Normal<float>{bits});
    case Kind::tf32: return fill(static_cast<float*>(values), count, NormalTF32{bits});
    case Kind::fp16:
    case Kind::fp16_sums: return fill(static_cast<__half*>(values), count, Normal<__half>{bits});
    case Kind::bf16: return fill(static_cast<__nv_bfloat16*>(values), count, Normal<__nv_bfloat16>{bits});
    case Kind::fp8: return fill(static_cast<__nv_fp8_e4m3*>(values), count, Normal<__nv_fp8_e4m3>{bits});
    case Kind::int8: return fill(static_cast<int8_t*>(values), count, UniformINT8{bits});
    }
}

// Matrices that are large enough for each of several problems of one type. An element depends only
// on the seed and its index, so a problem's inputs do not depend on the other problems.
class Operands {
    struct Sizes {
        size_t a = 0, b = 0, c = 0;
    };

    static Sizes room_for(const std::vector<Problem>& problems) {
        Sizes sizes;
        for (const Problem& p : problems) sizes = {std::max(sizes.a, p.a_bytes()), std::max(sizes.b, p.b_bytes()), std::max(sizes.c, p.c_bytes())};
        // The second result is the checked one that later ones are compared with.
        require_memory(sizes.a + sizes.b + 2 * sizes.c + 64 * MiB);
        return sizes;
    }

    Operands(const Type& type, Sizes sizes) : type_(type), a(sizes.a), b(sizes.b), c(sizes.c) {}

    Type type_;

public:
    explicit Operands(const std::vector<Problem>& problems) : Operands(problems.front().type, room_for(problems)) {}

    void fill_random(uint64_t seed) {
        fill_input(type_, a, seed);
        fill_input(type_, b, ~seed);
    }

    void fill_zeros() {
        a.zero();
        b.zero();
    }

    DeviceArray<char> a, b, c;
};
