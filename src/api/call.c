/* Sets up and restores the calling thread's state around a public function. */
#include "api/call.h"

#include "api/option_conflicts.h"
#include "api/option_spelling.h"
#include "api/option_values.h"
#include "base/blas.h"

#include <omp.h>
#include <string.h>

/* Copies the caller's options, which an earlier release may have declared with fewer fields, over
 * the defaults in `call`, and validates them. */
static oddsfit_status copy_options(of_api_call *call, const oddsfit_options *options)
{
    oddsfit_error *error = call->task.error;
    if (options->size < offsetof(oddsfit_options, l1_ratio) || options->size > sizeof *options)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "the options were not initialised by this release's oddsfit_options_init");
    memcpy(&call->options, options, options->size);
    call->options.size = sizeof call->options;
    of_select_spelling(call->options.spelling);
    OF_TRY(of_check_option_values(&call->options, error));
    return of_check_option_conflicts(&call->options, error);
}

oddsfit_status of_begin_call(of_api_call *call, const oddsfit_options *options,
                             oddsfit_error *error)
{
    *call = (of_api_call){.task = {.error = error},
                          .previous_speller = of_get_option_speller(),
                          .previous_thread_count = omp_get_max_threads()};
    const int default_thread_count = oddsfit_get_default_thread_count();
    /* The library's parallel regions name their thread counts. OpenBLAS uses this setting, which is
     * local to the calling thread, so it neither exceeds `threads` nor races with other calls. */
    omp_set_num_threads(1);
    if (error) error->message[0] = '\0';
    oddsfit_options_init(&call->options, sizeof call->options);
    if (options) OF_TRY(copy_options(call, options));

    of_task *task = &call->task;
    task->progress = call->options.progress;
    task->progress_context = call->options.progress_context;
    task->thread_count = call->options.threads ? call->options.threads : default_thread_count;
    OF_TRY(of_acquire_blas(&task->thread_count, error));
    call->blas_thread_count = task->thread_count;
    of_limit_team_size(task->thread_count);
    return ODDSFIT_OK;
}

void of_end_call(const of_api_call *call)
{
    if (call->blas_thread_count > 0) of_release_blas(call->blas_thread_count);
    omp_set_num_threads(call->previous_thread_count);
    of_set_option_speller(call->previous_speller);
}
