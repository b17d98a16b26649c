"""Benchmarks over sizes, element types, signal strengths and factors. `c` is scikit-learn's C."""

import os
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import oddsfit
from arrays import create_c_api_run, create_estimator_run
from baselines import (
    TIGHT_TOLERANCE,
    UNLIMITED_ITERATIONS,
    IntelLogisticRegression,
    create_glum_model,
    get_estimate,
    list_array_baselines,
)
from data import draw_classes, draw_outcomes, simulate_dense, simulate_sparse_model
from harness import PENALISED_TOLERANCE, ReferenceFit, Runner, ToleranceRunner, compare_solvers
from optimum import Lasso, Multinomial, Ridge, add_intercept
from penalised import create_oddsfit_run, get_coefficients

TARGET = "2x"
REFERENCE_ITERATIONS = 8  # glum's fit after this many iterations is the reference for factors


def compare_unpenalised(title, x, y):
    return compare_solvers(
        title,
        TARGET,
        create_estimator_run(x, y.astype(int)),
        list_array_baselines(x, y),
        ReferenceFit.fit_newton(x, y).measure_error,
    )


def compare_ridge(title, x, y, c=1):
    problem = Ridge(add_intercept(x), y, 1 / c, has_intercept=True)
    return compare_solvers(
        f"{title}, C={c:g}",
        TARGET,
        create_estimator_run(x, y.astype(int), c),
        list_array_baselines(x, y, c, PENALISED_TOLERANCE),
        problem.create_error_function(problem.find_optimum()),
    )


def compare_lasso(title, x, y, c):
    problem = Lasso(add_intercept(x), y, 1 / c, has_intercept=True)
    options = {"C": c, "l1_ratio": 1}

    def fit_saga(tol):
        model = LogisticRegression(solver="saga", tol=tol, max_iter=UNLIMITED_ITERATIONS, **options)
        return get_estimate(model.fit(x, y))

    def fit_glum(iterations):
        model = create_glum_model(iterations, alpha=1 / (c * len(y))).set_params(l1_ratio=1)
        return get_estimate(model.fit(x, y))

    return compare_solvers(
        f"{title}, L1, C={c:g}",
        TARGET,
        lambda _: get_estimate(oddsfit.LogisticRegression(**options).fit(x, y)),
        [
            Runner("glum", fit_glum, tolerance=PENALISED_TOLERANCE),
            ToleranceRunner("scikit-learn saga", fit_saga),
        ],
        problem.create_error_function(problem.find_optimum()),
    )


def compare_multinomial(title, row_count, column_count, class_count):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((row_count, column_count))
    y = draw_classes(x @ rng.standard_normal((column_count, class_count)), rng)
    problem = Multinomial(add_intercept(x), y, 1, has_intercept=True)

    def create_baseline(name, estimator_class, solver):
        def fit_model(iterations):
            model = estimator_class(solver=solver, tol=TIGHT_TOLERANCE, max_iter=iterations)
            return get_coefficients(model.fit(x, y))

        return Runner(name, fit_model, tolerance=PENALISED_TOLERANCE)

    return compare_solvers(
        f"{title}, {class_count} classes, C=1",
        TARGET,
        create_oddsfit_run(x, y),
        [
            create_baseline("scikit-learn-intelex", IntelLogisticRegression, "lbfgs"),
            create_baseline("scikit-learn lbfgs", LogisticRegression, "lbfgs"),
            create_baseline("scikit-learn newton-cg", LogisticRegression, "newton-cg"),
        ],
        problem.create_error_function(problem.find_optimum()),
    )


def benchmark_sizes(_directory):
    for title, *shape in [
        ("100 x 3", 100, 3),
        ("3,000 x 30", 3000, 30),
        ("10M x 1", 10_000_000, 1),
        ("3M x 3", 3_000_000, 3),
        ("300k x 30", 300_000, 30),
        ("30k x 300", 30_000, 300),
    ]:
        yield compare_unpenalised(title, *simulate_dense(*shape, seed=1))
    yield compare_ridge("15k x 3,000", *simulate_dense(15_000, 3000, seed=1))
    yield compare_ridge("1,200 x 1,000", *simulate_dense(1200, 1000, seed=1))


def benchmark_c_api(_directory):
    for title, *shape in [
        ("100 x 3", 100, 3),
        ("10M x 1", 10_000_000, 1),
        ("30k x 300", 30_000, 300),
    ]:
        x, y = simulate_dense(*shape, seed=1)
        yield compare_solvers(
            f"{title}; C",
            TARGET,
            create_c_api_run(x, y),
            list_array_baselines(x, y),
            ReferenceFit.fit_newton(x, y).measure_error,
        )


