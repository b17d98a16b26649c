#include "solver/penalised/proximal.h"

#include "linalg/algebra.h"
#include "solver/penalised/stopping.h"

constexpr int MAX_LINE_SEARCH_ATTEMPTS = 60;
constexpr int64_t SAMPLE_GROWTH = 8; // the ratio of consecutive sample sizes

oddsfit_status of_init_proximal_solver(of_proximal_solver *solver, of_backend *backend,
                                       const of_penalty *penalty,
                                       const of_solver_settings *settings, const of_task *task,
                                       of_accuracy_level accuracy, of_workload_hint hint)
{
    const int64_t p = backend->coefficient_count;
    *solver = (of_proximal_solver){.backend = backend,
                                   .settings = settings,
                                   .task = task,
                                   .penalty = *penalty,
                                   .accuracy = accuracy,
                                   .remaining_fraction = 0.01};
    solver->approximation = of_create_approximation(backend, &solver->penalty, task, hint,
                                                    accuracy == OF_ACCURACY_EXACT, &solver->pool);
    /* The L-BFGS pairs may take a small fraction of the data's memory and of a pass's time. */
    const double pairs_within_budget = backend->pass_work / (double)(32 * p + 1);
    const int64_t pair_count =
        solver->approximation.kind == OF_APPROXIMATION_DENSE
            ? OF_LBFGS_PAIR_COUNT / 2
            : (int64_t)fmax(p > 100000 ? 4 : 8, fmin(OF_MAX_LBFGS_PAIR_COUNT, pairs_within_budget));
    solver->lbfgs = of_create_lbfgs(p, pair_count, &solver->pool);
    solver->lbfgs.thread_count = task->thread_count;
    double **const vectors[] = {&solver->current.theta, &solver->current.gradient,
                                &solver->trial.theta, &solver->trial.gradient, &solver->target};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++)
        *vectors[k] = OF_NEW(&solver->pool, double, p);

    for (int k = 0; k < OF_PATH_HISTORY_LENGTH && hint.lambda_count > OF_PATH_HISTORY_LENGTH &&
                    solver->approximation.kind == OF_APPROXIMATION_DENSE;
         k++)
        solver->path_history[k] = (of_point){.theta = OF_NEW(&solver->pool, double, p),
                                             .gradient = OF_NEW(&solver->pool, double, p)};
    return solver->pool.has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}

void of_set_proximal_start(of_proximal_solver *solver, const double *theta)
{
    of_copy_vector(solver->penalty.coefficient_count, theta, solver->current.theta);
    solver->is_evaluated = false;
    solver->path_history_length = 0;
}

void of_get_loss_gradient(const of_proximal_solver *solver, double *gradient)
{
    of_copy_vector(solver->penalty.coefficient_count, solver->current.gradient, gradient);
    of_add_penalty(&solver->penalty, -1, solver->current.theta, &(double){}, gradient);
}

/* Evaluates the penalised objective at point->theta, in one pass. */
static oddsfit_status evaluate_objective(of_proximal_solver *solver, of_point *point)
{
    if (solver->approximation.needs_refresh && solver->approximation.kind == OF_APPROXIMATION_DENSE)
        solver->lbfgs.pair_count = 0;
    OF_TRY(of_evaluate_and_refresh(&solver->approximation, solver->sample, point));
    of_add_penalty(&solver->penalty, 1, point->theta, &point->loss, point->gradient);
    return ODDSFIT_OK;
}

/* Adds `multiplier` times the penalty to `current` and to the L-BFGS pairs. -1 removes it. */
static void add_penalty_to_state(of_proximal_solver *solver, double multiplier)
{
    const int64_t p = solver->penalty.coefficient_count;
    of_add_penalty(&solver->penalty, multiplier, solver->current.theta, &solver->current.loss,
                   solver->current.gradient);
    for (int64_t k = 0;
         solver->penalty.l2 > 0 && k < of_min(solver->lbfgs.pair_count, solver->lbfgs.capacity);
         k++) {
        of_add_penalty(&solver->penalty, multiplier, solver->lbfgs.theta_changes + k * p,
                       &(double){}, solver->lbfgs.gradient_changes + k * p);
        solver->lbfgs.product[k] =
            of_dot(p, solver->lbfgs.theta_changes + k * p, solver->lbfgs.gradient_changes + k * p);
    }
}

