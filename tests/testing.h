/* cmocka, the headers that it requires, and shared assertions. */
#ifndef TESTING_H
#define TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "simulate.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline void assert_near(double actual, double expected, double tolerance)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("actual %.17g, expected %.17g", actual, expected);
}

static inline void assert_error_contains(const oddsfit_error *error, const char *expected_text)
{
    if (!strstr(error->message, expected_text))
        fail_msg("'%s' is not in '%s'", expected_text, error->message);
}

static inline FILE *open_for_writing(const char *path)
{
    FILE *file = fopen(path, "w");
    if (file) return file;
    fail_msg("cannot open '%s' for writing: %s", path, strerror(errno));
    unreachable(); /* fail_msg calls longjmp */
}

static inline oddsfit_options get_default_options(void)
{
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    return options;
}

#endif
