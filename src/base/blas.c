/* Maps OpenBLAS's work buffers in advance, and disables its thread pool while a task runs. */
#include "base/blas.h"

#include "base/resources.h"

#include <cblas.h>
#include <pthread.h>

/* OpenBLAS exports these two functions, but cblas.h does not declare them. */
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);

/* OpenBLAS maps a work buffer for each concurrent call, and never unmaps it. Version 0.3.21 retries
 * a failed mapping for ever, and later versions exit. */
constexpr int64_t BUFFER_BYTES = 129 << 20;
/* A thread also maps its stack and a malloc arena. */
constexpr int64_t THREAD_BYTES = BUFFER_BYTES + (72 << 20);
constexpr int MAX_BUFFER_COUNT = 256;

static struct {
    pthread_mutex_t mutex;
    int active_thread_count; /* over all tasks */
    int buffer_count;        /* mapped by map_buffers */
    int saved_pool_size;     /* of OpenBLAS's pthread build */
} state = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Maps buffers for up to `thread_count` more threads, before the data can take their address space.
 * Threads after the first use at most half of the rest. Returns the number that have a buffer. */
static int map_buffers(int thread_count, int64_t available_bytes)
{
    const int idle_count = (int)of_max(0, state.buffer_count - state.active_thread_count);
    const int64_t count_within_budget = of_max(available_bytes / 2 / THREAD_BYTES,
                                               idle_count == 0 && available_bytes >= BUFFER_BYTES);
    const int count =
        (int)of_min(of_min(thread_count, MAX_BUFFER_COUNT), idle_count + count_within_budget);
    if (count <= idle_count) return count;
    void *buffers[MAX_BUFFER_COUNT];
    /* The buffers of other tasks may be idle at this moment, so allocate those as well. */
    const int target_count = (int)of_min(MAX_BUFFER_COUNT, count + state.active_thread_count);
    int allocated_count = 0;
    while (allocated_count < target_count &&
           (allocated_count < idle_count || of_get_free_address_space() >= BUFFER_BYTES))
        buffers[allocated_count++] = blas_memory_alloc(0);
    state.buffer_count = (int)of_max(state.buffer_count, allocated_count);
    while (allocated_count > 0) blas_memory_free(buffers[--allocated_count]);
    return (int)of_min(count, state.buffer_count - state.active_thread_count);
}

/* The OpenMP build follows the calling thread's omp_set_num_threads. The pthread build, which the
 * host program may have loaded first, has only a process-wide thread count. */
static bool has_thread_pool(void) { return openblas_get_parallel() == OPENBLAS_THREAD; }

oddsfit_status of_acquire_blas(int *thread_count, oddsfit_error *error)
{
    pthread_mutex_lock(&state.mutex);
    const int64_t available_bytes = of_get_free_address_space();
    const int count =
        available_bytes == INT64_MAX ? *thread_count : map_buffers(*thread_count, available_bytes);
    if (count > 0 && state.active_thread_count == 0 && has_thread_pool()) {
        state.saved_pool_size = openblas_get_num_threads();
        openblas_set_num_threads(1);
    }
    state.active_thread_count += (int)of_max(0, count);
    pthread_mutex_unlock(&state.mutex);
    if (count <= 0)
        return OF_FAIL(error, ODDSFIT_NO_MEMORY,
                       "the address-space limit leaves %d MB, but OpenBLAS needs a work buffer of "
                       "%d MB; raise 'ulimit -v' and 'ulimit -d'",
                       (int)(available_bytes >> 20), (int)(BUFFER_BYTES >> 20));
    *thread_count = count;
    return ODDSFIT_OK;
}

void of_release_blas(int thread_count)
{
    pthread_mutex_lock(&state.mutex);
    state.active_thread_count -= thread_count;
    if (state.active_thread_count == 0 && has_thread_pool())
        openblas_set_num_threads(state.saved_pool_size);
    pthread_mutex_unlock(&state.mutex);
}
