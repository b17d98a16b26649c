/* Complete reads and writes on file descriptors, and unlinked temporary files. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for O_TMPFILE */
#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int64_t of_read_fully(int descriptor, char *buffer, int64_t byte_count, int64_t offset)
{
    int64_t total_count = 0;
    while (total_count < byte_count) {
        const size_t remaining_count = (size_t)(byte_count - total_count);
        const ssize_t read_count =
            offset < 0
                ? read(descriptor, buffer + total_count, remaining_count)
                : pread(descriptor, buffer + total_count, remaining_count, offset + total_count);
        if (read_count == 0) break;
        if (read_count < 0 && errno != EINTR) return -1;
        if (read_count > 0) total_count += read_count;
    }
    return total_count;
}

bool of_write_fully(int descriptor, const char *bytes, int64_t byte_count)
{
    for (int64_t total_count = 0; total_count < byte_count;) {
        const ssize_t written_count =
            write(descriptor, bytes + total_count, (size_t)(byte_count - total_count));
        if (written_count < 0 && errno != EINTR) return false;
        total_count += of_max(written_count, 0);
    }
    return true;
}

bool of_write_at(int descriptor, const char *bytes, int64_t byte_count, int64_t offset)
{
    for (int64_t total_count = 0; total_count < byte_count;) {
        const ssize_t written_count =
            pwrite(descriptor, bytes + total_count, (size_t)(byte_count - total_count),
                   offset + total_count);
        if (written_count < 0 && errno != EINTR) return false;
        total_count += of_max(written_count, 0);
    }
    return true;
}

/* Prefers /var/tmp to /tmp, which is often a tmpfs and so uses memory. */
static const char *get_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory         ? directory
           : access("/var/tmp", W_OK) == 0 ? "/var/tmp"
                                           : "/tmp";
}

oddsfit_status of_fail_temporary_file(oddsfit_error *error)
{
    return OF_FAIL_IO(error, "keep the data in a temporary file in", get_temporary_directory(),
                      "set TMPDIR to a writable directory with enough free space");
}

oddsfit_status of_open_temporary_file(int *descriptor, oddsfit_error *error)
{
    *descriptor = open(get_temporary_directory(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (*descriptor >= 0) return ODDSFIT_OK;
    char path[PATH_MAX]; /* some file systems, such as NFS, lack O_TMPFILE */
    snprintf(path, sizeof path, "%s/oddsfit-XXXXXX", get_temporary_directory());
    if ((*descriptor = mkostemp(path, O_CLOEXEC)) < 0) return of_fail_temporary_file(error);
    unlink(path);
    return ODDSFIT_OK;
}
