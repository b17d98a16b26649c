/* A table: the batches of a stream, stored in memory or in a spill file, with one dictionary for
 * each column of labels. */
#ifndef OF_TABLE_TABLE_H
#define OF_TABLE_TABLE_H

#include "table/spill.h"

/* The maximum row count of an of_table_chunk. */
constexpr int OF_CHUNK_ROWS = 256;

typedef struct {
    const char *name;
    of_column_type type;
    bool has_labels;      /* otherwise numbers */
    of_dictionary labels; /* the use counts count the rows that are in the table */
    int64_t missing_count;
    /* The first cell that is not a number. Its `row` is a line number of the source. In a column of
     * labels, it is the cell because of which the column was read again as labels. */
    of_cell_excerpt non_numeric_cell;
} of_table_column;

/* The dictionaries point to `pool`, so a table must not be moved. */
typedef struct {
    of_pool pool;
    of_pool cell_pool; /* the slabs in which the batches' values are stored */
    const of_task *task;

    /* Copied from the stream. */
    const char *name, *location_unit;
    bool has_decimal_commas;
    of_reader_settings reader_settings;

    int64_t row_count, column_count, batch_count;
    of_table_column *columns;
    of_batch *batches;
    int64_t column_capacity, batch_capacity;

    /* A bump allocator for the values. */
    char *slab; /* the start of the free part of the newest slab */
    int64_t slab_free_size, slab_size, allocated_size;
    bool reuses_slab; /* each read overwrites the values of the previous one */

    bool may_spill;          /* set by the caller before the first read */
    int64_t memory_budget;   /* 0 until the table is large enough to need one */
    of_spill *spill;         /* if not nullptr, it has every batch */
    int64_t max_packed_size; /* over the spilled batches */

    struct of_reduction *reduction; /* set for the table of a shard, or of the shards' solver */
    int64_t saved_column_count;     /* in a shard: includes the columns that earlier calls added */
} of_table;

/* Initialises an empty table for the columns that are selected in `stream`. Call of_free_table even
 * if this fails. */
[[nodiscard]] oddsfit_status of_init_table(of_table *table, const of_stream *stream,
                                           const of_column_request *requests, int64_t column_count,
                                           const of_task *task);
/* Appends the stream's next batches, and sets *has_more to false at the end of the stream. */
[[nodiscard]] oddsfit_status of_read_table_batches(of_table *table, of_stream *stream,
                                                   bool *has_more);

/* As of_init_table, for a table that is {} or has been used. It retains the slab, so that a stream
 * can be processed in constant memory with one reset before each read. */
[[nodiscard]] oddsfit_status of_reset_table(of_table *table, const of_stream *stream,
                                            const of_column_request *requests, int64_t column_count,
                                            const of_task *task);

void of_free_table(of_table *table);

/* Fails if any read or write of the table's spill file has failed. */
[[nodiscard]] oddsfit_status of_check_spill_file(const of_table *table);
/* Returns the bytes that one additional copy of a part of the data may take, or 0 for no limit. */
int64_t of_get_copy_memory_budget(const of_table *table);

/* An iterator over the rows of a table, in chunks that lie within one batch. Initialise it with
 * {.table = table}. */
typedef struct {
    const of_table *table;
    const of_batch *batch;
    int64_t first_row, row_count; /* in `batch` */
    int64_t table_row;            /* the index in the table of `first_row` */
} of_table_chunk;

/* Advances to the first or next chunk. Returns false at the end of the table. */
bool of_advance_chunk(of_table_chunk *chunk);

/* Appends a column of labels, whose codes the caller sets with of_set_chunk_codes. */
[[nodiscard]] oddsfit_status of_add_label_column(of_table *table, const char *name);
void of_set_chunk_codes(const of_table_chunk *chunk, int64_t column, const int32_t *codes);
/* Makes each cell of `column` missing if is_missing[its code] is true. */
void of_set_labels_missing(of_table *table, int64_t column, const bool *is_missing);

/* Makes a column of labels numeric. values[code] is the number of each label; NaN is missing. */
[[nodiscard]] oddsfit_status of_replace_labels_with_numbers(of_table *table, int64_t column,
                                                            const double *values);

/* Sets flags[row] to `flag` for each row of the table in which `column` is missing. */
void of_flag_missing_rows(const of_table *table, int64_t column, uint8_t flag, uint8_t *flags);
/* Removes the rows whose flag is not 0, and updates the use counts of the labels. */
[[nodiscard]] oddsfit_status of_drop_flagged_rows(of_table *table, const uint8_t *flags);

/* Sets an error message that starts with the table's name and, unless it is -1, with `line`. */
void of_set_table_error_message(const of_table *table, int64_t line, const char *format, ...)
    OF_PRINTF(3);
#define OF_FAIL_AT(...) (of_set_table_error_message(__VA_ARGS__), ODDSFIT_BAD_DATA)

/* Returns the line of the first row with the label `code`, or -1 if only other shards have one. */
int64_t of_find_label_line(const of_table *table, int64_t column, int32_t code);

#endif