/* Evaluates the starting point. If it is worse than equal probabilities for all classes, the
 * intercept-only model replaces it where that is better. */
static oddsfit_status evaluate_start(of_proximal_solver *solver)
{
    const of_backend *backend = solver->backend;
    solver->lbfgs.pair_count = 0;
    of_make_feasible(&solver->penalty, solver->current.theta);
    OF_TRY(evaluate_objective(solver, &solver->current));
    solver->is_evaluated = true;
    if (solver->current.loss <=
        1.001 * log((double)backend->family.class_count) * of_get_total_weight(backend))
        return ODDSFIT_OK;
    of_set_null_start(backend, solver->trial.theta);
    of_make_feasible(&solver->penalty, solver->trial.theta);
    OF_TRY(evaluate_objective(solver, &solver->trial));
    if (!(solver->current.loss <= solver->trial.loss))
        of_copy_vector(backend->coefficient_count, solver->trial.theta, solver->current.theta);
    solver->approximation.needs_refresh = true;
    OF_TRY(evaluate_objective(solver, &solver->current));
    return isfinite(solver->current.loss) ? ODDSFIT_OK : of_fail_on_overflow(solver->task);
}

/* Extrapolates three vectors quadratically into `next`. Returns false if their two differences are
 * too dissimilar for that to be reliable. */
static bool extrapolate_sequence(int64_t p, const double *newest, const double *middle,
                                 const double *oldest, double *next)
{
    double squared_length = 0, squared_change = 0;
    for (int64_t j = 0; j < p; j++) {
        const double step = newest[j] - middle[j], change = step - (middle[j] - oldest[j]);
        next[j] = newest[j] + step + change;
        squared_length += step * step;
        squared_change += change * change;
    }
    return squared_change <= squared_length / 3;
}

/* The solution and its gradient change smoothly along the path, so extrapolating both gives an
 * L-BFGS pair in the direction of the next step. */
static void extrapolate_lbfgs_pair(of_proximal_solver *solver)
{
    const int64_t p = solver->penalty.coefficient_count;
    of_point *history = solver->path_history;
    if (solver->path_history_length > 0 &&
        memcmp(history[0].theta, solver->current.theta, (size_t)p * sizeof(double)) == 0)
        return;
    const of_point oldest = history[2];
    history[2] = history[1], history[1] = history[0], history[0] = oldest;
    of_copy_vector(p, solver->current.theta, history[0].theta);
    of_copy_vector(p, solver->current.gradient, history[0].gradient);
    if (++solver->path_history_length < OF_PATH_HISTORY_LENGTH) return;
    if (!extrapolate_sequence(p, history[0].theta, history[1].theta, history[2].theta,
                              solver->trial.theta) ||
        !extrapolate_sequence(p, history[0].gradient, history[1].gradient, history[2].gradient,
                              solver->trial.gradient))
        return;
    solver->lbfgs.pair_count = 0;
    of_add_lbfgs_pair(&solver->lbfgs, &solver->current, &solver->trial);
}

/* Resets the counters, and moves the solver's state to a new `lambda`. */
static oddsfit_status begin_lambda(of_proximal_solver *solver, double lambda)
{
    solver->step_count = 0;
    solver->iterations = solver->earlier_iterations;
    solver->approximation.cost_at_lambda = 0;
    solver->approximation.stiff_stage = 0;
    solver->gap_estimate = solver->max_gap_estimate = INFINITY;
    solver->is_at_iteration_limit = solver->is_gap_bounded = false;
    if (solver->is_evaluated) add_penalty_to_state(solver, -1);
    if (solver->is_evaluated && solver->path_history[0].theta) extrapolate_lbfgs_pair(solver);
    of_set_lambda(&solver->penalty, lambda);
    if (!solver->is_evaluated) return evaluate_start(solver);
    add_penalty_to_state(solver, 1);
    return of_adapt_approximation_to_lambda(&solver->approximation, solver->current.curvature);
}

typedef struct {
    const of_proximal_solver *solver;
    const double *gradient;
} slope_job;

