/* The optional steps that follow a fit to any kind of input. */
#ifndef OF_FIT_POST_FIT_H
#define OF_FIT_POST_FIT_H

#include "fit/input.h"
#include "fit/settings.h"

/* Computes the metrics on the training rows, validates the model, and then corrects it for the
 * event rate, as far as `settings` request these. */
[[nodiscard]] oddsfit_status of_finish_fit(const of_fit_input *input,
                                           const of_fit_settings *settings, const of_task *task,
                                           oddsfit_model *model);

#endif
