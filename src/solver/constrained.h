/* Minimises a smooth objective, convex or not, optionally with some linear combinations of theta
 * constrained to keep their values. The method is L-BFGS, whose initial matrix is the information
 * at the current point. */
#ifndef OF_SOLVER_CONSTRAINED_H
#define OF_SOLVER_CONSTRAINED_H

#include "solver/lbfgs.h"

typedef struct {
    of_problem *problem;
    /* It must leave the Hessian factored at or near the point, or else give an infinite loss. */
    of_objective objective;
    of_lbfgs lbfgs;

    /* The constrained combination whose value the caller varies to trace a profile, or nullptr. */
    const double *profiled;
    /* Further constrained combinations, which are orthonormal and orthogonal to `profiled`. */
    int64_t fixed_count;
    const double *fixed;
    double *fixed_tangents; // the caller's scratch, of the same size as `fixed`

    /* These describe the planned step, which is problem->step. */
    double decrement; // squared; the step is predicted to lower the loss by half of it
    double slope;     // the derivative of the constrained minimum in the profiled value
    double *tangent;  // the derivative of the constrained minimiser in that value
    double variance;  // of that value, conditional on the fixed ones
} of_minimiser;

/* Returns a minimiser without constraints. Check problem->pool->has_failed. */
of_minimiser of_create_minimiser(of_problem *problem, of_objective objective);

/* Discards the L-BFGS pairs, evaluates problem->current, and plans a step if the loss is finite. */
[[nodiscard]] oddsfit_status of_restart_minimiser(of_minimiser *minimiser);

/* Takes the planned step and plans the next. Clears *has_moved if no further step can help. */
[[nodiscard]] oddsfit_status of_take_minimiser_step(of_minimiser *minimiser, bool *has_moved);

/* Takes steps until the squared decrement is at most `tolerance`, or stops decreasing. */
[[nodiscard]] oddsfit_status of_run_minimiser(of_minimiser *minimiser, double tolerance);

/* Returns the loss that the quadratic model predicts after the planned step. */
static inline double of_predict_min_loss(const of_minimiser *minimiser)
{
    return minimiser->problem->current.loss - minimiser->decrement / 2;
}

/* Searches for a lower local minimum under the same constraints, from starts around
 * problem->current and, if it is not nullptr, around `anchor`. It moves problem->current only if it
 * finds one. */
[[nodiscard]] oddsfit_status of_run_multistart(of_minimiser *minimiser, const double *anchor,
                                               bool *has_improved);

#endif