static of_range_sums sum_slopes(const void *context, of_range range)
{
    const slope_job *job = context;
    const of_proximal_solver *solver = job->solver;
    const double *theta = solver->current.theta, *target = solver->target,
                 *gradient = job->gradient;
    double slope = 0;
    for (int64_t j = range.first; j < range.end; j++) {
        const double lasso = solver->penalty.l1 > 0 ? of_get_l1_weight(&solver->penalty, j) : 0;
        slope += gradient[j] * (target[j] - theta[j]) + lasso * (fabs(target[j]) - fabs(theta[j]));
    }
    return (of_range_sums){{slope}};
}

/* Returns the smooth part's derivative along the step to `target`, given its `gradient`, plus the
 * change in the L1 term over that step. */
static double compute_directional_derivative(const of_proximal_solver *solver,
                                             const double *gradient)
{
    return of_run_on_coefficients(&solver->penalty, sum_slopes, &(slope_job){solver, gradient})
        .values[0];
}

/* Sets `target` and `predicted_decrease`. The L-BFGS pairs are discarded if their step predicts
 * much less decrease than the uncorrected step, or so much more that they must hold rounding error.
 */
static oddsfit_status compute_step(of_proximal_solver *solver)
{
    of_hessian_approximation *approximation = &solver->approximation;
    for (;; solver->lbfgs.pair_count = 0) {
        double uncorrected_decrease = 0;
        if (approximation->kind == OF_APPROXIMATION_DENSE) {
            OF_TRY(of_minimise_quadratic_model(&approximation->quadratic, &solver->current,
                                               solver->target));
            uncorrected_decrease =
                -compute_directional_derivative(solver, solver->current.gradient) / 2;
            solver->is_step_projected =
                solver->lbfgs.pair_count > 0 &&
                !of_apply_lbfgs_correction(&approximation->quadratic, &solver->lbfgs,
                                           &solver->current, solver->target);
        } else {
            of_compute_orthant_step(&approximation->preconditioner, &solver->lbfgs,
                                    &solver->current, solver->target);
        }
        of_centre_classes(&solver->penalty, solver->target);
        solver->predicted_decrease =
            -compute_directional_derivative(solver, solver->current.gradient) / 2;
        const bool is_implausible = approximation->kind == OF_APPROXIMATION_DENSE &&
                                    solver->predicted_decrease > 1000 * uncorrected_decrease;
        if ((solver->predicted_decrease > uncorrected_decrease / 4 && !is_implausible) ||
            solver->lbfgs.pair_count == 0)
            break;
    }
    return isfinite(solver->predicted_decrease) ? ODDSFIT_OK : of_fail_on_overflow(solver->task);
}

/* Moves `target` from `previous_length` to `length` times the full step. */
static void shorten_step(of_proximal_solver *solver, double previous_length, double length)
{
    if (solver->approximation.kind != OF_APPROXIMATION_DENSE && of_is_nonsmooth(&solver->penalty)) {
        of_shorten_orthant_step(&solver->approximation.preconditioner, &solver->current, length,
                                solver->target);
        return;
    }
    for (int64_t j = 0; j < solver->penalty.coefficient_count; j++)
        solver->target[j] =
            solver->current.theta[j] +
            length / previous_length * (solver->target[j] - solver->current.theta[j]);
}

/* Moves to the trial point. A Hessian that was formed at a rejected trial is formed again here. */
static oddsfit_status accept_step(of_proximal_solver *solver, double mean_slope, bool was_refreshed,
                                  bool was_shortened)
{
    const of_point previous = solver->current;
    const double decrease = previous.loss - solver->trial.loss;
    solver->decreases[solver->step_count++ % OF_MAX_RECORDED_STEPS] =
        decrease > 1e-10 * previous.loss ? decrease : fabs(mean_slope);
    if (!was_refreshed || solver->approximation.kind != OF_APPROXIMATION_DENSE)
        of_add_lbfgs_pair(&solver->lbfgs, &previous, &solver->trial);
    solver->current = solver->trial;
    solver->trial = previous;
    solver->approximation.needs_refresh = was_refreshed && was_shortened;
    return solver->approximation.needs_refresh ? evaluate_objective(solver, &solver->current)
                                               : ODDSFIT_OK;
}

