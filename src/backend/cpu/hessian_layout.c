/* Prepares a Hessian accumulator: the position of each column's sums, the number of copies of the
 * sums, and the partition of each thread's buffer. */
#include "backend/class_pairs.h"
#include "backend/cpu/hessian.h"

#include <string.h>

constexpr int64_t MIN_COPY_BUDGET = 1 << 27;    // doubles, for all copies of the sums
constexpr int64_t MIN_CLEARED_LENGTH = 1 << 15; // doubles, for each further thread

/* The intercept keeps the zero-initialised position, which is the constant's. */
static void assign_positions(const of_hessian_accumulator *accumulator)
{
    const of_cpu *cpu = accumulator->cpu;
    const of_source *source = cpu->source;
    const of_basis_change *basis = &accumulator->request.hessian.basis;
    of_column_position *original = accumulator->original_positions;
    for (int64_t j = 0; j < source->dense_count; j++)
        original[source->dense_column[j]] =
            (of_column_position){OF_DENSE_COLUMN, cpu->layout.columns.slot[j]};
    for (int64_t j = 0; j < source->coded_count; j++)
        original[source->coded_column[j]] = (of_column_position){OF_SPARSE_COLUMN, j};
    for (int64_t k = 0; k < cpu->base.predictor_count; k++)
        memcpy(accumulator->positions + k * source->column_count, original,
               (size_t)source->column_count * sizeof *original);
    for (int64_t k = 0; k < basis->count; k++)
        accumulator->positions[basis->columns[k]] =
            (of_column_position){OF_DENSE_COLUMN, cpu->layout.columns.slot_count + k};
}

/* Copies each row of the inverse root to the position of its column. */
static void arrange_root_rows(const of_hessian_accumulator *accumulator)
{
    const int64_t p = accumulator->cpu->source->column_count;
    for (int64_t j = 0; j < p; j++) {
        const of_column_position position = accumulator->positions[j];
        const int64_t index =
            position.kind == OF_CONSTANT_COLUMN ? accumulator->sparse_count : position.index;
        double *rows = position.kind == OF_DENSE_COLUMN ? accumulator->root_dense_rows
                                                        : accumulator->root_sparse_rows;
        double *row = rows + index * accumulator->root_row_length;
        for (int64_t k = j; k < p; k++) row[k] = accumulator->request.inverse_root[j + k * p];
    }
}

/* Packs the combination of substitute column `k` for each weighting. `difference` is scratch. */
static void pack_substitute(const of_hessian_accumulator *accumulator, int64_t k,
                            double *difference)
{
    const of_cpu *cpu = accumulator->cpu;
    const of_basis_change *basis = &accumulator->request.hessian.basis;
    if (!cpu->base.class_count)
        of_pack_coefficients(&accumulator->substitutes[k], &cpu->layout.columns,
                             basis->combinations[k]);
    for (int64_t b = 1; b < cpu->base.class_count; b++) {
        for (int64_t a = 0; a < b; a++) {
            of_subtract_class_coefficients(&cpu->base, basis->combinations[k], a, b, difference);
            of_pack_coefficients(
                &accumulator->substitutes[of_get_pair_index(a, b) * basis->count + k],
                &cpu->layout.columns, difference);
        }
    }
}

/* A bump allocator over a thread's buffer. Without a buffer, it only measures the length. */
typedef struct {
    double *buffer;
    int64_t used_length;
} buffer_cursor;

/* Returns the next `length` doubles, which start on a cache line. */
static double *take_array(buffer_cursor *cursor, int64_t length)
{
    double *array = cursor->buffer ? cursor->buffer + cursor->used_length : nullptr;
    cursor->used_length += of_round_up(length, 8);
    return array;
}

static of_hessian_sums take_sums(const of_hessian_accumulator *accumulator, buffer_cursor *cursor)
{
    const int64_t slot_count = accumulator->slot_count, sparse_count = accumulator->sparse_count;
    of_hessian_sums sums = {};
    sums.dense_max_magnitudes = take_array(cursor, slot_count);
    sums.sparse_max_magnitudes = take_array(cursor, sparse_count);
    sums.constant_dense = take_array(cursor, slot_count);
    sums.constant_sparse = take_array(cursor, sparse_count);
    if (!accumulator->request.forms_matrix) return sums;
    sums.dense_dense = take_array(cursor, slot_count * accumulator->dense_stride);
    sums.sparse_dense = take_array(cursor, sparse_count * slot_count);
    sums.sparse_sparse = take_array(cursor, sparse_count * accumulator->sparse_stride);
    return sums;
}

/* Partitions `buffer` into the thread's arrays and, if `owns_copy`, a copy of the sums. Returns the
 * length that this needs; `buffer` may be nullptr to get only that. */
