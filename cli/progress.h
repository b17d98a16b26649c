/* The command's progress output on stderr: a bar, the iteration trace, and the inferred settings.
 */
#ifndef PROGRESS_H
#define PROGRESS_H

#include "oddsfit.h"

typedef struct {
    bool prints_trace;
    bool streams_rows; /* the command writes rows to stdout while it reads */
    bool has_bar, is_bar_visible;
    double next_draw_time; /* in seconds on the monotonic clock */
    int64_t iteration;
    int draw_count;
} progress_meter;

/* The meter has a bar only if stderr is a terminal that receives no trace and no streamed rows. */
progress_meter make_progress_meter(bool prints_trace, bool streams_rows);

/* The callback for options.progress. Its context is a progress_meter. */
oddsfit_progress_fn show_progress;

void clear_progress_bar(progress_meter *meter);

#endif
