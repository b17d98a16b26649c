"""Compares the staged solver with Newton's method, on data whose samples are unrepresentative."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from binding import fit
from conftest import CASE_MULTIPLIER, simulate_outcomes

ROW_COUNT, COLUMN_COUNT = 500_000, 9


def make_normal_data(rng, intercept=-0.5):
    x = rng.standard_normal((ROW_COUNT, COLUMN_COUNT))
    return x, simulate_outcomes(rng, intercept + x[:, :4] @ [1, -0.5, 0.3, 0.1])


def make_sorted_outcomes(rng):
    x, y = make_normal_data(rng)
    order = np.argsort(y, kind="stable")
    return x[order], y[order]


def make_time_varying_effects(rng):
    x, _ = make_normal_data(rng)
    time = np.linspace(0, 1, ROW_COUNT)
    x[:, 0] = 1.7e9 + 3e7 * time
    return x, simulate_outcomes(rng, 8 * time - 6 + x[:, 1] * np.where(time > 0.9, 3, -1))


def make_periodic_columns(rng):
    x, _ = make_normal_data(rng)
    row = np.arange(ROW_COUNT)
    for j, period in enumerate([2, 8, 256, 2048, 16384]):
        x[:, j] = row % period == 0
    x[:, 5] = row // 256 % 8 == 3
    return x, simulate_outcomes(rng, x[:, :6] @ [1, -1, 1, -1, 0.5, 2] - 1)


def make_twenty_events(rng):
    x, y = make_normal_data(rng)
    events = rng.choice(np.flatnonzero(y), 20, replace=False)
    return x, np.isin(np.arange(ROW_COUNT), events).astype(float)


def make_three_row_level(rng):
    x, y = make_normal_data(rng)
    rows = rng.choice(ROW_COUNT, 3, replace=False)
    x[:, 5] = np.isin(np.arange(ROW_COUNT), rows)
    y[rows] = 1, 0, 1
    return x, y


def make_mostly_zero_column(rng):
    x, y = make_normal_data(rng)
    x[:-40, 6] = 0
    x[:, 6] *= 1e7
    return x, y


def make_heavy_tails(rng):
    x = np.column_stack(
        [rng.standard_cauchy((ROW_COUNT, 4)), np.exp(3 * rng.standard_normal((ROW_COUNT, 5)))]
    )
    return x, simulate_outcomes(rng, x[:, [0, 1, 4]] @ [0.5, -0.01, 0.02] - 1)


def make_strong_signal(rng):
    x, _ = make_normal_data(rng)
    return x, simulate_outcomes(rng, 200 * x[:, :3].sum(1))


def make_nearly_collinear_columns(rng):
    x, y = make_normal_data(rng)
    x[:, 5] = x[:, 0] + 1e-5 * x[:, 5]
    return x, y


DATA_GENERATORS = [
    make_normal_data,
    make_sorted_outcomes,
    make_time_varying_effects,
    make_periodic_columns,
    make_twenty_events,
    make_three_row_level,
    make_mostly_zero_column,
    make_heavy_tails,
    make_strong_signal,
    make_nearly_collinear_columns,
]


@pytest.mark.parametrize("seed", range(CASE_MULTIPLIER))
@pytest.mark.parametrize("make_data", DATA_GENERATORS)
def test_estimates_do_not_depend_on_the_samples(make_data, seed):
    x, y = make_data(np.random.default_rng(seed))
    estimate, std_errors = reference.fit_newton(
        reference.add_intercept(x - np.median(x, axis=0)), y
    )
    for layout in (x, np.asfortranarray(x)):
        approximate, exact = fit(layout, y, standard_errors=False), fit(layout, y)
        assert not approximate.separated
        assert not exact.separated
        assert np.max(np.abs(approximate.estimate - exact.estimate) / exact.std_error) < 1e-3
        assert np.max(np.abs(exact.estimate - estimate)[1:] / std_errors[1:]) < 1e-7
        assert_allclose(exact.std_error[1:], std_errors[1:], rtol=1e-7)
        assert approximate.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-4)


@pytest.mark.parametrize("standard_errors", [False, True])
@pytest.mark.parametrize("size", [1, 3, 50_000])
def test_one_separating_level_among_many_rows(size, standard_errors):
    rng = np.random.default_rng(size)
    x, y = make_normal_data(rng)
    level = np.isin(np.arange(ROW_COUNT), rng.choice(np.flatnonzero(y), size, replace=False))
    active_fit = fit(x[~level], y[~level])
    for column, state, intercept_state in [
        (level, "plus_infinity", "finite"),
        (~level, "minus_infinity", "plus_infinity"),
    ]:
        result = fit(np.column_stack([x, column]), y, standard_errors=standard_errors)
        assert result.states == [intercept_state, *["finite"] * COLUMN_COUNT, state]
        assert result.n_predicted == size
        error = np.abs(result.estimate[1:-1] - active_fit.estimate[1:]) / active_fit.std_error[1:]
        assert error.max() < (1e-7 if standard_errors else 1e-3)


@pytest.mark.parametrize("standard_errors", [False, True])
def test_aliased_columns_among_many_rows(standard_errors):
    x, y = make_normal_data(np.random.default_rng(0))
    wide = np.column_stack(
        [x[:, :2], 0.1 * x[:, 0] - 7 * x[:, 1] + 3, x[:, 2:], np.full(ROW_COUNT, 0.1)]
    )
    result, expected = fit(wide, y, standard_errors=standard_errors), fit(x, y)
    assert [j for j, state in enumerate(result.states) if state == "aliased"] == [
        3,
        COLUMN_COUNT + 2,
    ]
    error = (
        np.abs(result.estimate[~np.isnan(result.estimate)] - expected.estimate) / expected.std_error
    )
    assert error.max() < (1e-7 if standard_errors else 1e-3)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_weights_and_offsets_among_many_rows(unit):
    rng = np.random.default_rng(0)
    x, y = make_normal_data(rng)
    weights, offset = (
        np.exp(2 * rng.standard_normal(ROW_COUNT)) * (rng.random(ROW_COUNT) < 0.9),
        20 + 3 * x[:, 0] ** 2,
    )
    estimate, std_errors = reference.fit_newton(reference.add_intercept(x), y, weights, offset - 20)
    estimate[0] -= 20
    for standard_errors, tolerance in [(False, 1e-3), (True, 1e-7)]:
        # covariance=1 is ODDSFIT_COV_MODEL, which allows fractional weights.
        settings = {"standard_errors": standard_errors, "covariance": int(standard_errors)}
        result = fit(x, y, weights=unit * weights, offset=offset, **settings)
        assert np.max(np.abs(result.estimate - estimate) / std_errors) < tolerance
