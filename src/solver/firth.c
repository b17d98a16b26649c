/* Minimises Firth's penalised loss, which need not be convex. */
#include "solver/firth.h"

#include "linalg/algebra.h"
#include "solver/constrained.h"
#include "solver/optimisers.h"

#include <inttypes.h>
#include <math.h>

/* The tolerance on a step's change of eta. Below ROUNDING_ETA_CHANGE, steps that have not halved in
 * MAX_STALLED_STEPS iterations are rounding error. */
constexpr double ETA_TOLERANCE = 1e-11;
constexpr double ROUNDING_ETA_CHANGE = 1e-5;
constexpr int MAX_STALLED_STEPS = 8;

constexpr double CONTINUATION_RATIO = 8; // of consecutive multipliers of the penalty
constexpr double START_DAMPING = 1e-5;
constexpr double EXTREME_LOG_ODDS = 20;

/* The context of evaluate_scaled_firth_loss. */
typedef struct {
    of_problem *problem;
    double multiplier; // of the penalty
} scaled_firth_loss;

/* Takes two passes: one for the information, and one for the leverages in the gradient. */
static oddsfit_status evaluate_scaled_firth_loss(void *context, of_point *point, bool)
{
    of_problem *problem = ((const scaled_firth_loss *)context)->problem;
    const double multiplier = ((const scaled_firth_loss *)context)->multiplier;
    of_factored_hessian *hessian = &problem->hessian;
    OF_TRY(of_evaluate_factored_log_loss(problem, point, true));
    if (isinf(point->loss)) return ODDSFIT_OK;
    of_invert_hessian(hessian);
    double *root = hessian->inverse_root.dense;
    if (multiplier != 1) of_scale_vector(problem->p * problem->p, sqrt(multiplier), root);
    hessian->is_inverted = multiplier == 1;
    const of_pass_request request = {.kind = OF_PASS_FIRTH_GRADIENT,
                                     .firth = {.inverse_root = root}};
    OF_TRY(of_run_problem_pass(problem, request, point));
    point->loss -= multiplier * of_get_hessian_log_determinant(hessian) / 2;
    return ODDSFIT_OK;
}

oddsfit_status of_evaluate_firth_loss(void *problem, of_point *point, bool with_hessian)
{
    return evaluate_scaled_firth_loss(&(scaled_firth_loss){problem, 1}, point, with_hessian);
}

double of_get_firth_scale_correction(const of_problem *problem)
{
    double sum = 0;
    for (int64_t j = 0; j < problem->p; j++)
        if (!problem->basis.is_aliased[j]) sum += log(problem->backend->scale[j]);
    return sum;
}

/* With large weights, the penalty is too weak to keep the first steps out of regions where the
 * information is singular. So it is first multiplied by the mean weight, and relaxed in stages. */
static oddsfit_status run_continuation(of_minimiser *minimiser)
{
    of_problem *problem = minimiser->problem;
    const of_objective firth_objective = minimiser->objective;
    scaled_firth_loss loss = {problem, of_get_total_weight(problem->backend) /
                                           (double)problem->backend->totals.row_count};
    oddsfit_status status = ODDSFIT_OK;
    minimiser->objective = (of_objective){evaluate_scaled_firth_loss, &loss};
    while (loss.multiplier > CONTINUATION_RATIO && status == ODDSFIT_OK) {
        status = of_restart_minimiser(minimiser);
        if (status == ODDSFIT_OK) status = of_run_minimiser(minimiser, loss.multiplier / 100);
        loss.multiplier /= CONTINUATION_RATIO;
    }
    minimiser->objective = firth_objective;
    return status;
}

/* Iterates to the nearest local minimum, to rounding error. */
static oddsfit_status iterate_to_convergence(of_minimiser *minimiser)
{
    of_problem *problem = minimiser->problem;
    double min_eta_change = INFINITY;
    bool has_moved = true;
    for (int stall_count = 0;;) {
        OF_TRY(of_count_iteration(problem));
        const double eta_change = of_bound_eta_change(&problem->hessian, problem->step);
        stall_count = eta_change < min_eta_change / 2 ? 0 : stall_count + 1;
        min_eta_change = fmin(min_eta_change, eta_change);
        const bool has_stalled = !has_moved || stall_count > MAX_STALLED_STEPS;
        if (eta_change <= ETA_TOLERANCE || (eta_change < ROUNDING_ETA_CHANGE && has_stalled))
            return ODDSFIT_OK;
        if (!has_moved)
            return OF_FAIL(problem->task->error, ODDSFIT_NOT_CONVERGED,
                           "Firth's estimate did not converge: rounding error prevents the line "
                           "search from lowering the loss; look for extreme outliers or nearly "
                           "identical predictors");
        OF_TRY(of_take_minimiser_step(minimiser, &has_moved));
    }
}

/* The loss with every outcome replaced by 1/2, which differs from the loss by a linear term. */
typedef struct {
    of_problem *problem;
    const double *linear_term;
} symmetric_loss;

static oddsfit_status evaluate_symmetric_loss(void *context, of_point *point, bool with_hessian)
{
    const symmetric_loss *loss = context;
    of_problem *problem = loss->problem;
    OF_TRY(with_hessian
               ? of_form_hessian(problem, (of_hessian_request){.damping = START_DAMPING}, point)
               : of_evaluate_log_loss(problem, point, false));
    point->loss += of_dot(problem->p, loss->linear_term, point->theta);
    of_add_scaled(problem->p, 1, loss->linear_term, point->gradient);
    return ODDSFIT_OK;
}

/* Large offsets can make the information singular at the default start, where the penalty is then
 * infinite. The symmetric loss is a smoothed sum of |log odds| / 2, so its minimum absorbs what it
 * can of the offsets, ignores outliers, and leaves rows of full rank near even odds. */
