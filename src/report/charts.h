/* The plots of the HTML report, except the forest plot. Each function writes nothing if its data is
 * absent. */
#ifndef OF_REPORT_CHARTS_H
#define OF_REPORT_CHARTS_H

#include "base/text.h"
#include "model/model.h"

/* Draws the ROC curve and the calibration curve; for a multinomial model, those of each class. */
void of_draw_metric_plots(of_text *out, const oddsfit_metrics *metrics);

/* Draws the predicted probability against each covariate, on a common probability axis. */
void of_draw_effect_plots(of_text *out, const of_plots *plots);

/* Draws the mean log loss against the iteration. */
void of_draw_loss_plot(of_text *out, const of_plots *plots);

/* Draws the coefficients, and the cross-validation loss or else the deviance, against lambda. */
void of_draw_path_plots(of_text *out, const oddsfit_model *model);

#endif
