/* Writes a program as one SELECT statement, with a common table expression for each stage.
 *
 * DuckDB and PostgreSQL raise an error for an argument outside a function's domain, and PostgreSQL
 * also for overflow and underflow, so a CASE expression guards every operation. Names and labels
 * from the data occur only in quotes. */
#include "export/sql_language.h"

#include "base/unicode.h"
#include "design/column_formats.h"
#include "export/sql_time.h"
#include "report/prediction_csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr int MAX_STAGE_COLUMNS = 1600;      // PostgreSQL's limit
constexpr int64_t MAX_IDENTIFIER_BYTES = 63; // PostgreSQL truncates a longer identifier
constexpr int64_t MAX_NESTED_REPLACEMENTS = 8;

/* Stops the planner from inlining a stage, which would repeat each step wherever it is used. */
static const char OPTIMISATION_FENCE[] = "LIMIT 1000000000000000000 OFFSET 0";

/* The three databases have no common escape for a control character, so that is an error. */
static void write_quoted(of_program *program, of_text *out, const char *text, int64_t length,
                         char quote)
{
    of_append_bytes(out, &quote, 1);
    for (const char *cursor = text; cursor < text + length;) {
        const int character_length =
            strchr("\n\r\t", *cursor) ? 1 : of_get_printable_length(cursor);
        if (character_length == 0)
            program->deferred_error = "a name or a label contains a control character, which SQL "
                                      "cannot represent; remove it from the data, or export to C";
        if (*cursor == quote) of_append_bytes(out, &quote, 1);
        of_append_bytes(out, cursor, of_max(1, character_length));
        cursor += of_max(1, character_length);
    }
    of_append_bytes(out, &quote, 1);
}

/* `text` is null if memory ran out. */
static const char *quote_text(of_program *program, const char *text, char quote)
{
    of_text out = {.pool = program->pool};
    write_quoted(program, &out, text ? text : "", text ? (int64_t)strlen(text) : 0, quote);
    return of_get_string(&out);
}

static const char *quote_identifier(of_program *program, const char *name)
{
    return quote_text(program, name, '"');
}

static const char *quote_string(of_program *program, const char *text)
{
    return quote_text(program, text, '\'');
}

static bool has_unit(const of_program *program, const char *column, const char *unit)
{
    return strcmp(of_find_column_format(&program->model->terms, column)->unit, unit) == 0;
}

static bool is_temporal(const of_program *program, const char *column)
{
    return has_unit(program, column, "date") || has_unit(program, column, "time");
}

/* Starts a CASE expression with the branches for each value of `text` that must not be cast. A
 * number is a sign, digits, a point, digits and an exponent. That excludes NaN and infinity, and
 * also words and dates, which SQLite would cast to some number. PostgreSQL's cast fails for an
 * exponent outside the range of a double. */
static void append_number_validation(of_program *program, const char *text)
{
    const char *digits = "'0123456789'";
    of_append_format(&program->pending,
                     "CASE WHEN SUBSTR(LTRIM(%s, '+-.'), 1, 1) NOT BETWEEN '0' AND '9'\n"
                     "        THEN CASE %s WHEN 'true' THEN 1 WHEN 'false' THEN 0 END\n"
                     "        WHEN RTRIM(LTRIM(LTRIM(LTRIM(LTRIM(%s, '+-'), %s), '.'), %s), %s)\n"
                     "            NOT IN ('', 'e', 'e-', 'e+') THEN NULL\n        ",
                     text, text, text, digits, digits, digits);
    of_append_format(
        &program->pending,
        "WHEN SUBSTR(%s, 1, 2) IN ('--', '-+', '+-', '++') OR %s LIKE '%%..%%'\n"
        "            OR RTRIM(%s, 'e+-') <> %s THEN NULL\n"
        "        WHEN CASE WHEN %s LIKE '%%e___%%'\n"
        "            THEN CAST(SUBSTR(LTRIM(%s, '+-.0123456789'), 2, 99) AS DOUBLE PRECISION)\n"
        "            END NOT BETWEEN -324 AND 308\n"
        "        THEN CASE WHEN %s LIKE '%%e-%%' THEN 0 END\n        ",
        text, text, text, text, text, text, text);
}

