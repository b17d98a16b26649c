/* oddsfit_fit_classifier, with the arguments that Python cannot pass. tests/python compares its
 * results with scikit-learn's. */
#include "testing.h"

constexpr int ROW_COUNT = 8;
static const double X[ROW_COUNT] = {1, 2, 3, 4, 5, 6, 7, 8};
static const uint8_t CLASSES[ROW_COUNT] = {0, 1, 0, 0, 1, 0, 1, 1};

static oddsfit_arrays make_data(void)
{
    return (oddsfit_arrays){.size = sizeof(oddsfit_arrays),
                            .x = {X, ODDSFIT_FLOAT64, ROW_COUNT, 1, 1, 1, nullptr},
                            .classes = CLASSES};
}

static oddsfit_classifier_settings make_settings(const double *inverse_penalty)
{
    return (oddsfit_classifier_settings){.size = sizeof(oddsfit_classifier_settings),
                                         .inverse_penalties = inverse_penalty,
                                         .n_points = 1};
}

static oddsfit_status fit_point(const oddsfit_arrays *data,
                                const oddsfit_classifier_settings *settings, double *point,
                                oddsfit_error *error)
{
    oddsfit_options options = get_default_options();
    options.standard_errors = options.standardize = false;
    oddsfit_classifier_fit fit = {
        .points = point, .iterations = (int32_t[1]){}, .is_absent = (bool[2]){}};
    const oddsfit_status status = oddsfit_fit_classifier(data, settings, &options, &fit, error);
    oddsfit_model_free(fit.model);
    return status;
}

TEST(point_minimises_c_times_the_loss_plus_the_penalty)
{
    const oddsfit_arrays data = make_data();
    const oddsfit_classifier_settings settings = make_settings(&(double){0.5});
    double point[2];
    assert_int_equal(fit_point(&data, &settings, point, nullptr), ODDSFIT_OK);
    double gradient[2] = {0, point[1]};
    for (int i = 0; i < ROW_COUNT; i++) {
        const double residual = 1 / (1 + exp(-point[0] - point[1] * X[i])) - CLASSES[i];
        gradient[0] += 0.5 * residual;
        gradient[1] += 0.5 * residual * X[i];
    }
    assert_near(gradient[0], 0, 1e-10);
    assert_near(gradient[1], 0, 1e-10);
}

static void assert_fit_rejected(const oddsfit_arrays *data,
                                const oddsfit_classifier_settings *settings,
                                const char *expected_message)
{
    oddsfit_error error;
    assert_int_not_equal(fit_point(data, settings, (double[2]){}, &error), ODDSFIT_OK);
    assert_error_contains(&error, expected_message);
}

TEST(invalid_arguments_are_rejected)
{
    oddsfit_arrays data = make_data();
    oddsfit_classifier_settings settings = make_settings(&(double){-1});
    assert_fit_rejected(&data, nullptr, "`size`");
    assert_fit_rejected(&data, &settings, "C=-1");
    settings = make_settings(&(double){1});
    settings.n_points = 2;
    assert_fit_rejected(&data, &settings, "options->path");
    settings.n_points = settings.n_training_rows = 1;
    settings.training_rows = &(int64_t){ROW_COUNT};
    assert_fit_rejected(&data, &settings, "training_rows[0] is 8");
    settings.training_rows = &(int64_t){0};
    settings.x_on_device = true;
    assert_fit_rejected(&data, &settings, "on the host");
    data.classes = (uint8_t[ROW_COUNT]){2};
    assert_fit_rejected(&data, &settings, "row 0 has class 2");
    settings.n_training_rows = 0;
    assert_fit_rejected(&data, &settings, "no row with a weight");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(point_minimises_c_times_the_loss_plus_the_penalty),
        cmocka_unit_test(invalid_arguments_are_rejected)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
