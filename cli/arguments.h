/* The parsed command line. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include "commands.h"

constexpr int MAX_OUTPUT_FILE_COUNT = 16;

typedef struct {
    const char *flag, *path;
    oddsfit_format format;
} output_file;

typedef struct {
    const command_spec *command;
    const char *operands[2]; /* in the order of the command's usage; nullptr if absent */
    oddsfit_option_set *option_set;
    oddsfit_options *options; /* those of `option_set` */
    bool has_level, has_threshold;

    output_file files[MAX_OUTPUT_FILE_COUNT]; /* a model file is the first */
    int file_count;
    bool prints_json, prints_trace, assumes_nested;

    /* For export. */
    bool has_language;
    oddsfit_language language;
    const char *c_prefix, *sql_table; /* nullptr if absent */
} arguments;

/* Returns true if a command is to be run. Otherwise it has printed help or an error message, and
 * has set *exit_status. In both cases the caller must call free_arguments. */
bool parse_arguments(int argc, char **argv, arguments *args, int *exit_status);
void free_arguments(const arguments *args);

#endif
