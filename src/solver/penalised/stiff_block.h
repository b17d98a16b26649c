/* A dense block of the preconditioner for the stiff columns: those whose curvature from the data is
 * far above their penalty's, such as timestamps, raw counts and unpenalised columns.
 *
 * Where stiff columns are nearly collinear, the ridge does not limit the condition number. Each
 * predictor's block is their float64 covariance times its total curvature, plus the ridge. Unlike
 * correlations between weighted diagonals, this form keeps the nearly null directions exactly. */
#ifndef OF_SOLVER_PENALISED_STIFF_BLOCK_H
#define OF_SOLVER_PENALISED_STIFF_BLOCK_H

#include "solver/lbfgs.h"
#include "solver/penalised/penalty.h"

/* Above this stiffness, the duality gap needs a column's Hessian rather than its penalty. */
constexpr double OF_HIGH_STIFFNESS = 1e5;

typedef struct {
    const of_backend *backend;
    const of_penalty *penalty;
    /* Borrowed from the diagonal preconditioner. */
    const double *mean, *variance, *total;

    int64_t count, *columns; /* ascending, without the intercept */
    double *stiffness;       /* of each column when it was selected; infinite without a penalty */
    double *covariance;      /* per unit of curvature */
    /* For each predictor: the Cholesky factor on its active columns, and a vector of `count`. */
    double *factors, *vectors;
    bool *is_active, *is_factored;
} of_stiff_block;

/* Selects the columns above `min_stiffness`, unless the block already has as many. If there are
 * more than `max_count`, it selects only unpenalised columns, or with `truncate` the stiffest. */
typedef struct {
    double min_stiffness;
    int64_t max_count;
    bool truncate;
} of_stiff_selection;
[[nodiscard]] oddsfit_status of_select_stiff_columns(of_stiff_block *block, of_backend *backend,
                                                     of_stiff_selection selection,
                                                     const of_task *task, of_pool *pool);

/* Marks the factors as stale, after a change of the diagonal or of lambda. */
void of_invalidate_stiff_factors(const of_stiff_block *block);
/* Includes a column in a predictor's factor, or excludes it. */
void of_activate_stiff_column(const of_stiff_block *block, int64_t predictor, int64_t position,
                              bool is_active);

/* With T T' the inverse of the block, on centred columns: sets `vectors` to T' gradient. */
void of_whiten_stiff_gradient(const of_stiff_block *block, const double *gradient);
/* Adds T `vectors` to `step`, and overwrites `vectors`. */
void of_add_stiff_step(const of_stiff_block *block, double *step);

#endif
