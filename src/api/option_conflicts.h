/* Checks of the combinations of options, and of the options against the data and its family. */
#ifndef OF_API_OPTION_CONFLICTS_H
#define OF_API_OPTION_CONFLICTS_H

#include "base/base.h"
#include "fit/traits.h"

/* Reports the first conflict that does not depend on the data. of_begin_call calls this. */
[[nodiscard]] oddsfit_status of_check_option_conflicts(const oddsfit_options *options,
                                                       oddsfit_error *error);

/* These report the first option that does not apply to a kind of input. */
[[nodiscard]] oddsfit_status of_check_array_conflicts(const oddsfit_options *options,
                                                      const oddsfit_arrays *data,
                                                      oddsfit_error *error);
[[nodiscard]] oddsfit_status of_check_libsvm_conflicts(const oddsfit_options *options,
                                                       oddsfit_error *error);
[[nodiscard]] oddsfit_status of_check_shard_conflicts(const oddsfit_options *options,
                                                      oddsfit_error *error);

/* Reports the first conflict between the options and the data or its family. */
[[nodiscard]] oddsfit_status of_check_fit_conflicts(const oddsfit_options *options,
                                                    const of_fit_traits *traits,
                                                    oddsfit_error *error);

#endif
