/* The gzip decoder (zlib) and the character-encoding decoder (iconv). */
#include "io/decoder.h"

#include "io/byte_search.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

constexpr int64_t SOURCE_WINDOW_SIZE = 256 << 10;
constexpr int64_t MAX_INFLATE_LENGTH = 1 << 30; /* zlib's lengths have 32 bits */

typedef struct {
    of_decoder base;
    z_stream zlib;
    bool is_in_member;
} gzip_decoder;

typedef struct {
    of_decoder base;
    iconv_t converter;
    int64_t line_count; /* decoded so far */
} encoding_decoder;

/* Moves `input` into decoder->source, and replaces it with an input that reads from `decoder`. */
static void attach_decoder(of_input *input, of_decoder *decoder)
{
    decoder->source = *input;
    *input = (of_input){.task = input->task,
                        .pool = input->pool,
                        .settings = input->settings,
                        .name = input->name,
                        .descriptor = -1,
                        .decoder = decoder,
                        .size = -1};
}

/* Sets *available_length to the number of unconsumed source bytes, after refilling the window so
 * that they include a complete character unless the source ends first. */
static oddsfit_status refill_source(of_decoder *decoder, int64_t *available_length)
{
    of_input *source = &decoder->source;
    if (source->length - decoder->consumed_length < OF_DECODER_MAX_OVERRUN && !source->is_at_end) {
        of_seek_input(source, source->offset + decoder->consumed_length);
        decoder->consumed_length = 0;
        OF_TRY(of_fill_input(source, SOURCE_WINDOW_SIZE));
    }
    *available_length = source->length - decoder->consumed_length;
    return ODDSFIT_OK;
}

/* A gzip file may be a concatenation of several members, followed by zero padding. */
static oddsfit_status decode_gzip(of_decoder *decoder, char *output, int64_t length,
                                  int64_t *output_length)
{
    gzip_decoder *gzip = (gzip_decoder *)decoder;
    const of_input *source = &decoder->source;
    for (int64_t available_length = 0; *output_length < length;) {
        OF_TRY(refill_source(decoder, &available_length));
        if (!gzip->is_in_member && available_length == 0) break;
        if (!gzip->is_in_member && source->bytes[decoder->consumed_length] == 0) {
            decoder->consumed_length++;
            continue;
        }
        gzip->zlib.next_in = (Bytef *)source->bytes + decoder->consumed_length;
        gzip->zlib.avail_in = (uInt)available_length;
        gzip->zlib.next_out = (Bytef *)output + *output_length;
        gzip->zlib.avail_out = (uInt)of_min(length - *output_length, MAX_INFLATE_LENGTH);
        const int result = inflate(&gzip->zlib, Z_NO_FLUSH);
        decoder->consumed_length += available_length - gzip->zlib.avail_in;
        *output_length = (char *)gzip->zlib.next_out - output;
        gzip->is_in_member = result != Z_STREAM_END;
        if (!gzip->is_in_member) inflateReset(&gzip->zlib);
        if (result == Z_MEM_ERROR) return of_fail_no_memory(source->task->error);
        if (result != Z_OK && result != Z_STREAM_END)
            return OF_FAIL(source->task->error, ODDSFIT_BAD_DATA,
                           "%s is a gzip file that is %s; copy or compress it again", source->name,
                           result == Z_BUF_ERROR ? "truncated" : "damaged");
    }
    return ODDSFIT_OK;
}

static void close_gzip_decoder(of_decoder *decoder)
{
    inflateEnd(&((gzip_decoder *)decoder)->zlib);
}

static oddsfit_status add_gzip_decoder(of_input *input)
{
    gzip_decoder *gzip = OF_NEW(input->pool, gzip_decoder, 1);
    /* Adding 16 to the window bits selects the gzip container. */
    if (!gzip || inflateInit2(&gzip->zlib, 16 + MAX_WBITS) != Z_OK)
        return of_fail_no_memory(input->task->error);
    gzip->base = (of_decoder){.decode_bytes = decode_gzip, .close_decoder = close_gzip_decoder};
    attach_decoder(input, &gzip->base);
    return ODDSFIT_OK;
}

oddsfit_status of_open_decompressed_input(of_input *input, const char *path,
                                          const of_reader_settings *settings, const of_task *task,
                                          of_pool *pool)
{
    OF_TRY(of_open_input(input, path, settings, task, pool));
    if (input->length < 2 || memcmp(input->bytes, "\x1f\x8b", 2) != 0) return ODDSFIT_OK;
    OF_TRY(add_gzip_decoder(input));
    return of_fill_input(input, OF_INITIAL_WINDOW_SIZE);
}

/* Converts source bytes to UTF-8 with iconv, until `output` has `length` bytes or the source ends.
 */
static oddsfit_status decode_characters(of_decoder *decoder, char *output, int64_t length,
                                        int64_t *output_length)
{
    encoding_decoder *encoding = (encoding_decoder *)decoder;
    const of_input *source = &decoder->source;
    for (int64_t available_length = 1; *output_length < length && available_length > 0;) {
        OF_TRY(refill_source(decoder, &available_length));
        char *next_input = source->bytes + decoder->consumed_length;
        char *next_output = output + *output_length;
        size_t unread_length = (size_t)available_length;
        size_t free_length = (size_t)(length + OF_DECODER_MAX_OVERRUN - *output_length);
        /* At the end of the source, a null input flushes the converter. */
        const size_t result = iconv(encoding->converter, available_length ? &next_input : nullptr,
                                    &unread_length, &next_output, &free_length);
        const int error_number = result == (size_t)-1 ? errno : 0;
        encoding->line_count += of_count_byte(output + *output_length, next_output, '\n');
        decoder->consumed_length += available_length - (int64_t)unread_length;
        *output_length = next_output - output;
        if (error_number == EILSEQ || (error_number == EINVAL && source->is_at_end))
            return OF_FAIL(source->task->error, ODDSFIT_BAD_DATA,
                           "%s, line %" PRId64
                           ": these bytes are not text in %.40s; check " OF_CITE(encoding),
                           source->name, encoding->line_count + 1, source->settings.encoding);
    }
    return ODDSFIT_OK;
}

static void close_encoding_decoder(of_decoder *decoder)
{
    iconv_close(((encoding_decoder *)decoder)->converter);
}

oddsfit_status of_add_encoding_decoder(of_input *input)
{
    encoding_decoder *encoding = OF_NEW(input->pool, encoding_decoder, 1);
    if (!encoding) return of_fail_no_memory(input->task->error);
    encoding->converter = iconv_open("UTF-8", input->settings.encoding);
    if ((intptr_t)encoding->converter == -1)
        return OF_FAIL(input->task->error, ODDSFIT_BAD_ARGUMENT,
                       "there is no encoding '%.40s'; give a name such as windows-1252, latin1 or "
                       "utf-16 with " OF_CITE(encoding),
                       input->settings.encoding);
    encoding->base =
        (of_decoder){.decode_bytes = decode_characters, .close_decoder = close_encoding_decoder};
    attach_decoder(input, &encoding->base);
    return ODDSFIT_OK;
}
