/* Reads a table or a LIBSVM file in batches, and accumulates a model's predictions for them. */
#include "metrics/evaluate_stream.h"

#include "base/option_citation.h"
#include "design/arrays.h"
#include "design/encode.h"
#include "io/libsvm.h"
#include "io/name_index.h"
#include "metrics/accumulator.h"
#include "predict/predict_stream.h"

#include <math.h>

typedef struct {
    const oddsfit_model *model;
    const of_evaluation_settings *settings;
    of_metrics_accumulator accumulator;
    of_pool *result_pool;

    /* For the fields `weights`, `n_missing` and `n_unseen` of the metrics. */
    const char *weight_column;
    int64_t missing_count, unseen_count;
} evaluation_context;

/* Without a requested weight column, the model's applies if the data has it, as a table of counts
 * would. Whether those are sampling weights then also comes from the model. */
static oddsfit_status init_encoder(evaluation_context *context, of_stream *stream,
                                   of_encoder *encoder)
{
    const oddsfit_model *model = context->model;
    const of_task *task = context->accumulator.task;
    of_encoder_settings settings = {.weight_column = context->settings->weight_column};
    if (!settings.weight_column && model->weight_column) {
        of_name_index names;
        int64_t field = 0;
        OF_TRY(of_init_name_index(&names, stream, &encoder->pool, task->error));
        if (of_find_field(&names, model->weight_column, &field, nullptr) == ODDSFIT_OK) {
            settings.weight_column = model->weight_column;
            stream->settings.has_weight_column = true;
            context->accumulator.settings.has_sampling_weights = model->summary.sampling_weights;
        }
    }
    encoder->summary = &model->summary;
    return of_open_encoder(encoder, &model->terms, stream, &settings, task);
}

static oddsfit_status accumulate_stream(evaluation_context *context, of_stream *stream,
                                        of_encoder *encoder)
{
    const oddsfit_model *model = context->model;
    OF_TRY(init_encoder(context, stream, encoder));
    if (encoder->response.weights)
        context->weight_column =
            of_copy_string(context->result_pool, encoder->response.weights->text);
    do {
        OF_TRY(of_encode_next_batches(encoder));
        if (encoder->row_count > 0)
            OF_TRY(of_accumulate_model_predictions(&context->accumulator, model, &encoder->source));
        for (int64_t i = 0; i < encoder->row_count; i++) {
            context->missing_count += encoder->row_states[i] == OF_ROW_MISSING;
            context->unseen_count += encoder->row_states[i] == OF_ROW_UNSEEN;
        }
    } while (encoder->row_count > 0);
    const char *note = nullptr, *description = nullptr;
    if (model->weight_column && !context->weight_column)
        note = of_format_string(&encoder->pool,
                                "each row once, because the fit's weight column %.60s is absent",
                                model->weight_column);
    return of_report_inferred_format(stream, note, context->accumulator.task, &encoder->pool,
                                     &description);
}

static oddsfit_status accumulate_table(evaluation_context *context, of_input_location location)
{
    const of_reader_settings settings =
        of_get_model_reader_settings(context->model, &context->settings->reader);
    of_encoder encoder = {};
    of_stream *stream = nullptr;
    oddsfit_status status =
        of_open_stream(location, &settings, false, context->accumulator.task, &stream);
    if (status == ODDSFIT_OK) status = accumulate_stream(context, stream, &encoder);
    of_free_encoder(&encoder);
    if (stream) stream->close_stream(stream);
    return status;
}

/* Replaces each label of `reader` by the index of that class in the model, and stores the same
 * indices in the zeroed array `classes`. */
