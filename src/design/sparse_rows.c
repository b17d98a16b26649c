/* Validates a CSR or CSC matrix, transposes CSC, narrows the indices, and sums duplicate entries.
 */
#include "design/sparse_rows.h"

#include <inttypes.h>
#include <stdckdint.h>

constexpr int64_t MIN_ENTRIES_PER_THREAD = 100'000;

/* The major axis is the compressed one: rows in CSR, and columns in CSC. */
typedef struct {
    const oddsfit_sparse *x;
    const of_task *task;
    of_pool *pool;
    int64_t major_count, minor_count;
    int64_t *start; /* x->starts in 64 bits */
    int part_count;
    bool is_sorted; /* the indices of each major slice are strictly ascending */
} sparse_converter;

/* A writable of_sparse_block. */
typedef struct {
    int64_t *start;
    int32_t *index;
    void *value;
    bool is_float32;
} sparse_buffer;

/* `array` is x->starts or x->indices. */
static int64_t get_integer(const oddsfit_sparse *x, const void *array, int64_t position)
{
    return x->wide_indices ? ((const int64_t *)array)[position]
                           : ((const int32_t *)array)[position];
}

static int64_t get_index(const oddsfit_sparse *x, int64_t entry)
{
    return get_integer(x, x->indices, entry);
}

static of_sparse_block view_values(const oddsfit_sparse *x)
{
    return (of_sparse_block){.value = x->values, .is_float32 = x->type == ODDSFIT_FLOAT32};
}

static of_sparse_block view_buffer(const sparse_buffer *buffer)
{
    return (of_sparse_block){buffer->start, buffer->index, buffer->value, buffer->is_float32};
}

static void set_value(const sparse_buffer *buffer, int64_t entry, double value)
{
    if (buffer->is_float32)
        ((float *)buffer->value)[entry] = (float)value;
    else
        ((double *)buffer->value)[entry] = value;
}

static int64_t count_entries(const sparse_converter *converter)
{
    return converter->start[converter->major_count] - converter->start[0];
}

/* Copies the row or column starts to int64, and checks that they ascend. */
static oddsfit_status read_starts(sparse_converter *converter)
{
    const oddsfit_sparse *x = converter->x;
    int64_t byte_count = 0;
    if (ckd_add(&byte_count, converter->major_count, 1) ||
        ckd_mul(&byte_count, byte_count, sizeof(int64_t)) ||
        !(converter->start = of_allocate_bulk(converter->pool, byte_count)))
        return of_fail_no_memory(converter->task->error);
    int64_t *start = converter->start;
    for (int64_t k = 0; k <= converter->major_count; k++) {
        start[k] = get_integer(x, x->starts, k);
        if (start[k] < (k ? start[k - 1] : 0) || start[k] > x->length)
            return OF_FAIL(converter->task->error, ODDSFIT_BAD_DATA,
                           "the sparse matrix is damaged: start %" PRId64 " is %" PRId64
                           ", but starts must ascend from 0 to at most the %" PRId64 " entries",
                           k, start[k], x->length);
    }
    converter->part_count =
        of_count_task_parts(converter->task, count_entries(converter), MIN_ENTRIES_PER_THREAD);
    return ODDSFIT_OK;
}

/* Adds the indices of the major slices in `range` that are out of range to *invalid_count, and
 * those that do not exceed their predecessor to *unsorted_count. So that the loops vectorise, they
 * ignore the boundaries between slices, whose comparisons are subtracted afterwards. */
static void scan_indices(const sparse_converter *converter, of_range range, int64_t *invalid_count,
                         int64_t *unsorted_count)
{
    const oddsfit_sparse *x = converter->x;
    const int64_t first = converter->start[range.first], end = converter->start[range.end];
    if (first == end) return;
    const int64_t *indices64 = x->indices;
    const int32_t *indices32 = x->indices;
    const uint64_t bound = (uint64_t)converter->minor_count;
    *invalid_count += (uint64_t)get_index(x, first) >= bound;
    for (int64_t chunk = first + 1; chunk < end; chunk += INT32_MAX) {
        const int64_t chunk_end = of_min(end, chunk + INT32_MAX);
        int32_t invalid = 0, unsorted = 0;
        for (int64_t k = chunk; k < chunk_end && x->wide_indices; k++) {
            invalid += (uint64_t)indices64[k] >= bound;
            unsorted += indices64[k] <= indices64[k - 1];
        }
        for (int64_t k = chunk; k < chunk_end && !x->wide_indices; k++) {
            invalid += (uint32_t)indices32[k] >= (uint32_t)bound;
            unsorted += indices32[k] <= indices32[k - 1];
        }
        *invalid_count += invalid;
        *unsorted_count += unsorted;
    }
    for (int64_t slice = range.first + 1; slice < range.end; slice++) {
        const int64_t k = converter->start[slice];
        if (k > first && k < converter->start[slice + 1])
            *unsorted_count -= get_index(x, k) <= get_index(x, k - 1);
    }
}

