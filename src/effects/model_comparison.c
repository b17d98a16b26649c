/* Without the data, the models' fingerprints show whether they were fitted to the same rows, and
 * their terms show whether the reduced model is nested in the full one. */
#include "effects/model_comparison.h"

#include "base/distributions.h"
#include "base/option_citation.h"
#include "design/coding.h"
#include "design/effect_variables.h"
#include "design/encode.h"
#include "formula/calculus.h"
#include "model/model.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const oddsfit_model *reduced, *full;
    of_terms reduced_terms, full_terms; // with their expressions
    of_pool pool;
    oddsfit_error *error;
} model_pair;

/* Returns why `model` cannot be in a likelihood-ratio test, or null if it can. */
static const char *explain_unusable_model(const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (of_is_penalised_or_bounded(summary) || !summary->converged)
        return "does not maximise its likelihood, as it has a penalty or bounds or did not "
               "converge";
    if (summary->firth)
        return "has Firth's penalty, which differs between models; fit the larger with " OF_CITE(
            firth) " and " OF_CITE(term_tests);
    if (summary->covariance > ODDSFIT_COV_MODEL || summary->sampling_weights)
        return "has robust standard errors, clusters or sampling weights, under which the "
               "likelihood ratio is not chi-square; for Wald tests, fit the larger with " OF_CITE(
                   term_tests);
    if (!model->fingerprint.column_hashes || !model->covariance)
        return "has no fingerprint of its rows, as it is from an earlier release or has no "
               "standard errors; fit it again";
    return nullptr;
}

static oddsfit_status check_model_is_usable(const oddsfit_model *model, oddsfit_error *error)
{
    const char *reason = explain_unusable_model(model);
    if (!reason) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_DATA, "the model '%.150s' %s", model->summary.formula,
                   OF_SPELL(reason));
}

/* Returns a column of the reduced model that fails a comparison of hashes, or null. If
 * `checks_numbered`, that is a numbered column that equals none of the full model's. Otherwise it
 * is a named column whose values differ in the full model. */
static const char *find_mismatched_column(model_pair *pair, bool checks_numbered)
{
    of_effect_variables reduced, full;
    const of_fingerprint *reduced_hashes = &pair->reduced->fingerprint,
                         *full_hashes = &pair->full->fingerprint;
    if (of_find_effect_variables(&pair->reduced_terms, &pair->pool, &reduced, nullptr) ||
        of_find_effect_variables(&pair->full_terms, &pair->pool, &full, nullptr) ||
        reduced.count != reduced_hashes->column_count || full.count != full_hashes->column_count)
        return nullptr;
    for (int64_t k = 0; k < reduced.count; k++) {
        const bool is_numbered = k < pair->reduced->terms.numbered_column_count;
        if (is_numbered != checks_numbered) continue;
        bool is_mismatched = is_numbered;
        for (int64_t j = 0; j < full.count; j++) {
            const bool is_equal = reduced_hashes->column_hashes[k] == full_hashes->column_hashes[j];
            if (is_numbered ? is_equal : strcmp(reduced.items[k].name, full.items[j].name) == 0)
                is_mismatched = !is_equal;
        }
        if (is_mismatched) return reduced.items[k].name;
    }
    return nullptr;
}

/* Fails unless the two models' fingerprints show the same response and observations. */
static oddsfit_status check_same_rows(model_pair *pair, bool checks_columns)
{
    const oddsfit_summary *reduced = &pair->reduced->summary, *full = &pair->full->summary;
    const of_fingerprint *reduced_hashes = &pair->reduced->fingerprint,
                         *full_hashes = &pair->full->fingerprint;
    const bool has_same_outcomes = reduced_hashes->outcome_hash == full_hashes->outcome_hash;
    static const char HINT[] = "remove the rows that lack any column of the larger model, and fit "
                               "both to the remaining rows";
    if (strcmp(reduced->event, full->event) != 0 && !has_same_outcomes)
        return OF_FAIL(pair->error, ODDSFIT_BAD_DATA,
                       "one model has the event '%.80s' and the other '%.80s'; give both the same "
                       "response and " OF_CITE(event),
                       reduced->event, full->event);
    if (reduced->n != full->n)
        return OF_FAIL(pair->error, ODDSFIT_BAD_DATA,
                       "the models were fitted to different rows: n is %.15g in the smaller, and "
                       "%.15g in the larger; %s",
                       reduced->n, full->n, HINT);
    if (reduced->n_dropped == full->n_dropped &&
        reduced_hashes->dropped_row_hash != full_hashes->dropped_row_hash)
        return OF_FAIL(pair->error, ODDSFIT_BAD_DATA,
                       "the models were fitted to different rows, as their missing values are in "
                       "different rows; %s",
                       HINT);
    const char *difference = !has_same_outcomes || reduced->n_labels != full->n_labels
                                 ? "the response or the weights"
                             : checks_columns ? find_mismatched_column(pair, false)
                                              : nullptr;
    if (!difference) return ODDSFIT_OK;
    return OF_FAIL(pair->error, ODDSFIT_BAD_DATA,
                   "the models were fitted to different rows, or to rows in another order, as they "
                   "differ in %.100s; fit both to the same data or, if a column was recoded, "
                   "add " OF_CITE(assume_nested),
                   difference);
}

