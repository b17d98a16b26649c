/* Converts a range of rows of Arrow record batches to one batch. Each thread converts its own
 * chunks. */
#ifndef OF_IO_ARROW_CHUNK_H
#define OF_IO_ARROW_CHUNK_H

#include "io/arrow/values.h"
#include "io/batch_buffer.h"

typedef struct {
    of_arrow_type values;
    of_arrow_type indices; /* if it has a dictionary */
    bool has_dictionary, is_ordered;
} of_arrow_field;

/* The columns to convert, which all chunks share. */
typedef struct {
    const of_arrow_field *fields;
    const of_column_request *requests;
    int64_t column_count;
    const char *const *missing_values;
} of_arrow_selection;

/* Initialise it with {}, and free buffer.pool at the end. */
typedef struct {
    of_batch_buffer buffer;
    /* A cache for the current array, from a value's key to the code of its label. */
    of_dictionary keys;
    int32_t *codes;
    int64_t code_capacity;
    /* A column with invalid UTF-8 or with an index outside its dictionary, or -1. */
    int64_t invalid_column;
} of_arrow_chunk;

/* Converts `row_count` rows into chunk->buffer. They start at `first_row` of records[0], and
 * continue in the following record batches. */
void of_convert_arrow_chunk(of_arrow_chunk *chunk, const of_arrow_selection *selection,
                            const struct ArrowArray *records, int64_t first_row, int64_t row_count);

#endif
