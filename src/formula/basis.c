/* Evaluates polynomial and spline bases. R's natural spline basis starts from the cubic B-splines
 * without the first one. Two Householder reflections transform them so that only the first two have
 * a non-zero second derivative at a boundary knot, and those two are dropped. */
#include "formula/basis.h"

#include <math.h>

constexpr int ORDER = 4; /* the coefficients of a cubic */
constexpr int MAX_B_SPLINE_COUNT = OF_MAX_SPLINE_DF + 2;

/* Returns knot k of the sequence in which each boundary knot occurs ORDER times. */
static double get_knot(const of_term_basis *basis, int64_t k)
{
    return basis->knots[of_max(0, of_min(basis->width, k - (ORDER - 1)))];
}

/* Applies the Cox-de Boor recurrence to polynomial coefficients. Sets cubic[r] to the restriction
 * of B-spline interval - 1 + r to the interval. */
static void expand_b_splines(const of_term_basis *basis, int64_t interval,
                             double cubic[ORDER][ORDER])
{
    const int64_t last = interval + ORDER - 2;
    const double left = get_knot(basis, last), length = get_knot(basis, last + 1) - left;
    for (int k = 0; k < ORDER * ORDER; k++) cubic[k / ORDER][k % ORDER] = k == 0;
    for (int degree = 1; degree < ORDER; degree++) {
        for (int r = degree - 1; r >= 0; r--) {
            const double start = get_knot(basis, last - degree + 1 + r),
                         span = get_knot(basis, last + 1 + r) - start;
            for (int power = degree; power >= 0; power--) {
                const double upper_part = (left - start) / span * cubic[r][power] +
                                          (power ? length / span * cubic[r][power - 1] : 0);
                cubic[r + 1][power] += upper_part;
                cubic[r][power] -= upper_part;
            }
        }
    }
}

/* Sets `out` to the coefficient of t^power on the interval, for each B-spline except the first. */
static void collect_coefficients(const of_term_basis *basis, int64_t interval, int power,
                                 double *out)
{
    double cubic[ORDER][ORDER];
    expand_b_splines(basis, interval, cubic);
    for (int64_t j = 0; j < basis->width + 2; j++) {
        const int64_t r = j + 2 - interval;
        out[j] = r >= 0 && r < ORDER ? cubic[r][power] : 0;
    }
}

/* The Q of a QR factorisation with two columns, as two Householder vectors. */
typedef struct {
    int64_t size;
    double vectors[2][MAX_B_SPLINE_COUNT];
} householder_pair;

static void apply_reflection(const householder_pair *q, int64_t k, double *v)
{
    const double *vector = q->vectors[k];
    double dot = 0;
    for (int64_t j = k; j < q->size; j++) dot += vector[j] * v[j];
    for (int64_t j = k; j < q->size; j++) v[j] -= dot / vector[k] * vector[j];
}

/* Factorises the two constraints on the second derivative, with LINPACK's signs, as R does. At each
 * boundary knot, three B-splines have a non-zero second derivative, in the ratios of a second
 * divided difference. That of the omitted first B-spline is excluded. */
static void factor_constraints(const of_term_basis *basis, householder_pair *q)
{
    const int64_t size = basis->width + 2;
    const double low = basis->knots[0], high = basis->knots[basis->width];
    const double left = (get_knot(basis, ORDER) - low) / (get_knot(basis, ORDER + 1) - low),
                 right = (high - get_knot(basis, size)) / (high - get_knot(basis, size - 1));
    *q = (householder_pair){size, {{-1 - left, left}}};
    q->vectors[1][size - 3] = right;
    q->vectors[1][size - 2] = -1 - right;
    q->vectors[1][size - 1] = 1;
    for (int64_t k = 0; k < 2; k++) {
        double *vector = q->vectors[k], norm = 0;
        if (k == 1) apply_reflection(q, 0, vector);
        for (int64_t j = k; j < size; j++) norm = hypot(norm, vector[j]);
        if (vector[k] < 0) norm = -norm;
        for (int64_t j = k; j < size; j++) vector[j] /= norm;
        vector[k] += 1;
    }
}

/* Overwrites `v` with Q' v, and writes its entries after the first two to `out`. */
static void apply_constraints(const householder_pair *q, double *v, double *out, int64_t stride)
{
    apply_reflection(q, 0, v);
    apply_reflection(q, 1, v);
    for (int64_t j = 2; j < q->size; j++) out[(j - 2) * stride] = v[j];
}

/* Beyond each boundary knot, every basis function continues along its tangent. */
static void extrapolate_linearly(of_term_basis *basis)
{
    const int64_t width = basis->width;
    basis->origins[0] = basis->knots[0];
    basis->inverse_lengths[0] = basis->inverse_lengths[1];
    basis->origins[width + 1] = basis->knots[width];
    basis->inverse_lengths[width + 1] = basis->inverse_lengths[width];
    for (int64_t k = 0; k < width; k++) {
        double *before = basis->cubics + k * ORDER, *after = before + (width + 1) * width * ORDER;
        const double *first = before + width * ORDER, *last = after - width * ORDER;
        before[0] = first[0];
        before[1] = first[1];
        after[0] = last[0] + last[1] + last[2] + last[3];
        after[1] = last[1] + 2 * last[2] + 3 * last[3];
    }
}

