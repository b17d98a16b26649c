/* The means and standard deviations of the scale() calls in a variable. */
#ifndef OF_DESIGN_SCALES_H
#define OF_DESIGN_SCALES_H

#include "formula/terms.h"
#include "table/table.h"

/* Gives each scale() in `variable` the mean and the standard deviation (with the divisor n - 1) of
 * its argument, and records them in variable->scales. The frequency `weights` may be null. */
[[nodiscard]] oddsfit_status of_learn_scales(of_variable *variable, const of_table *table,
                                             const of_expr *weights, of_pool *pool);
/* Copies variable->scales to its scale() calls. Returns false if their counts differ. */
bool of_restore_scales(const of_variable *variable);

#endif
