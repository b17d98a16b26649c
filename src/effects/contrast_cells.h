/* The cells of a contrast specification: the combinations of the values of its conditions. */
#ifndef OF_EFFECTS_CONTRAST_CELLS_H
#define OF_EFFECTS_CONTRAST_CELLS_H

#include "effects/contrast_spec.h"

/* Returns the number of cells, or INT32_MAX if there are more. */
int64_t of_count_contrast_cells(const of_contrast_spec *spec);

/* Writes spec->condition_count + 1 `assignments`: the compared value with index `value_index`, and
 * then the value of each condition in `cell`. The last condition varies fastest. */
void of_get_cell_assignments(const of_contrast_spec *spec, int64_t value_index, int64_t cell,
                             of_assignment *assignments);

/* Returns a name for `assignments`, such as "smoke=yes at race=2" or, if `is_comparison`, such as
 * "smoke yes vs no at race=2" or "age per 10". `pool` records any failure. */
const char *of_format_cell_name(const of_contrast_spec *spec, const of_assignment *assignments,
                                bool is_comparison, of_pool *pool);

#endif
