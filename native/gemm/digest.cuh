// The digest of an INT8 product. Integer sums are exact in any order, so it is the same on every GPU.
#pragma once

#include "common/binding.cuh"
#include "gemm/candidate.cuh"

__global__ void digest_kernel(const uint32_t* values, size_t count, unsigned long long* digest) {
    unsigned long long sum = 0;
    for (size_t i = first_index(); i < count; i += index_stride()) sum += mix(uint64_t(i) << 32 | values[i]);
    atomicAdd(digest, sum);
}

// One element of the product, on the host.
inline int32_t exact_element(const Problem& problem, uint64_t seed, size_t index) {
    const UniformINT8 a{RandomBits(seed)}, b{RandomBits(~seed)};
    const size_t row = index % problem.m, column = index / problem.m;
    int32_t sum = 0;
    for (int depth = 0; depth < problem.k; depth++) sum += a(row * problem.k + depth) * b(column * problem.k + depth);
    return sum;
}

// The shape is fixed, since two GPUs may tune to different ones. It is large enough to reach every SM.
// Returns whether the sampled elements were right.
inline bool print_digest(const Library& library, const Binding& binding) {
    const Problem problem{type_named("int8"), 4096, 4096, 1024};
    const auto candidates = candidates_for(library, {problem}, 1);
    if (candidates.empty()) return true;
    Operands operands({problem});
    operands.fill_random(binding.seed);
    operands.c.poison();
    candidates.front().launch(operands, operands.c.data());

    const auto* values = reinterpret_cast<const uint32_t*>(operands.c.data());
    const size_t count = size_t(problem.m) * problem.n;
    DeviceArray<unsigned long long> digest(1);
    digest.zero();
    digest_kernel<<<256, walk_threads>>>(values, count, digest.data());
    CHECK(cudaGetLastError());

    // The audit works the sample out again. A wrong one is reported here, so that it is a fault and no forgery.
    int checked = 0, wrong = 0;
    const std::string sample = binding.sample(count, [&](size_t i) {
        const uint32_t found = read_one(values + i);
        checked++;
        wrong += found != static_cast<uint32_t>(exact_element(problem, binding.seed, i));
        return found;
    });
    binding.print(problem.event("digest").add("digest", hex(digest.read()[0])).add("checked", checked).add("wrong", wrong).add("sample", sample));
    return wrong == 0;
}
