/* Counts bytes with 8-bit counters in parallel lanes, a form that compilers vectorise. */
#include "io/byte_search.h"

#include "base/base.h"

constexpr int LANE_COUNT = 32;

int64_t of_count_byte(const char *start, const char *end, char byte)
{
    int64_t count = 0;
    while (end - start >= LANE_COUNT) {
        uint8_t lanes[LANE_COUNT] = {};
        for (int64_t step_count = of_min(UINT8_MAX, (end - start) / LANE_COUNT); step_count > 0;
             step_count--, start += LANE_COUNT)
            for (int i = 0; i < LANE_COUNT; i++)
                lanes[i] = (uint8_t)(lanes[i] + (start[i] == byte));
        for (int i = 0; i < LANE_COUNT; i++) count += lanes[i];
    }
    for (; start < end; start++) count += *start == byte;
    return count;
}
