/* The interaction of a ridge penalty with aliased columns. */
#include "solver/ridge.h"

#include "linalg/algebra.h"

#include <math.h>

/* Along a null vector of the design, a penalty below this fraction of the data's sums of squares is
 * lost in their rounding error. Such a column is aliased during the fit, and receives its part of
 * the coefficients afterwards. */
constexpr double MIN_RELATIVE_RIDGE = 1e-9;

oddsfit_status of_set_ridge(of_problem *problem, const of_penalty *penalty)
{
    const of_backend *backend = problem->backend;
    OF_TRY(of_make_hessian_dense(&problem->hessian, problem->pool));
    double *ridge = OF_NEW(problem->pool, double, problem->p);
    if (!ridge) return of_fail_no_memory(problem->task->error);
    for (int64_t j = 0; j < problem->p; j++) {
        ridge[j] = of_get_l2_weight(penalty, j);
        if (of_is_fixed(&penalty->terms[j]))
            of_mark_aliased(&problem->basis, j, problem->current.theta);
    }
    problem->ridge = ridge;
    problem->has_finite_optimum = problem->basis.is_rank_known = true;
    for (int64_t j = backend->has_intercept; j < problem->p; j++)
        if (!problem->basis.is_aliased[j] &&
            ridge[j] < MIN_RELATIVE_RIDGE * backend->totals.frequency_sum)
            problem->basis.is_rank_known = false;
    return ODDSFIT_OK;
}

/* Returns the null vector of column j if that column is aliased and penalised, or else nullptr. */
static double *get_penalised_null_vector(const of_problem *problem, int64_t j)
{
    const of_basis *basis = &problem->basis;
    return basis->is_aliased[j] && problem->ridge[j] > 0 ? basis->combinations[j] : nullptr;
}

void of_restore_penalised_columns(of_problem *problem)
{
    of_basis *basis = &problem->basis;
    const of_totals *totals = &problem->backend->totals;
    const double row_weight = totals->frequency_sum / (double)totals->row_count;
    for (int64_t j = 0; j < problem->p; j++) {
        const double *null_vector = get_penalised_null_vector(problem, j);
        if (null_vector && of_compute_ridge_penalty(problem, null_vector) >
                               MIN_RELATIVE_RIDGE * row_weight * basis->norms[j] * basis->norms[j])
            basis->is_aliased[j] = false;
    }
}

/* Subtracts from v its projection on z, in the inner product that the penalty defines. */
static void subtract_projection(const of_problem *problem, const double *z, double *v)
{
    double product = 0;
    for (int64_t j = 0; j < problem->p; j++) product += problem->ridge[j] * z[j] * v[j];
    of_add_scaled(problem->p, -product / (2 * of_compute_ridge_penalty(problem, z)), z, v);
}

/* Gram-Schmidt orthogonalisation of the null vectors, and of theta against them. */
void of_minimise_ridge_in_null_space(of_problem *problem)
{
    of_point *current = &problem->current;
    current->loss -= of_compute_ridge_penalty(problem, current->theta);
    for (int64_t j = 0; j < problem->p; j++) {
        double *null_vector = get_penalised_null_vector(problem, j);
        if (!null_vector) continue;
        for (int64_t i = 0; i < j; i++) {
            const double *earlier = get_penalised_null_vector(problem, i);
            if (earlier) subtract_projection(problem, earlier, null_vector);
        }
        subtract_projection(problem, null_vector, current->theta);
    }
    current->loss += of_compute_ridge_penalty(problem, current->theta);
}
