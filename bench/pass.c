/* Times gradient and Hessian passes, relative to the time to read the same array:
 *     bench_pass ROWS COLUMNS [column-major] [float32] [quick]
 * Each time is the minimum over several rounds, of which `quick` runs fewer. */
#include "api/call.h"
#include "backend/cpu/cpu.h"
#include "design/arrays.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int ROUND_COUNT = 15;
constexpr int QUICK_ROUND_COUNT = 5;
constexpr int MAX_STREAM_COUNT = 4;

/* The first case runs in every round, and the slower ones in a fifth of the rounds. */
static const struct {
    const char *name;
    of_pass_request request;
} CASES[] = {
    {"gradient", {.kind = OF_PASS_GRADIENT}},
    {"float32 Hessian", {.kind = OF_PASS_HESSIAN, .hessian.precision = OF_FLOAT32_PRODUCTS}},
    {"float64 Hessian", {.kind = OF_PASS_HESSIAN}}};
constexpr int CASE_COUNT = sizeof CASES / sizeof *CASES;

typedef uint64_t cache_line[8];

/* Reads at the memory's bandwidth: one word of each cache line, from `stream_count` interleaved
 * sequential streams. */
static uint64_t read_cache_lines(const cache_line *lines, int64_t line_count, int stream_count)
{
    uint64_t bits = 0;
    const int64_t stream_length = line_count / stream_count;
    for (int64_t i = 0; i < stream_length; i++)
        for (int k = 0; k < stream_count; k++) bits |= lines[k * stream_length + i][0];
    return bits;
}

/* Returns seconds. The result depends on the bits, so that the compiler cannot omit the reads. */
static double time_read(const void *values, int64_t byte_count, int thread_count, int stream_count)
{
    const int64_t thread_lines = byte_count / (int64_t)sizeof(cache_line) / thread_count;
    const double start = omp_get_wtime();
    uint64_t bits = 0;
#pragma omp parallel for num_threads(thread_count) reduction(| : bits)
    for (int k = 0; k < thread_count; k++)
        bits |= read_cache_lines((const cache_line *)values + k * thread_lines, thread_lines,
                                 stream_count);
    return bits ? omp_get_wtime() - start : INFINITY;
}

/* Returns a value in [0, 1) that is a hash of `index`. */
static double hash_to_uniform(int64_t index)
{
    return (double)(of_mix_bits((uint64_t)index) >> 11) * 0x1p-53;
}

static bool has_keyword(int argument_count, char **arguments, const char *keyword)
{
    for (int k = 3; k < argument_count; k++)
        if (strcmp(arguments[k], keyword) == 0) return true;
    return false;
}

static oddsfit_status time_passes(of_backend *backend, const void *x, int64_t byte_count,
                                  int round_count, const of_task *task, of_pool *pool)
{
    const int64_t p = backend->coefficient_count;
    double *theta = OF_NEW(pool, double, p);
    of_pass_result result = {.gradient = OF_NEW(pool, double, p),
                             .hessian = {.matrix = OF_NEW(pool, double, (p * p)),
                                         .original_diagonal = OF_NEW(pool, double, p),
                                         .max_magnitudes = OF_NEW(pool, double, p),
                                         .basis_max_magnitudes = OF_NEW(pool, double, p)}};
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t j = 0; j < p; j++) theta[j] = (hash_to_uniform(-j) - 0.5) / sqrt((double)p);
    double read_time = INFINITY, pass_times[CASE_COUNT] = {INFINITY, INFINITY, INFINITY};
    for (int round = 0; round < round_count; round++) {
        read_time = fmin(read_time, time_read(x, byte_count, task->thread_count,
                                              round % 2 ? MAX_STREAM_COUNT : 1));
        for (int k = 0; k < (round < round_count / 5 ? CASE_COUNT : 1); k++) {
            of_pass_request request = CASES[k].request;
            request.theta = theta;
            const double start = omp_get_wtime();
            OF_TRY(of_run_pass(backend, &request, &result));
            pass_times[k] = fmin(pass_times[k], omp_get_wtime() - start);
        }
    }
    printf("read %.5f s", read_time);
    for (int k = 0; k < CASE_COUNT; k++)
        printf(", %s %.5f s (%.2f reads)", CASES[k].name, pass_times[k], pass_times[k] / read_time);
    printf("\n");
    return ODDSFIT_OK;
}

static oddsfit_status run_benchmark(const oddsfit_arrays *data, int64_t byte_count, int round_count,
                                    const of_task *task, of_pool *pool)
{
    const of_backend_settings settings = {.family = of_make_binomial_family(of_find_link("logit"))};
    of_source source;
    of_backend *backend = nullptr;
    OF_TRY(of_make_array_source(data, task, pool, &source));
    oddsfit_status status = of_create_cpu_backend(&source, &settings, task, &backend);
    if (status == ODDSFIT_OK)
        status = time_passes(backend, data->x.values, byte_count, round_count, task, pool);
    of_destroy_backend(backend);
    return status;
}

int main(int argument_count, char **arguments)
{
    const bool has_shape = argument_count > 2,
               is_column_major = has_keyword(argument_count, arguments, "column-major"),
               is_float32 = has_keyword(argument_count, arguments, "float32"),
               is_quick = has_keyword(argument_count, arguments, "quick");
    const int64_t row_count = has_shape ? strtoll(arguments[1], nullptr, 10) : 1'000'000,
                  column_count = has_shape ? strtoll(arguments[2], nullptr, 10) : 100,
                  byte_count = row_count * column_count * of_get_element_size(is_float32);
    of_pool pool = {};
    void *x = of_allocate_bulk(&pool, byte_count);
    double *y = of_allocate_bulk(&pool, row_count * 8);
    if (pool.has_failed) return 1;
#pragma omp parallel for
    for (int64_t i = 0; i < row_count * column_count; i++) {
        if (is_float32)
            ((float *)x)[i] = (float)hash_to_uniform(i);
        else
            ((double *)x)[i] = hash_to_uniform(i);
    }
    for (int64_t i = 0; i < row_count; i++) y[i] = hash_to_uniform(-i) < 0.4;
    const oddsfit_arrays data = {.x = {x, is_float32 ? ODDSFIT_FLOAT32 : ODDSFIT_FLOAT64, row_count,
                                       column_count, is_column_major ? 1 : column_count,
                                       is_column_major ? row_count : 1, nullptr},
                                 .y = y};
    of_api_call call;
    oddsfit_error error;
    oddsfit_status status = of_begin_call(&call, nullptr, &error);
    if (status == ODDSFIT_OK)
        status = run_benchmark(&data, byte_count, is_quick ? QUICK_ROUND_COUNT : ROUND_COUNT,
                               &call.task, &pool);
    of_end_call(&call);
    if (status != ODDSFIT_OK) fprintf(stderr, "%s\n", error.message);
    of_free_pool(&pool);
    return status != ODDSFIT_OK;
}
