/* Binary outcomes are stored as one list of scores. Multinomial outcomes are stored as one list for
 * each class against the rest, and their log loss, Brier score and confusion matrix are summed. */
#include "metrics/accumulator.h"

#include "base/option_citation.h"
#include "predict/predict_source.h"

#include <float.h>
#include <math.h>
#include <string.h>

constexpr int64_t MIN_THREAD_ROWS = 20'000;

/* The predictions for the rows of a source, in row-major order. */
typedef struct {
    const double *probabilities; // may be null if a binary model has `eta`
    const double *eta;           // or null
    const of_family *family;     // of `eta`
} row_predictions;

static int64_t count_score_lists(const of_metrics_accumulator *accumulator)
{
    return accumulator->class_count > OF_MAX_RANKED_CLASSES ? 0
                                                            : of_max(1, accumulator->class_count);
}

/* Doubles the capacity, or raises it to `min_capacity`. The pool records any failure. */
static void grow_score_list(of_metrics_accumulator *accumulator, of_score_list *list,
                            int64_t min_capacity)
{
    const int64_t capacity = of_max(min_capacity, 2 * list->capacity);
    of_scored_outcome *items =
        of_allocate_bulk(&accumulator->pool, capacity * (int64_t)sizeof *items);
    if (!items) return;
    static_assert(sizeof *items == 2 * sizeof(double));
    of_copy_in_parallel(accumulator->task->thread_count, 2 * list->count,
                        (const double *)list->items, (double *)items);
    of_free_allocation(&accumulator->pool, list->items);
    list->items = items, list->capacity = capacity;
}

static oddsfit_status reserve_items(of_metrics_accumulator *accumulator, int64_t extra_count)
{
    for (int64_t k = 0; k < count_score_lists(accumulator); k++) {
        of_score_list *list = &accumulator->lists[k];
        if (list->count + extra_count > list->capacity)
            grow_score_list(accumulator, list, list->count + extra_count);
    }
    if (!accumulator->confusion)
        accumulator->confusion = OF_NEW(&accumulator->pool, double,
                                        (accumulator->class_count * accumulator->class_count));
    return accumulator->pool.has_failed ? of_fail_no_memory(accumulator->task->error) : ODDSFIT_OK;
}

/* One thread's rows. It writes its items from `items` on, which has capacity for all its rows. */
typedef struct {
    of_scored_outcome *items;
    int64_t item_count, row_count;
    void *scratch;
} binary_part;

/* Appends an item for each class that has weight in a row, without branching on the outcome. */
static void add_binary_block(const of_outcome *outcome, const double *scores, binary_part *part)
{
    of_scored_outcome *next = part->items + part->item_count;
    int64_t row_count = 0;
    for (int64_t i = 0; i < outcome->row_count; i++) {
        const double events = of_get_weight(outcome, i) * outcome->successes[i],
                     non_events = of_get_weight(outcome, i) * of_get_failures(outcome, i);
        if (outcome->failures) {
            *next = (of_scored_outcome){scores[i], events}, next += events > 0;
            *next = (of_scored_outcome){scores[i], -non_events}, next += non_events > 0;
        } else { // one of the two is 0
            *next = (of_scored_outcome){scores[i], events - non_events};
            next += events + non_events > 0;
        }
        row_count += events + non_events > 0;
    }
    part->row_count += row_count;
    part->item_count = next - part->items;
}

/* Appends each row's score and weight to the ranking list, in parallel. A row of counts gives two
 * items. */
