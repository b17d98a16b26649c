/* Reads the data, learns the design, fits it, and adds the effects that need the formula. */
#include "fit/fit_formula.h"

#include "base/unicode.h"
#include "design/coding.h"
#include "design/learn.h"
#include "effects/adjusted_risks.h"
#include "effects/contrasts.h"
#include "effects/formula_marginal_effects.h"
#include "fit/crude.h"
#include "fit/fit.h"
#include "fit/post_fit.h"
#include "fit/shard_summary.h"
#include "fit/table_fingerprint.h"
#include "formula/lint.h"
#include "metrics/effect_plots.h"

#include <string.h>

/* The model keeps the tokens, so that prediction reads a file as the fit did. */
static oddsfit_status copy_missing_tokens(const char *const *tokens, oddsfit_model *model,
                                          oddsfit_error *error)
{
    if (!tokens) return ODDSFIT_OK;
    int64_t count = 0;
    for (; tokens[count]; count++)
        if (!of_is_valid_utf8(tokens[count], (int64_t)strlen(tokens[count])))
            return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                           "the missing-value token '%.40s' is not UTF-8 text", tokens[count]);
    model->missing_tokens = OF_NEW(&model->pool, const char *, count + 1);
    for (int64_t k = 0; model->missing_tokens && k < count; k++)
        model->missing_tokens[k] = of_copy_string(&model->pool, tokens[k]);
    return model->pool.has_failed ? of_fail_no_memory(error) : ODDSFIT_OK;
}

static bool has_clusters(const of_design *design)
{
    return design->settings.group_column && !design->settings.has_fold_groups;
}

/* Gives the model its terms, its family and its description of the data. */
static void describe_design(const of_design *design, const of_fit_settings *settings,
                            oddsfit_model *model)
{
    const of_response *response = &design->response;
    oddsfit_summary *summary = &model->summary;
    of_set_model_family(model, settings->link, response->class_count, of_is_penalised(settings));
    model->terms = design->terms;
    model->is_grouped = response->successes != nullptr;
    if (response->weights)
        model->weight_column = of_copy_string(&model->pool, response->weights->text);
    model->incomplete_column_count = design->incomplete_column_count;
    model->missing_counts = design->missing_counts;
    model->fingerprint.dropped_row_hash = design->dropped_hash;
    if (has_clusters(design))
        summary->cluster = of_copy_printable(&model->pool, design->group.name);
    summary->response = response->variable.name;
    summary->event = response->event;
    summary->other = response->other;
    summary->labels = response->class_names;
    summary->reading = design->input_description;
    summary->n_dropped = design->dropped_row_count;
}

/* The specifications of contrasts and risks are parsed first, so that an error in one costs no fit.
 */
static oddsfit_status fit_with_effects(of_design *design, of_fit_input *input,
                                       const of_fit_settings *settings, const of_task *task,
                                       oddsfit_model *model)
{
    const of_effect_settings *effects = &settings->effects;
    OF_TRY(
        of_check_input_conflicts(input, settings, &(of_column_constraints){}, model, task->error));
    OF_TRY(of_check_coefficient_count(&design->terms, model->summary.n_predictors, false,
                                      task->error));
    of_counterfactual_data data = {
        .table = &design->table, .factors = design->factors, .task = task};
    of_risk_plan risks;
    OF_TRY(
        of_find_effect_variables(&design->terms, &design->scratch, &data.variables, task->error));
    OF_TRY(of_build_contrasts(&data.variables, model, effects, task, &design->scratch,
                              &input->contrasts));
    OF_TRY(of_parse_risk_specs(&data, model, effects, &design->scratch, &risks));
    OF_TRY(of_fit_source(input, settings, task, model));
    if (!model->summary.converged) return ODDSFIT_OK;
    if (effects->has_marginal_effects)
        OF_TRY(of_add_formula_marginal_effects(model, &data, &input->source));
    OF_TRY(of_add_adjusted_risks(model, &data, &input->source, &risks));
    if (!effects->has_crude_estimates) return ODDSFIT_OK;
    return of_add_crude_estimates(model, &data, &design->response, input, settings);
}

