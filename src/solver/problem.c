/* Creates a problem, and evaluates its loss through the back end. */
#include "solver/problem.h"

#include "design/source.h"
#include "linalg/algebra.h"

#include <inttypes.h>
#include <math.h>

/* A design with fewer entries than this always converges to rounding error. */
constexpr int64_t MAX_ALWAYS_EXACT_ENTRIES = 4'000'000;

of_range of_get_large_diagonal_block(const of_backend *backend)
{
    const of_range block = backend->diagonal_block;
    return block.end - block.first >= OF_MIN_LARGE_FACTOR_COLUMNS ? block : (of_range){};
}

bool of_requires_exact_fit(const of_backend *backend, const of_solver_settings *settings)
{
    return settings->is_exact ||
           backend->row_count * backend->column_count < MAX_ALWAYS_EXACT_ENTRIES;
}

oddsfit_status of_create_problem(of_problem *problem, of_backend *backend,
                                 const of_solver_settings *settings, const of_task *task,
                                 of_pool *pool)
{
    const int64_t p = backend->coefficient_count;
    /* The leverages in Firth's penalty need a dense inverse root. */
    const of_range block = settings->is_firth ? (of_range){} : of_get_large_diagonal_block(backend);
    *problem = (of_problem){.backend = backend,
                            .settings = *settings,
                            .task = task,
                            .pool = pool,
                            .p = p,
                            .basis = of_create_basis(p, block, pool),
                            .step = OF_NEW(pool, double, p),
                            .is_exact = settings->needs_covariance ||
                                        of_requires_exact_fit(backend, settings),
                            .max_iterations = OF_DEFAULT_MAX_ITERATIONS};
    problem->hessian = of_create_factored_hessian(backend, &problem->basis, task, pool);
    problem->current = of_create_point(problem);
    problem->trial = of_create_point(problem);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    of_set_null_start(backend, problem->current.theta);
    return ODDSFIT_OK;
}

of_point of_create_point(const of_problem *problem)
{
    return (of_point){.theta = OF_NEW(problem->pool, double, problem->p),
                      .gradient = OF_NEW(problem->pool, double, problem->p)};
}

void of_copy_point(const of_problem *problem, const of_point *from, of_point *to)
{
    of_copy_vector(problem->p, from->theta, to->theta);
    of_copy_vector(problem->p, from->gradient, to->gradient);
    to->loss = from->loss;
    to->curvature = from->curvature;
}

void of_set_null_start(const of_backend *backend, double *theta)
{
    const of_totals *totals = &backend->totals;
    of_clear_vector(backend->coefficient_count, theta);
    if (!backend->has_intercept) return;
    const double binary_weights[] = {totals->non_event_weight, totals->event_weight};
    double intercepts[OF_MAX_CLASS_COUNT];
    of_get_null_intercepts(&backend->family,
                           backend->class_count ? totals->class_weights : binary_weights,
                           intercepts);
    for (int64_t k = 0; k < backend->predictor_count; k++)
        theta[k * backend->column_count] = intercepts[k] - totals->mean_offset;
}

void of_unstandardise_coefficients(const of_backend *backend, double *theta)
{
    for (int64_t k = 0; k < backend->predictor_count; k++, theta += backend->column_count) {
        double intercept = backend->has_intercept ? theta[0] : 0;
        for (int64_t j = backend->has_intercept; j < backend->column_count; j++) {
            theta[j] *= backend->scale[j];
            intercept -= backend->centre[j] * theta[j];
        }
        if (backend->has_intercept) theta[0] = intercept;
    }
}

void of_standardise_coefficients(const of_backend *backend, const double *coefficients,
                                 double *theta)
{
    for (int64_t first = 0; first < backend->coefficient_count; first += backend->column_count) {
        for (int64_t j = 0; j < backend->column_count; j++) {
            theta[first + j] = coefficients[first + j] / backend->scale[j];
            if (backend->has_intercept)
                theta[first] += backend->centre[j] * coefficients[first + j];
        }
    }
}

double of_get_unit_weight(const of_problem *problem)
{
    const of_backend *backend = problem->backend;
    return fmin(1, of_get_total_weight(backend) / (double)backend->totals.row_count);
}

double of_compute_ridge_penalty(const of_problem *problem, const double *theta)
{
    double sum = 0;
    for (int64_t j = 0; problem->ridge && j < problem->p; j++)
        sum += problem->ridge[j] * theta[j] * theta[j];
    return sum / 2;
}

/* In the basis T, the penalty's Hessian is T' diag(ridge) T. */
static void add_ridge_to_hessian(const of_problem *problem, double fraction)
{
    const int64_t p = problem->p;
    double *matrix = problem->hessian.solver.matrix.dense, *column = problem->hessian.scratch;
    for (int64_t j = 0; j < p; j++) {
        const double *combination = problem->basis.combinations[j];
        if (!combination || problem->basis.is_aliased[j]) {
            matrix[j + j * p] += fraction * problem->ridge[j];
            continue;
        }
        for (int64_t i = 0; i < p; i++) column[i] = problem->ridge[i] * combination[i];
        of_apply_transposed_basis(&problem->basis, column);
        of_add_scaled(j + 1, fraction, column, matrix + j * p);
    }
}

