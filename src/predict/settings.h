/* The settings of a prediction. All zeros request only probabilities and linear predictors. */
#ifndef OF_PREDICT_SETTINGS_H
#define OF_PREDICT_SETTINGS_H

#include "base/base.h"

typedef struct {
    double confidence_level;                // of the confidence intervals; 0: none
    bool has_contributions;                 // for files and streams only
    const char *const *passthrough_columns; // null-terminated, or null; for files and streams only
} of_prediction_settings;

#endif
