/* Citations of options in messages, which each caller reads in its own spelling: as a flag of the
 * command, as a Python keyword, or as a field in C.
 *
 * A citation is a marked sequence in a string literal. It is replaced only in the format of
 * of_c_vsnprintf, through which all formatting goes, and by OF_SPELL. Formatted arguments are never
 * scanned, so text from the user cannot become a citation. */
#ifndef OF_BASE_OPTION_CITATION_H
#define OF_BASE_OPTION_CITATION_H

#include <stddef.h>

#define OF_CITATION_START "\001"
#define OF_CITATION_VALUE_START "\002"
#define OF_CITATION_END "\003"

/* A string literal that cites an option. `id` is its flag, with underscores for hyphens. */
#define OF_CITE(id) OF_CITATION_START #id OF_CITATION_END
/* Cites an option with a value: a string literal, which may contain a printf conversion. */
#define OF_CITE_VALUE(id, value) OF_CITATION_START #id OF_CITATION_VALUE_START value OF_CITATION_END

/* Writes one citation to `buffer` as snprintf does. `value` is nullptr if none is cited; otherwise
 * its printf conversions must be copied unchanged. */
typedef int of_option_speller(char *buffer, size_t size, const char *id, const char *value);

/* The speller of the calling thread. With the initial value, nullptr, options are cited as flags.
 */
of_option_speller *of_get_option_speller(void);
void of_set_option_speller(of_option_speller *speller);

typedef struct {
    char text[1024];
} of_citation_buffer;

/* Returns `text` with its citations spelled, in `buffer`. Returns `text` itself if it has none, or
 * if the result would not fit: truncation could split a printf conversion. */
const char *of_spell_citations(const char *text, of_citation_buffer *buffer);

/* For a string of the library that is passed as an argument and not as a format. The result is
 * valid until the end of the enclosing block. */
#define OF_SPELL(text) of_spell_citations(text, &(of_citation_buffer){})

#endif
