/* A text column becomes a factor. These checks reject the columns for which that is probably a
 * mistake, and their messages say how to confirm it. */
#ifndef OF_DESIGN_AMBIGUITY_H
#define OF_DESIGN_AMBIGUITY_H

#include "design/levels.h"

/* For a column that is being read as numbers and has a non-numeric cell: fails if it already has
 * too many distinct numbers to be a factor. */
[[nodiscard]] oddsfit_status of_reject_text_among_numbers(const of_table *table,
                                                          int64_t column_index);

/* Fails if a column of labels appears to be numeric apart from a few cells or a missing-value
 * marker. Call it before any rows are dropped. */
[[nodiscard]] oddsfit_status of_reject_mixed_column(const of_table *table, int64_t column_index);

/* Fails if two labels in use differ only in letter case or spacing or, with `has_individual_rows`
 * (no frequency weights or counts), if the column appears to be a row identifier. */
[[nodiscard]] oddsfit_status of_reject_ambiguous_labels(const of_table *table, int64_t column_index,
                                                        bool has_individual_rows, of_pool *scratch);

/* Fails if two labels in use are the same level, as 1.1 and 1.10 are. With `allows_integers`, two
 * spellings of an integer, such as 1 and 1.0, are accepted. */
[[nodiscard]] oddsfit_status of_reject_merged_ids(const of_table *table, const of_factor *factor,
                                                  int64_t level_count, bool allows_integers,
                                                  of_pool *scratch);

#endif
