/* Infers the format of each numeric column of delimited text incrementally, from the evidence of
 * successive chunks. */
#ifndef OF_IO_CSV_FORMAT_INFERENCE_H
#define OF_IO_CSV_FORMAT_INFERENCE_H

#include "io/csv/chunk.h"
#include "io/csv/dialect.h"

typedef struct {
    of_cell_formats allowed_formats;    /* consistent with the settings and all cells so far */
    of_cell_formats recorded_notations; /* of the training data; they resolve an ambiguity */
    bool may_switch_mark;    /* the decimal mark is only a default, which a cell may contradict */
    bool uses_slow_path;     /* for every cell, until the next chunk is accepted */
    bool has_emitted_values; /* a batch with a value of this column has been returned */
    bool has_formatted_cell, has_non_numeric_cell;
    /* Set while the format is ambiguous. Its `row` is a line number of the file. */
    of_cell_excerpt ambiguous_cell;
} of_format_inference;

/* Returns the initial state of every column. */
of_format_inference of_start_format_inference(const of_csv_dialect *dialect,
                                              const of_reader_settings *settings);

/* Uses the `format` of the training data as a default. `separator` is that of the present file, or
 * nullptr if the file has one column. */
void of_apply_recorded_format(of_format_inference *inference, const of_column_format *format,
                              const char *separator);
/* Sets the notation and the unit of `format`, as far as the emitted values determine them. */
void of_get_inferred_format(const of_format_inference *inference, of_column_format *format);

/* Returns the value for of_field_action.decimal_mark. */
char of_get_fast_path_mark(const of_format_inference *inference);

/* What the reader must do after a chunk, in ascending order of precedence. */
typedef enum {
    OF_ACCEPT_CHUNK,
    OF_REPARSE_CHUNK,  /* the chunk may have been parsed in a format that is now excluded */
    OF_LOOK_AHEAD,     /* a value is ambiguous, and later rows must determine the format */
    OF_RESTART_STREAM, /* values that were already emitted are wrong */
} of_recovery_action;

/* Narrows the allowed formats by the evidence for `column` in `chunk`, which starts at `line`. */
of_recovery_action of_apply_format_evidence(of_format_inference *inference,
                                            const of_csv_chunk *chunk, int64_t column,
                                            int64_t line);

/* Resolves a format that is still ambiguous at the end of the file, or fails. In a
 * semicolon-separated file it uses `other_marks`, the decimal marks that other columns require, and
 * otherwise the recorded notation. */
[[nodiscard]] oddsfit_status of_resolve_ambiguous_format(of_format_inference *inference,
                                                         of_cell_formats other_marks,
                                                         char separator, const of_stream *stream,
                                                         int64_t field, oddsfit_error *error);

/* Appends the dialect and the columns' formats, as of_stream.describe_format does. `inferences` is
 * indexed by field. */
void of_describe_csv_format(const of_csv_dialect *dialect, const of_format_inference *inferences,
                            const of_csv_plan *plan, const of_stream *stream, of_text *description);

#endif
