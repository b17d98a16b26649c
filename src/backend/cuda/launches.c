/* The launches that make up a pass.
 *
 * A binary model of moderate width takes one fused kernel, which also forms a narrow Gram matrix.
 * Everything else goes a chunk of rows at a time: the chunk is packed into a standardised float64
 * panel, and cuBLAS multiplies that by the coefficients, by the residuals, or by itself. */
#include "backend/class_pairs.h"
#include "backend/cuda/pass_context.h"

constexpr int64_t MAX_CHUNK_BYTES = 1 << 30;
/* A chunk takes at most one in so many parts of the memory budget, which leaves 10% of the memory
 * free. */
constexpr int64_t CHUNKS_PER_BUDGET = 16;

/* The rows of a sample. */
typedef struct {
    int64_t *starts; /* null: all rows */
    const int64_t *device_starts;
    int64_t count, row_count;
} run_list;

typedef struct {
    const of_pass_context *pass;
    const of_upload *upload;
    of_gpu_job job;
    run_list visited_runs, gram_runs;
    int64_t chunk_rows;
    bool is_fused, is_gram_fused;

    char *workspace; /* null while its size is being measured */
    int64_t used_bytes, cleared_offset;
    const double *axes;
    double *results;
} launch_plan;

/* Lists one in `gram_stride` of the runs of the request's sample: the same as on the CPU. */
static run_list list_runs(const of_pass_context *pass, int64_t gram_stride)
{
    const int64_t row_count = pass->backend->row_count,
                  stride = of_max(1, pass->request->sample.stride), run_length = pass->run_length;
    if (stride * gram_stride == 1) return (run_list){.row_count = row_count};
    const int64_t max_count = of_ceil_div(row_count, run_length * stride * gram_stride);
    run_list list = {.starts = OF_NEW(pass->pool, int64_t, max_count)};
    for (int64_t k = 0; list.starts && k < max_count; k++) {
        const int64_t start =
            run_length * of_get_sampled_run(0, of_get_sampled_run(0, k, gram_stride), stride);
        if (start >= row_count) break;
        list.starts[list.count++] = start;
        list.row_count += of_min(run_length, row_count - start);
    }
    return list;
}

/* Returns the next `bytes` of the workspace, or null if that is 0 or there is no workspace yet. */
static void *reserve_bytes(launch_plan *plan, int64_t bytes)
{
    void *address = plan->workspace && bytes > 0 ? plan->workspace + plan->used_bytes : nullptr;
    plan->used_bytes += of_round_up(bytes, 256);
    return address;
}

static void reserve_matrix(launch_plan *plan, of_gpu_matrix *matrix, bool is_needed)
{
    const int64_t row_count = is_needed ? plan->chunk_rows + OF_GPU_MAX_SPLITS : 0;
    matrix->values = reserve_bytes(plan, 8 * row_count * matrix->stride);
}

/* Queues a copy of `values`, which may be null, to the workspace, and returns its address. */
static const void *upload_array(launch_plan *plan, const void *values, int64_t bytes)
{
    void *address = values ? reserve_bytes(plan, bytes) : nullptr;
    if (address)
        plan->upload->ops->queue_copy(plan->upload->gpu,
                                      (of_gpu_copy){address, values, bytes, 1, 0, 0});
    return address;
}

