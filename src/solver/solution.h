/* The result of a fit, apart from its coefficients. */
#ifndef OF_SOLVER_SOLUTION_H
#define OF_SOLVER_SOLUTION_H

#include "base/base.h"

typedef struct {
    oddsfit_state *states; // of each coefficient
    bool is_separated;

    /* These three are set under separation. */
    double *direction; // in theta; each perfectly predicted row has a margin of at least 1 along it
    double distance;   // along it from the estimate, at which those rows are all but certain
    double max_active_margin; // the largest |x'direction| of any other row, which is rounding error
} of_solution;

#endif
