/* Compiles one variable of a formula. */
#ifndef OF_EXPORT_COMPILE_VARIABLE_H
#define OF_EXPORT_COMPILE_VARIABLE_H

#include "export/program.h"

/* Returns the variable's numeric value, the columns of its basis, or the index of its level.
 * Returns null if memory ran out. */
const of_operand *of_compile_variable(of_program *program, const of_variable *variable);

#endif
