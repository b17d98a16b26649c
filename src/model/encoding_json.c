/* Writes and reads the encoding: the terms that turn a row of data into a row of the design. */
#include "base/dictionary.h"
#include "design/coding.h"
#include "design/evaluate.h"
#include "design/scales.h"
#include "model/json_reading.h"
#include "model/json_writing.h"

static const of_json_field COLUMN_FORMAT_FIELDS[] = {
    {"column", OF_JSON_TEXT, offsetof(of_column_format, column_name)},
    {"separator", OF_JSON_TEXT, offsetof(of_column_format, separator)},
    {"notation", OF_JSON_TEXT, offsetof(of_column_format, notation)},
    {"unit", OF_JSON_TEXT, offsetof(of_column_format, unit)},
    {"low", OF_JSON_REAL, offsetof(of_column_format, low)},
    {"high", OF_JSON_REAL, offsetof(of_column_format, high)},
    {.key = nullptr}};

static const of_json_field READER_SETTING_FIELDS[] = {
    {"years_from", OF_JSON_INTEGER, offsetof(of_terms, years_from)},
    {"codes", OF_JSON_BOOLEAN, offsetof(of_terms, uses_codes)},
    {.key = nullptr}};

static const of_json_field NUMBERING_FIELDS[] = {
    {"numbered_columns", OF_JSON_INTEGER, offsetof(of_terms, numbered_column_count)},
    {"first_number", OF_JSON_INTEGER, offsetof(of_terms, first_number)},
    {.key = nullptr}};

/* A suppressed count is null. */
static json_t *make_count_array(const double *counts, int64_t size)
{
    json_t *array = json_array();
    for (int64_t k = 0; k < size; k++)
        array = append_item(array,
                            counts[k] == OF_SUPPRESSED_COUNT ? json_null() : make_real(counts[k]));
    return array;
}

/* Returns the counts by class of the design's numeric columns that hold only 0 and 1. */
static json_t *make_indicator_array(const oddsfit_model *model)
{
    const int64_t class_count = model->family.class_count;
    const double *counts = model->terms.indicator_counts;
    json_t *array = json_array();
    for (int64_t j = 0, column_count = of_count_columns(&model->terms); counts && j < column_count;
         j++)
        if (!isnan(counts[j * class_count]))
            array = append_item(
                array, set_value(set_value(json_object(), "column", json_integer(j)), "counts",
                                 make_count_array(counts + j * class_count, class_count)));
    return array;
}

static json_t *make_variable_array(const of_variable *variables, int64_t count, int64_t class_count)
{
    json_t *array = json_array();
    for (int64_t k = 0; k < count; k++) {
        const of_variable *variable = &variables[k];
        json_t *entry = set_value(json_object(), "expression", json_string(variable->text));
        if (variable->scale_count > 0)
            entry = set_value(entry, "scales",
                              make_real_array(variable->scales, 2 * variable->scale_count));
        const of_term_basis *basis = &variable->basis;
        if (basis->knots)
            entry = set_value(entry, "knots", make_real_array(basis->knots, basis->width + 1));
        if (basis->norms)
            entry = set_value(
                set_value(entry, "centres", make_real_array(basis->centres, basis->width)), "norms",
                make_real_array(basis->norms, basis->width + 1));
        if (variable->is_factor)
            entry = set_value(set_value(entry, "levels",
                                        make_string_array(variable->levels, variable->level_count)),
                              "numeric_levels", json_boolean(variable->has_numeric_levels));
        if (variable->class_counts)
            entry = set_value(
                entry, "counts",
                make_count_array(variable->class_counts, variable->level_count * class_count));
        array = append_item(array, entry);
    }
    return array;
}

