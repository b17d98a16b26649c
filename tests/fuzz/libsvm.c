/* Fuzzes the LIBSVM reader. */
#include "fit.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* Skips inputs with an index of 4 to 11 digits, which is valid but makes the fit slow. */
    for (size_t i = 0, digit_count = 0; i < size; i++) {
        if (bytes[i] == ':' && digit_count > 3 && digit_count < 12) return 0;
        digit_count = bytes[i] >= '0' && bytes[i] <= '9' ? digit_count + 1 : 0;
    }
    fit_and_exercise_model(write_temporary_file(DATA_FILE, bytes, size), nullptr, nullptr, size);
    return 0;
}
