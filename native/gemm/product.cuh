// One matrix product through cuBLASLt.
#pragma once

#include <cublasLt.h>

#include <vector>

#include "common/device.cuh"

inline void check(cublasStatus_t status, const char* call) {
    if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(std::string(call) + ": " + cublasLtGetStatusString(status));
}

// C (m×n) = Aᵀ·B, where A is k×m and B is k×n, all column-major: both inputs
// are read along k, which every tensor core type supports.
struct Shape {
    int m, n, k;
};

class Product {
public:
    Product(Shape shape, cudaDataType type, const void* a, const void* b, void* c)
        : a_(a), b_(b), c_(c), workspace_(64 << 20) {
        CHECK(cublasLtCreate(&library_));
        CHECK(cublasLtMatmulDescCreate(&operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        cublasOperation_t transposed = CUBLAS_OP_T;
        CHECK(cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
        CHECK(cublasLtMatrixLayoutCreate(&a_layout_, type, shape.k, shape.m, shape.k));
        CHECK(cublasLtMatrixLayoutCreate(&b_layout_, type, shape.k, shape.n, shape.k));
        CHECK(cublasLtMatrixLayoutCreate(&c_layout_, type, shape.m, shape.n, shape.m));
    }

    ~Product() {
        for (auto layout : {a_layout_, b_layout_, c_layout_}) cublasLtMatrixLayoutDestroy(layout);
        cublasLtMatmulDescDestroy(operation_);
        cublasLtDestroy(library_);
    }

    // The library's suggestions, best first. Empty if this GPU lacks the type.
    std::vector<cublasLtMatmulAlgo_t> algorithms(int most) const {
        cublasLtMatmulPreference_t wish;
        CHECK(cublasLtMatmulPreferenceCreate(&wish));
        size_t bytes = workspace_.bytes();
        CHECK(cublasLtMatmulPreferenceSetAttribute(wish, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes));
        // Partial sums in the output type would be too coarse to check.
        uint32_t reduction = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
        CHECK(cublasLtMatmulPreferenceSetAttribute(wish, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reduction, sizeof reduction));

        std::vector<cublasLtMatmulHeuristicResult_t> found(most);
        int count = 0;
        cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
            library_, operation_, a_layout_, b_layout_, c_layout_, c_layout_, wish, most, found.data(), &count);
        CHECK(cublasLtMatmulPreferenceDestroy(wish));
        if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return {};
        check(status, "cublasLtMatmulAlgoGetHeuristic");

        std::vector<cublasLtMatmulAlgo_t> usable;
        for (int i = 0; i < count; i++) {
            if (found[i].state == CUBLAS_STATUS_SUCCESS) usable.push_back(found[i].algo);
        }
        return usable;
    }

    void launch(const cublasLtMatmulAlgo_t& algorithm) const {
        const float one = 1, zero = 0;
        check(cublasLtMatmul(library_, operation_, &one, a_, a_layout_, b_, b_layout_, &zero, c_, c_layout_, c_, c_layout_,
                             &algorithm, workspace_.data(), workspace_.bytes(), nullptr),
              "cublasLtMatmul");
    }

private:
    const void *a_, *b_;
    void* c_;
    DeviceArray<char> workspace_;
    cublasLtHandle_t library_ = nullptr;
    cublasLtMatmulDesc_t operation_ = nullptr;
    cublasLtMatrixLayout_t a_layout_ = nullptr, b_layout_ = nullptr, c_layout_ = nullptr;
};
