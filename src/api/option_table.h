/* The table that describes every option: its names, its field, its range and its help. */
#ifndef OF_API_OPTION_TABLE_H
#define OF_API_OPTION_TABLE_H

#include "base/base.h"

typedef struct {
    oddsfit_option option; /* the public part */
    size_t offset, size;   /* of the field in oddsfit_options */
    double default_value;  /* of a switch or a number; it need not be in the range */

    /* The range of a number, of an integer, or of each item of a number list. */
    double min, max;
    bool excludes_min, excludes_max;
    int bias;               /* the field of an integer holds the value plus this */
    const char *characters; /* the valid values of a character */

    size_t count_offset;     /* of the int64_t length of a list; 0 if it ends with nullptr */
    int item_kind;           /* the oddsfit_rule_kind or oddsfit_question_kind of a list's items */
    size_t implied_offset;   /* of a bool that is set together with this option; or 0 */
    const char *alternative; /* the keyword of an option that must not be set too; or nullptr */
    const char *hint;        /* follows the message about an invalid value; or nullptr */
} of_option_spec;

extern const of_option_spec OF_OPTION_SPECS[];
extern const int64_t OF_OPTION_COUNT;

/* Returns the option whose keyword or flag is `name`, or nullptr. */
const of_option_spec *of_find_option_spec(const char *name);

#endif
