/* A bucket sort on equal intervals of the scores' range, which recurses into large buckets and
 * finishes with an insertion sort. */
#include "metrics/score_sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t MAX_BUCKETS = 2048;
constexpr int64_t MAX_INSERTION_SORT_ITEMS = 24;
constexpr int MAX_RECURSION_DEPTH = 6; // beyond it, qsort bounds the worst case
constexpr int64_t MIN_THREAD_ITEMS = 50'000;
constexpr int64_t ITEMS_PER_PAGE = 4096 / sizeof(of_scored_outcome);

/* A linear map from halved scores to bucket indices. Halving keeps their differences finite. */
typedef struct {
    double min_half_score, scale;
    int64_t count; // the first and the last bucket are for infinite scores
} bucket_map;

static inline int64_t get_bucket_index(bucket_map buckets, double score)
{
    if (isinf(score)) return score < 0 ? 0 : buckets.count - 1;
    return 1 + (int64_t)((score / 2 - buckets.min_half_score) * buckets.scale);
}

typedef struct {
    double min, max;          // of the halved finite scores
    bool has_distinct_scores; // some score differs from that of items[0]
} score_extent;

static score_extent find_extent(const of_scored_outcome *items, of_range range)
{
    double min = INFINITY, max = -INFINITY;
    bool has_distinct_scores = false;
    for (int64_t i = range.first; i < range.end; i++) {
        const double half = items[i].score / 2;
        has_distinct_scores |= items[i].score != items[0].score;
        if (isinf(half)) continue;
        min = half < min ? half : min, max = half > max ? half : max;
    }
    return (score_extent){min, max, has_distinct_scores};
}

static score_extent find_extent_in_parallel(const of_scored_outcome *items, int64_t count,
                                            int part_count)
{
    double low = INFINITY, high = -INFINITY;
    bool has_distinct_scores = false;
#pragma omp parallel for num_threads(of_get_team_size(part_count)) reduction(min : low)            \
    reduction(max : high) reduction(| : has_distinct_scores)
    for (int part = 0; part < part_count; part++) {
        const score_extent extent = find_extent(items, of_get_range(count, part, part_count));
        low = fmin(low, extent.min), high = fmax(high, extent.max);
        has_distinct_scores |= extent.has_distinct_scores;
    }
    return (score_extent){low, high, has_distinct_scores};
}

/* The result has no buckets if all scores are equal. */
static bucket_map choose_buckets(score_extent extent, int64_t item_count)
{
    const int64_t count = of_min(MAX_BUCKETS, item_count);
    const double scale = (double)(count - 3) / (extent.max - extent.min);
    return (bucket_map){extent.min, isfinite(scale) ? scale : 0,
                        extent.has_distinct_scores ? count : 0};
}

static void sort_by_insertion(of_scored_outcome *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const of_scored_outcome item = items[i];
        int64_t j = i;
        for (; j > 0 && items[j - 1].score > item.score; j--) items[j] = items[j - 1];
        items[j] = item;
    }
}

static int compare_scores(const void *left, const void *right)
{
    return of_compare_descending(right, left);
}

static void count_bucket_sizes(const of_scored_outcome *items, int64_t count, bucket_map buckets,
                               int64_t *sizes)
{
    memset(sizes, 0, (size_t)buckets.count * sizeof *sizes);
    for (int64_t i = 0; i < count; i++) sizes[get_bucket_index(buckets, items[i].score)]++;
}

/* Replaces each part's bucket sizes by the output index of its first item in each bucket. */
static void convert_sizes_to_offsets(int64_t *sizes, int part_count, int64_t bucket_count)
{
    for (int64_t bucket = 0, offset = 0; bucket < bucket_count; bucket++) {
        for (int64_t k = bucket; k < part_count * bucket_count; k += bucket_count) {
            const int64_t size = sizes[k];
            sizes[k] = offset;
            offset += size;
        }
    }
}

