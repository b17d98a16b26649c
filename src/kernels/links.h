/* The inverse links of binomial models, with their logarithms and derivatives.
 *
 * Each keeps its relative accuracy in both tails, so no probability needs clipping. The functions
 * are inlined, so a caller pays only for the fields that it reads. */
#ifndef OF_KERNELS_LINKS_H
#define OF_KERNELS_LINKS_H

#include "kernels/elementary.h"

/* of_link_values for each lane. A curvature is the second derivative in eta of minus the log
 * probability of that outcome. */
typedef struct {
    vec probability, complement, log_probability, log_complement;
    vec slope, second_derivative;
    vec event_hazard, non_event_hazard;
    vec event_curvature, non_event_curvature;
} link_vectors;

/* With t = exp(-|eta|), the more probable outcome has probability 1 / (1 + t). */
INLINE link_vectors evaluate_logit_link(vec eta)
{
    const vec_bits is_positive = (vec_bits)(eta > 0);
    const vec t = compute_exp_negated(vec_abs(eta)), body = 1 / (1 + t), tail = t * body;
    const vec log_body = -compute_log1p_unit(t), log_tail = log_body - vec_abs(eta);
    const vec p = vec_select(is_positive, body, tail), q = vec_select(is_positive, tail, body);
    return (link_vectors){.probability = p,
                          .complement = q,
                          .log_probability = vec_select(is_positive, log_body, log_tail),
                          .log_complement = vec_select(is_positive, log_tail, log_body),
                          .slope = body * tail,
                          .second_derivative = body * tail * (q - p),
                          .event_hazard = q,
                          .non_event_hazard = p,
                          .event_curvature = body * tail,
                          .non_event_curvature = body * tail};
}

/* Returns phi(z) / (1 - Phi(z)) - z for 0 <= z <= 1e25, by a near-minimax rational function with a
 * relative error of 1.2e-15. Subtracting z from the hazard would cancel for large z. */
INLINE vec compute_normal_hazard_excess(vec z)
{
    constexpr int DEGREE = 10;
    static const double NUMERATOR[DEGREE] = {0,
                                             1,
                                             26.80124355033887,
                                             360.6861256567994,
                                             3133.0885621945154,
                                             19172.999968139236,
                                             85381.28921431166,
                                             276814.25671950734,
                                             633198.1565305024,
                                             937667.9260507933};
    static const double DENOMINATOR[DEGREE] = {1,
                                               26.80124355033682,
                                               362.68612565791614,
                                               3186.6910490868086,
                                               19888.372238913977,
                                               91486.65779653465,
                                               313038.1794092728,
                                               786286.8397704391,
                                               1391012.5150490948,
                                               1575315.2229272926};
    vec numerator = vec_splat(0), denominator = vec_splat(0);
    UNROLL
    for (int k = 0; k < DEGREE; k++) {
        numerator = (numerator + NUMERATOR[k]) * z;
        denominator = (denominator + DENOMINATOR[k]) * z;
    }
    return (numerator + 700990.4169275756) / (denominator + 878561.1996580183);
}

/* With z = |eta| and the normal hazard h, the less probable outcome has probability phi(z) / h. */
INLINE link_vectors evaluate_probit_link(vec eta)
{
    constexpr double SQRT_2_PI = 2.5066282746310007;
    constexpr double MAX_SIZE = 1e25;
    const vec_bits is_positive = (vec_bits)(eta > 0);
    const vec z =
        vec_select((vec_bits)(vec_abs(eta) > MAX_SIZE), vec_splat(MAX_SIZE), vec_abs(eta));
    const vec excess = compute_normal_hazard_excess(z), tail_hazard = z + excess;
    const vec density = compute_exp_negated(z * z / 2) * (1 / SQRT_2_PI);
    const vec tail = vec_select((vec_bits)(z == 0), vec_splat(0.5), density / tail_hazard),
              body = 1 - tail;
    const vec inverse_body = 1 / body, body_hazard = density * inverse_body;
    const vec log_tail = -z * z / 2 - compute_log1p(SQRT_2_PI * tail_hazard - 1);
    const vec log_body = -compute_log1p_unit(tail * inverse_body);
    const vec tail_curvature = tail_hazard * excess,
              body_curvature = body_hazard * (body_hazard + z);
    return (link_vectors){
        .probability = vec_select(is_positive, body, tail),
        .complement = vec_select(is_positive, tail, body),
        .log_probability = vec_select(is_positive, log_body, log_tail),
        .log_complement = vec_select(is_positive, log_tail, log_body),
        .slope = density,
        .second_derivative = density * vec_select(is_positive, -z, z),
        .event_hazard = vec_select(is_positive, body_hazard, tail_hazard),
        .non_event_hazard = vec_select(is_positive, tail_hazard, body_hazard),
        .event_curvature = vec_select(is_positive, body_curvature, tail_curvature),
        .non_event_curvature = vec_select(is_positive, tail_curvature, body_curvature)};
}

/* With t = exp(eta), the probability is p = 1 - exp(-t). For small t, both p and t / p - 1 would
 * cancel, so they come from the series for exp. */
INLINE link_vectors evaluate_cloglog_link(vec eta)
{
    constexpr double MAX_ETA = 600; // keeps sums of the loss t finite
    const vec t =
        compute_exp_negated(-vec_select((vec_bits)(eta > MAX_ETA), vec_splat(MAX_ETA), eta));
    const vec_bits is_small = (vec_bits)(t < 0.34);
    const vec q = compute_exp_negated(t), small_t = vec_select(is_small, t, vec_splat(0));
    const vec deficit = small_t * compute_exp_remainder(-small_t); // 1 - p / t
    const vec divisor = 1 - vec_select(is_small, deficit, q), inverse = 1 / divisor;
    const vec excess = vec_select(is_small, deficit * inverse, t * inverse - 1); // t / p - 1
    const vec log_ratio = compute_log1p(vec_select(is_small, excess, q * inverse));
    const vec event_hazard = q * (1 + excess);
    return (link_vectors){.probability = vec_select(is_small, t * divisor, divisor),
                          .complement = q,
                          .log_probability = vec_select(is_small, eta, vec_splat(0)) - log_ratio,
                          .log_complement = -t,
                          .slope = t * q,
                          .second_derivative = t * q * (1 - t),
                          .event_hazard = event_hazard,
                          .non_event_hazard = t,
                          .event_curvature = event_hazard * excess,
                          .non_event_curvature = t};
}

INLINE link_vectors evaluate_link_vector(of_link_id link, vec eta)
{
    switch (link) {
    case OF_LINK_PROBIT: return evaluate_probit_link(eta);
    case OF_LINK_CLOGLOG: return evaluate_cloglog_link(eta);
    default: return evaluate_logit_link(eta);
    }
}

/* Calls the inlined `function` with `link` as a constant, so that no loop branches on it. */
#define DISPATCH_LINK(function, link, ...)                                                         \
    ((link) == OF_LINK_PROBIT    ? function(OF_LINK_PROBIT, __VA_ARGS__)                           \
     : (link) == OF_LINK_CLOGLOG ? function(OF_LINK_CLOGLOG, __VA_ARGS__)                          \
                                 : function(OF_LINK_LOGIT, __VA_ARGS__))

#endif
