/* Predictions at synthetic rows, in which one data column varies and the others are constant. */
#ifndef OF_METRICS_PREDICTION_GRID_H
#define OF_METRICS_PREDICTION_GRID_H

#include "design/effect_variables.h"
#include "predict/predict_source.h"

/* A value of a data column. */
typedef struct {
    const char *level; // null for a number
    double number;
} of_grid_value;

typedef struct {
    const of_effect_variables *variables;
    const of_grid_value *reference_values; // one for each of `variables`
    int64_t varied_variable, point_count;
    const of_grid_value *values; // of the varied variable, one for each point
} of_prediction_grid;

/* Writes of_count_prediction_columns probabilities for each point to `out`. They are NaN where the
 * formula is undefined. */
[[nodiscard]] oddsfit_status of_predict_grid(const oddsfit_model *model, of_prediction_grid grid,
                                             const of_prediction_settings *settings,
                                             const of_task *task, double *out);

#endif
