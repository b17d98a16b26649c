/* Reads blocks from the caller's dense or sparse arrays. Dense data is borrowed if the kernels
 * can read it directly, and is otherwise converted block by block. */
#include "design/arrays.h"

#include "base/text.h"
#include "design/off_centre.h"
#include "design/sparse_rows.h"
#include "kernels/kernels.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const oddsfit_arrays *data;
    const of_kernels *kernels;
    of_sparse_block sparse;
    bool needs_conversion;
} array_context;

constexpr int64_t PREFETCH_ROWS = 16;
constexpr int64_t MIN_ROWS_PER_THREAD = 20'000;

static const int64_t ELEMENT_SIZES[] = {
    [ODDSFIT_FLOAT64] = 8, [ODDSFIT_FLOAT32] = 4, [ODDSFIT_INT8] = 1,  [ODDSFIT_UINT8] = 1,
    [ODDSFIT_INT16] = 2,   [ODDSFIT_UINT16] = 2,  [ODDSFIT_INT32] = 4, [ODDSFIT_INT64] = 8};

static const void *get_element_address(const oddsfit_matrix *x, int64_t row, int64_t column)
{
    const int64_t size = ELEMENT_SIZES[x->type];
    if (x->column_values)
        return (const char *)x->column_values[column] + row * x->row_stride * size;
    return (const char *)x->values + (row * x->row_stride + column * x->column_stride) * size;
}

static bool is_row_major(const oddsfit_matrix *x)
{
    return x->type != ODDSFIT_SPARSE && !x->column_values && x->columns >= OF_MIN_ROW_MAJOR_WIDTH &&
           (x->column_stride == 1 || imaxabs(x->column_stride) < imaxabs(x->row_stride));
}

/* The kernels read only float64 and float32, in contiguous rows or contiguous columns. */
static bool needs_conversion(const oddsfit_matrix *x)
{
    if (x->type >= ODDSFIT_SPARSE) return x->type != ODDSFIT_SPARSE;
    return (is_row_major(x) ? x->column_stride : x->row_stride) != 1;
}

/* The hardware prefetcher does not predict the gaps between rows. */
static void prefetch_row(const oddsfit_matrix *x, int64_t row)
{
    const int64_t step = of_max(1, 64 / (imaxabs(x->column_stride) * ELEMENT_SIZES[x->type]));
    for (int64_t j = 0; j < of_min(x->columns, 16 * step); j += step)
        __builtin_prefetch(get_element_address(x, row, j));
}

static void read_rows(const array_context *context, int64_t first_row, void *scratch,
                      of_dense_block *out)
{
    char *copy = scratch;
    const oddsfit_matrix *x = &context->data->x;
    out->first_row = context->needs_conversion ? copy : get_element_address(x, first_row, 0);
    out->row_stride = context->needs_conversion ? x->columns : x->row_stride;
    if (!context->needs_conversion) return;
    /* Rows without gaps between them are converted in one call. */
    const int64_t rows_per_call =
        x->row_stride == x->columns * x->column_stride ? out->row_count : 1;
    for (int64_t i = 0; i < out->row_count; i += rows_per_call) {
        if (rows_per_call == 1 && first_row + i + PREFETCH_ROWS < x->rows)
            prefetch_row(x, first_row + i + PREFETCH_ROWS);
        context->kernels->convert_values(x->type, get_element_address(x, first_row + i, 0),
                                         x->column_stride, rows_per_call * x->columns,
                                         copy +
                                             i * x->columns * of_get_element_size(out->is_float32));
    }
}

static void read_columns(const array_context *context, int64_t first_row, void *scratch,
                         of_dense_block *out)
{
    const oddsfit_matrix *x = &context->data->x;
    const void **column = scratch;
    char *copy = (char *)(column + of_round_up(x->columns, 8));
    for (int64_t j = 0; j < x->columns; j++) {
        column[j] = get_element_address(x, first_row, j);
        if (!context->needs_conversion) continue;
        context->kernels->convert_values(x->type, column[j], x->row_stride, out->row_count, copy);
        column[j] = copy;
        copy += of_round_up(out->row_count, 8) * of_get_element_size(out->is_float32);
    }
    out->column = column;
}

