/* One fit, from a source of rows to a model's estimates and their uncertainty. */
#ifndef OF_FIT_FIT_H
#define OF_FIT_FIT_H

#include "fit/input.h"
#include "fit/settings.h"
#include "solver/penalised/penalty.h"

/* `model` must have its terms, its weight column and `is_grouped`, and its summary must name the
 * response and the classes. */
[[nodiscard]] oddsfit_status of_fit_source(const of_fit_input *input,
                                           const of_fit_settings *settings, const of_task *task,
                                           oddsfit_model *model);

/* Calls settings->check_conflicts for this data. of_fit_source does so too, with the constraints
 * that it resolves. `model` must have its family. */
[[nodiscard]] oddsfit_status of_check_input_conflicts(const of_fit_input *input,
                                                      const of_fit_settings *settings,
                                                      const of_column_constraints *constraints,
                                                      const oddsfit_model *model,
                                                      oddsfit_error *error);

#endif
