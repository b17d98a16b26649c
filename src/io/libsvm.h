/* Reads a LIBSVM file into compressed sparse rows. Each line has a label, followed by index:value
 * for each nonzero entry. */
#ifndef OF_IO_LIBSVM_H
#define OF_IO_LIBSVM_H

#include "io/input.h"

/* Initialise it with {}, and do not move it. Close it even if opening fails. */
typedef struct {
    of_pool pool;
    of_input input;
    int64_t line;       /* the line number at the start of the window */
    int64_t index_base; /* the index of the first column: 0 or 1 */
    int64_t column_count;
    bool is_predicting; /* a model determines `index_base` and `column_count` */
    bool has_zero_index;
    bool has_unknown_index; /* some index exceeds the model's columns */

    int64_t row_count, entry_count;
    double *labels; /* NaN for a row without one */
    int32_t *row_starts, *indices;
    double *values;
    int64_t row_capacity, entry_capacity;
    oddsfit_sparse sparse; /* the view that of_get_libsvm_matrix returns */
} of_libsvm_reader;

/* Reads all rows, for a fit. The index base is 0 if the file has the index 0, and otherwise 1. */
[[nodiscard]] oddsfit_status of_read_libsvm_file(of_libsvm_reader *reader, const char *path,
                                                 const of_reader_settings *settings,
                                                 const of_task *task);

/* Opens a file for prediction, where labels are optional and indices beyond the model's columns are
 * ignored. */
[[nodiscard]] oddsfit_status of_open_libsvm_file(of_libsvm_reader *reader, const char *path,
                                                 int64_t index_base, int64_t column_count,
                                                 const of_reader_settings *settings,
                                                 const of_task *task);
/* Replaces the reader's rows with the next ones. Its `row_count` is 0 only at the end. */
[[nodiscard]] oddsfit_status of_read_libsvm_rows(of_libsvm_reader *reader);

/* Returns a view of the reader's current rows. */
oddsfit_matrix of_get_libsvm_matrix(of_libsvm_reader *reader);

void of_close_libsvm_file(of_libsvm_reader *reader);

#endif
