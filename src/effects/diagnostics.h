/* Regression diagnostics: variance inflation, residuals, influence and the Hosmer-Lemeshow test. */
#ifndef OF_EFFECTS_DIAGNOSTICS_H
#define OF_EFFECTS_DIAGNOSTICS_H

#include "base/task.h"
#include "design/source.h"
#include "model/model.h"

/* Sets model->diagnostics, with an entry for each row that was read, `dropped_rows` included. The
 * model is binomial, and its covariance is the inverse of the expected information. */
[[nodiscard]] oddsfit_status of_add_diagnostics(oddsfit_model *model, const of_source *source,
                                                of_dropped_rows dropped_rows, const of_task *task);

#endif
