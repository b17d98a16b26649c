/* Evaluation on a file or an Arrow stream. */
#ifndef OF_METRICS_EVALUATE_STREAM_H
#define OF_METRICS_EVALUATE_STREAM_H

#include "io/file_formats.h"
#include "metrics/settings.h"

typedef struct {
    of_reader_settings reader;
    of_metric_settings metrics;
    const char *weight_column; // if null, that of the model, provided that the data has it
} of_evaluation_settings;

/* Computes the metrics of `model` on the rows at `location`. `pool` owns the arrays of `out`. */
[[nodiscard]] oddsfit_status of_evaluate_input(const oddsfit_model *model,
                                               of_input_location location,
                                               const of_evaluation_settings *settings,
                                               const of_task *task, of_pool *pool,
                                               oddsfit_metrics *out);

/* Sets is_used[k] to whether of_evaluate_input would read the column names[k]. */
[[nodiscard]] oddsfit_status of_mark_evaluation_columns(const oddsfit_model *model,
                                                        const of_evaluation_settings *settings,
                                                        const of_task *task,
                                                        const char *const *names, int64_t count,
                                                        bool *is_used);

#endif
