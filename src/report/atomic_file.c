/* Saves a file atomically, by writing a temporary file in its directory and renaming that. */
#include "report/atomic_file.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_TEMPORARY_NAME_ATTEMPTS = 1000;

typedef struct {
    const char *path;
    of_file_contents contents;
    oddsfit_error *error;
} save_request;

static oddsfit_status fail_save(const save_request *request)
{
    return OF_FAIL_IO(request->error, request->contents.action, request->path,
                      "choose a file in a writable directory with sufficient free space");
}

static bool write_to_descriptor(const char *bytes, size_t length, void *descriptor)
{
    return of_write_fully(*(int *)descriptor, bytes, (int64_t)length);
}

static oddsfit_status write_and_close(const save_request *request, int descriptor, bool needs_sync)
{
    oddsfit_status status = request->contents.write_contents(
        request->contents.context, write_to_descriptor, &descriptor, request->error);
    if (status == ODDSFIT_IO || (status == ODDSFIT_OK && needs_sync && fsync(descriptor) != 0))
        status = fail_save(request);
    if (close(descriptor) != 0 && status == ODDSFIT_OK) status = fail_save(request);
    return status;
}

/* `existing` describes the file to replace, or is null for a new file. The replacement keeps that
 * file's permissions, and symbolic links to it remain valid. */
static oddsfit_status replace_file(const save_request *request, const struct stat *existing)
{
    char resolved_path[PATH_MAX], temporary_path[PATH_MAX + 64];
    const char *target_path =
        existing && realpath(request->path, resolved_path) ? resolved_path : request->path;
    int descriptor = -1;
    for (int attempt = 0; attempt < MAX_TEMPORARY_NAME_ATTEMPTS; attempt++) {
        snprintf(temporary_path, sizeof temporary_path, "%s.%ld-%d.tmp", target_path,
                 (long)getpid(), attempt);
        descriptor =
            open(temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existing ? 0600 : 0666);
        if (descriptor >= 0 || errno != EEXIST) break;
    }
    if (descriptor < 0) return fail_save(request);
    if (existing) fchmod(descriptor, existing->st_mode & 0777);
    oddsfit_status status = write_and_close(request, descriptor, /* needs_sync */ true);
    if (status == ODDSFIT_OK && rename(temporary_path, target_path) != 0)
        status = fail_save(request);
    if (status != ODDSFIT_OK) unlink(temporary_path);
    return status;
}

oddsfit_status of_save_atomically(const char *path, of_file_contents contents, oddsfit_error *error)
{
    const save_request request = {path, contents, error};
    struct stat existing;
    if (stat(path, &existing) != 0) return replace_file(&request, nullptr);
    if (S_ISREG(existing.st_mode))
        return access(path, W_OK) == 0 ? replace_file(&request, &existing) : fail_save(&request);
    const int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return fail_save(&request);
    return write_and_close(&request, descriptor, /* needs_sync */ false);
}
