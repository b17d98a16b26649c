/* With the canonical link, the derivatives follow from the probabilities:
 *     dp[k] / d eta[m] = p[k] e,            where e = [k = m] - p[m];
 *     v[k] = p[k] (d[k] - p'd),             dv[k] / d eta[m] = v[k] e - p[k] v[m].
 * For the binomial family e is the complement q, which is used as is, because 1 - p would cancel.
 * Other links evaluate their derivatives from eta. */
#include "family/probability_derivatives.h"

static void compute_binomial_jacobian(const of_probability_block *block, double *restrict jacobian)
{
    const double *q = block->probabilities, *p = q + block->eta.stride, *weights = block->weights;
    if (of_has_capability(block->family, OF_CANONICAL_LINK)) {
        for (int64_t i = 0; i < block->row_count; i++) jacobian[i] = weights[i] * p[i] * q[i];
        return;
    }
    of_differentiate_block(block->family, block->kernels, block->eta.values, block->row_count,
                           jacobian, nullptr);
    for (int64_t i = 0; i < block->row_count; i++) jacobian[i] *= weights[i];
}

static void compute_binomial_slopes(const of_probability_block *block, const double *direction,
                                    double *restrict slopes, double *restrict jacobian)
{
    const double *q = block->probabilities, *p = q + block->eta.stride, *weights = block->weights;
    if (of_has_capability(block->family, OF_CANONICAL_LINK))
        for (int64_t i = 0; i < block->row_count; i++)
            slopes[i] = p[i] * q[i], jacobian[i] = slopes[i] * (q[i] - p[i]);
    else
        of_differentiate_block(block->family, block->kernels, block->eta.values, block->row_count,
                               slopes, jacobian);
    for (int64_t i = 0; i < block->row_count; i++)
        slopes[i] *= direction[i], jacobian[i] *= weights[i] * direction[i];
}

/* Writes weight * factors[k] * ([k = m] - p[m]) for each class k and each predictor's class m. */
static void multiply_by_softmax_factor(const of_probability_block *block, const double *factors,
                                       double *restrict out)
{
    const int64_t stride = block->eta.stride, class_count = block->family->class_count;
    const double *weights = block->weights;
    for (int64_t k = 0; k < class_count; k++, factors += stride) {
        for (int64_t m = block->family->has_reference_class; m < class_count; m++, out += stride) {
            const double delta = k == m, *p = block->probabilities + m * stride;
            for (int64_t i = 0; i < block->row_count; i++)
                out[i] = weights[i] * factors[i] * (delta - p[i]);
        }
    }
}

static void compute_multinomial_slopes(const of_probability_block *block, const double *direction,
                                       double *restrict slopes, double *restrict jacobian)
{
    const int64_t stride = block->eta.stride, class_count = block->family->class_count,
                  first_class = block->family->has_reference_class;
    const double *p = block->probabilities, *weights = block->weights;
    for (int64_t i = 0; i < block->row_count; i++) {
        double mean = 0;
        for (int64_t m = first_class; m < class_count; m++)
            mean += p[m * stride + i] * direction[(m - first_class) * stride + i];
        for (int64_t k = 0; k < class_count; k++) {
            const double d = k < first_class ? 0 : direction[(k - first_class) * stride + i];
            slopes[k * stride + i] = p[k * stride + i] * (d - mean);
        }
    }
    multiply_by_softmax_factor(block, slopes, jacobian);
    for (int64_t k = 0; k < class_count; k++)
        for (int64_t m = first_class; m < class_count; m++, jacobian += stride)
            for (int64_t i = 0; i < block->row_count; i++)
                jacobian[i] -= weights[i] * p[k * stride + i] * slopes[m * stride + i];
}

void of_compute_probability_jacobian(const of_probability_block *block, double *jacobian)
{
    if (block->eta.count == 1)
        compute_binomial_jacobian(block, jacobian);
    else
        multiply_by_softmax_factor(block, block->probabilities, jacobian);
}

void of_compute_probability_slopes(const of_probability_block *block, const double *direction,
                                   double *slopes, double *jacobian)
{
    if (block->eta.count == 1)
        compute_binomial_slopes(block, direction, slopes, jacobian);
    else
        compute_multinomial_slopes(block, direction, slopes, jacobian);
}
