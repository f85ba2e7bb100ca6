// Measures the matrix product rate that one GPU sustains on random inputs, and its peak on zeros.
#include "gemm/digest.cuh"
#include "gemm/first.cuh"
#include "gemm/jobs.cuh"
#include "gemm/repeats.cuh"
#include "gemm/tuning.cuh"
#include "sm/compare.cuh"

struct Settings {
    double warmup, seconds;
    Binding binding;
    int sms;
};

// Returns whether every product that was checked was right.
bool sustain(const Library& library, const Winner& winner, Operands& operands, const Settings& settings) {
    const Candidate& chosen = winner.candidate;
    const Problem& problem = chosen.problem();
    auto launch = [&] { chosen.launch(operands, operands.c.data()); };
    Repeats repeats(problem.c_bytes());
    Tally tally = first_product(library, chosen, operands, repeats.right.data());

    Timing timing;
    std::vector<double> samples;
    double megahertz = NAN;
    // A wrong product is reported at once: the same fault may crash the timed run.
    if (tally.wrong == 0) {
        ClockMeter clock(settings.sms);
        // The race has warmed the GPU up already, but the clock must settle again after the check.
        repeat_for(std::max(settings.warmup - winner.seconds, std::min(settings.warmup, 0.3)), launch);
        operands.c.poison();
        clock.start();
        do {
            const Timing sample = repeat_for(std::max(std::min(0.5, settings.seconds), settings.seconds / 200), launch);
            timing += sample;
            samples.push_back(chosen.rate(sample));
            if (samples.size() == 1) plant_bit_flip(operands.c.data() + problem.c_bytes() / 2);
            repeats.compare(operands.c.data());
        } while (timing.seconds < settings.seconds);
        megahertz = clock.megahertz();
        const Differences differences = repeats.differences();
        tally.checked += differences.products * problem.m * problem.n;
        tally.wrong = differences.wrong;
        if (tally.wrong == 0) require_idle_after();
    }

    Event result = problem.event("result").add("algorithm", chosen.rank).add("configuration", describe(chosen.algorithm)).add("products", timing.calls);
    timing.add_to(result)
        .add("tflops", chosen.rate(timing))
        .add("clock_mhz", megahertz)
        .add("samples", samples)
        .add("checked", tally.checked)
        .add("wrong", tally.wrong)
        .add("worst_error_share", tally.worst)
        .add("sample", settings.binding.sample_of(repeats.right.data(), repeats.right.bytes()));
    settings.binding.print(result);
    return tally.wrong == 0;
}

Event peak_event(const Burst& burst) {
    return burst.candidate.problem()
        .event("peak")
        .add("configuration", describe(burst.candidate.algorithm))
        .add("inputs", "zeros")
        .add("products", burst.timing.calls)
        .add("seconds", burst.timing.seconds)
        .add("tflops", burst.rate())
        .add("clock_mhz", burst.megahertz);
}

// Returns whether the products were right.
bool measure(const Library& library, const Job& job, const Settings& settings) {
    const Problem& first = job.problems.front();
    std::vector<Candidate> candidates;
    if (job.algorithm.empty()) {
        candidates = candidates_for(library, job.problems, job.problems.size() == 1 ? 8 : 4);
    } else {
        const auto product = std::make_shared<const Product>(library, first);
        candidates = {{product, product->algorithm(job.algorithm)}};
    }
    if (candidates.empty()) {
        settings.binding.print(job.tuned ? Event("unsupported").add("type", first.type.name) : first.event("unsupported"));
        return true;
    }
    for (const Candidate& candidate : candidates_for(library, job.for_bursts, 2)) candidates.push_back(candidate);

    std::vector<Problem> problems;
    for (const Candidate& candidate : candidates) problems.push_back(candidate.problem());
    Operands operands(problems);
    const auto bursts = rank_bursts(candidates, operands, settings.sms);
    operands.fill_random(settings.binding.seed);
    if (!sustain(library, fastest_sustained(finalists(bursts, job.problems), operands), operands, settings)) return false;
    settings.binding.print(peak_event(bursts.front()));
    return true;
}

int main(int argc, char** argv) {
    return report([&] {
        const Flags flags(argc, argv,
                          {{"--gpu", ""}, {"--types", "fp16,bf16"}, {"--m", ""}, {"--n", ""}, {"--k", ""}, {"--transposes", "tn"},
                           {"--accumulators", "fp32"}, {"--fix", ""}, {"--warmup", "2"}, {"--seconds", "3"}, {"--seed", "1"}});
        const auto names = flags.text("--types") == "all" ? split(type_names, ',') : flags.some_of("--types", type_names);
        const cudaDeviceProp gpu = open_gpu(flags.text("--gpu"));
        const Binding binding(flags.number<uint64_t>("--seed", 0), gpu);
        const Settings settings{flags.number("--warmup", 0.0), flags.number("--seconds", 0.0), binding, gpu.multiProcessorCount};
        binding.print_first(device_event(gpu).add("cublaslt", std::to_string(cublasLtGetVersion())));
        require_idle_before();

        const Library library;
        bool right = true;
        for (const std::string& name : names) {
            if (!has_type(gpu, type_named(name))) {
                binding.print(Event("unsupported").add("type", name));
                continue;
            }
            for (const Job& job : jobs_for(name, flags, settings.sms)) {
                if (measure(library, job, settings)) continue;
                if (right) sm::locate_fault(gpu, binding);
                right = false;
            }
            if (name == "int8") right &= print_digest(library, binding);
        }
        return right;
    });
}
