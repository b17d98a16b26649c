/* Evaluates, validates and corrects a fitted model. */
#include "fit/post_fit.h"

#include "fit/event_rate.h"
#include "fit/validation.h"
#include "metrics/accumulator.h"

#include <math.h>

static void clear_auc_intervals(oddsfit_metrics *metrics)
{
    metrics->auc_std_error = metrics->auc_low = metrics->auc_high = NAN;
    for (int64_t k = 0; metrics->by_label && k < metrics->n_labels; k++)
        clear_auc_intervals((oddsfit_metrics *)&metrics->by_label[k]);
}

static oddsfit_status add_training_metrics(const of_fit_input *input,
                                           const of_fit_settings *settings, const of_task *task,
                                           oddsfit_model *model)
{
    oddsfit_metrics *metrics = model->metrics = OF_NEW(&model->pool, oddsfit_metrics, 1);
    if (!metrics) return of_fail_no_memory(task->error);
    OF_TRY(of_compute_model_metrics(model, &input->source, &settings->metrics, task, &model->pool,
                                    metrics));
    metrics->weights = model->weight_column;
    metrics->n_missing = model->summary.n_dropped;
    /* DeLong's interval assumes independent rows. */
    if (input->clusters || input->fold_groups) clear_auc_intervals(metrics);
    if (!model->plots) metrics->n_roc = 0;
    return ODDSFIT_OK;
}

oddsfit_status of_finish_fit(const of_fit_input *input, const of_fit_settings *settings,
                             const of_task *task, oddsfit_model *model)
{
    const bool has_validation = of_requests_validation(settings);
    if (settings->has_plots || has_validation)
        OF_TRY(add_training_metrics(input, settings, task, model));
    if (has_validation) OF_TRY(of_validate_model(input, settings, task, model));
    if (settings->event_rate > 0)
        of_correct_for_event_rate(&input->contrasts, settings->event_rate, model);
    return ODDSFIT_OK;
}
