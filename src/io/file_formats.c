/* The table of file formats, and the selection of a reader from it. */
#include "io/file_formats.h"

#include "io/arrow/reader.h"
#include "io/csv/reader.h"
#include "io/decoder.h"
#include "io/stat/reader.h"

#include <string.h>

/* Bytes at a fixed offset that identify a format. */
typedef struct {
    int offset, length;
    const char *bytes;
} file_signature;

#define SIGNATURE(offset, literal) {offset, sizeof(literal) - 1, literal}

constexpr size_t MAX_SIGNATURE_COUNT = 3;

typedef struct {
    const char *description;                        /* for messages; completes "FILE is " */
    file_signature signatures[MAX_SIGNATURE_COUNT]; /* any one of them identifies the format */
    /* Optional: a test of the initial window, for a format that signatures cannot describe. */
    bool (*matches_header)(const of_input *input);

    /* Creates the stream. If it sets *stream, the stream owns `input` and input->pool, even after a
     * failure. It is nullptr for a format that is recognised but not supported. */
    oddsfit_status (*open_stream)(of_input *input, bool is_rewindable, of_stream **stream);
    const char *conversion_hint; /* for a format that is not supported */

    bool needs_random_access; /* a pipe or a gzip file is first copied to a temporary file */
    bool accepts_catalog;
} file_format;

/* Before format 117, a .dta file starts with its version, its byte order, a 1 and a 0. */
static bool matches_old_stata_header(const of_input *input)
{
    const char *header = input->bytes;
    return input->length >= 4 && header[0] >= 104 && header[0] <= 115 &&
           (header[1] == 1 || header[1] == 2) && header[2] == 1 && header[3] == 0;
}

static const file_format BINARY_FORMATS[] = {
    {.description = "a Stata file",
     .signatures = {SIGNATURE(0, "<stata_dta>")},
     .matches_header = matches_old_stata_header,
     .open_stream = of_open_stata_stream,
     .needs_random_access = true},
    {.description = "an SPSS file",
     .signatures = {SIGNATURE(0, "$FL2@(#)"), SIGNATURE(0, "$FL3@(#)")},
     .open_stream = of_open_spss_stream,
     .needs_random_access = true},
    {.description = "an SPSS portable file",
     .signatures = {SIGNATURE(40, "ASCII SPSS PORT FILE")},
     .open_stream = of_open_spss_portable_stream,
     .needs_random_access = true},
    {.description = "a SAS file",
     .signatures = {SIGNATURE(12, "\xc2\xea\x81\x60\xb3\x14\x11\xcf")},
     .open_stream = of_open_sas_stream,
     .needs_random_access = true,
     .accepts_catalog = true},
    {.description = "a SAS transport file",
     .signatures = {SIGNATURE(0, "HEADER RECORD*******LIB")},
     .open_stream = of_open_sas_transport_stream,
     .needs_random_access = true,
     .accepts_catalog = true},
    {.description = "a SAS catalog",
     .signatures = {SIGNATURE(12, "\xc2\xea\x81\x63\xb3\x14\x11\xcf")},
     .conversion_hint = "give the data file, and this one with " OF_CITE(catalog)},
    {.description = "a workbook or a zip archive",
     .signatures = {SIGNATURE(0, "PK\3\4"), SIGNATURE(0, "\xd0\xcf\x11\xe0")},
     .conversion_hint = "save the sheet as CSV UTF-8, or extract the archive, or in Python give "
                        "oddsfit the frame from pandas.read_excel"},
    {.description = "a Parquet file",
     .signatures = {SIGNATURE(0, "PAR1\x15")},
     .conversion_hint = "read it in Python, as in oddsfit.fit(formula, polars.read_parquet(path)), "
                        "or save it as CSV"},
    {.description = "an Arrow or Feather file",
     .signatures = {SIGNATURE(0, "ARROW1\0\0")},
     .conversion_hint = "read it in Python, as in oddsfit.fit(formula, polars.read_ipc(path)), or "
                        "save it as CSV"},
    {.description = "a SQLite database",
     .signatures = {SIGNATURE(0, "SQLite format 3\0")},
     .conversion_hint = "pipe a query's rows in, as in: sqlite3 -header -csv FILE QUERY | "
                        "oddsfit fit - FORMULA"},
    {.description = "compressed, but not by gzip", /* zstd, xz or bzip2 */
     .signatures = {SIGNATURE(0, "\x28\xb5\x2f\xfd"), SIGNATURE(0, "\3757zXZ\0"),
                    SIGNATURE(4, "1AY&SY")},
     .conversion_hint = "decompress it into a pipe, as in: zstdcat FILE | oddsfit fit - FORMULA"},
    {.description = "a file of R objects",
     .signatures = {SIGNATURE(0, "X\n\0\0\0"), SIGNATURE(4, "\nX\n\0")},
     .conversion_hint = "save the data frame with write.csv"},
};

/* The format of every file that has none of those signatures. */
static const file_format TEXT_FORMAT = {.description = "delimited text",
                                        .open_stream = of_open_csv_stream};

