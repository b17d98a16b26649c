/* Each linear solver inverts its matrix, wherever the diagonal block is and on any thread count. */
#include "linalg/vectors.h"

#include "linalg/linear_solver.h"

typedef struct {
    int64_t size;
    of_range block;
} matrix_shape;

/* The sizes are not multiples of any strip or block. The last two are large enough for the parallel
 * code. */
static const matrix_shape SHAPES[] = {{43, {0, 37}}, {43, {3, 40}}, {43, {6, 43}},    {43, {0, 43}},
                                      {43, {0, 0}},  {901, {0, 0}}, {901, {150, 551}}};
constexpr size_t SHAPE_COUNT = sizeof SHAPES / sizeof *SHAPES;

/* Returns a full, diagonally dominant symmetric matrix with a diagonal block. */
static double *create_matrix(matrix_shape shape, of_pool *pool)
{
    const int64_t p = shape.size;
    double *matrix = create_random_vector(pool, p * p, 1);
    for (int64_t j = 0; j < p; j++) {
        for (int64_t i = shape.block.first; i < j && j < shape.block.end; i++)
            matrix[i + j * p] = 0;
        matrix[j + j * p] += 2 * (double)p;
    }
    of_mirror_triangle(p, matrix);
    return matrix;
}

/* Returns a solver that has factored `matrix`, without column `omitted_column` unless that is -1.
 */
static of_linear_solver factor_matrix(const double *matrix, matrix_shape shape,
                                      int64_t omitted_column, const of_task *task, of_pool *pool)
{
    const int64_t p = shape.size;
    const of_linear_solver solver = of_create_linear_solver(p, shape.block, task, pool);
    const of_hessian *hessian = &solver.matrix;
    for (int64_t k = 0; k < hessian->border_size; k++) {
        const double *column = matrix + of_get_border_column(hessian, k) * p;
        for (int64_t i = 0; i < hessian->block_size; i++)
            hessian->coupling[i + k * hessian->block_size] = column[shape.block.first + i];
        for (int64_t i = 0; i < k; i++)
            hessian->dense[i + k * hessian->border_size] = column[of_get_border_column(hessian, i)];
    }
    for (int64_t j = 0; j < p; j++) *of_get_diagonal_entry(hessian, j) = matrix[j + j * p];
    double *min_pivots = OF_NEW(pool, double, p);
    if (omitted_column >= 0) min_pivots[omitted_column] = INFINITY;
    assert_int_equal(solver.ops->factor_hessian(&solver, min_pivots), ODDSFIT_OK);
    return solver;
}

static double *multiply_matrix(int64_t p, const double *matrix, const double *vector, of_pool *pool)
{
    double *product = OF_NEW(pool, double, p);
    for (int64_t j = 0; j < p; j++) product[j] = of_dot(p, matrix + j * p, vector);
    return product;
}

static void check_solution_and_root(matrix_shape shape, int64_t omitted_column, const of_task *task)
{
    const int64_t p = shape.size;
    of_pool pool = {};
    const double *matrix = create_matrix(shape, &pool);
    const of_linear_solver solver = factor_matrix(matrix, shape, omitted_column, task, &pool);
    double *expected = create_random_vector(&pool, p, 2);
    if (omitted_column >= 0) expected[omitted_column] = 0;
    double *vector = multiply_matrix(p, matrix, expected, &pool);

    const of_inverse_root root = of_create_inverse_root(&solver, &pool);
    double *image = OF_NEW(&pool, double, p), *product = OF_NEW(&pool, double, p);
    solver.ops->compute_inverse_root(&solver, &root);
    of_multiply_root_vector(&root, true, vector, image);
    of_multiply_root_vector(&root, false, image, product);
    assert_vectors_agree(p, product, expected);

    of_solve_system(&solver, vector);
    assert_vectors_agree(p, vector, expected);
    of_free_pool(&pool);
}

TEST(test_solution_and_inverse_root_invert_the_matrix)
{
    for (int thread_count = 1; thread_count <= 7; thread_count += 6) {
        of_api_call call;
        begin_call_with_threads(&call, thread_count);
        for (size_t k = 0; k < SHAPE_COUNT; k++) {
            const int64_t omitted_columns[] = {-1, 1, SHAPES[k].size - 2};
            for (int i = 0; i < 3; i++)
                check_solution_and_root(SHAPES[k], omitted_columns[i], &call.task);
        }
        of_end_call(&call);
    }
}

TEST(test_bordered_determinant_and_variances_equal_the_dense_ones)
{
    of_api_call call;
    begin_call_with_threads(&call, 1);
    const matrix_shape shapes[] = {{43, {3, 40}}, {43, {0, 0}}};
    const int64_t p = shapes[0].size;
    of_pool pool = {};
    const double *matrix = create_matrix(shapes[0], &pool);
    double log_determinants[2], *variances = OF_NEW(&pool, double, 2 * p);
    for (int k = 0; k < 2; k++) {
        const of_linear_solver solver = factor_matrix(matrix, shapes[k], -1, &call.task, &pool);
        const of_inverse_root root = of_create_inverse_root(&solver, &pool);
        log_determinants[k] = of_get_log_determinant(&solver);
        solver.ops->compute_inverse_root(&solver, &root);
        of_compute_root_variances(&root, variances + k * p);

        double *squared_norms = OF_NEW(&pool, double, p), *sums = OF_NEW(&pool, double, p),
               *column = OF_NEW(&pool, double, p);
        of_compute_root_row_norms(&root, squared_norms);
        for (int64_t j = 0; j < p; j++) {
            squared_norms[j] *= squared_norms[j];
            of_copy_root_column(&root, j, column);
            for (int64_t i = 0; i < p; i++) sums[i] += column[i] * column[i];
        }
        assert_vectors_agree(p, squared_norms, variances + k * p);
        assert_vectors_agree(p, sums, variances + k * p);
    }
    assert_vectors_agree(1, &log_determinants[0], &log_determinants[1]);
    assert_vectors_agree(p, variances, variances + p);
    of_free_pool(&pool);
    of_end_call(&call);
}

/* The residual v of a column has (H v)[i] = 0 for each earlier column i, and v'Hv is its pivot. */
TEST(test_residual_combination_is_orthogonal_to_earlier_columns)
{
    of_api_call call;
    begin_call_with_threads(&call, 1);
    for (size_t k = 0; SHAPES[k].size < 100; k++) {
        const int64_t p = SHAPES[k].size;
        of_pool pool = {};
        const double *matrix = create_matrix(SHAPES[k], &pool);
        const of_linear_solver solver = factor_matrix(matrix, SHAPES[k], -1, &call.task, &pool);
        double *combination = OF_NEW(&pool, double, p);
        for (int64_t position = 0; position < p; position++) {
            const int64_t j = of_get_eliminated_column(&solver.matrix, position);
            solver.ops->compute_residual_combination(&solver, j, combination);
            const double *product = multiply_matrix(p, matrix, combination, &pool);
            for (int64_t earlier = 0; earlier < position; earlier++)
                assert_near(product[of_get_eliminated_column(&solver.matrix, earlier)], 0, 1e-12);
            assert_near(of_dot(p, product, combination), solver.pivots[j], 1e-11);
        }
        of_free_pool(&pool);
    }
    of_end_call(&call);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_solution_and_inverse_root_invert_the_matrix),
        cmocka_unit_test(test_bordered_determinant_and_variances_equal_the_dense_ones),
        cmocka_unit_test(test_residual_combination_is_orthogonal_to_earlier_columns)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
