/* A shard: a table in a persistent file, which each later call opens again. */
#ifndef OF_TABLE_SHARD_H
#define OF_TABLE_SHARD_H

#include "base/serializer.h"
#include "table/table.h"

/* Initialise it with {}, and do not move it. */
typedef struct {
    of_pool pool;
    const of_task *task;
    bool is_open;
    of_serializer index; /* a reader of the part of the file's index that is still unread */
    of_spill spill;
    of_stream stream; /* the schema and the settings, without operations */

    int64_t number;
    uint64_t digest; /* of the rows that were saved */
    int64_t row_count, batch_count, column_count, max_packed_size;
    of_batch *batches;
    of_table_column *columns; /* including those added after saving */

    /* The progress of reduction.h: the completed steps, and the reply to the last of them. */
    int64_t completed_step_count;
    int64_t reply_length;
    const char *reply;
} of_shard;

/* Saves the requested columns of `stream` as shard `number` in the new file `path`, and sets
 * *digest to a checksum of its rows. */
[[nodiscard]] oddsfit_status of_write_shard(of_stream *stream, const of_column_request *requests,
                                            int64_t column_count, int64_t number, const char *path,
                                            const of_task *task, uint64_t *digest);

/* Opens a saved shard, and reads its schema. Call of_close_shard even if this fails. */
[[nodiscard]] oddsfit_status of_open_shard_file(of_shard *shard, const char *path,
                                                const of_reader_settings *settings,
                                                const of_task *task);
void of_close_shard(of_shard *shard);

/* Makes an empty table with the same columns use the shard's dictionaries and file. */
[[nodiscard]] oddsfit_status of_attach_shard_labels(of_shard *shard, of_table *table);
/* Makes that table use the shard's batches. */
void of_attach_shard_rows(const of_shard *shard, of_table *table);

/* The table may be modified only between these two calls. The file's header is invalid meanwhile,
 * so an interrupted update leaves a shard that cannot be opened. */
[[nodiscard]] oddsfit_status of_begin_shard_update(of_shard *shard);
[[nodiscard]] oddsfit_status of_commit_shard_update(of_shard *shard, const of_table *table);

#endif
