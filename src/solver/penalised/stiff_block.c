#include "solver/penalised/stiff_block.h"

#include "linalg/algebra.h"

#include <lapack.h>
#include <stdlib.h>

constexpr double MIN_DAMPING = 1e-13; /* of the diagonal; exceeds a Gram matrix's rounding error */

/* Returns the maximum ratio, over the predictors, of the column's curvature to its penalty's. An L1
 * weight counts through its square, which is the curvature at which the gradient's noise equals it.
 */
static double compute_stiffness(const of_stiff_block *block, int64_t column)
{
    const of_backend *backend = block->backend;
    if (of_is_fixed(&block->penalty->terms[column])) return 0;
    const double lasso = of_get_l1_weight(block->penalty, column);
    const double row_weight = of_get_total_weight(backend) / (double)backend->totals.row_count;
    const double penalty = of_get_l2_weight(block->penalty, column) + lasso * lasso / row_weight;
    double max_curvature = 0;
    for (int64_t k = 0, j = column; k < backend->predictor_count; k++, j += backend->column_count) {
        const double mean = backend->has_intercept ? 0 : block->mean[j];
        const double curvature = block->variance[j] + block->total[k] * mean * mean;
        if (curvature > max_curvature) max_curvature = curvature;
    }
    return penalty > 0 ? max_curvature / penalty : INFINITY;
}

/* Computes the block's covariance. At theta = 0, the expected information along one class is a
 * multiple of the Gram matrix. */
static oddsfit_status measure_covariance(const of_stiff_block *block, of_backend *subset,
                                         const of_task *task, of_pool *scratch_pool)
{
    const int64_t width = subset->column_count, first = subset->has_intercept;
    double *gram = OF_NEW(scratch_pool, double, (width * (width + 3)));
    double *theta =
        OF_NEW(scratch_pool, double, 2 * subset->coefficient_count + subset->class_count);
    if (scratch_pool->has_failed) return of_fail_no_memory(task->error);
    double *axis = subset->class_count ? theta + 2 * subset->coefficient_count : nullptr;
    if (axis) axis[subset->class_count - 1] = 1;
    const of_pass_request request = {.kind = OF_PASS_HESSIAN,
                                     .theta = theta,
                                     .hessian = {.weighting = OF_EXPECTED_INFORMATION,
                                                 .axes = axis,
                                                 .axis_count = axis != nullptr}};
    of_pass_result result = {.gradient = theta + subset->coefficient_count,
                             .hessian = {.matrix = gram,
                                         .original_diagonal = gram + width * width,
                                         .max_magnitudes = gram + width * (width + 1),
                                         .basis_max_magnitudes = gram + width * (width + 2)}};
    OF_TRY(of_run_pass(subset, &request, &result));
    const double total = fmax(first ? gram[0] : result.hessian.curvature, 1e-300);
    for (int64_t j = first; j < width; j++) {
        double *column = block->covariance + (j - first) * block->count;
        if (!isfinite(gram[j + j * width])) return of_fail_on_overflow(task);
        for (int64_t i = first; i <= j; i++)
            column[i - first] = gram[i + j * width] / total -
                                (first ? gram[i * width] / total * gram[j * width] / total : 0);
        column[j - first] = fmax(column[j - first], 0) + MIN_DAMPING * gram[j + j * width] / total;
    }
    return ODDSFIT_OK;
}

/* Allocates and measures the block. `columns` starts with the intercept, if there is one. */
static oddsfit_status fill_block(of_stiff_block *block, of_backend *backend, const int64_t *columns,
                                 const of_task *task, of_pool *pool)
{
    const int64_t count = block->count, predictor_count = backend->predictor_count;
    of_free_allocation(pool, block->covariance);
    of_free_allocation(pool, block->factors);
    block->columns = OF_NEW(pool, int64_t, count);
    block->stiffness = OF_NEW(pool, double, count);
    block->covariance = OF_NEW(pool, double, (count * count));
    block->factors = OF_NEW(pool, double, (predictor_count * count * count));
    block->vectors = OF_NEW(pool, double, (predictor_count * count));
    block->is_active = OF_NEW(pool, bool, (predictor_count * count));
    block->is_factored = OF_NEW(pool, bool, predictor_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t m = 0; m < count; m++) {
        block->columns[m] = columns[backend->has_intercept + m];
        block->stiffness[m] = compute_stiffness(block, block->columns[m]);
    }
    of_pool scratch_pool = {};
    of_backend *subset = nullptr;
    const int64_t width = backend->has_intercept + count;
    oddsfit_status status = of_create_subset_backend(
        backend,
        (of_column_subset){width < backend->column_count ? columns : nullptr, width, false, 0},
        &subset);
    if (status == ODDSFIT_OK) status = measure_covariance(block, subset, task, &scratch_pool);
    of_destroy_backend(subset);
    of_free_pool(&scratch_pool);
    return status;
}