/* The scratch holds the events, and then what read_rows or read_columns needs. */
static void read_block(const of_source *source, int64_t first_row, int64_t max_row_count,
                       void *scratch, of_block *block)
{
    const array_context *context = source->context;
    const oddsfit_arrays *data = context->data;
    const oddsfit_matrix *x = &data->x;
    const of_outcome all_outcomes = {x->rows,       data->y,      data->failures,
                                     data->weights, data->offset, data->labels};
    const int64_t row_count = of_min(max_row_count, source->max_block_rows);
    *block = (of_block){.outcome = of_slice_outcome(&all_outcomes, first_row, row_count),
                        .dense = {.row_count = row_count,
                                  .column_count = source->dense_count,
                                  .is_float32 = source->is_float32}};
    block->dense.prefetch_offset = context->needs_conversion ? 0 : row_count;
    double *events = scratch;
    scratch = events + source->max_block_rows;
    if (data->classes) {
        for (int64_t i = 0; i < row_count; i++) events[i] = data->classes[first_row + i];
        block->outcome.successes = events;
    }
    if (source->coded_count > 0) {
        block->sparse = context->sparse;
        block->sparse.start += first_row;
    }
    if (source->dense_count == 0) return;
    (source->is_row_major ? read_rows : read_columns)(context, first_row, scratch, &block->dense);
}

/* Returns a message, or null if the shape of `x` is valid. */
static const char *find_shape_error(const oddsfit_matrix *x)
{
    if ((unsigned)x->type > ODDSFIT_INT64)
        return "x.type must be an oddsfit_type, such as ODDSFIT_FLOAT64";
    if (x->rows < 0 || x->columns < 0) return "x.rows and x.columns cannot be negative";
    if (x->rows == 0 || x->columns == 0 || x->type == ODDSFIT_SPARSE) return nullptr;
    if (!x->values && !x->column_values) return "x.values is NULL";
    if ((x->row_stride == 0 && x->rows > 1) ||
        (x->column_stride == 0 && x->columns > 1 && !x->column_values))
        return "a stride of x is 0; use (columns, 1) for row-major data and (1, rows) for "
               "column-major data";
    return nullptr;
}

oddsfit_status of_copy_arrays_struct(const oddsfit_arrays *data, oddsfit_arrays *out,
                                     oddsfit_error *error)
{
    *out = (oddsfit_arrays){};
    if (data && data->size >= offsetof(oddsfit_arrays, labels) && data->size <= sizeof *out)
        memcpy(out, data, data->size);
    if (!!out->y + !!out->classes + !!out->labels != 1)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "the data needs x and y, and .size = sizeof(oddsfit_arrays)");
    if (out->labels && (out->n_labels < 2 || out->n_labels > OF_MAX_CLASS_COUNT || out->failures))
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "a multinomial model takes from 2 to 1000 classes, and no failures");
    return ODDSFIT_OK;
}

void of_name_array_classes(const oddsfit_arrays *data, of_pool *pool, oddsfit_summary *summary)
{
    summary->event = of_copy_printable(pool, data->event      ? data->event
                                             : data->failures ? "y"
                                                              : "1");
    summary->other = of_copy_printable(pool, data->other      ? data->other
                                             : data->failures ? "failures"
                                                              : "0");
    if (!data->labels) return;
    const char **class_names = OF_NEW(pool, const char *, data->n_labels);
    for (int64_t k = 0; class_names && k < data->n_labels; k++)
        class_names[k] = data->label_names && data->label_names[k]
                             ? of_copy_printable(pool, data->label_names[k])
                             : of_format_string(pool, "%" PRId64, k);
    summary->labels = class_names;
    summary->n_labels = data->n_labels;
}

oddsfit_status of_make_array_source(const oddsfit_arrays *data, const of_task *task, of_pool *pool,
                                    of_source *out)
{
    const oddsfit_matrix *x = &data->x;
    const char *message = find_shape_error(x);
    if (message) return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT, "%s", message);
    const bool has_intercept = !data->no_intercept, is_sparse = x->type == ODDSFIT_SPARSE;
    array_context *context = OF_NEW(pool, array_context, 1);
    int64_t *column = OF_NEW(pool, int64_t, x->columns);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    *context = (array_context){.data = data, .needs_conversion = needs_conversion(x)};
    if (context->needs_conversion) OF_TRY(of_choose_kernels(&context->kernels, task->error));
    if (is_sparse) OF_TRY(of_convert_to_sparse_rows(x, task, pool, &context->sparse));
    for (int64_t j = 0; j < x->columns; j++) column[j] = j + has_intercept;

    const int64_t dense_count = is_sparse ? 0 : x->columns;
    const int64_t max_block_rows =
        of_choose_block_rows(x->rows, context->needs_conversion ? x->columns : 0);
    const int64_t converted_count = context->needs_conversion ? x->columns * max_block_rows : 0;
    *out = (of_source){
        .context = context,
        .row_count = x->rows,
        .column_count = x->columns + has_intercept,
        .has_intercept = has_intercept,
        .has_offset = data->offset != nullptr,
        .class_count = data->labels ? data->n_labels : 0,
        .dense_count = dense_count,
        .coded_count = x->columns - dense_count,
        .dense_column = column,
        .coded_column = column,
        .entry_count = is_sparse ? context->sparse.start[x->rows] - context->sparse.start[0] : 0,
        .is_row_major = is_row_major(x),
        .is_float32 = of_is_exact_in_float32(x->type),
        .max_block_rows = max_block_rows,
        .scratch_bytes = (max_block_rows + of_round_up(dense_count, 8) + converted_count) *
                         (int64_t)sizeof(double),
        .read_block = read_block};
    return ODDSFIT_OK;
}

