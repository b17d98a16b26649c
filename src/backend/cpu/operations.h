/* The implementations of the CPU back end's operations. backend/backend.h documents them. */
#ifndef OF_BACKEND_CPU_OPERATIONS_H
#define OF_BACKEND_CPU_OPERATIONS_H

#include "backend/cpu/state.h"

/* pass.c: every kind of pass that gives the loss. */
[[nodiscard]] oddsfit_status of_run_likelihood_pass(of_cpu *cpu, const of_pass_request *request,
                                                    of_pool *pool, of_pass_result *result);
/* moments.c */
[[nodiscard]] oddsfit_status of_run_moment_pass(const of_cpu *cpu, of_pool *pool,
                                                of_moment_result *result);
/* score_products.c: it uses the coefficients in cpu->theta. */
[[nodiscard]] oddsfit_status of_run_score_pass(of_cpu *cpu, const of_score_request *request,
                                               of_pool *pool, of_score_result *result);

extern const of_separation_ops OF_CPU_SEPARATION_OPS; /* exclusion.c */
extern const of_subset_ops OF_CPU_SUBSET_OPS;         /* column_subset.c */
extern const of_row_space_ops OF_CPU_ROW_SPACE_OPS;   /* row_space.c */

#endif
