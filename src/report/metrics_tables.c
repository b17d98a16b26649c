/* The tables of performance metrics, as plain text or HTML. */
#include "report/metrics_tables.h"

#include "base/option_citation.h"
#include "metrics/accumulator.h"
#include "report/charts.h"
#include "report/text_table.h"

#include <inttypes.h>
#include <math.h>

constexpr int64_t MAX_CONFUSION_MATRIX_CLASSES = 20;

/* In the order of the fields of oddsfit_figures. */
static const char *const METRIC_NAMES[OF_METRIC_COUNT] = {
    "Log loss",          "Brier score",           "Accuracy",         "AUC", "Gini", "KS",
    "Average precision", "Calibration intercept", "Calibration slope"};

typedef struct {
    of_text *out;
    of_markup markup;
    of_text buffer; // the unfinished cell or paragraph
    of_text_table table;
} metrics_writer;

static void append_text_cell(metrics_writer *writer, const char *text)
{
    of_append_cell(&writer->table, text, writer->out->pool);
}

static void append_metric_cell(metrics_writer *writer, double value)
{
    if (isfinite(value))
        of_append_format(&writer->buffer, fabs(value) >= 1e4 ? "%.3e" : "%.4f",
                         fabs(value) < 5e-5 ? 0 : value);
    else
        of_append_string(&writer->buffer, isnan(value) ? "-" : "infinite");
    of_flush_cell(&writer->table, &writer->buffer);
}

/* A sum of weights under 1,000 keeps two decimals. */
static void append_count_cell(metrics_writer *writer, double count)
{
    of_write_count(&writer->buffer, count >= 1000 ? rint(count) : rint(100 * count) / 100, nullptr);
    of_flush_cell(&writer->table, &writer->buffer);
}

static void flush_table(metrics_writer *writer)
{
    of_write_text_table(writer->out, &writer->table, writer->markup);
    of_append_string(writer->out, "\n");
}

static void flush_paragraph(metrics_writer *writer)
{
    if (writer->buffer.length == 0) return;
    of_flush_paragraph(writer->out, &writer->buffer, writer->markup);
    of_append_string(writer->out, "\n");
}

/* Writes `values` under `title`, and a further column for each method in `validation`, which may
 * be null. */
static void write_metric_table(metrics_writer *writer, oddsfit_figures values, const char *title,
                               const oddsfit_validation *validation)
{
    oddsfit_figures columns[3] = {values};
    int column_count = 1;
    writer->table = (of_text_table){.text_column_count = 1};
    append_text_cell(writer, "");
    append_text_cell(writer, title);
    if (validation && validation->bootstraps) {
        columns[column_count++] = validation->corrected;
        append_text_cell(writer, "Corrected");
    }
    if (validation && validation->folds) {
        columns[column_count++] = validation->cross_validated;
        append_text_cell(writer, "Cross-validated");
    }
    writer->table.column_count = 1 + column_count;
    for (int metric = 0; metric < OF_METRIC_COUNT; metric++) {
        append_text_cell(writer, METRIC_NAMES[metric]);
        for (int k = 0; k < column_count; k++)
            append_metric_cell(writer, *of_get_metric_field(&columns[k], metric));
    }
    flush_table(writer);
}

static void explain_metrics(of_text *paragraph, const oddsfit_metrics *metrics,
                            const char *auc_name)
{
    if (!isnan(metrics->auc_low))
        of_append_format(paragraph,
                         "DeLong's %.6g%% confidence interval for the %s is %.4f to %.4f. ",
                         100 * metrics->level, auc_name, metrics->auc_low, metrics->auc_high);
    if (metrics->by_label)
        of_append_string(paragraph, "The AUC and the metrics below it are one-versus-rest "
                                    "macro-averages over the classes. ");
    if (!isnan(metrics->threshold))
        of_append_format(paragraph, "Accuracy is at a threshold of %.6g. ", metrics->threshold);
    if (isnan(metrics->sensitivity) != isnan(metrics->specificity))
        of_append_string(paragraph,
                         "The observations have only one outcome, so the ranking metrics "
                         "are undefined. ");
    if (isinf(metrics->figures.log_loss))
        of_append_string(paragraph,
                         "An observed class has a predicted probability of 0, so the log "
                         "loss is infinite.");
}

