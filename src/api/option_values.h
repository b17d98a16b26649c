/* The values in the fields of oddsfit_options: defaults, access by table entry, and range checks.
 */
#ifndef OF_API_OPTION_VALUES_H
#define OF_API_OPTION_VALUES_H

#include "api/option_table.h"

/* Stores `value` in the field of a switch, an integer, a size, a choice or a character. */
void of_store_integer_option(oddsfit_options *options, const of_option_spec *spec, uint64_t value);

/* Returns false for NaN. */
bool of_is_in_option_range(const of_option_spec *spec, double value);

/* Sets the message that `text` is not a valid value of the option, and returns the status. */
[[nodiscard]] oddsfit_status of_fail_option_value(const of_option_spec *spec, const char *text,
                                                  oddsfit_error *error);

/* As of_fail_option_value, for a number. */
[[nodiscard]] oddsfit_status of_fail_option_number(const of_option_spec *spec, double value,
                                                   oddsfit_error *error);

/* Checks that every field has its default or a value in its range. */
[[nodiscard]] oddsfit_status of_check_option_values(const oddsfit_options *options,
                                                    oddsfit_error *error);

#endif
