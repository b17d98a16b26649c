/* Opens a data source with the reader for its format. A file's signature identifies its format. */
#ifndef OF_IO_FILE_FORMATS_H
#define OF_IO_FILE_FORMATS_H

#include "io/input.h"
#include "io/stream.h"

/* Opens a stream, with a copy of `settings`. With `is_rewindable`, which a fit needs, untyped data
 * allows a second `select_columns`; typed data never needs one. *stream must be nullptr on entry.
 * If it is set on return, the caller closes it, even after a failure. */
[[nodiscard]] oddsfit_status of_open_stream(of_input_location location,
                                            const of_reader_settings *settings, bool is_rewindable,
                                            const of_task *task, of_stream **stream);

/* Opens `path` for a text format other than delimited text, which `description` names in messages.
 * *is_text is false if the file has a binary format. Call of_close_input even if this fails. */
[[nodiscard]] oddsfit_status of_open_text_input(of_input *input, const char *path,
                                                const char *description,
                                                const of_reader_settings *settings,
                                                const of_task *task, of_pool *pool, bool *is_text);

#endif
