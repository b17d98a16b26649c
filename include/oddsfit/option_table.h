/* Listing the options and setting them by name, for command-line programs and language bindings. */
#ifndef ODDSFIT_OPTION_TABLE_H
#define ODDSFIT_OPTION_TABLE_H

#include "options.h"

/* The type of an option's value, and the text that oddsfit_set_option accepts for it. */
typedef enum {
    ODDSFIT_OPTION_SWITCH,    /* "true" or "false"; NULL selects the opposite of the default */
    ODDSFIT_OPTION_INTEGER,   /* decimal digits */
    ODDSFIT_OPTION_NUMBER,    /* as for strtod in the C locale */
    ODDSFIT_OPTION_SIZE,      /* a number of bytes, with an optional unit, as in "200M" */
    ODDSFIT_OPTION_CHOICE,    /* the name of one of `choices`, in any letter case */
    ODDSFIT_OPTION_CHARACTER, /* one character, or the name of one of `choices` */
    ODDSFIT_OPTION_STRING,
    /* Each call appends to an option of the remaining types. */
    ODDSFIT_OPTION_NUMBER_LIST,  /* numbers, separated by commas */
    ODDSFIT_OPTION_STRING_LIST,  /* one string; NULL appends nothing, but replaces a default list */
    ODDSFIT_OPTION_RULE_LIST,    /* "name=number", for one oddsfit_rule */
    ODDSFIT_OPTION_QUESTION_LIST /* the text of one oddsfit_question */
} oddsfit_option_type;

/* The operations to which an option applies, as bits. */
typedef enum {
    ODDSFIT_COMMAND_FIT = 1,
    ODDSFIT_COMMAND_PREDICT = 2,
    ODDSFIT_COMMAND_EVALUATE = 4,
    ODDSFIT_COMMAND_EXPORT = 8,
    ODDSFIT_COMMAND_SHOW = 16, /* oddsfit_model_ask and reports */
    ODDSFIT_COMMAND_COMPARE = 32
} oddsfit_command;

typedef struct {
    const char *name;     /* such as "hc3" */
    int value;            /* of the field */
    const char *constant; /* the value as it is written in C, such as "ODDSFIT_COV_HC3" */
} oddsfit_option_choice;

typedef struct {
    const char *keyword; /* in Python, such as "event_rate" */
    const char *flag;  /* without the leading hyphens, such as "event-rate"; NULL if it has none */
    const char *field; /* of oddsfit_options */
    oddsfit_option_type type;
    unsigned commands;                    /* a union of oddsfit_command bits */
    const oddsfit_option_choice *choices; /* terminated by a NULL name; or NULL */
    const char *requirement;              /* completes "The value must be ..."; or NULL */
    const char *section;                  /* the heading under which help lists the option */
    const char *value_name;               /* the placeholder for the value in help; or NULL */
    const char *help;
} oddsfit_option;

/* Returns the option at `index`, counted from 0 in the order of the help, or NULL past the end. */
ODDSFIT_API const oddsfit_option *oddsfit_get_option(int64_t index);

/* Returns the option whose keyword or flag is `name`, or NULL. */
ODDSFIT_API const oddsfit_option *oddsfit_find_option(const char *name);

/* An oddsfit_options that owns the strings and arrays that it points to. It must not be modified
 * by two threads at once. */
typedef struct oddsfit_option_set oddsfit_option_set;

/* Returns a set with the default options, or NULL if memory runs out. */
ODDSFIT_API oddsfit_option_set *oddsfit_create_option_set(void);

/* Accepts NULL. */
ODDSFIT_API void oddsfit_free_option_set(oddsfit_option_set *set);

/* Returns the set's options, which are valid until it is freed. Fields may be assigned directly,
 * except those of the list types. */
ODDSFIT_API oddsfit_options *oddsfit_get_options(oddsfit_option_set *set);

/* Parses `text`, checks its range, and stores a copy in the option whose keyword or flag is `name`.
 * Conflicts between options are reported by the function that receives them. */
ODDSFIT_API oddsfit_status oddsfit_set_option(oddsfit_option_set *set, const char *name,
                                              const char *text, oddsfit_error *err);

/* As oddsfit_set_option, for an option of the type NUMBER or NUMBER_LIST. */
ODDSFIT_API oddsfit_status oddsfit_set_option_number(oddsfit_option_set *set, const char *name,
                                                     double number, oddsfit_error *err);

#endif
