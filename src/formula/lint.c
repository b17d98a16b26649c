/* Checks for chained comparisons, and for powers that have no effect. */
#include "formula/lint.h"

#include <inttypes.h>

static oddsfit_status reject_chain(of_expr *node, void *error)
{
    if (!of_is_comparison(node) || !of_is_comparison(node->left)) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                   "in the formula at character %" PRId64
                   ": comparisons do not chain; write a < x < b as I((a < x) * (x < b))",
                   node->position);
}

oddsfit_status of_reject_chained_comparisons(const of_formula *formula, oddsfit_error *error)
{
    OF_TRY(of_walk_expression(formula->response, reject_chain, error));
    return of_walk_expression(formula->predictors, reject_chain, error);
}

/* A long sum is a deep chain of left operands, so only right operands are followed by recursion. */
const char *of_find_redundant_power(const of_expr *predictors)
{
    for (const of_expr *node = predictors;
         node->operation >= OF_PARENTHESES && node->operation <= OF_COLON; node = node->left) {
        if (node->operation == OF_POWER && node->left->operation == OF_NAME)
            return node->left->text;
        const char *name = node->right ? of_find_redundant_power(node->right) : nullptr;
        if (name) return name;
    }
    return nullptr;
}
