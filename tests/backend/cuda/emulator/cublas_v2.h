/* The part of cuBLAS that src/backend/cuda uses, on OpenBLAS. */
#ifndef EMULATED_CUBLAS_H
#define EMULATED_CUBLAS_H

#include <cblas.h>
#include <cuda_runtime.h>

enum cublasStatus_t {
    CUBLAS_STATUS_SUCCESS,
    CUBLAS_STATUS_EXECUTION_FAILED,
    CUBLAS_STATUS_ALLOC_FAILED
};
enum cudaDataType { CUDA_R_32F, CUDA_R_64F };
enum { CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT };
constexpr CBLAS_TRANSPOSE CUBLAS_OP_N = CblasNoTrans, CUBLAS_OP_T = CblasTrans;
using cublasHandle_t = cudaStream_t *;

inline cublasStatus_t convert_to_cublas(cudaError_t status)
{
    return static_cast<cublasStatus_t>(status);
}
inline const char *cublasGetStatusString(cublasStatus_t) { return "an emulated failure"; }
inline void cublasDestroy(cublasHandle_t handle) { delete handle; }

inline cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    const cudaError_t status = emulate_call();
    if (status == cudaSuccess) *handle = new cudaStream_t{};
    return convert_to_cublas(status);
}

inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    return *handle = stream, convert_to_cublas(emulate_call());
}

inline cublasStatus_t cublasDgemm(cublasHandle_t handle, CBLAS_TRANSPOSE op_a, CBLAS_TRANSPOSE op_b,
                                  int m, int n, int k, const double *alpha, const double *a,
                                  int lda, const double *b, int ldb, const double *beta, double *c,
                                  int ldc)
{
    return convert_to_cublas(queue_work(*handle, [=, scale = *alpha, old_scale = *beta] {
        cblas_dgemm(CblasColMajor, op_a, op_b, m, n, k, scale, a, lda, b, ldb, old_scale, c, ldc);
    }));
}

template <typename number>
cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, CBLAS_TRANSPOSE op_a,
                                   CBLAS_TRANSPOSE op_b, int m, int n, int k, const number *alpha,
                                   void **a, cudaDataType, int lda, void **b, cudaDataType, int ldb,
                                   const number *beta, void **c, cudaDataType, int ldc, int count,
                                   int, int)
{
    const auto multiply = std::get<sizeof(number) == 8>(std::pair(cblas_sgemm, cblas_dgemm));
    return convert_to_cublas(queue_work(*handle, [=, scale = *alpha, old_scale = *beta] {
        for (int i = 0; i < count; i++)
            multiply(CblasColMajor, op_a, op_b, m, n, k, scale, static_cast<number *>(a[i]), lda,
                     static_cast<number *>(b[i]), ldb, old_scale, static_cast<number *>(c[i]), ldc);
    }));
}

#endif
