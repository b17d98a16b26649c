/* Progress reports and cancellation. */
#include "base/task.h"

oddsfit_status of_report_progress(const of_task *task, oddsfit_progress progress)
{
    if (task->is_quiet && progress.stage == ODDSFIT_ITERATION) progress.stage = ODDSFIT_WORKING;
    if (!task->progress || task->progress(&progress, task->progress_context)) return ODDSFIT_OK;
    return OF_FAIL(task->error, ODDSFIT_CANCELLED, "cancelled");
}
