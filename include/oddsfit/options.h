/* The options that all calls share, and progress reports. */
#ifndef ODDSFIT_OPTIONS_H
#define ODDSFIT_OPTIONS_H

#include "base.h"

typedef enum {
    ODDSFIT_READING,   /* more of the file has been read */
    ODDSFIT_WORKING,   /* sent during passes over the rows, so that they can be cancelled */
    ODDSFIT_ITERATION, /* the solver has a new iterate, and has evaluated it on all rows */
    ODDSFIT_READ       /* all data has been read, and some reader settings were inferred */
} oddsfit_stage;

typedef struct {
    oddsfit_stage stage;
    double fraction;      /* READING: the fraction of the file that is read; NaN for a pipe */
    int64_t iteration;    /* ITERATION: 0 is the starting point */
    double mean_log_loss; /* ITERATION */
    const char *reading;  /* READ: the inferred settings, in one line */
} oddsfit_progress;

/* Runs on the thread that called the library. It returns false to cancel the call. */
typedef bool oddsfit_progress_fn(const oddsfit_progress *progress, void *context);

typedef enum {
    ODDSFIT_SOLVER_AUTO, /* Newton's method; on large data, it starts from subsamples */
    ODDSFIT_SOLVER_GD    /* gradient descent, on standardised columns */
} oddsfit_solver;

typedef enum { ODDSFIT_PENALTY_FACTOR, ODDSFIT_LOWER_BOUND, ODDSFIT_UPPER_BOUND } oddsfit_rule_kind;

/* A penalty factor or a bound. A penalty factor multiplies lambda, and 0 leaves the coefficient
 * unpenalised. Bounds apply to coefficients on the original scale. Neither applies to the
 * intercept. If two rules of one kind match a coefficient, the later rule is used. */
typedef struct {
    const char *name; /* a term such as "race", a coefficient such as "race[2]", or "." for all */
    oddsfit_rule_kind kind;
    double value;
} oddsfit_rule;

/* Covariance estimators, for n observations and k coefficients. ODDSFIT_COV_DEFAULT selects
 * CLUSTERED with clusters, HC0 with sampling weights, and otherwise MODEL. */
typedef enum {
    ODDSFIT_COV_DEFAULT,
    ODDSFIT_COV_MODEL,    /* the inverse Fisher information */
    ODDSFIT_COV_HC0,      /* the sandwich estimator */
    ODDSFIT_COV_HC1,      /* HC0 times n / (n - k) */
    ODDSFIT_COV_HC3,      /* each residual is divided by 1 - its leverage */
    ODDSFIT_COV_ROBUST,   /* Stata's: HC0 times n / (n - 1) */
    ODDSFIT_COV_CLUSTERED /* HC0 on the sums of G clusters, times G / (G - 1) */
} oddsfit_covariance;

typedef enum {
    ODDSFIT_CI_DEFAULT, /* profile with Firth's method, and otherwise Wald */
    ODDSFIT_CI_WALD,
    ODDSFIT_CI_PROFILE
} oddsfit_interval;

typedef enum {
    ODDSFIT_ASK_ODDS_RATIO,  /* "smoke", "age per 10", "age from 30 to 40, 50 at race = black" */
    ODDSFIT_ASK_COMBINATION, /* of coefficients: "race[3] - race[2]", "10 * age" */
    ODDSFIT_ASK_RISKS        /* specified as an odds ratio is; also differences and ratios */
} oddsfit_question_kind;

/* The specification of a contrast. */
typedef struct {
    oddsfit_question_kind kind;
    const char *text;
} oddsfit_question;

typedef enum { ODDSFIT_DATES_INFERRED, ODDSFIT_DAY_FIRST, ODDSFIT_MONTH_FIRST } oddsfit_date_order;

/* With ODDSFIT_CUDA, the x of oddsfit_fit_arrays may be in device memory, and is then read after
 * the work that is queued on the legacy default stream. All other data must be in host memory, and
 * is uploaded to device 0. */
typedef enum { ODDSFIT_CPU, ODDSFIT_CUDA } oddsfit_device;

/* The link function of a binary model. Only with the logit link is the linear predictor the log
 * odds, and are there odds ratios. */
typedef enum { ODDSFIT_LOGIT, ODDSFIT_PROBIT, ODDSFIT_CLOGLOG } oddsfit_link;

/* How error messages and the notes of reports cite an option. */
typedef enum {
    ODDSFIT_SPELL_DEFAULT,  /* as oddsfit_set_thread_spelling has selected; initially as flags */
    ODDSFIT_SPELL_FLAGS,    /* --cov hc3 */
    ODDSFIT_SPELL_KEYWORDS, /* cov='hc3' */
    ODDSFIT_SPELL_FIELDS    /* options.covariance = ODDSFIT_COV_HC3 */
} oddsfit_spelling;