def benchmark_types(_directory):
    x, y = simulate_dense(600_000, 30, seed=2)
    yield compare_unpenalised("600k x 30, float32", x.astype(np.float32), y)
    yield compare_unpenalised("600k x 30, int64", np.rint(4 * x).astype(np.int64), y)
    yield compare_unpenalised("600k x 30, boolean", x > 0, y)
    yield compare_unpenalised(
        "600k x 30, every other row and column", x.repeat(2, 0).repeat(2, 1)[::2, ::2], y
    )
    with threadpool_limits(1):
        yield compare_unpenalised("600k x 30, one thread each", x, y)
    with patch.dict(os.environ, ODDSFIT_KERNELS="avx2"):
        yield compare_unpenalised("600k x 30, oddsfit restricted to AVX2", x, y)


def benchmark_signals(_directory):
    rng = np.random.default_rng(3)
    x = rng.standard_normal((600_000, 30))
    eta = x @ rng.standard_normal(30)
    yield compare_unpenalised("600k x 30, 0.1% events", x, draw_outcomes(eta, rng, mean=-8))
    yield compare_unpenalised("600k x 30, nearly separated", x, draw_outcomes(eta, rng, std=100))
    x, y = simulate_sparse_model(30_000, 300, 20, seed=3)
    for c in (1e-4, 1e4):
        yield compare_ridge("30k x 300", x, y, c)
    for c in (1e-2, 1e2):
        yield compare_lasso("30k x 300", x, y, c)
    yield compare_multinomial("300k x 30", 300_000, 30, 3)
    yield compare_multinomial("50k x 30", 50_000, 30, 100)


def simulate_factors(row_count, level_counts, covariate_names=("x",)):
    """Returns a data frame with the factors f0, f1, ... and the covariates, and the outcomes."""
    rng = np.random.default_rng(4)
    codes = [rng.integers(level_count, size=row_count) for level_count in level_counts]
    x = pd.DataFrame({f"f{j}": pd.Categorical(column) for j, column in enumerate(codes)})
    for name in covariate_names:
        x[name] = rng.standard_normal(row_count)
    eta = x[list(covariate_names)].to_numpy().sum(1)
    eta = eta + sum(rng.standard_normal(column.max() + 1)[column] for column in codes)
    return x, draw_outcomes(eta, rng, std=0.7)


def build_crossed_design(x):
    """Returns the columns of `f0 * f1 + x` as a sparse matrix, in oddsfit's order."""
    first, second = (x[name].cat.codes.to_numpy(np.int64) for name in ("f0", "f1"))
    main_effects = [
        sparse.eye(codes.max() + 1, format="csr")[codes, 1:] for codes in (first, second)
    ]
    rows = np.flatnonzero((first > 0) & (second > 0))
    columns = (second[rows] - 1) * first.max() + first[rows] - 1
    shape = len(x), first.max() * second.max()
    interaction = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape)
    return sparse.hstack([*main_effects, x[["x"]].to_numpy(), interaction], format="csc")


def compare_formula_fits(title, formula, x, y, build_design=None):
    """Both sides compute all standard errors. glum fits `x`, or else `build_design(x)`."""
    data = x.assign(y=y)

    def fit_oddsfit(_):
        result = oddsfit.fit(formula, data)
        return ReferenceFit(result.coefficients, result.std_errors)

    def fit_glum(iterations):
        design = build_design(x) if build_design else x
        model = create_glum_model(iterations, drop_first=not build_design).fit(design, y)
        std_errors = model.std_errors(design, y, robust=False, dispersion=1)
        return ReferenceFit(get_estimate(model), std_errors)

    reference_fit = fit_glum(REFERENCE_ITERATIONS)
    return compare_solvers(
        title,
        TARGET,
        fit_oddsfit,
        [Runner("glum", fit_glum)],
        lambda result: reference_fit.measure_error(result.estimate),
    )


def benchmark_factors(_directory):
    for title, formula, row_count, level_counts, build_design in [
        ("300k rows, 30 factors of 8 levels", "y ~ .", 300_000, [8] * 30, None),
        ("500k rows, a factor of 5,000 levels", "y ~ .", 500_000, [5000], None),
        (
            "300k rows, 20 by 30 levels crossed",
            "y ~ f0 * f1 + x",
            300_000,
            [20, 30],
            build_crossed_design,
        ),
    ]:
        x, y = simulate_factors(row_count, level_counts)
        yield compare_formula_fits(title, formula, x, y, build_design)


def compare_factor_positions(title, row_count, level_count):
    covariates = [f"x{j}" for j in range(10)]
    x, y = simulate_factors(row_count, [level_count], covariates)
    for position, index in [("first", 0), ("in the middle", 5), ("last", 10)]:
        terms = [*covariates[:index], "f0", *covariates[index:]]
        formula = f"y ~ {' + '.join(terms)}"
        yield compare_formula_fits(f"{title}, factor {position}", formula, x[terms], y)


def benchmark_factor_positions(_directory):
    """The time should not depend on the position of a large factor in the formula."""
    return compare_factor_positions("500k x 10 and 5,000 levels", 500_000, 5000)
