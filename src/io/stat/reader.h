/* The readers of Stata, SPSS and SAS files, through ReadStat. */
#ifndef OF_IO_STAT_READER_H
#define OF_IO_STAT_READER_H

#include "io/input.h"
#include "io/stream.h"

/* Each reads the schema from `input`, which must be seekable. If *stream is set on return, it owns
 * `input` and input->pool, even after a failure. The data is typed, so it is never rewound. */
[[nodiscard]] oddsfit_status of_open_stata_stream(of_input *input, bool is_rewindable,
                                                  of_stream **stream);
[[nodiscard]] oddsfit_status of_open_spss_stream(of_input *input, bool is_rewindable,
                                                 of_stream **stream);
[[nodiscard]] oddsfit_status of_open_spss_portable_stream(of_input *input, bool is_rewindable,
                                                          of_stream **stream);
[[nodiscard]] oddsfit_status of_open_sas_stream(of_input *input, bool is_rewindable,
                                                of_stream **stream);
[[nodiscard]] oddsfit_status of_open_sas_transport_stream(of_input *input, bool is_rewindable,
                                                          of_stream **stream);

#endif
