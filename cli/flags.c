/* The flags that the command handles itself, and the list of all flags. */
#include "flags.h"

constexpr unsigned FIT = ODDSFIT_COMMAND_FIT;
constexpr unsigned EVALUATE = ODDSFIT_COMMAND_EVALUATE;
constexpr unsigned EXPORT = ODDSFIT_COMMAND_EXPORT;
constexpr unsigned SHOW = ODDSFIT_COMMAND_SHOW;
constexpr unsigned COMPARE = ODDSFIT_COMMAND_COMPARE;

#define FLAG(name, value_type, command_bits, heading, placeholder, text)                           \
    {.flag = (name),                                                                               \
     .type = ODDSFIT_OPTION_##value_type,                                                          \
     .commands = (command_bits),                                                                   \
     .section = (heading),                                                                         \
     .value_name = (placeholder),                                                                  \
     .help = (text)}

static const oddsfit_option COMMAND_FLAGS[COMMAND_FLAG_COUNT] = {
    [FLAG_ASSUME_NESTED] = FLAG("assume-nested", SWITCH, COMPARE, "Models", nullptr,
                                "assume that the models are nested although their terms do not "
                                "show it, as when levels were merged"),
    [FLAG_TO] = FLAG("to", STRING, EXPORT, "Output", "c|sql", "the language of the code"),
    [FLAG_C_PREFIX] = FLAG("name", STRING, EXPORT, "Output", "PREFIX",
                           "for C: the prefix of the function names (default: model)"),
    [FLAG_SQL_TABLE] = FLAG("table", STRING, EXPORT, "Output", "NAME",
                            "for SQL: the input table, such as bank.loans (default: data)"),
    [FLAG_JSON] = FLAG("json", SWITCH, FIT | EVALUATE | SHOW | COMPARE, "Output", nullptr,
                       "print the result as JSON instead of text"),
    [FLAG_OUTPUT] = FLAG("output", STRING, FIT, "Output", "FILE",
                         "save the model, for use by the other commands"),
    [FLAG_PAPER_TABLE] = FLAG("table", STRING_LIST, FIT | SHOW, "Output", "FILE",
                              "write a publication table, as .md, .csv, .html or .tex"),
    [FLAG_REPORT] = FLAG("report", STRING_LIST, FIT | EVALUATE | SHOW, "Output", "FILE.html",
                         "write an HTML report with tables and plots"),
    [FLAG_RESIDUALS] = FLAG("residuals", STRING_LIST, FIT, "Output", "FILE",
                            "write residuals, leverages and Cook's distances as CSV"),
    [FLAG_TRACE] = FLAG("trace", SWITCH, FIT, "Output", nullptr,
                        "print the mean log loss of each iteration to stderr"),
};

int count_library_options(void)
{
    int count = 0;
    while (oddsfit_get_option(count)) count++;
    return count;
}

const oddsfit_option *get_flag(int index)
{
    const oddsfit_option *option = oddsfit_get_option(index);
    if (option) return option;
    const int command_index = index - count_library_options();
    return command_index < COMMAND_FLAG_COUNT ? &COMMAND_FLAGS[command_index] : nullptr;
}

bool accepts_flag(oddsfit_command command, const oddsfit_option *option)
{
    return option->flag && (option->commands & command);
}

bool is_repeatable(const oddsfit_option *option)
{
    return option->type == ODDSFIT_OPTION_STRING_LIST || option->type == ODDSFIT_OPTION_RULE_LIST ||
           option->type == ODDSFIT_OPTION_QUESTION_LIST;
}
