"""Penalised fits on the large-problem code path, against an independent solver.

Columns of zeros or repeated rows make each problem large for oddsfit, but not for the reference.
"""

import itertools

import numpy as np
import pytest
from scipy import sparse

import oddsfit
from barrier_solver import PenalisedProblem, compute_objective, find_min_objective
from conftest import CASE_MULTIPLIER, simulate_classes

ROW_COUNT = 2000
# Rows times columns exceed 4 million. Over 10,000 coefficients, no Hessian is formed.
WIDTHS = {"dense": 2001, "sparse": 2001, "wide_sparse": 12_000, "tall": 41}
TALL_COPY_COUNT = 50
TOLERANCE = 1e-6  # relative; see "Convergence tolerances" in docs/solver.md


def add_scaled_columns(rng, count=8):
    signals = rng.normal(size=(ROW_COUNT, count))
    return (signals + rng.uniform(-3, 3, count)) * 10 ** rng.uniform(-3, 6, count), signals


def add_timestamps(rng):
    """Three events within minutes or seconds of each other, during a year."""
    delays = rng.exponential(size=(ROW_COUNT, 2))
    start = 1.7e9 + rng.uniform(0, 3e7, size=(ROW_COUNT, 1))
    times = np.column_stack([start, start + rng.choice([3, 600]) * delays.cumsum(axis=1)])
    return times * rng.choice([1, 1000]), delays - 1


def add_collinear_columns(rng):
    """Pairs that differ by 0.1% to 10%, where the differences determine the response."""
    common, differences = rng.normal(size=(2, ROW_COUNT, 4))
    pairs = np.column_stack([common, common + differences * 10 ** rng.uniform(-3, -1, 4)])
    return pairs * 10 ** rng.uniform(0, 3), differences


def add_rare_columns(rng):
    columns = np.zeros((ROW_COUNT, 10))
    for column in columns.T:
        rows = rng.choice(ROW_COUNT, rng.integers(1, 6), replace=False)
        column[rows] = 10 ** rng.uniform(0, 3)
    return columns, 3.0 * (columns > 0)


STRUCTURES = {
    "scaled": add_scaled_columns,
    "timestamps": add_timestamps,
    "collinear": add_collinear_columns,
    "rare": add_rare_columns,
}
PENALTIES = {"ridge": 0, "lasso": 1, "elastic_net": 0.5, "bounded": 0, "partly_penalised": 0}
CASES = list(itertools.product(STRUCTURES, PENALTIES, WIDTHS))


def make_problem(rng, structure, penalty):
    """Returns the problem, and its lambda and penalty factors."""
    columns, signals = STRUCTURES[structure](rng)
    counts = rng.poisson(0.6, size=(ROW_COUNT, 30))
    class_count = rng.choice([2, 2, 3])
    scores = signals @ rng.normal(size=(signals.shape[1], class_count))
    y = simulate_classes(rng, scores + counts @ rng.normal(scale=0.2, size=(30, class_count)))
    x = np.column_stack([columns, counts])
    weights = rng.lognormal(size=ROW_COUNT) if rng.random() < 0.5 else np.ones(ROW_COUNT)
    factors, lower = np.ones(x.shape[1]), np.full(x.shape[1], -np.inf)
    if penalty == "bounded":
        lower[-20:] = 0
    if penalty == "partly_penalised":
        factors[-3:] = 0
        factors[:2] = structure == "rare"  # a rare column without a penalty would separate
    strength, l1_ratio = 10 ** rng.uniform(-2, 1), PENALTIES[penalty]
    lasso, ridge = strength * l1_ratio * factors, strength * (1 - l1_ratio) * factors
    # Beyond this condition number, only centred columns have a Gram matrix in float64.
    needs_centring = np.linalg.cond(x / np.linalg.norm(x, axis=0)) > 1e8
    fit_intercept = bool(rng.random() < 0.8 or needs_centring)
    problem = PenalisedProblem(x, y, weights, lasso, ridge, lower, fit_intercept)
    return problem, strength / weights.sum(), factors


@pytest.mark.parametrize("repeat", range(CASE_MULTIPLIER))
@pytest.mark.parametrize(("structure", "penalty", "layout"), CASES)
def test_large_fit_reaches_the_minimum(structure, penalty, layout, repeat):
    rng = np.random.default_rng([CASES.index((structure, penalty, layout)), repeat])
    problem, lambda_, factors = make_problem(rng, structure, penalty)
    column_count = problem.x.shape[1]
    padding = WIDTHS[layout] - column_count
    matrix = sparse.hstack(
        [sparse.csr_array(problem.x), sparse.csr_array((ROW_COUNT, padding))], format="csr"
    )
    rows = rng.permutation(ROW_COUNT * (TALL_COPY_COUNT if layout == "tall" else 1)) % ROW_COUNT
    result = oddsfit.path(
        matrix[rows] if "sparse" in layout else matrix.toarray()[rows],
        problem.y[rows],
        l1_ratio=PENALTIES[penalty],
        lambdas=[lambda_],
        standardize=False,
        fit_intercept=problem.fit_intercept,
        sample_weight=problem.weights[rows],
        penalty_factors=np.pad(factors, (0, padding), constant_values=1),
        lower=np.pad(problem.lower, (0, padding), constant_values=-np.inf),
    )
    slopes = np.atleast_2d(result.coef[0])[:, :column_count].T
    actual = compute_objective(problem, problem.x @ slopes + result.intercept[0], slopes)
    assert actual == pytest.approx(find_min_objective(problem), rel=TOLERANCE)
