/* A fit to a file in LIBSVM format. */
#ifndef OF_FIT_FIT_LIBSVM_H
#define OF_FIT_FIT_LIBSVM_H

#include "base/task.h"
#include "fit/settings.h"

/* Fills the empty `model`, which then also reads new data in that format. */
[[nodiscard]] oddsfit_status of_fit_libsvm(const char *path, const of_fit_settings *settings,
                                           const of_task *task, oddsfit_model *model);

#endif
