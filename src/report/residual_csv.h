/* Writes the residuals and influence statistics of each row as CSV. */
#ifndef OF_REPORT_RESIDUAL_CSV_H
#define OF_REPORT_RESIDUAL_CSV_H

#include "model/model.h"

/* Fails unless `model` comes from a fit with diagnostics. */
[[nodiscard]] oddsfit_status of_write_residual_csv(const oddsfit_model *model,
                                                   oddsfit_write_fn *write, void *context,
                                                   oddsfit_error *error);

#endif
