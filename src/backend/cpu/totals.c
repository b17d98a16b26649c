/* The sweep that sums and validates the outcomes. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/sweep.h"

#include <math.h>
#include <string.h>

/* The time that a row takes, relative to a gradient pass. */
constexpr double TOTALS_PASS_COST = 0.1;

typedef struct {
    alignas(64) of_totals totals;
    bool has_invalid_row;
} thread_totals;

typedef struct {
    thread_totals *threads;
    bool needs_fingerprint;
} totals_context;

/* Returns log(n!) - (n log n - n), the remainder of Stirling's formula. */
static double compute_stirling_remainder(double n)
{
    if (n == 0) return 0;
    if (n < 30) return log(tgamma(n + 1)) - (n * log(n) - n);
    const double r = 1 / (n * n);
    return log(2 * M_PI * n) / 2 + (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / n;
}

/* With a successes and b failures, a row's saturated log-likelihood is log C(a + b, a) minus its
 * saturated loss. Their leading terms cancel analytically, which preserves the digits even with
 * billions of trials. */
static void add_saturated_terms(of_totals *totals, double weight, double a, double b)
{
    totals->saturated_loss += weight * (a * log1p(b / a) + b * log1p(a / b));
    totals->saturated_log_likelihood +=
        weight * (compute_stirling_remainder(a + b) - compute_stirling_remainder(a) -
                  compute_stirling_remainder(b));
}

/* Returns false if a count or weight is negative or NaN, or a binary outcome is not 0 or 1. */
static bool add_binomial_rows(const of_outcome *outcome, of_totals *sums)
{
    of_totals totals = *sums;
    bool is_valid = true;
    for (int64_t i = 0; i < outcome->row_count; i++) {
        const double a = outcome->successes[i], b = of_get_failures(outcome, i);
        const double weight = of_get_weight(outcome, i);
        is_valid &=
            (a >= 0) & (b >= 0) & (weight >= 0) & ((outcome->failures != nullptr) | (a * b == 0));
        totals.event_weight += weight * a;
        totals.non_event_weight += weight * b;
        if (!(weight * (a + b) > 0)) continue;
        totals.row_count++;
        totals.event_row_count += a > 0;
        totals.non_event_row_count += b > 0;
        totals.frequency_sum += weight;
        if (outcome->offset) totals.mean_offset += weight * (a + b) * outcome->offset[i];
        if (a * b > 0 && is_valid) add_saturated_terms(&totals, weight, a, b);
    }
    *sums = totals;
    return is_valid;
}

/* The fast path for binary outcomes without weights or an offset, in integer operations that any
 * compiler vectorises: 1.0 has bit 61 set, and 0.0 does not. If an outcome has other bits than
 * these two numbers, it adds nothing and returns false. */
static bool add_unweighted_binary_rows(const of_outcome *outcome, of_totals *totals)
{
    constexpr uint64_t BITS_OF_ONE = 0x3ff0000000000000;
    uint64_t event_count = 0, unexpected_bits = 0;
    for (int64_t i = 0; i < outcome->row_count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, outcome->successes + i, sizeof bits);
        const uint64_t is_one = bits >> 61 & 1;
        event_count += is_one;
        unexpected_bits |= bits ^ (BITS_OF_ONE & -is_one);
    }
    if (unexpected_bits) return false;
    const int64_t non_event_count = outcome->row_count - (int64_t)event_count;
    totals->row_count += outcome->row_count;
    totals->event_row_count += (int64_t)event_count;
    totals->non_event_row_count += non_event_count;
    totals->frequency_sum += (double)outcome->row_count;
    totals->event_weight += (double)event_count;
    totals->non_event_weight += (double)non_event_count;
    return true;
}

/* Returns false if a class index is out of range, or a weight is negative or NaN. */
static bool add_class_rows(const of_outcome *outcome, int64_t class_count, const of_totals *totals)
{
    for (int64_t i = 0; i < outcome->row_count; i++) {
        const double weight = of_get_weight(outcome, i);
        const int32_t class_index = outcome->classes[i];
        if (class_index < 0 || class_index >= class_count || !(weight >= 0)) return false;
        totals->class_weights[class_index] += weight;
        totals->class_row_counts[class_index] += weight > 0;
    }
    return true;
}

/* Hashes `classes`, or else `values`, as a sum of each one's bits times a hash of its row index.
 * Addition commutes, so the result does not depend on the threads. It ignores the sign bit. */
static uint64_t hash_values(const double *values, const int32_t *classes, int64_t first_row,
                            int64_t row_count)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < row_count && (values || classes); i++) {
        uint64_t bits = classes ? (uint64_t)classes[i] : 0;
        const uint64_t row_hash = (uint64_t)(first_row + i + 1) * 0x9e3779b97f4a7c15U;
        if (!classes) memcpy(&bits, values + i, sizeof bits);
        sum += (bits << 1 ^ bits << 1 >> 40) * (row_hash ^ row_hash >> 29);
    }
    return sum;
}

static uint64_t hash_outcomes(const of_outcome *outcome, int64_t first_row)
{
    return hash_values(outcome->successes, outcome->classes, first_row, outcome->row_count) +
           3 * hash_values(outcome->failures, nullptr, first_row, outcome->row_count) +
           7 * hash_values(outcome->weights, nullptr, first_row, outcome->row_count);
}

/* Returns false if a row is invalid. */
static bool add_rows(const of_outcome *outcome, int64_t class_count, of_totals *totals)
{
    if (class_count) return add_class_rows(outcome, class_count, totals);
    const bool is_unweighted_binary = !outcome->failures && !outcome->weights && !outcome->offset;
    return (is_unweighted_binary && add_unweighted_binary_rows(outcome, totals)) ||
           add_binomial_rows(outcome, totals);
}

static void add_block(const of_block_visit *visit, void *context)
{
    const totals_context *pass = context;
    const of_outcome *outcome = &visit->block.outcome;
    thread_totals *thread = &pass->threads[visit->thread_index];
    if (pass->needs_fingerprint)
        thread->totals.fingerprint += hash_outcomes(outcome, visit->first_row);
    thread->has_invalid_row |= !add_rows(outcome, visit->cpu->base.class_count, &thread->totals);
}

oddsfit_status of_sum_outcome_totals(of_backend *backend, bool needs_fingerprint)
{
    of_cpu *cpu = (of_cpu *)backend;
    const of_source outcomes = of_make_null_source(cpu->source);
    const int thread_count = of_choose_thread_count(cpu, (of_row_sample){}, TOTALS_PASS_COST);
    totals_context pass = {OF_NEW(&cpu->pool, thread_totals, thread_count), needs_fingerprint};
    backend->totals = of_create_totals(backend->class_count, &cpu->pool);
    for (int k = 0; pass.threads && k < thread_count; k++)
        pass.threads[k].totals = of_create_totals(backend->class_count, &cpu->pool);
    if (cpu->pool.has_failed) return of_fail_no_memory(cpu->task->error);
    OF_TRY(of_sweep_rows(cpu, &(of_sweep){.visit_block = add_block,
                                          .context = &pass,
                                          .thread_count = thread_count,
                                          .source = &outcomes,
                                          .sample.run_length = OF_BLOCK_ROWS,
                                          .block_rows = OF_BLOCK_ROWS}));
    for (int k = 0; k < thread_count; k++) {
        if (pass.threads[k].has_invalid_row) backend->totals.frequency_sum = NAN;
        of_add_totals(&backend->totals, &pass.threads[k].totals, backend->class_count);
    }
    return ODDSFIT_OK;
}