static oddsfit_status add_binary_rows(of_metrics_accumulator *accumulator,
                                      const of_source *outcomes, row_predictions predictions,
                                      of_pool *pool)
{
    const int part_count =
        of_count_task_parts(accumulator->task, outcomes->row_count, MIN_THREAD_ROWS);
    binary_part *parts = OF_NEW(pool, binary_part, part_count);
    for (int k = 0; parts && k < part_count; k++)
        parts[k].scratch = OF_NEW(pool, char, outcomes->scratch_bytes);
    if (!parts || pool->has_failed) return of_fail_no_memory(accumulator->task->error);
    of_block first_block;
    outcomes->read_block(outcomes, 0, 1, parts->scratch, &first_block);
    const int items_per_row = first_block.outcome.failures ? 2 : 1;
    OF_TRY(reserve_items(accumulator, outcomes->row_count * items_per_row));
    of_score_list *list = accumulator->lists;
    list->link = predictions.eta ? predictions.family->link : nullptr;
    const double *scores = predictions.eta ? predictions.eta : predictions.probabilities;
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int k = 0; k < part_count; k++) {
        const of_range rows = of_get_range(outcomes->row_count, k, part_count);
        parts[k].items = list->items + list->count + items_per_row * rows.first;
        of_block block;
        for (int64_t row = rows.first; row < rows.end; row += block.outcome.row_count) {
            outcomes->read_block(outcomes, row, rows.end - row, parts[k].scratch, &block);
            add_binary_block(&block.outcome, scores + row, &parts[k]);
        }
    }
    for (const binary_part *part = parts; part < parts + part_count; part++) {
        if (part->items != list->items + list->count)
            memmove(list->items + list->count, part->items,
                    (size_t)part->item_count * sizeof *part->items);
        list->count += part->item_count;
        accumulator->row_count += part->row_count;
    }
    return ODDSFIT_OK;
}

/* Returns the loss of one row with the linear predictors `eta`, from a block of that row alone.
 * `scratch` has OF_ROW_GROUP entries for each class, three times. */
static double compute_row_loss(const of_family *family, const of_kernels *kernels,
                               const double *eta, int32_t observed_class, double *scratch)
{
    if (eta[observed_class] == -INFINITY) return INFINITY;
    const int64_t length = family->class_count * OF_ROW_GROUP;
    for (int64_t k = 0; k < family->class_count; k++) scratch[k * OF_ROW_GROUP] = eta[k];
    const int32_t classes[OF_ROW_GROUP] = {observed_class};
    of_derivatives derivatives = {.residual = scratch + length,
                                  .probability = scratch + 2 * length};
    of_evaluate_block(family, kernels, &(of_outcome){.row_count = 1, .classes = classes},
                      (of_vectors){scratch, family->class_count, OF_ROW_GROUP}, &derivatives);
    return derivatives.loss;
}

static void add_multinomial_row(of_metrics_accumulator *accumulator, int64_t observed_class,
                                double weight, const double *p, double loss)
{
    int64_t predicted_class = 0;
    for (int64_t k = 0; k < accumulator->class_count; k++) {
        const double residual = p[k] - (k == observed_class);
        if (p[k] > p[predicted_class]) predicted_class = k;
        accumulator->squared_error_sum += weight * residual * residual;
        if (k < count_score_lists(accumulator))
            accumulator->lists[k].items[accumulator->lists[k].count++] =
                (of_scored_outcome){p[k], k == observed_class ? weight : -weight};
    }
    accumulator->loss_sum += weight * loss;
    accumulator->confusion[observed_class * accumulator->class_count + predicted_class] += weight;
    accumulator->row_count++;
}

