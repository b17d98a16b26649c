/* The ROC curve and its summaries, from sorted scores.
 *
 * An observation's placement value is the fraction of the other class that it is ranked wrongly
 * against, with ties counted as halves. The mean placement value of either class is 1 - AUC, and
 * DeLong's variance of the AUC is the sum of the variances of those two means. */
#include "metrics/rank_metrics.h"

#include "base/distributions.h"

#include <math.h>

constexpr int ROC_STEPS = 100; // per unit of the curve's L1 length, which is 2
constexpr int MAX_ROC_POINTS = 4 * ROC_STEPS + 4;
constexpr int64_t CHUNK_LENGTH = 1024;
constexpr int64_t MIN_THREAD_ITEMS = 20'000;

/* Sums over the items of one class. */
typedef struct {
    double weight, item_count, squared_weight;
} class_totals;

typedef struct {
    class_totals events, non_events;
} outcome_totals;

/* The weighted sums of the placement values and of their squares. A variance uses a frequency
 * weight itself, and the square of a sampling weight. */
typedef struct {
    double first, second;
} placement_moments;

typedef struct {
    placement_moments event_moments, non_event_moments;
    double placement_sum, precision_sum; // over the events, with their weights
    double ks;
} curve_sums;

/* Consecutive items, which split no run of tied scores. The chunks do not depend on the thread
 * count, and so neither do the results. */
typedef struct {
    of_range items;
    outcome_totals totals;
    bool has_fractional_weights;
    double events_above, non_events_above; // the weights of the chunks with higher scores
    curve_sums sums;
} score_chunk;

typedef struct {
    const of_scored_outcome *items;
    int64_t item_count, chunk_count;
    score_chunk *chunks;
    outcome_totals totals;
    bool has_sampling_weights;
} ranked_list;

static inline void add_item_weight(outcome_totals *totals, of_scored_outcome item)
{
    const double event = item.weight > 0 ? item.weight : 0, non_event = event - item.weight;
    totals->events.weight += event, totals->events.squared_weight += event * event;
    totals->non_events.weight += non_event;
    totals->non_events.squared_weight += non_event * non_event;
}

static void add_class_totals(class_totals *sum, class_totals addend)
{
    sum->weight += addend.weight, sum->item_count += addend.item_count;
    sum->squared_weight += addend.squared_weight;
}

static double get_total_weight(outcome_totals totals)
{
    return totals.events.weight + totals.non_events.weight;
}

/* Adds the items of `tied`, which all have the value `placement`. */
static inline void add_placement(placement_moments *moments, class_totals tied,
                                 bool has_sampling_weights, double placement)
{
    const double term = (has_sampling_weights ? tied.squared_weight : tied.weight) * placement;
    moments->first += term, moments->second += term * placement;
}

static void add_moments(placement_moments *sum, placement_moments addend)
{
    sum->first += addend.first, sum->second += addend.second;
}

/* Returns the variance of one class's mean placement value `mean`, or NaN for one observation. */
static double compute_mean_variance(placement_moments moments, class_totals totals,
                                    bool has_sampling_weights, double mean)
{
    const double n = has_sampling_weights ? totals.item_count : totals.weight;
    const double sum_of_squares =
        moments.second - 2 * mean * moments.first +
        mean * mean * (has_sampling_weights ? totals.squared_weight : totals.weight);
    return n > 1 ? fmax(0, sum_of_squares) / (totals.weight * totals.weight) * n / (n - 1) : NAN;
}

static void split_into_chunks(ranked_list *list)
{
    for (int64_t first = 0, end = 0; first < list->item_count; first = end) {
        end = of_min(list->item_count, first + CHUNK_LENGTH);
        while (end < list->item_count && list->items[end].score == list->items[end - 1].score)
            end++;
        list->chunks[list->chunk_count++].items = (of_range){first, end};
    }
}

/* Fractional weights are not counts of observations, so the variance treats them as sampling
 * weights. The tolerance is that of the counts in cbind(). */
static bool has_fractional_weights(const of_scored_outcome *items, of_range range)
{
    constexpr double COUNT_TOLERANCE = 1e-3;
    for (int64_t i = range.first; i < range.end; i++) {
        const double weight = fabs(items[i].weight);
        if (weight != 1 && fabs(weight - rint(weight)) > COUNT_TOLERANCE) return true;
    }
    return false;
}

/* An of_range_fn that sets the totals of each chunk in the range `chunks`. */
static of_range_sums sum_chunk_weights(const void *context, of_range chunks)
{
    const ranked_list *list = context;
    for (int64_t k = chunks.first; k < chunks.end; k++) {
        score_chunk *chunk = &list->chunks[k];
        outcome_totals totals = {};
        int64_t event_count = 0;
        for (int64_t i = chunk->items.first; i < chunk->items.end; i++)
            add_item_weight(&totals, list->items[i]), event_count += list->items[i].weight > 0;
        totals.events.item_count = (double)event_count;
        totals.non_events.item_count =
            (double)(chunk->items.end - chunk->items.first - event_count);
        chunk->totals = totals;
        chunk->has_fractional_weights = has_fractional_weights(list->items, chunk->items);
    }
    return (of_range_sums){};
}

