// One token times a matrix: nearly all the work of decoding one sequence. serving.py launches these, and says what they compute.
// A block makes two outputs. It sums in a fixed order, so results repeat bit for bit. Widths are in packs of eight BF16 values.

typedef long long Count;

__device__ inline float dot(unsigned a, unsigned b) {
    return __uint_as_float(a << 16) * __uint_as_float(b << 16) + __uint_as_float(a & 0xffff0000u) * __uint_as_float(b & 0xffff0000u);
}

__device__ inline unsigned round_pair(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// A weight is read once, and must not push x out of the cache.
__device__ inline uint4 read_once(const uint4* from) {
    uint4 w;
    asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(w.x), "=r"(w.y), "=r"(w.z), "=r"(w.w) : "l"(from));
    return w;
}

// Gives thread 0 the products of x with each of the rows.
template <int count>
__device__ inline void multiply(const uint4* x, const uint4* const (&rows)[count], int width, float (&sums)[count]) {
    __shared__ float of_warp[count][32];
#pragma unroll 4
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        const uint4 v = x[i];
#pragma unroll
        for (int row = 0; row < count; row++) {
            const uint4 w = read_once(rows[row] + i);
            sums[row] += dot(v.x, w.x) + dot(v.y, w.y) + dot(v.z, w.z) + dot(v.w, w.w);
        }
    }
#pragma unroll
    for (int row = 0; row < count; row++) {
        for (int distance = 16; distance; distance /= 2) sums[row] += __shfl_xor_sync(~0u, sums[row], distance);
        if (threadIdx.x % 32 == 0) of_warp[row][threadIdx.x / 32] = sums[row];
    }
    __syncthreads();
    if (threadIdx.x) return;
#pragma unroll
    for (int row = 0; row < count; row++)
        for (int warp = 1; warp < blockDim.x / 32; warp++) sums[row] += of_warp[row][warp];
}

extern "C" __global__ void matrix_vector(const uint4* x, const uint4* matrix, unsigned* result, Count outputs, Count width) {
    const uint4* first = matrix + 2 * width * blockIdx.x;
    const uint4* const rows[] = {first, first + width};
    float sums[2] = {};
    multiply(x, rows, width, sums);
    if (threadIdx.x == 0) result[blockIdx.x] = round_pair(sums[0], sums[1]);
}

__device__ inline float swiglu(float gate, float up) { return up * gate / (1 + __expf(-gate)); }

// The matrix has the rows of the gates, and then as many that they scale.
extern "C" __global__ void gated_vector(const uint4* x, const uint4* matrix, unsigned* result, Count outputs, Count width) {
    const uint4 *gate = matrix + 2 * width * blockIdx.x, *up = gate + outputs * width;
    const uint4* const rows[] = {gate, up, gate + width, up + width};
    float sums[4] = {};
    multiply(x, rows, width, sums);
    if (threadIdx.x == 0) result[blockIdx.x] = round_pair(swiglu(sums[0], sums[1]), swiglu(sums[2], sums[3]));
}
