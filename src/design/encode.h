/* Encodes new data under a model's terms, a few batches at a time. */
#ifndef OF_DESIGN_ENCODE_H
#define OF_DESIGN_ENCODE_H

#include "design/passthrough.h"
#include "design/settings.h"
#include "design/table_source.h"

typedef enum {
    OF_ROW_USABLE,
    OF_ROW_MISSING,
    OF_ROW_UNSEEN, /* it has a level that the training data did not have */
    OF_ROW_ZERO_WEIGHT
} of_row_state;

/* Initialise it with {}. `source` points into the struct, which therefore must not be moved. */
typedef struct {
    of_pool pool, batch_pool; /* `batch_pool` is freed by each of_encode_next_batches */
    const of_task *task;
    of_terms terms; /* the model's, with new expressions */
    of_selection selection;
    of_table table;

    /* If the caller sets this before of_open_encoder, `source` also has outcomes, with the response
     * and the classes of this summary, and the weights of the settings. */
    const oddsfit_summary *summary;
    of_response response;
    of_passthrough_columns passthrough;

    oddsfit_error unseen_level_example; /* describes the first OF_ROW_UNSEEN, once there is one */

    /* Set by of_encode_next_batches. */
    int64_t row_count;   /* that were read; 0 at the end of the stream */
    uint8_t *row_states; /* an of_row_state for each of them */
    of_source source;    /* the usable rows */
} of_encoder;

/* Copies a model's terms and parses their expressions. Numbered columns become named variables. */
[[nodiscard]] oddsfit_status of_restore_terms(const of_terms *saved_terms, of_pool *pool,
                                              of_terms *out, oddsfit_error *error);

/* Selects the columns of `stream` that `terms` and `settings` need. Call of_free_encoder
 * afterwards, even if this fails. */
[[nodiscard]] oddsfit_status of_open_encoder(of_encoder *encoder, const of_terms *terms,
                                             of_stream *stream, const of_encoder_settings *settings,
                                             const of_task *task);
/* Reads the next batches. The previous `source` and `row_states` become invalid. */
[[nodiscard]] oddsfit_status of_encode_next_batches(of_encoder *encoder);
void of_free_encoder(of_encoder *encoder);

#endif
