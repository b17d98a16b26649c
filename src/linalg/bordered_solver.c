/* The linear solver for a bordered Hessian, by the Schur complement of its diagonal block:
 *
 *     H = [ D   B ]      R = [ D^1/2  W ]      W = D^-1/2 B,
 *         [ B'  C ],         [ 0      U ],     U'U = C - W'W.
 *
 * D^1/2, W and U overwrite D, B and C. With m columns in the block and q in the border, factoring
 * takes O(m q^2 + q^3) operations, and solving takes O(m q + q^2). */
#include "linalg/algebra.h"
#include "linalg/linear_solver.h"

static void gather_border(const of_hessian *matrix, const double *vector, double *border)
{
    for (int64_t k = 0; k < matrix->border_size; k++)
        border[k] = vector[of_get_border_column(matrix, k)];
}

static void scatter_border(const of_hessian *matrix, const double *border, double *vector)
{
    for (int64_t k = 0; k < matrix->border_size; k++)
        vector[of_get_border_column(matrix, k)] = border[k];
}

/* Replaces D by D^1/2 and B by W. An omitted column gets the row of the identity matrix. */
static void factor_block(const of_linear_solver *solver, const double *min_pivots)
{
    const of_hessian *matrix = &solver->matrix;
    const int64_t m = matrix->block_size, first = matrix->block.first;
    double *roots = matrix->block_diagonal;
    bool *is_omitted = solver->is_omitted + first;
    for (int64_t i = 0; i < m; i++) {
        solver->pivots[first + i] = roots[i];
        is_omitted[i] = !(roots[i] > min_pivots[first + i]);
        roots[i] = is_omitted[i] ? 1 : sqrt(roots[i]);
    }
#pragma omp parallel for num_threads(                                                              \
        of_get_matrix_team_size(solver->task->thread_count, matrix->border_size))
    for (int64_t k = 0; k < matrix->border_size; k++) {
        double *column = matrix->coupling + k * m;
        for (int64_t i = 0; i < m; i++) column[i] = is_omitted[i] ? 0 : column[i] / roots[i];
    }
}

/* C -= W'W, by strips of columns. */
static void form_schur_complement(const of_linear_solver *solver)
{
    const of_hessian *matrix = &solver->matrix;
    const int64_t m = matrix->block_size, q = matrix->border_size;
    const of_strips strips = of_choose_strips(q, solver->task->thread_count);
#pragma omp parallel for schedule(dynamic) num_threads(strips.team_size)
    for (int64_t end = q; end > 0; end -= strips.width) { // the tallest strip first
        const int64_t first = of_max(0, end - strips.width);
        cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, (int)end, (int)(end - first), (int)m,
                    -1, matrix->coupling, (int)m, matrix->coupling + first * m, (int)m, 1,
                    matrix->dense + first * q, (int)q);
    }
}

static oddsfit_status factor_hessian(const of_linear_solver *solver, const double *min_pivots)
{
    const of_hessian *matrix = &solver->matrix;
    const int64_t q = matrix->border_size;
    double *border_min_pivots = solver->border_scratch, *border_pivots = border_min_pivots + q;
    factor_block(solver, min_pivots);
    form_schur_complement(solver);
    gather_border(matrix, min_pivots, border_min_pivots);
    OF_TRY(of_factor_cholesky(q, matrix->dense, q, border_min_pivots, solver->task, border_pivots,
                              solver->border_flags));
    scatter_border(matrix, border_pivots, solver->pivots);
    for (int64_t k = 0; k < q; k++)
        solver->is_omitted[of_get_border_column(matrix, k)] = solver->border_flags[k];
    return ODDSFIT_OK;
}

static void divide_by_block(const of_hessian *matrix, double *block)
{
    for (int64_t i = 0; i < matrix->block_size; i++) block[i] /= matrix->block_diagonal[i];
}

