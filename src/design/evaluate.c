/* A vectorised interpreter for expressions, and the checks that their values are finite. */
#include "design/evaluate.h"

#include <math.h>

constexpr int64_t MIN_PARALLEL_ROWS = 20'000;

static double evaluate_comparison(of_operation operation, double a, double b)
{
    if (isnan(a) || isnan(b)) return NAN;
    switch (operation) {
    case OF_LESS: return a < b;
    case OF_LESS_EQUAL: return a <= b;
    case OF_GREATER: return a > b;
    case OF_GREATER_EQUAL: return a >= b;
    case OF_EQUAL: return a == b;
    default: return a != b;
    }
}

/* Computes a binary operation whose left operand is `a`, for at most OF_CHUNK_ROWS rows. It is not
 * inlined, so that its scratch is on the stack only for right operands, whose nesting is shallow.
 */
__attribute__((noinline)) static void apply_operator(const of_expr *expr, const of_batch *batch,
                                                     int64_t first_row, int64_t row_count,
                                                     const double *a, double *out)
{
    double scratch[OF_CHUNK_ROWS];
    const double *b = of_evaluate_expression(expr->right, batch, first_row, row_count, scratch);
    switch (expr->operation) {
    case OF_ADD:
        for (int64_t i = 0; i < row_count; i++) out[i] = a[i] + b[i];
        break;
    case OF_SUBTRACT:
        for (int64_t i = 0; i < row_count; i++) out[i] = a[i] - b[i];
        break;
    case OF_MULTIPLY:
        for (int64_t i = 0; i < row_count; i++) out[i] = a[i] * b[i];
        break;
    case OF_DIVIDE:
        for (int64_t i = 0; i < row_count; i++) out[i] = a[i] / b[i];
        break;
    case OF_POWER:
        for (int64_t i = 0; i < row_count; i++) out[i] = b[i] == 2 ? a[i] * a[i] : pow(a[i], b[i]);
        break;
    default:
        for (int64_t i = 0; i < row_count; i++)
            out[i] = evaluate_comparison(expr->operation, a[i], b[i]);
    }
}

const double *of_evaluate_expression(const of_expr *expr, const of_batch *batch, int64_t first_row,
                                     int64_t row_count, double *out)
{
    if (expr->operation == OF_NAME)
        return of_get_batch_numbers(batch, expr->column, first_row, row_count, out);
    if (expr->operation == OF_NUMBER) {
        for (int64_t i = 0; i < row_count; i++) out[i] = expr->number;
        return out;
    }
    const double *a = of_evaluate_expression(expr->left, batch, first_row, row_count, out);
    const double mean = expr->mean, standard_deviation = expr->standard_deviation;
    switch (expr->operation) {
    case OF_PARENTHESES:
    case OF_IDENTITY: return a;
    case OF_NEGATE:
        for (int64_t i = 0; i < row_count; i++) out[i] = -a[i];
        break;
    case OF_FUNCTION:
        for (int64_t i = 0; i < row_count; i++) out[i] = expr->function(a[i]);
        break;
    case OF_SCALE:
        for (int64_t i = 0; i < row_count; i++) out[i] = (a[i] - mean) / standard_deviation;
        break;
    default:
        for (int64_t offset = 0; offset < row_count; offset += OF_CHUNK_ROWS)
            apply_operator(expr, batch, first_row + offset,
                           of_min(OF_CHUNK_ROWS, row_count - offset), a + offset, out + offset);
    }
    return out;
}

typedef struct {
    int64_t line;
    double value; /* 0 if every value is finite */
} invalid_value;

static invalid_value find_non_finite_value(const of_expr *expr, const of_table *table)
{
    double scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *values = of_evaluate_chunk(expr, &chunk, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (!isfinite(values[i]))
                return (invalid_value){of_get_row_line(chunk.batch, chunk.first_row + i),
                                       values[i]};
    }
    return (invalid_value){};
}

oddsfit_status of_check_finite_expression(const of_expr *expr, const of_table *table)
{
    const invalid_value invalid =
        expr->operation == OF_NAME ? (invalid_value){} : find_non_finite_value(expr, table);
    if (invalid.value == 0) return ODDSFIT_OK;
    of_pool pool = {};
    const char *text = of_print_expression(expr, &pool);
    of_set_table_error_message(
        table, invalid.line,
        "%.120s is %s in this row; change the transform (log1p allows zeros), or remove the row",
        text ? text : "a term", isnan(invalid.value) ? "undefined" : "infinite");
    of_free_pool(&pool);
    return ODDSFIT_BAD_DATA;
}

oddsfit_status of_check_finite_columns(const of_table *table)
{
    for (const of_batch *batch = table->batches; batch < table->batches + table->batch_count;
         batch++) {
        for (int64_t k = 0; k < table->column_count; k++) {
            for (int64_t i = 0; batch->columns[k].has_infinity && i < batch->row_count; i++) {
                double scratch = 0;
                if (!isinf(*of_get_batch_numbers(batch, k, i, 1, &scratch))) continue;
                return OF_FAIL_AT(table, of_get_row_line(batch, i),
                                  "'%.80s' is infinite; correct the value, or leave the cell empty "
                                  "to drop the row",
                                  table->columns[k].name);
            }
        }
    }
    return ODDSFIT_OK;
}

static const of_expr *get_numeric_expression(const of_terms *terms, int64_t k)
{
    return of_get_numeric_argument(of_get_variable_or_offset(terms, k)->expr);
}

static int64_t count_check_threads(const of_table *table, int64_t variable_count)
{
    return table->row_count > MIN_PARALLEL_ROWS ? of_min(table->task->thread_count, variable_count)
                                                : 1;
}

oddsfit_status of_check_finite_variables(const of_terms *terms, const of_table *table)
{
    const int64_t count = terms->variable_count + terms->offset_count;
    int64_t first_invalid = count;
#pragma omp parallel for schedule(dynamic) reduction(min : first_invalid)                          \
    num_threads(of_get_team_size(count_check_threads(table, count)))
    for (int64_t k = 0; k < count; k++)
        if (get_numeric_expression(terms, k)->operation != OF_NAME &&
            find_non_finite_value(get_numeric_expression(terms, k), table).value != 0)
            first_invalid = of_min(first_invalid, k);
    return first_invalid < count
               ? of_check_finite_expression(get_numeric_expression(terms, first_invalid), table)
               : ODDSFIT_OK;
}
