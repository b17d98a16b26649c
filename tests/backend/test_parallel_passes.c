/* The passes whose sums are too large for a copy on each thread: score products over many clusters,
 * and multinomial Hessians. They use all threads, and their results are reproducible. */
#include "testing.h"

#include "api/call.h"
#include "backend/cpu/cpu.h"
#include "backend/pass_results.h"
#include "design/arrays.h"

#include <cblas.h>
#include <omp.h>
#include <stdatomic.h>

constexpr int THREAD_COUNT = 16;

#ifdef OF_SANITIZED
/* LLVM's OpenMP runtime leaks per-thread state that it allocates for these teams. */
[[gnu::visibility("default")]] const char *__lsan_default_suppressions(void)
{
    return "leak:libomp.so";
}
#endif

/* Returns row-major float32 data with a binary response. */
static oddsfit_arrays create_dense_data(int64_t row_count, int64_t column_count, of_pool *pool)
{
    float *x = OF_NEW(pool, float, (row_count * column_count));
    double *y = OF_NEW(pool, double, row_count);
    for (int64_t k = 0; k < row_count * column_count; k++)
        x[k] = (float)(of_mix_bits((uint64_t)k) >> 48) * 0x1p-15F;
    for (int64_t i = 0; i < row_count; i++) y[i] = (double)(of_mix_bits(~(uint64_t)i) & 1);
    return (oddsfit_arrays){
        .x = {x, ODDSFIT_FLOAT32, row_count, column_count, column_count, 1, nullptr}, .y = y};
}

/* Returns data with four classes, weights that include 0, and four entries in each row, so that a
 * Hessian is large relative to the work of forming it. */
static oddsfit_arrays create_sparse_data(int32_t row_count, int32_t column_count, of_pool *pool)
{
    constexpr int32_t CLASS_COUNT = 4;
    constexpr int32_t ROW_ENTRIES = 4;
    const int32_t entry_count = ROW_ENTRIES * row_count, band = column_count / ROW_ENTRIES;
    int32_t *starts = OF_NEW(pool, int32_t, row_count + 1),
            *indices = OF_NEW(pool, int32_t, entry_count),
            *classes = OF_NEW(pool, int32_t, row_count);
    double *weights = OF_NEW(pool, double, row_count);
    for (int32_t k = 0; k < entry_count; k++)
        indices[k] = k % ROW_ENTRIES * band + (int32_t)(of_mix_bits((uint64_t)k) % (uint64_t)band);
    for (int32_t i = 0; i < row_count; i++) {
        starts[i + 1] = ROW_ENTRIES * (i + 1);
        classes[i] = i % CLASS_COUNT;
        weights[i] = i % 3;
    }
    oddsfit_sparse *x = OF_NEW(pool, oddsfit_sparse, 1);
    *x = (oddsfit_sparse){.values = create_noise(entry_count, 1, 1, pool),
                          .type = ODDSFIT_FLOAT64,
                          .starts = starts,
                          .indices = indices,
                          .length = entry_count};
    return (oddsfit_arrays){
        .x = {.values = x, .type = ODDSFIT_SPARSE, .rows = row_count, .columns = column_count},
        .weights = weights,
        .labels = classes,
        .n_labels = CLASS_COUNT};
}

/* Runs `request`, at fixed coefficients, on a new back end. `memory_budget` may be 0. */
static flat_result run_on_threads(const oddsfit_arrays *data, of_pass_request request,
                                  int thread_count, int64_t memory_budget, of_pool *pool)
{
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    options.threads = thread_count;
    of_api_call call;
    of_source source;
    of_backend *backend = nullptr;
    assert_int_equal(of_begin_call(&call, &options, nullptr), ODDSFIT_OK);
    assert_int_equal(of_make_array_source(data, &call.task, pool, &source), ODDSFIT_OK);
    source.memory_budget = memory_budget;
    const of_backend_settings settings = {
        .family = of_make_family(of_find_link("logit"), data->n_labels, false)};
    assert_int_equal(of_create_cpu_backend(&source, &settings, &call.task, &backend), ODDSFIT_OK);
    flat_result flat = create_flat_result(backend, pool);
    request.theta = create_noise(backend->coefficient_count, 0.1, 2, pool);
    assert_int_equal(of_run_pass(backend, &request, &flat.result), ODDSFIT_OK);
    flatten_scalars(&flat);
    of_destroy_backend(backend);
    of_end_call(&call);
    return flat;
}

