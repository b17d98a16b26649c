/* UTF-8 validation, case mapping, normalization and white space, through utf8proc. A function with
 * a `buffer` parameter overwrites that buffer, and returns a string that is stored in it. */
#ifndef OF_BASE_UNICODE_H
#define OF_BASE_UNICODE_H

#include "base/dictionary.h"

/* Returns true if the bytes are valid UTF-8 and contain no NUL. */
bool of_is_valid_utf8(const char *bytes, int64_t length);
/* Returns `string` in lower case. */
const char *of_to_lower_case(of_text *buffer, const char *string);
/* Returns `string` in normalization form C, and with `trims_spaces` also without leading and
 * trailing spaces. If nothing changes, the result is the pointer `string` itself. */
const char *of_normalize_string(of_text *buffer, const char *string, bool trims_spaces);
/* Returns a key that is equal for strings that differ only in letter case, compatibility forms
 * (such as full-width letters), invisible characters, repeated spaces or a final point. */
const char *of_make_comparison_key(of_text *buffer, const char *string);
/* Returns `string` in normalization form D, in which accents are separate code points. */
const char *of_decompose_string(of_text *buffer, const char *string);
/* Interns in `letters` the upper-case form of each lower-case letter of `string`, unless that form
 * is ASCII. */
void of_collect_upper_case_letters(const char *string, of_dictionary *letters);
/* Returns the length in bytes of the tab or Unicode space separator at `text`, or 0. */
int of_get_space_length(const char *text, const char *end);
/* Narrows the span to exclude leading and trailing tabs and Unicode space separators. */
void of_trim_spaces(const char **text, int64_t *length);
/* Returns the number of terminal columns that `string` occupies. */
int64_t of_get_display_width(const char *string);

#endif
