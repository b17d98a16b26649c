/* Compiles the steps from the variables to the probabilities.
 *
 * A linear predictor is a sum of product terms. It is accumulated at a scale that is a power of 2,
 * so small that no finite inputs can overflow the sum, and is then scaled back with saturation. */
#include "export/compile_model.h"

#include "design/coding.h"
#include "design/encode.h"
#include "export/compile_link.h"
#include "export/compile_variable.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

constexpr int MAX_VARIABLES = 20'000;
constexpr int MAX_ADDENDS_PER_BRACKET = 50; // databases limit the depth of an expression

/* An addend under this magnitude may be replaced by 0, because underflow is an error in PostgreSQL.
 */
constexpr double MIN_ADDEND = 1e-305;
constexpr double MIN_SCALED_COEFFICIENT = 1e-295;

/* A product of numeric variables, times a coefficient that depends on the term's factor levels. */
typedef struct {
    of_operand value; // the product; a constant if the term has no numeric variable
    of_operand cell;  // the index of the combination of levels; a constant if it has no factor
    int64_t cell_count;
    int64_t *columns; // the design column of each cell, or -1 for a reference level
} product_term;

typedef struct {
    of_program *program;
    of_terms terms;
    int64_t column_count;
    const of_operand **variable_values; // the result of of_compile_variable; the offsets come last
    bool *is_in_product; // for each variable: a product term propagates its missing value
    int64_t product_count, product_capacity;
    product_term *products;
} model_compiler;

static bool has_nonzero_coefficient(const model_compiler *compiler, const product_term *product)
{
    const oddsfit_model *model = compiler->program->model;
    const double *direction = model->separating_direction;
    for (int64_t first = 0; first < model->summary.n_coefficients;
         first += compiler->column_count) {
        for (int64_t cell = 0; cell < product->cell_count; cell++) {
            const int64_t j = first + product->columns[cell];
            if (product->columns[cell] >= 0 &&
                (model->beta[j] != 0 || (direction && direction[j] != 0)))
                return true;
        }
    }
    return false;
}

static void add_product_term(model_compiler *compiler, product_term product)
{
    of_pool *pool = compiler->program->pool;
    compiler->products = of_grow_array(pool, compiler->products, &compiler->product_capacity,
                                       compiler->product_count + 1, sizeof product);
    if (!pool->has_failed) compiler->products[compiler->product_count++] = product;
}

/* Returns the mixed-radix index of the levels of the term's factors. Sets the stride of each factor
 * in `strides`, and multiplies `*cell_count` by each radix. The first factor's digit includes its
 * reference level, so that a main effect needs no further step. */
static of_operand compile_cell_index(const model_compiler *compiler, const of_term *term,
                                     int64_t *strides, int64_t *cell_count)
{
    of_program *program = compiler->program;
    of_operand cell = of_make_constant(0);
    for (int64_t k = 0; k < term->order; k++) {
        const of_variable *variable = &compiler->terms.variables[term->variables[k]];
        if (!variable->is_factor) continue;
        const of_operand level = *compiler->variable_values[term->variables[k]];
        strides[k] = *cell_count;
        if (of_is_constant(cell)) {
            *cell_count *= variable->level_count;
            cell = level;
        } else {
            *cell_count *= of_get_variable_width(&compiler->terms, term, k);
            cell = OF_ADD_STEP(program, program->language->templates.cell_index, cell, level,
                               of_make_constant(!term->has_all_levels[k]),
                               of_make_constant((double)strides[k]));
        }
    }
    return cell;
}

/* Returns the product of the term's numeric variables. `index` is a mixed-radix number that selects
 * one column from the basis of each. */
static of_operand compile_numeric_product(const model_compiler *compiler, const of_term *term,
                                          int64_t index)
{
    of_program *program = compiler->program;
    of_operand product = of_make_constant(1);
    for (int64_t k = 0; k < term->order; k++) {
        const int64_t v = term->variables[k],
                      width = of_get_variable_width(&compiler->terms, term, k);
        if (compiler->terms.variables[v].is_factor) continue;
        const of_operand value = compiler->variable_values[v][index % width];
        product = of_is_constant(product)
                      ? value
                      : OF_ADD_STEP(program, program->language->templates.operators[OF_MULTIPLY],
                                    product, value);
        index /= width;
        compiler->is_in_product[v] = true;
    }
    return product;
}

