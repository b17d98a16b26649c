/* A factor of 5,000 levels uses every requested thread, and its fit is reproducible. */
#include "linalg/vectors.h"

#include "backend/cpu/cpu.h"
#include "solver/solve.h"

constexpr int THREAD_COUNT = 16;
constexpr int64_t ROW_COUNT = 500'000;
constexpr int64_t CODED_COUNT = 4999; // the reference level has no column
constexpr int64_t COEFFICIENT_COUNT = CODED_COUNT + 2;

/* The design of y ~ x + factor. */
typedef struct {
    double *y, *x;
    int32_t *levels;
} factor_data;

typedef struct {
    const void *column;
    of_coded_term term;
} block_scratch;

static void read_block(const of_source *source, int64_t first_row, int64_t row_count, void *scratch,
                       of_block *block)
{
    const factor_data *data = source->context;
    block_scratch *pointers = scratch;
    *pointers = (block_scratch){data->x + first_row, {.index = data->levels + first_row}};
    row_count = of_min(row_count, source->max_block_rows);
    *block = (of_block){
        .outcome = {.row_count = row_count, .successes = data->y + first_row},
        .dense = {.row_count = row_count, .column_count = 1, .column = &pointers->column},
        .coded = &pointers->term};
}

static of_source create_source(of_pool *pool)
{
    factor_data *data = OF_NEW(pool, factor_data, 1);
    *data = (factor_data){.y = create_random_vector(pool, ROW_COUNT, 1),
                          .x = create_random_vector(pool, ROW_COUNT, 2),
                          .levels = OF_NEW(pool, int32_t, ROW_COUNT)};
    for (int64_t i = 0; i < ROW_COUNT; i++) {
        data->y[i] = data->y[i] + data->x[i] / 2 > 0;
        data->levels[i] = (int32_t)(of_mix_bits((uint64_t)i + 7) % (CODED_COUNT + 1));
    }
    int64_t *columns = OF_NEW(pool, int64_t, CODED_COUNT + 1);
    for (int64_t j = 0; j <= CODED_COUNT; j++) columns[j] = j + 1;
    return (of_source){.context = data,
                       .row_count = ROW_COUNT,
                       .column_count = COEFFICIENT_COUNT,
                       .has_intercept = true,
                       .dense_count = 1,
                       .coded_count = CODED_COUNT,
                       .dense_column = columns,
                       .coded_column = columns + 1,
                       .coded_term_count = 1,
                       .largest_factor = {.column_count = CODED_COUNT},
                       .max_block_rows = OF_BLOCK_ROWS,
                       .scratch_bytes = sizeof(block_scratch),
                       .read_block = read_block};
}

/* Fits the source, and returns the estimates followed by their standard errors. */
static double *fit_on_all_threads(const of_source *source, of_pool *pool)
{
    of_api_call call;
    begin_call_with_threads(&call, THREAD_COUNT);
    const of_backend_settings settings = {.family = of_make_binomial_family(of_find_link("logit"))};
    of_backend *backend = nullptr;
    assert_int_equal(of_create_cpu_backend(source, &settings, &call.task, &backend), ODDSFIT_OK);
    of_problem problem;
    of_solution solution;
    assert_int_equal(of_create_problem(&problem, backend,
                                       &(of_solver_settings){.needs_covariance = true}, &call.task,
                                       pool),
                     ODDSFIT_OK);
    assert_int_equal(of_solve_problem(&problem, &solution), ODDSFIT_OK);
    assert_false(solution.is_separated);
    assert_int_equal(problem.hessian.solver.matrix.border_size, 2);

    double *results = OF_NEW(pool, double, 2 * COEFFICIENT_COUNT);
    of_inverse_root root;
    assert_int_equal(of_compute_inverse_root(&problem.hessian, pool, &root), ODDSFIT_OK);
    of_copy_vector(COEFFICIENT_COUNT, problem.current.theta, results);
    of_compute_root_row_norms(&root, results + COEFFICIENT_COUNT);

    of_pass_result result = of_make_hessian_result(&problem.hessian);
    result.gradient = problem.current.gradient;
    const of_pass_request request = {.kind = OF_PASS_HESSIAN, .theta = problem.current.theta};
    assert_int_equal(of_run_pass(backend, &request, &result), ODDSFIT_OK);
    assert_int_equal(result.hessian.thread_count, THREAD_COUNT);
    assert_near(of_norm(COEFFICIENT_COUNT, result.gradient), 0, 1e-6);
    of_destroy_backend(backend);
    of_end_call(&call);
    return results;
}

TEST(test_large_factor_uses_all_threads_with_identical_results)
{
    of_pool pool = {};
    const of_source source = create_source(&pool);
    const double *first = fit_on_all_threads(&source, &pool),
                 *second = fit_on_all_threads(&source, &pool);
    assert_memory_equal(first, second, 2 * COEFFICIENT_COUNT * sizeof(double));
    of_free_pool(&pool);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_large_factor_uses_all_threads_with_identical_results)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
