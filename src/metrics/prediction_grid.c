/* Presents a grid as a stream of one batch, so that it is encoded exactly as new data is. */
#include "metrics/prediction_grid.h"

#include "design/levels.h"
#include "io/batch_buffer.h"
#include "predict/predict_stream.h"

#include <math.h>
#include <string.h>

typedef struct {
    of_stream base;
    of_prediction_grid grid;
    const of_task *task;
    of_batch_buffer buffer;
    int64_t *variable_by_field;
    bool is_exhausted;
} grid_stream;

/* A column that is requested as numbers can have levels, if another term uses it as a factor. */
static double convert_to_number(of_grid_value value)
{
    if (!value.level) return value.number;
    double number = 0;
    return of_parse_numeric_label(value.level, &number) ? number : strcmp(value.level, "True") == 0;
}

/* Fills the batch with the requested columns. */
static oddsfit_status select_columns(of_stream *self, const of_column_request *requests,
                                     int64_t request_count)
{
    grid_stream *stream = (grid_stream *)self;
    const of_prediction_grid *grid = &stream->grid;
    of_parsed_batch *parsed = &stream->buffer.parsed;
    if (!of_reset_batch_buffer(&stream->buffer, requests, request_count, grid->point_count))
        return of_fail_no_memory(stream->task->error);
    parsed->batch.row_count = grid->point_count;
    memset(parsed->batch.line_offsets, 0, (size_t)grid->point_count * sizeof(int32_t));
    for (int64_t k = 0; k < request_count; k++) {
        const int64_t variable = stream->variable_by_field[requests[k].field];
        const of_batch_column *column = &parsed->batch.columns[k];
        for (int64_t i = 0; i < grid->point_count; i++) {
            const of_grid_value value = variable == grid->varied_variable
                                            ? grid->values[i]
                                            : grid->reference_values[variable];
            if (requests[k].as_labels)
                column->codes[i] =
                    of_intern_string(&parsed->labels[k], value.level ? value.level : "");
            else
                column->numbers[i] = convert_to_number(value);
        }
    }
    return stream->buffer.pool.has_failed ? of_fail_no_memory(stream->task->error) : ODDSFIT_OK;
}

static oddsfit_status read_batches(of_stream *self, const of_parsed_batch **batches, int64_t *count)
{
    grid_stream *stream = (grid_stream *)self;
    *batches = &stream->buffer.parsed;
    *count = !stream->is_exhausted;
    stream->is_exhausted = true;
    return ODDSFIT_OK;
}

/* Gives `stream` a field for each variable that is a data column. */
static oddsfit_status list_fields(grid_stream *stream)
{
    const of_effect_variables *variables = stream->grid.variables;
    of_pool *pool = &stream->buffer.pool;
    const char **names = OF_NEW(pool, const char *, variables->count);
    stream->base.field_names = names;
    stream->variable_by_field = OF_NEW(pool, int64_t, variables->count);
    if (pool->has_failed) return of_fail_no_memory(stream->task->error);
    for (int64_t k = 0; k < variables->count; k++) {
        if (variables->items[k].is_computed) continue;
        stream->variable_by_field[stream->base.field_count] = k;
        names[stream->base.field_count++] = variables->items[k].name;
    }
    return ODDSFIT_OK;
}

static oddsfit_status copy_probabilities(const of_prediction_batch *batch, void *context)
{
    double *out = context;
    for (int64_t k = 0; k < batch->row_count * batch->row_stride; k++)
        out[k] = batch->probability[k];
    return ODDSFIT_OK;
}

oddsfit_status of_predict_grid(const oddsfit_model *model, of_prediction_grid grid,
                               const of_prediction_settings *settings, const of_task *task,
                               double *out)
{
    grid_stream stream = {.base = {.name = "the plot",
                                   .location_unit = "row",
                                   .select_columns = select_columns,
                                   .read_batches = read_batches},
                          .grid = grid,
                          .task = task};
    for (int64_t k = 0; k < grid.point_count * of_count_prediction_columns(model, settings); k++)
        out[k] = NAN;
    oddsfit_model unformatted = *model; // the grid's numbers have no units or date formats to check
    unformatted.terms.column_format_count = 0;
    oddsfit_status status = list_fields(&stream);
    if (status == ODDSFIT_OK)
        status = of_predict_open_stream(&unformatted, &stream.base, settings, task,
                                        (of_batch_consumer){copy_probabilities, out},
                                        &(oddsfit_prediction_counts){});
    of_free_pool(&stream.buffer.pool);
    return status == ODDSFIT_BAD_DATA ? ODDSFIT_OK : status;
}
