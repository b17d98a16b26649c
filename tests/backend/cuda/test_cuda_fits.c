/* Complete fits agree with the CPU's, and a device failure gives an error without a leak. */
#include "cases.h"

#include <string.h>

#ifdef EMULATED
#include "emulator.h"
#endif

/* Within 1e-6 standard errors or, without those, a relative 1e-6. */
static void check_same_fit(const oddsfit_model *cpu, const oddsfit_model *gpu)
{
    const oddsfit_summary *expected_summary = oddsfit_model_summary(cpu),
                          *actual_summary = oddsfit_model_summary(gpu);
    CHECK(expected_summary->separated == actual_summary->separated &&
          expected_summary->n_predicted == actual_summary->n_predicted);
    CHECK(fabs(expected_summary->deviance - actual_summary->deviance) <
          1e-9 * expected_summary->null_deviance);
    const oddsfit_path *expected_path = oddsfit_model_path(cpu),
                       *actual_path = oddsfit_model_path(gpu);
    for (int64_t k = 0; expected_path && k < expected_path->count; k++)
        CHECK(fabs(actual_path->points[k].cv_loss / expected_path->points[k].cv_loss - 1) < 1e-6);
    for (int64_t j = 0; j < expected_summary->n_coefficients; j++) {
        const oddsfit_coefficient *expected = oddsfit_model_coefficient(cpu, j),
                                  *actual = oddsfit_model_coefficient(gpu, j);
        CHECK(expected->state == actual->state);
        if (expected->state != ODDSFIT_FINITE) continue;
        const double tolerance =
            1e-6 * (isnan(expected->std_error) ? fabs(expected->estimate) : expected->std_error);
        CHECK(fabs(expected->estimate - actual->estimate) <= tolerance);
        CHECK(isnan(expected->std_error) || fabs(expected->std_error - actual->std_error) +
                                                    fabs(expected->ci_low - actual->ci_low) <=
                                                tolerance);
    }
}

/* Returns the CPU's summary, whose pointers are no longer valid. */
static oddsfit_summary compare_fit(test_case spec, oddsfit_options options,
                                   void (*modify_data)(const test_data *data))
{
    test_data data = create_data(spec);
    oddsfit_model *cpu = nullptr, *gpu = nullptr;
    oddsfit_error error;
    if (modify_data) modify_data(&data);
    prepare_device(spec, &data);
    CHECK(oddsfit_fit_arrays(&data.host, &options, &cpu, nullptr) == ODDSFIT_OK);
    options.device = ODDSFIT_CUDA;
    if (oddsfit_fit_arrays(&data.device_arrays, &options, &gpu, &error) != ODDSFIT_OK)
        case_name = error.message;
    CHECK(gpu);
    check_same_fit(cpu, gpu);
    const oddsfit_summary summary = *oddsfit_model_summary(cpu);
    oddsfit_model_free(cpu), oddsfit_model_free(gpu);
    free_data(&data);
    return summary;
}

/* A rare level that has only one outcome. */
static void add_separating_column(const test_data *data)
{
    for (int64_t i = 0; i < data->host.x.rows; i++)
        set_matrix_entry(&data->host.x, i, 1,
                         i % 50 < 2 &&
                             (data->host.y ? data->host.y[i] > 0 : data->host.labels[i] == 1));
}

/* A raw cubic in the year, and a column that is aliased with it. */
static void add_collinear_columns(const test_data *data)
{
    for (int64_t i = 0; i < data->host.x.rows; i++) {
        const double year = 1990 + (double)(i % 31),
                     values[] = {year, year * year, year * year * year, 3 * year - 7};
        for (int64_t j = 0; j < 4; j++) set_matrix_entry(&data->host.x, i, j + 1, values[j]);
    }
}

static void compare_fits()
{
    const oddsfit_options defaults = create_options(ODDSFIT_CPU);
    oddsfit_options firth = defaults, robust = defaults, lasso = defaults, ridge = defaults;
    firth.firth = true;
    robust.covariance = ODDSFIT_COV_HC3, robust.term_tests = robust.margins = true;
    lasso.l1_ratio = 1, lasso.folds = 3, lasso.n_lambdas = 4, lasso.exact = true;
    ridge.lambda = 0.01, ridge.exact = true;
    compare_fit((test_case){"staged", 25000 / size_factor + 2000, 9, .has_weights = true,
                            .is_resident = true},
                defaults, nullptr);
    compare_fit((test_case){"streamed", 900, 9, .is_float32 = true, .has_failures = true,
                            .is_streamed = true},
                defaults, nullptr);
    compare_fit((test_case){"multinomial", 600, 4, 3, .is_column_major = true, .is_resident = true},
                defaults, nullptr);
    compare_fit((test_case){"robust", 600, 3, .is_resident = true}, robust, nullptr);
    compare_fit((test_case){"Firth", 150, 2, .is_resident = true}, firth, add_separating_column);
    compare_fit((test_case){"lasso", 300, 8, .is_resident = true}, lasso, nullptr);
    compare_fit((test_case){"ridge", 200, 40, 6, .has_weights = true}, ridge, nullptr);
    CHECK(compare_fit((test_case){"cubic", 900, 5, .is_resident = true}, defaults,
                      add_collinear_columns)
              .n_parameters == 5);
    CHECK(compare_fit(
              (test_case){"cubic, with a TF32 preconditioner", 3000, 130, .is_resident = true},
              defaults, add_collinear_columns)
              .n_parameters == 130);
    CHECK(compare_fit((test_case){"separated", 900, 8, .is_resident = true}, defaults,
                      add_separating_column)
              .separated);
    CHECK(compare_fit((test_case){"separated classes", 400, 3, 3, .padding = 0}, defaults,
                      add_separating_column)
              .separated);
}

