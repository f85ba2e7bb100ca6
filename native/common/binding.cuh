// Ties a program's output to its seed, its GPU and its start. internal/binding does the same sums in the audit.
#pragma once

#include <chrono>

#include "common/random.cuh"

class Binding {
public:
    Binding(uint64_t seed, const cudaDeviceProp& gpu)
        : seed(seed),
          started_ms_(std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1)),
          key_(fnv(0xcbf29ce484222325ULL, std::to_string(seed) + ' ' + uuid_of(gpu) + ' ' + std::to_string(started_ms_))) {}

    // The first line has the GPU's UUID already.
    void print_first(Event event) const { print(event.add("seed", std::to_string(seed)).add("started_ms", started_ms_)); }

    void print(Event event) const { event.add("check", hex(mix(fnv(key_, event.so_far())))).print(); }

    // Sums up a few of so many results, at places that the key chooses.
    template <class Read>
    std::string sample(size_t count, Read read) const {
        const RandomBits place(key_);
        uint64_t sum = 0;
        for (int i = 0; i < 4; i++) sum = mix(sum + read(place(i) % count));
        return hex(sum);
    }

    // The same for an array on the device, as 64-bit words.
    std::string sample_of(const void* values, size_t bytes) const {
        return sample(bytes / sizeof(uint64_t), [&](size_t i) { return read_one(static_cast<const uint64_t*>(values) + i); });
    }

    const uint64_t seed;

private:
    // FNV-1a.
    static uint64_t fnv(uint64_t state, const std::string& text) {
        for (unsigned char c : text) state = (state ^ c) * 0x100000001b3ULL;
        return state;
    }

    long long started_ms_;
    uint64_t key_;
};
