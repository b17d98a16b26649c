/* Non-negative least squares, with partial pricing of the generators. */
#include "linalg/nnls.h"

#include "linalg/algebra.h"

#include <math.h>

constexpr int64_t CANDIDATE_COUNT = 128;
constexpr double TOLERANCE = 1e-11;

of_nnls of_create_nnls(int64_t max_dimension, of_pool *pool)
{
    const int64_t n = max_dimension;
    return (of_nnls){.dimension = n,
                     .members = OF_NEW(pool, int64_t, n),
                     .weights = OF_NEW(pool, double, n),
                     .residual = OF_NEW(pool, double, n),
                     .q = OF_NEW(pool, double, (n * n)),
                     .r = OF_NEW(pool, double, (n * n)),
                     .trial = OF_NEW(pool, double, n),
                     .scratch = OF_NEW(pool, double, n)};
}

/* Splits v into Q `coordinates` and a remainder, which it leaves in v, and returns the remainder's
 * norm. Two rounds of Gram-Schmidt make the remainder orthogonal to Q, however small it is. */
static double orthogonalise_vector(of_nnls *nnls, double *v, double *coordinates)
{
    const int n = (int)nnls->dimension, member_count = (int)nnls->member_count;
    of_clear_vector(member_count, coordinates);
    for (int round = 0; round < 2 && member_count > 0; round++) {
        cblas_dgemv(CblasColMajor, CblasTrans, n, member_count, 1, nnls->q, n, v, 1, 0,
                    nnls->scratch, 1);
        cblas_dgemv(CblasColMajor, CblasNoTrans, n, member_count, -1, nnls->q, n, nnls->scratch, 1,
                    1, v, 1);
        of_add_scaled(member_count, 1, nnls->scratch, coordinates);
    }
    nnls->multiplication_count += 4.0 * n * member_count;
    return of_norm(n, v);
}

/* Appends a column to the QR factorisation. Returns false if it depends on the members. */
static bool add_member(of_nnls *nnls, int64_t index, const double *generator)
{
    const int64_t n = nnls->dimension, member_count = nnls->member_count;
    double *q = nnls->q + member_count * n, *r = nnls->r + member_count * n;
    of_copy_vector(n, generator, q);
    r[member_count] = orthogonalise_vector(nnls, q, r);
    if (!(r[member_count] > TOLERANCE / 16)) return false;
    of_scale_vector(n, 1 / r[member_count], q);
    nnls->members[member_count] = index;
    nnls->weights[member_count] = 0;
    nnls->member_count++;
    return true;
}

/* Later columns move left, and Givens rotations make R triangular again. */
static void remove_member(of_nnls *nnls, int64_t position)
{
    const int64_t n = nnls->dimension, member_count = --nnls->member_count;
    for (int64_t j = position; j < member_count; j++) {
        nnls->members[j] = nnls->members[j + 1];
        nnls->weights[j] = nnls->weights[j + 1];
        of_copy_vector(j + 2, nnls->r + (j + 1) * n, nnls->r + j * n);
    }
    for (int64_t j = position; j < member_count; j++) {
        double *diagonal = nnls->r + j + j * n;
        const double length = hypot(diagonal[0], diagonal[1]);
        const double cosine = diagonal[0] / length, sine = diagonal[1] / length;
        cblas_drot((int)(member_count - j), diagonal, (int)n, diagonal + 1, (int)n, cosine, sine);
        cblas_drot((int)n, nnls->q + j * n, 1, nnls->q + (j + 1) * n, 1, cosine, sine);
    }
}

/* Solves least squares on the members. While that makes a weight negative, it moves the weights
 * towards the solution until one reaches 0, and removes that member. */
