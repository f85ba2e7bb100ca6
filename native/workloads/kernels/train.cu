// The steps of training that only move memory, each in one pass. fused.py launches them, and ops.py says what they compute.
// They work with any number of blocks and threads, and sum in a fixed order, so their results repeat bit for bit.

typedef long long Count;

// Eight BF16 values: one load or store.
struct alignas(16) Pack {
    unsigned pairs[4];
};

struct Eight {
    float at[8];
};

#define EACH(j) _Pragma("unroll") for (int j = 0; j < 8; j++)
#define OVER_GRID(i, count) for (Count i = Count(blockIdx.x) * blockDim.x + threadIdx.x; i < (count); i += Count(gridDim.x) * blockDim.x)
#define OVER_BLOCK(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)
#define OVER_ROWS(row, count) for (Count row = blockIdx.x; row < (count); row += gridDim.x)

// Tests run this file on the CPU, with their own versions of these two.
#ifdef __CUDACC__
__device__ inline unsigned round_pair(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// Gives every thread the block's sum or maximum. The block is made of whole warps.
template <bool maximum>
__device__ inline float reduce(float value) {
    __shared__ float of_warp[32];
    for (int distance = 16; distance; distance /= 2) {
        float other = __shfl_xor_sync(~0u, value, distance);
        value = maximum ? fmaxf(value, other) : value + other;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < blockDim.x / 32; warp++) value = maximum ? fmaxf(value, of_warp[warp]) : value + of_warp[warp];
    return value;
}
#endif

__device__ inline Eight unpack(Pack pack) {
    Eight values;
    EACH(j) values.at[j] = __uint_as_float(j % 2 ? pack.pairs[j / 2] & 0xffff0000u : pack.pairs[j / 2] << 16);
    return values;
}

__device__ inline Pack pack(const Eight& values) {
    Pack result;
    EACH(j) if (j % 2 == 0) result.pairs[j / 2] = round_pair(values.at[j], values.at[j + 1]);
    return result;
}

__device__ inline float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

// All widths are in packs.

extern "C" __global__ void add_norm(const Pack* stream, const Pack* update, const Pack* weight, Pack* sum, Pack* normed,
                                    float* scales, Count rows, Count width, float epsilon) {
    OVER_ROWS(row, rows) {
        float squares = 0;
        OVER_BLOCK(i, width) {
            Eight x = unpack(stream[row * width + i]), u = unpack(update[row * width + i]);
            EACH(j) x.at[j] += u.at[j];
            const Pack rounded = pack(x);
            sum[row * width + i] = rounded;
            x = unpack(rounded);
            EACH(j) squares += x.at[j] * x.at[j];
        }
        const float scale = rsqrtf(reduce<false>(squares) / (8 * width) + epsilon);
        if (threadIdx.x == 0) scales[row] = scale;
        OVER_BLOCK(i, width) {
            Eight x = unpack(sum[row * width + i]), w = unpack(weight[i]);
            EACH(j) x.at[j] *= scale * w.at[j];
            normed[row * width + i] = pack(x);
        }
    }
}

// Each block leaves its rows' part of the weight's gradient in its own row of d_weights.
extern "C" __global__ void add_norm_backward(const Pack* d_sum, const Pack* d_normed, const Pack* sum, const Pack* weight,
                                             const float* scales, Pack* d_input, float* d_weights, Count rows, Count width) {
    __shared__ float d_weight[8][1024];  // fused.py: WIDEST_NORM
    OVER_BLOCK(i, width) EACH(j) d_weight[j][i] = 0;
    OVER_ROWS(row, rows) {
        const float scale = scales[row];
        float dot = 0;
        OVER_BLOCK(i, width) {
            const Eight x = unpack(sum[row * width + i]), d = unpack(d_normed[row * width + i]), w = unpack(weight[i]);
            EACH(j) {
                const float product = d.at[j] * x.at[j] * scale;
                d_weight[j][i] += product;
                dot += product * w.at[j];
            }
        }
        const float along = reduce<false>(dot) / (8 * width) * scale;
        OVER_BLOCK(i, width) {
            const Eight x = unpack(sum[row * width + i]), d = unpack(d_normed[row * width + i]), w = unpack(weight[i]);
            Eight result = unpack(d_sum[row * width + i]);
            EACH(j) result.at[j] += scale * (d.at[j] * w.at[j] - x.at[j] * along);
            d_input[row * width + i] = pack(result);
        }
    }
    OVER_BLOCK(i, width) EACH(j) d_weights[(blockIdx.x * width + i) * 8 + j] = d_weight[j][i];
}

// Splits qkv, and turns the queries and keys. Backward, it turns their gradients back and joins them.
// A row of turns has a cosine and a sine for each pair of values in a head.
extern "C" __global__ void rotate(Pack* qkv, Pack* q, Pack* k, Pack* v, const float* turns, Count rows, Count q_width,
                                  Count kv_width, Count head_width, Count backward) {
    const int width = q_width + 2 * kv_width;
    OVER_ROWS(row, rows) OVER_BLOCK(i, width) {
        const bool turned = i < q_width + kv_width;
        Pack* whole = qkv + row * width + i;
        Pack* part = i < q_width ? q + row * q_width + i : (turned ? k : v - kv_width) + row * kv_width + i - q_width;
        Eight x = unpack(*(backward ? part : whole));
        const float* turn = turns + (row * head_width + i % int(head_width)) * 8;
        if (turned) EACH(j) if (j % 2 == 0) {
            const float a = x.at[j], b = x.at[j + 1], cosine = turn[j], sine = backward ? -turn[j + 1] : turn[j + 1];
            x.at[j] = a * cosine - b * sine;
            x.at[j + 1] = a * sine + b * cosine;
        }
        *(backward ? whole : part) = pack(x);
    }
}

extern "C" __global__ void swiglu(const Pack* gate_up, Pack* result, Count rows, Count width) {
    OVER_ROWS(row, rows) OVER_BLOCK(i, width) {
        Eight gate = unpack(gate_up[2 * row * width + i]), up = unpack(gate_up[(2 * row + 1) * width + i]);
        EACH(j) up.at[j] *= gate.at[j] * sigmoid(gate.at[j]);
        result[row * width + i] = pack(up);
    }
}

extern "C" __global__ void swiglu_backward(const Pack* d_result, const Pack* gate_up, Pack* d_gate_up, Count rows, Count width) {
    OVER_ROWS(row, rows) OVER_BLOCK(i, width) {
        const Count at_gate = 2 * row * width + i, at_up = at_gate + width;
        const Eight d = unpack(d_result[row * width + i]), gate = unpack(gate_up[at_gate]), up = unpack(gate_up[at_up]);
        Eight d_gate, d_up;
        EACH(j) {
            const float s = sigmoid(gate.at[j]);
            d_gate.at[j] = d.at[j] * up.at[j] * s * (1 + gate.at[j] * (1 - s));
            d_up.at[j] = d.at[j] * gate.at[j] * s;
        }
        d_gate_up[at_gate] = pack(d_gate);
        d_gate_up[at_up] = pack(d_up);
    }
}

extern "C" __global__ void log_sum_exp(const Pack* logits, float* result, Count rows, Count width) {
    OVER_ROWS(row, rows) {
        float top = -3e38f, sum = 0;
        OVER_BLOCK(i, width) {
            const Eight x = unpack(logits[row * width + i]);
            const float before = top;
            EACH(j) top = fmaxf(top, x.at[j]);
            sum *= __expf(before - top);
            EACH(j) sum += __expf(x.at[j] - top);
        }
        const float highest = reduce<true>(top), total = reduce<false>(sum * __expf(top - highest));
        if (threadIdx.x == 0) result[row] = highest + logf(total);
    }
}

// Overwrites the logits with their gradient.
extern "C" __global__ void cross_entropy_backward(Pack* logits, const float* log_sums, const Count* targets, const float* d_loss,
                                                  Count rows, Count width) {
    const float scale = *d_loss / rows;
    OVER_ROWS(row, rows) {
        const float log_sum = log_sums[row];
        const int target = targets[row];
        OVER_BLOCK(i, width) {
            Eight x = unpack(logits[row * width + i]);
            EACH(j) x.at[j] = scale * (__expf(x.at[j] - log_sum) - (8 * i + j == target));
            logits[row * width + i] = pack(x);
        }
    }
}

extern "C" __global__ void adamw(Pack* weights, const Pack* gradients, Pack* means, Pack* squares, Count count, float keep,
                                 float beta1, float beta2, float step_size, float root_correction, float epsilon) {
    OVER_GRID(i, count) {
        const Eight g = unpack(gradients[i]);
        Eight w = unpack(weights[i]), m = unpack(means[i]), v = unpack(squares[i]);
        EACH(j) {
            m.at[j] = beta1 * m.at[j] + (1 - beta1) * g.at[j];
            v.at[j] = beta2 * v.at[j] + (1 - beta2) * g.at[j] * g.at[j];
            w.at[j] = keep * w.at[j] - __fdividef(step_size * m.at[j], sqrtf(v.at[j]) * root_correction + epsilon);
        }
        weights[i] = pack(w);
        means[i] = pack(m);
        squares[i] = pack(v);
    }
}