/* Returns product_index * cell_count + cell for the term's column `term_column`. `strides` is 0 for
 * a numeric variable. */
static int64_t locate_term_column(const of_terms *terms, const of_term *term,
                                  const int64_t *strides, int64_t cell_count, int64_t term_column)
{
    int64_t position = 0, numeric_stride = cell_count;
    bool is_first_factor = true;
    for (int64_t k = 0; k < term->order; k++) {
        const int64_t width = of_get_variable_width(terms, term, k), digit = term_column % width;
        term_column /= width;
        if (strides[k]) {
            position += (digit + (is_first_factor && !term->has_all_levels[k])) * strides[k];
            is_first_factor = false;
        } else {
            position += digit * numeric_stride;
            numeric_stride *= width;
        }
    }
    return position;
}

/* Adds a product term for each combination of basis columns that has a nonzero coefficient. */
static void compile_term(model_compiler *compiler, const of_term *term, int64_t first_column,
                         int64_t term_width)
{
    of_pool *pool = compiler->program->pool;
    int64_t *strides = OF_NEW(pool, int64_t, term->order), cell_count = 1, product_count = 1;
    if (!strides) return;
    const of_operand cell = compile_cell_index(compiler, term, strides, &cell_count);
    for (int64_t k = 0; k < term->order; k++)
        product_count *= of_max(1, compiler->terms.variables[term->variables[k]].basis.width);
    const int64_t position_count = product_count * cell_count;
    int64_t *columns = OF_NEW(pool, int64_t, position_count);
    if (!columns) return;
    for (int64_t k = 0; k < position_count; k++) columns[k] = -1;
    for (int64_t j = 0; j < term_width; j++)
        columns[locate_term_column(&compiler->terms, term, strides, cell_count, j)] =
            first_column + j;
    for (int64_t index = 0; index < product_count; index++) {
        product_term product = {
            .cell = cell, .cell_count = cell_count, .columns = columns + index * cell_count};
        if (!has_nonzero_coefficient(compiler, &product)) continue;
        product.value = compile_numeric_product(compiler, term, index);
        add_product_term(compiler, product);
    }
}

/* Adds an input for each numbered column with a nonzero coefficient. It stops after MAX_VARIABLES,
 * which is more than the language's writer accepts. */
static void compile_numbered_columns(model_compiler *compiler)
{
    of_program *program = compiler->program;
    const int64_t count = program->model->terms.numbered_column_count;
    int64_t *columns = OF_NEW(program->pool, int64_t, count);
    for (int64_t k = 0;
         k < count && !program->pool->has_failed && compiler->product_count <= MAX_VARIABLES; k++) {
        columns[k] = k + compiler->terms.has_intercept;
        product_term product = {
            .cell = of_make_constant(0), .cell_count = 1, .columns = columns + k};
        if (!has_nonzero_coefficient(compiler, &product)) continue;
        const char *name =
            of_format_string(program->pool, "x%" PRId64, k + compiler->terms.first_number);
        if (!name) return;
        product.value = program->language->compile_numeric_input(program, name);
        add_product_term(compiler, product);
    }
}

/* A sum in the pending step, each of whose addends is multiplied by `scale`. */
typedef struct {
    of_program *program;
    double scale;
    int64_t addend_count;
} scaled_sum;

static void begin_addend(scaled_sum *sum)
{
    of_append_code(sum->program, ++sum->addend_count % MAX_ADDENDS_PER_BRACKET ? "\n        + "
                                                                               : ")\n        + (");
}

/* Appends (coefficient * scale) * value, unless all the product term's coefficients are 0. */
static void append_product_addend(scaled_sum *sum, const product_term *product, const double *beta)
{
    of_program *program = sum->program;
    double *coefficients = OF_NEW(program->pool, double, product->cell_count);
    double min_magnitude = INFINITY;
    for (int64_t k = 0; coefficients && k < product->cell_count; k++) {
        if (product->columns[k] >= 0) coefficients[k] = beta[product->columns[k]];
        if (coefficients[k] != 0) min_magnitude = fmin(min_magnitude, fabs(coefficients[k]));
    }
    if (!coefficients || isinf(min_magnitude)) return;
    if (min_magnitude * sum->scale < MIN_SCALED_COEFFICIENT)
        program->deferred_error =
            "the coefficients span too many orders of magnitude to export; rescale the columns";
    begin_addend(sum);
    of_append_code(program, "(");
    if (of_is_constant(product->cell))
        OF_APPEND_TEMPLATE(program, "$a", of_make_constant(*coefficients));
    else
        program->language->append_lookup(program, product->cell, coefficients, product->cell_count);
    OF_APPEND_TEMPLATE(program, " * $a)", of_make_constant(sum->scale));
    if (!of_is_constant(product->value)) {
        of_append_code(program, " * ");
        OF_APPEND_TEMPLATE(program, program->language->templates.flush_to_zero, product->value,
                           of_make_constant(MIN_ADDEND / (min_magnitude * sum->scale)));
    }
    of_free_allocation(program->pool, coefficients);
}

