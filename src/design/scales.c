/* Learns the parameters of scale() by the corrected two-pass algorithm, and restores saved ones. */
#include "design/scales.h"

#include "design/evaluate.h"
#include "table/reduction.h"

#include <math.h>

/* If the correction cancels all but this fraction of the sum of squares, the rest is rounding. */
constexpr double MIN_CORRECTED_FRACTION = 1e-8;

typedef struct {
    of_variable *variable;
    const of_table *table;
    const of_expr *weights;
    of_pool *pool;
    int64_t capacity; /* of variable->scales */
} scale_learner;

/* Sets sums[k] to the weighted sum of (x - centre)^k over the rows of all shards. */
static oddsfit_status sum_moments(const scale_learner *learner, const of_expr *expr, double centre,
                                  double sums[3])
{
    double scratch[2][OF_CHUNK_ROWS];
    sums[0] = sums[1] = sums[2] = 0;
    for (of_table_chunk chunk = {.table = learner->table}; of_advance_chunk(&chunk);) {
        const double *values = of_evaluate_chunk(expr, &chunk, scratch[0]);
        const double *weights =
            learner->weights ? of_evaluate_chunk(learner->weights, &chunk, scratch[1]) : nullptr;
        double total = 0, first = 0, second = 0;
        for (int64_t i = 0; i < chunk.row_count; i++) {
            const double weight = weights ? weights[i] : 1, x = values[i] - centre;
            total += weight, first += weight * x, second += weight * x * x;
        }
        sums[0] += total, sums[1] += first, sums[2] += second;
    }
    return of_all_reduce_sums(learner->table, sums, 3);
}

/* Learns the mean and standard deviation of a scale() node, by the corrected two-pass algorithm. */
static oddsfit_status learn_scale(of_expr *node, void *context)
{
    scale_learner *learner = context;
    of_variable *variable = learner->variable;
    oddsfit_error *error = learner->table->task->error;
    if (node->operation != OF_SCALE) return ODDSFIT_OK;
    OF_TRY(of_check_finite_expression(node->left, learner->table));
    double sums[3];
    OF_TRY(sum_moments(learner, node->left, 0, sums));
    const double approximate_mean = sums[1] / sums[0];
    OF_TRY(sum_moments(learner, node->left, approximate_mean, sums));
    const double correction = sums[1] / sums[0], squares = sums[2] - correction * sums[1];
    node->mean = approximate_mean + correction;
    node->standard_deviation = sqrt(squares / (sums[0] - 1));
    if (!isnormal(node->standard_deviation) || squares < MIN_CORRECTED_FRACTION * sums[2])
        return OF_FAIL(error, ODDSFIT_BAD_DATA, "%.200s has no standard deviation to divide by: %s",
                       variable->text,
                       sums[0] > 1 ? "its values do not vary in the rows used; remove the term"
                                   : "n is 1 or less; frequency weights must count rows");
    variable->scales = of_grow_array(learner->pool, variable->scales, &learner->capacity,
                                     2 * (variable->scale_count + 1), sizeof(double));
    if (learner->pool->has_failed) return of_fail_no_memory(error);
    variable->scales[2 * variable->scale_count] = node->mean;
    variable->scales[2 * variable->scale_count++ + 1] = node->standard_deviation;
    return ODDSFIT_OK;
}

oddsfit_status of_learn_scales(of_variable *variable, const of_table *table, const of_expr *weights,
                               of_pool *pool)
{
    scale_learner learner = {
        .variable = variable, .table = table, .weights = weights, .pool = pool};
    return of_walk_expression(variable->expr, learn_scale, &learner);
}

typedef struct {
    const double *next;
    int64_t remaining_count;
} scale_cursor;

static oddsfit_status restore_scale(of_expr *node, void *context)
{
    scale_cursor *cursor = context;
    if (node->operation != OF_SCALE) return ODDSFIT_OK;
    if (cursor->remaining_count-- == 0) return ODDSFIT_BAD_DATA;
    node->mean = *cursor->next++;
    node->standard_deviation = *cursor->next++;
    return ODDSFIT_OK;
}

bool of_restore_scales(const of_variable *variable)
{
    scale_cursor cursor = {variable->scales, variable->scale_count};
    return of_walk_expression(variable->expr, restore_scale, &cursor) == ODDSFIT_OK &&
           cursor.remaining_count == 0;
}
