/* oddsfit_evaluate_coefficients, against the definitions of its metrics. */
#include "testing.h"

#include <float.h>
#include <stdlib.h>

constexpr int64_t POINT_COUNT = 4;

/* One covariate that has many ties, and weights that include 0. */
typedef struct {
    int64_t row_count, eta_count;
    double *x, *y, *weights;
    int32_t *classes;
    oddsfit_arrays arrays;
} test_data;

static test_data create_data(int64_t row_count, int64_t class_count)
{
    test_data data = {.row_count = row_count,
                      .eta_count = class_count == 2 ? 1 : class_count,
                      .x = test_calloc((size_t)row_count, 3 * sizeof(double)),
                      .classes = test_calloc((size_t)row_count, sizeof(int32_t))};
    data.y = data.x + row_count, data.weights = data.y + row_count;
    for (int64_t i = 0; i < row_count; i++) {
        data.x[i] = (double)(i * 7 % 23 - 11) / 4;
        data.classes[i] = (int32_t)((i % 5 == 0 ? i / 5 : data.x[i] > 0) % class_count);
        data.y[i] = data.classes[i];
        data.weights[i] = (double)(i % 7) / 3;
    }
    data.arrays = (oddsfit_arrays){.size = sizeof data.arrays,
                                   .x = {.values = data.x,
                                         .type = ODDSFIT_FLOAT64,
                                         .rows = row_count,
                                         .columns = 1,
                                         .row_stride = 1,
                                         .column_stride = 1},
                                   .weights = data.weights};
    if (class_count == 2)
        data.arrays.y = data.y;
    else
        data.arrays.labels = data.classes, data.arrays.n_labels = class_count;
    return data;
}

static void free_data(const test_data *data)
{
    test_free(data->x);
    test_free(data->classes);
}

/* Writes the probability of each class at `x`. */
static void compute_probabilities(const double *point, int64_t eta_count, oddsfit_link link,
                                  double x, double *p)
{
    if (eta_count == 1) {
        const double eta = point[0] + point[1] * x;
        p[1] = link == ODDSFIT_PROBIT ? erfc(-eta / sqrt(2)) / 2 : 1 / (1 + exp(-eta));
        p[0] = link == ODDSFIT_PROBIT ? erfc(eta / sqrt(2)) / 2 : 1 / (1 + exp(eta));
        return;
    }
    double sum = 0;
    for (int64_t k = 0; k < eta_count; k++) sum += p[k] = exp(point[2 * k] + point[2 * k + 1] * x);
    for (int64_t k = 0; k < eta_count; k++) p[k] /= sum;
}

static double compute_expected_mean(const test_data *data, const double *point, oddsfit_link link,
                                    oddsfit_metric metric)
{
    const int64_t class_count = data->eta_count == 1 ? 2 : data->eta_count;
    double sum = 0, total_weight = 0, p[3] = {};
    for (int64_t i = 0; i < data->row_count; i++) {
        compute_probabilities(point, data->eta_count, link, data->x[i], p);
        int64_t predicted_class = 0;
        double squared_error = 0;
        for (int64_t k = 0; k < class_count; k++) {
            if (p[k] > p[predicted_class]) predicted_class = k;
            squared_error += pow(p[k] - (k == data->classes[i]), 2);
        }
        const double values[] = {
            [ODDSFIT_METRIC_ACCURACY] = predicted_class == data->classes[i],
            [ODDSFIT_METRIC_LOG_LOSS] =
                -log(fmin(1 - DBL_EPSILON, fmax(DBL_EPSILON, p[data->classes[i]]))),
            [ODDSFIT_METRIC_BRIER] = class_count == 2 ? squared_error / 2 : squared_error};
        sum += data->weights[i] * values[metric], total_weight += data->weights[i];
    }
    return sum / total_weight;
}

static double compute_expected_auc(const test_data *data, double slope)
{
    double sum = 0, total_weight = 0;
    for (int64_t i = 0; i < data->row_count; i++) {
        for (int64_t j = 0; j < data->row_count; j++) {
            const double weight = data->weights[i] * data->weights[j] * (data->y[i] > data->y[j]),
                         difference = slope * (data->x[i] - data->x[j]);
            sum += weight * (difference == 0 ? 0.5 : difference > 0), total_weight += weight;
        }
    }
    return sum / total_weight;
}

static oddsfit_status evaluate_points(const test_data *data, const double *points,
                                      int64_t point_count, oddsfit_metric metric,
                                      const oddsfit_options *options, double *values)
{
    return oddsfit_evaluate_coefficients(points, point_count, &data->arrays, metric, DBL_EPSILON,
                                         options, values, nullptr);
}

/* The sums have at most 50,000 positive terms, so their relative error is below 1e-11. */
static void assert_means_match(const test_data *data, const double *points, oddsfit_link link)
{
    oddsfit_options options = get_default_options();
    options.link = link;
    for (oddsfit_metric metric = 0; metric <= ODDSFIT_METRIC_BRIER; metric++) {
        double values[POINT_COUNT];
        assert_int_equal(evaluate_points(data, points, POINT_COUNT, metric, &options, values),
                         ODDSFIT_OK);
        for (int64_t k = 0; k < POINT_COUNT; k++)
            assert_near(values[k],
                        compute_expected_mean(data, points + 2 * k * data->eta_count, link, metric),
                        1e-11 * values[k]);
    }
}

