/* Reports the format that a stream has inferred. */
#include "io/stream.h"

oddsfit_status of_report_inferred_format(const of_stream *stream, const char *extra_clause,
                                         const of_task *task, of_pool *pool,
                                         const char **description)
{
    of_text text = {.pool = pool};
    if (stream->describe_format) stream->describe_format(stream, &text);
    if (extra_clause) of_append_format(&text, "%s; ", extra_clause);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    if (text.length == 0) return ODDSFIT_OK;
    text.bytes[text.length - 2] = '\0';
    of_make_printable(text.bytes);
    *description = text.bytes;
    return of_report_progress(task,
                              (oddsfit_progress){.stage = ODDSFIT_READ, .reading = *description});
}
