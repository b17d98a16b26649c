/* The binary message format for shards, and the reduction of replies by their tags. */
#include "base/serializer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The tag that precedes each item of a reply. */
typedef enum : int64_t { REDUCE_SUMS = 1, REDUCE_MAXIMA, REDUCE_RECORDS } reduction_tag;

constexpr uint64_t SIGN_BIT = (uint64_t)1 << 63;

oddsfit_status of_check_serializer(const of_serializer *serializer, oddsfit_error *error)
{
    if (serializer->output.pool->has_failed) return of_fail_no_memory(error);
    if (!serializer->is_invalid) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                   "a message between the solver and a shard is invalid; give all of them the "
                   "same columns, formula and options, and pass messages on unchanged");
}

/* A writer appends the bytes with padding, and returns `bytes`. A reader returns its next
 * `byte_count` bytes, or nullptr if the message is invalid. */
static const void *transfer_bytes(of_serializer *serializer, const void *bytes, int64_t byte_count)
{
    static const char zeros[8];
    if (!serializer->is_reading) {
        if (byte_count > 0) of_append_bytes(&serializer->output, bytes, byte_count);
        if (byte_count % 8) of_append_bytes(&serializer->output, zeros, 8 - byte_count % 8);
        return bytes;
    }
    /* After a failed allocation, the caller may have skipped items. */
    serializer->is_invalid |= serializer->output.pool && serializer->output.pool->has_failed;
    serializer->is_invalid |=
        byte_count < 0 || byte_count > (serializer->end - serializer->position) / 8 * 8;
    if (serializer->is_invalid) return nullptr;
    serializer->position += of_round_up(byte_count, 8);
    return serializer->position - of_round_up(byte_count, 8);
}

void of_serialize_bytes(of_serializer *serializer, void *value, int64_t byte_count)
{
    const void *source = transfer_bytes(serializer, value, byte_count);
    if (!serializer->is_reading || byte_count <= 0) return;
    if (source)
        memcpy(value, source, (size_t)byte_count);
    else
        memset(value, 0, (size_t)byte_count);
}

/* Writes `expected`, or marks the message as invalid if it reads another value. */
static void serialize_constant(of_serializer *serializer, int64_t expected)
{
    int64_t actual = expected;
    OF_SERIALIZE(serializer, actual);
    serializer->is_invalid |= actual != expected;
}

const void *of_serialize_array(of_serializer *serializer, const void *array, int64_t byte_count)
{
    bool is_present = array != nullptr;
    OF_SERIALIZE(serializer, is_present);
    if (!is_present) return nullptr;
    serialize_constant(serializer, byte_count);
    return transfer_bytes(serializer, array, byte_count);
}

const char *of_serialize_string(of_serializer *serializer, const char *string)
{
    int64_t size = serializer->is_reading ? 0 : (int64_t)strlen(string) + 1;
    OF_SERIALIZE(serializer, size);
    string = transfer_bytes(serializer, string, size);
    serializer->is_invalid |= size < 1 || !string || string[size - 1];
    return serializer->is_invalid ? "" : string;
}

static void serialize_tagged_numbers(of_serializer *serializer, reduction_tag tag, double *values,
                                     int64_t count)
{
    serialize_constant(serializer, tag);
    serialize_constant(serializer, count);
    of_serialize_bytes(serializer, values, count * 8);
}

void of_serialize_sums(of_serializer *serializer, double *values, int64_t count)
{
    serialize_tagged_numbers(serializer, REDUCE_SUMS, values, count);
}

void of_serialize_count(of_serializer *serializer, int64_t *count)
{
    double value = (double)*count;
    of_serialize_sums(serializer, &value, 1);
    *count = (int64_t)value;
}

void of_serialize_maxima(of_serializer *serializer, double *values, int64_t count)
{
    serialize_tagged_numbers(serializer, REDUCE_MAXIMA, values, count);
}

void of_serialize_minimum(of_serializer *serializer, double *value)
{
    double negated = -*value;
    of_serialize_maxima(serializer, &negated, 1);
    *value = -negated;
}

int of_compare_record_keys(const void *left, const void *right)
{
    const of_record *a = left, *b = right;
    const int order = memcmp(a->key, b->key, (size_t)of_min(a->key_length, b->key_length));
    return order ? order : (a->key_length > b->key_length) - (a->key_length < b->key_length);
}

/* Compares pointers to records. Ties go by address, which makes the sort stable and the order of
 * summation fixed. */
static int compare_keys_then_addresses(const void *left, const void *right)
{
    const of_record *a = *(const of_record *const *)left, *b = *(const of_record *const *)right;
    const int order = of_compare_record_keys(a, b);
    return order ? order : (a > b) - (a < b);
}

/* Writes the records in ascending order of key, with the values of equal keys summed, and then the
 * terminator -1. */
