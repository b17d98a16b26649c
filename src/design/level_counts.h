/* Cross-tabulates each factor with the response. */
#ifndef OF_DESIGN_LEVEL_COUNTS_H
#define OF_DESIGN_LEVEL_COUNTS_H

#include "design/table_source.h"

/* Sets the `class_counts` of each factor in `terms`, in `pool`. `source` is that of `table`. With
 * `ignores_weights`, every weight counts as 1. */
[[nodiscard]] oddsfit_status of_count_level_classes(const of_terms *terms, const of_factor *factors,
                                                    const of_table *table, const of_source *source,
                                                    bool ignores_weights, of_pool *pool);

/* Serializes the `class_counts` and `indicator_counts` as sums, for of_all_reduce. `class_count` is
 * that of the source. */
void of_serialize_class_counts(of_serializer *serializer, const of_terms *terms,
                               int64_t class_count);

#endif
