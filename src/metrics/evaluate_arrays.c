/* Evaluates a model on a matrix, or evaluates probabilities that any other model predicted. */
#include "metrics/evaluate_arrays.h"

#include "design/arrays.h"
#include "metrics/accumulator.h"
#include "predict/predict_arrays.h"

#include <inttypes.h>
#include <math.h>

constexpr double PROBABILITY_SUM_TOLERANCE = 1e-3; // they may have been rounded, or be float32
constexpr int64_t MIN_THREAD_ROWS = 20'000;

static bool is_distribution(const double *p, int64_t column_count)
{
    double sum = 0;
    for (int64_t j = 0; j < column_count; j++) sum += p[j] >= 0 && p[j] <= 1 ? p[j] : NAN;
    return column_count == 1 ? !isnan(sum) : fabs(sum - 1) <= PROBABILITY_SUM_TOLERANCE;
}

/* Returns the float64 matrix `x` in contiguous row-major order, which may need a copy in `pool`. */
static const double *get_row_major_values(const oddsfit_matrix *x, of_pool *pool)
{
    if (!x->column_values && x->row_stride == x->columns &&
        (x->columns == 1 || x->column_stride == 1))
        return x->values;
    double *copy = OF_NEW(pool, double, (x->rows * x->columns));
    for (int64_t j = 0; copy && j < x->columns; j++) {
        const double *column = x->column_values ? x->column_values[j]
                                                : (const double *)x->values + j * x->column_stride;
        for (int64_t i = 0; i < x->rows; i++) copy[i * x->columns + j] = column[i * x->row_stride];
    }
    return copy;
}

static oddsfit_status check_probabilities(const double *probabilities, int64_t row_count,
                                          int64_t column_count, const of_task *task)
{
    int64_t first_invalid = row_count;
#pragma omp parallel for reduction(min : first_invalid)                                            \
    num_threads(of_get_team_size(of_count_task_parts(task, row_count, MIN_THREAD_ROWS)))
    for (int64_t i = 0; i < row_count; i++)
        if (!is_distribution(probabilities + i * column_count, column_count))
            first_invalid = of_min(first_invalid, i);
    if (first_invalid == row_count) return ODDSFIT_OK;
    return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                   "the predictions of row %" PRId64 " are not probabilities; each must be "
                   "from 0 to 1, and those of several classes must sum to 1",
                   first_invalid);
}

static oddsfit_status evaluate_probabilities(const oddsfit_arrays *data,
                                             of_metrics_accumulator *accumulator, of_pool *pool,
                                             oddsfit_metrics *out)
{
    const of_task *task = accumulator->task;
    const oddsfit_matrix *x = &data->x;
    if (x->type != ODDSFIT_FLOAT64 || x->columns != of_max(1, accumulator->class_count))
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "predictions must be float64, in one column or in one for each class");
    of_source source;
    OF_TRY(of_make_array_source(data, task, &accumulator->pool, &source));
    OF_TRY(of_check_outcomes(data, task));
    oddsfit_summary summary = {};
    of_name_array_classes(data, &accumulator->pool, &summary);
    const double *probabilities = get_row_major_values(x, &accumulator->pool);
    if (accumulator->pool.has_failed) return of_fail_no_memory(task->error);
    OF_TRY(check_probabilities(probabilities, x->rows, x->columns, task));
    OF_TRY(of_accumulate_probabilities(accumulator, &source, probabilities));
    return of_finalize_metrics(accumulator, &summary, pool, out);
}

static oddsfit_status evaluate_model(const oddsfit_model *model, oddsfit_arrays data,
                                     of_metrics_accumulator *accumulator, of_pool *pool,
                                     oddsfit_metrics *out)
{
    const of_task *task = accumulator->task;
    data.no_intercept = !model->terms.has_intercept;
    of_source source;
    OF_TRY(of_check_prediction_matrix(model, &data.x, data.offset, task->error));
    OF_TRY(of_make_array_source(&data, task, &accumulator->pool, &source));
    OF_TRY(of_check_outcomes(&data, task));
    const oddsfit_status status = of_accumulate_model_predictions(accumulator, model, &source);
    if (status == ODDSFIT_BAD_DATA) OF_TRY(of_find_invalid_covariate(&source, task->error));
    OF_TRY(status);
    return of_finalize_metrics(accumulator, &model->summary, pool, out);
}

oddsfit_status of_evaluate_arrays(const oddsfit_model *model, const oddsfit_arrays *data,
                                  const of_metric_settings *settings, const of_task *task,
                                  of_pool *pool, oddsfit_metrics *out)
{
    of_metrics_accumulator accumulator = {
        .task = task, .settings = *settings, .class_count = data->labels ? data->n_labels : 0};
    if (model && model->summary.n_labels != accumulator.class_count)
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "the outcomes are not of the model's kind: a binary model needs y or "
                       "classes, and a multinomial one needs labels with its own n_labels");
    OF_TRY(of_check_threshold(&accumulator));
    const oddsfit_status status = model ? evaluate_model(model, *data, &accumulator, pool, out)
                                        : evaluate_probabilities(data, &accumulator, pool, out);
    out->weights = data->weights ? "weights" : nullptr;
    of_free_pool(&accumulator.pool);
    return status;
}
