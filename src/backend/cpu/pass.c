/* The passes that evaluate the likelihood. Each block stays in cache while it gives its linear
 * predictors, the family's derivatives, and its terms of the requested sums. */
#include "backend/cpu/derivatives.h"
#include "backend/cpu/hessian.h"
#include "backend/cpu/operations.h"
#include "family/class_curvature.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

typedef struct {
    const of_pass_request *request;
    of_hessian_accumulator hessian; /* for a Hessian, or for Firth's leverages */
} pass_context;

static inline void include_margin(of_margin_range *range, double margin)
{
    range->min = margin < range->min ? margin : range->min;
    range->max = margin > range->max ? margin : range->max;
}

/* Extends the thread's range by the margins of the block's live rows along cpu->direction. */
static void extend_margin_range(const of_block_visit *visit)
{
    const of_cpu *cpu = visit->cpu;
    const of_outcome *outcome = &visit->block.outcome;
    of_cpu_workspace *workspace = visit->workspace;
    of_margin_range range = workspace->sums.margins;
    double *eta_change = workspace->scratch;
    of_compute_linear_predictors(&cpu->layout.columns, &cpu->direction, &visit->block, nullptr,
                                 eta_change);
    for (int64_t k = 0; k < cpu->base.class_count; k++)
        for (int64_t i = 0; i < outcome->row_count; i++)
            if (of_get_block_vector(workspace->residual, k)[i] != 0)
                include_margin(&range, of_get_block_vector(eta_change, outcome->classes[i])[i] -
                                           of_get_block_vector(eta_change, k)[i]);
    for (int64_t i = 0; !cpu->base.class_count && i < outcome->row_count; i++) {
        if (fabs(eta_change[i]) <= (range.max < -range.min ? range.max : -range.min)) continue;
        const bool is_live = (workspace->curvature[i] > 0) | (workspace->residual[i] != 0);
        if (!is_live) continue;
        include_margin(&range, eta_change[i] * (2 * (outcome->successes[i] > 0) - 1));
        include_margin(&range, eta_change[i] * (1 - 2 * (of_get_failures(outcome, i) > 0)));
    }
    workspace->sums.margins = range;
}

static void accumulate_diagonal(const of_block_visit *visit)
{
    const of_backend *backend = &visit->cpu->base;
    const of_column_layout *columns = &visit->cpu->layout.columns;
    of_cpu_workspace *workspace = visit->workspace;
    for (int64_t k = 0; backend->class_count && k < backend->predictor_count; k++)
        of_compute_class_curvature(&visit->block.outcome, of_get_class_probabilities(visit),
                                   of_get_first_class(backend) + k,
                                   of_get_block_vector(workspace->scratch, k));
    of_accumulate_moments(&workspace->sums.diagonal, columns, columns->centre, &visit->block,
                          backend->class_count ? workspace->scratch : workspace->curvature);
}

/* Adds the Gram matrix of the vectors sqrt(weight) * P(k). */
static void accumulate_class_pairs(const of_block_visit *visit)
{
    const of_outcome *outcome = &visit->block.outcome;
    const of_cpu_workspace *workspace = visit->workspace;
    const int64_t class_count = visit->cpu->base.class_count;
    for (int64_t i = 0; i < outcome->row_count; i++)
        workspace->root_weights[i] = sqrt(of_get_weight(outcome, i));
    for (int64_t k = 0; k < class_count; k++)
        for (int64_t i = 0; i < outcome->row_count; i++)
            of_get_block_vector(workspace->scratch, k)[i] =
                workspace->root_weights[i] * of_get_block_vector(workspace->probability, k)[i];
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, (int)class_count, (int)outcome->row_count, 1,
                workspace->scratch, OF_VECTOR_STRIDE, 1, workspace->sums.class_pairs,
                (int)class_count);
}

/* The gradient of -log det(H) / 2 is the sum of leverage * half_skew * x over the rows, so Firth's
 * penalty only adds a term to each residual. */
static void add_firth_residuals(const of_hessian_accumulator *hessian, const of_block_visit *visit)
{
    of_cpu_workspace *workspace = visit->workspace;
    const double *leverages = of_compute_leverages(hessian, visit);
    double sum = 0;
    for (int64_t i = 0; i < visit->block.dense.row_count; i++) {
        const double term = leverages[i] * workspace->half_skew[i];
        workspace->residual[i] += term;
        sum += term;
    }
    workspace->derivatives.residual_sum += sum;
}

