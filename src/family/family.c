/* The operations that follow from a family's class count and link. */
#include "family/family.h"

#include <math.h>

of_parameter_layout of_get_parameter_layout(const of_family *family, int64_t column_count)
{
    const int64_t predictor_count = family->class_count - family->has_reference_class;
    return (of_parameter_layout){.predictor_count = predictor_count,
                                 .first_class = family->has_reference_class,
                                 .eta_count = family->ops->count_eta_vectors(family),
                                 .coefficient_count = predictor_count * column_count};
}

void of_get_null_intercepts(const of_family *family, const double *class_weights,
                            double *intercepts)
{
    for (int64_t k = family->has_reference_class; k < family->class_count; k++)
        *intercepts++ = of_apply_link(family->link, class_weights[k], class_weights[0]);
}

/* The fitted probabilities are the class proportions under every link. log1p of the other classes'
 * weight keeps the digits of a dominant class's term. */
double of_get_null_loss(const of_family *family, const double *class_weights)
{
    double loss = 0;
    for (int64_t k = family->class_count - 1; k >= 0; k--) {
        double other_weight = 0;
        for (int64_t l = 0; l < family->class_count; l++)
            other_weight += l == k ? 0 : class_weights[l];
        if (class_weights[k] > 0) loss += class_weights[k] * log1p(other_weight / class_weights[k]);
    }
    return loss;
}

double of_get_zero_predictor_loss(const of_family *family, const double *class_weights)
{
    if (family->ops->count_eta_vectors(family) == 1) {
        const of_link_values values = of_evaluate_link(family->link, 0);
        return -class_weights[0] * values.log_complement -
               class_weights[1] * values.log_probability;
    }
    double total_weight = 0;
    for (int64_t k = 0; k < family->class_count; k++) total_weight += class_weights[k];
    return total_weight * log((double)family->class_count);
}
