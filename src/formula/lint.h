/* Detects formulas that parse but probably do not mean what their author intended. */
#ifndef OF_FORMULA_LINT_H
#define OF_FORMULA_LINT_H

#include "formula/expression.h"

/* Fails on a < x < b, which would compare the 0 or 1 of a < x with b. The parser accepts this form,
 * because a saved model may contain it, so call this only for a new fit. */
[[nodiscard]] oddsfit_status of_reject_chained_comparisons(const of_formula *formula,
                                                           oddsfit_error *error);

/* Returns the name in a term such as age^2, which expands to just age; or null if there is none. */
const char *of_find_redundant_power(const of_expr *predictors);

#endif
