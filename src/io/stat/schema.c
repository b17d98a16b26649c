/* Reads the schema of a Stata, SPSS or SAS file: the names, date formats and value labels of its
 * variables. */
#include "io/stat/schema.h"

#include "base/numbers.h"
#include "io/missing_values.h"
#include "io/stat/layout.h"
#include "io/stat/parser.h"
#include "io/stat/value_labels.h"

#include <string.h>
#include <strings.h>

/* The days to 1970-01-01 from the epochs of Stata and SAS (1960-01-01) and SPSS (1582-10-14). */
constexpr int DAYS_FROM_1960 = 3653;
constexpr int DAYS_FROM_1582 = 141428;
constexpr int SECONDS_PER_DAY = 86400;

/* Returns true if `display_format`, without its width, is among `format_names`, in which each name
 * is followed by a space. */
static bool is_format_listed(const char *display_format, const char *format_names)
{
    size_t length = strlen(display_format);
    while (length > 0 && strchr("0123456789.", display_format[length - 1])) length--;
    for (const char *name = format_names; *name; name = strchr(name, ' ') + 1)
        if (strncasecmp(name, display_format, length) == 0 && name[length] == ' ') return true;
    return false;
}

/* Returns a column without value labels, with the epoch and time unit that `display_format`
 * implies. */
static of_stat_column make_stat_column(of_stat_format file_format, const char *display_format)
{
    if (file_format == OF_STATA && *display_format == '%') {
        display_format += 1 + (display_format[1] == '-');
        if (*display_format == 'd' || strncmp(display_format, "td", 2) == 0)
            return (of_stat_column){.label_set = -1, .epoch = DAYS_FROM_1960, .units_per_day = 1};
        if (strncasecmp(display_format, "tc", 2) == 0)
            return (of_stat_column){.label_set = -1,
                                    .epoch = 1e3 * SECONDS_PER_DAY * DAYS_FROM_1960,
                                    .units_per_day = 1e3 * SECONDS_PER_DAY};
    } else if (is_format_listed(display_format, "TIME DTIME MTIME HHMM TOD TIMEAMPM E8601TM ")) {
        return (of_stat_column){.label_set = -1, .epoch = 0, .units_per_day = SECONDS_PER_DAY};
    } else if (!of_is_sas_format(file_format)) {
        if (is_format_listed(display_format,
                             "DATE ADATE EDATE SDATE JDATE QYR MOYR WKYR DATETIME YMDHMS "))
            return (of_stat_column){.label_set = -1,
                                    .epoch = (double)SECONDS_PER_DAY * DAYS_FROM_1582,
                                    .units_per_day = SECONDS_PER_DAY};
    } else if (is_format_listed(
                   display_format,
                   "DATETIME DATEAMPM DTDATE MDYAMPM E8601DT B8601DT IS8601DT E8601DZ NLDATM ")) {
        return (of_stat_column){.label_set = -1,
                                .epoch = (double)SECONDS_PER_DAY * DAYS_FROM_1960,
                                .units_per_day = SECONDS_PER_DAY};
    } else if (is_format_listed(display_format,
                                "DATE E8601DA B8601DA IS8601DA WEEKDATE WEEKDATX WORDDATE WORDDATX "
                                "MONYY JULIAN NLDATE YYMON YYMM YYQ ") ||
               strncasecmp(display_format, "DDMMYY", 6) == 0 ||
               strncasecmp(display_format, "MMDDYY", 6) == 0 ||
               strncasecmp(display_format, "YYMMDD", 6) == 0) {
        return (of_stat_column){.label_set = -1, .epoch = DAYS_FROM_1960, .units_per_day = 1};
    }
    return (of_stat_column){.label_set = -1, .epoch = 0, .units_per_day = 0};
}

/* Returns the index of the label set with this name, which it creates if necessary. In SAS the name
 * is a format, whose width is ignored. */
