// Runs our CUDA kernels on the CPU: one block after another, each with one thread.
#include <cmath>
#include <cstring>

#define __global__
#define __device__
#define __shared__
#define __expf expf

struct Index {
    unsigned x;
};
static Index gridDim, blockIdx, blockDim{1}, threadIdx{0};

extern "C" void set_block(unsigned block, unsigned blocks) { blockIdx.x = block, gridDim.x = blocks; }

static float __uint_as_float(unsigned bits) {
    float value;
    std::memcpy(&value, &bits, 4);
    return value;
}
static float __fdividef(float a, float b) { return a / b; }
static float rsqrtf(float x) { return 1 / std::sqrt(x); }

static unsigned round_one(float value) {
    unsigned bits;
    std::memcpy(&bits, &value, 4);
    return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
static unsigned round_pair(float low, float high) { return round_one(low) | round_one(high) << 16; }

template <bool maximum>
static float reduce(float value) {
    return value;
}

#include "../workloads/kernels/train.cu"
