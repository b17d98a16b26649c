/* Indicators: the numeric columns of a design whose values are all 0 or 1. */
#ifndef OF_DESIGN_INDICATORS_H
#define OF_DESIGN_INDICATORS_H

#include "base/task.h"
#include "design/source.h"

/* *out has, for each column of `source`, the count of each class among the observations with the
 * value 1. The counts of any other column are NaN, so they remain NaN in a sum over shards.
 * `is_candidate` selects some of the dense columns, or is null for all columns. With
 * `ignores_weights`, every positive weight counts as 1. */
[[nodiscard]] oddsfit_status of_count_indicator_classes(const of_source *source,
                                                        const bool *is_candidate,
                                                        bool ignores_weights, const of_task *task,
                                                        of_pool *pool, double **out);

/* Returns a design that has only `column` of `source`, which it borrows; or null if the allocation
 * fails. */
const of_partial_design *of_view_column(const of_source *source, int64_t column, of_pool *pool);

#endif