/* Adds one block to its thread's sums, as the request's kind requires. */
static void accumulate_block(const of_block_visit *visit, void *context)
{
    const pass_context *pass = context;
    const of_pass_kind kind = pass->request->kind;
    const of_block *block = &visit->block;
    of_thread_sums *sums = &visit->workspace->sums;
    double *residual = of_compute_residuals(visit);
    sums->row_count += block->outcome.row_count;
    if (kind == OF_PASS_MARGIN_RANGE) extend_margin_range(visit);
    if (!of_returns_gradient(kind)) return;
    if (kind == OF_PASS_FIRTH_GRADIENT) add_firth_residuals(&pass->hessian, visit);
    of_accumulate_columns(&sums->gradient, &visit->cpu->layout.columns, block, residual);
    if (visit->cpu->base.class_count) // otherwise the family has summed the residuals
        of_accumulate_constant(&sums->gradient, block->outcome.row_count, residual);
    if (kind == OF_PASS_HESSIAN_DIAGONAL) {
        if (sums->class_pairs) accumulate_class_pairs(visit);
        accumulate_diagonal(visit);
    } else if (kind == OF_PASS_HESSIAN && visit->is_panel_block) {
        if (sums->class_pairs) accumulate_class_pairs(visit);
        if (pass->hessian.threads_per_copy == 1) of_accumulate_hessian(&pass->hessian, visit);
    }
}

/* For the second sweep, in which the threads that share a copy of the Hessian visit the same rows.
 */
static void accumulate_shared_hessian(const of_block_visit *visit, void *context)
{
    const pass_context *pass = context;
    of_compute_residuals(visit);
    of_accumulate_hessian(&pass->hessian, visit);
}

static void clear_thread_sums(const of_cpu *cpu, const of_pass_request *request,
                              of_cpu_workspace *workspace)
{
    const of_column_layout *columns = &cpu->layout.columns;
    const int64_t class_count = cpu->base.class_count;
    of_thread_sums *sums = &workspace->sums;
    of_reset_derivatives(workspace, of_is_second_order(request->kind) &&
                                        request->hessian.weighting == OF_EXPECTED_INFORMATION);
    if (request->kind == OF_PASS_FIRTH_GRADIENT)
        workspace->derivatives.half_skew = workspace->half_skew;
    *sums = (of_thread_sums){.gradient = sums->gradient};
    if (of_returns_gradient(request->kind)) of_clear_gradient_accumulator(&sums->gradient, columns);
    if (of_returns_class_pairs(request) && class_count > 0)
        sums->class_pairs = OF_NEW(&sums->pool, double, (class_count * class_count));
    if (request->kind == OF_PASS_HESSIAN_DIAGONAL)
        sums->diagonal =
            of_create_moment_accumulator(columns, cpu->base.predictor_count, &sums->pool);
}

/* Short sums are cleared without a parallel region, whose overhead would show in a small fit. */
static oddsfit_status clear_sums(const of_cpu *cpu, const of_pass_request *request,
                                 int thread_count)
{
    if (of_count_slices(cpu, thread_count, cpu->base.coefficient_count) == 1) {
        for (int k = 0; k < thread_count; k++) clear_thread_sums(cpu, request, &cpu->workspaces[k]);
    } else {
#pragma omp parallel for schedule(static, 1) num_threads(of_get_team_size(thread_count))
        for (int k = 0; k < thread_count; k++) clear_thread_sums(cpu, request, &cpu->workspaces[k]);
    }
    for (int k = 0; k < thread_count; k++)
        if (cpu->workspaces[k].sums.pool.has_failed) return of_fail_no_memory(cpu->task->error);
    return ODDSFIT_OK;
}

static void clear_result(const of_cpu *cpu, const of_pass_request *request, of_pass_result *result)
{
    const of_backend *backend = &cpu->base;
    const size_t vector_bytes = (size_t)backend->coefficient_count * sizeof(double);
    result->loss = result->curvature = 0;
    result->row_count = 0;
    if (request->kind == OF_PASS_MARGIN_RANGE) result->margins = (of_margin_range){};
    if (of_returns_gradient(request->kind))
        of_clear_in_parallel(cpu->task->thread_count, backend->coefficient_count, result->gradient);
    if (request->kind == OF_PASS_HESSIAN_DIAGONAL) {
        memset(result->diagonal.with_constant, 0, vector_bytes);
        memset(result->diagonal.squares, 0, vector_bytes);
        memset(result->diagonal.constant, 0, (size_t)backend->predictor_count * sizeof(double));
    }
    if (of_returns_class_pairs(request) && backend->class_count > 0)
        memset(result->class_pairs, 0,
               (size_t)(backend->class_count * backend->class_count) * sizeof(double));
}

/* Adds those of a thread's sums whose length does not depend on the column count. */
static void merge_short_sums(const of_cpu *cpu, of_pass_kind kind,
                             const of_cpu_workspace *workspace, of_pass_result *result)
{
    const of_thread_sums *sums = &workspace->sums;
    const int64_t class_count = cpu->base.class_count;
    result->loss += workspace->derivatives.loss;
    result->curvature += workspace->derivatives.curvature_sum;
    result->row_count += sums->row_count;
    if (kind == OF_PASS_MARGIN_RANGE) {
        result->margins.min = fmin(result->margins.min, sums->margins.min);
        result->margins.max = fmax(result->margins.max, sums->margins.max);
    }
    if (!class_count) sums->gradient.sums.constant[0] = workspace->derivatives.residual_sum;
    for (int64_t k = 0; k < sums->diagonal.count; k++)
        result->diagonal.constant[k] += sums->diagonal.total[k];
    for (int64_t k = 0; sums->class_pairs && k < class_count * class_count; k++)
        result->class_pairs[k] += sums->class_pairs[k];
}