/* Partitions the workspace, and uploads the inputs into it. */
static void lay_out_workspace(launch_plan *plan)
{
    const of_pass_context *pass = plan->pass;
    of_gpu_job *job = &plan->job;
    const int64_t stride = job->panel.stride, size = job->panel.column_count,
                  block_count = plan->upload->ops->get_max_blocks(plan->upload->gpu);
    const bool has_panel_gram = pass->weighting_count > 0 && !plan->is_gram_fused;
    plan->used_bytes = 0;
    job->scale = upload_array(plan, pass->inputs, 8 * (2 + job->products.stride) * stride);
    job->shift = job->scale ? job->scale + stride : nullptr;
    job->vectors =
        job->scale && pass->request->kind != OF_PASS_MOMENTS ? job->scale + 2 * stride : nullptr;
    job->excluded = upload_array(plan, pass->mask->bits,
                                 of_count_mask_bytes(pass->mask, pass->backend->row_count));
    plan->axes =
        upload_array(plan, pass->hessian.axes, 8 * pass->hessian.axis_count * job->class_count);
    plan->visited_runs.device_starts =
        upload_array(plan, plan->visited_runs.starts, 8 * plan->visited_runs.count);
    plan->gram_runs.device_starts =
        upload_array(plan, plan->gram_runs.starts, 8 * plan->gram_runs.count);
    reserve_matrix(plan, &job->panel, has_panel_gram || !plan->is_fused);
    reserve_matrix(plan, &job->products, !plan->is_fused);
    job->root_weights = reserve_bytes(plan, has_panel_gram ? 8 * plan->chunk_rows : 0);
    job->is_live = reserve_bytes(plan, has_panel_gram ? plan->chunk_rows : 0);

    plan->cleared_offset = plan->used_bytes; /* cuBLAS reads the padding of these three matrices */
    reserve_matrix(plan, &job->residuals, !plan->is_fused);
    reserve_matrix(plan, &job->curvatures,
                   !plan->is_fused && (pass->moments_offset || !job->class_count));
    reserve_matrix(plan, &job->probabilities, has_panel_gram || pass->pairs_offset);
    job->block_sum_count = OF_GPU_GRADIENT + (plan->is_fused ? job->column_count + 1 : 0);
    job->block_sums = reserve_bytes(plan, 8 * block_count * job->block_sum_count);
    job->block_matrices =
        reserve_bytes(plan, plan->is_gram_fused ? 8 * block_count * size * size : 0);
    plan->results = reserve_bytes(plan, 8 * of_get_matrix_offset(pass, pass->weighting_count));
}

/* Enlarges `buffer` if necessary, partitions it, and clears the sums. */
static oddsfit_status prepare_workspace(launch_plan *plan, of_device_buffer *buffer)
{
    const of_gpu_ops *ops = plan->upload->ops;
    lay_out_workspace(plan);
    if (plan->used_bytes > buffer->byte_count) {
        ops->free_memory(plan->upload->gpu, buffer->memory);
        buffer->memory = ops->allocate_memory(plan->upload->gpu, plan->used_bytes);
        buffer->byte_count = buffer->memory ? plan->used_bytes : 0;
    }
    if (!(plan->workspace = buffer->memory)) return of_wait_for_device(plan->upload);
    lay_out_workspace(plan);
    ops->clear_memory(plan->upload->gpu, plan->workspace + plan->cleared_offset,
                      plan->used_bytes - plan->cleared_offset);
    return ODDSFIT_OK;
}

/* Chooses between the fused kernel and panels, and the number of rows in a panel. */
static void choose_route(launch_plan *plan)
{
    const of_pass_context *pass = plan->pass;
    const of_gpu_job *job = &plan->job;
    plan->is_fused = !job->class_count && !job->root_column_count && !job->substitute_count &&
                     !pass->moments_offset && job->column_count <= OF_GPU_MAX_FUSED_COLUMNS;
    plan->is_gram_fused = plan->is_fused && pass->weighting_count > 0 &&
                          job->panel.column_count <= OF_GPU_MAX_FUSED_GRAM_SIZE;
    const int64_t row_bytes =
        8 * (job->panel.stride + job->products.stride + 3 * job->residuals.stride);
    const int64_t bytes = of_min(MAX_CHUNK_BYTES, plan->upload->memory_budget / CHUNKS_PER_BUDGET);
    plan->chunk_rows = of_round_up(of_max(1, of_min(plan->upload->capacity, bytes / row_bytes)),
                                   OF_GPU_CHUNK_ALIGNMENT);
}

