/* Fits arrays in memory: deaths of beetles at eight doses of carbon disulphide (Bliss 1935). */
#include <oddsfit.h>
#include <stdio.h>

int main(void)
{
    const double log_dose[] = {1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839};
    const double killed[] = {6, 13, 18, 28, 52, 53, 61, 60};
    const double survived[] = {53, 47, 44, 28, 11, 6, 1, 0};
    const oddsfit_arrays data = {
        .size = sizeof data,
        .x = {log_dose, ODDSFIT_FLOAT64, .rows = 8, .columns = 1, .row_stride = 1,
              .column_stride = 1},
        .y = killed,
        .failures = survived,
        .names = (const char *[]){"log_dose"},
    };

    oddsfit_model *model = NULL;
    oddsfit_error error;
    if (oddsfit_fit_arrays(&data, NULL, &model, &error) != ODDSFIT_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (int64_t j = 0; j < oddsfit_model_summary(model)->n_coefficients; j++) {
        const oddsfit_coefficient *coefficient = oddsfit_model_coefficient(model, j);
        printf("%-12s %7.2f (%.2f)\n", coefficient->name, coefficient->estimate,
               coefficient->std_error);
    }
    oddsfit_model_free(model);
    return 0;
}
