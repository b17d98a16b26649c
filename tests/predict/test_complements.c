/* The complement of the event's probability, which only the C interface returns. */
#include "testing.h"

static oddsfit_matrix view_column(const double *values, int64_t row_count)
{
    return (oddsfit_matrix){.values = values,
                            .type = ODDSFIT_FLOAT64,
                            .rows = row_count,
                            .columns = 1,
                            .row_stride = 1,
                            .column_stride = 1};
}

TEST(test_small_complement_has_full_relative_accuracy)
{
    constexpr double ETA = 6;
    const double expected[] = {[ODDSFIT_LOGIT] = 1 / (1 + exp(ETA)),
                               [ODDSFIT_PROBIT] = erfc(ETA / sqrt(2)) / 2,
                               [ODDSFIT_CLOGLOG] = exp(-exp(ETA))};
    const double coefficients[] = {2, ETA - 2}, one = 1;
    const oddsfit_matrix x = view_column(&one, 1);
    oddsfit_options options = get_default_options();
    for (options.link = ODDSFIT_LOGIT; options.link <= ODDSFIT_CLOGLOG; options.link++) {
        double complement = 0;
        assert_int_equal(oddsfit_predict_linear(coefficients, &x, nullptr, &options,
                                                (oddsfit_scores){.complement = &complement},
                                                nullptr),
                         ODDSFIT_OK);
        // For cloglog, the outer exp multiplies the inner one's rounding error by 400.
        assert_near(complement, expected[options.link], 1e-12 * complement);
    }
}

TEST(test_complement_has_its_lower_bound_first)
{
    constexpr int64_t ROW_COUNT = 6;
    const double values[ROW_COUNT] = {1, 2, 3, 4, 5, 6}, y[ROW_COUNT] = {0, 1, 0, 0, 1, 1};
    const oddsfit_arrays data = {.size = sizeof data, .x = view_column(values, ROW_COUNT), .y = y};
    oddsfit_options options = get_default_options();
    options.link = ODDSFIT_PROBIT;
    oddsfit_model *model = nullptr;
    assert_int_equal(oddsfit_fit_arrays(&data, &options, &model, nullptr), ODDSFIT_OK);
    options.prediction_limits = true;
    double p[ROW_COUNT][3], q[ROW_COUNT][3];
    const oddsfit_scores out = {.probability = (double *)p, .complement = (double *)q};
    assert_int_equal(oddsfit_predict_arrays(model, &data.x, nullptr, &options, out, nullptr),
                     ODDSFIT_OK);
    for (int64_t i = 0; i < ROW_COUNT; i++) {
        assert_true(p[i][1] < p[i][0] && p[i][0] < p[i][2]);
        assert_near(q[i][0], 1 - p[i][0], 1e-15);
        assert_near(q[i][1], 1 - p[i][2], 1e-15);
        assert_near(q[i][2], 1 - p[i][1], 1e-15);
    }
    oddsfit_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_small_complement_has_full_relative_accuracy),
        cmocka_unit_test(test_complement_has_its_lower_bound_first)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
