/* A back end on a subset of the columns, which are usually copied so that they stay in cache, and
 * the parent's gradient at the subset's coefficients. */
#include "backend/cpu/derivatives.h"
#include "backend/cpu/operations.h"
#include "design/view.h"

#include <string.h>

/* The cost model, in values read. */
constexpr int64_t OUTCOME_WORK = 8;      // for each row
constexpr int64_t SPARSE_ENTRY_WORK = 3; // for each entry of a coded column
constexpr int64_t SOLVER_STEP_WORK = 40; // for each column, in one step of a solver

constexpr int64_t WORK_SAMPLE_ROWS = 20'000;

/* Adds the block's sparse entries to cpu->column_work. */
static void count_entry_work(const of_block_visit *visit, void *)
{
    const of_source *source = visit->cpu->source;
    const of_block *block = &visit->block;
    const int64_t row_count = block->dense.row_count;
    int64_t *work = visit->cpu->column_work;
    for (int64_t t = 0; t < source->coded_term_count; t++)
        for (int64_t i = 0; i < row_count; i++)
            if (block->coded[t].index[i] < source->coded_count)
                work[source->coded_column[block->coded[t].index[i]]] += SPARSE_ENTRY_WORK;
    if (!block->sparse.start) return;
    for (int64_t entry = block->sparse.start[0]; entry < block->sparse.start[row_count]; entry++)
        if (block->sparse.index[entry] < source->coded_count)
            work[source->coded_column[block->sparse.index[entry]]] += SPARSE_ENTRY_WORK;
}

/* Estimates the time of a solver's step on `subset`, relative to one on all columns, from a sample
 * of the rows. */
static oddsfit_status estimate_cost_fraction(of_cpu *cpu, of_column_subset subset, double *fraction)
{
    const of_source *source = cpu->source;
    const int64_t stride = of_max(1, source->row_count / WORK_SAMPLE_ROWS),
                  row_count = source->row_count / stride;
    if (!cpu->column_work) {
        cpu->column_work = OF_NEW(&cpu->pool, int64_t, source->column_count);
        if (!cpu->column_work) return of_fail_no_memory(cpu->task->error);
        for (int64_t j = 0; j < source->dense_count; j++)
            cpu->column_work[source->dense_column[j]] = row_count;
        const of_sweep sweep = {
            .visit_block = count_entry_work, .thread_count = 1, .sample.stride = stride};
        if (source->coded_count > 0) OF_TRY(of_sweep_rows(cpu, &sweep));
    }
    int64_t subset_work = OUTCOME_WORK * row_count + SOLVER_STEP_WORK * subset.count / stride;
    for (int64_t k = 0; k < subset.count; k++) subset_work += cpu->column_work[subset.columns[k]];
    const int64_t full_work =
        row_count * of_estimate_row_work(source) + SOLVER_STEP_WORK * source->column_count / stride;
    *fraction = (double)subset_work / (double)full_work;
    return ODDSFIT_OK;
}

/* A copy stores factors as sparse rows, whose Hessian has no diagonal block. So a required subset
 * that retains most levels of a large factor reads the parent's blocks instead. */
static bool prefers_view(const of_cpu *parent, of_column_subset subset)
{
    const of_range block = parent->base.diagonal_block;
    if (subset.max_cost_fraction > 0 || parent->source->is_row_major) return false;
    int64_t level_count = 0;
    for (int64_t k = 0; k < subset.count; k++)
        level_count += of_is_in_range(block, subset.columns[k]);
    return level_count >= of_max(OF_MIN_LARGE_FACTOR_COLUMNS, (block.end - block.first) / 2);
}

static oddsfit_status init_subset(of_cpu *cpu, of_column_subset subset)
{
    const of_cpu *parent = cpu->derived.parent;
    cpu->derived.source = *parent->source;
    if (subset.columns && prefers_view(parent, subset)) {
        cpu->derived.source =
            of_view_columns(parent->source, subset.columns, subset.count, &cpu->pool);
        if (cpu->pool.has_failed) return of_fail_no_memory(cpu->task->error);
    } else if (subset.columns) {
        OF_TRY(of_store_parent_columns(cpu, subset.columns, subset.count));
        cpu->derived.source = cpu->derived.store->source;
    }
    of_family family = parent->base.family;
    family.has_reference_class |= subset.forces_reference_class;
    OF_TRY(of_init_cpu(cpu, &cpu->derived.source, &family));
    cpu->base.totals = parent->base.totals;
    return of_standardise_cpu(cpu, of_get_standardisation(&parent->base), subset.columns);
}

/* The new subset takes over the store of the previous one, so their common columns are not copied
 * again. */
static oddsfit_status create_subset(of_backend *backend, of_column_subset columns,
                                    of_backend **subset)
{
    of_cpu *parent = (of_cpu *)backend, *previous = (of_cpu *)*subset, *next = nullptr;
    double cost_fraction = 0;
    if (columns.max_cost_fraction > 0)
        OF_TRY(estimate_cost_fraction(parent, columns, &cost_fraction));
    if (cost_fraction <= columns.max_cost_fraction) {
        if (!(next = of_allocate_cpu(backend->ops, parent->task)))
            return of_fail_no_memory(parent->task->error);
        next->derived.parent = parent;
        if (previous) {
            next->derived.store = previous->derived.store;
            previous->derived.store = nullptr;
        }
    }
    of_destroy_backend(*subset);
    *subset = (of_backend *)next;
    return next ? init_subset(next, columns) : ODDSFIT_OK;
}

