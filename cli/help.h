/* The help of a subcommand, generated from the option tables. make-manual turns it into the man
 * page. */
#ifndef HELP_H
#define HELP_H

#include "commands.h"

/* Prints to stdout; the caller checks for write errors. */
void print_command_help(const command_spec *command);

#endif
