#include "solver/penalised/penalty.h"

#include "solver/problem.h"

#include <string.h>

/* A larger penalty weight shrinks a coefficient to 0 in float64, so the coefficient is fixed. */
constexpr double MAX_PENALTY_WEIGHT = 1e290;

static of_penalty_term make_penalty_term(const of_backend *backend,
                                         const of_column_constraints *constraints, int64_t j,
                                         double unit, double lambda)
{
    const double factor = constraints->factor ? constraints->factor[j] : 1;
    of_penalty_term term = {
        .strength = lambda > 0 ? of_get_total_weight(backend) * factor * unit : 0,
        .unit = unit,
        .lower = constraints->lower ? constraints->lower[j] / backend->scale[j] : -INFINITY,
        .upper = constraints->upper ? constraints->upper[j] / backend->scale[j] : INFINITY};
    /* A constant column has a unit of 0, and cannot be standardised. */
    if (unit == 0 || lambda * term.strength * fmax(1, unit) > MAX_PENALTY_WEIGHT)
        of_fix_coefficient(&term);
    return term;
}

oddsfit_status of_init_penalty(of_penalty *out, of_backend *backend,
                               const of_penalty_settings *settings,
                               const of_column_constraints *constraints, const of_task *task,
                               of_pool *pool)
{
    const int64_t width = backend->column_count;
    const double lambda = settings->lambda;
    const bool standardize = settings->is_standardised && lambda > 0;
    *out = (of_penalty){.coefficient_count = backend->coefficient_count,
                        .column_count = width,
                        .thread_count = task->thread_count,
                        .terms = OF_NEW(pool, of_penalty_term, backend->coefficient_count),
                        .l1_ratio = settings->l1_ratio,
                        .is_symmetric = backend->class_count == backend->predictor_count};
    double *moments = OF_NEW(pool, double, 2 * width);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    double *variance = moments + width;
    if (standardize) OF_TRY(of_compute_column_moments(backend, moments, variance));
    if (backend->has_intercept) out->terms[0] = (of_penalty_term){0, 1, -INFINITY, INFINITY};
    for (int64_t j = backend->has_intercept; j < width; j++) {
        if (!isfinite(variance[j])) return of_fail_on_overflow(task);
        const of_penalty_term *term = &out->terms[j];
        out->terms[j] = make_penalty_term(
            backend, constraints, j, standardize ? sqrt(variance[j]) : backend->scale[j], lambda);
        out->has_bounds |= !of_is_unbounded(term) && !of_is_fixed(term);
    }
    for (int64_t k = 1; k < backend->predictor_count; k++)
        memcpy(out->terms + k * width, out->terms, (size_t)width * sizeof *out->terms);
    of_free_allocation(pool, moments);
    return ODDSFIT_OK;
}

typedef struct {
    const of_penalty *penalty;
    double multiplier;
    const double *theta;
    double *gradient;
} penalty_job;

static of_range_sums add_penalty_range(const void *context, of_range range)
{
    const penalty_job job = *(const penalty_job *)context;
    const of_penalty penalty = *job.penalty;
    double sum = 0;
    for (int64_t j = range.first; j < range.end; j++) {
        const double value = job.theta[j], slope = of_get_l2_weight(&penalty, j) * value;
        sum += of_get_l1_weight(&penalty, j) * fabs(value) + slope * value / 2;
        if (job.gradient) job.gradient[j] += job.multiplier * slope;
    }
    return (of_range_sums){{sum}};
}

void of_add_penalty(const of_penalty *penalty, double multiplier, const double *theta, double *loss,
                    double *gradient)
{
    *loss +=
        multiplier * of_run_on_coefficients(penalty, add_penalty_range,
                                            &(penalty_job){penalty, multiplier, theta, gradient})
                         .values[0];
}

double of_compute_kkt_violation(const of_penalty *penalty, const double *theta,
                                const double *gradient, double total_weight)
{
    double max_violation = 0;
    for (int64_t j = 0; j < penalty->coefficient_count; j++) {
        const double slope = of_get_min_subgradient(
            penalty, j, theta[j], gradient[j] + of_get_l2_weight(penalty, j) * theta[j]);
        if (fabs(slope) > max_violation * penalty->terms[j].unit)
            max_violation = fabs(slope) / penalty->terms[j].unit;
    }
    return max_violation / total_weight;
}

/* Returns the shift c that minimises the sum of lasso |v - c| + ridge (v - c)^2 / 2 over `count`
 * values v, which are `stride` apart. Without a ridge it is a median, and of two medians the one
 * nearer the mean. */
static double find_optimal_shift(const double *values, int64_t count, int64_t stride, double lasso,
                                 double ridge)
{
    double sorted[OF_MAX_CLASS_COUNT], mean = 0;
    for (int64_t k = 0; k < count; k++) mean += values[k * stride];
    mean /= (double)count;
    if (lasso == 0 || count < 2) return mean;
    for (int64_t k = 0, i = 0; k < count; sorted[i] = values[k++ * stride])
        for (i = k; i > 0 && sorted[i - 1] > values[k * stride]; i--) sorted[i] = sorted[i - 1];
    if (ridge == 0) {
        const double low = sorted[(count - 1) / 2], high = sorted[count / 2];
        return low == 0 || (high != 0 && mean - low < high - mean) ? low : high;
    }
    for (int64_t lower_count = 0;; lower_count++) {
        const double stationary_point =
            mean - lasso * (double)(2 * lower_count - count) / (ridge * (double)count);
        if (lower_count >= count || stationary_point <= sorted[lower_count])
            return lower_count > 0 ? fmax(stationary_point, sorted[lower_count - 1])
                                   : stationary_point;
    }
}

void of_centre_column_classes(const of_penalty *penalty, int64_t column, double *theta)
{
    const int64_t width = penalty->column_count, class_count = penalty->coefficient_count / width;
    const double shift =
        find_optimal_shift(theta + column, class_count, width, of_get_l1_weight(penalty, column),
                           of_get_l2_weight(penalty, column));
    for (int64_t k = 0; shift != 0 && k < class_count; k++) theta[k * width + column] -= shift;
}

typedef struct {
    const of_penalty *penalty;
    double *theta;
} centring_job;

static of_range_sums centre_column_range(const void *context, of_range columns)
{
    const centring_job *job = context;
    for (int64_t j = columns.first; j < columns.end; j++)
        if (of_is_unbounded(&job->penalty->terms[j]))
            of_centre_column_classes(job->penalty, j, job->theta);
    return (of_range_sums){};
}

void of_centre_classes(const of_penalty *penalty, double *theta)
{
    if (!penalty->is_symmetric) return;
    of_run_ranges(of_count_vector_parts(penalty->thread_count, penalty->coefficient_count),
                  penalty->column_count, centre_column_range, &(centring_job){penalty, theta});
}

void of_make_feasible(const of_penalty *penalty, double *theta)
{
    for (int64_t j = 0; j < penalty->coefficient_count; j++)
        theta[j] = of_clamp_value(theta[j], penalty->terms[j].lower, penalty->terms[j].upper);
    of_centre_classes(penalty, theta);
}
