#include "family/class_curvature.h"

void of_compute_class_curvature(const of_outcome *outcome, of_vectors probabilities, int64_t k,
                                double *curvature)
{
    const double *p = of_get_vector(probabilities, k);
    for (int64_t i = 0; i < of_round_up(outcome->row_count, OF_ROW_GROUP); i++)
        curvature[i] = i < outcome->row_count ? of_get_weight(outcome, i) * p[i] * (1 - p[i]) : 0;
}

void of_compute_axis_curvature(const of_outcome *outcome, of_vectors probabilities,
                               const double *axis, double *restrict mean,
                               double *restrict curvature)
{
    for (int64_t i = 0; i < outcome->row_count; i++) mean[i] = curvature[i] = 0;
    for (int64_t k = 0; k < probabilities.count; k++) {
        const double *p = of_get_vector(probabilities, k), entry = axis[k];
        for (int64_t i = 0; entry != 0 && i < outcome->row_count; i++)
            mean[i] += p[i] * entry, curvature[i] += p[i] * entry * entry;
    }
    for (int64_t i = 0; i < outcome->row_count; i++) {
        const double variance = curvature[i] - mean[i] * mean[i];
        curvature[i] = variance > 0 ? of_get_weight(outcome, i) * variance : 0;
    }
}

void of_compute_pair_curvature(const of_outcome *outcome, of_vectors probabilities, int64_t a,
                               int64_t b, double *restrict residual, double *restrict curvature)
{
    const double *p = of_get_vector(probabilities, a), *q = of_get_vector(probabilities, b);
    const int32_t *classes = outcome->classes;
    for (int64_t i = 0; i < outcome->row_count; i++) {
        const double weight = of_get_weight(outcome, i);
        curvature[i] = weight * p[i] * q[i];
        residual[i] = weight * ((classes[i] == a) * q[i] + (classes[i] == b) * p[i]);
    }
}