/* Selects the runs that overlap the rows on the device. */
static of_gpu_selection select_rows(const launch_plan *plan, const run_list *list)
{
    const of_gpu_rows *rows = &plan->job.rows;
    if (!list->starts)
        return (of_gpu_selection){.first = rows->first, .count = rows->end - rows->first};
    int64_t first = 0, end = list->count;
    while (first < end && list->starts[first] + plan->pass->run_length <= rows->first) first++;
    while (first < end && list->starts[end - 1] >= rows->end) end--;
    return (of_gpu_selection){list->device_starts, plan->pass->run_length,
                              first * plan->pass->run_length,
                              (end - first) * plan->pass->run_length};
}

/* Sets the job to the weighting `index`: an axis, or the class pair with that index. */
static void select_weighting(const launch_plan *plan, int64_t index, of_gpu_job *job)
{
    const of_hessian_request *request = &plan->pass->hessian;
    int64_t second_class = 1;
    while (of_get_pair_index(0, second_class + 1) <= index) second_class++;
    job->weighting = (of_gpu_weighting){
        .axis = plan->axes ? plan->axes + index * job->class_count : nullptr,
        .first_class = index - of_get_pair_index(0, second_class),
        .second_class = second_class,
        .is_unweighted = request->weighting == OF_UNWEIGHTED_GRAM,
        .damping = request->damping,
        .substitute_index = plan->pass->substitute_index + index * job->substitute_count};
    job->max_magnitudes = plan->results + of_get_matrix_offset(plan->pass, index);
}

/* Adds left' right to the results from `result_offset` on. */
static void add_product(const launch_plan *plan, const of_gpu_job *job, of_gpu_matrix left,
                        of_gpu_matrix right, int64_t result_offset)
{
    plan->upload->ops->add_product(plan->upload->gpu,
                                   (of_gpu_product){left, right, job->selection.count,
                                                    .total = plan->results + result_offset});
}

/* Adds the gradient and, if requested, the moments of the packed chunk. */
static void add_panel_sums(const launch_plan *plan, const of_gpu_job *job)
{
    const of_pass_context *pass = plan->pass;
    const of_gpu_matrix design = {job->panel.values, job->column_count + 1, job->panel.stride};
    if (job->vectors) add_product(plan, job, design, job->residuals, OF_GPU_GRADIENT);
    if (!pass->moments_offset) return;
    add_product(plan, job, design, job->curvatures, pass->moments_offset);
    plan->upload->ops->pack_panel(plan->upload->gpu, job, OF_GPU_SQUARED);
    add_product(plan, job, design, job->curvatures,
                pass->moments_offset + job->predictor_count * design.column_count);
}

/* Packs the chunk again for each weighting, and adds its Gram matrix. */
static void add_panel_grams(const launch_plan *plan, of_gpu_job *job)
{
    const of_gpu_ops *ops = plan->upload->ops;
    of_gpu *gpu = plan->upload->gpu;
    const bool is_float32 = plan->pass->hessian.precision == OF_TF32_PRODUCTS;
    for (int64_t index = 0; index < plan->pass->weighting_count; index++) {
        select_weighting(plan, index, job);
        if (!plan->is_fused) ops->compute_weights(gpu, job);
        ops->pack_panel(gpu, job, is_float32 ? OF_GPU_WEIGHTED_FLOAT32 : OF_GPU_WEIGHTED);
        ops->add_product(gpu,
                         (of_gpu_product){job->panel, job->panel, job->selection.count, is_float32,
                                          job->max_magnitudes + job->panel.column_count});
    }
}

/* The class pairs come from the rows of the Gram matrices, or else from those of the diagonal. */
static void process_chunk(const launch_plan *plan, of_gpu_job job, bool with_sums, bool with_grams)
{
    const of_pass_context *pass = plan->pass;
    const of_gpu_ops *ops = plan->upload->ops;
    of_gpu *gpu = plan->upload->gpu;
    if (!with_sums) job.block_sums = nullptr;
    if (with_grams) select_weighting(plan, 0, &job);
    if (!with_grams) job.block_matrices = job.root_weights = nullptr;
    if (plan->is_fused) {
        ops->run_binary_pass(gpu, &job);
    } else {
        ops->pack_panel(gpu, &job, OF_GPU_PLAIN);
        if (job.vectors) ops->multiply_panel(gpu, &job);
        ops->apply_link(gpu, &job);
        if (with_sums) add_panel_sums(plan, &job);
    }
    if (pass->pairs_offset && (with_grams || pass->moments_offset))
        add_product(plan, &job, job.probabilities, job.probabilities, pass->pairs_offset);
    if (with_grams && !plan->is_gram_fused) add_panel_grams(plan, &job);
}

