/* A fitted model. It is immutable once the fit or the loader returns it, so threads can share it.
 */
#ifndef OF_MODEL_MODEL_H
#define OF_MODEL_MODEL_H

#include "design/dropped_rows.h"
#include "family/family.h"
#include "formula/terms.h"
#include "inference/covariance.h"
#include "model/plots.h"

constexpr int OF_ESTIMATE_LIST_COUNT = ODDSFIT_CRUDE + 1;

/* The product of a combination and a null direction counts as 0 if it is below this fraction of the
 * sum of the magnitudes of its terms. */
constexpr double OF_ESTIMABILITY_TOLERANCE = 1e-7;

typedef struct {
    int64_t count, capacity;
    oddsfit_coefficient *items;
} of_estimate_list;

/* Hashes that show whether two models were fitted to the same rows. */
typedef struct {
    int64_t outcome_hash;     // of the outcomes and weights, in row order
    int64_t dropped_row_hash; // of the indices of the rows with missing values
    int64_t column_count;
    int64_t
        *column_hashes; // of a sample of rows, for each effect variable; nullptr: no fingerprint
} of_fingerprint;

struct oddsfit_model {
    of_pool pool; // also owns the model itself
    of_family family;
    oddsfit_summary summary;
    oddsfit_coefficient *coefficients;
    oddsfit_path path; // path.count is 0 if there is none
    of_estimate_list estimate_lists[OF_ESTIMATE_LIST_COUNT];

    /* Each of these is nullptr unless the fit computed it. */
    of_covariance *covariance;
    struct of_covariance_matrix *covariance_matrix; // see model/covariance_matrix.h

    oddsfit_diagnostics *diagnostics;
    oddsfit_metrics *metrics;
    oddsfit_validation *validation;
    of_plots *plots;

    /* The training data. */
    of_fingerprint fingerprint;
    bool is_grouped;             // the response is counts of successes and failures
    bool is_libsvm;              // the model reads new data in LIBSVM format
    const char *weight_column;   // or nullptr
    const char **missing_tokens; // the user's null-terminated list, or nullptr
    int64_t incomplete_column_count;
    of_missing_count *missing_counts;
    bool has_row_ranges; // loaded from format 3, whose column formats hold values of single rows

    /* What prediction uses. */
    of_terms terms;
    double *beta; // finite: the estimates, the limiting fit's values under separation, 0 if aliased
    /* Under separation, a class has probability 0 where the x'direction of another class exceeds
     * its own by more than the tolerance. Otherwise the direction is nullptr. */
    double *separating_direction;
    double separation_tolerance;
    double finite_point_distance; // from beta along the direction, for oddsfit_model_finite_point
};

/* Such estimates do not maximise the likelihood, and so have no standard errors. */
static inline bool of_is_penalised_or_bounded(const oddsfit_summary *summary)
{
    return summary->lambda > 0 || summary->bounded;
}

/* Returns an empty binomial model with the first link, or nullptr if memory ran out. */
oddsfit_model *of_create_model(void);
/* Accepts nullptr. */
void of_free_model(oddsfit_model *model);
/* Returns `status`. On success *out is `model`; otherwise it is nullptr and `model` is freed. */
[[nodiscard]] oddsfit_status of_return_model(oddsfit_status status, oddsfit_model *model,
                                             oddsfit_model **out);

/* Sets the model's family, and the link and the counts of classes and linear predictors in its
 * summary. The arguments are those of of_make_family. */
void of_set_model_family(oddsfit_model *model, const of_link *link, int64_t class_count,
                         bool is_symmetric);

/* Allocates and names a coefficient for each column of the terms, in each linear predictor. */
[[nodiscard]] oddsfit_status of_allocate_coefficients(oddsfit_model *model, oddsfit_error *error);

/* Returns exp(estimate), or NaN if the model's link has no odds ratios. */
double of_get_odds_ratio(const oddsfit_model *model, double estimate);

/* Returns an estimate whose numbers are all NaN. */
oddsfit_coefficient of_make_empty_estimate(const char *name, oddsfit_state state);
/* Appends an empty estimate with a copy of `name`, and returns it, or nullptr if memory ran out. */
oddsfit_coefficient *of_append_estimate(oddsfit_model *model, oddsfit_list list, const char *name);

/* Returns, for each coefficient, whether it belongs to a main effect whose coefficients are all
 * aliased. The model is then simply the one without that term. Returns nullptr if memory ran out.
 */
bool *of_find_omitted_main_effects(const oddsfit_model *model, of_pool *pool);

#endif
