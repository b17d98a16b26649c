/* The L-BFGS two-loop recursion, in parallel over ranges of the coefficients. */
#include "solver/lbfgs.h"

#include "linalg/algebra.h"

of_lbfgs of_create_lbfgs(int64_t p, int64_t capacity, of_pool *pool)
{
    const int64_t byte_count = capacity * p * (int64_t)sizeof(double);
    return (of_lbfgs){.p = p,
                      .capacity = capacity,
                      .thread_count = 1,
                      .theta_changes = of_allocate_bulk(pool, byte_count),
                      .gradient_changes = of_allocate_bulk(pool, byte_count)};
}

typedef struct {
    const of_point *before, *after;
    double *theta_change, *gradient_change;
} pair_context;

static of_range_sums multiply_differences(const void *context, of_range range)
{
    const pair_context *pair = context;
    const of_point *before = pair->before, *after = pair->after;
    double product = 0;
    for (int64_t j = range.first; j < range.end; j++)
        product +=
            (after->theta[j] - before->theta[j]) * (after->gradient[j] - before->gradient[j]);
    return (of_range_sums){{product}};
}

static of_range_sums store_differences(const void *context, of_range range)
{
    const pair_context *pair = context;
    for (int64_t j = range.first; j < range.end; j++) {
        pair->theta_change[j] = pair->after->theta[j] - pair->before->theta[j];
        pair->gradient_change[j] = pair->after->gradient[j] - pair->before->gradient[j];
    }
    return (of_range_sums){};
}

void of_add_lbfgs_pair(of_lbfgs *lbfgs, const of_point *before, const of_point *after)
{
    const int64_t p = lbfgs->p, k = lbfgs->pair_count % lbfgs->capacity;
    const int part_count = of_count_vector_parts(lbfgs->thread_count, p);
    const pair_context pair = {before, after, lbfgs->theta_changes + k * p,
                               lbfgs->gradient_changes + k * p};
    const double product = of_run_ranges(part_count, p, multiply_differences, &pair).values[0];
    if (!(product > 0)) return; // the update would make B indefinite
    of_run_ranges(part_count, p, store_differences, &pair);
    lbfgs->product[k] = product;
    lbfgs->pair_count++;
}

static double dot_range(of_active_set active, of_range range, const double *a, const double *b)
{
    if (!active.indices) return of_dot(range.end - range.first, a + range.first, b + range.first);
    const int64_t *indices = active.indices;
    double sums[4] = {};
    int64_t k = range.first;
    for (; k + 4 <= range.end; k += 4)
        for (int i = 0; i < 4; i++) sums[i] += a[indices[k + i]] * b[indices[k + i]];
    for (int i = 0; k + i < range.end; i++) sums[i] += a[indices[k + i]] * b[indices[k + i]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double of_dot_active(of_active_set active, const double *a, const double *b)
{
    return dot_range(active, (of_range){0, active.count}, a, b);
}

/* One step of the two-loop recursion, on the active set. It applies the update that the previous
 * pair left pending, v += factor * addend, and then multiplies the next pair's vectors. */
typedef struct {
    of_active_set active;
    double *v, factor;
    const double *addend;       // nullptr: no update is pending
    const double *left, *right; // the results are left'v and left'right; nullptr skips a product
} recursion_step;

static of_range_sums run_step_range(const void *context, of_range range)
{
    const recursion_step step = *(const recursion_step *)context;
    const int64_t *indices = step.active.indices;
    if (step.addend && !indices)
        cblas_daxpy((int)(range.end - range.first), step.factor, step.addend + range.first, 1,
                    step.v + range.first, 1);
    if (step.addend && indices)
        for (int64_t k = range.first; k < range.end; k++)
            step.v[indices[k]] += step.factor * step.addend[indices[k]];
    if (!step.left) return (of_range_sums){};
    return (of_range_sums){{dot_range(step.active, range, step.left, step.v),
                            step.right ? dot_range(step.active, range, step.left, step.right) : 0}};
}

static of_range_sums run_recursion_step(const of_lbfgs *lbfgs, recursion_step *step,
                                        const double *left, const double *right)
{
    const int64_t length = step->active.count;
    step->left = left, step->right = right;
    const of_range_sums products = of_run_ranges(of_count_vector_parts(lbfgs->thread_count, length),
                                                 length, run_step_range, step);
    step->addend = nullptr;
    return products;
}

/* A pair is skipped if most of its curvature lies outside the active set. */
void of_run_lbfgs_first_loop(of_lbfgs *lbfgs, of_active_set active, double *v)
{
    const int64_t p = lbfgs->p, oldest = of_max(0, lbfgs->pair_count - lbfgs->capacity);
    recursion_step step = {.active = active, .v = v};
    for (int64_t age = lbfgs->pair_count - 1; age >= oldest; age--) {
        const int64_t k = age % lbfgs->capacity;
        const double *theta_change = lbfgs->theta_changes + k * p,
                     *gradient_change = lbfgs->gradient_changes + k * p;
        const of_range_sums products = run_recursion_step(
            lbfgs, &step, theta_change, active.indices ? gradient_change : nullptr);
        const double curvature = active.indices ? products.values[1] : lbfgs->product[k];
        lbfgs->curvature[k] = curvature > lbfgs->product[k] / 4 ? curvature : 0;
        if (lbfgs->curvature[k] == 0) continue;
        lbfgs->multipliers[k] = products.values[0] / curvature;
        step.factor = -lbfgs->multipliers[k], step.addend = gradient_change;
    }
    if (step.addend) run_recursion_step(lbfgs, &step, nullptr, nullptr);
}

void of_run_lbfgs_second_loop(const of_lbfgs *lbfgs, of_active_set active, double *v)
{
    const int64_t p = lbfgs->p;
    recursion_step step = {.active = active, .v = v};
    for (int64_t age = of_max(0, lbfgs->pair_count - lbfgs->capacity); age < lbfgs->pair_count;
         age++) {
        const int64_t k = age % lbfgs->capacity;
        if (lbfgs->curvature[k] == 0) continue;
        const double product =
            run_recursion_step(lbfgs, &step, lbfgs->gradient_changes + k * p, nullptr).values[0];
        step.factor = lbfgs->multipliers[k] - product / lbfgs->curvature[k];
        step.addend = lbfgs->theta_changes + k * p;
    }
    if (step.addend) run_recursion_step(lbfgs, &step, nullptr, nullptr);
}

void of_solve_lbfgs(of_lbfgs *lbfgs, const of_factored_hessian *hessian, double *v)
{
    const of_active_set all = {lbfgs->p, nullptr};
    of_run_lbfgs_first_loop(lbfgs, all, v);
    of_solve_hessian(hessian, v);
    of_run_lbfgs_second_loop(lbfgs, all, v);
}
