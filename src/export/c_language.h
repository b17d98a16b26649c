/* Writes a program as one C99 file. */
#ifndef OF_EXPORT_C_LANGUAGE_H
#define OF_EXPORT_C_LANGUAGE_H

#include "export/program.h"

extern const of_language of_c_language;

#endif
