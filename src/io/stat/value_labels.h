/* The value labels of a Stata, SPSS or SAS file as the names of a factor's levels. */
#ifndef OF_IO_STAT_VALUE_LABELS_H
#define OF_IO_STAT_VALUE_LABELS_H

#include "io/stat/file.h"

/* Sorts the set by code, and renames the labels that several codes share, so that each code is a
 * separate level. */
[[nodiscard]] oddsfit_status of_finalize_value_labels(const of_stat_file *file,
                                                      const of_value_label_set *set);
/* Returns the label of `code` in `field`, or nullptr if it has none. */
const char *of_find_value_label(const of_stat_file *file, int64_t field, double code);
/* Returns a label of `field` that is a number other than its code, or nullptr. */
const of_value_label *of_find_conflicting_label(const of_stat_file *file, int64_t field);
/* Sets the column's `uses_numeric_labels` for a request with `has_numeric_levels`. Fails if the
 * model's levels match both the codes and the labels, or neither. */
[[nodiscard]] oddsfit_status of_choose_codes_or_labels(of_stat_file *file,
                                                       const of_column_request *request);

#endif