oddsfit_status of_make_array_fit_source(const of_source *array_source, const of_task *task,
                                        of_pool *pool, of_source *out)
{
    const array_context *context = array_source->context;
    return of_densify_off_centre_columns(array_source, context->sparse, context->data->weights,
                                         task, pool, out);
}

static oddsfit_status reject_value(oddsfit_error *error, const char *name, int64_t row,
                                   double value, const char *requirement)
{
    return OF_FAIL(error, ODDSFIT_BAD_DATA, "%s[%" PRId64 "] is %g, but must be %s", name, row,
                   value, requirement);
}

static bool is_finite_non_negative(double value) { return value >= 0 && isfinite(value); }

static oddsfit_status check_outcome_range(const oddsfit_arrays *data, of_range rows,
                                          oddsfit_error *error)
{
    const char *non_negative = "finite and not negative";
    for (int64_t i = rows.first; i < rows.end; i++) {
        if (data->labels && (data->labels[i] < 0 || data->labels[i] >= data->n_labels))
            return reject_value(error, "labels", i, data->labels[i], "from 0 to n_labels - 1");
        const double y = data->classes ? data->classes[i] : data->y ? data->y[i] : 0;
        if (!data->failures && y * (1 - y) != 0) return reject_value(error, "y", i, y, "0 or 1");
        if (!is_finite_non_negative(y)) return reject_value(error, "y", i, y, non_negative);
        if (data->failures && !is_finite_non_negative(data->failures[i]))
            return reject_value(error, "failures", i, data->failures[i], non_negative);
        if (data->weights && !is_finite_non_negative(data->weights[i]))
            return reject_value(error, "weights", i, data->weights[i], non_negative);
    }
    return ODDSFIT_OK;
}

oddsfit_status of_find_invalid_outcome(const oddsfit_arrays *data, oddsfit_error *error)
{
    return check_outcome_range(data, (of_range){0, data->x.rows}, error);
}

static of_range_sums count_invalid_ranges(const void *data, of_range rows)
{
    return (of_range_sums){{check_outcome_range(data, rows, nullptr) != ODDSFIT_OK}};
}

oddsfit_status of_check_outcomes(const oddsfit_arrays *data, const of_task *task)
{
    const int64_t row_count = data->x.rows;
    const int part_count = of_count_task_parts(task, row_count, MIN_ROWS_PER_THREAD);
    if (of_run_ranges(part_count, row_count, count_invalid_ranges, data).values[0] == 0)
        return ODDSFIT_OK;
    return of_find_invalid_outcome(data, task->error);
}

static oddsfit_status check_value(int64_t row, int64_t column, double value, oddsfit_error *error)
{
    if (isfinite(value)) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "x[%" PRId64 ", %" PRId64 "] is %s; remove the row or impute the value", row,
                   column, isnan(value) ? "NaN" : "infinite");
}

static oddsfit_status check_block(const of_block *block, int64_t first_row, oddsfit_error *error)
{
    const double *offset = block->outcome.offset;
    const of_sparse_block *sparse = &block->sparse;
    for (int64_t i = 0; i < block->outcome.row_count; i++) {
        if (offset && !isfinite(offset[i]))
            return reject_value(error, "offset", first_row + i, offset[i], "finite");
        for (int64_t j = 0; j < block->dense.column_count; j++)
            OF_TRY(check_value(first_row + i, j, of_get_dense_value(&block->dense, i, j), error));
        if (!sparse->start) continue;
        for (int64_t entry = sparse->start[i]; entry < sparse->start[i + 1]; entry++)
            OF_TRY(check_value(first_row + i, sparse->index[entry],
                               of_get_sparse_value(sparse, entry), error));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_find_invalid_covariate(const of_source *source, oddsfit_error *error)
{
    of_pool pool = {};
    void *scratch = OF_NEW(&pool, char, source->scratch_bytes);
    oddsfit_status status = scratch ? ODDSFIT_OK : of_fail_no_memory(error);
    for (int64_t first_row = 0; status == ODDSFIT_OK && first_row < source->row_count;) {
        of_block block;
        source->read_block(source, first_row, source->row_count - first_row, scratch, &block);
        status = check_block(&block, first_row, error);
        first_row += block.outcome.row_count;
    }
    of_free_pool(&pool);
    return status;
}
