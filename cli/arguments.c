/* Parses the command line with getopt_long, whose table is built from the option tables. */
#include "arguments.h"

#include "flags.h"
#include "help.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_FLAG_COUNT = 256;
constexpr int FIRST_FLAG_CODE = 256; /* getopt_long returns this plus the index for get_flag */

/* Prints "<prefix> '<word>'<suffix>", or only the prefix if `word` is nullptr. Returns false. */
static bool report_usage_error(const arguments *args, const char *prefix, const char *word,
                               const char *suffix)
{
    fprintf(stderr, "oddsfit: %s", prefix);
    if (word) {
        fputs(" '", stderr);
        for (; *word; word++) fputc(*word >= ' ' && *word <= '~' ? *word : '?', stderr);
        fprintf(stderr, "'%s", suffix);
    }
    fprintf(stderr, "\nSee 'oddsfit %s%s--help'.\n", args->command ? args->command->name : "",
            args->command ? " " : "");
    return false;
}

static bool report_usage_message(const arguments *args, const char *message)
{
    return report_usage_error(args, message, nullptr, "");
}

/* Sets *exit_status after help or the version has been printed. Returns false. */
static bool finish_stdout(int *exit_status)
{
    *exit_status = fflush(stdout) != 0 || ferror(stdout) ? EXIT_DATA_ERROR : EXIT_SUCCESS;
    if (*exit_status != EXIT_SUCCESS) perror("oddsfit: cannot write the output");
    return false;
}

static bool add_output_file(arguments *args, const char *flag, const char *path,
                            oddsfit_format format)
{
    if (args->file_count == MAX_OUTPUT_FILE_COUNT)
        return report_usage_message(args, "at most 16 files can be written");
    const int last = args->file_count++;
    args->files[last] = args->files[0];
    args->files[format == ODDSFIT_FORMAT_MODEL ? 0 : last] = (output_file){flag, path, format};
    return true;
}

/* The extension of `path` selects the format. */
static bool add_paper_table(arguments *args, const char *path)
{
    static const char *const extensions[] = {".md", ".csv", ".html", ".tex"};
    const char *extension = strrchr(path, '.');
    for (size_t k = 0; extension && k < sizeof extensions / sizeof *extensions; k++)
        if (strcasecmp(extension, extensions[k]) == 0)
            return add_output_file(args, "--table", path,
                                   (oddsfit_format)(ODDSFIT_FORMAT_PAPER_MARKDOWN + k));
    return report_usage_error(
        args, "--table needs a file name that ends in .md, .csv, .html or .tex, not", path, "");
}

static bool set_language(arguments *args, const char *name)
{
    args->language = strcasecmp(name, "sql") == 0 ? ODDSFIT_TO_SQL : ODDSFIT_TO_C;
    args->has_language = args->language == ODDSFIT_TO_SQL || strcasecmp(name, "c") == 0;
    return args->has_language || report_usage_error(args, "--to must be c or sql, not", name, "");
}

static bool apply_command_flag(arguments *args, command_flag flag, const char *value)
{
    switch (flag) {
    case FLAG_ASSUME_NESTED: args->assumes_nested = true; return true;
    case FLAG_JSON: args->prints_json = true; return true;
    case FLAG_TRACE: args->prints_trace = true; return true;
    case FLAG_C_PREFIX: args->c_prefix = value; return true;
    case FLAG_SQL_TABLE: args->sql_table = value; return true;
    case FLAG_TO: return set_language(args, value);
    case FLAG_OUTPUT: return add_output_file(args, "-o", value, ODDSFIT_FORMAT_MODEL);
    case FLAG_PAPER_TABLE: return add_paper_table(args, value);
    case FLAG_REPORT:
        args->options->plots = true;
        return add_output_file(args, "--report", value, ODDSFIT_FORMAT_PAGE);
    case FLAG_RESIDUALS:
        args->options->diagnostics = true;
        return add_output_file(args, "--residuals", value, ODDSFIT_FORMAT_RESIDUALS);
    case COMMAND_FLAG_COUNT: break;
    }
    return false;
}

static bool apply_flag(arguments *args, int index, const char *value)
{
    const oddsfit_option *option = oddsfit_get_option(index);
    if (!option)
        return apply_command_flag(args, (command_flag)(index - count_library_options()),
                                  value ? value : "");
    oddsfit_error error;
    return oddsfit_set_option(args->option_set, option->flag, value, &error) == ODDSFIT_OK ||
           report_usage_message(args, error.message);
}

static bool reject_second_value(const arguments *args, const char *flag, const char *value)
{
    char prefix[96];
    snprintf(prefix, sizeof prefix, "--%s%s takes one value, but is given again with", flag,
             strcmp(flag, "output") == 0 ? " (-o)" : "");
    return report_usage_error(args, prefix, value,
                              strcmp(flag, "cluster") == 0
                                  ? "; multi-way clustering is not supported, so choose one column"
                                  : "; remove one of the two");
}

