/* Merges and completes the outcome totals, for every back end. */
#include "backend/totals.h"

#include <math.h>

of_totals of_create_totals(int64_t class_count, of_pool *pool)
{
    if (!class_count) return (of_totals){};
    return (of_totals){.class_weights = OF_NEW(pool, double, class_count),
                       .class_row_counts = OF_NEW(pool, double, class_count)};
}

void of_add_totals(of_totals *totals, const of_totals *part, int64_t class_count)
{
    for (int64_t k = 0; k < class_count; k++) {
        totals->class_weights[k] += part->class_weights[k];
        totals->class_row_counts[k] += part->class_row_counts[k];
    }
    totals->row_count += part->row_count;
    totals->event_row_count += part->event_row_count;
    totals->non_event_row_count += part->non_event_row_count;
    totals->frequency_sum += part->frequency_sum;
    totals->event_weight += part->event_weight;
    totals->non_event_weight += part->non_event_weight;
    totals->mean_offset += part->mean_offset;
    totals->saturated_loss += part->saturated_loss;
    totals->saturated_log_likelihood += part->saturated_log_likelihood;
    totals->fingerprint += part->fingerprint;
}

/* Sums over the classes, and takes the class with the fewest rows as the event. */
static void summarise_classes(of_totals *totals, int64_t class_count)
{
    totals->event_row_count = INT64_MAX;
    for (int64_t k = 0; k < class_count; k++) {
        const int64_t row_count = (int64_t)totals->class_row_counts[k];
        totals->row_count += row_count;
        totals->frequency_sum += totals->class_weights[k];
        if (row_count >= totals->event_row_count) continue;
        totals->event_row_count = row_count;
        totals->event_weight = totals->class_weights[k];
    }
    totals->non_event_row_count = totals->row_count - totals->event_row_count;
    totals->non_event_weight = totals->frequency_sum - totals->event_weight;
}

oddsfit_status of_finish_totals(of_totals *totals, int64_t class_count, oddsfit_error *error)
{
    if (class_count > 0) summarise_classes(totals, class_count);
    if (totals->row_count > 0)
        totals->mean_offset /= totals->event_weight + totals->non_event_weight;
    if (isfinite(totals->frequency_sum + totals->event_weight + totals->non_event_weight))
        return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "the weights or counts are too large to add up; divide them by a constant");
}
