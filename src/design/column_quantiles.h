/* Exact weighted quantiles of an expression over a table, which may be in shards. */
#ifndef OF_DESIGN_COLUMN_QUANTILES_H
#define OF_DESIGN_COLUMN_QUANTILES_H

#include "design/evaluate.h"

/* Has the result of of_compute_quantiles for the values of `expr`. `weights` may be null. */
[[nodiscard]] oddsfit_status of_compute_column_quantiles(const of_expr *expr,
                                                         const of_expr *weights,
                                                         const of_table *table,
                                                         int64_t interval_count, double *quantiles);

#endif
