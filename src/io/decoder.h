/* Decoders of an input: decompression, and conversion of the character encoding. */
#ifndef OF_IO_DECODER_H
#define OF_IO_DECODER_H

#include "io/input.h"

/* As of_open_input, but the input yields the decompressed bytes if the file is in gzip format. */
[[nodiscard]] oddsfit_status of_open_decompressed_input(of_input *input, const char *path,
                                                        const of_reader_settings *settings,
                                                        const of_task *task, of_pool *pool);

/* Makes `input` yield UTF-8, converted from input->settings.encoding. */
[[nodiscard]] oddsfit_status of_add_encoding_decoder(of_input *input);

#endif