json_t *of_make_encoding_json(const oddsfit_model *model)
{
    const of_terms *terms = &model->terms;
    json_t *list = json_array();
    for (int64_t t = 0; t < terms->term_count; t++) {
        const of_term *term = &terms->terms[t];
        json_t *variables = json_array(), *all_levels = json_array();
        for (int64_t k = 0; k < term->order; k++) {
            variables = append_item(variables, json_integer(term->variables[k]));
            all_levels = append_item(all_levels, json_boolean(term->has_all_levels[k]));
        }
        list = append_item(list, set_value(set_value(json_object(), "variables", variables),
                                           "all_levels", all_levels));
    }
    json_t *encoding = set_value(json_object(), "intercept", json_boolean(terms->has_intercept));
    encoding = set_value(
        encoding, "variables",
        make_variable_array(terms->variables, terms->variable_count, model->family.class_count));
    encoding = set_value(encoding, "terms", list);
    encoding =
        set_value(encoding, "offsets", make_variable_array(terms->offsets, terms->offset_count, 0));
    encoding = set_fields(encoding, NUMBERING_FIELDS, terms);
    encoding = set_value(encoding, "indicators", make_indicator_array(model));
    encoding = set_value(encoding, "libsvm", json_boolean(model->is_libsvm));
    encoding = set_value(set_fields(encoding, READER_SETTING_FIELDS, terms), "habits",
                         make_object_array(COLUMN_FORMAT_FIELDS, terms->column_formats,
                                           terms->column_format_count, sizeof(of_column_format)));
    return set_value(encoding, "missing_words",
                     model->missing_tokens ? make_string_array(model->missing_tokens, INT64_MAX)
                                           : json_null());
}

/* A variable is a factor if it has levels, which must be distinct. */
static bool read_levels(of_model_reader *reader, const json_t *entry, of_variable *variable)
{
    const json_t *levels = get_value(reader, entry, "levels");
    variable->is_factor = levels != nullptr;
    variable->level_count = count_items(levels);
    if (!levels) return variable->expr->operation != OF_FACTOR;
    if (variable->expr->operation != OF_FACTOR && variable->expr->operation != OF_NAME &&
        !of_is_logical(variable->expr))
        return false;
    if (variable->level_count == 0 || !read_strings(reader, levels, &variable->levels))
        return false;
    of_dictionary distinct = {.text.pool = reader->pool};
    for (int64_t k = 0; k < variable->level_count; k++)
        if (of_intern_string(&distinct, variable->levels[k]) != k) return false;
    return read_boolean(get_value(reader, entry, "numeric_levels"), &variable->has_numeric_levels);
}

/* Reads the knots of a spline, or the recurrence of an orthogonal polynomial. */
static bool read_basis(of_model_reader *reader, const json_t *entry, of_variable *variable)
{
    if (!of_is_basis_call(variable->expr)) return true;
    const int64_t width = variable->basis.width = of_get_basis_width(variable->expr);
    return (variable->expr->operation == OF_SPLINE
                ? read_new_reals(reader, entry, "knots", width + 1, &variable->basis.knots)
                : read_new_reals(reader, entry, "centres", width, &variable->basis.centres) &&
                      read_new_reals(reader, entry, "norms", width + 1, &variable->basis.norms)) &&
           of_finalize_term_basis(&variable->basis, reader->pool);
}

static bool read_variable(of_model_reader *reader, const json_t *entry, of_variable *variable)
{
    if (!read_string(reader, get_value(reader, entry, "expression"), &variable->text)) return false;
    if (of_parse_variable(variable->text, reader->pool, &variable->expr, nullptr) != ODDSFIT_OK)
        return false;
    variable->name = of_format_variable_name(variable->expr, reader->pool);
    const json_t *scales = get_value(reader, entry, "scales");
    variable->scale_count = count_items(scales) / 2;
    variable->scales = OF_NEW(reader->pool, double, 2 * variable->scale_count);
    if (reader->pool->has_failed ||
        (scales && !read_reals(scales, 2 * variable->scale_count, false, variable->scales)))
        return false;
    return of_restore_scales(variable) && read_basis(reader, entry, variable) &&
           read_levels(reader, entry, variable);
}

static bool read_variables(of_model_reader *reader, const json_t *array, of_variable **out,
                           int64_t *count)
{
    *count = count_items(array);
    *out = OF_NEW(reader->pool, of_variable, *count);
    bool is_valid = *out && json_is_array(array);
    for (int64_t k = 0; is_valid && k < *count; k++)
        is_valid = read_variable(reader, get_item(array, k), &(*out)[k]);
    return is_valid;
}

static bool read_term(of_model_reader *reader, const json_t *entry, of_term *term)
{
    const json_t *all_levels = get_value(reader, entry, "all_levels"),
                 *variables = get_value(reader, entry, "variables");
    const int64_t order = count_items(variables);
    *term =
        (of_term){order, OF_NEW(reader->pool, int64_t, order), OF_NEW(reader->pool, bool, order)};
    reader->key = "terms";
    bool is_valid = !reader->pool->has_failed && order > 0 && order <= OF_MAX_TERM_ORDER &&
                    count_items(all_levels) == order;
    for (int64_t k = 0; is_valid && k < order; k++) {
        is_valid = read_index(get_item(variables, k), 0, reader->model->terms.variable_count,
                              &term->variables[k]) &&
                   read_boolean(get_item(all_levels, k), &term->has_all_levels[k]);
    }
    return is_valid;
}

