/* Memory pools: alignment, growth of arrays, and sizes that overflow. */
#include "testing.h"

#include "base/base.h"

TEST(test_invalid_size_fails_and_is_recorded)
{
    const int64_t invalid_counts[] = {-1, INT64_MAX / 8 + 1, (int64_t)1 << 61};
    for (size_t k = 0; k < sizeof invalid_counts / sizeof *invalid_counts; k++) {
        of_pool pool = {};
        assert_null(OF_NEW(&pool, double, invalid_counts[k]));
        assert_true(pool.has_failed);
    }
    of_pool pool = {};
    assert_null(of_allocate_bulk(&pool, -1));
    assert_true(pool.has_failed);
}

TEST(test_grown_array_is_aligned_and_retains_its_elements)
{
    of_pool pool = {};
    int64_t *values = nullptr, capacity = 0;
    for (int64_t count = 0; count < 1000; count++) {
        values = of_grow_array(&pool, values, &capacity, count + 1, sizeof *values);
        assert_int_equal((uintptr_t)values % 64, 0);
        assert_int_equal(values[count], 0);
        values[count] = count;
    }
    for (int64_t k = 0; k < 1000; k++) assert_int_equal(values[k], k);
    assert_false(pool.has_failed);
    of_free_pool(&pool);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_invalid_size_fails_and_is_recorded),
        cmocka_unit_test(test_grown_array_is_aligned_and_retains_its_elements)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
