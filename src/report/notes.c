/* The warnings and explanations that follow the coefficient table. Each function in NOTE_WRITERS
 * appends its note only if the note applies to the model. */
#include "report/notes.h"

#include "base/option_citation.h"
#include "report/coefficient_table.h"
#include "report/model_description.h"
#include "report/specification_notes.h"
#include "report/standard_error_warnings.h"

#include <inttypes.h>
#include <math.h>

constexpr int64_t MAX_LISTED_NAMES = 6;
constexpr int MIN_EVENTS_PER_COEFFICIENT = 10;

static int64_t count_coefficients(const oddsfit_model *model, oddsfit_state state)
{
    int64_t count = 0;
    for (int64_t j = 0; j < model->summary.n_coefficients; j++)
        count += model->coefficients[j].state == state;
    return count;
}

/* Lists the coefficients in `state` as "a, b and c", followed by the singular or the plural
 * predicate and a space. Writes nothing if there are none. */
static void list_coefficients(of_text *note, const oddsfit_model *model, oddsfit_state state,
                              const char *singular, const char *plural)
{
    const int64_t count = count_coefficients(model, state);
    const int64_t listed_count = count > MAX_LISTED_NAMES ? MAX_LISTED_NAMES - 1 : count;
    for (int64_t j = 0, k = 0; k < listed_count; j++) {
        if (model->coefficients[j].state != state) continue;
        if (k > 0) of_append_string(note, k == count - 1 ? " and " : ", ");
        of_append_string(note, model->coefficients[j].name);
        k++;
    }
    if (listed_count < count) of_append_format(note, " and %" PRId64 " more", count - listed_count);
    if (count > 0) of_append_format(note, " %s ", count == 1 ? singular : plural);
}

static bool is_firth_available(const oddsfit_model *model)
{
    return of_has_capability(&model->family, OF_FIRTH) &&
           model->summary.covariance <= ODDSFIT_COV_MODEL && !model->summary.sampling_weights;
}

static void suggest_finite_estimates(of_text *note, const oddsfit_model *model)
{
    of_append_string(note, "For finite estimates, ");
    if (is_firth_available(model))
        of_append_format(note, "use " OF_CITE(firth) " to add a penalty, or ");
    else if (model->summary.covariance <=
             ODDSFIT_COV_MODEL) // a penalty excludes robust covariances
        of_append_format(note, "use " OF_CITE(lambda) " to add a penalty, or ");
    of_append_string(note, "merge the levels or remove the terms that cause the separation.");
}

static void explain_separation(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    const bool is_complete = summary->n_predicted >= summary->n * (1 - 1e-12);
    of_append_format(note, "Separation: the covariates %s in ",
                     summary->n_labels ? "give at least one class a probability of 0"
                                       : "predict the response perfectly");
    if (!is_complete) of_write_count(note, summary->n_predicted, nullptr);
    of_append_string(note, is_complete ? "all " : " of ");
    of_write_count(note, summary->n, of_get_observation_noun(model));
    of_append_string(note, ", so the likelihood has no finite maximum. It keeps increasing as "
                           "coefficients diverge: ");
    list_coefficients(note, model, ODDSFIT_PLUS_INFINITY, "goes to +infinity;", "go to +infinity;");
    list_coefficients(note, model, ODDSFIT_MINUS_INFINITY, "goes to -infinity;",
                      "go to -infinity;");
    list_coefficients(note, model, ODDSFIT_UNDETERMINED, "can have either sign;",
                      "can have either sign;");
    if (note->length > 2) note->length -= 2; // the last semicolon and space
    of_append_string(note, ". ");
    if (count_coefficients(model, ODDSFIT_FINITE) > 0)
        of_append_format(
            note, "The other estimates and their standard errors come from the remaining %s. ",
            summary->n_labels ? "alternatives" : "observations");
    if (model->estimate_lists[ODDSFIT_MARGINS].count + model->estimate_lists[ODDSFIT_RISKS].count >
        0)
        of_append_string(note, "The standard errors of marginal effects and risks treat "
                               "probabilities of 0 and 1 as known. ");
    suggest_finite_estimates(note, model);
}

