/* The settings that control how data is read and stored. */
#ifndef OF_IO_READER_SETTINGS_H
#define OF_IO_READER_SETTINGS_H

#include "base/base.h"

/* {} selects the defaults. The strings are borrowed, and must outlive the stream and its tables. */
typedef struct {
    /* The nullptr-terminated texts that mark a missing value; nullptr selects NA and its variants.
     */
    const char *const *missing_values;

    /* For delimited text. Each of the first four is inferred if it is 0. */
    char separator;
    char decimal_mark;
    oddsfit_date_order date_order;
    int64_t header_line; /* from 1 */
    /* The first year of the century to which two-digit years belong; 0 rejects such years. */
    int years_from;
    /* Applies if `years_from` is 0. It is the value of the fitted model, and so is no error for
     * other file formats. */
    int default_years_from;

    const char *encoding;     /* an iconv name; nullptr selects UTF-8, or the file's own encoding */
    const char *catalog_path; /* a SAS catalog of value labels, or nullptr */
    bool uses_codes;          /* ignore the value labels of a Stata, SPSS or SAS file */
    bool has_weight_column;   /* suppresses the note that the file's own weights are unused */

    /* In bytes; 0 selects the available memory. A table that exceeds it is spilled to disk, and a
     * LIBSVM file that exceeds it is an error. */
    int64_t memory_budget;
} of_reader_settings;

#endif
