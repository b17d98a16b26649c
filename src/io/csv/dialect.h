/* Infers the layout of delimited text from its first rows. */
#ifndef OF_IO_CSV_DIALECT_H
#define OF_IO_CSV_DIALECT_H

#include "io/cell_parser.h"
#include "io/csv/fields.h"
#include "io/reader_settings.h"

typedef struct {
    of_csv_cursor header;        /* at the start of the header, with the separator set */
    int64_t title_row_count;     /* nonempty rows above the header */
    bool has_row_names;          /* rows start with a field that the header lacks */
    bool has_trailing_separator; /* rows end with an empty field that the header lacks */
    /* The decimal marks that some column requires; 0 if the separator is a comma. */
    of_cell_formats decimal_marks;
} of_csv_dialect;

/* `text` is the start of the file, in complete lines. The separator and the header line of
 * `settings` override the inference. `pool` records a failed allocation. */
of_csv_dialect of_infer_csv_dialect(of_csv_cursor text, const of_reader_settings *settings,
                                    of_pool *pool);

#endif
