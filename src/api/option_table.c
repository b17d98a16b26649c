/* The option table. It drives the defaults, the range checks, the command's parser, help and man
 * page, and the Python binding. Its order is that of the help. */
#include "api/option_table.h"

#include "base/option_citation.h"

#include <float.h>
#include <limits.h>
#include <string.h>

/* The initialisers of an entry's names, type and field. */
#define OPTION(keyword_name, flag_name, value_type, member)                                        \
    .option.keyword = (keyword_name), .option.flag = (flag_name), .option.field = #member,         \
    .option.type = ODDSFIT_OPTION_##value_type, .offset = offsetof(oddsfit_options, member),       \
    .size = sizeof(typeof((oddsfit_options){}.member))
/* The commands that accept the flag, and its entry in their help. */
#define HELP(command_bits, heading, placeholder, text)                                             \
    .option.commands = (command_bits), .option.section = (heading),                                \
    .option.value_name = (placeholder), .option.help = (text)
#define RANGE(minimum, maximum, text)                                                              \
    .min = (minimum), .max = (maximum), .option.requirement = (text)
#define CHOICES(text, ...)                                                                         \
    .option.requirement = (text), .option.choices = (const oddsfit_option_choice[])                \
    {                                                                                              \
        __VA_ARGS__, {}                                                                            \
    }
#define CHOICE(name, constant) {name, constant, #constant}
#define RULES(kind)                                                                                \
    .item_kind = (kind), .count_offset = offsetof(oddsfit_options, n_rules),                       \
    .option.requirement = "a name and a number, as in age=0"
#define QUESTIONS(kind) .item_kind = (kind), .count_offset = offsetof(oddsfit_options, n_questions)

constexpr unsigned FIT = ODDSFIT_COMMAND_FIT;
constexpr unsigned PREDICT = ODDSFIT_COMMAND_PREDICT;
constexpr unsigned EVALUATE = ODDSFIT_COMMAND_EVALUATE;
constexpr unsigned EXPORT = ODDSFIT_COMMAND_EXPORT;
constexpr unsigned SHOW = ODDSFIT_COMMAND_SHOW;
constexpr unsigned READERS = FIT | PREDICT | EVALUATE;

static const char MODEL[] = "Model", WEIGHTS[] = "Weights", PREDICTIONS[] = "Predictions",
                  INFERENCE[] = "Standard errors, confidence intervals and tests",
                  EFFECTS[] = "Effects and diagnostics", VALIDATION[] = "Validation",
                  PENALTIES[] = "Penalties and bounds", SOLVER[] = "Solver",
                  INPUT[] =
                      "Input (settings that are inferred from the file are reported on stderr)",
                  RESOURCES[] = "Resources";

