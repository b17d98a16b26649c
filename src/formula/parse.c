/* A precedence-climbing parser for formulas, with R's grammar and operator precedence. */
#include "base/numbers.h"
#include "base/option_citation.h"
#include "base/unicode.h"
#include "formula/basis.h"
#include "formula/expression.h"
#include "io/cell_parser.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr size_t MAX_FORMULA_BYTES = 1 << 20;
constexpr int MAX_BRACKET_DEPTH = 64;
/* It bounds the stack, and exceeds what the limits on brackets and operations allow together. */
constexpr int MAX_RECURSION_DEPTH = 1024;

typedef enum : int { COMPARISON = 1, SUM, PRODUCT, INTERACTION, SIGN, POWER } precedence_level;

/* An operator precedes any other that is a prefix of it. */
static const struct {
    const char *text;
    of_operation operation;
    precedence_level precedence;
} OPERATORS[] = {{"<=", OF_LESS_EQUAL, COMPARISON},
                 {">=", OF_GREATER_EQUAL, COMPARISON},
                 {"==", OF_EQUAL, COMPARISON},
                 {"!=", OF_NOT_EQUAL, COMPARISON},
                 {"<", OF_LESS, COMPARISON},
                 {">", OF_GREATER, COMPARISON},
                 {"+", OF_ADD, SUM},
                 {"-", OF_SUBTRACT, SUM},
                 {"**", OF_POWER, POWER},
                 {"^", OF_POWER, POWER},
                 {"*", OF_MULTIPLY, PRODUCT},
                 {"/", OF_DIVIDE, PRODUCT},
                 {":", OF_COLON, INTERACTION}};

static const struct {
    const char *name;
    of_operation operation;
    double (*function)(double);
} FUNCTIONS[] = {{"I", OF_IDENTITY, nullptr},   {"log", OF_FUNCTION, log},
                 {"log1p", OF_FUNCTION, log1p}, {"log2", OF_FUNCTION, log2},
                 {"log10", OF_FUNCTION, log10}, {"sqrt", OF_FUNCTION, sqrt},
                 {"exp", OF_FUNCTION, exp},     {"abs", OF_FUNCTION, fabs},
                 {"scale", OF_SCALE, nullptr},  {"factor", OF_FACTOR, nullptr},
                 {"C", OF_FACTOR, nullptr},     {"as.factor", OF_FACTOR, nullptr},
                 {"lower", OF_FACTOR, nullptr}, {"offset", OF_OFFSET, nullptr},
                 {"cbind", OF_CBIND, nullptr},  {"poly", OF_POLY, nullptr},
                 {"ns", OF_SPLINE, nullptr}};

typedef struct {
    const char *cursor; /* the next byte */
    int64_t position;   /* of `cursor`, in characters from 1 */
    int recursion_depth, bracket_depth;
    of_pool *pool;
    oddsfit_error *error;
} formula_parser;

static oddsfit_status parse_expression(formula_parser *parser, int min_precedence, of_expr **out);

static void advance_cursor(formula_parser *parser, size_t byte_count)
{
    for (; byte_count > 0; byte_count--) parser->position += (*parser->cursor++ & 0xc0) != 0x80;
}

/* Skips white space, and returns the next byte. */
static char peek_byte(formula_parser *parser)
{
    advance_cursor(parser, strspn(parser->cursor, " \t\r\n"));
    return *parser->cursor;
}

/* Consumes `token` if it is next. */
static bool accept_token(formula_parser *parser, const char *token)
{
    const bool is_found = peek_byte(parser) && strncmp(parser->cursor, token, strlen(token)) == 0;
    if (is_found) advance_cursor(parser, strlen(token));
    return is_found;
}

/* Reports `message` at the cursor. If an unsupported operator is there, a hint about it replaces
 * `message`. */
