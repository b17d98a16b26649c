/* Limited-memory BFGS. Recent steps correct an approximate Hessian, which takes the role of the
 * initial matrix in the two-loop recursion. */
#ifndef OF_SOLVER_LBFGS_H
#define OF_SOLVER_LBFGS_H

#include "solver/problem.h"

constexpr int OF_LBFGS_PAIR_COUNT = 12;
constexpr int OF_MAX_LBFGS_PAIR_COUNT = 40;

/* A subset of the coefficients. */
typedef struct {
    int64_t count;
    const int64_t *indices; // nullptr: the first `count`
} of_active_set;

static inline int64_t of_get_active_index(of_active_set active, int64_t k)
{
    return active.indices ? active.indices[k] : k;
}

/* A ring buffer of `capacity` pairs (s, y): the changes of theta and of the gradient in a step. */
typedef struct {
    int64_t p, capacity;
    int thread_count; // initially 1
    double *theta_changes, *gradient_changes;
    double product[OF_MAX_LBFGS_PAIR_COUNT]; // s'y
    int64_t pair_count;                      // ever added; set it to 0 to discard all pairs

    /* Passed from the first loop to the second: s'y on the active set, or 0 to skip the pair, and
     * the multiplier alpha. */
    double curvature[OF_MAX_LBFGS_PAIR_COUNT], multipliers[OF_MAX_LBFGS_PAIR_COUNT];
} of_lbfgs;

/* Allocates an empty buffer. Check pool->has_failed. */
of_lbfgs of_create_lbfgs(int64_t p, int64_t capacity, of_pool *pool);

/* Records the step from `before` to `after`, unless its curvature s'y is not positive. */
void of_add_lbfgs_pair(of_lbfgs *lbfgs, const of_point *before, const of_point *after);

/* v = B^-1 v, where B is `hessian` after the BFGS updates. */
void of_solve_lbfgs(of_lbfgs *lbfgs, const of_factored_hessian *hessian, double *v);

/* The two halves of that on an active set. Between them, the caller multiplies v by the inverse of
 * its own initial matrix. */
void of_run_lbfgs_first_loop(of_lbfgs *lbfgs, of_active_set active, double *v);
void of_run_lbfgs_second_loop(const of_lbfgs *lbfgs, of_active_set active, double *v);

/* Returns a'b over the active set. */
double of_dot_active(of_active_set active, const double *a, const double *b);

#endif
