/* The reader of Arrow C streams. */
#ifndef OF_IO_ARROW_READER_H
#define OF_IO_ARROW_READER_H

#include "io/stream.h"

/* Opens a stream whose rows are numbered from 0. It cannot rewind, which typed data never requires.
 * It borrows `source`. If *stream is set on return, the caller closes it, even after a failure. */
[[nodiscard]] oddsfit_status of_open_arrow_stream(struct ArrowArrayStream *source,
                                                  const char *const *missing_values,
                                                  const of_task *task, of_stream **stream);

#endif
