/* Decides whether the probabilities of a counterfactual row have a unique limit under separation.
 *
 * Let N span the directions that change no active row, and let z = N'(x_a - x_b) for a row x and
 * two classes a and b. If z = 0, the log odds of a against b have a finite limit. Otherwise, by
 * Farkas's lemma, they tend to +infinity along every sequence that maximises the likelihood if and
 * only if z is a non-negative combination of the generators: the z of each observed row's class
 * against another class. Most z are multiples of a generator, which a hash set detects; the others
 * take a non-negative least-squares problem. */
#include "effects/separation_limit.h"

#include "backend/backend.h"
#include "base/dictionary.h"
#include "linalg/algebra.h"
#include "linalg/nnls.h"

#include <math.h>

/* Beyond these two budgets, a limit that has not been proved unique is reported as undetermined. */
constexpr int64_t MAX_GENERATOR_VALUES = 1 << 23;
constexpr double MAX_MULTIPLICATIONS = 1e10;

constexpr int64_t MAX_CACHE_BYTES = 1 << 24;
constexpr double MAX_CONE_DISTANCE = 1e-8; /* of a unit vector that counts as inside the cone */

typedef struct {
    int64_t index;
    double value;
} sparse_entry;

/* Single precision, so that vectors that differ by rounding error have the same key. */
typedef struct {
    int32_t index;
    float value;
} key_entry;

struct of_separation_limit {
    const oddsfit_model *model;
    of_pool *pool;
    int64_t class_count, eta_count, column_count;
    int64_t dimension; // the number of null directions

    /* N in compressed sparse rows, one row for each coefficient. */
    int64_t *row_starts;
    sparse_entry *null_entries;
    bool *is_aliased; /* for each null direction: it changes no row at all */

    /* The current row of the design, and its x'direction for each class. */
    sparse_entry *row_entries;
    int64_t row_entry_count;
    double *class_scores;

    /* Its z for one pair of classes: zero except at `support`. */
    double *projection;
    double *term_magnitudes; // the sum of the absolute values of each entry's terms
    int64_t *support, support_size;
    key_entry *key;

    of_dictionary known_vectors; /* the keys of vectors that are in the cone */
    double *generators;          /* unit vectors; those that earlier solutions used come first */
    int64_t generator_count, generator_capacity, working_set_size;
    of_nnls nnls;
};

/* Sets the dimension and the sparse rows of N. The pool records any failure. */
static void index_null_directions(of_separation_limit *limit)
{
    const oddsfit_model *model = limit->model;
    const int64_t p = model->summary.n_coefficients;
    int64_t *columns = OF_NEW(limit->pool, int64_t, p), entry_count = 0, capacity = 0;
    limit->row_starts = OF_NEW(limit->pool, int64_t, p + 1);
    limit->is_aliased = OF_NEW(limit->pool, bool, p);
    if (limit->pool->has_failed) return;
    for (int64_t j = 0; j < p; j++) {
        if (!model->covariance->is_null_direction[j]) continue;
        limit->is_aliased[limit->dimension] = model->coefficients[j].state == ODDSFIT_ALIASED;
        columns[limit->dimension++] = j;
    }
    for (int64_t j = 0; j < p; j++) {
        limit->null_entries =
            of_grow_array(limit->pool, limit->null_entries, &capacity,
                          entry_count + limit->dimension + 1, sizeof(sparse_entry));
        if (limit->pool->has_failed) return;
        for (int64_t k = 0; k < limit->dimension; k++) {
            const double value =
                j <= columns[k] ? of_get_root_entry(model->covariance, j, columns[k]) : 0;
            if (value != 0) limit->null_entries[entry_count++] = (sparse_entry){k, value};
        }
        limit->row_starts[j + 1] = entry_count;
    }
}

typedef struct {
    of_separation_limit *limit;
    const bool *is_skipped; /* or null */
    const int64_t *columns; /* the model's column for each of the source's; or null */
} row_loader;

static void load_entry(void *context, int64_t column, double value)
{
    const row_loader *loader = context;
    of_separation_limit *limit = loader->limit;
    if (loader->columns) column = loader->columns[column];
    if (value != 0 && !(loader->is_skipped && loader->is_skipped[column]))
        limit->row_entries[limit->row_entry_count++] = (sparse_entry){column, value};
}

/* Makes row i of `rows` the current row. Returns the class with the greatest x'direction, which
 * has a positive probability in the limit. */
