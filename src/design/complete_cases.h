/* Complete-case analysis: drops the rows that have a missing value or a weight of 0. */
#ifndef OF_DESIGN_COMPLETE_CASES_H
#define OF_DESIGN_COMPLETE_CASES_H

#include "design/design.h"

/* Drops the rows that are missing in a column marked in `is_incomplete`, and those whose weight or
 * total count is 0. Shards then merge the labels of `level_columns` again. design->missing_counts
 * is allocated in `pool`. Fails if no row remains. */
[[nodiscard]] oddsfit_status of_drop_incomplete_rows(of_design *design, const bool *is_incomplete,
                                                     of_label_reduction level_columns,
                                                     of_pool *pool);

#endif
