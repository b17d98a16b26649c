/* The command's flags: those of the library's option table, and then those of the command itself,
 * which mostly select its output. */
#ifndef FLAGS_H
#define FLAGS_H

#include "oddsfit.h"

typedef enum {
    FLAG_ASSUME_NESTED,
    FLAG_TO,
    FLAG_C_PREFIX,
    FLAG_SQL_TABLE,
    FLAG_JSON,
    FLAG_OUTPUT,
    FLAG_PAPER_TABLE,
    FLAG_REPORT,
    FLAG_RESIDUALS,
    FLAG_TRACE,
    COMMAND_FLAG_COUNT
} command_flag;

/* The indices of the library's options are below this, and a command_flag is added to it. */
int count_library_options(void);

/* Returns the option at `index`, or nullptr past the end. */
const oddsfit_option *get_flag(int index);

bool accepts_flag(oddsfit_command command, const oddsfit_option *option);

/* Whether the flag may be given several times with different values. */
bool is_repeatable(const oddsfit_option *option);

#endif