static int32_t intern_label_set(of_stat_file *file, const char *name)
{
    int64_t length = (int64_t)strlen(name);
    while (of_is_sas_format(file->format) && length > 0 && strchr("0123456789.", name[length - 1]))
        length--;
    const int32_t set = of_intern_bytes(&file->label_set_names, name, length);
    file->label_sets = of_grow_array(file->input->pool, file->label_sets, &file->label_set_capacity,
                                     file->label_set_names.count, sizeof *file->label_sets);
    return set;
}

/* Returns the code with which a handler makes ReadStat abort after an error, or continue. */
static int get_handler_result(const of_stat_file *file)
{
    return file->input->pool->has_failed || file->status ? READSTAT_HANDLER_ABORT
                                                         : READSTAT_HANDLER_OK;
}

/* ReadStat's metadata handler, which runs the checks that need the parser's position after the
 * header. */
static int inspect_metadata(readstat_metadata_t *metadata, void *context)
{
    of_stat_file *file = context;
    if (file->format != OF_STATA && file->format != OF_SPSS) return READSTAT_HANDLER_OK;
    file->is_big_endian = metadata->endianness == READSTAT_ENDIAN_BIG;
    file->version = metadata->file_format_version;
    file->status = file->format == OF_STATA ? of_index_strls(file, metadata)
                                            : of_inspect_spss_cases(file, metadata);
    return get_handler_result(file);
}

/* ReadStat's variable handler, which appends a field to the schema. */
static int add_variable(int index, readstat_variable_t *variable, const char *label_set_name,
                        void *context)
{
    of_stat_file *file = context;
    of_pool *pool = file->input->pool;
    const int64_t field = file->base.field_count;
    const char *name = readstat_variable_get_name(variable),
               *display_format = readstat_variable_get_format(variable);
    file->names =
        of_grow_array(pool, file->names, &file->name_capacity, field + 1, sizeof *file->names);
    file->types =
        of_grow_array(pool, file->types, &file->type_capacity, field + 1, sizeof *file->types);
    file->columns = of_grow_array(pool, file->columns, &file->column_capacity, field + 1,
                                  sizeof *file->columns);
    if (pool->has_failed || index != field) return READSTAT_HANDLER_ABORT;
    const bool is_text = readstat_variable_get_type_class(variable) == READSTAT_TYPE_CLASS_STRING;
    file->names[field] = of_copy_printable(pool, name ? name : "");
    file->types[field] = is_text ? OF_TEXT : OF_NUMERIC;
    file->columns[field] = make_stat_column(file->format, display_format ? display_format : "");
    if (!label_set_name && file->format == OF_SAS_TRANSPORT) label_set_name = display_format;
    if (label_set_name && *label_set_name && !is_text && !file->input->settings.uses_codes)
        file->columns[field].label_set = intern_label_set(file, label_set_name);
    file->row_length += (int64_t)readstat_variable_get_storage_width(variable);
    file->base.field_count++;
    return get_handler_result(file);
}

/* ReadStat's value label handler. It ignores empty labels, and those of strings and of missing
 * codes. */
static int add_value_label(const char *name, readstat_value_t value, const char *label,
                           void *context)
{
    of_stat_file *file = context;
    of_pool *pool = file->input->pool;
    if (!name || !label || !*label ||
        readstat_value_type_class(value) == READSTAT_TYPE_CLASS_STRING ||
        isnan(readstat_double_value(value)))
        return get_handler_result(file);
    const int32_t index = intern_label_set(file, name);
    if (pool->has_failed) return get_handler_result(file);
    of_value_label_set *set = &file->label_sets[index];
    set->items =
        of_grow_array(pool, set->items, &set->capacity, set->count + 1, sizeof *set->items);
    double label_value = 0;
    if (!of_parse_number(label, (int64_t)strlen(label), &label_value)) label_value = NAN;
    if (!pool->has_failed)
        set->items[set->count++] = (of_value_label){readstat_double_value(value),
                                                    of_copy_string(pool, label), label_value};
    return get_handler_result(file);
}

