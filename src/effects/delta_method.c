/* The standard error of an estimand with gradient g is |A'g|, for the covariance root A. */
#include "effects/delta_method.h"

#include "base/distributions.h"
#include "inference/estimates.h"
#include "linalg/algebra.h"

#include <math.h>

constexpr int64_t BATCH_SIZE = 64; // the gradients in one matrix product

of_estimands of_allocate_estimands(int64_t count, int64_t coefficient_count, of_pool *pool)
{
    return (of_estimands){.count = count,
                          .coefficient_count = coefficient_count,
                          .gradients = OF_NEW(pool, double, (count * (coefficient_count + 1))),
                          .names = OF_NEW(pool, const char *, count),
                          .states = OF_NEW(pool, oddsfit_state, count)};
}

const char *of_prefix_class_name(const oddsfit_summary *summary, int64_t index, int64_t count,
                                 const char *name, of_pool *pool)
{
    if (!summary->n_labels) return of_copy_string(pool, name);
    return of_format_string(pool, "%s/%s", summary->labels[summary->n_labels - count + index],
                            name);
}

/* Returns ODDSFIT_FINITE if `gradient` is orthogonal to every null direction. `image` is A'g, and
 * its components along those directions are cleared. */
static oddsfit_state check_estimability(const oddsfit_model *model, const double *gradient,
                                        double *image)
{
    const of_covariance *covariance = model->covariance;
    const int64_t p = covariance->coefficient_count;
    oddsfit_state state = ODDSFIT_FINITE;
    for (int64_t k = 0; k < p; k++) {
        if (!covariance->is_null_direction[k] || image[k] == 0) continue;
        double magnitude = 0;
        for (int64_t j = 0; j <= k; j++)
            magnitude += fabs(gradient[j] * of_get_root_entry(covariance, j, k));
        if (fabs(image[k]) > OF_ESTIMABILITY_TOLERANCE * magnitude) {
            if (model->coefficients[k].state == ODDSFIT_ALIASED) return ODDSFIT_ALIASED;
            state = ODDSFIT_UNDETERMINED;
        }
        image[k] = 0;
    }
    const bool uses_only_omitted_columns = of_norm(p, image) == 0 && of_norm(p, gradient) > 0;
    return state == ODDSFIT_FINITE && uses_only_omitted_columns ? ODDSFIT_ALIASED : state;
}

/* Updates the state of `estimate` and, if that is finite, sets its numbers. `image` is A'g. */
static void compute_estimate(const oddsfit_model *model, const double *gradient, double *image,
                             double critical_value, oddsfit_coefficient *estimate)
{
    const int64_t p = model->summary.n_coefficients;
    if (estimate->state == ODDSFIT_FINITE)
        estimate->state = isfinite(gradient[p] + cblas_dasum((int)p, image, 1))
                              ? check_estimability(model, gradient, image)
                              : ODDSFIT_UNDETERMINED;
    if (estimate->state != ODDSFIT_FINITE) return;
    estimate->estimate = gradient[p];
    estimate->std_error = of_norm(p, image);
    of_set_wald_statistics(estimate, critical_value);
    if (estimate->std_error == 0) estimate->z = estimate->p_value = NAN; // a constant has no test
}

/* `images` is scratch memory for one batch. */
static oddsfit_status append_in_batches(oddsfit_model *model, oddsfit_list list,
                                        const of_estimands *estimands, const of_task *task,
                                        double *images)
{
    const int64_t stride = estimands->coefficient_count + 1;
    const double critical_value = of_get_normal_critical_value(model->summary.level);
    for (int64_t first = 0; first < estimands->count; first += BATCH_SIZE) {
        const int64_t count = of_min(BATCH_SIZE, estimands->count - first);
        of_project_onto_root(model->covariance, count, of_get_estimand_gradient(estimands, first),
                             stride, images);
        for (int64_t k = first; k < first + count; k++) {
            oddsfit_coefficient *estimate = of_append_estimate(model, list, estimands->names[k]);
            if (!estimate) return of_fail_no_memory(task->error);
            estimate->state = estimands->states[k];
            compute_estimate(model, of_get_estimand_gradient(estimands, k),
                             images + (k - first) * stride, critical_value, estimate);
            // An average of probabilities that are all 0 or 1 has gradient 0, but is not certain.
            if (model->summary.separated && list != ODDSFIT_CONTRASTS && estimate->std_error == 0)
                estimate->std_error = estimate->ci_low = estimate->ci_high = NAN;
        }
        OF_TRY(of_check_cancellation(task));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_append_delta_estimates(oddsfit_model *model, oddsfit_list list,
                                         const of_estimands *estimands, const of_task *task)
{
    if (estimands->count == 0) return ODDSFIT_OK;
    of_pool pool = {};
    double *images = OF_NEW(
        &pool, double, of_min(BATCH_SIZE, estimands->count) * (estimands->coefficient_count + 1));
    const oddsfit_status status = images ? append_in_batches(model, list, estimands, task, images)
                                         : of_fail_no_memory(task->error);
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_add_contrasts(oddsfit_model *model, const of_estimands *contrasts,
                                const of_task *task)
{
    const int64_t p = contrasts->coefficient_count;
    for (int64_t k = 0; k < contrasts->count; k++) {
        double *weights = of_get_estimand_gradient(contrasts, k);
        weights[p] += of_dot(p, weights, model->beta);
    }
    OF_TRY(of_append_delta_estimates(model, ODDSFIT_CONTRASTS, contrasts, task));
    oddsfit_coefficient *estimates = model->estimate_lists[ODDSFIT_CONTRASTS].items;
    for (int64_t k = 0; k < contrasts->count; k++)
        estimates[k].odds_ratio = of_get_odds_ratio(model, estimates[k].estimate);
    return ODDSFIT_OK;
}
