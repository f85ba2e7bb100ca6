// Writes patterns over nearly all free memory, and reads each back once all of it is written.
#pragma once

#include "common/plant.cuh"
#include "memory/words.cuh"

// Every word differs, so that the test finds two addresses that reach one cell.
struct RandomPattern {
    __host__ __device__ uint64_t operator()(size_t i) const { return bits(i) ^ inverted; }
    RandomBits bits;
    uint64_t inverted;
};

struct ConstantPattern {
    __host__ __device__ uint64_t operator()(size_t) const { return word; }
    uint64_t word;
};

// One bit differs from all its neighbours.
struct WalkingPattern {
    __host__ __device__ uint64_t operator()(size_t i) const { return 1ULL << i % 64 ^ inverted; }
    uint64_t inverted;
};

// If bytes is 0, it takes all free memory except what the driver needs to launch kernels.
// Returns whether all was right.
inline bool test_patterns(size_t bytes, const Binding& binding) {
    if (bytes == 0) bytes = (require_most_memory() - 256 * MiB) / MiB * MiB;
    require_memory(bytes);
    DeviceArray<uint64_t> words(bytes / sizeof(uint64_t));

    int patterns = 0, printed = 0;
    unsigned long long checked = 0, wrong = 0;
    std::string first_sample;
    auto test = [&](const std::string& name, auto pattern) {
        fill(words.data(), words.count(), pattern);
        if (patterns++ == 0) plant_bit_flip(words.data() + words.count() / 3);
        const auto [faults, sample] = check_words(binding, words, pattern);
        if (patterns == 1) first_sample = sample;
        for (unsigned long long i = 0; i < faults.wrong && printed < Faults::most_kept; i++, printed++) {
            const BadWord& bad = faults.kept[i];
            binding.print(Event("bad_word")
                              .add("pattern", name)
                              .add("address", "0x" + hex(reinterpret_cast<uintptr_t>(words.data() + bad.index)))
                              .add("offset", bad.index * sizeof(uint64_t))
                              .add("expected", "0x" + hex(bad.expected))
                              .add("found", "0x" + hex(bad.found)));
        }
        checked += faults.checked;
        wrong += faults.wrong;
    };
    // Each pattern is followed by its inverse, so that every cell holds both values.
    for (uint64_t inverted : {0ULL, ~0ULL}) test(inverted ? "random, inverted" : "random", RandomPattern{RandomBits(binding.seed), inverted});
    for (uint64_t inverted : {0ULL, ~0ULL}) test(inverted ? "ones" : "zeros", ConstantPattern{inverted});
    for (uint64_t inverted : {0ULL, ~0ULL}) test(inverted ? "checkered, inverted" : "checkered", ConstantPattern{0x5555555555555555ULL ^ inverted});
    for (uint64_t inverted : {0ULL, ~0ULL}) test(inverted ? "walking zero" : "walking one", WalkingPattern{inverted});

    binding.print(Event("pattern").add("bytes", bytes).add("patterns", patterns).add("checked", checked).add("wrong", wrong).add("sample", first_sample));
    return wrong == 0;
}
