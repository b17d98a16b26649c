/* device_ops.h on CUDA: the kernel launches and the cuBLAS calls. */
#include "backend/cuda/binary_pass.cuh"
#include "backend/cuda/context.cuh"
#include "backend/cuda/panel.cuh"

namespace
{

constexpr int BLOCKS_PER_PROCESSOR = 4;
constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10; /* a kernel must opt in to more */

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

int64_t get_max_blocks(const of_gpu *gpu)
{
    return static_cast<int64_t>(gpu->processor_count) * BLOCKS_PER_PROCESSOR;
}

template <typename... parameters, typename... arguments>
void launch_kernel(of_gpu *gpu, void (*kernel)(parameters...), int64_t block_count,
                   size_t shared_bytes, arguments... values)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = {static_cast<unsigned>(block_count), 1, 1};
    config.blockDim = {BLOCK_THREADS, 1, 1};
    config.dynamicSmemBytes = shared_bytes;
    config.stream = gpu->stream;
    if (shared_bytes > DEFAULT_SHARED_BYTES)
        gpu->call_checked([&] {
            return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        static_cast<int>(shared_bytes));
        });
    gpu->call_checked([&] { return cudaLaunchKernelEx(&config, kernel, values...); });
}

/* Launches the instance with the fewest column lanes that cover the columns. */
template <typename number, bool HAS_GRAM, int COLUMN_LANES = THREAD_ROWS>
void launch_binary_pass(of_gpu *gpu, const of_gpu_job &job)
{
    using pass = binary_pass<number, COLUMN_LANES, HAS_GRAM>;
    if constexpr (pass::TILE_COLUMNS <
                  (HAS_GRAM ? OF_GPU_MAX_FUSED_GRAM_SIZE : OF_GPU_MAX_FUSED_COLUMNS)) {
        if (job.column_count + HAS_GRAM > pass::TILE_COLUMNS)
            return launch_binary_pass<number, HAS_GRAM, 2 * COLUMN_LANES>(gpu, job);
    }
    int row_step = is_row_major(job) ? 1 : pass::ROW_LANES;
    while (job.selection.run_starts && job.selection.run_length / THREAD_ROWS % row_step)
        row_step /= 2;
    const int resident_blocks = gpu->processor_count * (HAS_GRAM ? 1 : 2);
    launch_kernel(
        gpu, binary_pass_kernel<number, COLUMN_LANES, HAS_GRAM>,
        std::min<int64_t>(resident_blocks, divide_up(job.selection.count, pass::TILE_ROWS)),
        sizeof(typename pass::shared_tile), job, row_step);
}

void run_binary_pass(of_gpu *gpu, const of_gpu_job *job)
{
    const decltype(&launch_binary_pass<double, false>) launchers[2][2] = {
        {launch_binary_pass<double, false>, launch_binary_pass<double, true>},
        {launch_binary_pass<float, false>, launch_binary_pass<float, true>}};
    launchers[job->rows.is_float32][job->block_matrices != nullptr](gpu, *job);
}

template <typename number>
void launch_packing(of_gpu *gpu, const of_gpu_job &job, of_gpu_packing packing)
{
    const decltype(&pack_kernel<number, OF_GPU_PLAIN>) kernels[] = {
        pack_kernel<number, OF_GPU_PLAIN>, pack_kernel<number, OF_GPU_SQUARED>,
        pack_kernel<number, OF_GPU_WEIGHTED>, pack_kernel<number, OF_GPU_WEIGHTED_FLOAT32>};
    const int64_t strip_count = divide_up(job.panel.stride, WARP_THREADS),
                  group_count =
                      std::clamp<int64_t>(get_max_blocks(gpu) / strip_count, 1,
                                          divide_up(job.selection.count, PACK_BLOCK_ROWS));
    launch_kernel(gpu, kernels[packing], strip_count * group_count, 0, job,
                  static_cast<unsigned>(strip_count));
}

void pack_panel(of_gpu *gpu, const of_gpu_job *job, of_gpu_packing packing)
{
    (job->rows.is_float32 ? launch_packing<float> : launch_packing<double>)(gpu, *job, packing);
}

/* Each row gets a lane for every few of its `value_count` values, up to a warp. */
void launch_on_rows(of_gpu *gpu, void (*kernel)(of_gpu_job, int), const of_gpu_job &job,
                    int64_t value_count)
{
    int lane_count = 1;
    while (lane_count < WARP_THREADS && lane_count < value_count / 8) lane_count *= 2;
    const int64_t block_count = divide_up(job.selection.count * lane_count, BLOCK_THREADS);
    launch_kernel(gpu, kernel, std::min(get_max_blocks(gpu), block_count),
                  BLOCK_WARPS * sizeof(double), job, lane_count);
}

void apply_link(of_gpu *gpu, const of_gpu_job *job)
{
    launch_on_rows(gpu, link_kernel, *job, std::max(job->class_count, job->root_column_count));
}

void compute_weights(of_gpu *gpu, const of_gpu_job *job)
{
    launch_on_rows(gpu, weight_kernel, *job, job->weighting.axis ? job->class_count : 1);
}

void reduce_blocks(of_gpu *gpu, const double *arrays, int64_t length, int64_t maximum_count,
                   double *total)
{
    launch_kernel(gpu, reduce_arrays_kernel, divide_up(length, BLOCK_WARPS), 0, arrays,
                  get_max_blocks(gpu), length, maximum_count, total);
}

