/* Fuzzes the parsers of formulas and contrasts, on fixed data. */
#include "fit.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *formula = strndup((const char *)bytes, size);
    fit_and_exercise_model(write_temporary_file(DATA_FILE, FUZZ_ROWS, sizeof FUZZ_ROWS - 1),
                           formula, size % 4 ? nullptr : "w", size);
    free(formula);
    return 0;
}
