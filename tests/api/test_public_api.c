/* The public API, as a host program uses it. */
#include "testing.h"

#include <float.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static const char PENGUINS[] = "examples/penguins.csv", FORMULA[] = "sex ~ species + body_mass_g";

static void assert_fit_fails(const oddsfit_arrays *data, const oddsfit_options *options,
                             oddsfit_status status, const char *expected_message)
{
    oddsfit_error error;
    oddsfit_model *model = (oddsfit_model *)&error;
    assert_int_equal(oddsfit_fit_arrays(data, options, &model, &error), status);
    assert_null(model);
    assert_error_contains(&error, expected_message);
    assert_int_equal(oddsfit_fit_arrays(data, options, &model, nullptr), status);
}

TEST(invalid_values_are_reported_by_index)
{
    for (int64_t rows = 100; rows <= 100000; rows *= 1000) {
        of_pool pool = {};
        oddsfit_arrays data = simulate_arrays(rows, 9, &pool);
        double *x = (double *)data.x.values, *y = (double *)data.y,
               *extra = OF_NEW(&pool, double, rows);
        const int64_t index = 77 * 9 + 4;
        x[index] = NAN;
        assert_fit_fails(&data, nullptr, ODDSFIT_BAD_DATA, "x[77, 4] is NaN");
        x[index] = -INFINITY;
        assert_fit_fails(&data, nullptr, ODDSFIT_BAD_DATA, "x[77, 4] is infinite");
        x[index] = 0;
        y[5] = 0.5;
        assert_fit_fails(&data, nullptr, ODDSFIT_BAD_DATA, "y[5] is 0.5");
        y[5] = -0.0;
        data.weights = extra;
        assert_fit_fails(&data, nullptr, ODDSFIT_BAD_DATA, "both outcomes");
        extra[3] = -2;
        assert_fit_fails(&data, nullptr, ODDSFIT_BAD_DATA, "weights[3] is -2");
        data.weights = nullptr, data.offset = extra, extra[3] = NAN;
        assert_fit_fails(&data, nullptr, ODDSFIT_BAD_DATA, "offset[3]");
        of_free_pool(&pool);
    }
}

TEST(predict_arrays_rejects_computed_terms)
{
    static const char *const formulas[] = {"sex ~ log(year)", "sex ~ I(year > 2007)",
                                           "sex ~ ns(year, 1)", "sex ~ year:body_mass_g",
                                           "sex ~ year"};
    const double year = 2008;
    const oddsfit_matrix x = {.values = &year,
                              .type = ODDSFIT_FLOAT64,
                              .rows = 1,
                              .columns = 1,
                              .row_stride = 1,
                              .column_stride = 1};
    for (int k = 0; k < 5; k++) {
        oddsfit_model *model = nullptr;
        oddsfit_error error;
        double log_odds = NAN, beta[2];
        assert_int_equal(oddsfit_fit_file(PENGUINS, formulas[k], nullptr, &model, &error),
                         ODDSFIT_OK);
        const oddsfit_status status = oddsfit_predict_arrays(
            model, &x, nullptr, nullptr, (oddsfit_scores){.log_odds = &log_odds}, &error);
        oddsfit_model_finite_point(model, beta);
        oddsfit_model_free(model);
        assert_int_equal(status, k < 4 ? ODDSFIT_BAD_ARGUMENT : ODDSFIT_OK);
        if (k < 4)
            assert_error_contains(&error, formulas[k] + strlen("sex ~ "));
        else
            assert_true(fabs(log_odds - (beta[0] + beta[1] * year)) < 1e-9);
    }
}

TEST(invalid_arguments_are_rejected)
{
    of_pool pool = {};
    oddsfit_arrays data = simulate_arrays(50, 2, &pool);
    oddsfit_options options = {};
    assert_fit_fails(nullptr, nullptr, ODDSFIT_BAD_ARGUMENT, "x and y");
    assert_fit_fails(&data, &options, ODDSFIT_BAD_ARGUMENT, "oddsfit_options_init");
    options = get_default_options();
    options.level = 95;
    assert_fit_fails(&data, &options, ODDSFIT_BAD_ARGUMENT, "0.95");
    options = get_default_options();
    options.max_iterations = 1;
    assert_fit_fails(&data, &options, ODDSFIT_NOT_CONVERGED, "did not converge");
    data.x.row_stride = 0;
    assert_fit_fails(&data, nullptr, ODDSFIT_BAD_ARGUMENT, "stride");
    of_free_pool(&pool);
}

typedef struct {
    pthread_t caller;
    int calls, limit;
    bool wrong_thread;
} progress_observer;

