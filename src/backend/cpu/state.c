/* Allocates and frees the state of the CPU back end, and chooses its block size and threads. */
#include "backend/cpu/state.h"

#include "backend/cost_model.h"
#include "backend/standardisation.h"

/* A row-major block and the two that are being prefetched fit the first-level cache. */
constexpr int64_t ROW_MAJOR_BLOCK_BYTES = 8 << 10;
constexpr int64_t COLUMN_MAJOR_BLOCK_BYTES = 256 << 10;
constexpr int64_t MIN_COLUMN_MAJOR_BLOCK_ROWS = 128;
/* From this size of a workspace on, each thread allocates and zeroes its own. */
constexpr int64_t MIN_PARALLEL_ALLOCATION_BYTES = 128 << 10;
constexpr int64_t MIN_THREAD_WORK = 100'000; // values read

of_cpu *of_allocate_cpu(const of_backend_ops *ops, const of_task *task)
{
    of_pool pool = {};
    of_cpu *cpu = OF_NEW(&pool, of_cpu, 1);
    if (cpu) *cpu = (of_cpu){.base.ops = ops, .pool = pool, .task = task};
    return cpu;
}

static void init_workspace(const of_cpu *cpu, of_cpu_workspace *workspace)
{
    of_pool *pool = &workspace->pool;
    const of_source *source = cpu->source;
    double **const class_vectors[] = {&workspace->eta, &workspace->residual, &workspace->scratch,
                                      &workspace->probability};
    double **const row_vectors[] = {&workspace->curvature, &workspace->masked_weights,
                                    &workspace->root_weights, &workspace->is_live,
                                    &workspace->half_skew};
    const int64_t row_length = source->max_block_rows + OF_ROW_GROUP,
                  class_length = of_max(row_length, source->class_count * OF_VECTOR_STRIDE);
    double *next = OF_NEW(pool, double, 4 * class_length + 5 * row_length);
    for (int k = 0; next && k < 4; k++, next += class_length) *class_vectors[k] = next;
    for (int k = 0; next && k < 5; k++, next += row_length) *row_vectors[k] = next;
    workspace->source_scratch = OF_NEW(pool, char, source->scratch_bytes);
    workspace->sums.gradient =
        of_create_gradient_accumulator(&cpu->layout.columns, cpu->base.predictor_count, pool);
}

static int count_allocating_threads(const of_cpu *cpu)
{
    const int64_t byte_count = cpu->source->scratch_bytes + 8 * cpu->base.coefficient_count;
    return byte_count >= MIN_PARALLEL_ALLOCATION_BYTES ? cpu->workspace_count : 1;
}

/* Returns false if memory runs out. */
static bool init_workspaces(const of_cpu *cpu)
{
    bool has_failed = false;
#pragma omp parallel for reduction(| : has_failed)                                                 \
    num_threads(of_get_team_size(count_allocating_threads(cpu)))
    for (int k = 0; k < cpu->workspace_count; k++) {
        init_workspace(cpu, &cpu->workspaces[k]);
        has_failed |= cpu->workspaces[k].pool.has_failed;
    }
    return !has_failed;
}

/* Column-major data streams best in long blocks, while row-major data is contiguous in a block of
 * any length. */
static int64_t choose_cached_block_rows(const of_source *source)
{
    if (source->class_count) return of_choose_multivector_block_rows(source, source->class_count);
    const int64_t sparse_bytes = 12 * source->entry_count / of_max(1, source->row_count);
    const int64_t row_bytes =
        of_max(1, source->dense_count) * of_get_element_size(source->is_float32) + sparse_bytes;
    const int64_t max_bytes =
                      source->is_row_major ? ROW_MAJOR_BLOCK_BYTES : COLUMN_MAJOR_BLOCK_BYTES,
                  min_rows = source->is_row_major ? OF_ROW_GROUP : MIN_COLUMN_MAJOR_BLOCK_ROWS;
    int64_t row_count = OF_BLOCK_ROWS;
    while (row_count * row_bytes > max_bytes && row_count > min_rows) row_count /= 2;
    return row_count;
}

