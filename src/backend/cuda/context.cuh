/* The runtime's half of device_ops.h: contexts, memory and copies. */
#ifndef OF_BACKEND_CUDA_CONTEXT_CUH
#define OF_BACKEND_CUDA_CONTEXT_CUH

#include "backend/cuda/device_ops.h"

#include <algorithm>
#include <atomic>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <new>

struct of_gpu {
    of_gpu_error error;
    int device, caller_device = -1; /* the second is restored on closing, unless it is -1 */
    int processor_count;
    /* It waits for the legacy default stream, which is the one that DLPack's producers are given.
     */
    cudaStream_t stream;
    cublasHandle_t blas;

    struct staging_buffer {
        void *memory;
        int64_t bytes;
        cudaEvent_t copied;
    } staging[3];
    unsigned staging_count; /* of buffers acquired so far */

    void *batch_memory; /* on the device, for add_product */
    int64_t batch_bytes;

    /* Makes the call unless there has been an error. */
    template <typename function> void call_checked(const function &call)
    {
        if (!error.message) error = convert_status(call());
    }

    /* The runtime's last error is cleared, so that the application's own checks do not find it. */
    static of_gpu_error convert_status(cudaError_t status)
    {
        if (status == cudaSuccess) return {};
        cudaGetLastError();
        return {cudaGetErrorString(status), status == cudaErrorMemoryAllocation};
    }
    static of_gpu_error convert_status(cublasStatus_t status)
    {
        if (status == CUBLAS_STATUS_SUCCESS) return {};
        return {cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED};
    }
};

