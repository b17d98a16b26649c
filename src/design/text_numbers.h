/* Numbers in the text columns of typed data, such as a data frame.
 *
 * pandas and similar readers leave a numeric column as text if it has a missing-value marker that
 * they do not know, such as "?". A marker is a blank cell or one of the reader's `missing_values`,
 * and a stream lists it as an unused label. A text column without a marker is text by intention, as
 * postal codes are, and remains a factor. */
#ifndef OF_DESIGN_TEXT_NUMBERS_H
#define OF_DESIGN_TEXT_NUMBERS_H

#include "design/selection.h"

/* Returns whether `column` is text that has only numbers and at least one non-numeric marker. */
bool of_has_only_numbers_and_markers(const of_table *table, int64_t column);

/* Converts each such column, and each text column that is used in arithmetic, to numbers. Fails on
 * a label in the latter that is neither a number nor a marker. */
[[nodiscard]] oddsfit_status of_convert_text_columns(const of_selection *selection,
                                                     of_table *table);

/* For shards, whose saved columns cannot be converted: fails if a text column is used in
 * arithmetic. */
[[nodiscard]] oddsfit_status of_reject_text_in_arithmetic(const of_selection *selection);

#endif
