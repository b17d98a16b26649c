/* The part of CUDA that src/backend/cuda uses, on the CPU, so that its logic can be tested without
 * a GPU.
 *
 * It is strict where a device is: work runs only when it is waited for, the host cannot access
 * device memory, and a block's warps and lanes run in turn between barriers, in alternating order.
 * It shows nothing about speed, or about a real driver. */
#ifndef EMULATED_CUDA_RUNTIME_H
#define EMULATED_CUDA_RUNTIME_H

#include <algorithm>
#include <bit>
#include <cstddef>
#include <functional>

struct dim3 {
    unsigned x, y, z;
};
extern dim3 threadIdx, blockIdx, gridDim;

struct double2 {
    double x, y;
};

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __host__
#define __device__
#define __global__
#define __shared__
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
void __syncthreads();
double __shfl_xor_sync(unsigned lanes, double value, int mask);
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
// NOLINTEND(bugprone-reserved-identifier)

inline void atomicMax(unsigned long long *address, unsigned long long value)
{
    *address = std::max(*address, value);
}

/* PTX's mma.m16n8k4, as src/backend/cuda/gram.cuh describes it. */
void multiply_fragments(double (&c)[4], double2 a, double b);

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation };
enum { cudaDevAttrMultiProcessorCount };
enum {
    cudaMemoryTypeUnregistered,
    cudaMemoryTypeHost,
    cudaMemoryTypeDevice,
    cudaMemoryTypeManaged
};
enum { cudaMemcpyDefault, cudaEventDisableTiming, cudaFuncAttributeMaxDynamicSharedMemorySize };

using cudaStream_t = struct emulated_stream *;
using cudaEvent_t = struct emulated_event *;
extern const cudaStream_t cudaStreamLegacy;
struct cudaPointerAttributes {
    int type, device;
};
struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

/* Every runtime call goes through this, so that a test can make any one of them fail. */
cudaError_t emulate_call();
cudaError_t queue_work(cudaStream_t stream, const std::function<void()> &work);
/* threads.cpp */
void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &kernel);
void require_condition(bool condition, const char *message);

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return "an emulated failure"; }
inline cudaError_t cudaSetDevice(int) { return emulate_call(); }
inline cudaError_t cudaGetDevice(int *device) { return *device = 0, emulate_call(); }
inline cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, emulate_call(); }
inline cudaError_t cudaDeviceGetAttribute(int *processor_count, int, int)
{
    return *processor_count = 2, emulate_call();
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address);
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMallocHost(void **memory, size_t bytes);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, int flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t bytes, size_t count, int kind, cudaStream_t stream);

inline cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind,
                                   cudaStream_t stream)
{
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

template <typename function> cudaError_t cudaFuncSetAttribute(function, int, int)
{
    return emulate_call();
}

template <typename function, typename... arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, function kernel,
                               arguments... values)
{
    return queue_work(config->stream,
                      [=, copy = *config] { run_grid(copy, [&] { kernel(values...); }); });
}

#endif
