// Checks 64-bit words on the device against what they should hold.
#pragma once

#include "common/binding.cuh"

struct BadWord {
    size_t index;
    uint64_t expected, found;
};

struct Faults {
    static constexpr int most_kept = 16;
    unsigned long long checked, wrong;
    BadWord kept[most_kept];
};

template <class Expected>
__global__ void check_words_kernel(const uint64_t* words, size_t count, Expected expected, Faults* faults) {
    unsigned long long checked = 0;
    for (size_t i = first_index(); i < count; i += index_stride(), checked++) {
        const uint64_t found = words[i];
        if (found == expected(i)) continue;
        const unsigned long long earlier = atomicAdd(&faults->wrong, 1);
        if (earlier < Faults::most_kept) faults->kept[earlier] = {i, expected(i), found};
    }
    atomicAdd(&faults->checked, checked);
}

struct Checked {
    Faults faults;
    std::string sample;
};

// Reads a few words back to the host. The audit works the sample out again. So a wrong word
// that the faults so far do not explain is added to them, and is then a fault and no forgery.
template <class Expected>
Checked sample_words(const Binding& binding, const DeviceArray<uint64_t>& words, Expected expected, Faults faults) {
    const std::string sample = binding.sample(words.count(), [&](size_t i) {
        const uint64_t found = read_one(words.data() + i);
        if (found != expected(i) && faults.wrong == 0) faults.kept[faults.wrong++] = {i, expected(i), found};
        return found;
    });
    return {faults, sample};
}

template <class Expected>
Checked check_words(const Binding& binding, const DeviceArray<uint64_t>& words, Expected expected) {
    DeviceArray<Faults> faults(1);
    faults.zero();
    check_words_kernel<<<walk_blocks, walk_threads>>>(words.data(), words.count(), expected, faults.data());
    CHECK(cudaGetLastError());
    return sample_words(binding, words, expected, faults.read()[0]);
}
