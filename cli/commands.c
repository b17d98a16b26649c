/* The table of subcommands, and their descriptions. */
#include "commands.h"

#include <string.h>

// clang-format off
static const char OVERVIEW[] =
"oddsfit: logistic regression, with the exact estimate or the reason why none exists\n"
"\n"
"Usage:\n"
"  oddsfit fit DATA FORMULA [options]     fit a model to a data file, and print its coefficients\n"
"  oddsfit fit DATA [options]             fit a model to a LIBSVM file\n"
"  oddsfit predict MODEL DATA [options]   write the predicted probability of each row as CSV\n"
"  oddsfit evaluate MODEL DATA [options]  compute a model's metrics on data with known outcomes\n"
"  oddsfit export MODEL --to c|sql        write code that computes the model's predictions\n"
"  oddsfit show MODEL [options]           print a saved model, or estimate contrasts from it\n"
"  oddsfit compare MODEL MODEL            compare two nested models by a likelihood-ratio test\n"
"  oddsfit --version\n"
"\n"
"Examples:\n"
"  oddsfit fit birthwt.csv 'low ~ age + lwt + factor(race) + smoke' -o model.json\n"
"  oddsfit predict model.json new.csv > predictions.csv\n"
"\n"
"'oddsfit COMMAND --help' lists the options of a command.\n"
"The exit status is 0 for a result, 1 for an error in the data or model, and 2 for a usage error.\n";

static const command_spec COMMANDS[] = {
    {"fit", ODDSFIT_COMMAND_FIT, 1, 2,
"fit needs a data file and a formula, as in: oddsfit fit data.csv 'y ~ a + b'",
"Usage: oddsfit fit DATA [FORMULA] [options]\n"
"\n"
"Fits a logistic regression by maximum likelihood. DATA is CSV or other delimited text, or a Stata,\n"
"SPSS or SAS file. It may be compressed with gzip, and - denotes standard input. Rows with a missing\n"
"value in a column that the model uses are dropped. Without a formula, DATA is a LIBSVM file.\n"
"\n"
"Formulas use R's notation, and must be in single quotes:\n"
"  y ~ a + b              two covariates; a text column is a factor\n"
"  y ~ . - id             all other columns except id\n"
"  y ~ a * b              a, b and their interaction a:b; (a + b + c)^2 has all pairs\n"
"  y ~ factor(k)          a numeric column as a factor; factor(k, ref=\"3\") sets the reference level\n"
"  y ~ lower(a)           a factor whose levels ignore letter case\n"
"  y ~ log(a) + I(b^2)    transforms; also log1p, log2, log10, sqrt, exp, abs, scale and I(a > 65)\n"
"  y ~ ns(a, 3)           a natural spline with 3 degrees of freedom; poly(a, 2) is a polynomial\n"
"  y ~ 0 + a + offset(b)  no intercept, and a term whose coefficient is fixed at 1\n"
"  cbind(s, f) ~ `a b`    counts of successes and failures; backticks quote a column name\n",
"Examples:\n"
"  oddsfit fit birthwt.csv 'low ~ age + lwt + factor(race) + smoke' -o model.json\n"
"  oddsfit fit titanic.csv 'Survived ~ Class * Sex + Age' --weights Freq\n"
"  oddsfit fit trial.csv 'cbind(cured, total - cured) ~ log(dose)' --link probit --json\n"
"  oddsfit fit loans.csv 'default ~ .' --l1-ratio 1 --cv 10 --upper income=0\n"
"  oddsfit fit birthwt.csv 'low ~ lwt' --solver gd --learning-rate 1 --trace\n"},

    {"predict", ODDSFIT_COMMAND_PREDICT, 2, 2,
"predict needs a model and a data file, as in: oddsfit predict model.json new.csv",
"Usage: oddsfit predict MODEL DATA [options]\n"
"\n"
"Writes CSV to stdout, with the probability and the linear predictor (for the logit link, the log\n"
"odds) of each row of DATA. DATA may have any format that fit reads, and is a LIBSVM file if the\n"
"model was fitted to one. A row with a missing value, or with a level that the fit did not contain,\n"
"gets empty fields, and the number of such rows is reported on stderr. --threshold adds a label\n"
"column with the predicted class. A multinomial model gives the most probable class and the\n"
"probability of each class.\n",
"Example:\n"
"  oddsfit predict model.json new.csv --threshold 0.5 > predictions.csv\n"},

    {"evaluate", ODDSFIT_COMMAND_EVALUATE, 2, 2,
"evaluate needs a model and a data file, as in: oddsfit evaluate model.json test.csv",
"Usage: oddsfit evaluate MODEL DATA [options]\n"
"\n"
"Evaluates a model on data that contains its response. It reports the log loss, the Brier score, the\n"
"AUC with DeLong's confidence interval, the Gini coefficient, the Kolmogorov-Smirnov statistic, the\n"
"average precision, calibration, and the confusion matrix at --threshold, which is 0.5 by default.\n"
"If the model has a weight column and DATA contains it, that column is the default for --weights.\n",
"Example:\n"
"  oddsfit evaluate model.json test.csv --report evaluation.html\n"},

    {"export", ODDSFIT_COMMAND_EXPORT, 1, 1,
"export needs a model, as in: oddsfit export model.json --to sql --table loans",
"Usage: oddsfit export MODEL --to c|sql [options]\n"
"\n"
"Writes code to stdout that computes the same values as predict, including the formula's transforms:\n"
"one C file that needs only libm, or one SELECT statement for SQLite, DuckDB or PostgreSQL.\n",
"Example:\n"
"  oddsfit export model.json --to sql --table loans --keep id > predict.sql\n"},

    {"show", ODDSFIT_COMMAND_SHOW, 1, 1,
"show needs a model, as in: oddsfit show model.json",
"Usage: oddsfit show MODEL [options]\n"
"\n"
"Prints the result of a saved model. Requested contrasts replace the saved ones. A report contains\n"
"only the plots that were saved with the model.\n",
"Example:\n"
"  oddsfit show model.json --odds-ratio 'age per 10' --table table2.tex\n"},

    {"compare", ODDSFIT_COMMAND_COMPARE, 2, 2,
"compare needs two models, as in: oddsfit compare small.json large.json",
"Usage: oddsfit compare MODEL MODEL [options]\n"
"\n"
"Prints the likelihood-ratio test between two saved models, which may be given in either order. They\n"
"must have been fitted to the same observations, and one must be nested in the other.\n",
"Example:\n"
"  oddsfit compare small.json large.json\n"},
};
// clang-format on

const command_spec *find_command(const char *name)
{
    for (size_t k = 0; k < sizeof COMMANDS / sizeof *COMMANDS; k++)
        if (strcmp(name, COMMANDS[k].name) == 0) return &COMMANDS[k];
    return nullptr;
}

const char *get_overview(void) { return OVERVIEW; }
