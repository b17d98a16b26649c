#include "solver/penalised/stopping.h"

#include "solver/penalised/duality_gap.h"

constexpr int64_t MAX_WARM_START_STEPS = 12;
/* A path uses a tighter tolerance while it has at most this many active coefficients. */
constexpr int64_t EARLY_PATH_ACTIVE_COUNT = 12;

/* All tolerances are fractions of the objective. Without the dense Hessian, the duality gap must be
 * below MAX_GAP. */
constexpr double MAX_GAP = 9e-7;
/* The decrease that may remain at each accuracy level, as the dense Hessian predicts it, or else as
 * the estimated gap or the recent steps do. The last two can only tighten MAX_GAP. */
static const struct {
    double by_hessian, by_gap, by_history;
} TOLERANCES[] = {[OF_ACCURACY_DEFAULT] = {2e-8, MAX_GAP, 0},
                  [OF_ACCURACY_FOLD] = {2e-8, MAX_GAP, 0},
                  [OF_ACCURACY_PATH] = {1e-11, 1e-7, 1e-7},
                  [OF_ACCURACY_EXACT] = {1e-24, 1e-22, 1e-21}};
/* Below this fraction, predicted decreases that stop shrinking are rounding error. */
constexpr double ROUNDING_DECREASE = 1e-14;
constexpr double WARM_START_TOLERANCE = 2e-3;

static double sum_decreases(const of_proximal_solver *solver, int64_t first, int64_t end)
{
    double sum = 0;
    for (int64_t k = first; k < end; k++) sum += solver->decreases[k % OF_MAX_RECORDED_STEPS];
    return sum;
}

/* Estimates the remaining decrease as the total over the last quarter of the steps. For a pure
 * lasso, it extrapolates the ratio of the last two quarters as a geometric series. */
static bool has_converged_by_history(const of_proximal_solver *solver)
{
    const double objective = solver->current.loss;
    const int64_t window =
        of_min(OF_MAX_RECORDED_STEPS / 2,
               of_max(4, of_max(solver->step_count, solver->max_step_count) / 4));
    if (fabs(solver->predicted_decrease) > TOLERANCES[solver->accuracy].by_gap * objective ||
        solver->step_count < window)
        return false;
    double remaining = sum_decreases(solver, solver->step_count - window, solver->step_count);
    if (solver->penalty.l2 == 0 && solver->step_count >= 2 * window) {
        const double rate =
            fmax(0.05, remaining / sum_decreases(solver, solver->step_count - 2 * window,
                                                 solver->step_count - window));
        if (rate < 0.4) remaining *= 1.5 * rate / (1 - rate);
    }
    return remaining + solver->predicted_decrease <=
           TOLERANCES[solver->accuracy].by_history * objective;
}

bool of_can_skip_final_pass(const of_proximal_solver *solver)
{
    return solver->accuracy != OF_ACCURACY_DEFAULT && solver->accuracy != OF_ACCURACY_EXACT &&
           solver->approximation.kind == OF_APPROXIMATION_DENSE && !solver->is_step_projected;
}

/* Tests the duality gap. A free estimate decides when to pay for the rigorous bound, which needs
 * the diagonal sums at `current`; they are requested from the pass whose estimate should be small
 * enough. `is_final` means that further steps cannot lower the objective. */
static oddsfit_status test_duality_gap(of_proximal_solver *solver, bool is_final,
                                       of_convergence *convergence)
{
    of_hessian_approximation *approximation = &solver->approximation;
    const double tolerance = MAX_GAP * solver->current.loss,
                 target = TOLERANCES[solver->accuracy].by_gap * solver->current.loss;
    if (!is_final && fabs(solver->predicted_decrease) > 100 * target) return ODDSFIT_OK;
    double gap = of_estimate_duality_gap(solver, false);
    const int64_t stiff_count = of_count_stiff_coefficients(solver);
    const bool eliminates_stiff = stiff_count > 0 && gap > tolerance &&
                                  (is_final || isinf(gap) || stiff_count <= solver->step_count);
    if (isinf(gap) && of_switch_to_dense_hessian(approximation, (double)stiff_count)) {
        *convergence = OF_NEEDS_NEW_STEP;
        return approximation->pool->has_failed ? of_fail_no_memory(solver->task->error)
                                               : ODDSFIT_OK;
    }
    if (eliminates_stiff) gap = of_estimate_duality_gap(solver, true);
    const bool is_estimate_rigorous = !eliminates_stiff && !solver->backend->has_intercept;
    const double max_estimate =
        fmin(solver->max_gap_estimate,
             is_final || has_converged_by_history(solver) ? tolerance : target);
    const double rate = isfinite(solver->gap_estimate) ? fmin(1, gap / solver->gap_estimate) : 1;
    solver->gap_estimate = gap;
    const bool is_accurate = is_final || gap <= max_estimate;
    if (is_accurate && (solver->is_gap_bounded || of_bound_gap_without_pass(solver) <= tolerance)) {
        *convergence = OF_CONVERGED;
        return ODDSFIT_OK;
    }
    if (solver->is_gap_bounded) return ODDSFIT_OK;
    approximation->diagonal.is_requested =
        !is_estimate_rigorous &&
        gap * (approximation->diagonal.max_squares ? 1 : rate) <= max_estimate;
    /* Diagonal sums that arrive a step early are used if the estimate is far below `tolerance`. */
    const bool attempts_bound = is_accurate || (!is_estimate_rigorous && gap <= 1e-3 * tolerance &&
                                                isinf(solver->max_gap_estimate));
    if (!is_final && !(attempts_bound && fabs(solver->predicted_decrease) <= tolerance &&
                       (is_estimate_rigorous || approximation->diagonal.is_current)))
        return ODDSFIT_OK;
    if (!is_estimate_rigorous) {
        if (!approximation->diagonal.is_current)
            OF_TRY(
                of_measure_diagonal(approximation, solver->current.theta, solver->trial.gradient));
        const double estimate = gap;
        *convergence = OF_NEEDS_NEW_STEP;
        OF_TRY(of_bound_duality_gap(solver, eliminates_stiff, tolerance, &gap));
        if (!(gap <= tolerance)) solver->max_gap_estimate = estimate / 2;
    }
    approximation->diagonal.is_requested = false;
    solver->is_gap_bounded = gap <= tolerance;
    if (solver->is_gap_bounded && is_accurate) *convergence = OF_CONVERGED;
    return ODDSFIT_OK;
}

