/* One matrix product gives the linear predictors of a batch of points. Each point's metric is then
 * a job for one thread. */
#include "metrics/path_metrics.h"

#include "design/arrays.h"
#include "metrics/score_sort.h"
#include "predict/predict_arrays.h"

#include <math.h>

constexpr int64_t MAX_BATCH_VALUES = 1 << 22; // of eta, unless a single point has more
constexpr int64_t MIN_CONCURRENT_VALUES = 20'000;
constexpr int64_t BLOCK_LENGTH = 256;

typedef struct {
    const of_path_metric_settings *settings;
    of_family family;
    const of_kernels *kernels;
    int64_t row_count, eta_count;
    int32_t *classes; // observed, for each row
    double *weights;
    double total_weight;

    /* The current batch. Row i of point k starts at eta[i * row_stride + k * eta_count]. */
    const double *eta;
    int64_t row_stride;
    double *values;
} path_context;

static oddsfit_status read_outcomes(path_context *context, const oddsfit_arrays *data,
                                    const of_task *task, of_pool *pool)
{
    context->classes = OF_NEW(pool, int32_t, context->row_count);
    context->weights = OF_NEW(pool, double, context->row_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t i = 0; i < context->row_count; i++) {
        context->classes[i] = data->labels    ? data->labels[i]
                              : data->classes ? data->classes[i]
                                              : (int32_t)data->y[i];
        context->total_weight += context->weights[i] = data->weights ? data->weights[i] : 1;
    }
    return ODDSFIT_OK;
}

/* The predicted class comes from eta, which distinguishes probabilities that round to equal values.
 * Ties go to the earlier class. */
static double compute_accuracy(const path_context *context, const double *eta)
{
    const double event_threshold = of_apply_link(context->family.link, 1, 1);
    double correct_weight = 0;
    for (int64_t i = 0; i < context->row_count; i++, eta += context->row_stride) {
        int64_t predicted_class = context->eta_count == 1 && *eta > event_threshold;
        for (int64_t k = 1; k < context->eta_count; k++)
            if (eta[k] > eta[predicted_class]) predicted_class = k;
        correct_weight += context->weights[i] * (predicted_class == context->classes[i]);
    }
    return correct_weight / context->total_weight;
}

/* In these two, `p` has a vector of BLOCK_LENGTH probabilities for each class. */
static double sum_log_loss(const path_context *context, const double *p, of_range rows)
{
    const double min = context->settings->min_probability, max = 1 - min;
    double sum = 0;
    for (int64_t i = rows.first; i < rows.end; i++, p++) {
        const double likelihood = p[context->classes[i] * BLOCK_LENGTH];
        if (context->weights[i] > 0)
            sum -= context->weights[i] *
                   log(likelihood < min ? min : (likelihood > max ? max : likelihood));
    }
    return sum;
}

/* A binary model's Brier score has only the event's term; a multinomial one has every class's. */
static double sum_squared_errors(const path_context *context, const double *p, of_range rows)
{
    const int64_t class_count = context->family.class_count;
    double sum = 0;
    for (int64_t k = class_count - context->eta_count; k < class_count; k++) {
        for (int64_t i = rows.first; i < rows.end; i++) {
            const double residual =
                p[k * BLOCK_LENGTH + i - rows.first] - (context->classes[i] == k);
            sum += context->weights[i] * residual * residual;
        }
    }
    return sum;
}

/* Sets *out to the log loss or the Brier score. */
static oddsfit_status compute_mean_loss(const path_context *context, const double *eta,
                                        const of_task *task, of_pool *pool, double *out)
{
    const of_vectors block_eta = {OF_NEW(pool, double, (context->eta_count * BLOCK_LENGTH)),
                                  context->eta_count, BLOCK_LENGTH};
    double *probabilities = OF_NEW(pool, double, (context->family.class_count * BLOCK_LENGTH));
    if (pool->has_failed) return of_fail_no_memory(task->error);
    double sum = 0;
    for (int64_t first = 0; first < context->row_count; first += BLOCK_LENGTH) {
        const of_range rows = {first, of_min(first + BLOCK_LENGTH, context->row_count)};
        for (int64_t k = 0; k < block_eta.count; k++)
            for (int64_t i = first; i < rows.end; i++)
                of_get_vector(block_eta, k)[i - first] = eta[i * context->row_stride + k];
        of_predict_block(&context->family, context->kernels, block_eta, rows.end - first,
                         probabilities);
        sum += context->settings->metric == ODDSFIT_METRIC_LOG_LOSS
                   ? sum_log_loss(context, probabilities, rows)
                   : sum_squared_errors(context, probabilities, rows);
    }
    *out = sum / context->total_weight;
    return ODDSFIT_OK;
}

/* Sets *out to the Mann-Whitney statistic: the weighted fraction of pairs in which the event scores
 * higher, with ties counted as halves. Integer weights give exact sums, so equal AUCs tie. */