/* Completes a back substitution whose border part is solved: block = D^-1/2 (block - W border). */
static void substitute_into_block(const of_hessian *matrix, const double *border, double *vector)
{
    const int m = (int)matrix->block_size;
    double *block = vector + matrix->block.first;
    cblas_dgemv(CblasColMajor, CblasNoTrans, m, (int)matrix->border_size, -1, matrix->coupling, m,
                border, 1, 1, block, 1);
    divide_by_block(matrix, block);
    scatter_border(matrix, border, vector);
}

static void solve_factor(const of_linear_solver *solver, bool is_transposed, double *vector)
{
    const of_hessian *matrix = &solver->matrix;
    const int m = (int)matrix->block_size, q = (int)matrix->border_size;
    double *block = vector + matrix->block.first, *border = solver->border_scratch;
    gather_border(matrix, vector, border);
    if (is_transposed) {
        divide_by_block(matrix, block);
        cblas_dgemv(CblasColMajor, CblasTrans, m, q, -1, matrix->coupling, m, block, 1, 1, border,
                    1);
    }
    of_solve_triangle_in_parallel(solver->task->thread_count, q, matrix->dense, q, is_transposed,
                                  border);
    if (is_transposed)
        scatter_border(matrix, border, vector);
    else
        substitute_into_block(matrix, border, vector);
}

static void compute_residual_combination(const of_linear_solver *solver, int64_t column,
                                         double *combination)
{
    const of_hessian *matrix = &solver->matrix;
    of_clear_vector(matrix->size, combination);
    if (of_is_in_range(matrix->block, column)) {
        combination[column] = 1; // it is orthogonal to the earlier columns
        return;
    }
    const int64_t q = matrix->border_size, k = of_get_border_index(matrix, column);
    double *border = solver->border_scratch;
    of_clear_vector(q, border);
    of_add_scaled(k, -1, matrix->dense + k * q, border);
    of_solve_triangle(k, matrix->dense, q, false, border);
    border[k] = 1;
    substitute_into_block(matrix, border, combination);
}

/* Moves the columns of U^-1, which fill the start of root->dense, to the border's rows. The last
 * entry moves first, so that none is overwritten before it has moved. */
static void spread_border_inverse(const of_hessian *matrix, const of_inverse_root *root)
{
    const int64_t q = matrix->border_size;
    for (int64_t k = q - 1; k >= 0; k--)
        for (int64_t i = q - 1; i >= 0; i--)
            root->dense[of_get_border_column(matrix, i) + k * root->size] = root->dense[i + k * q];
}

/* The border's columns of R^-1 are [-D^-1/2 W U^-1; U^-1]. */
static void compute_inverse_root(const of_linear_solver *solver, const of_inverse_root *root)
{
    const of_hessian *matrix = &solver->matrix;
    const int64_t p = matrix->size, m = matrix->block_size, q = matrix->border_size;
    const int64_t first = matrix->block.first;
    for (int64_t i = 0; i < m; i++)
        root->diagonal[first + i] =
            solver->is_omitted[first + i] ? 0 : 1 / matrix->block_diagonal[i];
    if (q == 0) return;
    of_invert_triangle(q, matrix->dense, solver->task->thread_count, root->dense);
    spread_border_inverse(matrix, root);
    const int part_count = of_count_threads(solver->task->thread_count, m * q * q, 1 << 22);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range rows = of_get_range(m, part, part_count);
        for (int64_t k = 0; k < q; k++)
            for (int64_t i = rows.first; i < rows.end; i++)
                root->dense[first + i + k * p] =
                    matrix->coupling[i + k * m] / matrix->block_diagonal[i];
        cblas_dtrsm(CblasColMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit,
                    (int)(rows.end - rows.first), (int)q, -1, matrix->dense, (int)q,
                    root->dense + first + rows.first, (int)p);
    }
    for (int64_t k = 0; k < q; k++)
        if (solver->border_flags[k]) of_clear_vector(p, root->dense + k * p);
}

const of_linear_solver_ops OF_BORDERED_SOLVER_OPS = {
    .factor_hessian = factor_hessian,
    .solve_factor = solve_factor,
    .compute_residual_combination = compute_residual_combination,
    .compute_inverse_root = compute_inverse_root,
};
