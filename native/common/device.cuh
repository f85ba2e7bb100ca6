// Checked CUDA calls, device memory, and choosing a GPU by its UUID.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <stdexcept>
#include <string>

#include "common/events.cuh"

#define CHECK(call) check((call), #call)

inline std::string cuda_version(int number) {
    return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

inline void check(cudaError_t status, const char* call) {
    if (status == cudaSuccess) return;
    std::string mend;
    switch (status) {
    case cudaErrorInsufficientDriver:
        mend = "; this program needs a driver for CUDA " + cuda_version(CUDART_VERSION);
        break;
    case cudaErrorMemoryAllocation:
    case cudaErrorDevicesUnavailable:
        mend = "; stop whatever else uses this GPU, or choose a smaller size";
        break;
    case cudaErrorSystemNotReady:
        mend = "; start nvidia-fabricmanager";
        break;
    default:
        break;
    }
    throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status) + mend);
}

template <class T>
class DeviceArray {
public:
    explicit DeviceArray(size_t count) : count_(count) { CHECK(cudaMalloc(&data_, bytes())); }
    ~DeviceArray() { cudaFree(data_); }
    DeviceArray(const DeviceArray&) = delete;
    DeviceArray& operator=(const DeviceArray&) = delete;

    T* data() const { return data_; }
    size_t count() const { return count_; }
    size_t bytes() const { return count_ * sizeof(T); }

    // All bits set is a NaN in every floating-point type, so an element that is never written shows.
    void poison() { CHECK(cudaMemset(data_, 0xff, bytes())); }

private:
    T* data_ = nullptr;
    size_t count_;
};

// As NVML writes it.
inline std::string uuid_of(const cudaDeviceProp& gpu) {
    std::string uuid = "GPU";
    for (int i = 0; i < 16; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) uuid += '-';
        char hex[3];
        std::snprintf(hex, sizeof hex, "%02x", static_cast<unsigned char>(gpu.uuid.bytes[i]));
        uuid += hex;
    }
    return uuid;
}

// Makes the GPU with this UUID current. An empty UUID means the first.
inline cudaDeviceProp open_gpu(const std::string& uuid) {
    int count = 0;
    CHECK(cudaGetDeviceCount(&count));
    for (int i = 0; i < count; i++) {
        cudaDeviceProp gpu;
        CHECK(cudaGetDeviceProperties(&gpu, i));
        if (uuid.empty() || uuid == uuid_of(gpu)) {
            CHECK(cudaSetDevice(i));
            return gpu;
        }
    }
    throw std::runtime_error("CUDA sees " + std::to_string(count) + " GPUs, and none is " + uuid + "; is it split by MIG?");
}

inline Event device_event(const cudaDeviceProp& gpu) {
    int driver = 0;
    CHECK(cudaDriverGetVersion(&driver));
    return Event("device")
        .add("uuid", uuid_of(gpu))
        .add("name", gpu.name)
        .add("sms", gpu.multiProcessorCount)
        .add("cuda_driver", cuda_version(driver))
        .add("cuda_runtime", cuda_version(CUDART_VERSION));
}
