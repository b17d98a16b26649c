/* The intermediate form of exported code: a straight-line program in single-assignment form.
 *
 * Each step is an expression in the inputs and earlier steps. A language supplies a template for
 * each operation, and assembles the steps. Every step propagates a missing value (NaN or NULL). In
 * a template, $a is the first operand, $b the second, and so on. */
#ifndef OF_EXPORT_PROGRAM_H
#define OF_EXPORT_PROGRAM_H

#include "base/dictionary.h"
#include "model/model.h"

/* The result of a step, or a constant. */
typedef struct {
    int64_t step; // -1 for a constant
    double value;
} of_operand;

typedef struct {
    const char *expression;
    int64_t stage;          // 1 + the maximum stage of the steps that it uses
    int64_t last_use_stage; // 0 if no step uses it
} of_step;

typedef struct {
    const char *missing_value;
    const char *constant; // a, as a double
    const char *operators[OF_NOT_EQUAL + 1];
    const char *log, *log1p, *log2, *log10, *sqrt, *exp, *abs;
    const char *range_check;      // a if |a| < c, or else missing; may be 0 if |a| < b
    const char *cell_index;       // a + (b - c) d, or -1 if a < 0 or b < c
    const char *flush_to_zero;    // a; may be 0 if |a| < b, to avoid an underflow error
    const char *saturating_scale; // a b, or the largest double with a's sign if |a| >= c
    const char *separated_eta;    // a, or infinity with b's sign if |b| > c
    const char *excluded_eta;     // a, or minus infinity if b < c - d
    const char *maximum;          // of a and b
    const char *exp_difference;   // exp(a - b), where a <= b
    /* These two enclose a step of an inverse link, and replace it with 0 if a < b, or with 1 if
     * a > c. They may replace it with d if a is so small that its square could underflow. */
    const char *link_guard_start, *link_guard_end;
} of_templates;

/* The translation of the tokens in of_link.inverse_steps. */
typedef struct {
    const char *exp, *abs; // with the opening bracket
    const char *if_start, *if_then, *if_else, *if_end;
} of_link_syntax;

typedef struct {
    const char *text;
    int64_t level;
} of_level_spelling;

/* Maps a text column to the levels of a factor. A cell matches a spelling exactly, or else without
 * its outer spaces and, if `ignores_case`, in lower case. */
typedef struct {
    const char *column;
    int64_t spelling_count;
    of_level_spelling *spellings; // in strcmp order
    bool has_outer_spaces;        // some spelling has them
    bool ignores_case;
    const of_dictionary *upper_case_letters; // the non-ASCII ones that can occur in a level
} of_level_matcher;

typedef struct of_program of_program;

typedef struct {
    of_templates templates;
    of_link_syntax link_syntax;

    /* These return the step that reads a column: as a number, or as the index of a level. */
    of_operand (*compile_numeric_input)(of_program *program, const char *column);
    of_operand (*compile_level_input)(of_program *program, const of_level_matcher *matcher);

    /* The next three append an expression to the pending step. */

    /* values[index], or 0 if `index` is negative or missing. */
    void (*append_lookup)(of_program *program, of_operand index, const double *values,
                          int64_t count);
    /* The index of the level that equals `value` to a relative `tolerance`, or else missing. */
    void (*append_level_search)(of_program *program, of_operand value, const double *levels,
                                int64_t count, double tolerance);
    /* `scale` times the dot product of the numbered columns with `coefficients`. If this is null,
     * each numbered column becomes an input. */
    void (*append_dot_product)(of_program *program, const double *coefficients, double scale);

    oddsfit_status (*write_program)(of_program *program, of_text *out);
} of_language;

/* What the C language collects while the steps are compiled. */
typedef struct {
    of_dictionary numeric_inputs, text_inputs; // column names, by their index in the input arrays
    of_text table_definitions;
    int64_t table_count, max_label_length;
    bool uses_level_search, uses_dot_product;
} of_c_declarations;

struct of_program {
    const of_language *language;
    const oddsfit_model *model;
    const char *name;                       // as in of_export_settings
    const char *const *passthrough_columns; // likewise
    of_pool *pool;
    oddsfit_error *error;
    const char *deferred_error; // why the model cannot be exported; reported after compilation

    int64_t step_count, step_capacity;
    of_step *steps;
    of_text pending; // the expression of the next step
    int64_t dependency_count, dependency_capacity;
    int64_t *dependencies; // the steps that `pending` uses

    int64_t missing_code_count;
    double *missing_codes; // the numbers among the model's missing-value tokens

    of_c_declarations c_declarations;

    /* The results. A binary model has one of each. A multinomial model has one for each class,
     * followed by that of the most probable class. */
    of_operand *linear_predictors, *probabilities;
};

/* Returns a program without steps. */
of_program of_make_program(const oddsfit_model *model, const of_language *language, of_pool *pool,
                           oddsfit_error *error);

static inline of_operand of_make_constant(double value) { return (of_operand){-1, value}; }
static inline bool of_is_constant(of_operand operand) { return operand.step < 0; }

/* Appends `template` to the pending step, with its operands substituted. */
void of_append_template(of_program *program, const char *template, const of_operand *operands);
#define OF_APPEND_TEMPLATE(program, template, ...)                                                 \
    of_append_template(program, template, (of_operand[]){__VA_ARGS__})

/* Appends `code` to the pending step unchanged, so it may contain dollar signs. */
void of_append_code(of_program *program, const char *code);

/* Adds the pending step to the program, and returns its result. */
of_operand of_finish_step(of_program *program);

/* Calls of_append_template and then of_finish_step. */
of_operand of_add_step(of_program *program, const char *template, const of_operand *operands);
#define OF_ADD_STEP(program, template, ...)                                                        \
    of_add_step(program, template, (of_operand[]){__VA_ARGS__})

/* Writes a finite `value` as a floating-point literal that is valid in every language. */
void of_write_literal(of_text *out, double value);

/* Returns a comment on the unit of `column`, followed by a space, or "" for a plain number. */
const char *of_get_unit_comment(const of_program *program, const char *column);

#endif