static int64_t load_row(of_separation_limit *limit, const of_design_rows *rows, int64_t i)
{
    limit->row_entry_count = 0;
    of_visit_row_entries(rows->source, nullptr, nullptr, rows->block, i, load_entry,
                         &(row_loader){limit, rows->is_replaced, nullptr});
    if (rows->replacement)
        of_visit_row_entries(&rows->replacement->source, nullptr, nullptr, rows->replacement_block,
                             i, load_entry,
                             &(row_loader){limit, nullptr, rows->replacement->columns});
    if (rows->unit_column >= 0) load_entry(&(row_loader){.limit = limit}, rows->unit_column, 1);
    int64_t top_class = 0;
    for (int64_t k = 1; k < limit->class_count; k++) {
        const double *direction =
            limit->model->separating_direction + (k - 1) * limit->column_count;
        double score = 0;
        for (int64_t e = 0; e < limit->row_entry_count; e++)
            score += limit->row_entries[e].value * direction[limit->row_entries[e].index];
        limit->class_scores[k] = score;
        if (score > limit->class_scores[top_class]) top_class = k;
    }
    return top_class;
}

/* Adds `sign` times N'x to `projection`, where x is the current row in the coefficients of one
 * class. The reference class has no coefficients. */
static void add_class_projection(of_separation_limit *limit, int64_t class_index, double sign)
{
    for (int64_t e = 0; class_index > 0 && e < limit->row_entry_count; e++) {
        const sparse_entry x = limit->row_entries[e];
        const int64_t *start =
            limit->row_starts + (class_index - 1) * limit->column_count + x.index;
        for (int64_t entry = start[0]; entry < start[1]; entry++) {
            const int64_t k = limit->null_entries[entry].index;
            const double term = sign * x.value * limit->null_entries[entry].value;
            if (term == 0) continue;
            if (limit->term_magnitudes[k] == 0) limit->support[limit->support_size++] = k;
            limit->projection[k] += term, limit->term_magnitudes[k] += fabs(term);
        }
    }
}

/* Sets `projection` to z scaled to length 1, and returns false if z is 0. If the model's direction
 * separates the two classes in this row, only rounding error counts as 0. */
static bool project_row(of_separation_limit *limit, int64_t top_class, int64_t other_class)
{
    for (int64_t e = 0; e < limit->support_size; e++) limit->projection[limit->support[e]] = 0;
    limit->support_size = 0;
    add_class_projection(limit, top_class, 1);
    add_class_projection(limit, other_class, -1);
    const double gap = limit->class_scores[top_class] - limit->class_scores[other_class],
                 tolerance = gap > limit->model->separation_tolerance ? OF_TIE_TOLERANCE
                                                                      : OF_ESTIMABILITY_TOLERANCE;
    int64_t nonzero_count = 0;
    double length = 0;
    for (int64_t e = 0; e < limit->support_size; e++) {
        const int64_t k = limit->support[e];
        if (fabs(limit->projection[k]) > tolerance * limit->term_magnitudes[k]) {
            limit->support[nonzero_count++] = k;
            length = hypot(length, limit->projection[k]);
        } else {
            limit->projection[k] = 0;
        }
        limit->term_magnitudes[k] = 0;
    }
    limit->support_size = nonzero_count;
    for (int64_t e = 0; e < nonzero_count; e++) limit->projection[limit->support[e]] /= length;
    return nonzero_count > 0;
}

/* Adds `projection` to the known vectors, and returns true if it was not among them. */
static bool insert_projection(of_separation_limit *limit)
{
    for (int64_t e = 0; e < limit->support_size; e++)
        limit->key[e] =
            (key_entry){(int32_t)limit->support[e], (float)limit->projection[limit->support[e]]};
    const int64_t known_count = limit->known_vectors.count;
    return of_intern_bytes(&limit->known_vectors, (const char *)limit->key,
                           limit->support_size * (int64_t)sizeof(key_entry)) == known_count;
}

/* Stores `projection` as a generator, unless it is a duplicate or exceeds the memory budget. */
static void add_generator(of_separation_limit *limit)
{
    const int64_t dimension = limit->dimension, size = limit->generator_count * dimension;
    if (size > of_max(MAX_GENERATOR_VALUES, dimension * dimension) || !insert_projection(limit))
        return;
    limit->generators = of_grow_array(limit->pool, limit->generators, &limit->generator_capacity,
                                      size + dimension, sizeof(double));
    if (limit->pool->has_failed) return;
    of_copy_vector(dimension, limit->projection, limit->generators + size);
    limit->generator_count++;
}

/* Adds the generators of all rows of `source`. The observed class of a row always has a positive
 * probability in the limit, so it ties with the top class, which therefore represents it. */
static oddsfit_status collect_generators(of_separation_limit *limit, const of_source *source,
                                         const of_task *task)
{
    void *scratch = OF_NEW(limit->pool, char, source->scratch_bytes);
    of_block block;
    const of_design_rows rows = {.source = source, .block = &block, .unit_column = -1};
    for (int64_t first = 0; first < source->row_count && !limit->pool->has_failed;
         first += block.dense.row_count) {
        source->read_block(source, first, source->row_count - first, scratch, &block);
        for (int64_t i = 0; i < block.dense.row_count; i++) {
            if (!(of_get_weighted_trials(&block.outcome, i) > 0)) continue;
            const int64_t top_class = load_row(limit, &rows, i);
            for (int64_t k = 0; k < limit->class_count; k++)
                if (limit->class_scores[top_class] - limit->class_scores[k] >
                        limit->model->separation_tolerance &&
                    project_row(limit, top_class, k))
                    add_generator(limit);
        }
        OF_TRY(of_check_cancellation(task));
    }
    return limit->pool->has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}