static oddsfit_status report_syntax_error(formula_parser *parser, const char *message)
{
    if (peek_byte(parser) == '|' && parser->position > 2 &&
        (parser->cursor[-1] == '1' || (parser->cursor[-1] == ' ' && parser->cursor[-2] == '1')))
        message = "there are no random effects; write 'or' as a sum, as in "
                  "I((a > 0) + (b > 1) > 0), and for cluster-robust standard errors "
                  "use " OF_CITE(cluster);
    else if (peek_byte(parser) == '&' || peek_byte(parser) == '|' || peek_byte(parser) == '%')
        message =
            "there is no such operator; write 'and' as a product, as in I((a > 0) * (b > 0)), "
            "and nesting as a / b";
    if (!peek_byte(parser))
        return OF_FAIL(parser->error, ODDSFIT_BAD_ARGUMENT, "at the end of the formula: %s",
                       OF_SPELL(message));
    return OF_FAIL(parser->error, ODDSFIT_BAD_ARGUMENT,
                   "in the formula at character %" PRId64 " ('%.24s'): %s", parser->position,
                   parser->cursor, OF_SPELL(message));
}

/* Allocates a copy of `node`, whose `depth` is 1 for an operator and otherwise 0, and adds the
 * depth of its operands. */
static oddsfit_status create_node(formula_parser *parser, of_expr node, of_expr **out)
{
    *out = OF_NEW(parser->pool, of_expr, 1);
    if (parser->pool->has_failed) return of_fail_no_memory(parser->error);
    node.depth += of_max(node.left ? node.left->depth : 0, node.right ? node.right->depth : 0);
    **out = node;
    return ODDSFIT_OK;
}

/* Consumes `length` bytes, and returns a copy of them. */
static const char *take_text(formula_parser *parser, size_t length)
{
    const char *text = of_format_string(parser->pool, "%.*s", (int)length, parser->cursor);
    advance_cursor(parser, length);
    return text;
}

/* The cursor is at the opening quote. A backslash escapes that quote or another backslash. */
static oddsfit_status parse_quoted(formula_parser *parser, const char **out)
{
    const char quote = *parser->cursor, *end = parser->cursor + 1;
    of_text text = {.pool = parser->pool};
    for (; *end != quote; end++) {
        if (!*end) return report_syntax_error(parser, "this quote is never closed");
        if (*end == '\\' && (end[1] == quote || end[1] == '\\')) end++;
        of_append_bytes(&text, end, 1);
    }
    advance_cursor(parser, (size_t)(end + 1 - parser->cursor));
    *out = of_get_string(&text);
    return parser->pool->has_failed ? of_fail_no_memory(parser->error) : ODDSFIT_OK;
}

static size_t get_number_length(const char *cursor)
{
    size_t length = strspn(cursor, "0123456789.");
    if (cursor[length] != 'e' && cursor[length] != 'E') return length;
    const size_t sign_length = cursor[length + 1] == '+' || cursor[length + 1] == '-';
    const size_t digit_count = strspn(cursor + length + 1 + sign_length, "0123456789");
    return digit_count ? length + 1 + sign_length + digit_count : length;
}

static size_t get_name_length(const char *cursor)
{
    size_t length = 0;
    while (of_is_name_start(cursor[length]) || of_is_digit(cursor[length])) length++;
    return length;
}

static oddsfit_status parse_number(formula_parser *parser, of_expr **out)
{
    of_expr node = {.operation = OF_NUMBER, .position = parser->position};
    const size_t length = get_number_length(parser->cursor);
    if (of_is_name_start(parser->cursor[length]) ||
        !of_parse_number(parser->cursor, (int64_t)length, &node.number) || isinf(node.number))
        return report_syntax_error(
            parser, "this is not a number; a name that starts with a digit goes in backticks, "
                    "as in `2nd dose`");
    node.text = take_text(parser, length);
    return create_node(parser, node, out);
}

/* Returns the length of a date such as 2024-01-31 at `cursor`, including any quotes; or 0. */
static size_t get_date_length(const char *cursor)
{
    static const char PATTERN[] = "0000-00-00";
    const bool is_quoted = *cursor == '"' || *cursor == '\'';
    const char *date = cursor + is_quoted;
    for (size_t k = 0; PATTERN[k]; k++)
        if (PATTERN[k] == '0' ? !of_is_digit(date[k]) : date[k] != '-') return 0;
    const char next = date[strlen(PATTERN)];
    return (is_quoted ? next == *cursor : !of_is_digit(next) && next != '.')
               ? strlen(PATTERN) + 2 * (size_t)is_quoted
               : 0;
}

