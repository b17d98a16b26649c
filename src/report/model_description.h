/* Describes a model and its fit, in the lines above and below the coefficient table. */
#ifndef OF_REPORT_MODEL_DESCRIPTION_H
#define OF_REPORT_MODEL_DESCRIPTION_H

#include "base/text.h"
#include "model/model.h"

constexpr int OF_MIN_RELIABLE_CLUSTERS = 30;

/* Returns the noun for what summary.n counts. */
static inline const char *of_get_observation_noun(const oddsfit_model *model)
{
    return model->is_grouped ? "group" : "observation";
}

/* Returns true for a multinomial model without a reference class. */
static inline bool of_has_coefficients_for_every_class(const oddsfit_model *model)
{
    return !model->family.has_reference_class;
}

/* Appends the modelled class and the sample size, without a final full stop. */
void of_describe_response(of_text *paragraph, const oddsfit_model *model);

/* Appends the kind of standard errors and confidence intervals, unless both are the defaults. */
void of_describe_standard_errors(of_text *paragraph, const oddsfit_model *model);

/* Writes the method, the formula, the response and the excluded rows, as plain text. */
void of_write_heading(of_text *out, const oddsfit_model *model);

/* Writes the reference levels and the goodness-of-fit statistics, as plain text. */
void of_write_footer(of_text *out, const oddsfit_model *model);

#endif
