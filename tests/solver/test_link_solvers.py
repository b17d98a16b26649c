"""The unpenalised solvers under the probit and complementary log-log links."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import gumbel_l, norm

import reference
from binding import fit
from conftest import CASE_MULTIPLIER
from test_separation import make_small_design

# For each oddsfit_link, the distribution whose CDF is the inverse link.
DISTRIBUTIONS = {1: norm, 2: gumbel_l}
GRADIENT_DESCENT = 1  # ODDSFIT_SOLVER_GD

pytestmark = pytest.mark.parametrize("link", DISTRIBUTIONS, ids=["probit", "cloglog"])


def simulate_data(link, row_count, column_count, intercept=-0.5):
    rng = np.random.default_rng(row_count)
    x = rng.standard_normal((row_count, column_count))
    eta = intercept + x @ rng.standard_normal(column_count) / np.sqrt(2 * column_count)
    return x, (rng.random(row_count) < DISTRIBUTIONS[link].cdf(eta)).astype(float)


def compute_scoring_step(link, design, y, beta, weights=1.0, offset=0.0):
    """Returns the Fisher scoring step from `beta`, and the standard errors that R's glm reports."""
    distribution = DISTRIBUTIONS[link]
    eta = np.clip(design @ beta + offset, -30, 30 if distribution is norm else 6)
    event_hazard = np.exp(distribution.logpdf(eta) - distribution.logcdf(eta))
    non_event_hazard = np.exp(distribution.logpdf(eta) - distribution.logsf(eta))
    score = design.T @ (weights * np.where(y > 0, event_hazard, -non_event_hazard))
    root_weights = np.sqrt(weights * event_hazard * non_event_hazard)
    root = np.linalg.inv(np.linalg.qr(design * root_weights[:, None], mode="r"))
    return root @ (root.T @ score), np.linalg.norm(root, axis=1)


def assert_is_maximum(link, x, y, result, **terms):
    assert not result.separated
    step, std_errors = compute_scoring_step(
        link, reference.add_intercept(x), y, result.estimate, **terms
    )
    assert np.max(np.abs(step) / std_errors) < 1e-7
    assert_allclose(result.std_error, std_errors, rtol=1e-8)


@pytest.mark.parametrize("shape", [(40, 1), (1003, 7), (120_000, 9)])
def test_estimates_and_expected_information(link, shape):
    x, y = simulate_data(link, *shape)
    rng = np.random.default_rng(0)
    terms = {"weights": rng.integers(0, 4, len(y)) * 1.0, "offset": rng.normal(1, 0.3, len(y))}
    assert_is_maximum(link, x, y, fit(x, y, link=link))
    assert_is_maximum(link, x, y, fit(x, y, link=link, **terms), **terms)


@pytest.mark.parametrize("intercept", [-3.5, 0, 1.5])
def test_approximate_fit_is_within_a_thousandth_of_a_standard_error(link, intercept):
    x, y = simulate_data(link, 450_000, 9, intercept)
    exact, approximate = fit(x, y, link=link), fit(x, y, link=link, standard_errors=False)
    assert not approximate.separated
    assert np.max(np.abs(approximate.estimate - exact.estimate) / exact.std_error) < 1e-3


def test_gradient_descent_converges_to_the_newton_estimate(link):
    x, y = simulate_data(link, 300, 3)
    assert_is_maximum(link, x, y, fit(x, y, link=link, solver=GRADIENT_DESCENT))


@pytest.mark.parametrize("spread", [1, 10, 30, 1000])
def test_coefficients_absorb_large_offsets(link, spread):
    x, y = simulate_data(link, 400, 2)
    result = fit(x, y, link=link, offset=spread * (5 + x[:, 1]))
    expected = fit(x, y, link=link).estimate - [5 * spread, 0, spread]
    assert_allclose(result.estimate, expected, atol=1e-8)


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize("size", [1e3, 1e12])
def test_outlier_is_not_separation(link, outcome, size):
    x, y = simulate_data(link, 200, 2)
    expected = fit(x[1:], y[1:], link=link).estimate
    x[0, 0], y[0] = size * np.sign(expected[1]) * (2 * outcome - 1), outcome
    assert_allclose(fit(x, y, link=link).estimate, expected, rtol=1e-8)
    y[0] = 1 - outcome
    assert not fit(x, y, link=link).separated


@pytest.mark.parametrize("seed", range(4 * CASE_MULTIPLIER))
def test_separation_equals_that_of_the_logit(link, seed):
    """Separation is a property of the data. test_separation.py verifies it for the logit."""
    for case in range(250):
        x, y = make_small_design(np.random.default_rng([seed, case]))
        print("case", case)
        actual, expected = fit(x, y, link=link), fit(x, y)
        assert (actual.states, actual.n_predicted) == (expected.states, expected.n_predicted)
        if not actual.separated and "aliased" not in actual.states:
            assert_is_maximum(link, x, y, actual)


@pytest.mark.parametrize("settings", [{}, {"standard_errors": False}, {"solver": GRADIENT_DESCENT}])
@pytest.mark.parametrize(("outcome", "state"), [(0, "minus_infinity"), (1, "plus_infinity")])
def test_separated_level_leaves_the_fit_of_the_other_rows(link, outcome, state, settings):
    x, y = simulate_data(link, 300 if "solver" in settings else 450_000, 9)
    in_level = (y == outcome) & (np.cumsum(y == outcome) <= 7)
    actual = fit(np.column_stack([x, in_level]), y, link=link, **settings)
    expected = fit(x[~in_level], y[~in_level], link=link)
    assert actual.states == [*["finite"] * 10, state]
    assert actual.n_predicted == 7
    assert np.max(np.abs(actual.estimate[:-1] - expected.estimate) / expected.std_error) < 1e-3
    if settings.get("standard_errors", True):
        assert_allclose(actual.std_error[:-1], expected.std_error, rtol=1e-7)


def test_complete_separation(link):
    x = np.random.default_rng(0).standard_normal((30_000, 3))
    result = fit(x, x @ [1, -1, 2] + 1 > 0, link=link)
    assert result.states == ["plus_infinity", "plus_infinity", "minus_infinity", "plus_infinity"]
    assert (result.n_predicted, result.log_likelihood) == (30_000, 0)
