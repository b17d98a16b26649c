/* Exact and case-insensitive lookup of field names, with suggestions for misspelt names. */
#include "io/name_index.h"

#include "base/unicode.h"

#include <inttypes.h>
#include <string.h>

constexpr int MAX_COMPARED_LENGTH = 64;
constexpr int MAX_LISTED_NAMES = 12;

static const char *fold_name(of_name_index *index, const char *name)
{
    return of_to_lower_case(&index->lower_case,
                            of_normalize_string(&index->normalized, name, true));
}

/* Maps `name` to `field`, or to -1 if an earlier field has the same name. */
static void add_name(of_dictionary *names, int64_t *fields, const char *name, int64_t field)
{
    const int32_t code = of_intern_string(names, name);
    if (code >= 0) fields[code] = names->entries[code].use_count == 1 ? field : -1;
}

oddsfit_status of_init_name_index(of_name_index *index, const of_stream *stream, of_pool *pool,
                                  oddsfit_error *error)
{
    *index = (of_name_index){.stream = stream,
                             .exact.text.pool = pool,
                             .folded.text.pool = pool,
                             .exact_fields = OF_NEW(pool, int64_t, stream->field_count),
                             .folded_fields = OF_NEW(pool, int64_t, stream->field_count),
                             .lower_case.pool = pool,
                             .normalized.pool = pool};
    for (int64_t field = 0; field < stream->field_count && !pool->has_failed; field++) {
        add_name(&index->exact, index->exact_fields, stream->field_names[field], field);
        add_name(&index->folded, index->folded_fields, fold_name(index, stream->field_names[field]),
                 field);
    }
    return pool->has_failed ? of_fail_no_memory(error) : ODDSFIT_OK;
}

/* The optimal string alignment distance: Levenshtein's, with a transposition of adjacent bytes
 * counted as one edit. */
static int64_t compute_edit_distance(const char *a, const char *b)
{
    const int64_t n = (int64_t)strnlen(a, MAX_COMPARED_LENGTH),
                  m = (int64_t)strnlen(b, MAX_COMPARED_LENGTH);
    int64_t cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1];
    for (int64_t i = 0; i <= n; i++) {
        for (int64_t j = 0; j <= m; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            cost[i][j] = of_min(cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                                1 + of_min(cost[i - 1][j], cost[i][j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = of_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[n][m];
}

/* Returns the field name nearest to `folded_name`, or nullptr if none is within 1 + length / 4
 * edits. */
static const char *find_nearest_name(const of_name_index *index, const char *folded_name)
{
    const char *nearest = nullptr;
    int64_t min_distance = 2 + (int64_t)strlen(folded_name) / 4;
    for (int64_t code = 0; code < index->folded.count && strlen(folded_name) > 1; code++) {
        const int64_t distance =
            compute_edit_distance(folded_name, of_get_label(&index->folded, code));
        if (distance >= min_distance || index->folded_fields[code] < 0) continue;
        min_distance = distance;
        nearest = index->stream->field_names[index->folded_fields[code]];
    }
    return nearest;
}

static oddsfit_status reject_unknown_name(const of_name_index *index, const char *name,
                                          const char *folded_name, oddsfit_error *error)
{
    const of_stream *stream = index->stream;
    const char *nearest = find_nearest_name(index, folded_name);
    of_text hint = {.pool = index->lower_case.pool};
    if (nearest) {
        of_append_format(&hint, "did you mean '%.80s'?", nearest);
    } else {
        for (int64_t field = 0; field < of_min(stream->field_count, MAX_LISTED_NAMES); field++)
            of_append_format(&hint, "%s'%.24s'", field ? ", " : "its columns are ",
                             stream->field_names[field]);
        if (stream->field_count > MAX_LISTED_NAMES)
            of_append_format(&hint, " and %" PRId64 " more",
                             stream->field_count - MAX_LISTED_NAMES);
        if (strcmp(stream->location_unit, "line") == 0)
            of_append_format(
                &hint, "; if those are not its names, give " OF_CITE(sep) " or " OF_CITE(skip));
    }
    return OF_FAIL(error, ODDSFIT_BAD_DATA, "%s has no column '%.80s'; %s", stream->name, name,
                   of_get_string(&hint));
}

oddsfit_status of_find_field(of_name_index *index, const char *name, int64_t *field,
                             oddsfit_error *error)
{
    const char *folded_name = fold_name(index, name);
    if (index->lower_case.pool->has_failed) return of_fail_no_memory(error);
    const int32_t exact_code = of_find_label_code(&index->exact, name),
                  folded_code = of_find_label_code(&index->folded, folded_name);
    if (folded_code < 0) return reject_unknown_name(index, name, folded_name, error);
    *field = exact_code >= 0 ? index->exact_fields[exact_code] : index->folded_fields[folded_code];
    if (*field >= 0) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_DATA, "%s has more than one column named '%.80s'%s",
                   index->stream->name, name,
                   exact_code >= 0 ? "; rename all but one"
                                   : " if letter case is ignored; write the name exactly");
}
