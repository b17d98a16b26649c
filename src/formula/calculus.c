/* Substitution in expression trees, and their differentiation by the chain and product rules. */
#include "formula/calculus.h"

#include <math.h>
#include <string.h>

static bool is_column(const of_expr *expr, const char *column)
{
    return expr->operation == OF_NAME && strcmp(expr->text, column) == 0;
}

bool of_depends_on_column(const of_expr *expr, const char *column)
{
    return expr && (is_column(expr, column) || of_depends_on_column(expr->left, column) ||
                    of_depends_on_column(expr->right, column));
}

bool of_is_linear_in_column(const of_expr *expr, const char *column)
{
    if (!of_depends_on_column(expr, column)) return true;
    switch (expr->operation) {
    case OF_NAME: return true;
    case OF_MULTIPLY:
        if (!of_depends_on_column(expr->left, column))
            return of_is_linear_in_column(expr->right, column);
        return !of_depends_on_column(expr->right, column) &&
               of_is_linear_in_column(expr->left, column);
    case OF_DIVIDE:
        return !of_depends_on_column(expr->right, column) &&
               of_is_linear_in_column(expr->left, column);
    case OF_POLY:
    case OF_SPLINE:
        return of_get_basis_width(expr) == 1 && of_is_linear_in_column(expr->left, column);
    case OF_PARENTHESES:
    case OF_IDENTITY:
    case OF_NEGATE:
    case OF_SCALE:
    case OF_ADD:
    case OF_SUBTRACT:
        return of_is_linear_in_column(expr->left, column) &&
               of_is_linear_in_column(expr->right, column);
    default: return false;
    }
}

static of_expr *create_node(of_pool *pool, of_expr node)
{
    of_expr *copy = OF_NEW(pool, of_expr, 1);
    if (copy) *copy = node;
    return copy;
}

static of_expr *create_number(of_pool *pool, double number)
{
    return create_node(pool, (of_expr){.operation = OF_NUMBER, .number = number});
}

static of_expr *create_operation(of_pool *pool, of_operation operation, of_expr *left,
                                 of_expr *right)
{
    return create_node(pool, (of_expr){.operation = operation, .left = left, .right = right});
}

of_expr *of_substitute_column(of_expr *expr, const char *column, double number, bool is_shift,
                              of_pool *pool)
{
    if (!expr) return nullptr;
    if (is_column(expr, column))
        return is_shift ? create_operation(pool, OF_ADD, expr, create_number(pool, number))
                        : create_number(pool, number);
    of_expr copy = *expr;
    copy.left = of_substitute_column(expr->left, column, number, is_shift, pool);
    copy.right = of_substitute_column(expr->right, column, number, is_shift, pool);
    return copy.left == expr->left && copy.right == expr->right ? expr : create_node(pool, copy);
}

/* In the next three functions, a null `derivative`, `a` or `b` means 0, and so does a null result.
 */
static of_expr *create_product(of_pool *pool, of_expr *derivative, of_expr *factor)
{
    if (derivative && derivative->operation == OF_NUMBER && derivative->number == 1) return factor;
    return derivative ? create_operation(pool, OF_MULTIPLY, derivative, factor) : nullptr;
}

static of_expr *create_quotient(of_pool *pool, of_expr *derivative, of_expr *divisor)
{
    return derivative ? create_operation(pool, OF_DIVIDE, derivative, divisor) : nullptr;
}

/* `operation` is OF_ADD or OF_SUBTRACT. */
static of_expr *create_sum(of_pool *pool, of_operation operation, of_expr *a, of_expr *b)
{
    if (!b) return a;
    return a                     ? create_operation(pool, operation, a, b)
           : operation == OF_ADD ? b
                                 : create_operation(pool, OF_NEGATE, b, nullptr);
}

static double compute_sign(double x) { return (x > 0) - (x < 0); }

static of_expr *create_call(of_pool *pool, double (*function)(double), of_expr *argument)
{
    return create_node(pool,
                       (of_expr){.operation = OF_FUNCTION, .function = function, .left = argument});
}

/* `derivative` is that of the argument. */
static of_expr *differentiate_call(of_expr *expr, of_expr *derivative, of_pool *pool)
{
    double (*const f)(double) = expr->function;
    of_expr *u = expr->left;
    if (f == exp) return create_product(pool, derivative, expr);
    if (f == fabs) return create_product(pool, derivative, create_call(pool, compute_sign, u));
    if (f == sqrt)
        return create_quotient(pool, derivative,
                               create_product(pool, create_number(pool, 2), expr));
    if (f == log1p)
        return create_quotient(pool, derivative,
                               create_operation(pool, OF_ADD, u, create_number(pool, 1)));
    const double log_base = f == log2 ? M_LN2 : f == log10 ? M_LN10 : 1;
    return create_quotient(pool, derivative,
                           create_product(pool, create_number(pool, log_base), u));
}

/* (a^b)' = a' b a^(b - 1) + b' a^b log(a) */
static of_expr *differentiate_power(of_expr *expr, of_expr *da, of_expr *db, of_pool *pool)
{
    of_expr *a = expr->left, *b = expr->right;
    const bool is_square = b->operation == OF_NUMBER && b->number == 2;
    of_expr *lower_power =
        is_square
            ? a
            : create_operation(pool, OF_POWER, a,
                               create_operation(pool, OF_SUBTRACT, b, create_number(pool, 1)));
    return create_sum(
        pool, OF_ADD, create_product(pool, da, create_product(pool, b, lower_power)),
        create_product(pool, db, create_product(pool, expr, create_call(pool, log, a))));
}

of_expr *of_differentiate_expression(of_expr *expr, const char *column, of_pool *pool)
{
    if (!expr) return nullptr;
    if (is_column(expr, column)) return create_number(pool, 1);
    of_expr *a = expr->left, *b = expr->right, *da = of_differentiate_expression(a, column, pool),
            *db = of_differentiate_expression(b, column, pool);
    if (!da && !db) return nullptr;
    switch (expr->operation) {
    case OF_PARENTHESES:
    case OF_IDENTITY: return da;
    case OF_NEGATE: return create_sum(pool, OF_SUBTRACT, nullptr, da);
    case OF_SCALE: return create_quotient(pool, da, create_number(pool, expr->standard_deviation));
    case OF_ADD:
    case OF_SUBTRACT: return create_sum(pool, expr->operation, da, db);
    case OF_MULTIPLY:
        return create_sum(pool, OF_ADD, create_product(pool, da, b), create_product(pool, db, a));
    case OF_DIVIDE:
        return create_quotient(
            pool, create_sum(pool, OF_SUBTRACT, da, create_product(pool, db, expr)), b);
    case OF_POWER: return differentiate_power(expr, da, db, pool);
    case OF_FUNCTION: return differentiate_call(expr, da, pool);
    default: return nullptr;
    }
}
