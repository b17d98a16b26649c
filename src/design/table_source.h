/* The source that encodes a table under a model's terms, for fitting and prediction alike. */
#ifndef OF_DESIGN_TABLE_SOURCE_H
#define OF_DESIGN_TABLE_SOURCE_H

#include "design/response.h"
#include "design/row_groups.h"
#include "design/source.h"

/* `table` must have no missing values or unseen levels, and `terms` must have passed
 * of_check_coefficient_count. `factors` has an entry for each variable, and `response` is null for
 * prediction. The source borrows all four. */
[[nodiscard]] oddsfit_status of_make_table_source(const of_table *table, const of_terms *terms,
                                                  const of_factor *factors,
                                                  const of_response *response, of_pool *pool,
                                                  of_source *out);

/* Returns the row groups whose ids are the levels of `factor` in the table of `table_source`. Check
 * `pool->has_failed` afterwards. */
of_row_groups of_group_rows_by_level(const of_source *table_source, of_factor factor,
                                     int64_t level_count, of_pool *pool);

#endif
