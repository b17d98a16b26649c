"""Compares the detection of separation with linear programmes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from binding import fit
from conftest import CASE_MULTIPLIER, simulate_outcomes

COV_MODEL = 1  # ODDSFIT_COV_MODEL, which allows fractional weights


def make_small_design(rng):
    """Mixes the kinds of column that give ties, empty cells and rare levels."""
    n, p = rng.integers(3, 40), rng.integers(1, 7)
    column_generators = [
        lambda: rng.standard_normal(n).round(2),
        lambda: rng.integers(-2, 3, n),
        lambda: rng.random(n) < 0.5,
        lambda: rng.random(n) < 0.12,
    ]
    x = np.column_stack([column_generators[rng.integers(4)]() for _ in range(p)]).astype(float)
    y = simulate_outcomes(rng, x @ rng.standard_normal(p) * rng.choice([0.3, 1, 3, 10]))
    y[:2] = [0, 1] if y.min() == y.max() else y[:2]
    return x, y


def assert_matches_limit_fit(result, design, y, is_predicted, states, weights=None, offset=None):
    assert result.states == states
    assert result.separated == is_predicted.any()
    weights = np.ones(len(y)) if weights is None else weights
    assert result.n_predicted == pytest.approx(weights[is_predicted].sum())
    is_active = ~is_predicted
    independent = reference.find_independent_columns(design[is_active])
    if independent:
        shift = 0.0 if offset is None else offset[is_active]
        estimate, errors = reference.fit_newton(
            design[is_active][:, independent], y[is_active], weights[is_active], shift
        )
        finite = [k for k, j in enumerate(independent) if states[j] == "finite"]
        finite_columns = [independent[k] for k in finite]
        assert_allclose(result.estimate[finite_columns], estimate[finite], rtol=1e-6, atol=1e-7)
        assert_allclose(result.std_error[finite_columns], errors[finite], rtol=1e-6)


@pytest.mark.parametrize("seed", range(8 * CASE_MULTIPLIER))
def test_small_designs_agree_with_a_linear_programme(seed):
    separation_flags = []
    for case in range(250):
        rng = np.random.default_rng([seed, case])
        x, y = make_small_design(rng)
        intercept = case % 5 > 0
        weights = (
            rng.integers(1, 5, len(y)) * 10.0 ** rng.integers(-2, 6) if case % 3 == 0 else None
        )
        offset = rng.standard_normal(len(y)) if case % 4 == 0 else None
        design = reference.add_intercept(x) if intercept else x
        is_predicted, states = (
            reference.find_separation(design, y)
            if design.any()
            else (y < 0, ["aliased"] * x.shape[1])
        )
        print("case", case)
        result = fit(
            x, y, weights=weights, offset=offset, intercept=intercept, covariance=COV_MODEL
        )
        assert_matches_limit_fit(result, design, y, is_predicted, states, weights, offset)
        separation_flags.append(result.separated)
    assert 0.2 < np.mean(separation_flags) < 0.8


@pytest.mark.parametrize("seed", range(2 * CASE_MULTIPLIER))
def test_states_are_invariant_to_units_and_origin(seed):
    for case in range(400):
        rng = np.random.default_rng([seed, case, 1])
        x, y = make_small_design(rng)
        x = (x * 100).round()
        shift = rng.integers(-1, 2, x.shape[1]) * 10.0 ** rng.integers(0, 9, x.shape[1])
        print("case", case)
        original, transformed = (
            fit(x, y),
            fit((x + shift) * 2.0 ** rng.integers(-40, 40, x.shape[1]), y),
        )
        assert transformed.states[1:] == original.states[1:]
        assert transformed.n_predicted == original.n_predicted
        assert transformed.log_likelihood == pytest.approx(
            original.log_likelihood, rel=1e-7, abs=1e-9
        )


@pytest.mark.parametrize("seed", range(6 * CASE_MULTIPLIER))
def test_designs_at_the_edge_of_separation(seed):
    """With twice as many rows as columns, random outcomes are separated about half the time."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((62, 30)), rng.integers(0, 2, 62).astype(float)
    design = reference.add_intercept(x)
    assert_matches_limit_fit(fit(x, y), design, y, *reference.find_separation(design, y))


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6])
def test_narrow_gap_separates_and_narrow_overlap_does_not(gap):
    x = np.r_[np.linspace(0, 49, 50), 50, 50 + gap, np.linspace(51, 100, 50)][:, None]
    y = (x[:, 0] > 50).astype(float)
    assert fit(x, y).states == ["minus_infinity", "plus_infinity"]
    y[[50, 51]] = 1, 0
    estimate, errors = reference.fit_newton(reference.add_intercept(x - 50), y)
    result = fit(x, y)
    assert not result.separated
    assert_allclose([result.estimate[1], result.std_error[1]], [estimate[1], errors[1]], rtol=1e-6)


