/* Projected L-BFGS steps under linear equality constraints, and a multistart search. */
#include "solver/constrained.h"

#include "linalg/algebra.h"

#include <math.h>

constexpr int MAX_STEP_COUNT = 300;
constexpr int MAX_STALLED_STEPS = 10;
/* After a step that changes eta by more than this, the L-BFGS pairs describe another Hessian. */
constexpr double MAX_PAIR_ETA_CHANGE = 8;

constexpr int MIN_START_COUNT = 4;
constexpr int MAX_START_COUNT = 64;
/* The multiplications that one evaluation of every start may take together. */
constexpr double START_BUDGET = 4e6;
/* A start whose loss exceeds the best by more than this is moved towards the initial minimum. */
constexpr double MAX_START_LOSS_INCREASE = 300;

of_minimiser of_create_minimiser(of_problem *problem, of_objective objective)
{
    return (of_minimiser){.problem = problem,
                          .objective = objective,
                          .lbfgs = of_create_lbfgs(problem->p, OF_LBFGS_PAIR_COUNT, problem->pool),
                          .tangent = OF_NEW(problem->pool, double, problem->p)};
}

/* Makes v orthogonal to the first `count` fixed combinations, each by moving along its own vector
 * in `directions`. */
static void project_onto_constraints(const of_minimiser *minimiser, int64_t count,
                                     const double *directions, double *v)
{
    const int64_t p = minimiser->problem->p;
    for (int64_t k = 0; k < count; k++)
        of_add_scaled(p, -of_dot(p, minimiser->fixed + k * p, v), directions + k * p, v);
}

/* solution = B^-1 v, restricted to the null space of the first `count` fixed combinations. */
static void solve_with_constraints(of_minimiser *minimiser, int64_t count, const double *v,
                                   double *solution)
{
    of_copy_vector(minimiser->problem->p, v, solution);
    of_solve_lbfgs(&minimiser->lbfgs, &minimiser->problem->hessian, solution);
    project_onto_constraints(minimiser, count, minimiser->fixed_tangents, solution);
}

/* Sets `tangent` to the step of least curvature that raises `combination` by 1 and keeps the first
 * `count` fixed combinations. Returns the conditional variance of `combination`. */
static double compute_tangent(of_minimiser *minimiser, int64_t count, const double *combination,
                              double *tangent)
{
    solve_with_constraints(minimiser, count, combination, tangent);
    const double variance = of_dot(minimiser->problem->p, combination, tangent);
    of_scale_vector(minimiser->problem->p, 1 / variance, tangent);
    return variance;
}

/* With a profiled combination a, the step is -B^-1 (g - slope a), where the Lagrange multiplier
 * `slope` makes a'step zero. The decrement is infinite if the information is so nearly singular
 * that the step is meaningless. */
static void plan_step(of_minimiser *minimiser)
{
    const of_problem *problem = minimiser->problem;
    const int64_t p = problem->p, fixed_count = minimiser->fixed_count;
    const double *profiled = minimiser->profiled, *fixed = minimiser->fixed;
    double *descent = problem->trial.gradient, *step = problem->step;
    of_copy_scaled(p, -1, problem->current.gradient, descent);
    for (int64_t k = 0; k < fixed_count; k++)
        compute_tangent(minimiser, k, fixed + k * p, minimiser->fixed_tangents + k * p);
    if (profiled) {
        minimiser->variance = compute_tangent(minimiser, fixed_count, profiled, minimiser->tangent);
        minimiser->slope = of_dot(p, problem->current.gradient, minimiser->tangent);
        of_add_scaled(p, minimiser->slope, profiled, descent);
    }
    for (int64_t k = fixed_count - 1; k >= 0; k--)
        of_add_scaled(p, -of_dot(p, descent, minimiser->fixed_tangents + k * p), fixed + k * p,
                      descent);
    solve_with_constraints(minimiser, fixed_count, descent, step);
    if (profiled) { // removes the rounding error, first along the tangent and then exactly
        of_add_scaled(p, -of_dot(p, profiled, step), minimiser->tangent, step);
        of_add_scaled(p, -of_dot(p, profiled, step) / of_dot(p, profiled, profiled), profiled,
                      step);
        project_onto_constraints(minimiser, fixed_count, fixed, step);
    }
    const double decrement = of_dot(p, descent, step);
    minimiser->decrement = decrement > -1e-12 ? fmax(decrement, 0) : INFINITY;
}

