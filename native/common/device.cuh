// Checked CUDA calls, device memory, and choosing a GPU by its UUID.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "common/events.cuh"

#define CHECK(call) check((call), #call)

inline std::string cuda_version(int number) {
    return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

inline std::string driver_found() {
    int version = 0;
    if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0) return "no NVIDIA driver was found";
    return "the driver is for CUDA " + cuda_version(version);
}

inline void check(cudaError_t status, const char* call) {
    if (status == cudaSuccess) return;
    std::string fix;
    switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
        throw std::runtime_error(driver_found() + ", and this program needs one for CUDA " + cuda_version(CUDART_VERSION) +
                                 ": install a newer driver, or build the image with an older CUDA");
    case cudaErrorNoKernelImageForDevice:
        fix = "; this program was not compiled for this GPU: build the image again on this host";
        break;
    case cudaErrorMemoryAllocation:
    case cudaErrorDevicesUnavailable:
        fix = "; stop whatever else uses this GPU, or choose a smaller size";
        break;
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
        fix = "; the driver's library does not match its kernel module: reboot after a driver update, or remove cuda-compat";
        break;
    case cudaErrorNoDevice:
        fix = "; see whether nvidia-smi lists the GPU, and that CUDA_VISIBLE_DEVICES does not hide it";
        break;
    case cudaErrorSystemNotReady:
        fix = "; start nvidia-fabricmanager";
        break;
    default:
        break;
    }
    throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status) + fix);
}

struct NoCopy {
    NoCopy() = default;
    NoCopy(const NoCopy&) = delete;
    NoCopy& operator=(const NoCopy&) = delete;
};

constexpr size_t MiB = size_t(1) << 20, GiB = MiB << 10;

struct Memory {
    size_t free, total;
};

inline Memory gpu_memory() {
    Memory memory{};
    CHECK(cudaMemGetInfo(&memory.free, &memory.total));
    return memory;
}

inline void require_memory(size_t bytes) {
    const Memory memory = gpu_memory();
    if (bytes <= memory.free) return;
    throw std::runtime_error("too little GPU memory: this needs " + std::to_string(bytes / MiB) + " MiB, and " +
                             std::to_string(memory.free / MiB) + " of " + std::to_string(memory.total / MiB) +
                             " MiB are free; stop whatever else uses this GPU, or choose a smaller size");
}

// For a test that takes its size from the free memory. If another process holds much, it would test too little.
inline size_t require_most_memory() {
    const Memory memory = gpu_memory();
    require_memory(memory.total / 5 * 4);
    return memory.free;
}

template <class T>
class DeviceArray : NoCopy {
public:
    explicit DeviceArray(size_t count) : count_(count) { CHECK(cudaMalloc(&data_, bytes())); }
    ~DeviceArray() { cudaFree(data_); }

    T* data() const { return data_; }
    size_t count() const { return count_; }
    size_t bytes() const { return count_ * sizeof(T); }

    // All bits set is a NaN in every floating-point type, so an element that is never written is found.
    void poison() { CHECK(cudaMemset(data_, 0xff, bytes())); }
    void zero() { CHECK(cudaMemset(data_, 0, bytes())); }

    std::vector<T> read() const {
        std::vector<T> values(count_);
        CHECK(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
        return values;
    }

private:
    T* data_ = nullptr;
    size_t count_;
};

template <class T>
T read_one(const T* on_device) {
    T value;
    CHECK(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

// A kernel that walks an array of any length runs in this many blocks and threads.
constexpr int walk_blocks = 4096, walk_threads = 256;

__device__ inline size_t first_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline size_t index_stride() { return size_t(gridDim.x) * blockDim.x; }

// The SM that this thread runs on now.
__device__ inline unsigned sm_id() {
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

// The UUID in NVML's format.
inline std::string uuid_of(const cudaDeviceProp& gpu) {
    std::string uuid = "GPU";
    for (int i = 0; i < 16; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) uuid += '-';
        uuid += hex(static_cast<unsigned char>(gpu.uuid.bytes[i])).substr(14);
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
    const Memory memory = gpu_memory();
    return Event("device")
        .add("uuid", uuid_of(gpu))
        .add("name", gpu.name)
        .add("sms", gpu.multiProcessorCount)
        .add("compute_capability", std::to_string(gpu.major) + "." + std::to_string(gpu.minor))
        .add("memory_bytes", memory.total)
        .add("free_bytes", memory.free)
        .add("cuda_driver", cuda_version(driver))
        .add("cuda_runtime", cuda_version(CUDART_VERSION));
}
