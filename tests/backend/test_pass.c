/* The properties of a pass, on a design with dense and coded columns, counts, weights and an
 * offset. The CUDA tests compile this file again with DEVICE defined. */
#include "testing.h"

#include "api/call.h"
#include "backend/create.h"
#include "backend/pass_results.h"
#include "design/learn.h"
#include "io/file_formats.h"

#include <cblas.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef DEVICE /* fewer rows, as it may be emulated */
constexpr int ROW_COUNT = 3011;
#else
#define DEVICE ODDSFIT_CPU
constexpr int ROW_COUNT = 30011;
#endif
constexpr int P = 20; // the coefficient count

/* The largest factor, h, has coded terms both before and after it. */
static const char FORMULA[] = "cbind(s, f) ~ a + b * g + h + I(b^2) + k + offset(b)";

typedef struct {
    of_pool pool;
    of_api_call call;
    of_design design;
    of_backend *backend;
    double *theta;
} fixture;

static void write_rows(FILE *file)
{
    of_pool pool = {};
    const double *noise = create_noise(6 * (int64_t)ROW_COUNT, 0.5, 1, &pool);
    fprintf(file, "s,f,a,b,g,h,k,w\n");
    for (int i = 0; i < ROW_COUNT; i++, noise += 6) {
        const int successes = (int)(3 * (0.5 + noise[0]));
        fprintf(file, "%d,%d,%.17g,%.17g,g%d,h%d,k%d,%g\n", successes, 1 + i % 2 - (successes == 2),
                1e6 + noise[1], 0.2 + noise[2], (int)(4 * (0.5 + noise[3])),
                (int)(9 * (0.5 + noise[4])), (int)(3 * (0.5 + noise[5])), 0.5 + i % 3);
    }
    of_free_pool(&pool);
}

static void learn_design(fixture *data)
{
    char path[] = "/tmp/oddsfit-test-XXXXXX";
    const int descriptor = mkstemp(path);
    if (descriptor < 0)
        fail_msg("cannot create '%s': %s", path, strerror(errno));
    else
        close(descriptor);
    FILE *file = open_for_writing(path);
    write_rows(file);
    fclose(file);
    of_formula formula;
    of_stream *stream = nullptr;
    assert_int_equal(of_parse_formula(FORMULA, &data->pool, &formula, nullptr), ODDSFIT_OK);
    assert_int_equal(of_open_stream((of_input_location){.path = path}, &(of_reader_settings){},
                                    true, &data->call.task, &stream),
                     ODDSFIT_OK);
    assert_int_equal(of_learn_formula_design(&data->design, &formula, stream,
                                             &(of_design_settings){.weight_column = "w"},
                                             &data->call.task, &data->pool),
                     ODDSFIT_OK);
    stream->close_stream(stream);
    unlink(path);
}

static fixture *create_fixture(const char *link_name, int thread_count)
{
    fixture *data = calloc(1, sizeof *data);
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    options.threads = thread_count;
    assert_int_equal(of_begin_call(&data->call, &options, nullptr), ODDSFIT_OK);
    learn_design(data);
    const of_backend_settings settings = {
        .family = of_make_binomial_family(of_find_link(link_name)), .device = DEVICE};
    assert_int_equal(
        of_create_backend(&data->design.source, &settings, &data->call.task, &data->backend),
        ODDSFIT_OK);
    assert_int_equal(data->backend->coefficient_count, P);
    data->theta = create_noise(P, 0.1, 2, &data->pool);
    return data;
}

static void destroy_fixture(fixture *data)
{
    of_destroy_backend(data->backend);
    of_free_design(&data->design);
    of_end_call(&data->call);
    of_free_pool(&data->pool);
    free(data);
}

static of_pass_result run_pass(fixture *data, of_pass_request request)
{
    of_pass_result result = create_flat_result(data->backend, &data->pool).result;
    request.theta = data->theta;
    assert_int_equal(of_run_pass(data->backend, &request, &result), ODDSFIT_OK);
    return result;
}

