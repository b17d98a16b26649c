"""Benchmarks of sandwich covariances, marginal effects, profile intervals and term tests.

Each time includes the fit. A baseline's error is its distance from oddsfit's result.
"""

import shutil
import subprocess
from functools import partial

import numpy as np
import statsmodels.api as sm

import oddsfit
from binding import fit
from data import simulate_dense
from harness import format_row, measure_best_times

COVARIANCE_HC0 = 2  # ODDSFIT_COV_HC0
INTERVAL_PROFILE = 2  # ODDSFIT_CI_PROFILE
# Prints two lines: the seconds and the endpoints of confint, and the seconds and tests of drop1.
R_SCRIPT = r"""
data <- as.data.frame(matrix(readBin(commandArgs(TRUE)[1], "double", 21e5), ncol = 21))
measure_seconds <- function(expression) system.time(expression)[[3]]
fit_seconds <- measure_seconds(model <- glm(V21 ~ ., binomial, data))
options(digits = 15)
cat(fit_seconds + measure_seconds(intervals <- suppressMessages(confint(model))), intervals, "\n")
cat(fit_seconds + measure_seconds(tests <- drop1(model, test = "LRT")), tests$LRT[-1], "\n")
"""


def compare_sandwich_covariances():
    x, y = simulate_dense(1_000_000, 49)
    design, clusters = sm.add_constant(x), np.random.default_rng(0).integers(0, 100_000, len(y))
    for title, options, baseline_options in [
        ("HC0 standard errors", {"covariance": COVARIANCE_HC0}, {"cov_type": "HC0"}),
        (
            "100k clusters",
            {"clusters": clusters},
            {"cov_type": "cluster", "cov_kwds": {"groups": clusters, "use_correction": False}},
        ),
    ]:

        def fit_statsmodels(options=baseline_options):
            return sm.Logit(y, design).fit(disp=False, **options).bse

        result = fit(x, y, **options)
        correction = result.n_clusters / (result.n_clusters - 1) if result.n_clusters else 1
        error = np.abs(fit_statsmodels() * np.sqrt(correction) / result.std_error - 1).max()
        model_based_seconds, seconds, baseline_seconds = measure_best_times(
            partial(fit, x, y), partial(fit, x, y, **options), fit_statsmodels, round_count=3
        )
        print(f"{title}: {seconds:.3f} s; model-based standard errors: {model_based_seconds:.3f} s")
        yield format_row(
            f"1M x 50, {title}", "10x", seconds, 0, "statsmodels", baseline_seconds, error
        )


def compare_marginal_effects():
    """statsmodels allocates rows x 50 x 50 complex numbers, so the comparison uses 100k rows."""
    x, y = simulate_dense(1_000_000, 49)
    columns = {f"x{j}": x[:, j].copy() for j in range(49)} | {"y": y}

    def compute_margins():
        return oddsfit.fit("y ~ .", columns, margins=True).margins

    fit_seconds, seconds = measure_best_times(
        lambda: oddsfit.fit("y ~ .", columns), compute_margins
    )
    print(f"margins on 1M rows: {seconds:.3f} s; the fit without margins: {fit_seconds:.3f} s")
    columns = {name: values[:100_000] for name, values in columns.items()}
    design, y = sm.add_constant(x[:100_000]), y[:100_000]

    def compute_baseline_margins():
        return sm.Logit(y, design).fit(disp=False).get_margeff()

    estimates = [margin["estimate"] for margin in compute_margins()]
    baseline = compute_baseline_margins()
    error = np.abs((estimates - baseline.margeff) / baseline.margeff_se).max()
    seconds, baseline_seconds = measure_best_times(
        compute_margins, compute_baseline_margins, round_count=2
    )
    return format_row(
        "100k x 50, margins", "10x", seconds, 0, "statsmodels", baseline_seconds, error
    )


def compare_likelihood_ratios(directory):
    x, y = simulate_dense(100_000, 20)
    np.c_[x, y].T.tofile(directory / "data")
    command = ["Rscript", "-e", R_SCRIPT, directory / "data"]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    confint, drop1 = (np.array(line.split(), float) for line in output.splitlines())
    result = fit(x, y, interval=INTERVAL_PROFILE, term_tests=True)
    profile_seconds, test_seconds = measure_best_times(
        partial(fit, x, y, interval=INTERVAL_PROFILE), partial(fit, x, y, term_tests=True)
    )
    differences = confint[1:].reshape(2, -1) - [result.ci_low, result.ci_high]
    error = np.abs(differences / result.std_error).max()
    yield format_row(
        "100k x 20, profile intervals", "30x", profile_seconds, 0, "R confint", confint[0], error
    )
    error = np.abs(drop1[1:] - result.term_tests[:, 1]).max()
    yield format_row("100k x 20, term tests", "30x", test_seconds, 0, "R drop1", drop1[0], error)


def benchmark_inference(directory):
    yield from compare_sandwich_covariances()
    yield compare_marginal_effects()
    if shutil.which("Rscript"):
        yield from compare_likelihood_ratios(directory)
    else:
        print("  confint and drop1 are skipped, because Rscript is not on the PATH")