/* Appends 0 times each variable whose missing value no other addend would propagate. In a separated
 * model, a product term may occur only in the direction, so every variable needs that. */
static void append_missing_value_checks(scaled_sum *sum, const model_compiler *compiler)
{
    for (int64_t v = 0; v < compiler->terms.variable_count; v++) {
        if (compiler->is_in_product[v] && !sum->program->model->separating_direction) continue;
        begin_addend(sum);
        OF_APPEND_TEMPLATE(sum->program, "0 * $a", *compiler->variable_values[v]);
    }
}

static void append_offsets(scaled_sum *sum, const model_compiler *compiler)
{
    of_program *program = sum->program;
    for (int64_t k = 0; k < compiler->terms.offset_count; k++) {
        begin_addend(sum);
        OF_APPEND_TEMPLATE(program, "$a * ", of_make_constant(sum->scale));
        OF_APPEND_TEMPLATE(program, program->language->templates.flush_to_zero,
                           *compiler->variable_values[compiler->terms.variable_count + k],
                           of_make_constant(MIN_ADDEND / sum->scale));
    }
}

/* Returns x'beta plus the offsets. If `is_direction`, `beta` is a separating direction: the sum
 * then has no offsets, and need not propagate missing values. */
static of_operand compile_linear_predictor(const model_compiler *compiler, const double *beta,
                                           bool is_direction)
{
    of_program *program = compiler->program;
    const bool has_intercept = compiler->terms.has_intercept;
    double l1_norm = 1 + (double)compiler->terms.offset_count;
    for (int64_t j = 0; j < compiler->column_count; j++) l1_norm += fabs(beta[j]);
    scaled_sum sum = {.program = program, .scale = ldexp(1, -ilogb(fmin(l1_norm, DBL_MAX)) - 2)};

    OF_APPEND_TEMPLATE(program, "($a * $b", of_make_constant(has_intercept ? *beta : 0),
                       of_make_constant(sum.scale));
    if (program->model->terms.numbered_column_count && program->language->append_dot_product) {
        begin_addend(&sum);
        program->language->append_dot_product(program, beta + has_intercept, sum.scale);
    }
    for (int64_t k = 0; k < compiler->product_count; k++)
        append_product_addend(&sum, &compiler->products[k], beta);
    if (!is_direction) {
        append_missing_value_checks(&sum, compiler);
        append_offsets(&sum, compiler);
    }
    of_append_code(program, ")");
    const of_operand scaled_result = of_finish_step(program);
    return OF_ADD_STEP(program, program->language->templates.saturating_scale, scaled_result,
                       of_make_constant(1 / sum.scale),
                       of_make_constant(0.999 * DBL_MAX * sum.scale));
}

/* Combines `operands` with the binary operation `template`, in a balanced tree. */
static of_operand compile_reduction(of_program *program, const char *template,
                                    const of_operand *operands, int64_t count)
{
    if (count == 1) return *operands;
    const of_operand left = compile_reduction(program, template, operands, count / 2),
                     right = compile_reduction(program, template, operands + count / 2,
                                               count - count / 2);
    return OF_ADD_STEP(program, template, left, right);
}

/* Writes the linear predictor of each class to `results`. That of a reference class is 0. */
static void compile_class_predictors(const model_compiler *compiler, const double *beta,
                                     bool is_direction, of_operand *results)
{
    of_program *program = compiler->program;
    const of_family *family = &program->model->family;
    const int64_t first_class = of_get_parameter_layout(family, compiler->column_count).first_class;
    for (int64_t k = 0; k < family->class_count; k++)
        results[k] =
            k < first_class
                ? OF_ADD_STEP(program, program->language->templates.constant, of_make_constant(0))
                : compile_linear_predictor(
                      compiler, beta + (k - first_class) * compiler->column_count, is_direction);
}