/* Only the order of addition differs, whose effect is far below this tolerance. */
static void assert_vectors_agree(int64_t length, const double *actual, const double *expected)
{
    const double tolerance = 1e-11 * fabs(expected[cblas_idamax((int)length, expected, 1)]);
    assert_true(tolerance > 0);
    for (int64_t k = 0; k < length; k++) assert_near(actual[k], expected[k], tolerance);
}

static void assert_scores_agree(int64_t p, const of_score_result *actual,
                                const of_score_result *expected)
{
    assert_int_equal(actual->cluster_count, expected->cluster_count);
    for (int64_t j = 0; j < p; j++) // only the upper triangle is defined
        assert_vectors_agree(j + 1, actual->matrix + j * p, expected->matrix + j * p);
}

static atomic_llong rows_read_by_thread[THREAD_COUNT];

/* Consecutive rows have distant clusters: a multiplier that is prime to the cluster count permutes
 * the residues. It also records which threads process the rows. */
static const int64_t *read_scattered_ids(const of_row_groups *groups, int64_t first_row,
                                         int64_t row_count, int64_t *scratch)
{
    rows_read_by_thread[omp_get_thread_num() % THREAD_COUNT] += row_count;
    for (int64_t i = 0; i < row_count; i++)
        scratch[i] = (first_row + i) * 104'729 % groups->group_count;
    return scratch;
}

static of_pass_request request_cluster_scores(const of_row_groups *clusters)
{
    for (int k = 0; k < THREAD_COUNT; k++) rows_read_by_thread[k] = 0;
    return (of_pass_request){.kind = OF_PASS_SCORE_PRODUCTS, .scores.clusters = clusters};
}

