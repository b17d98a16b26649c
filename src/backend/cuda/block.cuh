/* What every kernel uses: the selected rows, and reductions in a fixed order. */
#ifndef OF_BACKEND_CUDA_BLOCK_CUH
#define OF_BACKEND_CUDA_BLOCK_CUH

#include "backend/cuda/device_ops.h"

#include <cuda_runtime.h>
#include <math.h>

extern __shared__ __align__(16) double of_shared_memory[];

namespace
{

constexpr int BLOCK_THREADS = 256, WARP_THREADS = 32, BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS;
constexpr int THREAD_ROWS = 8;
constexpr unsigned ALL_LANES = ~0U;

__device__ inline int get_thread_index() { return static_cast<int>(threadIdx.x); }

__device__ inline int64_t get_grid_index()
{
    return static_cast<int64_t>(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
}

/* Returns the index in job.rows of entry `position` of the selection, or -1 past its end. */
__device__ inline int64_t find_row(const of_gpu_job &job, int64_t position)
{
    const of_gpu_selection &selection = job.selection;
    if (position >= selection.count) return -1;
    const int64_t index = selection.first + position;
    if (!selection.run_starts) return index - job.rows.first;
    return selection.run_starts[index / selection.run_length] + index % selection.run_length -
           job.rows.first;
}

__device__ inline bool has_row(const of_gpu_job &job, int64_t row)
{
    return row >= 0 && row < job.rows.end - job.rows.first;
}

/* For comparisons in 32 bits, which take half the instructions. */
__device__ inline int clamp_count(int64_t count)
{
    return static_cast<int>(count < 0 ? 0 : count < INT32_MAX ? count : INT32_MAX);
}

/* Loads x at a thread's rows, which are `row_step` apart from `position` and lie in one run, and at
 * its columns, which are `column_step` apart. Absent rows and columns give 0. */
template <typename number, int COLUMN_COUNT>
__device__ void load_elements(const of_gpu_job &job, int64_t position, int row_step, int64_t column,
                              int column_step, number (&values)[THREAD_ROWS][COLUMN_COUNT])
{
    const of_gpu_rows &rows = job.rows;
    const int64_t row = find_row(job, position);
    const int first_step = clamp_count(-row),
              remaining_columns = clamp_count(job.column_count - column);
    const int selected_steps = clamp_count(job.selection.count - position),
              end_step = clamp_count(rows.end - rows.first - row);
    int64_t index = row * rows.row_stride + column * rows.column_stride;
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; r++, index += row_step * rows.row_stride) {
        const int step = r * row_step;
        const bool is_present = step >= first_step && step < end_step && step < selected_steps;
#pragma unroll
        for (int k = 0; k < COLUMN_COUNT; k++)
            values[r][k] = is_present && k * column_step < remaining_columns
                               ? static_cast<const number *>(
                                     rows.x)[index + rows.column_stride * column_step * k]
                               : 0;
    }
}

__device__ inline double *get_matrix_row(const of_gpu_matrix &matrix, int64_t position)
{
    return matrix.values + position * matrix.stride;
}

__device__ inline double combine_values(double a, double b, bool is_maximum)
{
    return is_maximum ? fmax(a, b) : a + b;
}

/* Over aligned groups of `lane_count` lanes, a power of two. Every lane receives the result. */
__device__ inline double reduce_lanes(double value, int lane_count, bool is_maximum = false)
{
    for (int mask = lane_count / 2; mask > 0; mask /= 2)
        value = combine_values(value, __shfl_xor_sync(ALL_LANES, value, mask), is_maximum);
    return value;
}

/* Non-negative doubles are ordered as their bits are, and a maximum does not depend on order. */
__device__ inline void raise_maximum(double *maximum, double magnitude)
{
    atomicMax(reinterpret_cast<unsigned long long *>(maximum),
              static_cast<unsigned long long>(__double_as_longlong(magnitude)));
}

/* One thread's part of the sums that precede the gradient. */
struct scalar_sums {
    double negated_min_margin, max_margin, loss, curvature;

    __device__ void include_margin(double margin)
    {
        negated_min_margin = fmax(negated_min_margin, -margin);
        max_margin = fmax(max_margin, margin);
    }
};

/* Combines all threads' values into an entry of block_sums, using the start of shared memory. */
__device__ inline void add_block_sum(const of_gpu_job &job, int64_t index, double value)
{
    const bool is_maximum = index < OF_GPU_LOSS;
    value = reduce_lanes(value, WARP_THREADS, is_maximum);
    __syncthreads();
    if (threadIdx.x % WARP_THREADS == 0) of_shared_memory[threadIdx.x / WARP_THREADS] = value;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < BLOCK_WARPS; warp++)
        value = combine_values(value, of_shared_memory[warp], is_maximum);
    double &sum = job.block_sums[blockIdx.x * job.block_sum_count + index];
    sum = combine_values(sum, value, is_maximum);
}

__device__ inline void add_scalar_sums(const of_gpu_job &job, const scalar_sums &sums)
{
    if (job.direction_index) {
        add_block_sum(job, OF_GPU_MIN_MARGIN, sums.negated_min_margin);
        add_block_sum(job, OF_GPU_MAX_MARGIN, sums.max_margin);
    }
    add_block_sum(job, OF_GPU_LOSS, sums.loss);
    add_block_sum(job, OF_GPU_CURVATURE, sums.curvature);
}

/* A warp reduces each entry of the arrays. */
__global__ void reduce_arrays_kernel(const double *arrays, int64_t array_count, int64_t length,
                                     int64_t maximum_count, double *total)
{
    const int64_t index = get_grid_index() / WARP_THREADS, lane = threadIdx.x % WARP_THREADS;
    const bool is_maximum = index < maximum_count;
    double value = 0;
    for (int64_t k = lane; index < length && k < array_count; k += WARP_THREADS)
        value = combine_values(value, arrays[k * length + index], is_maximum);
    value = reduce_lanes(value, WARP_THREADS, is_maximum);
    if (index < length && lane == 0) total[index] = combine_values(total[index], value, is_maximum);
}

} // namespace

#endif
