/* Parses dates, times of day and timestamps, in the day-first and the month-first order. */
#include "base/unicode.h"
#include "io/cell_parser.h"

#include <math.h>
#include <string.h>
#include <strings.h>

constexpr int SECONDS_PER_DAY = 86400;
/* The day number of 1970-01-01, if 0000-03-01 is day 1. */
constexpr int UNIX_EPOCH_DAY = 719469;

typedef struct {
    const char *position, *end;
} text_cursor;

/* A number and its digit count. A month name has the month's number and 0 digits. */
typedef struct {
    int value, digit_count;
} date_component;

/* Consumes the next character if it is one of `characters`, and returns whether it did. */
static bool accept_character(text_cursor *cursor, const char *characters)
{
    const bool is_match = cursor->position < cursor->end && *cursor->position &&
                          strchr(characters, *cursor->position);
    cursor->position += is_match;
    return is_match;
}

/* Consumes the first `length` bytes of `word`, in any letter case, and returns whether it did. */
static bool accept_word(text_cursor *cursor, const char *word, size_t length)
{
    const bool is_match = cursor->end - cursor->position >= (int64_t)length &&
                          strncasecmp(cursor->position, word, length) == 0;
    if (is_match) cursor->position += length;
    return is_match;
}

static bool skip_spaces(text_cursor *cursor)
{
    const char *start = cursor->position;
    for (int size = 0; (size = of_get_space_length(cursor->position, cursor->end));)
        cursor->position += size;
    return cursor->position > start;
}

static date_component read_digits(text_cursor *cursor, int max_digit_count)
{
    date_component component = {};
    for (; component.digit_count < max_digit_count && cursor->position < cursor->end &&
           *cursor->position >= '0' && *cursor->position <= '9';
         component.digit_count++)
        component.value = 10 * component.value + *cursor->position++ - '0';
    return component;
}

/* Reads a number or an English month name. The value is -1 if there is neither. */
static date_component read_component(text_cursor *cursor)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    const date_component number = read_digits(cursor, 5);
    if (number.digit_count) return number;
    for (int k = 0; k < 12; k++)
        if (accept_word(cursor, months[k], strlen(months[k])) ||
            (k == 8 && accept_word(cursor, "sept", 4)) || accept_word(cursor, months[k], 3))
            return (date_component){k + 1, 0};
    return (date_component){-1, 0};
}

/* Returns the days since 1970-01-01 in the Gregorian calendar, or NaN for an invalid date. The
 * formula counts years from March, so that a leap day ends the year. */
static double count_days_since_epoch(int year, date_component month, date_component day)
{
    static const int month_lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    const int m = month.value;
    const bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || m < 1 || m > 12 || month.digit_count > 2 || day.digit_count < 1 ||
        day.digit_count > 2 || day.value < 1 ||
        day.value > month_lengths[m - 1] + (m == 2 && is_leap_year))
        return NAN;
    const int y = year - (m < 3), days = 365 * y + y / 4 - y / 100 + y / 400 +
                                         (153 * ((m + 9) % 12) + 2) / 5 + day.value;
    return days - UNIX_EPOCH_DAY;
}

/* Returns the time zone's offset from UTC in seconds, 0 if there is no zone, or NaN if it is
 * invalid. */
static double read_utc_offset(text_cursor *cursor)
{
    if (cursor->position == cursor->end || accept_character(cursor, "Z") ||
        accept_word(cursor, "UTC", 3) || accept_word(cursor, "GMT", 3))
        return 0;
    const double sign = accept_character(cursor, "+")   ? 1
                        : accept_character(cursor, "-") ? -1
                                                        : NAN;
    const date_component hours = read_digits(cursor, 2);
    accept_character(cursor, ":");
    const date_component minutes = read_digits(cursor, 2);
    return hours.digit_count == 2 && minutes.digit_count != 1 && hours.value < 24 &&
                   minutes.value < 60
               ? sign * (3600 * hours.value + 60 * minutes.value)
               : NAN;
}