static int64_t partition_buffer(const of_hessian_accumulator *accumulator, bool owns_copy,
                                double *buffer, of_hessian_workspace *workspace)
{
    const of_cpu *cpu = accumulator->cpu;
    const of_hessian_request *request = &accumulator->request.hessian;
    const int64_t lane_count = cpu->layout.columns.kernels->lane_count,
                  panel_bytes = accumulator->slot_count / lane_count * OF_PANEL_BYTES(lane_count);
    buffer_cursor cursor = {.buffer = buffer};
    workspace->panels =
        (of_panels){.values = take_array(&cursor, panel_bytes / (int64_t)sizeof(double)),
                    .slot_count = accumulator->slot_count,
                    .is_float32 = request->precision != OF_FLOAT64_PRODUCTS};
    workspace->multipliers = take_array(&cursor, cpu->source->coded_term_count * OF_PANEL_ROWS +
                                                     accumulator->root_row_length);
    workspace->substitute_values = take_array(&cursor, request->basis.count * OF_PANEL_ROWS);
    for (int64_t w = 0; owns_copy && w < accumulator->weighting_count; w++) {
        const of_hessian_sums sums = take_sums(accumulator, &cursor);
        if (buffer) workspace->sums[w] = sums;
    }
    return cursor.used_length;
}

/* Makes the workspace's hessian_buffer at least `length` long. Returns false if memory runs out. */
static bool reserve_buffer(of_cpu *cpu, of_cpu_workspace *workspace, int64_t length)
{
    if (length <= workspace->hessian_buffer_length) return true;
    of_free_allocation(&cpu->pool, workspace->hessian_buffer);
    workspace->hessian_buffer = of_allocate_bulk(&cpu->pool, length * (int64_t)sizeof(double));
    workspace->hessian_buffer_length = workspace->hessian_buffer ? length : 0;
    return workspace->hessian_buffer != nullptr;
}

/* Returns false if memory runs out. Buffers that hold a copy of the sums are not cleared yet. */
static bool init_workspaces(of_cpu *cpu, of_hessian_accumulator *accumulator, of_pool *pool)
{
    const int thread_count = accumulator->copy_count * accumulator->threads_per_copy;
    const int64_t substitute_count = accumulator->request.hessian.basis.count,
                  weighting_count = accumulator->weighting_count;
    /* Each thread rewrites its entries for every block, so they get their own cache lines. */
    const int64_t entry_count = of_round_up(cpu->source->coded_term_count + 1, 4);
    of_hessian_sums *copies =
        OF_NEW(pool, of_hessian_sums, (accumulator->copy_count * weighting_count));
    const void **columns = OF_NEW(pool, const void *, (thread_count * substitute_count));
    of_sparse_entries *entries = OF_NEW(pool, of_sparse_entries, (thread_count * entry_count));
    accumulator->workspaces = OF_NEW(pool, of_hessian_workspace, thread_count);
    if (pool->has_failed) return false;
    for (int k = 0; k < thread_count; k++) {
        of_hessian_workspace *workspace = &accumulator->workspaces[k];
        const bool owns_copy = k < accumulator->copy_count;
        const int64_t length = partition_buffer(accumulator, owns_copy, nullptr, workspace);
        if (!reserve_buffer(cpu, &cpu->workspaces[k], length)) return false;
        double *buffer = cpu->workspaces[k].hessian_buffer;
        workspace->sums = copies + k % accumulator->copy_count * weighting_count;
        workspace->entries = entries + k * entry_count;
        workspace->substitute_columns = columns + k * substitute_count;
        partition_buffer(accumulator, owns_copy, buffer, workspace);
        if (!owns_copy) memset(buffer, 0, (size_t)length * sizeof(double));
        for (int64_t j = 0; j < substitute_count; j++)
            workspace->substitute_columns[j] = workspace->substitute_values + j * OF_PANEL_ROWS;
    }
    return true;
}

/* Sets copy_count and threads_per_copy to occupy as many of `thread_count` threads as possible,
 * with the fewest copies. Sharing a copy costs a second sweep, so it must gain a quarter more
 * threads. */
static void divide_threads(of_hessian_accumulator *accumulator, int thread_count,
                           int64_t max_copy_count)
{
    const int unshared_count = (int)of_max(1, of_min(thread_count, max_copy_count));
    accumulator->copy_count = unshared_count;
    accumulator->threads_per_copy = 1;
    int best_thread_count = unshared_count + unshared_count / 4;
    for (int copy_count = 1; copy_count <= unshared_count; copy_count++) {
        const int threads_per_copy =
            (int)of_min(thread_count / copy_count, accumulator->weighting_count);
        if (copy_count * threads_per_copy <= best_thread_count) continue;
        best_thread_count = copy_count * threads_per_copy;
        accumulator->copy_count = copy_count;
        accumulator->threads_per_copy = threads_per_copy;
    }
}

/* Returns how many copies of `length` sums fit the memory budget, have a full panel of rows each,
 * and take less time to clear and merge than the pass itself. A dense result's merge also visits
 * the entries among the largest factor's columns, which are not stored. */
