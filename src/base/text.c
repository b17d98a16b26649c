/* The string buffer, formatting in the C locale, and filtering of text for terminals. */
#include "base/text.h"

#include "base/option_citation.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

int of_c_vsnprintf(char *buffer, size_t size, const char *format, va_list arguments)
{
    of_citation_buffer citations;
    format = of_spell_citations(format, &citations);
    /* The C locale is a static object, and uselocale affects only the calling thread. */
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr), previous = uselocale(c_locale);
    const int length = vsnprintf(buffer, size, format, arguments);
    uselocale(previous);
    if (c_locale) freelocale(c_locale);
    return length;
}

int of_c_snprintf(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = of_c_vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

bool of_reserve_text(of_text *text, int64_t length)
{
    const int64_t min_capacity = text->length + length + 1;
    text->bytes = of_grow_array(text->pool, text->bytes, &text->capacity, min_capacity, 1);
    return text->capacity >= min_capacity;
}

void of_append_bytes(of_text *text, const char *bytes, int64_t length)
{
    if (!of_reserve_text(text, length)) return;
    memcpy(text->bytes + text->length, bytes, (size_t)length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void of_append_string(of_text *text, const char *string)
{
    of_append_bytes(text, string, (int64_t)strlen(string));
}

void of_append_format(of_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = of_c_vsnprintf(nullptr, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !of_reserve_text(text, length)) return;
    va_start(arguments, format);
    of_c_vsnprintf(text->bytes + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

const char *of_get_string(const of_text *text) { return text->length ? text->bytes : ""; }

oddsfit_status of_emit_text(const of_text *text, oddsfit_write_fn *write, void *context,
                            oddsfit_error *error)
{
    if (text->pool->has_failed) return of_fail_no_memory(error);
    if (write(of_get_string(text), (size_t)text->length, context)) return ODDSFIT_OK;
    return OF_FAIL_IO(error, "write", "the output", "check that the disk has free space");
}

int of_get_printable_length(const char *string)
{
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80) return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4) return 0;
    const int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    for (int i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80) return 0;
    /* The C1 controls U+0080 to U+009F are unprintable, as are the line separators and
     * bidirectional controls U+2028 to U+202E and U+2066 to U+2069. */
    const bool is_layout_control =
        bytes[0] == 0xe2 &&
        (bytes[1] == 0x80 ? bytes[2] >= 0xa8 && bytes[2] <= 0xae
                          : bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9);
    return is_layout_control || (bytes[0] == 0xc2 && bytes[1] < 0xa0) ? 0 : length;
}

void of_make_printable(char *string)
{
    while (*string) {
        const int length = of_get_printable_length(string);
        if (length == 0) *string = '?';
        string += length ? length : 1;
    }
}

char *of_copy_printable(of_pool *pool, const char *string)
{
    char *copy = of_copy_string(pool, string);
    if (copy) of_make_printable(copy);
    return copy;
}

void of_append_list_item(of_text *text, int64_t index, const char *name)
{
    constexpr int MAX_ITEM_COUNT = 8;
    if (index <= MAX_ITEM_COUNT)
        of_append_format(text, index < MAX_ITEM_COUNT ? "%s'%.28s'" : "%s...", index ? ", " : "",
                         name);
}