/* A backtracking (Armijo) line search. Sets *length to the accepted fraction of the step, or to 0.
 */
static oddsfit_status run_line_search(of_proximal_solver *solver, double *length)
{
    const int64_t p = solver->penalty.coefficient_count;
    const bool refreshes_hessian = solver->approximation.needs_refresh;
    *length = 1;
    for (int attempt = 0; attempt < MAX_LINE_SEARCH_ATTEMPTS; attempt++) {
        const double slope = attempt == 0
                                 ? -2 * solver->predicted_decrease
                                 : compute_directional_derivative(solver, solver->current.gradient),
                     previous_length = *length;
        if (memcmp(solver->current.theta, solver->target, (size_t)p * sizeof(double)) == 0) break;
        of_copy_in_parallel(solver->task->thread_count, p, solver->target, solver->trial.theta);
        OF_TRY(evaluate_objective(solver, &solver->trial));
        const double new_slope = compute_directional_derivative(solver, solver->trial.gradient);
        if (slope < 0 &&
            of_is_step_acceptable(solver->current.loss, solver->trial.loss, 1, slope, new_slope))
            return accept_step(solver, (slope + new_slope) / 2, refreshes_hessian, attempt > 0);
        *length *= of_shorten_step(solver->current.loss, solver->trial.loss, 1, slope, new_slope);
        solver->approximation.cost_since_refresh++, solver->approximation.cost_at_lambda++;
        shorten_step(solver, previous_length, *length);
    }
    *length = 0;
    solver->approximation.diagonal.is_current = false;
    return ODDSFIT_OK;
}

/* Reports progress, counts the next step, and enforces the iteration limit. */
static oddsfit_status count_iteration(of_proximal_solver *solver)
{
    const of_solver_settings *settings = solver->settings;
    const int64_t limit =
        settings->max_iterations ? settings->max_iterations : OF_DEFAULT_MAX_ITERATIONS;
    const double iteration = ceil(solver->iterations);
    if (solver->iterations == 0 || iteration > solver->reported_iteration) {
        const double log_loss =
            solver->current.loss - of_evaluate_penalty(&solver->penalty, solver->current.theta);
        solver->reported_iteration = iteration;
        if (solver->accuracy != OF_ACCURACY_WARM_START)
            OF_TRY(of_report_progress(
                solver->task,
                (oddsfit_progress){.stage = ODDSFIT_ITERATION,
                                   .iteration = (int64_t)iteration,
                                   .mean_log_loss =
                                       log_loss / of_get_total_weight(solver->backend)}));
    }
    const double fraction = of_get_iteration_fraction(&solver->approximation);
    solver->is_at_iteration_limit = solver->iterations + fraction > (double)limit;
    if (!solver->is_at_iteration_limit) solver->iterations += fraction;
    return solver->is_at_iteration_limit && !settings->accepts_unconverged &&
                   solver->accuracy != OF_ACCURACY_WARM_START
               ? of_fail_on_iterations(solver->task, limit)
               : ODDSFIT_OK;
}

/* After a failed line search or a stall: discards the L-BFGS pairs and recomputes the approximation
 * from all rows in float64. The third failure switches to the dense Hessian, or ends the fit. */
static oddsfit_status recover_from_failure(of_proximal_solver *solver, int failure_count)
{
    if (failure_count > 2 && (solver->approximation.kind == OF_APPROXIMATION_DENSE ||
                              !of_switch_to_dense_hessian(&solver->approximation, INFINITY)))
        return OF_FAIL(
            solver->task->error, ODDSFIT_NOT_CONVERGED,
            "the fit did not converge: rounding error prevents any further descent step; look "
            "for extreme outliers or nearly identical predictors, or use a larger lambda");
    if (solver->pool.has_failed) return of_fail_no_memory(solver->task->error);
    solver->lbfgs.pair_count = 0;
    solver->approximation.needs_refresh = solver->approximation.is_float64 = true;
    solver->approximation.sample_interval = 1;
    return evaluate_objective(solver, &solver->current);
}

/* The main loop at one lambda: compute a step, test convergence, schedule the next Hessian, and
 * search along the step. */
