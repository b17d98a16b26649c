/* The strLs and the end of a .dta file. The layout is that of Stata's "help dta".
 *
 * ReadStat 1.1.8 fails on a binary strL, does not convert the encoding of strLs, and returns a
 * missing value for one that is unsorted or in format 119. A patch therefore hides the <strls>
 * section from ReadStat, and this file reads a strL when a selected column refers to it. */
#include "io/stat/layout.h"

#include "base/unicode.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

constexpr int FIRST_TAGGED_VERSION = 117;
constexpr int64_t TYPES_MAP_INDEX = 2;
constexpr int64_t STRLS_MAP_INDEX = 10;
constexpr int MAX_FIXED_STRING_TYPE = 2045;
constexpr int STRL_TYPE = 32768;
constexpr int DOUBLE_TYPE = 65526;
constexpr int BYTE_TYPE = 65530;

/* A strL's key is the variable and the observation in which it first occurs. */
typedef struct {
    int64_t observation, variable;
    int64_t offset, length;
} strl_entry;

struct of_strl_index {
    strl_entry *entries; /* sorted by key */
    int64_t count, capacity;
    int64_t row_length;
    iconv_t converter;
    bool has_converter;
    of_text raw_text, converted_text;
};

static int compare_keys(const void *left, const void *right)
{
    const strl_entry *a = left, *b = right;
    const int64_t difference = a->observation != b->observation ? a->observation - b->observation
                                                                : a->variable - b->variable;
    return (difference > 0) - (difference < 0);
}

/* Sets *offset to the byte after the opening tag of a section. The parser is at <map>. */
static oddsfit_status find_section(const of_stat_file *file, int64_t map_index, const char *tag,
                                   int64_t *offset)
{
    const int64_t map_offset = of_get_parser_offset(file) + (int64_t)strlen("<map>");
    OF_TRY(of_read_stat_integer(file, map_offset + 8 * map_index, 8, offset));
    *offset += (int64_t)strlen(tag);
    return ODDSFIT_OK;
}

/* Computes the row length and the offset of each strL column from the variable types. */
static oddsfit_status locate_strl_columns(of_stat_file *file, int64_t variable_count)
{
    static const int64_t numeric_widths[] = {8, 4, 4, 2, 1}; /* from DOUBLE_TYPE */
    int64_t types_offset = 0;
    OF_TRY(find_section(file, TYPES_MAP_INDEX, "<variable_types>", &types_offset));
    file->strl_offsets = OF_NEW(file->input->pool, int64_t, variable_count);
    if (!file->strl_offsets) return of_fail_no_memory(file->input->task->error);
    for (int64_t field = 0; field < variable_count; field++) {
        int64_t type = 0;
        OF_TRY(of_read_stat_integer(file, types_offset + 2 * field, 2, &type));
        file->strl_offsets[field] = type == STRL_TYPE ? file->strls->row_length : -1;
        file->strls->row_length += type <= MAX_FIXED_STRING_TYPE ? type
                                   : type >= DOUBLE_TYPE && type <= BYTE_TYPE
                                       ? numeric_widths[type - DOUBLE_TYPE]
                                       : 8;
    }
    return ODDSFIT_OK;
}

/* Indexes the <strls> section. An entry is "GSO", the variable, the observation, a type byte, the
 * length and the contents. */
static oddsfit_status read_entries(of_stat_file *file, int64_t offset)
{
    struct of_strl_index *index = file->strls;
    const int64_t observation_width = file->version == FIRST_TAGGED_VERSION ? 4 : 8,
                  header_size = 12 + observation_width;
    for (char header[20];;) {
        OF_TRY(of_read_stat_bytes(file, offset, header_size, header));
        if (memcmp(header, "</strls>", 8) == 0) return ODDSFIT_OK;
        if (memcmp(header, "GSO", 3) != 0)
            return of_reject_truncated_file(file, "its <strls> section is malformed");
        index->entries = of_grow_array(file->input->pool, index->entries, &index->capacity,
                                       index->count + 1, sizeof *index->entries);
        if (file->input->pool->has_failed) return of_fail_no_memory(file->input->task->error);
        const int64_t length = of_decode_integer(file, header + header_size - 4, 4);
        index->entries[index->count++] =
            (strl_entry){.observation = of_decode_integer(file, header + 7, observation_width),
                         .variable = of_decode_integer(file, header + 3, 4),
                         .offset = offset + header_size,
                         .length = length};
        offset += header_size + length;
    }
}