static void explain_penalty(of_text *note, const oddsfit_summary *summary)
{
    const bool is_elastic_net = summary->l1_ratio > 0 && summary->l1_ratio < 1;
    const char *name = is_elastic_net ? "Elastic net" : summary->l1_ratio == 0 ? "Ridge" : "Lasso";
    of_append_format(note, "%s: lambda is %.6g", name, summary->lambda);
    if (is_elastic_net) of_append_format(note, " and the L1 ratio is %.6g", summary->l1_ratio);
    of_append_format(
        note,
        ", on %s columns. The penalty deliberately shrinks the estimates, so the usual "
        "standard errors, tests and confidence intervals do not apply.",
        summary->standardized ? "standardised" : "unstandardised");
}

/* Explains why the estimates are not a finite maximum of the likelihood. */
static void explain_estimator(of_text *note, const oddsfit_model *model)
{
    if (!model->summary.converged)
        of_append_string(note,
                         "Not converged: the fit reached the iteration limit, so these values "
                         "are not the estimates.");
    else if (model->summary.separated)
        explain_separation(note, model);
    else if (model->summary.lambda > 0)
        explain_penalty(note, &model->summary);
}

static void explain_bounds(of_text *note, const oddsfit_model *model)
{
    if (model->summary.bounded)
        of_append_string(note,
                         "Bounds: a bounded estimate is not normally distributed, and it "
                         "affects the other estimates, so there are no standard errors, tests "
                         "or confidence intervals.");
}

static void explain_symmetric_coefficients(of_text *note, const oddsfit_model *model)
{
    if (of_has_coefficients_for_every_class(model))
        of_append_string(note,
                         "No reference class: every class has coefficients, so only their "
                         "differences are log odds. To compare two classes, divide their odds "
                         "ratios.");
}

static void warn_of_minimum_at_path_end(of_text *note, const oddsfit_model *model)
{
    const oddsfit_path *path = &model->path;
    if (path->folds == 0 || path->count == 1) return;
    for (int64_t k = 0; k < path->count; k++)
        if (path->points[k].lambda < path->points[path->best].lambda) return;
    of_append_format(note, "The minimum loss is at the smallest lambda of the path. Use " OF_CITE(
                               lambda) " to extend the path to a smaller value.");
}

static void explain_omitted_coefficients(of_text *note, const oddsfit_model *model)
{
    const of_coefficient_filter filter = of_make_coefficient_filter(model, note->pool);
    const int64_t count = model->summary.n_coefficients;
    if (filter.shown_count == count) return;
    of_append_string(note, "Of ");
    of_write_count(note, (double)count, "coefficient");
    of_append_string(note, ", ");
    of_write_count(note, (double)filter.omitted_zero_count, nullptr);
    of_append_format(note, " %s exactly 0. The table shows ",
                     filter.omitted_zero_count == 1 ? "is" : "are");
    if (filter.shown_count + filter.omitted_zero_count < count)
        of_append_format(note, "the %" PRId64 " largest; " OF_CITE(json) " gives all of them.",
                         filter.shown_count);
    else
        of_append_string(note, "the others.");
}

static void explain_aliasing(of_text *note, const oddsfit_model *model)
{
    if (count_coefficients(model, ODDSFIT_ALIASED) > 0) of_append_string(note, "Aliased: ");
    list_coefficients(
        note, model, ODDSFIT_ALIASED,
        "is zero or a linear combination of earlier columns, so its effect is not identifiable.",
        "are zero or linear combinations of earlier columns, so their effects are not "
        "identifiable.");
}

static void explain_failed_profiles(of_text *note, const oddsfit_model *model)
{
    for (int64_t j = 0; j < model->summary.n_coefficients; j++) {
        const oddsfit_coefficient *coefficient = &model->coefficients[j];
        if (isnan(coefficient->std_error) ||
            !isnan(coefficient->p_value + coefficient->ci_low + coefficient->ci_high))
            continue;
        of_append_string(note, "A '?' marks a confidence limit or a p-value that could not be "
                               "computed, because the profile likelihood reaches a region where "
                               "nearly all probabilities round to 0 or 1.");
        return;
    }
}

static void explain_inestimable_effects(of_text *note, const oddsfit_model *model)
{
    for (int list = 0; list < ODDSFIT_CRUDE; list++) {
        for (int64_t k = 0; k < model->estimate_lists[list].count; k++) {
            const oddsfit_state state = model->estimate_lists[list].items[k].state;
            if (state != ODDSFIT_ALIASED && state != ODDSFIT_UNDETERMINED) continue;
            of_append_string(note,
                             "Not estimable: such an estimate depends on a combination of "
                             "values that no observation has, on an infinite coefficient, or "
                             "on a derivative that does not exist, such as that of sqrt(x) at "
                             "0.");
            return;
        }
    }
}

