/* Writes the residuals and influence statistics of each row as CSV. */
#include "report/residual_csv.h"

#include "report/escape.h"

constexpr int64_t FLUSH_THRESHOLD_BYTES = 1 << 16;

static void append_line(of_text *text, oddsfit_residuals row)
{
    const double values[] = {row.probability, row.deviance, row.pearson, row.leverage, row.cooks};
    constexpr size_t field_count = sizeof values / sizeof *values;
    char line[field_count * OF_NUMBER_SIZE], *cursor = line;
    for (size_t k = 0; k < field_count; k++) cursor = of_write_csv_number(cursor, values[k]);
    cursor[-1] = '\n';
    of_append_bytes(text, line, cursor - line);
}

oddsfit_status of_write_residual_csv(const oddsfit_model *model, oddsfit_write_fn *write,
                                     void *context, oddsfit_error *error)
{
    const oddsfit_diagnostics *diagnostics = model->diagnostics;
    if (!diagnostics || !diagnostics->rows)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "residuals come from a fit with diagnostics, and are not saved with the "
                       "model; repeat the fit with diagnostics");
    of_pool pool = {};
    of_text text = {.pool = &pool};
    of_append_string(&text, "probability,deviance,pearson,leverage,cooks\n");
    oddsfit_status status = ODDSFIT_OK;
    for (int64_t i = 0; i < diagnostics->n_rows && status == ODDSFIT_OK; i++) {
        append_line(&text, diagnostics->rows[i]);
        if (text.length < FLUSH_THRESHOLD_BYTES && i < diagnostics->n_rows - 1) continue;
        status = of_emit_text(&text, write, context, error);
        text.length = 0;
    }
    of_free_pool(&pool);
    return status;
}