// clang-format off
const of_option_spec OF_OPTION_SPECS[] = {
    {OPTION("event", "event", STRING, event),
     HELP(FIT, MODEL, "LABEL", "the class whose probability is modelled (default: yes, true, case "
          "or positive, and otherwise the class that sorts last)")},
    {OPTION("link", "link", CHOICE, link),
     CHOICES("logit, probit or cloglog", CHOICE("logit", ODDSFIT_LOGIT),
             CHOICE("probit", ODDSFIT_PROBIT), CHOICE("cloglog", ODDSFIT_CLOGLOG)),
     HELP(FIT, MODEL, "NAME", "the link function: logit (the default), probit or cloglog")},
    {OPTION("firth", "firth", SWITCH, firth),
     HELP(FIT, MODEL, nullptr, "use Firth's penalised likelihood, for separation or few events")},
    {OPTION("multinomial", "multinomial", SWITCH, multinomial),
     HELP(FIT, MODEL, nullptr, "fit a response of three or more classes; the first class is the "
          "reference")},
    {OPTION("event_rate", "event-rate", NUMBER, event_rate),
     RANGE(0, 1, "a proportion between 0 and 1, such as 0.02"), .excludes_min = true,
     .excludes_max = true,
     HELP(FIT, MODEL, "P", "correct the intercept of a case-control sample to this event rate in "
          "the population")},

    {OPTION("weights", "weights", STRING, weights), .alternative = "sampling_weights",
     HELP(FIT | EVALUATE, WEIGHTS, "COLUMN", "frequency weights: the number of observations that "
          "each row represents")},
    {OPTION("sampling_weights", "sampling-weights", STRING, weights), .alternative = "weights",
     .implied_offset = offsetof(oddsfit_options, sampling_weights),
     HELP(FIT | EVALUATE, WEIGHTS, "COLUMN", "survey weights; a fit then has HC0 standard errors "
          "by default")},

    {OPTION("keep", "keep", STRING_LIST, keep),
     HELP(PREDICT | EXPORT, PREDICTIONS, "COLUMN", "copy an input column, such as an identifier, "
          "to the output of predict or of exported SQL")},
    {OPTION("contributions", "contributions", SWITCH, contributions),
     HELP(PREDICT, PREDICTIONS, nullptr, "add each term's contribution to the linear predictor")},
    {OPTION("threshold", "threshold", NUMBER, threshold), .default_value = 0.5,
     RANGE(0, 1, "a probability from 0 to 1, such as 0.5"),
     HELP(PREDICT | EVALUATE, PREDICTIONS, "P", "classify an observation as an event if its "
          "probability is at least P")},

    {OPTION("limits", "limits", SWITCH, prediction_limits),
     HELP(PREDICT, INFERENCE, nullptr, "add a confidence interval for each probability")},
    {OPTION("cov", "cov", CHOICE, covariance),
     CHOICES("one of model, hc0, hc1, hc3 or robust", CHOICE("model", ODDSFIT_COV_MODEL),
             CHOICE("hc0", ODDSFIT_COV_HC0), CHOICE("hc1", ODDSFIT_COV_HC1),
             CHOICE("hc3", ODDSFIT_COV_HC3), CHOICE("robust", ODDSFIT_COV_ROBUST)),
     .max = ODDSFIT_COV_CLUSTERED,
     .hint = "for clustered standard errors, use " OF_CITE(cluster),
     HELP(FIT, INFERENCE, "KIND", "the covariance estimator: model (the default), or one of the "
          "sandwich estimators hc0, hc1, hc3 and robust")},
    {OPTION("cluster", "cluster", STRING, cluster),
     HELP(FIT, INFERENCE, "COLUMN", "compute cluster-robust standard errors, with the cluster "
          "identifiers in COLUMN")},
    {OPTION("ci", "ci", CHOICE, interval),
     CHOICES("wald or profile", CHOICE("wald", ODDSFIT_CI_WALD),
             CHOICE("profile", ODDSFIT_CI_PROFILE)),
     .hint = "set the confidence level with " OF_CITE(level),
     HELP(FIT, INFERENCE, "wald|profile", "Wald or profile-likelihood confidence intervals "
          "(default: wald, or profile with --firth)")},
    {OPTION("level", "level", NUMBER, level), .default_value = 0.95,
     RANGE(0, 1, "a confidence level between 0 and 1, such as 0.95"), .excludes_min = true,
     .excludes_max = true,
     HELP(READERS, INFERENCE, "P", "the confidence level (default: 0.95, or that of the saved "
          "model)")},
    {OPTION("term_tests", "term-tests", SWITCH, term_tests),
     HELP(FIT, INFERENCE, nullptr, "test each term, and test each spline or polynomial for "
          "nonlinearity")},

    {OPTION("odds_ratio", "odds-ratio", QUESTION_LIST, questions),
     QUESTIONS(ODDSFIT_ASK_ODDS_RATIO), .option.requirement = "a string such as 'age per 10'",
     HELP(FIT | SHOW, EFFECTS, "CONTRAST", "estimate an odds ratio, such as 'smoke', 'age per 10' "
          "or 'age from 30 to 40, 50 at sex = male'")},
    {OPTION("combination", "combination", QUESTION_LIST, questions),
     QUESTIONS(ODDSFIT_ASK_COMBINATION), .option.requirement = "a string such as '10 * age'",
     HELP(FIT | SHOW, EFFECTS, "SUM", "estimate a linear combination of coefficients, such as "
          "'race[3] - race[2]'")},
    {OPTION("risks", "risks", QUESTION_LIST, questions),
     QUESTIONS(ODDSFIT_ASK_RISKS), .option.requirement = "a string such as 'age per 10'",
     HELP(FIT, EFFECTS, "CONTRAST", "estimate adjusted risks, risk differences and risk ratios")},
    {OPTION("margins", "margins", SWITCH, margins),
     HELP(FIT, EFFECTS, nullptr, "estimate average marginal effects")},
    {OPTION("crude", "crude", SWITCH, crude),
     HELP(FIT, EFFECTS, nullptr, "also report each term's crude (unadjusted) estimates")},
    {OPTION("diagnostics", "diagnostics", SWITCH, diagnostics),
     HELP(FIT, EFFECTS, nullptr, "report variance inflation factors, the Hosmer-Lemeshow test and "
          "influential observations")},

    {OPTION("bootstrap", "bootstrap", INTEGER, bootstraps),
     RANGE(1, 100'000, "a number of resamples from 1 to 100000, such as 200"),
     HELP(FIT, VALIDATION, "N", "correct the metrics for optimism with N bootstrap resamples, "
          "such as 200")},
    {OPTION("validate", "validate", INTEGER, validation_folds),
     RANGE(2, INT_MAX, "a number of folds that is at least 2, such as 10"),
     HELP(FIT, VALIDATION, "K", "estimate the metrics by K-fold cross-validation")},
    {OPTION("cv_group", "cv-group", STRING, fold_group),
     HELP(FIT, VALIDATION, "COLUMN", "keep observations with the same value of COLUMN together in "
          "folds and resamples, as --cluster does")},
    {OPTION("seed", "seed", INTEGER, seed),
     RANGE(0, 0x1p64, "an integer from 0 to 2^64 - 1"),
     HELP(FIT, VALIDATION, "N", "the random seed of the folds and the resamples (default: 0)")},

    {OPTION("lambda_", "lambda", NUMBER, lambda),
     RANGE(0, DBL_MAX, "a positive number such as 0.01, or 0 for no penalty"),
     HELP(FIT, PENALTIES, "X", "add the elastic-net penalty X (A |b|_1 + (1 - A) |b|^2 / 2) to "
          "the mean log loss")},
    {OPTION("l1_ratio", "l1-ratio", NUMBER, l1_ratio),
     RANGE(0, 1, "an L1 ratio from 0 (ridge regression) to 1 (the lasso)"),
     HELP(FIT, PENALTIES, "A", "0 is ridge regression (the default), and 1 is the lasso")},
    {OPTION("standardize", "no-standardize", SWITCH, standardize), .default_value = true,
     HELP(FIT, PENALTIES, nullptr, "penalise the coefficients of the original columns, and not of "
          "columns scaled to variance 1")},
    {OPTION("penalty_factors", "penalty-factor", RULE_LIST, rules), RULES(ODDSFIT_PENALTY_FACTOR),
     HELP(FIT, PENALTIES, "TERM=X", "multiply lambda by X for a term, for a coefficient, or for "
          "all of them (.=X); 0 removes the penalty")},
    {OPTION("lower", "lower", RULE_LIST, rules), RULES(ODDSFIT_LOWER_BOUND),
     HELP(FIT, PENALTIES, "TERM=X", "a lower bound for a term, a coefficient, or all (.=X)")},
    {OPTION("upper", "upper", RULE_LIST, rules), RULES(ODDSFIT_UPPER_BOUND),
     HELP(FIT, PENALTIES, "TERM=X", "an upper bound for a term, a coefficient, or all (.=X)")},
    {OPTION("path", "path", SWITCH, path),
     HELP(FIT, PENALTIES, nullptr, "fit a regularisation path, which ends at --lambda if that is "
          "given")},
    {OPTION("cv", "cv", INTEGER, folds),
     RANGE(2, INT_MAX, "a number of folds that is at least 2, such as 10"),
     HELP(FIT, PENALTIES, "K", "choose lambda by K-fold cross-validation")},
    {OPTION("cv_rule", "cv-rule", CHOICE, one_standard_error),
     CHOICES("min or 1se", CHOICE("min", false), CHOICE("1se", true)),
     HELP(FIT, PENALTIES, "min|1se", "choose the lambda with the minimum loss (the default), or "
          "the largest lambda within one standard error of that minimum")},
    {OPTION("n_lambdas", "n-lambdas", INTEGER, n_lambdas), .alternative = "lambdas",
     RANGE(1, 10'000, "an integer from 1 to 10000"),
     HELP(FIT, PENALTIES, "N", "the number of lambdas on the path (default: 100)")},
    {OPTION("lambdas", "lambdas", NUMBER_LIST, lambdas), .alternative = "n_lambdas",
     .count_offset = offsetof(oddsfit_options, n_lambdas),
     RANGE(0, DBL_MAX, "positive numbers such as 0.1,0.01"), .excludes_min = true,
     HELP(FIT, PENALTIES, "X,X,...", "the lambdas on the path")},

    {OPTION("solver", "solver", CHOICE, solver),
     CHOICES("auto or gd", CHOICE("auto", ODDSFIT_SOLVER_AUTO), CHOICE("gd", ODDSFIT_SOLVER_GD)),
     HELP(FIT, SOLVER, "auto|gd", "gd selects gradient descent on standardised columns")},
    {OPTION("learning_rate", "learning-rate", NUMBER, learning_rate),
     RANGE(0, DBL_MAX, "a positive number"), .excludes_min = true,
     HELP(FIT, SOLVER, "RATE", "a fixed step size for gradient descent (default: a line search)")},
    {OPTION("max_iterations", "max-iterations", INTEGER, max_iterations),
     RANGE(1, 0x1p63, "a positive integer"),
     HELP(FIT, SOLVER, "N", "the iteration limit (default: 1000, or 100000 for gradient descent)")},

    {OPTION("na", "na", STRING_LIST, missing),
     HELP(READERS, INPUT, "TOKEN", "a token that marks a missing value, instead of NA and the "
          "other defaults")},
    {OPTION("encoding", "encoding", STRING, encoding),
     HELP(READERS, INPUT, "NAME", "the encoding of text that is not UTF-8, such as windows-1252 "
          "or utf-16")},
    {OPTION("sep", "sep", CHARACTER, separator), .characters = ",;\t| :^~!#&*@/\\\x01\x1f",
     CHOICES("one character that is a tab, a space or a symbol such as , ; or |",
             CHOICE("tab", '\t'), CHOICE("\\t", '\t'), CHOICE("space", ' '), CHOICE("comma", ','),
             CHOICE("semicolon", ';'), CHOICE("bar", '|')),
     HELP(READERS, INPUT, "CHARACTER", "the field separator; also tab, or space for any run of "
          "spaces")},
    {OPTION("skip", "skip", INTEGER, header_line), .bias = 1,
     RANGE(0, INT_MAX, "the number of lines above the column names"),
     HELP(READERS, INPUT, "N", "the number of lines above the column names")},
    {OPTION("decimal", "decimal", CHARACTER, decimal_mark), .characters = ".,",
     CHOICES("'.' or ','", CHOICE("point", '.'), CHOICE("comma", ',')),
     HELP(READERS, INPUT, ".|,", "the decimal mark")},
    {OPTION("dates", "dates", CHOICE, date_order),
     CHOICES("dmy or mdy", CHOICE("dmy", ODDSFIT_DAY_FIRST), CHOICE("mdy", ODDSFIT_MONTH_FIRST)),
     HELP(READERS, INPUT, "dmy|mdy", "whether the day or the month comes first in a date")},
    {OPTION("years_from", "years-from", INTEGER, years_from),
     RANGE(1000, 9900, "a year of four digits, such as 1950"),
     HELP(READERS, INPUT, "YEAR", "the earliest year that a two-digit year can denote")},
    {OPTION("catalog", "catalog", STRING, catalog),
     HELP(READERS, INPUT, "FILE", "the SAS catalog that holds the value labels")},
    {OPTION("codes", "codes", SWITCH, codes),
     HELP(READERS, INPUT, nullptr, "read the codes of a Stata, SPSS or SAS file, and not their "
          "value labels")},

    {OPTION("threads", "threads", INTEGER, threads),
     RANGE(1, 1024, "an integer from 1 to 1024"),
     HELP(READERS, RESOURCES, "N", "the number of threads (default: OMP_NUM_THREADS, or one for "
          "each core)")},
    {OPTION("memory", "memory", SIZE, memory), RANGE(1024, 0x1p63, "a size such as 200M or 4G"),
     HELP(FIT, RESOURCES, "SIZE", "the memory budget, such as 4G; larger data is stored on disk "
          "(default: the available memory)")},
    {OPTION("device", "device", CHOICE, device),
     CHOICES("cpu or cuda", CHOICE("cpu", ODDSFIT_CPU), CHOICE("cuda", ODDSFIT_CUDA)),
     HELP(FIT, RESOURCES, "cpu|cuda", "cuda is experimental, and needs a build with "
          "-DODDSFIT_CUDA=ON")},

    /* Options without a flag. */
    {OPTION("standard_errors", nullptr, SWITCH, standard_errors), .default_value = true,
     HELP(FIT, INFERENCE, nullptr, "compute standard errors, tests and confidence intervals")},
    {OPTION("plots", nullptr, SWITCH, plots),
     HELP(FIT, EFFECTS, nullptr, "compute the plots of the HTML report")},
    {OPTION("exact", nullptr, SWITCH, exact),
     HELP(FIT, SOLVER, nullptr, "converge to rounding error, however large the fit is")},
    {OPTION("accept_unconverged", nullptr, SWITCH, accept_unconverged),
     HELP(FIT, SOLVER, nullptr, "return the last iterate at the iteration limit")},
    {OPTION("spelling", nullptr, CHOICE, spelling),
     CHOICES("flags, keywords or fields", CHOICE("flags", ODDSFIT_SPELL_FLAGS),
             CHOICE("keywords", ODDSFIT_SPELL_KEYWORDS), CHOICE("fields", ODDSFIT_SPELL_FIELDS)),
     HELP(READERS | EXPORT | SHOW, "Messages", "NAME", "how messages cite options")},
};
// clang-format on

const int64_t OF_OPTION_COUNT = sizeof OF_OPTION_SPECS / sizeof *OF_OPTION_SPECS;

/* Tests the first byte inline, as a binding looks up several options in every call. */
static bool is_same_name(const char *candidate, const char *name)
{
    return candidate && candidate[0] == name[0] && strcmp(candidate, name) == 0;
}

const of_option_spec *of_find_option_spec(const char *name)
{
    for (const of_option_spec *spec = OF_OPTION_SPECS; spec < OF_OPTION_SPECS + OF_OPTION_COUNT;
         spec++)
        if (is_same_name(spec->option.keyword, name) || is_same_name(spec->option.flag, name))
            return spec;
    return nullptr;
}

const oddsfit_option *oddsfit_get_option(int64_t index)
{
    return index >= 0 && index < OF_OPTION_COUNT ? &OF_OPTION_SPECS[index].option : nullptr;
}

const oddsfit_option *oddsfit_find_option(const char *name)
{
    const of_option_spec *spec = name ? of_find_option_spec(name) : nullptr;
    return spec ? &spec->option : nullptr;
}
