/* Fits to arrays with the conventions of scikit-learn's LogisticRegression: an inverse penalty C, a
 * dense coefficient matrix that is always finite, and classes that may have zero weight. */
#ifndef ODDSFIT_CLASSIFIER_H
#define ODDSFIT_CLASSIFIER_H

#include "fit.h"

/* A point is a row-major matrix with one row for a binary response, and otherwise one row for each
 * class. A row holds an intercept, which is 0 if the model has none, and then a slope for each
 * column of x. Without a penalty, the rows of a multinomial point sum to 0. */

/* Initialise it with {.size = sizeof(oddsfit_classifier_settings)}. */
typedef struct {
    size_t size;
    /* The positive values of C, for each of which lambda is 1 / (C times the total weight). With
     * INFINITY there is no penalty, and l1_ratio and the penalty factors are ignored. More than one
     * value needs options->path. */
    const double *inverse_penalties;
    int64_t n_points;
    /* If not NULL, the indices of the rows to fit, such as the training set of a fold. A row's
     * weight is multiplied by the number of its occurrences. */
    const int64_t *training_rows;
    int64_t n_training_rows;
    const double *start; /* an initial point, or NULL */
    bool no_iterations;  /* return the start, or else 0, projected onto the bounds */
    bool x_on_device;    /* x is in GPU memory; a class with zero weight is then an error */
} oddsfit_classifier_settings;

/* The caller allocates the three arrays. */
typedef struct {
    double *points;      /* n_points consecutive points */
    int32_t *iterations; /* for each point */
    /* For each class: whether it has zero weight although the model has an intercept. Its intercept
     * is then so low that its linear predictor is at least 30 below the maximum in every row. */
    bool *is_absent;
    bool converged, separated;
    /* The model of a single point, which the caller frees. It is NULL for a path, on failure, and
     * if no fit was needed. */
    oddsfit_model *model;
} oddsfit_classifier_fit;

/* The response is data->classes or data->labels. `settings` replaces data->start, options->lambda
 * and options->lambdas. With options->standard_errors, a class with zero weight is an error. */
ODDSFIT_API oddsfit_status oddsfit_fit_classifier(const oddsfit_arrays *data,
                                                  const oddsfit_classifier_settings *settings,
                                                  const oddsfit_options *options,
                                                  oddsfit_classifier_fit *out, oddsfit_error *err);

#endif