/* Processes the listed runs that are on the device, in chunks if they need a panel. */
static oddsfit_status process_runs(const launch_plan *plan, const run_list *list, bool with_sums,
                                   bool with_grams)
{
    of_gpu_job job = plan->job;
    job.selection = select_rows(plan, list);
    const int64_t end = job.selection.first + job.selection.count;
    const bool is_chunked = !plan->is_fused || (with_grams && !plan->is_gram_fused);
    for (; job.selection.first < end; job.selection.first += job.selection.count) {
        if (is_chunked) job.selection.count = of_min(plan->chunk_rows, end - job.selection.first);
        process_chunk(plan, job, with_sums, with_grams);
        OF_TRY(of_check_cancellation(plan->upload->task));
    }
    return ODDSFIT_OK;
}

/* Processes all rows: at once, or one upload after another if they are streamed. */
static oddsfit_status process_rows(launch_plan *plan)
{
    const of_pass_context *pass = plan->pass;
    const bool has_grams = pass->weighting_count > 0, is_sampled = pass->hessian.sample_stride > 1;
    while (plan->job.rows.end < pass->backend->row_count) {
        plan->job.rows = of_get_device_rows(plan->upload, plan->job.rows.end);
        OF_TRY(process_runs(plan, &plan->visited_runs, true, has_grams && !is_sampled));
        if (has_grams && is_sampled) OF_TRY(process_runs(plan, &plan->gram_runs, false, true));
    }
    return ODDSFIT_OK;
}

/* Results that fit a staging buffer are read from it, which saves a copy. */
static void download_results(const launch_plan *plan, of_pass_context *pass)
{
    const of_gpu_ops *ops = plan->upload->ops;
    of_gpu *gpu = plan->upload->gpu;
    const int64_t size = plan->job.panel.column_count,
                  bytes = 8 * of_get_matrix_offset(pass, pass->weighting_count);
    ops->reduce_blocks(gpu, plan->job.block_sums, plan->job.block_sum_count, OF_GPU_LOSS,
                       plan->results);
    if (plan->is_gram_fused)
        ops->reduce_blocks(gpu, plan->job.block_matrices, size * size, 0,
                           plan->results + of_get_matrix_offset(pass, 0) + size);
    pass->results = bytes <= OF_STAGING_BYTES ? ops->acquire_staging(gpu, bytes)
                                              : of_allocate_bulk(pass->pool, bytes);
    if (pass->results)
        ops->queue_copy(gpu, (of_gpu_copy){pass->results, plan->results, bytes, 1, 0, 0});
}

oddsfit_status of_launch_pass(of_pass_context *pass)
{
    oddsfit_error *error = pass->upload->task->error;
    launch_plan plan = {
        .pass = pass, .upload = pass->upload, .job = pass->job, .visited_runs = list_runs(pass, 1)};
    plan.gram_runs = pass->hessian.sample_stride > 1
                         ? list_runs(pass, pass->hessian.sample_stride)
                         : (run_list){.row_count = plan.visited_runs.row_count};
    if (pass->pool->has_failed) return of_fail_no_memory(error);
    choose_route(&plan);
    OF_TRY(prepare_workspace(&plan, pass->workspace));
    const oddsfit_status status = process_rows(&plan);
    download_results(&plan, pass);
    pass->visited_row_count = plan.visited_runs.row_count;
    pass->gram_row_count = plan.gram_runs.row_count;
    OF_TRY(of_wait_for_device(plan.upload));
    return pass->pool->has_failed ? of_fail_no_memory(error) : status;
}
