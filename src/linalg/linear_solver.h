/* The Cholesky factorisation H = R'R of an of_hessian, behind one set of operations for every
 * structure. R is triangular in the elimination order: the diagonal block first, and then the
 * border from left to right. Vectors are always indexed by column.
 *
 * A column whose pivot is too small is omitted. The factor is then that of the other columns, and
 * solutions are 0 in the omitted ones. */
#ifndef OF_LINEAR_SOLVER_H
#define OF_LINEAR_SOLVER_H

#include "base/task.h"
#include "linalg/hessian.h"
#include "linalg/inverse_root.h"

typedef struct of_linear_solver of_linear_solver;

typedef struct {
    /* Overwrites solver->matrix with R, and sets `pivots` and `is_omitted`. Column j is omitted
     * unless its pivot exceeds min_pivots[j]. Fails only if the task is cancelled. */
    oddsfit_status (*factor_hessian)(const of_linear_solver *solver, const double *min_pivots);
    /* vector = R^-1 vector, or R'^-1 vector. */
    void (*solve_factor)(const of_linear_solver *solver, bool is_transposed, double *vector);
    /* Sets `combination` to the v with v[column] = 1 that minimises v'Hv, where v may otherwise use
     * only the columns that were eliminated earlier and not omitted. */
    void (*compute_residual_combination)(const of_linear_solver *solver, int64_t column,
                                         double *combination);
    /* Sets `root`, from of_create_inverse_root, to R^-1 with zeros in the omitted columns. */
    void (*compute_inverse_root)(const of_linear_solver *solver, const of_inverse_root *root);
} of_linear_solver_ops;

struct of_linear_solver {
    const of_linear_solver_ops *ops;
    const of_task *task;
    of_hessian matrix; // H, and R after factor_hessian
    double *pivots;    // for each column: its diagonal entry in the Schur complement
    bool *is_omitted;
    double *border_scratch; // two vectors over the border
    bool *border_flags;     // one such vector
};

extern const of_linear_solver_ops OF_DENSE_SOLVER_OPS, OF_BORDERED_SOLVER_OPS;

/* Allocates a solver and its matrix, which is dense if `block` is empty. Check pool->has_failed. */
of_linear_solver of_create_linear_solver(int64_t size, of_range block, const of_task *task,
                                         of_pool *pool);

/* Allocates an inverse root that has the solver's structure. Check pool->has_failed. */
of_inverse_root of_create_inverse_root(const of_linear_solver *solver, of_pool *pool);

/* vector = H^-1 vector, over the columns that are not omitted. */
void of_solve_system(const of_linear_solver *solver, double *vector);

/* Returns log det(H), over the columns that are not omitted. */
double of_get_log_determinant(const of_linear_solver *solver);

#endif
