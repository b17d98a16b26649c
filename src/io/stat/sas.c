/* The deleted rows of a .sas7bdat file. SAS deletes rows in place, and ReadStat 1.1.8 either
 * returns them or rejects the file.
 *
 * An uncompressed page flags its deleted rows in a bitmap, and the value handlers skip those rows.
 * A compressed row is a subheader whose pointer has a skip bit, and patches hide it from ReadStat.
 * The layout is that of https://github.com/FredHutch/sas7bdat-specification. */
#include "io/stat/layout.h"

#include <inttypes.h>

constexpr int HAS_BITMAP = 0x80;
constexpr int DATA_PAGE = 0x100;
constexpr int MIXED_PAGE = 0x200;
constexpr int PAGE_TYPE_MASK = 0xf00;
constexpr int INDEX_PAGE_MASK = 0x9000;
/* The bits of a subheader pointer's compression byte. */
constexpr int SKIPPED = 1;
constexpr int COMPRESSED = 4;
constexpr int64_t ROW_SIZE_SIGNATURE = 0xf7f7f7f7;
constexpr int64_t MIN_PAGE_SIZE = 1024;
constexpr int64_t MAX_PAGE_SIZE = 1 << 24;

typedef struct {
    of_stat_file *file;
    int64_t word_size; /* 4 or 8 */
    int64_t header_size, page_size, page_count;
    uint8_t *page;
    int64_t page_offset;

    /* From the row size subheader. Its row count includes the deleted rows. */
    int64_t row_length, row_count, row_count_offset, deleted_count;

    /* Counts over the pages so far. */
    int64_t uncompressed_count, flagged_count, deleted_compressed_count, skipped_count;
} page_scanner;

static int64_t get_page_integer(const page_scanner *scanner, int64_t offset, int64_t width)
{
    return of_decode_integer(scanner->file, scanner->page + offset, width);
}

static oddsfit_status reject_page(const page_scanner *scanner)
{
    return of_reject_truncated_file(scanner->file, "the contents of a page exceed the page size");
}

/* Reads the byte order, the word size and the page geometry, and checks them against the file size.
 */
static oddsfit_status read_file_header(page_scanner *scanner)
{
    of_stat_file *file = scanner->file;
    uint8_t header[224];
    OF_TRY(of_read_stat_bytes(file, 0, sizeof header, header));
    file->is_big_endian = header[37] == 0;
    scanner->word_size = header[32] == 0x33 ? 8 : 4;
    const uint8_t *sizes = header + (header[35] == 0x33 ? 200 : 196);
    scanner->header_size = of_decode_integer(file, sizes, 4);
    scanner->page_size = of_decode_integer(file, sizes + 4, 4);
    scanner->page_count = of_decode_integer(file, sizes + 8, scanner->word_size);
    if (scanner->page_size < MIN_PAGE_SIZE || scanner->page_size > MAX_PAGE_SIZE ||
        scanner->page_count > (of_get_stat_size(file) - scanner->header_size) / scanner->page_size)
        return of_reject_truncated_file(file, "it has fewer pages than its header declares");
    return of_check_single_file(file,
                                scanner->header_size + scanner->page_count * scanner->page_size);
}

/* Reads the row length and the row counts if the subheader at `offset` is the row size subheader.
 */
static void read_row_size(page_scanner *scanner, int64_t offset, int64_t length)
{
    const int64_t word_size = scanner->word_size;
    if (length < 8 * word_size || offset > scanner->page_size - length ||
        (get_page_integer(scanner, offset, 4) != ROW_SIZE_SIGNATURE &&
         get_page_integer(scanner, offset + word_size - 4, 4) != ROW_SIZE_SIGNATURE))
        return;
    scanner->row_length = get_page_integer(scanner, offset + 5 * word_size, word_size);
    scanner->row_count = get_page_integer(scanner, offset + 6 * word_size, word_size);
    scanner->deleted_count = get_page_integer(scanner, offset + 7 * word_size, word_size);
    scanner->row_count_offset = scanner->page_offset + offset + 6 * word_size;
}

/* Inspects one subheader pointer, which is an offset, a length and a compression byte. */
static oddsfit_status inspect_pointer(page_scanner *scanner, int64_t pointer_offset)
{
    const int64_t word_size = scanner->word_size, byte_offset = pointer_offset + 2 * word_size;
    const int64_t offset = get_page_integer(scanner, pointer_offset, word_size),
                  length = get_page_integer(scanner, pointer_offset + word_size, word_size);
    const uint8_t compression = scanner->page[byte_offset];
    if (compression == 0 && !scanner->row_count_offset) read_row_size(scanner, offset, length);
    scanner->skipped_count += compression == SKIPPED;
    if (compression == (SKIPPED | COMPRESSED)) {
        scanner->deleted_compressed_count++;
        of_add_patch(scanner->file, scanner->page_offset + byte_offset, 1, SKIPPED);
    }
    if (length == 0 || !(compression & ~(SKIPPED | COMPRESSED))) return ODDSFIT_OK;
    return OF_FAIL(scanner->file->input->task->error, ODDSFIT_BAD_DATA,
                   "cannot read %s: it has rows that SAS moved when it updated them in place "
                   "(compression type %d); rewrite it in SAS with 'data new; set old; run;'",
                   scanner->file->input->name, compression);
}

