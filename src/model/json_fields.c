/* The tables of JSON fields that several files share. */
#include "model/json_fields.h"

const of_json_field of_summary_fields[] = {OF_PUBLIC_FIELD(oddsfit_summary, formula, TEXT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, response, TEXT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, event, TEXT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, other, TEXT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, firth, BOOLEAN),
                                           OF_PUBLIC_FIELD(oddsfit_summary, lambda, COUNT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, standardized, BOOLEAN),
                                           OF_PUBLIC_FIELD(oddsfit_summary, n, COUNT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, n_dropped, INTEGER),
                                           OF_PUBLIC_FIELD(oddsfit_summary, n_predicted, COUNT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, events, COUNT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, non_events, COUNT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, n_parameters, INTEGER),
                                           OF_PUBLIC_FIELD(oddsfit_summary, iterations, INTEGER),
                                           OF_PUBLIC_FIELD(oddsfit_summary, level, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, log_likelihood, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, deviance, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, null_deviance, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, aic, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, bic, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, pseudo_r2, REAL),
                                           {.key = nullptr}};

const of_json_field of_penalty_fields[] = {OF_PUBLIC_FIELD(oddsfit_summary, l1_ratio, COUNT),
                                           OF_PUBLIC_FIELD(oddsfit_summary, bounded, BOOLEAN),
                                           OF_PUBLIC_FIELD(oddsfit_summary, objective, REAL),
                                           OF_PUBLIC_FIELD(oddsfit_summary, optimality, REAL),
                                           {.key = nullptr}};

const of_json_field of_coefficient_fields[] = {
    OF_PUBLIC_FIELD(oddsfit_coefficient, estimate, REAL),
    OF_PUBLIC_FIELD(oddsfit_coefficient, std_error, REAL),
    OF_PUBLIC_FIELD(oddsfit_coefficient, z, REAL),
    OF_PUBLIC_FIELD(oddsfit_coefficient, p_value, REAL),
    OF_PUBLIC_FIELD(oddsfit_coefficient, ci_low, REAL),
    OF_PUBLIC_FIELD(oddsfit_coefficient, ci_high, REAL),
    OF_PUBLIC_FIELD(oddsfit_coefficient, odds_ratio, REAL),
    {.key = nullptr}};

const of_json_field of_missing_count_fields[] = {
    {"column", OF_JSON_TEXT, offsetof(of_missing_count, column)},
    {"rows", OF_JSON_INTEGER, offsetof(of_missing_count, row_count)},
    {.key = nullptr}};

const of_json_field of_path_fields[] = {OF_PUBLIC_FIELD(oddsfit_path, chosen, INTEGER),
                                        OF_PUBLIC_FIELD(oddsfit_path, folds, INTEGER),
                                        OF_PUBLIC_FIELD(oddsfit_path, best, INTEGER),
                                        OF_PUBLIC_FIELD(oddsfit_path, simplest, INTEGER),
                                        {.key = nullptr}};

const of_json_field of_path_point_fields[] = {
    OF_PUBLIC_FIELD(oddsfit_path_point, lambda, REAL),
    OF_PUBLIC_FIELD(oddsfit_path_point, n_nonzero, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_path_point, iterations, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_path_point, deviance, REAL),
    OF_PUBLIC_FIELD(oddsfit_path_point, cv_loss, REAL),
    OF_PUBLIC_FIELD(oddsfit_path_point, cv_error, REAL),
    {.key = nullptr}};

const of_json_field of_risk_group_fields[] = {OF_PUBLIC_FIELD(oddsfit_risk_group, n, COUNT),
                                              OF_PUBLIC_FIELD(oddsfit_risk_group, observed, COUNT),
                                              OF_PUBLIC_FIELD(oddsfit_risk_group, expected, REAL),
                                              {.key = nullptr}};

const char *const of_state_names[] = {"finite", "aliased", "plus_infinity", "minus_infinity",
                                      "undetermined"};
