/* The variables of a Stata, SPSS or SAS file, and the decoding of their numeric values. */
#ifndef OF_IO_STAT_SCHEMA_H
#define OF_IO_STAT_SCHEMA_H

#include "io/stat/file.h"

/* Validates the file, and reads the names, types, date formats and value labels of its fields. */
[[nodiscard]] oddsfit_status of_read_stat_schema(of_stat_file *file);

/* Returns a numeric value in the file's units, or NaN if the file or the settings declare it
 * missing. */
double of_get_stat_number(const of_stat_file *file, readstat_variable_t *variable,
                          readstat_value_t value);

#endif