/* Also sets `is_sorted`. */
static oddsfit_status check_indices(sparse_converter *converter)
{
    const oddsfit_sparse *x = converter->x;
    const int part_count = converter->part_count;
    int64_t invalid_count = 0, unsorted_count = 0;
#pragma omp parallel for num_threads(of_get_team_size(part_count))                                 \
    reduction(+ : invalid_count, unsorted_count)
    for (int part = 0; part < part_count; part++)
        scan_indices(converter, of_get_range(converter->major_count, part, part_count),
                     &invalid_count, &unsorted_count);
    converter->is_sorted = unsorted_count == 0;
    if (invalid_count == 0) return ODDSFIT_OK;
    int64_t entry = converter->start[0];
    while ((uint64_t)get_index(x, entry) < (uint64_t)converter->minor_count) entry++;
    return OF_FAIL(converter->task->error, ODDSFIT_BAD_DATA,
                   "the sparse matrix is damaged: entry %" PRId64 " has the index %" PRId64
                   ", but there are %" PRId64 " %s",
                   entry, get_index(x, entry), converter->minor_count,
                   x->by_columns ? "rows" : "columns");
}

static sparse_buffer allocate_buffer(const sparse_converter *converter, int64_t row_count)
{
    of_pool *pool = converter->pool;
    const bool is_float32 = converter->x->type == ODDSFIT_FLOAT32;
    const int64_t entry_count = count_entries(converter);
    return (sparse_buffer){
        .start = OF_NEW(pool, int64_t, row_count + 2),
        .index = of_allocate_bulk(pool, entry_count * (int64_t)sizeof(int32_t)),
        .value = of_allocate_bulk(pool, entry_count * of_get_element_size(is_float32)),
        .is_float32 = is_float32};
}

/* One pass of a counting sort by row, for the entries in `rows`. The counting pass counts row r in
 * start[r + 2]. The writing pass uses start[r + 1] as its cursor, which ends as the start of row
 * r + 1. */
static void transpose_rows(const sparse_converter *converter, const sparse_buffer *buffer,
                           of_range rows, bool is_writing)
{
    const of_sparse_block values = view_values(converter->x);
    for (int64_t column = 0; column < converter->major_count; column++) {
        for (int64_t entry = converter->start[column]; entry < converter->start[column + 1];
             entry++) {
            const int64_t row = get_index(converter->x, entry);
            if (row < rows.first || row >= rows.end) continue;
            const int64_t position = buffer->start[row + 2 - is_writing]++;
            if (!is_writing) continue;
            buffer->index[position] = (int32_t)column;
            set_value(buffer, position, of_get_sparse_value(&values, entry));
        }
    }
}

/* Each thread reads all indices, and handles only its own range of rows. */
static void transpose_matrix(const sparse_converter *converter, const sparse_buffer *buffer)
{
    const int64_t row_count = converter->minor_count;
    const int part_count = converter->part_count;
    for (int pass = 0; pass < 2; pass++) {
#pragma omp parallel for num_threads(of_get_team_size(part_count))
        for (int part = 0; part < part_count; part++)
            transpose_rows(converter, buffer, of_get_range(row_count, part, part_count), pass == 1);
        for (int64_t row = 0; row < row_count && pass == 0; row++)
            buffer->start[row + 2] += buffer->start[row + 1];
    }
}

