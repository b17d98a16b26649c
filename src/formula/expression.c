/* Traverses, validates and prints expression trees. */
#include "formula/expression.h"

#include <inttypes.h>

constexpr int64_t MAX_DEPTH = 500; /* bounds the stack for evaluation and printing */

static bool is_binary(const of_expr *expr)
{
    return expr->operation >= OF_ADD && expr->operation <= OF_NOT_EQUAL;
}

/* A long sum is a deep chain of left operands. To bound the stack, the descent reverses the `left`
 * pointers in place, and the ascent restores them (pointer reversal). */
oddsfit_status of_walk_expression(of_expr *expr, oddsfit_status (*visit)(of_expr *, void *),
                                  void *context)
{
    of_expr *parent = nullptr, *child = nullptr;
    while (expr) {
        of_expr *left = expr->left;
        expr->left = parent;
        parent = expr;
        expr = left;
    }
    oddsfit_status status = ODDSFIT_OK;
    while (parent) {
        of_expr *node = parent;
        parent = node->left;
        node->left = child;
        child = node;
        if (status == ODDSFIT_OK && node->right)
            status = of_walk_expression(node->right, visit, context);
        if (status == ODDSFIT_OK) status = visit(node, context);
    }
    return status;
}

/* Returns why `expr` cannot be part of arithmetic, or null if it can. */
static const char *explain_misplaced_node(const of_expr *expr)
{
    switch (expr->operation) {
    case OF_DOT:
        return "'.' stands for all other columns, and cannot be used inside a function or as the "
               "response";
    case OF_COLON:
        return "':' makes an interaction, and cannot be used inside a function; multiply with '*'";
    case OF_FACTOR:
        return "factor() and lower() cannot be used inside another function or in arithmetic";
    case OF_POLY:
    case OF_SPLINE:
        return "poly() and ns() make several columns, so they can only be predictors, outside any "
               "other function";
    case OF_OFFSET: return "offset() must be added to the predictors as a separate term";
    case OF_CBIND: return "cbind(successes, failures) can only be the response";
    default: return nullptr;
    }
}

static oddsfit_status check_arithmetic(const of_expr *expr, oddsfit_error *error)
{
    const char *message = expr->depth > MAX_DEPTH ? "an expression may have at most 500 operations "
                                                    "in a row; compute it in the file instead"
                                                  : explain_misplaced_node(expr);
    if (message)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "in the formula at character %" PRId64 ": %s",
                       expr->position, message);
    if (expr->left) OF_TRY(check_arithmetic(expr->left, error));
    return expr->right ? check_arithmetic(expr->right, error) : ODDSFIT_OK;
}

oddsfit_status of_check_variable(const of_expr *expr, bool is_top_level, oddsfit_error *error)
{
    return check_arithmetic(is_top_level ? of_get_numeric_argument((of_expr *)expr) : expr, error);
}

/* Returns whether `name` can be written without backticks. */
static bool is_plain_name(const char *name)
{
    if (!of_is_name_start(name[0]) || (name[0] == '.' && (!name[1] || of_is_digit(name[1]))))
        return false;
    while (of_is_name_start(*name) || of_is_digit(*name)) name++;
    return *name == '\0';
}

static void print_quoted(of_text *out, const char *text, char quote)
{
    of_append_bytes(out, &quote, 1);
    for (; *text; text++) {
        if (*text == quote || *text == '\\') of_append_string(out, "\\");
        of_append_bytes(out, text, 1);
    }
    of_append_bytes(out, &quote, 1);
}

static void print_node(of_text *out, const of_expr *expr)
{
    if (is_binary(expr)) {
        /* R prints these two operators without spaces. */
        const bool omits_spaces = expr->operation == OF_DIVIDE || expr->operation == OF_POWER;
        print_node(out, expr->left);
        of_append_format(out, omits_spaces ? "%s" : " %s ", expr->text);
        print_node(out, expr->right);
        return;
    }
    if (expr->operation == OF_NAME && !is_plain_name(expr->text))
        print_quoted(out, expr->text, '`');
    else
        of_append_string(out, expr->text);
    if (!expr->left) return;
    if (expr->operation != OF_NEGATE) of_append_string(out, "(");
    print_node(out, expr->left);
    if (expr->right) {
        of_append_string(out, ", ");
        print_node(out, expr->right);
    }
    if (expr->reference) {
        of_append_string(out, ", ref=");
        print_quoted(out, expr->reference, '"');
    }
    if (expr->operation != OF_NEGATE) of_append_string(out, ")");
}

const char *of_print_expression(const of_expr *expr, of_pool *pool)
{
    of_text out = {.pool = pool};
    print_node(&out, expr);
    return pool->has_failed ? nullptr : of_get_string(&out);
}

const char *of_format_variable_name(of_expr *expr, of_pool *pool)
{
    const of_expr *argument = of_unwrap_factor(expr);
    if (expr->is_lowercased) return of_format_string(pool, "lower(%s)", argument->text);
    return argument->operation == OF_NAME ? of_copy_string(pool, argument->text)
                                          : of_print_expression(argument, pool);
}
