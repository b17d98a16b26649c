"""Benchmarks on dense arrays, through the C API and through the estimator."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import log_expit
from sklearn.linear_model import LogisticRegression

import oddsfit
from baselines import get_estimate, list_array_baselines
from binding import fit
from data import simulate_dense, simulate_text
from harness import (
    PENALISED_TOLERANCE,
    ReferenceFit,
    compare_solvers,
    format_row,
    measure_best_times,
)

# The title, the target speed-up, and the arguments of simulate_dense.
SHAPES = [
    ("1M x 100, independent", "5x", (1_000_000, 100)),
    ("1M x 100, correlated, raw units", "25x", (1_000_000, 100, True, True)),
    ("4M x 16", "25x", (4_000_000, 16)),
    ("131k x 1,000, correlated", "4x", (131_072, 1000, True)),
]


def create_estimator_run(x, y, c=np.inf):
    return lambda _=None: get_estimate(oddsfit.LogisticRegression(C=c).fit(x, y))


def create_c_api_run(x, y):
    return lambda _: fit(x, y, standard_errors=False).estimate


def compare_layouts(title, target, x, y, baselines, measure_error):
    """Reruns the calibrated `baselines` within a factor of 2 of the fastest, in each layout."""
    best_seconds = min(runner.seconds for runner in baselines if runner.is_exact)
    candidates = {
        runner.name: runner
        for runner in baselines
        if runner.is_exact and runner.seconds < 2 * best_seconds
    }
    classes = y.astype(int)
    for layout, convert in [
        ("row-major", np.asarray),
        ("column-major", np.asfortranarray),
        ("pandas", pd.DataFrame),
    ]:
        values = convert(x)
        runners = [
            replace(candidates[runner.name], run=runner.run, seconds=best_seconds)
            for runner in list_array_baselines(values, y)
            if runner.name in candidates
        ]
        for runner in runners:
            runner.inexact_iterations = runner.iterations  # prevents a second bisection
            runner.seconds, runner.error = runner.measure_run(runner.iterations, measure_error)
        run = create_estimator_run(values, classes)
        yield compare_solvers(f"{title}; estimator, {layout}", target, run, runners, measure_error)
    float64_seconds, float32_seconds = measure_best_times(
        create_estimator_run(x, classes), create_estimator_run(x.astype(np.float32), classes)
    )
    print(f"\n{title}; estimator: float64 {float64_seconds:.3f} s, float32 {float32_seconds:.3f} s")


def benchmark_unpenalised(_directory):
    for title, target, shape in SHAPES:
        x, y = simulate_dense(*shape)
        measure_error = ReferenceFit.fit_newton(x, y).measure_error
        baselines = list_array_baselines(x, y)
        run = create_c_api_run(x, y)
        yield compare_solvers(f"{title}; C", target, run, baselines, measure_error)
        yield from compare_layouts(title, target, x, y, baselines, measure_error)


def create_ridge_error_function(x, y):
    """The error is relative to the optimum at C = 1, from scikit-learn's Newton solver."""

    def compute_objective(estimate):
        return (
            estimate[1:] @ estimate[1:] / 2
            - log_expit((2 * y - 1) * (estimate[0] + x @ estimate[1:])).sum()
        )

    reference_model = LogisticRegression(solver="newton-cholesky", tol=1e-9).fit(x, y)
    min_objective = compute_objective(get_estimate(reference_model))
    return lambda estimate: abs(compute_objective(estimate) / min_objective - 1)


def benchmark_ridge(_directory):
    for title, target, shape in SHAPES:
        x, y = simulate_dense(*shape)
        yield compare_solvers(
            f"{title}; estimator, C=1",
            target,
            create_estimator_run(x, y.astype(int), 1),
            list_array_baselines(x, y, 1, PENALISED_TOLERANCE),
            create_ridge_error_function(x, y),
        )


def compare_calls(title, target, run, baseline_name, run_baseline, measure_error, call_count):
    """Compares two functions without arguments, whatever the baseline's error."""
    seconds, baseline_seconds = measure_best_times(run, run_baseline, call_count=call_count)
    error, baseline_error = measure_error(run()), measure_error(run_baseline())
    return format_row(
        title, target, seconds, error, baseline_name, baseline_seconds, baseline_error
    )


def compare_small_fits():
    x, y = simulate_dense(500, 10)
    classes, design = y.astype(int), sm.add_constant(x)
    reference_fit = ReferenceFit.fit_newton(x, y)

    def fit_with_std_errors():
        result = oddsfit.LogisticRegression(C=np.inf, inference=True).fit(x, classes).result_
        return result.coefficients, result.std_errors

    def fit_statsmodels():
        result = sm.Logit(y, design).fit(disp=0)
        return result.params, result.bse

    yield compare_calls(
        "500 x 10",
        "5x",
        create_estimator_run(x, classes, 1),
        "scikit-learn",
        lambda: get_estimate(LogisticRegression().fit(x, classes)),
        create_ridge_error_function(x, y),
        call_count=200,
    )
    yield compare_calls(
        "500 x 10, with standard errors",
        "5x",
        fit_with_std_errors,
        "statsmodels",
        fit_statsmodels,
        lambda result: reference_fit.measure_error(result[0]),
        call_count=200,
    )


def compare_predictions():
    x, y = simulate_dense(1_000_000, 50)
    documents = simulate_text(20_000)[0]
    dense_model = oddsfit.LogisticRegression().fit(x, y)
    text_model = oddsfit.LogisticRegression(C=0.01).fit(documents, np.arange(20_000) % 20)
    for title, target, model, new_x, call_count in [
        ("1M x 50", "2x", dense_model, x, 1),
        ("one row", "5x", dense_model, x[:1], 2000),
        ("20 classes, sparse 20k x 50k", "2x", text_model, documents, 3),
        ("20 classes, one sparse row", "2x", text_model, documents[:1], 500),
    ]:
        baseline = LogisticRegression()
        baseline.classes_, baseline.intercept_ = model.classes_, model.intercept_
        baseline.coef_ = np.asfortranarray(model.coef_)  # the layout after scikit-learn's fit
        expected = baseline.predict_proba(new_x)
        yield compare_calls(
            f"predict_proba, {title}",
            target,
            partial(model.predict_proba, new_x),
            "scikit-learn",
            partial(baseline.predict_proba, new_x),
            lambda actual, expected=expected: np.max(np.abs(actual - expected)),
            call_count,
        )


def benchmark_small_calls(_directory):
    """The baselines run at their defaults."""
    return [*compare_small_fits(), *compare_predictions()]
