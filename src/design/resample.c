/* Rows and groups get the ordinary bootstrap: n draws from n units. Counted observations may be too
 * many to draw individually, so they get the Poisson bootstrap: each count is replaced by a Poisson
 * variate with that mean. The two differ only in that the Poisson total is random. */
#include "design/resample.h"

#include <math.h>

constexpr double MAX_INVERSION_MEAN = 200;

/* Returns a variate in the open interval (0, 1). */
static double draw_uniform(uint64_t *state)
{
    return ((double)(of_mix_bits((*state)++) >> 11) + 0.5) * 0x1p-53;
}

/* Inverts the distribution function or, for a large mean, applies the Cornish-Fisher skewness
 * correction to a Box-Muller normal variate. */
static double draw_poisson(double mean, uint64_t *state)
{
    double u = draw_uniform(state);
    if (mean > MAX_INVERSION_MEAN) {
        const double z = sqrt(-2 * log(u)) * cos(2 * M_PI * draw_uniform(state));
        return rint(mean + sqrt(mean) * z + (z * z - 1) / 6);
    }
    int count = 0;
    for (double probability = exp(-mean); (u -= probability) > 0 && probability > 0;)
        probability *= mean / ++count;
    return count;
}

static void read_block(const of_source *source, int64_t first_row, int64_t row_count, void *scratch,
                       of_block *block)
{
    const of_resample *resample = source->context;
    of_read_parent_block(source, resample->parent, first_row, row_count, scratch, block);
    of_outcome *outcome = &block->outcome;
    outcome->weights = resample->failures ? nullptr : resample->weights + first_row;
    if (!resample->failures) return;
    outcome->successes = resample->weights + first_row;
    outcome->failures = resample->failures + first_row;
}

/* Copies the parent's weights or weighted counts, and returns whether they count observations. */
static bool copy_weights(of_resample *resample, bool has_frequency_weights, of_pool *pool)
{
    const of_source outcomes = of_make_null_source(resample->parent);
    void *scratch = OF_NEW(pool, char, outcomes.scratch_bytes);
    bool counts_observations = true;
    of_block block;
    for (int64_t row = 0; row < outcomes.row_count && !pool->has_failed;) {
        outcomes.read_block(&outcomes, row, outcomes.row_count - row, scratch, &block);
        const of_outcome *outcome = &block.outcome;
        if (outcome->failures && !resample->failures &&
            !(resample->failures = OF_NEW(pool, double, outcomes.row_count)))
            break;
        counts_observations &=
            outcome->weights ? has_frequency_weights : outcome->failures != nullptr;
        for (int64_t i = 0; i < outcome->row_count; i++, row++) {
            const double weight = of_get_weight(outcome, i);
            counts_observations = counts_observations && weight == floor(weight);
            resample->weights[row] = outcome->failures ? weight * outcome->successes[i] : weight;
            if (outcome->failures) resample->failures[row] = weight * outcome->failures[i];
        }
    }
    return counts_observations;
}

/* Multiplies each row's weights by the number of times that the row or its group is drawn. */
static void draw_units(of_resample *resample, const of_row_groups *groups, uint64_t seed,
                       of_pool *pool)
{
    const int64_t row_count = resample->parent->row_count,
                  unit_count = groups ? groups->group_count : row_count;
    int32_t *draw_counts = OF_NEW(pool, int32_t, unit_count);
    if (!draw_counts) return;
    for (int64_t k = 0; k < unit_count; k++)
        draw_counts[of_min(unit_count - 1, (int64_t)(draw_uniform(&seed) * (double)unit_count))]++;
    for (int64_t first = 0; first < row_count; first += OF_BLOCK_ROWS) {
        int64_t scratch[OF_BLOCK_ROWS];
        const int64_t count = of_min(OF_BLOCK_ROWS, row_count - first);
        const int64_t *ids = groups ? groups->read_ids(groups, first, count, scratch) : nullptr;
        for (int64_t i = 0; i < count; i++) {
            const int32_t draw_count = draw_counts[ids ? ids[i] : first + i];
            resample->weights[first + i] *= draw_count;
            if (resample->failures) resample->failures[first + i] *= draw_count;
        }
    }
    of_free_allocation(pool, draw_counts);
}

static void draw_observations(of_resample *resample, uint64_t seed)
{
    const int64_t row_count = resample->parent->row_count;
    for (int64_t i = 0; i < row_count; i++)
        resample->weights[i] = draw_poisson(resample->weights[i], &seed);
    for (int64_t i = 0; resample->failures && i < row_count; i++)
        resample->failures[i] = draw_poisson(resample->failures[i], &seed);
}

void of_draw_bootstrap_sample(const of_source *parent, const of_row_groups *groups,
                              bool has_frequency_weights, uint64_t seed, of_pool *pool,
                              of_resample *out)
{
    *out = (of_resample){
        .source = *parent, .parent = parent, .weights = OF_NEW(pool, double, parent->row_count)};
    out->source.context = out;
    out->source.read_block = read_block;
    const bool counts_observations = copy_weights(out, has_frequency_weights, pool);
    if (pool->has_failed) return;
    if (counts_observations && !groups)
        draw_observations(out, seed);
    else
        draw_units(out, groups, seed, pool);
}

const of_source *of_get_resample_parent(const of_source *source)
{
    return source->read_block == read_block ? ((const of_resample *)source->context)->parent
                                            : nullptr;
}
