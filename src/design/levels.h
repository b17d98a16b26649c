/* Converts the labels of a column, as they were written, to the levels of a factor. */
#ifndef OF_DESIGN_LEVELS_H
#define OF_DESIGN_LEVELS_H

#include "base/numbers.h"
#include "formula/terms.h"
#include "table/reduction.h"

/* The values of a factor in one table. */
typedef struct {
    int64_t column;         /* of its labels; -1 if every row has the code 0 */
    int32_t *level_of_code; /* -1 for a label that is not a level */
} of_factor;

/* Converts the labels to Unicode NFC, and makes the missing-value markers missing. In a text file
 * it also trims spaces and, if all labels are numbers or markers, converts decimal commas to
 * points. Several codes may have the same label afterwards. */
[[nodiscard]] oddsfit_status of_normalize_labels(of_table *table, int64_t column, of_pool *scratch);

/* Calls of_all_reduce_labels, and fails if a column has too many labels. */
[[nodiscard]] oddsfit_status of_merge_shard_levels(of_table *table, of_label_reduction request);

/* Sets *column to the column that has the labels of `variable`. If its values are numbers or are
 * computed, such a column is first added to `table`. */
[[nodiscard]] oddsfit_status of_make_label_column(of_table *table, const of_variable *variable,
                                                  int64_t *column);

/* Makes `variable` a factor, and adds the level name of each label in use to `names`, unsorted.
 * Unless factor.level_of_code is null, it receives the codes in `names`. */
[[nodiscard]] oddsfit_status of_collect_level_names(of_variable *variable, const of_table *table,
                                                    of_factor factor, of_dictionary *names);
/* Sets the ordered levels of `variable`, in `pool`, from the labels in use in `column`. */
[[nodiscard]] oddsfit_status of_learn_levels(of_variable *variable, const of_table *table,
                                             int64_t column, of_pool *pool, of_pool *scratch);
/* Sets factor->level_of_code, in `scratch`, for the labels of factor->column. */
[[nodiscard]] oddsfit_status of_match_levels(const of_variable *variable, const of_table *table,
                                             of_factor *factor, of_pool *scratch);

/* Returns whether `label` is a finite number, and if so sets *value. */
bool of_parse_numeric_label(const char *label, double *value);
/* Returns 1 for "true" and 0 for "false", in any letter case, and otherwise -1. */
int of_parse_boolean_label(const char *label);
/* Returns `label` or, if `is_numeric`, the shortest form of its number, in `buffer`. */
const char *of_format_level_name(const char *label, bool is_numeric, char buffer[OF_NUMBER_SIZE]);

#endif
