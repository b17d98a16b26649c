/* Validation of the cases of an SPSS system file. If the header's case count is -1, ReadStat reads
 * no uncompressed cases, and accepts compressed cases that end anywhere. The layout is that of the
 * GNU PSPP Developers Guide, "System File Format". */
#include "io/stat/layout.h"

#include <inttypes.h>

constexpr int64_t CASE_COUNT_OFFSET = 80;
constexpr int64_t HEADER_SIZE = 176;
constexpr int64_t VARIABLE_RECORD_TYPE = 2;
constexpr int64_t CELL_SIZE = 8;
constexpr int64_t BUFFER_SIZE = 32 << 10;
constexpr int PADDING_OPCODE = 0;
constexpr int END_OPCODE = 252;
constexpr int LITERAL_OPCODE = 253;

/* The size of the data section, as measured from its contents. */
typedef struct {
    int64_t cell_count;
    int64_t end_offset;
    bool has_partial_block;
} data_extent;

/* Each 8-byte cell of a case has a variable record. A label and up to 3 missing values follow it;
 * their count is negative for a range. */
static oddsfit_status count_cells_per_case(const of_stat_file *file, int64_t *cell_count)
{
    for (int64_t offset = HEADER_SIZE;; ++*cell_count) {
        int64_t record_type = 0, has_label = 0, missing_count = 0, label_length = 0;
        OF_TRY(of_read_stat_integer(file, offset, 4, &record_type));
        if (record_type != VARIABLE_RECORD_TYPE) return ODDSFIT_OK;
        OF_TRY(of_read_stat_integer(file, offset + 8, 4, &has_label));
        OF_TRY(of_read_stat_integer(file, offset + 12, 4, &missing_count));
        if (has_label) OF_TRY(of_read_stat_integer(file, offset + 32, 4, &label_length));
        offset += 32 + (has_label ? 4 + of_round_up(label_length, 4) : 0) +
                  CELL_SIZE * of_min(missing_count, (1LL << 32) - missing_count);
    }
}

/* Counts the cells of bytecode-compressed data. A block is 8 opcodes, followed by one 8-byte cell
 * for each LITERAL_OPCODE. */
static oddsfit_status measure_bytecode(const of_stat_file *file, data_extent *extent)
{
    const int64_t size = of_get_stat_size(file);
    uint8_t buffer[BUFFER_SIZE];
    int64_t offset = of_get_parser_offset(file), buffer_start = 0, buffer_end = 0;
    bool has_ended = false;
    while (!has_ended && offset + CELL_SIZE <= size) {
        if (offset + CELL_SIZE > buffer_end) {
            buffer_start = offset, buffer_end = of_min(size, offset + BUFFER_SIZE);
            OF_TRY(of_read_stat_bytes(file, offset, buffer_end - offset, buffer));
        }
        const uint8_t *opcodes = buffer + (offset - buffer_start);
        offset += CELL_SIZE;
        for (int k = 0; k < CELL_SIZE && !(has_ended = opcodes[k] == END_OPCODE); k++) {
            extent->cell_count += opcodes[k] != PADDING_OPCODE;
            offset += opcodes[k] == LITERAL_OPCODE ? CELL_SIZE : 0;
        }
    }
    extent->end_offset = offset;
    extent->has_partial_block = has_ended ? offset > size : offset != size;
    return ODDSFIT_OK;
}

/* ReadStat validates the zlib blocks against their trailer, which ends the file. */
static oddsfit_status check_zlib_end(const of_stat_file *file)
{
    int64_t trailer_offset = 0, trailer_length = 0;
    OF_TRY(of_read_stat_integer(file, of_get_parser_offset(file) + 8, 8, &trailer_offset));
    OF_TRY(of_read_stat_integer(file, of_get_parser_offset(file) + 16, 8, &trailer_length));
    return of_check_single_file(file, trailer_offset + trailer_length);
}

static oddsfit_status reject_extra_cases(const of_stat_file *file, int64_t declared_count)
{
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "cannot read %s: data follows the %" PRId64
                   " cases that its header declares, so it is damaged or is a concatenation of "
                   "several data sets; save it again as one data set",
                   file->input->name, declared_count);
}

oddsfit_status of_inspect_spss_cases(of_stat_file *file, const readstat_metadata_t *metadata)
{
    if (metadata->compression == READSTAT_COMPRESS_BINARY) return check_zlib_end(file);
    const int64_t size = of_get_stat_size(file), data_size = size - of_get_parser_offset(file);
    int64_t cells_per_case = 0;
    OF_TRY(count_cells_per_case(file, &cells_per_case));
    if (cells_per_case == 0) return of_reject_truncated_file(file, "it has no variable records");
    data_extent extent = {};
    if (metadata->compression == READSTAT_COMPRESS_ROWS)
        OF_TRY(measure_bytecode(file, &extent));
    else
        extent = (data_extent){data_size / CELL_SIZE, size, data_size % CELL_SIZE != 0};
    OF_TRY(of_check_single_file(file, extent.end_offset));
    const int64_t case_count = extent.cell_count / cells_per_case;
    if (metadata->row_count >= 0)
        return case_count > metadata->row_count ? reject_extra_cases(file, metadata->row_count)
                                                : ODDSFIT_OK;
    if (extent.has_partial_block || extent.cell_count % cells_per_case)
        return of_reject_truncated_file(file, "it ends inside a case");
    if (case_count > INT32_MAX)
        return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                       "%s has over 2 billion cases, which is the limit; save it as CSV",
                       file->input->name);
    of_add_patch(file, CASE_COUNT_OFFSET, 4, case_count);
    return ODDSFIT_OK;
}