/* Reads the page's bitmap of deleted rows. It follows the rows after a gap, and its most
 * significant bit is the first row. */
static oddsfit_status read_bitmap(page_scanner *scanner, int64_t rows_offset, int64_t row_count)
{
    of_stat_file *file = scanner->file;
    const int64_t gap_length =
                      get_page_integer(scanner, 3 * scanner->word_size, scanner->word_size),
                  bitmap_offset = rows_offset + gap_length +
                                  row_count * of_min(scanner->row_length, MAX_PAGE_SIZE);
    if (bitmap_offset + of_ceil_div(row_count, 8) > scanner->page_size) return reject_page(scanner);
    file->is_deleted = of_grow_array(file->input->pool, file->is_deleted, &file->deleted_flag_count,
                                     scanner->uncompressed_count + row_count, sizeof(bool));
    if (file->input->pool->has_failed) return of_fail_no_memory(file->input->task->error);
    for (int64_t row = 0; row < row_count; row++) {
        const bool is_deleted = scanner->page[bitmap_offset + row / 8] >> (7 - row % 8) & 1;
        file->is_deleted[scanner->uncompressed_count + row] = is_deleted;
        scanner->flagged_count += is_deleted;
    }
    return ODDSFIT_OK;
}

/* Records the deleted rows of the current page. */
static oddsfit_status inspect_page(page_scanner *scanner)
{
    const int64_t header_end = 4 * scanner->word_size + 8, pointer_size = 3 * scanner->word_size;
    const int64_t flags = get_page_integer(scanner, header_end - 8, 2),
                  type = flags & PAGE_TYPE_MASK,
                  block_count = get_page_integer(scanner, header_end - 6, 2);
    if (type != DATA_PAGE && (flags & INDEX_PAGE_MASK)) return ODDSFIT_OK;
    const int64_t pointer_count =
                      type == DATA_PAGE ? 0 : get_page_integer(scanner, header_end - 4, 2),
                  pointers_end = header_end + pointer_count * pointer_size;
    if (pointers_end > scanner->page_size) return reject_page(scanner);
    for (int64_t offset = header_end; offset < pointers_end; offset += pointer_size)
        OF_TRY(inspect_pointer(scanner, offset));
    if (type != DATA_PAGE && type != MIXED_PAGE) return ODDSFIT_OK;
    const int64_t row_count = of_max(0, block_count - pointer_count);
    if (flags & HAS_BITMAP) OF_TRY(read_bitmap(scanner, of_round_up(pointers_end, 8), row_count));
    scanner->uncompressed_count += row_count;
    return ODDSFIT_OK;
}

/* ReadStat does not count skipped subheaders, so the row count that it expects must exclude them. A
 * compressed file stores a row uncompressed if that is shorter; deleting it sets only SKIPPED. */
static oddsfit_status patch_row_count(const page_scanner *scanner)
{
    of_stat_file *file = scanner->file;
    const int64_t hidden_count = scanner->deleted_count - scanner->flagged_count,
                  max_hidden_count = scanner->deleted_compressed_count +
                                     (scanner->uncompressed_count ? 0 : scanner->skipped_count);
    if (hidden_count < scanner->deleted_compressed_count || hidden_count > max_hidden_count)
        return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                       "cannot read %s: it declares %" PRId64 " deleted rows but marks %" PRId64
                       "; rewrite it in SAS with 'data new; set old; run;'",
                       file->input->name, scanner->deleted_count,
                       scanner->flagged_count + scanner->deleted_compressed_count);
    if (hidden_count > 0)
        of_add_patch(file, scanner->row_count_offset, scanner->word_size,
                     scanner->row_count - hidden_count);
    of_sort_patches(file);
    return ODDSFIT_OK;
}

oddsfit_status of_inspect_sas_pages(of_stat_file *file)
{
    page_scanner scanner = {.file = file};
    OF_TRY(read_file_header(&scanner));
    scanner.page = OF_NEW(file->input->pool, uint8_t, scanner.page_size);
    if (!scanner.page) return of_fail_no_memory(file->input->task->error);
    for (int64_t page_index = 0; page_index < scanner.page_count; page_index++) {
        scanner.page_offset = scanner.header_size + page_index * scanner.page_size;
        OF_TRY(of_read_stat_bytes(file, scanner.page_offset, scanner.page_size, scanner.page));
        OF_TRY(inspect_page(&scanner));
        OF_TRY(of_check_cancellation(file->input->task));
    }
    of_free_allocation(file->input->pool, scanner.page);
    return patch_row_count(&scanner);
}
