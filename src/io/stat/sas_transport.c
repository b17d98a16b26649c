/* Validation of a SAS transport file. ReadStat parses all bytes after the first member's header as
 * that member's rows, and discards an incomplete last row. */
#include "io/stat/layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t RECORD_SIZE = 80;
constexpr int64_t COUNT_OFFSET = 48;
constexpr int64_t COUNT_WIDTH = 15;

/* Fails if a second member header starts at a record boundary. The pattern is the common prefix of
 * MEMBER (version 5) and MEMBV8. */
static oddsfit_status check_single_member(const of_stat_file *file, int64_t data_offset)
{
    int64_t member_offset = data_offset - 1;
    do
        OF_TRY(of_find_stat_bytes(file, member_offset + 1, "HEADER RECORD*******MEMB",
                                  &member_offset));
    while (member_offset >= 0 && member_offset % RECORD_SIZE != 0);
    if (member_offset < 0) return ODDSFIT_OK;
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "cannot read %s: it has several members (data sets), and the second starts at "
                   "byte %" PRId64 "; export the member to use as a file of its own",
                   file->input->name, member_offset);
}

/* A version 8 header may have a row count. It is 0 or blank if the writer omits it. */
static oddsfit_status check_row_count(const of_stat_file *file, int64_t data_offset,
                                      int64_t row_count)
{
    char header[RECORD_SIZE];
    OF_TRY(of_read_stat_bytes(file, data_offset - RECORD_SIZE, RECORD_SIZE, header));
    header[COUNT_OFFSET + COUNT_WIDTH] = '\0';
    const int64_t declared_count = strtoll(header + COUNT_OFFSET, nullptr, 10);
    if (!strstr(header, "OBSV8") || declared_count <= row_count) return ODDSFIT_OK;
    const char *reason =
        of_format_string(file->input->pool, "it declares %" PRId64 " rows but ends after %" PRId64,
                         declared_count, row_count);
    return reason ? of_reject_truncated_file(file, reason)
                  : of_fail_no_memory(file->input->task->error);
}

oddsfit_status of_check_transport_rows(const of_stat_file *file)
{
    const int64_t size = of_get_stat_size(file), data_offset = of_get_parser_offset(file);
    if (size % RECORD_SIZE) return of_reject_truncated_file(file, "it ends inside a record");
    OF_TRY(check_single_member(file, data_offset));
    if (file->row_length == 0) return ODDSFIT_OK;
    /* Only the spaces that fill the last record may follow the last row. */
    const int64_t padding_length = (size - data_offset) % file->row_length;
    char padding[RECORD_SIZE] = {};
    if (padding_length < RECORD_SIZE)
        OF_TRY(of_read_stat_bytes(file, size - padding_length, padding_length, padding));
    if ((int64_t)strspn(padding, " ") < padding_length)
        return of_reject_truncated_file(file, "it ends inside a row");
    return check_row_count(file, data_offset, (size - data_offset) / file->row_length);
}
