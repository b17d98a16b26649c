/* A model's estimates and statistics. Returned pointers are valid until the model is freed. */
#ifndef ODDSFIT_RESULTS_H
#define ODDSFIT_RESULTS_H

#include "options.h"

/* A type II test: that of a term, adjusted for all terms that do not contain it. It is a
 * likelihood-ratio test with ODDSFIT_COV_MODEL, and otherwise a Wald test. */
typedef struct {
    const char *name;
    int64_t df;
    double statistic, p_value; /* chi-square */
} oddsfit_term_test;

typedef struct {
    const char *formula;
    const char *response;
    const char *event; /* the class whose probability is modelled */
    const char *other; /* the non-event class */
    /* The likelihood has no maximum. The finite coefficients, their standard errors and the
     * log-likelihood are then limiting values: those of the fit to the rows that are not perfectly
     * predicted. */
    bool separated;
    bool converged; /* false only with accept_unconverged */
    bool firth;
    double lambda;
    bool standardized;
    double n;           /* rows used, or the sum of their frequency weights */
    double n_predicted; /* observations that are perfectly predicted */
    int64_t n_dropped;  /* rows dropped because of a missing value */
    double events, non_events;
    int64_t n_coefficients;
    int64_t n_parameters; /* the coefficients that are not aliased */
    int64_t iterations;
    double level;
    double log_likelihood; /* with `firth`, the penalised one */
    double deviance, null_deviance;
    double aic, bic;  /* NaN with a penalty or bounds */
    double pseudo_r2; /* McFadden's, on individual outcomes */

    /* A multinomial model has n_labels classes, and consecutive rows of coefficients for the last
     * n_predictors of them. Its `other` is the first class, `event` is the last, and `events` is
     * the count of the least frequent class. A binary model has n_labels = 0 and n_predictors =
     * 1. */
    int64_t n_labels, n_predictors;
    const char *const *labels;
    const double *label_counts;

    double l1_ratio;
    bool bounded;
    /* These two fields are defined only with a penalty or bounds. */
    double objective;  /* the mean log loss + the penalty */
    double optimality; /* the largest violation of the KKT conditions, in the units of lambda */

    /* The methods that were used; both are DEFAULT if there are no standard errors. */
    oddsfit_covariance covariance;
    oddsfit_interval interval;
    const char *cluster; /* the column's name, or NULL */
    int64_t n_clusters;
    bool sampling_weights; /* n and the other counts are then of rows, and AIC and BIC are NaN */
    int64_t n_term_tests;
    const oddsfit_term_test *term_tests;
    int64_t n_nonlinearity_tests; /* one for each spline or polynomial, over all of its terms */
    const oddsfit_term_test *nonlinearity_tests;
    const char *reading; /* the inferred reader settings, or NULL; not saved with the model */
    double event_rate;   /* to which the intercept was corrected, or 0 */
    oddsfit_link link;
} oddsfit_summary;

typedef enum {
    ODDSFIT_FINITE,
    ODDSFIT_ALIASED,        /* a linear combination of earlier columns, and omitted */
    ODDSFIT_PLUS_INFINITY,  /* no separating direction makes it negative */
    ODDSFIT_MINUS_INFINITY, /* no separating direction makes it positive */
    ODDSFIT_UNDETERMINED    /* separating directions give it either sign */
} oddsfit_state;

typedef struct {
    const char *name;
    oddsfit_state state; /* the numbers are NaN unless it is ODDSFIT_FINITE */
    double estimate, std_error, z, p_value;
    double ci_low, ci_high; /* on the scale of the linear predictor */
    double odds_ratio;      /* NaN unless the link is the logit */
} oddsfit_coefficient;

ODDSFIT_API const oddsfit_summary *oddsfit_model_summary(const oddsfit_model *model);

/* Returns NULL unless 0 <= index < n_coefficients. */
ODDSFIT_API const oddsfit_coefficient *oddsfit_model_coefficient(const oddsfit_model *model,
                                                                 int64_t index);

/* Returns the covariance matrix, n_coefficients by n_coefficients, with NaN for coefficients that
 * are not finite. Returns NULL if the fit has no standard errors. */
ODDSFIT_API const double *oddsfit_model_covariance(const oddsfit_model *model);

/* Stores n_coefficients finite numbers, for prediction by other software: the estimates, with 0 for
 * an aliased column. Under separation, the point is so far along a separating direction that the
 * linear predictor of every perfectly predicted row exceeds 30 in magnitude. */
ODDSFIT_API void oddsfit_model_finite_point(const oddsfit_model *model, double *coefficients);

typedef struct {
    double lambda;
    int64_t n_nonzero; /* nonzero coefficients, excluding intercepts */
    int64_t iterations;
    double deviance;
    double cv_loss, cv_error; /* the mean log loss of held-out rows, and its standard error */
    /* With options.path: the ascending indices of the nonzero coefficients, and their estimates. */
    int64_t n_entries;
    const int64_t *indices;
    const double *estimates;
} oddsfit_path_point;

typedef struct {
    int64_t count;
    const oddsfit_path_point *points; /* in the order of options.lambdas, or else descending */
    int64_t chosen;                   /* the index of the point that is the model */
    int64_t folds;                    /* 0 without cross-validation */
    int64_t best, simplest; /* the points of minimum loss and of the one-standard-error rule */
} oddsfit_path;

/* Returns NULL unless the options requested a path or cross-validation. */
ODDSFIT_API const oddsfit_path *oddsfit_model_path(const oddsfit_model *model);

#endif
