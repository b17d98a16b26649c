/* Traces a profile by predictor-corrector continuation: a step along the tangent of the constrained
 * minimiser, and then a minimisation with the profiled value fixed. */
#include "inference/profile.h"

#include "base/distributions.h"
#include "inference/estimates.h"
#include "linalg/algebra.h"

#include <float.h>
#include <math.h>

constexpr int MAX_CONTINUATION_STEPS = 400;
constexpr int MAX_STEP_HALVINGS = 60;
constexpr int MAX_MULTISTARTS = 8;
/* Beyond this increase in the loss, the p-value underflows. */
constexpr double UNDERFLOW_LOSS_INCREASE = 800;
/* A predictor step is accepted if its squared Newton decrement is below this constant plus a tenth
 * of the increase in the loss. */
constexpr double MAX_ACCEPTED_DECREMENT = 4;
/* It must also raise the loss by less than this for each unit of weight. Where the loss grows
 * exponentially in eta, one row can otherwise hide all the others' information. */
constexpr double MAX_MEAN_LOSS_INCREASE = 1e4;

/* A non-convex objective is searched for other minima if the signed root deviates from the Wald
 * statistic by the first of these fractions; if the rows' total curvature per coefficient is below
 * the second, as on separated data; or if row_count p^2 is below the third, so that it is cheap. */
constexpr double MAX_WALD_DEVIATION = 0.1;
constexpr double MIN_CURVATURE_PER_COEFFICIENT = 2;
constexpr int64_t MAX_CHEAP_HESSIAN_WORK = 20'000;

oddsfit_status of_init_profiler(of_profiler *profiler, of_problem *problem, of_objective objective,
                                bool is_convex)
{
    const int64_t p = problem->p;
    *profiler = (of_profiler){
        .minimiser = of_create_minimiser(problem, objective),
        .is_convex = is_convex,
        .is_small_sample = problem->current.curvature < MIN_CURVATURE_PER_COEFFICIENT * (double)p ||
                           problem->backend->row_count * p * p < MAX_CHEAP_HESSIAN_WORK,
        .estimate = OF_NEW(problem->pool, double, p),
        .min_loss = problem->current.loss,
        .combination = OF_NEW(problem->pool, double, p),
        .tangent = OF_NEW(problem->pool, double, p),
        .start = OF_NEW(problem->pool, double, p),
        .step = OF_NEW(problem->pool, double, p)};
    if (problem->pool->has_failed) return of_fail_no_memory(problem->task->error);
    of_copy_vector(p, problem->current.theta, profiler->estimate);
    profiler->minimiser.profiled = profiler->combination;
    OF_TRY(of_compute_inverse_root(&problem->hessian, problem->pool, &profiler->root));
    of_apply_basis_to_root(problem, &profiler->root);
    return ODDSFIT_OK;
}

static void reset_to_estimate(of_profiler *profiler)
{
    const of_problem *problem = profiler->minimiser.problem;
    of_copy_vector(problem->p, profiler->estimate, problem->current.theta);
    of_copy_vector(problem->p, profiler->tangent, profiler->minimiser.tangent);
    of_clear_vector(problem->p, problem->step);
    profiler->shift = 0;
}

/* Returns the profile's increase over its minimum. For a parabola that is slope * shift / 2. Where
 * the difference of the losses agrees with that to rounding error, the product has more correct
 * digits: near the estimate, and with very large weights. */
static double get_loss_increase(const of_profiler *profiler)
{
    const double difference = of_predict_min_loss(&profiler->minimiser) - profiler->min_loss;
    const double quadratic = profiler->minimiser.slope * profiler->shift / 2;
    const bool is_quadratic =
        fabs(difference - quadratic) < 64 * DBL_EPSILON * fabs(profiler->min_loss);
    return fmax(0, is_quadratic ? quadratic : difference);
}

/* Returns the signed square root of the likelihood-ratio statistic. */
static double get_signed_root(const of_profiler *profiler)
{
    return copysign(sqrt(2 * get_loss_increase(profiler)), profiler->shift);
}

/* The predictor: takes the minimiser's pending step, and follows the tangent towards
 * `target_shift`. The step is halved until it ends near the constrained minimum, so it may stop
 * short. */
static oddsfit_status step_towards_shift(of_profiler *profiler, double target_shift)
{
    of_minimiser *minimiser = &profiler->minimiser;
    const of_problem *problem = minimiser->problem;
    const int64_t p = problem->p;
    const double start_shift = profiler->shift;
    of_copy_vector(p, problem->current.theta, profiler->start);
    of_copy_vector(p, problem->step, profiler->step);
    of_add_scaled(p, target_shift - start_shift, minimiser->tangent, profiler->step);
    for (int halving_count = 0; halving_count < MAX_STEP_HALVINGS; halving_count++) {
        const double fraction = ldexp(1, -halving_count);
        of_copy_vector(p, profiler->start, problem->current.theta);
        of_add_scaled(p, fraction, profiler->step, problem->current.theta);
        OF_TRY(of_restart_minimiser(minimiser));
        profiler->shift = halving_count == 0
                              ? target_shift
                              : start_shift + fraction * (target_shift - start_shift);
        const double increase = problem->current.loss - profiler->min_loss;
        if (increase < MAX_MEAN_LOSS_INCREASE * of_get_total_weight(problem->backend) &&
            minimiser->decrement < MAX_ACCEPTED_DECREMENT + increase / 10)
            return ODDSFIT_OK;
    }
    return ODDSFIT_NOT_CONVERGED;
}

