/* Selects the writer of each output format, and assembles the plain-text result. */
#include "report/model_report.h"

#include "base/option_citation.h"
#include "model/json.h"
#include "report/coefficient_table.h"
#include "report/html.h"
#include "report/metrics_tables.h"
#include "report/model_description.h"
#include "report/notes.h"
#include "report/publication_table.h"
#include "report/residual_csv.h"
#include "report/statistics_tables.h"

static void write_plain_result(of_text *out, const oddsfit_model *model)
{
    of_write_heading(out, model);
    of_append_string(out, "\n");
    of_write_path_table(out, model);
    of_write_estimate_table(out, model, OF_COEFFICIENT_LIST, OF_PLAIN_TEXT);
    of_append_string(out, "\n");
    of_write_term_tests(out, model);
    for (int list = 0; list < OF_ESTIMATE_LIST_COUNT; list++) {
        if (model->estimate_lists[list].count == 0) continue;
        of_write_list_title(out, model, (oddsfit_list)list);
        of_append_string(out, "\n\n");
        of_write_estimate_table(out, model, list, OF_PLAIN_TEXT);
        of_append_string(out, "\n");
    }
    of_write_diagnostics(out, model);
    of_write_validation(out, model, OF_PLAIN_TEXT);
    of_write_footer(out, model);
    of_write_notes(out, model, OF_PLAIN_TEXT);
}

oddsfit_status of_write_model_report(const oddsfit_model *model, oddsfit_format format,
                                     oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    of_pool pool = {};
    of_text out = {.pool = &pool};
    switch (format) {
    case ODDSFIT_FORMAT_JSON: return of_write_result_json(model, write, context, error);
    case ODDSFIT_FORMAT_MODEL: return of_write_model_json(model, write, context, error);
    case ODDSFIT_FORMAT_RESIDUALS: return of_write_residual_csv(model, write, context, error);
    case ODDSFIT_FORMAT_TABLE: write_plain_result(&out, model); break;
    case ODDSFIT_FORMAT_HTML:
    case ODDSFIT_FORMAT_PAGE:
        of_write_model_html(&out, model, format == ODDSFIT_FORMAT_PAGE);
        break;
    default:
        if (model->summary.n_coefficients > OF_MAX_UNPENALISED_COEFFICIENTS)
            return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                           "a publication table has at most %d coefficients; use " OF_CITE(json),
                           (int)OF_MAX_UNPENALISED_COEFFICIENTS);
        of_write_publication_table(&out, model, format);
    }
    const oddsfit_status status = of_emit_text(&out, write, context, error);
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_write_metrics_report(const oddsfit_metrics *metrics, oddsfit_format format,
                                       oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    if (format == ODDSFIT_FORMAT_JSON) return of_write_metrics_json(metrics, write, context, error);
    of_pool pool = {};
    of_text out = {.pool = &pool};
    if (format == ODDSFIT_FORMAT_TABLE)
        of_write_evaluation(&out, metrics, OF_PLAIN_TEXT);
    else
        of_write_metrics_html(&out, metrics, format == ODDSFIT_FORMAT_PAGE);
    const oddsfit_status status = of_emit_text(&out, write, context, error);
    of_free_pool(&pool);
    return status;
}
