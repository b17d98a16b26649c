/* A fit with a penalty or bounds: at one lambda, along a path, or at the lambda that
 * cross-validation chooses. */
#ifndef OF_FIT_PENALISED_H
#define OF_FIT_PENALISED_H

#include "fit/penalised_job.h"

/* The caller allocates the arrays. */
typedef struct {
    double *beta;
    bool *is_aliased; // for each column; only an unpenalised one can be
    double log_loss;
} of_penalised_result;

/* Also sets the model's path, and its summary's fields for the penalty and for convergence. */
[[nodiscard]] oddsfit_status of_fit_penalised(const of_penalised_job *job,
                                              of_penalised_result *out);

#endif
