"""Measures the growth in time with 10 times the rows, columns, levels, clusters or classes."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse

import oddsfit
from data import draw_classes, draw_outcomes, simulate_dense
from harness import format_seconds, measure_best_times


def simulate_table(rows, columns=10, levels=0, clusters=0, classes=0):
    """Each parameter is a count, and its name is printed in the summary table."""
    rng = np.random.default_rng(5)
    x, y = simulate_dense(rows, columns, seed=5)
    data = {f"x{j}": x[:, j].copy() for j in range(columns)}
    if classes:
        y = draw_classes(x @ rng.standard_normal((columns, classes)), rng)
    if levels:
        data = {"f": np.char.add("level", rng.integers(levels, size=rows).astype(str))} | data
        data["f"] = data["f"].astype(object)
    if clusters:
        data["c"] = rng.integers(clusters, size=rows)
    return data | {"y": y}


def create_formula_fit(shape, **options):
    return partial(oddsfit.fit, "y ~ .", simulate_table(**shape), **options)


def create_dense_fit(shape, **options):
    data = simulate_table(**shape)
    y = data.pop("y").astype(int)
    return partial(oddsfit.LogisticRegression(**options).fit, np.column_stack([*data.values()]), y)


def create_sparse_fit(shape, **options):
    """Each row has 40 entries, in columns with a log-uniform distribution."""
    rng = np.random.default_rng(5)
    row_count, column_count = shape["rows"], shape["columns"]
    entry_count = 40 * row_count
    indices = np.arange(row_count).repeat(40), (column_count ** rng.random(entry_count)).astype(int)
    x = sparse.csr_matrix((np.full(entry_count, 40**-0.5), indices), (row_count, column_count))
    y = draw_outcomes(x @ rng.standard_normal(column_count), rng)
    return partial(oddsfit.LogisticRegression(**options).fit, x, y)


def create_method_call(shape, method):
    data = simulate_table(**shape)
    return partial(getattr(oddsfit.fit("y ~ .", data), method), data)


# For each dimension that grows: the title, the growth of the operation count, the function that
# creates the job, its shape and its options.
JOBS = {
    "rows": [
        ("a fit with standard errors", 10, create_formula_fit, {"rows": 300_000}, {}),
        ("with a factor", 10, create_formula_fit, {"rows": 200_000, "levels": 20}, {}),
        ("HC3 standard errors", 10, create_formula_fit, {"rows": 200_000}, {"cov": "HC3"}),
        ("Firth", 10, create_formula_fit, {"rows": 20_000}, {"firth": True}),
        ("profile intervals", 10, create_formula_fit, {"rows": 100_000}, {"ci": "profile"}),
        (
            "marginal effects",
            10,
            create_formula_fit,
            {"rows": 100_000, "levels": 5},
            {"margins": True},
        ),
        ("diagnostics", 10, create_formula_fit, {"rows": 100_000}, {"diagnostics": True}),
        ("50 bootstrap resamples", 10, create_formula_fit, {"rows": 20_000}, {"bootstrap": 50}),
        ("lasso, 5 folds", 10, create_formula_fit, {"rows": 30_000}, {"l1_ratio": 1, "cv": 5}),
        ("predict", 10, create_method_call, {"rows": 200_000, "levels": 20}, {"method": "predict"}),
        ("evaluate", 10, create_method_call, {"rows": 200_000}, {"method": "evaluate"}),
        ("sparse ridge", 10, create_sparse_fit, {"rows": 30_000, "columns": 20_000}, {}),
    ],
    "columns": [
        ("sparse ridge", 1, create_sparse_fit, {"rows": 100_000, "columns": 50_000}, {}),
        (
            "sparse lasso",
            1,
            create_sparse_fit,
            {"rows": 100_000, "columns": 50_000},
            {"l1_ratio": 1},
        ),
        (
            "a fit with standard errors",
            100,
            create_formula_fit,
            {"rows": 50_000, "columns": 50},
            {},
        ),
        ("ridge", 10, create_dense_fit, {"rows": 20_000, "columns": 300}, {}),
    ],
    "levels": [
        (
            "a fit with standard errors",
            1,
            create_formula_fit,
            {"rows": 500_000, "levels": 300},
            {},
        ),
        ("ridge", 1, create_formula_fit, {"rows": 500_000, "levels": 2000}, {"lambda_": 1e-5}),
        (
            "marginal effects",
            10,
            create_formula_fit,
            {"rows": 100_000, "levels": 30},
            {"margins": True},
        ),
    ],
    "clusters": [
        (
            "clustered standard errors",
            1,
            create_formula_fit,
            {"rows": 2_000_000, "clusters": 50_000},
            {"cluster": "c"},
        ),
    ],
    "classes": [
        (
            "a fit with standard errors",
            100,
            create_formula_fit,
            {"rows": 50_000, "classes": 5},
            {"multinomial": True},
        ),
        ("ridge", 10, create_dense_fit, {"rows": 30_000, "columns": 30, "classes": 30}, {}),
        ("no penalty", 100, create_dense_fit, {"rows": 50_000, "classes": 5}, {"C": np.inf}),
        (
            "lasso",
            10,
            create_dense_fit,
            {"rows": 30_000, "columns": 30, "classes": 5},
            {"l1_ratio": 1, "C": 0.1},
        ),
    ],
}


def benchmark_growth(_directory):
    print("\n| benchmark | size | time | time at 10 times the size | growth | expected growth |")
    print("| --- " * 6 + "|")
    for dimension, jobs in JOBS.items():
        for title, expected_growth, create_job, shape, options in jobs:
            size = shape[dimension]
            runs = [create_job(shape | {dimension: size * factor}, **options) for factor in (1, 10)]
            with warnings.catch_warnings(action="ignore"):
                small_seconds, large_seconds = measure_best_times(*runs, round_count=2)
            print(
                f"| {title} | {size:,} {dimension} | {format_seconds(small_seconds)} "
                f"| {format_seconds(large_seconds)} | {large_seconds / small_seconds:.1f} "
                f"| {expected_growth} |",
                flush=True,
            )
    return []
