/* Helpers for the tests of linear algebra. Include it in one file of each test program. */
#ifndef TESTS_LINALG_VECTORS_H
#define TESTS_LINALG_VECTORS_H

#include "testing.h"

#include "api/call.h"
#include "linalg/algebra.h"

#ifdef OF_SANITIZED
/* LLVM's OpenMP runtime leaks per-thread state that it allocates for these teams. The suppression
 * also matches allocations inside parallel regions, so the other tests run without it. */
[[gnu::visibility("default")]] const char *__lsan_default_suppressions(void)
{
    return "leak:libomp.so";
}
#endif

static inline double *create_random_vector(of_pool *pool, int64_t length, uint64_t seed)
{
    double *values = OF_NEW(pool, double, length);
    for (int64_t k = 0; k < length; k++)
        values[k] = of_get_pseudorandom((seed << 32) + (uint64_t)k);
    return values;
}

/* For well-conditioned results that differ only in the order of their operations. */
static inline void assert_vectors_agree(int64_t length, const double *actual,
                                        const double *expected)
{
    const double tolerance = 1e-11 * fabs(expected[cblas_idamax((int)length, expected, 1)]);
    assert_true(tolerance > 0);
    for (int64_t k = 0; k < length; k++) assert_near(actual[k], expected[k], tolerance);
}

static inline void begin_call_with_threads(of_api_call *call, int thread_count)
{
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    options.threads = thread_count;
    assert_int_equal(of_begin_call(call, &options, nullptr), ODDSFIT_OK);
}

#endif
