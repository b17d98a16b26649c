/* The linear combinations of the classes that each get a block of the Hessian. */
#ifndef OF_SOLVER_PENALISED_CLASS_AXES_H
#define OF_SOLVER_PENALISED_CLASS_AXES_H

#include "base/base.h"

/* Writes orthonormal `axes` of class_count entries each, from a pass's `class_pairs`, which it
 * overwrites. Returns their number, which excludes an axis that shifts all classes equally. */
int64_t of_choose_class_axes(int64_t class_count, double *class_pairs, double *axes);

#endif
