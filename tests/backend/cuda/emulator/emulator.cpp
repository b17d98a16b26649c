/* The emulator's streams, events and memory, and the back end compiled against them. */
#include "emulator.h"

#include "backend/cuda/device.cu" // NOLINT(bugprone-suspicious-include): it is compiled as plain C++

#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <sys/mman.h>

int64_t emulated_calls_until_failure = -1, emulated_allocations;

struct emulated_stream {
    std::deque<std::function<void()>> work;
    size_t done_count;
};
struct emulated_event {
    cudaStream_t stream;
    size_t work_count;
};

namespace
{

constexpr size_t PAGE_BYTES = 1 << 16;

emulated_stream legacy_stream;
std::recursive_mutex mutex;

/* Device allocations by their ends, each of which is followed by an inaccessible page. */
struct mapping {
    char *start;
    size_t bytes;
};
std::map<const char *, mapping> device_memory;
std::set<const void *> pinned_memory;

void run_stream(cudaStream_t stream, size_t work_count)
{
    for (const auto &[end, m] : device_memory) mprotect(m.start, m.bytes, PROT_READ | PROT_WRITE);
    for (; stream->done_count < work_count; stream->done_count++, stream->work.pop_front())
        stream->work.front()();
    for (const auto &[end, m] : device_memory) mprotect(m.start, m.bytes, PROT_NONE);
}

template <typename object> cudaError_t create_object(object **out, size_t count = 1)
{
    const std::lock_guard lock(mutex);
    if (emulate_call()) return cudaErrorMemoryAllocation;
    return *out = new object[count](), emulated_allocations++, cudaSuccess;
}

template <typename object> cudaError_t destroy_object(object *pointer)
{
    const std::lock_guard lock(mutex);
    delete[] pointer;
    return emulated_allocations--, cudaSuccess;
}

} // namespace

const cudaStream_t cudaStreamLegacy = &legacy_stream;

void clear_context_cache() { destroy_context(cached_context.exchange(nullptr)); }

cudaError_t emulate_call()
{
    const std::lock_guard lock(mutex);
    return emulated_calls_until_failure-- == 0 ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t queue_work(cudaStream_t stream, const std::function<void()> &work)
{
    const std::lock_guard lock(mutex);
    const cudaError_t status = emulate_call();
    if (status == cudaSuccess) stream->work.push_back(work);
    return status;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address)
{
    const std::lock_guard lock(mutex);
    const auto next = device_memory.upper_bound(static_cast<const char *>(address));
    const bool is_on_device = next != device_memory.end() && address >= next->second.start;
    *attributes = {is_on_device                      ? cudaMemoryTypeDevice
                   : pinned_memory.contains(address) ? cudaMemoryTypeHost
                                                     : cudaMemoryTypeUnregistered,
                   0};
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return *free_bytes = *total_bytes = 1 << 26, emulate_call();
}

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    const std::lock_guard lock(mutex);
    if (emulate_call()) return cudaErrorMemoryAllocation;
    const size_t mapped_bytes = (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    char *start = static_cast<char *>(
        mmap(nullptr, mapped_bytes + PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    *memory = memset(start + mapped_bytes - (bytes + 7) / 8 * 8, 0xff, bytes);
    mprotect(start, mapped_bytes + PAGE_BYTES, PROT_NONE);
    device_memory[start + mapped_bytes] = {start, mapped_bytes};
    return emulated_allocations++, cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
    const std::lock_guard lock(mutex);
    const auto allocation = device_memory.upper_bound(static_cast<char *>(memory));
    munmap(allocation->second.start, allocation->second.bytes + PAGE_BYTES);
    device_memory.erase(allocation);
    return emulated_allocations--, cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    const std::lock_guard lock(mutex);
    const cudaError_t status = create_object(reinterpret_cast<char **>(memory), bytes);
    if (status == cudaSuccess) pinned_memory.insert(*memory);
    return status;
}

cudaError_t cudaFreeHost(void *memory)
{
    const std::lock_guard lock(mutex);
    pinned_memory.erase(memory);
    return destroy_object(static_cast<char *>(memory));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return create_object(stream); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy_object(stream); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, int) { return create_object(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy_object(event); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    const std::lock_guard lock(mutex);
    run_stream(stream, stream->done_count + stream->work.size());
    return emulate_call();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return *event = {stream, stream->done_count + stream->work.size()}, emulate_call();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    const std::lock_guard lock(mutex);
    if (event->stream) run_stream(event->stream, event->work_count);
    return emulate_call();
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream)
{
    return queue_work(stream, [=] { memset(memory, value, bytes); });
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t bytes, size_t count, int, cudaStream_t stream)
{
    require_condition(to_pitch >= bytes && from_pitch >= bytes, "a pitch is less than the width");
    return queue_work(stream, [=] {
        for (size_t k = 0; k < count; k++)
            memcpy(static_cast<char *>(to) + k * to_pitch,
                   static_cast<const char *>(from) + k * from_pitch, bytes);
    });
}