oddsfit_status of_restart_minimiser(of_minimiser *minimiser)
{
    of_point *current = &minimiser->problem->current;
    minimiser->lbfgs.pair_count = 0;
    minimiser->decrement = INFINITY;
    OF_TRY(minimiser->objective.evaluate(minimiser->objective.context, current, true));
    if (isfinite(current->loss)) plan_step(minimiser);
    return ODDSFIT_OK;
}

oddsfit_status of_take_minimiser_step(of_minimiser *minimiser, bool *has_moved)
{
    of_problem *problem = minimiser->problem;
    /* Where the information is nearly singular, the planned step can be arbitrarily long. */
    const double eta_change = of_bound_eta_change(&problem->hessian, problem->step),
                 max_eta = of_bound_eta_change(&problem->hessian, problem->current.theta);
    const double length = fmin(1, 4 * (1 + max_eta) / eta_change);
    of_line_search_result search;
    OF_TRY(of_run_line_search(problem, minimiser->objective, length, false, &search));
    *has_moved = search.length > 0;
    if (!*has_moved) {
        *has_moved = minimiser->lbfgs.pair_count > 0; // a step without the pairs may succeed
        return of_restart_minimiser(minimiser);
    }
    if (search.length * eta_change > MAX_PAIR_ETA_CHANGE)
        minimiser->lbfgs.pair_count = 0;
    else
        of_add_lbfgs_pair(&minimiser->lbfgs, &problem->trial, &problem->current);
    plan_step(minimiser);
    return ODDSFIT_OK;
}

oddsfit_status of_run_minimiser(of_minimiser *minimiser, double tolerance)
{
    const of_point *current = &minimiser->problem->current;
    double min_decrement = minimiser->decrement, min_loss = current->loss;
    bool has_moved = isfinite(current->loss);
    for (int step = 0, stall_count = 0; step < MAX_STEP_COUNT && stall_count < MAX_STALLED_STEPS &&
                                        has_moved && minimiser->decrement > tolerance;
         step++) {
        OF_TRY(of_take_minimiser_step(minimiser, &has_moved));
        const bool has_progressed = minimiser->decrement < min_decrement / 2 ||
                                    current->loss < min_loss - 1e-7 - 1e-12 * fabs(min_loss);
        stall_count = has_progressed ? 0 : stall_count + 1;
        min_decrement = fmin(min_decrement, minimiser->decrement);
        min_loss = fmin(min_loss, current->loss);
    }
    return ODDSFIT_OK;
}

/* The local minimum from which a multistart search begins. */
typedef struct {
    double *theta, *tangent;
    double *root; // p x p, of the covariance of theta
    const double *anchor;
} search_origin;

/* Gives the constrained combinations of problem->current.theta their values at the origin. The
 * profiled one is corrected along `direction`. */
static void restore_constraints(const of_minimiser *minimiser, const search_origin *origin,
                                const double *direction)
{
    const int64_t p = minimiser->problem->p;
    const double *profiled = minimiser->profiled;
    double *theta = minimiser->problem->current.theta;
    for (int64_t k = 0; k < minimiser->fixed_count; k++) {
        const double *fixed = minimiser->fixed + k * p;
        of_add_scaled(p, of_dot(p, fixed, origin->theta) - of_dot(p, fixed, theta), fixed, theta);
    }
    const double violation = of_dot(p, profiled, origin->theta) - of_dot(p, profiled, theta);
    of_add_scaled(p, violation / of_dot(p, profiled, direction), direction, theta);
}

/* Other minima lie along the ray through the estimate, if the data is separated, or a few standard
 * errors away. The starts alternate between the origin and the anchor, and cycle through the scales
 * of that centre and the sizes of the perturbation. */
static void set_perturbed_start(const of_minimiser *minimiser, const search_origin *origin,
                                int64_t start)
{
    static const double SCALES[] = {0.4, 2.5, 1, 0, 1.7, 6, 3}, SPREADS[] = {0.5, 1, 2, 1, 3};
    const int64_t p = minimiser->problem->p, round = start / 2;
    const double spread = round < 2 ? 0 : SPREADS[round % 5];
    double *theta = minimiser->problem->current.theta;
    of_clear_vector(p, theta);
    for (int64_t k = 0; k < p; k++) {
        const double noise = spread * of_get_pseudorandom((uint64_t)(start * p + k));
        if (start % 3 == 0)
            of_add_scaled(p, noise, origin->root + k * p, theta);
        else // ignoring the correlations
            theta[k] += noise * cblas_dnrm2((int)p, origin->root + k, (int)p);
    }
    of_add_scaled(p, SCALES[round % 7],
                  start % 2 && origin->anchor ? origin->anchor : origin->theta, theta);
    /* Always correcting along the tangent would lead back to the same minimum. */
    if (minimiser->profiled)
        restore_constraints(minimiser, origin,
                            start % 4 < 2 ? origin->tangent : minimiser->profiled);
}

