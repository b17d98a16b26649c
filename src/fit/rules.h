/* Resolves penalty factors and bounds, given by name or as arrays, to a value for each column. */
#ifndef OF_FIT_RULES_H
#define OF_FIT_RULES_H

#include "fit/input.h"
#include "fit/settings.h"
#include "solver/penalised/penalty.h"

/* The rules of `settings` override the arrays of `input`. An array of `out` that would hold only
 * default values is nullptr. */
[[nodiscard]] oddsfit_status of_resolve_constraints(const of_fit_input *input,
                                                    const of_regularisation_settings *settings,
                                                    const of_terms *terms, of_pool *pool,
                                                    of_column_constraints *out,
                                                    oddsfit_error *error);

#endif
