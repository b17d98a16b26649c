/* Prediction for new rows. The options that apply are the threads, the progress callback, the
 * confidence intervals and the reader settings. For a link other than the logit, everything that is
 * named `log_odds` holds the linear predictor. */
#ifndef ODDSFIT_PREDICT_H
#define ODDSFIT_PREDICT_H

#include "fit.h"

/* The output arrays, any of which may be NULL. The result of row i is at index i * stride. A row
 * has one result for a binary model, three with prediction_limits, and n_labels for a multinomial
 * model; a stride of 0 means that number. For a multinomial model, `log_odds` holds the linear
 * predictors, and `complement` is not written. */
typedef struct {
    double *probability;
    double *complement; /* 1 - probability, computed without cancellation */
    double *log_odds;
    int64_t stride;
} oddsfit_scores;

/* x has one column for each term of the model; `offset` may be NULL. A model with a transform, a
 * factor or an interaction is an error: use oddsfit_predict_file or oddsfit_predict_arrow. */
ODDSFIT_API oddsfit_status oddsfit_predict_arrays(const oddsfit_model *model,
                                                  const oddsfit_matrix *x, const double *offset,
                                                  const oddsfit_options *options,
                                                  oddsfit_scores out, oddsfit_error *err);

/* As oddsfit_predict_arrays, without a model: `coefficients` holds an intercept, and then a slope
 * for each column. The link is options->link. */
ODDSFIT_API oddsfit_status oddsfit_predict_linear(const double *coefficients,
                                                  const oddsfit_matrix *x, const double *offset,
                                                  const oddsfit_options *options,
                                                  oddsfit_scores out, oddsfit_error *err);

/* As oddsfit_predict_linear, for a multinomial model: `coefficients` holds an intercept and the
 * slopes for each class. */
ODDSFIT_API oddsfit_status oddsfit_predict_softmax(const double *coefficients, int64_t n_labels,
                                                   const oddsfit_matrix *x,
                                                   const oddsfit_options *options,
                                                   oddsfit_scores out, oddsfit_error *err);

typedef struct {
    int64_t rows;
    int64_t missing;       /* rows without a prediction because of a missing value */
    int64_t unseen;        /* rows without a prediction because of an unseen level */
    oddsfit_error example; /* if `unseen` is positive, names one such row and its level */
} oddsfit_prediction_counts;

/* Receives the results of the next `count` rows, which are NaN for a row without a prediction. A
 * row has n_labels results for a multinomial model, and three with prediction_limits. It returns
 * false to cancel the call. */
typedef bool oddsfit_scores_fn(const double *probability, const double *log_odds, int64_t count,
                               void *context);

/* These functions predict a file or an Arrow stream in constant memory. `counts` may be NULL. */
ODDSFIT_API oddsfit_status oddsfit_predict_file(const oddsfit_model *model, const char *path,
                                                const oddsfit_options *options,
                                                oddsfit_scores_fn *receive, void *context,
                                                oddsfit_prediction_counts *counts,
                                                oddsfit_error *err);
ODDSFIT_API oddsfit_status oddsfit_predict_arrow(const oddsfit_model *model,
                                                 struct ArrowArrayStream *stream,
                                                 const oddsfit_options *options,
                                                 oddsfit_scores_fn *receive, void *context,
                                                 oddsfit_prediction_counts *counts,
                                                 oddsfit_error *err);

/* Writes the names of the contributions, one on each line: those of the intercept, of each term and
 * of the offset, for each class that has coefficients. With options.contributions, each row of both
 * arrays of oddsfit_scores_fn has one more element for each name, and the elements of `log_odds`
 * hold the contributions. */
ODDSFIT_API oddsfit_status oddsfit_model_contributions(const oddsfit_model *model,
                                                       oddsfit_write_fn *write, void *context,
                                                       oddsfit_error *err);

/* As oddsfit_formula_columns, for the columns that prediction reads. */
ODDSFIT_API oddsfit_status oddsfit_model_columns(const oddsfit_model *model,
                                                 const char *const *names, int64_t count,
                                                 bool *used, oddsfit_error *err);

/* As oddsfit_predict_file, but writes CSV with the columns `probability` and `log_odds`; for a link
 * other than the logit, the second is named `linear_predictor`. Unless `threshold` is NaN, a column
 * `label` holds the event if the probability is at least `threshold`, and otherwise the non-event.
 * With prediction_limits, `ci_low` and `ci_high` follow `log_odds`, as probabilities. For a
 * multinomial model, `threshold` must be NaN, and the columns are the most probable `label`, its
 * `probability`, and `probability[NAME]` for each class. The columns of options->keep come first,
 * and the contributions last. */
ODDSFIT_API oddsfit_status oddsfit_write_predictions(
    const oddsfit_model *model, const char *path, double threshold, const oddsfit_options *options,
    oddsfit_write_fn *write, void *context, oddsfit_prediction_counts *counts, oddsfit_error *err);

#endif
