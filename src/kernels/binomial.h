/* The loss, derivatives and probabilities of a block of binomial rows, from their linear predictor.
 */
#ifndef OF_KERNELS_BINOMIAL_H
#define OF_KERNELS_BINOMIAL_H

#include "kernels/links.h"

typedef struct {
    vec loss, residual, curvature;
    /* The product of 1 + t over unweighted logit rows, minus 1 so that tiny terms keep their
     * digits. */
    vec product;
} binomial_sums;

typedef struct {
    vec events, non_events;
} outcome_weights;

/* Loads the weighted counts of `count` rows from `row`. The other lanes are 0. */
INLINE outcome_weights load_outcome_weights(const of_outcome *outcome, int64_t row, int64_t count)
{
    static const double ONES[OF_ROW_GROUP] = {1, 1, 1, 1, 1, 1, 1, 1};
    const vec successes = load_partial(false, outcome->successes, row, count);
    const vec failures =
        outcome->failures ? load_partial(false, outcome->failures, row, count) : 1 - successes;
    const vec weight = outcome->weights ? load_partial(false, outcome->weights, row, count)
                                        : load_partial(false, ONES, 0, count);
    return (outcome_weights){successes * weight, failures * weight};
}

INLINE void store_derivatives(const of_derivatives *out, int64_t row, vec residual, vec curvature,
                              binomial_sums *sums)
{
    vec_store(out->residual + row, residual);
    vec_store(out->curvature + row, curvature);
    sums->residual += residual;
    sums->curvature += curvature;
}

INLINE void add_binomial_sums(binomial_sums sums, of_derivatives *derivatives)
{
    derivatives->loss += sum_lanes(sums.loss);
    derivatives->residual_sum += sum_lanes(sums.residual);
    derivatives->curvature_sum += sum_lanes(sums.curvature);
}

/* One vector of logit rows, whose t = exp(-|eta|) is already in out->curvature. The loss is
 * log(1 + t), plus |eta| for the less probable outcome. Bernoulli rows (one outcome, weight 1)
 * multiply their 1 + t, and so need only one logarithm between them. */
INLINE void evaluate_logit_vector(bool is_bernoulli, const of_outcome *outcome, const double *eta,
                                  const of_derivatives *out, int64_t row, int64_t count,
                                  binomial_sums *sums)
{
    const vec log_odds = vec_load(eta + row), t = vec_load(out->curvature + row);
    outcome_weights y;
    vec total = vec_splat(1);
    if (is_bernoulli) {
        y.events = vec_load(outcome->successes + row), y.non_events = 1 - y.events;
        sums->product = sums->product * (1 + t) + t;
    } else {
        y = load_outcome_weights(outcome, row, count);
        total = y.events + y.non_events;
        sums->loss += total * compute_log1p_unit(t);
    }
    const vec body = 1 / (1 + t), tail = t * body;
    const vec_bits is_positive = (vec_bits)(log_odds > 0);
    const vec p = vec_select(is_positive, body, tail), q = vec_select(is_positive, tail, body);
    store_derivatives(out, row, y.non_events * p - y.events * q, total * body * tail, sums);
    if (out->half_skew) vec_store(out->half_skew + row, p - 0.5);
    sums->loss += vec_select(is_positive, y.non_events, y.events) * vec_abs(log_odds);
}

/* Returns the logarithm of the product of 1 + v over the lanes. */
INLINE double compute_log_product(vec v)
{
    UNROLL
    for (int width = LANES; width > 1; width /= 2) {
        const vec even = SHUFFLE(v, v, EVEN_LANES), odd = SHUFFLE(v, v, ODD_LANES);
        v = even * (1 + odd) + odd;
    }
    return log1p(v[0]);
}

/* The exponentials have their own loop, because shorter dependency chains overlap better. */
static void evaluate_logit(const of_outcome *outcome, const double *eta,
                           of_derivatives *derivatives)
{
    constexpr int64_t MAX_FACTOR_COUNT = 512; // each factor is at most 2
    const of_outcome in = *outcome;           // local copies, which stores cannot alias
    const of_derivatives out = *derivatives;
    const int64_t end = of_round_up(in.row_count, OF_ROW_GROUP);
    const int64_t full_end = in.row_count - in.row_count % LANES;
    for (int64_t row = 0; row < end; row += LANES)
        vec_store(out.curvature + row, compute_exp_negated(vec_abs(vec_load(eta + row))));
    binomial_sums sums = {};
    int64_t row = 0;
    while (row < full_end && !in.weights && !in.failures) {
        sums.product = vec_splat(0);
        for (const int64_t stop = of_min(full_end, row + MAX_FACTOR_COUNT); row < stop;
             row += LANES)
            evaluate_logit_vector(true, &in, eta, &out, row, LANES, &sums);
        derivatives->loss += compute_log_product(sums.product);
    }
    for (; row < full_end; row += LANES)
        evaluate_logit_vector(false, &in, eta, &out, row, LANES, &sums);
    for (; row < end; row += LANES)
        evaluate_logit_vector(false, &in, eta, &out, row, in.row_count - row, &sums);
    add_binomial_sums(sums, derivatives);
}