/* An outlying row adds much information unless its probability is extreme, so there may be another
 * minimum where the coefficient of its column is nearly 0. */
static void set_zeroed_start(const of_minimiser *minimiser, const search_origin *origin,
                             int64_t column)
{
    double *theta = minimiser->problem->current.theta;
    of_copy_vector(minimiser->problem->p, origin->theta, theta);
    theta[column] = 0;
    if (minimiser->profiled) restore_constraints(minimiser, origin, minimiser->profiled);
}

/* Minimises from problem->current.theta, and accurately only if it may improve on `min_loss`. */
static oddsfit_status minimise_from_start(of_minimiser *minimiser, const search_origin *origin,
                                          double min_loss)
{
    const int64_t p = minimiser->problem->p;
    const of_point *current = &minimiser->problem->current;
    OF_TRY(of_restart_minimiser(minimiser));
    for (int attempt = 0; attempt < 20; attempt++) {
        if (current->loss < min_loss + MAX_START_LOSS_INCREASE && minimiser->decrement < 1e12)
            break;
        of_add_scaled(p, 1, origin->theta, current->theta);
        of_scale_vector(p, 0.5, current->theta);
        OF_TRY(of_restart_minimiser(minimiser));
    }
    OF_TRY(of_run_minimiser(minimiser, 1e-5));
    if (current->loss < min_loss + 1e-2 && fabs(of_predict_min_loss(minimiser) - min_loss) > 1e-5)
        OF_TRY(of_run_minimiser(minimiser, 1e-10));
    return ODDSFIT_OK;
}

/* Minimises from perturbed and zeroed starts, as many as the cost allows, and keeps the lowest
 * minimum. */
static oddsfit_status try_starts(of_minimiser *minimiser, const search_origin *origin,
                                 double *best_theta, bool *has_improved)
{
    const of_problem *problem = minimiser->problem;
    const int64_t p = problem->p;
    const double cost = (double)(problem->backend->row_count + p) * (double)((p + 8) * (p + 8));
    /* An unconstrained search runs once, but a profile runs three for each coefficient. */
    const int64_t start_count =
        (minimiser->profiled ? 1 : 5) *
        (int64_t)fmax(MIN_START_COUNT, fmin(MAX_START_COUNT, START_BUDGET / cost));
    const int64_t zeroed_count = of_min(p, start_count / 2);
    double min_loss = problem->current.loss;
    for (int64_t start = -zeroed_count; start < start_count - zeroed_count / 2; start++) {
        if (start < 0)
            set_zeroed_start(minimiser, origin, p + start);
        else
            set_perturbed_start(minimiser, origin, start);
        OF_TRY(minimise_from_start(minimiser, origin, min_loss));
        if (!(problem->current.loss < min_loss - 1e-6 - 1e-12 * fabs(min_loss))) continue;
        min_loss = problem->current.loss;
        of_copy_vector(p, problem->current.theta, best_theta);
        *has_improved = true;
    }
    of_copy_vector(p, best_theta, problem->current.theta);
    return of_restart_minimiser(minimiser);
}

oddsfit_status of_run_multistart(of_minimiser *minimiser, const double *anchor, bool *has_improved)
{
    of_problem *problem = minimiser->problem;
    const int64_t p = problem->p;
    double *memory = OF_NEW(problem->pool, double, (p + 3) * p);
    if (!memory) return of_fail_no_memory(problem->task->error);
    const search_origin origin = {memory, memory + p, memory + 3 * p, anchor};
    double *best_theta = memory + 2 * p;
    of_copy_vector(p, problem->current.theta, origin.theta);
    of_copy_vector(p, problem->current.theta, best_theta);
    of_copy_vector(p, minimiser->tangent, origin.tangent);
    of_invert_hessian(&problem->hessian);
    for (int64_t k = 0; k < p; k++) {
        of_copy_root_column(&problem->hessian.inverse_root, k, origin.root + k * p);
        of_apply_basis(&problem->basis, origin.root + k * p);
    }
    *has_improved = false;
    const oddsfit_status status = try_starts(minimiser, &origin, best_theta, has_improved);
    of_free_allocation(problem->pool, memory);
    return status;
}
