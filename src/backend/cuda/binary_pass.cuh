/* A binary model's pass in one read of the rows.
 *
 * A thread block takes a tile of rows at a time, and each thread keeps 8 rows by 4 columns of it in
 * registers. The threads' partial dot products meet in shared memory, the link gives each row's
 * residual, and the registers then give the gradient. For a Gram matrix the weighted tile goes to
 * shared memory, and the tensor cores square it while the next tile's loads are in flight. */
#ifndef OF_BACKEND_CUDA_BINARY_PASS_CUH
#define OF_BACKEND_CUDA_BINARY_PASS_CUH

#include "backend/cuda/gram.cuh"
#include "backend/cuda/link.cuh"

namespace
{

constexpr int THREAD_COLUMNS = 4;

__host__ __device__ inline bool is_row_major(const of_gpu_job &job)
{
    return job.rows.column_stride < job.rows.row_stride;
}

/* The threads form a grid of row lanes by column lanes, in which adjacent threads read adjacent
 * elements. A thread's rows are `row_step` apart: 1 unless x is column-major. */
template <typename number, int COLUMN_LANES, bool HAS_GRAM> struct binary_pass {
    static constexpr int ROW_LANES = BLOCK_THREADS / COLUMN_LANES;
    static constexpr int TILE_ROWS = ROW_LANES * THREAD_ROWS;
    static constexpr int TILE_COLUMNS = COLUMN_LANES * THREAD_COLUMNS;
    /* The threads that add up one row's partial sums. Each of them evaluates the row's link. */
    static constexpr int LINK_LANES = COLUMN_LANES / THREAD_ROWS;
    static constexpr int GRAM_STRIDE = TILE_COLUMNS + GRAM_ROW_PADDING;

    struct shared_tile {
        double partial_sums[TILE_ROWS][COLUMN_LANES + LINK_LANES];
        double scale[TILE_COLUMNS], shift[TILE_COLUMNS], theta[TILE_COLUMNS],
            direction[TILE_COLUMNS];
        double residuals[TILE_ROWS], roots[TILE_ROWS];
        double weighted_rows[HAS_GRAM ? TILE_ROWS : 1][GRAM_STRIDE];
        bool is_live[TILE_ROWS];
    };

    const of_gpu_job &job;
    const int row_step;
    shared_tile &shared;
    int row_lane, column_lane, link_row, link_lane;

    number x[THREAD_ROWS][THREAD_COLUMNS];
    double z[THREAD_ROWS][THREAD_COLUMNS];
    binary_outcome outcome; /* of link_row */

    scalar_sums sums;
    double residual_sum, gradient[THREAD_COLUMNS], max_magnitudes[THREAD_COLUMNS];
    gram_accumulator gram;

    __device__ int get_tile_row(int r) const { return row_lane + r * ROW_LANES; }
    __device__ int get_column(int k) const { return column_lane + k * COLUMN_LANES; }

    /* Returns the tile row's position in the selection, relative to the tile's start. */
    __device__ int get_position(int tile_row) const
    {
        const int lane = tile_row % ROW_LANES, within_step = lane & (row_step - 1);
        return (lane - within_step) * THREAD_ROWS + within_step + tile_row / ROW_LANES * row_step;
    }

    __device__ void assign_lanes()
    {
        const int thread = get_thread_index();
        row_lane = is_row_major(job) ? thread / COLUMN_LANES : thread % ROW_LANES;
        column_lane = is_row_major(job) ? thread % COLUMN_LANES : thread / ROW_LANES;
        link_row = thread / LINK_LANES, link_lane = thread % LINK_LANES;
        if (HAS_GRAM) gram.assign_squares(static_cast<int>(job.column_count) + 1);
    }

    /* Columns past column_count are 0 in every vector and in the weighted rows. */
    __device__ void init_shared_tile() const
    {
        const double *direction = job.vectors + job.direction_index * job.panel.stride;
        for (int j = get_thread_index(); j < TILE_COLUMNS; j += BLOCK_THREADS) {
            const bool is_column = j < job.column_count;
            shared.scale[j] = is_column ? job.scale[j] : 0;
            shared.shift[j] = is_column ? job.shift[j] : 0;
            shared.theta[j] = is_column ? job.vectors[j] : 0;
            shared.direction[j] = is_column ? direction[j] : 0;
        }
        for (int i = get_thread_index(); HAS_GRAM && i < TILE_ROWS * GRAM_STRIDE;
             i += BLOCK_THREADS)
            shared.weighted_rows[i / GRAM_STRIDE][i % GRAM_STRIDE] = 0;
        __syncthreads();
    }

    __device__ void load_tile(int64_t first)
    {
        const int64_t outcome_row = find_row(job, first + get_position(link_row));
        load_elements(job, first + get_position(row_lane), row_step, column_lane, COLUMN_LANES, x);
        outcome = load_binary_outcome(job, outcome_row);
    }

    __device__ void standardise_tile()
    {
#pragma unroll
        for (int k = 0; k < THREAD_COLUMNS; k++) {
            const double scale = shared.scale[get_column(k)], shift = shared.shift[get_column(k)];
#pragma unroll
            for (int r = 0; r < THREAD_ROWS; r++)
                z[r][k] = fma(static_cast<double>(x[r][k]), scale, shift);
        }
    }

    /* Returns the product of link_row with the vector. */
    __device__ double multiply_tile(const double *vector) const
    {
        double entries[THREAD_COLUMNS];
#pragma unroll
        for (int k = 0; k < THREAD_COLUMNS; k++) entries[k] = vector[get_column(k)];
#pragma unroll
        for (int r = 0; r < THREAD_ROWS; r++)
            shared.partial_sums[get_tile_row(r)][column_lane] =
                z[r][0] * entries[0] + z[r][1] * entries[1] + z[r][2] * entries[2] +
                z[r][3] * entries[3];
        __syncthreads();
        double sum = 0;
#pragma unroll
        for (int k = 0; k < THREAD_ROWS; k++)
            sum += shared.partial_sums[link_row][k * LINK_LANES + link_lane];
        return reduce_lanes(sum, LINK_LANES);
    }

    __device__ void store_weight(int64_t position, const binary_link &link) const
    {
        const row_weight weight = compute_row_weight(job.weighting, link.curvature, link.residual,
                                                     outcome.count_trials());
        if (HAS_GRAM) {
            shared.roots[link_row] = shared.weighted_rows[link_row][job.column_count] = weight.root;
            shared.is_live[link_row] = weight.is_live;
        } else if (position < job.selection.count) {
            job.root_weights[position] = weight.root, job.is_live[position] = weight.is_live;
        }
    }

    __device__ void apply_link(int64_t first)
    {
        double eta_change = 0;
        if (job.direction_index) {
            eta_change = multiply_tile(shared.direction) +
                         job.vectors[job.direction_index * job.panel.stride + job.column_count];
            __syncthreads();
        }
        const double constant = job.vectors[job.column_count] + outcome.offset;
        const binary_link link =
            compute_binary_link(outcome, multiply_tile(shared.theta) + constant);
        if (link_lane == 0) {
            add_binary_sums(job, outcome, link, eta_change, sums);
            residual_sum += shared.residuals[link_row] = link.residual;
            if (HAS_GRAM || job.root_weights) store_weight(first + get_position(link_row), link);
        }
        __syncthreads();
    }

    __device__ void add_gradient()
    {
#pragma unroll
        for (int r = 0; r < THREAD_ROWS; r++) {
            const double residual = shared.residuals[get_tile_row(r)];
#pragma unroll
            for (int k = 0; k < THREAD_COLUMNS; k++) gradient[k] += residual * z[r][k];
        }
    }

    __device__ void store_weighted_rows()
    {
#pragma unroll
        for (int r = 0; r < THREAD_ROWS; r++) {
            const double root = shared.roots[get_tile_row(r)];
            const bool is_live = shared.is_live[get_tile_row(r)];
#pragma unroll
            for (int k = 0; k < THREAD_COLUMNS; k++) {
                if (is_live && fabs(z[r][k]) > fabs(max_magnitudes[k])) max_magnitudes[k] = z[r][k];
                if (get_column(k) < static_cast<int>(job.column_count))
                    shared.weighted_rows[get_tile_row(r)][get_column(k)] = z[r][k] * root;
            }
        }
    }

    __device__ void store_sums() const
    {
        add_scalar_sums(job, sums);
        add_block_sum(job, OF_GPU_GRADIENT + job.column_count, residual_sum);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < THREAD_COLUMNS; k++)
            shared.partial_sums[get_tile_row(k)][column_lane] = gradient[k];
        __syncthreads();
        for (int j = get_thread_index(); j < job.column_count; j += BLOCK_THREADS) {
            double sum = 0;
            for (int lane = 0; lane < ROW_LANES; lane++)
                sum += shared.partial_sums[lane + j / COLUMN_LANES * ROW_LANES][j % COLUMN_LANES];
            job.block_sums[blockIdx.x * job.block_sum_count + OF_GPU_GRADIENT + j] += sum;
        }
    }

