/* Helpers for the fuzz targets. In addition to the sanitizers' checks, they verify that every error
 * has a message, and that every fitted model can be reported, saved, loaded and used to predict. */
#ifndef FUZZ_H
#define FUZZ_H

#include "../simulate.h"
#include "base/descriptor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char FUZZ_ROWS[] =
    "y,a,b,g,k,w\n1,0.5,3,u,1,1\n0,1.5,2,v,2,2\n1,-2,5,\"w,\",3,1\n0,4,1,u,1,3\n1,3,NA,v,2,1\n"
    "0,0.25,7,u,3,0\n1,2,2,v,1,2\n0,-1,4,\"w,\",2,1\n1,1,6,u,3,1\n0,2,8,v,1,1\n";

enum { DATA_FILE, MODEL_FILE };

/* Replaces the contents of the unlinked file `file_index`, and returns a path to it. */
static inline const char *write_temporary_file(int file_index, const void *bytes, size_t size)
{
    static FILE *files[2];
    static char paths[2][32];
    if (!files[file_index]) files[file_index] = tmpfile();
    if (!files[file_index]) abort();
    const int descriptor = fileno(files[file_index]);
    snprintf(paths[file_index], sizeof paths[file_index], "/proc/self/fd/%d", descriptor);
    if (ftruncate(descriptor, 0) || lseek(descriptor, 0, SEEK_SET) ||
        !of_write_fully(descriptor, bytes, (int64_t)size))
        abort();
    return paths[file_index];
}

/* Returns true on success. Aborts if an error's message is empty or has an escape character. */
static inline bool check_status(oddsfit_status status, const oddsfit_error *error)
{
    if (status != ODDSFIT_OK && (!error->message[0] || strchr(error->message, '\033'))) abort();
    return status == ODDSFIT_OK;
}

static inline oddsfit_options make_serial_options(void)
{
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    options.threads = 1;
    return options;
}

/* Runs the reports, exports, evaluation, comparison, contrasts and prediction on `model`. */
static inline void exercise_model(const oddsfit_model *model, const char *data_path)
{
    oddsfit_options options = make_serial_options();
    oddsfit_error error;
    if (oddsfit_model_report(model, ODDSFIT_FORMAT_TABLE, discard_output, nullptr, &error)) abort();
    if (oddsfit_model_report(model, ODDSFIT_FORMAT_JSON, discard_output, nullptr, &error)) abort();
    if (oddsfit_model_report(model, ODDSFIT_FORMAT_PAGE, discard_output, nullptr, &error)) abort();
    check_status(
        oddsfit_export(model, ODDSFIT_TO_C, "model", nullptr, discard_output, nullptr, &error),
        &error);
    check_status(
        oddsfit_export(model, ODDSFIT_TO_SQL, "data", nullptr, discard_output, nullptr, &error),
        &error);
    oddsfit_metrics *metrics = nullptr;
    if (check_status(oddsfit_evaluate_file(model, data_path, &options, &metrics, &error), &error) &&
        oddsfit_metrics_report(metrics, ODDSFIT_FORMAT_PAGE, discard_output, nullptr, &error))
        abort();
    oddsfit_metrics_free(metrics);
    oddsfit_term_test test;
    check_status(oddsfit_compare(model, model, false, &test, &error), &error);
    check_status(
        oddsfit_model_report(model, ODDSFIT_FORMAT_PAPER_MARKDOWN, discard_output, nullptr, &error),
        &error);
    oddsfit_model *view = nullptr;
    options.questions = &(oddsfit_question){ODDSFIT_ASK_ODDS_RATIO, "a from 1 to 2"};
    options.n_questions = 1;
    check_status(oddsfit_model_ask(model, &options, &view, &error), &error);
    oddsfit_model_free(view);
    options.prediction_limits =
        oddsfit_model_covariance(model) && oddsfit_model_summary(model)->n_labels == 0;
    options.contributions = oddsfit_model_summary(model)->n_coefficients % 2;
    const double threshold = oddsfit_model_summary(model)->n_labels ? NAN : 0.5;
    check_status(oddsfit_write_predictions(model, data_path, threshold, &options, discard_output,
                                           nullptr, nullptr, &error),
                 &error);
}

#endif
