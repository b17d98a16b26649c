/* The decomposition of a multinomial Hessian by pairs of classes, shared by the CPU and the GPU.
 *
 * The Hessian is the sum, over the rows and the pairs a < b, of weight P(a) P(b) z z', where
 * z'v = x'(v[b] - v[a]). So a back end computes one matrix X'WX for each pair, and each entry of
 * the Hessian is a sum of theirs in which nothing cancels. */
#ifndef OF_BACKEND_CLASS_PAIRS_H
#define OF_BACKEND_CLASS_PAIRS_H

#include "backend/backend.h"

#include <math.h>

/* The class of a column that occurs in every pair: a substitute column, or any column if there is
 * only one matrix. */
constexpr int64_t OF_EVERY_CLASS = -1;

/* Returns the index of the pair of the different classes a and b. */
static inline int64_t of_get_pair_index(int64_t a, int64_t b)
{
    return of_max(a, b) * (of_max(a, b) - 1) / 2 + of_min(a, b);
}

/* Returns the number of pairs, or 1 if class_count is 0. */
static inline int64_t of_count_class_pairs(int64_t class_count)
{
    return of_max(1, class_count * (class_count - 1) / 2);
}

/* Returns the number of matrices X'WX, each with its own row weights, that `request` needs. */
static inline int64_t of_count_weightings(const of_backend *backend,
                                          const of_hessian_request *request)
{
    return request->axis_count ? request->axis_count : of_count_class_pairs(backend->class_count);
}

/* Sets difference = v[b] - v[a] for classes a < b, where a reference class has coefficients 0. This
 * is the form that a substitute column's combination `v` takes in the pair's matrix. */
static inline void of_subtract_class_coefficients(const of_backend *backend, const double *v,
                                                  int64_t a, int64_t b, double *difference)
{
    const int64_t first_class = of_get_first_class(backend), column_count = backend->column_count;
    for (int64_t j = 0; j < column_count; j++)
        difference[j] = v[(b - first_class) * column_count + j] -
                        (a < first_class ? 0 : v[(a - first_class) * column_count + j]);
}

/* Returns one value from the sums of the pair with index `pair`. */
typedef double of_pair_value_fn(const void *context, int64_t pair);

/* Returns the Hessian's entry for two columns, of `class_a` and `class_b`, given their entry in
 * each pair's matrix. A class's column has the sign + in a pair with an earlier class, and - in a
 * pair with a later one. It is inlined, and so is `get_entry`. */
[[gnu::always_inline]] static inline double of_sum_pair_entries(int64_t class_count,
                                                                int64_t class_a, int64_t class_b,
                                                                of_pair_value_fn *get_entry,
                                                                const void *context)
{
    const int64_t later = of_max(class_a, class_b), earlier = of_min(class_a, class_b);
    double sum = 0;
    if (later == OF_EVERY_CLASS) {
        for (int64_t pair = 0; pair < of_count_class_pairs(class_count); pair++)
            sum += get_entry(context, pair);
        return sum;
    }
    if (earlier != OF_EVERY_CLASS && earlier != later)
        return -get_entry(context, of_get_pair_index(earlier, later));
    for (int64_t other = 0; other < class_count; other++)
        if (other != later)
            sum += (earlier == later || other < later ? 1 : -1) *
                   get_entry(context, of_get_pair_index(later, other));
    return sum;
}

/* Returns the maximum of 0 and `get_value` over the pairs that contain `class_index`. */
[[gnu::always_inline]] static inline double of_maximise_over_pairs(int64_t class_count,
                                                                   int64_t class_index,
                                                                   of_pair_value_fn *get_value,
                                                                   const void *context)
{
    double maximum = 0;
    if (class_index == OF_EVERY_CLASS) {
        for (int64_t pair = 0; pair < of_count_class_pairs(class_count); pair++)
            maximum = fmax(maximum, get_value(context, pair));
        return maximum;
    }
    for (int64_t other = 0; other < class_count; other++)
        if (other != class_index)
            maximum = fmax(maximum, get_value(context, of_get_pair_index(class_index, other)));
    return maximum;
}

#endif
