/* An Arrow stream with one batch of doubles, in columns called a, b, c and so on. */
#ifndef ARROW_TABLE_H
#define ARROW_TABLE_H

#include "oddsfit/arrow.h"

#include <stdbool.h>
#include <stddef.h>

enum { ARROW_COLUMNS = 4 };

typedef struct {
    const double *columns[ARROW_COLUMNS];
    int64_t rows;

    bool is_consumed;
    struct ArrowSchema schemas[ARROW_COLUMNS], *fields[ARROW_COLUMNS];
    struct ArrowArray arrays[ARROW_COLUMNS], *children[ARROW_COLUMNS];
    const void *buffers[ARROW_COLUMNS][2];
    struct ArrowArrayStream stream;
} arrow_table;

static void release_schema(struct ArrowSchema *schema) { schema->release = nullptr; }
static void release_array(struct ArrowArray *array) { array->release = nullptr; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = nullptr; }

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    arrow_table *table = stream->private_data;
    for (int k = 0; k < ARROW_COLUMNS; k++)
        *(table->fields[k] = &table->schemas[k]) =
            (struct ArrowSchema){.format = "g", .name = names[k], .release = release_schema};
    *out = (struct ArrowSchema){.format = "+s",
                                .n_children = ARROW_COLUMNS,
                                .children = table->fields,
                                .release = release_schema};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    arrow_table *table = stream->private_data;
    for (int k = 0; k < ARROW_COLUMNS; k++) {
        table->buffers[k][1] = table->columns[k];
        *(table->children[k] = &table->arrays[k]) =
            (struct ArrowArray){.length = table->rows,
                                .n_buffers = 2,
                                .buffers = table->buffers[k],
                                .release = release_array};
    }
    *out = (struct ArrowArray){.length = table->rows,
                               .n_buffers = 1,
                               .buffers = table->buffers[0],
                               .n_children = ARROW_COLUMNS,
                               .children = table->children,
                               .release = table->is_consumed ? nullptr : release_array};
    table->is_consumed = true;
    return 0;
}

static struct ArrowArrayStream *create_arrow_stream(arrow_table *table)
{
    table->is_consumed = false;
    table->stream = (struct ArrowArrayStream){get_schema, get_next, nullptr, release_stream, table};
    return &table->stream;
}

#endif