oddsfit_status of_index_strls(of_stat_file *file, const readstat_metadata_t *metadata)
{
    if (file->version < FIRST_TAGGED_VERSION) return ODDSFIT_OK;
    of_pool *pool = file->input->pool;
    struct of_strl_index *index = file->strls = OF_NEW(pool, struct of_strl_index, 1);
    if (!index) return of_fail_no_memory(file->input->task->error);
    index->raw_text.pool = index->converted_text.pool = pool;
    int64_t strls_offset = 0;
    OF_TRY(locate_strl_columns(file, metadata->var_count));
    OF_TRY(find_section(file, STRLS_MAP_INDEX, "<strls>", &strls_offset));
    OF_TRY(read_entries(file, strls_offset));
    if (index->count == 0) return ODDSFIT_OK;
    qsort(index->entries, (size_t)index->count, sizeof *index->entries, compare_keys);
    for (int64_t k = 0; k < 8; k++) of_add_patch(file, strls_offset + k, 1, "</strls>"[k]);

    /* These are ReadStat's encodings for fixed-width text, and it has validated the option. */
    const char *encoding = file->input->settings.encoding;
    if (!encoding) encoding = file->version == FIRST_TAGGED_VERSION ? "WINDOWS-1252" : "UTF-8";
    index->converter = iconv_open("UTF-8", encoding);
    index->has_converter = (intptr_t)index->converter != -1;
    return index->has_converter ? ODDSFIT_OK : of_fail_no_memory(file->input->task->error);
}

void of_close_strls(const of_stat_file *file)
{
    if (file->strls && file->strls->has_converter) iconv_close(file->strls->converter);
}

/* Reads a strL and converts it to UTF-8. As ReadStat does for fixed-width text, it removes trailing
 * spaces and a partial last character. */
static oddsfit_status convert_entry(const of_stat_file *file, const strl_entry *entry,
                                    int64_t field, const char **text)
{
    struct of_strl_index *index = file->strls;
    if (!of_reserve_text(&index->raw_text, entry->length) ||
        !of_reserve_text(&index->converted_text, 4 * entry->length))
        return of_fail_no_memory(file->input->task->error);
    char *source = index->raw_text.bytes, *target = index->converted_text.bytes;
    OF_TRY(of_read_stat_bytes(file, entry->offset, entry->length, source));
    size_t source_length = (size_t)entry->length, target_length = 4 * source_length;
    if (source_length > 0 && source[source_length - 1] == '\0') source_length--;
    while (source_length > 0 && source[source_length - 1] == ' ') source_length--;
    const bool is_converted =
        iconv(index->converter, &source, &source_length, &target, &target_length) != (size_t)-1 ||
        errno == EINVAL;
    *target = '\0';
    *text = index->converted_text.bytes;
    if (is_converted && of_is_valid_utf8(*text, target - *text)) return ODDSFIT_OK;
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "%s: '%.80s' has a strL that is binary or in another encoding; leave the column "
                   "out, or name the encoding, as in " OF_CITE_VALUE(encoding, "windows-1252"),
                   file->input->name, file->names[field]);
}

oddsfit_status of_read_strl(of_stat_file *file, int64_t field, const char **text)
{
    const struct of_strl_index *index = file->strls;
    /* ReadStat has read the row in one call, so the input's window still has it. */
    const char *cell = file->input->bytes + (file->position - file->input->offset) -
                       index->row_length + file->strl_offsets[field];
    const int64_t variable_width = file->version == FIRST_TAGGED_VERSION ? 4
                                   : file->version == 118                ? 2
                                                                         : 3;
    const strl_entry key = {.observation =
                                of_decode_integer(file, cell + variable_width, 8 - variable_width),
                            .variable = of_decode_integer(file, cell, variable_width)};
    *text = "";
    if (key.variable == 0 && key.observation == 0) return ODDSFIT_OK;
    const strl_entry *entry =
        index->count ? bsearch(&key, index->entries, (size_t)index->count, sizeof key, compare_keys)
                     : nullptr;
    return entry ? convert_entry(file, entry, field, text)
                 : of_reject_truncated_file(file, "a row refers to a strL that it does not have");
}

/* ReadStat ends the value labels without an error at the first table that it cannot read. */
oddsfit_status of_check_stata_end(const of_stat_file *file)
{
    static const char closing_tags[] = "</value_labels></stata_dta>";
    const int64_t offset = of_get_parser_offset(file), size = of_get_stat_size(file);
    bool is_complete = false;
    if (file->version >= FIRST_TAGGED_VERSION) {
        /* The last read compared the start of the closing tag with <lbl>. */
        const int64_t tags_offset = offset - (int64_t)strlen("<lbl>");
        char tags[sizeof closing_tags] = {};
        OF_TRY(of_read_stat_bytes(file, tags_offset, of_min(sizeof tags - 1, size - tags_offset),
                                  tags));
        is_complete = strcmp(tags, closing_tags) == 0;
    } else {
        /* The last read was for the length of another table, which has 2 or 4 bytes. */
        is_complete = offset == size && file->last_read_count == 0 && file->last_request_size <= 4;
    }
    return is_complete ? of_check_single_file(file, offset)
                       : of_reject_truncated_file(file, "its rows or value labels are incomplete");
}