static void write_confusion_matrix(metrics_writer *writer, const oddsfit_metrics *metrics)
{
    const int64_t class_count = metrics->n_labels;
    if (class_count > MAX_CONFUSION_MATRIX_CLASSES) return;
    writer->table = (of_text_table){.column_count = class_count + 1, .text_column_count = 1};
    append_text_cell(writer, "Observed \\ predicted");
    for (int64_t k = 0; k < class_count; k++) append_text_cell(writer, metrics->labels[k]);
    for (int64_t observed = 0; observed < class_count; observed++) {
        append_text_cell(writer, metrics->labels[observed]);
        for (int64_t predicted = 0; predicted < class_count; predicted++)
            append_count_cell(writer, metrics->confusion[observed * class_count + predicted]);
    }
    flush_table(writer);
    const char *const names[] = {"Sensitivity", "Specificity", "Precision"};
    const double rates[] = {metrics->sensitivity, metrics->specificity, metrics->precision};
    for (int k = 0; k < 3; k++)
        if (!isnan(rates[k])) of_append_format(&writer->buffer, "%s %.4f. ", names[k], rates[k]);
    flush_paragraph(writer);
}

static void write_calibration_table(metrics_writer *writer, const oddsfit_metrics *metrics)
{
    if (metrics->n_groups == 0) return;
    const char *const titles[] = {"Mean prediction", "Observed rate", "Events", "N"};
    writer->table = (of_text_table){.column_count = 4};
    for (int k = 0; k < 4; k++) append_text_cell(writer, titles[k]);
    for (int64_t k = 0; k < metrics->n_groups; k++) {
        const oddsfit_risk_group *group = &metrics->groups[k];
        append_metric_cell(writer, group->expected / group->n);
        append_metric_cell(writer, group->observed / group->n);
        append_count_cell(writer, group->observed);
        append_count_cell(writer, group->n);
    }
    flush_table(writer);
}

static void describe_test_data(of_text *paragraph, const oddsfit_metrics *metrics)
{
    of_append_string(paragraph, "Evaluated on ");
    of_write_count(paragraph, metrics->n, "observation");
    if (!isnan(metrics->threshold))
        of_append_format(paragraph, ", for %s against %s", metrics->labels[1], metrics->labels[0]);
    if (metrics->weights) of_append_format(paragraph, ", weighted by %s", metrics->weights);
    of_append_string(paragraph, ".");
    if (metrics->n_missing + metrics->n_unseen > 0)
        of_append_format(paragraph,
                         " Excluded rows: %" PRId64 " with a missing value, %" PRId64
                         " with a level unseen in the fit.",
                         metrics->n_missing, metrics->n_unseen);
}

void of_write_evaluation(of_text *out, const oddsfit_metrics *metrics, of_markup markup)
{
    metrics_writer writer = {.out = out, .markup = markup, .buffer.pool = out->pool};
    describe_test_data(&writer.buffer, metrics);
    flush_paragraph(&writer);
    write_metric_table(&writer, metrics->figures, "", nullptr);
    explain_metrics(&writer.buffer, metrics, "AUC");
    flush_paragraph(&writer);
    if (markup == OF_HTML) of_draw_metric_plots(out, metrics);
    write_confusion_matrix(&writer, metrics);
    write_calibration_table(&writer, metrics);
    if (markup == OF_PLAIN_TEXT && out->length > 0) out->length--; // the final blank line
}

static void explain_validation(of_text *paragraph, const oddsfit_validation *validation)
{
    of_append_string(paragraph,
                     "Apparent metrics are computed on the training data, and are optimistic");
    if (!validation)
        of_append_format(paragraph, "; " OF_CITE_VALUE(bootstrap, "200") " corrects them");
    if (validation && validation->bootstraps)
        of_append_format(paragraph,
                         "; corrected metrics subtract the mean optimism of %" PRId64
                         " bootstrap refits",
                         validation->bootstraps - validation->n_failed);
    if (validation && validation->folds)
        of_append_format(paragraph, "; cross-validation used %" PRId64 " folds", validation->folds);
    of_append_string(paragraph, ". ");
}

void of_write_validation(of_text *out, const oddsfit_model *model, of_markup markup)
{
    if (!model->metrics) return;
    metrics_writer writer = {.out = out, .markup = markup, .buffer.pool = out->pool};
    write_metric_table(&writer, model->metrics->figures, "Apparent", model->validation);
    explain_validation(&writer.buffer, model->validation);
    explain_metrics(&writer.buffer, model->metrics, "apparent AUC");
    flush_paragraph(&writer);
}
