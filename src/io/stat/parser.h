/* Runs ReadStat's parsers on an of_input. The handlers receive the of_stat_file as their context.
 */
#ifndef OF_IO_STAT_PARSER_H
#define OF_IO_STAT_PARSER_H

#include "io/stat/file.h"

/* Parses the file from its start. */
[[nodiscard]] oddsfit_status of_parse_stat_file(of_stat_file *file, readstat_callbacks_t handlers);

/* Parses the SAS catalog that the settings name. */
[[nodiscard]] oddsfit_status of_parse_sas_catalog(of_stat_file *file,
                                                  readstat_callbacks_t handlers);

#endif
