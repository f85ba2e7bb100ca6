// Holds one GPU at its power limit with matrix products, and checks every product on the device.
#include "common/clock.cuh"
#include "gemm/first.cuh"
#include "gemm/repeats.cuh"
#include "gemm/shapes.cuh"
#include "sm/compare.cuh"

// Products are written to one slot after another, so that they pass through most of the GPU's memory.
// Each is compared a few products later, when it has left the caches.
class Ring {
public:
    Ring(size_t bytes, Repeats& repeats)
        : repeats_(repeats), slot_bytes_(repeats.right.bytes()), slots_(std::max<size_t>(bytes / slot_bytes_, 1)), memory_(slots_ * slot_bytes_) {
        memory_.poison();
    }

    // Where the next product goes.
    char* next() {
        if (written_ - compared_ == std::min<size_t>(slots_, 8)) compare_oldest();
        return slot(written_++);
    }

    void compare_the_rest() {
        while (compared_ < written_) compare_oldest();
    }

    size_t bytes() const { return memory_.bytes(); }

private:
    char* slot(size_t product) const { return memory_.data() + product % slots_ * slot_bytes_; }

    void compare_oldest() {
        if (compared_ == 0) plant_bit_flip(slot(0) + slot_bytes_ / 2);
        repeats_.compare(slot(compared_++));
    }

    Repeats& repeats_;
    size_t slot_bytes_, slots_, written_ = 0, compared_ = 0;
    DeviceArray<char> memory_;
};

Event totals(const char* name, const Timing& timing, const Differences& differences) {
    Event event(name);
    return timing.add_to(event)
        .add("products", timing.calls)
        .add("compared", differences.products)
        .add("wrong_products", differences.wrong_products)
        .add("wrong", differences.wrong);
}

int main(int argc, char** argv) {
    return report([&] {
        const Flags flags(argc, argv, {{"--gpu", ""}, {"--type", "fp16"}, {"--seconds", "60"}, {"--interval", "5"}, {"--side", "0"}, {"--seed", "1"}});
        const Type type = type_named(flags.text("--type"));
        const double seconds = flags.number("--seconds", 0.0), interval = flags.number("--interval", 0.01);
        const uint64_t seed = flags.number<uint64_t>("--seed", 0);
        // --side gives small square products in a few slots, so that a run under a sanitizer is quick.
        const int small = flags.number("--side", 0) / 16 * 16;
        const cudaDeviceProp gpu = open_gpu(flags.text("--gpu"));
        const Binding binding(seed, gpu);
        binding.print_first(device_event(gpu).add("cublaslt", std::to_string(cublasLtGetVersion())));
        require_idle_before();
        if (!small) require_most_memory();

        const Library library;
        const Problem problem = small ? Problem{type, small, small, small} : broad_shape(type, gpu.multiProcessorCount);
        const auto candidates = has_type(gpu, type) ? candidates_for(library, {problem}, 1) : std::vector<Candidate>();
        if (candidates.empty()) {
            binding.print(Event("unsupported").add("type", type.name));
            return true;
        }
        const Candidate& chosen = candidates.front();
        Operands operands({problem});
        operands.fill_random(seed);
        Repeats repeats(problem.c_bytes());
        const Tally tally = first_product(library, chosen, operands, repeats.right.data());
        Ring ring(small ? 4 * problem.c_bytes() : gpu_memory().free / 10 * 9, repeats);
        const std::string sample = binding.sample_of(repeats.right.data(), repeats.right.bytes());
        binding.print(problem.event("start").add("bytes", ring.bytes()).add("checked", tally.checked).add("wrong", tally.wrong).add("sample", sample));
        if (tally.wrong != 0) {
            sm::locate_fault(gpu, binding);
            return false;
        }

        Timing timing;
        do {
            timing += repeat_for(std::min(interval, seconds - timing.seconds), [&] { chosen.launch(operands, ring.next()); });
            if (timing.seconds >= seconds) ring.compare_the_rest();
            binding.print(totals("progress", timing, repeats.differences()));
        } while (timing.seconds < seconds);
        const Differences differences = repeats.differences();
        if (differences.wrong == 0) require_idle_after();
        binding.print(totals("result", timing, differences));
        if (differences.wrong != 0) sm::locate_fault(gpu, binding);
        return differences.wrong == 0;
    });
}
