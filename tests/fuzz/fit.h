/* The fit that the fuzz targets for data and formulas share. */
#ifndef FUZZ_FIT_H
#define FUZZ_FIT_H

#include "fuzz.h"

#include "model/json.h"

constexpr int MAX_REPORT_COUNT = 200;

/* A progress callback that cancels long fits, which libFuzzer would report as timeouts. */
static inline bool limit_progress_reports(const oddsfit_progress *, void *report_count)
{
    return ++*(int *)report_count < MAX_REPORT_COUNT;
}

/* Fits a model with options that `variant` selects, restores it from its JSON, and exercises the
 * result. A contrast specification may follow the formula, after a semicolon. */
static inline void fit_and_exercise_model(const char *data_path, char *formula, const char *weights,
                                          size_t variant)
{
    oddsfit_options options = make_serial_options();
    oddsfit_model *model = nullptr, *restored = nullptr;
    oddsfit_error error;
    oddsfit_question contrast;
    int report_count = 0;
    options.weights = weights;
    options.multinomial = variant % 7 < 2;
    if (!options.multinomial && variant % 29 < 8)
        options.link = variant % 2 ? ODDSFIT_PROBIT : ODDSFIT_CLOGLOG;
    options.l1_ratio = (double)(variant % 3) / 2;
    options.lambda = variant % 11 < 4 ? 0.01 : 0;
    options.folds = variant % 13 == 0 ? 2 : 0;
    options.n_lambdas = options.folds;
    options.memory = formula && variant % 4 == 0 ? 1024 : 0;
    options.plots = variant % 3 == 0;
    options.bootstraps = options.validation_folds = variant % 23 < 3 ? 2 : 0;
    options.years_from = formula && variant % 17 < 8 ? 1950 : 0;
    options.encoding = variant % 19 ? nullptr : variant % 2 ? "windows-1252" : "utf-16";
    if (formula && options.lambda == 0 && !options.folds) {
        char *text = strchr(formula, ';');
        contrast = (oddsfit_question){(oddsfit_question_kind)(variant % 3), text ? text + 1 : ""};
        if (text) *text = '\0';
        options.questions = &contrast;
        options.n_questions = text != nullptr;
        options.margins = options.crude = options.diagnostics = options.term_tests =
            variant % 5 < 2;
    }
    options.progress = limit_progress_reports;
    options.progress_context = &report_count;
    if (!check_status(oddsfit_fit_file(data_path, formula, &options, &model, &error), &error))
        return;
    json_t *saved = of_model_to_json(model);
    restored = of_create_model();
    if (of_model_from_json(saved, "the model", restored, &error)) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    exercise_model(restored, data_path);
    json_decref(saved);
    oddsfit_model_free(restored);
    oddsfit_model_free(model);
}

#endif