/* `shards` is nullptr for local data. */
static oddsfit_status fit_design(of_design *design, const of_shards *shards,
                                 const of_fit_settings *settings, const of_task *task,
                                 oddsfit_model *model)
{
    of_fit_input input = {.source = design->source,
                          .shards = shards,
                          .clusters = has_clusters(design) ? &design->groups : nullptr,
                          .fold_groups =
                              design->settings.has_fold_groups ? &design->groups : nullptr,
                          .has_frequency_weights = !settings->has_sampling_weights,
                          .dropped_rows = design->dropped_rows};
    OF_TRY(of_requests_effects(&settings->effects)
               ? fit_with_effects(design, &input, settings, task, model)
               : of_fit_source(&input, settings, task, model));
    if (settings->has_plots) OF_TRY(of_add_effect_plots(model, design, &settings->metrics, task));
    return of_finish_fit(&input, settings, task, model);
}

/* Learns the design from `stream` and, unless `shards` is nullptr, from the shards. */
static oddsfit_status learn_design(of_design *design, const of_formula *formula, of_stream *stream,
                                   of_shards *shards, const of_fit_settings *settings,
                                   const of_task *task, oddsfit_model *model)
{
    OF_TRY(of_learn_formula_design(design, formula, stream, &settings->design, task, &model->pool));
    OF_TRY(of_hash_table_columns(design, &model->pool, &model->fingerprint));
    if (shards) OF_TRY(of_summarise_shards(design, &model->fingerprint, shards));
    describe_design(design, settings, model); // copies names that belong to the stream
    return ODDSFIT_OK;
}

oddsfit_status of_fit_formula(const of_formula_input *input, const of_fit_settings *settings,
                              const of_task *task, oddsfit_model *model)
{
    of_formula formula;
    OF_TRY(of_parse_formula(input->formula, &model->pool, &formula, task->error));
    OF_TRY(of_reject_chained_comparisons(&formula, task->error));
    OF_TRY(copy_missing_tokens(settings->reader.missing_values, model, task->error));
    model->summary.formula = of_copy_string(&model->pool, input->formula);

    of_design design = {};
    of_text coverage = {.pool = &design.scratch};
    of_shards remote = {.rounds = {input->send_request,
                                   input->request_context,
                                   task,
                                   {.pool = &design.scratch},
                                   &coverage}};
    of_reduction reduction = {.rounds = &remote.rounds};
    of_shards *shards = input->send_request ? &remote : nullptr;
    if (shards) design.reduction = &reduction;

    of_stream *stream = nullptr;
    oddsfit_status status = of_open_stream(input->location, &settings->reader, true, task, &stream);
    if (status == ODDSFIT_OK)
        status = learn_design(&design, &formula, stream, shards, settings, task, model);
    /* The stream's buffers are freed before the fit, unless effects or plots need its column names.
     */
    const bool needs_names = of_requests_effects(&settings->effects) || settings->has_plots;
    if (stream && !needs_names) stream->close_stream(stream);
    if (status == ODDSFIT_OK) status = fit_design(&design, shards, settings, task, model);
    if (stream && needs_names) stream->close_stream(stream);
    if (of_check_spill_file(&design.table) != ODDSFIT_OK) status = ODDSFIT_IO;
    of_free_design(&design);
    return status;
}

oddsfit_status of_find_formula_columns(const char *formula, const of_design_settings *settings,
                                       const char *const *names, int64_t count, const of_task *task,
                                       bool *is_used)
{
    of_pool pool = {};
    of_stream stream = of_make_schema_stream(names, count);
    of_formula parsed;
    of_selection selection;
    oddsfit_status status = of_parse_formula(formula, &pool, &parsed, task->error);
    if (status == ODDSFIT_OK)
        status = of_select_design_columns(&parsed, &stream, settings, task, &pool, &selection);
    if (status == ODDSFIT_OK) of_mark_used_fields(&selection, is_used);
    of_free_pool(&pool);
    return status;
}
