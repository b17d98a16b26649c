/* The public entry point that merges the replies of shards. */
#include "base/serializer.h"
#include "oddsfit_shards.h"

oddsfit_status oddsfit_merge_answers(const char *const *answers, const size_t *lengths,
                                     int64_t count, oddsfit_write_fn *write, void *context,
                                     oddsfit_error *error)
{
    if (count < 1) return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "there must be at least one answer");
    return of_merge_replies(answers, lengths, count, write, context, error);
}
