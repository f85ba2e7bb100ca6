// The SM clock and the GPU's idleness, read on the device itself, since a container has no NVML.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/device.cuh"

__device__ inline long long nanoseconds() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

struct Stamp {
    long long cycles, nanoseconds;
};

// Each SM counts its own cycles, so each gets its own stamp.
__global__ void stamp_kernel(Stamp* stamps, unsigned count) {
    const unsigned sm = sm_id();
    if (sm < count) stamps[sm] = {clock64(), nanoseconds()};
}

// Measures the mean SM clock over the work that is queued between start and megahertz.
class ClockMeter {
public:
    explicit ClockMeter(int sms) : first_(sms), last_(sms) {}

    void start() {
        first_.zero();
        last_.zero();
        stamp(first_);
    }

    // NaN if no SM was stamped twice.
    double megahertz() {
        stamp(last_);
        const auto first = first_.read(), last = last_.read();
        std::vector<double> clocks;
        for (size_t sm = 0; sm < first.size(); sm++) {
            if (first[sm].nanoseconds == 0 || last[sm].nanoseconds <= first[sm].nanoseconds) continue;
            clocks.push_back(1e3 * (last[sm].cycles - first[sm].cycles) / (last[sm].nanoseconds - first[sm].nanoseconds));
        }
        std::sort(clocks.begin(), clocks.end());
        return clocks.empty() ? NAN : clocks[clocks.size() / 2];
    }

private:
    static void stamp(DeviceArray<Stamp>& stamps) {
        const unsigned count = stamps.count();
        stamp_kernel<<<count, 1>>>(stamps.data(), count);
        CHECK(cudaGetLastError());
    }

    DeviceArray<Stamp> first_, last_;
};

// Reads the timer in a loop. A jump in it means that another process got a time slice.
__global__ void watch_kernel(long long span, float* lost_share) {
    const long long start = nanoseconds(), jump = 100'000;
    long long lost = 0, now = start;
    while (now - start < span) {
        const long long before = now;
        now = nanoseconds();
        if (now - before > jump) lost += now - before;
    }
    *lost_share = static_cast<float>(lost) / (now - start);
}

// Refuses a GPU that another process computes on: its low figures would look like a hardware fault.
// It tries up to this many times, for 20 ms each.
inline void require_idle(int looks) {
    DeviceArray<float> on_device(1);
    float lost = 0;
    for (int look = 0; look < looks; look++) {
        watch_kernel<<<1, 1>>>(20'000'000, on_device.data());
        CHECK(cudaGetLastError());
        lost = on_device.read()[0];
        if (lost < 0.05f) return;
    }
    throw std::runtime_error("the GPU is busy: another process took " + std::to_string(std::lround(100 * lost)) +
                             "% of its time; find it with nvidia-smi, and stop it");
}

// Before a measurement, another process has two seconds to end. After it, only a brief interruption is allowed.
inline void require_idle_before() { require_idle(100); }
inline void require_idle_after() { require_idle(2); }
