/* Selects the passthrough columns, and converts their cells to text. */
#include "design/passthrough.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>
#include <time.h>

constexpr int SECONDS_PER_DAY = 86'400;
constexpr double MAX_DATE_DAYS = 1e6; /* from 1970; a larger value is written as a number */

oddsfit_status of_select_passthrough_columns(of_passthrough_columns *columns,
                                             const char *const *names, of_selection *selection,
                                             oddsfit_error *error)
{
    while (names && names[columns->count]) columns->count++;
    if (!(columns->names = OF_NEW(selection->pool, of_expr, columns->count)))
        return of_fail_no_memory(error);
    for (int64_t k = 0; names && k < columns->count; k++) {
        columns->names[k] = (of_expr){.operation = OF_NAME, .text = names[k]};
        OF_TRY(of_select_expression(selection, &columns->names[k], OF_USE_PASSTHROUGH));
    }
    return ODDSFIT_OK;
}

/* Writes a number, or days since 1970 as an ISO 8601 date, and returns the length. */
static int format_value(double value, bool is_date, char out[OF_NUMBER_SIZE])
{
    if (!is_date || !(fabs(value) < MAX_DATE_DAYS)) return of_format_number(value, out);
    const time_t seconds = (time_t)rint(SECONDS_PER_DAY * value);
    struct tm date;
    if (!gmtime_r(&seconds, &date)) return of_format_number(value, out);
    return (int)strftime(out, OF_NUMBER_SIZE,
                         seconds % SECONDS_PER_DAY ? "%Y-%m-%d %H:%M:%S" : "%Y-%m-%d", &date);
}

static bool is_date_column(const of_selection *selection, int64_t column)
{
    const of_stream *stream = selection->stream;
    of_column_format format = {.unit = ""};
    if (stream->get_column_format)
        stream->get_column_format(stream, selection->requests[column].field, &format);
    return strcmp(format.unit, "date") == 0;
}

static void list_labels(const of_table *table, int64_t column, const char **cells, int64_t stride)
{
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const int32_t *codes = chunk.batch->columns[column].codes + chunk.first_row;
        for (int64_t i = 0; i < chunk.row_count; i++)
            cells[(chunk.table_row + i) * stride] =
                codes[i] < 0 ? "" : of_get_label(&table->columns[column].labels, codes[i]);
    }
}

/* `text` has OF_NUMBER_SIZE bytes for each row. */
static void format_numbers(const of_table *table, int64_t column, bool is_date, char *text,
                           const char **cells, int64_t stride)
{
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *values = chunk.batch->columns[column].numbers + chunk.first_row;
        for (int64_t i = 0; i < chunk.row_count; i++) {
            cells[(chunk.table_row + i) * stride] = isnan(values[i]) ? "" : text;
            if (!isnan(values[i])) text += format_value(values[i], is_date, text) + 1;
        }
    }
}

/* Only a numeric column of typed data needs formatting; any other has its original text. */
oddsfit_status of_format_passthrough_cells(of_passthrough_columns *columns,
                                           const of_selection *selection, const of_table *table,
                                           of_pool *pool)
{
    columns->cells = OF_NEW(pool, const char *, (table->row_count * columns->count));
    for (int64_t k = 0; k < columns->count; k++) {
        const int64_t column = of_find_verbatim_column(selection, columns->names[k].column);
        const bool has_labels = table->columns[column].has_labels;
        char *text = has_labels ? nullptr : OF_NEW(pool, char, (table->row_count * OF_NUMBER_SIZE));
        if (pool->has_failed) return of_fail_no_memory(table->task->error);
        if (has_labels)
            list_labels(table, column, columns->cells + k, columns->count);
        else
            format_numbers(table, column, is_date_column(selection, column), text,
                           columns->cells + k, columns->count);
    }
    return ODDSFIT_OK;
}
