/* Parses a chunk of complete lines of delimited text into a batch. Each thread parses its own
 * chunks.
 *
 * The fast path parses runs of plain numbers under a known decimal mark. Any other cell of a
 * numeric column takes the slow path, of_parse_cell, and yields evidence of the column's format. */
#ifndef OF_IO_CSV_CHUNK_H
#define OF_IO_CSV_CHUNK_H

#include "io/batch_buffer.h"
#include "io/cell_parser.h"
#include "io/csv/fields.h"

/* A decimal mark that occurs in no number, so that the fast path accepts only integers. */
constexpr char OF_INTEGERS_ONLY_MARK = '\x02';

/* How the parser processes one field of each row. */
typedef struct {
    enum { OF_SKIP_FIELD, OF_READ_NUMBER, OF_READ_LABEL, OF_EXPECT_EMPTY } kind;
    char decimal_mark;      /* for the fast path; 0 disables it */
    int64_t column;         /* the index of the field's request */
    int64_t run_length;     /* consecutive fields from this one with the same kind and mark */
    bool has_verbatim_copy; /* the next column also receives the field's text */
} of_field_action;

/* The parser's instructions, which all chunks of a window share. */
typedef struct {
    int64_t field_count, column_count;
    const of_column_request *requests;
    of_field_action *actions;         /* by field */
    of_cell_formats *allowed_formats; /* by column */
    const char *const *missing_values;
    int years_from;
    char separator, line_break;
    bool keeps_empty_rows; /* a row of empty fields counts if it has all its separators */
    bool *is_na_a_level;   /* by column: an unquoted NA is a label, not a missing value */
} of_csv_plan;

/* What the cells of one column that took the slow path show about its format. */
typedef struct {
    of_cell_formats formats; /* in which all of them are valid */
    int64_t cell_count;
    bool has_formatted_cell;        /* some cell is not a plain number */
    of_cell_excerpt ambiguous_cell; /* the first cell whose value depends on the format */
} of_format_evidence;

typedef enum {
    OF_CSV_OK,
    OF_CSV_UNCLOSED_QUOTE, /* which may only mean that the chunk was split inside a field */
    OF_CSV_TEXT_AFTER_QUOTE,
    OF_CSV_WRONG_FIELD_COUNT,
    OF_CSV_INVALID_UTF8,
    OF_CSV_NO_MEMORY
} of_csv_status;

/* Initialise it with {}. If the requests change, free buffer.pool and initialise it again. */
typedef struct {
    of_batch_buffer buffer;
    const char *start, *end; /* set by the caller */

    of_csv_status status;
    const char *parsed_end; /* after the last complete row */
    int64_t line_count;     /* before `parsed_end` */
    int64_t error_field;    /* the invalid field, or the count for OF_CSV_WRONG_FIELD_COUNT */

    of_format_evidence *evidence; /* by column */
    of_text unescaped;            /* a scratch buffer */
} of_csv_chunk;

/* Parses the rows in [chunk->start, chunk->end) into chunk->buffer, up to the first error. */
void of_parse_csv_chunk(of_csv_chunk *chunk, const of_csv_plan *plan);

#endif
