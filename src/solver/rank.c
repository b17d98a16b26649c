/* Finds the aliased columns, which are dropped from left to right as in R.
 *
 * One Cholesky factorisation cannot tell an aliased column from a raw cubic in the year. So a weak
 * column is tested only after the change of basis has computed its residual row by row. */
#include "linalg/algebra.h"
#include "solver/alias_order.h"
#include "solver/problem.h"
#include "solver/ridge.h"

#include <math.h>

constexpr int MAX_RANK_ROUNDS = 12;
constexpr int MAX_REFINEMENT_ROUNDS = 4;

/* The rounding error of a pivot, as a fraction of its diagonal entry. */
constexpr double PIVOT_ERROR = 1e-10;

/* Marks the weak columns whose residuals are negligible as aliased. Returns true if no other column
 * is weak. Clears *is_exact if such a residual exceeds rounding error. */
static bool mark_aliased_columns(of_problem *problem, double *theta, bool *is_exact)
{
    of_factored_hessian *hessian = &problem->hessian;
    const int64_t column_count = problem->backend->column_count;
    bool is_resolved = true;
    for (int64_t position = 0; position < problem->p; position++) {
        const int64_t j = of_get_eliminated_column(&hessian->solver.matrix, position);
        if (!hessian->is_weak[j]) continue;
        if (!hessian->is_omitted[j]) return false; // it has made the later pivots inaccurate
        const double max_residual =
            fmax(hessian->pivots[j], 0) + PIVOT_ERROR * hessian->diagonal[j];
        if (!(max_residual <= of_get_alias_limit(hessian, j))) {
            is_resolved = false;
            continue;
        }
        if (hessian->pivots[j] > of_get_product_alias_limit(hessian, j)) {
            *is_exact = false;
            /* Products of this column are no more exactly aliased than it is, but they were
             * factored with the finer limit. */
            if (hessian->first_product_column < column_count) is_resolved = false;
            hessian->first_product_column = column_count;
        }
        of_mark_aliased(&problem->basis, j, theta);
    }
    return is_resolved;
}

/* Finds the aliased columns in the elimination order, from the Gram matrix X'X of the active rows.
 * `origin` is the point theta = 0. */
static oddsfit_status find_aliased_columns(of_problem *problem, double *theta, of_point *origin,
                                           bool *is_exact)
{
    of_factored_hessian *hessian = &problem->hessian;
    of_basis *basis = &problem->basis;
    for (int round = 0; round < MAX_RANK_ROUNDS; round++) {
        OF_TRY(of_form_hessian(problem, (of_hessian_request){.weighting = OF_UNWEIGHTED_GRAM},
                               origin));
        OF_TRY(of_factor_hessian(hessian));
        for (int64_t j = 0; j < problem->p; j++) {
            if (hessian->original_diagonal[j] < 1e-300 && hessian->max_magnitudes[j] > 0)
                hessian->is_finite = false; // the squares have underflowed
            basis->max_magnitudes[j] = hessian->max_magnitudes[j];
            basis->norms[j] = sqrt(hessian->original_diagonal[j]);
        }
        if (!hessian->is_finite) return of_fail_on_overflow(problem->task);
        if (!of_refine_basis(hessian)) return of_fail_no_memory(problem->task->error);
        basis->is_rank_known = mark_aliased_columns(problem, theta, is_exact);
        if (basis->is_rank_known) return ODDSFIT_OK;
    }
    return OF_FAIL(problem->task->error, ODDSFIT_NOT_CONVERGED,
                   "the columns are too nearly dependent to tell which are aliased; centre the "
                   "predictors before forming powers and products, or remove some");
}

/* The same in the order of the columns. In the rare case that the null vectors of a bordered
 * Hessian do not determine the result, the problem continues with a dense Hessian. */
static oddsfit_status find_aliased_columns_in_order(of_problem *problem, double *theta,
                                                    of_point *origin)
{
    of_factored_hessian *hessian = &problem->hessian;
    const int64_t first_product_column = hessian->first_product_column;
    bool is_exact = true, is_ambiguous = false;
    OF_TRY(find_aliased_columns(problem, theta, origin, &is_exact));
    if (hessian->solver.matrix.structure == OF_HESSIAN_DENSE) return ODDSFIT_OK;
    OF_TRY(
        of_reorder_aliases(&problem->basis, is_exact, theta, &is_ambiguous, problem->task->error));
    if (!is_ambiguous) return ODDSFIT_OK;
    problem->basis.is_rank_known = false;
    hessian->first_product_column = first_product_column;
    OF_TRY(of_make_hessian_dense(hessian, problem->pool));
    return find_aliased_columns(problem, theta, origin, &is_exact);
}

oddsfit_status of_find_rank(of_problem *problem, double *theta)
{
    of_point origin = of_create_point(problem);
    if (problem->pool->has_failed) return of_fail_no_memory(problem->task->error);
    const oddsfit_status status = find_aliased_columns_in_order(problem, theta, &origin);
    if (problem->ridge) of_restore_penalised_columns(problem);
    of_free_allocation(problem->pool, origin.theta);
    of_free_allocation(problem->pool, origin.gradient);
    return status;
}

/* A weak column without any curvature has no residual to compute. */
static bool can_refine_weak_columns(const of_factored_hessian *hessian)
{
    for (int64_t j = 0; j < hessian->p; j++)
        if (hessian->is_weak[j] && !(hessian->diagonal[j] > 0)) return false;
    return true;
}

/* Returns the request that forms the same kind of Hessian again, on all active rows. */
static of_hessian_request get_repeat_request(const of_factored_hessian *hessian)
{
    return (of_hessian_request){.weighting = hessian->weighting,
                                .precision =
                                    hessian->is_float32 ? OF_FLOAT32_PRODUCTS : OF_FLOAT64_PRODUCTS,
                                .damping = hessian->damping};
}

oddsfit_status of_factor_with_refinement(of_problem *problem, of_point *point)
{
    of_factored_hessian *hessian = &problem->hessian;
    const of_hessian_request request = get_repeat_request(hessian);
    for (int round = 0;; round++) {
        OF_TRY(of_factor_hessian(hessian));
        if (!hessian->is_finite || hessian->weak_count == 0 || round == MAX_REFINEMENT_ROUNDS)
            return ODDSFIT_OK;
        /* A sample may only lack the rows that determine a column, so all rows are tried first. */
        if (hessian->sample_interval == 1) {
            if (problem->basis.is_rank_known && !can_refine_weak_columns(hessian))
                return ODDSFIT_OK;
            if (!of_refine_basis(hessian)) return of_fail_no_memory(problem->task->error);
            if (!problem->basis.is_rank_known) OF_TRY(of_find_rank(problem, point->theta));
        }
        OF_TRY(of_form_hessian(problem, request, point));
    }
}

oddsfit_status of_use_dense_hessian(of_problem *problem)
{
    of_factored_hessian *hessian = &problem->hessian;
    if (hessian->solver.matrix.structure == OF_HESSIAN_DENSE) return ODDSFIT_OK;
    OF_TRY(of_make_hessian_dense(hessian, problem->pool));
    OF_TRY(of_form_hessian(problem, get_repeat_request(hessian), &problem->current));
    return of_factor_with_refinement(problem, &problem->current);
}
