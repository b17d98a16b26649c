/* The oddsfit command: runs a subcommand through the public API, and reports its errors. */
#include "arguments.h"
#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The state of one run. main frees the models, of which the second may borrow from the first. */
typedef struct {
    const arguments *args;
    oddsfit_model *models[2];
    progress_meter meter;
    oddsfit_error error;
} command_context;

static bool write_stdout(const char *bytes, size_t length, void *)
{
    return fwrite(bytes, 1, length, stdout) == length && fflush(stdout) == 0;
}

/* Whether both paths name one regular file. An `input` of "-" is standard input. */
static bool is_same_file(const char *input, const char *output)
{
    struct stat first, second;
    const int result = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &first) : stat(input, &first);
    return result == 0 && stat(output, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Returns a description of the input file at `path`, or nullptr if the command does not read it. */
static const char *describe_input_file(const arguments *args, const char *path)
{
    const oddsfit_command command = args->command->id;
    if (args->options->catalog && is_same_file(args->options->catalog, path)) return "the catalog";
    if (command == ODDSFIT_COMMAND_FIT)
        return is_same_file(args->operands[0], path) ? "the data file" : nullptr;
    if (args->operands[1] && is_same_file(args->operands[1], path))
        return command == ODDSFIT_COMMAND_COMPARE ? "the model's file" : "the data file";
    return is_same_file(args->operands[0], path) ? "the model's file" : nullptr;
}

/* Fails if an output would overwrite an input or another output. */
static oddsfit_status check_output_files(const arguments *args, oddsfit_error *error)
{
    const char *writer = "the redirected output",
               *overwritten = describe_input_file(args, "/dev/stdout");
    for (const output_file *file = args->files;
         !overwritten && file < args->files + args->file_count; file++) {
        writer = file->flag;
        overwritten = describe_input_file(args, file->path);
        for (const output_file *earlier = args->files; earlier < file; earlier++)
            if (strcmp(earlier->path, file->path) == 0 || is_same_file(earlier->path, file->path))
                overwritten = "a file that another option writes";
    }
    if (!overwritten) return ODDSFIT_OK;
    snprintf(error->message, sizeof error->message,
             "%s names %s, which would be lost; choose another name", writer, overwritten);
    return ODDSFIT_BAD_ARGUMENT;
}

static oddsfit_format get_stdout_format(const arguments *args)
{
    return args->prints_json ? ODDSFIT_FORMAT_JSON : ODDSFIT_FORMAT_TABLE;
}

/* Attempts every output, and returns the first failure. Files come before stdout, because SIGPIPE
 * ends the process if the reader of a pipe closes it early. */
static oddsfit_status write_model_outputs(command_context *context, const oddsfit_model *model)
{
    const arguments *args = context->args;
    oddsfit_status first_status = ODDSFIT_OK;
    for (int k = 0; k <= args->file_count; k++) {
        oddsfit_error *error = first_status == ODDSFIT_OK ? &context->error : nullptr;
        const oddsfit_status status = k < args->file_count
                                          ? oddsfit_model_save_report(model, args->files[k].format,
                                                                      args->files[k].path, error)
                                          : oddsfit_model_report(model, get_stdout_format(args),
                                                                 write_stdout, nullptr, error);
        if (first_status == ODDSFIT_OK) first_status = status;
    }
    return first_status;
}

static oddsfit_status run_fit(command_context *context)
{
    const arguments *args = context->args;
    const oddsfit_status status = oddsfit_fit_file(
        args->operands[0], args->operands[1], args->options, &context->models[0], &context->error);
    clear_progress_bar(&context->meter);
    return status == ODDSFIT_OK ? write_model_outputs(context, context->models[0]) : status;
}

/* This and the following commands start with their first operand loaded into models[0]. */
static oddsfit_status run_show(command_context *context)
{
    const oddsfit_options *options = context->args->options;
    if (options->n_questions == 0) return write_model_outputs(context, context->models[0]);
    const oddsfit_status status =
        oddsfit_model_ask(context->models[0], options, &context->models[1], &context->error);
    return status == ODDSFIT_OK ? write_model_outputs(context, context->models[1]) : status;
}

static oddsfit_status run_compare(command_context *context)
{
    const arguments *args = context->args;
    oddsfit_term_test test;
    oddsfit_status status =
        oddsfit_model_load(args->operands[1], &context->models[1], &context->error);
    if (status == ODDSFIT_OK)
        status = oddsfit_compare(context->models[0], context->models[1], args->assumes_nested,
                                 &test, &context->error);
    if (status != ODDSFIT_OK) return status;
    printf(args->prints_json ? "{\"statistic\": %.17g, \"df\": %" PRId64 ", \"p_value\": %.17g}\n"
                             : "Likelihood-ratio test: chi-square %.3f on %" PRId64 " df, p %.4g\n",
           test.statistic, test.df, test.p_value);
    if (fflush(stdout) == 0) return ODDSFIT_OK;
    context->error = (oddsfit_error){"cannot write the output; check the free disk space"};
    return ODDSFIT_IO;
}

static oddsfit_status run_predict(command_context *context)
{
    const arguments *args = context->args;
    if (args->options->prediction_limits && !args->has_level)
        args->options->level = oddsfit_model_summary(context->models[0])->level;
    oddsfit_prediction_counts counts = {};
    const oddsfit_status status = oddsfit_write_predictions(
        context->models[0], args->operands[1], args->has_threshold ? args->options->threshold : NAN,
        args->options, write_stdout, nullptr, &counts, &context->error);
    clear_progress_bar(&context->meter);
    if (status == ODDSFIT_OK && counts.missing + counts.unseen > 0)
        fprintf(stderr,
                "oddsfit: %" PRId64 " of %" PRId64 " rows have no prediction: %" PRId64
                " with a missing value, %" PRId64 " with a level unseen in the fit%s%s\n",
                counts.missing + counts.unseen, counts.rows, counts.missing, counts.unseen,
                counts.unseen ? "; " : "", counts.example.message);
    return status;
}

static oddsfit_status run_evaluate(command_context *context)
{
    const arguments *args = context->args;
    oddsfit_error *error = &context->error;
    if (!args->has_level) args->options->level = oddsfit_model_summary(context->models[0])->level;
    oddsfit_metrics *metrics = nullptr;
    oddsfit_status status = oddsfit_evaluate_file(context->models[0], args->operands[1],
                                                  args->options, &metrics, error);
    clear_progress_bar(&context->meter);
    for (int k = 0; k < args->file_count && status == ODDSFIT_OK; k++)
        status =
            oddsfit_metrics_save_report(metrics, args->files[k].format, args->files[k].path, error);
    if (status == ODDSFIT_OK)
        status =
            oddsfit_metrics_report(metrics, get_stdout_format(args), write_stdout, nullptr, error);
    oddsfit_metrics_free(metrics);
    return status;
}

static oddsfit_status run_export(command_context *context)
{
    const arguments *args = context->args;
    const char *name = args->language == ODDSFIT_TO_C
                           ? (args->c_prefix ? args->c_prefix : "model")
                           : (args->sql_table ? args->sql_table : "data");
    return oddsfit_export(context->models[0], args->language, name, args->options, write_stdout,
                          nullptr, &context->error);
}

static oddsfit_status run_command(command_context *context)
{
    const arguments *args = context->args;
    oddsfit_status status = check_output_files(args, &context->error);
    if (status == ODDSFIT_OK && args->command->id != ODDSFIT_COMMAND_FIT)
        status = oddsfit_model_load(args->operands[0], &context->models[0], &context->error);
    if (status != ODDSFIT_OK) return status;
    switch (args->command->id) {
    case ODDSFIT_COMMAND_FIT: return run_fit(context);
    case ODDSFIT_COMMAND_PREDICT: return run_predict(context);
    case ODDSFIT_COMMAND_EVALUATE: return run_evaluate(context);
    case ODDSFIT_COMMAND_EXPORT: return run_export(context);
    case ODDSFIT_COMMAND_SHOW: return run_show(context);
    case ODDSFIT_COMMAND_COMPARE: return run_compare(context);
    }
    unreachable();
}

int main(int argc, char **argv)
{
    arguments args;
    int exit_status = EXIT_SUCCESS;
    if (!parse_arguments(argc, argv, &args, &exit_status)) {
        free_arguments(&args);
        return exit_status;
    }
    command_context context = {.args = &args,
                               .meter = make_progress_meter(
                                   args.prints_trace, args.command->id == ODDSFIT_COMMAND_PREDICT)};
    args.options->progress = show_progress;
    args.options->progress_context = &context.meter;
    signal(SIGXFSZ, SIG_IGN); /* so that exceeding RLIMIT_FSIZE is an ordinary write error */
    const oddsfit_status status = run_command(&context);
    oddsfit_model_free(context.models[1]);
    oddsfit_model_free(context.models[0]);
    free_arguments(&args);
    if (status == ODDSFIT_OK) return EXIT_SUCCESS;
    fprintf(stderr, "oddsfit: %s\n", context.error.message);
    return status == ODDSFIT_BAD_ARGUMENT ? EXIT_USAGE_ERROR : EXIT_DATA_ERROR;
}