/* The corrector: minimises until it is clear on which side of `target_increase` the profile lies.
 */
static oddsfit_status minimise_near_target(of_profiler *profiler, double target_increase)
{
    of_minimiser *minimiser = &profiler->minimiser;
    for (double previous_decrement = INFINITY; minimiser->decrement < previous_decrement;) {
        const double distance = fabs(get_loss_increase(profiler) - target_increase);
        const double tolerance = fmin(1e-2, fmax(1e-2 * distance, 1e-11));
        if (minimiser->decrement <= tolerance) break;
        previous_decrement = minimiser->decrement;
        OF_TRY(of_run_minimiser(minimiser, tolerance));
    }
    return ODDSFIT_OK;
}

/* Finds the shift at which the signed root is `z`, starting from `*crossing`. The signed root is
 * nearly linear in the shift, so this is Newton's method, safeguarded by bisection. */
static oddsfit_status find_crossing(of_profiler *profiler, double z, double *crossing)
{
    double inner = 0, outer = copysign(INFINITY, z);
    for (int step = 0; step < MAX_CONTINUATION_STEPS; step++) {
        OF_TRY(step_towards_shift(profiler, *crossing));
        OF_TRY(minimise_near_target(profiler, z * z / 2));
        const double root = get_signed_root(profiler), shift = profiler->shift;
        if (fabs(root) < fabs(z))
            inner = shift;
        else
            outer = shift;
        const double next = *crossing = shift + (z - root) * root / profiler->minimiser.slope;
        if (fabs(z - root) < 1e-6 && fabs(next - shift) < 1e-5 * fabs(shift)) return ODDSFIT_OK;
        if (!(next / z > inner / z && next / z < fmin(outer / z, 4 * shift / z)))
            *crossing = isinf(outer) ? 4 * shift : (inner + outer) / 2;
        if (fabs(outer - inner) < 1e-10 * fabs(shift)) return ODDSFIT_OK;
    }
    return ODDSFIT_NOT_CONVERGED;
}

static bool may_have_other_minima(const of_profiler *profiler)
{
    const double wald_z = profiler->shift / profiler->coefficient->std_error;
    return !profiler->is_convex &&
           (profiler->is_small_sample ||
            fabs(get_signed_root(profiler) / wald_z - 1) > MAX_WALD_DEVIATION);
}

/* Finds the endpoint of the interval at which the signed root is `z`. If a multistart finds a lower
 * minimum there, the true profile crosses further out, and the search continues. */
static oddsfit_status find_endpoint(of_profiler *profiler, double z, double *endpoint)
{
    double shift = z * profiler->coefficient->std_error;
    reset_to_estimate(profiler);
    bool has_improved = true;
    for (int search = 0; has_improved; search++) {
        if (search == MAX_MULTISTARTS) return ODDSFIT_NOT_CONVERGED;
        OF_TRY(find_crossing(profiler, z, &shift));
        *endpoint = profiler->coefficient->estimate + shift;
        if (!may_have_other_minima(profiler)) break;
        profiler->may_be_multimodal = true;
        OF_TRY(of_run_minimiser(&profiler->minimiser, 1e-10));
        OF_TRY(of_run_multistart(&profiler->minimiser, profiler->estimate, &has_improved));
    }
    return ODDSFIT_OK;
}

/* Finds the profile's increase where the profiled value is 0. It stops early, with an infinite
 * result, once the increase exceeds `max_increase`. */
static oddsfit_status find_increase_at_zero(of_profiler *profiler, double max_increase,
                                            double *increase)
{
    of_minimiser *minimiser = &profiler->minimiser;
    const double shift = -profiler->coefficient->estimate;
    const double wald_z = shift / profiler->coefficient->std_error;
    /* The square root of a small increase needs a smaller absolute error. */
    const double tolerance = 1e-10 * fmin(1, fmax(fabs(wald_z), 1e-6));
    reset_to_estimate(profiler);
    for (int step = 0; step == 0 || profiler->shift != shift; step++) {
        if (step == MAX_CONTINUATION_STEPS) return ODDSFIT_NOT_CONVERGED;
        OF_TRY(step_towards_shift(profiler, shift));
        OF_TRY(of_run_minimiser(minimiser, profiler->shift == shift ? tolerance : 1e-2));
        *increase = INFINITY;
        if (get_loss_increase(profiler) > max_increase && minimiser->decrement < 1)
            return ODDSFIT_OK;
    }
    bool should_search =
        profiler->may_be_multimodal || (isinf(max_increase) && may_have_other_minima(profiler));
    for (int search = 0; should_search; search++) {
        if (search == MAX_MULTISTARTS) return ODDSFIT_NOT_CONVERGED;
        OF_TRY(of_run_multistart(minimiser, profiler->estimate, &should_search));
        OF_TRY(of_run_minimiser(minimiser, tolerance));
    }
    if (minimiser->decrement > 1e-6 * fmax(1, get_loss_increase(profiler)))
        return ODDSFIT_NOT_CONVERGED;
    *increase = get_loss_increase(profiler);
    return ODDSFIT_OK;
}