static oddsfit_status map_labels_to_classes(const oddsfit_model *model, of_libsvm_reader *reader,
                                            int32_t *classes, oddsfit_error *error)
{
    const oddsfit_summary *summary = &model->summary;
    const int64_t class_count = model->family.class_count;
    double class_values[OF_MAX_CLASS_COUNT];
    for (int64_t k = 0; k < class_count; k++)
        if (!of_parse_numeric_label(of_get_class_name(summary, k), &class_values[k]))
            class_values[k] = NAN;
    for (int64_t i = 0; i < reader->row_count; i++) {
        while (classes[i] < class_count && class_values[classes[i]] != reader->labels[i])
            classes[i]++;
        if (classes[i] == class_count)
            return OF_FAIL(error, ODDSFIT_BAD_DATA,
                           "%s has a line whose label, %g, is not a class of the model, such as "
                           "%.40s or %.40s; start each line with its outcome",
                           reader->input.name, reader->labels[i], of_get_class_name(summary, 0),
                           of_get_class_name(summary, 1));
        reader->labels[i] = classes[i];
    }
    return ODDSFIT_OK;
}

static oddsfit_status accumulate_libsvm_batch(evaluation_context *context, of_libsvm_reader *reader,
                                              of_pool *pool)
{
    const oddsfit_model *model = context->model;
    const of_task *task = context->accumulator.task;
    OF_TRY(of_read_libsvm_rows(reader));
    if (reader->row_count == 0) return ODDSFIT_OK;
    int32_t *classes = OF_NEW(pool, int32_t, reader->row_count);
    if (!classes) return of_fail_no_memory(task->error);
    OF_TRY(map_labels_to_classes(model, reader, classes, task->error));
    const int64_t class_count = context->accumulator.class_count;
    const oddsfit_arrays data = {.x = of_get_libsvm_matrix(reader),
                                 .y = class_count ? nullptr : reader->labels,
                                 .no_intercept = !model->terms.has_intercept,
                                 .labels = class_count ? classes : nullptr,
                                 .n_labels = class_count};
    of_source source;
    OF_TRY(of_make_array_source(&data, task, pool, &source));
    return of_accumulate_model_predictions(&context->accumulator, model, &source);
}

static oddsfit_status accumulate_libsvm_file(evaluation_context *context, const char *path)
{
    const of_task *task = context->accumulator.task;
    if (context->settings->weight_column)
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "a LIBSVM file has no column of weights; omit " OF_CITE(weights));
    const of_terms *terms = &context->model->terms;
    of_libsvm_reader reader;
    oddsfit_status status =
        of_open_libsvm_file(&reader, path, terms->first_number, terms->numbered_column_count,
                            &context->settings->reader, task);
    for (bool has_rows = true; has_rows && status == ODDSFIT_OK; has_rows = reader.row_count > 0) {
        of_pool pool = {};
        status = accumulate_libsvm_batch(context, &reader, &pool);
        of_free_pool(&pool);
    }
    of_close_libsvm_file(&reader);
    return status;
}

oddsfit_status of_evaluate_input(const oddsfit_model *model, of_input_location location,
                                 const of_evaluation_settings *settings, const of_task *task,
                                 of_pool *pool, oddsfit_metrics *out)
{
    evaluation_context context = {.model = model,
                                  .settings = settings,
                                  .accumulator =
                                      of_make_metrics_accumulator(model, &settings->metrics, task),
                                  .result_pool = pool};
    OF_TRY(of_check_threshold(&context.accumulator));
    oddsfit_status status = model->is_libsvm && location.path
                                ? accumulate_libsvm_file(&context, location.path)
                                : accumulate_table(&context, location);
    if (status == ODDSFIT_OK)
        status = of_finalize_metrics(&context.accumulator, &model->summary, pool, out);
    out->weights = context.weight_column;
    out->n_missing = context.missing_count, out->n_unseen = context.unseen_count;
    of_free_pool(&context.accumulator.pool);
    return status;
}

oddsfit_status of_mark_evaluation_columns(const oddsfit_model *model,
                                          const of_evaluation_settings *settings,
                                          const of_task *task, const char *const *names,
                                          int64_t count, bool *is_used)
{
    evaluation_context context = {.model = model, .settings = settings, .accumulator.task = task};
    of_stream stream = of_make_schema_stream(names, count);
    of_encoder encoder = {};
    const oddsfit_status status = init_encoder(&context, &stream, &encoder);
    if (status == ODDSFIT_OK) of_mark_used_fields(&encoder.selection, is_used);
    of_free_encoder(&encoder);
    return status;
}
