/* Hashes the columns of a fit to arrays. */
#include "fit/fingerprint.h"

#include <string.h>

/* The value is rounded to float32, because two readers of one file may differ in its last bits. */
int64_t of_hash_number(int64_t row, double value)
{
    const float rounded = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &rounded, sizeof bits);
    return value != 0 ? (int64_t)(of_mix_bits((uint64_t)row << 32 ^ bits) >> 32) : 0;
}

typedef struct {
    int64_t *hashes;
    int64_t row, first_column;
} row_hasher;

static void hash_entry(void *context, int64_t column, double value)
{
    const row_hasher *hasher = context;
    if (column >= hasher->first_column)
        hasher->hashes[column - hasher->first_column] += of_hash_number(hasher->row, value);
}

static void hash_rows(const of_source *source, of_range rows, void *scratch,
                      const of_fingerprint *fingerprint)
{
    row_hasher hasher = {fingerprint->column_hashes, rows.first, source->has_intercept};
    while (hasher.row < rows.end) {
        of_block block;
        source->read_block(source, hasher.row, rows.end - hasher.row, scratch, &block);
        for (int64_t i = 0; i < block.dense.row_count; i++, hasher.row++) {
            of_visit_row_entries(source, nullptr, nullptr, &block, i, hash_entry, &hasher);
            if (source->has_offset)
                hasher.hashes[fingerprint->column_count - 1] +=
                    of_hash_number(hasher.row, block.outcome.offset[i]);
        }
    }
}

oddsfit_status of_hash_source_columns(const of_source *source, const of_task *task,
                                      oddsfit_model *model)
{
    of_fingerprint *fingerprint = &model->fingerprint;
    of_pool pool = {};
    void *scratch = OF_NEW(&pool, char, source->scratch_bytes);
    fingerprint->column_count = source->column_count - source->has_intercept + source->has_offset;
    fingerprint->column_hashes = OF_NEW(&model->pool, int64_t, fingerprint->column_count);
    const bool has_memory = scratch && fingerprint->column_hashes;
    for (int64_t run = 0; has_memory && run < OF_HASHED_RUN_COUNT; run++)
        hash_rows(source, of_get_hashed_run(source->row_count, run), scratch, fingerprint);
    of_free_pool(&pool);
    return has_memory ? ODDSFIT_OK : of_fail_no_memory(task->error);
}
