/* The likelihood-ratio test between two fitted models. */
#ifndef OF_EFFECTS_MODEL_COMPARISON_H
#define OF_EFFECTS_MODEL_COMPARISON_H

#include "base/base.h"

/* Tests the model with fewer parameters against the other. It fails unless they have the same rows
 * and link and, without `assumes_nested`, unless their terms show that they are nested. */
[[nodiscard]] oddsfit_status of_compare_models(const oddsfit_model *first,
                                               const oddsfit_model *second, bool assumes_nested,
                                               oddsfit_term_test *out, oddsfit_error *error);

#endif
