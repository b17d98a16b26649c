/* The state that the unpenalised solvers share, and the operations that they all use. */
#ifndef OF_SOLVER_PROBLEM_H
#define OF_SOLVER_PROBLEM_H

#include "solver/factored_hessian.h"
#include "solver/settings.h"

constexpr int OF_DEFAULT_MAX_ITERATIONS = 1000;
constexpr int OF_DEFAULT_MAX_DESCENT_ITERATIONS = 100'000;

/* Coefficients, with the objective there. */
typedef struct {
    double *theta, *gradient;
    double loss;
    double curvature; // the sum of the rows' second derivatives in eta
} of_point;

/* A function to minimise. `evaluate` fills in `point` at point->theta and, if `with_hessian`, forms
 * the problem's Hessian there. */
typedef struct {
    oddsfit_status (*evaluate)(void *context, of_point *point, bool with_hessian);
    void *context;
} of_objective;

typedef struct {
    of_backend *backend;
    of_solver_settings settings;
    const of_task *task;
    of_pool *pool;
    int64_t p; // the number of coefficients
    of_basis basis;
    of_factored_hessian hessian;
    of_point current, trial;
    double *step;

    double *ridge;           // if not nullptr, the loss includes the sum of ridge[j] theta[j]^2 / 2
    bool has_warm_start;     // `current` is the caller's start
    bool is_exact;           // converge to rounding error, and end with the Hessian at the estimate
    bool has_finite_optimum; // proved for the active rows
    bool is_quiet;           // iterations are not reported
    bool maximises_margin;   // a separating direction will be used to predict new rows
    int64_t iteration_count, max_iterations;
} of_problem;

/* Initialises `problem` at the intercept-only model. It points to its own members, so it must not
 * be moved. Its Hessian is bordered if the back end has a large diagonal block. */
[[nodiscard]] oddsfit_status of_create_problem(of_problem *problem, of_backend *backend,
                                               const of_solver_settings *settings,
                                               const of_task *task, of_pool *pool);

/* Returns the back end's diagonal block if it is large enough to exploit, or an empty range. */
of_range of_get_large_diagonal_block(const of_backend *backend);

/* Returns true if a fit converges to rounding error even without a covariance. */
bool of_requires_exact_fit(const of_backend *backend, const of_solver_settings *settings);

/* Allocates a point at theta = 0. Check problem->pool->has_failed. */
of_point of_create_point(const of_problem *problem);
void of_copy_point(const of_problem *problem, const of_point *from, of_point *to);

/* Sets `theta` to the intercept-only model, adjusted for the mean offset. */
void of_set_null_start(const of_backend *backend, double *theta);

/* Converts `theta` in place to the coefficients of the original columns. */
void of_unstandardise_coefficients(const of_backend *backend, double *theta);
/* The inverse conversion. */
void of_standardise_coefficients(const of_backend *backend, const double *coefficients,
                                 double *theta);

/* Returns the mean weight of a row, but at most 1. Tolerances on squared Newton decrements are
 * multiples of it. */
double of_get_unit_weight(const of_problem *problem);

/* Returns the ridge penalty at `theta`, or 0 without one. */
double of_compute_ridge_penalty(const of_problem *problem, const double *theta);

/* Runs one pass at point->theta, in the problem's basis, and adds any ridge penalty. The request's
 * kind must give a gradient. A Hessian goes to problem->hessian, and is not yet factored. */
[[nodiscard]] oddsfit_status of_run_problem_pass(of_problem *problem, of_pass_request request,
                                                 of_point *point);

/* Evaluates `point` on all active rows, and forms the Hessian that `request` describes. */
[[nodiscard]] static inline oddsfit_status
of_form_hessian(of_problem *problem, of_hessian_request request, of_point *point)
{
    return of_run_problem_pass(
        problem, (of_pass_request){.kind = OF_PASS_HESSIAN, .hessian = request}, point);
}

/* The negative log-likelihood as an of_objective, whose Hessian is the observed information. */
[[nodiscard]] oddsfit_status of_evaluate_log_loss(void *problem, of_point *point,
                                                  bool with_hessian);

/* The same, but it always forms and factors the Hessian. Where that is singular, the loss is
 * infinite. */
[[nodiscard]] oddsfit_status of_evaluate_factored_log_loss(void *problem, of_point *point,
                                                           bool with_hessian);

/* Moves problem->current, which must be evaluated, to `theta` if the loss is lower there. */
[[nodiscard]] oddsfit_status of_try_start(of_problem *problem, const double *theta);

/* Sets problem->step to -H^-1 g at problem->current. */
void of_set_newton_step(const of_problem *problem);

/* Finds the range of the signed margins along `direction`, and 0, over one in `sample_interval` of
 * the rows that are not saturated at `theta`. */
[[nodiscard]] oddsfit_status of_compute_margin_range(const of_problem *problem, const double *theta,
                                                     const double *direction,
                                                     int64_t sample_interval,
                                                     of_margin_range *margins);

/* Counts and reports an iteration at problem->current. Fails beyond problem->max_iterations. */
[[nodiscard]] oddsfit_status of_count_iteration(of_problem *problem);

/* These set the task's error and return its status. */
[[nodiscard]] oddsfit_status of_fail_on_iterations(const of_task *task, int64_t max_iterations);
[[nodiscard]] oddsfit_status of_fail_on_overflow(const of_task *task);

/* In rank.c. */

/* Decides which columns are aliased on the active rows, and adjusts `theta` to be 0 in them. */
[[nodiscard]] oddsfit_status of_find_rank(of_problem *problem, double *theta);

/* Factors the Hessian just formed at `point`. While some columns are weak, it decides aliasing or
 * refines the basis, and forms the Hessian again. A column that stays weak has no curvature. */
[[nodiscard]] oddsfit_status of_factor_with_refinement(of_problem *problem, of_point *point);

/* If the Hessian is bordered, replaces it by a factored dense one at problem->current. Then the
 * basis and the inverse root are upper triangular. */
[[nodiscard]] oddsfit_status of_use_dense_hessian(of_problem *problem);

/* In line_search.c. */

typedef struct {
    double length;      // the fraction of the step that was taken; 0 if none lowered the loss
    double slope_ratio; // the directional derivative after the step, divided by that before
} of_line_search_result;

/* For a trial at `length` times a step, which changed the loss from `loss` to `new_loss` and its
 * directional derivative from `slope` to `new_slope`: whether to accept the trial, and the next
 * length to try otherwise. */
bool of_is_step_acceptable(double loss, double new_loss, double length, double slope,
                           double new_slope);
double of_shorten_step(double loss, double new_loss, double length, double slope, double new_slope);

/* Moves problem->current along problem->step by backtracking from `length`, and leaves the previous
 * point in problem->trial. If `with_hessian`, it ends with the Hessian formed at the result. */
[[nodiscard]] oddsfit_status of_run_line_search(of_problem *problem, of_objective objective,
                                                double length, bool with_hessian,
                                                of_line_search_result *result);

#endif