/* Sets the weights above each chunk, and the totals of the list. */
static void accumulate_chunk_weights(ranked_list *list)
{
    for (int64_t k = list->chunk_count - 1; k >= 0; k--) {
        score_chunk *chunk = &list->chunks[k];
        chunk->events_above = list->totals.events.weight;
        chunk->non_events_above = list->totals.non_events.weight;
        list->has_sampling_weights |= chunk->has_fractional_weights;
        add_class_totals(&list->totals.events, chunk->totals.events);
        add_class_totals(&list->totals.non_events, chunk->totals.non_events);
    }
}

/* The deciles end at R's default (type 7) quantiles, and split no ties. Weights with a mean below 1
 * cannot be counts, so they are treated as if rescaled to a mean of 1. */
static void find_decile_ends(const ranked_list *list, int64_t ends[OF_DECILE_COUNT])
{
    const double total = get_total_weight(list->totals),
                 unit = fmin(1, total / (double)list->item_count);
    const of_scored_outcome *items = list->items;
    const score_chunk *chunk = list->chunks;
    double below_chunk = 0;
    for (int k = 0; k < OF_DECILE_COUNT - 1; k++) {
        const double rank = (total - unit) * (double)(k + 1) / OF_DECILE_COUNT + 1e-6 * unit;
        while (chunk + 1 < list->chunks + list->chunk_count &&
               below_chunk + get_total_weight(chunk->totals) <= rank)
            below_chunk += get_total_weight(chunk++->totals);
        int64_t i = chunk->items.first;
        for (double below = below_chunk;
             i < chunk->items.end && (below <= rank || items[i].score == items[i - 1].score);)
            below += fabs(items[i++].weight);
        ends[k] = i;
    }
    ends[OF_DECILE_COUNT - 1] = list->item_count;
}

/* Sums the run of tied scores that ends before *end, and moves *end to the run's first item. */
static inline outcome_totals pop_tied_run(const of_scored_outcome *items, int64_t *end)
{
    outcome_totals run = {};
    do add_item_weight(&run, items[--*end]);
    while (*end > 0 && items[*end - 1].score == items[*end].score);
    return run;
}

/* An of_range_fn that sets the curve_sums of each chunk, from its highest score down. */
static of_range_sums sum_chunk_curves(const void *context, of_range chunks)
{
    const ranked_list *list = context;
    const double per_event = 1 / list->totals.events.weight,
                 per_non_event = 1 / list->totals.non_events.weight;
    for (int64_t k = chunks.first; k < chunks.end; k++) {
        score_chunk *chunk = &list->chunks[k];
        curve_sums sums = {};
        double events = chunk->events_above, non_events = chunk->non_events_above;
        for (int64_t end = chunk->items.end; end > chunk->items.first;) {
            const outcome_totals run = pop_tied_run(list->items, &end);
            const double placement = (non_events + run.non_events.weight / 2) * per_non_event;
            sums.placement_sum += run.events.weight * placement;
            add_placement(&sums.event_moments, run.events, list->has_sampling_weights, placement);
            add_placement(&sums.non_event_moments, run.non_events, list->has_sampling_weights,
                          1 - (events + run.events.weight / 2) * per_event);
            events += run.events.weight, non_events += run.non_events.weight;
            sums.precision_sum += run.events.weight * events / (events + non_events);
            const double difference = fabs(events * per_event - non_events * per_non_event);
            sums.ks = difference > sums.ks ? difference : sums.ks;
        }
        chunk->sums = sums;
    }
    return (of_range_sums){};
}

/* Sets the Wald interval of the AUC, clamped to [0, 1]. A NaN `variance` gives NaN bounds. */
static void set_auc_interval(double variance, double confidence_level, oddsfit_metrics *out)
{
    const double auc = out->figures.auc;
    out->auc_std_error = sqrt(variance);
    const double half_width = of_get_normal_critical_value(confidence_level) * out->auc_std_error;
    out->auc_low = auc < half_width ? 0 : auc - half_width;
    out->auc_high = auc + half_width > 1 ? 1 : auc + half_width;
}

/* Combines the chunks' sums into the AUC with DeLong's interval, the Gini coefficient, KS and
 * average precision. */
