/* The interface of every reader of tabular data: a stream of typed batches of selected columns.
 *
 * A field is a column of the source, and a column is a field that the caller has requested. A label
 * is a text value, and its code is its index in a dictionary. */
#ifndef OF_IO_STREAM_H
#define OF_IO_STREAM_H

#include "base/dictionary.h"
#include "base/task.h"
#include "io/column_format.h"
#include "io/reader_settings.h"

/* A request to read one field as a column. */
typedef struct {
    int64_t field;
    bool as_labels;            /* otherwise as numbers */
    bool prefers_value_labels; /* use value labels even if only some codes of the field have one */
    bool is_verbatim;          /* no text counts as a missing value */
    bool has_numeric_levels;   /* the model's levels are numbers: codes or numeric value labels */
    bool is_arithmetic;        /* the formula or the model needs the values as numbers */
    const char *const *levels; /* the levels of the model's factor, when reading new data */
    int64_t level_count;
    const of_column_format *format; /* of the training data, or nullptr */
} of_column_request;

/* The location and encoding of one column of a batch in a spill file. Each value is an integer of
 * `width` bytes divided by 10^decimal_digits, or a float or double if `decimal_digits` is -1. */
typedef struct {
    int64_t offset;
    int8_t width, decimal_digits;
} of_packed_column;

/* One column of a batch. A missing number is NaN, and the code of a missing label is -1. */
typedef struct {
    union {
        struct { /* one of the two is nullptr */
            double *numbers;
            int32_t *codes;
        };
        of_packed_column packed; /* if the batch has been spilled */
    };
    int32_t missing_count;
    bool has_infinity;
} of_batch_column;

/* Consecutive rows, stored by column. */
typedef struct {
    int64_t row_count;
    int64_t first_line;
    int32_t *line_offsets; /* by row: the line on which the row starts, minus `first_line` */
    of_batch_column *columns;
    int64_t column_capacity; /* in a table */

    /* The remaining fields describe a batch that has been spilled to disk. */
    struct of_spill *spill;
    of_packed_column packed_line_offsets; /* they start the batch's block in the file */
    int64_t packed_size;                  /* of that block, which excludes columns added later */
    const char *loaded_bytes;             /* a copy of the block, or nullptr */
} of_batch;

/* The row and the leading text of a cell, for error messages and format inference. */
typedef struct {
    bool is_set;
    int64_t row;
    char text[48];
} of_cell_excerpt;

/* A batch as a stream returns it. Its codes refer to dictionaries that are local to the batch. */
typedef struct {
    of_batch batch;
    of_dictionary *labels; /* by column */
    /* By column: the first cell of a numeric column that is not a number. It reads as missing. */
    of_cell_excerpt *non_numeric_cells;
} of_parsed_batch;

/* The type of a field, as far as the source declares it. */
typedef enum {
    OF_UNTYPED, /* a field of delimited text, which may contain numbers or labels */
    OF_NUMERIC,
    OF_LOGICAL, /* labels, or 0 and 1 in arithmetic */
    OF_TEXT,
    OF_CATEGORIES /* labels whose order the source defines */
} of_column_type;

/* A file ("-" is standard input), or an Arrow stream if `path` is nullptr. */
typedef struct {
    const char *path;
    struct ArrowArrayStream *arrow;
} of_input_location;

typedef struct of_stream of_stream;
struct of_stream {
    const char *name;          /* of the source, for messages */
    const char *location_unit; /* "line" or "row", for messages */
    int64_t field_count;
    const char *const *field_names;
    const of_column_type *types; /* by field; nullptr if all fields are OF_UNTYPED */
    bool has_decimal_commas;     /* then numeric labels may have decimal commas too */
    of_reader_settings settings; /* set by of_open_stream */

    /* Selects the columns, in ascending order of field, and moves to the first row. A field may
     * have a second request, which has `is_verbatim`. An OF_TEXT field is always requested as
     * labels. */
    oddsfit_status (*select_columns)(of_stream *stream, const of_column_request *requests,
                                     int64_t column_count);
    /* Reads the next batches, which are valid until the next call. *batch_count is 0 at the end. */
    oddsfit_status (*read_batches)(of_stream *stream, const of_parsed_batch **batches,
                                   int64_t *batch_count);
    /* Frees the stream and closes its input. */
    void (*close_stream)(of_stream *stream);
    /* Optional. Appends a clause and "; " for each property of the format that was inferred. */
    void (*describe_format)(const of_stream *stream, of_text *description);
    /* Optional. Sets the strings of `format` that the rows read so far determine for `field`. */
    void (*get_column_format)(const of_stream *stream, int64_t field, of_column_format *format);

    /* Set by a rewindable stream that parsed earlier batches in the wrong format. The caller must
     * discard them and call `select_columns` again. */
    bool needs_restart;
};

/* Reports the inferred format and `extra_clause` (or nullptr) to the progress callback, after the
 * last batch. Sets *description to that text in `pool`, unless there is nothing to report. */
[[nodiscard]] oddsfit_status of_report_inferred_format(const of_stream *stream,
                                                       const char *extra_clause,
                                                       const of_task *task, of_pool *pool,
                                                       const char **description);

static inline of_column_type of_get_field_type(const of_stream *stream, int64_t field)
{
    return stream->types ? stream->types[field] : OF_UNTYPED;
}

/* Returns a stream that has field names but no operations, for finding the columns a model uses. */
static inline of_stream of_make_schema_stream(const char *const *names, int64_t count)
{
    return (of_stream){
        .name = "the data", .location_unit = "row", .field_count = count, .field_names = names};
}

#endif
