/* Detects off-centre sparse columns in a sample of the rows, and copies them to dense columns. */
#include "design/off_centre.h"

#include <math.h>

constexpr int64_t SAMPLE_ROW_COUNT = 24;
constexpr int64_t MIN_ENTRIES_PER_THREAD = 100'000;
/* A column is off centre if every sampled value is within this fraction of the first. */
constexpr double MAX_RELATIVE_DEVIATION = 1.0 / 16;

/* The sparse values are not moved. An entry of a densified column gets the coded index that means
 * no entry. */
typedef struct {
    of_source parent;
    const int32_t *index; /* replaces the parent's */
    double *dense_values; /* column-major */
} densified_view;

/* The scratch holds the pointers to the dense columns, and then the parent's scratch. */
static void read_block(const of_source *source, int64_t first_row, int64_t row_count, void *scratch,
                       of_block *block)
{
    const densified_view *view = source->context;
    const void **columns = scratch;
    view->parent.read_block(&view->parent, first_row, row_count,
                            columns + of_round_up(source->dense_count, 8), block);
    for (int64_t j = 0; j < source->dense_count; j++)
        columns[j] = view->dense_values + j * source->row_count + first_row;
    block->dense.column_count = source->dense_count;
    block->dense.column = columns;
    block->sparse.index = view->index;
    if (source->coded_count == 0) block->sparse = (of_sparse_block){};
}

/* Samples evenly spaced rows of positive weight, and returns their count. close_counts[j] counts
 * those whose value in column j is close to first_values[j], the first sampled row's. */
static int32_t sample_rows(of_sparse_block x, int64_t row_count, const double *weights,
                           double *first_values, int32_t *close_counts)
{
    int32_t sample_size = 0;
    for (int64_t k = 0, i = 0; k < SAMPLE_ROW_COUNT; k++, i++) {
        i = of_max(i, row_count * k / SAMPLE_ROW_COUNT);
        while (i < row_count && weights && !(weights[i] > 0)) i++;
        if (i >= row_count) break;
        for (int64_t entry = x.start[i]; entry < x.start[i + 1]; entry++) {
            const int32_t j = x.index[entry];
            const double value = of_get_sparse_value(&x, entry);
            if (sample_size == 0) first_values[j] = value;
            close_counts[j] +=
                fabs(value - first_values[j]) < MAX_RELATIVE_DEVIATION * fabs(first_values[j]);
        }
        sample_size++;
    }
    return sample_size;
}

/* index_map[j] is column j's new coded index, or -1 minus its dense index. */
static void remap_entries(of_sparse_block x, const int32_t *index_map, const of_source *source,
                          int thread_count, int32_t *index)
{
    const densified_view *view = source->context;
#pragma omp parallel for num_threads(of_get_team_size(thread_count))
    for (int64_t i = 0; i < source->row_count; i++) {
        for (int64_t entry = x.start[i]; entry < x.start[i + 1]; entry++) {
            const int32_t j = index_map[x.index[entry]];
            index[entry] = j < 0 ? (int32_t)source->coded_count : j;
            if (j < 0)
                view->dense_values[(-1 - j) * source->row_count + i] =
                    of_get_sparse_value(&x, entry);
        }
    }
}

/* Densifies the out->dense_count columns whose `close_counts` equal `sample_size`, and overwrites
 * `close_counts`. */
static oddsfit_status create_view(const of_source *parent, of_sparse_block x, int32_t *close_counts,
                                  int32_t sample_size, const of_task *task, of_pool *pool,
                                  of_source *out)
{
    densified_view *view = OF_NEW(pool, densified_view, 1);
    int64_t *columns = OF_NEW(pool, int64_t, parent->coded_count);
    int32_t *index = of_allocate_bulk(pool, x.start[parent->row_count] * (int64_t)sizeof *index);
    double *dense_values = OF_NEW(pool, double, (out->dense_count * parent->row_count));
    if (pool->has_failed) return of_fail_no_memory(task->error);
    *view = (densified_view){*parent, index, dense_values};
    int32_t *index_map = close_counts;
    for (int32_t j = 0, dense_count = 0, coded_count = 0; j < parent->coded_count; j++) {
        const bool is_dense = close_counts[j] == sample_size;
        columns[is_dense ? dense_count : out->dense_count + coded_count] = parent->coded_column[j];
        index_map[j] = is_dense ? -1 - dense_count++ : coded_count++;
    }
    out->context = view;
    out->coded_count -= out->dense_count;
    out->dense_column = columns;
    out->coded_column = columns + out->dense_count;
    out->scratch_bytes += of_round_up(out->dense_count, 8) * (int64_t)sizeof(void *);
    out->read_block = read_block;
    remap_entries(x, index_map, out,
                  of_count_task_parts(task, parent->entry_count, MIN_ENTRIES_PER_THREAD), index);
    return ODDSFIT_OK;
}

oddsfit_status of_densify_off_centre_columns(const of_source *source, of_sparse_block x,
                                             const double *weights, const of_task *task,
                                             of_pool *pool, of_source *out)
{
    *out = *source;
    if (!x.start) return ODDSFIT_OK;
    double *first_values = OF_NEW(pool, double, source->coded_count);
    int32_t *close_counts = OF_NEW(pool, int32_t, source->coded_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    const int32_t sample_size =
        sample_rows(x, source->row_count, weights, first_values, close_counts);
    of_free_allocation(pool, first_values);
    for (int64_t j = 0; j < source->coded_count && sample_size > 0; j++)
        out->dense_count += close_counts[j] == sample_size;
    if (out->dense_count > 0)
        OF_TRY(create_view(source, x, close_counts, sample_size, task, pool, out));
    of_free_allocation(pool, close_counts);
    return ODDSFIT_OK;
}
