/* The parallel two-loop recursion agrees with the serial one. */
#include "linalg/vectors.h"

#include "solver/lbfgs.h"

static double *run_two_loop_recursion(int64_t p, of_active_set active, int thread_count,
                                      of_pool *pool)
{
    of_lbfgs lbfgs = of_create_lbfgs(p, 3, pool);
    lbfgs.thread_count = thread_count;
    const of_point before = {.theta = OF_NEW(pool, double, p), .gradient = OF_NEW(pool, double, p)};
    for (uint64_t k = 0; k < 5; k++) {
        const of_point after = {.theta = create_random_vector(pool, p, k),
                                .gradient = create_random_vector(pool, p, k + 1)};
        of_add_scaled(p, 2, after.theta, after.gradient);
        of_add_lbfgs_pair(&lbfgs, &before, &after);
    }
    double *v = create_random_vector(pool, p, 4);
    of_run_lbfgs_first_loop(&lbfgs, active, v);
    of_run_lbfgs_second_loop(&lbfgs, active, v);
    return v;
}

TEST(test_two_loop_recursion_is_independent_of_thread_count)
{
    constexpr int64_t p = 70'001;
    of_api_call call;
    begin_call_with_threads(&call, 7);
    of_pool pool = {};
    int64_t *even_indices = OF_NEW(&pool, int64_t, p / 2);
    for (int64_t k = 0; k < p / 2; k++) even_indices[k] = 2 * k;
    const of_active_set active_sets[] = {{p, nullptr}, {p / 2, even_indices}};
    for (int k = 0; k < 2; k++)
        assert_vectors_agree(p, run_two_loop_recursion(p, active_sets[k], 7, &pool),
                             run_two_loop_recursion(p, active_sets[k], 1, &pool));
    of_free_pool(&pool);
    of_end_call(&call);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_two_loop_recursion_is_independent_of_thread_count)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
