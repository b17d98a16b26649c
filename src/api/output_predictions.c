/* The public function that writes predictions as CSV. */
#include "api/call.h"
#include "api/predict_settings.h"
#include "api/reader_settings.h"
#include "report/prediction_csv.h"

#include <math.h>

oddsfit_status oddsfit_write_predictions(const oddsfit_model *model, const char *path,
                                         double threshold, const oddsfit_options *options,
                                         oddsfit_write_fn *write, void *context,
                                         oddsfit_prediction_counts *counts, oddsfit_error *error)
{
    if (!model || !write)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_write_predictions needs a model and a write function");
    if (threshold < 0 || threshold > 1)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "the threshold is a probability, so it must be from 0 to 1, not %g",
                       threshold);
    if (model->summary.n_labels && !isnan(threshold))
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "a multinomial model predicts its most probable class; omit the threshold");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_reader_settings reader_settings = of_translate_reader_settings(&call.options);
        const of_prediction_csv_settings settings = {
            .prediction = of_translate_prediction_settings(&call.options), .threshold = threshold};
        status = of_write_prediction_csv(model, path, &reader_settings, &settings, &call.task,
                                         write, context, counts);
    }
    of_end_call(&call);
    return status;
}
