/* The columns of each term under R's treatment coding, and their names. */
#ifndef OF_DESIGN_CODING_H
#define OF_DESIGN_CODING_H

#include "formula/terms.h"

/* Sets `has_all_levels` for each factor in each term. */
[[nodiscard]] oddsfit_status of_choose_coding(const of_terms *terms, oddsfit_error *error);

/* Returns the number of columns that variable k of `term` contributes: 1 for a plain number. */
int64_t of_get_variable_width(const of_terms *terms, const of_term *term, int64_t k);
/* Returns the product of those widths, capped at INT32_MAX. Within the term's columns, the first
 * variable varies fastest. */
int64_t of_get_term_width(const of_terms *terms, const of_term *term);

/* Returns the width of term `index`, which is 1 if the columns are numbered. */
static inline int64_t of_get_term_width_at(const of_terms *terms, int64_t index)
{
    return terms->term_count ? of_get_term_width(terms, &terms->terms[index]) : 1;
}

/* Returns the column count of the design, including the intercept. */
int64_t of_count_columns(const of_terms *terms);
/* Fails if `predictor_count` linear predictors on these columns have too many coefficients. */
[[nodiscard]] oddsfit_status of_check_coefficient_count(const of_terms *terms,
                                                        int64_t predictor_count, bool is_penalised,
                                                        oddsfit_error *error);

/* Returns names such as (Intercept), age and age:sex[male], or null if an allocation fails. If
 * `class_count` is positive, they repeat for each class, prefixed by its name and a slash. */
const char **of_format_column_names(const of_terms *terms, const char *const *class_names,
                                    int64_t class_count, of_pool *pool);

/* Appends a name such as age:race or, with `uses_formula_text`, age:factor(race). */
void of_write_term_name(of_text *out, const of_terms *terms, const of_term *term,
                        bool uses_formula_text);

/* Returns the formula text of term `index` or the name of a numbered column, or null if an
 * allocation fails. */
const char *of_format_term_title(const of_terms *terms, int64_t index, of_pool *pool);

/* Gives `terms` one numeric variable and one term for each of `count` columns. Where `names` or one
 * of its entries is null, the column's numbered name is used. Check `pool->has_failed` afterwards.
 */
void of_make_named_terms(of_terms *terms, const char *const *names, int64_t count, of_pool *pool);

#endif
