/* Lookup and deduplication of value labels, and the choice between codes and numeric labels. */
#include "io/stat/value_labels.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "io/missing_values.h"

#include <stdlib.h>
#include <string.h>

/* Orders of_value_label by its first member, the code, so a bsearch key can be a double. */
static int compare_codes(const void *left, const void *right)
{
    return of_compare_descending(right, left);
}

const char *of_find_value_label(const of_stat_file *file, int64_t field, double code)
{
    if (file->columns[field].label_set < 0) return nullptr;
    const of_value_label_set *set = &file->label_sets[file->columns[field].label_set];
    const of_value_label *item =
        set->count ? bsearch(&code, set->items, (size_t)set->count, sizeof *item, compare_codes)
                   : nullptr;
    return item ? item->label : nullptr;
}

/* Appends its code to each label that another code shares. Returns true if any label changed. A
 * label that is a missing-value marker is not a level, and must continue to match the marker. */
static bool rename_duplicates(const of_stat_file *file, const of_value_label_set *set,
                              of_pool *scratch)
{
    of_dictionary keys = {.text.pool = scratch};
    of_text normalized = {.pool = scratch};
    int32_t *key_indices = OF_NEW(scratch, int32_t, set->count);
    for (int64_t k = 0; k < set->count && !scratch->has_failed; k++)
        key_indices[k] =
            k > 0 && set->items[k].code == set->items[k - 1].code
                ? -1
                : of_intern_string(&keys,
                                   of_normalize_string(&normalized, set->items[k].label, true));
    bool has_changed = false;
    for (int64_t k = 0; k < set->count && !scratch->has_failed; k++) {
        of_value_label *item = &set->items[k];
        if (key_indices[k] < 0 || keys.entries[key_indices[k]].use_count == 1 ||
            of_is_missing_label(file->input->settings.missing_values, item->label,
                                (int64_t)strlen(item->label), true))
            continue;
        char code[OF_NUMBER_SIZE];
        of_format_number(item->code, code);
        item->label = of_format_string(file->input->pool, "%s (%s)", item->label, code);
        has_changed = true;
    }
    return has_changed;
}

oddsfit_status of_finalize_value_labels(const of_stat_file *file, const of_value_label_set *set)
{
    qsort(set->items, (size_t)set->count, sizeof *set->items, compare_codes);
    /* A new label may equal an existing one, such as "Other (2)". */
    for (bool has_changed = true; has_changed;) {
        of_pool scratch = {};
        has_changed = rename_duplicates(file, set, &scratch);
        const bool has_failed = scratch.has_failed || file->input->pool->has_failed;
        of_free_pool(&scratch);
        if (has_failed) return of_fail_no_memory(file->input->task->error);
    }
    return ODDSFIT_OK;
}

const of_value_label *of_find_conflicting_label(const of_stat_file *file, int64_t field)
{
    if (file->columns[field].label_set < 0) return nullptr;
    const of_value_label_set *set = &file->label_sets[file->columns[field].label_set];
    for (int64_t k = 0; k < set->count; k++)
        if (!isnan(set->items[k].label_value) && set->items[k].label_value != set->items[k].code)
            return &set->items[k];
    return nullptr;
}

/* Returns whether each of the model's levels is a code of `set`, or with `by_label` a label. */
static bool covers_levels(const of_value_label_set *set, const of_column_request *request,
                          bool by_label)
{
    for (int64_t level = 0; level < request->level_count; level++) {
        double value = NAN;
        of_parse_number(request->levels[level], (int64_t)strlen(request->levels[level]), &value);
        int64_t k = 0;
        while (k < set->count &&
               value != (by_label ? set->items[k].label_value : set->items[k].code))
            k++;
        if (k == set->count) return false;
    }
    return true;
}

oddsfit_status of_choose_codes_or_labels(of_stat_file *file, const of_column_request *request)
{
    of_stat_column *column = &file->columns[request->field];
    const of_value_label *conflict = of_find_conflicting_label(file, request->field);
    if (!conflict) return ODDSFIT_OK;
    column->uses_numeric_labels = true;
    if (request->format && strcmp(request->format->notation, OF_VALUE_LABEL_NOTATION) == 0)
        return ODDSFIT_OK;
    const of_value_label_set *set = &file->label_sets[column->label_set];
    column->uses_numeric_labels = covers_levels(set, request, true);
    /* A fit to a partly labelled column has the codes as its levels. */
    if (column->is_partly_labelled
            ? !column->uses_numeric_labels
            : column->uses_numeric_labels != covers_levels(set, request, false))
        return ODDSFIT_OK;
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "%s: the code %g of '%.80s' has the label '%.40s', and the model's levels may "
                   "be either codes or labels; save the labels' values as the column, or use the "
                   "codes with " OF_CITE(codes),
                   file->base.name, conflict->code, file->names[request->field], conflict->label);
}
