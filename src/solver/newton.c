/* Newton's method with the exact observed information, to rounding error.
 *
 * It stops when a bound on the step's change of any linear predictor is small, which is independent
 * of units and weights. The change of the loss would not do: it is tiny while the coefficient of a
 * rare level is still far from its optimum. */
#include "linalg/algebra.h"
#include "solver/existence.h"
#include "solver/optimisers.h"

#include <math.h>

/* Tolerances on the change of eta. The standard errors come from the Hessian before the last step,
 * so their relative error is below that change. On large data it is far below, because the bound is
 * loose and the rows' errors cancel. */
constexpr double ETA_TOLERANCE = 1e-10;
constexpr double LARGE_DATA_ETA_TOLERANCE = 1e-7;
/* Below this change of eta, steps that stop shrinking are rounding error. */
constexpr double ROUNDING_ETA_CHANGE = 1e-4;

constexpr double DAMPING = 1e-8;
/* After this many iterations, slow progress is attributed to separation. */
constexpr int64_t MAX_ITERATIONS_BEFORE_SEPARATION_CHECK = 60;

/* Returns true if the step is longer than any damped step. The line search copes with that for the
 * logit, whose loss is then piecewise linear, but not for a loss that grows faster. */
static bool is_step_unusable(const of_problem *problem)
{
    return !of_has_capability(&problem->backend->family, OF_CANONICAL_LINK) &&
           !(of_bound_eta_change(&problem->hessian, problem->step) < 1e4 / DAMPING);
}

/* Factors the Hessian and sets the Newton step, with damping if the Hessian is nearly singular. Far
 * from the optimum, the curvature of all the rows that determine a column can underflow. */
static oddsfit_status compute_step(of_problem *problem)
{
    const of_factored_hessian *hessian = &problem->hessian;
    if (!isfinite(problem->current.loss)) return of_fail_on_overflow(problem->task);
    OF_TRY(of_factor_with_refinement(problem, &problem->current));
    of_set_newton_step(problem);
    if (hessian->is_finite && (hessian->weak_count > 0 || is_step_unusable(problem))) {
        OF_TRY(
            of_form_hessian(problem, (of_hessian_request){.damping = DAMPING}, &problem->current));
        OF_TRY(of_factor_with_refinement(problem, &problem->current));
        of_set_newton_step(problem);
    }
    return hessian->is_finite ? ODDSFIT_OK : of_fail_on_overflow(problem->task);
}

/* Takes the last step without evaluating it, and reports an optimum only if one provably exists. */
static oddsfit_status take_final_step(of_problem *problem, double squared_decrement,
                                      of_solver_outcome *outcome)
{
    OF_TRY(of_try_existence_proof(problem));
    *outcome = problem->has_finite_optimum ? OF_OPTIMUM_FOUND : OF_DIVERGING;
    of_add_scaled(problem->p, 1, problem->step, problem->current.theta);
    problem->current.loss -= squared_decrement / 2;
    return ODDSFIT_OK;
}

/* Newton's method with a line search, until a step changes no eta by more than the tolerance. */
static oddsfit_status run_newton(of_problem *problem, of_solver_outcome *outcome)
{
    const of_objective objective = {of_evaluate_log_loss, problem};
    const double tolerance =
        of_is_large_problem(problem) ? LARGE_DATA_ETA_TOLERANCE : ETA_TOLERANCE;
    double previous_squared_decrement = INFINITY;
    of_line_search_result search = {.length = 1};
    OF_TRY(of_evaluate_log_loss(problem, &problem->current, true));
    for (int64_t iteration = 0;; iteration++) {
        OF_TRY(compute_step(problem));
        OF_TRY(of_count_iteration(problem));
        const double squared_decrement =
            -of_dot(problem->p, problem->current.gradient, problem->step);
        const double eta_change = of_bound_eta_change(&problem->hessian, problem->step);
        const bool has_stalled =
            search.length == 0 || squared_decrement > previous_squared_decrement / 4;
        if (eta_change <= tolerance || (eta_change < ROUNDING_ETA_CHANGE && has_stalled))
            return take_final_step(problem, squared_decrement, outcome);
        previous_squared_decrement = squared_decrement;

        /* Along a separating direction, a full step leaves 1 / e of the slope. */
        if (!problem->has_finite_optimum && (search.slope_ratio > 0.2 || search.length == 0)) {
            bool is_diverging = search.length == 0 ||
                                iteration >= MAX_ITERATIONS_BEFORE_SEPARATION_CHECK ||
                                squared_decrement < 1e-8 * of_get_unit_weight(problem);
            if (!is_diverging) OF_TRY(of_check_step_separates(problem, &is_diverging));
            *outcome = OF_DIVERGING;
            if (is_diverging) return ODDSFIT_OK;
        }
        if (search.length == 0)
            return OF_FAIL(problem->task->error, ODDSFIT_NOT_CONVERGED,
                           "the fit did not converge: rounding error prevents the line search from "
                           "lowering the loss; look for extreme outliers or nearly identical "
                           "predictors");
        OF_TRY(of_run_line_search(problem, objective, 1, true, &search));
    }
}

oddsfit_status of_find_maximum(of_problem *problem, of_solver_outcome *outcome)
{
    *outcome = OF_UNFINISHED;
    if (of_is_staged_solver_faster(problem)) OF_TRY(of_run_quasi_newton(problem, outcome));
    return *outcome == OF_UNFINISHED ? run_newton(problem, outcome) : ODDSFIT_OK;
}