/* A date becomes its number of days since 1970, as it does in the data. */
static oddsfit_status parse_date(formula_parser *parser, of_expr **out)
{
    const size_t length = get_date_length(parser->cursor),
                 quote_length = !of_is_digit(*parser->cursor);
    const of_parsed_cell cell = of_parse_cell(
        parser->cursor + quote_length, (int64_t)(length - 2 * quote_length), OF_DATE_ORDERS, 0);
    if (!cell.formats)
        return report_syntax_error(parser,
                                   "there is no such date; write the year, the month and the day");
    const double days = cell.values[0];
    of_expr node = {.operation = OF_NUMBER,
                    .position = parser->position,
                    .number = fabs(days),
                    .text = of_format_string(parser->pool, "%.0f", fabs(days))};
    advance_cursor(parser, length);
    OF_TRY(create_node(parser, node, out));
    if (days >= 0) return ODDSFIT_OK;
    return create_node(
        parser,
        (of_expr){.operation = OF_NEGATE, .text = "-", .left = *out, .position = node.position},
        out);
}

static oddsfit_status parse_reference(formula_parser *parser, const char **out)
{
    if (!accept_token(parser, "ref") || !accept_token(parser, "="))
        return report_syntax_error(parser, "expected ref=, as in factor(race, ref=\"3\")");
    const char first = peek_byte(parser);
    if (first == '"' || first == '\'') return parse_quoted(parser, out);
    const size_t sign_length = first == '-',
                 length = sign_length + get_name_length(parser->cursor + sign_length);
    if (length == 0)
        return report_syntax_error(
            parser, "expected the reference level in quotes, as in factor(race, ref=\"3\")");
    *out = take_text(parser, length);
    return ODDSFIT_OK;
}

/* Parses the second argument of poly() or ns(). Its text is normalised, so that ns(x, df = 3.0) is
 * the same variable as ns(x, 3). */
static oddsfit_status parse_width(formula_parser *parser, bool is_spline, of_expr **out)
{
    const char *message =
        is_spline ? "ns() takes a column and from 1 to 100 degrees of freedom, as in ns(age, 3)"
                  : "poly() takes a column and a degree from 1 to 25, as in poly(age, 2); for raw "
                    "powers, write age + I(age^2)";
    if (!accept_token(parser, ",") ||
        (accept_token(parser, is_spline ? "df" : "degree") && !accept_token(parser, "=")) ||
        !of_is_digit(peek_byte(parser)))
        return report_syntax_error(parser, message);
    const formula_parser checkpoint = *parser;
    OF_TRY(parse_number(parser, out));
    const double width = (*out)->number;
    (*out)->text = of_format_string(parser->pool, "%g", width);
    if (parser->pool->has_failed) return of_fail_no_memory(parser->error);
    if (width >= 1 && width <= (is_spline ? OF_MAX_SPLINE_DF : OF_MAX_POLY_DEGREE) &&
        width == floor(width) && peek_byte(parser) != ',')
        return ODDSFIT_OK;
    *parser = checkpoint;
    return report_syntax_error(parser, message);
}

/* The unknown name has `length` bytes at the cursor. Other tools' functions get a specific hint. */
static oddsfit_status reject_unknown_function(formula_parser *parser, size_t length)
{
    static const char *const HINTS[][2] = {
        {"rcs bs cr", "there is no such function; for a natural spline, write ns(x, 3)"},
        {"relevel Treatment", "there is no such function; write factor(x, ref=\"level\")"},
        {"cut",
         "there is no such function; write factor((x > 40) + (x > 60)), with your own cut points"},
        {"np.log np.log1p np.log2 np.log10 np.sqrt np.exp np.abs", "leave out 'np.'"},
        {"strata", "there are no conditional (matched) models; a few strata can be a factor()"}};
    for (size_t k = 0; k < sizeof HINTS / sizeof *HINTS; k++)
        for (const char *name = HINTS[k][0]; *name;
             name += strcspn(name, " "), name += *name == ' ')
            if (strcspn(name, " ") == length && strncmp(name, parser->cursor, length) == 0)
                return report_syntax_error(parser, HINTS[k][1]);
    return report_syntax_error(
        parser,
        "there is no such function; use I, log, log1p, log2, log10, sqrt, exp, abs, "
        "scale, poly, ns, factor, lower or offset, and put a name that has brackets in backticks");
}

