/* Validates the caller's arrays, describes them as a formula would, and fits them. */
#include "fit/fit_arrays.h"

#include "backend/cuda/resident.h"
#include "design/arrays.h"
#include "design/coding.h"
#include "design/indicators.h"
#include "design/weights.h"
#include "effects/marginal_effects.h"
#include "fit/fingerprint.h"
#include "fit/fit.h"
#include "fit/post_fit.h"

#include <inttypes.h>

/* Gives the model terms, so that it can be saved and can predict from files. */
static void set_terms(const oddsfit_arrays *data, oddsfit_model *model)
{
    of_terms *terms = &model->terms;
    terms->has_intercept = !data->no_intercept;
    terms->numbered_column_count = data->x.columns;
    if (data->names) of_make_named_terms(terms, data->names, data->x.columns, &model->pool);
    if (!data->offset) return;
    terms->offsets = OF_NEW(&model->pool, of_variable, 1);
    if (terms->offsets)
        terms->offsets[terms->offset_count++] =
            (of_variable){.text = "`(offset)`", .name = "(offset)"};
}

static void describe_response(const oddsfit_arrays *data, oddsfit_model *model)
{
    oddsfit_summary *summary = &model->summary;
    model->is_grouped = data->failures != nullptr;
    model->weight_column = data->weights ? "weights" : nullptr;
    summary->cluster = data->clusters ? "clusters" : nullptr;
    summary->response = model->is_grouped ? "cbind(y, failures)" : "y";
    of_name_array_classes(data, &model->pool, summary);
    summary->formula = of_format_string(&model->pool, "%s ~ %s.%s", summary->response,
                                        data->no_intercept ? "0 + " : "",
                                        data->offset ? " + offset(`(offset)`)" : "");
}

/* Validates data->clusters, and presents them as row groups. */
static oddsfit_status view_clusters(const oddsfit_arrays *data, of_row_groups *out,
                                    oddsfit_error *error)
{
    int64_t cluster_count = 0;
    for (int64_t i = 0; data->clusters && i < data->x.rows; i++) {
        if (data->clusters[i] < 0 || data->clusters[i] >= data->x.rows)
            return OF_FAIL(error, ODDSFIT_BAD_DATA,
                           "clusters[%" PRId64 "] is %" PRId64
                           "; number the clusters from 0, and below the number of rows",
                           i, data->clusters[i]);
        cluster_count = of_max(cluster_count, data->clusters[i] + 1);
    }
    *out = of_view_group_ids(data->clusters, data->x.rows, cluster_count);
    return ODDSFIT_OK;
}

/* A fit with bounds has no standard errors, so its weights may be fractional. */
static oddsfit_status check_frequency_weights(const oddsfit_arrays *data,
                                              const of_fit_settings *settings, oddsfit_error *error)
{
    if (!data->weights || data->lower || data->upper || !settings->design.requires_integer_weights)
        return ODDSFIT_OK;
    for (int64_t i = 0; i < data->x.rows; i++)
        if (of_is_fractional_weight(data->weights[i]))
            return OF_FAIL(error, ODDSFIT_BAD_DATA,
                           "weights[%" PRId64 "] is %.15g, but standard errors need integer "
                           "frequency weights; use " OF_CITE(
                               sampling_weights) " for survey weights, or choose a covariance "
                                                 "with " OF_CITE(cov),
                           i, data->weights[i]);
    return ODDSFIT_OK;
}

static oddsfit_status fit_and_finish(const of_fit_input *input, const of_fit_settings *settings,
                                     const of_task *task, oddsfit_model *model)
{
    OF_TRY(of_fit_source(input, settings, task, model));
    if (model->covariance) {
        OF_TRY(of_hash_source_columns(&input->source, task, model));
        OF_TRY(of_count_indicator_classes(&input->source, nullptr, settings->has_sampling_weights,
                                          task, &model->pool, &model->terms.indicator_counts));
        if (settings->effects.has_marginal_effects)
            OF_TRY(of_add_matrix_marginal_effects(model, &input->source, task));
    }
    return of_finish_fit(input, settings, task, model);
}

/* The passes detect an invalid value at no extra cost. Only then is the data searched for it. */
static oddsfit_status validate_and_fit(const oddsfit_arrays *data, const of_fit_settings *settings,
                                       const of_task *task, of_pool *pool, oddsfit_model *model)
{
    of_row_groups clusters;
    OF_TRY(view_clusters(data, &clusters, task->error));
    const of_row_groups fold_groups = of_view_group_ids(data->fold_groups, data->x.rows, 0);
    const of_terms shape = {.has_intercept = !data->no_intercept,
                            .numbered_column_count = data->x.columns};
    OF_TRY(of_check_coefficient_count(&shape, 1, true, task->error));
    of_source source;
    OF_TRY(of_make_array_source(data, task, pool, &source));
    if (source.row_count == 0) return OF_FAIL(task->error, ODDSFIT_BAD_DATA, "x has no rows");
    OF_TRY(check_frequency_weights(data, settings, task->error));
    OF_TRY(of_use_resident_matrix(&data->x, settings->device, pool, &source, task->error));
    of_fit_input input = {.source = source,
                          .start = data->start,
                          .penalty_factors = data->penalty_factors,
                          .lower = data->lower,
                          .upper = data->upper,
                          .clusters = data->clusters ? &clusters : nullptr,
                          .fold_groups = data->fold_groups ? &fold_groups : nullptr};
    if (source.coded_count > 0)
        OF_TRY(of_make_array_fit_source(&source, task, pool, &input.source));
    describe_response(data, model);
    set_terms(data, model);
    if (model->pool.has_failed) return of_fail_no_memory(task->error);

    const oddsfit_status status = fit_and_finish(&input, settings, task, model);
    OF_TRY(of_check_downloads(&source, task->error));
    if (status != ODDSFIT_BAD_DATA) return status;
    OF_TRY(of_find_invalid_outcome(data, task->error));
    OF_TRY(of_find_invalid_covariate(&source, task->error));
    return status;
}

oddsfit_status of_fit_arrays(const oddsfit_arrays *data, int64_t first_column_number,
                             const of_fit_settings *settings, const of_task *task,
                             oddsfit_model *model)
{
    OF_TRY(of_require_host_arrays(data, settings->device, task->error));
    of_pool pool = {};
    model->terms.first_number = first_column_number;
    const oddsfit_status status = validate_and_fit(data, settings, task, &pool, model);
    of_free_pool(&pool);
    return status;
}
