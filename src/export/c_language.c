/* Writes a program as one C99 file. Names and labels from the data occur only in string literals.
 */
#include "export/c_language.h"

#include "base/option_citation.h"
#include "base/unicode.h"
#include "design/response.h"
#include "report/prediction_csv.h"

#include <inttypes.h>
#include <string.h>

/* The helper functions of exported code. ccache's direct mode ignores embedded files. It disables
 * that mode for a source that mentions __TIME__, as this comment does. */

static const char FIND_TEXT_LEVEL_SOURCE[] = {
#embed "c_runtime/find_text_level.inc"
    , '\0'};

static const char FIND_NUMERIC_LEVEL_SOURCE[] = {
#embed "c_runtime/find_numeric_level.inc"
    , '\0'};

static const char DOT_PRODUCT_SOURCE[] = {
#embed "c_runtime/dot_product.inc"
    , '\0'};

static const char ROW_PARAMETERS[] = "const double *numbers, const char *const *labels";

/* Uses octal escapes, which have a fixed length, and escapes ?, which could start a trigraph. */
static void write_string_literal(of_text *out, const char *text)
{
    of_append_string(out, "\"");
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < ' ' || *byte > '~')
            of_append_format(out, "\\%03o", *byte);
        else
            of_append_format(out, strchr("\"\\?", *byte) ? "\\%c" : "%c", *byte);
    }
    of_append_string(out, "\"");
}

/* Starts the definition of a constant array, and returns the number in its name. */
static int64_t begin_table(of_c_declarations *declarations, const char *element_type)
{
    of_append_format(&declarations->table_definitions, "static const %s table%" PRId64 "[] = {",
                     element_type, ++declarations->table_count);
    return declarations->table_count;
}

/* Each of the next three functions defines an array, and returns the number in its name. */

static int64_t define_number_table(of_c_declarations *declarations, const double *values,
                                   int64_t count)
{
    of_text *out = &declarations->table_definitions;
    const int64_t table = begin_table(declarations, "double");
    for (int64_t k = 0; k < count; k++) {
        of_append_string(out, k % 4 ? ", " : k ? ",\n    " : "\n    ");
        of_write_literal(out, values[k]);
    }
    of_append_string(out, "};\n");
    return table;
}

static int64_t define_case_pair_table(of_c_declarations *declarations, const of_dictionary *letters)
{
    of_text *out = &declarations->table_definitions;
    const int64_t table = begin_table(declarations, "char *const");
    for (int64_t k = 0; k < letters->count; k++) {
        const char *letter = of_get_label(letters, k);
        write_string_literal(out, letter);
        of_append_string(out, ", ");
        write_string_literal(out, of_to_lower_case(&(of_text){.pool = out->pool}, letter));
        of_append_string(out, ",\n    ");
    }
    of_append_string(out, "NULL};\n");
    return table;
}

static int64_t define_spelling_table(of_c_declarations *declarations,
                                     const of_level_matcher *matcher)
{
    of_text *out = &declarations->table_definitions;
    const int64_t table = begin_table(declarations, "struct spelling");
    for (int64_t k = 0; k < matcher->spelling_count; k++) {
        const of_level_spelling *spelling = &matcher->spellings[k];
        of_append_string(out, "\n    {");
        write_string_literal(out, spelling->text);
        of_append_format(out, ", %" PRId64 "},", spelling->level);
        declarations->max_label_length =
            of_max(declarations->max_label_length, (int64_t)strlen(spelling->text));
    }
    of_append_string(out, "};\n");
    return table;
}

static of_operand compile_numeric_input(of_program *program, const char *column)
{
    const int32_t index = of_intern_string(&program->c_declarations.numeric_inputs, column);
    for (int64_t k = 0; k < program->missing_code_count; k++) {
        of_append_format(&program->pending, "numbers[%d] == ", index);
        OF_APPEND_TEMPLATE(program, "$a ? NAN : ", of_make_constant(program->missing_codes[k]));
    }
    of_append_format(&program->pending, "numbers[%d]", index);
    return of_finish_step(program);
}

static of_operand compile_level_input(of_program *program, const of_level_matcher *matcher)
{
    of_c_declarations *declarations = &program->c_declarations;
    const int32_t index = of_intern_string(&declarations->text_inputs, matcher->column);
    of_append_format(&program->pending,
                     "find_text_level(labels[%d], table%" PRId64 ", %" PRId64 ", ", index,
                     define_spelling_table(declarations, matcher), matcher->spelling_count);
    if (matcher->ignores_case)
        of_append_format(&program->pending, "table%" PRId64 ")",
                         define_case_pair_table(declarations, matcher->upper_case_letters));
    else
        of_append_code(program, "NULL)");
    return of_finish_step(program);
}

