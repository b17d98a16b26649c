/* Replaces the citations in a message by the calling thread's spelling of each option. */
#include "base/option_citation.h"

#include <stdio.h>
#include <string.h>

static thread_local of_option_speller *current_speller;

of_option_speller *of_get_option_speller(void) { return current_speller; }

void of_set_option_speller(of_option_speller *speller) { current_speller = speller; }

static int spell_as_flag(char *buffer, size_t size, const char *id, const char *value)
{
    const int length = snprintf(buffer, size, "--%s%s%s", id, value ? " " : "", value ? value : "");
    for (size_t k = 2; k < size && k < 2 + strlen(id); k++)
        if (buffer[k] == '_') buffer[k] = '-';
    return length;
}

/* Spells the `length` bytes between the markers of one citation. Returns as snprintf does. */
static int spell_citation(char *buffer, size_t size, const char *citation, size_t length)
{
    char id[128];
    snprintf(id, sizeof id, "%.*s", (int)length, citation);
    char *value = strchr(id, OF_CITATION_VALUE_START[0]);
    if (value) *value++ = '\0';
    return (current_speller ? current_speller : spell_as_flag)(buffer, size, id, value);
}

const char *of_spell_citations(const char *text, of_citation_buffer *buffer)
{
    if (!text || !strchr(text, OF_CITATION_START[0])) return text;
    size_t length = 0;
    for (const char *input = text; *input;) {
        const char *end =
            *input == OF_CITATION_START[0] ? strchr(input, OF_CITATION_END[0]) : nullptr;
        if (end) {
            length += (size_t)spell_citation(buffer->text + length, sizeof buffer->text - length,
                                             input + 1, (size_t)(end - input - 1));
            input = end + 1;
        } else {
            buffer->text[length++] = *input++;
        }
        if (length >= sizeof buffer->text) return text;
    }
    buffer->text[length] = '\0';
    return buffer->text;
}