/* `table` must be zeroed, and have MAX_FLAG_COUNT + 2 entries. */
static void build_getopt_table(oddsfit_command command, struct option *table)
{
    *table++ = (struct option){"help", no_argument, nullptr, 'h'};
    const oddsfit_option *option = nullptr;
    for (int index = 0; index < MAX_FLAG_COUNT && (option = get_flag(index)); index++)
        if (accepts_flag(command, option))
            *table++ = (struct option){option->flag,
                                       option->type == ODDSFIT_OPTION_SWITCH ? no_argument
                                                                             : required_argument,
                                       nullptr, FIRST_FLAG_CODE + index};
}

/* For the codes ':' and '?' of getopt_long. `word` is the last argument that it consumed. */
static bool report_getopt_error(const arguments *args, int code, const char *word)
{
    if (code == ':') return report_usage_error(args, "the option", word, " needs a value");
    const bool is_short = optopt > 0 && optopt < FIRST_FLAG_CODE;
    return report_usage_error(args, "there is no option",
                              is_short ? (char[]){'-', (char)optopt, '\0'} : word, "");
}

/* For a library option that takes a value. `values` is indexed as get_flag is. */
static bool is_given(const char *const *values, const char *flag)
{
    int index = 0;
    while (oddsfit_get_option(index) != oddsfit_find_option(flag)) index++;
    return values[index] != nullptr;
}

/* Checks what the library cannot: the command's own flags, and flags that repeat a default. */
static bool check_flags(arguments *args, const char *const *values)
{
    const oddsfit_options *options = args->options;
    const oddsfit_command command = args->command->id;
    args->has_level = is_given(values, "level");
    args->has_threshold = is_given(values, "threshold");
    if (is_given(values, "l1-ratio") && !is_given(values, "lambda") && !options->path &&
        !options->folds)
        return report_usage_message(args,
                                    "--l1-ratio needs a penalty; add --lambda, --cv or --path");
    if (command == ODDSFIT_COMMAND_PREDICT && args->has_level && !options->prediction_limits)
        return report_usage_message(args, "--level applies to confidence intervals; add --limits");
    if (command == ODDSFIT_COMMAND_EXPORT && !args->has_language)
        return report_usage_message(args, "export needs a language: --to c or --to sql");
    if (args->language == ODDSFIT_TO_C ? args->sql_table : args->c_prefix)
        return report_usage_message(args, "--name is for C, and --table for SQL");
    return true;
}

/* Applies each flag with getopt_long. Returns false if the command should exit with *exit_status.
 */
static bool parse_flags(int argc, char **argv, arguments *args, int *exit_status)
{
    struct option table[MAX_FLAG_COUNT + 2] = {};
    const char *values[MAX_FLAG_COUNT] = {}; /* the last value of each flag */
    build_getopt_table(args->command->id, table);
    const char *short_flags = args->command->id == ODDSFIT_COMMAND_FIT ? ":ho:" : ":h";
    opterr = 0;
    for (int code = 0; (code = getopt_long(argc, argv, short_flags, table, nullptr)) != -1;) {
        if (code == 'h') {
            print_command_help(args->command);
            return finish_stdout(exit_status);
        }
        if (code == ':' || code == '?') return report_getopt_error(args, code, argv[optind - 1]);
        const int index =
            code == 'o' ? count_library_options() + FLAG_OUTPUT : code - FIRST_FLAG_CODE;
        if (optarg && values[index] && !is_repeatable(get_flag(index))) {
            if (strcmp(optarg, values[index]) == 0) continue;
            return reject_second_value(args, get_flag(index)->flag, optarg);
        }
        values[index] = optarg;
        if (!apply_flag(args, index, optarg)) return false;
    }
    return check_flags(args, values);
}

static bool parse_operands(int count, char **operands, arguments *args)
{
    const command_spec *command = args->command;
    if (count > command->max_operand_count)
        return report_usage_error(
            args, "unexpected argument", operands[command->max_operand_count],
            args->options->n_questions ? "; put the formula, and each contrast, in single quotes"
            : command->id == ODDSFIT_COMMAND_FIT ? "; put the entire formula in single quotes"
                                                 : "");
    if (count < command->min_operand_count)
        return report_usage_message(args, command->missing_operand_message);
    for (int k = 0; k < count; k++) args->operands[k] = operands[k];
    return true;
}

bool parse_arguments(int argc, char **argv, arguments *args, int *exit_status)
{
    *args = (arguments){};
    *exit_status = EXIT_USAGE_ERROR;
    if (argc < 2) {
        fputs(get_overview(), stderr);
        return false;
    }
    const char *name = argv[1];
    const bool requests_help =
        strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (requests_help || strcmp(name, "--version") == 0) {
        fputs(requests_help ? get_overview() : "oddsfit " ODDSFIT_VERSION "\n", stdout);
        return finish_stdout(exit_status);
    }
    args->command = find_command(name);
    if (!args->command)
        return report_usage_error(
            args, "there is no command", name,
            "; the commands are fit, predict, evaluate, export, show and compare");
    args->option_set = oddsfit_create_option_set();
    if (!args->option_set) {
        fputs("oddsfit: out of memory\n", stderr);
        *exit_status = EXIT_DATA_ERROR;
        return false;
    }
    args->options = oddsfit_get_options(args->option_set);
    return parse_flags(argc - 1, argv + 1, args, exit_status) &&
           parse_operands(argc - 1 - optind, argv + 1 + optind, args);
}

void free_arguments(const arguments *args) { oddsfit_free_option_set(args->option_set); }
