/* The byte layout of a Stata, SPSS or SAS file, where ReadStat 1.1.8 misreads it or does not
 * validate it. All offsets are relative to the start of the file. */
#ifndef OF_IO_STAT_LAYOUT_H
#define OF_IO_STAT_LAYOUT_H

#include "io/stat/file.h"

/* Returns the size of the file in bytes. */
static inline int64_t of_get_stat_size(const of_stat_file *file)
{
    return file->input->size - file->start_offset;
}

/* Returns the offset of ReadStat's next read. */
static inline int64_t of_get_parser_offset(const of_stat_file *file)
{
    return file->position - file->start_offset;
}

/* Reads without moving ReadStat's position. Fails if the range is outside the file. */
[[nodiscard]] oddsfit_status of_read_stat_bytes(const of_stat_file *file, int64_t offset,
                                                int64_t count, void *bytes);
/* Decodes an unsigned integer of `width` bytes in the file's byte order. The result is at most
 * INT64_MAX / 4, so a sum of a few results cannot overflow. */
int64_t of_decode_integer(const of_stat_file *file, const void *bytes, int64_t width);
/* Reads and decodes the integer of `width` bytes at `offset`. */
[[nodiscard]] oddsfit_status of_read_stat_integer(const of_stat_file *file, int64_t offset,
                                                  int64_t width, int64_t *value);
/* Sets *found_offset to the first occurrence of `pattern` at or after `offset`, or to -1. */
[[nodiscard]] oddsfit_status of_find_stat_bytes(const of_stat_file *file, int64_t offset,
                                                const char *pattern, int64_t *found_offset);

/* Makes ReadStat read `value`, as an integer of `width` bytes, at `offset`. */
void of_add_patch(of_stat_file *file, int64_t offset, int64_t width, int64_t value);
/* Must follow the last of_add_patch. */
void of_sort_patches(of_stat_file *file);
/* Applies the patches to `count` bytes that were read at `offset`. */
void of_apply_patches(const of_stat_file *file, int64_t offset, int64_t count, char *bytes);

/* Fails with the message "cannot read FILE: <reason>; it may be truncated or damaged". */
[[nodiscard]] oddsfit_status of_reject_truncated_file(const of_stat_file *file, const char *reason);
/* Fails if the signature of a second file occurs at or after `offset`. */
[[nodiscard]] oddsfit_status of_check_single_file(const of_stat_file *file, int64_t offset);

/* sas.c: finds the deleted rows of a .sas7bdat file. It runs before ReadStat. */
[[nodiscard]] oddsfit_status of_inspect_sas_pages(of_stat_file *file);

/* sas_transport.c: validates the rows of a transport file. It runs after the schema pass. */
[[nodiscard]] oddsfit_status of_check_transport_rows(const of_stat_file *file);

/* spss.c: validates the cases of a .sav file. It runs in ReadStat's metadata handler. */
[[nodiscard]] oddsfit_status of_inspect_spss_cases(of_stat_file *file,
                                                   const readstat_metadata_t *metadata);

/* stata.c: indexes the strLs of a .dta file. It runs in ReadStat's metadata handler. */
[[nodiscard]] oddsfit_status of_index_strls(of_stat_file *file,
                                            const readstat_metadata_t *metadata);
/* Sets *text to the UTF-8 value of the strL column `field` in the row that ReadStat is parsing. The
 * text is valid until the next call. */
[[nodiscard]] oddsfit_status of_read_strl(of_stat_file *file, int64_t field, const char **text);
/* Frees the strL index's converter, if there is one. */
void of_close_strls(const of_stat_file *file);
/* Validates the value label section. It runs after the schema pass. */
[[nodiscard]] oddsfit_status of_check_stata_end(const of_stat_file *file);

#endif
