/* Writes predictions as CSV. Threads format ranges of each batch into separate buffers, which are
 * then written in order. */
#include "report/prediction_csv.h"

#include "design/response.h"
#include "predict/contributions.h"
#include "predict/predict_source.h"
#include "report/escape.h"

#include <math.h>
#include <string.h>
#include <strings.h>

constexpr int64_t MIN_ROWS_PER_THREAD = 2000;

typedef struct {
    const oddsfit_model *model;
    const of_prediction_csv_settings *settings;
    of_pool pool;
    const char **class_fields; // the escaped class names; null until the header is written
    int64_t max_class_field_length;
    int64_t passthrough_count;
    oddsfit_write_fn *write;
    void *context;
} csv_writer;

const char *of_get_linear_predictor_name(const oddsfit_model *model)
{
    return of_has_capability(&model->family, OF_ODDS_RATIOS) ? "log_odds" : "linear_predictor";
}

const char *of_get_passthrough_name(const oddsfit_model *model, const char *name, of_pool *pool)
{
    const char *const reserved_names[] = {"probability", of_get_linear_predictor_name(model),
                                          "label", "ci_low", "ci_high"};
    for (size_t k = 0; k < sizeof reserved_names / sizeof *reserved_names; k++)
        if (strcasecmp(name, reserved_names[k]) == 0)
            return of_format_string(pool, "%s_input", name);
    return name;
}

/* Like of_write_csv_number, these two functions end each field with a comma, and return the next
 * position. */

static char *write_field(char *cursor, const char *field)
{
    cursor = stpcpy(cursor, field);
    *cursor = ',';
    return cursor + 1;
}

/* Writes the most probable class, its probability, and the probability of each class. */
static char *write_multinomial_fields(char *cursor, const csv_writer *writer,
                                      const double *probabilities)
{
    const int64_t class_count = writer->model->summary.n_labels;
    int64_t predicted_class = 0;
    for (int64_t k = 0; k < class_count; k++)
        if (probabilities[k] > probabilities[predicted_class]) predicted_class = k;
    cursor =
        write_field(cursor, isnan(probabilities[0]) ? "" : writer->class_fields[predicted_class]);
    cursor = of_write_csv_number(cursor, probabilities[predicted_class]);
    for (int64_t k = 0; k < class_count; k++)
        cursor = of_write_csv_number(cursor, probabilities[k]);
    return cursor;
}

/* Formats the rows from `first` to before `end` into `text`, whose capacity must be sufficient.
 * `passthrough_fields` has the batch's escaped passthrough cells. */
static void format_rows(const csv_writer *writer, const of_prediction_batch *batch,
                        const char **passthrough_fields, int64_t first, int64_t end, of_text *text)
{
    const int64_t prediction_count =
        of_count_prediction_columns(writer->model, &writer->settings->prediction);
    const double threshold = writer->settings->threshold;
    char *cursor = text->bytes;
    for (int64_t i = first; i < end; i++) {
        const double *probability = batch->probability + i * batch->row_stride,
                     *eta = batch->linear_predictor + i * batch->row_stride;
        for (int64_t k = 0; k < writer->passthrough_count; k++)
            cursor = write_field(cursor, passthrough_fields[i * writer->passthrough_count + k]);
        if (writer->model->summary.n_labels) {
            cursor = write_multinomial_fields(cursor, writer, probability);
        } else {
            cursor = of_write_csv_number(of_write_csv_number(cursor, *probability), *eta);
            for (int64_t k = 1; k < prediction_count; k++) // the confidence limits
                cursor = of_write_csv_number(cursor, probability[k]);
        }
        if (!isnan(threshold))
            cursor = write_field(
                cursor, isnan(*probability) ? "" : writer->class_fields[*probability >= threshold]);
        for (int64_t k = prediction_count; k < batch->row_stride; k++) // the contributions
            cursor = of_write_csv_number(cursor, eta[k]);
        cursor[-1] = '\n';
    }
    text->length = cursor - text->bytes;
}

/* Appends the column `name`, or `name[subscript]` unless `subscript` is null. */
static void append_column_name(of_text *header, const char *name, const char *subscript)
{
    if (subscript) name = of_format_string(header->pool, "%s[%s]", name, subscript);
    of_append_format(header, "%s%s", header->length ? "," : "",
                     name ? of_escape_csv_field(name, header->pool) : "");
}

