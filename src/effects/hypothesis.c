/* The Wald statistic of the constraints C beta = 0 is z' R^-1 z, where z holds their z statistics
 * and R is the correlation matrix of those. */
#include "effects/hypothesis.h"

#include "inference/estimates.h"
#include "linalg/algebra.h"

#include <math.h>
#include <string.h>

constexpr double MIN_CORRELATION_PIVOT = 1e-13; // a smaller Cholesky pivot is rounding error

/* Returns constraint'direction, or 0 if that is negligible relative to its terms. */
static double project_onto_direction(int64_t p, const double *constraint, const double *direction)
{
    double sum = 0, magnitude = 0;
    for (int64_t j = 0; j < p; j++)
        sum += constraint[j] * direction[j], magnitude += fabs(constraint[j] * direction[j]);
    return fabs(sum) > OF_ESTIMABILITY_TOLERANCE * magnitude ? sum : 0;
}

/* One step of Gaussian elimination with partial pivoting, which then discards the pivot row. */
void of_restrict_to_estimable(of_hypothesis *hypothesis, int64_t coefficient_count,
                              const double *direction)
{
    const int64_t p = coefficient_count;
    double *end = hypothesis->constraints + hypothesis->constraint_count * p;
    double *pivot_row = nullptr, pivot = 0;
    for (double *row = hypothesis->constraints; row < end; row += p) {
        const double projection = project_onto_direction(p, row, direction);
        if (fabs(projection) > fabs(pivot)) pivot_row = row, pivot = projection;
    }
    if (!pivot_row) return;
    for (double *row = hypothesis->constraints; row < end; row += p)
        if (row != pivot_row)
            of_add_scaled(p, -project_onto_direction(p, row, direction) / pivot, pivot_row, row);
    memmove(pivot_row, end - p, (size_t)p * sizeof *pivot_row);
    hypothesis->constraint_count--;
}

/* Writes A'constraint without its components along null directions. Most constraints have one or
 * two entries, so only those rows of a triangular root are read. */
static void project_constraint(const of_covariance *covariance, const double *constraint,
                               double *image)
{
    const int64_t p = covariance->coefficient_count;
    if (of_is_covariance_compact(covariance)) {
        of_project_onto_root(covariance, 1, constraint, p, image);
    } else {
        of_clear_vector(p, image);
        for (int64_t j = 0; j < p; j++)
            if (constraint[j] != 0)
                cblas_daxpy((int)(p - j), constraint[j], covariance->root.dense + j + j * p, (int)p,
                            image + j, 1);
    }
    for (int64_t j = 0; j < p; j++)
        if (covariance->is_null_direction[j]) image[j] = 0;
}

/* Each constraint c is replaced by A'c / |A'c|, and R is the Gram matrix of those. A clustered
 * covariance has a rank below its cluster count, so it cannot test that many constraints. */
static oddsfit_status compute_wald_statistic(const oddsfit_model *model, of_hypothesis hypothesis,
                                             const of_task *task, of_pool *pool, double *statistic)
{
    const of_covariance *covariance = model->covariance;
    const int64_t p = covariance->coefficient_count, count = hypothesis.constraint_count;
    double *correlations = OF_NEW(pool, double, (count * count)), *z = OF_NEW(pool, double, count),
           *min_pivots = OF_NEW(pool, double, count), *pivots = OF_NEW(pool, double, count),
           *image = OF_NEW(pool, double, p);
    bool *is_omitted = OF_NEW(pool, bool, count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t k = 0; k < count; k++) {
        double *constraint = hypothesis.constraints + k * p;
        project_constraint(covariance, constraint, image);
        const double std_error = of_norm(p, image);
        z[k] = of_dot(p, constraint, model->beta) / std_error;
        of_copy_scaled(p, 1 / std_error, image, constraint);
        min_pivots[k] = MIN_CORRELATION_PIVOT;
    }
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, (int)count, (int)p, 1,
                hypothesis.constraints, (int)p, 0, correlations, (int)count);
    OF_TRY(of_factor_cholesky(count, correlations, count, min_pivots, task, pivots, is_omitted));
    bool is_singular = covariance->cluster_count > 0 && count >= covariance->cluster_count;
    for (int64_t k = 0; k < count; k++) is_singular |= is_omitted[k];
    of_solve_triangle(count, correlations, count, true, z);
    *statistic = is_singular ? NAN : of_dot(count, z, z);
    return ODDSFIT_OK;
}

oddsfit_status of_test_hypothesis(const oddsfit_model *model, of_profiler *profiler,
                                  of_hypothesis hypothesis, const of_task *task, of_pool *pool,
                                  double *statistic)
{
    const int64_t p = model->summary.n_coefficients;
    *statistic = 0;
    if (hypothesis.constraint_count == 0) return ODDSFIT_OK;
    if (!profiler) return compute_wald_statistic(model, hypothesis, task, pool, statistic);
    for (int64_t k = 0; k < hypothesis.constraint_count; k++) { // convert to the solver's theta
        double *constraint = hypothesis.constraints + k * p;
        of_get_combination_weights(profiler->minimiser.problem->backend, constraint,
                                   profiler->combination);
        of_copy_vector(p, profiler->combination, constraint);
    }
    return of_test_combinations_by_profile(profiler, hypothesis.constraints,
                                           hypothesis.constraint_count, statistic);
}
