/* The parts of a linear solver that every Hessian structure shares. */
#include "linalg/linear_solver.h"

#include <math.h>

of_linear_solver of_create_linear_solver(int64_t size, of_range block, const of_task *task,
                                         of_pool *pool)
{
    of_linear_solver solver = {.ops = &OF_DENSE_SOLVER_OPS,
                               .task = task,
                               .matrix = of_create_hessian(size, block, pool),
                               .pivots = OF_NEW(pool, double, size),
                               .is_omitted = OF_NEW(pool, bool, size)};
    if (solver.matrix.structure == OF_HESSIAN_DENSE) return solver;
    solver.ops = &OF_BORDERED_SOLVER_OPS;
    solver.border_scratch = OF_NEW(pool, double, 2 * solver.matrix.border_size);
    solver.border_flags = OF_NEW(pool, bool, solver.matrix.border_size);
    return solver;
}

of_inverse_root of_create_inverse_root(const of_linear_solver *solver, of_pool *pool)
{
    const of_hessian *matrix = &solver->matrix;
    const int64_t byte_count = matrix->size * matrix->border_size * (int64_t)sizeof(double);
    of_inverse_root root = {.size = matrix->size,
                            .dense_count = matrix->border_size,
                            .dense = of_allocate_bulk(pool, byte_count)};
    if (matrix->structure == OF_HESSIAN_DENSE) return root;
    int64_t *columns = OF_NEW(pool, int64_t, matrix->border_size);
    for (int64_t k = 0; columns && k < matrix->border_size; k++)
        columns[k] = of_get_border_column(matrix, k);
    root.dense_columns = columns;
    root.diagonal = OF_NEW(pool, double, matrix->size);
    return root;
}

void of_solve_system(const of_linear_solver *solver, double *vector)
{
    solver->ops->solve_factor(solver, true, vector);
    for (int64_t j = 0; j < solver->matrix.size; j++)
        if (solver->is_omitted[j]) vector[j] = 0;
    solver->ops->solve_factor(solver, false, vector);
}

double of_get_log_determinant(const of_linear_solver *solver)
{
    double sum = 0;
    for (int64_t j = 0; j < solver->matrix.size; j++)
        if (!solver->is_omitted[j]) sum += log(solver->pivots[j]);
    return sum;
}
