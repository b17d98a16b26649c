/* A progress callback that keeps a bounded, evenly spaced sample of the iterations. */
#include "fit/loss_recorder.h"

constexpr int64_t MAX_RECORD_COUNT = 256;

/* When the array is full, every second record is dropped and the interval doubles. The latest
 * iteration is always the last record; it is overwritten unless it is a multiple of the interval.
 */
static void append_record(of_loss_recorder *recorder, of_loss_record record)
{
    of_plots *plots = recorder->plots;
    if (plots->loss_count == MAX_RECORD_COUNT) {
        for (int64_t k = 0; k < MAX_RECORD_COUNT / 2; k++) plots->losses[k] = plots->losses[2 * k];
        plots->loss_count /= 2;
        recorder->interval *= 2;
    }
    if (plots->loss_count > 0 &&
        plots->losses[plots->loss_count - 1].iteration % recorder->interval)
        plots->loss_count--;
    plots->losses[plots->loss_count++] = record;
}

static bool record_progress(const oddsfit_progress *progress, void *context)
{
    of_loss_recorder *recorder = context;
    if (progress->stage == ODDSFIT_ITERATION)
        append_record(recorder, (of_loss_record){progress->iteration, progress->mean_log_loss});
    return !recorder->progress || recorder->progress(progress, recorder->progress_context);
}

oddsfit_status of_record_losses(of_loss_recorder *recorder, of_task *task, oddsfit_model *model)
{
    model->plots = OF_NEW(&model->pool, of_plots, 1);
    of_loss_record *losses = OF_NEW(&model->pool, of_loss_record, MAX_RECORD_COUNT);
    if (model->pool.has_failed) return of_fail_no_memory(task->error);
    model->plots->losses = losses;
    *recorder = (of_loss_recorder){task->progress, task->progress_context, model->plots, 1};
    task->progress = record_progress;
    task->progress_context = recorder;
    return ODDSFIT_OK;
}
