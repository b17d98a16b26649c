/* Sampling by outcome multiplies the odds of every row by one factor, which the intercept absorbs.
 */
#include "fit/event_rate.h"

#include "base/distributions.h"

#include <string.h>

static void shift_estimate(const oddsfit_model *model, double shift, oddsfit_coefficient *estimate)
{
    if (shift == 0) return;
    estimate->estimate += shift;
    estimate->ci_low += shift;
    estimate->ci_high += shift;
    estimate->odds_ratio = of_get_odds_ratio(model, estimate->estimate);
    estimate->z = estimate->estimate / estimate->std_error;
    estimate->p_value = of_get_normal_p_value(estimate->z);
}

/* A point's arrays have capacity for its intercept, even if that was 0. */
static void shift_path_point(double shift, oddsfit_path_point *point)
{
    int64_t *indices = (int64_t *)point->indices;
    double *estimates = (double *)point->estimates;
    if (point->n_entries == 0 || indices[0] != 0) {
        memmove(indices + 1, indices, (size_t)point->n_entries * sizeof *indices);
        memmove(estimates + 1, estimates, (size_t)point->n_entries * sizeof *estimates);
        point->n_entries++;
        indices[0] = 0;
        estimates[0] = 0;
    }
    estimates[0] += shift;
}

void of_correct_for_event_rate(const of_estimands *contrasts, double event_rate,
                               oddsfit_model *model)
{
    oddsfit_summary *summary = &model->summary;
    const of_link *link = model->family.link;
    const double shift = of_apply_link(link, event_rate, 1 - event_rate) -
                         of_apply_link(link, summary->events, summary->non_events);
    summary->event_rate = event_rate;
    model->beta[0] += shift;
    shift_estimate(model, shift, &model->coefficients[0]);
    const of_estimate_list *estimates = &model->estimate_lists[ODDSFIT_CONTRASTS];
    for (int64_t k = 0; k < estimates->count; k++)
        shift_estimate(model, shift * of_get_estimand_gradient(contrasts, k)[0],
                       &estimates->items[k]);
    for (int64_t k = 0; k < model->path.count && model->path.points->indices; k++)
        shift_path_point(shift, (oddsfit_path_point *)&model->path.points[k]);
}