oddsfit_status of_create_separation_limit(const oddsfit_model *model, const of_source *source,
                                          const of_task *task, of_pool *pool,
                                          of_separation_limit **out)
{
    of_separation_limit *limit = *out = OF_NEW(pool, of_separation_limit, 1);
    if (!limit) return of_fail_no_memory(task->error);
    *limit =
        (of_separation_limit){.model = model,
                              .pool = pool,
                              .class_count = model->family.class_count,
                              .eta_count = of_get_parameter_layout(&model->family, 0).eta_count,
                              .column_count = source->column_count,
                              .known_vectors.text.pool = pool};
    index_null_directions(limit);
    limit->row_entries = OF_NEW(pool, sparse_entry, 2 * limit->column_count + 1);
    limit->class_scores = OF_NEW(pool, double, limit->class_count);
    limit->projection = OF_NEW(pool, double, limit->dimension);
    limit->term_magnitudes = OF_NEW(pool, double, limit->dimension);
    limit->support = OF_NEW(pool, int64_t, limit->dimension);
    limit->key = OF_NEW(pool, key_entry, limit->dimension);
    return pool->has_failed ? of_fail_no_memory(task->error)
                            : collect_generators(limit, source, task);
}

/* Returns true if `projection` is in the cone of the first `count` generators. */
static bool solve_with_generators(of_separation_limit *limit, int64_t count)
{
    return count > 0 &&
           of_solve_nnls(&limit->nnls, limit->generators, count, limit->dimension,
                         limit->projection) &&
           limit->nnls.distance <= MAX_CONE_DISTANCE;
}

/* Moves the generators of the last solution to the front. */
static void extend_working_set(of_separation_limit *limit)
{
    const int64_t dimension = limit->dimension;
    int64_t *members = limit->nnls.members;
    for (int64_t m = 0; m < limit->nnls.member_count; m++) {
        if (members[m] < limit->working_set_size) continue;
        const int64_t destination = limit->working_set_size++;
        cblas_dswap((int)dimension, limit->generators + members[m] * dimension, 1,
                    limit->generators + destination * dimension, 1);
        for (int64_t later = m + 1; later < limit->nnls.member_count; later++)
            if (members[later] == destination) members[later] = members[m];
    }
}

/* Returns true if `projection` is proved to be in the cone. The working set is tried first. */
static bool is_in_cone(of_separation_limit *limit)
{
    if (!limit->nnls.members) limit->nnls = of_create_nnls(limit->dimension, limit->pool);
    if (limit->pool->has_failed || limit->nnls.multiplication_count > MAX_MULTIPLICATIONS)
        return false;
    limit->nnls.member_count = 0;
    if (solve_with_generators(limit, limit->working_set_size)) return true;
    if (!solve_with_generators(limit, limit->generator_count)) return false;
    extend_working_set(limit);
    return true;
}

/* Returns ODDSFIT_FINITE if the log odds that `projection` describes have a unique limit. */
static oddsfit_state classify_projection(of_separation_limit *limit)
{
    for (int64_t e = 0; e < limit->support_size; e++)
        if (limit->is_aliased[limit->support[e]]) return ODDSFIT_ALIASED;
    if (limit->known_vectors.text.length > MAX_CACHE_BYTES)
        of_clear_dictionary(&limit->known_vectors);
    if (!insert_projection(limit) || is_in_cone(limit)) return ODDSFIT_FINITE;
    of_clear_dictionary(&limit->known_vectors); /* it now has a vector that is outside the cone */
    return ODDSFIT_UNDETERMINED;
}

oddsfit_state of_apply_separation_limit(of_separation_limit *limit, const of_design_rows *rows,
                                        double *eta, int64_t stride)
{
    for (int64_t i = 0; i < rows->block->dense.row_count; i++) {
        eta[i] = 0;
        if (!(of_get_weighted_trials(&rows->block->outcome, i) > 0)) continue;
        const int64_t top_class = load_row(limit, rows, i);
        for (int64_t k = 0; k < limit->class_count; k++) {
            if (k == top_class) continue;
            if (rows->is_replaced) {
                if (!project_row(limit, top_class, k)) continue;
                const oddsfit_state state = classify_projection(limit);
                if (state != ODDSFIT_FINITE) return state;
            } else if (limit->class_scores[top_class] - limit->class_scores[k] <=
                       limit->model->separation_tolerance) {
                continue;
            }
            if (limit->eta_count > 1)
                eta[k * stride + i] = -INFINITY;
            else if (isfinite(eta[stride + i]))
                eta[stride + i] = top_class ? INFINITY : -INFINITY;
        }
    }
    return ODDSFIT_FINITE;
}
