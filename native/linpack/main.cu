// Solves a dense FP64 system that is resident on one GPU. It counts operations and checks
// the solution as HPL does, but it is not HPL.
#include "common/clock.cuh"
#include "common/flags.cuh"
#include "common/plant.cuh"
#include "linpack/lookahead.cuh"
#include "sm/compare.cuh"

struct Outcome {
    Timing timing;
    int singular;
};

Outcome solve_with_lookahead(System& system, int block, int strip) {
    LookAhead solver(system, block, strip);
    const Timing timing = time_once([&] { solver.solve(); });
    return {timing, solver.singular()};
}

// cuSOLVER's solver, for comparison. Only its factoring is timed.
Outcome solve_with_cusolver(System& system) {
    const int n = system.n;
    Getrf getrf(nullptr, n, n, system.at(0, 0), n);
    DeviceArray<int64_t> pivots(n);
    DeviceArray<int> status(1);
    const Timing timing = time_once([&] { getrf.factor(n, n, system.at(0, 0), pivots.data(), status.data()); });
    const int singular = status.read()[0];
    getrf.solve(n, system.at(0, 0), pivots.data(), system.at(0, n), status.data());
    return {timing, singular};
}

int main(int argc, char** argv) {
    return report([&] {
        const Flags flags(argc, argv, {{"--gpu", ""}, {"--n", "0"}, {"--block", "2048"}, {"--strip", "4"}, {"--solver", "lookahead"}, {"--seed", "1"}});
        int n = flags.number("--n", 0);
        // A column's moves must fit in 48 KiB of shared memory.
        const int block = std::min(flags.number("--block", 1), 3072), strip = block * flags.number("--strip", 1);
        const std::string& solver = flags.one_of("--solver", "lookahead,cusolver");
        const uint64_t seed = flags.number<uint64_t>("--seed", 0);
        const cudaDeviceProp gpu = open_gpu(flags.text("--gpu"));
        const Binding binding(seed, gpu);
        binding.print_first(device_event(gpu));
        require_idle_before();
        if (n == 0) n = static_cast<int>(std::sqrt(require_most_memory() * 0.8 / sizeof(double))) / 1024 * 1024;
        require_memory(static_cast<size_t>(std::min(8.0 * n * (n + 1.0), 1e18)) + 3 * GiB / 2);

        auto solve = [&](System& system) { return solver == "cusolver" ? solve_with_cusolver(system) : solve_with_lookahead(system, block, strip); };
        {
            // The libraries load their kernels on first use.
            System small(std::min(n, 5 * block), seed);
            solve(small);
        }
        System system(n, seed);
        const Outcome outcome = solve(system);
        // The residual would miss a flip of the lowest bit, so this flips one in the middle of x's mantissa.
        plant_bit_flip(reinterpret_cast<char*>(system.at(n / 2, n)) + 5);
        const double residual = scaled_residual(system);
        const bool right = outcome.singular == 0 && residual < 16;
        if (right) require_idle_after();
        Event result = Event("result").add("solver", solver).add("n", n).add("block", block);
        outcome.timing.add_to(result)
            .add("tflops", (2.0 / 3 * n + 1.5) * n * n / outcome.timing.seconds / 1e12)
            .add("residual", residual)
            .add("singular", outcome.singular)
            .add("sample", binding.sample_of(system.at(0, n), n * sizeof(double)));
        binding.print(result);
        if (!right) sm::locate_fault(gpu, binding);
        return right;
    });
}
