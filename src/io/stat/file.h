/* The state of an open Stata, SPSS or SAS file, which the files of this directory share. */
#ifndef OF_IO_STAT_FILE_H
#define OF_IO_STAT_FILE_H

#include "io/input.h"
#include "io/stream.h"

#include <readstat.h>

typedef enum { OF_STATA, OF_SPSS, OF_SPSS_PORTABLE, OF_SAS, OF_SAS_TRANSPORT } of_stat_format;

/* The text that a file attaches to one numeric code. */
typedef struct {
    double code;
    const char *label;  /* unique in its set */
    double label_value; /* the number that the file's label spells, or NaN */
} of_value_label;

typedef struct {
    int64_t count, capacity;
    of_value_label *items; /* in ascending order of code */
} of_value_label_set;

typedef struct {
    int32_t label_set; /* an index into of_stat_file.label_sets, or -1 */
    /* For a date or time: 1970-01-01 and one day, in the file's units. Otherwise both are 0. */
    double epoch, units_per_day;
    bool is_partly_labelled;
    double unlabelled_code;   /* an example, if the column is partly labelled */
    bool uses_numeric_labels; /* a model's numeric levels are this column's labels, not its codes */
} of_stat_column;

/* A byte that ReadStat reads instead of the file's byte at `offset`. */
typedef struct {
    int64_t offset;
    char value;
} of_byte_patch;

typedef struct {
    of_stream base;
    of_input *input;
    of_stat_format format;
    int64_t start_offset, position; /* of the file and of ReadStat's next read, in `input` */
    oddsfit_status status;          /* the error with which a ReadStat handler aborted */

    /* The schema. The first three arrays are indexed by field. */
    const char **names;
    of_column_type *types;
    of_stat_column *columns;
    int64_t name_capacity, type_capacity, column_capacity;
    const char *weight_name; /* the file's own weight variable, or nullptr */
    of_dictionary label_set_names;
    of_value_label_set *label_sets; /* by the code of the name */
    int64_t label_set_capacity;

    /* The state of layout.h. */
    bool is_big_endian;
    int64_t version;
    int64_t row_length;                         /* the sum of the storage widths */
    int64_t last_request_size, last_read_count; /* of ReadStat's latest read */
    of_byte_patch *patches;
    int64_t patch_count, patch_capacity;
    bool *is_deleted; /* by ReadStat's row index */
    int64_t deleted_flag_count;
    struct of_strl_index *strls;
    int64_t *strl_offsets; /* by field: a strL column's offset in the row, or -1; may be nullptr */
} of_stat_file;

static inline bool of_is_sas_format(of_stat_format format)
{
    return format == OF_SAS || format == OF_SAS_TRANSPORT;
}

static inline bool of_is_deleted_row(const of_stat_file *file, int64_t row)
{
    return row < file->deleted_flag_count && file->is_deleted[row];
}

#endif
