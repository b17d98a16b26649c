/* Unicode operations on UTF-8 strings, through utf8proc. */
#include "base/unicode.h"

#include <string.h>
#include <utf8proc.h>

/* Returns the code point at *cursor and advances past it. An invalid byte decodes as '?'. */
static int32_t decode_character(const char **cursor)
{
    int32_t character = 0;
    const ptrdiff_t length = utf8proc_iterate((const uint8_t *)*cursor, -1, &character);
    *cursor += length > 0 ? length : 1;
    return length > 0 ? character : '?';
}

bool of_is_valid_utf8(const char *bytes, int64_t length)
{
    for (int64_t offset = 0; offset < length;) {
        int32_t character = 0;
        const ptrdiff_t size =
            utf8proc_iterate((const uint8_t *)bytes + offset, length - offset, &character);
        if (size <= 0 || character == 0) return false;
        offset += size;
    }
    return true;
}

const char *of_to_lower_case(of_text *buffer, const char *string)
{
    buffer->length = 0;
    while (*string) {
        uint8_t bytes[4];
        const int32_t lower = utf8proc_tolower(decode_character(&string));
        of_append_bytes(buffer, (const char *)bytes, utf8proc_encode_char(lower, bytes));
    }
    return of_get_string(buffer);
}

int of_get_space_length(const char *text, const char *end)
{
    if (text >= end || !(*text & 0x80)) return text < end && (*text == ' ' || *text == '\t');
    int32_t character = 0;
    const ptrdiff_t size = utf8proc_iterate((const uint8_t *)text, end - text, &character);
    return size > 0 && utf8proc_category(character) == UTF8PROC_CATEGORY_ZS ? (int)size : 0;
}

void of_trim_spaces(const char **text, int64_t *length)
{
    const char *start = *text, *end = start + *length;
    for (int size = 0; (size = of_get_space_length(start, end));) start += size;
    for (int size = 1; size <= 3 && size <= end - start; size++)
        if (of_get_space_length(end - size, end) == size) end -= size, size = 0;
    *text = start;
    *length = end - start;
}

/* Normalizes [start, end) with utf8proc's `options`, and composes it unless they include
 * UTF8PROC_DECOMPOSE. Invalid UTF-8 is copied unchanged. */
static const char *normalize_span(of_text *buffer, const char *start, const char *end, int options)
{
    options |= UTF8PROC_STABLE | (options & UTF8PROC_DECOMPOSE ? 0 : UTF8PROC_COMPOSE);
    const ptrdiff_t count = utf8proc_decompose((const uint8_t *)start, end - start, nullptr, 0,
                                               (utf8proc_option_t)options);
    int32_t *characters = count > 0 ? OF_NEW(buffer->pool, int32_t, count + 1) : nullptr;
    buffer->length = 0;
    if (characters) {
        utf8proc_decompose((const uint8_t *)start, end - start, characters, count,
                           (utf8proc_option_t)options);
        of_append_bytes(
            buffer, (const char *)characters,
            of_max(0, utf8proc_reencode(characters, count, (utf8proc_option_t)options)));
    }
    if (count < 0) of_append_bytes(buffer, start, end - start);
    of_free_allocation(buffer->pool, characters);
    return of_get_string(buffer);
}

const char *of_decompose_string(of_text *buffer, const char *string)
{
    return normalize_span(buffer, string, string + strlen(string), UTF8PROC_DECOMPOSE);
}

void of_collect_upper_case_letters(const char *string, of_dictionary *letters)
{
    while (*string) {
        uint8_t bytes[4];
        const int32_t lower = decode_character(&string), upper = utf8proc_toupper(lower);
        if (upper > 0x7f && upper != lower && utf8proc_tolower(upper) == lower)
            of_intern_bytes(letters, (const char *)bytes, utf8proc_encode_char(upper, bytes));
    }
}

static bool is_ascii(const char *string)
{
    while (*string && !(*string & 0x80)) string++;
    return !*string;
}

const char *of_normalize_string(of_text *buffer, const char *string, bool trims_spaces)
{
    const char *start = string, *end = string + strlen(string);
    int64_t length = end - start;
    if (trims_spaces) of_trim_spaces(&start, &length);
    const char *trimmed_end = start + length;
    if (start == string && trimmed_end == end && is_ascii(string)) return string;
    return strcmp(normalize_span(buffer, start, trimmed_end, 0), string) == 0
               ? string
               : of_get_string(buffer);
}

const char *of_make_comparison_key(of_text *buffer, const char *string)
{
    if (is_ascii(string))
        of_to_lower_case(buffer, string);
    else
        normalize_span(buffer, string, string + strlen(string),
                       UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    int64_t retained_length = 0;
    for (int64_t i = 0; i < buffer->length; i++)
        if (buffer->bytes[i] != ' ' || buffer->bytes[i + 1] != ' ')
            buffer->bytes[retained_length++] = buffer->bytes[i];
    buffer->length =
        retained_length - (retained_length > 1 && buffer->bytes[retained_length - 1] == '.');
    if (retained_length > 0) buffer->bytes[buffer->length] = '\0';
    return of_get_string(buffer);
}

int64_t of_get_display_width(const char *string)
{
    int64_t width = 0;
    while (*string) width += utf8proc_charwidth(decode_character(&string));
    return width;
}
