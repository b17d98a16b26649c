/* The declarations that every source file needs: error reporting, memory pools and integer
 * arithmetic. */
#ifndef OF_BASE_BASE_H
#define OF_BASE_BASE_H

#include "oddsfit.h"

/* Marks a function whose parameter `format_index` (from 1) is a printf format. */
#define OF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the caller if `call` fails. Pools own all memory, so the return leaks nothing. */
#define OF_TRY(call)                                                                               \
    do {                                                                                           \
        const oddsfit_status call_status = (call);                                                 \
        if (call_status != ODDSFIT_OK) return call_status;                                         \
    } while (0)

/* Formats the message into `error`, which may be nullptr, and replaces its control characters. */
void of_set_error_message(oddsfit_error *error, const char *format, ...) OF_PRINTF(2);
/* Sets the error message and evaluates to `status`. It is a macro so that static analysis can see
 * which status is returned. */
#define OF_FAIL(error, status, ...) (of_set_error_message(error, __VA_ARGS__), status)

/* Sets the message for a failed allocation, and returns ODDSFIT_NO_MEMORY. */
[[nodiscard]] static inline oddsfit_status of_fail_no_memory(oddsfit_error *error)
{
    return OF_FAIL(error, ODDSFIT_NO_MEMORY, "out of memory; use fewer rows, columns or threads");
}

/* Sets the message "cannot <action> <path>: <strerror(errno)>; <hint>". */
void of_set_io_error_message(oddsfit_error *error, const char *action, const char *path,
                             const char *hint);
#define OF_FAIL_IO(error, ...) (of_set_io_error_message(error, __VA_ARGS__), ODDSFIT_IO)

/* An owner of allocations, which of_free_pool frees together. Initialise it with {}. A pool is not
 * thread-safe. */
typedef struct {
    struct of_allocation *newest;
    /* Set by the first failed allocation, so a function can allocate several arrays and test this
     * flag once. */
    bool has_failed;
} of_pool;

/* Returns `count` zeroed elements of `size` bytes, aligned to a cache line, or nullptr. */
void *of_allocate_array(of_pool *pool, int64_t count, size_t size);
#define OF_NEW(pool, type, count) ((type *)of_allocate_array(pool, count, sizeof(type)))

constexpr int64_t OF_HUGE_PAGE_SIZE = 2 << 20;

/* Returns uninitialised memory for bulk data, or nullptr. An allocation of at least
 * OF_HUGE_PAGE_SIZE bytes is aligned so that transparent huge pages can back it. */
void *of_allocate_bulk(of_pool *pool, int64_t byte_count);
/* Returns `array` or a larger copy with at least `min_capacity` elements of `size` bytes, and
 * updates *capacity. If the allocation fails, it returns `array` unchanged. */
void *of_grow_array(of_pool *pool, void *array, int64_t *capacity, int64_t min_capacity,
                    size_t size);
/* strdup and asprintf (in the C locale) into the pool. Both return nullptr on failure. */
char *of_copy_string(of_pool *pool, const char *string);
char *of_format_string(of_pool *pool, const char *format, ...) OF_PRINTF(2);
/* Frees one allocation of the pool early. `memory` may be nullptr. */
void of_free_allocation(of_pool *pool, void *memory);
/* Frees all allocations, and resets the pool to {}. */
void of_free_pool(of_pool *pool);

/* Integer arithmetic. The divisions require a >= 0 and b > 0. */
static inline int64_t of_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t of_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t of_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t of_round_up(int64_t a, int64_t b) { return of_ceil_div(a, b) * b; }

/* A qsort comparator that sorts doubles in descending order. */
static inline int of_compare_descending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

/* One step of SplitMix64: a fixed bijection of 64-bit integers, for hashing and sampling. */
static inline uint64_t of_mix_bits(uint64_t x)
{
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

#endif