static oddsfit_status absorb_offsets(of_problem *problem)
{
    const int64_t p = problem->p;
    of_point *current = &problem->current;
    OF_TRY(of_evaluate_factored_log_loss(problem, current, true));
    if (current->loss <= 2 * of_get_total_weight(problem->backend)) return ODDSFIT_OK;
    double *linear_term = OF_NEW(problem->pool, double, p);
    if (!linear_term) return of_fail_no_memory(problem->task->error);
    /* At two opposite, distant points, each row's probabilities are 0 and 1. */
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int64_t j = 0; j < p; j++)
            current->theta[j] = sign * 1e30 * of_get_pseudorandom((uint64_t)j + 1);
        OF_TRY(of_evaluate_log_loss(problem, current, false));
        of_add_scaled(p, -0.5, current->gradient, linear_term);
    }
    const of_objective objective = {evaluate_symmetric_loss,
                                    &(symmetric_loss){problem, linear_term}};
    of_clear_vector(p, current->theta);
    OF_TRY(objective.evaluate(objective.context, current, true));
    of_line_search_result search = {.length = 1};
    for (int iteration = 0; iteration < OF_DEFAULT_MAX_ITERATIONS && search.length > 0;
         iteration++) {
        OF_TRY(of_factor_hessian(&problem->hessian));
        of_set_newton_step(problem);
        const double squared_decrement = -of_dot(p, current->gradient, problem->step);
        if (!(squared_decrement > 1e-3 * of_get_unit_weight(problem))) break;
        OF_TRY(of_run_line_search(problem, objective, 1, true, &search));
    }
    return ODDSFIT_OK;
}

/* Counts the rows whose signed margin at `theta` exceeds EXTREME_LOG_ODDS and, unless `rank` is
 * nullptr, adds the rank of the other rows to *rank. */
static oddsfit_status count_extreme_rows(const of_problem *problem, const double *theta,
                                         int64_t *count, int64_t *rank)
{
    of_backend *backend = problem->backend;
    OF_TRY(of_exclude_rows(backend, theta, true, EXTREME_LOG_ODDS));
    *count = backend->excluded.count;
    if (*count == 0) return ODDSFIT_OK;
    if (rank) {
        of_problem other_rows;
        OF_TRY(of_create_problem(&other_rows, backend, &problem->settings, problem->task,
                                 problem->pool));
        other_rows.hessian.first_product_column = problem->hessian.first_product_column;
        OF_TRY(of_find_rank(&other_rows, other_rows.current.theta));
        for (int64_t j = 0; j < problem->p; j++) *rank += !other_rows.basis.is_aliased[j];
    }
    return of_reinclude_rows(backend, (of_directions){0, theta});
}

/* Along a direction that changes only rows which their offsets predict, the likelihood is flat, and
 * the penalty has a local maximum wherever one of them nears even odds. No search covers them all,
 * so this is an error. Offsets that the coefficients absorb leave no extreme row at the estimate.
 */
static oddsfit_status check_offsets(const of_problem *problem)
{
    int64_t count = 0, rank = 0;
    OF_TRY(count_extreme_rows(problem, problem->current.theta, &count, nullptr));
    if (count == 0) return ODDSFIT_OK;
    of_clear_vector(problem->p, problem->trial.theta);
    OF_TRY(count_extreme_rows(problem, problem->trial.theta, &count, &rank));
    for (int64_t j = 0; j < problem->p; j++) rank += problem->basis.is_aliased[j];
    if (count == 0 || rank >= problem->p) return ODDSFIT_OK;
    return OF_FAIL(problem->task->error, ODDSFIT_BAD_DATA,
                   "the offset alone predicts %" PRId64
                   " rows with log odds over %g, and the other rows "
                   "do not determine the coefficients, so Firth's penalised likelihood has several "
                   "local maxima; check that the offset is in log odds, or remove those rows",
                   count, EXTREME_LOG_ODDS);
}

static oddsfit_status maximise_firth_likelihood(of_problem *problem)
{
    of_minimiser minimiser =
        of_create_minimiser(problem, (of_objective){of_evaluate_firth_loss, problem});
    if (problem->pool->has_failed) return of_fail_no_memory(problem->task->error);
    if (of_get_total_weight(problem->backend) < 2)
        return OF_FAIL(problem->task->error, ODDSFIT_BAD_DATA,
                       "the weights add up to less than 2, so Firth's penalty would dominate the "
                       "likelihood; frequency weights must count rows");
    problem->is_exact = true;

    if (of_is_large_problem(problem)) OF_TRY(of_start_from_samples(problem));
    OF_TRY(of_find_rank(problem, problem->current.theta));
    if (problem->backend->has_offset) OF_TRY(absorb_offsets(problem));
    OF_TRY(run_continuation(&minimiser));
    OF_TRY(of_restart_minimiser(&minimiser));
    if (!isfinite(problem->current.loss)) return of_fail_on_overflow(problem->task);
    OF_TRY(iterate_to_convergence(&minimiser));
    /* The penalty's curvature is at most the information times half the largest variance of a
     * fitted log odds. Where that is small, there is no second minimum nearby. */
    for (bool has_improved = !of_is_well_determined(&problem->hessian); has_improved;) {
        OF_TRY(of_run_multistart(&minimiser, nullptr, &has_improved));
        if (has_improved) OF_TRY(iterate_to_convergence(&minimiser));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_solve_firth(of_problem *problem)
{
    const oddsfit_status status = maximise_firth_likelihood(problem);
    if (problem->backend->has_offset && (status == ODDSFIT_OK || status == ODDSFIT_NOT_CONVERGED))
        OF_TRY(check_offsets(problem));
    return status;
}
