/* The columns that a prediction copies from its input to its output, such as an identifier. */
#ifndef OF_DESIGN_PASSTHROUGH_H
#define OF_DESIGN_PASSTHROUGH_H

#include "design/selection.h"

typedef struct {
    int64_t count;
    of_expr *names;
    const char **cells; /* row-major; a missing value is "" */
} of_passthrough_columns;

/* Adds the columns to `selection`. `names` is null-terminated, or null. */
[[nodiscard]] oddsfit_status of_select_passthrough_columns(of_passthrough_columns *columns,
                                                           const char *const *names,
                                                           of_selection *selection,
                                                           oddsfit_error *error);

/* Sets `cells` for all rows of `table`, which must be in memory. They may point into it. */
[[nodiscard]] oddsfit_status of_format_passthrough_cells(of_passthrough_columns *columns,
                                                         const of_selection *selection,
                                                         const of_table *table, of_pool *pool);

#endif
