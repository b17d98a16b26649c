/* A hash table that interns byte strings (labels). A label's code is its index in order of first
 * appearance. */
#ifndef OF_BASE_DICTIONARY_H
#define OF_BASE_DICTIONARY_H

#include "base/text.h"

typedef struct {
    uint64_t hash;
    int64_t offset, length; /* of the label in the dictionary's `text` */
    int64_t use_count;      /* how often the label was interned */
} of_dictionary_entry;

/* Initialise it with {.text.pool = pool}. */
typedef struct {
    of_text text;                 /* the labels, each followed by a NUL */
    of_dictionary_entry *entries; /* by code */
    int64_t count, capacity;
    int32_t *buckets; /* code + 1, or 0 for an empty bucket */
    int64_t bucket_count;
} of_dictionary;

/* Add the label if it is new, and increment its use count. They return its code, or -1 if an
 * allocation fails. */
int32_t of_intern_bytes(of_dictionary *dictionary, const char *bytes, int64_t length);
int32_t of_intern_string(of_dictionary *dictionary, const char *string);
/* Interns every label of `source` with its use count, and sets codes[k] to the code in `dictionary`
 * of label k of `source`. */
void of_merge_dictionary(of_dictionary *dictionary, const of_dictionary *source, int32_t *codes);
/* Returns the label's code, or -1 if the dictionary does not contain it. */
int32_t of_find_label_code(const of_dictionary *dictionary, const char *string);
/* Removes all labels without freeing memory. */
void of_clear_dictionary(of_dictionary *dictionary);

/* Mixes `string` into `hash`. Fold assignments and saved models depend on the result, so it must be
 * the same on every machine and in every release. */
static inline uint64_t of_hash_string(uint64_t hash, const char *string)
{
    while (*string) hash = of_mix_bits(hash ^ (uint8_t)*string++);
    return hash;
}

/* Returns the NUL-terminated label, which is valid until the next insertion. */
static inline const char *of_get_label(const of_dictionary *dictionary, int64_t code)
{
    return dictionary->text.bytes + dictionary->entries[code].offset;
}

#endif
