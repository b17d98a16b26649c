/* Spline knots are quantiles, and orthonormal polynomials come from Stieltjes' procedure. Both use
 * only summaries that shards can merge. */
#include "design/learn_basis.h"

#include "design/column_quantiles.h"
#include "table/reduction.h"

#include <inttypes.h>
#include <math.h>

/* Up to `max_count` distinct values. */
typedef struct {
    int64_t count, max_count;
    double values[OF_MAX_SPLINE_DF + 1];
} distinct_values;

/* Merging over the shards updates only `count`. */
static void serialize_distinct_values(of_serializer *serializer, void *context)
{
    distinct_values *set = context;
    of_record items[OF_MAX_SPLINE_DF + 1];
    of_records records = {.max_count = set->max_count, .count = set->count, .items = items};
    for (int64_t k = 0; k < set->count; k++)
        items[k] = (of_record){.key = (char *)&set->values[k], .key_length = sizeof(double)};
    of_serialize_records(serializer, &records);
    set->count = records.count;
}

static oddsfit_status count_distinct_values(const of_expr *expr, const of_table *table,
                                            distinct_values *set)
{
    double scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table};
         set->count < set->max_count && of_advance_chunk(&chunk);) {
        const double *values = of_evaluate_chunk(expr, &chunk, scratch);
        for (int64_t i = 0; i < chunk.row_count && set->count < set->max_count; i++) {
            int64_t k = 0;
            while (k < set->count && set->values[k] != values[i]) k++;
            if (k == set->count) set->values[set->count++] = values[i] + 0.0; /* -0 becomes 0 */
        }
    }
    return of_all_reduce(table, serialize_distinct_values, set);
}

/* As in R, the interior knots that equal the boundary knot *boundary move 1/8 of the way to the
 * next interior knot, in the direction `step`. Returns false if all of them equal it. */
static bool move_knots_off_boundary(double *boundary, int64_t interior_count, int64_t step)
{
    int64_t tie_count = 0;
    while (tie_count < interior_count && boundary[(tie_count + 1) * step] == *boundary) tie_count++;
    if (tie_count == interior_count) return interior_count == 0;
    for (int64_t k = 1; k <= tie_count; k++)
        boundary[k * step] += (boundary[(tie_count + 1) * step] - *boundary) / 8;
    return true;
}

static oddsfit_status learn_knots(of_variable *variable, const of_table *table,
                                  const of_expr *weights, of_pool *pool)
{
    const int64_t width = variable->basis.width;
    double *knots = variable->basis.knots = OF_NEW(pool, double, width + 1);
    if (!knots) return of_fail_no_memory(table->task->error);
    OF_TRY(of_compute_column_quantiles(variable->expr->left, weights, table, width, knots));
    if (move_knots_off_boundary(knots, width - 1, 1) &&
        move_knots_off_boundary(knots + width, width - 1, -1))
        return ODDSFIT_OK;
    return OF_FAIL(
        table->task->error, ODDSFIT_BAD_DATA,
        "the interior knots of %.200s equal a boundary knot, as most rows have the value "
        "%g; use poly(), or give that value a separate term",
        variable->text, knots[1]);
}

/* Sets `sums` to the weighted sums of q^2 and of (x - centre) q^2, where q is the last column of
 * `basis`, or 1 if it has none. */
static oddsfit_status sum_squares(const of_term_basis *basis, const of_expr *expr,
                                  const of_table *table, const of_expr *weights, double centre,
                                  double sums[2])
{
    double scratch[2][OF_CHUNK_ROWS], columns[OF_MAX_POLY_DEGREE][OF_CHUNK_ROWS];
    sums[0] = sums[1] = 0;
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *x = of_evaluate_chunk(expr, &chunk, scratch[0]);
        const double *w = weights ? of_evaluate_chunk(weights, &chunk, scratch[1]) : nullptr;
        if (basis->width)
            of_evaluate_term_basis(basis, false, x, chunk.row_count, *columns, OF_CHUNK_ROWS);
        double total = 0, moment = 0;
        for (int64_t i = 0; i < chunk.row_count; i++) {
            const double q = basis->width ? columns[basis->width - 1][i] : 1;
            const double square = (w ? w[i] : 1) * q * q;
            total += square, moment += square * (x[i] - centre);
        }
        sums[0] += total, sums[1] += moment;
    }
    return of_all_reduce_sums(table, sums, 2);
}

/* Stieltjes' procedure: the norm and the centre of each polynomial determine the next one. */
static oddsfit_status learn_recurrence(of_variable *variable, const of_table *table,
                                       const of_expr *weights, of_pool *pool)
{
    of_term_basis *basis = &variable->basis;
    basis->centres = OF_NEW(pool, double, basis->width + 1);
    basis->norms = OF_NEW(pool, double, basis->width + 1);
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
    double sums[2];
    of_term_basis partial_basis = *basis;
    partial_basis.width = 0;
    OF_TRY(sum_squares(&partial_basis, variable->expr->left, table, weights, 0, sums));
    const double mean = sums[1] / sums[0];
    for (int64_t degree = 0; degree <= basis->width; degree++) {
        partial_basis.width = degree;
        basis->norms[degree] = 1;
        OF_TRY(sum_squares(&partial_basis, variable->expr->left, table, weights, mean, sums));
        basis->norms[degree] = sqrt(sums[0]);
        basis->centres[degree] = mean + sums[1] / sums[0];
    }
    return ODDSFIT_OK;
}

oddsfit_status of_learn_term_basis(of_variable *variable, const of_table *table,
                                   const of_expr *weights, of_pool *pool)
{
    const of_expr *expr = variable->expr;
    if (!of_is_basis_call(expr)) return ODDSFIT_OK;
    const int64_t width = variable->basis.width = of_get_basis_width(expr);
    OF_TRY(of_check_finite_expression(expr->left, table));
    distinct_values distinct = {.max_count = width + 1};
    OF_TRY(count_distinct_values(expr->left, table, &distinct));
    if (distinct.count <= width)
        return OF_FAIL(
            table->task->error, ODDSFIT_BAD_DATA,
            "%.200s needs %" PRId64 " different values, and the rows used have %" PRId64 "; %s",
            variable->text, width + 1, distinct.count,
            distinct.count > 1 ? "use a smaller number, or factor()" : "remove the term");
    OF_TRY(expr->operation == OF_SPLINE ? learn_knots(variable, table, weights, pool)
                                        : learn_recurrence(variable, table, weights, pool));
    if (of_finalize_term_basis(&variable->basis, pool)) return ODDSFIT_OK;
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
    return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                   "the values in %.200s are too large or too close together; change their units",
                   variable->text);
}
