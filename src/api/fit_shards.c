/* The public functions of a distributed fit, for the driver and for the workers. */
#include "api/design_settings.h"
#include "api/fit_call.h"
#include "api/option_conflicts.h"
#include "api/reader_settings.h"
#include "fit/fit_formula.h"
#include "fit/shard_worker.h"

oddsfit_status oddsfit_fit_shards(struct ArrowArrayStream *columns, const char *formula,
                                  const oddsfit_options *options, oddsfit_ask_fn *ask,
                                  void *context, oddsfit_model **out, oddsfit_error *error)
{
    if (out) *out = nullptr;
    if (!ask)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "a fit to shards needs the callback `ask`, which is NULL");
    const of_formula_input input = {formula, {.arrow = columns}, ask, context};
    of_fit_call fit;
    oddsfit_status status = of_begin_fit_call(&fit, options, out, error);
    if (status == ODDSFIT_OK) status = of_check_shard_conflicts(&fit.call.options, error);
    if (status == ODDSFIT_OK)
        status = of_fit_formula(&input, &fit.settings, &fit.call.task, fit.model);
    return of_end_fit_call(&fit, status);
}

static of_shard_settings translate_shard_settings(const char *formula,
                                                  const oddsfit_options *options)
{
    return (of_shard_settings){formula, of_translate_reader_settings(options),
                               of_translate_design_settings(options)};
}

oddsfit_status oddsfit_save_shard(struct ArrowArrayStream *stream, const char *formula,
                                  const oddsfit_options *options, int64_t number, const char *path,
                                  uint64_t *digest, oddsfit_error *error)
{
    if (!path || !digest)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_save_shard needs `path` and `digest`, and one of them is NULL");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_shard_settings settings = translate_shard_settings(formula, &call.options);
        status = of_save_shard(stream, &settings, number, path, &call.task, digest);
    }
    of_end_call(&call);
    return status;
}

oddsfit_status oddsfit_answer(const char *path, const char *formula, const oddsfit_options *options,
                              const char *request, size_t length, oddsfit_write_fn *write,
                              void *context, oddsfit_error *error)
{
    if (!path || !request)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_answer needs `path` and `request`, and one of them is NULL");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_shard_settings settings = translate_shard_settings(formula, &call.options);
        status = of_reply_to_request(path, &settings, request, length, &call.task, write, context);
    }
    of_end_call(&call);
    return status;
}