/* The first point ties every row, and the last needs the clipping. */
static const double BINARY_POINTS[2 * POINT_COUNT] = {0, 0, 0.3, 1, -0.2, -0.7, 0.1, 40};

TEST(test_binary_metrics_match_their_definitions)
{
    const test_data data = create_data(603, 2);
    assert_means_match(&data, BINARY_POINTS, ODDSFIT_LOGIT);
    assert_means_match(&data, BINARY_POINTS, ODDSFIT_PROBIT);
    double values[POINT_COUNT];
    assert_int_equal(
        evaluate_points(&data, BINARY_POINTS, POINT_COUNT, ODDSFIT_METRIC_AUC, nullptr, values),
        ODDSFIT_OK);
    for (int64_t k = 0; k < POINT_COUNT; k++)
        assert_near(values[k], compute_expected_auc(&data, BINARY_POINTS[2 * k + 1]), 1e-11);
    free_data(&data);
}

TEST(test_multinomial_metrics_match_their_definitions)
{
    const test_data data = create_data(603, 3);
    double points[6 * POINT_COUNT] = {}, values[POINT_COUNT];
    for (int64_t j = 6; j < 6 * POINT_COUNT; j++)
        points[j] = sin((double)(j * j)) * (j < 18 ? 1 : 30);
    assert_means_match(&data, points, ODDSFIT_LOGIT);
    assert_int_equal(
        evaluate_points(&data, points, POINT_COUNT, ODDSFIT_METRIC_AUC, nullptr, values),
        ODDSFIT_OK);
    assert_true(isnan(values[0]));
    free_data(&data);
}

TEST(test_values_do_not_depend_on_batches_or_threads)
{
    constexpr int64_t LONG_PATH_LENGTH = 84; // 83 points fill a batch, and one remains
    const test_data data = create_data(50'000, 2);
    double points[2 * LONG_PATH_LENGTH], values[2][LONG_PATH_LENGTH];
    for (int64_t j = 0; j < 2 * LONG_PATH_LENGTH; j++) points[j] = sin((double)j);
    oddsfit_options options = get_default_options();
    for (int run = 0; run < 2; run++) {
        options.threads = run ? 3 : 1;
        assert_int_equal(evaluate_points(&data, points, LONG_PATH_LENGTH, ODDSFIT_METRIC_LOG_LOSS,
                                         &options, values[run]),
                         ODDSFIT_OK);
    }
    for (int64_t k = 0; k < LONG_PATH_LENGTH; k++) assert_near(values[1][k], values[0][k], 0);
    for (int64_t k = LONG_PATH_LENGTH - 2; k < LONG_PATH_LENGTH; k++)
        assert_near(
            values[0][k],
            compute_expected_mean(&data, points + 2 * k, ODDSFIT_LOGIT, ODDSFIT_METRIC_LOG_LOSS),
            1e-11 * values[0][k]);
    free_data(&data);
}

TEST(test_undefined_metric_is_nan)
{
    const test_data data = create_data(40, 2);
    double value = 0;
    for (int64_t i = 0; i < data.row_count; i++) data.weights[i] = data.y[i];
    assert_int_equal(evaluate_points(&data, BINARY_POINTS, 1, ODDSFIT_METRIC_AUC, nullptr, &value),
                     ODDSFIT_OK);
    assert_true(isnan(value));
    value = 0;
    for (int64_t i = 0; i < data.row_count; i++) data.weights[i] = 0;
    assert_int_equal(
        evaluate_points(&data, BINARY_POINTS, 1, ODDSFIT_METRIC_BRIER, nullptr, &value),
        ODDSFIT_OK);
    assert_true(isnan(value));
    free_data(&data);
}

TEST(test_invalid_input_is_rejected)
{
    test_data data = create_data(40, 2);
    double value = 0;
    assert_int_equal(oddsfit_evaluate_coefficients(BINARY_POINTS, 1, &data.arrays,
                                                   ODDSFIT_METRIC_LOG_LOSS, NAN, nullptr, &value,
                                                   nullptr),
                     ODDSFIT_BAD_ARGUMENT);
    double *const arrays[] = {data.x, data.y, data.weights};
    for (int k = 0; k < 3; k++) {
        const double original = arrays[k][9];
        arrays[k][9] = NAN;
        assert_int_equal(
            evaluate_points(&data, BINARY_POINTS, 2, ODDSFIT_METRIC_BRIER, nullptr, (double[2]){}),
            ODDSFIT_BAD_DATA);
        arrays[k][9] = original;
    }
    data.arrays.offset = data.x;
    assert_int_equal(evaluate_points(&data, BINARY_POINTS, 1, ODDSFIT_METRIC_AUC, nullptr, &value),
                     ODDSFIT_BAD_ARGUMENT);
    free_data(&data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_binary_metrics_match_their_definitions),
        cmocka_unit_test(test_multinomial_metrics_match_their_definitions),
        cmocka_unit_test(test_values_do_not_depend_on_batches_or_threads),
        cmocka_unit_test(test_undefined_metric_is_nan),
        cmocka_unit_test(test_invalid_input_is_rejected)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
