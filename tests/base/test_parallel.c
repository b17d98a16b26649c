/* Team sizes, and the partition of a loop into ranges. */
#include "testing.h"

#include "base/parallel.h"

constexpr int THREAD_COUNT = 7;

#ifdef OF_SANITIZED
/* LLVM's OpenMP runtime leaks per-thread state that it allocates for these teams. */
[[gnu::visibility("default")]] const char *__lsan_default_suppressions(void)
{
    return "leak:libomp.so";
}
#endif

TEST(test_team_shrinks_only_to_one_thread_or_to_the_limit)
{
    of_limit_team_size(2); /* removes the effect of earlier teams */
    assert_int_equal(of_get_team_size(3), 3);
    assert_int_equal(of_get_team_size(8), 8);
    assert_int_equal(of_get_team_size(1), 1);
    assert_int_equal(of_get_team_size(3), 8);
    of_limit_team_size(1); /* a serial task does not change libgomp's pool */
    assert_int_equal(of_get_team_size(3), 8);
    of_limit_team_size(4);
    assert_int_equal(of_get_team_size(3), 4);
}

/* Returns the count and the sum of the indices in `range`. */
static of_range_sums sum_indices(const void *, of_range range)
{
    of_range_sums sums = {};
    for (int64_t k = range.first; k < range.end; k++) {
        sums.values[0]++;
        sums.values[1] += (double)k;
    }
    return sums;
}

TEST(test_ranges_partition_the_indices)
{
    for (int64_t length = 0; length < 2000; length = 3 * length + 1) {
        const of_range_sums sums = of_run_ranges(THREAD_COUNT, length, sum_indices, nullptr);
        assert_near(sums.values[0], (double)length, 0);
        assert_near(sums.values[1], (double)(length * (length - 1)) / 2, 0);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_team_shrinks_only_to_one_thread_or_to_the_limit),
        cmocka_unit_test(test_ranges_partition_the_indices)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
