/* The subcommands: their operands, and the parts of their help that do not describe options. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "oddsfit.h"

constexpr int EXIT_DATA_ERROR = 1;
constexpr int EXIT_USAGE_ERROR = 2;

typedef struct {
    const char *name;
    oddsfit_command id;
    int min_operand_count, max_operand_count;
    const char *missing_operand_message;
    const char *description; /* the help before the options */
    const char *examples;    /* the help after the options */
} command_spec;

/* Returns nullptr if there is no such command. */
const command_spec *find_command(const char *name);

/* Returns the text of `oddsfit --help`. */
const char *get_overview(void);

#endif
