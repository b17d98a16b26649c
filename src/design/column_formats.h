/* A model stores the format, the unit and the approximate range of each numeric training column.
 * They resolve ambiguous cells in a small new file, and reveal new data in other units. */
#ifndef OF_DESIGN_COLUMN_FORMATS_H
#define OF_DESIGN_COLUMN_FORMATS_H

#include "base/serializer.h"
#include "design/selection.h"
#include "formula/terms.h"

/* Sets terms->column_formats, in `pool`, and the reader settings that `terms` stores. */
[[nodiscard]] oddsfit_status of_learn_column_formats(of_terms *terms, const of_selection *selection,
                                                     const of_table *table, of_pool *pool);

/* Serializes the range of each column format as a minimum and a maximum, for of_all_reduce. */
void of_serialize_column_ranges(of_serializer *serializer, of_terms *terms);

/* Sets the `format` of each request in `selection` for which `terms` has one. */
void of_attach_column_formats(const of_terms *terms, of_selection *selection);

/* Returns the format of a column, or a format without a unit if `terms` has none for it. */
const of_column_format *of_find_column_format(const of_terms *terms, const char *column_name);
/* Returns a hint if the plain number `value`, which a user gave for the column, is probably a year
 * in place of a date or percentage points in place of a fraction; otherwise null. */
const char *of_explain_unit_ambiguity(const of_column_format *format, double value);

/* Fails if a column of `table` appears to be in other units than its attached format. */
[[nodiscard]] oddsfit_status of_check_column_formats(const of_selection *selection,
                                                     const of_table *table);

#endif
