/* Minimises a quadratic model of the loss plus the exact penalty, by an active-set method.
 *
 * The active set holds the coefficients in which the objective is smooth, so one linear solve finds
 * the minimum on it. Its Cholesky factor persists between calls, and is updated as coefficients
 * enter and leave. Coordinate descent only proposes active sets, as it converges slowly on
 * correlated columns. */
#ifndef OF_SOLVER_PENALISED_QUADRATIC_MODEL_H
#define OF_SOLVER_PENALISED_QUADRATIC_MODEL_H

#include "solver/lbfgs.h"
#include "solver/penalised/penalty.h"

typedef struct {
    int64_t coefficient_count;
    const of_penalty *penalty;
    const of_task *task;
    double *hessian; /* of the loss; the caller fills its upper triangle */
    double damping;  /* the fraction by which its diagonal was increased */

    int64_t active_count, *active_indices;
    int64_t *position; /* of each coefficient in active_indices, or -1 */
    double *factor;    /* of the Hessian on the active set, including the ridge */
    double factored_l2;
    double min_pivot; /* relative to its diagonal entry */
    double work_done; /* in the units of pass_work */

    double *gradient, *start, *active_gradient, *step, *work, *scratch;
    bool *is_omitted;
} of_quadratic_model;

/* Sets pool->has_failed if memory runs out. */
of_quadratic_model of_create_quadratic_model(const of_penalty *penalty, const of_task *task,
                                             of_pool *pool);
/* Call after filling `hessian`. `damping` keeps it positive definite despite rounding error. */
void of_update_quadratic_model(of_quadratic_model *model, double damping);

/* Multiplies the Hessian by `factor`. */
void of_rescale_quadratic_model(const of_quadratic_model *model, double factor);

/* Sets `target` to the model's minimum. `current` has the gradient of the loss and the ridge. */
[[nodiscard]] oddsfit_status of_minimise_quadratic_model(of_quadratic_model *model,
                                                         const of_point *current, double *target);
/* Corrects that `target` on its active set with the L-BFGS pairs. Returns false if the correction
 * was clipped at 0 or a bound, which makes the other coefficients' corrections inexact. */
bool of_apply_lbfgs_correction(const of_quadratic_model *model, of_lbfgs *lbfgs,
                               const of_point *current, double *target);

#endif
