// Checks every element of a product against FP32 arithmetic that uses neither
// cuBLASLt nor the tensor cores.
#pragma once

#include "gemm/product.cuh"

struct Tally {
    unsigned long long checked, wrong;
    // The largest error among the right elements, as a share of what is allowed.
    float worst;
};

// A block of side×side threads works out a tile×tile square of the product.
constexpr int side = 16, per_thread = 4, tile = side * per_thread;

template <class T>
__global__ void compare_kernel(Shape shape, const T* a, const T* b, const T* c, float relative, float absolute, Tally* tally) {
    __shared__ float a_tile[side][tile + 1], b_tile[side][tile + 1];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.x * tile, left = blockIdx.y * tile;

    float sums[per_thread][per_thread] = {};
    for (int depth = 0; depth < shape.k; depth += side) {
        for (int i = y; i < tile; i += side) {
            bool inside = depth + x < shape.k;
            a_tile[x][i] = inside && top + i < shape.m ? static_cast<float>(a[size_t(top + i) * shape.k + depth + x]) : 0;
            b_tile[x][i] = inside && left + i < shape.n ? static_cast<float>(b[size_t(left + i) * shape.k + depth + x]) : 0;
        }
        __syncthreads();
        for (int d = 0; d < side; d++) {
            for (int i = 0; i < per_thread; i++) {
                for (int j = 0; j < per_thread; j++) sums[i][j] += a_tile[d][x + i * side] * b_tile[d][y + j * side];
            }
        }
        __syncthreads();
    }

    unsigned long long checked = 0, wrong = 0;
    float worst = 0;
    for (int i = 0; i < per_thread; i++) {
        for (int j = 0; j < per_thread; j++) {
            int row = top + x + i * side, column = left + y + j * side;
            if (row >= shape.m || column >= shape.n) continue;
            float error = fabsf(static_cast<float>(c[size_t(column) * shape.m + row]) - sums[i][j]);
            float share = error / (relative * fabsf(sums[i][j]) + absolute);
            checked++;
            if (share <= 1) worst = fmaxf(worst, share);
            else wrong++;  // NaN lands here too.
        }
    }
    atomicAdd(&tally->checked, checked);
    if (wrong) atomicAdd(&tally->wrong, wrong);
    // Floats that are not negative sort like their bits.
    atomicMax(reinterpret_cast<int*>(&tally->worst), __float_as_int(worst));
}

// Adds to the tally. epsilon is the gap between 1 and the next T.
template <class T>
void compare(Shape shape, const T* a, const T* b, const T* c, float epsilon, Tally& tally) {
    // Rounding the result costs up to half of epsilon. Beside that, tensor cores
    // cut off each of about k/8 partial sums, which are near √k in size.
    const float absolute = 0x1p-23f * shape.k * std::sqrt(static_cast<float>(shape.k));
    DeviceArray<Tally> on_device(1);
    CHECK(cudaMemcpy(on_device.data(), &tally, sizeof tally, cudaMemcpyHostToDevice));
    dim3 blocks((shape.m + tile - 1) / tile, (shape.n + tile - 1) / tile);
    compare_kernel<<<blocks, dim3(side, side)>>>(shape, a, b, c, epsilon, absolute, on_device.data());
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(&tally, on_device.data(), sizeof tally, cudaMemcpyDeviceToHost));
}