static void append_lookup(of_program *program, of_operand index, const double *values,
                          int64_t count)
{
    OF_APPEND_TEMPLATE(program, "($a >= 0 ? ", index);
    of_append_format(&program->pending, "table%" PRId64,
                     define_number_table(&program->c_declarations, values, count));
    OF_APPEND_TEMPLATE(program, "[(int)$a] : 0)", index);
}

static void append_level_search(of_program *program, of_operand value, const double *levels,
                                int64_t count, double tolerance)
{
    program->c_declarations.uses_level_search = true;
    OF_APPEND_TEMPLATE(program, "find_numeric_level($a, ", value);
    of_append_format(&program->pending, "table%" PRId64 ", %" PRId64,
                     define_number_table(&program->c_declarations, levels, count), count);
    OF_APPEND_TEMPLATE(program, ", $a)", of_make_constant(tolerance));
}

static void append_dot_product(of_program *program, const double *coefficients, double scale)
{
    of_c_declarations *declarations = &program->c_declarations;
    of_text *table = &declarations->table_definitions;
    declarations->uses_dot_product = true;
    of_append_format(&program->pending, "compute_dot_product(numbers, table%" PRId64,
                     begin_table(declarations, "struct coefficient"));
    OF_APPEND_TEMPLATE(program, ", $a)", of_make_constant(scale));
    for (int64_t j = 0; j < program->model->terms.numbered_column_count; j++) {
        if (coefficients[j] == 0) continue;
        of_append_format(table, "\n    {%" PRId64 ", ", j);
        of_write_literal(table, coefficients[j]);
        of_append_string(table, "},");
    }
    of_append_string(table, "\n    {-1, 0}};\n");
}

/* Defines the exported, null-terminated array PREFIX_SUFFIX. */
static void write_name_array(const of_program *program, of_text *out, const char *suffix,
                             const of_dictionary *names)
{
    of_append_format(out, "const char *const %s_%s[] = {", program->name, suffix);
    for (int64_t k = 0; k < names->count; k++) {
        const char *name = of_get_label(names, k);
        of_append_format(out, "\n    /* %" PRId64 " */ %s", k, of_get_unit_comment(program, name));
        write_string_literal(out, name);
        of_append_string(out, ",");
    }
    of_append_string(out, names->count ? "\n    NULL};\n" : "NULL};\n");
}

static void write_file_header(const oddsfit_model *model, of_text *out)
{
    const of_terms *terms = &model->terms;
    of_append_format(
        out,
        "/* %s regression model, exported by oddsfit " ODDSFIT_VERSION ".\n"
        " * This file is C99, and needs only libm. The functions at its end take an observation "
        "as\n"
        " * two arrays, in the order of the names below. NaN and NULL are missing values. A "
        "missing\n"
        " * value or an unseen level gives NaN, so do not compile with -ffast-math.\n"
        " * %s */\n"
        "#include <float.h>\n#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n\n",
        model->family.link->title,
        model->summary.n_labels ? "There is a probability for each outcome."
                                : "The probability is that of the second outcome.");
    if (terms->numbered_column_count)
        of_append_format(out, "/* The numbers are the columns x%" PRId64 " to x%" PRId64 ". */\n",
                         terms->first_number,
                         terms->first_number + terms->numbered_column_count - 1);
}

static void write_declarations(const of_program *program, of_text *out)
{
    const of_c_declarations *declarations = &program->c_declarations;
    of_dictionary classes = {.text.pool = program->pool};
    for (int64_t k = 0; k < program->model->family.class_count; k++)
        of_intern_string(&classes, of_get_class_name(&program->model->summary, k));
    write_name_array(program, out, "numbers", &declarations->numeric_inputs);
    write_name_array(program, out, "labels", &declarations->text_inputs);
    write_name_array(program, out, "outcomes", &classes);
    of_append_string(out, "\n");
    if (declarations->text_inputs.count)
        of_append_format(out, "enum { MAX_LABEL_LENGTH = %" PRId64 " };\n%s\n",
                         declarations->max_label_length, FIND_TEXT_LEVEL_SOURCE);
    if (declarations->uses_level_search) of_append_format(out, "%s\n", FIND_NUMERIC_LEVEL_SOURCE);
    if (declarations->uses_dot_product) of_append_format(out, "%s\n", DOT_PRODUCT_SOURCE);
    of_append_format(out, "%s\n", of_get_string(&declarations->table_definitions));
}

/* Writes the steps from `first` to before `end`, of which the last `result_count` are the
 * function's results. Any other unused step is cast to void, to avoid a compiler warning. */
static void write_steps(const of_program *program, of_text *out, int64_t first, int64_t end,
                        int64_t result_count)
{
    for (int64_t k = first; k < end; k++) {
        of_append_format(out, "    const double v%" PRId64 " = %s;\n", k + 1,
                         program->steps[k].expression);
        if (!program->steps[k].last_use_stage && k < end - result_count)
            of_append_format(out, "    (void)v%" PRId64 ";\n", k + 1);
    }
}