static void merge_chunk_curves(const ranked_list *list, double confidence_level,
                               oddsfit_metrics *out)
{
    curve_sums sums = {};
    for (int64_t k = 0; k < list->chunk_count; k++) {
        const curve_sums *addend = &list->chunks[k].sums;
        add_moments(&sums.event_moments, addend->event_moments);
        add_moments(&sums.non_event_moments, addend->non_event_moments);
        sums.placement_sum += addend->placement_sum, sums.precision_sum += addend->precision_sum;
        sums.ks = fmax(sums.ks, addend->ks);
    }
    const double per_event = 1 / list->totals.events.weight,
                 mean_placement = sums.placement_sum * per_event;
    out->figures.auc = 1 - mean_placement, out->figures.gini = 1 - 2 * mean_placement;
    out->figures.ks = sums.ks, out->figures.average_precision = sums.precision_sum * per_event;
    const double variance = compute_mean_variance(sums.event_moments, list->totals.events,
                                                  list->has_sampling_weights, mean_placement) +
                            compute_mean_variance(sums.non_event_moments, list->totals.non_events,
                                                  list->has_sampling_weights, mean_placement);
    set_auc_interval(variance, confidence_level, out);
}

/* Returns the L1 length of the ROC curve from the origin to `point`. */
static double get_path_length(oddsfit_roc_point point)
{
    return point.false_positive_rate + point.true_positive_rate;
}

static double clamp_rate(double rate, double previous)
{
    return rate < previous ? previous : rate > 1 ? 1 : rate;
}

/* Rounding in the chunks' totals must not make a rate decrease or exceed 1. */
static oddsfit_roc_point *append_point(oddsfit_roc_point *last, oddsfit_roc_point point)
{
    last[1] = (oddsfit_roc_point){clamp_rate(point.false_positive_rate, last->false_positive_rate),
                                  clamp_rate(point.true_positive_rate, last->true_positive_rate)};
    return last + 1;
}

/* Thins the ROC curve: whenever it has advanced by 1 / ROC_STEPS, both ends of the current segment
 * are stored. A chunk that ends before the next step stores nothing, so its items are not read. */
static void trace_roc_curve(const ranked_list *list, oddsfit_roc_point *points,
                            oddsfit_metrics *out)
{
    const double per_event = 1 / list->totals.events.weight,
                 per_non_event = 1 / list->totals.non_events.weight;
    oddsfit_roc_point current = {}, *last = points;
    for (int64_t k = list->chunk_count - 1; k >= 0; k--) {
        const score_chunk *chunk = &list->chunks[k];
        double events = chunk->events_above, non_events = chunk->non_events_above;
        const oddsfit_roc_point chunk_end = {(non_events + chunk->totals.non_events.weight) *
                                                 per_non_event,
                                             (events + chunk->totals.events.weight) * per_event};
        if (get_path_length(chunk_end) - get_path_length(*last) < 1.0 / ROC_STEPS) {
            current = chunk_end;
            continue;
        }
        for (int64_t end = chunk->items.end; end > chunk->items.first;) {
            const outcome_totals run = pop_tied_run(list->items, &end);
            events += run.events.weight, non_events += run.non_events.weight;
            const oddsfit_roc_point next = {non_events * per_non_event, events * per_event};
            if (get_path_length(next) - get_path_length(*last) >= 1.0 / ROC_STEPS) {
                if (get_path_length(current) > get_path_length(*last))
                    last = append_point(last, current);
                last = append_point(last, next);
            }
            current = next;
        }
    }
    last += get_path_length(current) > get_path_length(*last);
    *last = (oddsfit_roc_point){1, 1};
    out->roc = points, out->n_roc = last - points + 1;
}

void of_compute_rank_metrics(const of_scored_outcome *items, int64_t count,
                             const of_metric_settings *settings, const of_task *task, of_pool *pool,
                             int64_t decile_ends[OF_DECILE_COUNT], oddsfit_metrics *out)
{
    ranked_list list = {.items = items,
                        .item_count = count,
                        .chunks = OF_NEW(pool, score_chunk, count / CHUNK_LENGTH + 1),
                        .has_sampling_weights = settings->has_sampling_weights};
    oddsfit_roc_point *points = OF_NEW(pool, oddsfit_roc_point, MAX_ROC_POINTS);
    if (pool->has_failed) return;
    const int part_count = of_count_task_parts(task, count, MIN_THREAD_ITEMS);
    split_into_chunks(&list);
    of_run_ranges(part_count, list.chunk_count, sum_chunk_weights, &list);
    accumulate_chunk_weights(&list);
    find_decile_ends(&list, decile_ends);
    if (isnormal(list.totals.events.weight) && isnormal(list.totals.non_events.weight)) {
        of_run_ranges(part_count, list.chunk_count, sum_chunk_curves, &list);
        merge_chunk_curves(&list, settings->confidence_level, out);
        trace_roc_curve(&list, points, out);
    }
    of_free_allocation(pool, list.chunks);
}
