/* Encodes and decodes the requests of the shard protocol, and checks that each reply covers all
 * shards. */
#include "table/rounds.h"

#include <inttypes.h>
#include <string.h>

static void serialize_request(of_serializer *serializer, of_round_request *request)
{
    OF_SERIALIZE(serializer, request->log_length);
    OF_SERIALIZE(serializer, request->operations_length);
    request->log = of_serialize_array(serializer, request->log, request->log_length);
    request->operations =
        of_serialize_array(serializer, request->operations, request->operations_length);
}

static bool append_reply_bytes(const char *bytes, size_t length, void *context)
{
    of_text *text = context;
    of_append_bytes(text, bytes, (int64_t)length);
    return !text->pool->has_failed;
}

/* The key is a shard's number. The values, which a merge sums, are 1 and 53 bits of its digest. */
static const of_records COVERAGE_LAYOUT = {.max_count = INT64_MAX, .value_count = 2};

void of_write_coverage(of_serializer *reply, int64_t shard_number, uint64_t digest)
{
    char key[8];
    of_write_big_endian((uint64_t)shard_number, key);
    of_record record = {key, sizeof key, (const double[]){1, (double)(digest >> 11)}};
    of_records records = COVERAGE_LAYOUT;
    records.count = 1, records.items = &record;
    of_serialize_records(reply, &records);
}

static uint64_t decode_shard_number(const of_record *record)
{
    uint64_t number = 0;
    for (int64_t k = 0; k < record->key_length; k++) number = number << 8 | (uint8_t)record->key[k];
    return number;
}

/* Reads the coverage records of a merged reply, and compares them with those of the first round. */
static oddsfit_status check_coverage(const of_rounds *rounds, of_serializer *reply)
{
    oddsfit_error *error = rounds->task->error;
    const char *start = reply->position;
    of_records shards = COVERAGE_LAYOUT;
    of_serialize_records(reply, &shards);
    OF_TRY(of_check_serializer(reply, error));
    for (int64_t k = 0; k < shards.count; k++)
        if (shards.items[k].values[0] != 1)
            return OF_FAIL(error, ODDSFIT_BAD_DATA,
                           "shard %" PRIu64 " replied %g times in one round; give each shard its "
                           "own number, and merge each reply once",
                           decode_shard_number(&shards.items[k]), shards.items[k].values[0]);
    of_text *expected = rounds->coverage;
    const int64_t length = reply->position - start;
    if (expected->length == 0) of_append_bytes(expected, start, length);
    if (expected->pool->has_failed) return of_fail_no_memory(error);
    if (expected->length == length && memcmp(expected->bytes, start, (size_t)length) == 0)
        return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "the %" PRId64 " shards that replied do not have the rows of the first round, "
                   "because a shard is missing or was saved again with other rows; restart the fit",
                   shards.count);
}

oddsfit_status of_run_round(const of_rounds *rounds, const of_text *operations, of_pool *pool,
                            of_serializer *reply)
{
    oddsfit_error *error = rounds->task->error;
    of_serializer request = of_make_writer(pool);
    of_text reply_bytes = {.pool = pool};
    of_serialize_string(&request, ODDSFIT_VERSION);
    serialize_request(&request,
                      &(of_round_request){rounds->log.length, operations ? operations->length : 0,
                                          of_get_string(&rounds->log),
                                          operations ? operations->bytes : nullptr});
    OF_TRY(of_check_serializer(&request, error));
    const bool has_replied =
        rounds->send_request(request.output.bytes, (size_t)request.output.length,
                             append_reply_bytes, &reply_bytes, rounds->context);
    if (pool->has_failed) return of_fail_no_memory(error);
    if (!has_replied) return OF_FAIL(error, ODDSFIT_CANCELLED, "cancelled");
    *reply = of_make_reader(of_get_string(&reply_bytes), reply_bytes.length, pool);
    OF_TRY(check_coverage(rounds, reply));
    return of_check_cancellation(rounds->task);
}

oddsfit_status of_parse_round_request(const char *message, size_t length, of_pool *pool,
                                      of_round_request *request, oddsfit_error *error)
{
    char *aligned = of_allocate_bulk(pool, (int64_t)length);
    if (!aligned) return of_fail_no_memory(error);
    of_serializer serializer =
        of_make_reader(memcpy(aligned, message, length), (int64_t)length, pool);
    const char *release = of_serialize_string(&serializer, nullptr);
    if (!serializer.is_invalid && strcmp(release, ODDSFIT_VERSION) != 0)
        return OF_FAIL(
            error, ODDSFIT_BAD_ARGUMENT,
            "the solver is oddsfit %.20s, and a shard's machine has %s; install the same "
            "release on all",
            release, ODDSFIT_VERSION);
    *request = (of_round_request){};
    serialize_request(&serializer, request);
    serializer.is_invalid |= !request->log;
    return of_check_serializer(&serializer, error);
}
