/* Buffered reading of files and pipes, with parallel reads of regular files. */
#include "io/input.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int64_t SPOOL_WINDOW_SIZE = 1 << 20;
constexpr int64_t MIN_BYTES_PER_THREAD = 256 << 10;
constexpr size_t MAX_NAME_LENGTH = 160;

oddsfit_status of_report_input_progress(const of_input *input)
{
    while (input->decoder) input = &input->decoder->source;
    const double fraction = input->size > 0 ? (double)input->offset / (double)input->size : NAN;
    return of_report_progress(input->task,
                              (oddsfit_progress){.stage = ODDSFIT_READING, .fraction = fraction});
}

static oddsfit_status copy_remaining_bytes(of_input *input, int spool_descriptor)
{
    do {
        OF_TRY(of_fill_input(input, SPOOL_WINDOW_SIZE));
        if (!of_write_at(spool_descriptor, input->bytes, input->length, input->offset))
            return of_fail_temporary_file(input->task->error);
        of_seek_input(input, input->offset + input->length);
        OF_TRY(of_report_input_progress(input));
    } while (!input->is_at_end);
    return ODDSFIT_OK;
}

oddsfit_status of_spool_input(of_input *input)
{
    if (input->size >= 0) return ODDSFIT_OK;
    const int64_t start = input->offset;
    int spool_descriptor = -1;
    OF_TRY(of_open_temporary_file(&spool_descriptor, input->task->error));
    const oddsfit_status status = copy_remaining_bytes(input, spool_descriptor);
    of_close_input(input);
    input->decoder = nullptr;
    input->descriptor = spool_descriptor;
    input->size = input->offset;
    of_seek_input(input, start);
    return status;
}

oddsfit_status of_open_input(of_input *input, const char *path, const of_reader_settings *settings,
                             const of_task *task, of_pool *pool)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    const size_t length = strlen(path);
    *input = (of_input){.task = task, .pool = pool, .settings = *settings, .size = -1};
    input->name = length > MAX_NAME_LENGTH
                      ? of_format_string(pool, "...%s", path + length - MAX_NAME_LENGTH)
                  : is_stdin ? "standard input"
                             : path;
    input->descriptor = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file_status;
    if (input->descriptor < 0 || fstat(input->descriptor, &file_status) != 0)
        return OF_FAIL_IO(task->error, "open", path, "check the path");
    if (!input->name) return of_fail_no_memory(task->error);
    if (S_ISREG(file_status.st_mode) && file_status.st_size > 0) {
        input->size = file_status.st_size;
        input->offset = of_min(input->size, of_max(0, lseek(input->descriptor, 0, SEEK_CUR)));
    }
    return of_fill_input(input, OF_INITIAL_WINDOW_SIZE);
}

void of_close_input(const of_input *input)
{
    if (input->decoder) {
        input->decoder->close_decoder(input->decoder);
        of_close_input(&input->decoder->source);
    }
    if (input->descriptor >= 0) close(input->descriptor);
}

/* Ensures capacity for a window of `length` bytes and its padding. Returns false if the allocation
 * fails. */
static bool reserve_window(of_input *input, int64_t length)
{
    if (length <= input->capacity && input->bytes) return true;
    char *bytes = of_allocate_bulk(input->pool, length + OF_DECODER_MAX_OVERRUN + OF_INPUT_PADDING);
    if (!bytes) return false;
    if (input->bytes) memcpy(bytes, input->bytes, (size_t)input->length);
    of_free_allocation(input->pool, input->bytes);
    input->bytes = bytes;
    input->capacity = length;
    return true;
}

/* Reads `byte_count` bytes after the window, and returns the number read, or -1 with errno set.
 * Copying from the page cache takes a significant fraction of the reading time, so it is divided
 * among the threads. */
static int64_t read_in_parallel(const of_input *input, int64_t byte_count)
{
    const int part_count = of_count_task_parts(input->task, byte_count, MIN_BYTES_PER_THREAD);
    int64_t total_count = 0;
    int error_number = 0;
#pragma omp parallel for num_threads(of_get_team_size(part_count)) reduction(+ : total_count)      \
    reduction(max : error_number)
    for (int part = 0; part < part_count; part++) {
        const int64_t part_start = input->length + byte_count * part / part_count,
                      part_end = input->length + byte_count * (part + 1) / part_count;
        const int64_t read_count = of_read_fully(input->descriptor, input->bytes + part_start,
                                                 part_end - part_start, input->offset + part_start);
        if (read_count < 0) error_number = errno;
        total_count += read_count;
    }
    errno = error_number;
    return error_number ? -1 : total_count;
}

oddsfit_status of_fill_input(of_input *input, int64_t length)
{
    const bool is_sequential = input->size < 0;
    if (input->is_at_end || length <= input->length) return ODDSFIT_OK;
    if (!is_sequential) length = of_min(length, input->size - input->offset);
    if (!reserve_window(input, length)) return of_fail_no_memory(input->task->error);
    const int64_t requested_count = length - input->length;
    int64_t read_count = 0;
    if (input->decoder)
        OF_TRY(input->decoder->decode_bytes(input->decoder, input->bytes + input->length,
                                            requested_count, &read_count));
    else
        read_count = is_sequential ? of_read_fully(input->descriptor, input->bytes + input->length,
                                                   requested_count, -1)
                                   : read_in_parallel(input, requested_count);
    if (read_count < 0)
        return OF_FAIL_IO(input->task->error, "read", input->name, "give the path of a data file");
    if (!is_sequential && read_count < requested_count)
        return OF_FAIL(input->task->error, ODDSFIT_IO,
                       "%s shrank while it was being read; wait until it is written", input->name);
    input->length += read_count;
    input->is_at_end =
        is_sequential ? read_count < requested_count : input->offset + input->length == input->size;
    memset(input->bytes + input->length, 0, OF_INPUT_PADDING);
    return ODDSFIT_OK;
}

void of_seek_input(of_input *input, int64_t offset)
{
    const int64_t skipped_length = offset - input->offset;
    input->offset = offset;
    if (skipped_length < 0 || skipped_length > input->length) {
        input->length = 0;
        input->is_at_end = false;
        return;
    }
    input->length -= skipped_length;
    if (skipped_length > 0)
        memmove(input->bytes, input->bytes + skipped_length, (size_t)input->length);
}
