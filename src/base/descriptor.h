/* I/O on file descriptors that resumes after partial transfers and EINTR, and temporary files. */
#ifndef OF_BASE_DESCRIPTOR_H
#define OF_BASE_DESCRIPTOR_H

#include "base/base.h"

/* Reads `byte_count` bytes at `offset`, or at the current position if `offset` is negative. Returns
 * the number read, which is smaller only at the end of the file, or -1 with errno set. */
int64_t of_read_fully(int descriptor, char *buffer, int64_t byte_count, int64_t offset);
/* Write all bytes, at the current position or at `offset`. They return false with errno set. */
bool of_write_fully(int descriptor, const char *bytes, int64_t byte_count);
bool of_write_at(int descriptor, const char *bytes, int64_t byte_count, int64_t offset);

/* Opens an unlinked file in TMPDIR, which therefore disappears however the process ends. */
[[nodiscard]] oddsfit_status of_open_temporary_file(int *descriptor, oddsfit_error *error);
/* Reports errno as a failure to write a temporary file. */
[[nodiscard]] oddsfit_status of_fail_temporary_file(oddsfit_error *error);

#endif
