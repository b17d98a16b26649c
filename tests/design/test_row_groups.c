/* Sorting rows by group, dividing the groups among threads, and renumbering them. */
#include "testing.h"

#include "design/row_groups.h"

constexpr int64_t ROW_COUNT = 400'003; /* sufficient for 8 threads */
constexpr int64_t GROUP_COUNT = 5000;

/* Group 0 has about half of the rows, and the odd groups are empty. */
static of_row_groups create_skewed_groups(of_pool *pool)
{
    int64_t *ids = OF_NEW(pool, int64_t, ROW_COUNT);
    for (int64_t row = 0; row < ROW_COUNT; row++) {
        const uint64_t hash = of_mix_bits((uint64_t)row);
        ids[row] = hash % 2 ? 0 : (int64_t)(hash % GROUP_COUNT);
    }
    return of_view_group_ids(ids, ROW_COUNT, GROUP_COUNT);
}

static int64_t read_id(const of_row_groups *groups, int64_t row)
{
    int64_t scratch = 0;
    return *groups->read_ids(groups, row, 1, &scratch);
}

TEST(test_sort_lists_each_group_in_row_order)
{
    for (int thread_count = 1; thread_count <= 8; thread_count += 7) {
        of_pool pool = {};
        of_row_groups groups = create_skewed_groups(&pool);
        const of_task task = {.thread_count = thread_count};
        assert_int_equal(of_sort_rows_by_group(&groups, &task, &pool), ODDSFIT_OK);
        assert_int_equal(groups.offsets[0], 0);
        assert_int_equal(groups.offsets[GROUP_COUNT], ROW_COUNT);
        for (int64_t g = 0; g < GROUP_COUNT; g++) {
            for (int64_t k = groups.offsets[g]; k < groups.offsets[g + 1]; k++) {
                assert_int_equal(read_id(&groups, groups.row_order[k]), g);
                assert_true(k == groups.offsets[g] ||
                            groups.row_order[k] > groups.row_order[k - 1]);
            }
        }
        of_free_pool(&pool);
    }
}

/* Returns the largest row count of a range that has more than one group; 0 before the sort. */
static int64_t check_ranges_partition_groups(const of_row_groups *groups, int part_count)
{
    int64_t next_group = 0, max_row_count = 0;
    for (int part = 0; part < part_count; part++) {
        const of_range range = of_get_group_range(groups, part, part_count);
        assert_int_equal(range.first, next_group);
        assert_true(range.end >= range.first);
        if (groups->offsets && range.end - range.first > 1)
            max_row_count =
                of_max(max_row_count, groups->offsets[range.end] - groups->offsets[range.first]);
        next_group = range.end;
    }
    assert_int_equal(next_group, groups->group_count);
    return max_row_count;
}

TEST(test_ranges_are_balanced_by_rows_after_sort)
{
    constexpr int PART_COUNT = 16;
    of_pool pool = {};
    of_row_groups groups = create_skewed_groups(&pool);
    check_ranges_partition_groups(&groups, PART_COUNT);
    assert_int_equal(of_sort_rows_by_group(&groups, &(of_task){.thread_count = 2}, &pool),
                     ODDSFIT_OK);
    /* A range exceeds its fraction of the rows by less than one group, which has about 80 rows. */
    assert_true(check_ranges_partition_groups(&groups, PART_COUNT) < ROW_COUNT / PART_COUNT + 200);
    of_free_pool(&pool);
}

TEST(test_renumbering_follows_first_appearance)
{
    const int64_t keys[] = {70, INT64_MIN, 70, -1, INT64_MAX, -1}, expected[] = {0, 1, 0, 2, 3, 2};
    const of_row_groups groups = of_view_group_ids(keys, 6, 0);
    of_pool pool = {};
    of_row_groups actual;
    assert_int_equal(of_renumber_groups(&groups, &(of_task){.thread_count = 1}, &pool, &actual),
                     ODDSFIT_OK);
    assert_int_equal(actual.group_count, 4);
    for (int64_t row = 0; row < 6; row++) assert_int_equal(read_id(&actual, row), expected[row]);
    of_free_pool(&pool);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sort_lists_each_group_in_row_order),
        cmocka_unit_test(test_ranges_are_balanced_by_rows_after_sort),
        cmocka_unit_test(test_renumbering_follows_first_appearance),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