static oddsfit_status run_iterations(of_proximal_solver *solver)
{
    of_hessian_approximation *approximation = &solver->approximation;
    of_step_history history = {
        .predicted_decrease = INFINITY, .step_length = 1, .min_decrease = INFINITY};
    for (int failure_count = 0;;) {
        OF_TRY(of_update_stiff_block(approximation));
        OF_TRY(compute_step(solver));
        if (solver->step_count > 1 && approximation->kind == OF_APPROXIMATION_DENSE &&
            isfinite(history.predicted_decrease))
            solver->remaining_fraction = of_clamp_value(
                2 * solver->predicted_decrease / history.predicted_decrease, 5e-3, 1);
        const bool is_stalled = of_detect_stall(solver, &history);
        of_convergence convergence = OF_NOT_CONVERGED;
        OF_TRY(of_test_convergence(solver, &history, is_stalled, &convergence));
        if (convergence == OF_CONVERGED) return ODDSFIT_OK;
        if (convergence == OF_NEEDS_NEW_STEP) {
            if (approximation->needs_refresh) OF_TRY(evaluate_objective(solver, &solver->current));
            OF_TRY(compute_step(solver));
        }
        if (is_stalled || history.step_length == 0) {
            const of_approximation_kind kind = approximation->kind;
            OF_TRY(
                recover_from_failure(solver, failure_count += !is_stalled || history.has_stalled));
            if (approximation->kind != kind) failure_count = 0;
            history = (of_step_history){.predicted_decrease = INFINITY,
                                        .step_length = 1,
                                        .min_decrease = solver->predicted_decrease,
                                        .min_decrease_step = solver->step_count,
                                        .has_stalled = is_stalled && approximation->kind == kind};
            continue;
        }
        of_record_step_cost(approximation,
                            sqrt(2 * fabs(solver->predicted_decrease) / solver->current.curvature),
                            solver->step_count > 0);
        if (!of_is_nearly_converged(solver, &history))
            OF_TRY(of_schedule_refresh(approximation, history.step_length < 1 ||
                                                          solver->predicted_decrease >
                                                              history.predicted_decrease / 8));
        OF_TRY(count_iteration(solver));
        if (solver->is_at_iteration_limit) return ODDSFIT_OK;
        history.predicted_decrease = solver->predicted_decrease;
        OF_TRY(run_line_search(solver, &history.step_length));
    }
}

oddsfit_status of_solve_at_lambda(of_proximal_solver *solver, double lambda)
{
    OF_TRY(begin_lambda(solver, lambda));
    OF_TRY(run_iterations(solver));
    if (solver->accuracy != OF_ACCURACY_WARM_START)
        solver->max_step_count = of_max(solver->max_step_count, solver->step_count);
    if (!of_can_skip_final_pass(solver) || solver->is_at_iteration_limit) {
        of_copy_vector(solver->penalty.coefficient_count, solver->current.theta, solver->target);
        solver->predicted_decrease = 0;
    }
    solver->log_loss = solver->current.loss - solver->predicted_decrease -
                       of_evaluate_penalty(&solver->penalty, solver->target);
    return ODDSFIT_OK;
}

oddsfit_status of_warm_start_on_samples(of_proximal_solver *solver, double lambda)
{
    const of_backend *backend = solver->backend;
    const of_accuracy_level accuracy = solver->accuracy;
    const double minority_count =
        (double)of_min(backend->totals.event_row_count, backend->totals.non_event_row_count);
    const double max_interval = fmin(of_get_max_sample_stride(backend),
                                     minority_count / fmax(512, 4 * (double)backend->column_count));
    int64_t interval = 1;
    while ((double)(interval * SAMPLE_GROWTH) <= max_interval &&
           solver->approximation.kind == OF_APPROXIMATION_DENSE)
        interval *= SAMPLE_GROWTH;
    for (; interval > 1; interval /= SAMPLE_GROWTH) {
        solver->sample = (of_row_sample){interval, 32};
        solver->accuracy = OF_ACCURACY_WARM_START;
        OF_TRY(of_solve_at_lambda(solver, lambda));
        of_set_proximal_start(solver, solver->target);
        solver->approximation.needs_refresh = true;
    }
    solver->sample = (of_row_sample){};
    solver->accuracy = accuracy;
    return ODDSFIT_OK;
}