    __device__ void store_gram() const
    {
        const int64_t size = job.column_count + 1;
        gram.add_to_matrix(job.block_matrices + blockIdx.x * size * size, static_cast<int>(size));
#pragma unroll
        for (int k = 0; k < THREAD_COLUMNS; k++)
            if (get_column(k) < job.column_count)
                raise_maximum(job.max_magnitudes + get_column(k), fabs(max_magnitudes[k]));
    }

    __device__ void run_pass()
    {
        assign_lanes();
        init_shared_tile();
        int64_t first = static_cast<int64_t>(blockIdx.x) * TILE_ROWS;
        load_tile(first);
        while (first < job.selection.count) {
            standardise_tile();
            apply_link(first);
            add_gradient();
            if (HAS_GRAM) store_weighted_rows();
            load_tile(first += static_cast<int64_t>(gridDim.x) * TILE_ROWS);
            if (!HAS_GRAM) continue;
            __syncthreads();
            gram.add_tile(shared.weighted_rows[0], TILE_ROWS, GRAM_STRIDE);
        }
        if (job.block_sums) store_sums();
        if (HAS_GRAM) store_gram();
    }
};

/* Without a Gram matrix two blocks share a processor, so that one loads while the other computes.
 */
template <typename number, int COLUMN_LANES, bool HAS_GRAM>
__global__ void __launch_bounds__(BLOCK_THREADS, HAS_GRAM ? 1 : 2)
    binary_pass_kernel(const __grid_constant__ of_gpu_job job, int row_step)
{
    using pass = binary_pass<number, COLUMN_LANES, HAS_GRAM>;
    pass{job, row_step, *reinterpret_cast<pass::shared_tile *>(of_shared_memory)}.run_pass();
}

} // namespace

#endif
