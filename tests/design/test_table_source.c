/* What a table's source reports about its largest factor, and the row groups of a table column. */
#include "testing.h"

#include "design/learn.h"
#include "design/view.h"
#include "io/file_formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int64_t ROW_COUNT = 200'000; /* several batches */
constexpr int64_t CLUSTER_COUNT = 997;

typedef struct {
    char path[32];
    of_task task;
    of_pool pool;
    of_design design;
} design_fixture;

/* In row i, the factors `small` and `large` have the levels i % 5 and i % 11. */
static int write_data(void **state)
{
    static design_fixture fixture = {.path = "/tmp/oddsfit-test-XXXXXX", .task.thread_count = 2};
    const int descriptor = mkstemp(fixture.path);
    if (descriptor < 0) return -1;
    close(descriptor);
    FILE *file = open_for_writing(fixture.path);
    fprintf(file, "y,x,small,large,cluster\n");
    for (int i = 0; i < ROW_COUNT; i++)
        fprintf(file, "%d,%d,s%d,l%02d,c%" PRId64 "\n", i % 2, i % 13, i % 5, i % 11,
                i % CLUSTER_COUNT);
    *state = &fixture;
    return fclose(file);
}

static int remove_data(void **state) { return unlink(((design_fixture *)*state)->path); }

static void learn_design(design_fixture *fixture, const char *formula_text, int64_t memory_budget)
{
    of_formula formula;
    of_stream *stream = nullptr;
    fixture->design = (of_design){};
    assert_int_equal(of_parse_formula(formula_text, &fixture->pool, &formula, nullptr), ODDSFIT_OK);
    assert_int_equal(of_open_stream((of_input_location){.path = fixture->path},
                                    &(of_reader_settings){.memory_budget = memory_budget}, true,
                                    &fixture->task, &stream),
                     ODDSFIT_OK);
    assert_int_equal(of_learn_formula_design(&fixture->design, &formula, stream,
                                             &(of_design_settings){.group_column = "cluster"},
                                             &fixture->task, &fixture->pool),
                     ODDSFIT_OK);
    stream->close_stream(stream);
}

static void free_design(design_fixture *fixture)
{
    of_free_design(&fixture->design);
    of_free_pool(&fixture->pool);
}

/* Checks the factor's columns, and that row `row` has a 1 in the first of them. */
static void check_largest_factor(const of_source *source, int64_t first_column,
                                 int64_t column_count, int64_t row, of_pool *pool)
{
    const of_factor_term factor = source->largest_factor;
    assert_int_equal(factor.column_count, column_count);
    for (int64_t j = 0; j < column_count; j++)
        assert_int_equal(source->coded_column[factor.first_coded + j], first_column + j);
    if (column_count == 0) return;
    of_block block;
    source->read_block(source, row, 1, OF_NEW(pool, char, source->scratch_bytes), &block);
    assert_int_equal(block.coded[factor.coded_term].index[0], factor.first_coded);
    assert_null(block.coded[factor.coded_term].value);
}

static void test_largest_factor_is_found_at_any_position(void **state)
{
    const struct {
        const char *formula;
        int64_t first_column, column_count, row;
    } cases[] = {
        {"y ~ large + x + small", 1, 10, 1},
        {"y ~ small + large + x", 5, 10, 1},
        {"y ~ x + small + large", 6, 10, 1},
        {"y ~ 0 + large + small", 0, 11, 0},
        {"y ~ small * large", 15, 40, 1},
        {"y ~ small + x:large", 1, 4, 1}, /* x:large is wider, but has other values than 1 */
        {"y ~ x + I(x > 5)", 0, 0, 0}};
    design_fixture *fixture = *state;
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        learn_design(fixture, cases[k].formula, 0);
        check_largest_factor(&fixture->design.source, cases[k].first_column, cases[k].column_count,
                             cases[k].row, &fixture->pool);
        free_design(fixture);
    }
}

static void test_views_restrict_largest_factor(void **state)
{
    design_fixture *fixture = *state;
    of_pool *pool = &fixture->pool;
    learn_design(fixture, "y ~ x + small + large", 0);
    const of_source *source = &fixture->design.source;
    const int64_t columns[] = {0, 1, 3, 8, 9, 14}; /* column 8 is level 3 of `large` */
    const of_source subset = of_view_columns(source, columns, 6, pool);
    check_largest_factor(&subset, 3, 3, 3, pool);
    assert_int_equal(of_view_columns(source, columns, 3, pool).largest_factor.column_count, 0);
    assert_int_equal(of_view_as_dense(source, pool).largest_factor.column_count, 0);
    assert_int_equal(of_make_null_source(source).largest_factor.column_count, 0);
    free_design(fixture);
}

static void test_group_ids_are_read_across_batches(void **state)
{
    design_fixture *fixture = *state;
    for (int is_spilled = 0; is_spilled < 2; is_spilled++) {
        learn_design(fixture, "y ~ x", is_spilled ? 1 << 20 : 0);
        const of_row_groups *groups = &fixture->design.groups;
        assert_true(fixture->design.table.batch_count > 1);
        assert_int_equal(fixture->design.table.spill != nullptr, is_spilled);
        assert_int_equal(groups->group_count, CLUSTER_COUNT);
        for (int64_t first = 0; first < ROW_COUNT; first += OF_BLOCK_ROWS - 1) {
            int64_t scratch[OF_BLOCK_ROWS];
            const int64_t count = of_min(OF_BLOCK_ROWS, ROW_COUNT - first);
            const int64_t *ids = groups->read_ids(groups, first, count, scratch);
            for (int64_t i = 0; i < count; i++)
                assert_int_equal(ids[i], (first + i) % CLUSTER_COUNT);
        }
        free_design(fixture);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_largest_factor_is_found_at_any_position),
        cmocka_unit_test(test_views_restrict_largest_factor),
        cmocka_unit_test(test_group_ids_are_read_across_batches),
    };
    return cmocka_run_group_tests(tests, write_data, remove_data);
}
