/* The contribution of each term to a linear predictor: its columns times their coefficients. */
#ifndef OF_PREDICT_CONTRIBUTIONS_H
#define OF_PREDICT_CONTRIBUTIONS_H

#include "base/task.h"
#include "design/source.h"
#include "model/model.h"

/* Returns the number of contributions to one linear predictor: the intercept, the terms, and one
 * for all offsets. */
static inline int64_t of_count_contribution_terms(const of_terms *terms)
{
    return terms->has_intercept + terms->term_count + terms->numbered_column_count +
           (terms->offset_count > 0);
}

/* Returns the number of contributions of one row, over all linear predictors. */
static inline int64_t of_count_contributions(const oddsfit_model *model)
{
    return model->summary.n_predictors * of_count_contribution_terms(&model->terms);
}

/* Fails if `model` is separated or has too many contributions. */
[[nodiscard]] oddsfit_status of_check_contributions(const oddsfit_model *model,
                                                    oddsfit_error *error);

/* Returns the name of contribution `index`, or null if memory ran out. */
const char *of_get_contribution_name(const oddsfit_model *model, int64_t index, of_pool *pool);

/* Writes the contributions of row i to out + i * stride, with scratch memory from `pool`. */
[[nodiscard]] oddsfit_status of_compute_contributions(const oddsfit_model *model,
                                                      const of_source *source, const of_task *task,
                                                      of_pool *pool, double *out, int64_t stride);

#endif