/* Computes each basis function's cubic on each interval. Returns false for degenerate knots or if
 * memory runs out. */
static bool finalize_spline(of_term_basis *basis, of_pool *pool)
{
    const int64_t width = basis->width;
    const double *knots = basis->knots;
    basis->cubics = OF_NEW(pool, double, (width + 2) * width * ORDER);
    basis->origins = OF_NEW(pool, double, width + 2);
    basis->inverse_lengths = OF_NEW(pool, double, width + 2);
    if (pool->has_failed || !isfinite(knots[width] - knots[0])) return false;
    householder_pair q;
    double v[MAX_B_SPLINE_COUNT] = {};
    factor_constraints(basis, &q);
    for (int64_t interval = 1; interval <= width; interval++) {
        const double length = knots[interval] - knots[interval - 1];
        if (length == 0 && interval > 1 && interval < width) continue;
        if (!(length > 0) || !isnormal(length)) return false;
        basis->origins[interval] = knots[interval - 1];
        basis->inverse_lengths[interval] = 1 / length;
        for (int power = 0; power < ORDER; power++) {
            collect_coefficients(basis, interval, power, v);
            apply_constraints(&q, v, basis->cubics + interval * width * ORDER + power, ORDER);
        }
    }
    extrapolate_linearly(basis);
    /* The B-spline coefficients of x are the Greville abscissae: means of 3 consecutive knots. */
    for (int64_t j = 0; j < width + 2; j++) {
        v[j] = 0;
        for (int k = 2; k <= ORDER; k++)
            v[j] += (get_knot(basis, j + k) - knots[0]) / (knots[width] - knots[0]);
    }
    apply_constraints(&q, v, basis->linear_coefficients, 1);
    return true;
}

bool of_finalize_term_basis(of_term_basis *basis, of_pool *pool)
{
    if (!(basis->linear_coefficients = OF_NEW(pool, double, basis->width))) return false;
    if (basis->knots) return finalize_spline(basis, pool);
    basis->linear_coefficients[0] = 1;
    for (int64_t k = 0; k <= basis->width; k++)
        if (!(basis->norms[k] > 0) || !isnormal(basis->norms[k])) return false;
    return true;
}

static void evaluate_splines(const of_term_basis *basis, bool is_derivative, const double *x,
                             int64_t count, double *out, int64_t stride)
{
    const int64_t width = basis->width;
    for (int64_t i = 0; i < count; i++) {
        int64_t interval = 0;
        for (int64_t k = 0; k <= width; k++) interval += x[i] >= basis->knots[k];
        const double inverse_length = basis->inverse_lengths[interval],
                     t = (x[i] - basis->origins[interval]) * inverse_length;
        const double *c = basis->cubics + interval * width * ORDER;
        for (int64_t k = 0; k < width; k++, c += ORDER)
            out[k * stride + i] = is_derivative
                                      ? inverse_length * (c[1] + t * (2 * c[2] + t * 3 * c[3]))
                                      : c[0] + t * (c[1] + t * (c[2] + t * c[3]));
    }
}

/* Computes q[k + 1] from `current` = q[k] and `previous` = q[k - 1], which `out` may overwrite. If
 * `forcing` is not null, it is q[k], and the other arrays are derivatives. */
static void advance_recurrence(const of_term_basis *basis, int64_t k, const double *x,
                               int64_t count, const double *current, const double *previous,
                               const double *forcing, double *out)
{
    const double centre = basis->centres[k], previous_norm = basis->norms[k],
                 norm = basis->norms[k + 1], constant = forcing ? 0 : 1 / basis->norms[0];
    for (int64_t i = 0; i < count; i++)
        out[i] = ((x[i] - centre) * current[i] - previous_norm * (k > 1 ? previous[i] : constant) +
                  (forcing ? forcing[i] : 0)) /
                 norm;
}

/* For derivatives, the two scratch columns alternate as q[k] and q[k - 1]. */
static void evaluate_polynomials(const of_term_basis *basis, bool is_derivative, const double *x,
                                 int64_t count, double *out, int64_t stride)
{
    const double slope = 1 / basis->norms[0] / basis->norms[1];
    double *scratch = out + basis->width * stride, *first = is_derivative ? scratch : out;
    for (int64_t i = 0; i < count; i++) first[i] = (x[i] - basis->centres[0]) * slope;
    for (int64_t i = 0; is_derivative && i < count; i++) out[i] = slope;
    for (int64_t k = 1; k < basis->width; k++) {
        double *current = out + (k - 1) * stride;
        double *polynomial = is_derivative ? scratch + (k - 1) % 2 * stride : nullptr;
        advance_recurrence(basis, k, x, count, current, k > 1 ? current - stride : current,
                           polynomial, current + stride);
        if (is_derivative)
            advance_recurrence(basis, k, x, count, polynomial, scratch + k % 2 * stride, nullptr,
                               scratch + k % 2 * stride);
    }
}

void of_evaluate_term_basis(const of_term_basis *basis, bool is_derivative, const double *x,
                            int64_t count, double *out, int64_t stride)
{
    if (basis->knots)
        evaluate_splines(basis, is_derivative, x, count, out, stride);
    else
        evaluate_polynomials(basis, is_derivative, x, count, out, stride);
}
