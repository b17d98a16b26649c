/* Preconditioners for a Hessian that is too large to form, and the OWL-QN step that uses them.
 *
 * The diagonal is that of the columns centred by their curvature-weighted means, which decouples
 * them from the intercept. Without an intercept, the means remain as a rank-one term. A multinomial
 * ridge fit may add the columns' correlations, or use class blocks: a full Hessian along each of
 * several axes in class space, on which the linear predictors are nearly independent. */
#ifndef OF_SOLVER_PENALISED_PRECONDITIONER_H
#define OF_SOLVER_PENALISED_PRECONDITIONER_H

#include "solver/penalised/correlation.h"
#include "solver/penalised/stiff_block.h"

typedef struct {
    const of_backend *backend;
    const of_penalty *penalty;
    const of_task *task;

    /* For each coefficient, its column's weighted mean and centred sum of squares; and for each
     * linear predictor, its total curvature. */
    double *mean, *variance, *total;
    double *inverse;   /* of the diagonal, including the ridge */
    double step_scale; /* L-BFGS's scaling of the preconditioner, from the newest pair */

    of_correlation correlation; /* if it has a matrix, the diagonal is combined with it */
    of_stiff_block stiff_block; /* its inverse is added to the preconditioner's */

    int64_t axis_count; /* 0 until there are blocks */
    double *axes, *blocks, *rotated;
    bool *is_omitted;

    /* The last step's active set, its negated value on that set, and the target of the diagonal
     * step. */
    int64_t *active_indices;
    double *step, *diagonal_target;
} of_preconditioner;

/* These two set pool->has_failed if memory runs out. */
of_preconditioner of_create_preconditioner(const of_backend *backend, const of_penalty *penalty,
                                           const of_task *task, of_pool *pool);
void of_allocate_class_blocks(of_preconditioner *preconditioner, of_pool *pool);

/* Converts a pass's diagonal sums, already copied to `mean`, `variance` and `total`, and multiplies
 * them by `sample_scale`. Returns false if they are not finite. */
bool of_update_diagonal(of_preconditioner *preconditioner, double sample_scale);
/* Recomputes `inverse`, after of_update_diagonal or a change of lambda. */
[[nodiscard]] oddsfit_status of_add_ridge_to_diagonal(const of_preconditioner *preconditioner);

/* Multiplies the blocks from a pass by `sample_scale`, adds the ridge, and factors them. */
[[nodiscard]] oddsfit_status of_factor_class_blocks(of_preconditioner *preconditioner,
                                                    double sample_scale);

/* Sets `target` by a step that keeps each coefficient on its side of 0 and within its bounds.
 * `current` has the gradient of the loss and the ridge. */
void of_compute_orthant_step(of_preconditioner *preconditioner, of_lbfgs *lbfgs,
                             const of_point *current, double *target);
/* Sets `target` to the projection of `length` times that step, which fewer constraints clip. */
void of_shorten_orthant_step(const of_preconditioner *preconditioner, const of_point *current,
                             double length, double *target);

#endif
