/* The sums over the outcomes that do not depend on the coefficients. */
#ifndef OF_BACKEND_TOTALS_H
#define OF_BACKEND_TOTALS_H

#include "base/base.h"

/* With several classes, the class with the fewest rows counts as the event. */
typedef struct {
    int64_t row_count;                            /* of the rows with positive weight */
    int64_t event_row_count, non_event_row_count; /* of the rows that have such an outcome */
    double frequency_sum;                         /* of the rows' weights; NaN if any is invalid */
    double event_weight, non_event_weight;        /* the sums of weight * count */
    double mean_offset;
    double *class_weights, *class_row_counts; /* for each class; nullptr for a binomial response */
    double saturated_loss;                    /* of the model that fits each row exactly */
    double saturated_log_likelihood;          /* the same model's, with binomial coefficients */
    uint64_t fingerprint; /* a hash of the outcomes and weights, if the settings ask for it */
} of_totals;

/* Returns totals of zero. Check pool->has_failed. */
of_totals of_create_totals(int64_t class_count, of_pool *pool);

/* Adds the sums of other rows, `part`, to `totals`. Neither has been finished yet. */
void of_add_totals(of_totals *totals, const of_totals *part, int64_t class_count);

/* Completes the fields that are not plain sums: the mean offset and, if class_count > 0, those
 * derived from the classes. Fails with ODDSFIT_BAD_DATA if the weights are not finite. */
[[nodiscard]] oddsfit_status of_finish_totals(of_totals *totals, int64_t class_count,
                                              oddsfit_error *error);

/* Returns the deviance of a fit with this loss; rounding cannot make it negative. */
static inline double of_compute_deviance(const of_totals *totals, double loss)
{
    return loss > totals->saturated_loss ? 2 * (loss - totals->saturated_loss) : 0;
}

#endif
