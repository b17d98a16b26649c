/* Reports, model files and exported code. */
#ifndef ODDSFIT_OUTPUT_H
#define ODDSFIT_OUTPUT_H

#include "judging.h"

typedef enum {
    ODDSFIT_FORMAT_TABLE, /* plain text */
    ODDSFIT_FORMAT_HTML,  /* the same content, as an HTML fragment */
    ODDSFIT_FORMAT_JSON,  /* the result */
    ODDSFIT_FORMAT_MODEL, /* the model file, as oddsfit_model_save writes it */
    /* The publication table. */
    ODDSFIT_FORMAT_PAPER_MARKDOWN,
    ODDSFIT_FORMAT_PAPER_CSV,
    ODDSFIT_FORMAT_PAPER_HTML,
    ODDSFIT_FORMAT_PAPER_LATEX,
    ODDSFIT_FORMAT_RESIDUALS, /* CSV with the diagnostics of each row */
    ODDSFIT_FORMAT_PAGE       /* a self-contained HTML report with plots */
} oddsfit_format;

/* Passes a report to `write`. */
ODDSFIT_API oddsfit_status oddsfit_model_report(const oddsfit_model *model, oddsfit_format format,
                                                oddsfit_write_fn *write, void *context,
                                                oddsfit_error *err);

/* Saves atomically: `path` holds either its previous content or the complete model. */
ODDSFIT_API oddsfit_status oddsfit_model_save(const oddsfit_model *model, const char *path,
                                              oddsfit_error *err);

/* As oddsfit_model_save, for a report in any format. */
ODDSFIT_API oddsfit_status oddsfit_model_save_report(const oddsfit_model *model,
                                                     oddsfit_format format, const char *path,
                                                     oddsfit_error *err);

/* As oddsfit_model_report and oddsfit_model_save_report, for metrics. The format is TABLE, HTML,
 * JSON or PAGE. */
ODDSFIT_API oddsfit_status oddsfit_metrics_report(const oddsfit_metrics *metrics,
                                                  oddsfit_format format, oddsfit_write_fn *write,
                                                  void *context, oddsfit_error *err);
ODDSFIT_API oddsfit_status oddsfit_metrics_save_report(const oddsfit_metrics *metrics,
                                                       oddsfit_format format, const char *path,
                                                       oddsfit_error *err);

typedef enum { ODDSFIT_TO_C, ODDSFIT_TO_SQL } oddsfit_language;

/* Writes code that computes the model's predictions. For C, `name` is the prefix of the function
 * names. For SQL, it is the name of the input table, and options->keep applies. */
ODDSFIT_API oddsfit_status oddsfit_export(const oddsfit_model *model, oddsfit_language language,
                                          const char *name, const oddsfit_options *options,
                                          oddsfit_write_fn *write, void *context,
                                          oddsfit_error *err);

/* Reads a model file. The caller frees *out, which is NULL on failure. */
ODDSFIT_API oddsfit_status oddsfit_model_load(const char *path, oddsfit_model **out,
                                              oddsfit_error *err);

/* As oddsfit_model_load, for the content of a model file. */
ODDSFIT_API oddsfit_status oddsfit_model_parse(const char *bytes, size_t length,
                                               oddsfit_model **out, oddsfit_error *err);

#endif
