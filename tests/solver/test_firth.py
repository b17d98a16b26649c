"""Compares Firth's estimates, confidence intervals and tests with multistart BFGS in SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import reference
from binding import fit
from conftest import CASE_MULTIPLIER, simulate_outcomes


def assert_matches_reference_profiles(x, y, start_count, weights=None, offset=None, level=0.95):
    """The profile is the lowest of all local minima, so no start may find a lower one."""
    result = fit(x, y, weights=weights, offset=offset, firth=True, level=level)
    design = reference.add_intercept(x)
    objective = reference.make_firth_objective(
        design, y, 1.0 if weights is None else weights, 0.0 if offset is None else offset
    )
    min_loss, gradient = objective(result.estimate)
    assert min_loss == pytest.approx(-result.log_likelihood, abs=1e-8)
    assert np.max(np.abs(gradient * result.std_error)) < 1e-8
    rng = np.random.default_rng(0)

    def draw_starts():
        noise = rng.standard_normal((start_count, design.shape[1])) * result.std_error
        return [
            result.estimate,
            *(result.estimate * rng.uniform(0, 4, (start_count, 1)) + 2 * noise),
        ]

    assert reference.minimize_from_starts(objective, draw_starts()) > min_loss - 1e-7
    for j in range(design.shape[1]):
        deviance_increases = [
            (result.ci_low[j], chi2.ppf(level, 1)),
            (result.ci_high[j], chi2.ppf(level, 1)),
            (0, chi2.isf(result.p_value[j], 1)),
        ]
        for value, expected in deviance_increases:
            actual = 2 * (
                reference.minimize_from_starts(objective, draw_starts(), j, value) - min_loss
            )
            assert actual > expected - 1e-5, (j, value)
            assert actual < expected + 1e-5 or start_count > 0, (j, value)


@pytest.mark.parametrize("seed", range(3 * CASE_MULTIPLIER))
def test_ordinary_data_with_weights_and_an_offset(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((150, 3)) + [0, 2, -1]
    y = simulate_outcomes(rng, x[:, 0] - 0.5)
    assert_matches_reference_profiles(
        x, y, 0, rng.integers(1, 4, 150).astype(float), rng.standard_normal(150), level=0.9
    )


@pytest.mark.parametrize("seed", range(10 * CASE_MULTIPLIER))
def test_completely_separated_data(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rng.integers(12, 50), rng.integers(1, 6)))
    eta = x @ rng.standard_normal(x.shape[1])
    assert_matches_reference_profiles(
        x, (eta > np.quantile(eta, rng.uniform(0.25, 0.75))).astype(float), 12
    )


def test_two_by_two_table_adds_a_half_to_each_cell():
    result = fit(np.array([[0.0], [1]]), [3, 9], failures=[7, 0], firth=True)
    assert_allclose(result.estimate, [np.log(3.5 / 7.5), np.log(9.5 / 0.5 * 7.5 / 3.5)], rtol=1e-10)


def test_groups_weights_and_copies_agree():
    x, successes, failures = (
        np.array([[0.0], [1], [2], [4]]),
        np.array([0, 0, 5, 6]),
        np.array([4, 3, 0, 0]),
    )
    grouped = fit(x, successes, failures=failures, firth=True)
    weighted = fit(x, successes > 0, weights=successes + failures, firth=True)
    copied = fit(
        x.repeat(successes + failures, 0), (successes > 0).repeat(successes + failures), firth=True
    )
    for name in ("estimate", "std_error", "ci_low", "ci_high", "p_value", "log_likelihood"):
        assert_allclose(getattr(grouped, name), getattr(copied, name), rtol=1e-7)
        assert_allclose(getattr(weighted, name), getattr(copied, name), rtol=1e-7)


def test_penalty_omits_aliased_columns():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 2))
    y = simulate_outcomes(rng, x[:, 0])
    base_fit, aliased_fit = (
        fit(x, y, firth=True),
        fit(np.column_stack([x, x.sum(1)]), y, firth=True),
    )
    assert aliased_fit.states[3] == "aliased"
    assert_allclose(
        np.r_[aliased_fit.ci_high[:3], aliased_fit.log_likelihood],
        np.r_[base_fit.ci_high, base_fit.log_likelihood],
        rtol=1e-7,
    )


def test_many_rows():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40_000, 2))
    assert_matches_reference_profiles(x, simulate_outcomes(rng, 0.05 * x[:, 0] - 0.1), 0)


@pytest.mark.parametrize("seed", range(4 * CASE_MULTIPLIER))
def test_skewed_and_curved_predictors(seed):
    rng = np.random.default_rng(seed)
    u = rng.integers(0, 12, 34) / 10
    x = np.column_stack([u, u**2, 3.0 ** rng.integers(0, 8, 34) / 1000])
    assert_matches_reference_profiles(x, (u + 0.1 * rng.standard_normal(34) > 0.6).astype(float), 6)


@pytest.mark.parametrize("weight", [1e3, 1e7])
def test_separated_data_with_large_weights(weight):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 9, 30), np.arange(30) % 3 == 0]).astype(float)
    y, weights = (x[:, 0] > 4).astype(float), np.ceil(weight ** rng.random(30))
    result = fit(x, y, weights=weights, firth=True)
    _, gradient = reference.make_firth_objective(reference.add_intercept(x), y, weights, 0.0)(
        result.estimate
    )
    assert np.max(np.abs(gradient * result.std_error)) < 1e-6
    assert np.all((result.ci_low < result.estimate) & (result.estimate < result.ci_high))


def test_timestamp_model_is_invariant_to_intercept_coding():
    rng = np.random.default_rng(0)
    group, time = np.arange(40) % 2, 1.7e9 + rng.integers(0, 3600, 40)
    y = simulate_outcomes(rng, (time - 1.7e9) / 600 - 3)
    base_fit = fit(np.column_stack([group, time]), y, firth=True)
    cells = fit(np.column_stack([1 - group, group, time]), y, firth=True, intercept=False)
    for name in ("estimate", "ci_low", "ci_high", "p_value"):
        assert getattr(cells, name)[2] == pytest.approx(getattr(base_fit, name)[2], rel=1e-5)
