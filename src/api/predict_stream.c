/* The public functions that predict from a file or an Arrow stream, or describe its columns. */
#include "predict/predict_stream.h"

#include "api/call.h"
#include "api/predict_settings.h"
#include "api/reader_settings.h"
#include "predict/contributions.h"

typedef struct {
    oddsfit_scores_fn *receive;
    void *context;
} user_callback;

static oddsfit_status forward_batch(const of_prediction_batch *batch, void *context)
{
    const user_callback *callback = context;
    if (batch->row_count == 0 || callback->receive(batch->probability, batch->linear_predictor,
                                                   batch->row_count, callback->context))
        return ODDSFIT_OK;
    return OF_FAIL(batch->task->error, ODDSFIT_CANCELLED, "cancelled");
}

static oddsfit_status predict_input(const oddsfit_model *model, of_input_location location,
                                    const oddsfit_options *options, user_callback callback,
                                    oddsfit_prediction_counts *counts, oddsfit_error *error)
{
    if (!model || !callback.receive)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "prediction needs a model and a receive function");
    if (counts) *counts = (oddsfit_prediction_counts){};
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_reader_settings reader_settings = of_translate_reader_settings(&call.options);
        const of_prediction_settings settings = of_translate_prediction_settings(&call.options);
        status = of_predict_input(model, location, &reader_settings, &settings, &call.task,
                                  (of_batch_consumer){forward_batch, &callback}, counts);
    }
    of_end_call(&call);
    return status;
}

oddsfit_status oddsfit_predict_file(const oddsfit_model *model, const char *path,
                                    const oddsfit_options *options, oddsfit_scores_fn *receive,
                                    void *context, oddsfit_prediction_counts *counts,
                                    oddsfit_error *error)
{
    return predict_input(model, (of_input_location){.path = path}, options,
                         (user_callback){receive, context}, counts, error);
}

oddsfit_status oddsfit_predict_arrow(const oddsfit_model *model, struct ArrowArrayStream *stream,
                                     const oddsfit_options *options, oddsfit_scores_fn *receive,
                                     void *context, oddsfit_prediction_counts *counts,
                                     oddsfit_error *error)
{
    return predict_input(model, (of_input_location){.arrow = stream}, options,
                         (user_callback){receive, context}, counts, error);
}

oddsfit_status oddsfit_model_columns(const oddsfit_model *model, const char *const *names,
                                     int64_t count, bool *used, oddsfit_error *error)
{
    if (!model) return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "oddsfit_model_columns needs a model");
    return of_mark_prediction_columns(model, names, count, used, error);
}

oddsfit_status oddsfit_model_contributions(const oddsfit_model *model, oddsfit_write_fn *write,
                                           void *context, oddsfit_error *error)
{
    if (!model || !write)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_model_contributions needs a model and a write function");
    OF_TRY(of_check_contributions(model, error));
    of_pool pool = {};
    of_text text = {.pool = &pool};
    for (int64_t k = 0; k < of_count_contributions(model); k++) {
        const char *name = of_get_contribution_name(model, k, &pool);
        of_append_format(&text, "%s\n", name ? name : "");
    }
    const oddsfit_status status = of_emit_text(&text, write, context, error);
    of_free_pool(&pool);
    return status;
}
