/* The elastic-net penalty and the bounds, in the units of theta and of the summed loss. */
#ifndef OF_SOLVER_PENALISED_PENALTY_H
#define OF_SOLVER_PENALISED_PENALTY_H

#include "backend/backend.h"
#include "kernels/block.h"

#include <math.h>

/* One coefficient's penalty, strength * (l1 |theta| + l2 unit theta^2 / 2), and its bounds. */
typedef struct {
    double strength; /* total weight * penalty factor * unit */
    double unit;     /* the penalty applies to theta * unit */
    double lower, upper;
} of_penalty_term;

typedef struct {
    int64_t coefficient_count, column_count; /* as in the back end */
    int thread_count;
    of_penalty_term *terms;
    double l1_ratio;
    double l1, l2;     /* lambda * l1_ratio, and lambda * (1 - l1_ratio) */
    bool has_bounds;   /* not counting fixed coefficients */
    bool is_symmetric; /* the loss is invariant to a shift of one column's coefficients in all
                          classes */
} of_penalty;

/* The requested penalty factor and bounds of each column. Each array may be null. */
typedef struct {
    double *factor, *lower, *upper;
} of_column_constraints;

typedef struct {
    double lambda; // the scale of the lambdas to come; 0 leaves only the bounds
    double l1_ratio;
    bool is_standardised; // the penalty applies to the coefficients of columns with variance 1
} of_penalty_settings;

/* Creates the penalty in `pool`. Its lambda is 0 until of_set_lambda is called. */
[[nodiscard]] oddsfit_status of_init_penalty(of_penalty *out, of_backend *backend,
                                             const of_penalty_settings *settings,
                                             const of_column_constraints *constraints,
                                             const of_task *task, of_pool *pool);

/* Runs `run` in parallel on ranges that cover all coefficients. */
static inline of_range_sums of_run_on_coefficients(const of_penalty *penalty, of_range_fn *run,
                                                   const void *context)
{
    return of_run_ranges(of_count_vector_parts(penalty->thread_count, penalty->coefficient_count),
                         penalty->coefficient_count, run, context);
}

static inline void of_set_lambda(of_penalty *penalty, double lambda)
{
    penalty->l1 = lambda * penalty->l1_ratio;
    penalty->l2 = lambda * (1 - penalty->l1_ratio);
}

static inline double of_get_l1_weight(const of_penalty *penalty, int64_t j)
{
    return penalty->l1 * penalty->terms[j].strength;
}

static inline double of_get_l2_weight(const of_penalty *penalty, int64_t j)
{
    return penalty->l2 * penalty->terms[j].strength * penalty->terms[j].unit;
}

/* Returns true if the objective has an L1 term or bounds. */
static inline bool of_is_nonsmooth(const of_penalty *penalty)
{
    return penalty->l1_ratio > 0 || penalty->has_bounds;
}

static inline double of_clamp_value(double value, double lower, double upper)
{
    return value < lower ? lower : value > upper ? upper : value;
}

static inline bool of_is_fixed(const of_penalty_term *term) { return term->lower == term->upper; }

static inline bool of_is_unbounded(const of_penalty_term *term)
{
    return term->lower == -INFINITY && term->upper == INFINITY;
}

/* Returns the coefficient's limit as lambda grows: the feasible value nearest to 0. */
static inline double of_get_penalty_minimizer(const of_penalty_term *term)
{
    return of_clamp_value(0, term->lower, term->upper);
}

/* Fixes the coefficient at that limit, and removes its penalty. */
static inline void of_fix_coefficient(of_penalty_term *term)
{
    term->lower = term->upper = of_get_penalty_minimizer(term);
    term->strength = 0;
}

/* Returns true if the objective is differentiable in coefficient j at `value`, which is then inside
 * its bounds and, with an L1 term, nonzero. */
static inline bool of_is_smooth_at(const of_penalty *penalty, int64_t j, double value)
{
    const of_penalty_term *term = &penalty->terms[j];
    return value > term->lower && value < term->upper &&
           (value != 0 || of_get_l1_weight(penalty, j) == 0);
}

/* Projects `value` onto the bounds and, with an L1 term, onto the sign of `side`. */
static inline double of_project_onto_orthant(const of_penalty *penalty, int64_t j, double side,
                                             double value)
{
    const bool crosses_zero =
        of_get_l1_weight(penalty, j) > 0 && (side > 0 ? value < 0 : value > 0);
    return of_clamp_value(crosses_zero ? 0 : value, penalty->terms[j].lower,
                          penalty->terms[j].upper);
}

/* Returns the objective's subgradient of minimum norm, given the `slope` of its smooth part. The
 * KKT conditions are that it is 0 for every coefficient. A slope that ties with the L1 weight
 * leaves a zero coefficient at exactly zero, however it was rounded. */
static inline double of_get_min_subgradient(const of_penalty *penalty, int64_t j, double value,
                                            double slope)
{
    const double l1_weight = of_get_l1_weight(penalty, j);
    if (value == 0 && fabs(slope) <= l1_weight * (1 + 1e-11)) return 0;
    slope += copysign(l1_weight, value != 0 ? value : -slope);
    const bool is_blocked =
        slope > 0 ? value <= penalty->terms[j].lower : value >= penalty->terms[j].upper;
    return is_blocked ? 0 : slope;
}

/* Adds `multiplier` times the penalty to `loss`, and times the gradient of its L2 part to
 * `gradient`, which may be null. */
void of_add_penalty(const of_penalty *penalty, double multiplier, const double *theta, double *loss,
                    double *gradient);

static inline double of_evaluate_penalty(const of_penalty *penalty, const double *theta)
{
    double sum = 0;
    of_add_penalty(penalty, 1, theta, &sum, nullptr);
    return sum;
}

/* Returns the maximum violation of the KKT conditions in the units of lambda, given the loss's
 * gradient. */
double of_compute_kkt_violation(const of_penalty *penalty, const double *theta,
                                const double *gradient, double total_weight);

/* In a symmetric model, shifts each unbounded column's coefficients by the constant that minimises
 * their penalty, or to a sum of 0 if they have none. */
void of_centre_classes(const of_penalty *penalty, double *theta);
void of_centre_column_classes(const of_penalty *penalty, int64_t column, double *theta);
/* Projects theta onto the bounds, and calls of_centre_classes. */
void of_make_feasible(const of_penalty *penalty, double *theta);

#endif
