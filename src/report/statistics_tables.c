/* The plain-text tables of tests, diagnostics and the regularisation path. */
#include "report/statistics_tables.h"

#include "base/option_citation.h"
#include "report/text_format.h"

#include <inttypes.h>
#include <math.h>

static void end_row_with_term_name(of_text *out, const char *name)
{
    const char *printable_name = of_copy_printable(out->pool, name);
    of_append_format(out, "  %s\n", printable_name ? printable_name : "");
}

static const char *get_test_name(const oddsfit_summary *summary)
{
    if (summary->firth) return "Penalised likelihood-ratio";
    return summary->covariance == ODDSFIT_COV_MODEL ? "Likelihood-ratio" : "Wald";
}

static void write_test_table(of_text *out, const oddsfit_summary *summary, const char *subject,
                             const oddsfit_term_test *tests, int64_t test_count)
{
    if (test_count == 0) return;
    of_append_format(out, "%s tests of %s\n\n", get_test_name(summary), subject);
    of_append_format(out, "%4s %11s %9s  Term\n", "df", "Chi-square", "p-value");
    for (const oddsfit_term_test *test = tests; test < tests + test_count; test++) {
        char p_value[OF_CELL_SIZE];
        of_format_p_value(p_value, test->p_value);
        of_append_format(out, "%4" PRId64, test->df);
        if (isnan(test->statistic))
            of_append_format(out, " %11s %9s", "-", "-");
        else
            of_append_format(out, " %11.3f %9s", test->statistic, p_value);
        end_row_with_term_name(out, test->name);
    }
    of_append_string(out, "\n");
}

void of_write_term_tests(of_text *out, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    write_test_table(out, summary, "terms (type II)", summary->term_tests, summary->n_term_tests);
    write_test_table(out, summary, "nonlinearity", summary->nonlinearity_tests,
                     summary->n_nonlinearity_tests);
}

static void write_inflation_table(of_text *out, const oddsfit_diagnostics *diagnostics)
{
    if (diagnostics->n_terms == 0) return;
    of_append_format(out, "Variance inflation factors\n\n%4s %11s %11s  Term\n", "df", "VIF",
                     "VIF^(1/df)");
    for (int64_t t = 0; t < diagnostics->n_terms; t++) {
        const oddsfit_inflation *term = &diagnostics->inflation[t];
        const double values[] = {term->vif, pow(term->vif, 1 / (double)term->df)};
        of_append_format(out, "%4" PRId64, term->df);
        for (int k = 0; k < 2; k++) {
            if (isnan(term->vif))
                of_append_format(out, " %11s", "-");
            else
                of_append_format(out, values[k] < 1e6 ? " %11.2f" : " %11.2e", values[k]);
        }
        end_row_with_term_name(out, term->name);
    }
    of_append_string(out, "\n");
}

static void write_hosmer_lemeshow_test(of_text *out, const oddsfit_term_test *test)
{
    char p_value[OF_CELL_SIZE];
    of_format_p_value(p_value, test->p_value);
    if (isnan(test->statistic))
        of_append_format(out, "No Hosmer-Lemeshow test: it needs %s\n",
                         test->df ? "independent observations"
                                  : "three groups of fitted probabilities");
    else
        of_append_format(out, "Hosmer-Lemeshow test: chi-square %.3f on %" PRId64 " df, p %s\n",
                         test->statistic, test->df, p_value);
}

static void write_influence_statistics(of_text *out, const oddsfit_diagnostics *diagnostics)
{
    if (isnan(diagnostics->largest_leverage)) return; // a model file omits values of single rows
    of_append_format(out, "Largest leverage %.3g", diagnostics->largest_leverage);
    if (diagnostics->influential_row)
        of_append_format(out,
                         "   Largest Cook's distance %.3g, in row %" PRId64 " (counting from 1)",
                         diagnostics->largest_cooks, diagnostics->influential_row);
    of_append_string(out, "\n");
}

void of_write_diagnostics(of_text *out, const oddsfit_model *model)
{
    if (!model->diagnostics) return;
    write_inflation_table(out, model->diagnostics);
    write_hosmer_lemeshow_test(out, &model->diagnostics->hosmer_lemeshow);
    write_influence_statistics(out, model->diagnostics);
    of_append_string(out, "\n");
}

/* Names the cross-validation rules that select the point at `index`. */
static const char *get_rule_annotation(const oddsfit_path *path, int64_t index)
{
    if (path->folds == 0) return "";
    if (index == path->best)
        return index == path->simplest ? "  minimum loss and one-standard-error rule"
                                       : "  minimum loss";
    return index == path->simplest ? "  one-standard-error rule" : "";
}

void of_write_path_table(of_text *out, const oddsfit_model *model)
{
    const oddsfit_path *path = &model->path;
    if (path->count == 0) return;
    of_append_format(out, "%12s %10s %15s%s\n", "Lambda", "Nonzero", "Deviance",
                     path->folds ? "   CV log loss   Std. error" : "");
    for (int64_t k = 0; k < path->count; k++) {
        const oddsfit_path_point *point = &path->points[k];
        of_append_format(out, "%c%#11.4g %10" PRId64 " %15.3f", k == path->chosen ? '*' : ' ',
                         point->lambda, point->n_nonzero, point->deviance);
        if (path->folds) of_append_format(out, " %13.6f %12.6f", point->cv_loss, point->cv_error);
        of_append_format(out, "%s\n", get_rule_annotation(path, k));
    }
    if (path->folds)
        of_append_format(out,
                         "* The model below, selected by %" PRId64 "-fold cross-validation.\n\n",
                         path->folds);
    else
        of_append_format(out, "* The model below. Use " OF_CITE(
                                  cv) " to select lambda by cross-validation.\n\n");
}