static bool observe_progress(const oddsfit_progress *progress, void *context)
{
    progress_observer *observer = context;
    (void)progress;
    observer->wrong_thread =
        observer->wrong_thread || !pthread_equal(observer->caller, pthread_self());
    return ++observer->calls < observer->limit;
}

TEST(every_progress_report_can_cancel)
{
    of_pool pool = {};
    const oddsfit_arrays data = simulate_arrays(300000, 30, &pool);
    for (int from_file = 0; from_file < 2; from_file++) {
        oddsfit_status status = ODDSFIT_CANCELLED;
        int limit = 0;
        while (status == ODDSFIT_CANCELLED) {
            progress_observer observer = {.caller = pthread_self(), .limit = ++limit};
            oddsfit_options options = get_default_options();
            options.progress = observe_progress, options.progress_context = &observer,
            options.threads = 2;
            oddsfit_model *model = nullptr;
            status = from_file ? oddsfit_fit_file(PENGUINS, FORMULA, &options, &model, nullptr)
                               : oddsfit_fit_arrays(&data, &options, &model, nullptr);
            assert_false(observer.wrong_thread);
            // Jobs are scheduled dynamically, so the number of reports varies between fits.
            assert_int_equal(status, observer.calls < limit ? ODDSFIT_OK : ODDSFIT_CANCELLED);
            assert_true(observer.calls <= limit);
            assert_int_equal(model != nullptr, status == ODDSFIT_OK);
            oddsfit_model_free(model);
        }
        assert_true(status == ODDSFIT_OK && limit > 5);
    }
    of_free_pool(&pool);
}

typedef struct {
    const oddsfit_arrays *data;
    const oddsfit_model *shared;
    double estimate;
    int mismatches;
} fit_thread;

static double compute_standard_error(const oddsfit_arrays *data)
{
    oddsfit_model *model = nullptr;
    const double std_error = oddsfit_fit_arrays(data, nullptr, &model, nullptr)
                                 ? NAN
                                 : oddsfit_model_coefficient(model, 1)->std_error;
    oddsfit_model_free(model);
    return std_error;
}

static void *run_repeated_calls(void *context)
{
    fit_thread *thread = context;
    for (int round = 0; round < 10; round++) {
        thread->mismatches += compute_standard_error(thread->data) != thread->estimate;
        thread->mismatches +=
            oddsfit_write_predictions(thread->shared, PENGUINS, 0.5, nullptr, discard_output,
                                      nullptr, nullptr, nullptr) != ODDSFIT_OK;
    }
    return nullptr;
}

TEST(concurrent_calls_are_independent)
{
    constexpr int THREAD_COUNT = 4;
    of_pool pool = {};
    const oddsfit_arrays data = simulate_arrays(8000, 70, &pool);
    const int threads_before = omp_get_max_threads();
    oddsfit_model *shared = nullptr;
    assert_int_equal(oddsfit_fit_file(PENGUINS, FORMULA, nullptr, &shared, nullptr), ODDSFIT_OK);
    pthread_t threads[THREAD_COUNT];
    fit_thread contexts[THREAD_COUNT];
    const double estimate = compute_standard_error(&data);
    for (int k = 0; k < THREAD_COUNT; k++) {
        contexts[k] = (fit_thread){&data, shared, estimate, 0};
        pthread_create(&threads[k], nullptr, run_repeated_calls, &contexts[k]);
    }
    for (int k = 0; k < THREAD_COUNT; k++) pthread_join(threads[k], nullptr);
    for (int k = 0; k < THREAD_COUNT; k++) assert_int_equal(contexts[k].mismatches, 0);
    assert_int_equal(omp_get_max_threads(), threads_before);
    oddsfit_model_free(shared);
    of_free_pool(&pool);
}

