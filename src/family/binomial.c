/* The binomial family: events and non-events, with one linear predictor and any link. */
#include "family/family.h"

static int64_t count_eta_vectors([[maybe_unused]] const of_family *family) { return 1; }

static void evaluate_block(const of_family *family, const of_kernels *kernels,
                           const of_outcome *outcome, of_vectors eta, of_derivatives *derivatives)
{
    kernels->evaluate_binomial(family->link->id, outcome, eta.values, derivatives);
}

static void predict_block(const of_family *family, const of_kernels *kernels, of_vectors eta,
                          int64_t row_count, double *probabilities)
{
    kernels->predict_binomial(family->link->id, eta.values, row_count, probabilities + eta.stride,
                              probabilities);
}

static const of_family_ops BINOMIAL_OPS = {.name = "binomial",
                                           .capabilities = OF_FIRTH | OF_ODDS_RATIOS |
                                                           OF_EVENT_RATE | OF_ROW_OFFSETS |
                                                           OF_CUDA_KERNELS | OF_CANONICAL_LINK,
                                           .count_eta_vectors = count_eta_vectors,
                                           .evaluate_block = evaluate_block,
                                           .predict_block = predict_block};

of_family of_make_binomial_family(const of_link *link)
{
    return (of_family){
        .ops = &BINOMIAL_OPS, .link = link, .class_count = 2, .has_reference_class = true};
}
