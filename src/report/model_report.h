/* Writes a model or a set of metrics in any oddsfit_format. */
#ifndef OF_REPORT_MODEL_REPORT_H
#define OF_REPORT_MODEL_REPORT_H

#include "model/model.h"

[[nodiscard]] oddsfit_status of_write_model_report(const oddsfit_model *model,
                                                   oddsfit_format format, oddsfit_write_fn *write,
                                                   void *context, oddsfit_error *error);

/* `format` is a text table, an HTML fragment, JSON or an HTML page. */
[[nodiscard]] oddsfit_status of_write_metrics_report(const oddsfit_metrics *metrics,
                                                     oddsfit_format format, oddsfit_write_fn *write,
                                                     void *context, oddsfit_error *error);

#endif