TEST(saved_model_round_trips)
{
    constexpr int ROWS = 50;
    constexpr int P = 3;
    of_pool pool = {};
    oddsfit_arrays data = simulate_arrays(ROWS, P - 1, &pool);
    data.names = (const char *[]){"dose (mg)", "a`b\\"};
    char path[] = "/tmp/oddsfit-test-XXXXXX";
    close(mkstemp(path));
    oddsfit_model *models[2] = {nullptr};
    double probability[2][ROWS];
    assert_int_equal(oddsfit_fit_arrays(&data, nullptr, &models[0], nullptr), ODDSFIT_OK);
    assert_int_equal(oddsfit_model_save(models[0], path, nullptr), ODDSFIT_OK);
    assert_int_equal(oddsfit_model_load(path, &models[1], nullptr), ODDSFIT_OK);
    for (int k = 0; k < 2; k++)
        assert_int_equal(oddsfit_predict_arrays(models[k], &data.x, nullptr, nullptr,
                                                (oddsfit_scores){.probability = probability[k]},
                                                nullptr),
                         ODDSFIT_OK);
    assert_memory_equal(probability[0], probability[1], sizeof probability[0]);
    assert_memory_equal(oddsfit_model_covariance(models[0]), oddsfit_model_covariance(models[1]),
                        sizeof(double[P][P]));
    assert_string_equal(oddsfit_model_coefficient(models[1], 2)->name, "a`b\\");
    assert_null(oddsfit_model_coefficient(models[1], P));
    for (int k = 0; k < 2; k++) oddsfit_model_free(models[k]);
    unlink(path);
    of_free_pool(&pool);
}

TEST(any_finite_input_has_a_probability)
{
    of_pool pool = {};
    oddsfit_arrays data = simulate_arrays(500, 2, &pool);
    for (int64_t k = 0; k < 1000; k++)
        ((double *)data.x.values)[k] /= 1000; /* so that slopes are large */
    oddsfit_model *model = nullptr;
    assert_int_equal(oddsfit_fit_arrays(&data, nullptr, &model, nullptr), ODDSFIT_OK);
    double x[] = {DBL_MAX, DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX, DBL_MAX, -DBL_MAX, 0},
           probability[4], log_odds[4];
    const oddsfit_matrix extreme = {x, ODDSFIT_FLOAT64, 4, 2, 2, 1, nullptr};
    oddsfit_error error;
    assert_int_equal(
        oddsfit_predict_arrays(model, &extreme, nullptr, nullptr,
                               (oddsfit_scores){.probability = probability, .log_odds = log_odds},
                               nullptr),
        ODDSFIT_OK);
    for (int i = 0; i < 4; i++) assert_true(probability[i] == (i < 2) && isfinite(log_odds[i]));
    x[7] = NAN;
    assert_int_equal(
        oddsfit_predict_arrays(model, &extreme, nullptr, nullptr, (oddsfit_scores){}, &error),
        ODDSFIT_BAD_DATA);
    assert_error_contains(&error, "x[3, 1]");
    oddsfit_model_free(model);
    of_free_pool(&pool);
}

/* A struct with the size of an earlier release leaves the later fields at their defaults. */
TEST(shorter_structs_are_accepted)
{
    of_pool pool = {};
    oddsfit_arrays data = simulate_arrays(100, 2, &pool);
    oddsfit_options options = get_default_options();
    oddsfit_model *model = nullptr;
    data.size = offsetof(oddsfit_arrays, labels);
    options.size = offsetof(oddsfit_options, l1_ratio);
    memset((char *)&data + data.size, 0xff, sizeof data - data.size);
    memset((char *)&options + options.size, 0xff, sizeof options - options.size);
    assert_int_equal(oddsfit_fit_arrays(&data, &options, &model, nullptr), ODDSFIT_OK);
    assert_true(oddsfit_model_coefficient(model, 1)->std_error > 0 && !oddsfit_model_path(model));
    oddsfit_model_free(model);
    of_free_pool(&pool);
}

static bool cancel_after_count(const oddsfit_progress *progress, void *remaining_count)
{
    (void)progress;
    return --*(int *)remaining_count > 0;
}

TEST(cross_validation_can_be_cancelled)
{
    of_pool pool = {};
    const oddsfit_arrays data = simulate_arrays(3000, 30, &pool);
    oddsfit_options options = get_default_options();
    options.folds = 8;
    options.l1_ratio = 1;
    options.progress = cancel_after_count;
    for (options.threads = 1; options.threads <= 2; options.threads++) {
        oddsfit_model *model = nullptr;
        options.progress_context = &(int){30};
        assert_int_equal(oddsfit_fit_arrays(&data, &options, &model, nullptr), ODDSFIT_CANCELLED);
        assert_null(model);
    }
    of_free_pool(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(invalid_values_are_reported_by_index),
                                       cmocka_unit_test(predict_arrays_rejects_computed_terms),
                                       cmocka_unit_test(invalid_arguments_are_rejected),
                                       cmocka_unit_test(every_progress_report_can_cancel),
                                       cmocka_unit_test(cross_validation_can_be_cancelled),
                                       cmocka_unit_test(shorter_structs_are_accepted),
                                       cmocka_unit_test(concurrent_calls_are_independent),
                                       cmocka_unit_test(saved_model_round_trips),
                                       cmocka_unit_test(any_finite_input_has_a_probability)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
