/* The limit of a row's class probabilities as the likelihood of separated data approaches its
 * supremum. Unlike a prediction, it must not depend on the choice of a separating direction. */
#ifndef OF_EFFECTS_SEPARATION_LIMIT_H
#define OF_EFFECTS_SEPARATION_LIMIT_H

#include "base/task.h"
#include "design/source.h"
#include "model/model.h"

/* The rows of a block of the design, in which some columns may have counterfactual values. */
typedef struct {
    const of_source *source;
    const of_block *block;
    const bool *is_replaced; /* for each column; null for the observed rows */
    /* The replaced columns are 0, except for the entries of these two. */
    const of_partial_design *replacement; /* or null */
    const of_block *replacement_block;
    int64_t unit_column; /* has the value 1; or -1 */
} of_design_rows;

/* For use by one thread at a time. */
typedef struct of_separation_limit of_separation_limit;

/* `model` is separated, has standard errors, and was fitted to `source`. `pool` owns *out. */
[[nodiscard]] oddsfit_status of_create_separation_limit(const oddsfit_model *model,
                                                        const of_source *source,
                                                        const of_task *task, of_pool *pool,
                                                        of_separation_limit **out);

/* `eta` has a vector of linear predictors for each class, `stride` apart; the first class's is 0.
 * Sets those of the classes whose probability tends to 0 to -infinity, or the single eta of a
 * binomial model to an infinity. Returns ODDSFIT_ALIASED or ODDSFIT_UNDETERMINED at the first row
 * whose limit is not unique. The limit's pool records any failure. */
oddsfit_state of_apply_separation_limit(of_separation_limit *limit, const of_design_rows *rows,
                                        double *eta, int64_t stride);

#endif
