/* Formats the options of a subcommand by section, with wrapped descriptions. */
#include "help.h"

#include "flags.h"

#include <stdio.h>
#include <string.h>

constexpr int LINE_WIDTH = 100;
constexpr int DESCRIPTION_COLUMN = 29; /* make-manual recognises continuation lines by this */

/* Prints the words of `text` from `column` on, and returns the column after the last word. */
static int print_wrapped(const char *text, int column)
{
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        const int gap = column < DESCRIPTION_COLUMN ? DESCRIPTION_COLUMN - column : 1;
        printf("%*s%.*s", gap, "", length, text);
        column += gap + length;
        text += length + (text[length] == ' ');
    }
    return column;
}

static void print_option(const oddsfit_option *option)
{
    const bool is_output = option == get_flag(count_library_options() + FLAG_OUTPUT);
    const char *value_name = option->value_name;
    int column = printf("  %s--%s%s%s", is_output ? "-o, " : "", option->flag,
                        value_name ? " " : "", value_name ? value_name : "");
    column = print_wrapped(option->help, column);
    if (is_repeatable(option)) print_wrapped("(repeatable)", column);
    putchar('\n');
}

void print_command_help(const command_spec *command)
{
    fputs(command->description, stdout);
    const char *section = "";
    const oddsfit_option *option = nullptr;
    for (int index = 0; (option = get_flag(index)); index++) {
        if (!accepts_flag(command->id, option)) continue;
        if (strcmp(option->section, section) != 0) printf("\n%s:\n", option->section);
        section = option->section;
        print_option(option);
    }
    printf("\n%s", command->examples);
}
