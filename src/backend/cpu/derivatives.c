/* The CPU back end's only call of the family's likelihood. */
#include "backend/cpu/derivatives.h"

#include <math.h>

/* Gives each excluded class the linear predictor minus infinity, and so the probability 0. */
static void mask_excluded_classes(const of_block_visit *visit)
{
    const of_exclusion_mask *mask = &visit->cpu->mask;
    const int64_t row_count = visit->block.outcome.row_count;
    if (!of_may_have_exclusions(mask, visit->first_row, row_count)) return;
    for (int64_t i = 0; i < row_count; i++)
        for (int64_t k = 0; k < mask->bits_per_row; k++)
            if (of_is_excluded(mask, visit->first_row + i, k))
                of_get_block_vector(visit->workspace->eta, k)[i] = -INFINITY;
}

double *of_evaluate_linear_predictors(const of_block_visit *visit)
{
    const of_backend *backend = &visit->cpu->base;
    of_cpu_workspace *workspace = visit->workspace;
    const int64_t eta_count = of_max(1, backend->class_count);
    if (backend->class_count) mask_excluded_classes(visit);
    of_evaluate_block(&backend->family, visit->cpu->layout.columns.kernels, &visit->block.outcome,
                      (of_vectors){workspace->eta, eta_count, OF_VECTOR_STRIDE},
                      &workspace->derivatives);
    return of_get_block_vector(workspace->residual, eta_count - backend->predictor_count);
}

double *of_compute_residuals(const of_block_visit *visit)
{
    const of_cpu *cpu = visit->cpu;
    of_compute_linear_predictors(&cpu->layout.columns, &cpu->theta, &visit->block,
                                 visit->block.outcome.offset, visit->workspace->eta);
    return of_evaluate_linear_predictors(visit);
}
