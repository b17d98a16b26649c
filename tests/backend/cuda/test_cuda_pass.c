/* Every kind of pass gives the same sums as on the CPU, which test_pass.c checks in turn. */
#include "cases.h"

#include "api/call.h"
#include "backend/create.h"
#include "backend/cuda/resident.h"
#include "backend/pass_results.h"
#include "design/arrays.h"

#include <string.h>

static const test_case TEST_CASES[] = {
    {"rows", 1003, 11, .padding = 0},
    {"columns, with all outcomes", 1003, 5, .is_column_major = true, .has_weights = true,
     .has_failures = true, .padding = 3},
    {"floats, streamed", 1501, 9, .is_float32 = true, .has_weights = true, .is_streamed = true},
    {"columns, streamed", 1501, 9, .is_column_major = true, .no_intercept = true,
     .is_streamed = true},
    {"rows on the device", 700, 12, .is_resident = true, .padding = 2},
    {"narrow rows on the device", 700, 3, .is_float32 = true, .is_resident = true,
     .is_streamed = true},
    {"columns on the device", 700, 10, .is_column_major = true, .has_weights = true,
     .is_resident = true},
    {"one row", 1, 1, .no_intercept = true},
    {"16 column lanes", 300, 32, .is_column_major = true, .is_resident = true},
    {"the widest fused Gram matrix", 150, 127, .is_float32 = true, .has_weights = true},
    {"a Gram matrix in tiles", 300, 128, .has_failures = true, .is_resident = true,
     .is_streamed = true},
    {"128 column lanes", 40, 300, .is_column_major = true, .is_resident = true},
    {"the widest fused pass", 19, 1024, .is_float32 = true, .is_resident = true},
    {"too wide for the fused pass", 19, 1025, .is_resident = true},
    {"several lanes for each row", 150, 2, 19, .is_float32 = true, .has_weights = true},
    {"three classes", 803, 9, 3, .has_weights = true},
    {"five classes, streamed", 803, 4, 5, .is_column_major = true, .is_streamed = true}};

/* The terms are of the order of 1. In float64 only the order of addition differs, and in TF32 each
 * factor has a relative error of up to 2^-10. */
constexpr double FLOAT64_TOLERANCE = 1e-13;
constexpr double TF32_TOLERANCE = 4e-3;

typedef struct {
    of_api_call call;
    of_source source;
    of_backend *backend;
} backend_fixture;

static void open_fixture(backend_fixture *fixture, test_data *data, oddsfit_device device,
                         bool is_symmetric)
{
    const oddsfit_arrays *arrays = device == ODDSFIT_CUDA ? &data->device_arrays : &data->host;
    const of_task *task = &fixture->call.task;
    const of_backend_settings settings = {
        .family = of_make_family(of_find_link("logit"), arrays->n_labels, is_symmetric),
        .device = device};
    CHECK(of_begin_call(&fixture->call, nullptr, nullptr) == ODDSFIT_OK);
    CHECK(of_make_array_source(arrays, task, &data->pool, &fixture->source) == ODDSFIT_OK);
    CHECK(of_use_resident_matrix(&arrays->x, device, &data->pool, &fixture->source, nullptr) ==
          ODDSFIT_OK);
    CHECK(of_create_backend(&fixture->source, &settings, task, &fixture->backend) == ODDSFIT_OK);
}

static void close_fixture(const backend_fixture *fixture)
{
    of_destroy_backend(fixture->backend);
    of_end_call(&fixture->call);
}

static flat_result run_pass(of_backend *backend, const of_pass_request *request, of_pool *pool)
{
    flat_result flat = create_flat_result(backend, pool);
    CHECK(of_run_pass(backend, request, &flat.result) == ODDSFIT_OK);
    flatten_scalars(&flat);
    return flat;
}

/* Returns the GPU's result. */
static flat_result compare_pass(of_backend *cpu, of_backend *gpu, const of_pass_request *request,
                                of_pool *pool)
{
    const flat_result expected = run_pass(cpu, request, pool),
                      actual = run_pass(gpu, request, pool);
    const bool is_tf32 =
        request->kind == OF_PASS_HESSIAN && request->hessian.precision == OF_TF32_PRODUCTS;
    const double tolerance = is_tf32 ? TF32_TOLERANCE : FLOAT64_TOLERANCE;
    for (int64_t k = 0; k < expected.value_count; k++) {
        const bool is_close = fabs(actual.values[k] - expected.values[k]) <=
                              tolerance * (fabs(expected.values[k]) + (double)cpu->row_count);
        if (!is_close)
            fprintf(stderr, "pass kind %d: value %lld is %.17g, not %.17g\n", request->kind,
                    (long long)k, actual.values[k], expected.values[k]);
        CHECK(is_close);
    }
    return actual;
}

