/* Evaluates arithmetic on the columns of a table. The results are recomputed for each block instead
 * of being stored, which saves memory and lets fitting and prediction use the same code. */
#ifndef OF_DESIGN_EVALUATE_H
#define OF_DESIGN_EVALUATE_H

#include "formula/terms.h"
#include "table/table.h"

/* Returns the values of `expr` in `row_count` rows of `batch`, in `out` or borrowed from it. */
const double *of_evaluate_expression(const of_expr *expr, const of_batch *batch, int64_t first_row,
                                     int64_t row_count, double *out);

/* Returns the values of `expr` in the rows of `chunk`, in `out` or borrowed from the table. */
static inline const double *of_evaluate_chunk(const of_expr *expr, const of_table_chunk *chunk,
                                              double out[OF_CHUNK_ROWS])
{
    return of_evaluate_expression(expr, chunk->batch, chunk->first_row, chunk->row_count, out);
}

/* Fails on the first infinite value in a column of `table`. */
[[nodiscard]] oddsfit_status of_check_finite_columns(const of_table *table);
/* Fails if `expr` is infinite or NaN in any row. A plain column name is not checked. */
[[nodiscard]] oddsfit_status of_check_finite_expression(const of_expr *expr, const of_table *table);
/* Applies of_check_finite_expression to every variable and offset, in parallel. */
[[nodiscard]] oddsfit_status of_check_finite_variables(const of_terms *terms,
                                                       const of_table *table);

#endif
