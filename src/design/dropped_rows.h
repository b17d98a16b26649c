/* Records of the rows that a fit does not use. */
#ifndef OF_DESIGN_DROPPED_ROWS_H
#define OF_DESIGN_DROPPED_ROWS_H

#include <stdint.h>

/* The rows that are dropped because `column` is missing. A row may count for several columns. */
typedef struct {
    const char *column;
    int64_t row_count;
} of_missing_count;

/* For each row that was read, a flag that is non-zero if it was dropped; or {} if not recorded. */
typedef struct {
    int64_t row_count;
    uint8_t *flags;
} of_dropped_rows;

#endif
