/* The tables of performance metrics. */
#ifndef OF_REPORT_METRICS_TABLES_H
#define OF_REPORT_METRICS_TABLES_H

#include "model/model.h"
#include "report/text_format.h"

/* Writes the metrics, the confusion matrix and the calibration table. HTML also has the plots. */
void of_write_evaluation(of_text *out, const oddsfit_metrics *metrics, of_markup markup);

/* Writes the apparent and the validated metrics of a fit, or nothing if it has none. */
void of_write_validation(of_text *out, const oddsfit_model *model, of_markup markup);

#endif
