/* Reads, encodes and predicts one batch of rows at a time, from a table or a LIBSVM file. */
#include "predict/predict_stream.h"

#include "base/option_citation.h"
#include "design/arrays.h"
#include "design/encode.h"
#include "io/libsvm.h"
#include "predict/contributions.h"
#include "predict/predict_arrays.h"

#include <math.h>

typedef struct {
    const oddsfit_model *model;
    const of_prediction_settings *settings;
    const of_task *task;
    of_batch_consumer consumer;
    oddsfit_prediction_counts *counts;
} stream_context;

of_reader_settings of_get_model_reader_settings(const oddsfit_model *model,
                                                const of_reader_settings *requested)
{
    of_reader_settings settings = *requested;
    if (!settings.missing_values) settings.missing_values = model->missing_tokens;
    settings.uses_codes |= model->terms.uses_codes;
    settings.default_years_from = (int)model->terms.years_from;
    return settings;
}

/* Fails with the line of the first row of `batch` that has a NaN linear predictor. */
static oddsfit_status report_overflow(const oddsfit_model *model, const of_table *table,
                                      const of_prediction_batch *batch)
{
    const int64_t eta_count = of_get_parameter_layout(&model->family, 0).eta_count;
    int64_t index = 0;
    while (index % batch->row_stride >= eta_count || !isnan(batch->linear_predictor[index]))
        index++;
    const int64_t row = index / batch->row_stride;
    of_table_chunk chunk = {.table = table};
    while (of_advance_chunk(&chunk) && chunk.table_row + chunk.row_count <= row) continue;
    return OF_FAIL_AT(table, of_get_row_line(chunk.batch, chunk.first_row + row - chunk.table_row),
                      "a product of columns is infinite; correct the values");
}

/* Allocates the arrays of `batch` for its row count. *out is the writable view of them. */
static oddsfit_status allocate_batch(const stream_context *context, of_prediction_batch *batch,
                                     oddsfit_scores *out)
{
    const bool has_contributions = context->settings->has_contributions;
    batch->row_stride = of_count_prediction_columns(context->model, context->settings) +
                        (has_contributions ? of_count_contributions(context->model) : 0);
    const int64_t count = batch->row_count * batch->row_stride;
    // Nothing writes the contributions' entries of `probability`, so those must start as zeros.
    double *values = has_contributions
                         ? OF_NEW(batch->pool, double, 2 * count)
                         : of_allocate_bulk(batch->pool, 2 * count * (int64_t)sizeof(double));
    if (!values) return of_fail_no_memory(context->task->error);
    *out = (oddsfit_scores){
        .probability = values, .log_odds = values + count, .stride = batch->row_stride};
    batch->probability = out->probability;
    batch->linear_predictor = out->log_odds;
    return ODDSFIT_OK;
}

static oddsfit_status append_contributions(const stream_context *context, const of_source *source,
                                           of_pool *pool, oddsfit_scores out)
{
    const int64_t first_column = of_count_prediction_columns(context->model, context->settings);
    return of_compute_contributions(context->model, source, context->task, pool,
                                    out.log_odds + first_column, out.stride);
}

/* `out` has the predictions for the encoder's usable rows only. Moves them to their indices among
 * all rows, starting from the end, and fills the other rows with NaN and counts them. */
static void insert_unusable_rows(const of_encoder *encoder, oddsfit_scores out,
                                 oddsfit_prediction_counts *counts)
{
    int64_t usable_count = encoder->source.row_count;
    for (int64_t row = encoder->row_count - 1; row >= usable_count; row--) {
        const of_row_state state = encoder->row_states[row];
        usable_count -= state == OF_ROW_USABLE;
        for (int64_t k = 0; k < out.stride; k++) {
            const int64_t to = row * out.stride + k, from = usable_count * out.stride + k;
            out.probability[to] = state == OF_ROW_USABLE ? out.probability[from] : NAN;
            out.log_odds[to] = state == OF_ROW_USABLE ? out.log_odds[from] : NAN;
        }
        counts->missing += state == OF_ROW_MISSING;
        counts->unseen += state == OF_ROW_UNSEEN;
    }
}

static oddsfit_status predict_encoded_batch(const stream_context *context,
                                            const of_encoder *encoder, of_prediction_batch *batch)
{
    oddsfit_scores out;
    bool is_finite = true;
    OF_TRY(allocate_batch(context, batch, &out));
    OF_TRY(of_predict_source(context->model, &encoder->source, context->settings, context->task,
                             batch->pool, out, &is_finite));
    if (!is_finite) return report_overflow(context->model, &encoder->table, batch);
    if (context->settings->has_contributions)
        OF_TRY(append_contributions(context, &encoder->source, batch->pool, out));
    insert_unusable_rows(encoder, out, context->counts);
    context->counts->rows += batch->row_count;
    return ODDSFIT_OK;
}