static void write_records(of_serializer *serializer, const of_records *records)
{
    const int64_t count = records->count, value_count = records->value_count;
    const of_record **sorted = OF_NEW(serializer->output.pool, const of_record *, count);
    double *sums = OF_NEW(serializer->output.pool, double, value_count);
    if (!sorted || !sums) return;
    for (int64_t k = 0; k < count; k++) sorted[k] = &records->items[k];
    qsort(sorted, (size_t)count, sizeof(const of_record *), compare_keys_then_addresses);
    for (int64_t k = 0, written_count = 0; k < count && written_count < records->max_count;
         written_count++) {
        const of_record *first = sorted[k];
        memset(sums, 0, (size_t)value_count * sizeof *sums);
        for (; k < count && of_compare_record_keys(first, sorted[k]) == 0; k++)
            for (int64_t j = 0; j < value_count; j++) sums[j] += sorted[k]->values[j];
        serialize_constant(serializer, first->key_length);
        transfer_bytes(serializer, first->key, first->key_length);
        transfer_bytes(serializer, sums, value_count * 8);
    }
    serialize_constant(serializer, -1);
}

/* Appends the message's records to `records`, whose array has `*capacity` elements. */
static void read_records(of_serializer *serializer, of_records *records, int64_t *capacity)
{
    for (of_record record = {};; records->items[records->count++] = record) {
        OF_SERIALIZE(serializer, record.key_length);
        if (record.key_length < 0) return;
        record.key = transfer_bytes(serializer, nullptr, record.key_length);
        record.values = transfer_bytes(serializer, nullptr, records->value_count * 8);
        records->items = of_grow_array(serializer->output.pool, records->items, capacity,
                                       records->count + 1, sizeof record);
        if (serializer->is_invalid || serializer->output.pool->has_failed) return;
    }
}

void of_serialize_records(of_serializer *serializer, of_records *records)
{
    serialize_constant(serializer, REDUCE_RECORDS);
    serialize_constant(serializer, records->max_count);
    serialize_constant(serializer, records->value_count);
    if (!serializer->is_reading) {
        write_records(serializer, records);
        return;
    }
    records->count = 0, records->items = nullptr;
    read_records(serializer, records, &(int64_t){});
}

uint64_t of_encode_sort_key(double value)
{
    uint64_t bits = 0;
    value += 0.0; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

double of_decode_sort_key(uint64_t sort_key)
{
    const uint64_t bits = sort_key & SIGN_BIT ? sort_key ^ SIGN_BIT : ~sort_key;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void of_write_big_endian(uint64_t number, char *key)
{
    for (int k = 0; k < 8; k++) key[k] = (char)(number >> (56 - 8 * k));
}

/* Copies the next integer, which must be equal in all replies, to `merged`, and returns it. */
static int64_t merge_constant(of_serializer *readers, int64_t count, of_serializer *merged)
{
    int64_t number = 0;
    OF_SERIALIZE(readers, number);
    for (int64_t k = 1; k < count; k++) serialize_constant(&readers[k], number);
    OF_SERIALIZE(merged, number);
    return number;
}

static void merge_records(of_serializer *readers, int64_t count, of_serializer *merged)
{
    of_records records = {.max_count = merge_constant(readers, count, merged)};
    int64_t capacity = 0;
    records.value_count = merge_constant(readers, count, merged);
    for (int64_t k = 0; k < count; k++) read_records(&readers[k], &records, &capacity);
    write_records(merged, &records);
}

/* Writes the element-wise sum or maximum, as `tag` selects, of the next array of each reply. */
static void merge_numbers(of_serializer *readers, int64_t count, int64_t tag, of_serializer *merged)
{
    const int64_t value_count = merge_constant(readers, count, merged);
    const double *first = transfer_bytes(readers, nullptr, value_count * 8);
    if (first) transfer_bytes(merged, first, value_count * 8);
    if (!first || merged->output.pool->has_failed) return;
    double *totals = (double *)(merged->output.bytes + merged->output.length) - value_count;
    for (int64_t k = 1; k < count; k++) {
        const double *next = transfer_bytes(&readers[k], nullptr, value_count * 8);
        for (int64_t j = 0; next && j < value_count; j++)
            totals[j] = tag == REDUCE_SUMS ? totals[j] + next[j] : fmax(totals[j], next[j]);
    }
}

static oddsfit_status merge_items(of_serializer *readers, int64_t count, of_serializer *merged,
                                  oddsfit_error *error)
{
    while (readers->position < readers->end &&
           of_check_serializer(readers, nullptr) == ODDSFIT_OK) {
        const int64_t tag = merge_constant(readers, count, merged);
        if (tag == REDUCE_RECORDS)
            merge_records(readers, count, merged);
        else if (tag == REDUCE_SUMS || tag == REDUCE_MAXIMA)
            merge_numbers(readers, count, tag, merged);
        else
            readers->is_invalid = true;
    }
    for (int64_t k = 0; k < count; k++)
        merged->is_invalid |= readers[k].is_invalid || readers[k].position < readers[k].end;
    return of_check_serializer(merged, error);
}

oddsfit_status of_merge_replies(const char *const *replies, const size_t *lengths, int64_t count,
                                oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    of_pool pool = {};
    of_serializer *readers = OF_NEW(&pool, of_serializer, count), merged = of_make_writer(&pool);
    for (int64_t k = 0; k < count && !pool.has_failed; k++) {
        char *aligned = of_allocate_bulk(&pool, (int64_t)lengths[k]);
        if (aligned)
            readers[k] =
                of_make_reader(memcpy(aligned, replies[k], lengths[k]), (int64_t)lengths[k], &pool);
    }
    oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(error) : merge_items(readers, count, &merged, error);
    if (status == ODDSFIT_OK) status = of_emit_text(&merged.output, write, context, error);
    of_free_pool(&pool);
    return status;
}
