/* The terms that the right side of a formula expands to, with the encoding learnt from the data. */
#ifndef OF_FORMULA_TERMS_H
#define OF_FORMULA_TERMS_H

#include "formula/basis.h"
#include "formula/expression.h"
#include "io/column_format.h"

constexpr int OF_MAX_UNPENALISED_COEFFICIENTS = 10'000; /* such a fit may need a dense Hessian */
constexpr int OF_MAX_TERM_COUNT = 1'000'000;
constexpr int OF_MAX_TERM_ORDER = 32; /* variables in one term */
constexpr int OF_MAX_FORMULA_COLUMNS = 16'000'000;
constexpr int OF_MAX_COEFFICIENT_COUNT = 100'000'000;

/* In a loaded model, the value of a count that the file omits because its group is too small. */
constexpr double OF_SUPPRESSED_COUNT = -1;

/* One operand of the terms, such as age, log(income), factor(race) or ns(age, 3). */
typedef struct {
    const char *text; /* the expression, as of_print_expression writes it */
    const char *name; /* in coefficient names: without backticks and without factor() */
    of_expr *expr;    /* refers to the columns of one table, so a model does not store it */

    /* The remaining fields are learnt from the data. */
    bool is_factor;
    bool has_numeric_levels; /* labels are parsed as numbers, so that 1.0 is the level 1 */
    int64_t level_count;
    const char **levels; /* the reference level is first */
    /* For each level, the count of each class, or of the non-events and the events. May be null. */
    double *class_counts;
    int64_t scale_count;
    /* The mean and the standard deviation of each scale(), in the order of of_walk_expression. */
    double *scales;
    of_term_basis basis;
    bool is_differentiated; /* its columns are the derivatives of the basis functions */
} of_variable;

/* A product of `order` variables. A factor contributes an indicator for each level, or for each
 * level except the reference, and a basis contributes its columns. */
typedef struct {
    int64_t order;
    int64_t *variables;   /* ascending indices into of_terms.variables */
    bool *has_all_levels; /* for each of those that is a factor: it includes the reference level */
} of_term;

/* Everything that is needed to convert a row of data to a row of the design matrix. */
typedef struct of_terms {
    bool has_intercept;
    int64_t variable_count, term_count, offset_count;
    of_variable *variables; /* in order of appearance */
    of_term *terms;         /* by ascending order */
    of_variable *offsets;
    /* Instead of variables and terms: plain columns named x<first_number>, and so on. */
    int64_t numbered_column_count, first_number;
    double *indicator_counts; /* from of_count_indicator_classes; or null */
    int64_t column_format_count;
    of_column_format *column_formats;
    /* The reader settings of the training data that also apply to new data. */
    int64_t years_from;
    bool uses_codes;
} of_terms;

/* Indexes the variables and then the offsets as one sequence. */
static inline of_variable *of_get_variable_or_offset(const of_terms *terms, int64_t k)
{
    return k < terms->variable_count ? &terms->variables[k]
                                     : &terms->offsets[k - terms->variable_count];
}

/* Returns whether `term` contains a call of poly() or ns(). */
static inline bool of_has_basis_variable(const of_terms *terms, const of_term *term)
{
    for (int64_t k = 0; k < term->order; k++)
        if (terms->variables[term->variables[k]].basis.width > 0) return true;
    return false;
}

/* Expands the right side `predictors`, in which '.' stands for the sum of `dot_names`. Fails if the
 * result has more than `max_term_count` terms. */
[[nodiscard]] oddsfit_status of_expand_terms(of_expr *predictors, const char *const *dot_names,
                                             int64_t dot_count, int64_t max_term_count,
                                             of_pool *pool, of_terms *out, oddsfit_error *error);

/* Removes each variable v for which index_map[v] is -1, and every term that contains one. Sets the
 * other entries of `index_map` to the variables' new indices. */
void of_remove_variables(of_terms *terms, int64_t *index_map);

#endif
