/* Fuzzes the loader of model files, and every operation on a model that loads. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    oddsfit_model *model = nullptr;
    oddsfit_error error;
    if (check_status(
            oddsfit_model_load(write_temporary_file(MODEL_FILE, bytes, size), &model, &error),
            &error))
        exercise_model(model, write_temporary_file(DATA_FILE, FUZZ_ROWS, sizeof FUZZ_ROWS - 1));
    oddsfit_model_free(model);
    return 0;
}
