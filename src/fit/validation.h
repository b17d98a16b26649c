/* Internal validation: estimates of a model's metrics on new data, from its training data. */
#ifndef OF_FIT_VALIDATION_H
#define OF_FIT_VALIDATION_H

#include "fit/input.h"
#include "fit/settings.h"

/* Sets model->validation. The model must have its metrics. */
[[nodiscard]] oddsfit_status of_validate_model(const of_fit_input *input,
                                               const of_fit_settings *settings, const of_task *task,
                                               oddsfit_model *model);

#endif
