/* Direct reads of a Stata, SPSS or SAS file, and the byte patches that ReadStat reads instead of
 * the file's bytes. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for memmem */
#include "io/stat/layout.h"

#include "base/descriptor.h"

#include <stdlib.h>
#include <string.h>

constexpr int64_t SEARCH_BUFFER_SIZE = 32 << 10;

oddsfit_status of_reject_truncated_file(const of_stat_file *file, const char *reason)
{
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "cannot read %s: %s; it may be truncated or damaged, so copy or save it again",
                   file->input->name, reason);
}

oddsfit_status of_read_stat_bytes(const of_stat_file *file, int64_t offset, int64_t count,
                                  void *bytes)
{
    const of_input *input = file->input;
    const int64_t read_count =
        offset < 0 || offset > of_get_stat_size(file) - count
            ? 0
            : of_read_fully(input->descriptor, bytes, count, file->start_offset + offset);
    if (read_count < 0)
        return OF_FAIL_IO(input->task->error, "read", input->name, "check the file and its disk");
    return read_count == count
               ? ODDSFIT_OK
               : of_reject_truncated_file(file, "it ends before the data that it declares");
}

int64_t of_decode_integer(const of_stat_file *file, const void *bytes, int64_t width)
{
    uint64_t value = 0;
    for (int64_t k = 0; k < width; k++)
        value = value << 8 | ((const uint8_t *)bytes)[file->is_big_endian ? k : width - 1 - k];
    return value < INT64_MAX / 4 ? (int64_t)value : INT64_MAX / 4;
}

oddsfit_status of_read_stat_integer(const of_stat_file *file, int64_t offset, int64_t width,
                                    int64_t *value)
{
    uint8_t bytes[8] = {};
    OF_TRY(of_read_stat_bytes(file, offset, width, bytes));
    *value = of_decode_integer(file, bytes, width);
    return ODDSFIT_OK;
}

oddsfit_status of_find_stat_bytes(const of_stat_file *file, int64_t offset, const char *pattern,
                                  int64_t *found_offset)
{
    const int64_t length = (int64_t)strlen(pattern), size = of_get_stat_size(file);
    char bytes[SEARCH_BUFFER_SIZE];
    for (*found_offset = -1; *found_offset < 0 && offset + length <= size;
         offset += SEARCH_BUFFER_SIZE - length + 1) {
        const int64_t count = of_min(SEARCH_BUFFER_SIZE, size - offset);
        OF_TRY(of_read_stat_bytes(file, offset, count, bytes));
        const char *match = memmem(bytes, (size_t)count, pattern, (size_t)length);
        if (match) *found_offset = offset + (match - bytes);
    }
    return ODDSFIT_OK;
}

oddsfit_status of_check_single_file(const of_stat_file *file, int64_t offset)
{
    static const char *const signatures[] = {[OF_STATA] = "<stata_dta>",
                                             [OF_SPSS] = "@(#) ",
                                             [OF_SPSS_PORTABLE] = "SPSS PORT FILE",
                                             [OF_SAS] = "\xc2\xea\x81\x60\xb3\x14\x11\xcf"};
    int64_t found_offset = -1;
    OF_TRY(of_find_stat_bytes(file, offset, signatures[file->format], &found_offset));
    if (found_offset < 0) return ODDSFIT_OK;
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "cannot read %s: it is a concatenation of several data sets, which the format "
                   "does not allow; append their rows in the program that wrote them, and save one "
                   "data set",
                   file->input->name);
}

void of_add_patch(of_stat_file *file, int64_t offset, int64_t width, int64_t value)
{
    of_pool *pool = file->input->pool;
    file->patches = of_grow_array(pool, file->patches, &file->patch_capacity,
                                  file->patch_count + width, sizeof *file->patches);
    for (int64_t k = 0; k < width && !pool->has_failed; k++)
        file->patches[file->patch_count++] = (of_byte_patch){
            offset + k, (char)(value >> 8 * (file->is_big_endian ? width - 1 - k : k))};
}

static int compare_patches(const void *left, const void *right)
{
    const of_byte_patch *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void of_sort_patches(of_stat_file *file)
{
    if (file->patch_count > 0)
        qsort(file->patches, (size_t)file->patch_count, sizeof *file->patches, compare_patches);
}

void of_apply_patches(const of_stat_file *file, int64_t offset, int64_t count, char *bytes)
{
    int64_t first = 0;
    for (int64_t end = file->patch_count; first < end;) {
        const int64_t middle = (first + end) / 2;
        if (file->patches[middle].offset < offset)
            first = middle + 1;
        else
            end = middle;
    }
    for (int64_t k = first; k < file->patch_count && file->patches[k].offset < offset + count; k++)
        bytes[file->patches[k].offset - offset] = file->patches[k].value;
}
