/* A sliding window over the bytes of a file, a pipe or a decoder. */
#ifndef OF_IO_INPUT_H
#define OF_IO_INPUT_H

#include "base/task.h"
#include "io/reader_settings.h"

/* The number of readable bytes after the window. The first of them is also writable. */
constexpr int OF_INPUT_PADDING = 64;
/* The window's length after opening, unless the input is shorter. */
constexpr int64_t OF_INITIAL_WINDOW_SIZE = 64 << 10;

typedef struct {
    const of_task *task;
    of_pool *pool;
    of_reader_settings settings;
    const char *name;           /* for messages */
    int descriptor;             /* -1 if it is not open */
    struct of_decoder *decoder; /* if not nullptr, it supplies the bytes, sequentially */
    int64_t size;               /* -1 if the input is not seekable */
    char *bytes;                /* the window */
    int64_t length, capacity;
    int64_t offset; /* of bytes[0] in the input */
    bool is_at_end; /* the window extends to the end of the input */
} of_input;

constexpr int OF_DECODER_MAX_OVERRUN = 32;

/* A filter, such as decompression, that produces the bytes of one input from another. */
typedef struct of_decoder of_decoder;
struct of_decoder {
    of_input source;
    int64_t consumed_length; /* of the source's window */
    /* Writes `length` bytes, or up to OF_DECODER_MAX_OVERRUN more to complete a character, and
     * fewer only at the end. *output_length is 0 on entry, and receives their number. */
    oddsfit_status (*decode_bytes)(of_decoder *decoder, char *output, int64_t length,
                                   int64_t *output_length);
    /* Frees the decoder's state, but not its source. */
    void (*close_decoder)(of_decoder *decoder);
};

/* Opens `path`, or standard input for "-", and fills the initial window. Call of_close_input even
 * if this fails. */
[[nodiscard]] oddsfit_status of_open_input(of_input *input, const char *path,
                                           const of_reader_settings *settings, const of_task *task,
                                           of_pool *pool);
void of_close_input(const of_input *input);

/* Makes the input seekable from its current offset, by copying the rest of a pipe or of a decoder's
 * output to a temporary file. */
[[nodiscard]] oddsfit_status of_spool_input(of_input *input);

/* Extends the window to at least `length` bytes, or to the end of the input. */
[[nodiscard]] oddsfit_status of_fill_input(of_input *input, int64_t length);
/* Moves the start of the window to `offset`, which must be within the window unless the input is
 * seekable. */
void of_seek_input(of_input *input, int64_t offset);

/* Reports the fraction that has been read to the progress callback, which may cancel. */
[[nodiscard]] oddsfit_status of_report_input_progress(const of_input *input);

#endif