/* Returns the seconds after midnight, or NaN if the time is invalid. */
static double read_time(text_cursor *cursor)
{
    date_component hours = read_digits(cursor, 2), seconds = {0, 2};
    const date_component minutes =
        accept_character(cursor, ":") ? read_digits(cursor, 2) : (date_component){};
    double fraction = 0;
    if (accept_character(cursor, ":")) {
        seconds = read_digits(cursor, 2);
        const date_component fraction_digits =
            accept_character(cursor, ".,") ? read_digits(cursor, 9) : (date_component){};
        fraction = fraction_digits.digit_count
                       ? fraction_digits.value / pow(10, fraction_digits.digit_count)
                       : 0;
    }
    skip_spaces(cursor);
    const bool is_am = accept_word(cursor, "am", 2), is_pm = !is_am && accept_word(cursor, "pm", 2);
    if (!hours.digit_count || minutes.digit_count != 2 || seconds.digit_count != 2 ||
        hours.value > (is_am || is_pm ? 12 : 24) || minutes.value > 59 || seconds.value > 60)
        return NAN;
    if (is_am || is_pm) hours.value = hours.value % 12 + 12 * is_pm;
    skip_spaces(cursor);
    return 3600 * hours.value + 60 * minutes.value + seconds.value + fraction;
}

/* Reads three components. A numeric date needs the same separator (- / or .) twice, and a date with
 * a month name allows any separator or none. */
static bool read_date_components(text_cursor *cursor, date_component components[3])
{
    char separators[2] = {};
    for (int k = 0; k < 3; k++) {
        if ((components[k] = read_component(cursor)).value < 0) return false;
        if (k < 2 && accept_character(cursor, "-/.,")) separators[k] = cursor->position[-1];
        if (k < 2) skip_spaces(cursor);
    }
    return components[2].digit_count &&
           (!components[0].digit_count || !components[1].digit_count ||
            (separators[0] == separators[1] && separators[0] && separators[0] != ','));
}

/* Returns the four-digit year, or 0 if it cannot be determined. */
static int expand_year(date_component year, int years_from)
{
    if (year.digit_count == 4) return year.value;
    return year.digit_count == 2 && years_from
               ? years_from + (year.value + 100 - years_from % 100) % 100
               : 0;
}

of_parsed_cell of_parse_date_time(const char *text, const char *end, int years_from)
{
    text_cursor cursor = {text, end};
    date_component components[3];
    if (!read_date_components(&cursor, components)) {
        cursor.position = text;
        const double seconds = read_time(&cursor);
        const bool may_be_ratio = end - text == 4 && *text == '1';
        return isnan(seconds) || cursor.position < end
                   ? (of_parsed_cell){}
                   : (of_parsed_cell){OF_TIME_OF_DAY | OF_CURRENCIES |
                                          (may_be_ratio ? OF_RATIO : 0),
                                      {seconds / SECONDS_PER_DAY, NAN}};
    }
    double seconds = 0;
    if (cursor.position < end) {
        const bool has_time_separator = accept_character(&cursor, "T:,");
        seconds = skip_spaces(&cursor) || has_time_separator ? read_time(&cursor) : NAN;
        seconds -= read_utc_offset(&cursor);
    }
    const bool is_year_first = components[0].digit_count == 4,
               has_month_name = !components[0].digit_count || !components[1].digit_count;
    const int year = expand_year(components[is_year_first ? 0 : 2], years_from);
    of_parsed_cell cell = {};
    for (int k = 0; k < 2 && cursor.position == end; k++) {
        const bool is_month_first = has_month_name ? !components[0].digit_count : k;
        const double days = is_year_first
                                ? count_days_since_epoch(year, components[1], components[2])
                                : count_days_since_epoch(year, components[!is_month_first],
                                                         components[is_month_first]);
        cell.values[k] = (days * SECONDS_PER_DAY + seconds) / SECONDS_PER_DAY;
        if (!isnan(cell.values[k]))
            cell.formats |= (k ? OF_MONTH_FIRST : OF_DAY_FIRST) | OF_CURRENCIES;
    }
    return cell;
}