/* A profile can enter a region where the information underflows. That makes one value NaN, and does
 * not fail the fit. */
static oddsfit_status set_nan_if_not_converged(oddsfit_status status, double *value)
{
    if (status != ODDSFIT_NOT_CONVERGED) return status;
    *value = NAN;
    return ODDSFIT_OK;
}

/* At the estimate, the tangent for the combination c is V c / c'V c. */
static void set_initial_tangent(const of_profiler *profiler)
{
    const int64_t p = profiler->root.size;
    of_multiply_root_vector(&profiler->root, true, profiler->combination, profiler->step);
    of_multiply_root_vector(&profiler->root, false, profiler->step, profiler->tangent);
    of_scale_vector(p, 1 / of_dot(p, profiler->combination, profiler->tangent), profiler->tangent);
}

oddsfit_status of_profile_combination(of_profiler *profiler, double critical_value,
                                      bool computes_test, oddsfit_coefficient *coefficient)
{
    profiler->coefficient = coefficient;
    profiler->may_be_multimodal = false;
    set_initial_tangent(profiler);
    OF_TRY(set_nan_if_not_converged(find_endpoint(profiler, -critical_value, &coefficient->ci_low),
                                    &coefficient->ci_low));
    OF_TRY(set_nan_if_not_converged(find_endpoint(profiler, critical_value, &coefficient->ci_high),
                                    &coefficient->ci_high));
    if (!computes_test) return ODDSFIT_OK;
    double increase = NAN;
    OF_TRY(set_nan_if_not_converged(
        find_increase_at_zero(profiler, UNDERFLOW_LOSS_INCREASE, &increase), &increase));
    coefficient->p_value = of_get_normal_p_value(sqrt(2 * increase));
    return ODDSFIT_OK;
}

/* Orthonormalises the combinations by Gram-Schmidt, and applies Givens rotations so that all but
 * the last are 0 at `theta`. */
static void isolate_last_combination(int p, const double *theta, double *combinations,
                                     int64_t count)
{
    double *end = combinations + count * p;
    for (double *vector = combinations; vector < end; vector += p) {
        for (const double *earlier = combinations; earlier < vector; earlier += p)
            of_add_scaled(p, -of_dot(p, earlier, vector), earlier, vector);
        of_scale_vector(p, 1 / of_norm(p, vector), vector);
    }
    for (double *vector = combinations, *next = vector + p; next < end; vector = next, next += p) {
        const double a = of_dot(p, vector, theta), b = of_dot(p, next, theta), norm = hypot(a, b);
        if (norm > 0) cblas_drot(p, next, 1, vector, 1, b / norm, a / norm);
    }
}

/* Finds the increase at zero while the minimiser's fixed combinations stay 0. `profiled` receives
 * the profiled value's estimate and its conditional standard error. */
static oddsfit_status find_joint_increase(of_profiler *profiler, oddsfit_coefficient *profiled,
                                          double *increase)
{
    of_minimiser *minimiser = &profiler->minimiser;
    const int64_t p = minimiser->problem->p;
    of_copy_vector(p, profiler->estimate, minimiser->problem->current.theta);
    OF_TRY(of_restart_minimiser(minimiser));
    of_copy_vector(p, minimiser->tangent, profiler->tangent);
    profiled->estimate = of_dot(p, minimiser->profiled, profiler->estimate);
    profiled->std_error = sqrt(minimiser->variance);
    profiler->coefficient = profiled;
    profiler->may_be_multimodal = false;
    return set_nan_if_not_converged(find_increase_at_zero(profiler, INFINITY, increase), increase);
}

oddsfit_status of_test_combinations_by_profile(of_profiler *profiler, double *combinations,
                                               int64_t count, double *statistic)
{
    of_minimiser *minimiser = &profiler->minimiser;
    const of_problem *problem = minimiser->problem;
    const int64_t p = problem->p;
    minimiser->fixed_tangents = OF_NEW(problem->pool, double, (count - 1) * p);
    if (!minimiser->fixed_tangents) return of_fail_no_memory(problem->task->error);
    isolate_last_combination((int)p, profiler->estimate, combinations, count);
    of_copy_vector(p, combinations + (count - 1) * p, profiler->combination);
    minimiser->fixed = combinations;
    minimiser->fixed_count = count - 1;
    oddsfit_coefficient profiled = {};
    const oddsfit_status status = find_joint_increase(profiler, &profiled, statistic);
    *statistic *= 2;
    profiler->coefficient = nullptr;
    minimiser->fixed_count = 0;
    of_free_allocation(problem->pool, minimiser->fixed_tangents);
    return status;
}
