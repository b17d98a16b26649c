/* ReadStat's I/O callbacks, which read from an of_input and apply the patches, and the translation
 * of its errors. */
#include "io/stat/parser.h"

#include "io/decoder.h"
#include "io/stat/layout.h"

#include <string.h>

constexpr int64_t WINDOW_SIZE = 256 << 10;

/* The input is already open, and its owner closes it. */
static int ignore_open(const char *, void *) { return 0; }
static int ignore_close(void *) { return 0; }

/* ReadStat's seek handler. Its offsets are relative to the start of the file. */
static readstat_off_t seek_position(readstat_off_t offset, readstat_io_flags_t whence,
                                    void *context)
{
    of_stat_file *file = context;
    const int64_t origin = whence == READSTAT_SEEK_SET   ? file->start_offset
                           : whence == READSTAT_SEEK_CUR ? file->position
                                                         : file->input->size;
    if (offset < file->start_offset - origin || offset > INT64_MAX / 2 - origin) return -1;
    return (file->position = origin + offset) - file->start_offset;
}

/* ReadStat's read handler. It copies from the input's window, and applies the patches. */
static ssize_t read_bytes(void *buffer, size_t requested_count, void *context)
{
    of_stat_file *file = context;
    of_input *input = file->input;
    const int64_t read_count = of_min((int64_t)requested_count, input->size - file->position);
    file->last_request_size = (int64_t)requested_count;
    file->last_read_count = of_max(0, read_count);
    if (read_count <= 0) return 0;
    if (file->position < input->offset ||
        file->position + read_count > input->offset + input->length) {
        of_seek_input(input, file->position);
        if ((file->status = of_fill_input(input, of_max(read_count, WINDOW_SIZE))) != ODDSFIT_OK)
            return -1;
    }
    memcpy(buffer, input->bytes + (file->position - input->offset), (size_t)read_count);
    of_apply_patches(file, of_get_parser_offset(file), read_count, buffer);
    file->position += read_count;
    return read_count;
}

static readstat_error_t ignore_progress(long, readstat_progress_handler, void *, void *)
{
    return READSTAT_OK;
}

typedef readstat_error_t parse_function(readstat_parser_t *parser, const char *path, void *context);

/* Runs `parse_format` over file->input, and translates its error. */
static oddsfit_status run_parser(of_stat_file *file, parse_function *parse_format,
                                 readstat_callbacks_t handlers)
{
    const of_task *task = file->input->task;
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser) return of_fail_no_memory(task->error);
    parser->handlers = handlers;
    readstat_set_open_handler(parser, ignore_open);
    readstat_set_close_handler(parser, ignore_close);
    readstat_set_seek_handler(parser, seek_position);
    readstat_set_read_handler(parser, read_bytes);
    readstat_set_update_handler(parser, ignore_progress);
    readstat_set_io_ctx(parser, file);
    readstat_set_file_character_encoding(parser, file->input->settings.encoding);
    file->position = file->start_offset;
    const readstat_error_t readstat_error = parse_format(parser, "", file);
    readstat_parser_free(parser);
    if (file->input->pool->has_failed) return of_fail_no_memory(task->error);
    if (file->status != ODDSFIT_OK || readstat_error == READSTAT_OK) return file->status;
    const bool is_encoding_error = readstat_error == READSTAT_ERROR_UNSUPPORTED_CHARSET ||
                                   (readstat_error >= READSTAT_ERROR_CONVERT &&
                                    readstat_error <= READSTAT_ERROR_CONVERT_LONG_STRING);
    if (!is_encoding_error)
        return of_reject_truncated_file(file, readstat_error_message(readstat_error));
    return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                   "cannot read %s: %s; name the encoding of its text, "
                   "as in " OF_CITE_VALUE(encoding, "windows-1252"),
                   file->input->name, readstat_error_message(readstat_error));
}

oddsfit_status of_parse_stat_file(of_stat_file *file, readstat_callbacks_t handlers)
{
    static parse_function *const parsers[] = {[OF_STATA] = readstat_parse_dta,
                                              [OF_SPSS] = readstat_parse_sav,
                                              [OF_SPSS_PORTABLE] = readstat_parse_por,
                                              [OF_SAS] = readstat_parse_sas7bdat,
                                              [OF_SAS_TRANSPORT] = readstat_parse_xport};
    OF_TRY(run_parser(file, parsers[file->format], handlers));
    /* Only a pass over the values finds the end of a portable file. */
    return file->format == OF_SPSS_PORTABLE && handlers.value
               ? of_check_single_file(file, of_get_parser_offset(file))
               : ODDSFIT_OK;
}

oddsfit_status of_parse_sas_catalog(of_stat_file *file, readstat_callbacks_t handlers)
{
    of_input *data_input = file->input, catalog;
    const int64_t start_offset = file->start_offset, patch_count = file->patch_count;
    oddsfit_status status =
        of_open_decompressed_input(&catalog, data_input->settings.catalog_path,
                                   &data_input->settings, data_input->task, data_input->pool);
    if (status == ODDSFIT_OK) status = of_spool_input(&catalog);
    file->input = &catalog, file->start_offset = catalog.offset, file->patch_count = 0;
    if (status == ODDSFIT_OK) status = run_parser(file, readstat_parse_sas7bcat, handlers);
    file->input = data_input, file->start_offset = start_offset, file->patch_count = patch_count;
    of_close_input(&catalog);
    return status;
}