/* Reads a column of any type as a double, or as NULL if it is not a number or a boolean. */
static of_operand compile_plain_number(of_program *program, const char *column)
{
    const char *name = quote_identifier(program, column);
    const char *text = of_format_string(program->pool, "LOWER(TRIM(CAST(t.%s AS TEXT)))", name);
    // PostgreSQL has no cast from a date or a time to a number, even in a branch that never runs.
    const char *source =
        is_temporal(program, column) ? text : of_format_string(program->pool, "t.%s", name);
    if (!text || !source) return of_make_constant(0);
    of_append_code(program, of_get_unit_comment(program, column));
    append_number_validation(program, text);
    for (int64_t k = 0; k < program->missing_code_count; k++) {
        of_append_format(&program->pending, "WHEN CAST(%s AS DOUBLE PRECISION) = ", source);
        OF_APPEND_TEMPLATE(program, "$a THEN NULL\n        ",
                           of_make_constant(program->missing_codes[k]));
    }
    of_append_format(&program->pending, "ELSE CAST(%s AS DOUBLE PRECISION) END", source);
    return of_finish_step(program);
}

/* A column that the fit read as dates or times may have such a type, or hold the number of days. */
static of_operand compile_numeric_input(of_program *program, const char *column)
{
    const of_operand number = compile_plain_number(program, column);
    if (!is_temporal(program, column)) return number;
    const char *name = quote_identifier(program, column);
    of_append_format(&program->pending, "CASE WHEN TRIM(CAST(t.%s AS TEXT)) NOT IN (''", name);
    for (const char *const *token = program->model->missing_tokens; token && *token; token++)
        of_append_format(&program->pending, ", %s", quote_string(program, *token));
    of_append_format(&program->pending, ") THEN LOWER(TRIM(CAST(t.%s AS TEXT))) END", name);
    const of_operand text = of_finish_step(program);
    const of_operand days = has_unit(program, column, "date") ? of_compile_sql_date(program, text)
                                                              : of_compile_sql_time(program, text);
    return OF_ADD_STEP(program, "COALESCE($a, $b)", number, days);
}

/* Replaces each of `letters` in `text` by its lower-case form, as LOWER may handle only ASCII. */
static of_operand compile_case_folding(of_program *program, of_operand text,
                                       const of_dictionary *letters)
{
    for (int64_t first = 0; first < letters->count; first += MAX_NESTED_REPLACEMENTS) {
        const int64_t end = of_min(first + MAX_NESTED_REPLACEMENTS, letters->count);
        for (int64_t k = first; k < end; k++) of_append_code(program, "REPLACE(");
        OF_APPEND_TEMPLATE(program, "$a", text);
        for (int64_t k = first; k < end; k++) {
            const char *letter = of_get_label(letters, k);
            of_append_format(&program->pending, ", '%s', '%s')", letter,
                             of_to_lower_case(&(of_text){.pool = program->pool}, letter));
        }
        text = of_finish_step(program);
    }
    return text;
}

/* Appends the branches and the END of a CASE expression that maps each spelling to its level. */
static void append_spelling_branches(of_program *program, const of_level_matcher *matcher)
{
    for (int64_t k = 0; k < matcher->spelling_count; k++)
        of_append_format(&program->pending, "\n        WHEN %s THEN %" PRId64,
                         quote_string(program, matcher->spellings[k].text),
                         matcher->spellings[k].level);
    of_append_code(program, " END");
}

static of_operand compile_level_input(of_program *program, const of_level_matcher *matcher)
{
    of_append_format(&program->pending,
                     matcher->ignores_case ? "LOWER(CAST(t.%s AS TEXT))"
                                           : "CAST(t.%s AS TEXT) || ''",
                     quote_identifier(program, matcher->column));
    const of_operand text =
        compile_case_folding(program, of_finish_step(program), matcher->upper_case_letters);
    if (matcher->has_outer_spaces) {
        OF_APPEND_TEMPLATE(program, "COALESCE(CASE $a", text);
        append_spelling_branches(program, matcher);
        of_append_code(program, ", ");
    }
    OF_APPEND_TEMPLATE(program, "CASE TRIM($a)", text);
    append_spelling_branches(program, matcher);
    if (matcher->has_outer_spaces) of_append_code(program, ")");
    return of_finish_step(program);
}

