// Measures one GPU's memory and its link to the host, and looks for bad words.
#include "common/flags.cuh"
#include "memory/host.cuh"
#include "memory/pattern.cuh"

int main(int argc, char** argv) {
    return report([&] {
        const std::string all = "bandwidth,pattern,host";
        const Flags flags(argc, argv,
                          {{"--gpu", ""}, {"--tests", all}, {"--size", "0"}, {"--pattern-size", "0"}, {"--seconds", "0.5"},
                           {"--turn", "0"}, {"--turns", "1"}, {"--seed", "1"}});
        auto whole_mib = [&](const char* flag) { return (flags.number<size_t>(flag, 0) + MiB - 1) / MiB * MiB; };
        const auto tests = flags.some_of("--tests", all);
        const size_t pattern_size = whole_mib("--pattern-size");
        size_t size = whole_mib("--size");
        const double seconds = flags.number("--seconds", 0.0);
        const Turn turn{flags.number("--turn", 0), flags.number("--turns", 1)};
        const uint64_t seed = flags.number<uint64_t>("--seed", 0);

        const cudaDeviceProp gpu = open_gpu(flags.text("--gpu"));
        const Binding binding(seed, gpu);
        binding.print_first(device_event(gpu));
        require_idle_before();
        if (size == 0) size = std::min(4 * GiB, gpu_memory().total / 4 / MiB * MiB);

        bool right = true;
        if (contains(tests, "bandwidth")) right &= measure_bandwidth(size, seconds, binding);
        if (contains(tests, "pattern")) right &= test_patterns(pattern_size, binding);
        if (contains(tests, "host")) right &= measure_transfers(std::min(size, 256 * MiB), turn, binding);
        return right;
    });
}
