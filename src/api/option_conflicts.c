/* The table of conflicts: combinations of features that a fit does not support. A feature is a
 * property of the options, of the data, or of the model's family. */
#include "api/option_conflicts.h"

#include "api/option_queries.h"
#include "base/option_citation.h"
#include "family/family.h"

typedef enum : uint64_t {
    /* Features of the options. */
    FIRTH = 1ULL << 0,
    GRADIENT_DESCENT = 1ULL << 1,
    LEARNING_RATE = 1ULL << 2,
    LAMBDA = 1ULL << 3,
    PATH = 1ULL << 4, /* also with FOLDS */
    FOLDS = 1ULL << 5,
    L1_RATIO = 1ULL << 6,
    LAMBDA_COUNT = 1ULL << 7, /* also with LAMBDA_LIST */
    LAMBDA_LIST = 1ULL << 8,
    ONE_STANDARD_ERROR = 1ULL << 9,
    SEED = 1ULL << 10,
    FOLD_GROUP_COLUMN = 1ULL << 11,
    CLUSTER_COLUMN = 1ULL << 12,
    WEIGHT_COLUMN = 1ULL << 13,
    MISSING_TOKENS = 1ULL << 14,
    BOOTSTRAP = 1ULL << 15,
    VALIDATION_FOLDS = 1ULL << 16,
    EVENT = 1ULL << 17,
    EVENT_RATE = 1ULL << 18,
    OTHER_LINK = 1ULL << 19,
    NO_STANDARD_ERRORS = 1ULL << 20,
    SAMPLING_WEIGHTS = 1ULL << 21,
    MODEL_COVARIANCE = 1ULL << 22, /* the covariances count only if they are chosen explicitly */
    HC0_OR_HC1 = 1ULL << 23,
    HC3 = 1ULL << 24,
    STATA_ROBUST = 1ULL << 25,
    CLUSTERED_COVARIANCE = 1ULL << 26,
    WALD_INTERVALS = 1ULL << 27,
    PROFILE_INTERVALS = 1ULL << 28,
    TERM_TESTS = 1ULL << 29,
    CONTRASTS = 1ULL << 30, /* also with RISKS */
    RISKS = 1ULL << 31,
    MARGINS = 1ULL << 32,
    CRUDE = 1ULL << 33,
    DIAGNOSTICS = 1ULL << 34,
    PLOTS = 1ULL << 35,
    GPU = 1ULL << 36,
    RULES = 1ULL << 37,
    MULTINOMIAL_OPTION = 1ULL << 38,

    /* Features of the data. None is set until the data is known. */
    LIBSVM_INPUT = 1ULL << 48,
    SHARDED_INPUT = 1ULL << 49,
    SEVERAL_PREDICTORS = 1ULL << 50, /* linear predictors */
    NO_INTERCEPT = 1ULL << 51,
    OFFSET = 1ULL << 52,
    CLUSTERS = 1ULL << 53,
    NO_CLUSTERS = 1ULL << 54,
    NO_ROW_WEIGHTS = 1ULL << 55,  /* no weights, or rows that hold counts of several outcomes */
    PENALTY_FACTORS = 1ULL << 56, /* other than 1 */
    BOUNDS = 1ULL << 57,
    ARRAY_INPUT = 1ULL << 58,
    BINARY_ARRAYS = 1ULL << 59,
    FOLD_GROUPS = 1ULL << 60,
} feature;

typedef uint64_t feature_set;

constexpr feature_set PENALTY = LAMBDA | PATH;
constexpr feature_set FACTORS_OR_BOUNDS = PENALTY_FACTORS | BOUNDS;
constexpr feature_set SANDWICH = HC0_OR_HC1 | HC3 | STATA_ROBUST | CLUSTERED_COVARIANCE | CLUSTERS;
constexpr feature_set INFERENCE =
    SANDWICH | MODEL_COVARIANCE | WALD_INTERVALS | PROFILE_INTERVALS | TERM_TESTS;
constexpr feature_set EFFECTS = CONTRASTS | MARGINS | CRUDE | DIAGNOSTICS;

