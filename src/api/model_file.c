/* The public functions that read a saved model. */
#include "model/file.h"

oddsfit_status oddsfit_model_load(const char *path, oddsfit_model **out, oddsfit_error *error)
{
    if (out) *out = nullptr;
    if (!path || !out)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_model_load needs `path` and `out`, and one of them is NULL");
    return of_load_model(path, out, error);
}

oddsfit_status oddsfit_model_parse(const char *bytes, size_t length, oddsfit_model **out,
                                   oddsfit_error *error)
{
    if (out) *out = nullptr;
    if (!bytes || !out)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_model_parse needs `bytes` and `out`, and one of them is NULL");
    return of_parse_model(bytes, length, out, error);
}