/* Adds all threads' gradients and diagonals, for one slice of the columns. */
static void merge_column_slice(const of_cpu *cpu, int thread_count, of_column_slice slice,
                               const of_pass_result *result)
{
    const of_column_layout *columns = &cpu->layout.columns;
    for (int k = 0; k < thread_count; k++) {
        const of_thread_sums *sums = &cpu->workspaces[k].sums;
        of_merge_gradient_accumulator(&sums->gradient, columns, slice, result->gradient);
        if (sums->diagonal.count)
            of_merge_moment_accumulator(&sums->diagonal, columns, slice,
                                        result->diagonal.with_constant, result->diagonal.squares);
    }
}

/* Adds the threads' sums in the order of the threads, so that the result is reproducible. */
static void merge_sums(const of_cpu *cpu, const of_pass_request *request, int thread_count,
                       of_pass_result *result)
{
    clear_result(cpu, request, result);
    for (int k = 0; k < thread_count; k++)
        merge_short_sums(cpu, request->kind, &cpu->workspaces[k], result);
    if (!of_returns_gradient(request->kind)) return;
    const int slice_count = of_count_slices(cpu, thread_count, cpu->base.coefficient_count);
    if (slice_count == 1) {
        merge_column_slice(cpu, thread_count, OF_ALL_COLUMNS, result);
        return;
    }
#pragma omp parallel for num_threads(of_get_team_size(slice_count))
    for (int k = 0; k < slice_count; k++)
        merge_column_slice(cpu, thread_count, (of_column_slice){k, slice_count}, result);
}

/* Prepares the panels if the pass needs them, and sets the sweep's thread count. */
static oddsfit_status plan_sweep(of_cpu *cpu, pass_context *pass, const of_pass_result *result,
                                 of_pool *pool, of_sweep *sweep)
{
    const of_pass_request *request = pass->request;
    of_panel_request panels = {.sample = request->sample};
    if (request->kind == OF_PASS_HESSIAN) {
        panels.forms_matrix = true;
        panels.is_bordered = result->hessian.bordered != nullptr;
        panels.hessian = request->hessian;
    } else if (request->kind == OF_PASS_FIRTH_GRADIENT) {
        panels.hessian.basis = request->firth.basis;
        panels.inverse_root = request->firth.inverse_root;
    } else {
        sweep->thread_count = of_choose_thread_count(cpu, request->sample, 1);
        return ODDSFIT_OK;
    }
    OF_TRY(of_prepare_hessian(cpu, &panels, pool, &pass->hessian));
    sweep->thread_count = pass->hessian.copy_count * pass->hessian.threads_per_copy;
    sweep->panel_stride = of_max(1, panels.hessian.sample_stride);
    return ODDSFIT_OK;
}

static oddsfit_status compute_sums(const of_cpu *cpu, const pass_context *pass, of_sweep sweep,
                                   of_pass_result *result)
{
    OF_TRY(clear_sums(cpu, pass->request, sweep.thread_count));
    OF_TRY(of_sweep_rows(cpu, &sweep));
    merge_sums(cpu, pass->request, sweep.thread_count, result);
    if (pass->request->kind != OF_PASS_HESSIAN) return ODDSFIT_OK;
    if (pass->hessian.threads_per_copy > 1) {
        sweep.shared_range_count = pass->hessian.copy_count;
        sweep.visit_block = accumulate_shared_hessian;
        OF_TRY(of_sweep_rows(cpu, &sweep));
    }
    of_merge_hessian(&pass->hessian, &result->hessian);
    return ODDSFIT_OK;
}

oddsfit_status of_run_likelihood_pass(of_cpu *cpu, const of_pass_request *request, of_pool *pool,
                                      of_pass_result *result)
{
    pass_context pass = {.request = request};
    of_sweep sweep = {.visit_block = accumulate_block, .context = &pass, .sample = request->sample};
    OF_TRY(plan_sweep(cpu, &pass, result, pool, &sweep));
    if (request->kind == OF_PASS_MARGIN_RANGE)
        of_pack_coefficients(&cpu->direction, &cpu->layout.columns, request->margin.direction);
    const oddsfit_status status = compute_sums(cpu, &pass, sweep, result);
    for (int k = 0; k < sweep.thread_count; k++) of_free_pool(&cpu->workspaces[k].sums.pool);
    return status;
}