/* Records the column name of `node` in *context, and fails if another has been recorded. */
static oddsfit_status record_column_name(of_expr *node, void *context)
{
    const char **name = context;
    if (node->operation != OF_NAME) return ODDSFIT_OK;
    if (*name && strcmp(*name, node->text) != 0) return ODDSFIT_BAD_DATA;
    *name = node->text;
    return ODDSFIT_OK;
}

/* Returns the data column of `variable`, or null if it uses none or several. */
static const char *find_only_column(const of_variable *variable)
{
    const char *name = nullptr;
    return of_walk_expression(variable->expr, record_column_name, &name) == ODDSFIT_OK ? name
                                                                                       : nullptr;
}

static bool contains_all_knots(const of_term_basis *full, const of_term_basis *reduced)
{
    int64_t found_count = 0;
    for (int64_t k = 0; k <= full->width && found_count <= reduced->width; k++)
        found_count += full->knots[k] == reduced->knots[found_count];
    return found_count > reduced->width;
}

/* Returns true if the columns of `reduced` are linear combinations of a constant and those of
 * `full`, as x is of ns(x, 3) and any function of x is of factor(x). */
static bool is_variable_spanned(model_pair *pair, const of_variable *reduced,
                                const of_variable *full)
{
    const char *column = find_only_column(reduced), *full_column = find_only_column(full);
    if (!column || !full_column || strcmp(column, full_column) != 0) return false;
    if (full->is_factor) return of_unwrap_factor(full->expr)->operation == OF_NAME;
    const of_expr *reduced_argument = of_get_numeric_argument(reduced->expr),
                  *full_argument = of_get_numeric_argument(full->expr);
    const char *reduced_text = of_print_expression(reduced_argument, &pair->pool),
               *full_text = of_print_expression(full_argument, &pair->pool);
    const bool has_equivalent_arguments = pair->pool.has_failed ||
                                          strcmp(reduced_text, full_text) == 0 ||
                                          (of_is_linear_in_column(reduced_argument, column) &&
                                           of_is_linear_in_column(full_argument, column));
    if (reduced->is_factor || !has_equivalent_arguments) return false;
    if (reduced->basis.width <= 1) return true;
    if (reduced->basis.knots)
        return full->basis.knots && contains_all_knots(&full->basis, &reduced->basis);
    return full->basis.norms && reduced->basis.width <= full->basis.width; // both are polynomials
}

/* Returns true if `terms` has `term` without its variable k. That lower-order term absorbs a
 * constant that is added to variable k. */
static bool has_marginal_term(const of_terms *terms, const of_term *term, int64_t k)
{
    bool is_found = term->order == 1 && terms->has_intercept;
    for (const of_term *other = terms->terms; other < term && !is_found; other++) {
        is_found = other->order == term->order - 1;
        for (int64_t i = 0; is_found && i < other->order; i++)
            is_found = other->variables[i] == term->variables[i + (i >= k)];
    }
    return is_found;
}

/* Returns true if variable k of `full_term` can represent `reduced`. */
static bool is_variable_nested(model_pair *pair, const of_variable *reduced,
                               const of_term *full_term, int64_t k)
{
    const of_variable *full = &pair->full_terms.variables[full_term->variables[k]];
    if (strcmp(reduced->name, full->name) == 0 && reduced->is_factor <= full->is_factor)
        return true;
    return is_variable_spanned(pair, reduced, full) &&
           (full->is_factor || has_marginal_term(&pair->full_terms, full_term, k));
}

/* Returns true if the variables of `term` are nested, one to one, in those of `full_term`. */
static bool is_term_nested_in(model_pair *pair, const of_term *term, const of_term *full_term)
{
    if (full_term->order != term->order) return false;
    uint64_t matched_mask = 0;
    for (int64_t k = 0; k < term->order; k++) {
        const of_variable *variable = &pair->reduced_terms.variables[term->variables[k]];
        int64_t i = 0;
        while (i < full_term->order &&
               ((matched_mask >> i & 1) || !is_variable_nested(pair, variable, full_term, i)))
            i++;
        if (i == full_term->order) return false;
        matched_mask |= (uint64_t)1 << i;
    }
    return true;
}

