/* The generalised variance inflation factors of a model's terms. */
#ifndef OF_EFFECTS_VARIANCE_INFLATION_H
#define OF_EFFECTS_VARIANCE_INFLATION_H

#include "base/task.h"
#include "model/model.h"

/* Sets the factors in model->diagnostics, which must exist, with scratch memory from `pool`. The
 * model has one linear predictor and is not separated. */
[[nodiscard]] oddsfit_status of_add_variance_inflation(oddsfit_model *model, const of_task *task,
                                                       of_pool *pool);

#endif