static void warn_of_few_events(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    const double minority_count = fmin(summary->events, summary->non_events);
    const double slope_count =
        (double)summary->n_parameters / (double)summary->n_predictors - model->terms.has_intercept;
    if (summary->firth || of_is_penalised_or_bounded(summary) || summary->separated ||
        minority_count >= MIN_EVENTS_PER_COEFFICIENT * slope_count)
        return;
    of_append_string(note, "Few events: the least frequent class occurs ");
    of_write_count(note, minority_count, "time");
    of_append_string(note, ", for ");
    of_write_count(note, slope_count, "slope coefficient");
    of_append_format(note,
                     ". With fewer than %d events for each coefficient, the estimates are biased "
                     "away from zero",
                     MIN_EVENTS_PER_COEFFICIENT);
    if (is_firth_available(model)) of_append_format(note, "; " OF_CITE(firth) " corrects the bias");
    of_append_string(note, ".");
}

static void explain_event_rate(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (summary->event_rate > 0)
        of_append_format(note,
                         "Event rate: the intercept, and therefore each prediction, is corrected "
                         "from the sample's event rate of %.4g to %.6g. All other results describe "
                         "the sample.",
                         summary->events / (summary->events + summary->non_events),
                         summary->event_rate);
}

static void warn_of_overfitting(of_text *note, const oddsfit_model *model)
{
    const oddsfit_validation *validation = model->validation;
    if (!validation) return;
    const double calibration_slope =
        (validation->bootstraps ? validation->corrected : validation->cross_validated)
            .calibration_slope;
    const int64_t slope_count =
        model->summary.n_parameters / model->summary.n_predictors - model->terms.has_intercept;
    if (calibration_slope < 0.2 && slope_count > 0)
        of_append_string(note, "Weak signal: on new data, the predictions are barely associated "
                               "with the response. ");
    else if (calibration_slope < 0.9 && slope_count > 1)
        of_append_format(
            note,
            "Overfitting: on new data, the calibration slope is about %.2f, so the predictions are "
            "too extreme. Remove terms, or use " OF_CITE(cv) " to select a penalty. ",
            calibration_slope);
    if (validation->n_separated == 0) return;
    of_append_format(
        note,
        "Separation occurred in %" PRId64 " of the %" PRId64
        " refits. A wrong prediction of 0 or 1 has an infinite loss, so the bootstrap omits such "
        "refits from its log loss and calibration, which are then optimistic. Use ",
        validation->n_separated, validation->bootstraps + validation->folds);
    if (is_firth_available(model)) of_append_format(note, OF_CITE(firth) " or ");
    of_append_format(note, OF_CITE(lambda) " to add a penalty, which prevents separation.");
}

/* Applies only to a fit with the report's plots, as the heading already has the counts. With
 * frequency weights, summary.n is not comparable with the number of excluded rows. */
static void warn_of_missing_values(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    const double excluded_count = (double)summary->n_dropped;
    const bool has_frequency_weights = model->weight_column && !summary->sampling_weights;
    if (model->plots && !has_frequency_weights && excluded_count > summary->n / 9)
        of_append_format(note,
                         "Missing values: %.0f%% of the rows were excluded. If those rows differ "
                         "from the others, the estimates may not apply to them.",
                         100 * excluded_count / (summary->n + excluded_count));
}

static void (*const NOTE_WRITERS[])(of_text *, const oddsfit_model *) = {
    of_warn_of_reversed_event,
    of_warn_of_redundant_power,
    of_warn_of_percentage_units,
    explain_estimator,
    explain_bounds,
    explain_symmetric_coefficients,
    warn_of_minimum_at_path_end,
    explain_omitted_coefficients,
    explain_aliasing,
    of_warn_of_suspect_levels,
    explain_failed_profiles,
    explain_inestimable_effects,
    warn_of_few_events,
    of_warn_of_few_clusters,
    of_warn_of_overdispersion,
    of_warn_of_weights_as_counts,
    explain_event_rate,
    warn_of_overfitting,
    warn_of_missing_values,
};

void of_write_notes(of_text *out, const oddsfit_model *model, of_markup markup)
{
    of_text note = {.pool = out->pool};
    for (size_t k = 0; k < sizeof NOTE_WRITERS / sizeof *NOTE_WRITERS; k++) {
        NOTE_WRITERS[k](&note, model);
        if (markup == OF_PLAIN_TEXT && note.length > 0) of_append_string(out, "\n");
        of_flush_paragraph(out, &note, markup);
    }
}