static void compare_passes(of_backend *cpu, of_backend *gpu, of_pool *pool)
{
    const int64_t p = cpu->coefficient_count, last = p - 1, class_count = cpu->class_count;
    const double amplitude = 1 / sqrt((double)cpu->column_count),
                 *theta = create_noise(p, amplitude, 1, pool),
                 *root = create_noise(p * p, amplitude / 30, 3, pool),
                 *axes = create_noise(2 * class_count, 1, 4, pool);
    double *combination = create_noise(p, amplitude, 2, pool);
    combination[last] = 1;
    const of_basis_change basis = {1, &last, (const double *[]){combination}};
    const bool has_classes = class_count > 0, has_axes = class_count == cpu->predictor_count;
    of_pass_request requests[] = {
        {OF_PASS_HESSIAN,
         .hessian = {.includes_class_pairs = has_classes, .damping = 0.01, .basis = basis}},
        {OF_PASS_HESSIAN, .sample = {2, 16}, .hessian.sample_stride = 3},
        {OF_PASS_HESSIAN, .sample.stride = 2, .hessian.includes_class_pairs = has_classes},
        {OF_PASS_HESSIAN, .hessian.precision = OF_TF32_PRODUCTS},
        {OF_PASS_HESSIAN, .hessian.weighting = OF_UNWEIGHTED_GRAM},
        {OF_PASS_HESSIAN, .hessian = {.includes_class_pairs = has_classes,
                                      .axes = axes,
                                      .axis_count = has_axes ? 2 : 0}},
        {OF_PASS_HESSIAN_DIAGONAL, .hessian.includes_class_pairs = has_classes},
        {OF_PASS_LOSS},
        {OF_PASS_GRADIENT, .sample = {3, 48}},
        {has_classes ? OF_PASS_GRADIENT : OF_PASS_FIRTH_GRADIENT, .firth = {root, basis}},
        {OF_PASS_MARGIN_RANGE, .margin = {combination}},
        {OF_PASS_MARGIN_RANGE, .sample = {3, 48}, .margin = {combination}},
        {OF_PASS_MOMENTS},
        {OF_PASS_SCORE_PRODUCTS, .scores.basis = basis}};
    for (size_t k = 0; k < sizeof requests / sizeof *requests; k++) {
        requests[k].theta = theta;
        const flat_result actual = compare_pass(cpu, gpu, &requests[k], pool);
        if (k > 0) continue;
        const flat_result repeated = run_pass(gpu, &requests[k], pool);
        CHECK(memcmp(actual.values, repeated.values, 8 * (size_t)actual.value_count) == 0);
    }
}

/* Compares the passes on all rows, and again with some rows excluded. */
static void compare_backends(test_case spec, bool is_symmetric)
{
    test_data data = create_data(spec);
    backend_fixture cpu = {}, gpu = {};
    prepare_device(spec, &data);
    open_fixture(&cpu, &data, ODDSFIT_CPU, is_symmetric);
    open_fixture(&gpu, &data, ODDSFIT_CUDA, is_symmetric);
    compare_passes(cpu.backend, gpu.backend, &data.pool);
    const double *direction = create_noise(cpu.backend->coefficient_count, 1, 5, &data.pool);
    CHECK(of_exclude_rows(cpu.backend, direction, false, 0.5) == ODDSFIT_OK);
    CHECK(of_exclude_rows(gpu.backend, direction, false, 0.5) == ODDSFIT_OK);
    CHECK(gpu.backend->excluded.count == cpu.backend->excluded.count);
    CHECK(cpu.backend->excluded.count > 0 || spec.row_count == 1);
    compare_passes(cpu.backend, gpu.backend, &data.pool);
    close_fixture(&gpu);
    close_fixture(&cpu);
    free_data(&data);
}

int main(int argument_count, char **arguments)
{
    read_size_factor(argument_count, arguments);
    for (size_t k = 0; k < sizeof TEST_CASES / sizeof *TEST_CASES; k++)
        compare_backends(TEST_CASES[k], TEST_CASES[k].class_count > 3);
    return 0;
}
