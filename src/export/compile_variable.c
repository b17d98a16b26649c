/* Compiles a variable's arithmetic, its spline or polynomial basis, or its factor levels. */
#include "export/compile_variable.h"

#include "base/unicode.h"
#include "design/levels.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_SPELLINGS_PER_LEVEL = 3;

/* Turns a constant into a step. A database may fold constants while it plans a query, and then
 * fails on an invalid operation even if a CASE expression guards it. */
static of_operand materialise_constant(of_program *program, of_operand operand)
{
    return of_is_constant(operand)
               ? OF_ADD_STEP(program, program->language->templates.constant, operand)
               : operand;
}

/* Leaves at most one operand as a literal, and only if constant folding cannot fail on it. */
static of_operand compile_binary_operation(of_program *program, of_operation operation,
                                           of_operand left, of_operand right)
{
    if (operation == OF_POWER && of_is_constant(right) && right.value == 2) {
        operation = OF_MULTIPLY;
        right = left;
    }
    const bool is_comparison = operation >= OF_LESS;
    if (of_is_constant(right) || !isnormal(left.value)) left = materialise_constant(program, left);
    if (!is_comparison && !isnormal(right.value)) right = materialise_constant(program, right);
    return OF_ADD_STEP(program, program->language->templates.operators[operation], left, right);
}

static const char *find_function_template(of_program *program, const char *name)
{
    const of_templates *templates = &program->language->templates;
    const char *const functions[][2] = {{"log", templates->log},   {"log1p", templates->log1p},
                                        {"log2", templates->log2}, {"log10", templates->log10},
                                        {"sqrt", templates->sqrt}, {"exp", templates->exp},
                                        {"abs", templates->abs}};
    for (size_t k = 0; k < sizeof functions / sizeof *functions; k++)
        if (strcmp(name, functions[k][0]) == 0) return functions[k][1];
    program->deferred_error = "the formula has a function that cannot be exported";
    return "$a";
}

static of_operand compile_expression(of_program *program, const of_expr *expr)
{
    if (expr->operation == OF_NAME)
        return program->language->compile_numeric_input(program, expr->text);
    if (expr->operation == OF_NUMBER) return of_make_constant(expr->number);
    const of_operand left = compile_expression(program, expr->left);
    switch (expr->operation) {
    case OF_PARENTHESES:
    case OF_IDENTITY: return left;
    case OF_NEGATE:
        return of_is_constant(left) ? of_make_constant(-left.value)
                                    : OF_ADD_STEP(program, "-$a", left);
    case OF_FUNCTION:
        return OF_ADD_STEP(program, find_function_template(program, expr->text),
                           materialise_constant(program, left));
    case OF_SCALE:
        return compile_binary_operation(
            program, OF_DIVIDE,
            compile_binary_operation(program, OF_SUBTRACT, left, of_make_constant(expr->mean)),
            of_make_constant(expr->standard_deviation));
    default:
        return compile_binary_operation(program, expr->operation, left,
                                        compile_expression(program, expr->right));
    }
}

static of_operand compile_lookup(of_program *program, of_operand index, const double *values,
                                 int64_t count)
{
    program->language->append_lookup(program, index, values, count);
    return of_finish_step(program);
}

/* Finds the spline's segment by counting the knots up to x, and evaluates each column's cubic on
 * that segment by Horner's rule. */