/* Where the probability of the observed class underflows, the loss comes from eta. */
static oddsfit_status add_multinomial_rows(of_metrics_accumulator *accumulator,
                                           const of_source *outcomes, row_predictions predictions,
                                           of_pool *pool)
{
    const int64_t class_count = accumulator->class_count;
    const of_kernels *kernels = nullptr;
    OF_TRY(of_choose_kernels(&kernels, accumulator->task->error));
    OF_TRY(reserve_items(accumulator, outcomes->row_count));
    void *block_scratch = OF_NEW(pool, char, outcomes->scratch_bytes);
    double *loss_scratch = OF_NEW(pool, double, (3 * class_count * OF_ROW_GROUP));
    if (pool->has_failed) return of_fail_no_memory(accumulator->task->error);
    of_block block;
    for (int64_t first = 0; first < outcomes->row_count; first += block.outcome.row_count) {
        outcomes->read_block(outcomes, first, outcomes->row_count - first, block_scratch, &block);
        for (int64_t i = 0; i < block.outcome.row_count; i++) {
            const double weight = of_get_weight(&block.outcome, i);
            if (!(weight > 0)) continue;
            const int32_t observed_class = block.outcome.classes[i];
            const int64_t offset = (first + i) * class_count;
            const double *p = predictions.probabilities + offset;
            const double loss =
                p[observed_class] > DBL_MIN || !predictions.eta
                    ? -log(p[observed_class])
                    : compute_row_loss(predictions.family, kernels, predictions.eta + offset,
                                       observed_class, loss_scratch);
            add_multinomial_row(accumulator, observed_class, weight, p, loss);
        }
    }
    return ODDSFIT_OK;
}

static oddsfit_status add_predictions(of_metrics_accumulator *accumulator, const of_source *source,
                                      row_predictions predictions)
{
    if (source->row_count == 0) return ODDSFIT_OK;
    const of_source outcomes = of_make_null_source(source);
    of_pool pool = {};
    const oddsfit_status status =
        accumulator->class_count ? add_multinomial_rows(accumulator, &outcomes, predictions, &pool)
                                 : add_binary_rows(accumulator, &outcomes, predictions, &pool);
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_check_threshold(const of_metrics_accumulator *accumulator)
{
    if (!accumulator->class_count || accumulator->settings.threshold == 0.5) return ODDSFIT_OK;
    return OF_FAIL(
        accumulator->task->error, ODDSFIT_BAD_ARGUMENT,
        "a multinomial model is evaluated by its most probable class; omit " OF_CITE(threshold));
}

oddsfit_status of_accumulate_probabilities(of_metrics_accumulator *accumulator,
                                           const of_source *source, const double *probabilities)
{
    return add_predictions(accumulator, source, (row_predictions){.probabilities = probabilities});
}

static oddsfit_status predict_and_add(of_metrics_accumulator *accumulator,
                                      const oddsfit_model *model, const of_source *source,
                                      of_pool *pool)
{
    const of_task *task = accumulator->task;
    const of_prediction_settings settings = {};
    const int64_t byte_count =
        source->row_count * of_count_prediction_columns(model, &settings) * (int64_t)sizeof(double);
    const oddsfit_scores out = {
        .log_odds = of_allocate_bulk(pool, byte_count),
        .probability = accumulator->class_count ? of_allocate_bulk(pool, byte_count) : nullptr};
    if (!out.log_odds || pool->has_failed) return of_fail_no_memory(task->error);
    bool is_finite = true;
    OF_TRY(of_predict_source(model, source, &settings, task, pool, out, &is_finite));
    if (!is_finite)
        return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                       "a product of columns is infinite; correct the values");
    return add_predictions(accumulator, source,
                           (row_predictions){out.probability, out.log_odds, &model->family});
}

oddsfit_status of_accumulate_model_predictions(of_metrics_accumulator *accumulator,
                                               const oddsfit_model *model, const of_source *source)
{
    of_pool pool = {};
    const oddsfit_status status = predict_and_add(accumulator, model, source, &pool);
    of_free_pool(&pool);
    return status;
}

/* Returns metrics that are all NaN, with copies of `class_names`. */
static oddsfit_metrics make_empty_metrics(const char *const *class_names, int64_t class_count,
                                          of_pool *pool)
{
    const char **copies = OF_NEW(pool, const char *, class_count);
    for (int64_t k = 0; copies && k < class_count; k++)
        copies[k] = of_copy_string(pool, class_names[k]);
    oddsfit_metrics metrics = {.n_labels = class_count, .labels = copies};
    for (int k = 0; k < OF_METRIC_COUNT; k++) *of_get_metric_field(&metrics.figures, k) = NAN;
    metrics.threshold = metrics.sensitivity = metrics.specificity = metrics.precision = NAN;
    metrics.level = metrics.auc_std_error = metrics.auc_low = metrics.auc_high = NAN;
    return metrics;
}