/* A conflict applies if a feature of `subject` is present and all its other conditions hold. */
typedef struct {
    feature_set subject;
    feature_set with;    /* if not empty, one of these is present too */
    feature_set without; /* none of these is present */
    unsigned capability; /* if not 0, an of_capability that the family lacks */
    const char *message;
} conflict;

#define SHARD_CONFLICT(features, name)                                                             \
    {SHARDED_INPUT, .with = (features),                                                            \
     .message = "data in shards, as on Spark, does not support " name "; remove that option, or "  \
                "use it on a sample that one machine can read"}
#define PROFILE_MESSAGE                                                                            \
    "profile intervals need the model's likelihood, which does not hold with robust standard "     \
    "errors, clusters or sampling weights; remove " OF_CITE_VALUE(ci, "profile")

// clang-format off
static const conflict CONFLICTS[] = {
    /* Solvers and penalties. */
    {LEARNING_RATE, .without = GRADIENT_DESCENT,
     .message = "a learning rate applies only to gradient descent; add "
                OF_CITE_VALUE(solver, "gd")},
    {FIRTH, .with = GRADIENT_DESCENT,
     .message = "gradient descent minimises the log loss without Firth's penalty; use "
                OF_CITE(firth) " without " OF_CITE_VALUE(solver, "gd")},
    {FIRTH, .with = PENALTY,
     .message = "Firth's penalty cannot be combined with another penalty; use " OF_CITE(firth)
                " or " OF_CITE(lambda)},
    {L1_RATIO, .without = PENALTY,
     .message = OF_CITE(l1_ratio) " needs a penalty; add " OF_CITE(lambda) ", " OF_CITE(cv) " or "
                OF_CITE(path)},
    {PENALTY_FACTORS, .without = PENALTY,
     .message = "a penalty factor needs a penalty; add " OF_CITE(lambda) " or " OF_CITE(cv)},
    {GRADIENT_DESCENT,
     .with = L1_RATIO | PATH | RULES | FACTORS_OR_BOUNDS | MULTINOMIAL_OPTION | SEVERAL_PREDICTORS,
     .message = "gradient descent is for binary models with at most a ridge penalty, and without "
                "bounds or penalty factors; remove " OF_CITE_VALUE(solver, "gd")},

    /* Paths, folds and resamples. */
    {CLUSTER_COLUMN, .with = FOLD_GROUP_COLUMN,
     .message = "clusters already stay together in folds and resamples; give " OF_CITE(cluster)
                " or " OF_CITE(cv_group) ", not both"},
    {CLUSTERS, .with = FOLD_GROUPS, .message = "give clusters or fold_groups, not both"},
    {ONE_STANDARD_ERROR, .without = FOLDS,
     .message = "the one-standard-error rule applies only to cross-validation; add "
                OF_CITE_VALUE(cv, "10")},
    {SEED | FOLD_GROUP_COLUMN | FOLD_GROUPS, .without = FOLDS | BOOTSTRAP | VALIDATION_FOLDS,
     .message = "a seed and fold groups apply only to cross-validation and the bootstrap; add "
                OF_CITE_VALUE(cv, "10") ", " OF_CITE_VALUE(validate, "10") " or "
                OF_CITE_VALUE(bootstrap, "200")},
    {LAMBDA_COUNT, .without = PATH,
     .message = "several lambdas need a path or cross-validation; add " OF_CITE(path) " or "
                OF_CITE(cv)},
    {LAMBDA_LIST, .with = LAMBDA, .message = "give either " OF_CITE(lambda) " or " OF_CITE(lambdas)},

    /* Kinds of input. */
    {LIBSVM_INPUT, .with = WEIGHT_COLUMN | CLUSTER_COLUMN | MISSING_TOKENS | FOLD_GROUP_COLUMN,
     .message = "without a formula the file is read as LIBSVM, which has no column names or "
                "missing values; give a formula, or remove " OF_CITE(weights) ", " OF_CITE(cluster)
                ", " OF_CITE(na) " and " OF_CITE(cv_group)},
    {ARRAY_INPUT,
     .with = EVENT | WEIGHT_COLUMN | CLUSTER_COLUMN | MISSING_TOKENS | FOLD_GROUP_COLUMN,
     .message = "the options event, weights, missing, fold_group and cluster are for files; use "
                "the fields of oddsfit_arrays instead"},
    {ARRAY_INPUT | LIBSVM_INPUT, .with = CONTRASTS | CRUDE,
     .message = "odds ratios, risks and crude estimates need a formula; without one, request "
                "odds ratios from the fitted model"},
    {BINARY_ARRAYS, .with = MULTINOMIAL_OPTION,
     .message = "a multinomial model needs the array labels instead of y"},
    SHARD_CONFLICT(GRADIENT_DESCENT, "gradient descent"),
    SHARD_CONFLICT(GPU, "a fit on a GPU"),
    SHARD_CONFLICT(FIRTH, "Firth's method"),
    SHARD_CONFLICT(MARGINS, "marginal effects (" OF_CITE(margins) ")"),
    SHARD_CONFLICT(RISKS, "adjusted risks"),
    SHARD_CONFLICT(CRUDE, "crude estimates"),
    SHARD_CONFLICT(DIAGNOSTICS, "diagnostics"),
    SHARD_CONFLICT(PLOTS, "the report's plots"),
    SHARD_CONFLICT(BOOTSTRAP, "the bootstrap"),
    SHARD_CONFLICT(VALIDATION_FOLDS, "validation"),
    {SAMPLING_WEIGHTS, .with = NO_ROW_WEIGHTS,
     .message = "sampling weights need a weight for each row, and one outcome in each row instead "
                "of counts"},

    /* Families and links. */
    {MULTINOMIAL_OPTION, .with = EVENT,
     .message = "a multinomial model has no event; to choose its reference class, write the "
                "response as factor(y, ref=\"label\")"},
    {OTHER_LINK, .with = MULTINOMIAL_OPTION | SEVERAL_PREDICTORS,
     .message = "a multinomial model has only the logit link; remove " OF_CITE(link)},
    {OFFSET, .capability = OF_ROW_OFFSETS,
     .message = "a multinomial model takes no offset, which would add the same value to the "
                "linear predictor of every class; remove it"},
    {FIRTH, .capability = OF_FIRTH,
     .message = "Firth's penalty is for binary models with the logit link; remove " OF_CITE(firth)
                ", or use " OF_CITE(lambda) " instead"},
    {FIRTH, .with = FACTORS_OR_BOUNDS,
     .message = "Firth's penalty cannot be combined with bounds; remove " OF_CITE(firth)
                ", or use " OF_CITE(lambda) " instead"},

    /* The event rate. */
    {EVENT_RATE, .capability = OF_EVENT_RATE,
     .message = "an event rate corrects the intercept only in a logit model of two outcomes; "
                "remove " OF_CITE(event_rate) ", or weight the rows with "
                OF_CITE(sampling_weights)},
    {EVENT_RATE, .with = NO_INTERCEPT,
     .message = "an event rate corrects the intercept, and this model has none; remove "
                OF_CITE(event_rate) ", or weight the rows with " OF_CITE(sampling_weights)},
    {EVENT_RATE, .with = SAMPLING_WEIGHTS,
     .message = "sampling weights already represent the population; give "
                OF_CITE(sampling_weights) " or " OF_CITE(event_rate) ", not both"},
    {EVENT_RATE, .with = MARGINS | RISKS,
     .message = "marginal effects and risks average over the rows, and a case-control sample does "
                "not represent the population; use " OF_CITE(sampling_weights) " instead of "
                OF_CITE(event_rate)},

    /* Standard errors, intervals and tests. */
    {INFERENCE, .with = PENALTY | FACTORS_OR_BOUNDS,
     .message = "estimates under a penalty or bounds have no standard errors, intervals or tests; "
                "remove " OF_CITE(cov) ", " OF_CITE(cluster) ", " OF_CITE(ci) " and "
                OF_CITE(term_tests)},
    {INFERENCE, .with = NO_STANDARD_ERRORS,
     .message = "a covariance, an interval or term tests need standard_errors"},
    {CLUSTERED_COVARIANCE, .with = NO_CLUSTERS,
     .message = "clustered standard errors need clusters"},
    {CLUSTERS, .with = MODEL_COVARIANCE | HC0_OR_HC1 | HC3,
     .message = "clustered standard errors have their own correction, G / (G - 1); remove "
                OF_CITE(cov)},
    {FIRTH, .with = SANDWICH | SAMPLING_WEIGHTS,
     .message = "Firth's method needs the likelihood of independent observations; use it without "
                OF_CITE(cov) ", " OF_CITE(cluster) " and " OF_CITE(sampling_weights)},
    {PROFILE_INTERVALS, .with = SANDWICH, .message = PROFILE_MESSAGE},
    {PROFILE_INTERVALS, .with = SAMPLING_WEIGHTS, .without = MODEL_COVARIANCE,
     .message = PROFILE_MESSAGE},
    {HC3, .with = SEVERAL_PREDICTORS,
     .message = "HC3 needs one leverage for each row, and a multinomial model has a matrix; use "
                OF_CITE_VALUE(cov, "hc1")},

    /* Effects and diagnostics. */
    {EFFECTS, .with = PENALTY | FACTORS_OR_BOUNDS,
     .message = "estimates under a penalty or bounds have no standard errors, which marginal "
                "effects, contrasts, risks, crude estimates and diagnostics need; remove those "
                "options, or use " OF_CITE(firth)},
    {EFFECTS, .with = NO_STANDARD_ERRORS,
     .message = "marginal effects, contrasts, crude estimates and diagnostics need "
                "standard_errors"},
    {CRUDE, .with = NO_INTERCEPT,
     .message = "a crude estimate comes from a model of one term and an intercept, and this model "
                "has no intercept; remove " OF_CITE(crude) ", or the '0 +' or '- 1'"},
    {DIAGNOSTICS, .with = SEVERAL_PREDICTORS,
     .message = "diagnostics need one residual for each row, and a multinomial model has several; "
                "fit the classes in pairs"},
    {DIAGNOSTICS, .with = SAMPLING_WEIGHTS,
     .message = "diagnostics treat weights as frequencies, which survey weights are not; fit the "
                "model without " OF_CITE(sampling_weights)},
};
// clang-format on

