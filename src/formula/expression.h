/* The syntax tree of a formula or of one of its variables, and the parser that builds it. */
#ifndef OF_FORMULA_EXPRESSION_H
#define OF_FORMULA_EXPRESSION_H

#include "base/text.h"

/* Range tests rely on the order of these constants. */
typedef enum {
    /* Leaves */
    OF_NUMBER,
    OF_NAME,
    OF_DOT,
    /* One operand, in `left` */
    OF_PARENTHESES,
    OF_NEGATE,
    /* Two operands */
    OF_ADD,
    OF_SUBTRACT,
    OF_MULTIPLY,
    OF_DIVIDE,
    OF_POWER,
    OF_COLON,
    OF_LESS,
    OF_LESS_EQUAL,
    OF_GREATER,
    OF_GREATER_EQUAL,
    OF_EQUAL,
    OF_NOT_EQUAL,
    /* Calls; the first argument is in `left`, and any second one in `right` */
    OF_IDENTITY,
    OF_FUNCTION,
    OF_SCALE,
    OF_FACTOR,
    OF_OFFSET,
    OF_CBIND,
    OF_POLY,
    OF_SPLINE
} of_operation;

typedef struct of_expr {
    of_operation operation;
    const char *text; /* of the number, the name, the operator or the function */
    struct of_expr *left, *right;
    int64_t position; /* in the formula, in characters from 1 */
    int64_t depth;    /* the maximum number of operators on a path to a leaf */
    bool is_from_dot; /* a name that '.' expanded to */

    double number;
    double (*function)(double);
    const char *reference; /* factor(x, ref=...) */
    bool is_lowercased;    /* a factor whose labels are converted to lower case */

    /* Set once the expression is bound to a table. */
    int64_t column;                  /* of a name, in the table */
    double mean, standard_deviation; /* of scale() */
} of_expr;

typedef struct {
    of_expr *response, *predictors;
} of_formula;

/* Parses "response ~ predictors" into `pool`. */
[[nodiscard]] oddsfit_status of_parse_formula(const char *text, of_pool *pool, of_formula *out,
                                              oddsfit_error *error);
/* Parses a single variable, such as log(x) or factor(x), as of_print_expression writes it. */
[[nodiscard]] oddsfit_status of_parse_variable(const char *text, of_pool *pool, of_expr **out,
                                               oddsfit_error *error);

/* Fails unless `expr` is arithmetic on columns or, if `is_top_level`, a call of factor(), poly() or
 * ns() on such arithmetic. */
[[nodiscard]] oddsfit_status of_check_variable(const of_expr *expr, bool is_top_level,
                                               oddsfit_error *error);

/* Returns a canonical text that parses to the same tree, or null if an allocation fails. */
const char *of_print_expression(const of_expr *expr, of_pool *pool);

/* Returns the variable's name in results: a column's name without backticks, or the text of `expr`
 * without factor(). Returns null if an allocation fails. */
const char *of_format_variable_name(of_expr *expr, of_pool *pool);

/* Calls `visit` on each node in post-order, until a call fails. It modifies the tree temporarily,
 * so it is not thread-safe. */
[[nodiscard]] oddsfit_status
of_walk_expression(of_expr *expr, oddsfit_status (*visit)(of_expr *, void *), void *context);

/* Returns the argument of a call of factor(), or else `expr`. */
static inline of_expr *of_unwrap_factor(of_expr *expr)
{
    return expr->operation == OF_FACTOR ? expr->left : expr;
}

static inline bool of_is_basis_call(const of_expr *expr)
{
    return expr->operation == OF_POLY || expr->operation == OF_SPLINE;
}

/* Returns the degree of a call of poly(), or the degrees of freedom of a call of ns(). */
static inline int64_t of_get_basis_width(const of_expr *expr)
{
    return (int64_t)expr->right->number;
}

/* Returns the first argument of a call of factor(), poly() or ns(), or else `expr`. */
static inline of_expr *of_get_numeric_argument(of_expr *expr)
{
    return of_is_basis_call(expr) ? expr->left : of_unwrap_factor(expr);
}

static inline bool of_is_comparison(const of_expr *expr)
{
    return expr->operation >= OF_LESS && expr->operation <= OF_NOT_EQUAL;
}

/* Returns whether the value of `expr` is that of a comparison. Such a variable is a factor, as in
 * R. */
static inline bool of_is_logical(const of_expr *expr)
{
    while (expr->operation == OF_IDENTITY || expr->operation == OF_PARENTHESES) expr = expr->left;
    return of_is_comparison(expr);
}

/* Accepts every byte of a non-ASCII character. */
static inline bool of_is_name_start(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' || (c & 0x80);
}

static inline bool of_is_digit(char c) { return c >= '0' && c <= '9'; }

#endif