static of_pass_result run_hessian_pass(fixture *data, of_hessian_request hessian)
{
    return run_pass(data, (of_pass_request){.kind = OF_PASS_HESSIAN, .hessian = hessian});
}

/* The sums are of the order of the loss, and so is the bound on their rounding error. */
static void assert_same_matrix(const of_pass_result *actual, const of_pass_result *expected,
                               double relative_tolerance)
{
    for (int k = 0; k < P * P; k++)
        assert_near(actual->hessian.matrix[k], expected->hessian.matrix[k],
                    relative_tolerance * expected->loss);
}

/* Central differences with this step have a rounding error of about 1e-10 of the loss, and a
 * truncation error of up to 1e-9 of the derivative. */
static void check_finite_differences(fixture *data)
{
    constexpr double STEP = 1e-5;
    const of_pass_result expected = run_hessian_pass(data, (of_hessian_request){});
    for (int j = 0; j < P; j++) {
        const double value = data->theta[j];
        data->theta[j] = value + STEP;
        const of_pass_result above = run_pass(data, (of_pass_request){.kind = OF_PASS_GRADIENT});
        data->theta[j] = value - STEP;
        const of_pass_result below = run_pass(data, (of_pass_request){.kind = OF_PASS_GRADIENT});
        data->theta[j] = value;
        assert_near(expected.gradient[j], (above.loss - below.loss) / (2 * STEP),
                    1e-8 * expected.loss);
        for (int i = 0; i <= j; i++) {
            const double entry = expected.hessian.matrix[i + j * P];
            assert_near(entry, (above.gradient[i] - below.gradient[i]) / (2 * STEP),
                        1e-8 * (expected.loss + fabs(entry)));
        }
    }
}

TEST(test_derivatives_match_finite_differences_for_every_link)
{
    for (int k = 0; of_get_link(k); k++) {
        fixture *data = create_fixture(of_get_link(k)->name, 2);
        check_finite_differences(data);
        destroy_fixture(data);
    }
}

static void store_entry(void *context, int64_t column, double value)
{
    ((double *)context)[column] = value;
}

/* Adds one row's trials * slope^2 / (probability * complement) * x x'. */
static void add_expected_information(const fixture *data, const of_block *block, int64_t row,
                                     double *matrix)
{
    const of_backend *backend = data->backend;
    double x[P] = {};
    of_visit_row_entries(&data->design.source, nullptr, nullptr, block, row, store_entry, x);
    for (int j = 0; j < P; j++) x[j] = (x[j] - backend->centre[j]) * backend->scale[j];
    const double eta = cblas_ddot(P, x, 1, data->theta, 1) + block->outcome.offset[row];
    const of_link_values link = of_evaluate_link(backend->family.link, eta);
    const double weight = of_get_weighted_trials(&block->outcome, row) * link.slope * link.slope /
                          (link.probability * link.complement);
    cblas_dsyr(CblasColMajor, CblasUpper, P, weight, x, 1, matrix, P);
}

TEST(test_expected_information_matches_its_definition)
{
    for (int k = 0; of_get_link(k); k++) {
        fixture *data = create_fixture(of_get_link(k)->name, 2);
        const of_source *source = &data->design.source;
        const of_hessian_request request = {.weighting = OF_EXPECTED_INFORMATION};
        const of_pass_result actual = run_hessian_pass(data, request),
                             diagonal =
                                 run_pass(data, (of_pass_request){.kind = OF_PASS_HESSIAN_DIAGONAL,
                                                                  .hessian = request});
        const of_pass_result expected = {
            .loss = actual.loss, .hessian.matrix = OF_NEW(&data->pool, double, (int64_t)P *P)};
        void *scratch = OF_NEW(&data->pool, char, source->scratch_bytes);
        of_block block;
        for (int64_t first = 0; first < ROW_COUNT; first += block.outcome.row_count) {
            source->read_block(source, first, ROW_COUNT - first, scratch, &block);
            for (int64_t i = 0; i < block.outcome.row_count; i++)
                add_expected_information(data, &block, i, expected.hessian.matrix);
        }
        assert_same_matrix(&actual, &expected, 1e-12);
        for (int j = 0; j < P; j++)
            assert_near(diagonal.diagonal.squares[j], expected.hessian.matrix[j + j * P],
                        1e-12 * actual.loss);
        destroy_fixture(data);
    }
}

