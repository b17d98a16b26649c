/* Finds the perfectly predicted rows by a heuristic, and then verifies them exactly.
 *
 * The rows that the optimiser was pushing towards certainty are excluded, until the active rows
 * provably have a maximum. No active row can then be separated, so every separating direction lies
 * in their null space, which is usually small. There, non-negative least squares finds a direction
 * that separates all excluded rows, or else some rows that cannot be separated, which become active
 * again. None of this depends on the link, except the heuristic's thresholds. */
#include "solver/separation/separation.h"

#include "linalg/algebra.h"
#include "solver/existence.h"
#include "solver/optimisers.h"
#include "solver/separation/cone.h"
#include "solver/separation/max_margin.h"
#include "solver/separation/single_class_levels.h"

#include <math.h>

constexpr int MAX_EXCLUSION_ROUNDS = 8;
constexpr double NEARLY_CERTAIN_LOG_ODDS = 15;
constexpr double CERTAIN_LOG_ODDS = 30;

typedef struct {
    of_problem *problem;
    of_solution *solution;
    /* These three describe the fit to all rows. */
    bool *is_always_aliased;
    double *initial_theta;
    double *max_magnitudes; // of each of one predictor's columns
} separation_context;

/* Excludes the rows whose margins the step raises or, if there are none, those that are nearly
 * certain already. The last resort is every row that has a single outcome, as rows with both
 * outcomes always have a maximum. */
static oddsfit_status exclude_candidates(of_problem *problem, bool is_last_round)
{
    of_backend *backend = problem->backend;
    const int64_t previous_count = backend->excluded.count;
    if (!is_last_round)
        OF_TRY(of_exclude_rows(backend, problem->step, false, 0.25 * of_get_tail_step(problem)));
    if (!is_last_round && backend->excluded.count == previous_count)
        OF_TRY(of_exclude_rows(backend, problem->current.theta, true,
                               of_get_saturation_margin(problem, NEARLY_CERTAIN_LOG_ODDS)));
    if (backend->excluded.count > previous_count) return ODDSFIT_OK;
    problem->has_finite_optimum = true;
    of_clear_vector(problem->p, problem->step);
    return of_exclude_rows(backend, problem->step, false, -1);
}

/* Reincluded rows can make the current point very bad, so two other starts are tried. */
static oddsfit_status choose_start(const separation_context *context)
{
    of_problem *problem = context->problem;
    OF_TRY(of_evaluate_log_loss(problem, &problem->current, false));
    OF_TRY(of_try_start(problem, context->initial_theta));
    of_set_null_start(problem->backend, problem->step);
    return of_try_start(problem, problem->step);
}

/* Decides aliasing again after the active rows have changed, and fits them. */
static oddsfit_status refit_active_rows(const separation_context *context,
                                        of_solver_outcome *outcome)
{
    of_problem *problem = context->problem;
    of_reset_basis(&problem->basis);
    memcpy(problem->basis.is_aliased, context->is_always_aliased,
           (size_t)problem->p * sizeof(bool));
    OF_TRY(of_find_rank(problem, problem->current.theta));
    return of_find_maximum(problem, outcome);
}

/* Scales the direction so that its smallest margin is 1, and sets the solution's `distance` and
 * `max_active_margin`. */
static oddsfit_status normalise_direction(const of_problem *problem, of_solution *solution)
{
    of_backend *backend = problem->backend;
    double *direction = solution->direction, min_margin = 0;
    OF_TRY(
        of_get_min_margin_rows(backend, direction, 1, (of_directions){1, direction}, &min_margin));
    if (!(min_margin > 0))
        return OF_FAIL(problem->task->error, ODDSFIT_NOT_CONVERGED,
                       "the data is separated by no more than rounding error; use " OF_CITE(firth));
    of_scale_vector(problem->p, 1 / min_margin, direction);
    const double *theta = problem->current.theta;
    OF_TRY(of_get_min_margin_rows(backend, theta, 1, (of_directions){1, theta}, &min_margin));
    solution->distance = of_get_saturation_margin(problem, CERTAIN_LOG_ODDS) + fmax(0, -min_margin);
    of_clear_vector(problem->p, problem->step); // no row is saturated at theta = 0
    of_margin_range margins;
    OF_TRY(of_compute_margin_range(problem, problem->step, direction, 1, &margins));
    solution->max_active_margin = fmax(-margins.min, margins.max);
    return ODDSFIT_OK;
}

