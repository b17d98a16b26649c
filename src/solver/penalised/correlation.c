#include "solver/penalised/correlation.h"

#include "linalg/algebra.h"

constexpr int64_t MIN_THREAD_PRODUCTS = 1 << 20;
constexpr int64_t CLASS_GROUP = 4; /* the width of BLAS's register tiles */
/* Added to C's diagonal. It exceeds the rounding error of a preconditioner's Gram matrix. */
constexpr double DAMPING = 1e-4;

/* Replaces the Gram matrix by the correlations of the columns after the intercept. A column whose
 * variance is rounding error, or overflows, has none. */
static void convert_to_correlations(int64_t width, double *gram, double *mean, double *scale)
{
    for (int64_t j = 1; j < width; j++) {
        const double square = gram[j + j * width];
        mean[j] = gram[j * width] / gram[0];
        const double variance = square - mean[j] * gram[j * width];
        scale[j] = variance > 1e-3 * square ? 1 / sqrt(variance) : 0;
    }
    for (int64_t j = 1; j < width; j++) {
        double *column = gram + j * width;
        for (int64_t i = 1; i < j; i++)
            column[i] = scale[i] * scale[j] > 0
                            ? (column[i] - mean[i] * column[0]) * scale[i] * scale[j]
                            : 0;
    }
}

/* At coefficients of 0, the Hessian along any axis is a multiple of the Gram matrix. */
oddsfit_status of_measure_correlation(of_backend *backend, int64_t sample_interval,
                                      const of_task *task, of_pool *pool, of_correlation *out)
{
    const int64_t width = backend->column_count,
                  matrix_bytes = width * width * (int64_t)sizeof(double);
    *out = (of_correlation){.backend = backend,
                            .task = task,
                            .matrix = of_allocate_bulk(pool, matrix_bytes),
                            .factor = of_allocate_bulk(pool, matrix_bytes),
                            .data_weights = OF_NEW(pool, double, width),
                            .min_pivots = OF_NEW(pool, double, width),
                            .pivots = OF_NEW(pool, double, width),
                            .is_omitted = OF_NEW(pool, bool, width)};
    double *theta =
        OF_NEW(pool, double, 2 * backend->coefficient_count + backend->class_count + 3 * width);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    double *axis = theta + 2 * backend->coefficient_count, *scratch = axis + backend->class_count;
    axis[0] = 1;
    const of_pass_request request = {
        .kind = OF_PASS_HESSIAN,
        .theta = theta,
        .sample.stride = sample_interval,
        .hessian = {.precision = OF_TF32_PRODUCTS, .axes = axis, .axis_count = 1}};
    of_pass_result result = {.gradient = theta + backend->coefficient_count,
                             .hessian = {.matrix = out->matrix,
                                         .original_diagonal = scratch,
                                         .max_magnitudes = scratch + width,
                                         .basis_max_magnitudes = scratch + 2 * width}};
    OF_TRY(of_run_pass(backend, &request, &result));
    convert_to_correlations(width, out->matrix, scratch, scratch + width);
    of_free_allocation(pool, theta);
    return ODDSFIT_OK;
}

/* The ridge adds no correlation, so a column's correlations are multiplied by the square root of
 * the data's mean fraction of its diagonal. An omitted pivot leaves the factor non-singular. */
oddsfit_status of_factor_correlation(const of_correlation *correlation, const double *variance,
                                     const double *inverse_diagonal)
{
    const int64_t width = correlation->backend->column_count,
                  count = correlation->backend->predictor_count;
    double *weights = correlation->data_weights;
    of_clear_vector(width, weights);
    for (int64_t first = 0; first < count * width; first += width)
        for (int64_t j = 1; j < width; j++)
            weights[j] += variance[first + j] * inverse_diagonal[first + j];
    for (int64_t j = 1; j < width; j++) {
        double *column = correlation->factor + j * width;
        weights[j] = sqrt(weights[j] / (double)count);
        for (int64_t i = 1; i < j; i++)
            column[i] = correlation->matrix[i + j * width] * weights[i] * weights[j];
        column[j] = 1 + DAMPING;
        correlation->min_pivots[j - 1] = DAMPING / 2;
    }
    return of_factor_cholesky(width - 1, correlation->factor + width + 1, width,
                              correlation->min_pivots, correlation->task, correlation->pivots,
                              correlation->is_omitted);
}

void of_solve_correlation(const of_correlation *correlation, double *v)
{
    const int64_t width = correlation->backend->column_count,
                  count = correlation->backend->predictor_count;
    const int part_count =
        of_count_task_parts(correlation->task, count * width * width, MIN_THREAD_PRODUCTS);
    const int64_t part_size = of_round_up(of_ceil_div(count, part_count), CLASS_GROUP);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int64_t first = 0; first < count; first += part_size)
        for (int side = 0; side < 2; side++)
            cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, side ? CblasNoTrans : CblasTrans,
                        CblasNonUnit, (int)width - 1, (int)of_min(part_size, count - first), 1,
                        correlation->factor + width + 1, (int)width, v + first * width + 1,
                        (int)width);
}