TEST(test_pass_writes_only_the_fields_of_its_kind)
{
    fixture *data = create_fixture("logit", 2);
    const of_pass_result hessian = run_hessian_pass(data, (of_hessian_request){}),
                         gradient = run_pass(data, (of_pass_request){.kind = OF_PASS_GRADIENT}),
                         loss = run_pass(data, (of_pass_request){.kind = OF_PASS_LOSS});
    assert_near(loss.loss, hessian.loss, 1e-13 * hessian.loss);
    assert_int_equal(loss.row_count, ROW_COUNT);
    for (int j = 0; j < P; j++) {
        assert_near(gradient.gradient[j], hessian.gradient[j], 1e-13 * hessian.loss);
        assert_true(loss.gradient[j] == 0 && gradient.hessian.matrix[j + j * P] == 0);
    }
    destroy_fixture(data);
}

/* Only the order of addition differs or, in float32, the precision of the products. */
TEST(test_threads_and_precision_change_only_the_rounding)
{
    fixture *serial = create_fixture("logit", 1), *parallel = create_fixture("logit", 3);
    const of_pass_result expected = run_hessian_pass(serial, (of_hessian_request){}),
                         float64 = run_hessian_pass(parallel, (of_hessian_request){}),
                         float32 = run_hessian_pass(
                             parallel, (of_hessian_request){.precision = OF_FLOAT32_PRODUCTS});
    assert_near(float64.loss, expected.loss, 1e-13 * expected.loss);
    assert_near(float32.loss, expected.loss, 1e-13 * expected.loss);
    assert_same_matrix(&float64, &expected, 1e-13);
    assert_same_matrix(&float32, &expected, 1e-6);
    destroy_fixture(parallel);
    destroy_fixture(serial);
}

TEST(test_sampled_hessian_equals_the_hessian_of_the_sample)
{
    fixture *data = create_fixture("logit", 2);
    const of_pass_result actual = run_hessian_pass(data, (of_hessian_request){.sample_stride = 4}),
                         expected = run_pass(
                             data, (of_pass_request){.kind = OF_PASS_HESSIAN, .sample.stride = 4});
    assert_int_equal(actual.row_count, ROW_COUNT);
    assert_int_equal(actual.hessian.row_count, expected.row_count);
    assert_near((double)expected.row_count, ROW_COUNT / 4.0, OF_BLOCK_ROWS);
    assert_same_matrix(&actual, &expected, 4e-13);
    destroy_fixture(data);
}

TEST(test_substitute_column_changes_the_basis)
{
    fixture *data = create_fixture("logit", 2);
    double combination[P], expected[P];
    for (int j = 0; j < P; j++) combination[j] = j < P - 1 ? data->theta[j] : 1;
    const of_basis_change basis = {1, (int64_t[]){P - 1}, (const double *[]){combination}};
    const of_pass_result original = run_hessian_pass(data, (of_hessian_request){}),
                         changed = run_hessian_pass(data, (of_hessian_request){.basis = basis});
    cblas_dsymv(CblasColMajor, CblasUpper, P, 1, original.hessian.matrix, P, combination, 1, 0,
                expected, 1);
    expected[P - 1] = cblas_ddot(P, expected, 1, combination, 1);
    for (int i = 0; i < P; i++)
        assert_near(changed.hessian.matrix[i + (P - 1) * P], expected[i], 1e-13 * original.loss);
    assert_near(changed.hessian.original_diagonal[P - 1], original.hessian.matrix[P * P - 1],
                1e-13 * original.loss);
    destroy_fixture(data);
}

