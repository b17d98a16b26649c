/* The source that reads the caller's arrays in place, and the validation of those arrays. */
#ifndef OF_DESIGN_ARRAYS_H
#define OF_DESIGN_ARRAYS_H

#include "base/task.h"
#include "design/source.h"

/* Copies `data`, which may be the shorter struct of an earlier release, and checks that it has
 * exactly one kind of outcome. */
[[nodiscard]] oddsfit_status of_copy_arrays_struct(const oddsfit_arrays *data, oddsfit_arrays *out,
                                                   oddsfit_error *error);
/* Sets the names of the event, the non-event and any classes in `summary`. Check `pool->has_failed`
 * afterwards. */
void of_name_array_classes(const oddsfit_arrays *data, of_pool *pool, oddsfit_summary *summary);

/* Checks the shape of `data` but not its values. The source borrows `data`, whose y may be null. */
[[nodiscard]] oddsfit_status of_make_array_source(const oddsfit_arrays *data, const of_task *task,
                                                  of_pool *pool, of_source *out);

/* Sets *out to `array_source` in the form that a fit needs: see design/off_centre.h. */
[[nodiscard]] oddsfit_status of_make_array_fit_source(const of_source *array_source,
                                                      const of_task *task, of_pool *pool,
                                                      of_source *out);

/* Each fails with the position of the first invalid value, if there is one. They are serial and
 * slow, so call them only after a fast pass has detected such a value. */
[[nodiscard]] oddsfit_status of_find_invalid_outcome(const oddsfit_arrays *data,
                                                     oddsfit_error *error);
[[nodiscard]] oddsfit_status of_find_invalid_covariate(const of_source *source,
                                                       oddsfit_error *error);
/* Has the result of of_find_invalid_outcome, but uses the task's threads. */
[[nodiscard]] oddsfit_status of_check_outcomes(const oddsfit_arrays *data, const of_task *task);

#endif