/* Parses an expression that follows an opening bracket. */
static oddsfit_status parse_bracketed(formula_parser *parser, of_expr **out)
{
    if (++parser->bracket_depth > MAX_BRACKET_DEPTH)
        return report_syntax_error(parser, "brackets may be nested at most 64 deep");
    OF_TRY(parse_expression(parser, COMPARISON, out));
    parser->bracket_depth--;
    return ODDSFIT_OK;
}

/* The function's name has `length` bytes at the cursor. factor(lower(x)) becomes lower(x). */
static oddsfit_status parse_call(formula_parser *parser, size_t length, of_expr **out)
{
    size_t k = 0;
    const size_t count = sizeof FUNCTIONS / sizeof *FUNCTIONS;
    while (k < count && !(strlen(FUNCTIONS[k].name) == length &&
                          strncmp(parser->cursor, FUNCTIONS[k].name, length) == 0))
        k++;
    if (k == count) return reject_unknown_function(parser, length);
    of_expr node = {.operation = FUNCTIONS[k].operation,
                    .function = FUNCTIONS[k].function,
                    .position = parser->position};
    node.text = node.operation == OF_FACTOR ? "factor" : FUNCTIONS[k].name;
    node.is_lowercased = strcmp(FUNCTIONS[k].name, "lower") == 0;
    advance_cursor(parser, length);
    accept_token(parser, "(");
    OF_TRY(parse_bracketed(parser, &node.left));
    if (node.operation == OF_FACTOR && node.left->is_lowercased)
        node.is_lowercased = true, node.reference = node.left->reference,
        node.left = node.left->left;
    if (node.is_lowercased && node.left->operation != OF_NAME)
        return report_syntax_error(parser, "lower() takes a column's name");
    if (node.is_lowercased) node.text = "lower";
    if (node.operation == OF_CBIND) {
        if (!accept_token(parser, ","))
            return report_syntax_error(parser,
                                       "expected a comma, as in cbind(successes, failures)");
        OF_TRY(parse_bracketed(parser, &node.right));
    }
    if (of_is_basis_call(&node))
        OF_TRY(parse_width(parser, node.operation == OF_SPLINE, &node.right));
    if (node.operation == OF_FACTOR && accept_token(parser, ","))
        OF_TRY(parse_reference(parser, &node.reference));
    if (peek_byte(parser) == ',')
        return report_syntax_error(parser, "the function takes no further argument");
    return accept_token(parser, ")")
               ? create_node(parser, node, out)
               : report_syntax_error(parser,
                                     "expected ')'; a name that has spaces goes in backticks");
}

static oddsfit_status parse_name(formula_parser *parser, of_expr **out)
{
    of_expr node = {.operation = OF_NAME, .position = parser->position};
    if (*parser->cursor == '`') {
        OF_TRY(parse_quoted(parser, &node.text));
        return create_node(parser, node, out);
    }
    const size_t length = get_name_length(parser->cursor);
    if (parser->cursor[length + strspn(parser->cursor + length, " ")] == '(')
        return parse_call(parser, length, out);
    if (length == 1 && *parser->cursor == '.') node.operation = OF_DOT;
    node.text = take_text(parser, length);
    return create_node(parser, node, out);
}

static oddsfit_status parse_operand(formula_parser *parser, of_expr **out)
{
    const char first = peek_byte(parser);
    of_expr node = {.position = parser->position};
    if (get_date_length(parser->cursor)) return parse_date(parser, out);
    if (of_is_digit(first) || (first == '.' && of_is_digit(parser->cursor[1])))
        return parse_number(parser, out);
    if (first == '`' || of_is_name_start(first)) return parse_name(parser, out);
    if (accept_token(parser, "+")) return parse_expression(parser, SIGN, out);
    if (accept_token(parser, "-")) {
        node.operation = OF_NEGATE, node.text = "-", node.depth = 1;
        OF_TRY(parse_expression(parser, SIGN, &node.left));
        return create_node(parser, node, out);
    }
    if (accept_token(parser, "(")) {
        node.operation = OF_PARENTHESES, node.text = "";
        OF_TRY(parse_bracketed(parser, &node.left));
        return accept_token(parser, ")") ? create_node(parser, node, out)
                                         : report_syntax_error(parser, "expected ')'");
    }
    if (first == '"' || first == '\'')
        return report_syntax_error(
            parser, "text in quotes can only be a reference level; recode a text column in the "
                    "file, and put a column's name in backticks");
    return report_syntax_error(parser, "expected a column's name, a function or a number");
}