@pytest.mark.parametrize("size", [1e3, 1e6, 1e12, 1e30])
@pytest.mark.parametrize("rows", [200, 100_000])
def test_outlier_is_not_separation(size, rows):
    rng = np.random.default_rng(3)
    x = rng.standard_normal((rows, 2))
    y = simulate_outcomes(rng, x[:, 0])
    without_outlier = fit(x[1:], y[1:])
    x[0, 0], y[0] = size, 1
    assert_allclose(fit(x, y).estimate, without_outlier.estimate, rtol=1e-8)
    # With the other outcome, the slope is nearly 0, where its gradient balances the other rows'.
    y[0] = 0
    result = fit(x, y)
    design = reference.add_intercept(x)
    residual = y - reference.expit(design @ result.estimate)
    assert not result.separated
    assert np.all(np.abs(design.T @ residual) <= 1e-7 * (np.abs(design).T @ np.abs(residual)))


def test_grouped_rows_with_both_outcomes_are_never_predicted():
    x = np.array([[0.0], [1], [2], [3]])
    result = fit(x, [0, 0, 3, 9], failures=[7, 5, 4, 0])
    assert (result.states, result.n_predicted) == (["minus_infinity", "plus_infinity"], 3)
    assert not fit(x, [0, 1, 3, 9], failures=[7, 5, 4, 0]).separated


def test_complete_separation_of_many_rows():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30_000, 12))
    slopes = np.r_[1, -1, 2, -2, 0.5, np.zeros(7)]
    result = fit(x, x @ slopes + 1 > 0)
    signs = [
        "plus_infinity",
        "plus_infinity",
        "minus_infinity",
        "plus_infinity",
        "minus_infinity",
        "plus_infinity",
    ]
    assert result.states[:6] == signs
    assert set(result.states[6:]) <= {"undetermined", "plus_infinity", "minus_infinity"}
    assert (result.n_predicted, result.log_likelihood) == (30_000, 0)


def test_more_separated_rows_than_the_working_set_holds():
    rng = np.random.default_rng(1)
    x = rng.integers(-3, 4, (3000, 4)).astype(float)
    y = np.where(x[:, 0] == x[:, 1], simulate_outcomes(rng, x[:, 2]), x[:, 0] > x[:, 1])
    states = ["finite", "plus_infinity", "minus_infinity", "finite", "finite"]
    assert_matches_limit_fit(fit(x, y), reference.add_intercept(x), y, x[:, 0] != x[:, 1], states)


def test_more_columns_than_rows():
    rng = np.random.default_rng(2)
    x, y = rng.standard_normal((40, 150)), rng.integers(0, 2, 40).astype(float)
    assert fit(x, y).states == reference.find_separation(reference.add_intercept(x), y)[1]


def test_gradient_descent_reports_separation_too():
    rng = np.random.default_rng(4)
    x = np.column_stack([rng.standard_normal(100), np.arange(100) < 5])
    y = np.maximum(simulate_outcomes(rng, x[:, 0]), x[:, 1])
    result = fit(x, y, solver=1)
    assert result.states == ["finite", "finite", "plus_infinity"]
    assert_allclose(result.estimate, fit(x, y).estimate, rtol=1e-8)


def test_level_with_timestamps_that_differ_by_seconds():
    """Their spread is 1e-8 of the interaction column's norm, far above the tie tolerance."""
    rng = np.random.default_rng(0)
    level = np.repeat([0.0, 1], [30, 4])
    seconds = np.r_[rng.integers(0, 1000, 30), 82, 84, 85, 99]
    for last_outcomes, states in [
        ([0, 1, 0, 1], ["finite"] * 2),
        ([0, 0, 1, 1], ["minus_infinity", "plus_infinity"]),
    ]:
        y = np.r_[np.arange(30) % 2, last_outcomes]
        near, far = (
            fit(np.column_stack([t, level, level * t]), y) for t in (seconds, seconds + 1.7e9)
        )
        assert near.states[2:] == far.states[2:] == states
        assert_allclose(far.estimate[[1, 3]], near.estimate[[1, 3]], rtol=1e-6)