/* Adds `fraction` of the penalty to `point` and, if `with_hessian`, to the unfactored Hessian. */
static void add_ridge(const of_problem *problem, double fraction, bool with_hessian,
                      of_point *point)
{
    point->loss += fraction * of_compute_ridge_penalty(problem, point->theta);
    for (int64_t j = 0; j < problem->p; j++)
        point->gradient[j] += fraction * problem->ridge[j] * point->theta[j];
    if (with_hessian) add_ridge_to_hessian(problem, fraction);
}

oddsfit_status of_run_problem_pass(of_problem *problem, of_pass_request request, of_point *point)
{
    const bool with_hessian = request.kind == OF_PASS_HESSIAN;
    of_pass_result result =
        with_hessian ? of_make_hessian_result(&problem->hessian) : (of_pass_result){};
    result.gradient = point->gradient;
    request.theta = point->theta;
    if (with_hessian) request.hessian.basis = of_get_basis_change(&problem->basis);
    if (request.kind == OF_PASS_FIRTH_GRADIENT)
        request.firth.basis = of_get_basis_change(&problem->basis);
    OF_TRY(of_run_pass(problem->backend, &request, &result));
    point->loss = result.loss;
    point->curvature = result.curvature;
    for (int64_t j = 0; j < problem->p; j++)
        if (!isfinite(point->gradient[j])) point->loss = INFINITY;
    if (with_hessian) of_record_hessian_pass(&problem->hessian, &request, &result);
    const bool is_gram = with_hessian && request.hessian.weighting == OF_UNWEIGHTED_GRAM;
    if (problem->ridge && !is_gram)
        add_ridge(problem, (double)result.row_count / (double)problem->backend->row_count,
                  with_hessian, point);
    return of_check_cancellation(problem->task);
}

oddsfit_status of_evaluate_log_loss(void *problem, of_point *point, bool with_hessian)
{
    return with_hessian
               ? of_form_hessian(problem, (of_hessian_request){}, point)
               : of_run_problem_pass(problem, (of_pass_request){.kind = OF_PASS_GRADIENT}, point);
}

oddsfit_status of_evaluate_factored_log_loss(void *problem, of_point *point, bool)
{
    const of_factored_hessian *hessian = &((of_problem *)problem)->hessian;
    OF_TRY(of_evaluate_log_loss(problem, point, true));
    if (isfinite(point->loss)) OF_TRY(of_factor_with_refinement(problem, point));
    if (!isfinite(point->loss) || !hessian->is_finite || hessian->weak_count > 0)
        point->loss = INFINITY;
    return ODDSFIT_OK;
}

oddsfit_status of_try_start(of_problem *problem, const double *theta)
{
    of_copy_vector(problem->p, theta, problem->trial.theta);
    OF_TRY(of_evaluate_log_loss(problem, &problem->trial, false));
    if (problem->trial.loss < problem->current.loss || !isfinite(problem->current.loss))
        of_copy_point(problem, &problem->trial, &problem->current);
    return ODDSFIT_OK;
}

void of_set_newton_step(const of_problem *problem)
{
    of_copy_scaled(problem->p, -1, problem->current.gradient, problem->step);
    of_solve_hessian(&problem->hessian, problem->step);
}

oddsfit_status of_compute_margin_range(const of_problem *problem, const double *theta,
                                       const double *direction, int64_t sample_interval,
                                       of_margin_range *margins)
{
    const of_pass_request request = {.kind = OF_PASS_MARGIN_RANGE,
                                     .theta = theta,
                                     .sample = {.stride = sample_interval},
                                     .margin = {.direction = direction}};
    of_pass_result result = {};
    OF_TRY(of_run_pass(problem->backend, &request, &result));
    *margins = result.margins;
    return ODDSFIT_OK;
}

oddsfit_status of_count_iteration(of_problem *problem)
{
    const oddsfit_progress progress = {.stage = ODDSFIT_ITERATION,
                                       .iteration = problem->iteration_count,
                                       .mean_log_loss = problem->current.loss /
                                                        of_get_total_weight(problem->backend)};
    if (problem->iteration_count++ > problem->max_iterations)
        return of_fail_on_iterations(problem->task, problem->max_iterations);
    return problem->is_quiet ? ODDSFIT_OK : of_report_progress(problem->task, progress);
}

oddsfit_status of_fail_on_iterations(const of_task *task, int64_t max_iterations)
{
    return OF_FAIL(task->error, ODDSFIT_NOT_CONVERGED,
                   "the fit did not converge in %" PRId64
                   " iterations; raise " OF_CITE(max_iterations),
                   max_iterations);
}

oddsfit_status of_fail_on_overflow(const of_task *task)
{
    return OF_FAIL(
        task->error, ODDSFIT_BAD_DATA,
        "the squares of a predictor, or the offset, are beyond the range of floating-point "
        "numbers; look for values over 1e150 or under 1e-150, and rescale or remove them");
}