/* Parses an operand, and then all binary operators of at least `min_precedence`. */
static oddsfit_status parse_expression(formula_parser *parser, int min_precedence, of_expr **out)
{
    if (++parser->recursion_depth > MAX_RECURSION_DEPTH)
        return report_syntax_error(parser,
                                   "an expression may have at most 500 operations in a row");
    OF_TRY(parse_operand(parser, out));
    const size_t count = sizeof OPERATORS / sizeof *OPERATORS;
    while (peek_byte(parser)) {
        size_t k = 0;
        while (k < count &&
               strncmp(parser->cursor, OPERATORS[k].text, strlen(OPERATORS[k].text)) != 0)
            k++;
        if (k == count || OPERATORS[k].precedence < min_precedence) break;
        const bool is_power = OPERATORS[k].operation == OF_POWER; /* right-associative */
        of_expr node = {.operation = OPERATORS[k].operation,
                        .text = is_power ? "^" : OPERATORS[k].text,
                        .left = *out,
                        .depth = 1,
                        .position = parser->position};
        accept_token(parser, OPERATORS[k].text);
        OF_TRY(parse_expression(parser, OPERATORS[k].precedence + !is_power, &node.right));
        OF_TRY(create_node(parser, node, out));
    }
    parser->recursion_depth--;
    return ODDSFIT_OK;
}

static oddsfit_status init_parser(formula_parser *parser, const char *text, of_pool *pool,
                                  oddsfit_error *error)
{
    *parser = (formula_parser){.cursor = text, .position = 1, .pool = pool, .error = error};
    if (!text) return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "the formula is NULL");
    const size_t length = strlen(text);
    if (length > MAX_FORMULA_BYTES)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "a formula may be at most 1 MiB long; '.' stands for all other columns");
    if (of_is_valid_utf8(text, (int64_t)length)) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                   "the formula is not UTF-8 text; check the terminal's encoding");
}

static oddsfit_status expect_end(formula_parser *parser)
{
    if (peek_byte(parser) == ')') return report_syntax_error(parser, "this bracket closes nothing");
    return peek_byte(parser)
               ? report_syntax_error(
                     parser, "expected an operator such as '+'; a name that has spaces or symbols "
                             "goes in backticks")
               : ODDSFIT_OK;
}

oddsfit_status of_parse_formula(const char *text, of_pool *pool, of_formula *out,
                                oddsfit_error *error)
{
    formula_parser parser;
    OF_TRY(init_parser(&parser, text, pool, error));
    if (!strchr(text, '~') || peek_byte(&parser) == '~')
        return OF_FAIL(
            error, ODDSFIT_BAD_ARGUMENT,
            "the formula '%.80s' needs a response, '~' and predictors, as in 'low ~ age + smoke'",
            text);
    OF_TRY(parse_expression(&parser, COMPARISON, &out->response));
    if (!accept_token(&parser, "~"))
        return report_syntax_error(
            &parser,
            "expected '~' after the response; a name that has spaces or symbols goes in backticks");
    OF_TRY(parse_expression(&parser, COMPARISON, &out->predictors));
    OF_TRY(expect_end(&parser));
    if (out->response->operation != OF_CBIND)
        return of_check_variable(of_unwrap_factor(out->response), false, error);
    OF_TRY(of_check_variable(out->response->left, false, error));
    return of_check_variable(out->response->right, false, error);
}

oddsfit_status of_parse_variable(const char *text, of_pool *pool, of_expr **out,
                                 oddsfit_error *error)
{
    formula_parser parser;
    OF_TRY(init_parser(&parser, text, pool, error));
    OF_TRY(parse_expression(&parser, COMPARISON, out));
    OF_TRY(expect_end(&parser));
    return of_check_variable(*out, true, error);
}
