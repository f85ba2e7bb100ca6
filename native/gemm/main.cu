// Measures the matrix product rate that one GPU sustains on random inputs, and
// checks the product before and after the timed stretch.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common/flags.cuh"
#include "common/random.cuh"
#include "common/timing.cuh"
#include "gemm/product.cuh"
#include "gemm/reference.cuh"

struct Settings {
    Shape shape;
    double warmup, seconds;
    uint64_t seed;
};

// Picks the fastest algorithm at the power limit, where the order differs from
// that of a short burst. Taking turns keeps a warming chip from favouring the first.
size_t fastest(const Product& product, const std::vector<cublasLtMatmulAlgo_t>& algorithms) {
    for (const auto& algorithm : algorithms) repeat_for(0.04, [&] { product.launch(algorithm); });
    std::vector<double> cost(algorithms.size());
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < algorithms.size(); i++) {
            Timing timing = repeat_for(0.08, [&] { product.launch(algorithms[i]); });
            cost[i] += timing.seconds / timing.calls;
        }
    }
    return std::min_element(cost.begin(), cost.end()) - cost.begin();
}

// Returns whether the product was right.
template <class T>
bool measure(const std::string& name, cudaDataType type, float epsilon, const Settings& settings) {
    const Shape shape = settings.shape;
    DeviceArray<T> a(size_t(shape.k) * shape.m), b(size_t(shape.k) * shape.n), c(size_t(shape.m) * shape.n);
    fill_normal(a, settings.seed);
    fill_normal(b, ~settings.seed);

    Product product(shape, type, a.data(), b.data(), c.data());
    const auto algorithms = product.algorithms(8);
    if (algorithms.empty()) {
        Event("unsupported").add("type", name).print();
        return true;
    }
    const size_t chosen = fastest(product, algorithms);
    auto launch = [&] { product.launch(algorithms[chosen]); };

    Tally tally{};
    c.poison();
    launch();
    compare(shape, a.data(), b.data(), c.data(), epsilon, tally);

    // A wrong product is reported at once: the same fault may crash the timed run.
    Timing timing;
    if (tally.wrong == 0) {
        repeat_for(settings.warmup, launch);
        c.poison();
        timing = repeat_for(settings.seconds, launch);
#ifdef PLANT_WRONG_ELEMENT
        // A test build spoils one element, to show that the check notices.
        CHECK(cudaMemset(c.data() + c.count() / 3, 0x71, sizeof(T)));
#endif
        compare(shape, a.data(), b.data(), c.data(), epsilon, tally);
    }

    Event("result")
        .add("type", name)
        .add("m", shape.m)
        .add("n", shape.n)
        .add("k", shape.k)
        .add("algorithm", chosen)
        .add("products", timing.calls)
        .add("seconds", timing.seconds)
        .add("tflops", 2e-12 * shape.m * shape.n * shape.k * timing.calls / timing.seconds)
        .add("checked", tally.checked)
        .add("wrong", tally.wrong)
        .add("worst_error_share", tally.worst)
        .print();
    return tally.wrong == 0;
}

int main(int argc, char** argv) {
    return report([&] {
        const Flags flags(argc, argv,
                          {{"--gpu", ""}, {"--types", "fp16,bf16"}, {"--m", "8192"}, {"--n", "8192"}, {"--k", "8192"},
                           {"--warmup", "2"}, {"--seconds", "10"}, {"--seed", "1"}});
        const Settings settings{
            {flags.number("--m", 1), flags.number("--n", 1), flags.number("--k", 1)},
            flags.number("--warmup", 0.0),
            flags.number("--seconds", 0.0),
            flags.number<uint64_t>("--seed", 0),
        };
        device_event(open_gpu(flags.text("--gpu"))).add("cublaslt", std::to_string(cublasLtGetVersion())).print();

        bool right = true;
        for (const std::string& type : flags.list("--types")) {
            if (type == "fp16") right &= measure<__half>(type, CUDA_R_16F, 0x1p-10f, settings);
            else if (type == "bf16") right &= measure<__nv_bfloat16>(type, CUDA_R_16BF, 0x1p-7f, settings);
            else throw std::invalid_argument("unknown type " + type + ": use fp16 or bf16");
        }
        return right;
    });
}
