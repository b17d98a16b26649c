/* What the public evaluation functions share. */
#ifndef OF_API_EVALUATION_H
#define OF_API_EVALUATION_H

#include "base/base.h"

/* Completes a public evaluation. If `status` is ODDSFIT_OK, *out becomes a copy of `metrics` that
 * owns `pool`, for oddsfit_metrics_free. Otherwise `pool` is freed and *out is not set. */
[[nodiscard]] oddsfit_status of_return_metrics(oddsfit_status status,
                                               const oddsfit_metrics *metrics, of_pool pool,
                                               oddsfit_metrics **out, oddsfit_error *error);

#endif
