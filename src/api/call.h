/* The prologue and the epilogue of every public function that takes options:
 *
 *     of_api_call call;
 *     oddsfit_status status = of_begin_call(&call, options, error);
 *     if (status == ODDSFIT_OK) status = ...; // translate call.options, and pass &call.task
 *     of_end_call(&call);
 *     return status;
 */
#ifndef OF_API_CALL_H
#define OF_API_CALL_H

#include "base/option_citation.h"
#include "base/task.h"

typedef struct {
    of_task task;
    oddsfit_options options; /* validated, with defaults for the fields that the caller lacks */

    /* What of_end_call restores or releases. */
    of_option_speller *previous_speller;
    int previous_thread_count;
    int blas_thread_count; /* 0 if BLAS was not acquired */
} of_api_call;

/* Validates `options`, which may be nullptr, and sets up the calling thread's OpenMP, BLAS and
 * option spelling. Call of_end_call afterwards, even if this fails. */
[[nodiscard]] oddsfit_status of_begin_call(of_api_call *call, const oddsfit_options *options,
                                           oddsfit_error *error);
void of_end_call(const of_api_call *call);

#endif