namespace
{

/* Pinning the staging buffers and creating a cuBLAS handle take longer than many fits. */
std::atomic<of_gpu *> cached_context;

/* A pitch has 31 bits, and cannot be less than the width. */
cudaError_t copy_lines(of_gpu_copy c, cudaStream_t stream)
{
    if (c.bytes == 0 || c.count == 0) return cudaSuccess;
    if (c.count > 1 && c.to_pitch == c.bytes && c.from_pitch == c.bytes)
        c.bytes *= c.count, c.count = 1;
    if (c.count > 1 && std::min(c.to_pitch, c.from_pitch) >= c.bytes &&
        std::max(c.to_pitch, c.from_pitch) <= INT32_MAX)
        return cudaMemcpy2DAsync(c.to, c.to_pitch, c.from, c.from_pitch, c.bytes, c.count,
                                 cudaMemcpyDefault, stream);
    cudaError_t status = cudaSuccess;
    for (int64_t k = 0; k < c.count && status == cudaSuccess; k++)
        status = cudaMemcpyAsync(static_cast<char *>(c.to) + k * c.to_pitch,
                                 static_cast<const char *>(c.from) + k * c.from_pitch, c.bytes,
                                 cudaMemcpyDefault, stream);
    return status;
}

of_gpu_error check_driver()
{
    int count = 0;
    return of_gpu::convert_status(cudaGetDeviceCount(&count));
}

cudaPointerAttributes get_pointer_attributes(const void *address)
{
    cudaPointerAttributes attributes = {};
    of_gpu::convert_status(cudaPointerGetAttributes(&attributes, address));
    return attributes;
}

int find_device(const void *address)
{
    const cudaPointerAttributes attributes = get_pointer_attributes(address);
    return attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged
               ? attributes.device
               : -1;
}

void enter_device(of_gpu *gpu, int device)
{
    gpu->call_checked([&] { return cudaGetDevice(&gpu->caller_device); });
    gpu->call_checked([&] { return cudaSetDevice(gpu->device = device); });
    if (gpu->caller_device == device) gpu->caller_device = -1;
}

of_gpu_error download_bytes(int device, of_gpu_copy copy)
{
    of_gpu gpu = {};
    enter_device(&gpu, device);
    gpu.call_checked([&] { return copy_lines(copy, cudaStreamLegacy); });
    gpu.call_checked([&] { return cudaStreamSynchronize(cudaStreamLegacy); });
    if (gpu.caller_device >= 0) cudaSetDevice(gpu.caller_device);
    return gpu.error;
}

/* It waits even after an error, because queued copies may still use host memory. */
of_gpu_error synchronize_stream(of_gpu *gpu)
{
    const of_gpu_error error =
        gpu->stream ? of_gpu::convert_status(cudaStreamSynchronize(gpu->stream)) : of_gpu_error{};
    return gpu->error.message ? gpu->error : gpu->error = error;
}

void *acquire_staging(of_gpu *gpu, int64_t bytes)
{
    constexpr unsigned ring_size = std::size(of_gpu{}.staging);
    const cudaEvent_t previous = gpu->staging[gpu->staging_count++ % ring_size].copied;
    of_gpu::staging_buffer &buffer = gpu->staging[gpu->staging_count % ring_size];
    gpu->call_checked([&] { return cudaEventRecord(previous, gpu->stream); });
    gpu->call_checked([&] { return cudaEventSynchronize(buffer.copied); });
    if (bytes > buffer.bytes && !gpu->error.message) {
        if (buffer.memory) cudaFreeHost(buffer.memory);
        buffer.memory = nullptr;
        gpu->call_checked([&] { return cudaMallocHost(&buffer.memory, buffer.bytes = bytes); });
    }
    return gpu->error.message ? nullptr : buffer.memory;
}

void destroy_context(of_gpu *gpu)
{
    if (!gpu) return;
    if (gpu->blas) cublasDestroy(gpu->blas);
    for (const of_gpu::staging_buffer &buffer : gpu->staging) {
        if (buffer.memory) cudaFreeHost(buffer.memory);
        if (buffer.copied) cudaEventDestroy(buffer.copied);
    }
    if (gpu->stream) cudaStreamDestroy(gpu->stream);
    delete gpu;
}

/* cudaDeviceReset invalidates every handle of a cached context, and unpins its buffers. */
of_gpu *take_cached_context(int device)
{
    of_gpu *gpu = cached_context.exchange(nullptr);
    if (!gpu) return nullptr;
    if (get_pointer_attributes(gpu->staging[1].memory).type != cudaMemoryTypeHost)
        delete gpu;
    else if (gpu->device != device)
        destroy_context(gpu);
    else
        return gpu;
    return nullptr;
}

of_gpu *open_context(int device)
{
    of_gpu *gpu = take_cached_context(device);
    if (!gpu && !(gpu = new (std::nothrow) of_gpu{})) return nullptr;
    enter_device(gpu, device);
    if (gpu->stream) return gpu;
    gpu->call_checked([&] {
        return cudaDeviceGetAttribute(&gpu->processor_count, cudaDevAttrMultiProcessorCount,
                                      device);
    });
    gpu->call_checked([&] { return cudaStreamCreate(&gpu->stream); });
    for (of_gpu::staging_buffer &buffer : gpu->staging)
        gpu->call_checked(
            [&] { return cudaEventCreateWithFlags(&buffer.copied, cudaEventDisableTiming); });
    acquire_staging(gpu, 1); /* pins staging[1], which take_cached_context tests */
    return gpu;
}

int64_t get_free_bytes(of_gpu *gpu)
{
    size_t free_bytes = 0, total_bytes = 0;
    gpu->call_checked([&] { return cudaMemGetInfo(&free_bytes, &total_bytes); });
    return static_cast<int64_t>(free_bytes);
}

void *allocate_memory(of_gpu *gpu, int64_t bytes)
{
    void *memory = nullptr;
    gpu->call_checked([&] { return cudaMalloc(&memory, std::max<int64_t>(1, bytes)); });
    return gpu->error.message ? nullptr : memory;
}

void free_memory(of_gpu *gpu, void *memory)
{
    if (!memory) return;
    synchronize_stream(gpu);
    cudaFree(memory);
}

void close_context(of_gpu *gpu)
{
    const int caller_device = gpu->caller_device;
    free_memory(gpu, gpu->batch_memory);
    gpu->batch_memory = nullptr, gpu->batch_bytes = 0;
    destroy_context(synchronize_stream(gpu).message ? gpu : cached_context.exchange(gpu));
    if (caller_device >= 0) cudaSetDevice(caller_device);
}

void clear_memory(of_gpu *gpu, void *memory, int64_t bytes)
{
    if (bytes > 0)
        gpu->call_checked([&] { return cudaMemsetAsync(memory, 0, bytes, gpu->stream); });
}

void queue_copy(of_gpu *gpu, of_gpu_copy copy)
{
    gpu->call_checked([&] { return copy_lines(copy, gpu->stream); });
}

} // namespace

#endif