static void test_error_names_invalid_value()
{
    const test_case spec = {"NaN", 300, 9, .is_resident = true};
    const oddsfit_options options = create_options(ODDSFIT_CUDA);
    test_data data = create_data(spec);
    oddsfit_model *model = nullptr;
    oddsfit_error error;
    set_matrix_entry(&data.host.x, 277, 4, NAN);
    prepare_device(spec, &data);
    CHECK(oddsfit_fit_arrays(&data.device_arrays, &options, &model, &error) == ODDSFIT_BAD_DATA);
    CHECK(strstr(error.message, "x[277, 4] is NaN"));
    data.device_arrays.weights = data.device_arrays.x.values;
    CHECK(oddsfit_fit_arrays(&data.device_arrays, &options, &model, &error) ==
          ODDSFIT_BAD_ARGUMENT);
    CHECK(strstr(error.message, "only x may be in GPU memory"));
    free_data(&data);
}

/* The kernels have only the logit, so other links run on the CPU, unless x is on the device. */
static void test_other_links_fall_back_to_the_cpu()
{
    oddsfit_options options = create_options(ODDSFIT_CPU);
    options.link = ODDSFIT_PROBIT;
    compare_fit((test_case){"probit", 300, 3, .has_weights = true}, options, nullptr);
    const test_case spec = {"probit on the device", 300, 3, .is_resident = true};
    test_data data = create_data(spec);
    oddsfit_model *model = nullptr;
    oddsfit_error error;
    prepare_device(spec, &data);
    options.device = ODDSFIT_CUDA;
    CHECK(oddsfit_fit_arrays(&data.device_arrays, &options, &model, &error) ==
          ODDSFIT_BAD_ARGUMENT);
    CHECK(strstr(error.message, "no kernels for the probit link"));
    free_data(&data);
}

#ifndef EMULATED
int cudaDeviceReset(void);

static void test_fit_succeeds_after_device_reset()
{
    CHECK(cudaDeviceReset() == 0);
    compare_fit((test_case){"after a reset", 300, 4, 3, .is_resident = true},
                create_options(ODDSFIT_CPU), nullptr);
}
#else
/* Makes one CUDA call after another fail, until the fit needs fewer calls than that. */
static void test_each_call_can_fail(test_case spec)
{
    const oddsfit_options options = create_options(ODDSFIT_CUDA);
    test_data data = create_data(spec);
    oddsfit_model *expected = nullptr;
    prepare_device(spec, &data);
    CHECK(oddsfit_fit_arrays(&data.host, nullptr, &expected, nullptr) == ODDSFIT_OK);
    clear_context_cache();
    const int64_t allocations = emulated_allocations;
    for (int64_t calls = 0; emulated_calls_until_failure < 0; calls += 1 + calls / 40) {
        oddsfit_model *model = nullptr;
        oddsfit_error error;
        emulated_calls_until_failure = calls;
        const oddsfit_status status =
            oddsfit_fit_arrays(&data.device_arrays, &options, &model, &error);
        if (model) check_same_fit(expected, model); /* only the clean-up failed */
        CHECK(model || ((status == ODDSFIT_DEVICE || status == ODDSFIT_NO_MEMORY) &&
                        strstr(error.message, "cpu")));
        clear_context_cache();
        CHECK(emulated_allocations == allocations);
        oddsfit_model_free(model);
    }
    emulated_calls_until_failure = -1;
    oddsfit_model_free(expected);
    free_data(&data);
}
#endif

int main(int argument_count, char **arguments)
{
    read_size_factor(argument_count, arguments);
    compare_fits();
    test_error_names_invalid_value();
    test_other_links_fall_back_to_the_cpu();
#ifdef EMULATED
    size_factor = 1;
    test_each_call_can_fail((test_case){"failures", 40, 1, .is_resident = true});
    test_each_call_can_fail((test_case){"failures while streaming", 40, 2, .is_streamed = true});
    test_each_call_can_fail((test_case){"failures in cuBLAS", 30, 1, 3, .is_resident = true});
#else
    test_fit_succeeds_after_device_reset();
#endif
    return 0;
}
