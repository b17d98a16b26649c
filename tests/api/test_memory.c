/* Peak memory, and the handling of allocation failures. The linker redirects the library's calls of
 * the allocator to the wrappers in this file, and Jansson is configured to use them too. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): for nftw */
#include "arrow_table.h"
#include "base/resources.h"
#include "oddsfit_shards.h"
#include "testing.h"

#include <ftw.h>
#include <jansson.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_llong allocated_bytes, peak_bytes, allocations_until_failure = -1;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *memory);

int __real_posix_memalign(void **memory, size_t alignment, size_t size);

static void *record_allocation(void *memory)
{
    const long long size = (long long)malloc_usable_size(memory);
    const long long now = atomic_fetch_add(&allocated_bytes, size) + size;
    if (now > peak_bytes) peak_bytes = now;
    return memory;
}

static void *allocate_without_failure(size_t size)
{
    return record_allocation(__real_malloc(size));
}

void *__wrap_malloc(size_t size)
{
    return allocations_until_failure-- == 0 ? nullptr : allocate_without_failure(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_until_failure-- == 0 ? nullptr
                                            : record_allocation(__real_calloc(count, size));
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    return allocations_until_failure-- == 0 || __real_posix_memalign(memory, alignment, size) ||
           !record_allocation(*memory);
}

void __wrap_free(void *memory)
{
    allocated_bytes -= (long long)malloc_usable_size(memory);
    __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier)

static char data_path[] = "/tmp/oddsfit-test-XXXXXX", model_path[] = "/tmp/oddsfit-test-XXXXXX";

typedef struct {
    const char *formula;
    oddsfit_options options;
    const oddsfit_arrays *arrays;
    const oddsfit_model *model;
    bool skips_json;
    int skipped_count; /* allocations between two injected failures, for slow scenarios */
    double checksum;   /* of the output */
} scenario;

static bool add_to_checksum(const char *bytes, size_t length, void *context)
{
    for (size_t i = 0; i < length; i++) ((scenario *)context)->checksum += bytes[i];
    return true;
}

static oddsfit_status fit_and_report(scenario *test, oddsfit_error *error)
{
    oddsfit_model *model = nullptr;
    oddsfit_status status =
        test->arrays ? oddsfit_fit_arrays(test->arrays, &test->options, &model, error)
                     : oddsfit_fit_file(data_path, test->formula, &test->options, &model, error);
    if (status == ODDSFIT_OK)
        status = oddsfit_model_report(model, ODDSFIT_FORMAT_TABLE, add_to_checksum, test, error);
    if (status == ODDSFIT_OK && !test->skips_json)
        status = oddsfit_model_report(model, ODDSFIT_FORMAT_JSON, add_to_checksum, test, error);
    oddsfit_model_free(model);
    return status;
}

static oddsfit_status save_model(scenario *test, oddsfit_error *error)
{
    return oddsfit_model_save(test->model, model_path, error);
}

static oddsfit_status load_and_predict(scenario *test, oddsfit_error *error)
{
    oddsfit_model *model = nullptr;
    oddsfit_status status = oddsfit_model_load(model_path, &model, error);
    if (status == ODDSFIT_OK)
        status = oddsfit_write_predictions(model, data_path, 0.5, &test->options, add_to_checksum,
                                           test, nullptr, error);
    oddsfit_model_free(model);
    return status;
}

/* Makes each allocation fail in turn. The call must give the correct result or ODDSFIT_NO_MEMORY,
 * and must not leak. */
static void fail_each_allocation(oddsfit_status (*run_scenario)(scenario *, oddsfit_error *),
                                 scenario test)
{
    oddsfit_error error;
    assert_int_equal(run_scenario(&test, &error), ODDSFIT_OK);
    const double checksum = test.checksum;
    const long long before = allocated_bytes;
    long long failure_index = 0;
    for (bool has_failed = true; has_failed; failure_index += 1 + test.skipped_count) {
        test.checksum = 0;
        allocations_until_failure = failure_index;
        const oddsfit_status status = run_scenario(&test, &error);
        has_failed = allocations_until_failure < 0;
        allocations_until_failure = -1;
        if (status == ODDSFIT_OK ? test.checksum != checksum : status != ODDSFIT_NO_MEMORY)
            fail_msg("allocation %lld: status %d, '%s'", failure_index, status, error.message);
        assert_int_equal(allocated_bytes, before);
    }
    assert_true(failure_index > 20);
}

static void write_small_file(void)
{
    FILE *file = open_for_writing(data_path);
    uint64_t state = 0;
    fprintf(file, "y,x,\"k \"\"2\"\"\",g,w,empty\n");
    for (int i = 0; i < 60; i++) {
        const double x = draw_uniform(&state);
        fprintf(file, "%s,%.3f,%d,%s,%s,\n", i % 7 == 0 || draw_uniform(&state) < x ? "Yes" : "no",
                x, i % 4, i % 7 ? i % 2 ? "a" : "b" : "\"c \"\"d\"\"\"", i == 5 ? "?" : "2");
    }
    fclose(file);
}

TEST(allocation_failure_in_fit_save_and_predict)
{
    write_small_file();
    scenario test = {.formula =
                         "y ~ . + scale(x):factor(`k \"2\"`, ref='1') + I(2 * x) + offset(x/9)",
                     .options = get_default_options()};
    test.options.weights = "w";
    test.options.missing = (const char *[]){"?", nullptr};
    fail_each_allocation(fit_and_report, test); /* separated, with an aliased column */
    oddsfit_model *model = nullptr;
    assert_int_equal(oddsfit_fit_file(data_path, test.formula, &test.options, &model, nullptr),
                     ODDSFIT_OK);
    assert_true(oddsfit_model_summary(model)->separated);
    test.model = model;
    fail_each_allocation(save_model, test);
    /* Jansson's parser reports some allocation failures as syntax errors, so none is injected. */
    json_set_alloc_funcs(allocate_without_failure, __wrap_free);
    fail_each_allocation(load_and_predict, test);
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
    oddsfit_model_free(model);
    test.formula = "cbind(`k \"2\"`, w) ~ (x + g)^2";
    test.options.solver = ODDSFIT_SOLVER_GD;
    fail_each_allocation(fit_and_report, test);
    test.formula = "y ~ x";
    test.options.solver = ODDSFIT_SOLVER_AUTO;
    test.options.firth = true;
    fail_each_allocation(fit_and_report, test);

    of_pool pool = {};
    const oddsfit_arrays large = simulate_arrays(40000, 4, &pool);
    fail_each_allocation(fit_and_report,
                         (scenario){.arrays = &large, .options = get_default_options()});
    of_free_pool(&pool);
}

/* Each row has `length` entries, and the first determines the probability of the event. */
static oddsfit_arrays simulate_sparse(int64_t rows, int64_t columns, int64_t length, of_pool *pool)
{
    int32_t *starts = OF_NEW(pool, int32_t, rows + 1),
            *indices = OF_NEW(pool, int32_t, (rows * length));
    double *values = OF_NEW(pool, double, (rows * length)), *y = OF_NEW(pool, double, rows);
    oddsfit_sparse *sparse = OF_NEW(pool, oddsfit_sparse, 1);
    uint64_t state = 0;
    for (int64_t at = 0, band = columns / length; at < rows * length; at++) {
        indices[at] =
            (int32_t)(at % length * band + (int64_t)(pow(draw_uniform(&state), 3) * (double)band));
        values[at] = draw_uniform(&state);
        starts[at / length + 1] = (int32_t)at + 1;
        if (at % length == 0) y[at / length] = draw_uniform(&state) < (indices[at] % 2 ? 0.3 : 0.8);
    }
    *sparse =
        (oddsfit_sparse){values, ODDSFIT_FLOAT64, starts, indices, false, false, rows * length};
    return (oddsfit_arrays){.size = sizeof(oddsfit_arrays),
                            .x = {sparse, ODDSFIT_SPARSE, rows, columns, 0, 0, nullptr},
                            .y = y};
}

TEST(allocation_failure_in_inference)
{
    write_small_file();
    scenario test = {.formula = "y ~ x * g", .options = get_default_options()};
    test.options.threads = 1;
    test.options.term_tests = true;
    test.options.interval = ODDSFIT_CI_PROFILE;
    fail_each_allocation(fit_and_report, test);
    test.options.interval = ODDSFIT_CI_WALD;
    test.options.covariance = ODDSFIT_COV_HC3;
    fail_each_allocation(fit_and_report, test);
    test.options.covariance = ODDSFIT_COV_DEFAULT;
    test.options.cluster = "x";
    fail_each_allocation(fit_and_report, test);
}

static oddsfit_status contrast_and_compare(scenario *test, oddsfit_error *error)
{
    oddsfit_model *small = nullptr, *view = nullptr;
    oddsfit_term_test comparison = {};
    oddsfit_status status = oddsfit_model_ask(test->model, &test->options, &view, error);
    for (int format = ODDSFIT_FORMAT_PAPER_MARKDOWN;
         format <= ODDSFIT_FORMAT_RESIDUALS && status == ODDSFIT_OK; format++)
        status = oddsfit_model_report(view, (oddsfit_format)format, add_to_checksum, test, error);
    if (status == ODDSFIT_OK) status = oddsfit_fit_file(data_path, "y ~ x", nullptr, &small, error);
    if (status == ODDSFIT_OK) status = oddsfit_compare(small, view, false, &comparison, error);
    test->checksum += comparison.statistic;
    oddsfit_model_free(view);
    oddsfit_model_free(small);
    return status;
}

TEST(allocation_failure_in_effects)
{
    write_small_file();
    scenario test = {.formula = "y ~ ns(x, 2) + I(x > 0.5) + poly(`k \"2\"`, 2):log1p(x)",
                     .options = get_default_options(),
                     .skips_json = true};
    test.options.threads = 1;
    test.options.margins = test.options.crude = test.options.diagnostics = test.options.term_tests =
        true;
    test.options.questions =
        (oddsfit_question[]){{ODDSFIT_ASK_ODDS_RATIO, "x from 0.2 to 0.7 at k \"2\" = 1"},
                             {ODDSFIT_ASK_COMBINATION, "2 * ns(x, 2)[1]"},
                             {ODDSFIT_ASK_RISKS, "x per 0.1"}};
    test.options.n_questions = 3;
    fail_each_allocation(fit_and_report, test);
    oddsfit_model *model = nullptr;
    assert_int_equal(oddsfit_fit_file(data_path, test.formula, &test.options, &model, nullptr),
                     ODDSFIT_OK);
    test.model = model;
    test.options.n_questions = 2;
    fail_each_allocation(contrast_and_compare, test);
    oddsfit_model_free(model);
}

TEST(allocation_failure_in_penalised_and_multinomial_fits)
{
    write_small_file();
    scenario test = {.formula = "g ~ x + y", .options = get_default_options()};
    test.options.threads = 1;
    test.options.multinomial = true;
    test.options.margins = true;
    fail_each_allocation(fit_and_report, test); /* separated */
    test.options.margins = false;
    test.formula = "y ~ x + factor(`k \"2\"`)";
    test.options.multinomial = false;
    test.options.rules =
        (oddsfit_rule[]){{"x", ODDSFIT_PENALTY_FACTOR, 0}, {".", ODDSFIT_UPPER_BOUND, 5}};
    test.options.n_rules = test.options.n_lambdas = test.options.folds = 2;
    test.options.fold_group = "k \"2\"";
    test.options.path = true;
    fail_each_allocation(fit_and_report, test);

    of_pool pool = {};
    const oddsfit_arrays wide = simulate_arrays(20, 600, &pool),
                         sparse = simulate_sparse(60, 600, 5, &pool);
    test = (scenario){.arrays = &wide, .options = get_default_options(), .skips_json = true};
    test.options.lambda = 0.05;
    fail_each_allocation(fit_and_report, test); /* in the span of the rows */
    test.options.l1_ratio = 1;
    fail_each_allocation(fit_and_report, test); /* on working sets */
    test.arrays = &sparse;
    fail_each_allocation(fit_and_report, test);
    of_free_pool(&pool);

    FILE *file = open_for_writing(data_path);
    fputs("1 1:2 3:1\n-1 1:1\n-1 2:1 3:2\n1 2:3\n", file);
    fclose(file);
    test.arrays = nullptr;
    fail_each_allocation(fit_and_report, test);
}

typedef struct {
    char bytes[1 << 16];
    size_t length;
} message_buffer;

static bool append_to_message(const char *bytes, size_t length, void *context)
{
    message_buffer *m = context;
    assert_true(m->length + length <= sizeof m->bytes);
    memcpy(m->bytes + m->length, bytes, length);
    m->length += length;
    return true;
}

static arrow_table shards[2];
static const char *const shard_paths[] = {data_path, model_path};
static oddsfit_status shard_status;

static bool run_shard_round(const char *request, size_t length, oddsfit_write_fn *reply,
                            void *reply_context, void *context)
{
    static message_buffer replies[2];
    const scenario *test = context;
    for (int k = 0; k < 2 && shard_status == ODDSFIT_OK; k++) {
        replies[k].length = 0;
        shard_status = oddsfit_answer(shard_paths[k], test->formula, &test->options, request,
                                      length, append_to_message, &replies[k], nullptr);
    }
    if (shard_status == ODDSFIT_OK)
        shard_status = oddsfit_merge_answers((const char *[]){replies[0].bytes, replies[1].bytes},
                                             (size_t[]){replies[0].length, replies[1].length}, 2,
                                             reply, reply_context, nullptr);
    return shard_status == ODDSFIT_OK;
}

static oddsfit_status fit_shards(scenario *test, oddsfit_error *error)
{
    oddsfit_model *model = nullptr;
    uint64_t digest = 0;
    shard_status = ODDSFIT_OK;
    for (int k = 0; k < 2; k++) {
        unlink(shard_paths[k]);
        OF_TRY(oddsfit_save_shard(create_arrow_stream(&shards[k]), test->formula, &test->options, k,
                                  shard_paths[k], &digest, error));
    }
    oddsfit_status status =
        oddsfit_fit_shards(create_arrow_stream(shards), test->formula, &test->options,
                           run_shard_round, test, &model, error);
    if (status == ODDSFIT_OK)
        status = oddsfit_model_report(model, ODDSFIT_FORMAT_TABLE, add_to_checksum, test, error);
    oddsfit_model_free(model);
    return status == ODDSFIT_CANCELLED ? shard_status : status;
}

TEST(allocation_failure_in_shards)
{
    static double values[ARROW_COLUMNS][40];
    uint64_t seed = 0;
    for (int i = 0; i < 40; i++) {
        values[0][i] = i % 7 == 0 || draw_uniform(&seed) < 0.5;
        values[1][i] = i == 5 ? NAN : draw_uniform(&seed);
        values[2][i] = i % 7 == 0, values[3][i] = i % 3;
    }
    for (int k = 0; k < 2; k++) {
        shards[k].rows = k ? 30 : 10;
        for (int j = 0; j < ARROW_COLUMNS; j++) shards[k].columns[j] = values[j] + (k ? 10 : 0);
    }
    scenario test = {.formula = "a ~ scale(b) + factor(c)",
                     .options = get_default_options(),
                     .skipped_count = 22};
    test.options.threads = 1;
    test.options.cluster = "d";
    fail_each_allocation(fit_shards, test); /* separated */
    test = (scenario){.formula = "a ~ b", .options = get_default_options(), .skipped_count = 22};
    test.options.n_lambdas = test.options.threads = 1;
    test.options.folds = 2;
    fail_each_allocation(fit_shards, test);
}

static double measure_peak_bytes(oddsfit_status (*run_scenario)(scenario *, oddsfit_error *),
                                 scenario test)
{
    const long long before = allocated_bytes;
    peak_bytes = before;
    test.options.threads = 2;
    assert_int_equal(run_scenario(&test, nullptr), ODDSFIT_OK);
    return (double)(peak_bytes - before);
}

static void write_mock_file(const char *root, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = open_for_writing(path);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

TEST(memory_budget_is_the_minimum_over_control_groups)
{
    char root[] = "/tmp/oddsfit-XXXXXX";
    assert_non_null(mkdtemp(root));
    write_mock_file(root, "proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   50 kB\n");
    assert_int_equal(of_get_available_memory(root), 51200);
    write_mock_file(root, "proc/self/cgroup", "4:memory:/old\n0::/a/b\n");
    write_mock_file(root, "sys/fs/cgroup/a/b/memory.max", "max\n");
    write_mock_file(root, "sys/fs/cgroup/a/memory.max", "9000\n");
    write_mock_file(root, "sys/fs/cgroup/a/memory.stat", "file 7000\nanon 1000\n");
    assert_int_equal(of_get_available_memory(root), 8000);
    write_mock_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    assert_int_equal(of_get_available_memory(root), 5000);
    write_mock_file(root, "sys/fs/cgroup/memory/memory.stat", "total_rss 500\ntotal_shmem 1500\n");
    assert_int_equal(of_get_available_memory(root), 3000);
    write_mock_file(root, "sys/fs/cgroup/a/memory.stat", "file 7000\nanon 1000\nshmem 6000\n");
    assert_int_equal(of_get_available_memory(root), 2000);
    nftw(root, remove_entry, 8, FTW_DEPTH);
}

TEST(cpu_quota_is_the_minimum_over_control_groups)
{
    char root[] = "/tmp/oddsfit-XXXXXX";
    assert_non_null(mkdtemp(root));
    write_mock_file(root, "proc/self/cgroup", "5:cpuset:/x\n3:cpu,cpuacct:/job\n0::/a/b\n");
    write_mock_file(root, "sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    write_mock_file(root, "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(of_get_cpu_quota(root), INT64_MAX);
    write_mock_file(root, "sys/fs/cgroup/a/cpu.max", "225000 50000\n");
    assert_int_equal(of_get_cpu_quota(root), 5);
    write_mock_file(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
    write_mock_file(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(of_get_cpu_quota(root), 3);
    nftw(root, remove_entry, 8, FTW_DEPTH);
}

TEST(allocation_failure_in_reader_and_spill)
{
    FILE *file = open_for_writing(data_path);
    fputs("Title;;;\ny;x;d;g\n", file);
    for (int i = 0; i < 200; i++)
        fprintf(file, "%d;%d,5 %%;%02d.01.2024;\" e\u0301%d\"\n", i % 3 == 0, i % 7, i / 10 + 1,
                i % 4);
    fputs("1;;;\n", file);
    fclose(file);
    scenario test = {.formula = "y ~ d + I(x > 0.03) + lower(g)",
                     .options = get_default_options(),
                     .skips_json = true};
    test.options.threads = 1;
    test.options.memory = 2000;
    test.options.encoding = "utf-8";
    test.options.term_tests = true;
    fail_each_allocation(fit_and_report, test);
}

TEST(tall_array_is_not_copied)
{
    of_pool pool = {};
    const oddsfit_arrays data = simulate_arrays(200000, 40, &pool);
    assert_true(measure_peak_bytes(fit_and_report,
                                   (scenario){.arrays = &data, .options = get_default_options()}) <
                0.02 * 200000 * 40 * 8);
    of_free_pool(&pool);
}

/* This measures the allocations in addition to the input, whether they are touched or not. */
TEST(sparse_fit_allocates_at_most_1_5_times_its_input)
{
    constexpr int ROWS = 50000;
    constexpr int LENGTH = 40;
    of_pool pool = {};
    oddsfit_arrays data = simulate_sparse(ROWS, 10000, LENGTH, &pool);
    scenario test = {.arrays = &data, .options = get_default_options(), .skips_json = true};
    test.options.lambda = 0.002;
    for (int variant = 0; variant < 3; variant++) {
        test.options.l1_ratio = variant > 0;
        test.options.path = variant > 1;
        test.options.n_lambdas = variant > 1 ? 12 : 0;
        assert_true(measure_peak_bytes(fit_and_report, test) < 1.5 * 12 * ROWS * LENGTH);
    }
    of_free_pool(&pool);
}

static void write_digits(int rows, int columns)
{
    FILE *file = open_for_writing(data_path);
    uint64_t state = 0;
    fprintf(file, "y");
    for (int column = 1; column < columns; column++) fprintf(file, ",x%d", column);
    for (int64_t k = 0; k < (int64_t)rows * columns; k++) {
        putc(k % columns ? ',' : '\n', file);
        putc('0' + (int)(draw_uniform(&state) * (k % columns ? 10 : 2)), file);
    }
    fclose(file);
}

/* One-digit numbers are the worst case, as their doubles are four times their text. */
TEST(file_is_stored_once_and_predicted_in_constant_memory)
{
    constexpr int ROWS = 1000000;
    constexpr int COLUMNS = 20;
    scenario test = {.formula = "y ~ . + (x1 + x2 + x3 + x4 + x5)^2 + log1p(x6)",
                     .options = get_default_options()};
    oddsfit_model *model = nullptr;
    write_digits(ROWS, COLUMNS);
    assert_true(measure_peak_bytes(fit_and_report, test) < 1.3 * ROWS * COLUMNS * 8);
    assert_int_equal(oddsfit_fit_file(data_path, test.formula, nullptr, &model, nullptr),
                     ODDSFIT_OK);
    assert_int_equal(oddsfit_model_save(model, model_path, nullptr), ODDSFIT_OK);
    assert_true(measure_peak_bytes(load_and_predict, test) <
                20e6); /* one round of batches, of 160 MB in all */
    oddsfit_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocation_failure_in_fit_save_and_predict),
        cmocka_unit_test(allocation_failure_in_inference),
        cmocka_unit_test(allocation_failure_in_effects),
        cmocka_unit_test(allocation_failure_in_penalised_and_multinomial_fits),
        cmocka_unit_test(allocation_failure_in_shards),
        cmocka_unit_test(memory_budget_is_the_minimum_over_control_groups),
        cmocka_unit_test(cpu_quota_is_the_minimum_over_control_groups),
        cmocka_unit_test(allocation_failure_in_reader_and_spill),
        cmocka_unit_test(tall_array_is_not_copied),
        cmocka_unit_test(sparse_fit_allocates_at_most_1_5_times_its_input),
        cmocka_unit_test(file_is_stored_once_and_predicted_in_constant_memory)};
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
    close(mkstemp(data_path));
    close(mkstemp(model_path));
    const int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    unlink(data_path);
    unlink(model_path);
    return failures;
}
