// Finds the shape and algorithm that are fastest on this GPU.
#pragma once

#include <chrono>
#include <thread>

#include "common/clock.cuh"
#include "common/timing.cuh"
#include "gemm/candidate.cuh"

struct Burst {
    double rate() const { return candidate.rate(timing); }

    Candidate candidate;
    Timing timing;
    double megahertz;
};

// A burst is a few products after a pause. It ends before the power limit lowers the clock.
inline Burst burst(const Candidate& candidate, const Operands& operands, ClockMeter& clock) {
    auto launch = [&] { candidate.launch(operands, operands.c.data()); };
    CHECK(cudaDeviceSynchronize());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    // The timed products queue up behind this one.
    launch();
    clock.start();
    const Timing timing = time_calls(2, launch);
    return {candidate, timing, clock.megahertz()};
}

// Gives each candidate's better of two bursts on zeros, the fastest first.
inline std::vector<Burst> rank_bursts(const std::vector<Candidate>& candidates, Operands& operands, int sms) {
    ClockMeter clock(sms);
    operands.fill_zeros();
    // The clock takes a moment to recover from earlier load.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    std::vector<Burst> bursts;
    for (const Candidate& candidate : candidates) bursts.push_back(burst(candidate, operands, clock));
    for (Burst& first : bursts) {
        const Burst second = burst(first.candidate, operands, clock);
        if (second.rate() > first.rate()) first = second;
    }
    std::stable_sort(bursts.begin(), bursts.end(), [](const Burst& a, const Burst& b) { return a.rate() > b.rate(); });
    return bursts;
}

// Timing a candidate at the power limit takes most of a second, so only those with fast bursts are kept.
inline std::vector<Candidate> finalists(const std::vector<Burst>& ranked, const std::vector<Problem>& problems) {
    std::vector<Candidate> chosen;
    for (const Problem& problem : problems) {
        std::vector<Burst> good;
        for (const Burst& burst : ranked) {
            if (burst.candidate.problem().same_shape(problem) && (good.empty() || burst.rate() > 0.93 * good[0].rate())) good.push_back(burst);
        }
        // Near the best, differences are only noise, so those candidates keep the library's order.
        const auto tied = std::find_if(good.begin(), good.end(), [&](const Burst& burst) { return burst.rate() < 0.98 * good[0].rate(); });
        std::sort(good.begin(), tied, [](const Burst& a, const Burst& b) { return a.candidate.rank < b.candidate.rank; });
        for (size_t i = 0; i < good.size() && i < (problems.size() == 1 ? 4 : 2); i++) chosen.push_back(good[i].candidate);
    }
    return chosen;
}

struct Winner {
    Candidate candidate;
    // How long the race kept the GPU under load.
    double seconds;
};

// Times the candidates at the power limit, where they rank differently than in a burst. It runs them
// in order and then in reverse, so that a chip that is warming up does not favour the first. A later
// candidate must be faster by more than the noise, so that every run picks the same one.
inline Winner fastest_sustained(const std::vector<Candidate>& candidates, const Operands& operands) {
    const size_t count = candidates.size();
    if (count == 1) return {candidates.front(), 0};
    auto run = [&](size_t i, double seconds) { return repeat_for(seconds, [&] { candidates[i].launch(operands, operands.c.data()); }); };
    double seconds = run(0, 0.75).seconds;
    std::vector<Timing> timings(count);
    for (size_t turn = 0; turn < 2 * count; turn++) {
        const size_t i = turn < count ? turn : 2 * count - 1 - turn;
        timings[i] += run(i, 0.4);
    }
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        if (candidates[i].rate(timings[i]) > 1.01 * candidates[best].rate(timings[best])) best = i;
    }
    for (const Timing& timing : timings) seconds += timing.seconds;
    return {candidates[best], seconds};
}
