/* The linear solver for a dense Hessian. Its factor R is upper triangular. */
#include "linalg/algebra.h"
#include "linalg/linear_solver.h"

static oddsfit_status factor_hessian(const of_linear_solver *solver, const double *min_pivots)
{
    const int64_t p = solver->matrix.size;
    return of_factor_cholesky(p, solver->matrix.dense, p, min_pivots, solver->task, solver->pivots,
                              solver->is_omitted);
}

static void solve_factor(const of_linear_solver *solver, bool is_transposed, double *vector)
{
    const int64_t p = solver->matrix.size;
    of_solve_triangle_in_parallel(solver->task->thread_count, p, solver->matrix.dense, p,
                                  is_transposed, vector);
}

static void compute_residual_combination(const of_linear_solver *solver, int64_t column,
                                         double *combination)
{
    const int64_t p = solver->matrix.size;
    of_clear_vector(p, combination);
    of_add_scaled(column, -1, solver->matrix.dense + column * p, combination);
    of_solve_triangle(column, solver->matrix.dense, p, false, combination);
    combination[column] = 1;
}

static void compute_inverse_root(const of_linear_solver *solver, const of_inverse_root *root)
{
    const int64_t p = solver->matrix.size;
    of_invert_triangle(p, solver->matrix.dense, solver->task->thread_count, root->dense);
    for (int64_t j = 0; j < p; j++)
        if (solver->is_omitted[j]) of_clear_vector(p, root->dense + j * p);
}

const of_linear_solver_ops OF_DENSE_SOLVER_OPS = {
    .factor_hessian = factor_hessian,
    .solve_factor = solve_factor,
    .compute_residual_combination = compute_residual_combination,
    .compute_inverse_root = compute_inverse_root,
};
