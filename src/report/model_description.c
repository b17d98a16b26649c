/* Describes a model and its fit, in the lines above and below the coefficient table. */
#include "report/model_description.h"

#include "report/text_format.h"

#include <inttypes.h>
#include <math.h>

constexpr int64_t MAX_LISTED_CLASSES = 12;
constexpr int CONTINUATION_INDENT = 2;

static void describe_classes(of_text *paragraph, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    of_append_format(paragraph, "Modelling each class of %s", summary->response);
    if (!of_has_coefficients_for_every_class(model))
        of_append_format(paragraph, " against %s", summary->labels[0]);
    for (int64_t k = 0; k < of_min(summary->n_labels, MAX_LISTED_CLASSES); k++) {
        of_append_format(paragraph, "%s %s (", k ? "," : ":", summary->labels[k]);
        of_write_count(paragraph, summary->label_counts[k], nullptr);
        of_append_string(paragraph, ")");
    }
    if (summary->n_labels > MAX_LISTED_CLASSES)
        of_append_format(paragraph, " and %" PRId64 " more",
                         summary->n_labels - MAX_LISTED_CLASSES);
}

static void describe_event(of_text *paragraph, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    of_append_format(paragraph, "Modelling the %s of ",
                     of_has_capability(&model->family, OF_ODDS_RATIOS) ? "odds" : "probability");
    if (!model->is_grouped) of_append_format(paragraph, "%s = ", summary->response);
    of_append_format(paragraph, "%s against %s: ", summary->event, summary->other);
    of_write_count(paragraph, summary->events, "event");
}

void of_describe_response(of_text *paragraph, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    (summary->n_labels ? describe_classes : describe_event)(paragraph, model);
    of_append_string(paragraph, " in ");
    if (model->is_grouped) {
        of_write_count(paragraph, summary->events + summary->non_events, "trial");
        of_append_string(paragraph, ", in ");
    }
    of_write_count(paragraph, summary->n, of_get_observation_noun(model));
    if (model->weight_column)
        of_append_format(paragraph, ", with the %s weights %s",
                         summary->sampling_weights ? "sampling" : "frequency",
                         model->weight_column);
}

void of_describe_standard_errors(of_text *paragraph, const oddsfit_model *model)
{
    static const char *const ROBUST_NAMES[] = {[ODDSFIT_COV_HC0] = "HC0",
                                               [ODDSFIT_COV_HC1] = "HC1",
                                               [ODDSFIT_COV_HC3] = "HC3",
                                               [ODDSFIT_COV_ROBUST] = "HC0 times n / (n - 1)"};
    const oddsfit_summary *summary = &model->summary;
    const bool is_model_based = summary->covariance == ODDSFIT_COV_MODEL;
    const bool is_profile = summary->interval == ODDSFIT_CI_PROFILE;
    if (summary->n_coefficients == 0) return;
    if (summary->covariance == ODDSFIT_COV_CLUSTERED) {
        of_append_format(paragraph, "Standard errors are clustered by %s, with ", summary->cluster);
        of_write_count(paragraph, (double)summary->n_clusters, "cluster");
        of_append_string(paragraph, summary->n_clusters < OF_MIN_RELIABLE_CLUSTERS
                                        ? "; with so few clusters, they tend to be too small."
                                        : ".");
    } else if (summary->covariance > ODDSFIT_COV_MODEL) {
        of_append_format(paragraph, "Standard errors are robust: %s.",
                         ROBUST_NAMES[summary->covariance]);
    } else if (is_model_based && summary->sampling_weights) {
        of_append_string(paragraph, "Standard errors are model-based, so they treat the weights as "
                                    "counts of observations.");
        if (is_profile)
            of_append_string(paragraph, " So do the profile-likelihood confidence intervals.");
    } else if (is_model_based && summary->firth) {
        of_append_format(paragraph, "%s are from the penalised profile likelihood.",
                         is_profile ? "Confidence intervals and p-values" : "P-values");
    } else if (is_profile) {
        of_append_string(paragraph, "Confidence intervals are from the profile likelihood.");
    }
}

static const char *get_penalty_description(const oddsfit_summary *summary)
{
    if (summary->firth) return " with Firth's penalty";
    if (summary->lambda == 0) return summary->bounded ? " with bounds" : "";
    if (summary->l1_ratio == 0) return " with a ridge penalty";
    return summary->l1_ratio == 1 ? " with a lasso penalty" : " with an elastic-net penalty";
}