static void solve_on_members(of_nnls *nnls, const double *target)
{
    for (;;) {
        of_copy_vector(nnls->dimension, target, nnls->residual);
        nnls->distance = orthogonalise_vector(nnls, nnls->residual, nnls->trial);
        of_solve_triangle(nnls->member_count, nnls->r, nnls->dimension, false, nnls->trial);
        int64_t blocking_member = -1;
        double fraction = 1;
        for (int64_t j = 0; j < nnls->member_count; j++) {
            if (nnls->trial[j] > 0) continue;
            const double limit =
                nnls->weights[j] > 0 ? nnls->weights[j] / (nnls->weights[j] - nnls->trial[j]) : 0;
            if (limit <= fraction) fraction = limit, blocking_member = j;
        }
        for (int64_t j = 0; j < nnls->member_count; j++)
            nnls->weights[j] += fraction * (nnls->trial[j] - nnls->weights[j]);
        if (blocking_member < 0) return;
        remove_member(nnls, blocking_member);
    }
}

/* A generator's score is its product with the residual. The candidates had high scores when all
 * generators were last scored, and are tried first. */
typedef struct {
    const double *generators;
    int64_t count, stride;
    int64_t candidates[CANDIDATE_COUNT], candidate_count;
    double min_score; // that a candidate needs, as a fraction of the distance
} pricing_state;

/* Makes the best generator of each residue class modulo CANDIDATE_COUNT a candidate. */
static void price_all_generators(of_nnls *nnls, pricing_state *pricing)
{
    double max_scores[CANDIDATE_COUNT] = {}, scores[CANDIDATE_COUNT], best = 0;
    pricing->candidate_count = of_min(CANDIDATE_COUNT, pricing->count);
    for (int64_t i = 0; i < pricing->candidate_count; i++) pricing->candidates[i] = i;
    for (int64_t first = 0; first < pricing->count; first += CANDIDATE_COUNT) {
        const int64_t batch_size = of_min(CANDIDATE_COUNT, pricing->count - first);
        cblas_dgemv(CblasRowMajor, CblasNoTrans, (int)batch_size, (int)nnls->dimension, 1,
                    pricing->generators + first * pricing->stride, (int)pricing->stride,
                    nnls->residual, 1, 0, scores, 1);
        for (int64_t i = 0; i < batch_size; i++)
            if (scores[i] > max_scores[i])
                max_scores[i] = scores[i], pricing->candidates[i] = first + i;
    }
    for (int64_t i = 0; i < pricing->candidate_count; i++) best = fmax(best, max_scores[i]);
    pricing->min_score = fmax(TOLERANCE, best / nnls->distance / 2);
    nnls->multiplication_count += (double)pricing->count * (double)nnls->dimension;
}

/* Returns the candidate of highest score, or -1 if none has the minimum score. */
static int64_t choose_candidate(const of_nnls *nnls, const pricing_state *pricing)
{
    int64_t best = -1;
    double max_score = pricing->min_score * nnls->distance;
    for (int64_t i = 0; i < pricing->candidate_count; i++) {
        const double score =
            of_dot(nnls->dimension, pricing->generators + pricing->candidates[i] * pricing->stride,
                   nnls->residual);
        if (score > max_score) max_score = score, best = pricing->candidates[i];
    }
    return best;
}

/* Returns a generator with a high score, or -1 if no score is positive. */
static int64_t choose_generator(of_nnls *nnls, pricing_state *pricing)
{
    const int64_t best = choose_candidate(nnls, pricing);
    if (best >= 0) return best;
    price_all_generators(nnls, pricing);
    return choose_candidate(nnls, pricing);
}

bool of_solve_nnls(of_nnls *nnls, const double *generators, int64_t count, int64_t stride,
                   const double *target)
{
    pricing_state pricing = {.generators = generators, .count = count, .stride = stride};
    solve_on_members(nnls, target);
    for (int64_t round = 0; round < 100 + 30 * nnls->dimension; round++) {
        if (nnls->distance <= TOLERANCE || nnls->member_count == nnls->dimension) return true;
        const int64_t best = choose_generator(nnls, &pricing);
        if (best < 0 || !add_member(nnls, best, generators + best * stride)) return true;
        solve_on_members(nnls, target);
        /* In exact arithmetic the new member always stays. If not, its score was rounding error. */
        if (nnls->member_count == 0 || nnls->members[nnls->member_count - 1] != best) return true;
    }
    return false;
}
