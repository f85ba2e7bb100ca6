// The bandwidth of the GPU's own memory, on arrays that are far larger than its caches.
#pragma once

#include "common/clock.cuh"
#include "common/timing.cuh"
#include "memory/words.cuh"

// A thread moves 16 bytes, and an array is a whole number of blocks long. Small blocks keep the
// accesses in flight close together, which copies fastest. Reading alone needs more of them in flight.
constexpr int copy_threads = 128, stream_threads = 256, read_loads = 8;

__host__ __device__ inline uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// Whole numbers as doubles, small enough that the triad is exact.
struct WholeNumbers {
    __host__ __device__ double value(size_t i) const { return static_cast<double>(bits(i) >> 14); }
    __host__ __device__ uint64_t operator()(size_t i) const { return bits_of(value(i)); }
    RandomBits bits;
};

struct Triad {
    __host__ __device__ uint64_t operator()(size_t i) const { return bits_of(b.value(i) + 3 * c.value(i)); }
    WholeNumbers b, c;
};

// Quick to compute, so that memory alone limits the write kernel's speed.
struct Counting {
    __host__ __device__ uint64_t operator()(size_t i) const { return (start + i) * 0x9e3779b97f4a7c15ULL; }
    uint64_t start;
};

__global__ void copy_kernel(ulonglong2* __restrict__ to, const ulonglong2* __restrict__ from) {
    const size_t i = first_index();
    to[i] = from[i];
}

__global__ void triad_kernel(double2* __restrict__ a, const double2* __restrict__ b, const double2* __restrict__ c) {
    const size_t i = first_index();
    const double2 x = b[i], y = c[i];
    a[i] = {x.x + 3 * y.x, x.y + 3 * y.y};
}

__global__ void write_kernel(ulonglong2* to, Counting value) {
    const size_t i = first_index();
    to[i] = {value(2 * i), value(2 * i + 1)};
}

// The sum is spread over many counters, since a single one would be the bottleneck.
constexpr int partial_sums = 1024;

__global__ void read_kernel(const ulonglong2* __restrict__ from, unsigned long long* sums) {
    unsigned long long sum = 0;
    for (int load = 0; load < read_loads; load++) {
        const ulonglong2 pair = from[(size_t(blockIdx.x) * read_loads + load) * stream_threads + threadIdx.x];
        sum += pair.x + pair.y;
    }
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0) atomicAdd(&sums[blockIdx.x % partial_sums], sum);
}

// The sum that one pass of read_kernel should come to, without reading memory.
__global__ void expected_sum_kernel(size_t count, WholeNumbers word, unsigned long long* total) {
    unsigned long long sum = 0;
    for (size_t i = first_index(); i < count; i += index_stride()) sum += word(i);
    atomicAdd(total, sum);
}

// Returns whether all was right.
inline bool print_bandwidth(const Binding& binding, const char* kernel, size_t bytes, const Timing& timing, const Checked& checked) {
    const Faults& faults = checked.faults;
    if (faults.wrong == 0) require_idle_after();
    Event result = Event("bandwidth").add("kernel", kernel).add("bytes", bytes).add("passes", timing.calls);
    timing.add_to(result)
        .add("gbps", timing.rate(bytes / 1e9))
        .add("checked", faults.checked)
        .add("wrong", faults.wrong)
        .add("sample", checked.sample);
    binding.print(result);
    return faults.wrong == 0;
}

template <class T>
T* as(const DeviceArray<uint64_t>& array) {
    return reinterpret_cast<T*>(array.data());
}

// bytes is the size of each of three arrays, a whole number of MiB. Returns whether every result was right.
inline bool measure_bandwidth(size_t bytes, double seconds, const Binding& binding) {
    const uint64_t seed = binding.seed;
    require_memory(3 * bytes + 64 * MiB);
    const size_t count = bytes / sizeof(uint64_t), pairs = count / 2, blocks = pairs / stream_threads;
    DeviceArray<uint64_t> a(count), b(count), c(count);
    const WholeNumbers in_b{RandomBits(seed)}, in_c{RandomBits(~seed)};
    fill(b.data(), count, in_b);
    fill(c.data(), count, in_c);

    bool right = true;
    auto measure = [&](const char* kernel, int arrays, auto expected, auto launch) {
        auto pass = [&] {
            launch();
            CHECK(cudaGetLastError());
        };
        repeat_for(seconds / 5, pass);
        a.poison();
        const Timing timing = repeat_for(seconds, pass);
        right &= print_bandwidth(binding, kernel, arrays * bytes, timing, check_words(binding, a, expected));
    };
    measure("copy", 2, in_b, [&] { copy_kernel<<<pairs / copy_threads, copy_threads>>>(as<ulonglong2>(a), as<ulonglong2>(b)); });
    measure("memcpy", 2, in_b, [&] { CHECK(cudaMemcpyAsync(a.data(), b.data(), bytes, cudaMemcpyDeviceToDevice)); });
    measure("triad", 3, Triad{in_b, in_c}, [&] { triad_kernel<<<blocks, stream_threads>>>(as<double2>(a), as<double2>(b), as<double2>(c)); });
    measure("write", 1, Counting{seed}, [&] { write_kernel<<<blocks, stream_threads>>>(as<ulonglong2>(a), Counting{seed}); });

    DeviceArray<unsigned long long> sums(partial_sums), one_pass(1);
    auto read = [&] {
        read_kernel<<<blocks / read_loads, stream_threads>>>(as<ulonglong2>(b), sums.data());
        CHECK(cudaGetLastError());
    };
    sums.zero();
    one_pass.zero();
    expected_sum_kernel<<<walk_blocks, walk_threads>>>(count, in_b, one_pass.data());
    CHECK(cudaGetLastError());
    const long long warm_up = repeat_for(seconds / 5, read).calls;
    const Timing timing = repeat_for(seconds, read);
    unsigned long long total = 0;
    for (auto sum : sums.read()) total += sum;
    const Faults faults{count, total != one_pass.read()[0] * (warm_up + timing.calls), {}};
    return print_bandwidth(binding, "read", bytes, timing, sample_words(binding, b, in_b, faults)) && right;
}
