/* A model's linear predictors, probabilities and confidence intervals for the rows of a source. */
#ifndef OF_PREDICT_PREDICT_SOURCE_H
#define OF_PREDICT_PREDICT_SOURCE_H

#include "base/task.h"
#include "design/source.h"
#include "model/model.h"
#include "predict/settings.h"

/* A prediction with a confidence interval is the estimate, the lower bound and the upper bound. */
constexpr int64_t OF_INTERVAL_COLUMN_COUNT = 3;

/* Returns the number of values that one row has in each array of an oddsfit_scores. */
static inline int64_t of_count_prediction_columns(const oddsfit_model *model,
                                                  const of_prediction_settings *settings)
{
    return settings->confidence_level > 0 ? OF_INTERVAL_COLUMN_COUNT
                                          : of_get_parameter_layout(&model->family, 0).eta_count;
}

/* Returns true if `model` has a covariance and a single linear predictor. */
bool of_supports_prediction_intervals(const oddsfit_model *model);

/* Fails if `settings` request confidence intervals that `model` does not support. */
[[nodiscard]] oddsfit_status of_check_prediction_intervals(const oddsfit_model *model,
                                                           const of_prediction_settings *settings,
                                                           oddsfit_error *error);

/* Writes the predictions for all rows of `source` to `out`, with scratch memory from `pool`. It
 * reads only the model's family, coefficients, separating direction, covariance and class count.
 * *is_finite is set to false if a row has a non-finite value, which makes its eta NaN. */
[[nodiscard]] oddsfit_status of_predict_source(const oddsfit_model *model, const of_source *source,
                                               const of_prediction_settings *settings,
                                               const of_task *task, of_pool *pool,
                                               oddsfit_scores out, bool *is_finite);

#endif
