// One token times a matrix: nearly all the work of decoding one sequence. serving.py launches these, and says what they compute.
// A block takes ROWS rows. It sums in a fixed order, so results repeat bit for bit. Widths are in packs of eight BF16 values.

typedef long long Count;

constexpr int ROWS = 4;

#define EACH(j, count) _Pragma("unroll") for (int j = 0; j < (count); j++)

__device__ inline void unpack(uint4 pack, float (&values)[8]) {
    const unsigned pairs[] = {pack.x, pack.y, pack.z, pack.w};
    EACH(j, 8) values[j] = __uint_as_float(j % 2 ? pairs[j / 2] & 0xffff0000u : pairs[j / 2] << 16);
}

__device__ inline unsigned short rounded(float value) {
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// A weight is read once, and must not push the token out of the cache.
__device__ inline uint4 read_once(const uint4* from) {
    uint4 w;
    asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(w.x), "=r"(w.y), "=r"(w.z), "=r"(w.w) : "l"(from));
    return w;
}

// Gives thread 0 the products of x with rows that lie `apart` packs from each other.
// With a norm, x is normed first. That scales the whole product, so the same pass can sum its squares.
template <bool normed>
__device__ inline void multiply(const uint4* x, const uint4* norm, float epsilon, const uint4* first, Count apart, int width,
                                float (&sums)[ROWS + 1]) {
    __shared__ float of_warp[ROWS + 1][32];
#pragma unroll 2
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        uint4 packs[ROWS];
        EACH(row, ROWS) packs[row] = read_once(first + row * apart + i);
        float v[8], w[8];
        unpack(x[i], v);
        if (normed) {
            unpack(norm[i], w);
            EACH(j, 8) sums[ROWS] += v[j] * v[j], v[j] *= w[j];
        }
        EACH(row, ROWS) {
            unpack(packs[row], w);
            EACH(j, 8) sums[row] += v[j] * w[j];
        }
    }
    EACH(row, ROWS + normed) {
        for (int distance = 16; distance; distance /= 2) sums[row] += __shfl_xor_sync(~0u, sums[row], distance);
        if (threadIdx.x % 32 == 0) of_warp[row][threadIdx.x / 32] = sums[row];
    }
    __syncthreads();
    if (threadIdx.x) return;
    for (int warp = 1; warp < blockDim.x / 32; warp++) EACH(row, ROWS + normed) sums[row] += of_warp[row][warp];
    if (normed) EACH(row, ROWS) sums[row] *= rsqrtf(sums[ROWS] / (8 * width) + epsilon);
}

extern "C" __global__ void normed_product(const uint4* x, const uint4* norm, const uint4* matrix, unsigned short* result, Count width,
                                          float epsilon) {
    float sums[ROWS + 1] = {};
    multiply<true>(x, norm, epsilon, matrix + ROWS * width * blockIdx.x, width, width, sums);
    if (threadIdx.x == 0) EACH(row, ROWS) result[ROWS * blockIdx.x + row] = rounded(sums[row]);
}

// The first half of the matrix has the gates, and the second what they scale. So a block takes its rows from all over it.
extern "C" __global__ void gated_product(const uint4* x, const uint4* norm, const uint4* matrix, unsigned short* result, Count width,
                                         float epsilon) {
    float sums[ROWS + 1] = {};
    multiply<true>(x, norm, epsilon, matrix + width * blockIdx.x, width * gridDim.x, width, sums);
    if (threadIdx.x == 0) EACH(row, ROWS / 2) {
        result[row * gridDim.x + blockIdx.x] = rounded(sums[row + ROWS / 2] * sums[row] / (1 + __expf(-sums[row])));
    }
}

extern "C" __global__ void add_product(const uint4* x, const uint4* matrix, unsigned short* stream, Count width) {
    float sums[ROWS + 1] = {};
    unsigned short* own = stream + ROWS * blockIdx.x;
    if (threadIdx.x == 0) EACH(row, ROWS) sums[row] = __uint_as_float(unsigned(own[row]) << 16);
    multiply<false>(x, nullptr, 0, matrix + ROWS * width * blockIdx.x, width, width, sums);
    if (threadIdx.x == 0) EACH(row, ROWS) own[row] = rounded(sums[row]);
}