/* One thread's memory. It has a vector for each linear predictor of each point. */
typedef struct {
    of_pool pool;
    void *subset_scratch; /* for the subset's source */
    double *residuals;
    of_gradient_accumulator gradients;
} gradient_workspace;

typedef struct {
    const of_cpu *subset;
    int64_t point_count;
    of_packed_vectors *points;
    gradient_workspace *workspaces;
} gradient_context;

/* Computes the residuals from the subset's columns, and multiplies them by the parent's. */
static void accumulate_parent_gradients(const of_block_visit *visit, void *context)
{
    const gradient_context *pass = context;
    const of_cpu *parent = visit->cpu, *subset = pass->subset;
    const gradient_workspace *workspace = &pass->workspaces[visit->thread_index];
    const int64_t row_count = visit->block.dense.row_count,
                  predictor_count = parent->base.predictor_count;
    of_block subset_block;
    subset->source->read_block(subset->source, visit->first_row, row_count,
                               workspace->subset_scratch, &subset_block);
    for (int64_t point = 0; point < pass->point_count; point++) {
        of_compute_linear_predictors(&subset->layout.columns, &pass->points[point], &subset_block,
                                     subset_block.outcome.offset, visit->workspace->eta);
        double *residual = of_evaluate_linear_predictors(visit);
        for (int64_t k = 0; k < predictor_count; k++)
            memcpy(of_get_block_vector(workspace->residuals, point * predictor_count + k),
                   of_get_block_vector(residual, k),
                   (size_t)of_round_up(row_count, OF_ROW_GROUP) * sizeof(double));
    }
    of_accumulate_columns(&workspace->gradients, &parent->layout.columns, &visit->block,
                          workspace->residuals);
    of_accumulate_constant(&workspace->gradients, row_count, workspace->residuals);
}

/* Each thread allocates its own sums, because zeroing them takes as long as several rows do.
 * Returns false if memory runs out. */
static bool init_gradient_workspaces(const gradient_context *pass, int thread_count)
{
    const of_cpu *parent = pass->subset->derived.parent;
    const int64_t vector_count = pass->point_count * parent->base.predictor_count;
    bool has_failed = false;
#pragma omp parallel for num_threads(of_get_team_size(thread_count)) reduction(| : has_failed)
    for (int k = 0; k < thread_count; k++) {
        gradient_workspace *workspace = &pass->workspaces[k];
        of_pool *pool = &workspace->pool;
        workspace->subset_scratch = OF_NEW(pool, char, pass->subset->source->scratch_bytes);
        workspace->residuals = OF_NEW(pool, double, (vector_count * OF_VECTOR_STRIDE));
        workspace->gradients =
            of_create_gradient_accumulator(&parent->layout.columns, vector_count, pool);
        has_failed |= pool->has_failed;
        of_reset_derivatives(&parent->workspaces[k], false);
    }
    return !has_failed;
}

/* Computes the parent's gradient at each of the subset's `thetas`, in one sweep over the rows. */
static oddsfit_status sweep_parent(gradient_context pass, int thread_count, const double *thetas,
                                   of_pool *pool, double *gradients)
{
    const of_cpu *subset = pass.subset, *parent = subset->derived.parent;
    const int64_t predictor_count = parent->base.predictor_count,
                  length = pass.point_count * parent->base.coefficient_count;
    pass.points = OF_NEW(pool, of_packed_vectors, pass.point_count);
    for (int64_t k = 0; pass.points && k < pass.point_count; k++)
        pass.points[k] = of_create_packed_vectors(&subset->layout.columns, predictor_count, pool);
    if (pool->has_failed || !init_gradient_workspaces(&pass, thread_count))
        return of_fail_no_memory(parent->task->error);
    for (int64_t k = 0; k < pass.point_count; k++)
        of_pack_coefficients(&pass.points[k], &subset->layout.columns,
                             thetas + k * subset->base.coefficient_count);
    const int64_t block_rows =
        parent->source->is_row_major
            ? of_choose_multivector_block_rows(parent->source, pass.point_count * predictor_count)
            : OF_PANEL_ROWS;
    OF_TRY(of_sweep_rows(parent, &(of_sweep){.visit_block = accumulate_parent_gradients,
                                             .context = &pass,
                                             .thread_count = thread_count,
                                             .block_rows = block_rows}));
    of_clear_in_parallel(parent->task->thread_count, length, gradients);
    const int slice_count = of_count_slices(parent, thread_count, length);
#pragma omp parallel for num_threads(of_get_team_size(slice_count))
    for (int slice = 0; slice < slice_count; slice++)
        for (int k = 0; k < thread_count; k++)
            of_merge_gradient_accumulator(&pass.workspaces[k].gradients, &parent->layout.columns,
                                          (of_column_slice){slice, slice_count}, gradients);
    return ODDSFIT_OK;
}

static oddsfit_status compute_parent_gradients(of_backend *backend, const double *thetas,
                                               int64_t count, double *gradients)
{
    of_pool pool = {};
    const of_cpu *subset = (of_cpu *)backend;
    const int thread_count = of_choose_thread_count(subset->derived.parent, (of_row_sample){}, 1);
    const gradient_context pass = {.subset = subset,
                                   .point_count = count,
                                   .workspaces = OF_NEW(&pool, gradient_workspace, thread_count)};
    const oddsfit_status status = sweep_parent(pass, thread_count, thetas, &pool, gradients);
    for (int k = 0; pass.workspaces && k < thread_count; k++)
        of_free_pool(&pass.workspaces[k].pool);
    of_free_pool(&pool);
    return status;
}

const of_subset_ops OF_CPU_SUBSET_OPS = {.create_subset = create_subset,
                                         .compute_parent_gradients = compute_parent_gradients};