/* The softmax subtracts the maximum linear predictor, so that no exponential overflows. */
static void compile_multinomial_results(const model_compiler *compiler)
{
    of_program *program = compiler->program;
    const oddsfit_model *model = program->model;
    const of_templates *templates = &program->language->templates;
    const int64_t class_count = model->family.class_count;
    of_operand *eta = program->linear_predictors;
    of_operand *scratch = OF_NEW(program->pool, of_operand, class_count);
    if (!scratch) return;
    compile_class_predictors(compiler, model->beta, /* is_direction */ false, eta);
    if (model->separating_direction) {
        compile_class_predictors(compiler, model->separating_direction, /* is_direction */ true,
                                 scratch);
        const of_operand maximum =
            compile_reduction(program, templates->maximum, scratch, class_count);
        for (int64_t k = 0; k < class_count; k++)
            eta[k] = OF_ADD_STEP(program, templates->excluded_eta, eta[k], scratch[k], maximum,
                                 of_make_constant(model->separation_tolerance));
    }
    eta[class_count] = compile_reduction(program, templates->maximum, eta, class_count);
    for (int64_t k = 0; k < class_count; k++)
        scratch[k] = OF_ADD_STEP(program, templates->exp_difference, eta[k], eta[class_count]);
    const of_operand total = compile_reduction(program, "$a + $b", scratch, class_count);
    for (int64_t k = 0; k <= class_count; k++)
        program->probabilities[k] = OF_ADD_STEP(
            program, "$a / $b", k < class_count ? scratch[k] : of_make_constant(1), total);
}

static void compile_binary_results(const model_compiler *compiler)
{
    of_program *program = compiler->program;
    const oddsfit_model *model = program->model;
    of_operand eta = compile_linear_predictor(compiler, model->beta, /* is_direction */ false);
    if (model->separating_direction) {
        const of_operand projection = compile_linear_predictor(
            compiler, model->separating_direction, /* is_direction */ true);
        eta = OF_ADD_STEP(program, program->language->templates.separated_eta, eta, projection,
                          of_make_constant(model->separation_tolerance));
    }
    *program->linear_predictors = eta;
    *program->probabilities = of_compile_inverse_link(program, model->family.link, eta);
}

oddsfit_status of_compile_model(of_program *program)
{
    const oddsfit_summary *summary = &program->model->summary;
    of_pool *pool = program->pool;
    of_terms named_terms = program->model->terms;
    named_terms.numbered_column_count = 0;
    const int64_t variable_count = named_terms.variable_count + named_terms.offset_count;
    if (of_max(variable_count, named_terms.term_count) > MAX_VARIABLES)
        return OF_FAIL(program->error, ODDSFIT_BAD_DATA,
                       "export supports at most %d terms; score this model with predict",
                       MAX_VARIABLES);
    model_compiler compiler = {.program = program,
                               .column_count = summary->n_coefficients / summary->n_predictors,
                               .variable_values = OF_NEW(pool, const of_operand *, variable_count),
                               .is_in_product = OF_NEW(pool, bool, variable_count)};
    program->linear_predictors = OF_NEW(pool, of_operand, summary->n_labels + 1);
    program->probabilities = OF_NEW(pool, of_operand, summary->n_labels + 1);
    OF_TRY(of_restore_terms(&named_terms, pool, &compiler.terms, program->error));

    for (int64_t v = 0; v < variable_count && !pool->has_failed; v++)
        compiler.variable_values[v] =
            of_compile_variable(program, of_get_variable_or_offset(&compiler.terms, v));
    int64_t first_column = named_terms.has_intercept;
    for (int64_t t = 0; t < named_terms.term_count && !pool->has_failed; t++) {
        const int64_t width = of_get_term_width(&compiler.terms, &compiler.terms.terms[t]);
        if (width > 0) compile_term(&compiler, &compiler.terms.terms[t], first_column, width);
        first_column += width;
    }
    if (!program->language->append_dot_product) compile_numbered_columns(&compiler);
    if (pool->has_failed) return of_fail_no_memory(program->error);
    (summary->n_labels ? compile_multinomial_results : compile_binary_results)(&compiler);
    return ODDSFIT_OK;
}
