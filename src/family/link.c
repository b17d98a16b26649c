#include "family/link.h"

#include <math.h>
#include <string.h>

static double compute_logit(double events, double non_events)
{
    return log(events) - log(non_events);
}

/* Newton's method on log Phi, which is concave, so the iterates rise monotonically to the root. */
static double compute_probit(double events, double non_events)
{
    constexpr int MAX_ITERATIONS = 50;
    if (events == non_events) return 0;
    const double log_tail = log(fmin(events, non_events)) - log(events + non_events);
    double eta = isnan(events + non_events) ? NAN : -sqrt(-2 * log_tail);
    for (int iteration = 0; iteration < MAX_ITERATIONS && isfinite(eta); iteration++) {
        const of_link_values values = of_evaluate_link(of_get_link(OF_LINK_PROBIT), eta);
        const double step = (log_tail - values.log_probability) / values.event_hazard;
        eta += step;
        if (fabs(step) < 1e-9) break; // convergence is quadratic
    }
    return events > non_events ? -eta : eta;
}

static double compute_cloglog(double events, double non_events)
{
    return log(log1p(events / non_events));
}

static const char *const LOGIT_STEPS[] = {"1 / (1 + exp(-$a))", nullptr};

/* SQLite and DuckDB have no erfc. On [0, 37], the ratio of these two polynomials is within 9e-16 of
 * exp(x^2 / 2) Phi(-x). */
static const char PROBIT_NUMERATOR[] =
    "0.5 + $b * (0.7816531759299751 + $b * (0.6039566357034589 + $b * (0.2964669389672088 + $b * "
    "(0.10092640092758505 + $b * (0.024616299899312282 + $b * (0.004302233926651363 + $b * "
    "(0.0005215004691899118 + $b * (4.010750580369893e-05 + $b * 1.514384799612668e-06))))))))";
static const char PROBIT_DENOMINATOR[] =
    "1 + $b * (2.3611909126628112 + $b * (2.5918710457288463 + $b * (1.7463138328456569 + $b * "
    "(0.8022600493392096 + $b * (0.26356799398823766 + $b * (0.06300352944974787 + $b * "
    "(0.010884635805619077 + $b * (0.0013110038211817622 + $b * (0.00010053460807126037 + $b * "
    "3.7959997573861268e-06)))))))))";
static const char *const PROBIT_STEPS[] = {"abs($a)",
                                           PROBIT_NUMERATOR,
                                           PROBIT_DENOMINATOR,
                                           "exp(-$b * $b / 2) * $c / $d",
                                           "if($a < 0, $e, 1 - $e)",
                                           nullptr};

/* 1 - exp(-t) cancels for small t, and SQL has no expm1, so a Taylor series replaces it there. */
static const char CLOGLOG_SERIES[] =
    "if($b < 1e-17, $b, $b * (1 - $b / 2 * (1 - $b / 3 * (1 - $b / 4 * (1 - $b / 5 * (1 - $b / 6 "
    "* (1 - $b / 7 * (1 - $b / 8))))))))";
static const char *const CLOGLOG_STEPS[] = {"exp($a)", CLOGLOG_SERIES,
                                            "if($b < 0.03, $c, 1 - exp(-$b))", nullptr};

static const of_link LINKS[] = {
    {.name = "logit",
     .title = "Logistic",
     .scale_name = "log odds",
     .id = OF_LINK_LOGIT,
     .capabilities = OF_FIRTH | OF_ODDS_RATIOS | OF_EVENT_RATE | OF_ROW_OFFSETS | OF_CUDA_KERNELS |
                     OF_CANONICAL_LINK,
     .max_curvature_rate = 1,
     .compute_eta = compute_logit,
     .inverse_steps = LOGIT_STEPS,
     .min_eta = -708,
     .max_eta = 708},
    {.name = "probit",
     .title = "Probit",
     .scale_name = "linear predictor",
     .id = OF_LINK_PROBIT,
     .capabilities = OF_ROW_OFFSETS,
     .max_curvature_rate = 39, // the rate is about |eta|, and the density underflows at 37.6
     .compute_eta = compute_probit,
     .inverse_steps = PROBIT_STEPS,
     .min_eta = -37,
     .max_eta = 37},
    {.name = "cloglog",
     .title = "Complementary log-log",
     .scale_name = "linear predictor",
     .id = OF_LINK_CLOGLOG,
     .capabilities = OF_ROW_OFFSETS,
     .max_curvature_rate = 708, // the rate is about t = exp(eta), and exp(-t) underflows at 707
     .compute_eta = compute_cloglog,
     .inverse_steps = CLOGLOG_STEPS,
     .min_eta = -700,
     .max_eta = 4}};

const of_link *of_get_link(int index)
{
    return index >= 0 && (size_t)index < sizeof LINKS / sizeof *LINKS ? &LINKS[index] : nullptr;
}

const of_link *of_find_link(const char *name)
{
    for (int index = 0; of_get_link(index); index++)
        if (strcmp(LINKS[index].name, name) == 0) return &LINKS[index];
    return nullptr;
}

of_link_values of_evaluate_link(const of_link *link, double eta)
{
    of_link_values values;
    of_evaluate_link_array(link, &eta, 1, &values);
    return values;
}

void of_evaluate_link_array(const of_link *link, const double *eta, int64_t count,
                            of_link_values *values)
{
    of_get_supported_kernels(0)->evaluate_link(link->id, eta, count, values);
}
