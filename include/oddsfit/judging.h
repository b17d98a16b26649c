/* Evaluation of predictions, and validation of a fit by the bootstrap or by cross-validation. */
#ifndef ODDSFIT_JUDGING_H
#define ODDSFIT_JUDGING_H

#include "effects.h"
#include "fit.h"

/* For a multinomial model, `auc` and the fields after it are means of the one-versus-rest metrics
 * of the classes, and are NaN for more than 32 classes. */
typedef struct {
    double log_loss, brier, accuracy;
    double auc, gini, ks, average_precision;
    double calibration_intercept; /* of the outcome on the log odds, with the slope fixed at 1 */
    double calibration_slope;
} oddsfit_figures;

typedef struct {
    double false_positive_rate, true_positive_rate;
} oddsfit_roc_point;

typedef struct oddsfit_metrics {
    oddsfit_figures figures;
    double n;            /* observations; with sampling weights, rows */
    const char *weights; /* the column's name, or NULL */

    /* The classes of a binary model are the non-event and the event. Row k of the confusion matrix
     * counts the observations of class k by their predicted class. */
    int64_t n_labels;
    const char *const *labels;
    const double *confusion;
    const struct oddsfit_metrics *by_label; /* one-versus-rest metrics if multinomial; or NULL */

    /* For two classes only. */
    double threshold, sensitivity, specificity, precision;
    double level, auc_std_error, auc_low, auc_high; /* by DeLong's method */
    int64_t n_groups, n_roc;
    const oddsfit_risk_group *groups; /* the calibration table, by deciles */
    const oddsfit_roc_point *roc;     /* a polygon within 0.01 of the ROC curve */

    int64_t n_missing, n_unseen; /* dropped rows, as in oddsfit_prediction_counts */
} oddsfit_metrics;

/* Returns the apparent metrics: those on the training rows, before the correction for `event_rate`.
 * Returns NULL unless the options requested plots or validation. */
ODDSFIT_API const oddsfit_metrics *oddsfit_model_metrics(const oddsfit_model *model);

/* Estimates of the metrics on new data. Each refit repeats the entire fit, including the choice of
 * lambda. */
typedef struct {
    int64_t bootstraps, folds;       /* 0 if not requested */
    int64_t n_failed, n_separated;   /* numbers of refits; failed refits are excluded */
    oddsfit_figures corrected;       /* the apparent metrics minus the mean optimism */
    oddsfit_figures cross_validated; /* `auc` to `average_precision` are means over folds */
} oddsfit_validation;

/* Returns NULL unless the options requested validation. */
ODDSFIT_API const oddsfit_validation *oddsfit_model_validation(const oddsfit_model *model);

/* These functions evaluate a model on rows that contain its response. The weights are
 * options->weights, or else the model's weight column if the data has it. They allocate 32 bytes
 * for each row and class. The caller frees *out, which is NULL on failure. */
ODDSFIT_API oddsfit_status oddsfit_evaluate_file(const oddsfit_model *model, const char *path,
                                                 const oddsfit_options *options,
                                                 oddsfit_metrics **out, oddsfit_error *err);
ODDSFIT_API oddsfit_status oddsfit_evaluate_arrow(const oddsfit_model *model,
                                                  struct ArrowArrayStream *stream,
                                                  const oddsfit_options *options,
                                                  oddsfit_metrics **out, oddsfit_error *err);
/* If `model` is NULL, x holds float64 predictions from any source: one column with the probability
 * of the event or, with `labels`, one column for each class. */
ODDSFIT_API oddsfit_status oddsfit_evaluate_arrays(const oddsfit_model *model,
                                                   const oddsfit_arrays *data,
                                                   const oddsfit_options *options,
                                                   oddsfit_metrics **out, oddsfit_error *err);
/* As oddsfit_formula_columns, for the columns that evaluation reads. */
ODDSFIT_API oddsfit_status oddsfit_evaluation_columns(const oddsfit_model *model,
                                                      const oddsfit_options *options,
                                                      const char *const *names, int64_t count,
                                                      bool *used, oddsfit_error *err);
/* Accepts NULL. */
ODDSFIT_API void oddsfit_metrics_free(oddsfit_metrics *metrics);

typedef enum {
    ODDSFIT_METRIC_ACCURACY,
    ODDSFIT_METRIC_LOG_LOSS,
    ODDSFIT_METRIC_BRIER,
    ODDSFIT_METRIC_AUC
} oddsfit_metric;

/* Stores in `values` one metric for each of `n_points` consecutive coefficient vectors, such as
 * those of a path, on the matrix, the response and the weights of `data`. A vector has the layout
 * of oddsfit_predict_linear or, with data->labels, that of oddsfit_predict_softmax. The log loss
 * clips probabilities to [min_probability, 1 - min_probability]; scikit-learn uses DBL_EPSILON. A
 * value is NaN if the total weight is 0, or for the AUC unless exactly two classes have weight. */
ODDSFIT_API oddsfit_status oddsfit_evaluate_coefficients(
    const double *coefficients, int64_t n_points, const oddsfit_arrays *data, oddsfit_metric metric,
    double min_probability, const oddsfit_options *options, double *values, oddsfit_error *err);

#endif