/* A warm start needs no more accuracy than the sampling error of its rows. */
static bool has_warm_start_converged(const of_proximal_solver *solver)
{
    const of_backend *backend = solver->backend;
    const double sampling_error = (double)(backend->coefficient_count * solver->sample.stride) *
                                  of_get_total_weight(backend) /
                                  (double)(2 * backend->totals.row_count);
    return solver->step_count == MAX_WARM_START_STEPS ||
           solver->predicted_decrease <
               fmax(sampling_error, WARM_START_TOLERANCE * solver->current.loss);
}

static bool has_converged_by_hessian(const of_proximal_solver *solver)
{
    double remaining = of_can_skip_final_pass(solver) && solver->step_count > 0
                           ? solver->remaining_fraction * solver->predicted_decrease
                           : solver->predicted_decrease;
    if (solver->accuracy == OF_ACCURACY_PATH &&
        solver->approximation.quadratic.active_count <= EARLY_PATH_ACTIVE_COUNT)
        remaining *= 300;
    /* Along a direction with less curvature than the damping, the prediction is too small. */
    if (solver->accuracy != OF_ACCURACY_EXACT && of_is_damping_dominant(&solver->approximation))
        remaining *= 1e4;
    return fabs(remaining) <= TOLERANCES[solver->accuracy].by_hessian * solver->current.loss &&
           !of_is_approximation_inaccurate(&solver->approximation);
}

oddsfit_status of_test_convergence(of_proximal_solver *solver, const of_step_history *history,
                                   bool is_stalled, of_convergence *convergence)
{
    const bool is_final = (is_stalled && history->has_stalled) ||
                          fabs(solver->predicted_decrease) <=
                              TOLERANCES[OF_ACCURACY_EXACT].by_hessian * solver->current.loss;
    *convergence = OF_NOT_CONVERGED;
    if (solver->accuracy == OF_ACCURACY_WARM_START) {
        if (is_final || history->step_length == 0 || has_warm_start_converged(solver))
            *convergence = OF_CONVERGED;
        return ODDSFIT_OK;
    }
    if (solver->approximation.kind != OF_APPROXIMATION_DENSE)
        return test_duality_gap(solver, is_final, convergence);
    if (is_final || has_converged_by_hessian(solver)) *convergence = OF_CONVERGED;
    return ODDSFIT_OK;
}

bool of_detect_stall(const of_proximal_solver *solver, of_step_history *history)
{
    const int64_t max_stalled_steps =
        solver->approximation.kind == OF_APPROXIMATION_DENSE ? 4 : 30 + solver->step_count / 4;
    if (solver->predicted_decrease < history->min_decrease / 2)
        history->min_decrease = solver->predicted_decrease,
        history->min_decrease_step = solver->step_count;
    return fabs(solver->predicted_decrease) < ROUNDING_DECREASE * solver->current.loss &&
           (history->step_length == 0 ||
            solver->step_count - history->min_decrease_step >= max_stalled_steps);
}

bool of_is_nearly_converged(const of_proximal_solver *solver, const of_step_history *history)
{
    const double rate = solver->predicted_decrease / history->predicted_decrease;
    return solver->approximation.kind == OF_APPROXIMATION_DENSE &&
           !of_is_approximation_inaccurate(&solver->approximation) && rate > 0 && rate < 0.125 &&
           solver->predicted_decrease * rate * rate * (of_can_skip_final_pass(solver) ? rate : 1) <
               TOLERANCES[solver->accuracy].by_hessian * solver->current.loss;
}
