/* Draws the progress bar, and prints the library's progress reports. */
#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr int BAR_WIDTH = 24;
constexpr double INITIAL_DELAY_SECONDS = 0.7;
constexpr double REDRAW_INTERVAL_SECONDS = 0.1;

static double get_monotonic_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

progress_meter make_progress_meter(bool prints_trace, bool streams_rows)
{
    const char *terminal = getenv("TERM");
    const bool has_bar = !prints_trace && isatty(STDERR_FILENO) &&
                         !(streams_rows && isatty(STDOUT_FILENO)) &&
                         !(terminal && strcmp(terminal, "dumb") == 0);
    return (progress_meter){.prints_trace = prints_trace,
                            .streams_rows = streams_rows,
                            .has_bar = has_bar,
                            .next_draw_time = get_monotonic_time() + INITIAL_DELAY_SECONDS};
}

void clear_progress_bar(progress_meter *meter)
{
    if (meter->is_bar_visible) fputs("\r\033[K", stderr);
    meter->is_bar_visible = false;
}

/* If the completed fraction is unknown, the bar shows one moving mark. */
static void draw_progress_bar(progress_meter *meter, const oddsfit_progress *progress)
{
    const bool is_reading = progress->stage == ODDSFIT_READING,
               has_fraction = is_reading && !isnan(progress->fraction);
    char bar[BAR_WIDTH + 1] = "", detail[48] = "";
    for (int k = 0; k < BAR_WIDTH; k++) {
        const bool is_filled =
            has_fraction ? k < progress->fraction * BAR_WIDTH : k == meter->draw_count % BAR_WIDTH;
        bar[k] = is_filled ? '#' : '-';
    }
    if (has_fraction) snprintf(detail, sizeof detail, "%.0f%%", 100 * progress->fraction);
    if (!is_reading && meter->iteration)
        snprintf(detail, sizeof detail, "iteration %" PRId64, meter->iteration);
    fprintf(stderr, "\r%s [%s] %s\033[K", is_reading ? "Reading" : "Working", bar, detail);
    meter->is_bar_visible = true;
    meter->draw_count++;
    meter->next_draw_time = get_monotonic_time() + REDRAW_INTERVAL_SECONDS;
}

bool show_progress(const oddsfit_progress *progress, void *context)
{
    progress_meter *meter = context;
    if (progress->stage == ODDSFIT_ITERATION) meter->iteration = progress->iteration;
    if (progress->stage == ODDSFIT_ITERATION && meter->prints_trace)
        fprintf(stderr, "iteration %4" PRId64 "   mean log loss %.15f\n", progress->iteration,
                progress->mean_log_loss);
    if (progress->stage == ODDSFIT_READ) {
        clear_progress_bar(meter);
        fprintf(stderr, "oddsfit: read as: %s\n", progress->reading);
    } else if (meter->has_bar && (progress->stage == ODDSFIT_READING || !meter->streams_rows) &&
               get_monotonic_time() > meter->next_draw_time) {
        draw_progress_bar(meter, progress);
    }
    return true;
}