/* Sets out->by_label, and sets each metric of `out` to its mean over the classes that have it. */
static oddsfit_status compute_one_against_rest_metrics(const of_metrics_accumulator *accumulator,
                                                       of_pool *pool, oddsfit_metrics *out)
{
    oddsfit_metrics *by_class = OF_NEW(pool, oddsfit_metrics, accumulator->class_count);
    if (pool->has_failed) return of_fail_no_memory(accumulator->task->error);
    for (int64_t k = 0; k < accumulator->class_count; k++) {
        by_class[k] = make_empty_metrics((const char *[]){"the rest", out->labels[k]}, 2, pool);
        OF_TRY(of_compute_binary_metrics(accumulator->lists[k], &accumulator->settings,
                                         accumulator->task, pool, &by_class[k]));
    }
    for (int metric = 0; metric < OF_METRIC_COUNT; metric++) {
        double sum = 0, count = 0;
        for (int64_t k = 0; k < accumulator->class_count; k++) {
            const double value = *of_get_metric_field(&by_class[k].figures, metric);
            if (!isnan(value)) sum += value, count++;
        }
        *of_get_metric_field(&out->figures, metric) = sum / count;
    }
    out->by_label = by_class;
    return ODDSFIT_OK;
}

static oddsfit_status compute_multinomial_metrics(const of_metrics_accumulator *accumulator,
                                                  of_pool *pool, oddsfit_metrics *out)
{
    const int64_t class_count = accumulator->class_count;
    double *confusion = OF_NEW(pool, double, (class_count * class_count)), correct_weight = 0;
    if (pool->has_failed) return of_fail_no_memory(accumulator->task->error);
    if (count_score_lists(accumulator))
        OF_TRY(compute_one_against_rest_metrics(accumulator, pool, out));
    for (int64_t k = 0; k < class_count * class_count; k++)
        out->n += confusion[k] = accumulator->confusion[k];
    for (int64_t k = 0; k < class_count; k++) correct_weight += confusion[k * class_count + k];
    out->confusion = confusion;
    out->figures.log_loss = accumulator->loss_sum / out->n;
    out->figures.brier = accumulator->squared_error_sum / out->n;
    out->figures.accuracy = correct_weight / out->n;
    return ODDSFIT_OK;
}

oddsfit_status of_finalize_metrics(of_metrics_accumulator *accumulator,
                                   const oddsfit_summary *summary, of_pool *pool,
                                   oddsfit_metrics *out)
{
    const of_task *task = accumulator->task;
    if (accumulator->row_count == 0)
        return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                       "no row can be evaluated: each needs an outcome, a prediction and a "
                       "positive weight; check the data");
    if (accumulator->class_count) {
        *out = make_empty_metrics(summary->labels, accumulator->class_count, pool);
        OF_TRY(compute_multinomial_metrics(accumulator, pool, out));
    } else {
        *out = make_empty_metrics((const char *[]){summary->other, summary->event}, 2, pool);
        OF_TRY(of_compute_binary_metrics(accumulator->lists[0], &accumulator->settings, task, pool,
                                         out));
    }
    if (accumulator->settings.has_sampling_weights) out->n = (double)accumulator->row_count;
    return pool->has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}

oddsfit_status of_compute_model_metrics(const oddsfit_model *model, const of_source *source,
                                        const of_metric_settings *settings, const of_task *task,
                                        of_pool *pool, oddsfit_metrics *out)
{
    of_metrics_accumulator accumulator = of_make_metrics_accumulator(model, settings, task);
    oddsfit_status status = of_accumulate_model_predictions(&accumulator, model, source);
    if (status == ODDSFIT_OK)
        status = of_finalize_metrics(&accumulator, &model->summary, pool ? pool : &accumulator.pool,
                                     out);
    of_free_pool(&accumulator.pool);
    return status;
}
