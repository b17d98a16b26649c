/* Fits the unpenalised columns by maximum likelihood, to detect aliasing and separation. */
#include "fit/unpenalised.h"

#include "design/coding.h"
#include "solver/solve.h"

#include <inttypes.h>

typedef struct {
    const of_penalised_job *job;
    const of_penalty *penalty;
    double *beta; // nullptr before the fit
    of_pool pool;
    int64_t column_count, *columns; // the columns that are checked
    of_backend *subset;             // on those columns
    bool is_box_constrained;        // each of them except the intercept has both bounds
    bool has_moved;                 // `beta` was moved to a bound
} column_check;

void of_fix_aliased_coefficients(const of_penalty *penalty, const bool *is_aliased)
{
    for (int64_t first = 0; first < penalty->coefficient_count; first += penalty->column_count)
        for (int64_t j = 0; j < penalty->column_count; j++)
            if (is_aliased[j]) of_fix_coefficient(&penalty->terms[first + j]);
}

/* Whether the column's coefficient is strictly inside its bounds in some linear predictor. */
static bool has_inactive_bounds(const column_check *check, int64_t column)
{
    const of_backend *backend = check->job->backend;
    const of_penalty_term *term = &check->penalty->terms[column];
    for (int64_t j = column; j < backend->coefficient_count; j += backend->column_count) {
        const double theta = check->beta[j] / backend->scale[j];
        if (theta > term->lower && theta < term->upper) return true;
    }
    return false;
}

/* Fails with the name of the first diverging coefficient other than an intercept. */
static oddsfit_status fail_on_separation(column_check *check, const oddsfit_state *states)
{
    const of_penalised_job *job = check->job;
    const char **names = of_format_column_names(&job->model->terms, nullptr, 0, &check->pool);
    if (!names) return of_fail_no_memory(job->task->error);
    int64_t diverging = 0;
    for (int64_t j = check->subset->coefficient_count - 1; j >= 0; j--)
        if (states[j] > ODDSFIT_ALIASED && !of_is_intercept(check->subset, j))
            diverging = j % check->column_count;
    return OF_FAIL(job->task->error, ODDSFIT_BAD_DATA,
                   "there is no optimum: the data is separated by terms that have no penalty, and "
                   "'%.150s' diverges to infinity; give it a penalty or bounds, or remove it",
                   names[check->columns[diverging]]);
}

/* Maps coefficient j of the subset, which has a reference class, to the full model. */
static int64_t get_parent_index(const column_check *check, int64_t j)
{
    const of_backend *parent = check->job->backend;
    const int64_t predictor =
        j / check->column_count + parent->predictor_count - check->subset->predictor_count;
    return predictor * parent->column_count + check->columns[j % check->column_count];
}

/* Along a separating direction the loss soon decreases by less than rounding error, so the solver
 * stops early. The optimum is where the first bound blocks that direction, and without such a bound
 * there is none. */
static oddsfit_status move_to_bound(column_check *check, const of_solution *solution)
{
    const of_backend *subset = check->subset;
    double *direction = solution->direction, step_length = INFINITY, blocking_bound = 0;
    int64_t blocking_index = 0;
    of_unstandardise_coefficients(subset, direction);
    for (int64_t j = 0; j < subset->coefficient_count; j++) {
        if (solution->states[j] == ODDSFIT_FINITE) direction[j] = 0;
        if (direction[j] == 0) continue;
        const int64_t index = get_parent_index(check, j);
        const of_penalty_term *term = &check->penalty->terms[index];
        const double bound = (direction[j] > 0 ? term->upper : term->lower) * subset->scale[j];
        const double max_length = (bound - check->beta[index]) / direction[j];
        if (max_length < step_length) {
            step_length = max_length;
            blocking_index = index;
            blocking_bound = bound;
        }
    }
    check->has_moved = step_length > 0 && isfinite(step_length);
    if (!check->has_moved)
        return check->is_box_constrained ? ODDSFIT_OK : fail_on_separation(check, solution->states);
    for (int64_t j = 0; j < subset->coefficient_count; j++) {
        const int64_t index = get_parent_index(check, j);
        const of_penalty_term *term = &check->penalty->terms[index];
        check->beta[index] =
            of_clamp_value(check->beta[index] + step_length * direction[j],
                           term->lower * subset->scale[j], term->upper * subset->scale[j]);
    }
    check->beta[blocking_index] = blocking_bound;
    return ODDSFIT_OK;
}

