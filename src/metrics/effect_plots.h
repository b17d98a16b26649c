/* The data of effect plots: a covariate's fitted probabilities, and the observed proportions. */
#ifndef OF_METRICS_EFFECT_PLOTS_H
#define OF_METRICS_EFFECT_PLOTS_H

#include "design/learn.h"
#include "metrics/settings.h"
#include "model/model.h"

/* Adds the effect plots to model->plots, which must exist. `model` was fitted to `design`. */
[[nodiscard]] oddsfit_status of_add_effect_plots(oddsfit_model *model, const of_design *design,
                                                 const of_metric_settings *settings,
                                                 const of_task *task);

#endif
