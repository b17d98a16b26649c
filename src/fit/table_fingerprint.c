/* Hashes the data columns that a formula uses. */
#include "fit/table_fingerprint.h"

#include "design/effect_variables.h"
#include "design/levels.h"
#include "fit/fingerprint.h"

/* A numeric or boolean label is hashed as its number, because another model may read it as one. */
static int64_t hash_label(int64_t row, const char *label)
{
    double value = of_parse_boolean_label(label);
    if (value >= 0 || of_parse_numeric_label(label, &value)) return of_hash_number(row, value);
    return (int64_t)(of_hash_string((uint64_t)row, label) >> 32);
}

/* `row` is the cell's row in the table, and `batch_row` its row in `batch`. */
static int64_t hash_cell(const of_table *table, int64_t column, const of_batch *batch,
                         int64_t batch_row, int64_t row)
{
    double number = 0;
    int32_t code = 0;
    if (!table->columns[column].has_labels)
        return of_hash_number(row, *of_get_batch_numbers(batch, column, batch_row, 1, &number));
    return hash_label(row, of_get_label(&table->columns[column].labels,
                                        *of_get_batch_codes(batch, column, batch_row, 1, &code)));
}

oddsfit_status of_hash_table_columns(of_design *design, of_pool *pool, of_fingerprint *out)
{
    const of_table *table = &design->table;
    if (design->settings.is_penalised) return ODDSFIT_OK;
    of_effect_variables variables;
    OF_TRY(
        of_find_effect_variables(&design->terms, &design->scratch, &variables, table->task->error));
    out->column_count = variables.count;
    out->column_hashes = OF_NEW(pool, int64_t, variables.count);
    if (!out->column_hashes) return of_fail_no_memory(table->task->error);
    const of_batch *batch = table->batches;
    for (int64_t run = 0, batch_start = 0; run < OF_HASHED_RUN_COUNT; run++) {
        const of_range rows = of_get_hashed_run(table->row_count, run);
        for (int64_t row = rows.first; row < rows.end; row++) {
            while (row >= batch_start + batch->row_count) batch_start += batch++->row_count;
            for (int64_t k = 0; k < variables.count; k++)
                if (!variables.items[k].is_computed)
                    out->column_hashes[k] +=
                        hash_cell(table, variables.items[k].column, batch, row - batch_start, row);
        }
    }
    return ODDSFIT_OK;
}
