/* Saves a file atomically. */
#ifndef OF_REPORT_ATOMIC_FILE_H
#define OF_REPORT_ATOMIC_FILE_H

#include "base/base.h"

typedef struct {
    /* Passes the file's bytes to `write`, and returns ODDSFIT_IO if that fails. */
    oddsfit_status (*write_contents)(const void *context, oddsfit_write_fn *write,
                                     void *write_context, oddsfit_error *error);
    const void *context;
    const char *action; // for error messages, as in "cannot ACTION PATH"
} of_file_contents;

/* Afterwards, `path` holds either its previous contents or all of `contents`. A pipe or a device
 * cannot be replaced, and is written directly. */
[[nodiscard]] oddsfit_status of_save_atomically(const char *path, of_file_contents contents,
                                                oddsfit_error *error);

#endif
