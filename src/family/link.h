/* The link functions of binomial models: eta = g(probability). */
#ifndef OF_FAMILY_LINK_H
#define OF_FAMILY_LINK_H

#include "kernels/kernels.h"

/* Features that only some families and links define. */
typedef enum : uint8_t {
    OF_FIRTH = 1,
    OF_ODDS_RATIOS = 2, // exp(coefficient) is an odds ratio
    OF_EVENT_RATE = 4,  // sampling by outcome changes only the intercept
    OF_ROW_OFFSETS = 8,
    OF_CUDA_KERNELS = 16,
    OF_CANONICAL_LINK = 32 // the observed information equals the expected information
} of_capability;

typedef struct {
    const char *name;       // in options and model files
    const char *title;      // as in "Probit regression"
    const char *scale_name; // what eta is called
    of_link_id id;
    unsigned capabilities; // a union of of_capability

    /* A bound on |d log(curvature) / d eta| wherever a row's curvature has not underflowed. It is
     * the constant of generalised self-concordance. */
    double max_curvature_rate;

    /* Returns g(events / (events + non_events)), accurately in both tails. */
    double (*compute_eta)(double events, double non_events);

    /* The inverse link for exported code, as a null-terminated list of expressions. In each, $a is
     * eta and $b, $c, ... are the earlier results; the last result is the probability. They use
     * arithmetic, exp and abs, or are one if(x < y, u, v). They neither overflow nor underflow
     * between `min_eta` and `max_eta`, beyond which the probability is taken to be 0 or 1. */
    const char *const *inverse_steps;
    double min_eta, max_eta;
} of_link;

/* Returns the link whose of_link_id is `index`, or null past the last. */
const of_link *of_get_link(int index);
/* Returns the link called `name`, or null. */
const of_link *of_find_link(const char *name);

/* Evaluates the inverse link at one `eta`, which may be infinite or NaN. */
of_link_values of_evaluate_link(const of_link *link, double eta);
/* As of_evaluate_link, vectorised over `count` values of `eta`. */
void of_evaluate_link_array(const of_link *link, const double *eta, int64_t count,
                            of_link_values *values);

/* Returns eta for a probability and its complement, or for any multiple of the two. */
static inline double of_apply_link(const of_link *link, double probability, double complement)
{
    return link->compute_eta(probability, complement);
}

#endif
