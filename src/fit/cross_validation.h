/* K-fold cross-validation of a penalised fit. */
#ifndef OF_FIT_CROSS_VALIDATION_H
#define OF_FIT_CROSS_VALIDATION_H

#include "fit/penalised_job.h"

/* For each of the descending `lambdas`, computes the mean log loss of the held-out rows and its
 * standard error. The columns in `is_aliased` are omitted in every fold. */
[[nodiscard]] oddsfit_status of_cross_validate(const of_penalised_job *job, const bool *is_aliased,
                                               const double *lambdas, int64_t lambda_count,
                                               double *mean_losses, double *std_errors);

#endif