static bool matches_format(const of_input *input, const file_format *format)
{
    for (size_t k = 0; k < MAX_SIGNATURE_COUNT; k++) {
        const file_signature *signature = &format->signatures[k];
        if (signature->bytes && input->length >= signature->offset + signature->length &&
            memcmp(input->bytes + signature->offset, signature->bytes, (size_t)signature->length) ==
                0)
            return true;
    }
    return format->matches_header && format->matches_header(input);
}

static const file_format *identify_format(const of_input *input)
{
    for (size_t k = 0; k < sizeof BINARY_FORMATS / sizeof *BINARY_FORMATS; k++)
        if (matches_format(input, &BINARY_FORMATS[k])) return &BINARY_FORMATS[k];
    return &TEXT_FORMAT;
}

/* Returns the citation of a setting for delimited text that is given, or nullptr. */
static const char *find_text_setting(const of_reader_settings *settings)
{
    if (settings->separator) return OF_CITE(sep);
    if (settings->header_line) return OF_CITE(skip);
    if (settings->decimal_mark) return OF_CITE(decimal);
    if (settings->date_order) return OF_CITE(dates);
    return settings->years_from ? OF_CITE(years_from) : nullptr;
}

/* Fails if a setting for delimited text is given for the other source that `description` names. */
static oddsfit_status reject_text_settings(const of_reader_settings *settings,
                                           const char *description, oddsfit_error *error)
{
    const char *citation = find_text_setting(settings);
    if (!citation) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                   "%s is for delimited text, not for %s; leave it out", OF_SPELL(citation),
                   description);
}

/* Opens `path` and sets *format, which is a supported one. Text is converted to UTF-8. */
static oddsfit_status open_identified_input(of_input *input, const char *path,
                                            const of_reader_settings *settings, const of_task *task,
                                            of_pool *pool, const file_format **format)
{
    OF_TRY(of_open_decompressed_input(input, path, settings, task, pool));
    *format = identify_format(input);
    if (!(*format)->open_stream)
        return OF_FAIL(task->error, ODDSFIT_BAD_DATA, "%s is %s; %s", input->name,
                       (*format)->description, OF_SPELL((*format)->conversion_hint));
    if (settings->catalog_path && !(*format)->accepts_catalog)
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "%s is not a SAS file, so it takes no " OF_CITE(catalog), input->name);
    return *format == &TEXT_FORMAT && settings->encoding ? of_add_encoding_decoder(input)
                                                         : ODDSFIT_OK;
}

oddsfit_status of_open_text_input(of_input *input, const char *path, const char *description,
                                  const of_reader_settings *settings, const of_task *task,
                                  of_pool *pool, bool *is_text)
{
    const file_format *format = nullptr;
    OF_TRY(open_identified_input(input, path, settings, task, pool, &format));
    *is_text = format == &TEXT_FORMAT;
    return *is_text ? reject_text_settings(settings, description, task->error) : ODDSFIT_OK;
}

/* An input and the pool that owns it. */
typedef struct {
    of_pool pool;
    of_input input;
} owned_input;

static oddsfit_status start_file_reader(owned_input *file, const char *path,
                                        const of_reader_settings *settings, bool is_rewindable,
                                        const of_task *task, of_stream **stream)
{
    const file_format *format = nullptr;
    OF_TRY(open_identified_input(&file->input, path, settings, task, &file->pool, &format));
    if (format != &TEXT_FORMAT)
        OF_TRY(reject_text_settings(settings, format->description, task->error));
    if (is_rewindable || format->needs_random_access) OF_TRY(of_spool_input(&file->input));
    return format->open_stream(&file->input, is_rewindable, stream);
}

static oddsfit_status open_file_stream(const char *path, const of_reader_settings *settings,
                                       bool is_rewindable, const of_task *task, of_stream **stream)
{
    of_pool pool = {};
    owned_input *file = OF_NEW(&pool, owned_input, 1);
    if (!file) return of_fail_no_memory(task->error);
    file->pool = pool;
    const oddsfit_status status =
        start_file_reader(file, path, settings, is_rewindable, task, stream);
    if (!*stream) {
        of_close_input(&file->input);
        of_free_pool(&file->pool);
    }
    return status;
}

static oddsfit_status open_memory_stream(struct ArrowArrayStream *source,
                                         const of_reader_settings *settings, const of_task *task,
                                         of_stream **stream)
{
    OF_TRY(reject_text_settings(settings, "a table in memory", task->error));
    if (settings->encoding || settings->catalog_path)
        return OF_FAIL(
            task->error, ODDSFIT_BAD_ARGUMENT,
            OF_CITE(encoding) " and " OF_CITE(catalog) " are for files, "
                                                       "not for a table in memory; leave them out");
    return of_open_arrow_stream(source, settings->missing_values, task, stream);
}

oddsfit_status of_open_stream(of_input_location location, const of_reader_settings *settings,
                              bool is_rewindable, const of_task *task, of_stream **stream)
{
    if (!location.path && !location.arrow)
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT, "the path or the stream is NULL");
    const oddsfit_status status =
        location.path ? open_file_stream(location.path, settings, is_rewindable, task, stream)
                      : open_memory_stream(location.arrow, settings, task, stream);
    if (*stream) (*stream)->settings = *settings;
    return status;
}
