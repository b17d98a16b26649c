/* The settings of the metrics and of the effect plots. */
#ifndef OF_METRICS_SETTINGS_H
#define OF_METRICS_SETTINGS_H

#include "base/base.h"

typedef struct {
    double threshold;          // the minimum probability at which the event is predicted
    double confidence_level;   // of the AUC's interval and of the effect plots' bands
    bool has_sampling_weights; // or else any weights are frequency weights
} of_metric_settings;

#endif
