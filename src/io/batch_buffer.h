/* Reusable memory in which one thread of a reader builds its batches. */
#ifndef OF_IO_BATCH_BUFFER_H
#define OF_IO_BATCH_BUFFER_H

#include "io/stream.h"

/* Initialise it with {}. If the requests change, free `pool` and initialise it again. */
typedef struct {
    of_pool pool;
    of_parsed_batch parsed;
    double *memory;           /* the columns, and then the line offsets */
    int64_t capacity, stride; /* of `memory`, and between its columns, in doubles */
} of_batch_buffer;

/* Empties the batch, and ensures capacity for `row_count` rows. Returns false if an allocation
 * fails. */
bool of_reset_batch_buffer(of_batch_buffer *buffer, const of_column_request *requests,
                           int64_t column_count, int64_t row_count);

/* Returns a row count, a multiple of 256, for which a batch of typed data fits in the cache. */
static inline int64_t of_choose_batch_row_count(int64_t column_count)
{
    return of_max(256, (64 << 10) / (column_count + 1) / 256 * 256);
}

#endif
