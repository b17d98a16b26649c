/* The kernels around cuBLAS: one packs design rows into a panel, and two prepare and sum the batch
 * of matrix products that makes up an of_gpu_product. */
#ifndef OF_BACKEND_CUDA_PANEL_CUH
#define OF_BACKEND_CUDA_PANEL_CUH

#include "backend/cuda/block.cuh"

#include <type_traits>

namespace
{

constexpr int PACK_BLOCK_ROWS = BLOCK_WARPS * THREAD_ROWS;

/* A block packs one strip of 32 columns, in every so many groups of PACK_BLOCK_ROWS rows. An absent
 * row gives finite values, of weight 0. */
template <typename number, of_gpu_packing packing>
__global__ void __launch_bounds__(BLOCK_THREADS, 4)
    pack_kernel(const __grid_constant__ of_gpu_job job, unsigned strip_count)
{
    constexpr bool is_weighted = packing >= OF_GPU_WEIGHTED;
    using output = std::conditional_t<packing == OF_GPU_WEIGHTED_FLOAT32, float, double>;
    auto *panel = reinterpret_cast<output *>(job.panel.values);
    const int64_t strip = blockIdx.x % strip_count, group = blockIdx.x / strip_count,
                  group_count = gridDim.x / strip_count, warp = threadIdx.x / WARP_THREADS;
    const int64_t j = strip * WARP_THREADS + threadIdx.x % WARP_THREADS,
                  substitute = j - job.column_count - 1;
    if (j >= job.panel.stride) return;
    const bool is_substitute = is_weighted && substitute >= 0 && substitute < job.substitute_count;
    const double scale = job.scale[j], shift = job.shift[j];
    double max_magnitude = 0;
    for (int64_t first = group * PACK_BLOCK_ROWS + warp * THREAD_ROWS; first < job.selection.count;
         first += group_count * PACK_BLOCK_ROWS) {
        double values[THREAD_ROWS];
        number x[THREAD_ROWS][1];
        load_elements(job, first, 1, j, 0, x);
#pragma unroll
        for (int r = 0; r < THREAD_ROWS; r++) {
            const int64_t position = first + r < job.selection.count ? first + r : first;
            values[r] = fma(static_cast<double>(x[r][0]), scale, shift);
            if (is_substitute)
                values[r] = get_matrix_row(job.products,
                                           position)[job.weighting.substitute_index + substitute];
            if (is_weighted && first + r == position && job.is_live[position])
                max_magnitude = fmax(max_magnitude, fabs(values[r]));
            if (is_weighted) values[r] *= job.root_weights[position];
            if (packing == OF_GPU_SQUARED) values[r] *= values[r];
        }
#pragma unroll
        for (int r = 0; r < THREAD_ROWS; r++)
            if (first + r < job.selection.count)
                panel[(first + r) * job.panel.stride + j] = static_cast<output>(values[r]);
    }
    if (is_weighted && j < job.panel.column_count)
        raise_maximum(job.max_magnitudes + j, max_magnitude);
}

/* A product has few entries and many rows, so alone it would leave most processors idle. It is run
 * as a batch: split s takes the rows s, s + split_count, ..., for each tile of the result. Tiles
 * are numbered by columns of their upper triangle; a product of two matrices is one tile. */
struct product_batch {
    of_gpu_product product;
    int tile_rows, tile_columns, tile_count, split_count;
    void **addresses; /* for each member its left operand; then the right ones and the results */
    char *results;

    __host__ __device__ int64_t count_members() const
    {
        return static_cast<int64_t>(tile_count) * split_count;
    }
    __host__ __device__ int64_t count_tile_entries() const
    {
        return static_cast<int64_t>(tile_rows) * tile_columns;
    }
    __host__ __device__ int64_t get_element_size() const { return product.is_float32 ? 4 : 8; }
};

__global__ void list_batch_kernel(const __grid_constant__ product_batch batch)
{
    const int64_t member = get_grid_index(), count = batch.count_members();
    if (member >= count) return;
    int64_t row = member % batch.tile_count, column = 0;
    while (row > column) row -= ++column;
    const auto get_operand = [&](const of_gpu_matrix &matrix, int64_t first_column) {
        return reinterpret_cast<char *>(matrix.values) +
               (member / batch.tile_count * matrix.stride + first_column) *
                   batch.get_element_size();
    };
    batch.addresses[member] = get_operand(batch.product.left, row * batch.tile_rows);
    batch.addresses[count + member] = get_operand(batch.product.right, column * batch.tile_columns);
    batch.addresses[2 * count + member] =
        batch.results + member * batch.count_tile_entries() * batch.get_element_size();
}

template <typename number>
__global__ void sum_batch_kernel(const __grid_constant__ product_batch batch)
{
    const int64_t index = get_grid_index(), row_count = batch.product.left.column_count;
    const int64_t i = index % row_count, j = index / row_count;
    const int64_t row = i / batch.tile_rows, column = j / batch.tile_columns;
    if (j >= batch.product.right.column_count || row > column) return;
    const number *entry = reinterpret_cast<const number *>(batch.results) +
                          (column * (column + 1) / 2 + row) * batch.count_tile_entries() +
                          j % batch.tile_columns * batch.tile_rows + i % batch.tile_rows;
    double sum = 0;
#pragma unroll 8
    for (int64_t split = 0; split < batch.split_count; split++)
        sum += entry[split * batch.tile_count * batch.count_tile_entries()];
    batch.product.total[index] += sum;
}

} // namespace

#endif
