/* The log loss, the Brier score, the confusion matrix and the calibration table, summed by decile
 * in one pass over the sorted scores. */
#include "metrics/binary_metrics.h"

#include "family/family.h"
#include "metrics/calibration.h"
#include "metrics/rank_metrics.h"

#include <float.h>
#include <math.h>

constexpr int64_t BLOCK_LENGTH = 512;
constexpr int64_t MIN_THREAD_ITEMS = 20'000;
constexpr int PARTS_PER_DECILE = 8; // so that more than 10 threads have work

/* The cells of the confusion matrix, at the index 2 * observed + predicted. */
enum { TRUE_NEGATIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE, CONFUSION_CELL_COUNT };

typedef struct {
    double loss, squared_error, expected_events, confusion[CONFUSION_CELL_COUNT];
} metric_sums;

typedef struct {
    const of_score_list *list;
    const of_kernels *kernels;
    double threshold;
} summation_context;

/* Returns log(p / q) for the probabilities p and q = 1 - p at `eta`, even after underflow. */
static double convert_eta_to_logit(const of_link *link, double eta, double p, double q)
{
    if (fmin(p, q) > DBL_MIN || isinf(eta)) return log(p / q);
    const of_link_values values = of_evaluate_link(link, eta);
    return values.log_probability - values.log_complement;
}

/* Writes the probabilities of the non-event and of the event, BLOCK_LENGTH apart, and replaces the
 * scores by their logits. */
static void convert_scores(const summation_context *context, of_scored_outcome *items,
                           int64_t count, double *probabilities)
{
    const of_link *link = context->list->link;
    double *q = probabilities, *p = probabilities + BLOCK_LENGTH;
    if (!link) {
        for (int64_t i = 0; i < count; i++) {
            p[i] = items[i].score, q[i] = 1 - p[i];
            items[i].score = log(p[i] / q[i]);
        }
        return;
    }
    const of_family family = of_make_binomial_family(link);
    double eta[BLOCK_LENGTH] = {};
    for (int64_t i = 0; i < count; i++) eta[i] = items[i].score;
    of_predict_block(&family, context->kernels, (of_vectors){eta, 1, BLOCK_LENGTH}, count,
                     probabilities);
    if (of_has_capability(&family, OF_ODDS_RATIOS)) return; // eta is the logit already
    for (int64_t i = 0; i < count; i++)
        items[i].score = convert_eta_to_logit(link, eta[i], p[i], q[i]);
}

static void add_sums(metric_sums *sums, const metric_sums *addend)
{
    sums->loss += addend->loss, sums->squared_error += addend->squared_error;
    sums->expected_events += addend->expected_events;
    for (int k = 0; k < CONFUSION_CELL_COUNT; k++) sums->confusion[k] += addend->confusion[k];
}

/* Where the probability of the observed outcome underflows, its logarithm equals its logit. */
static void add_block(const summation_context *context, of_scored_outcome *items, int64_t count,
                      metric_sums *sums)
{
    double probabilities[2 * BLOCK_LENGTH];
    const double *event_probabilities = probabilities + BLOCK_LENGTH;
    metric_sums block = {};
    convert_scores(context, items, count, probabilities);
    for (int64_t i = 0; i < count; i++) {
        const int is_event = items[i].weight > 0;
        const double weight = fabs(items[i].weight),
                     likelihood = probabilities[is_event * BLOCK_LENGTH + i],
                     residual = probabilities[!is_event * BLOCK_LENGTH + i];
        block.loss += weight * (likelihood > DBL_MIN ? -log(likelihood) : fabs(items[i].score));
        block.squared_error += weight * residual * residual;
        block.expected_events += weight * event_probabilities[i];
        block.confusion[2 * is_event + (event_probabilities[i] >= context->threshold)] += weight;
    }
    add_sums(sums, &block);
}

static void sum_deciles(const summation_context *context, const int64_t ends[OF_DECILE_COUNT],
                        const of_task *task, metric_sums deciles[OF_DECILE_COUNT])
{
    const of_score_list *list = context->list;
    const int part_count = list->count < MIN_THREAD_ITEMS ? 1 : PARTS_PER_DECILE;
    metric_sums parts[OF_DECILE_COUNT * PARTS_PER_DECILE];
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(of_get_team_size(of_count_task_parts(task, list->count, MIN_THREAD_ITEMS)))
    for (int k = 0; k < OF_DECILE_COUNT * part_count; k++) {
        const int decile = k / part_count;
        const int64_t start = decile ? ends[decile - 1] : 0;
        const of_range range = of_get_range(ends[decile] - start, k % part_count, part_count);
        parts[k] = (metric_sums){};
        for (int64_t first = range.first; first < range.end; first += BLOCK_LENGTH)
            add_block(context, list->items + start + first, of_min(BLOCK_LENGTH, range.end - first),
                      &parts[k]);
    }
    for (int k = 0; k < OF_DECILE_COUNT * part_count; k++)
        add_sums(&deciles[k / part_count], &parts[k]);
}

/* `out` refers to `confusion` and `groups` afterwards. Empty deciles are skipped. */
static void merge_deciles(const metric_sums deciles[OF_DECILE_COUNT], double *confusion,
                          oddsfit_risk_group *groups, oddsfit_metrics *out)
{
    metric_sums total = {};
    for (int k = 0; k < OF_DECILE_COUNT; k++) {
        const double *cells = deciles[k].confusion;
        const double events = cells[FALSE_NEGATIVE] + cells[TRUE_POSITIVE],
                     n = events + cells[TRUE_NEGATIVE] + cells[FALSE_POSITIVE];
        if (n > 0)
            groups[out->n_groups++] = (oddsfit_risk_group){n, events, deciles[k].expected_events};
        out->n += n;
        add_sums(&total, &deciles[k]);
    }
    for (int k = 0; k < CONFUSION_CELL_COUNT; k++) confusion[k] = total.confusion[k];
    const double true_positives = confusion[TRUE_POSITIVE],
                 true_negatives = confusion[TRUE_NEGATIVE];
    out->confusion = confusion, out->groups = groups;
    out->figures.log_loss = total.loss / out->n;
    out->figures.brier = total.squared_error / out->n;
    out->figures.accuracy = (true_negatives + true_positives) / out->n;
    out->sensitivity = true_positives / (confusion[FALSE_NEGATIVE] + true_positives);
    out->specificity = true_negatives / (true_negatives + confusion[FALSE_POSITIVE]);
    out->precision = true_positives / (confusion[FALSE_POSITIVE] + true_positives);
}

oddsfit_status of_compute_binary_metrics(of_score_list list, const of_metric_settings *settings,
                                         const of_task *task, of_pool *pool, oddsfit_metrics *out)
{
    summation_context context = {.list = &list, .threshold = settings->threshold};
    int64_t decile_ends[OF_DECILE_COUNT];
    metric_sums deciles[OF_DECILE_COUNT] = {};
    out->threshold = settings->threshold, out->level = settings->confidence_level;
    OF_TRY(of_choose_kernels(&context.kernels, task->error));
    OF_TRY(of_sort_by_score(list.items, list.count, task));
    of_compute_rank_metrics(list.items, list.count, settings, task, pool, decile_ends, out);
    double *confusion = OF_NEW(pool, double, CONFUSION_CELL_COUNT);
    oddsfit_risk_group *groups = OF_NEW(pool, oddsfit_risk_group, OF_DECILE_COUNT);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    sum_deciles(&context, decile_ends, task, deciles);
    merge_deciles(deciles, confusion, groups, out);
    return of_fit_calibration(list.items, list.count, task, &out->figures);
}
