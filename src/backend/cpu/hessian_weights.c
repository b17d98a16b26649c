/* Computes a Hessian's row weights from the family's curvature or class probabilities. */
#include "backend/cpu/hessian_weights.h"

#include "backend/cpu/derivatives.h"
#include "family/class_curvature.h"

#include <math.h>

static bool changes_curvature(const of_hessian_request *request)
{
    return request->weighting == OF_UNWEIGHTED_GRAM || request->damping > 0;
}

/* Returns W for a row with this curvature and weight. */
static inline double adjust_curvature(const of_hessian_request *request, double curvature,
                                      double weight)
{
    return request->weighting == OF_UNWEIGHTED_GRAM ? weight > 0
                                                    : curvature + request->damping * weight;
}

void of_compute_binomial_weights(const of_hessian_request *request, const of_block_visit *visit)
{
    const of_outcome *outcome = &visit->block.outcome;
    double *curvature = visit->workspace->curvature;
    if (!changes_curvature(request)) return;
    for (int64_t i = 0; i < outcome->row_count; i++)
        curvature[i] = adjust_curvature(request, curvature[i], of_get_weighted_trials(outcome, i));
}

static void pad_weights(const of_block_visit *visit)
{
    const int64_t row_count = visit->block.outcome.row_count;
    for (int64_t i = row_count; i < of_round_up(row_count, OF_ROW_GROUP); i++)
        visit->workspace->curvature[i] = visit->workspace->half_skew[i] = 0;
}

void of_compute_axis_weights(const of_block_visit *visit, const double *axis)
{
    of_compute_axis_curvature(&visit->block.outcome, of_get_class_probabilities(visit), axis,
                              visit->workspace->half_skew, visit->workspace->curvature);
    pad_weights(visit);
}

/* A row is active in the pair if its class is one of the two and the other is not excluded. Only
 * such rows count in the Gram matrix and the damping, and have a residual in the pair. */
void of_compute_pair_weights(const of_hessian_request *request, const of_block_visit *visit,
                             int64_t a, int64_t b)
{
    const of_outcome *outcome = &visit->block.outcome;
    const of_cpu_workspace *workspace = visit->workspace;
    const int32_t *classes = outcome->classes;
    double *curvature = workspace->curvature;
    of_compute_pair_curvature(outcome, of_get_class_probabilities(visit), a, b,
                              workspace->half_skew, curvature);
    for (int64_t i = 0; changes_curvature(request) && i < outcome->row_count; i++) {
        const bool is_active =
            (classes[i] == a || classes[i] == b) &&
            of_get_block_vector(workspace->eta, a + b - classes[i])[i] > -INFINITY;
        curvature[i] =
            adjust_curvature(request, curvature[i], is_active * of_get_weight(outcome, i));
    }
    pad_weights(visit);
}
