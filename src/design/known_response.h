/* The response of a fitted model, in new data. */
#ifndef OF_DESIGN_KNOWN_RESPONSE_H
#define OF_DESIGN_KNOWN_RESPONSE_H

#include "design/response.h"

/* Gives `response`, which of_select_response has initialised, the classes of `summary`. */
[[nodiscard]] oddsfit_status of_restore_response(of_response *response,
                                                 const oddsfit_summary *summary, of_pool *pool,
                                                 oddsfit_error *error);

/* Maps the labels in `table` to those classes, and sets the flag of each row whose label means a
 * missing value. Fails on any other label. */
[[nodiscard]] oddsfit_status of_match_response(of_response *response, of_table *table,
                                               of_pool *pool, uint8_t *flags);

#endif
