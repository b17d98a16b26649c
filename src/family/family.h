/* A model family: the likelihood of a row's outcome, given its linear predictors eta.
 *
 * Only this directory and the kernels know a likelihood or a link. Other code calls the operations
 * below, once for each block of rows, or asks for a capability or the parameter layout. */
#ifndef OF_FAMILY_FAMILY_H
#define OF_FAMILY_FAMILY_H

#include "family/link.h"

/* The coefficients are `predictor_count` consecutive vectors, each with an entry for each column.
 */
typedef struct {
    int64_t predictor_count;
    int64_t first_class; // the class of the first predictor; earlier classes have eta = 0
    int64_t eta_count;   // the vectors of eta in a block: 1, or one for each class
    int64_t coefficient_count;
} of_parameter_layout;

typedef struct of_family_ops of_family_ops;

/* A plain value, which owns no memory. */
typedef struct {
    const of_family_ops *ops;
    const of_link *link;
    int64_t class_count;      // 2 for the binomial family: the non-event and the event
    bool has_reference_class; // class 0 has no coefficients
} of_family;

/* The functions of the same names below document these operations. */
struct of_family_ops {
    const char *name;
    unsigned capabilities; // a union of of_capability, which the link's further restricts
    int64_t (*count_eta_vectors)(const of_family *family);
    void (*evaluate_block)(const of_family *family, const of_kernels *kernels,
                           const of_outcome *outcome, of_vectors eta, of_derivatives *derivatives);
    void (*predict_block)(const of_family *family, const of_kernels *kernels, of_vectors eta,
                          int64_t row_count, double *probabilities);
};

of_family of_make_binomial_family(const of_link *link);
of_family of_make_multinomial_family(int64_t class_count, bool has_reference_class);

/* Returns the family of a source's outcomes: binomial if `class_count` is 0, or else multinomial,
 * with coefficients for every class if `is_symmetric`. */
static inline of_family of_make_family(const of_link *link, int64_t class_count, bool is_symmetric)
{
    return class_count ? of_make_multinomial_family(class_count, !is_symmetric)
                       : of_make_binomial_family(link);
}

static inline bool of_has_capability(const of_family *family, of_capability capability)
{
    return (family->ops->capabilities & family->link->capabilities & capability) != 0;
}

of_parameter_layout of_get_parameter_layout(const of_family *family, int64_t column_count);

/* In these three, `class_weights` holds the total weight of each class, and there is no offset. */

/* Writes the intercept of each predictor in the intercept-only model. */
void of_get_null_intercepts(const of_family *family, const double *class_weights,
                            double *intercepts);
/* Returns the loss of the intercept-only model. */
double of_get_null_loss(const of_family *family, const double *class_weights);
/* Returns the loss where every eta is 0. */
double of_get_zero_predictor_loss(const of_family *family, const double *class_weights);

/* Adds a block's negative log-likelihood to `derivatives`, and writes its derivatives in eta. A
 * multinomial class whose eta is minus infinity has probability 0. */
static inline void of_evaluate_block(const of_family *family, const of_kernels *kernels,
                                     const of_outcome *outcome, of_vectors eta,
                                     of_derivatives *derivatives)
{
    family->ops->evaluate_block(family, kernels, outcome, eta, derivatives);
}

/* Writes one vector of probabilities for each class, eta.stride apart. */
static inline void of_predict_block(const of_family *family, const of_kernels *kernels,
                                    of_vectors eta, int64_t row_count, double *probabilities)
{
    family->ops->predict_block(family, kernels, eta, row_count, probabilities);
}

/* For a family with one eta: writes the first two derivatives of the event's probability in eta.
 * `second_derivative` may be null. */
static inline void of_differentiate_block(const of_family *family, const of_kernels *kernels,
                                          const double *eta, int64_t row_count, double *slope,
                                          double *second_derivative)
{
    kernels->differentiate_link(family->link->id, eta, row_count, slope, second_derivative);
}

#endif