static void write_binary_functions(const of_program *program, of_text *out)
{
    const char *eta_name = of_get_linear_predictor_name(program->model);
    const int64_t first_link_step = program->linear_predictors->step + 1;
    of_append_format(out, "double %s_%s(%s)\n{\n    (void)numbers, (void)labels;\n", program->name,
                     eta_name, ROW_PARAMETERS);
    write_steps(program, out, 0, first_link_step, 1);
    of_append_format(out, "    return v%" PRId64 ";\n}\n\n", first_link_step);

    of_append_format(out,
                     "double %s_probability(%s)\n{\n"
                     "    const double v%" PRId64 " = %s_%s(numbers, labels);\n",
                     program->name, ROW_PARAMETERS, first_link_step, program->name, eta_name);
    write_steps(program, out, first_link_step, program->step_count, 1);
    of_append_format(out, "    return v%" PRId64 ";\n}\n", program->probabilities->step + 1);
}

/* Omits the last step, which is the probability of the most probable class. */
static void write_multinomial_function(const of_program *program, of_text *out)
{
    const int64_t class_count = program->model->family.class_count;
    of_append_format(
        out, "void %s_probabilities(%s, double *out)\n{\n    (void)numbers, (void)labels;\n",
        program->name, ROW_PARAMETERS);
    write_steps(program, out, 0, program->step_count - 1, class_count);
    for (int64_t k = 0; k < class_count; k++)
        of_append_format(out, "    out[%" PRId64 "] = v%" PRId64 ";\n", k,
                         program->probabilities[k].step + 1);
    of_append_string(out, "}\n");
}

static bool is_identifier(const char *name)
{
    static const char CHARACTERS[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return *name && !of_is_digit(*name) && !name[strspn(name, CHARACTERS)];
}

static oddsfit_status write_c_file(of_program *program, of_text *out)
{
    if (!is_identifier(program->name))
        return OF_FAIL(
            program->error, ODDSFIT_BAD_ARGUMENT,
            "the name '%.60s' is not a C identifier; use letters, digits and underscores, "
            "as in risk_model",
            program->name);
    if (program->passthrough_columns)
        return OF_FAIL(program->error, ODDSFIT_BAD_ARGUMENT,
                       "exported C has no passthrough columns; omit " OF_CITE(keep));
    write_file_header(program->model, out);
    write_declarations(program, out);
    (program->model->summary.n_labels ? write_multinomial_function
                                      : write_binary_functions)(program, out);
    return ODDSFIT_OK;
}

#define COMPARISON(symbol) ("(isnan($a) || isnan($b) ? NAN : (double)($a " symbol " $b))")

const of_language of_c_language = {
    .templates = {.missing_value = "NAN",
                  .constant = "$a",
                  .operators = {[OF_ADD] = "$a + $b",
                                [OF_SUBTRACT] = "$a - $b",
                                [OF_MULTIPLY] = "$a * $b",
                                [OF_DIVIDE] = "$a / $b",
                                [OF_POWER] = "isnan($a) || isnan($b) ? NAN : pow($a, $b)",
                                [OF_LESS] = COMPARISON("<"),
                                [OF_LESS_EQUAL] = COMPARISON("<="),
                                [OF_GREATER] = COMPARISON(">"),
                                [OF_GREATER_EQUAL] = COMPARISON(">="),
                                [OF_EQUAL] = COMPARISON("=="),
                                [OF_NOT_EQUAL] = COMPARISON("!=")},
                  .log = "log($a)",
                  .log1p = "log1p($a)",
                  .log2 = "log2($a)",
                  .log10 = "log10($a)",
                  .sqrt = "sqrt($a)",
                  .exp = "exp($a)",
                  .abs = "fabs($a)",
                  .range_check = "fabs($a) < $c ? $a : NAN",
                  .cell_index = "$a >= 0 && $b >= $c ? $a + ($b - $c) * $d : -1",
                  .flush_to_zero = "$a",
                  .saturating_scale =
                      "!isfinite($a) ? NAN : fabs($a) < $c ? $a * $b : copysign(DBL_MAX, $a)",
                  .separated_eta = "fabs($b) > $c && !isnan($a) ? copysign(INFINITY, $b) : $a",
                  .excluded_eta = "$b < $c - $d && !isnan($a) ? -INFINITY : $a",
                  .maximum = "$a > $b || isnan($a) ? $a : $b",
                  .exp_difference = "exp($a - $b)",
                  .link_guard_start = "$a < $b ? 0 : $a > $c ? 1 : ",
                  .link_guard_end = ""},
    .link_syntax = {.exp = "exp(",
                    .abs = "fabs(",
                    .if_start = "(",
                    .if_then = " ?",
                    .if_else = " :",
                    .if_end = ")"},
    .compile_numeric_input = compile_numeric_input,
    .compile_level_input = compile_level_input,
    .append_lookup = append_lookup,
    .append_level_search = append_level_search,
    .append_dot_product = append_dot_product,
    .write_program = write_c_file};