static oddsfit_status predict_all_batches(const stream_context *context, of_stream *stream,
                                          of_encoder *encoder)
{
    const of_encoder_settings settings = {.passthrough_columns =
                                              context->settings->passthrough_columns};
    OF_TRY(of_open_encoder(encoder, &context->model->terms, stream, &settings, context->task));
    do {
        OF_TRY(of_encode_next_batches(encoder));
        of_prediction_batch batch = {.task = context->task,
                                     .pool = &encoder->batch_pool,
                                     .row_count = encoder->row_count,
                                     .passthrough_cells = encoder->passthrough.cells};
        if (batch.row_count > 0) OF_TRY(predict_encoded_batch(context, encoder, &batch));
        OF_TRY(context->consumer.consume_batch(&batch, context->consumer.context));
    } while (encoder->row_count > 0);
    const char *description = nullptr;
    return of_report_inferred_format(stream, nullptr, context->task, &encoder->pool, &description);
}

oddsfit_status of_predict_open_stream(const oddsfit_model *model, of_stream *stream,
                                      const of_prediction_settings *settings, const of_task *task,
                                      of_batch_consumer consumer, oddsfit_prediction_counts *counts)
{
    const stream_context context = {model, settings, task, consumer, counts};
    of_encoder encoder = {};
    const oddsfit_status status = predict_all_batches(&context, stream, &encoder);
    counts->example = encoder.unseen_level_example;
    of_free_encoder(&encoder);
    return status;
}

static oddsfit_status predict_libsvm_batch(const stream_context *context, of_libsvm_reader *reader,
                                           of_pool *pool)
{
    OF_TRY(of_read_libsvm_rows(reader));
    of_prediction_batch batch = {
        .task = context->task, .pool = pool, .row_count = reader->row_count};
    oddsfit_scores out;
    OF_TRY(allocate_batch(context, &batch, &out));
    const oddsfit_arrays data = {.x = of_get_libsvm_matrix(reader),
                                 .no_intercept = !context->model->terms.has_intercept};
    if (batch.row_count > 0)
        OF_TRY(
            of_predict_arrays(context->model, &data, context->settings, context->task, pool, out));
    if (batch.row_count > 0 && context->settings->has_contributions) {
        of_source source;
        OF_TRY(of_make_array_source(&data, context->task, pool, &source));
        OF_TRY(append_contributions(context, &source, pool, out));
    }
    return context->consumer.consume_batch(&batch, context->consumer.context);
}

static oddsfit_status predict_libsvm_file(const stream_context *context, const char *path,
                                          const of_reader_settings *reader_settings)
{
    if (context->settings->passthrough_columns)
        return OF_FAIL(context->task->error, ODDSFIT_BAD_ARGUMENT,
                       "a LIBSVM file has no named columns to pass through; omit " OF_CITE(keep));
    const of_terms *terms = &context->model->terms;
    of_libsvm_reader reader;
    oddsfit_status status =
        of_open_libsvm_file(&reader, path, terms->first_number, terms->numbered_column_count,
                            reader_settings, context->task);
    for (bool has_rows = true; has_rows && status == ODDSFIT_OK; has_rows = reader.row_count > 0) {
        of_pool pool = {};
        status = predict_libsvm_batch(context, &reader, &pool);
        context->counts->rows += reader.row_count;
        of_free_pool(&pool);
    }
    of_close_libsvm_file(&reader);
    return status;
}

oddsfit_status of_predict_input(const oddsfit_model *model, of_input_location location,
                                const of_reader_settings *reader_settings,
                                const of_prediction_settings *settings, const of_task *task,
                                of_batch_consumer consumer, oddsfit_prediction_counts *counts)
{
    oddsfit_prediction_counts unused_counts;
    if (!counts) counts = &unused_counts;
    *counts = (oddsfit_prediction_counts){};
    OF_TRY(of_check_prediction_intervals(model, settings, task->error));
    if (settings->has_contributions) OF_TRY(of_check_contributions(model, task->error));
    const of_reader_settings resolved = of_get_model_reader_settings(model, reader_settings);
    if (model->is_libsvm && location.path)
        return predict_libsvm_file(&(stream_context){model, settings, task, consumer, counts},
                                   location.path, &resolved);
    of_stream *stream = nullptr;
    oddsfit_status status = of_open_stream(location, &resolved, false, task, &stream);
    if (status == ODDSFIT_OK)
        status = of_predict_open_stream(model, stream, settings, task, consumer, counts);
    if (stream) stream->close_stream(stream);
    return status;
}

oddsfit_status of_mark_prediction_columns(const oddsfit_model *model, const char *const *names,
                                          int64_t count, bool *is_used, oddsfit_error *error)
{
    of_stream stream = of_make_schema_stream(names, count);
    of_encoder encoder = {};
    const of_task task = {.error = error};
    const oddsfit_status status =
        of_open_encoder(&encoder, &model->terms, &stream, &(of_encoder_settings){}, &task);
    if (status == ODDSFIT_OK) of_mark_used_fields(&encoder.selection, is_used);
    of_free_encoder(&encoder);
    return status;
}
