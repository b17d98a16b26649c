/* The mean curvature in class space is the graph Laplacian of the class pairs, and along its
 * eigenvectors the linear predictors are independent on average. A single class makes a better
 * block than a mixture, because its rows have their own covariance. So Jacobi rotations are applied
 * only to strongly coupled axes, such as those of classes that are often confused. */
#include "solver/penalised/class_axes.h"

#include "linalg/algebra.h"

#include <math.h>

constexpr int MAX_SWEEPS = 8;

constexpr double STRONG_COUPLING = 0.45; /* three balanced classes have 1/2, and four have 1/3 */
constexpr double MIN_SHIFT_COSINE = 0.9; /* with the axis that shifts all classes equally */

static void make_laplacian(int64_t class_count, double *pairs)
{
    of_mirror_triangle(class_count, pairs);
    for (int64_t b = 0; b < class_count; b++) {
        double *column = pairs + b * class_count, total = 0;
        column[b] = 0;
        for (int64_t a = 0; a < class_count; a++) total += column[a], column[a] = -column[a];
        column[b] = total;
    }
}

/* Rotates axes a and b to remove their coupling if it is strong, and returns whether it did. */
static bool apply_jacobi_rotation(int64_t class_count, int64_t a, int64_t b, double *matrix,
                                  double *axes)
{
    const int n = (int)class_count;
    const double first = matrix[a + a * class_count], second = matrix[b + b * class_count],
                 coupling = matrix[a + b * class_count];
    if (!(fabs(coupling) > STRONG_COUPLING * sqrt(fabs(first * second)) + 1e-9 * (first + second)))
        return false;
    const double angle = atan2(2 * coupling, first - second) / 2, c = cos(angle), s = sin(angle);
    cblas_drot(n, matrix + a * class_count, 1, matrix + b * class_count, 1, c, s);
    cblas_drot(n, matrix + a, n, matrix + b, n, c, s);
    cblas_drot(n, axes + a * class_count, 1, axes + b * class_count, 1, c, s);
    return true;
}

int64_t of_choose_class_axes(int64_t class_count, double *class_pairs, double *axes)
{
    make_laplacian(class_count, class_pairs);
    of_clear_vector(class_count * class_count, axes);
    for (int64_t k = 0; k < class_count; k++) axes[k + k * class_count] = 1;
    bool has_rotated = true;
    for (int sweep = 0; has_rotated && sweep < MAX_SWEEPS; sweep++) {
        has_rotated = false;
        for (int64_t b = 1; b < class_count; b++)
            for (int64_t a = 0; a < b; a++)
                has_rotated |= apply_jacobi_rotation(class_count, a, b, class_pairs, axes);
    }
    for (int64_t k = 0; k < class_count; k++) {
        double sum = 0;
        for (int64_t a = 0; a < class_count; a++) sum += axes[a + k * class_count];
        if (fabs(sum) < MIN_SHIFT_COSINE * sqrt((double)class_count)) continue;
        memmove(axes + k * class_count, axes + (class_count - 1) * class_count,
                (size_t)class_count * sizeof *axes);
        return class_count - 1;
    }
    return class_count;
}
