/* A fit to a matrix in memory. */
#ifndef OF_FIT_FIT_ARRAYS_H
#define OF_FIT_FIT_ARRAYS_H

#include "base/task.h"
#include "fit/settings.h"

/* Fills the empty `model`. `data` must have every field. Columns without names are called x0, x1,
 * ... or x1, x2, ..., as `first_column_number` says. */
[[nodiscard]] oddsfit_status of_fit_arrays(const oddsfit_arrays *data, int64_t first_column_number,
                                           const of_fit_settings *settings, const of_task *task,
                                           oddsfit_model *model);

#endif