TEST(test_400000_clusters_use_all_threads_reproducibly)
{
    constexpr int64_t ROW_COUNT = 600'000;
    constexpr int64_t P = 50;
    of_pool pool = {};
    const oddsfit_arrays data = create_dense_data(ROW_COUNT, P - 1, &pool);
    const of_row_groups clusters = {ROW_COUNT, 400'000, .read_ids = read_scattered_ids};
    const flat_result first =
        run_on_threads(&data, request_cluster_scores(&clusters), THREAD_COUNT, 0, &pool);
    for (int k = 0; k < THREAD_COUNT; k++)
        assert_near((double)rows_read_by_thread[k], (double)ROW_COUNT / THREAD_COUNT,
                    OF_BLOCK_ROWS);
    assert_int_equal(first.result.scores.cluster_count, 400'000);
    const flat_result second =
        run_on_threads(&data, request_cluster_scores(&clusters), THREAD_COUNT, 0, &pool);
    assert_memory_equal(second.values, first.values, (size_t)first.value_count * sizeof(double));
    const flat_result serial =
        run_on_threads(&data, request_cluster_scores(&clusters), 1, 0, &pool);
    assert_scores_agree(P, &first.result.scores, &serial.result.scores);
    of_free_pool(&pool);
}

/* The counts lead to copies of the score rows, and to queues for their owners. The memory budget
 * forces batches of clusters, and makes the threads divide the matrix. */
TEST(test_cluster_scores_are_independent_of_threads_and_memory)
{
    constexpr int32_t ROW_COUNT = 60'000;
    constexpr int64_t P = 183; // 3 linear predictors of 61 columns
    const int64_t cluster_counts[] = {3, 500, 20'000};
    of_pool pool = {};
    const oddsfit_arrays data = create_sparse_data(ROW_COUNT, 60, &pool);
    for (int k = 0; k < 3; k++) {
        const of_row_groups clusters = {ROW_COUNT, cluster_counts[k],
                                        .read_ids = read_scattered_ids};
        of_pass_request request = request_cluster_scores(&clusters);
        const double *combination = create_noise(P, 1, 3, &pool);
        request.scores.basis = (of_basis_change){1, &(int64_t){P - 1}, &combination};
        const flat_result expected = run_on_threads(&data, request, 1, 0, &pool);
        /* With 3 clusters, one has only the rows of weight 0. */
        assert_int_equal(expected.result.scores.cluster_count, k == 0 ? 2 : cluster_counts[k]);
        for (int64_t memory_budget = 0; memory_budget <= 4 << 20; memory_budget += 4 << 20) {
            const flat_result actual =
                run_on_threads(&data, request, THREAD_COUNT, memory_budget, &pool);
            assert_scores_agree(P, &actual.result.scores, &expected.result.scores);
        }
    }
    of_free_pool(&pool);
}

TEST(test_single_row_clusters_equal_unclustered_rows)
{
    constexpr int32_t ROW_COUNT = 60'000;
    of_pool pool = {};
    const oddsfit_arrays data[] = {create_dense_data(ROW_COUNT, 12, &pool),
                                   create_sparse_data(ROW_COUNT, 12, &pool)};
    const of_row_groups clusters = {ROW_COUNT, ROW_COUNT, .read_ids = read_scattered_ids};
    const of_pass_request by_row = {.kind = OF_PASS_SCORE_PRODUCTS,
                                    .scores.has_sampling_weights = true};
    for (int k = 0; k < 2; k++) {
        of_score_result actual =
            run_on_threads(&data[k], request_cluster_scores(&clusters), THREAD_COUNT, 0, &pool)
                .result.scores;
        const of_score_result expected =
            run_on_threads(&data[k], by_row, THREAD_COUNT, 0, &pool).result.scores;
        actual.cluster_count = 0;
        assert_scores_agree(k == 0 ? 13 : 3 * 13, &actual, &expected);
    }
    of_free_pool(&pool);
}

/* Clearing and merging a copy of these sums takes longer than the pass, so there are at most two
 * copies, and further threads must share them. */
TEST(test_threads_that_share_a_copy_give_the_same_hessian)
{
    constexpr int64_t P = 753; // 3 linear predictors of 251 columns
    of_pool pool = {};
    const oddsfit_arrays data = create_sparse_data(6000, 250, &pool);
    const of_hessian_request hessians[] = {
        {}, {.sample_stride = 3, .axes = create_noise(12, 1, 3, &pool), .axis_count = 3}};
    for (int k = 0; k < 2; k++) {
        const of_pass_request request = {.kind = OF_PASS_HESSIAN, .hessian = hessians[k]};
        const of_pass_result expected = run_on_threads(&data, request, 1, 0, &pool).result,
                             actual = run_on_threads(&data, request, THREAD_COUNT, 0, &pool).result;
        assert_int_equal(expected.hessian.thread_count, 1);
        assert_in_range(actual.hessian.thread_count, 12, THREAD_COUNT);
        assert_int_equal(actual.hessian.row_count, expected.hessian.row_count);
        assert_vectors_agree(1, &actual.loss, &expected.loss);
        assert_vectors_agree(P, actual.gradient, expected.gradient);
        assert_vectors_agree(P, actual.hessian.max_magnitudes, expected.hessian.max_magnitudes);
        assert_vectors_agree(P * P, actual.hessian.matrix, expected.hessian.matrix);
    }
    of_free_pool(&pool);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_400000_clusters_use_all_threads_reproducibly),
        cmocka_unit_test(test_cluster_scores_are_independent_of_threads_and_memory),
        cmocka_unit_test(test_single_row_clusters_equal_unclustered_rows),
        cmocka_unit_test(test_threads_that_share_a_copy_give_the_same_hessian)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