/* Line breaks in the formula become spaces. */
static void describe_method(of_text *paragraph, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    of_append_format(paragraph, "%s regression%s: %s",
                     summary->n_labels ? "Multinomial logistic" : model->family.link->title,
                     get_penalty_description(summary), summary->formula);
    for (int64_t i = 0; i < paragraph->length; i++) {
        const char byte = paragraph->bytes[i];
        if (byte == '\n' || byte == '\t' || byte == '\r') paragraph->bytes[i] = ' ';
    }
}

static void describe_excluded_rows(of_text *paragraph, const oddsfit_model *model)
{
    of_append_string(paragraph, "Excluded ");
    of_write_count(paragraph, (double)model->summary.n_dropped, "row");
    of_append_string(paragraph, " with missing values:");
    for (int64_t k = 0; k < model->incomplete_column_count; k++) {
        of_append_string(paragraph, k ? ", " : " ");
        of_write_count(paragraph, (double)model->missing_counts[k].row_count, nullptr);
        of_append_format(paragraph, " in %s", model->missing_counts[k].column);
    }
}

void of_write_heading(of_text *out, const oddsfit_model *model)
{
    of_text paragraph = {.pool = out->pool};
    describe_method(&paragraph, model);
    of_flush_wrapped_paragraph(out, &paragraph, CONTINUATION_INDENT);

    of_describe_response(&paragraph, model);
    if (model->summary.n_dropped == 0) of_append_string(&paragraph, "; none excluded");
    of_flush_wrapped_paragraph(out, &paragraph, CONTINUATION_INDENT);

    if (model->summary.n_dropped > 0) describe_excluded_rows(&paragraph, model);
    of_flush_wrapped_paragraph(out, &paragraph, CONTINUATION_INDENT);
}

/* Lists the first level of each factor that some term codes without that level. */
static void describe_reference_levels(of_text *paragraph, const of_terms *terms)
{
    bool *has_reference = OF_NEW(paragraph->pool, bool, terms->variable_count);
    if (!has_reference) return;
    for (int64_t t = 0; t < terms->term_count; t++)
        for (int64_t k = 0; k < terms->terms[t].order; k++)
            has_reference[terms->terms[t].variables[k]] |= !terms->terms[t].has_all_levels[k];
    for (int64_t v = 0; v < terms->variable_count; v++) {
        const of_variable *variable = &terms->variables[v];
        if (has_reference[v] && variable->level_count > 1)
            of_append_format(paragraph, "%s %s[%s]",
                             paragraph->length ? "," : "Reference levels:", variable->name,
                             variable->levels[0]);
    }
}

static void write_fit_statistics(of_text *out, const oddsfit_summary *summary)
{
    const char *likelihood_name = summary->firth              ? "Penalised log-likelihood"
                                  : summary->sampling_weights ? "Weighted log-likelihood"
                                                              : "Log-likelihood";
    of_append_format(out, "%s %.3f   Deviance %.3f (null %.3f)\n", likelihood_name,
                     summary->log_likelihood, summary->deviance, summary->null_deviance);
    if (!isnan(summary->objective))
        of_append_format(out, "Objective %.8g   Optimality conditions met to %.0e\n",
                         summary->objective, summary->optimality);
    if (!isnan(summary->aic))
        of_append_format(out, "AIC %.3f   BIC %.3f   ", summary->aic, summary->bic);
    // Rounding error must not print the null model's value as -0.0000.
    const bool is_negative_zero = summary->pseudo_r2 > -1e-9 && summary->pseudo_r2 < 0;
    of_append_format(out, "Pseudo-R2 (McFadden) %.4f   Iterations %" PRId64 "\n",
                     is_negative_zero ? 0 : summary->pseudo_r2, summary->iterations);
}

void of_write_footer(of_text *out, const oddsfit_model *model)
{
    of_text paragraph = {.pool = out->pool};
    describe_reference_levels(&paragraph, &model->terms);
    of_flush_wrapped_paragraph(out, &paragraph, CONTINUATION_INDENT);
    of_describe_standard_errors(&paragraph, model);
    of_flush_wrapped_paragraph(out, &paragraph, CONTINUATION_INDENT);
    write_fit_statistics(out, &model->summary);
}
