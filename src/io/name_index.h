/* Lookup of a stream's fields by name. */
#ifndef OF_IO_NAME_INDEX_H
#define OF_IO_NAME_INDEX_H

#include "io/stream.h"

/* A folded name is in lower case and normalization form C, without leading and trailing spaces. */
typedef struct {
    const of_stream *stream;
    of_dictionary exact, folded;
    int64_t *exact_fields, *folded_fields; /* by code; -1 if several fields have the name */
    of_text lower_case, normalized;        /* scratch buffers */
} of_name_index;

/* Indexes the field names of `stream`, with memory from `pool`. */
[[nodiscard]] oddsfit_status of_init_name_index(of_name_index *index, const of_stream *stream,
                                                of_pool *pool, oddsfit_error *error);
/* Finds the field with exactly this name, or else the only field with the same folded name. If
 * there is none, the error message suggests the most similar name. */
[[nodiscard]] oddsfit_status of_find_field(of_name_index *index, const char *name, int64_t *field,
                                           oddsfit_error *error);

#endif
