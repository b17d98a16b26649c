/* Reads new data in batches, classifies each row, and builds a source from the usable rows. */
#include "design/encode.h"

#include "design/coding.h"
#include "design/column_formats.h"
#include "design/evaluate.h"
#include "design/known_response.h"
#include "design/scales.h"
#include "design/text_numbers.h"
#include "io/missing_values.h"

#include <inttypes.h>
#include <string.h>

oddsfit_status of_restore_terms(const of_terms *saved_terms, of_pool *pool, of_terms *out,
                                oddsfit_error *error)
{
    of_terms named_terms = *saved_terms;
    if (saved_terms->numbered_column_count)
        of_make_named_terms(&named_terms, nullptr, saved_terms->numbered_column_count, pool);
    const int64_t count = named_terms.variable_count + named_terms.offset_count;
    *out = named_terms;
    out->variables = OF_NEW(pool, of_variable, count);
    if (pool->has_failed) return of_fail_no_memory(error);
    out->offsets = out->variables + named_terms.variable_count;
    for (int64_t k = 0; k < count; k++) {
        of_variable *variable = &out->variables[k];
        *variable = *of_get_variable_or_offset(&named_terms, k);
        OF_TRY(of_parse_variable(variable->text, pool, &variable->expr, error));
        of_restore_scales(variable);
    }
    return ODDSFIT_OK;
}

static oddsfit_status select_response(of_encoder *encoder, const char *weight_column)
{
    of_formula formula;
    oddsfit_error *error = encoder->task->error;
    OF_TRY(of_parse_formula(encoder->summary->formula, &encoder->pool, &formula, error));
    OF_TRY(of_select_response(&encoder->response, formula.response, weight_column,
                              &encoder->selection, &encoder->pool));
    if (!of_restore_scales(&encoder->response.variable))
        return OF_FAIL(
            error, ODDSFIT_BAD_DATA,
            "a model does not store the parameters of scale() in its response; fit it to "
            "a column of outcomes");
    return of_restore_response(&encoder->response, encoder->summary, &encoder->pool, error);
}

/* Tells the stream a factor's levels, so that it can choose between codes and value labels. */
static void attach_levels(of_selection *selection, const of_variable *variable)
{
    if (!variable->is_factor || of_unwrap_factor(variable->expr)->operation != OF_NAME) return;
    of_column_request *request = &selection->requests[of_unwrap_factor(variable->expr)->column];
    if (variable->has_numeric_levels)
        request->has_numeric_levels = true;
    else
        request->prefers_value_labels = true;
    request->levels = variable->levels;
    request->level_count = variable->level_count;
}

oddsfit_status of_open_encoder(of_encoder *encoder, const of_terms *terms, of_stream *stream,
                               const of_encoder_settings *settings, const of_task *task)
{
    of_selection *selection = &encoder->selection;
    encoder->task = task;
    OF_TRY(of_restore_terms(terms, &encoder->pool, &encoder->terms, task->error));
    OF_TRY(of_init_selection(selection, stream, &encoder->pool, task->error));
    for (int64_t k = 0; k < encoder->terms.variable_count + terms->offset_count; k++) {
        const of_variable *variable = of_get_variable_or_offset(&encoder->terms, k);
        OF_TRY(of_select_expression(selection, variable->expr,
                                    variable->is_factor ? OF_USE_LABELS : OF_USE_NUMBERS));
    }
    OF_TRY(of_select_passthrough_columns(&encoder->passthrough, settings->passthrough_columns,
                                         selection, task->error));
    if (encoder->summary) OF_TRY(select_response(encoder, settings->weight_column));
    OF_TRY(of_finalize_selection(selection));
    for (int64_t v = 0; v < encoder->terms.variable_count; v++)
        attach_levels(selection, &encoder->terms.variables[v]);
    attach_levels(selection, &encoder->response.variable);
    of_attach_column_formats(terms, selection);
    if (encoder->pool.has_failed) return of_fail_no_memory(task->error);
    return stream->select_columns
               ? stream->select_columns(stream, selection->requests, selection->request_count)
               : ODDSFIT_OK;
}

/* `flags` has an of_row_state for each row that is still in the table. This copies them to
 * `row_states`, drops the unusable rows, and clears `flags`. */
static oddsfit_status drop_flagged_rows(of_encoder *encoder, uint8_t *flags)
{
    uint8_t any_flag = 0;
    for (int64_t row = 0; row < encoder->table.row_count; row++) any_flag |= flags[row];
    if (!any_flag) return ODDSFIT_OK;
    for (int64_t row = 0, table_row = 0; row < encoder->row_count; row++)
        if (encoder->row_states[row] == OF_ROW_USABLE)
            encoder->row_states[row] = flags[table_row++];
    OF_TRY(of_drop_flagged_rows(&encoder->table, flags));
    memset(flags, 0, (size_t)encoder->row_count);
    return ODDSFIT_OK;
}

