// Inputs that depend only on a seed and an index.
#pragma once

#include <cstdint>

#include "common/device.cuh"

// The SplitMix64 finaliser.
__host__ __device__ inline uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

template <class T>
__global__ void normal_kernel(T* values, size_t count, uint64_t seed) {
    size_t stride = static_cast<size_t>(gridDim.x) * blockDim.x;
    for (size_t i = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {
        uint64_t bits = mix(seed + i * 0x9e3779b97f4a7c15ULL);
        float radius = ((bits >> 40) + 1) * 0x1p-24f;
        float turn = (bits & 0xffffff) * 0x1p-24f;
        values[i] = static_cast<T>(sqrtf(-2 * logf(radius)) * cospif(2 * turn));
    }
}

// Standard normal values. The distribution matters: it decides how much power a product draws.
template <class T>
void fill_normal(DeviceArray<T>& values, uint64_t seed) {
    normal_kernel<<<1024, 256>>>(values.data(), values.count(), mix(seed));
    CHECK(cudaGetLastError());
}
