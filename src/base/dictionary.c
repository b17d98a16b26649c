/* String interning by open addressing with linear probing. The load factor stays under 1/3. */
#include "base/dictionary.h"

#include <string.h>

constexpr int WORD_SIZE = 8;
constexpr int64_t PREFETCH_DISTANCE = 8;

/* The hash is injective among labels of equal length up to WORD_SIZE bytes, so find_bucket need not
 * compare their bytes. */
static inline uint64_t hash_bytes(const char *bytes, int64_t length)
{
    uint64_t hash = 0, word = 0;
    for (; length > WORD_SIZE; bytes += WORD_SIZE, length -= WORD_SIZE) {
        memcpy(&word, bytes, sizeof word);
        hash = of_mix_bits(hash ^ word);
    }
    if (length >= 4) {
        uint32_t head = 0, tail = 0;
        memcpy(&head, bytes, sizeof head);
        memcpy(&tail, bytes + length - 4, sizeof tail);
        word = (uint64_t)tail << 32 | head;
    } else if (length > 0) {
        const unsigned char *unsigned_bytes = (const unsigned char *)bytes;
        word = (uint64_t)unsigned_bytes[0] << 16 | (uint64_t)unsigned_bytes[length / 2] << 8 |
               unsigned_bytes[length - 1];
    }
    return of_mix_bits(hash ^ word);
}

static inline int32_t *get_bucket(const of_dictionary *dictionary, uint64_t hash)
{
    return &dictionary->buckets[hash & (uint64_t)(dictionary->bucket_count - 1)];
}

/* Returns the bucket that contains the label, or the empty bucket at which to insert it. */
static inline int32_t *find_bucket(const of_dictionary *dictionary, uint64_t hash,
                                   const char *bytes, int64_t length)
{
    for (uint64_t probe = hash;; probe++) {
        int32_t *bucket = get_bucket(dictionary, probe);
        if (*bucket == 0) return bucket;
        const of_dictionary_entry *entry = &dictionary->entries[*bucket - 1];
        if (entry->hash == hash && entry->length == length &&
            (length <= WORD_SIZE ||
             memcmp(dictionary->text.bytes + entry->offset, bytes, (size_t)length) == 0))
            return bucket;
    }
}

/* Quadruples the bucket count and reinserts the labels. Returns false if the allocation fails. */
static bool grow_buckets(of_dictionary *dictionary)
{
    const int64_t bucket_count = of_max(64, 4 * dictionary->bucket_count);
    int32_t *buckets = OF_NEW(dictionary->text.pool, int32_t, bucket_count);
    if (!buckets) return false;
    of_free_allocation(dictionary->text.pool, dictionary->buckets);
    dictionary->buckets = buckets;
    dictionary->bucket_count = bucket_count;
    for (int32_t code = 0; code < dictionary->count; code++) {
        const of_dictionary_entry *entry = &dictionary->entries[code];
        *find_bucket(dictionary, entry->hash, of_get_label(dictionary, code), entry->length) =
            code + 1;
    }
    return true;
}

/* Stores a new label under the next code. Returns false if an allocation fails. */
static bool append_entry(of_dictionary *dictionary, uint64_t hash, const char *bytes,
                         int64_t length)
{
    of_pool *pool = dictionary->text.pool;
    const of_dictionary_entry entry = {
        .hash = hash, .offset = dictionary->text.length, .length = length};
    dictionary->entries = of_grow_array(pool, dictionary->entries, &dictionary->capacity,
                                        dictionary->count + 1, sizeof entry);
    of_append_bytes(&dictionary->text, bytes, length);
    if (dictionary->count == INT32_MAX - 1) pool->has_failed = true;
    if (pool->has_failed) return false;
    dictionary->text.length++; /* retains the NUL */
    dictionary->entries[dictionary->count++] = entry;
    return true;
}

static inline int32_t intern_hashed(of_dictionary *dictionary, uint64_t hash, const char *bytes,
                                    int64_t length, int64_t use_count)
{
    if (3 * dictionary->count >= dictionary->bucket_count && !grow_buckets(dictionary)) return -1;
    int32_t *bucket = find_bucket(dictionary, hash, bytes, length);
    if (*bucket == 0) {
        if (!append_entry(dictionary, hash, bytes, length)) return -1;
        *bucket = (int32_t)dictionary->count;
    }
    dictionary->entries[*bucket - 1].use_count += use_count;
    return *bucket - 1;
}

int32_t of_intern_bytes(of_dictionary *dictionary, const char *bytes, int64_t length)
{
    return intern_hashed(dictionary, hash_bytes(bytes, length), bytes, length, 1);
}

/* In a large dictionary each lookup misses the cache twice, at the bucket and at the entry, so both
 * are prefetched for later labels. */
void of_merge_dictionary(of_dictionary *dictionary, const of_dictionary *source, int32_t *codes)
{
    for (int64_t k = 0; k < source->count; k++) {
        if (dictionary->count > 0 && k + 2 * PREFETCH_DISTANCE < source->count) {
            __builtin_prefetch(
                get_bucket(dictionary, source->entries[k + 2 * PREFETCH_DISTANCE].hash));
            const int32_t bucket =
                *get_bucket(dictionary, source->entries[k + PREFETCH_DISTANCE].hash);
            __builtin_prefetch(&dictionary->entries[of_max(0, bucket - 1)].use_count);
        }
        const of_dictionary_entry *entry = &source->entries[k];
        codes[k] = intern_hashed(dictionary, entry->hash, of_get_label(source, k), entry->length,
                                 entry->use_count);
    }
}

int32_t of_intern_string(of_dictionary *dictionary, const char *string)
{
    return of_intern_bytes(dictionary, string, (int64_t)strlen(string));
}

int32_t of_find_label_code(const of_dictionary *dictionary, const char *string)
{
    if (dictionary->count == 0) return -1;
    const int64_t length = (int64_t)strlen(string);
    return *find_bucket(dictionary, hash_bytes(string, length), string, length) - 1;
}

void of_clear_dictionary(of_dictionary *dictionary)
{
    if (dictionary->count)
        memset(dictionary->buckets, 0, (size_t)dictionary->bucket_count * sizeof(int32_t));
    dictionary->count = dictionary->text.length = 0;
}
