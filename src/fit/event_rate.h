/* The prior correction for case-control data: rows that were sampled by outcome from a population
 * whose event rate is known. */
#ifndef OF_FIT_EVENT_RATE_H
#define OF_FIT_EVENT_RATE_H

#include "effects/delta_method.h"

/* Shifts the intercept in the coefficients, the contrasts and the path. The model's family must
 * have OF_EVENT_RATE. */
void of_correct_for_event_rate(const of_estimands *contrasts, double event_rate,
                               oddsfit_model *model);

#endif