/* Zeros are left to the ELSE branch, but a CASE expression needs at least one WHEN. */
static void append_lookup(of_program *program, of_operand index, const double *values,
                          int64_t count)
{
    OF_APPEND_TEMPLATE(program, "CAST(CASE $a", index);
    for (int64_t k = 0, branch_count = 0; k < count; k++) {
        if (values[k] == 0 && (branch_count > 0 || k < count - 1)) continue;
        of_append_format(&program->pending, "%sWHEN %" PRId64,
                         ++branch_count % 3 ? " " : "\n        ", k);
        OF_APPEND_TEMPLATE(program, " THEN $a", of_make_constant(values[k]));
    }
    of_append_code(program, " ELSE 0 END AS DOUBLE PRECISION)");
}

/* Exact matches come first. Without a tolerance, a fractional level also matches its rounding to
 * float32, which is how a REAL column holds it. */
static void append_level_search(of_program *program, of_operand value, const double *levels,
                                int64_t count, double tolerance)
{
    of_append_code(program, "CASE");
    for (int64_t k = 0; k < count; k++) {
        OF_APPEND_TEMPLATE(program, "\n        WHEN $a = $b", value, of_make_constant(levels[k]));
        of_append_format(&program->pending, " THEN %" PRId64, k);
    }
    for (int64_t k = 0; k < count; k++) {
        const double level = levels[k], radius = tolerance * fabs(level);
        const double rounded = level != floor(level) ? (float)level : level;
        if (tolerance > 0)
            OF_APPEND_TEMPLATE(program, "\n        WHEN $a BETWEEN $b AND $c", value,
                               of_make_constant(level - radius), of_make_constant(level + radius));
        else if (rounded != level)
            OF_APPEND_TEMPLATE(program, "\n        WHEN $a = $b", value, of_make_constant(rounded));
        else
            continue;
        of_append_format(&program->pending, " THEN %" PRId64, k);
    }
    of_append_code(program, " END");
}

/* Quotes each dot-separated part of the name, such as a schema. */
static void write_table_name(of_program *program, of_text *out)
{
    for (const char *part = program->name;; part++) {
        const size_t length = strcspn(part, ".");
        write_quoted(program, out, part, (int64_t)length, '"');
        part += length;
        if (!*part) break;
        of_append_string(out, ".");
    }
}

/* Writes the common table expression of `stage`, and returns its column count. It selects the
 * passthrough columns k1, k2, ..., the earlier steps that later stages use, and its own steps. */
static int64_t write_stage(of_program *program, of_text *out, int64_t stage)
{
    const char *const *passthrough = program->passthrough_columns;
    int64_t column_count = 0;
    of_append_format(out, "%s oddsfit_%" PRId64 " AS (SELECT", stage == 1 ? "WITH" : ",", stage);
    for (; passthrough && passthrough[column_count]; column_count++) {
        of_append_string(out, column_count ? ", " : " ");
        if (stage == 1)
            of_append_format(out, "t.%s AS ", quote_identifier(program, passthrough[column_count]));
        of_append_format(out, "k%" PRId64, column_count + 1);
    }
    for (int64_t k = 0; k < program->step_count; k++)
        if (program->steps[k].stage < stage && program->steps[k].last_use_stage > stage)
            of_append_format(out, "%s v%" PRId64, column_count++ ? "," : "", k + 1);
    for (int64_t k = 0; k < program->step_count; k++)
        if (program->steps[k].stage == stage)
            of_append_format(out, "%s\n    %s AS v%" PRId64, column_count++ ? "," : "",
                             program->steps[k].expression, k + 1);
    of_append_string(out, "\n    FROM ");
    if (stage == 1) {
        write_table_name(program, out);
        of_append_string(out, " AS t");
    } else {
        of_append_format(out, "oddsfit_%" PRId64, stage - 1);
    }
    of_append_format(out, " %s)\n", OPTIMISATION_FENCE);
    return column_count;
}

/* Returns the length of the longest prefix of complete UTF-8 characters within `max_length` bytes.
 */
static int measure_utf8_prefix(const char *text, int64_t max_length)
{
    int64_t length = of_min((int64_t)strlen(text), max_length);
    while (length > 0 && (text[length] & 0xc0) == 0x80) length--;
    return (int)length;
}

/* Returns the quoted name of a result column. `keys` has the earlier names, truncated as in
 * PostgreSQL and in lower case, as SQLite and DuckDB compare them. A duplicate gets a suffix such
 * as ~2. */