void init_blas(of_gpu *gpu)
{
    if (gpu->blas) return;
    gpu->call_checked([&] { return cublasCreate(&gpu->blas); });
    gpu->call_checked([&] { return cublasSetStream(gpu->blas, gpu->stream); });
}

/* To cuBLAS, which is column-major, a row-major matrix is its transpose. */
void multiply_panel(of_gpu *gpu, const of_gpu_job *job)
{
    const double one = 1, zero = 0;
    const int vector_count = static_cast<int>(job->products.stride),
              stride = static_cast<int>(job->panel.stride);
    init_blas(gpu);
    gpu->call_checked([&] {
        return cublasDgemm(gpu->blas, CUBLAS_OP_T, CUBLAS_OP_N, vector_count,
                           static_cast<int>(job->selection.count),
                           static_cast<int>(divide_up(job->column_count + 1, 8) * 8), &one,
                           job->vectors, stride, job->panel.values, stride, &zero,
                           job->products.values, vector_count);
    });
}

/* Returns the split count that wastes the least of the last wave of 128 x 128 thread blocks. */
int choose_split_count(const of_gpu *gpu, const product_batch &batch)
{
    constexpr int64_t min_split_rows = 64, max_waves = 3;
    const int64_t block_count =
        batch.tile_count * divide_up(batch.tile_rows, 128) * divide_up(batch.tile_columns, 128);
    const int64_t stride = std::max(batch.product.left.stride, batch.product.right.stride);
    return static_cast<int>(std::clamp<int64_t>(
        std::min({max_waves * gpu->processor_count / block_count,
                  batch.product.row_count / min_split_rows, INT32_MAX / stride}),
        1, OF_GPU_MAX_SPLITS));
}

product_batch plan_batch(of_gpu *gpu, const of_gpu_product &product)
{
    product_batch batch = {product,
                           static_cast<int>(divide_up(product.left.column_count, 2) * 2),
                           static_cast<int>(divide_up(product.right.column_count, 2) * 2),
                           1,
                           1,
                           nullptr,
                           nullptr};
    if (product.left.values == product.right.values) {
        const int64_t size = of_get_gram_tile_size(product.left.column_count),
                      side = divide_up(product.left.column_count, size);
        batch.tile_rows = batch.tile_columns = static_cast<int>(size);
        batch.tile_count = static_cast<int>(side * (side + 1) / 2);
    }
    batch.split_count = choose_split_count(gpu, batch);
    const int64_t result_bytes = 8 * batch.count_members() * batch.count_tile_entries(),
                  bytes = result_bytes + batch.count_members() * 3 * 8;
    if (bytes > gpu->batch_bytes) {
        free_memory(gpu, gpu->batch_memory);
        gpu->batch_memory = allocate_memory(gpu, gpu->batch_bytes = bytes);
    }
    if (gpu->error.message) return batch;
    batch.results = static_cast<char *>(gpu->batch_memory);
    batch.addresses = reinterpret_cast<void **>(batch.results + result_bytes);
    return batch;
}

template <typename number> void multiply_batch(of_gpu *gpu, const product_batch &batch)
{
    const of_gpu_product &product = batch.product;
    const number one = 1, zero = 0;
    const cudaDataType type = product.is_float32 ? CUDA_R_32F : CUDA_R_64F;
    const int count = static_cast<int>(batch.count_members());
    void **left = batch.addresses, **right = left + count, **results = right + count;
    gpu->call_checked([&] {
        return cublasGemmBatchedEx(
            gpu->blas, CUBLAS_OP_N, CUBLAS_OP_T, batch.tile_rows, batch.tile_columns,
            static_cast<int>(divide_up(product.row_count, batch.split_count)), &one, left, type,
            static_cast<int>(product.left.stride * batch.split_count), right, type,
            static_cast<int>(product.right.stride * batch.split_count), &zero, results, type,
            batch.tile_rows, count,
            product.is_float32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_64F,
            CUBLAS_GEMM_DEFAULT);
    });
    launch_kernel(gpu, sum_batch_kernel<number>,
                  divide_up(product.left.column_count * product.right.column_count, BLOCK_THREADS),
                  0, batch);
}

/* Rows of zeros after the operands give every split the same number of rows. */
void add_product(of_gpu *gpu, of_gpu_product product)
{
    init_blas(gpu);
    const product_batch batch = plan_batch(gpu, product);
    if (gpu->error.message) return;
    const int64_t padding_rows =
        divide_up(product.row_count, batch.split_count) * batch.split_count - product.row_count;
    for (const of_gpu_matrix &operand : {product.left, product.right}) {
        const int64_t row_bytes = operand.stride * batch.get_element_size();
        clear_memory(gpu, reinterpret_cast<char *>(operand.values) + product.row_count * row_bytes,
                     padding_rows * row_bytes);
    }
    launch_kernel(gpu, list_batch_kernel, divide_up(batch.count_members(), BLOCK_THREADS), 0,
                  batch);
    (product.is_float32 ? multiply_batch<float> : multiply_batch<double>)(gpu, batch);
}

} // namespace

const of_gpu_ops *of_get_gpu_ops(void)
{
    static const of_gpu_ops ops = {
        check_driver,       find_device,    download_bytes,  open_context,    close_context,
        synchronize_stream, get_free_bytes, allocate_memory, free_memory,     clear_memory,
        acquire_staging,    queue_copy,     get_max_blocks,  run_binary_pass, pack_panel,
        multiply_panel,     apply_link,     compute_weights, add_product,     reduce_blocks};
    return &ops;
}
