/* Warnings that the standard errors are probably too small. */
#include "report/standard_error_warnings.h"

#include "base/option_citation.h"
#include "report/model_description.h"
#include "report/text_format.h"

#include <math.h>

void of_warn_of_few_clusters(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (summary->covariance != ODDSFIT_COV_CLUSTERED || summary->n_clusters == 0) return;
    const bool is_singular = summary->n_clusters <= summary->n_parameters;
    if (summary->n_clusters >= OF_MIN_RELIABLE_CLUSTERS && !is_singular) return;
    of_append_string(note, "Few clusters: the standard errors are estimated from ");
    of_write_count(note, (double)summary->n_clusters, "cluster");
    if (summary->n_clusters < OF_MIN_RELIABLE_CLUSTERS)
        of_append_format(note,
                         ". With fewer than %d, confidence intervals tend to be too narrow and "
                         "p-values too small.",
                         OF_MIN_RELIABLE_CLUSTERS);
    else
        of_append_string(note,
                         ", which is no more than the number of coefficients. The covariance "
                         "matrix is singular, and some standard errors may be far too small.");
}

/* The 99th percentile of chi-square over `df`, by the Wilson-Hilferty approximation. */
static double compute_critical_dispersion(double df)
{
    constexpr double NORMAL_QUANTILE = 2.326;
    const double variance = 2 / (9 * df);
    return pow(1 - variance + NORMAL_QUANTILE * sqrt(variance), 3);
}

/* Under the binomial model, the expected deviance of a group is at most 2 log 2 = 1.39, and about
 * 1.2 at most from 10 trials. The test allows for that, so small groups cause no false alarm. */
void of_warn_of_overdispersion(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    const double residual_df = summary->n - summary->n_predicted - (double)summary->n_parameters,
                 mean_trial_count = (summary->events + summary->non_events) / summary->n;
    if (!model->is_grouped || summary->covariance != ODDSFIT_COV_MODEL || residual_df < 1 ||
        mean_trial_count <= 1)
        return;
    const double max_expected_deviance = mean_trial_count < 10 ? 2 * M_LN2 : 1.2,
                 dispersion = summary->deviance / residual_df;
    if (!(dispersion > max_expected_deviance * compute_critical_dispersion(residual_df))) return;
    of_append_format(
        note,
        "Overdispersion: the deviance is %.1f times its degrees of freedom, so the groups "
        "vary more than the binomial model allows, and the standard errors are too small "
        "by a factor of about %.1f. Add the missing terms, or use " OF_CITE_VALUE(cov, "hc3") ".",
        dispersion, sqrt(dispersion));
}

void of_warn_of_weights_as_counts(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (summary->covariance == ODDSFIT_COV_MODEL && summary->sampling_weights)
        of_append_format(
            note,
            "Sampling weights: " OF_CITE_VALUE(
                cov,
                "model") " treats the weights as counts of observations, so the standard errors "
                         "depend on their scale. The default standard errors are robust.");
}
