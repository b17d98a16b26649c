/* Writes the predictions for a file as CSV, and names their columns. */
#ifndef OF_REPORT_PREDICTION_CSV_H
#define OF_REPORT_PREDICTION_CSV_H

#include "predict/predict_stream.h"

typedef struct {
    of_prediction_settings prediction;
    double threshold; // of the probability, for the column `label`; NaN: no such column
} of_prediction_csv_settings;

/* Returns "log_odds", or "linear_predictor" if the model's link is not the logit. */
const char *of_get_linear_predictor_name(const oddsfit_model *model);

/* Returns the output name of the passthrough column `name`. It has the suffix _input if `name` is
 * also that of a prediction column. Returns null if memory ran out. */
const char *of_get_passthrough_name(const oddsfit_model *model, const char *name, of_pool *pool);

[[nodiscard]] oddsfit_status of_write_prediction_csv(const oddsfit_model *model, const char *path,
                                                     const of_reader_settings *reader_settings,
                                                     const of_prediction_csv_settings *settings,
                                                     const of_task *task, oddsfit_write_fn *write,
                                                     void *context,
                                                     oddsfit_prediction_counts *counts);

#endif