/* Returns the indices in 32 bits, or null if the allocation fails. */
static const int32_t *convert_indices(const sparse_converter *converter)
{
    if (!converter->x->wide_indices) return converter->x->indices;
    const int64_t end = converter->start[converter->major_count];
    int32_t *index = of_allocate_bulk(converter->pool, end * (int64_t)sizeof *index);
    if (!index) return nullptr;
#pragma omp parallel for num_threads(of_get_team_size(converter->part_count))
    for (int64_t entry = converter->start[0]; entry < end; entry++)
        index[entry] = (int32_t)((const int64_t *)converter->x->indices)[entry];
    return index;
}

/* Returns whether any row has two entries in one column. */
static bool has_duplicates(const sparse_converter *converter, const of_sparse_block *x,
                           int64_t row_count, int64_t column_count)
{
    const int part_count = converter->part_count;
    int64_t *last_entries = OF_NEW(converter->pool, int64_t, (part_count * column_count));
    if (!last_entries) return false;
    bool is_found = false;
#pragma omp parallel for num_threads(of_get_team_size(part_count)) reduction(| : is_found)
    for (int part = 0; part < part_count; part++) {
        const of_range rows = of_get_range(row_count, part, part_count);
        int64_t *last_entry = last_entries + part * column_count; /* plus 1, for each column */
        for (int64_t i = rows.first; i < rows.end; i++) {
            for (int64_t first = x->start[i], end = x->start[i + 1], k = first; k < end; k++) {
                is_found |= last_entry[x->index[k]] > first;
                last_entry[x->index[k]] = k + 1;
            }
        }
    }
    of_free_allocation(converter->pool, last_entries);
    return is_found;
}

/* Writes `x` to `buffer` with duplicate entries summed. `x` may be a view of `buffer`. */
static void sum_duplicates(of_pool *pool, of_sparse_block x, int64_t row_count,
                           int64_t column_count, const sparse_buffer *buffer)
{
    const of_sparse_block sums = view_buffer(buffer);
    int64_t *last_entry = OF_NEW(pool, int64_t, column_count); /* plus 1, in `buffer` */
    if (pool->has_failed) return;
    for (int64_t i = 0, entry = x.start[0], count = 0; i < row_count; i++) {
        for (const int64_t row_start = count; entry < x.start[i + 1]; entry++) {
            const int32_t column = x.index[entry];
            double value = of_get_sparse_value(&x, entry);
            if (last_entry[column] > row_start)
                value += of_get_sparse_value(&sums, last_entry[column] - 1);
            else
                last_entry[column] = ++count;
            buffer->index[last_entry[column] - 1] = column;
            set_value(buffer, last_entry[column] - 1, value);
        }
        buffer->start[i + 1] = count;
    }
    of_free_allocation(pool, last_entry);
}

oddsfit_status of_convert_to_sparse_rows(const oddsfit_matrix *x, const of_task *task,
                                         of_pool *pool, of_sparse_block *out)
{
    const oddsfit_sparse *sparse = x->values;
    if (!sparse || !sparse->starts ||
        (sparse->length > 0 && (!sparse->values || !sparse->indices)) ||
        (sparse->type != ODDSFIT_FLOAT64 && sparse->type != ODDSFIT_FLOAT32))
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "a sparse x needs starts, indices and values of float64 or float32");
    if (x->columns > INT32_MAX ||
        (x->rows > INT32_MAX && sparse->by_columns && !sparse->wide_indices))
        return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                       "the sparse matrix is too large for 32-bit indices");
    sparse_converter converter = {.x = sparse,
                                  .task = task,
                                  .pool = pool,
                                  .major_count = sparse->by_columns ? x->columns : x->rows,
                                  .minor_count = sparse->by_columns ? x->rows : x->columns};
    OF_TRY(read_starts(&converter));
    OF_TRY(check_indices(&converter));
    sparse_buffer buffer = {};
    if (sparse->by_columns) {
        buffer = allocate_buffer(&converter, x->rows);
        if (!pool->has_failed) transpose_matrix(&converter, &buffer);
        *out = view_buffer(&buffer);
    } else {
        *out = view_values(sparse);
        out->start = converter.start;
        out->index = convert_indices(&converter);
    }
    if (!pool->has_failed && out->index && !converter.is_sorted &&
        has_duplicates(&converter, out, x->rows, x->columns)) {
        if (!buffer.start) buffer = allocate_buffer(&converter, x->rows);
        sum_duplicates(pool, *out, x->rows, x->columns, &buffer);
        *out = view_buffer(&buffer);
    }
    return pool->has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}