static const char *make_unique_column_name(of_program *program, of_dictionary *keys,
                                           const char *name)
{
    of_text key = {.pool = program->pool};
    const char *candidate = name;
    for (int number = 2; candidate && !program->pool->has_failed; number++) {
        key.length = 0;
        of_append_bytes(&key, candidate, measure_utf8_prefix(candidate, MAX_IDENTIFIER_BYTES));
        for (int64_t k = 0; k < key.length; k++)
            if (key.bytes[k] >= 'A' && key.bytes[k] <= 'Z') key.bytes[k] += 'a' - 'A';
        const int64_t known_count = keys->count;
        if (of_intern_string(keys, of_get_string(&key)) == known_count) break;
        candidate =
            of_format_string(program->pool, "%.*s~%d",
                             measure_utf8_prefix(name, MAX_IDENTIFIER_BYTES - 6), name, number);
    }
    return quote_identifier(program, candidate);
}

static void append_multinomial_columns(of_program *program, of_dictionary *keys)
{
    const char *const *classes = program->model->summary.labels;
    const int64_t class_count = program->model->family.class_count;
    OF_APPEND_TEMPLATE(program, "CASE $a", program->linear_predictors[class_count]);
    for (int64_t k = 0; k < class_count; k++) {
        OF_APPEND_TEMPLATE(program, " WHEN $a THEN ", program->linear_predictors[k]);
        of_append_code(program, quote_string(program, classes[k]));
    }
    OF_APPEND_TEMPLATE(program, " END AS label,\n    $a AS probability",
                       program->probabilities[class_count]);
    for (int64_t k = 0; k < class_count; k++) {
        const char *name = of_format_string(program->pool, "probability[%s]", classes[k]);
        OF_APPEND_TEMPLATE(program, ",\n    $a AS ", program->probabilities[k]);
        of_append_code(program, make_unique_column_name(program, keys, name));
    }
}

/* Returns the query's select list, which has the columns of predict. It is a step, so that the
 * stages pass on the steps that it uses. */
static of_operand compile_select_list(of_program *program)
{
    const oddsfit_model *model = program->model;
    const char *const *passthrough = program->passthrough_columns;
    of_dictionary keys = {.text.pool = program->pool};
    for (int64_t k = 0; passthrough && passthrough[k]; k++) {
        const char *name = of_get_passthrough_name(model, passthrough[k], program->pool);
        of_append_format(&program->pending, "k%" PRId64 " AS %s, ", k + 1,
                         make_unique_column_name(program, &keys, name));
    }
    if (model->summary.n_labels) {
        append_multinomial_columns(program, &keys);
    } else {
        OF_APPEND_TEMPLATE(program, "$a AS probability, $b AS ", *program->probabilities,
                           *program->linear_predictors);
        of_append_code(program, of_get_linear_predictor_name(model));
    }
    return of_finish_step(program);
}

static oddsfit_status write_query(of_program *program, of_text *out)
{
    if (!*program->name)
        return OF_FAIL(program->error, ODDSFIT_BAD_ARGUMENT,
                       "SQL needs the name of the table to score");
    const of_operand select_list = compile_select_list(program);
    if (program->pool->has_failed) return of_fail_no_memory(program->error);
    const of_step *last_step = &program->steps[select_list.step];
    of_append_format(out, "SELECT %s\nFROM (\n", last_step->expression);
    for (int64_t stage = 1; stage < last_step->stage; stage++)
        if (write_stage(program, out, stage) > MAX_STAGE_COLUMNS)
            return OF_FAIL(program->error, ODDSFIT_BAD_DATA,
                           "a subquery would need over %d columns, which databases reject; use "
                           "fewer terms, or export to C",
                           MAX_STAGE_COLUMNS);
    of_append_format(out, "SELECT * FROM oddsfit_%" PRId64 ") AS scores\n", last_step->stage - 1);
    return ODDSFIT_OK;
}

/* NULL if the sum or the difference would overflow. */
#define GUARDED_SUM(sign)                                                                          \
    "CASE WHEN ABS($a) < 1 OR ABS($b) < 1 THEN $a " sign " $b\n        WHEN ABS($a / 2 " sign      \
    " $b / 2) < 8.98e307 THEN $a " sign " $b END"
/* Ends a CASE expression: 0 if `result` would underflow, and NULL if it would overflow. */
#define IF_IN_RANGE(log_magnitude, result)                                                         \
    "\n        WHEN " log_magnitude " < -744 THEN 0 WHEN " log_magnitude " < 709.78 THEN " result  \
    " END"
#define COMPARISON(sign)                                                                           \
    "CAST(CASE WHEN $a " sign " $b THEN 1 WHEN NOT $a " sign " $b THEN 0 END AS DOUBLE PRECISION)"
