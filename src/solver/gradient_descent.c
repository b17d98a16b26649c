/* Gradient descent on the mean log loss J: beta <- beta - rate * grad J, where beta belongs to
 * columns of mean 0 and variance 1, so that one learning rate suits them all.
 *
 * A Hessian is formed occasionally, only to measure the distance to the optimum. */
#include "linalg/algebra.h"
#include "solver/existence.h"
#include "solver/optimisers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

constexpr int64_t FIRST_CHECK_ITERATION = 256;
constexpr int64_t RATE_HISTORY_LENGTH = 9;
constexpr int MAX_LOSS_INCREASES = 50;
constexpr int MAX_STALLED_CHECKS = 20;

/* Distances to the optimum in standard errors: the tolerance, and the tolerance once rounding error
 * stops progress. */
constexpr double TOLERANCE = 1e-10;
constexpr double ROUNDING_TOLERANCE = 1e-6;

typedef struct {
    of_problem *problem;
    double *means, *variances; // of the columns
    double total_weight;
    double rate;
    double short_rates[RATE_HISTORY_LENGTH]; // a ring buffer
    int64_t short_rate_count;
} descent_state;

/* Finds the columns' moments and the aliased columns. Without an intercept nothing can absorb a
 * shift, so the columns are scaled but not centred. */
static oddsfit_status standardise_columns(descent_state *state)
{
    of_problem *problem = state->problem;
    double *means = state->means, *variances = state->variances;
    OF_TRY(of_compute_column_moments(problem->backend, means, variances));
    for (int64_t j = 0; j < problem->p; j++) {
        if (problem->backend->has_intercept && j > 0 && variances[j] > 0) continue;
        variances[j] = fmax(variances[j] + means[j] * means[j], DBL_MIN);
        means[j] = 0;
    }
    if (!problem->ridge) of_reset_basis(&problem->basis);
    return problem->basis.is_rank_known ? ODDSFIT_OK
                                        : of_find_rank(problem, problem->current.theta);
}

/* Sets `step` to minus the gradient of J in beta, converted to a change of theta. */
static void compute_descent_direction(const descent_state *state, const double *gradient,
                                      double *step)
{
    const of_problem *problem = state->problem;
    for (int64_t j = 0; j < problem->p; j++) {
        const double slope = (gradient[j] - state->means[j] * gradient[0]) / state->total_weight;
        step[j] = problem->basis.is_aliased[j] ? 0 : -slope / state->variances[j];
        step[0] -= state->means[j] * step[j];
    }
}

/* Takes a step by line search, and chooses the next initial rate from the two Barzilai-Borwein
 * rates, which match the curvature along this step. It is the long rate where the two agree, and
 * otherwise the smallest recent short rate (the rule of Frassoldati, Zanni and Zanghirati), which
 * is best for ill-conditioned problems. */
static oddsfit_status take_adaptive_step(descent_state *state, bool *has_moved)
{
    of_problem *problem = state->problem;
    const int64_t p = problem->p;
    const double slope = of_dot(p, problem->current.gradient, problem->step);
    of_line_search_result search;
    OF_TRY(of_run_line_search(problem, (of_objective){of_evaluate_log_loss, problem}, state->rate,
                              false, &search));
    *has_moved = search.length > 0;
    if (!*has_moved) return ODDSFIT_OK;
    double *gradient_change = problem->trial.gradient, *direction_change = problem->trial.theta;
    of_add_scaled(p, -1, problem->current.gradient, gradient_change);
    compute_descent_direction(state, gradient_change, direction_change);
    const double slope_change = of_dot(p, gradient_change, problem->step);
    const double long_rate = search.length * slope / slope_change;
    const double short_rate =
        search.length * slope_change / of_dot(p, gradient_change, direction_change);
    state->rate = 2 * search.length;
    if (!(short_rate > 0 && isfinite(long_rate))) return ODDSFIT_OK;
    state->short_rates[state->short_rate_count++ % RATE_HISTORY_LENGTH] = short_rate;
    state->rate = long_rate;
    if (short_rate >= 0.8 * long_rate) return ODDSFIT_OK;
    for (int64_t k = 0; k < of_min(state->short_rate_count, RATE_HISTORY_LENGTH); k++)
        state->rate = fmin(state->rate, state->short_rates[k]);
    return ODDSFIT_OK;
}

/* Takes a step at the user's learning rate. If that rate converges, J falls at every step after the
 * first few, so repeated increases are an error. */
