// Transfers between pinned host memory and the GPU, by its copy engines.
#pragma once

#include <chrono>
#include <thread>

#include "memory/bandwidth.cuh"

struct PinnedWords : NoCopy {
    explicit PinnedWords(size_t bytes) {
        const cudaError_t status = cudaMallocHost(&data, bytes);
        if (status == cudaErrorMemoryAllocation) {
            throw std::runtime_error("too little host memory: " + std::to_string(bytes / MiB) + " MiB cannot be pinned; free some on this GPU's NUMA node");
        }
        check(status, "cudaMallocHost");
    }
    ~PinnedWords() { cudaFreeHost(data); }

    uint64_t* data = nullptr;
};

// GPUs share PCIe switches and host memory, so they transfer one after another. Their
// containers share only the clock, so each GPU waits for its own time slot.
struct Turn {
    int mine, of;

    void await() const {
        if (of == 1) return;
        const std::chrono::milliseconds slot(600);
        const auto into_round = (std::chrono::system_clock::now().time_since_epoch() - mine * slot) % (of * slot);
        std::this_thread::sleep_for(of * slot - into_round);
    }
};

// Returns whether the data arrived whole, both ways.
inline bool measure_transfers(size_t bytes, Turn turn, const Binding& binding) {
    require_memory(2 * bytes + 64 * MiB);
    const size_t count = bytes / sizeof(uint64_t);
    const RandomBits word(binding.seed);
    PinnedWords sent(bytes), received(bytes);
    DeviceArray<uint64_t> arrived(count), source(count);
    for (size_t i = 0; i < count; i++) sent.data[i] = word(i);
    fill(source.data(), count, word);
    auto to_device = [&] { CHECK(cudaMemcpyAsync(arrived.data(), sent.data, bytes, cudaMemcpyHostToDevice)); };
    auto to_host = [&] { CHECK(cudaMemcpyAsync(received.data, source.data(), bytes, cudaMemcpyDeviceToHost)); };

    turn.await();
    // An idle link runs at a lower generation, and the first transfer wakes it.
    time_calls(1, to_device);
    const Timing in = repeat_for(0.2, to_device);
    time_calls(1, to_host);
    const Timing out = repeat_for(0.2, to_host);

    Faults on_host{count, 0, {}};
    for (size_t i = 0; i < count; i++) on_host.wrong += received.data[i] != word(i);
    const std::string sample = binding.sample(count, [&](size_t i) {
        const uint64_t found = received.data[i];
        if (found != word(i) && on_host.wrong == 0) on_host.wrong++;
        return found;
    });
    const bool right = print_bandwidth(binding, "h2d", bytes, in, check_words(binding, arrived, word));
    return print_bandwidth(binding, "d2h", bytes, out, {on_host, sample}) && right;
}
