/* Records which fields of a stream the expressions use, and derives how to read each field. */
#ifndef OF_DESIGN_SELECTION_H
#define OF_DESIGN_SELECTION_H

#include "formula/expression.h"
#include "io/name_index.h"
#include "table/table.h"

/* Flags; one field may have several uses. */
typedef enum {
    OF_USE_NUMBERS = 1,     /* in arithmetic */
    OF_USE_LABELS = 2,      /* in factor(), or as the response */
    OF_USE_EITHER = 4,      /* as a plain name: numbers if it has only numbers, else labels */
    OF_USE_BY_DOT = 8,      /* like OF_USE_EITHER, but selected by '.' */
    OF_USE_PASSTHROUGH = 16 /* copied to the output of a prediction */
} of_column_use;

typedef struct {
    of_stream *stream;
    of_pool *pool;
    oddsfit_error *error;
    of_name_index names;
    uint8_t *uses;   /* the of_column_use flags of each field */
    of_expr **nodes; /* the selected OF_NAME nodes */
    int64_t node_count, node_capacity;
    /* Set by of_finalize_selection. Request k becomes column k of the table. */
    of_column_request *requests;
    int64_t request_count;
} of_selection;

/* Starts an empty selection, which borrows `stream` and allocates in `pool`. */
[[nodiscard]] oddsfit_status of_init_selection(of_selection *selection, of_stream *stream,
                                               of_pool *pool, oddsfit_error *error);

/* Replaces each name in `expr` by the stream's spelling of it. Fails on an unknown name. */
[[nodiscard]] oddsfit_status of_resolve_names(of_selection *selection, of_expr *expr);
/* Selects the fields in `expr`. `use` applies only if `expr` is a plain name: factor() implies
 * OF_USE_LABELS, and arithmetic implies OF_USE_NUMBERS. */
[[nodiscard]] oddsfit_status of_select_expression(of_selection *selection, of_expr *expr,
                                                  of_column_use use);
/* Sets `requests`, and sets the `column` of each selected node to its column in the table. */
[[nodiscard]] oddsfit_status of_finalize_selection(of_selection *selection);

/* Sets is_used[field] for each field of the stream. */
void of_mark_used_fields(const of_selection *selection, bool *is_used);

/* Returns the of_column_use flags of a table column. */
static inline uint8_t of_get_column_uses(const of_selection *selection, int64_t column)
{
    const of_column_request *request = &selection->requests[column];
    return request->is_verbatim ? OF_USE_PASSTHROUGH : selection->uses[request->field];
}

/* Returns the column that has the unconverted cells of the field of `column`, or else `column`. */
static inline int64_t of_find_verbatim_column(const of_selection *selection, int64_t column)
{
    return column + (column + 1 < selection->request_count &&
                     selection->requests[column + 1].field == selection->requests[column].field);
}

/* Fails if a column with OF_USE_NUMBERS has a non-numeric cell. */
[[nodiscard]] oddsfit_status of_reject_non_numeric_cells(const of_selection *selection,
                                                         const of_table *table);

#endif
