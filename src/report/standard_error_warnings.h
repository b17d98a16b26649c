/* Warnings that the standard errors are probably too small. Each function appends its note only if
 * it applies. */
#ifndef OF_REPORT_STANDARD_ERROR_WARNINGS_H
#define OF_REPORT_STANDARD_ERROR_WARNINGS_H

#include "base/text.h"
#include "model/model.h"

void of_warn_of_few_clusters(of_text *note, const oddsfit_model *model);

/* Grouped binomial data varies significantly more than the model allows. */
void of_warn_of_overdispersion(of_text *note, const oddsfit_model *model);

/* The model-based covariance was requested together with sampling weights. */
void of_warn_of_weights_as_counts(of_text *note, const oddsfit_model *model);

#endif