static void compile_spline(of_program *program, const of_term_basis *basis, of_operand x,
                           of_operand *columns)
{
    const of_templates *templates = &program->language->templates;
    const int64_t width = basis->width, segment_count = width + 2;
    for (int64_t k = 0; k <= width; k++) {
        of_append_code(program, k ? " + " : "");
        OF_APPEND_TEMPLATE(program, templates->operators[OF_GREATER_EQUAL], x,
                           of_make_constant(basis->knots[k]));
    }
    const of_operand segment = of_finish_step(program);
    const of_operand shifted = compile_binary_operation(
        program, OF_SUBTRACT, x, compile_lookup(program, segment, basis->origins, segment_count));
    const of_operand scaled = compile_binary_operation(
        program, OF_MULTIPLY, shifted,
        compile_lookup(program, segment, basis->inverse_lengths, segment_count));
    // Only the outer segments are unbounded, and they are linear.
    double max_slope = 1;
    for (int64_t k = 0; k < segment_count * width; k++)
        max_slope = fmax(max_slope, fabs(basis->cubics[4 * k + 1]));
    const of_operand t =
        OF_ADD_STEP(program, templates->range_check, scaled, of_make_constant(1e-50),
                    of_make_constant(0.999 * DBL_MAX / max_slope));
    double coefficients[OF_MAX_SPLINE_DF + 2];
    for (int64_t j = 0; j < width; j++) {
        for (int power = 0; power < 4; power++) {
            for (int64_t k = 0; k < segment_count; k++)
                coefficients[k] = basis->cubics[(k * width + j) * 4 + power];
            program->language->append_lookup(program, segment, coefficients, segment_count);
            OF_APPEND_TEMPLATE(program, power < 3 ? " + $a * (" : ")))", t);
        }
        columns[j] = of_finish_step(program);
    }
}

/* Returns the largest |x| for which no column of a polynomial basis overflows. For large x, column
 * k is about x^(k + 1) divided by the product of the norms. */
static double compute_max_polynomial_argument(const of_term_basis *basis)
{
    constexpr double max_exponent = 307;
    double exponent = max_exponent, log_norm_sum = 0;
    for (int64_t k = 0; k < basis->width; k++) {
        log_norm_sum += log10(basis->norms[k]);
        exponent =
            fmin(exponent, (max_exponent + log_norm_sum + fmin(0, log10(basis->norms[k + 1]))) /
                               (double)(k + 1));
    }
    return pow(10, exponent);
}

/* Evaluates the three-term recurrence of the orthonormal polynomials. */
static void compile_polynomial(of_program *program, const of_term_basis *basis, of_operand x,
                               of_operand *columns)
{
    x = OF_ADD_STEP(program, program->language->templates.range_check, x,
                    of_make_constant(1e-60 * basis->norms[1]),
                    of_make_constant(compute_max_polynomial_argument(basis)));
    columns[0] = OF_ADD_STEP(program, "($a - $b) * $c", x, of_make_constant(basis->centres[0]),
                             of_make_constant(1 / basis->norms[0] / basis->norms[1]));
    for (int64_t k = 1; k < basis->width; k++)
        columns[k] = OF_ADD_STEP(program, "(($a - $b) * $c - $d * $e) / $f", x,
                                 of_make_constant(basis->centres[k]), columns[k - 1],
                                 of_make_constant(basis->norms[k]),
                                 k > 1 ? columns[k - 2] : of_make_constant(1 / basis->norms[0]),
                                 of_make_constant(basis->norms[k + 1]));
}

/* Writes the numeric value of each level. Returns false if some level is not a number, or is a
 * column's value with more digits than a double has. */
static bool parse_level_values(const of_variable *factor, double *values)
{
    const of_expr *argument = of_unwrap_factor(factor->expr);
    const bool is_logical = of_is_logical(argument), is_column = argument->operation == OF_NAME;
    for (int64_t k = 0; k < factor->level_count; k++) {
        values[k] = of_parse_boolean_label(factor->levels[k]) == 1;
        if (is_logical) continue;
        if (!factor->has_numeric_levels || !of_parse_numeric_label(factor->levels[k], &values[k]) ||
            (is_column && fabs(values[k]) >= 1e15))
            return false;
    }
    return true;
}

static int compare_spellings(const void *left, const void *right)
{
    return strcmp(((const of_level_spelling *)left)->text,
                  ((const of_level_spelling *)right)->text);
}

/* Returns true if the levels are false, true or both, each in one spelling. */
static bool is_boolean_factor(const of_variable *factor)
{
    for (int64_t k = 0; k < factor->level_count; k++)
        if (of_parse_boolean_label(factor->levels[k]) < 0) return false;
    return factor->level_count == 1 ||
           (factor->level_count == 2 && strcasecmp(factor->levels[0], factor->levels[1]) != 0);
}