/* Flags each row whose label is not a level. A missing value takes precedence over that state. */
static void flag_unseen_levels(of_encoder *encoder, const of_variable *variable,
                               const of_factor *factor, uint8_t *flags)
{
    const of_table *table = &encoder->table;
    const of_dictionary *labels = &table->columns[factor->column].labels;
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const int32_t *codes = chunk.batch->columns[factor->column].codes + chunk.first_row;
        for (int64_t i = 0; i < chunk.row_count; i++) {
            uint8_t *flag = &flags[chunk.table_row + i];
            if (factor->level_of_code[codes[i]] >= 0 || *flag == OF_ROW_MISSING) continue;
            const char *label = of_get_label(labels, codes[i]);
            const bool is_missing = variable->has_numeric_levels &&
                                    of_is_missing_number(table->reader_settings.missing_values,
                                                         label, labels->entries[codes[i]].length);
            *flag = is_missing ? OF_ROW_MISSING : OF_ROW_UNSEEN;
            if (is_missing || encoder->unseen_level_example.message[0]) continue;
            of_set_error_message(&encoder->unseen_level_example,
                                 "%s %" PRId64 " has '%.80s' in '%.80s'", table->location_unit,
                                 of_get_row_line(chunk.batch, chunk.first_row + i), label,
                                 variable->name);
        }
    }
}

static oddsfit_status read_batches(of_encoder *encoder)
{
    const of_selection *selection = &encoder->selection;
    bool has_more = false;
    of_free_pool(&encoder->batch_pool);
    OF_TRY(of_reset_table(&encoder->table, selection->stream, selection->requests,
                          selection->request_count, encoder->task));
    OF_TRY(of_read_table_batches(&encoder->table, selection->stream, &has_more));
    const bool is_first = encoder->row_count == 0;
    encoder->row_count = encoder->table.row_count;
    OF_TRY(of_reject_non_numeric_cells(selection, &encoder->table));
    OF_TRY(of_convert_text_columns(selection, &encoder->table));
    return is_first ? of_check_column_formats(selection, &encoder->table) : ODDSFIT_OK;
}

static oddsfit_status encode_response(of_encoder *encoder, uint8_t *flags)
{
    OF_TRY(of_flag_zero_weight_rows(&encoder->response, &encoder->table, flags));
    for (int64_t row = 0; row < encoder->table.row_count; row++) flags[row] *= OF_ROW_ZERO_WEIGHT;
    OF_TRY(drop_flagged_rows(encoder, flags));
    static_assert(OF_ROW_MISSING == 1, "of_match_response sets a flag to 1");
    OF_TRY(of_match_response(&encoder->response, &encoder->table, &encoder->batch_pool, flags));
    return drop_flagged_rows(encoder, flags);
}

oddsfit_status of_encode_next_batches(of_encoder *encoder)
{
    of_table *table = &encoder->table;
    of_pool *pool = &encoder->batch_pool;
    const of_terms *terms = &encoder->terms;
    OF_TRY(read_batches(encoder));
    if (encoder->row_count == 0) return ODDSFIT_OK;
    uint8_t *flags = OF_NEW(pool, uint8_t, encoder->row_count);
    of_factor *factors = OF_NEW(pool, of_factor, terms->variable_count);
    encoder->row_states = OF_NEW(pool, uint8_t, encoder->row_count);
    if (pool->has_failed) return of_fail_no_memory(encoder->task->error);

    OF_TRY(of_format_passthrough_cells(&encoder->passthrough, &encoder->selection, table, pool));
    for (int64_t k = 0; k < table->column_count; k++)
        if (of_get_column_uses(&encoder->selection, k) != OF_USE_PASSTHROUGH)
            of_flag_missing_rows(table, k, OF_ROW_MISSING, flags);
    OF_TRY(drop_flagged_rows(encoder, flags));
    if (encoder->summary) OF_TRY(encode_response(encoder, flags));
    OF_TRY(of_check_finite_columns(table));
    OF_TRY(of_check_finite_variables(terms, table));
    for (int64_t v = 0; v < terms->variable_count; v++) {
        if (!terms->variables[v].is_factor) continue;
        OF_TRY(of_make_label_column(table, &terms->variables[v], &factors[v].column));
        OF_TRY(of_match_levels(&terms->variables[v], table, &factors[v], pool));
        flag_unseen_levels(encoder, &terms->variables[v], &factors[v], flags);
    }
    OF_TRY(drop_flagged_rows(encoder, flags));
    return of_make_table_source(table, terms, factors,
                                encoder->summary ? &encoder->response : nullptr, pool,
                                &encoder->source);
}

void of_free_encoder(of_encoder *encoder)
{
    of_free_pool(&encoder->batch_pool);
    of_free_table(&encoder->table);
    of_free_pool(&encoder->pool);
}
