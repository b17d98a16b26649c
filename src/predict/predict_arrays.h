/* Prediction for a matrix in memory. */
#ifndef OF_PREDICT_PREDICT_ARRAYS_H
#define OF_PREDICT_PREDICT_ARRAYS_H

#include "predict/predict_source.h"

/* Returns a model that serves only for prediction. It borrows `coefficients`, which holds an
 * intercept and the slopes for each linear predictor. It is binomial with `link` if `class_count`
 * is 0, and otherwise multinomial with a linear predictor for every class. */
oddsfit_model of_wrap_coefficients(const double *coefficients, const of_link *link,
                                   int64_t class_count);

/* Fails unless `x` and `offset` have the columns that `model` needs. */
[[nodiscard]] oddsfit_status of_check_prediction_matrix(const oddsfit_model *model,
                                                        const oddsfit_matrix *x,
                                                        const double *offset, oddsfit_error *error);

/* Calls of_predict_source on `data`, and fails with the position of any non-finite value. */
[[nodiscard]] oddsfit_status of_predict_arrays(const oddsfit_model *model,
                                               const oddsfit_arrays *data,
                                               const of_prediction_settings *settings,
                                               const of_task *task, of_pool *pool,
                                               oddsfit_scores out);

#endif
