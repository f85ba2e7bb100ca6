// Runs the same work on every SM, and names those whose results differ from the majority's.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "common/binding.cuh"
#include "common/plant.cuh"
#include "sm/units.cuh"

namespace sm {

// What one block computed, and where.
struct Vote {
    unsigned long long digest;
    unsigned sm;
    // It is 0 if the block did not finish, or if the driver moved it to another SM.
    unsigned valid;
};

constexpr int threads = 512;

__global__ void __launch_bounds__(threads) vote_kernel(Unit unit, uint64_t seed, int round, unsigned shared_words, Vote* votes) {
    extern __shared__ uint32_t shared[];
    const unsigned first = sm_id();
    if (plant_absent_sm(first)) return;
    Lane lane(mix(mix(seed) + round), plant_sm_bit_flip(first, static_cast<int>(unit), round));
    work(unit, lane, shared, shared_words);

    Vote& vote = votes[blockIdx.x];
    atomicAdd(&vote.digest, mix(uint64_t(threadIdx.x) << 32 | lane.checksum()));
    const bool stayed = __syncthreads_and(sm_id() == first);
    if (threadIdx.x == 0) {
        vote.sm = first;
        vote.valid = stayed;
    }
}

// The rounds of one unit.
struct Tally {
    void count(const std::vector<Vote>& votes) {
        std::map<unsigned long long, std::set<unsigned>> by_digest;
        std::set<unsigned> voters;
        for (const Vote& vote : votes) {
            if (!vote.valid) continue;
            by_digest[vote.digest].insert(vote.sm);
            voters.insert(vote.sm);
        }
        // An SM that is alone was compared with nothing.
        if (voters.size() < 2) return;
        rounds++;
        reached.insert(voters.begin(), voters.end());
        auto is_majority = [&](const auto& group) { return 2 * group.second.size() > voters.size(); };
        const auto majority = std::find_if(by_digest.begin(), by_digest.end(), is_majority);
        if (majority == by_digest.end()) {
            split_rounds++;
            return;
        }
        if (rounds == 1) first_digest = majority->first;
        by_digest.erase(majority);
        for (const auto& group : by_digest) {
            for (unsigned sm : group.second) wrong_rounds[sm]++;
        }
    }

    void print(const Binding& binding, const char* unit) const {
        for (const auto& [sm, wrong] : wrong_rounds) binding.print(Event("wrong_sm").add("unit", unit).add("sm", sm).add("wrong_rounds", wrong));
        binding.print(Event("sm_unit")
                          .add("unit", unit)
                          .add("rounds", rounds)
                          .add("split_rounds", split_rounds)
                          .add("reached", std::vector<double>(reached.begin(), reached.end()))
                          .add("sample", hex(first_digest)));
    }

    long long rounds = 0, split_rounds = 0;
    unsigned long long first_digest = 0;
    // SM numbers may have gaps, so they are no indexes.
    std::set<unsigned> reached;
    std::map<unsigned, long long> wrong_rounds;
};

struct Comparison {
    double seconds = 0;
    bool right = true, all_reached = true;
};

// Prints what each unit showed. The units share the seconds equally.
inline Comparison compare(const cudaDeviceProp& gpu, const Binding& binding, double seconds) {
    using Clock = std::chrono::steady_clock;
    const std::pair<Unit, const char*> units[] = {
        {Unit::tensor, "tensor"}, {Unit::fp32, "fp32"}, {Unit::fp64, "fp64"}, {Unit::integer, "integer"}, {Unit::shared, "shared"}};
    // A block takes all the shared memory that it may. So no two fit on one SM, and each SM gets one.
    const int shared_bytes = static_cast<int>(gpu.sharedMemPerBlockOptin);
    CHECK(cudaFuncSetAttribute(vote_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    cudaFuncAttributes kernel;
    CHECK(cudaFuncGetAttributes(&kernel, vote_kernel));
    DeviceArray<Vote> votes(gpu.multiProcessorCount);

    Comparison all;
    for (const auto& [unit, name] : units) {
        // Code for a GPU older than Volta has no tensor instructions, and would pass with no work.
        if (unit == Unit::tensor && kernel.ptxVersion < 70) continue;
        Tally tally;
        double elapsed = 0;
        const auto start = Clock::now();
        for (int round = 0; round < 3 || elapsed < seconds / std::size(units); round++) {
            votes.zero();
            vote_kernel<<<gpu.multiProcessorCount, threads, shared_bytes>>>(unit, binding.seed, round, shared_bytes / sizeof(uint32_t), votes.data());
            CHECK(cudaGetLastError());
            tally.count(votes.read());
            elapsed = std::chrono::duration<double>(Clock::now() - start).count();
        }
        tally.print(binding, name);
        all.seconds += elapsed;
        all.right &= tally.wrong_rounds.empty() && tally.split_rounds == 0;
        all.all_reached &= tally.reached.size() == votes.count();
    }
    return all;
}

// For a program that has just seen a wrong result, while the GPU is still hot.
inline void locate_fault(const cudaDeviceProp& gpu, const Binding& binding) { compare(gpu, binding, 3); }

}  // namespace sm
