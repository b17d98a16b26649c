/* The unpenalised columns of a penalised fit. A penalty guarantees an optimum only along the
 * columns that it applies to, so the others need the exact checks for aliasing and separation. */
#ifndef OF_FIT_UNPENALISED_H
#define OF_FIT_UNPENALISED_H

#include "fit/penalised_job.h"

/* Before the fit: fails if the columns without a penalty or bounds separate the rows, and otherwise
 * marks those of them that are aliased. */
[[nodiscard]] oddsfit_status of_check_free_columns(const of_penalised_job *job,
                                                   const of_penalty *penalty, bool *is_aliased);

/* After the fit: repeats that check with the unpenalised columns whose bounds are inactive at
 * `beta`. If they separate the rows, it moves `beta` to the bound where the optimum is, or fails if
 * there is no such bound. */
[[nodiscard]] oddsfit_status of_check_bounded_columns(const of_penalised_job *job,
                                                      const of_penalty *penalty, double *beta);

/* Fixes the coefficients of the aliased columns in every linear predictor. */
void of_fix_aliased_coefficients(const of_penalty *penalty, const bool *is_aliased);

#endif
