/* The table of coefficients, and the tables of derived estimates. */
#ifndef OF_REPORT_COEFFICIENT_TABLE_H
#define OF_REPORT_COEFFICIENT_TABLE_H

#include "model/model.h"
#include "report/text_format.h"

/* Selects the coefficients where a function takes an oddsfit_list. */
constexpr int OF_COEFFICIENT_LIST = OF_ESTIMATE_LIST_COUNT;

/* The coefficients that a table shows. A large penalised model omits its zeros, and a very large
 * one omits all but its largest coefficients. */
typedef struct {
    double min_magnitude; // of a shown estimate
    int64_t shown_count;
    int64_t omitted_zero_count;
} of_coefficient_filter;

of_coefficient_filter of_make_coefficient_filter(const oddsfit_model *model, of_pool *pool);

/* `list` is an oddsfit_list or OF_COEFFICIENT_LIST. */
void of_write_estimate_table(of_text *out, const oddsfit_model *model, int list, of_markup markup);

void of_write_list_title(of_text *out, const oddsfit_model *model, oddsfit_list list);

#endif
