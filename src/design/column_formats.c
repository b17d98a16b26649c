/* Records the formats of the training columns, and compares the units of new data with them. */
#include "design/column_formats.h"

#include "base/tail_mean.h"

#include <math.h>
#include <string.h>

constexpr double RANGE_TOLERANCE = 1.25;
constexpr int64_t RUN_COUNT = 8;
constexpr int64_t RUN_ROWS = 32;
constexpr int64_t SAMPLE_SIZE = RUN_COUNT * RUN_ROWS;
/* Half of the days from Excel's epoch to 1970. A larger shift suggests Excel's serial dates. */
constexpr double MAX_DATE_SHIFT = 12'784;

/* Fills `sample` with up to SAMPLE_SIZE values, and returns their count. They are from RUN_COUNT
 * disjoint runs of rows, spread over the table. */
static int64_t sample_column(const of_table *table, int64_t column, double *sample)
{
    int64_t sample_size = 0, previous_end = 0;
    const of_batch *previous_batch = nullptr;
    for (int64_t run = 0; run < RUN_COUNT && table->row_count > 0; run++) {
        const of_batch *batch = &table->batches[run * table->batch_count / RUN_COUNT];
        const int64_t first = of_max(run * batch->row_count / RUN_COUNT,
                                     batch == previous_batch ? previous_end : 0),
                      count = of_min(RUN_ROWS, batch->row_count - first);
        double scratch[RUN_ROWS];
        const double *values =
            count ? of_get_batch_numbers(batch, column, first, count, scratch) : scratch;
        for (int64_t i = 0; i < count; i++)
            if (!isnan(values[i])) sample[sample_size++] = values[i];
        previous_batch = batch;
        previous_end = first + count;
    }
    return sample_size;
}

/* Rounding prevents the recovery of a value from the difference of two means. */
static double round_to_two_digits(double value)
{
    const double unit = pow(10, floor(log10(fabs(value))) - 1),
                 rounded = round(value / unit) * unit;
    return isfinite(rounded) ? rounded : value;
}

/* Returns what the stream has inferred about `column`, with the range from `low` to `high`. */
static of_column_format get_stream_format(const of_selection *selection, const of_table *table,
                                          int64_t column, double low, double high)
{
    const of_stream *stream = selection->stream;
    of_column_format format = {.column_name = table->columns[column].name,
                               .separator = "",
                               .notation = "",
                               .unit = "",
                               .low = low,
                               .high = high};
    if (stream->get_column_format)
        stream->get_column_format(stream, selection->requests[column].field, &format);
    return format;
}

/* Each end of the range is the mean of `tail_size` sampled values. With fewer, it is empty. */
static of_column_format describe_numbers(const of_selection *selection, const of_table *table,
                                         int64_t column, int64_t tail_size)
{
    of_column_format format = get_stream_format(selection, table, column, INFINITY, -INFINITY);
    double sample[SAMPLE_SIZE];
    const int64_t sample_size = sample_column(table, column, sample);
    if (sample_size < tail_size) return format;
    format.high = of_compute_tail_mean(sample, sample_size, tail_size, 1);
    format.low = of_compute_tail_mean(sample, sample_size, tail_size, -1);
    return format;
}

/* A factor has a column format only if its levels could be mistaken for codes; otherwise {}. */
static of_column_format describe_labels(const of_selection *selection, const of_table *table,
                                        int64_t column)
{
    const of_column_format format = get_stream_format(selection, table, column, 0, 0);
    return strcmp(format.notation, OF_VALUE_LABEL_NOTATION) == 0 ? format : (of_column_format){};
}

oddsfit_status of_learn_column_formats(of_terms *terms, const of_selection *selection,
                                       const of_table *table, of_pool *pool)
{
    const int64_t count =
        selection->request_count > OF_MAX_UNPENALISED_COEFFICIENTS ? 0 : selection->request_count;
    terms->years_from = table->reader_settings.years_from;
    terms->uses_codes = table->reader_settings.uses_codes;
    terms->column_formats = OF_NEW(pool, of_column_format, count);
    for (int64_t k = 0; terms->column_formats && k < count; k++) {
        of_column_format format = table->columns[k].has_labels
                                      ? describe_labels(selection, table, k)
                                      : describe_numbers(selection, table, k, OF_MIN_GROUP_SIZE);
        if (!format.column_name) continue;
        format.low = round_to_two_digits(format.low);
        format.high = round_to_two_digits(format.high);
        format.column_name = of_copy_string(pool, format.column_name);
        format.separator = of_copy_string(pool, format.separator);
        terms->column_formats[terms->column_format_count++] = format;
    }
    return pool->has_failed ? of_fail_no_memory(table->task->error) : ODDSFIT_OK;
}

void of_serialize_column_ranges(of_serializer *serializer, of_terms *terms)
{
    for (int64_t k = 0; k < terms->column_format_count; k++) {
        of_serialize_minimum(serializer, &terms->column_formats[k].low);
        of_serialize_maxima(serializer, &terms->column_formats[k].high, 1);
    }
}

