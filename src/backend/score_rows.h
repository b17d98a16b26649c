/* Score contributions stored as rows, and the sum of their outer products.
 *
 * A score row has p + 1 values: the p entries of a unit's score contribution, and then the number
 * of active data rows in the unit. */
#ifndef OF_BACKEND_SCORE_ROWS_H
#define OF_BACKEND_SCORE_ROWS_H

#include "backend/pass.h"

/* Applies `basis` to `count` consecutive score rows in place. Returns how many of them have an
 * active data row. */
int64_t of_change_score_basis(const of_basis_change *basis, int64_t p, double *scores,
                              int64_t count);

/* Adds the outer products of `count` score rows to the upper triangle of the p x p `matrix`. */
void of_add_score_products(int64_t p, const double *scores, int64_t count, double *matrix);

#endif