/* Returns entry (i, j) of a bordered Hessian, for i <= j. */
static double get_bordered_entry(const of_hessian *hessian, int64_t i, int64_t j)
{
    const bool is_i_level = of_is_in_range(hessian->block, i),
               is_j_level = of_is_in_range(hessian->block, j);
    if (is_i_level && is_j_level) return i == j ? *of_get_diagonal_entry(hessian, i) : 0;
    if (!is_i_level && !is_j_level)
        return hessian->dense[of_get_border_index(hessian, i) +
                              of_get_border_index(hessian, j) * hessian->border_size];
    return hessian
        ->coupling[(is_i_level ? i : j) - hessian->block.first +
                   of_get_border_index(hessian, is_i_level ? j : i) * hessian->block_size];
}

TEST(test_bordered_hessian_equals_the_dense_one)
{
    fixture *data = create_fixture("logit", 3);
    const of_range block = data->backend->diagonal_block;
    assert_int_equal(block.end - block.first, DEVICE == ODDSFIT_CPU ? 8 : 0);
    const of_basis_change basis = {1, (int64_t[]){1},
                                   (const double *[]){create_noise(P, 1, 3, &data->pool)}};
    const of_pass_request request = {
        .kind = OF_PASS_HESSIAN, .theta = data->theta, .hessian = {.damping = 0.1, .basis = basis}};
    const of_pass_result expected = run_pass(data, request);
    const of_hessian hessian = of_create_hessian(P, block, &data->pool);
    of_pass_result actual = create_flat_result(data->backend, &data->pool).result;
    actual.hessian.matrix = hessian.dense;
    if (hessian.structure == OF_HESSIAN_BORDERED) actual.hessian.bordered = &hessian;
    for (int k = 0; k < 2; k++) // the second pass must overwrite the first
        assert_int_equal(of_run_pass(data->backend, &request, &actual), ODDSFIT_OK);
    const double tolerance = 1e-13 * expected.loss;
    for (int j = 0; j < P; j++) {
        for (int i = 0; i <= j; i++)
            assert_near(get_bordered_entry(&hessian, i, j), expected.hessian.matrix[i + j * P],
                        tolerance);
        assert_near(actual.hessian.original_diagonal[j], expected.hessian.original_diagonal[j],
                    tolerance);
        assert_near(actual.hessian.max_magnitudes[j], expected.hessian.max_magnitudes[j], 0);
        assert_near(actual.hessian.basis_max_magnitudes[j],
                    expected.hessian.basis_max_magnitudes[j], 0);
    }
    destroy_fixture(data);
}

TEST(test_excluded_rows_count_only_after_reinclusion)
{
    fixture *data = create_fixture("logit", 2);
    of_backend *backend = data->backend;
    const of_hessian_request gram = {.weighting = OF_UNWEIGHTED_GRAM};
    const double intercept[P] = {1};
    const int64_t non_event_row_count = backend->totals.non_event_row_count;
    const double full_loss = run_hessian_pass(data, gram).loss;

    assert_int_equal(of_exclude_rows(backend, intercept, false, 0.5), ODDSFIT_OK);
    assert_int_equal(backend->excluded.count, ROW_COUNT - non_event_row_count);
    assert_near(run_hessian_pass(data, gram).hessian.matrix[0], (double)non_event_row_count, 0);

    double margins[3];
    assert_int_equal(
        of_get_min_margin_rows(backend, data->theta, 3, (of_directions){1, data->theta}, margins),
        ODDSFIT_OK);
    assert_true(margins[0] < margins[1] && margins[1] < margins[2]);

    assert_int_equal(of_reinclude_rows(backend, (of_directions){0, intercept}), ODDSFIT_OK);
    assert_int_equal(backend->excluded.count, 0);
    assert_near(run_hessian_pass(data, gram).loss, full_loss, 0);
    destroy_fixture(data);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_derivatives_match_finite_differences_for_every_link),
        cmocka_unit_test(test_expected_information_matches_its_definition),
        cmocka_unit_test(test_pass_writes_only_the_fields_of_its_kind),
        cmocka_unit_test(test_threads_and_precision_change_only_the_rounding),
        cmocka_unit_test(test_sampled_hessian_equals_the_hessian_of_the_sample),
        cmocka_unit_test(test_substitute_column_changes_the_basis),
        cmocka_unit_test(test_bordered_hessian_equals_the_dense_one),
        cmocka_unit_test(test_excluded_rows_count_only_after_reinclusion)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