void of_attach_column_formats(const of_terms *terms, of_selection *selection)
{
    const of_column_format **format_of_field =
        OF_NEW(selection->pool, const of_column_format *, selection->stream->field_count);
    if (!format_of_field) return;
    for (int64_t k = 0; terms->column_formats && k < terms->column_format_count; k++) {
        const of_column_format *format = &terms->column_formats[k];
        int64_t field = 0;
        if (of_find_field(&selection->names, format->column_name, &field, nullptr) == ODDSFIT_OK)
            format_of_field[field] = format;
    }
    for (int64_t k = 0; k < selection->request_count; k++)
        selection->requests[k].format = format_of_field[selection->requests[k].field];
}

const of_column_format *of_find_column_format(const of_terms *terms, const char *column_name)
{
    static const of_column_format UNKNOWN_FORMAT = {.unit = ""};
    for (int64_t k = 0; terms->column_formats && k < terms->column_format_count; k++)
        if (strcmp(terms->column_formats[k].column_name, column_name) == 0)
            return &terms->column_formats[k];
    return &UNKNOWN_FORMAT;
}

static bool has_range(const of_column_format *format) { return format->low <= format->high; }

/* Returns NaN if the range is unknown. */
static double get_max_magnitude(const of_column_format *format)
{
    return has_range(format) ? fmax(fabs(format->low), fabs(format->high)) : NAN;
}

/* Returns the factor, at least 1, by which magnitudes from `low` to `high` miss the `training`
 * range. Its ends are tail means, so the end nearer to 0 is extended by 10% of the width. */
static double compute_range_distance(const of_column_format *training, double low, double high)
{
    const double min_magnitude = fmax(0, fmax(low, -high)),
                 max_magnitude = fmax(fabs(low), fabs(high)),
                 training_min_magnitude = fmax(0, fmax(training->low, -training->high) -
                                                      (training->high - training->low) / 10);
    return fmax(1, fmax(min_magnitude / get_max_magnitude(training),
                        training_min_magnitude / max_magnitude));
}

/* Returns whether the range from `low` to `high` misses the `training` range, and is closer when
 * multiplied by `factor`. RANGE_TOLERANCE allows for the training range being approximate. */
static bool is_closer_when_scaled(const of_column_format *training, double low, double high,
                                  double factor)
{
    return compute_range_distance(training, low, high) >
           fmax(RANGE_TOLERANCE, compute_range_distance(training, factor * low, factor * high));
}

const char *of_explain_unit_ambiguity(const of_column_format *format, double value)
{
    if (strcmp(format->unit, "date") == 0 && value >= 1800 && value <= 2200)
        return "the column holds dates; write one in full, as in 2024-01-31";
    if (strcmp(format->unit, "%") == 0 && (fabs(value) > fmax(1, 3 * get_max_magnitude(format)) ||
                                           is_closer_when_scaled(format, value, value, 0.01)))
        return "the column holds percentages; write one with its sign, as in 12%";
    return nullptr;
}

/* Two different units always conflict. Plain numbers are compatible with a unit if their magnitude
 * fits it. Without the training range, only numbers below 1 fit, as percentages or times. */
static bool has_unit_conflict(const of_column_format *training, const of_column_format *current)
{
    if (strcmp(training->unit, current->unit) == 0 || current->low > current->high) return false;
    if (training->unit[0] && current->unit[0]) return true;
    const char *unit = training->unit[0] ? training->unit : current->unit;
    if (strcmp(unit, "date") == 0)
        return !has_range(training) || current->low > training->high + MAX_DATE_SHIFT ||
               current->high < training->low - MAX_DATE_SHIFT;
    if (strcmp(unit, "%") == 0 && is_closer_when_scaled(training, current->low, current->high,
                                                        training->unit[0] ? 0.01 : 100))
        return true;
    if (strcmp(unit, "%") != 0 && strcmp(unit, "time") != 0) return false;
    const double training_magnitude = get_max_magnitude(training),
                 magnitude = get_max_magnitude(current);
    return training->unit[0] ? magnitude >= fmax(1, 3 * training_magnitude)
                             : !(training_magnitude <= 1.5 || training_magnitude <= 10 * magnitude);
}

static const char *describe_unit(const char *unit)
{
    static const char *const DESCRIPTIONS[][2] = {
        {"", "plain numbers"}, {"%", "percentages"}, {"date", "dates"}, {"time", "times of day"}};
    for (size_t k = 0; k < sizeof DESCRIPTIONS / sizeof *DESCRIPTIONS; k++)
        if (strcmp(unit, DESCRIPTIONS[k][0]) == 0) return DESCRIPTIONS[k][1];
    return unit;
}

oddsfit_status of_check_column_formats(const of_selection *selection, const of_table *table)
{
    for (int64_t k = 0; k < selection->request_count; k++) {
        const of_column_format *training = selection->requests[k].format;
        if (!training || table->columns[k].has_labels) continue;
        const of_column_format current = describe_numbers(selection, table, k, 1);
        if (!has_unit_conflict(training, &current)) continue;
        if (!has_range(training))
            return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                           "%s: '%.60s' has %.20s, but the fit had %.20s; write the column in the "
                           "format of the training data",
                           table->name, current.column_name, describe_unit(current.unit),
                           describe_unit(training->unit));
        return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                       "%s: '%.60s' has %.20s that read as up to %.6g, but the fit had %.20s from "
                       "about %.6g to %.6g; write the column in the format of the training data",
                       table->name, current.column_name, describe_unit(current.unit), current.high,
                       describe_unit(training->unit), training->low, training->high);
    }
    return ODDSFIT_OK;
}