static feature_set include_if(bool condition, feature_set features)
{
    return condition ? features : 0;
}

static bool has_risk_question(const oddsfit_options *options)
{
    for (int64_t k = 0; k < options->n_questions; k++)
        if (options->questions[k].kind == ODDSFIT_ASK_RISKS) return true;
    return false;
}

static feature_set get_option_features(const oddsfit_options *options)
{
    static const feature_set covariances[] = {
        [ODDSFIT_COV_MODEL] = MODEL_COVARIANCE, [ODDSFIT_COV_HC0] = HC0_OR_HC1,
        [ODDSFIT_COV_HC1] = HC0_OR_HC1,         [ODDSFIT_COV_HC3] = HC3,
        [ODDSFIT_COV_ROBUST] = STATA_ROBUST,    [ODDSFIT_COV_CLUSTERED] = CLUSTERED_COVARIANCE};
    // clang-format off
    return covariances[options->covariance] |
           include_if(options->firth, FIRTH) |
           include_if(options->solver == ODDSFIT_SOLVER_GD, GRADIENT_DESCENT) |
           include_if(options->learning_rate > 0, LEARNING_RATE) |
           include_if(options->lambda > 0, LAMBDA) |
           include_if(of_has_path(options), PATH) |
           include_if(options->folds > 0, FOLDS) |
           include_if(options->l1_ratio > 0, L1_RATIO) |
           include_if(options->n_lambdas > 0, LAMBDA_COUNT) |
           include_if(options->lambdas, LAMBDA_LIST) |
           include_if(options->one_standard_error, ONE_STANDARD_ERROR) |
           include_if(options->seed != 0, SEED) |
           include_if(options->fold_group, FOLD_GROUP_COLUMN) |
           include_if(options->cluster, CLUSTER_COLUMN) |
           include_if(options->weights, WEIGHT_COLUMN) |
           include_if(options->missing, MISSING_TOKENS) |
           include_if(options->bootstraps > 0, BOOTSTRAP) |
           include_if(options->validation_folds > 0, VALIDATION_FOLDS) |
           include_if(options->event, EVENT) |
           include_if(options->event_rate > 0, EVENT_RATE) |
           include_if(options->link != ODDSFIT_LOGIT, OTHER_LINK) |
           include_if(!options->standard_errors, NO_STANDARD_ERRORS) |
           include_if(options->sampling_weights, SAMPLING_WEIGHTS) |
           include_if(options->interval == ODDSFIT_CI_WALD, WALD_INTERVALS) |
           include_if(options->interval == ODDSFIT_CI_PROFILE, PROFILE_INTERVALS) |
           include_if(options->term_tests, TERM_TESTS) |
           include_if(options->n_questions > 0, CONTRASTS) |
           include_if(has_risk_question(options), RISKS) |
           include_if(options->margins, MARGINS) |
           include_if(options->crude, CRUDE) |
           include_if(options->diagnostics, DIAGNOSTICS) |
           include_if(options->plots, PLOTS) |
           include_if(options->device != ODDSFIT_CPU, GPU) |
           include_if(options->n_rules > 0, RULES) |
           include_if(options->multinomial, MULTINOMIAL_OPTION);
    // clang-format on
}