/* Each thread also clears and merges its own gradient, and must have more work than that. */
int of_choose_thread_count(const of_cpu *cpu, of_row_sample sample, double relative_cost)
{
    const int64_t min_work = of_max(MIN_THREAD_WORK, 2 * cpu->base.coefficient_count);
    const int64_t work =
        cpu->source->row_count / of_max(1, sample.stride) * of_estimate_pass_row_work(cpu->source);
    return (int)of_min(
        cpu->workspace_count,
        of_count_task_parts(cpu->task, (int64_t)((double)work * relative_cost), min_work));
}

oddsfit_status of_init_cpu(of_cpu *cpu, const of_source *source, const of_family *family)
{
    of_block_layout *layout = &cpu->layout;
    cpu->base = of_describe_backend(cpu->base.ops, source, family);
    cpu->source = source;
    if (source->largest_factor.column_count > 0 && !source->class_count) {
        const int64_t first = source->coded_column[source->largest_factor.first_coded];
        cpu->base.diagonal_block = (of_range){first, first + source->largest_factor.column_count};
    }
    cpu->mask.bits_per_row = of_max(1, source->class_count);
    layout->block_rows = choose_cached_block_rows(source);
    layout->run_length = of_max(layout->block_rows, OF_PANEL_ROWS);
    OF_TRY(of_init_column_layout(&layout->columns, source, &cpu->pool, cpu->task->error));
    cpu->theta = of_create_packed_vectors(&layout->columns, cpu->base.predictor_count, &cpu->pool);
    cpu->direction =
        of_create_packed_vectors(&layout->columns, cpu->base.predictor_count, &cpu->pool);
    /* The first count bounds the second, which is that of the most expensive pass. */
    cpu->workspace_count = of_count_task_parts(cpu->task, source->row_count, OF_MIN_THREAD_ROWS);
    cpu->workspace_count =
        of_choose_thread_count(cpu, (of_row_sample){}, of_get_hessian_pass_cost(cpu));
    cpu->workspaces = OF_NEW(&cpu->pool, of_cpu_workspace, cpu->workspace_count);
    if (cpu->pool.has_failed || !init_workspaces(cpu)) return of_fail_no_memory(cpu->task->error);
    return ODDSFIT_OK;
}

oddsfit_status of_standardise_cpu(of_cpu *cpu, of_standardisation standardisation,
                                  const int64_t *columns)
{
    const of_source *source = cpu->source;
    of_block_layout *layout = &cpu->layout;
    of_set_standardisation(&cpu->base, standardisation, columns, &cpu->pool);
    layout->median = OF_NEW(&cpu->pool, double, layout->columns.slot_count);
    if (cpu->pool.has_failed) return of_fail_no_memory(cpu->task->error);
    for (int64_t j = 0; j < source->dense_count; j++) {
        const int64_t slot = layout->columns.slot[j], column = source->dense_column[j];
        layout->columns.centre[slot] = cpu->base.centre[column];
        layout->columns.scale[slot] = cpu->base.scale[column];
        layout->median[slot] = cpu->base.median[column];
    }
    return ODDSFIT_OK;
}

oddsfit_status of_store_parent_columns(of_cpu *cpu, const int64_t *columns, int64_t count)
{
    if (!cpu->derived.store) {
        of_pool pool = {};
        if (!(cpu->derived.store = OF_NEW(&pool, of_store, 1)))
            return of_fail_no_memory(cpu->task->error);
        cpu->derived.store->pool = pool;
    }
    return of_fill_store(cpu->derived.store, cpu->derived.parent->source,
                         (of_store_selection){.columns = columns, .column_count = count},
                         cpu->task);
}

void of_destroy_cpu(of_backend *backend)
{
    of_cpu *cpu = (of_cpu *)backend;
    if (cpu->derived.store) of_free_store(cpu->derived.store);
    for (int k = 0; cpu->workspaces && k < cpu->workspace_count; k++)
        of_free_pool(&cpu->workspaces[k].pool);
    of_free_pool(&cpu->pool);
}
