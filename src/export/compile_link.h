/* Compiles the inverse of a link function. */
#ifndef OF_EXPORT_COMPILE_LINK_H
#define OF_EXPORT_COMPILE_LINK_H

#include "export/program.h"

/* Returns the probability of the event. The new steps use no earlier step except `eta`. */
of_operand of_compile_inverse_link(of_program *program, const of_link *link, of_operand eta);

#endif