/* Lists the selected columns after the intercept, and returns their count. */
static int64_t list_columns(const of_stiff_block *block, of_stiff_selection selection,
                            double *sorted, int64_t *columns)
{
    const of_backend *backend = block->backend;
    int64_t count = 0;
    for (int64_t j = backend->has_intercept; j < backend->column_count; j++) {
        const double stiffness = compute_stiffness(block, j);
        if (stiffness > selection.min_stiffness) sorted[count++] = stiffness;
    }
    if (count <= block->count) return count;
    double threshold = selection.min_stiffness;
    if (count > selection.max_count) {
        qsort(sorted, (size_t)count, sizeof *sorted, of_compare_descending);
        threshold = selection.truncate ? sorted[selection.max_count] : INFINITY;
    }
    count = 0;
    for (int64_t j = backend->has_intercept; j < backend->column_count; j++) {
        const double stiffness = compute_stiffness(block, j);
        if (stiffness > threshold || isinf(stiffness))
            columns[backend->has_intercept + count++] = j;
    }
    return count;
}

oddsfit_status of_select_stiff_columns(of_stiff_block *block, of_backend *backend,
                                       of_stiff_selection selection, const of_task *task,
                                       of_pool *pool)
{
    double *sorted = OF_NEW(pool, double, backend->column_count);
    int64_t *columns = OF_NEW(pool, int64_t, backend->column_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    const int64_t count = list_columns(block, selection, sorted, columns);
    if (count > block->count) {
        block->count = count;
        OF_TRY(fill_block(block, backend, columns, task, pool));
    }
    of_free_allocation(pool, sorted);
    of_free_allocation(pool, columns);
    return ODDSFIT_OK;
}

void of_invalidate_stiff_factors(const of_stiff_block *block)
{
    for (int64_t k = 0; block->count > 0 && k < block->backend->predictor_count; k++)
        block->is_factored[k] = false;
}

void of_activate_stiff_column(const of_stiff_block *block, int64_t predictor, int64_t position,
                              bool is_active)
{
    bool *entry = &block->is_active[predictor * block->count + position];
    block->is_factored[predictor] &= *entry == is_active;
    *entry = is_active;
}

/* Returns a predictor's Cholesky factor, computing it if it is stale. An inactive column has a row
 * of the identity, and the damping grows until the matrix is positive definite. */
static const double *get_factor(const of_stiff_block *block, int64_t predictor)
{
    const int64_t count = block->count;
    const bool *is_active = block->is_active + predictor * count;
    double *factor = block->factors + predictor * count * count, damping = 0;
    while (!block->is_factored[predictor]) {
        for (int64_t j = 0; j < count; j++) {
            double *column = factor + j * count;
            for (int64_t i = 0; i <= j; i++)
                column[i] = is_active[i] && is_active[j]
                                ? block->total[predictor] * block->covariance[i + j * count]
                                : 0;
            column[j] =
                column[j] * (1 + damping) + of_get_l2_weight(block->penalty, block->columns[j]);
            if (!is_active[j] || !(column[j] > 0)) column[j] = 1;
        }
        const lapack_int order = (lapack_int)count;
        lapack_int info = 0;
        LAPACK_dpotrf("U", &order, factor, &order, &info);
        block->is_factored[predictor] = info == 0 || damping > 1;
        damping = 10 * fmax(damping, MIN_DAMPING);
    }
    return factor;
}

void of_whiten_stiff_gradient(const of_stiff_block *block, const double *gradient)
{
    const of_backend *backend = block->backend;
    const int64_t count = block->count;
    for (int64_t k = 0; count > 0 && k < backend->predictor_count; k++) {
        const int64_t first = k * backend->column_count;
        const double constant = backend->has_intercept ? gradient[first] : 0;
        double *vector = block->vectors + k * count;
        for (int64_t m = 0; m < count; m++) {
            const int64_t j = first + block->columns[m];
            vector[m] =
                block->is_active[k * count + m] ? gradient[j] - block->mean[j] * constant : 0;
        }
        of_solve_triangle(count, get_factor(block, k), count, true, vector);
    }
}

void of_add_stiff_step(const of_stiff_block *block, double *step)
{
    const of_backend *backend = block->backend;
    const int64_t count = block->count;
    for (int64_t k = 0; count > 0 && k < backend->predictor_count; k++) {
        const int64_t first = k * backend->column_count;
        double *vector = block->vectors + k * count;
        of_solve_triangle(count, get_factor(block, k), count, false, vector);
        for (int64_t m = 0; m < count; m++) {
            const int64_t j = first + block->columns[m];
            step[j] += vector[m];
            if (backend->has_intercept) step[first] -= block->mean[j] * vector[m];
        }
    }
}
