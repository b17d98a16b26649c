/* Merges the shards' summaries, and a sample of their rows from which all get one standardisation.
 */
#include "fit/shard_summary.h"

#include "backend/standardisation.h"
#include "design/column_formats.h"
#include "design/level_counts.h"

constexpr int64_t SAMPLE_SIZE = OF_STANDARDISATION_ROWS;
constexpr int64_t KEY_SIZE = sizeof(uint64_t);

typedef struct {
    of_design *design;
    of_fingerprint *fingerprint;
    of_shards *shards;
    double *sample_columns; // SAMPLE_SIZE values for each dense column
    of_records sample_rows; // the same values, as one record for each row
} shard_summary;

/* Gives each sampled row a pseudo-random key. The merge keeps the smallest keys, and a larger
 * shard's keys are smaller, so each shard contributes in proportion to its size. */
static void sample_shard_rows(shard_summary *summary, of_pool *pool)
{
    const of_source *source = &summary->design->source;
    const uint64_t shard_number = (uint64_t)summary->design->reduction->shard->number;
    of_records *records = &summary->sample_rows;
    void *scratch = OF_NEW(pool, char, source->scratch_bytes);
    double *row = OF_NEW(pool, double, (source->dense_count * SAMPLE_SIZE));
    char *key = OF_NEW(pool, char, (KEY_SIZE * SAMPLE_SIZE));
    records->items = OF_NEW(pool, of_record, SAMPLE_SIZE);
    if (pool->has_failed) return;
    records->count = of_sample_dense_columns(source, scratch, summary->sample_columns);
    for (int64_t k = 0; k < records->count; k++, row += source->dense_count, key += KEY_SIZE) {
        for (int64_t j = 0; j < source->dense_count; j++)
            row[j] = summary->sample_columns[j * SAMPLE_SIZE + k];
        const double random = (double)of_mix_bits(shard_number * SAMPLE_SIZE + (uint64_t)k);
        of_write_big_endian(
            of_encode_sort_key(random * (double)records->count / (double)source->row_count), key);
        records->items[k] = (of_record){key, KEY_SIZE, row};
    }
}

static void serialize_summary(of_serializer *serializer, void *context)
{
    shard_summary *summary = context;
    of_serialize_column_ranges(serializer, &summary->design->terms);
    of_serialize_class_counts(serializer, &summary->design->terms,
                              summary->design->source.class_count);
    for (int64_t k = 0; k < summary->fingerprint->column_count; k++)
        of_serialize_count(serializer, &summary->fingerprint->column_hashes[k]);
    of_serialize_count(serializer, &summary->shards->shard_count);
    if (!serializer->is_reading) sample_shard_rows(summary, serializer->output.pool);
    of_serialize_records(serializer, &summary->sample_rows);
}

oddsfit_status of_summarise_shards(of_design *design, of_fingerprint *fingerprint,
                                   of_shards *shards)
{
    const of_table *table = &design->table;
    const of_source *source = &design->source;
    shard_summary summary = {
        .design = design,
        .fingerprint = fingerprint,
        .shards = shards,
        .sample_columns = OF_NEW(&design->scratch, double, (source->dense_count * SAMPLE_SIZE)),
        .sample_rows = {.max_count = SAMPLE_SIZE, .value_count = source->dense_count}};
    if (!summary.sample_columns) return of_fail_no_memory(table->task->error);
    shards->row_count = of_get_global_row_count(table);
    shards->shard_count = table->row_count > 0;
    OF_TRY(of_all_reduce(table, serialize_summary, &summary));
    const int count = (int)of_min(summary.sample_rows.count, SAMPLE_SIZE);
    for (int k = 0; k < count; k++)
        for (int64_t j = 0; j < source->dense_count; j++)
            summary.sample_columns[j * SAMPLE_SIZE + k] = summary.sample_rows.items[k].values[j];
    shards->standardisation = of_estimate_standardisation(source, summary.sample_columns, count,
                                                          table->task, &design->scratch);
    return design->scratch.has_failed ? of_fail_no_memory(table->task->error) : ODDSFIT_OK;
}