/* Also sets the writer's class fields and passthrough count. */
static oddsfit_status write_header(csv_writer *writer, oddsfit_error *error)
{
    const oddsfit_model *model = writer->model;
    const oddsfit_summary *summary = &model->summary;
    const of_prediction_settings *settings = &writer->settings->prediction;
    const char *eta_name = of_get_linear_predictor_name(model);
    of_pool *pool = &writer->pool;
    of_text header = {.pool = pool};
    for (const char *const *name = settings->passthrough_columns; name && *name; name++) {
        append_column_name(&header, of_get_passthrough_name(model, *name, pool), nullptr);
        writer->passthrough_count++;
    }
    append_column_name(&header, summary->n_labels ? "label" : "probability", nullptr);
    append_column_name(&header, summary->n_labels ? "probability" : eta_name, nullptr);
    if (settings->confidence_level > 0) of_append_string(&header, ",ci_low,ci_high");
    if (!isnan(writer->settings->threshold)) of_append_string(&header, ",label");
    writer->class_fields = OF_NEW(pool, const char *, model->family.class_count);
    for (int64_t k = 0; writer->class_fields && k < model->family.class_count; k++) {
        writer->class_fields[k] = of_escape_csv_field(of_get_class_name(summary, k), pool);
        writer->max_class_field_length =
            of_max(writer->max_class_field_length, (int64_t)strlen(writer->class_fields[k]));
        if (summary->n_labels) append_column_name(&header, "probability", summary->labels[k]);
    }
    const int64_t contribution_count =
        settings->has_contributions ? of_count_contributions(model) : 0;
    for (int64_t k = 0; k < contribution_count; k++)
        append_column_name(&header, eta_name, of_get_contribution_name(model, k, pool));
    of_append_string(&header, "\n");
    return of_emit_text(&header, writer->write, writer->context, error);
}

/* Formats a batch of predictions as CSV in parallel, and writes the parts in order. */
static oddsfit_status write_batch(const of_prediction_batch *batch, void *context)
{
    csv_writer *writer = context;
    oddsfit_error *error = batch->task->error;
    const int64_t row_count = batch->row_count;
    if (!writer->class_fields) OF_TRY(write_header(writer, error));
    if (row_count == 0) return ODDSFIT_OK;

    const int part_count = of_count_task_parts(batch->task, row_count, MIN_ROWS_PER_THREAD);
    const int64_t passthrough_count = writer->passthrough_count;
    const int64_t max_prediction_bytes =
        (batch->row_stride + 2) * OF_NUMBER_SIZE + writer->max_class_field_length;
    of_text *texts = OF_NEW(batch->pool, of_text, part_count);
    const char **fields = OF_NEW(batch->pool, const char *, row_count *passthrough_count);
    for (int k = 0; k < part_count && !batch->pool->has_failed; k++) {
        const of_range rows = of_get_range(row_count, k, part_count);
        int64_t byte_count = (rows.end - rows.first) * max_prediction_bytes;
        for (int64_t cell = rows.first * passthrough_count; cell < rows.end * passthrough_count;
             cell++) {
            fields[cell] = of_escape_csv_field(batch->passthrough_cells[cell], batch->pool);
            byte_count += (int64_t)strlen(fields[cell]) + 1;
        }
        texts[k] =
            (of_text){.pool = batch->pool, .bytes = of_allocate_bulk(batch->pool, byte_count)};
    }
    if (batch->pool->has_failed) return of_fail_no_memory(error);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int k = 0; k < part_count; k++) {
        const of_range rows = of_get_range(row_count, k, part_count);
        format_rows(writer, batch, fields, rows.first, rows.end, &texts[k]);
    }
    for (int k = 0; k < part_count; k++)
        OF_TRY(of_emit_text(&texts[k], writer->write, writer->context, error));
    return ODDSFIT_OK;
}

oddsfit_status of_write_prediction_csv(const oddsfit_model *model, const char *path,
                                       const of_reader_settings *reader_settings,
                                       const of_prediction_csv_settings *settings,
                                       const of_task *task, oddsfit_write_fn *write, void *context,
                                       oddsfit_prediction_counts *counts)
{
    csv_writer writer = {.model = model, .settings = settings, .write = write, .context = context};
    const oddsfit_status status = of_predict_input(
        model, (of_input_location){.path = path}, reader_settings, &settings->prediction, task,
        (of_batch_consumer){write_batch, &writer}, counts);
    of_free_pool(&writer.pool);
    return status;
}