bool of_read_encoding(of_model_reader *reader, const json_t *encoding)
{
    of_terms *terms = &reader->model->terms;
    if (!json_is_object(encoding) ||
        !read_boolean(get_value(reader, encoding, "intercept"), &terms->has_intercept))
        return false;
    if (!read_variables(reader, get_value(reader, encoding, "variables"), &terms->variables,
                        &terms->variable_count))
        return false;
    if (!read_variables(reader, get_value(reader, encoding, "offsets"), &terms->offsets,
                        &terms->offset_count))
        return false;
    for (int64_t k = 0; k < terms->offset_count; k++)
        if (terms->offsets[k].is_factor || terms->offsets[k].basis.width) return false;
    const json_t *tokens = get_value(reader, encoding, "missing_words");
    if (!json_is_null(tokens) && !read_strings(reader, tokens, &reader->model->missing_tokens))
        return false;
    const json_t *list = get_value(reader, encoding, "terms");
    terms->term_count = count_items(list);
    terms->terms = OF_NEW(reader->pool, of_term, terms->term_count);
    bool is_valid = terms->terms && json_is_array(list);
    for (int64_t t = 0; is_valid && t < terms->term_count; t++)
        is_valid = read_term(reader, get_item(list, t), &terms->terms[t]);
    if (!is_valid || reader->version < 2) return is_valid;
    reader->model->has_row_ranges = reader->version < 4;
    if (reader->version > 2 &&
        !(read_fields(reader, encoding, READER_SETTING_FIELDS, terms) &&
          terms->years_from < 10000 &&
          (terms->column_formats =
               read_objects(reader, get_value(reader, encoding, "habits"), COLUMN_FORMAT_FIELDS,
                            sizeof(of_column_format), &terms->column_format_count))))
        return false;

    return read_fields(reader, encoding, NUMBERING_FIELDS, terms) && terms->first_number <= 1 &&
           terms->numbered_column_count <= (terms->variable_count ? 0 : OF_MAX_COEFFICIENT_COUNT) &&
           read_boolean(get_value(reader, encoding, "libsvm"), &reader->model->is_libsvm) &&
           (!reader->model->is_libsvm || terms->variable_count + terms->offset_count == 0);
}

static bool read_count_array(const json_t *array, int64_t size, double *out)
{
    if (!out || !read_reals(array, size, true, out)) return false;
    for (int64_t k = 0; k < size; k++)
        if (isnan(out[k])) out[k] = OF_SUPPRESSED_COUNT;
    return true;
}

static bool read_indicators(of_model_reader *reader, const json_t *list)
{
    const int64_t class_count = reader->model->family.class_count,
                  column_count = of_count_columns(&reader->model->terms);
    if (count_items(list) == 0) return json_is_array(list);
    double *counts = reader->model->terms.indicator_counts =
        OF_NEW(reader->pool, double, (column_count * class_count));
    for (int64_t k = 0; counts && k < column_count * class_count; k++) counts[k] = NAN;
    bool is_valid = counts != nullptr;
    for (int64_t k = 0; is_valid && k < count_items(list); k++) {
        int64_t j = 0;
        is_valid =
            read_index(get_value(reader, get_item(list, k), "column"), 0, column_count, &j) &&
            read_count_array(get_value(reader, get_item(list, k), "counts"), class_count,
                             counts + j * class_count);
    }
    return is_valid;
}

bool of_read_class_counts(of_model_reader *reader, const json_t *encoding)
{
    const json_t *list = get_value(reader, encoding, "variables");
    for (int64_t k = 0; k < reader->model->terms.variable_count; k++) {
        of_variable *variable = &reader->model->terms.variables[k];
        const json_t *counts = get_value(reader, get_item(list, k), "counts");
        const int64_t size = variable->level_count * reader->model->family.class_count;
        if (!counts) continue;
        variable->class_counts =
            count_items(counts) == size ? OF_NEW(reader->pool, double, size) : nullptr;
        if (!read_count_array(counts, size, variable->class_counts)) return false;
    }
    return reader->version < 4 ||
           read_indicators(reader, get_value(reader, encoding, "indicators"));
}
