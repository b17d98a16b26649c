/* The forest plot of the HTML report. */
#ifndef OF_REPORT_FOREST_PLOT_H
#define OF_REPORT_FOREST_PLOT_H

#include "base/text.h"
#include "model/model.h"

/* Writes a section with the odds ratios and their confidence intervals. If the link has no odds
 * ratios, it has the coefficients. */
void of_draw_forest_plot(of_text *out, const oddsfit_model *model);

#endif
