/* The Hessian approximation of a penalised fit, and the policy for replacing it with a better one.
 *
 * Costs are measured in gradient passes. A more expensive approximation is adopted once the passes
 * spent without it would have paid for it (the ski-rental rule), so a fit takes at most about twice
 * as long as with the best choice. */
#ifndef OF_SOLVER_PENALISED_HESSIAN_APPROXIMATION_H
#define OF_SOLVER_PENALISED_HESSIAN_APPROXIMATION_H

#include "solver/penalised/preconditioner.h"
#include "solver/penalised/quadratic_model.h"

typedef enum {
    OF_APPROXIMATION_DIAGONAL,
    OF_APPROXIMATION_CLASS_BLOCKS,
    OF_APPROXIMATION_DENSE
} of_approximation_kind;

/* The sums of a diagonal Hessian pass, which the duality gap needs at the point that it bounds. */
typedef struct {
    bool is_requested; /* from the next pass */
    bool is_current;   /* they are from the last pass */
    double *with_constant, *squares, *totals, *class_pairs;
    double *max_squares; /* of a binary model, bounds on `squares` at any point; or nullptr */
} of_diagonal_sums;

typedef struct {
    of_backend *backend;
    const of_penalty *penalty;
    const of_task *task;
    of_pool *pool;

    of_approximation_kind kind;
    bool is_float64;           /* the dense Hessian's products are in float64 */
    bool has_min_damping;      /* the default damping has hidden the curvature of some direction */
    bool needs_refresh;        /* the next pass recomputes the approximation */
    int64_t sample_interval;   /* the Hessian or the blocks use one row in this many */
    double cost_since_refresh; /* the passes that an exact Hessian would have saved */
    double cost_at_lambda;     /* the same, since the fit at this lambda began */
    double curvature;          /* summed over all rows, at the last refresh */
    double eta_change;         /* the typical change in eta since the last refresh */

    of_preconditioner preconditioner;
    of_quadratic_model quadratic;
    double *class_pairs, *column_statistics;
    of_diagonal_sums diagonal;
    int stiff_stage; /* how often stiff columns have been selected for this lambda */
} of_hessian_approximation;

/* What the caller knows of the work to come, which guides the first choice. */
typedef struct {
    int64_t lambda_count;
    bool is_collinear; /* so a diagonal approximation would converge slowly */
} of_workload_hint;

/* Returns true if it is faster to start with the dense Hessian, for `lambda_count` lambdas. */
bool of_is_dense_hessian_cheap(const of_backend *backend, int64_t lambda_count);

/* Sets pool->has_failed if memory runs out. */
of_hessian_approximation of_create_approximation(of_backend *backend, const of_penalty *penalty,
                                                 const of_task *task, of_workload_hint hint,
                                                 bool is_float64, of_pool *pool);

/* Evaluates the loss and gradient on `sample`, scaled up to all rows. The same pass recomputes the
 * approximation if `needs_refresh` is set. */
[[nodiscard]] oddsfit_status of_evaluate_and_refresh(of_hessian_approximation *approximation,
                                                     of_row_sample sample, of_point *point);

/* Computes the diagonal sums at `theta`, in one pass. */
[[nodiscard]] oddsfit_status of_measure_diagonal(of_hessian_approximation *approximation,
                                                 const double *theta, double *scratch_gradient);

/* Returns true if the dense Hessian has shown dense columns to be nearly dependent. */
bool of_has_collinear_columns(const of_hessian_approximation *approximation);
/* Returns true if the dense Hessian was computed in float32 and has a relative Cholesky pivot below
 * MIN_FLOAT32_PIVOT. Its predicted decrease is then too inaccurate to test convergence. */
bool of_is_approximation_inaccurate(const of_hessian_approximation *approximation);

/* Returns true if the damping is much of a float64 Hessian's curvature along some direction. */
bool of_is_damping_dominant(const of_hessian_approximation *approximation);

/* Adapts the approximation to a new lambda, at a point where the rows' total is `curvature`. */
[[nodiscard]] oddsfit_status
of_adapt_approximation_to_lambda(of_hessian_approximation *approximation, double curvature);

/* Records a step with a typical change in eta of `eta_change`. It `is_avoidable` if a better
 * approximation could have saved it, unlike the first step at each lambda. */
void of_record_step_cost(of_hessian_approximation *approximation, double eta_change,
                         bool is_avoidable);
/* Returns the iterations that the next step counts as: 1 with a new Hessian, and otherwise a
 * fraction. */
double of_get_iteration_fraction(const of_hessian_approximation *approximation);

/* Switches to the dense Hessian, which the next pass forms. Returns false if it costs `max_cost` or
 * more. */
bool of_switch_to_dense_hessian(of_hessian_approximation *approximation, double max_cost);
/* Adds columns to the stiff block, in stages as the passes at this lambda accumulate. */
[[nodiscard]] oddsfit_status of_update_stiff_block(of_hessian_approximation *approximation);

/* Decides whether the next pass recomputes or upgrades the approximation. `is_slow` means that the
 * last step was shortened or converged slowly. */
[[nodiscard]] oddsfit_status of_schedule_refresh(of_hessian_approximation *approximation,
                                                 bool is_slow);

#endif
