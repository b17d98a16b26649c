/* Fuzzes the reader of delimited text. The input's size selects the formula and the options. */
#include "fit.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char formulas[][32] = {"y ~ .", "y ~ a + factor(k) + lower(g)", "cbind(k, w) ~ g * log(b)"};
    fit_and_exercise_model(write_temporary_file(DATA_FILE, bytes, size), formulas[size % 3],
                           size % 5 ? nullptr : "w", size);
    return 0;
}