static oddsfit_status take_fixed_step(const descent_state *state, int *increase_count)
{
    of_problem *problem = state->problem;
    const double previous_loss = problem->current.loss;
    of_add_scaled(problem->p, state->rate, problem->step, problem->current.theta);
    OF_TRY(of_evaluate_log_loss(problem, &problem->current, false));
    *increase_count += problem->current.loss > previous_loss * (1 + 1e-12);
    if (isfinite(problem->current.loss) && *increase_count < MAX_LOSS_INCREASES) return ODDSFIT_OK;
    return OF_FAIL(problem->task->error, ODDSFIT_NOT_CONVERGED,
                   "gradient descent diverges with a learning rate of %g: after %" PRId64
                   " iterations the loss "
                   "keeps rising; use a smaller rate, or leave it out to get a line search",
                   state->rate, problem->iteration_count);
}

/* Sets problem->step to the Newton step, which is not taken, and *distance to its length in
 * standard errors. */
static oddsfit_status measure_distance(const descent_state *state, double *distance)
{
    of_problem *problem = state->problem;
    OF_TRY(of_evaluate_log_loss(problem, &problem->current, true));
    OF_TRY(of_factor_with_refinement(problem, &problem->current));
    of_set_newton_step(problem);
    const double mean_weight = state->total_weight / (double)problem->backend->totals.row_count;
    const double slope = of_dot(problem->p, problem->current.gradient, problem->step);
    *distance = problem->hessian.weak_count > 0 ? INFINITY : sqrt(fabs(slope) / mean_weight);
    return ODDSFIT_OK;
}

/* Updates *distance, and sets *outcome if the descent has converged or seems to diverge. */
static oddsfit_status check_convergence(const descent_state *state, bool has_moved,
                                        double *distance, of_solver_outcome *outcome)
{
    of_problem *problem = state->problem;
    const double previous_distance = *distance;
    OF_TRY(measure_distance(state, distance));
    const bool is_far = of_bound_eta_change(&problem->hessian, problem->step) > 1e-3;
    const bool has_stalled = !has_moved || *distance > previous_distance / 2;
    if (!is_far && (*distance <= TOLERANCE || (*distance < ROUNDING_TOLERANCE && has_stalled))) {
        *outcome = OF_OPTIMUM_FOUND;
        return of_try_existence_proof(problem);
    }
    bool is_diverging = !has_moved || isinf(*distance);
    if (is_far && !is_diverging && !problem->has_finite_optimum)
        OF_TRY(of_check_step_separates(problem, &is_diverging));
    if (is_diverging) *outcome = OF_DIVERGING;
    return ODDSFIT_OK;
}

/* Convergence is checked when the gradient is small or the line search fails, and otherwise
 * whenever the iteration count has doubled. */
static oddsfit_status run_iterations(descent_state *state, of_solver_outcome *outcome)
{
    of_problem *problem = state->problem;
    double check_norm = 1e-10, distance = INFINITY;
    bool has_moved = true;
    int increase_count = 0, stall_count = 0;
    int64_t check_iteration = problem->iteration_count + FIRST_CHECK_ITERATION;
    while (problem->iteration_count <= problem->max_iterations) {
        OF_TRY(of_count_iteration(problem));
        compute_descent_direction(state, problem->current.gradient, problem->step);
        const double slope = of_dot(problem->p, problem->current.gradient, problem->step);
        const double gradient_norm = sqrt(fabs(slope) / state->total_weight);
        if (gradient_norm <= check_norm || !has_moved ||
            problem->iteration_count == check_iteration) {
            OF_TRY(check_convergence(state, has_moved, &distance, outcome));
            if (*outcome == OF_OPTIMUM_FOUND ||
                (*outcome == OF_DIVERGING && !problem->has_finite_optimum) ||
                (!has_moved && ++stall_count > MAX_STALLED_CHECKS))
                return ODDSFIT_OK;
            if (!has_moved) state->rate *= 1e4; // it may have been too small to change theta
            check_norm = fmin(check_norm, gradient_norm * fmin(0.5, TOLERANCE / distance / 2));
            check_iteration = 2 * problem->iteration_count;
            compute_descent_direction(state, problem->current.gradient, problem->step);
        }
        OF_TRY(problem->settings.learning_rate > 0 ? take_fixed_step(state, &increase_count)
                                                   : take_adaptive_step(state, &has_moved));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_run_gradient_descent(of_problem *problem, of_solver_outcome *outcome)
{
    const double learning_rate = problem->settings.learning_rate;
    descent_state state = {.problem = problem,
                           .means = OF_NEW(problem->pool, double, problem->p),
                           .variances = OF_NEW(problem->pool, double, problem->p),
                           .total_weight = of_get_total_weight(problem->backend),
                           .rate = learning_rate > 0 ? learning_rate : 1};
    if (problem->pool->has_failed) return of_fail_no_memory(problem->task->error);
    *outcome = OF_UNFINISHED;
    OF_TRY(standardise_columns(&state));
    OF_TRY(of_evaluate_log_loss(problem, &problem->current, false));
    if (!isfinite(problem->current.loss)) return of_fail_on_overflow(problem->task);
    return run_iterations(&state, outcome);
}