static int record_weight_variable(readstat_variable_t *variable, void *context)
{
    of_stat_file *file = context;
    if (variable)
        file->weight_name =
            of_copy_printable(file->input->pool, readstat_variable_get_name(variable));
    return get_handler_result(file);
}

double of_get_stat_number(const of_stat_file *file, readstat_variable_t *variable,
                          readstat_value_t value)
{
    double number = readstat_value_is_missing(value, variable) ? NAN : readstat_double_value(value);
    /* A float32 stands for its shortest decimal, which a text export of the file would contain. */
    if (readstat_value_type(value) == READSTAT_TYPE_FLOAT && isfinite(number) &&
        number != floor(number))
        number = of_round_to_shortest_decimal((float)number);
    const char *const *missing_values = file->input->settings.missing_values;
    const of_stat_column *column = &file->columns[readstat_variable_get_index(variable)];
    if (column->units_per_day == 0) {
        of_replace_missing_numbers(missing_values, false, &number, 1);
        return number;
    }
    double days = (number - column->epoch) / column->units_per_day;
    return of_replace_missing_dates(missing_values, &days, 1) ? NAN : number;
}

static int select_labelled_variable(int index, readstat_variable_t *, const char *, void *context)
{
    const of_stat_file *file = context;
    return index < file->base.field_count && file->types[index] == OF_CATEGORIES
               ? READSTAT_HANDLER_OK
               : READSTAT_HANDLER_SKIP_VARIABLE;
}

/* Makes a labelled column numeric at its first value that has no label. */
static int check_value_is_labelled(int row, readstat_variable_t *variable, readstat_value_t value,
                                   void *context)
{
    of_stat_file *file = context;
    const int field = readstat_variable_get_index(variable);
    if (field >= file->base.field_count || file->types[field] != OF_CATEGORIES ||
        of_is_deleted_row(file, row))
        return READSTAT_HANDLER_OK;
    const double code = of_get_stat_number(file, variable, value);
    if (!isnan(code) && !of_find_value_label(file, field, code)) {
        file->types[field] = OF_NUMERIC;
        file->columns[field].is_partly_labelled = true;
        file->columns[field].unlabelled_code = code;
    }
    if (row % 4096 == 0) file->status = of_report_input_progress(file->input);
    return get_handler_result(file);
}

/* A column is a factor only if each of its values has a label, so a file with value labels needs a
 * pass over the values. */
oddsfit_status of_read_stat_schema(of_stat_file *file)
{
    if (file->format == OF_SAS) OF_TRY(of_inspect_sas_pages(file));
    OF_TRY(of_parse_stat_file(file, (readstat_callbacks_t){.metadata = inspect_metadata,
                                                           .variable = add_variable,
                                                           .value_label = add_value_label,
                                                           .fweight = record_weight_variable}));
    if (file->format == OF_STATA) OF_TRY(of_check_stata_end(file));
    if (file->format == OF_SAS_TRANSPORT) OF_TRY(of_check_transport_rows(file));
    if (file->input->settings.catalog_path)
        OF_TRY(of_parse_sas_catalog(file, (readstat_callbacks_t){.value_label = add_value_label}));
    file->base.field_names = file->names;
    file->base.types = file->types;
    for (int64_t k = 0; k < file->label_set_names.count; k++)
        if (file->label_sets[k].count > 0)
            OF_TRY(of_finalize_value_labels(file, &file->label_sets[k]));
    bool has_labelled_column = false;
    for (int64_t field = 0; field < file->base.field_count; field++)
        if (file->columns[field].label_set >= 0 &&
            file->label_sets[file->columns[field].label_set].count > 0)
            file->types[field] = OF_CATEGORIES, has_labelled_column = true;
    return has_labelled_column
               ? of_parse_stat_file(file,
                                    (readstat_callbacks_t){.variable = select_labelled_variable,
                                                           .value = check_value_is_labelled})
               : ODDSFIT_OK;
}
