/* Symbolic substitution and differentiation. A result is allocated in `pool` and shares nodes with
 * its input. Check `pool->has_failed` before using it. */
#ifndef OF_FORMULA_CALCULUS_H
#define OF_FORMULA_CALCULUS_H

#include "formula/expression.h"

/* Returns whether `expr`, which may be null, contains the name `column`. */
bool of_depends_on_column(const of_expr *expr, const char *column);
/* Returns whether the syntax of `expr` shows it to be a + b * column. */
bool of_is_linear_in_column(const of_expr *expr, const char *column);

/* Returns `expr` with `column` replaced by `number` or, if `is_shift`, by column + number. */
of_expr *of_substitute_column(of_expr *expr, const char *column, double number, bool is_shift,
                              of_pool *pool);

/* Returns the derivative with respect to `column`, or null if it is 0, as a comparison's is. */
of_expr *of_differentiate_expression(of_expr *expr, const char *column, of_pool *pool);

#endif
