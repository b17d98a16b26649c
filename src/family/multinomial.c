/* The multinomial logit family: the class probabilities are the softmax of the linear predictors.
 */
#include "family/family.h"

static int64_t count_eta_vectors(const of_family *family) { return family->class_count; }

static void evaluate_block([[maybe_unused]] const of_family *family, const of_kernels *kernels,
                           const of_outcome *outcome, of_vectors eta, of_derivatives *derivatives)
{
    kernels->evaluate_multinomial(outcome, eta, derivatives);
}

static void predict_block([[maybe_unused]] const of_family *family, const of_kernels *kernels,
                          of_vectors eta, int64_t row_count, double *probabilities)
{
    kernels->compute_softmax(eta, row_count, probabilities);
}

static const of_family_ops MULTINOMIAL_OPS = {.name = "multinomial",
                                              .capabilities = OF_ODDS_RATIOS | OF_CUDA_KERNELS |
                                                              OF_CANONICAL_LINK,
                                              .count_eta_vectors = count_eta_vectors,
                                              .evaluate_block = evaluate_block,
                                              .predict_block = predict_block};

of_family of_make_multinomial_family(int64_t class_count, bool has_reference_class)
{
    return (of_family){.ops = &MULTINOMIAL_OPS,
                       .link = of_get_link(OF_LINK_LOGIT),
                       .class_count = class_count,
                       .has_reference_class = has_reference_class};
}