/* Copies each item to its bucket in `out`. Each offset advances past the items that it wrote. */
static void scatter_items(const of_scored_outcome *items, int64_t count, bucket_map buckets,
                          int64_t *offsets, of_scored_outcome *out)
{
    for (int64_t i = 0; i < count; i++)
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): choose_buckets keeps indices in range
        out[offsets[get_bucket_index(buckets, items[i].score)]++] = items[i];
}

/* Writes the sorted `items` to `out`, and overwrites `items`. */
static void sort_into_buffer(of_scored_outcome *items, int64_t count, of_scored_outcome *out,
                             int depth)
{
    const bucket_map buckets = count > MAX_INSERTION_SORT_ITEMS
                                   ? choose_buckets(find_extent(items, (of_range){0, count}), count)
                                   : (bucket_map){};
    if (buckets.count == 0 || depth == MAX_RECURSION_DEPTH) {
        memcpy(out, items, (size_t)count * sizeof *out);
        if (buckets.count > 0) qsort(out, (size_t)count, sizeof *out, compare_scores);
        if (count <= MAX_INSERTION_SORT_ITEMS) sort_by_insertion(out, count);
        return;
    }
    int64_t ends[MAX_BUCKETS];
    count_bucket_sizes(items, count, buckets, ends);
    convert_sizes_to_offsets(ends, 1, buckets.count);
    scatter_items(items, count, buckets, ends, out);
    for (int64_t k = 0, first = 0; k < buckets.count; first = ends[k++]) {
        if (ends[k] - first <= MAX_INSERTION_SORT_ITEMS) continue;
        memcpy(items, out + first, (size_t)(ends[k] - first) * sizeof *out);
        sort_into_buffer(items, ends[k] - first, out + first, depth + 1);
    }
    sort_by_insertion(out, count);
}

/* `offsets` has an entry for each part and bucket, and `scratch` one for each item. */
static void sort_in_parallel(of_scored_outcome *items, int64_t count, bucket_map buckets,
                             int part_count, int64_t *offsets, of_scored_outcome *scratch)
{
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range range = of_get_range(count, part, part_count);
        count_bucket_sizes(items + range.first, range.end - range.first, buckets,
                           offsets + part * buckets.count);
        // Every thread scatters to every page of `scratch`, and would contend for its page fault.
        for (int64_t i = range.first; i < range.end; i += ITEMS_PER_PAGE)
            scratch[i] = (of_scored_outcome){};
    }
    convert_sizes_to_offsets(offsets, part_count, buckets.count);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range range = of_get_range(count, part, part_count);
        scatter_items(items + range.first, range.end - range.first, buckets,
                      offsets + part * buckets.count, scratch);
    }
    const int64_t *ends = offsets + (part_count - 1) * buckets.count;
#pragma omp parallel for schedule(dynamic, 8) num_threads(of_get_team_size(part_count))
    for (int64_t k = 0; k < buckets.count; k++) {
        const int64_t first = k ? ends[k - 1] : 0;
        sort_into_buffer(scratch + first, ends[k] - first, items + first, 1);
    }
}

oddsfit_status of_sort_by_score(of_scored_outcome *items, int64_t count, const of_task *task)
{
    if (count <= MAX_INSERTION_SORT_ITEMS) {
        sort_by_insertion(items, count);
        return ODDSFIT_OK;
    }
    const int part_count = of_count_task_parts(task, count, MIN_THREAD_ITEMS);
    const bucket_map buckets =
        choose_buckets(find_extent_in_parallel(items, count, part_count), count);
    if (buckets.count == 0) return ODDSFIT_OK;
    of_pool pool = {};
    of_scored_outcome *scratch = of_allocate_bulk(&pool, count * (int64_t)sizeof *scratch);
    int64_t *offsets = OF_NEW(&pool, int64_t, (part_count * buckets.count));
    const bool has_failed = pool.has_failed;
    if (!has_failed) sort_in_parallel(items, count, buckets, part_count, offsets, scratch);
    of_free_pool(&pool);
    return has_failed ? of_fail_no_memory(task->error) : of_check_cancellation(task);
}
