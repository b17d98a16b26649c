/* Runs a kernel's blocks one after another, with each thread as a coroutine. */
#include <cuda_runtime.h>

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <ucontext.h>

constexpr unsigned BLOCK_THREADS = 256, WARP_THREADS = 32;
constexpr size_t SHARED_BYTES = 99 << 10; /* the smallest limit of any GPU from sm_80 on */

dim3 threadIdx, blockIdx, gridDim;
alignas(16) double of_shared_memory[SHARED_BYTES / sizeof(double)];

namespace
{

enum class wait_reason { warp_exchange, block_barrier, kernel_end };

struct fragments {
    double2 a;
    double b;
};

/* After its start a coroutine switches by _longjmp, because swapcontext makes a system call. */
struct thread {
    jmp_buf context;
    bool is_started;
    wait_reason reason;
    unsigned exchange_count;
    fragments sent[2]; /* in turn, as a lane may be one exchange ahead of the others */
} threads[BLOCK_THREADS];
alignas(
    16) char stacks[BLOCK_THREADS][(32 << 10) + 64]; /* offset to spread over the cache's sets */
jmp_buf scheduler;
const std::function<void()> *current_kernel;

void suspend_thread(wait_reason reason)
{
    threads[threadIdx.x].reason = reason;
    if (!_setjmp(threads[threadIdx.x].context)) _longjmp(scheduler, 1);
}

[[noreturn]] void run_kernels()
{
    for (;; suspend_thread(wait_reason::kernel_end)) (*current_kernel)();
}

void resume_thread(unsigned index)
{
    thread &current = threads[threadIdx.x = index];
    if (_setjmp(scheduler)) return;
    if (current.is_started) _longjmp(current.context, 1);
    current.is_started = true;
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {stacks[index], 0, sizeof stacks[index]};
    makecontext(&start, run_kernels, 0);
    setcontext(&start);
}

bool is_converged(std::span<const thread> group)
{
    return std::ranges::all_of(group, [&](const thread &t) { return t.reason == group[0].reason; });
}

/* With a `flip` of all ones, indices run backwards. */
void run_warp(unsigned first, unsigned flip)
{
    do {
        for (unsigned lane = 0; lane < WARP_THREADS; lane++)
            resume_thread(first + (lane ^ flip) % WARP_THREADS);
        require_condition(is_converged({threads + first, WARP_THREADS}),
                          "only some lanes reach a shuffle or a barrier");
    } while (threads[first].reason == wait_reason::warp_exchange);
}

void run_block(unsigned flip)
{
    do {
        for (unsigned first = 0; first < BLOCK_THREADS; first += WARP_THREADS)
            run_warp((first ^ flip) % BLOCK_THREADS / WARP_THREADS * WARP_THREADS, flip);
        require_condition(is_converged(threads), "only some threads reach a barrier");
    } while (threads->reason != wait_reason::kernel_end);
}

/* Returns a function from a lane to the values that it sent. */
auto exchange_fragments(fragments values)
{
    const unsigned slot = threads[threadIdx.x].exchange_count++ % 2;
    threads[threadIdx.x].sent[slot] = values;
    suspend_thread(wait_reason::warp_exchange);
    const unsigned first = threadIdx.x - threadIdx.x % WARP_THREADS;
    return [=](unsigned lane) { return threads[first + lane].sent[slot]; };
}

} // namespace

void require_condition(bool condition, const char *message)
{
    if (!condition) fprintf(stderr, "emulator: %s\n", message), abort();
}

/* Shared memory starts as NaN, and the bytes after it must stay so. */
void run_grid(const cudaLaunchConfig_t &config, const std::function<void()> &kernel)
{
    static unsigned launch_count;
    require_condition(config.gridDim.x > 0 && config.blockDim.x == BLOCK_THREADS &&
                          config.dynamicSmemBytes <= SHARED_BYTES,
                      "a launch is out of bounds");
    const std::span bytes(reinterpret_cast<unsigned char *>(of_shared_memory),
                          std::min(SHARED_BYTES, config.dynamicSmemBytes + 4096));
    current_kernel = &kernel, gridDim = config.gridDim, launch_count++;
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
        std::ranges::fill(bytes, 0xff);
        run_block((launch_count + blockIdx.x) % 2 ? ~0U : 0);
        require_condition(std::ranges::all_of(bytes.subspan(config.dynamicSmemBytes),
                                              [](unsigned char byte) { return byte == 0xff; }),
                          "a write past the shared memory");
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncthreads() { suspend_thread(wait_reason::block_barrier); }

double __shfl_xor_sync(unsigned, double value, int mask)
{
    return exchange_fragments({{}, value})(threadIdx.x % WARP_THREADS ^ mask).b;
}
// NOLINTEND(bugprone-reserved-identifier)

void multiply_fragments(double (&c)[4], double2 a, double b)
{
    const auto get_sent = exchange_fragments({a, b});
    const unsigned row = threadIdx.x % WARP_THREADS / 4, first_column = threadIdx.x % 4 * 2;
    for (unsigned k = 0; k < 4; k++) {
        const double2 left = get_sent(4 * row + k).a;
        for (unsigned column = 0; column < 2; column++) {
            const double right = get_sent(4 * (first_column + column) + k).b;
            c[column] += left.x * right, c[2 + column] += left.y * right;
        }
    }
}