static int64_t get_max_copy_count(const of_hessian_accumulator *accumulator, int64_t length)
{
    const of_cpu *cpu = accumulator->cpu;
    const bool is_dense = accumulator->request.forms_matrix && !accumulator->request.is_bordered;
    const int64_t merged_length =
        length + is_dense * accumulator->weighting_count * accumulator->sparse_count *
                     (accumulator->factor.end - accumulator->factor.first);
    const double work = cpu->base.pass_work * (1 + cpu->base.hessian_cost);
    const int64_t max_by_time = 2 + (int64_t)(work / (double)merged_length),
                  max_by_memory = of_get_copy_budget(cpu, MIN_COPY_BUDGET) / length;
    return of_min(of_min(max_by_time, max_by_memory), cpu->source->row_count / OF_PANEL_ROWS);
}

/* With as many copies as threads, each thread clears its own copy, and then has it in cache. */
static void clear_copies(const of_cpu *cpu, int copy_count, int64_t length)
{
    const int64_t slice_count = of_count_threads(cpu->task->thread_count / copy_count, length,
                                                 MIN_CLEARED_LENGTH),
                  part_count = copy_count * slice_count;
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int64_t part = 0; part < part_count; part++) {
        const of_range slice = of_get_range(length, part / copy_count, slice_count);
        memset(cpu->workspaces[part % copy_count].hessian_buffer + slice.first, 0,
               (size_t)(slice.end - slice.first) * sizeof(double));
    }
}

/* Sets the fields that all threads share. Returns false if memory runs out. */
static bool init_shared_fields(const of_cpu *cpu, const of_panel_request *request, of_pool *pool,
                               of_hessian_accumulator *accumulator)
{
    const int64_t column_count = cpu->base.column_count,
                  substitute_count = request->hessian.basis.count,
                  substitute_slots = of_count_slots(substitute_count),
                  slot_count = cpu->layout.columns.slot_count + substitute_slots,
                  weighting_count = of_count_weightings(&cpu->base, &request->hessian);
    const of_factor_term factor = cpu->source->largest_factor;
    *accumulator = (of_hessian_accumulator){
        .cpu = cpu,
        .request = *request,
        .slot_count = slot_count,
        .dense_stride = of_round_up(slot_count, 2 * (int64_t)OF_SLOT_GROUP),
        .sparse_count = cpu->source->coded_count + 1,
        .sparse_stride = cpu->source->coded_count + 1 - factor.column_count,
        .factor = {factor.first_coded, factor.first_coded + factor.column_count},
        .factor_term = factor.column_count > 0 ? factor.coded_term : -1,
        .weighting_count = weighting_count,
        .substitutes = OF_NEW(pool, of_packed_vectors, (weighting_count * substitute_count)),
        .substitute_centre = OF_NEW(pool, double, substitute_slots),
        .substitute_scale = OF_NEW(pool, double, substitute_slots),
        .original_positions = OF_NEW(pool, of_column_position, column_count),
        .positions = OF_NEW(pool, of_column_position, cpu->base.coefficient_count),
        .root_row_length = of_count_slots(column_count)};
    double *difference = OF_NEW(pool, double, column_count);
    for (int64_t k = 0; k < weighting_count * substitute_count && !pool->has_failed; k++)
        accumulator->substitutes[k] = of_create_packed_vectors(&cpu->layout.columns, 1, pool);
    if (request->inverse_root) {
        const int64_t length = accumulator->root_row_length;
        accumulator->root_dense_rows = OF_NEW(pool, double, (slot_count * length));
        accumulator->root_sparse_rows =
            OF_NEW(pool, double, (accumulator->sparse_count + 1) * length);
    }
    if (pool->has_failed) return false;
    for (int64_t k = 0; k < substitute_count; k++) {
        pack_substitute(accumulator, k, difference);
        accumulator->substitute_scale[k] = 1;
    }
    assign_positions(accumulator);
    if (request->inverse_root) arrange_root_rows(accumulator);
    return true;
}

oddsfit_status of_prepare_hessian(of_cpu *cpu, const of_panel_request *request, of_pool *pool,
                                  of_hessian_accumulator *accumulator)
{
    if (!init_shared_fields(cpu, request, pool, accumulator))
        return of_fail_no_memory(cpu->task->error);
    const int64_t length = partition_buffer(accumulator, true, nullptr, &(of_hessian_workspace){});
    divide_threads(accumulator,
                   of_choose_thread_count(cpu, request->sample, of_get_hessian_pass_cost(cpu)),
                   get_max_copy_count(accumulator, length));
    if (!init_workspaces(cpu, accumulator, pool)) return of_fail_no_memory(cpu->task->error);
    clear_copies(cpu, accumulator->copy_count, length);
    return ODDSFIT_OK;
}