/* Writes the texts that denote `level`, which may repeat. A boolean may be a number, accents may be
 * decomposed, and DuckDB reads a column of yes and no as booleans. */
static void list_spellings(const of_variable *factor, int64_t level, bool is_boolean,
                           of_text *scratch, const char *spellings[MAX_SPELLINGS_PER_LEVEL])
{
    const char *label = factor->levels[level];
    if (is_boolean) {
        const bool is_true = of_parse_boolean_label(label) == 1;
        spellings[0] = is_true ? "true" : "false";
        spellings[1] = is_true ? "1" : "0";
        spellings[2] = is_true ? "1.0" : "0.0";
        return;
    }
    const bool is_yes_no = factor->level_count == 2 && strcasecmp(factor->levels[0], "no") == 0 &&
                           strcasecmp(factor->levels[1], "yes") == 0;
    spellings[0] = label;
    spellings[1] = of_decompose_string(scratch, label);
    spellings[2] = !is_yes_no ? label : level == 1 ? "true" : "false";
}

static of_operand compile_text_factor(of_program *program, const of_variable *factor)
{
    of_pool *pool = program->pool;
    of_dictionary known_spellings = {.text.pool = pool}, upper_case_letters = {.text.pool = pool};
    of_text scratch = {.pool = pool};
    const bool is_boolean = is_boolean_factor(factor);
    of_level_matcher matcher = {
        .column = of_unwrap_factor(factor->expr)->text,
        .spellings = OF_NEW(pool, of_level_spelling, MAX_SPELLINGS_PER_LEVEL * factor->level_count),
        .ignores_case = is_boolean || factor->expr->is_lowercased,
        .upper_case_letters = &upper_case_letters};
    for (int64_t level = 0; level < factor->level_count && !pool->has_failed; level++) {
        const char *label = factor->levels[level], *spellings[MAX_SPELLINGS_PER_LEVEL];
        list_spellings(factor, level, is_boolean, &scratch, spellings);
        for (int k = 0; k < MAX_SPELLINGS_PER_LEVEL; k++)
            if (of_intern_string(&known_spellings, spellings[k]) == matcher.spelling_count)
                matcher.spellings[matcher.spelling_count++] =
                    (of_level_spelling){of_copy_string(pool, spellings[k]), level};
        matcher.has_outer_spaces |=
            label[0] && (label[0] == ' ' || label[strlen(label) - 1] == ' ');
        if (factor->expr->is_lowercased) of_collect_upper_case_letters(label, &upper_case_letters);
    }
    if (pool->has_failed) return of_make_constant(0);
    qsort(matcher.spellings, (size_t)matcher.spelling_count, sizeof *matcher.spellings,
          compare_spellings);
    return program->language->compile_level_input(program, &matcher);
}

static of_operand compile_factor(of_program *program, const of_variable *factor)
{
    const of_expr *argument = of_unwrap_factor(factor->expr);
    const bool is_column = argument->operation == OF_NAME;
    double *values = OF_NEW(program->pool, double, factor->level_count);
    if (!values) return of_make_constant(0);
    if (!parse_level_values(factor, values) && is_column)
        return compile_text_factor(program, factor);
    // A computed value may differ from the fit's in its last digit.
    const double tolerance = is_column || of_is_logical(argument) ? 0 : 4 * DBL_EPSILON;
    const of_operand value = materialise_constant(program, compile_expression(program, argument));
    program->language->append_level_search(program, value, values, factor->level_count, tolerance);
    return of_finish_step(program);
}

const of_operand *of_compile_variable(of_program *program, const of_variable *variable)
{
    const of_term_basis *basis = &variable->basis;
    of_operand *columns = OF_NEW(program->pool, of_operand, of_max(1, basis->width));
    if (!columns) return nullptr;
    if (variable->is_factor)
        *columns = compile_factor(program, variable);
    else
        *columns = materialise_constant(
            program, compile_expression(program, of_get_numeric_argument(variable->expr)));
    if (basis->width)
        (basis->knots ? compile_spline : compile_polynomial)(program, basis, *columns, columns);
    return columns;
}
