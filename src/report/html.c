/* Assembles the HTML report from the tables, the notes and the plots. */
#include "report/html.h"

#include "base/option_citation.h"
#include "report/charts.h"
#include "report/coefficient_table.h"
#include "report/escape.h"
#include "report/forest_plot.h"
#include "report/metrics_tables.h"
#include "report/model_description.h"
#include "report/notes.h"
#include "report/statistics_tables.h"
#include "report/text_table.h"

#include <inttypes.h>

/* ccache's direct mode ignores embedded files. It disables that mode for a source that mentions
 * __TIME__, as this comment does. */

/* Its Content-Security-Policy forbids scripts and all network access. */
static const char PAGE_HEAD[] = {
#embed "assets/page_head.html"
    , '\0'};

static const char STYLESHEET[] = {
#embed "assets/report.css"
    , '\0'};

/* Writes `text` between the two tags, and clears it. Empty text writes nothing. */
static void flush_element(of_text *out, of_text *text, const char *start_tag, const char *end_tag)
{
    if (text->length == 0) return;
    of_append_string(out, start_tag);
    of_write_html_text(out, of_get_string(text));
    of_append_string(out, end_tag);
    text->length = 0;
}

/* Preserves the line breaks of plain text, in a proportional font. */
static void flush_lines(of_text *out, of_text *text)
{
    flush_element(out, text, "<p style=\"white-space: pre-wrap\">", "</p>\n");
}

static void flush_preformatted(of_text *out, of_text *text)
{
    flush_element(out, text, "<pre>", "</pre>\n");
}

static void write_estimates_and_tests(of_text *out, const oddsfit_model *model)
{
    of_text text = {.pool = out->pool};
    of_write_estimate_table(out, model, OF_COEFFICIENT_LIST, OF_HTML);
    of_write_term_tests(&text, model);
    of_write_diagnostics(&text, model);
    flush_preformatted(out, &text);
    for (int list = 0; list < OF_ESTIMATE_LIST_COUNT; list++) {
        if (model->estimate_lists[list].count == 0) continue;
        of_write_list_title(&text, model, (oddsfit_list)list);
        of_flush_paragraph(out, &text, OF_HTML);
        of_write_estimate_table(out, model, list, OF_HTML);
    }
}

/* Writes the same content as the plain-text result. */
static void write_compact_result(of_text *out, const oddsfit_model *model)
{
    of_text text = {.pool = out->pool};
    of_write_path_table(&text, model);
    flush_preformatted(out, &text);
    write_estimates_and_tests(out, model);
    of_write_validation(out, model, OF_HTML);
    of_write_footer(&text, model);
    of_write_notes(&text, model, OF_PLAIN_TEXT);
    flush_lines(out, &text);
}

static void write_notes_section(of_text *out, const oddsfit_model *model)
{
    of_append_string(out, "<h2>What needs attention</h2>\n");
    const int64_t initial_length = out->length;
    of_write_notes(out, model, OF_HTML);
    if (out->length == initial_length)
        of_append_string(out, "<p>The fit converged, and no check found a problem.</p>\n");
}

static void write_effect_plot_section(of_text *out, const of_plots *plots)
{
    if (plots->effect_plot_count + plots->omitted_plot_count == 0) return;
    of_append_string(
        out, "<h2>Effect plots</h2>\n<p>Blue shows the predicted probability, with its confidence "
             "interval if there is one, when the other covariates are at their medians or most "
             "frequent levels. Orange circles are the observed event rates, by level or by decile. "
             "Grey crosses are the mean fitted probabilities of the same observations, so they are "
             "near the circles if the model fits. A factor shows at most its 20 most frequent "
             "levels.");
    if (plots->omitted_plot_count > 0)
        of_append_format(out, " Another %" PRId64 " covariates are not shown.",
                         plots->omitted_plot_count);
    of_append_string(out, "</p>\n");
    of_draw_effect_plots(out, plots);
}

static void write_fit_section(of_text *out, const oddsfit_model *model)
{
    of_text text = {.pool = out->pool};
    of_append_string(out, "<h2>Goodness of fit and convergence</h2>\n");
    of_write_footer(&text, model);
    flush_lines(out, &text);
    if (model->plots)
        of_draw_loss_plot(out, model->plots);
    else
        of_append_format(
            out, "<p>The other plots need the data; fit the model with " OF_CITE(report) ".</p>\n");
    of_draw_path_plots(out, model);
}

static void write_full_report(of_text *out, const oddsfit_model *model)
{
    write_notes_section(out, model);
    of_append_string(out, "<h2>Estimates</h2>\n");
    write_estimates_and_tests(out, model);
    of_draw_forest_plot(out, model);
    if (model->metrics) {
        of_append_string(out, "<h2>Discrimination and calibration</h2>\n");
        of_write_validation(out, model, OF_HTML);
        of_draw_metric_plots(out, model->metrics);
    }
    if (model->plots) write_effect_plot_section(out, model->plots);
    write_fit_section(out, model);
}

static void begin_document(of_text *out, const char *title, bool is_page)
{
    if (is_page)
        of_append_format(out,
                         "%s<style>\n%s</style>\n<title>%s</title>\n</head>\n<body>\n<h1>%s</h1>\n",
                         PAGE_HEAD, STYLESHEET, title, title);
    of_append_string(out, OF_HTML_CONTAINER);
}

static void end_document(of_text *out, bool is_page)
{
    of_append_string(out, is_page ? "</div>\n</body>\n</html>\n" : "</div>\n");
}

void of_write_model_html(of_text *out, const oddsfit_model *model, bool is_page)
{
    of_text heading = {.pool = out->pool};
    begin_document(out, "Model report", is_page);
    of_write_heading(&heading, model);
    flush_lines(out, &heading);
    (is_page || model->plots ? write_full_report : write_compact_result)(out, model);
    end_document(out, is_page);
}

void of_write_metrics_html(of_text *out, const oddsfit_metrics *metrics, bool is_page)
{
    begin_document(out, "Model evaluation", is_page);
    of_write_evaluation(out, metrics, OF_HTML);
    end_document(out, is_page);
}