/* Sets the states and the final direction, once the cone has a separating direction. `cone` is
 * nullptr if the single-class levels span the whole null space. */
static oddsfit_status complete_solution(const separation_context *context, of_cone *cone,
                                        const of_single_class_levels *levels, of_pool *pool)
{
    const of_problem *problem = context->problem;
    of_solution *solution = context->solution;
    if (cone) OF_TRY(of_find_divergence_signs(cone, solution->states));
    OF_TRY(of_find_level_signs(levels, cone, solution->states));
    if (cone && problem->maximises_margin)
        OF_TRY(of_maximise_margin(problem, cone->space, context->max_magnitudes, pool, solution));
    OF_TRY(
        of_extend_direction_to_levels(levels, cone ? cone->space : nullptr, solution->direction));
    return normalise_direction(problem, solution);
}

/* Either completes the solution, or makes some excluded rows active again. */
static oddsfit_status verify_excluded_rows(const separation_context *context, of_pool *pool)
{
    const of_problem *problem = context->problem;
    of_solution *solution = context->solution;
    const int64_t excluded_count = problem->backend->excluded.count;
    of_single_class_levels levels;
    of_subspace space;
    OF_TRY(of_find_single_class_levels(problem, context->is_always_aliased, pool, &levels));
    OF_TRY(of_find_remaining_null_space(&levels, context->is_always_aliased, &space));
    OF_TRY(of_reinclude_unchanged_rows(&levels, &space));
    if (problem->backend->excluded.count < excluded_count) return ODDSFIT_OK;
    if (space.count == 0) {
        solution->is_separated = true;
        return complete_solution(context, nullptr, &levels, pool);
    }

    of_cone cone;
    OF_TRY(of_init_cone(&cone, problem, &space, pool));
    OF_TRY(of_find_separating_direction(&cone, solution->direction, &solution->is_separated));
    if (solution->is_separated) return complete_solution(context, &cone, &levels, pool);
    OF_TRY(of_reinclude_unchanged_rows(&levels, &space));
    if (problem->backend->excluded.count < excluded_count) return ODDSFIT_OK;
    return of_fail_on_near_separation(problem->task);
}

oddsfit_status of_resolve_separation(of_problem *problem, of_solution *solution)
{
    const int64_t p = problem->p;
    const separation_context context = {.problem = problem,
                                        .solution = solution,
                                        .is_always_aliased = OF_NEW(problem->pool, bool, p),
                                        .initial_theta = OF_NEW(problem->pool, double, p),
                                        .max_magnitudes = OF_NEW(problem->pool, double, p)};
    solution->direction = OF_NEW(problem->pool, double, p);
    if (problem->pool->has_failed) return of_fail_no_memory(problem->task->error);
    /* An optimiser diverges only from a Hessian without weak columns, or once the rank is known. */
    memcpy(context.is_always_aliased, problem->basis.is_aliased, (size_t)p * sizeof(bool));
    of_copy_vector(p, problem->current.theta, context.initial_theta);
    for (int64_t j = 0; j < p; j++) {
        double *magnitude = &context.max_magnitudes[j % problem->backend->column_count];
        *magnitude = fmax(
            *magnitude, fmax(problem->hessian.max_magnitudes[j], problem->basis.max_magnitudes[j]));
    }

    of_solver_outcome outcome = OF_DIVERGING;
    for (int round = 1; outcome != OF_OPTIMUM_FOUND; round++) {
        OF_TRY(exclude_candidates(problem, round == MAX_EXCLUSION_ROUNDS));
        OF_TRY(refit_active_rows(&context, &outcome));
    }
    while (problem->backend->excluded.count > 0) {
        of_pool pool = {};
        const oddsfit_status status = verify_excluded_rows(&context, &pool);
        of_free_pool(&pool);
        if (status != ODDSFIT_OK || solution->is_separated) return status;
        OF_TRY(choose_start(&context));
        OF_TRY(refit_active_rows(&context, &outcome));
    }
    return ODDSFIT_OK;
}
