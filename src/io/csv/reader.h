/* The reader of delimited text, such as CSV and TSV. */
#ifndef OF_IO_CSV_READER_H
#define OF_IO_CSV_READER_H

#include "io/input.h"
#include "io/stream.h"

/* Infers the dialect and reads the header. With `is_rewindable`, `input` must be seekable. If
 * *stream is set on return, it owns `input` and input->pool, even after a failure. */
[[nodiscard]] oddsfit_status of_open_csv_stream(of_input *input, bool is_rewindable,
                                                of_stream **stream);

#endif
