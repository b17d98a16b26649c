/* The state of the reader of delimited text, which header.c and reader.c share. */
#ifndef OF_IO_CSV_STATE_H
#define OF_IO_CSV_STATE_H

#include "io/csv/format_inference.h"
#include "io/input.h"

/* The first window is small, so that columns of text are detected before much has been parsed. */
constexpr int OF_CSV_FIRST_WINDOW_SIZE = 64 << 10;
constexpr int OF_CSV_MAX_ROW_SIZE = 64 << 20;

typedef struct {
    of_stream base;
    const of_task *task;
    of_pool *pool;
    of_input *input;
    of_csv_dialect dialect;
    of_csv_plan plan;
    of_format_inference *inferences; /* by field */
    bool is_rewindable;
    bool quotes_text;  /* the header starts with a quote, or the first rows have a quoted NA */
    char separator[2]; /* as a string */
    int64_t data_offset, data_line; /* of the first row after the header */
    int64_t offset, line;           /* of the next row */
    int max_chunk_count;
    of_csv_chunk *chunks;
    of_parsed_batch *batches;
} of_csv_reader;

/* Infers the dialect, and sets the field names and the location of the first row. */
[[nodiscard]] oddsfit_status of_read_csv_header(of_csv_reader *reader);
/* Fills the window to `length` bytes, and sets *end after its last complete line. At the end of the
 * file it appends a line break if there is none. */
[[nodiscard]] oddsfit_status of_fill_csv_window(of_csv_reader *reader, int64_t length,
                                                const char **end);
/* Quadruples *length for a row that exceeds the window. Fails at OF_CSV_MAX_ROW_SIZE. */
[[nodiscard]] oddsfit_status of_grow_csv_window(const of_csv_reader *reader, int64_t *length);
/* Reports `status` as an error on `line`. `field` is as of_csv_chunk.error_field. */
[[nodiscard]] oddsfit_status of_fail_csv_syntax(of_csv_reader *reader, of_csv_status status,
                                                int64_t line, int64_t field);

#endif
