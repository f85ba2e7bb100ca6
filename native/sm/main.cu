// Compares the arithmetic of each SM of one GPU with that of the others.
#include "common/clock.cuh"
#include "common/flags.cuh"
#include "sm/compare.cuh"

int main(int argc, char** argv) {
    return report([&] {
        const Flags flags(argc, argv, {{"--gpu", ""}, {"--seconds", "2"}, {"--seed", "1"}});
        const double seconds = flags.number("--seconds", 0.0);
        const uint64_t seed = flags.number<uint64_t>("--seed", 0);
        const cudaDeviceProp gpu = open_gpu(flags.text("--gpu"));
        const Binding binding(seed, gpu);
        binding.print_first(device_event(gpu));
        require_idle_before();

        const sm::Comparison comparison = sm::compare(gpu, binding, seconds);
        if (comparison.right && !comparison.all_reached) {
            throw std::runtime_error("the work did not reach every SM: stop MPS and whatever else uses this GPU, and run again");
        }
        binding.print(Event("result").add("seconds", comparison.seconds));
        return comparison.right;
    });
}