static bool is_term_nested(model_pair *pair, const of_term *term)
{
    for (int64_t t = 0; t < pair->full_terms.term_count; t++)
        if (is_term_nested_in(pair, term, &pair->full_terms.terms[t])) return true;
    return false;
}

/* Returns true if `terms` has the expression of `offset` as an offset or as a main effect. */
static bool has_offset_or_term(const of_terms *terms, const of_variable *offset)
{
    for (int64_t k = 0; k < terms->offset_count; k++)
        if (strcmp(terms->offsets[k].text, offset->text) == 0) return true;
    for (const of_term *term = terms->terms; term < terms->terms + terms->term_count; term++)
        if (term->order == 1 &&
            strcmp(terms->variables[term->variables[0]].text, offset->text) == 0)
            return true;
    return false;
}

/* Returns the name of a term, an offset or a column that prevents nesting, or null. */
static const char *find_unnested_term(model_pair *pair)
{
    const of_terms *reduced = &pair->reduced_terms, *full = &pair->full_terms;
    if (reduced->has_intercept > full->has_intercept) return "(Intercept)";
    for (int64_t t = 0; t < reduced->term_count; t++)
        if (!pair->reduced->terms.numbered_column_count &&
            !is_term_nested(pair, &reduced->terms[t]))
            return of_format_term_title(reduced, t, &pair->pool);
    for (int64_t k = 0; k < reduced->offset_count; k++)
        if (!has_offset_or_term(full, &reduced->offsets[k])) return reduced->offsets[k].text;
    for (int64_t k = 0; k < full->offset_count; k++)
        if (!has_offset_or_term(reduced, &full->offsets[k])) return full->offsets[k].text;
    return find_mismatched_column(pair, true);
}

static oddsfit_status check_nested(model_pair *pair, bool assumes_nested)
{
    const of_link *reduced_link = pair->reduced->family.link, *full_link = pair->full->family.link;
    if (reduced_link != full_link)
        return OF_FAIL(pair->error, ODDSFIT_BAD_DATA,
                       "the models have different links, %s and %s, so they are not nested; "
                       "compare their AIC, or fit both with the same " OF_CITE(link),
                       reduced_link->name, full_link->name);
    OF_TRY(of_restore_terms(&pair->reduced->terms, &pair->pool, &pair->reduced_terms, pair->error));
    OF_TRY(of_restore_terms(&pair->full->terms, &pair->pool, &pair->full_terms, pair->error));
    OF_TRY(check_same_rows(pair, !assumes_nested));
    const char *unnested_term = assumes_nested ? nullptr : find_unnested_term(pair);
    if (pair->pool.has_failed) return of_fail_no_memory(pair->error);
    if (!unnested_term) return ODDSFIT_OK;
    return OF_FAIL(pair->error, ODDSFIT_BAD_DATA,
                   "the models do not look nested, as only one has '%.150s'; compare their AIC or, "
                   "if one is a special case of the other, add " OF_CITE(assume_nested),
                   unnested_term);
}

static oddsfit_status test_likelihood_ratio(const oddsfit_summary *reduced,
                                            const oddsfit_summary *full, oddsfit_term_test *out,
                                            oddsfit_error *error)
{
    constexpr double DEVIANCE_TOLERANCE = 1e-9;
    const int64_t df = full->n_parameters - reduced->n_parameters;
    const double difference = reduced->deviance - full->deviance, statistic = fmax(0, difference);
    if (df == 0)
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "both models have %" PRId64
                       " parameters, so there is nothing to test; compare their AIC",
                       full->n_parameters);
    if (difference < -DEVIANCE_TOLERANCE * (1 + reduced->deviance))
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "the smaller model fits better, so they are not nested; compare their AIC");
    *out = (oddsfit_term_test){reduced->formula, df, statistic,
                               of_get_chi_square_p_value(statistic, df)};
    return ODDSFIT_OK;
}

oddsfit_status of_compare_models(const oddsfit_model *first, const oddsfit_model *second,
                                 bool assumes_nested, oddsfit_term_test *out, oddsfit_error *error)
{
    const bool is_first_full = first->summary.n_parameters > second->summary.n_parameters;
    model_pair pair = {.reduced = is_first_full ? second : first,
                       .full = is_first_full ? first : second,
                       .error = error};
    OF_TRY(check_model_is_usable(pair.reduced, error));
    OF_TRY(check_model_is_usable(pair.full, error));
    const oddsfit_status status = check_nested(&pair, assumes_nested);
    of_free_pool(&pair.pool);
    OF_TRY(status);
    return test_likelihood_ratio(&pair.reduced->summary, &pair.full->summary, out, error);
}
