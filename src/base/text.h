/* A growable string buffer, locale-independent formatting, and removal of control characters. */
#ifndef OF_BASE_TEXT_H
#define OF_BASE_TEXT_H

#include "base/base.h"

#include <stdarg.h>

/* snprintf and vsnprintf in the C locale, whatever locale the host program has selected. */
int of_c_snprintf(char *buffer, size_t size, const char *format, ...) OF_PRINTF(3);
int of_c_vsnprintf(char *buffer, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Initialise it with {.pool = pool}. If an allocation fails, the append has no effect and the pool
 * records the failure. */
typedef struct {
    of_pool *pool;
    char *bytes;
    int64_t length, capacity;
} of_text;

/* Ensures capacity for `length` more bytes and a NUL. Returns false if the allocation fails. */
bool of_reserve_text(of_text *text, int64_t length);
/* Each of these appends to `text`, and terminates it with a NUL. */
void of_append_bytes(of_text *text, const char *bytes, int64_t length);
void of_append_string(of_text *text, const char *string);
void of_append_format(of_text *text, const char *format, ...) OF_PRINTF(2);
/* Appends `name`, quoted, as item `index` of a comma-separated list for an error message. The list
 * ends with "..." after 8 items. */
void of_append_list_item(of_text *text, int64_t index, const char *name);
/* Returns the contents, or "" if the text is empty. */
const char *of_get_string(const of_text *text);
/* Passes the contents to `write`. Fails if that fails, or if an allocation in the pool has failed.
 */
[[nodiscard]] oddsfit_status of_emit_text(const of_text *text, oddsfit_write_fn *write,
                                          void *context, oddsfit_error *error);

/* Returns the length in bytes of the first UTF-8 character, or 0 if it is malformed, a control
 * character or a bidirectional override. */
int of_get_printable_length(const char *string);
/* Replaces each byte at which of_get_printable_length is 0 with '?'. */
void of_make_printable(char *string);
/* Returns a copy to which of_make_printable has been applied, or nullptr. */
char *of_copy_printable(of_pool *pool, const char *string);

#endif
