/* Triangular solves, inverses and roots. */
#include "linalg/algebra.h"

#include <lapack.h>
#include <math.h>

constexpr int64_t SOLVE_BLOCK_SIZE = 128;
constexpr int64_t MIN_PARALLEL_SOLVE_SIZE = 768;

static void reverse_values(int64_t count, double *values)
{
    cblas_dswap((int)(count / 2), values, 1, values + count - count / 2, -1);
}

/* U is the Cholesky factor of the matrix with its rows and columns in reverse order. */
oddsfit_status of_factor_upper_root(int64_t p, double *matrix, const of_task *task)
{
    of_pool pool = {};
    double *min_pivots = OF_NEW(&pool, double, 2 * p);
    bool *is_omitted = OF_NEW(&pool, bool, p);
    oddsfit_status status = pool.has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
    reverse_values(p * p, matrix);
    for (int64_t j = 0; status == ODDSFIT_OK && j < p; j++)
        min_pivots[j] = 1e-14 * matrix[j + j * p];
    if (status == ODDSFIT_OK)
        status = of_factor_cholesky(p, matrix, p, min_pivots, task, min_pivots + p, is_omitted);
    for (int64_t j = 0; status == ODDSFIT_OK && j < p; j++)
        if (is_omitted[j]) matrix[j + j * p] = 0;
    of_mirror_triangle(p, matrix);
    reverse_values(p * p, matrix);
    for (int64_t j = 0; j < p; j++) of_clear_vector(p - j - 1, matrix + j + 1 + j * p);
    of_free_pool(&pool);
    return status;
}

void of_scale_triangle(int thread_count, int64_t n, double factor, double *matrix, int64_t stride)
{
#pragma omp parallel for schedule(static, 8) num_threads(of_get_matrix_team_size(thread_count, n))
    for (int64_t j = 0; j < n; j++) of_scale_vector(j + 1, factor, matrix + j * stride);
}

/* The entries of R above one diagonal block. */
typedef struct {
    const double *values;
    int row_count, column_count, stride;
    double *b; // its entries for the block follow those for the panel's rows
} upper_panel;

static of_range_sums subtract_transposed_product(const void *context, of_range columns)
{
    const upper_panel *panel = context;
    cblas_dgemv(CblasColMajor, CblasTrans, panel->row_count, (int)(columns.end - columns.first), -1,
                panel->values + columns.first * panel->stride, panel->stride, panel->b, 1, 1,
                panel->b + panel->row_count + columns.first, 1);
    return (of_range_sums){};
}

static of_range_sums subtract_product(const void *context, of_range rows)
{
    const upper_panel *panel = context;
    cblas_dgemv(CblasColMajor, CblasNoTrans, (int)(rows.end - rows.first), panel->column_count, -1,
                panel->values + rows.first, panel->stride, panel->b + panel->row_count, 1, 1,
                panel->b + rows.first, 1);
    return (of_range_sums){};
}

void of_solve_triangle_in_parallel(int thread_count, int64_t n, const double *r, int64_t stride,
                                   bool is_transposed, double *b)
{
    if (thread_count == 1 || n < MIN_PARALLEL_SOLVE_SIZE) {
        of_solve_triangle(n, r, stride, is_transposed, b);
        return;
    }
    const int64_t block_count = of_ceil_div(n, SOLVE_BLOCK_SIZE);
    for (int64_t k = 0; k < block_count; k++) {
        const int64_t first = SOLVE_BLOCK_SIZE * (is_transposed ? k : block_count - 1 - k),
                      size = of_min(SOLVE_BLOCK_SIZE, n - first);
        const upper_panel panel = {r + first * stride, (int)first, (int)size, (int)stride, b};
        const int part_count =
            of_count_threads((int)of_min(thread_count, SOLVE_BLOCK_SIZE / 8), first * size, 8192);
        if (is_transposed) of_run_ranges(part_count, size, subtract_transposed_product, &panel);
        of_solve_triangle(size, panel.values + first, stride, is_transposed, b + first);
        if (!is_transposed) of_run_ranges(part_count, first, subtract_product, &panel);
    }
}

void of_invert_triangle(int64_t p, const double *r, int thread_count, double *inverse)
{
    if (p > 0 && (p <= 256 || thread_count == 1)) {
        of_clear_vector(p * p, inverse);
        for (int64_t j = 0; j < p; j++) of_copy_vector(j + 1, r + j * p, inverse + j * p);
        const lapack_int n = (lapack_int)p;
        lapack_int info = 0;
        LAPACK_dtrtri("U", "N", &n, inverse, &n, &info);
        return;
    }
    const of_strips strips = of_choose_strips(p, thread_count);
#pragma omp parallel for schedule(dynamic) num_threads(strips.team_size)
    for (int64_t end = p; end > 0; end -= strips.width) {
        const int64_t first = of_max(0, end - strips.width);
        of_clear_vector((end - first) * p, inverse + first * p);
        for (int64_t j = first; j < end; j++) inverse[j + j * p] = 1;
        cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, (int)end,
                    (int)(end - first), 1, r, (int)p, inverse + first * p, (int)p);
    }
}
