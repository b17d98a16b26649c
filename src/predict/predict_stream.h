/* Prediction for a file or an Arrow stream, in batches of rows and in constant memory. */
#ifndef OF_PREDICT_PREDICT_STREAM_H
#define OF_PREDICT_PREDICT_STREAM_H

#include "io/file_formats.h"
#include "predict/predict_source.h"

/* The predictions for consecutive input rows. In both arrays a row has
 * of_count_prediction_columns values, which are NaN if the row has no prediction. In
 * `linear_predictor`, any contributions follow them. */
typedef struct {
    const of_task *task;
    of_pool *pool;     // freed before the next batch
    int64_t row_count; // 0 in the last batch, and only there
    const double *probability, *linear_predictor;
    int64_t row_stride;
    const char *const *passthrough_cells; // for each row, a cell of each passthrough column
} of_prediction_batch;

typedef struct {
    oddsfit_status (*consume_batch)(const of_prediction_batch *batch, void *context);
    void *context;
} of_batch_consumer;

/* Returns `requested`, with the settings that `model` was fitted with as the defaults. */
of_reader_settings of_get_model_reader_settings(const oddsfit_model *model,
                                                const of_reader_settings *requested);

/* Passes the predictions for the open `stream` to `consumer`, and adds to `counts`. */
[[nodiscard]] oddsfit_status of_predict_open_stream(const oddsfit_model *model, of_stream *stream,
                                                    const of_prediction_settings *settings,
                                                    const of_task *task, of_batch_consumer consumer,
                                                    oddsfit_prediction_counts *counts);

/* Checks `settings` against `model`, opens `location`, and passes its predictions to `consumer`.
 * It sets *counts even on failure, unless `counts` is null. */
[[nodiscard]] oddsfit_status of_predict_input(const oddsfit_model *model,
                                              of_input_location location,
                                              const of_reader_settings *reader_settings,
                                              const of_prediction_settings *settings,
                                              const of_task *task, of_batch_consumer consumer,
                                              oddsfit_prediction_counts *counts);

/* Sets is_used[k] to whether prediction would read the column names[k]. */
[[nodiscard]] oddsfit_status of_mark_prediction_columns(const oddsfit_model *model,
                                                        const char *const *names, int64_t count,
                                                        bool *is_used, oddsfit_error *error);

#endif
