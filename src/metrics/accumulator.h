/* Collects predictions with their outcomes, batch by batch, and then computes the metrics. */
#ifndef OF_METRICS_ACCUMULATOR_H
#define OF_METRICS_ACCUMULATOR_H

#include "design/source.h"
#include "metrics/binary_metrics.h"
#include "model/model.h"

/* With more classes than this, the one-against-rest metrics are not computed. */
constexpr int64_t OF_MAX_RANKED_CLASSES = 32;
constexpr int OF_METRIC_COUNT = sizeof(oddsfit_figures) / sizeof(double);

/* Returns field `index` of `metrics`, for 0 <= index < OF_METRIC_COUNT. */
static inline double *of_get_metric_field(oddsfit_figures *metrics, int index)
{
    return (double *)((char *)metrics + (size_t)index * sizeof(double));
}

/* Set the first three fields, zero the rest, and free `pool` at the end. */
typedef struct {
    const of_task *task;
    of_metric_settings settings;
    int64_t class_count; // as in of_source: 0 for events and non-events

    of_pool pool;
    of_score_list lists[OF_MAX_RANKED_CLASSES];     // of the event, or of each class
    int64_t row_count;                              // of the rows with a positive weight
    double loss_sum, squared_error_sum, *confusion; // only if class_count > 0
} of_metrics_accumulator;

/* Returns an empty accumulator for the predictions of `model`, or of refits of it. */
static inline of_metrics_accumulator of_make_metrics_accumulator(const oddsfit_model *model,
                                                                 const of_metric_settings *settings,
                                                                 const of_task *task)
{
    return (of_metrics_accumulator){
        .task = task, .settings = *settings, .class_count = model->summary.n_labels};
}

/* Fails if the accumulator has more than two classes and a threshold other than the default. */
[[nodiscard]] oddsfit_status of_check_threshold(const of_metrics_accumulator *accumulator);

/* Adds the outcomes of `source` with `probabilities`, which has for each row the event's or each
 * class's. Do not use both this function and the next on one accumulator. */
[[nodiscard]] oddsfit_status of_accumulate_probabilities(of_metrics_accumulator *accumulator,
                                                         const of_source *source,
                                                         const double *probabilities);

/* Adds the outcomes of `source` with the predictions of `model`. It fails with ODDSFIT_BAD_DATA if
 * a row has a non-finite value. */
[[nodiscard]] oddsfit_status of_accumulate_model_predictions(of_metrics_accumulator *accumulator,
                                                             const oddsfit_model *model,
                                                             const of_source *source);

/* Computes the metrics, and overwrites the accumulated scores. `pool` owns the arrays of `out` and
 * copies of the class names of `summary`. */
[[nodiscard]] oddsfit_status of_finalize_metrics(of_metrics_accumulator *accumulator,
                                                 const oddsfit_summary *summary, of_pool *pool,
                                                 oddsfit_metrics *out);

/* Computes the metrics of `model` on `source`. If `pool` is null, the pointers in `out` are
 * invalid. */
[[nodiscard]] oddsfit_status of_compute_model_metrics(const oddsfit_model *model,
                                                      const of_source *source,
                                                      const of_metric_settings *settings,
                                                      const of_task *task, of_pool *pool,
                                                      oddsfit_metrics *out);

#endif