/* Without a `family`, it assumes the binomial family with the options' link. */
static oddsfit_status check_features(const oddsfit_options *options, feature_set data_features,
                                     const of_family *family, oddsfit_error *error)
{
    const feature_set features = get_option_features(options) | data_features;
    const of_family binomial = of_make_binomial_family(of_get_link((int)options->link));
    for (const conflict *entry = CONFLICTS; entry < CONFLICTS + sizeof CONFLICTS / sizeof *entry;
         entry++) {
        const bool applies =
            (features & entry->subject) && (!entry->with || (features & entry->with)) &&
            !(features & entry->without) &&
            (!entry->capability ||
             !of_has_capability(family ? family : &binomial, (of_capability)entry->capability));
        if (applies) return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "%s", OF_SPELL(entry->message));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_check_option_conflicts(const oddsfit_options *options, oddsfit_error *error)
{
    return check_features(options, 0, nullptr, error);
}

oddsfit_status of_check_array_conflicts(const oddsfit_options *options, const oddsfit_arrays *data,
                                        oddsfit_error *error)
{
    const feature_set features = ARRAY_INPUT | include_if(!data->labels, BINARY_ARRAYS) |
                                 include_if(data->fold_groups, FOLD_GROUPS) |
                                 include_if(data->clusters, CLUSTERS);
    return check_features(options, features, nullptr, error);
}

oddsfit_status of_check_libsvm_conflicts(const oddsfit_options *options, oddsfit_error *error)
{
    return check_features(options, LIBSVM_INPUT, nullptr, error);
}

oddsfit_status of_check_shard_conflicts(const oddsfit_options *options, oddsfit_error *error)
{
    return check_features(options, SHARDED_INPUT, nullptr, error);
}

oddsfit_status of_check_fit_conflicts(const oddsfit_options *options, const of_fit_traits *traits,
                                      oddsfit_error *error)
{
    const feature_set features =
        (traits->has_clusters ? CLUSTERS : NO_CLUSTERS) |
        include_if(of_get_parameter_layout(traits->family, 1).eta_count > 1, SEVERAL_PREDICTORS) |
        include_if(!traits->has_intercept, NO_INTERCEPT) | include_if(traits->has_offset, OFFSET) |
        include_if(!traits->has_weights || traits->is_grouped, NO_ROW_WEIGHTS) |
        include_if(traits->has_penalty_factors, PENALTY_FACTORS) |
        include_if(traits->has_bounds, BOUNDS);
    return check_features(options, features, traits->family, error);
}
