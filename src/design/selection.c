/* Resolves the names in expressions to a stream's fields, and builds the column requests. */
#include "design/selection.h"

#include "base/option_citation.h"
#include "io/cell_parser.h"

oddsfit_status of_init_selection(of_selection *selection, of_stream *stream, of_pool *pool,
                                 oddsfit_error *error)
{
    *selection = (of_selection){.stream = stream,
                                .pool = pool,
                                .error = error,
                                .uses = OF_NEW(pool, uint8_t, stream->field_count)};
    return of_init_name_index(&selection->names, stream, pool, error);
}

/* Sets a name's `column` to its field, until of_finalize_selection converts it. */
static oddsfit_status resolve_name(of_expr *node, void *context)
{
    of_selection *selection = context;
    if (node->operation != OF_NAME) return ODDSFIT_OK;
    OF_TRY(of_find_field(&selection->names, node->text, &node->column, selection->error));
    node->text = selection->stream->field_names[node->column];
    return ODDSFIT_OK;
}

oddsfit_status of_resolve_names(of_selection *selection, of_expr *expr)
{
    return of_walk_expression(expr, resolve_name, selection);
}

static oddsfit_status select_name(of_selection *selection, of_expr *node, of_column_use use)
{
    OF_TRY(resolve_name(node, selection));
    selection->nodes = of_grow_array(selection->pool, selection->nodes, &selection->node_capacity,
                                     selection->node_count + 1, sizeof(of_expr *));
    if (selection->pool->has_failed) return of_fail_no_memory(selection->error);
    selection->nodes[selection->node_count++] = node;
    selection->uses[node->column] |= (uint8_t)use;
    return ODDSFIT_OK;
}

static oddsfit_status select_as_numbers(of_expr *node, void *selection)
{
    return node->operation == OF_NAME ? select_name(selection, node, OF_USE_NUMBERS) : ODDSFIT_OK;
}

oddsfit_status of_select_expression(of_selection *selection, of_expr *expr, of_column_use use)
{
    of_expr *argument = of_unwrap_factor(expr);
    if (argument->operation != OF_NAME)
        return of_walk_expression(argument, select_as_numbers, selection);
    return select_name(selection, argument, argument == expr ? use : OF_USE_LABELS);
}

/* A numeric or untyped field is requested as numbers if any of its uses may need numbers. */
static bool is_read_as_labels(const of_selection *selection, int64_t field)
{
    const of_column_type type = of_get_field_type(selection->stream, field);
    if (type == OF_UNTYPED || type == OF_NUMERIC)
        return !(selection->uses[field] & ~(OF_USE_LABELS | OF_USE_PASSTHROUGH));
    return type == OF_TEXT || !(selection->uses[field] & OF_USE_NUMBERS);
}

/* The model's conversion of a text cell loses its spelling, which a passthrough column retains. */
static bool needs_verbatim_copy(const of_selection *selection, int64_t field)
{
    const of_column_type type = of_get_field_type(selection->stream, field);
    return (selection->uses[field] & OF_USE_PASSTHROUGH) &&
           selection->uses[field] != OF_USE_PASSTHROUGH && (type == OF_UNTYPED || type == OF_TEXT);
}

void of_mark_used_fields(const of_selection *selection, bool *is_used)
{
    for (int64_t field = 0; field < selection->stream->field_count; field++)
        is_used[field] = selection->uses[field] != 0;
}

oddsfit_status of_finalize_selection(of_selection *selection)
{
    const int64_t field_count = selection->stream->field_count;
    int64_t *column_of_field = OF_NEW(selection->pool, int64_t, field_count);
    selection->requests = OF_NEW(selection->pool, of_column_request, selection->node_count);
    if (selection->pool->has_failed) return of_fail_no_memory(selection->error);
    for (int64_t field = 0; field < field_count; field++) {
        if (!selection->uses[field]) continue;
        column_of_field[field] = selection->request_count;
        selection->requests[selection->request_count++] =
            (of_column_request){.field = field,
                                .as_labels = is_read_as_labels(selection, field),
                                .is_arithmetic = selection->uses[field] & OF_USE_NUMBERS,
                                .is_verbatim = selection->uses[field] == OF_USE_PASSTHROUGH};
        if (needs_verbatim_copy(selection, field))
            selection->requests[selection->request_count++] =
                (of_column_request){.field = field, .as_labels = true, .is_verbatim = true};
    }
    for (int64_t k = 0; k < selection->node_count; k++)
        selection->nodes[k]->column = column_of_field[selection->nodes[k]->column];
    return ODDSFIT_OK;
}

oddsfit_status of_reject_non_numeric_cells(const of_selection *selection, const of_table *table)
{
    for (int64_t k = 0; k < selection->request_count; k++) {
        const of_table_column *column = &table->columns[k];
        if (!column->non_numeric_cell.is_set ||
            !(of_get_column_uses(selection, k) & OF_USE_NUMBERS))
            continue;
        const char *hint = of_explain_format_mismatch(column->non_numeric_cell.text);
        if (!hint) hint = "correct it or, if it means a missing value, name it with " OF_CITE(na);
        return OF_FAIL_AT(table, column->non_numeric_cell.row,
                          "'%.80s' must hold numbers, but has '%s'; %s", column->name,
                          column->non_numeric_cell.text, OF_SPELL(hint));
    }
    return ODDSFIT_OK;
}