/* Initialise it with oddsfit_options_init. A NULL pointer to the options selects the defaults. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the ABI fixes the field order
typedef struct {
    size_t size; /* set by init, so that later releases can append fields */
    int threads; /* default 0: oddsfit_get_default_thread_count() */

    /* Default true: converge to rounding error, and compute standard errors, tests and intervals.
     * With false, large fits are faster: an unpenalised fit may stop within 0.001 standard errors
     * of the maximum, and a path within a relative 1e-6 of the minimum objective. */
    bool standard_errors;
    double level; /* of the confidence intervals; default 0.95 */
    bool firth;   /* Firth's penalised likelihood, with profile intervals and tests */

    /* If positive, the fit minimises the mean log loss plus lambda (l1_ratio |b|_1 + (1 - l1_ratio)
     * |b|^2 / 2). The intercept is not penalised, and there are no standard errors. */
    double lambda;
    bool standardize; /* default true: b holds the coefficients of columns with variance 1 */

    oddsfit_solver solver;
    double learning_rate;   /* a fixed step size for gradient descent; default 0: line search */
    int64_t max_iterations; /* default 0: 1,000, or 100,000 for gradient descent */

    /* At the iteration limit, return the last iterate instead of failing. summary.converged is then
     * false, and the model has no standard errors and cannot be saved. */
    bool accept_unconverged;

    /* The next three fields are for files and Arrow streams. */

    /* The class to model. Default NULL: the affirmative class of yes/no, true/false, case/control
     * or positive/negative, and otherwise the later one. */
    const char *event;
    /* The column of frequency weights; default NULL. With standard errors, a fractional weight here
     * or in oddsfit_arrays is an error unless `sampling_weights` or `covariance` is set. */
    const char *weights;
    const char *const *missing; /* NULL-terminated missing-value tokens; NULL: NA and others */

    oddsfit_progress_fn *progress; /* default NULL */
    void *progress_context;

    double l1_ratio; /* default 0, which is ridge regression; 1 is the lasso; needs a penalty */
    const oddsfit_rule *rules;
    int64_t n_rules;

    /* For files and Arrow streams: the response may have more than two classes. Without a penalty,
     * every class except the first has a row of coefficients; with a penalty, every class has
     * one. */
    bool multinomial;

    /* Fit a sequence of lambdas, and store the coefficients of each: see oddsfit_model_path. The
     * model is the fit at the smallest lambda, unless cross-validation chooses another. */
    bool path;
    /* The lambdas of a path or of cross-validation. By default there are 100, evenly spaced on a
     * logarithmic scale, from the smallest lambda at which all slopes are 0 down to `lambda`, if
     * that is set. */
    const double *lambdas; /* positive, in any order */
    int64_t n_lambdas;     /* may be set without `lambdas` */

    int folds;               /* at least 2: cross-validation of the log loss chooses lambda */
    uint64_t seed;           /* of the folds, which are stratified by outcome; default 0 */
    const char *fold_group;  /* for files and streams: the column of the fold groups */
    bool one_standard_error; /* choose the largest lambda within one standard error of the best */

    oddsfit_covariance covariance;
    oddsfit_interval interval;
    const char *cluster;   /* for files and streams: the column of the cluster identifiers */
    bool sampling_weights; /* the weights are survey weights: each row is one observation */
    bool term_tests;       /* also tests each poly() and ns() for nonlinearity */

    /* See oddsfit_model_estimates and oddsfit_model_diagnostics. */
    bool margins, diagnostics;
    bool crude;                        /* for formulas */
    const oddsfit_question *questions; /* for formulas; see also oddsfit_model_ask */
    int64_t n_questions;

    /* In prediction with a binary model: each result is followed by the two endpoints of its
     * confidence interval. They are NaN if the fit does not determine the row's linear
     * predictor. */
    bool prediction_limits;

    /* For text files. Each of the next four fields is inferred if it is 0. */
    char separator; /* ' ' is any run of spaces */
    char decimal_mark;
    oddsfit_date_order date_order;
    int64_t header_line;  /* counted from 1 */
    int years_from;       /* the earliest year that two digits can denote; 0 rejects such years */
    const char *encoding; /* an iconv name; default NULL: UTF-8, or as the file declares */
    const char *catalog;  /* a SAS catalog with the value labels; default NULL */

    bool codes; /* read the codes of a Stata, SPSS or SAS file, and not their value labels */

    /* The memory budget in bytes; default 0: the memory that is available to the process. Data from
     * a file or a stream that exceeds it is stored in an unlinked file in TMPDIR, or else in
     * /var/tmp. */
    int64_t memory;

    /* For evaluation on the training rows: see oddsfit_model_metrics and oddsfit_model_validation.
     * Resamples and folds are drawn from `seed`, and do not split a cluster or a fold group. */
    bool plots; /* compute the plots of ODDSFIT_FORMAT_PAGE */
    int bootstraps, validation_folds;
    double threshold; /* of the confusion matrix, here and in evaluation; default 0.5 */

    /* If positive: the proportion of events in the population from which a case-control sample was
     * drawn. The intercept is corrected to match it. */
    double event_rate;

    /* In prediction from a file or a stream: each row's results are followed by the contributions
     * to its linear predictor, whose names oddsfit_model_contributions writes. */
    bool contributions;
    /* NULL-terminated columns that oddsfit_write_predictions and exported SQL copy to the
     * output. */
    const char *const *keep;

    /* Converge to rounding error, however large the fit is; on a path, at the chosen point. */
    bool exact;
    oddsfit_device device; /* for fits */

    oddsfit_link link; /* of a binary fit, and of the functions that take bare coefficients */
    oddsfit_spelling spelling;
} oddsfit_options;

/* Call as oddsfit_options_init(&options, sizeof options). */
ODDSFIT_API void oddsfit_options_init(oddsfit_options *options, size_t size);

/* Selects the spelling for the calling thread's later calls that take no options, such as
 * oddsfit_model_report, or whose options have ODDSFIT_SPELL_DEFAULT. Returns the previous
 * spelling. */
ODDSFIT_API oddsfit_spelling oddsfit_set_thread_spelling(oddsfit_spelling spelling);

#endif
