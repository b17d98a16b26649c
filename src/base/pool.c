/* Memory pools: each pool is a doubly linked list of its allocations. */
#include "base/base.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

constexpr int CACHE_LINE_SIZE = 64;

/* The header of an allocation, which directly precedes the caller's memory. Huge pages are a
 * separate block, so that the threads that fill them are also the ones that fault them in. */
typedef struct of_allocation {
    struct of_allocation *older, *newer;
    void *start;      // of the block that holds this header
    void *huge_pages; // or nullptr
} of_allocation;

constexpr size_t ALLOCATION_OVERHEAD = sizeof(of_allocation) + CACHE_LINE_SIZE;

static void link_header(of_pool *pool, of_allocation *header, void *start, void *huge_pages)
{
    *header = (of_allocation){.older = pool->newest, .start = start, .huge_pages = huge_pages};
    if (pool->newest) pool->newest->newer = header;
    pool->newest = header;
}

static of_allocation *find_header(const of_pool *pool, void *memory)
{
    if ((uintptr_t)memory % OF_HUGE_PAGE_SIZE == 0)
        for (of_allocation *header = pool->newest; header; header = header->older)
            if (header->huge_pages == memory) return header;
    return (of_allocation *)memory - 1;
}

static void free_block(of_allocation *header)
{
    free(header->huge_pages);
    free(header->start);
}

/* Adds the result of malloc to the pool, and returns the aligned memory after its header. If
 * `start` is nullptr, it records the failure. */
static void *register_block(of_pool *pool, char *start)
{
    if (!start) {
        pool->has_failed = true;
        return nullptr;
    }
    char *memory = start + sizeof(of_allocation);
    memory += -(uintptr_t)memory % CACHE_LINE_SIZE;
    link_header(pool, (of_allocation *)memory - 1, start, nullptr);
    return memory;
}

/* The page faults of small pages cost more than writing the data. */
static void request_huge_pages(char *start, size_t byte_count)
{
#ifdef MADV_HUGEPAGE
    const size_t misalignment = -(uintptr_t)start % OF_HUGE_PAGE_SIZE;
    madvise(start + misalignment, byte_count - misalignment, MADV_HUGEPAGE);
#endif
}

void *of_allocate_array(of_pool *pool, int64_t count, size_t size)
{
    ptrdiff_t signed_size = 0;
    if (count < 0 || ckd_mul(&signed_size, count, size)) return register_block(pool, nullptr);
    const size_t byte_count = (size_t)signed_size + ALLOCATION_OVERHEAD;
    char *start = calloc(byte_count, 1);
    if (start && byte_count >= 2 * (size_t)OF_HUGE_PAGE_SIZE) request_huge_pages(start, byte_count);
    return register_block(pool, start);
}

void *of_allocate_bulk(of_pool *pool, int64_t byte_count)
{
    if (byte_count < 0) return register_block(pool, nullptr);
    const size_t size = (size_t)byte_count;
    if (size < OF_HUGE_PAGE_SIZE) return register_block(pool, malloc(size + ALLOCATION_OVERHEAD));
    void *start = nullptr;
    of_allocation *header = malloc(sizeof *header);
    if (!header || posix_memalign(&start, OF_HUGE_PAGE_SIZE, size) != 0) {
        free(header);
        return register_block(pool, nullptr);
    }
    request_huge_pages(start, size);
    link_header(pool, header, header, start);
    return start;
}

void *of_grow_array(of_pool *pool, void *array, int64_t *capacity, int64_t min_capacity,
                    size_t size)
{
    if (min_capacity <= *capacity) return array;
    const int64_t new_capacity = of_max(min_capacity, of_max(2 * *capacity, 8));
    void *copy = of_allocate_array(pool, new_capacity, size);
    if (!copy) return array;
    if (array) memcpy(copy, array, (size_t)*capacity * size);
    of_free_allocation(pool, array);
    *capacity = new_capacity;
    return copy;
}

char *of_copy_string(of_pool *pool, const char *string)
{
    const size_t size = strlen(string) + 1;
    char *copy = OF_NEW(pool, char, (int64_t)size);
    return copy ? memcpy(copy, string, size) : nullptr;
}

char *of_format_string(of_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = of_c_vsnprintf(nullptr, 0, format, arguments);
    va_end(arguments);
    char *string = OF_NEW(pool, char, (int64_t)length + 1);
    if (!string) return nullptr;
    va_start(arguments, format);
    of_c_vsnprintf(string, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return string;
}

void of_free_allocation(of_pool *pool, void *memory)
{
    if (!memory) return;
    of_allocation *header = find_header(pool, memory);
    if (header->older) header->older->newer = header->newer;
    if (header->newer)
        header->newer->older = header->older;
    else
        pool->newest = header->older;
    free_block(header);
}

void of_free_pool(of_pool *pool)
{
    of_allocation *header = pool->newest;
    *pool = (of_pool){}; /* first, because the pool may be stored in one of its allocations */
    while (header) {
        of_allocation *older = header->older;
        free_block(header);
        header = older;
    }
}