/* `is_aliased` may be nullptr. */
static oddsfit_status fit_selected_columns(column_check *check, bool *is_aliased)
{
    of_backend *backend = check->job->backend;
    const of_task task = of_make_quiet_task(check->job->task);
    if (check->column_count * (backend->family.class_count - 1) > OF_MAX_UNPENALISED_COEFFICIENTS) {
        if (check->is_box_constrained) return ODDSFIT_OK;
        return OF_FAIL(task.error, ODDSFIT_BAD_DATA,
                       "%" PRId64 " columns have no penalty, and the limit is %" PRId64
                       " such coefficients; give some a penalty factor over 0",
                       check->column_count, (int64_t)OF_MAX_UNPENALISED_COEFFICIENTS);
    }
    const of_column_subset columns = {
        .columns = check->column_count < backend->column_count ? check->columns : nullptr,
        .count = check->column_count,
        .forces_reference_class = true};
    of_problem problem;
    of_solution solution;
    OF_TRY(of_create_subset_backend(backend, columns, &check->subset));
    OF_TRY(
        of_create_problem(&problem, check->subset, &(of_solver_settings){}, &task, &check->pool));
    OF_TRY(of_solve_problem(&problem, &solution));
    if (solution.is_separated)
        return check->beta ? move_to_bound(check, &solution)
                           : fail_on_separation(check, solution.states);
    for (int64_t k = 0; is_aliased && k < check->column_count; k++)
        is_aliased[check->columns[k]] = solution.states[k] == ODDSFIT_ALIASED;
    return ODDSFIT_OK;
}

/* Selects the columns, and returns whether they need a fit: the intercept alone cannot separate,
 * and the unbounded columns alone have been checked before the fit. */
static bool select_columns(column_check *check)
{
    const of_backend *backend = check->job->backend;
    bool needs_fit = false;
    check->is_box_constrained = true;
    for (int64_t j = 0; j < backend->column_count; j++) {
        const of_penalty_term *term = &check->penalty->terms[j];
        const bool is_unbounded = of_is_unbounded(term), is_intercept = of_is_intercept(backend, j);
        if (term->strength > 0) continue;
        if (!is_unbounded && !(check->beta && has_inactive_bounds(check, j))) continue;
        check->columns[check->column_count++] = j;
        check->is_box_constrained &= is_intercept || isfinite(term->upper - term->lower);
        needs_fit |= check->beta ? !is_unbounded : !is_intercept;
    }
    return needs_fit;
}

static oddsfit_status run_check(column_check *check, bool *is_aliased)
{
    check->columns = OF_NEW(&check->pool, int64_t, check->job->backend->column_count);
    oddsfit_status status =
        check->columns ? ODDSFIT_OK : of_fail_no_memory(check->job->task->error);
    if (status == ODDSFIT_OK && select_columns(check))
        status = fit_selected_columns(check, is_aliased);
    of_destroy_backend(check->subset);
    of_free_pool(&check->pool);
    return status;
}

oddsfit_status of_check_free_columns(const of_penalised_job *job, const of_penalty *penalty,
                                     bool *is_aliased)
{
    return run_check(&(column_check){.job = job, .penalty = penalty}, is_aliased);
}

/* Each move activates one more bound. */
oddsfit_status of_check_bounded_columns(const of_penalised_job *job, const of_penalty *penalty,
                                        double *beta)
{
    for (int64_t move_count = 0; move_count <= penalty->coefficient_count; move_count++) {
        column_check check = {.job = job, .penalty = penalty, .beta = beta};
        OF_TRY(run_check(&check, nullptr));
        if (!check.has_moved) break;
    }
    return ODDSFIT_OK;
}