#define MAX_DOUBLE "1.7976931348623e308"

const of_language of_sql_language = {
    .templates =
        {.missing_value = "NULL",
         .constant = "CAST($a AS DOUBLE PRECISION)",
         .operators = {[OF_ADD] = GUARDED_SUM("+"),
                       [OF_SUBTRACT] = GUARDED_SUM("-"),
                       [OF_MULTIPLY] = "CASE WHEN $a = 0 OR $b = 0 THEN $a * $b" IF_IN_RANGE(
                           "LN(ABS($a)) + LN(ABS($b))", "$a * $b"),
                       [OF_DIVIDE] =
                           "CASE WHEN $b = 0 THEN NULL WHEN $a = 0 THEN 0 * $b" IF_IN_RANGE(
                               "LN(ABS($a)) - LN(ABS($b))", "$a / $b"),
                       [OF_POWER] =
                           "CASE WHEN $b = 0 THEN 1 + 0 * $a WHEN $a = 0 AND $b > 0 THEN 0\n"
                           "        WHEN $a = 0 OR ($a < 0 AND $b <> FLOOR($b)) THEN NULL\n"
                           "        WHEN ABS($b) < 1e-280 OR ABS($a) = 1 THEN POWER($a, $b)\n"
                           "        WHEN ABS($b) > 1e300 THEN CASE WHEN (ABS($a) - 1) * SIGN($b) < "
                           "0 THEN 0 END" IF_IN_RANGE("$b * LN(ABS($a))", "POWER($a, $b)"),
                       [OF_LESS] = COMPARISON("<"),
                       [OF_LESS_EQUAL] = COMPARISON("<="),
                       [OF_GREATER] = COMPARISON(">"),
                       [OF_GREATER_EQUAL] = COMPARISON(">="),
                       [OF_EQUAL] = COMPARISON("="),
                       [OF_NOT_EQUAL] = COMPARISON("<>")},
         .log = "CASE WHEN $a > 0 THEN LN($a) END",
         .log1p =
             "CASE WHEN 1 + $a = 1 THEN $a WHEN $a > -1 THEN LN(1 + $a) * ($a / (1 + $a - 1)) END",
         .log2 = "CASE WHEN $a > 0 THEN LN($a) / 0.6931471805599453e0 END",
         .log10 = "CASE WHEN $a > 0 THEN LOG10($a) END",
         .sqrt = "CASE WHEN $a >= 0 THEN SQRT($a) END",
         .exp = "CASE" IF_IN_RANGE("$a", "EXP($a)"),
         .abs = "ABS($a)",
         .range_check = "CASE WHEN ABS($a) < $b THEN 0 WHEN ABS($a) < $c THEN $a END",
         .cell_index =
             "CASE WHEN $a >= 0 AND $b >= $c THEN CAST($a + ($b - $c) * $d AS INTEGER) ELSE -1 END",
         .flush_to_zero = "CASE WHEN ABS($a) < $b THEN 0 ELSE $a END",
         .saturating_scale = "CAST(CASE WHEN ABS($a) < $c THEN $a * $b ELSE SIGN($a) * " MAX_DOUBLE
                             " END AS DOUBLE PRECISION)",
         .separated_eta =
             "CASE WHEN ABS($b) > $c THEN SIGN($b) * " MAX_DOUBLE " + 0 * $a ELSE $a END",
         .excluded_eta = "CASE WHEN $b < $c - $d THEN 0 * $a - " MAX_DOUBLE " ELSE $a END",
         .maximum = "CASE WHEN $a > $b THEN $a WHEN $a <= $b THEN $b END",
         .exp_difference = "CASE WHEN $a < $b - 700 THEN 0 ELSE EXP($a - $b) END",
         .link_guard_start = "CASE WHEN $a < $b THEN 0 WHEN $a > $c THEN 1 WHEN ABS($a) < 1e-30 "
                             "THEN $d\n        ELSE ",
         .link_guard_end = " END"},
    .link_syntax = {.exp = "EXP(",
                    .abs = "ABS(",
                    .if_start = "CASE WHEN ",
                    .if_then = " THEN",
                    .if_else = " ELSE",
                    .if_end = " END"},
    .compile_numeric_input = compile_numeric_input,
    .compile_level_input = compile_level_input,
    .append_lookup = append_lookup,
    .append_level_search = append_level_search,
    .write_program = write_query};