static oddsfit_status compute_auc(const path_context *context, const double *eta,
                                  const of_task *task, of_pool *pool, double *out)
{
    const int64_t count = context->row_count;
    of_scored_outcome *items = of_allocate_bulk(pool, count * (int64_t)sizeof *items);
    if (!items) return of_fail_no_memory(task->error);
    for (int64_t i = 0; i < count; i++)
        items[i] = (of_scored_outcome){eta[i * context->row_stride],
                                       context->weights[i] * (2 * context->classes[i] - 1)};
    OF_TRY(of_sort_by_score(items, count, task));
    double events = 0, non_events = 0, concordant_weight = 0;
    for (int64_t i = 0; i < count;) {
        double tied_events = 0, tied_non_events = 0;
        do {
            const double event_weight = items[i].weight > 0 ? items[i].weight : 0;
            tied_events += event_weight, tied_non_events += event_weight - items[i].weight;
            i++;
        } while (i < count && items[i].score == items[i - 1].score);
        concordant_weight += tied_events * (non_events + tied_non_events / 2);
        events += tied_events, non_events += tied_non_events;
    }
    *out = concordant_weight / (events * non_events);
    return ODDSFIT_OK;
}

/* An of_job_fn for point `index` of the current batch. */
static oddsfit_status evaluate_point(void *job_context, int index, of_task *task)
{
    const path_context *context = job_context;
    const double *eta = context->eta + index * context->eta_count;
    double *value = &context->values[index];
    of_pool pool = {};
    oddsfit_status status = ODDSFIT_OK;
    if (context->settings->metric == ODDSFIT_METRIC_ACCURACY)
        *value = compute_accuracy(context, eta);
    else if (context->settings->metric == ODDSFIT_METRIC_AUC)
        status = compute_auc(context, eta, task, &pool, value);
    else
        status = compute_mean_loss(context, eta, task, &pool, value);
    of_free_pool(&pool);
    return status;
}

/* Writes the `vector_count` linear predictors of each row of `x` to `eta`. */
static oddsfit_status compute_batch_eta(const double *coefficients, int64_t vector_count,
                                        const oddsfit_matrix *x, const of_link *link,
                                        const of_task *task, double *eta)
{
    const oddsfit_model model =
        of_wrap_coefficients(coefficients, link, vector_count > 1 ? vector_count : 0);
    of_pool pool = {};
    const oddsfit_status status =
        of_predict_arrays(&model, &(oddsfit_arrays){.x = *x}, &(of_prediction_settings){}, task,
                          &pool, (oddsfit_scores){.log_odds = eta});
    of_free_pool(&pool);
    return status;
}

static oddsfit_status evaluate_all_points(path_context *context, const double *points,
                                          int64_t point_count, const oddsfit_arrays *data,
                                          const of_task *task, of_pool *pool)
{
    of_source source;
    OF_TRY(of_make_array_source(data, task, pool, &source)); // checks the shape of x
    OF_TRY(of_check_outcomes(data, task));
    OF_TRY(of_choose_kernels(&context->kernels, task->error));
    OF_TRY(read_outcomes(context, data, task, pool));
    if (context->total_weight == 0 || point_count == 0 ||
        (context->settings->metric == ODDSFIT_METRIC_AUC && context->eta_count > 1))
        return ODDSFIT_OK;
    const int64_t values_per_point = context->row_count * context->eta_count;
    const int64_t batch_size = of_min(point_count, of_max(1, MAX_BATCH_VALUES / values_per_point));
    double *eta = of_allocate_bulk(pool, batch_size * values_per_point * (int64_t)sizeof(double));
    if (!eta) return of_fail_no_memory(task->error);
    context->eta = eta;
    for (int64_t first = 0; first < point_count; first += batch_size) {
        const int64_t count = of_min(batch_size, point_count - first);
        context->row_stride = count * context->eta_count;
        OF_TRY(compute_batch_eta(points + first * context->eta_count * (data->x.columns + 1),
                                 context->row_stride, &data->x, context->family.link, task, eta));
        const bool is_concurrent = count > 1 && count * values_per_point >= MIN_CONCURRENT_VALUES;
        OF_TRY(of_run_jobs(task, (int)count, is_concurrent, evaluate_point, context));
        context->values += count;
    }
    return ODDSFIT_OK;
}

oddsfit_status of_compute_path_metric(const double *points, int64_t point_count,
                                      const oddsfit_arrays *data,
                                      const of_path_metric_settings *settings, const of_task *task,
                                      double *values)
{
    const of_family family =
        of_make_family(settings->link, data->labels ? data->n_labels : 0, true);
    path_context context = {.settings = settings,
                            .family = family,
                            .row_count = data->x.rows,
                            .eta_count = of_get_parameter_layout(&family, 0).eta_count,
                            .values = values};
    for (int64_t k = 0; k < point_count; k++) values[k] = NAN;
    of_pool pool = {};
    const oddsfit_status status =
        evaluate_all_points(&context, points, point_count, data, task, &pool);
    of_free_pool(&pool);
    return status;
}
