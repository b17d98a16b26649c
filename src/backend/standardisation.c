/* Centres and scales need only be typical of their columns, so a small sample suffices. The centre
 * is a median, because subtracting a mean that an outlier dominates would cancel the digits of all
 * other rows. Scales are powers of two, so scaling is exact. */
#include "backend/standardisation.h"

#include <math.h>
#include <string.h>

constexpr int64_t MIN_THREAD_COLUMNS = 100;

/* Quickselect, with a partition that does not branch on the data. Overwrites the values. */
static double select_median(double *values, int count)
{
    for (int rank = count / 2;;) {
        const double pivot = values[count / 2];
        double above[OF_STANDARDISATION_ROWS];
        int below_count = 0, above_count = 0;
        for (int i = 0; i < count; i++) {
            const double value = values[i];
            values[below_count] = above[above_count] = value;
            below_count += value < pivot;
            above_count += value > pivot;
        }
        if (rank < below_count) {
            count = below_count;
            continue;
        }
        if (rank < count - above_count) return pivot;
        rank -= count - above_count;
        count = above_count;
        memcpy(values, above, (size_t)count * sizeof *values);
    }
}

/* Returns the power of two that brings the median non-zero deviation from `centre` into [1, 2).
 * Overwrites the values. */
static double choose_scale(double *values, int count, double centre)
{
    int deviation_count = 0;
    for (int i = 0; i < count; i++)
        if (values[i] != centre) values[deviation_count++] = fabs(values[i] - centre);
    const double spread = deviation_count ? select_median(values, deviation_count) : fabs(centre);
    return isnormal(spread) ? ldexp(1, -ilogb(spread)) : 1;
}

int of_sample_dense_columns(const of_source *source, void *scratch, double *values)
{
    const int count = (int)of_min(OF_STANDARDISATION_ROWS, source->row_count);
    for (int k = 0; k < count && source->dense_count > 0; k++) {
        const int64_t jitter =
            (int64_t)(of_mix_bits((uint64_t)k) % (uint64_t)(source->row_count / count));
        of_block block;
        source->read_block(source, source->row_count * k / count + jitter, 1, scratch, &block);
        for (int64_t j = 0; j < source->dense_count; j++) {
            const double value = of_get_dense_value(&block.dense, 0, j);
            values[j * OF_STANDARDISATION_ROWS + k] = isfinite(value) ? value : 0;
        }
    }
    return count;
}

of_standardisation of_estimate_standardisation(const of_source *source, double *values, int count,
                                               const of_task *task, of_pool *pool)
{
    if (count == 0 || source->dense_count == 0) return (of_standardisation){};
    double *centre = OF_NEW(pool, double, 3 * source->column_count);
    if (!centre) return (of_standardisation){};
    double *scale = centre + source->column_count, *median = scale + source->column_count;
    for (int64_t j = 0; j < source->column_count; j++) scale[j] = 1;
#pragma omp parallel for num_threads(                                                              \
        of_get_team_size(of_count_task_parts(task, source->dense_count, MIN_THREAD_COLUMNS)))
    for (int64_t j = 0; j < source->dense_count; j++) {
        const int64_t column = source->dense_column[j];
        double *sample = values + j * OF_STANDARDISATION_ROWS, copy[OF_STANDARDISATION_ROWS];
        memcpy(copy, sample, sizeof copy);
        median[column] = select_median(copy, count);
        centre[column] = source->has_intercept ? median[column] : 0;
        scale[column] = choose_scale(sample, count, centre[column]);
    }
    return (of_standardisation){centre, scale, median};
}

void of_set_standardisation(of_backend *backend, of_standardisation standardisation,
                            const int64_t *columns, of_pool *pool)
{
    double *centre = OF_NEW(pool, double, backend->coefficient_count),
           *scale = OF_NEW(pool, double, backend->coefficient_count),
           *median = OF_NEW(pool, double, backend->column_count);
    if (pool->has_failed) return;
    for (int64_t j = 0; j < backend->coefficient_count; j++) scale[j] = 1;
    for (int64_t first = 0; standardisation.scale && first < backend->coefficient_count;
         first += backend->column_count) {
        for (int64_t j = 0; j < backend->column_count; j++) {
            const int64_t column = columns ? columns[j] : j;
            scale[first + j] = standardisation.scale[column];
            if (standardisation.median[column] !=
                0) // this leaves the pages of sparse columns unmapped
                centre[first + j] = standardisation.centre[column],
                               median[j] = standardisation.median[column];
        }
    }
    backend->centre = centre, backend->scale = scale, backend->median = median;
}
