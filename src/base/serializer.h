/* Serialization of the messages between a solver and its shards, and the merging of replies.
 *
 * Each of_serialize_ function writes its argument if the serializer is a writer, and reads into it
 * if the serializer is a reader. One function can therefore define a message's layout for both
 * directions. Every item of a message starts at a multiple of 8 bytes. */
#ifndef OF_BASE_SERIALIZER_H
#define OF_BASE_SERIALIZER_H

#include "base/text.h"

typedef struct {
    of_text output; /* the message of a writer; a reader allocates from its pool */
    bool is_reading;
    const char *position, *end; /* the unread part of a reader's message */
    bool is_invalid; /* the message does not have the expected layout; further reads give zeros */
} of_serializer;

/* Returns a serializer that appends to an empty message in `pool`. */
static inline of_serializer of_make_writer(of_pool *pool)
{
    return (of_serializer){.output.pool = pool};
}

/* Returns a serializer that reads from `bytes`, which must be aligned to 8 bytes. */
static inline of_serializer of_make_reader(const char *bytes, int64_t length, of_pool *pool)
{
    return (of_serializer){
        .output.pool = pool, .is_reading = true, .position = bytes, .end = bytes + length};
}

/* Fails if an allocation has failed or the message is invalid. */
[[nodiscard]] oddsfit_status of_check_serializer(const of_serializer *serializer,
                                                 oddsfit_error *error);

/* Copies `byte_count` bytes between `value` and the message. */
void of_serialize_bytes(of_serializer *serializer, void *value, int64_t byte_count);
#define OF_SERIALIZE(serializer, value) of_serialize_bytes(serializer, &(value), sizeof(value))
/* A writer returns its argument, and a reader returns a pointer into the message. `array` may be
 * nullptr, and then reads back as nullptr. */
const void *of_serialize_array(of_serializer *serializer, const void *array, int64_t byte_count);
const char *of_serialize_string(of_serializer *serializer, const char *string);

/* A reply consists of the following items only. Each is tagged with its reduction operator, so that
 * of_merge_replies needs no knowledge of the layout. Counts are summed. */

void of_serialize_sums(of_serializer *serializer, double *values, int64_t count);
void of_serialize_count(of_serializer *serializer, int64_t *count);
void of_serialize_maxima(of_serializer *serializer, double *values, int64_t count);
void of_serialize_minimum(of_serializer *serializer, double *value);

typedef struct {
    const char *key;
    int64_t key_length;
    const double *values;
} of_record;

/* Key-value records, which are reduced by key: the values of equal keys are summed, and the
 * `max_count` smallest keys are retained. A reader returns them in ascending order of key. */
typedef struct {
    int64_t max_count;
    int64_t value_count; /* in each record */
    int64_t count;
    of_record *items;
} of_records;

void of_serialize_records(of_serializer *serializer, of_records *records);

/* Reduces `count` replies of the same layout to one, in their order, and passes it to `write`. */
[[nodiscard]] oddsfit_status of_merge_replies(const char *const *replies, const size_t *lengths,
                                              int64_t count, oddsfit_write_fn *write, void *context,
                                              oddsfit_error *error);

/* A comparator of of_record by key, for qsort and bsearch. */
int of_compare_record_keys(const void *left, const void *right);

/* An order-preserving map from doubles to unsigned integers, and its inverse. */
uint64_t of_encode_sort_key(double value);
double of_decode_sort_key(uint64_t sort_key);
/* Writes `number` as 8 big-endian bytes, so that record keys sort in numeric order. */
void of_write_big_endian(uint64_t number, char *key);

#endif