/* The expected information of one trial is the product of the two hazards. */
INLINE void evaluate_with_link(of_link_id link, const of_outcome *outcome, const double *eta,
                               of_derivatives *derivatives)
{
    if (link == OF_LINK_LOGIT) {
        evaluate_logit(outcome, eta, derivatives);
        return;
    }
    const of_outcome in = *outcome;
    const of_derivatives out = *derivatives;
    binomial_sums sums = {};
    for (int64_t row = 0; row < of_round_up(in.row_count, OF_ROW_GROUP); row += LANES) {
        const outcome_weights y = load_outcome_weights(&in, row, in.row_count - row);
        const link_vectors v = evaluate_link_vector(link, vec_load(eta + row));
        const vec curvature =
            out.use_expected_information
                ? (y.events + y.non_events) * (v.event_hazard * v.non_event_hazard)
                : y.events * v.event_curvature + y.non_events * v.non_event_curvature;
        store_derivatives(&out, row, y.non_events * v.non_event_hazard - y.events * v.event_hazard,
                          curvature, &sums);
        sums.loss -= y.events * v.log_probability + y.non_events * v.log_complement;
    }
    add_binomial_sums(sums, derivatives);
}

static void evaluate_binomial(of_link_id link, const of_outcome *outcome, const double *eta,
                              of_derivatives *derivatives)
{
    DISPATCH_LINK(evaluate_with_link, link, outcome, eta, derivatives);
}

/* Stores `value`, or NaN where `eta` is NaN, which the exponential's bit arithmetic may lose. */
INLINE void store_unless_nan(double *out, vec eta, vec value)
{
    vec_store(out, vec_select((vec_bits)(vec_abs(eta) >= 0), value, eta));
}

INLINE void predict_with_link(of_link_id link, const double *eta, int64_t row_count,
                              double *probability, double *complement)
{
    for (int64_t row = 0; row < row_count; row += LANES) {
        const vec x = vec_load(eta + row);
        const link_vectors v = evaluate_link_vector(link, x);
        store_unless_nan(probability + row, x, v.probability);
        store_unless_nan(complement + row, x, v.complement);
    }
}

static void predict_binomial(of_link_id link, const double *eta, int64_t row_count,
                             double *probability, double *complement)
{
    DISPATCH_LINK(predict_with_link, link, eta, row_count, probability, complement);
}

INLINE void differentiate_with_link(of_link_id link, const double *eta, int64_t row_count,
                                    double *slope, double *second_derivative)
{
    for (int64_t row = 0; row < row_count; row += LANES) {
        const vec x = vec_load(eta + row);
        const link_vectors v = evaluate_link_vector(link, x);
        store_unless_nan(slope + row, x, v.slope);
        if (second_derivative) store_unless_nan(second_derivative + row, x, v.second_derivative);
    }
}

static void differentiate_link(of_link_id link, const double *eta, int64_t row_count, double *slope,
                               double *second_derivative)
{
    DISPATCH_LINK(differentiate_with_link, link, eta, row_count, slope, second_derivative);
}

INLINE void tabulate_with_link(of_link_id link, const double *eta, int64_t count,
                               of_link_values *values)
{
    for (int64_t first = 0; first < count; first += LANES) {
        const link_vectors v =
            evaluate_link_vector(link, load_partial(false, eta, first, count - first));
        for (int64_t i = 0; i < of_min(LANES, count - first); i++)
            values[first + i] = isnan(eta[first + i])
                                    ? (of_link_values){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN}
                                    : (of_link_values){v.probability[i],     v.complement[i],
                                                       v.log_probability[i], v.log_complement[i],
                                                       v.slope[i],           v.second_derivative[i],
                                                       v.event_hazard[i],    v.non_event_hazard[i]};
    }
}

static void evaluate_link(of_link_id link, const double *eta, int64_t count, of_link_values *values)
{
    DISPATCH_LINK(tabulate_with_link, link, eta, count, values);
}

static double compute_root_weights(const of_derivatives *derivatives, int64_t row_count,
                                   double min_curvature, double *root, double *live)
{
    vec sum = vec_splat(0);
    for (int64_t row = 0; row < of_round_up(row_count, OF_ROW_GROUP); row += LANES) {
        const vec curvature = vec_load(derivatives->curvature + row);
        const vec activity = curvature + vec_abs(vec_load(derivatives->residual + row));
        vec_store(root + row, vec_select((vec_bits)(curvature < min_curvature), vec_splat(0),
                                         vec_sqrt(curvature)));
        vec_store(live + row, vec_select((vec_bits)(activity > 0), vec_splat(1), vec_splat(0)));
        sum += curvature;
    }
    return sum_lanes(sum);
}

#endif
