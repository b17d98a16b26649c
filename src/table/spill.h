/* Storage of batches in a file. Each column of each batch is packed in the narrowest encoding that
 * is lossless. */
#ifndef OF_TABLE_SPILL_H
#define OF_TABLE_SPILL_H

#include "io/stream.h"

#include <stdatomic.h>

typedef struct of_spill {
    int descriptor;
    const char *path;        /* of a shard, which owns the file; nullptr for a temporary file */
    _Atomic uint64_t digest; /* of a shard's batches, as they were first written */
    _Atomic int64_t size;
    /* The errno of a failed read or write, or 0. A failed read yields zeros. */
    atomic_int error_number;
} of_spill;

/* Reports errno as an I/O error on the spill file. */
[[nodiscard]] oddsfit_status of_fail_spill_file(const of_spill *spill, oddsfit_error *error);

/* Returns an upper bound on the packed size of a batch, in bytes. */
static inline int64_t of_get_max_packed_size(int64_t row_count, int64_t column_count)
{
    return (row_count + 1) * (column_count + 1) * 8;
}

/* The next three functions take a `buffer` for the packed batch. Threads may call them concurrently
 * on different batches. */

/* Appends `batch` to the file, and makes it refer to the file instead of to its memory. */
void of_spill_batch(of_spill *spill, of_batch *batch, int64_t column_count, char *buffer);
/* Reads a spilled batch into `buffer`, and sets *copy to a batch that unpacks from there. */
void of_load_batch(const of_batch *batch, char *buffer, of_batch *copy);
/* Removes the rows whose flag is not 0 from the file. `buffer` comes from of_load_batch. */
void of_drop_packed_rows(of_batch *batch, int64_t column_count, char *buffer, const uint8_t *flags);

/* Reserves space in the file for an additional column of codes. */
of_packed_column of_allocate_packed_codes(const of_batch *batch);
/* Overwrites a range of rows of a packed column of codes. */
void of_store_codes(const of_batch *batch, of_packed_column column, int64_t first_row,
                    int64_t row_count, const int32_t *codes);

/* Appends a column of doubles, one for each row of the batch, to the file. */
of_packed_column of_append_numbers(const of_batch *batch, const double *numbers);

/* Decode a range of rows of a packed column, from the loaded bytes or else from the file. */
void of_unpack_numbers(const of_batch *batch, of_packed_column column, int64_t first_row,
                       int64_t row_count, double *numbers);
void of_unpack_codes(const of_batch *batch, of_packed_column column, int64_t first_row,
                     int64_t row_count, int32_t *codes);

/* Returns a range of rows of a numeric column: a pointer into the batch if that is in memory, and
 * otherwise `scratch`, into which the rows are unpacked. */
static inline const double *of_get_batch_numbers(const of_batch *batch, int64_t column,
                                                 int64_t first_row, int64_t row_count,
                                                 double *scratch)
{
    if (!batch->spill) return batch->columns[column].numbers + first_row;
    of_unpack_numbers(batch, batch->columns[column].packed, first_row, row_count, scratch);
    return scratch;
}

/* As of_get_batch_numbers, for a column of labels. */
static inline const int32_t *of_get_batch_codes(const of_batch *batch, int64_t column,
                                                int64_t first_row, int64_t row_count,
                                                int32_t *scratch)
{
    if (!batch->spill) return batch->columns[column].codes + first_row;
    of_unpack_codes(batch, batch->columns[column].packed, first_row, row_count, scratch);
    return scratch;
}

/* Returns the line or row number in the source at which `row` of the batch starts. */
static inline int64_t of_get_row_line(const of_batch *batch, int64_t row)
{
    int32_t line_offset = batch->spill ? 0 : batch->line_offsets[row];
    if (batch->spill) of_unpack_codes(batch, batch->packed_line_offsets, row, 1, &line_offset);
    return batch->first_line + line_offset;
}

#endif
