/* Chooses the optimiser, and passes a diverging fit to the exact test for separation. */
#include "solver/solve.h"

#include "linalg/algebra.h"
#include "solver/firth.h"
#include "solver/optimisers.h"
#include "solver/separation/separation.h"

#include <inttypes.h>

static void set_aliased_states(const of_problem *problem, oddsfit_state *states)
{
    for (int64_t j = 0; j < problem->p; j++)
        states[j] =
            problem->basis.is_aliased[j] && !problem->ridge ? ODDSFIT_ALIASED : ODDSFIT_FINITE;
}

/* The complementary log-log loss of a non-event is exp(eta), and there a Newton step lowers eta by
 * only 1. So if large offsets make the initial loss huge, the intercept is first lowered by steps
 * that double, until the loss increases. */
static oddsfit_status lower_intercept(of_problem *problem)
{
    const of_backend *backend = problem->backend;
    of_point *current = &problem->current, *trial = &problem->trial;
    if (of_has_capability(&backend->family, OF_CANONICAL_LINK) || !backend->has_offset ||
        !backend->has_intercept)
        return ODDSFIT_OK;
    OF_TRY(of_evaluate_log_loss(problem, current, false));
    for (int exponent = 0; exponent < 64 && !(current->loss <= 2 * of_get_total_weight(backend));
         exponent++) {
        of_copy_vector(problem->p, current->theta, trial->theta);
        trial->theta[0] -= ldexp(1, exponent);
        OF_TRY(of_evaluate_log_loss(problem, trial, false));
        if (trial->loss > current->loss) break;
        of_copy_point(problem, trial, current);
    }
    return ODDSFIT_OK;
}

static oddsfit_status solve_by_newton(of_problem *problem, of_solution *solution)
{
    of_solver_outcome outcome = OF_UNFINISHED;
    OF_TRY(lower_intercept(problem));
    if (of_is_staged_solver_faster(problem) && !problem->has_warm_start)
        OF_TRY(of_start_from_samples(problem));
    OF_TRY(of_find_maximum(problem, &outcome));
    set_aliased_states(problem, solution->states);
    return outcome == OF_OPTIMUM_FOUND ? ODDSFIT_OK : of_resolve_separation(problem, solution);
}

/* Runs a quiet fit by Newton's method to test for separation. If there is none, it restores
 * problem->current.theta and the iteration count. */
static oddsfit_status test_for_separation(of_problem *problem, of_solution *solution)
{
    const int64_t iteration_count = problem->iteration_count,
                  max_iterations = problem->max_iterations;
    double *theta = OF_NEW(problem->pool, double, problem->p);
    if (!theta) return of_fail_no_memory(problem->task->error);
    of_copy_vector(problem->p, problem->current.theta, theta);
    of_set_null_start(problem->backend, problem->current.theta);
    problem->is_quiet = true;
    problem->iteration_count = 0;
    problem->max_iterations = OF_DEFAULT_MAX_ITERATIONS;
    OF_TRY(solve_by_newton(problem, solution));
    if (solution->is_separated) return ODDSFIT_OK;
    of_copy_vector(problem->p, theta, problem->current.theta);
    problem->is_quiet = false;
    problem->iteration_count = iteration_count;
    problem->max_iterations = max_iterations;
    return ODDSFIT_OK;
}

/* Gradient descent cannot tell a distant maximum from none. If it ends without a proof, the exact
 * methods decide, and if there is a maximum the descent resumes and finds it by itself. */
static oddsfit_status solve_by_gradient_descent(of_problem *problem, of_solution *solution)
{
    of_solver_outcome outcome = OF_UNFINISHED;
    OF_TRY(of_run_gradient_descent(problem, &outcome));
    if (!problem->has_finite_optimum) {
        OF_TRY(test_for_separation(problem, solution));
        if (solution->is_separated) return ODDSFIT_OK;
        problem->iteration_count -= outcome != OF_UNFINISHED; // that point is counted again
        OF_TRY(of_run_gradient_descent(problem, &outcome));
    }
    set_aliased_states(problem, solution->states);
    if (outcome == OF_OPTIMUM_FOUND) return ODDSFIT_OK;
    const char *hint = problem->settings.learning_rate > 0
                           ? "change or leave out the learning rate"
                           : "centre the predictors before forming powers and products, "
                             "raise " OF_CITE(max_iterations);
    return OF_FAIL(problem->task->error, ODDSFIT_NOT_CONVERGED,
                   "gradient descent did not converge in %" PRId64
                   " iterations; %s, or use " OF_CITE_VALUE(solver, "auto"),
                   problem->iteration_count - 1, OF_SPELL(hint));
}

/* The optimisers use the observed information, which converges quadratically. Standard errors use
 * the expected information, as in R's glm. The two are equal for a canonical link. */
static oddsfit_status factor_expected_information(of_problem *problem)
{
    if (of_has_capability(&problem->backend->family, OF_CANONICAL_LINK) ||
        of_is_hessian_singular(&problem->hessian))
        return ODDSFIT_OK;
    OF_TRY(of_form_hessian(problem, (of_hessian_request){.weighting = OF_EXPECTED_INFORMATION},
                           &problem->current));
    return of_factor_with_refinement(problem, &problem->current);
}

oddsfit_status of_set_warm_start(of_problem *problem, const double *theta)
{
    OF_TRY(of_evaluate_log_loss(problem, &problem->current, false));
    const double null_loss = problem->current.loss;
    OF_TRY(of_try_start(problem, theta));
    problem->has_warm_start = problem->current.loss < null_loss;
    return ODDSFIT_OK;
}

oddsfit_status of_solve_problem(of_problem *problem, of_solution *solution)
{
    const of_solver_settings *settings = &problem->settings;
    *solution = (of_solution){.states = OF_NEW(problem->pool, oddsfit_state, problem->p)};
    if (!solution->states) return of_fail_no_memory(problem->task->error);
    if (settings->uses_gradient_descent) {
        problem->max_iterations = OF_DEFAULT_MAX_DESCENT_ITERATIONS;
        /* It starts at 0, unless the null model's intercept is needed to cancel an offset. */
        if (!problem->has_warm_start && !problem->backend->has_offset)
            of_clear_vector(problem->p, problem->current.theta);
    }
    if (settings->max_iterations) problem->max_iterations = settings->max_iterations;
    if (settings->is_firth) {
        OF_TRY(of_solve_firth(problem));
        set_aliased_states(problem, solution->states);
        return ODDSFIT_OK;
    }
    OF_TRY(settings->uses_gradient_descent ? solve_by_gradient_descent(problem, solution)
                                           : solve_by_newton(problem, solution));
    if (problem->ridge) of_minimise_ridge_in_null_space(problem);
    return settings->needs_covariance && !problem->ridge ? factor_expected_information(problem)
                                                         : ODDSFIT_OK;
}
