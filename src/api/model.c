/* The public accessors of a model. */
#include "model/model.h"
#include "api/call.h"
#include "model/covariance_matrix.h"

void oddsfit_model_free(oddsfit_model *model) { of_free_model(model); }

const oddsfit_summary *oddsfit_model_summary(const oddsfit_model *model) { return &model->summary; }

const oddsfit_coefficient *oddsfit_model_coefficient(const oddsfit_model *model, int64_t index)
{
    return index >= 0 && index < model->summary.n_coefficients ? &model->coefficients[index]
                                                               : nullptr;
}

const double *oddsfit_model_covariance(const oddsfit_model *model)
{
    if (!model->covariance) return nullptr;
    if (!of_is_covariance_matrix_deferred(model)) return of_get_covariance_matrix(model);
    of_api_call call;
    const double *matrix = of_begin_call(&call, nullptr, nullptr) == ODDSFIT_OK
                               ? of_get_covariance_matrix(model)
                               : nullptr;
    of_end_call(&call);
    return matrix;
}

void oddsfit_model_finite_point(const oddsfit_model *model, double *coefficients)
{
    const double *direction = model->separating_direction;
    for (int64_t j = 0; j < model->summary.n_coefficients; j++)
        coefficients[j] =
            model->beta[j] + (direction ? model->finite_point_distance * direction[j] : 0);
}

const oddsfit_coefficient *oddsfit_model_estimates(const oddsfit_model *model, oddsfit_list list,
                                                   int64_t *count)
{
    const of_estimate_list estimates = (unsigned)list < OF_ESTIMATE_LIST_COUNT
                                           ? model->estimate_lists[list]
                                           : (of_estimate_list){};
    *count = estimates.count;
    return estimates.items;
}

const oddsfit_diagnostics *oddsfit_model_diagnostics(const oddsfit_model *model)
{
    return model->diagnostics;
}

const oddsfit_metrics *oddsfit_model_metrics(const oddsfit_model *model) { return model->metrics; }

const oddsfit_validation *oddsfit_model_validation(const oddsfit_model *model)
{
    return model->validation;
}

const oddsfit_path *oddsfit_model_path(const oddsfit_model *model)
{
    return model->path.count > 0 ? &model->path : nullptr;
}
