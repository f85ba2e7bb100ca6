// Timing on the device's own clock, with the host's as a second source.
#pragma once

#include <algorithm>
#include <ctime>

#include "common/device.cuh"

// The raw clock, since NTP may run the other ones several per cent fast.
inline double host_time() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

class Mark : NoCopy {
public:
    Mark() { CHECK(cudaEventCreate(&event_)); }
    ~Mark() { cudaEventDestroy(event_); }

    void set(cudaStream_t stream = nullptr) { CHECK(cudaEventRecord(event_, stream)); }

    // Makes later work on the stream wait until the device has passed this mark.
    void hold(cudaStream_t stream) const { CHECK(cudaStreamWaitEvent(stream, event_)); }

    // Waits until the device has passed this mark.
    double seconds_since(const Mark& earlier) const {
        float milliseconds = 0;
        CHECK(cudaEventSynchronize(event_));
        CHECK(cudaEventElapsedTime(&milliseconds, earlier.event_, event_));
        return milliseconds / 1e3;
    }

    // These two wait as well, and give a host time just after or just before the device passed this mark.
    // So the host's span between two marks is never longer than the device's, however the host stalls.
    double host_time_after() const {
        CHECK(cudaEventSynchronize(event_));
        return host_time();
    }

    // Gives since, if the mark was passed already.
    double host_time_before(double since) const {
        for (double now = host_time(); cudaEventQuery(event_) == cudaErrorNotReady; now = host_time()) since = now;
        cudaGetLastError();  // "Not ready" is no error, and a real one shows in the next call.
        return since;
    }

private:
    cudaEvent_t event_;
};

struct Timing {
    long long calls = 0;
    double seconds = 0;
    // How much of that time the host's clock saw, and the seconds of one call in the quickest batch.
    double host_seconds = 0, quickest = INFINITY;

    void operator+=(const Timing& more) {
        calls += more.calls;
        seconds += more.seconds;
        host_seconds += more.host_seconds;
        quickest = std::min(quickest, more.quickest);
    }

    // Adds the times to a line.
    Event& add_to(Event& event) const { return event.add("seconds", seconds).add("host_seconds", host_seconds).add("quickest", quickest); }

    // Units of work in a second, given those of one call.
    double rate(double work) const { return work * calls / seconds; }
};

template <class Launch>
Timing time_calls(int calls, Launch launch) {
    Mark start, end;
    start.set();
    for (int i = 0; i < calls; i++) launch();
    end.set();
    return {calls, end.seconds_since(start)};
}

// For one call that takes seconds.
template <class Launch>
Timing time_once(Launch launch) {
    Mark start, end;
    start.set();
    const double began = start.host_time_after();
    launch();
    const double launched = host_time();
    end.set();
    const double ended = end.host_time_before(launched), seconds = end.seconds_since(start);
    return {1, seconds, ended - began, seconds};
}

// Calls launch again and again for at least this long. One batch is always
// queued behind the one that is waited for, so the GPU never idles.
template <class Launch>
Timing repeat_for(double seconds, Launch launch) {
    Mark start, marks[2];
    Timing timing;
    long long batch = 1, waited_for = 0, finished = 0;
    double began = 0, elapsed = 0;
    // Waits for the batch that ends with this mark and this many calls.
    auto finish = [&](const Mark& mark, long long calls) {
        const double until = mark.seconds_since(start);
        timing.quickest = std::min(timing.quickest, (until - elapsed) / (calls - finished));
        elapsed = until;
        finished = calls;
    };
    start.set();
    for (int i = 0;; i++) {
        for (long long j = 0; j < batch; j++) launch();
        const double launched = host_time();
        marks[i % 2].set();
        waited_for = timing.calls;
        timing.calls += batch;
        if (i == 0) continue;

        if (i == 1) began = start.host_time_after();
        finish(marks[(i - 1) % 2], waited_for);
        if (elapsed >= seconds) {
            timing.host_seconds = std::max(marks[i % 2].host_time_before(launched) - began, 0.0);
            finish(marks[i % 2], timing.calls);
            timing.seconds = elapsed;
            return timing;
        }
        const double batch_seconds = 0.01;
        batch = static_cast<long long>(std::clamp(batch_seconds * waited_for / std::max(elapsed, 1e-6), 1.0, 256.0));
    }
}
