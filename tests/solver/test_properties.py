"""Invariances of the fit, and the sampling properties of its estimates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import reference
from binding import FitError, fit
from conftest import CASE_MULTIPLIER, simulate_outcomes

SIZES = [(61, 1), (300, 5), (1003, 19), (60_001, 11)]


@pytest.fixture(
    params=[(*size, seed) for size in SIZES for seed in range(2 * CASE_MULTIPLIER)], ids=str
)
def fitted_case(request):
    row_count, column_count, seed = request.param
    rng = np.random.default_rng(seed)
    x = rng.integers(-40, 41, (row_count, column_count)) / 16
    y = simulate_outcomes(
        rng, x @ rng.standard_normal(column_count) / (1 + column_count) ** 0.5 - 0.3
    )
    return rng, x, y, fit(x, y)


def assert_fits_agree(actual, expected, indices=slice(None)):
    assert (
        np.max(np.abs(actual.estimate - expected.estimate)[indices] / expected.std_error[indices])
        < 1e-8
    )
    assert_allclose(actual.std_error[indices], expected.std_error[indices], rtol=1e-8)


def test_estimate_maximises_the_likelihood(fitted_case):
    _, x, y, result = fitted_case
    design = reference.add_intercept(x)
    estimate, std_errors = reference.fit_newton(design, y)
    assert_allclose(result.estimate, estimate, rtol=1e-9, atol=1e-12)
    assert_allclose(result.std_error, std_errors, rtol=1e-9)
    assert result.log_likelihood == pytest.approx(
        reference.compute_log_likelihood(design, y, estimate), rel=1e-12
    )


def test_invariance_to_row_order(fitted_case):
    rng, x, y, result = fitted_case
    order = rng.permutation(len(y))
    assert_fits_agree(fit(x[order], y[order]), result)


def test_invariance_to_thread_count(fitted_case):
    _, x, y, result = fitted_case
    for threads in (1, 2, 7):
        first, second = fit(x, y, threads=threads), fit(x, y, threads=threads)
        assert_fits_agree(first, result)
        assert np.array_equal(first.estimate, second.estimate)


@pytest.mark.parametrize("kernels", ["avx512", "avx2", "baseline", "neon"])
def test_invariance_to_kernel_set_and_layout(fitted_case, kernels, monkeypatch):
    _, x, y, result = fitted_case
    monkeypatch.setenv("ODDSFIT_KERNELS", kernels)
    try:
        fit(x[:50, :1], y[:50])
    except FitError as error:
        pytest.skip(str(error))
    for values in (x, x.astype(np.float32)):  # which holds sixteenths exactly
        spaced = np.repeat(np.repeat(values, 2, 0), 3, 1)
        for layout in (
            values,
            np.asfortranarray(values),
            spaced[::2, ::3],
            np.c_[values, values][:, : x.shape[1]],
        ):
            assert_fits_agree(fit(layout, y), result)
        assert_fits_agree(fit(values[::-1], y[::-1]), result)


def test_equivariance_under_shifting_and_scaling(fitted_case):
    rng, x, y, result = fitted_case
    scale = 10.0 ** rng.integers(-12, 13, x.shape[1])
    transformed = fit((x + rng.integers(-1e5, 1e5, x.shape[1])) * scale, y)
    assert (
        np.max(
            np.abs(transformed.estimate[1:] * scale - result.estimate[1:]) / result.std_error[1:]
        )
        < 1e-8
    )
    assert_allclose(transformed.std_error[1:] * scale, result.std_error[1:], rtol=1e-8)
    assert_fits_agree(fit(x + 2.0**44, y), result, slice(1, None))


def test_frequency_weights_equal_repeated_rows(fitted_case):
    rng, x, y, _ = fitted_case
    weights = rng.integers(0, 4, len(y))
    weighted, copied = fit(x, y, weights=weights), fit(x.repeat(weights, 0), y.repeat(weights))
    assert_fits_agree(weighted, copied)
    for name in ("n", "log_likelihood", "null_deviance", "aic", "bic"):
        assert getattr(weighted, name) == pytest.approx(getattr(copied, name), rel=1e-11)


def test_grouped_counts_equal_single_rows(fitted_case):
    _, x, y, _ = fitted_case
    coarse = x[:, :3].round()
    groups, group_indices = np.unique(coarse, axis=0, return_inverse=True)
    grouped, single = (
        fit(groups, np.bincount(group_indices, y), failures=np.bincount(group_indices, 1 - y)),
        fit(coarse, y),
    )
    assert_fits_agree(grouped, single)
    assert grouped.null_deviance - grouped.deviance == pytest.approx(
        single.null_deviance - single.deviance, abs=1e-7
    )


def test_swapping_the_classes_flips_the_signs(fitted_case):
    _, x, y, result = fitted_case
    swapped = fit(x, 1 - y)
    swapped.numbers["estimate"] *= -1
    assert_fits_agree(swapped, result)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_wald_intervals_cover_at_their_level(level):
    rng = np.random.default_rng(0)
    true_coefficients, repeat_count = np.array([-0.5, 0.8, 0, -0.4]), 3000
    coverage_counts = np.zeros(4)
    for _ in range(repeat_count):
        x = rng.standard_normal((800, 3))
        result = fit(
            x, simulate_outcomes(rng, true_coefficients[0] + x @ true_coefficients[1:]), level=level
        )
        coverage_counts += (result.ci_low < true_coefficients) & (
            true_coefficients < result.ci_high
        )
    # Within 3.5 standard deviations of a binomial proportion.
    assert np.max(np.abs(coverage_counts / repeat_count - level)) < 3.5 * np.sqrt(
        level * (1 - level) / repeat_count
    )


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_raw_polynomial_in_the_year(degree):
    rng = np.random.default_rng(degree)
    year = rng.integers(1900, 2021, 2000).astype(float)
    y = simulate_outcomes(rng, np.sin((year - 1960) / 30))
    powers = np.arange(1, degree + 1)
    raw, centred = fit(year[:, None] ** powers, y), fit((year[:, None] - 1960) ** powers, y)
    assert raw.states == ["finite"] * (degree + 1)
    assert raw.log_likelihood == pytest.approx(centred.log_likelihood, rel=1e-9)
    assert_allclose(
        [raw.estimate[-1], raw.std_error[-1]],
        [centred.estimate[-1], centred.std_error[-1]],
        rtol=1e-7,
    )


@pytest.mark.parametrize("seed", range(20 * CASE_MULTIPLIER))
def test_aliasing_among_badly_conditioned_columns(seed):
    rng = np.random.default_rng(seed)
    rank = rng.integers(2, 9)
    basis = rng.integers(-9, 10, (400, rank)).astype(float)
    mixing = np.triu(rng.integers(-15, 16, (rank, rank)), 1) + np.eye(rank)
    x = basis @ mixing
    y = simulate_outcomes(rng, basis[:, 0] / 9)
    result = fit(np.column_stack([x, basis[:, -1], x @ rng.integers(-3, 4, rank)]), y)
    assert result.states == ["finite"] * (rank + 1) + ["aliased"] * 2
    assert result.log_likelihood == pytest.approx(fit(basis, y).log_likelihood, rel=1e-6)


@pytest.mark.parametrize("spread", [1, 30, 1000, 1e5])
def test_huge_offsets(spread):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 2))
    y = simulate_outcomes(rng, x[:, 0])
    result = fit(x, y, offset=spread * (5 + x[:, 1]))
    assert_allclose(result.estimate + [5 * spread, 0, spread], fit(x, y).estimate, atol=1e-8)


def test_p_values_down_to_1e_minus_300():
    result = fit(np.array([[0.0], [1]]), [500, 2000], failures=[2000, 500])
    assert 1e-305 < result.p_value[0] < 1e-100
    stronger = fit(np.array([[0.0], [1]]), [440, 1760], failures=[1760, 440])
    assert stronger.p_value[1] < 1e-290
    assert stronger.p_value[1] == pytest.approx(2 * norm.sf(stronger.z[1]), rel=1e-10, abs=0)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_extreme_units(scale):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 2))
    y = simulate_outcomes(rng, x[:, 0])
    assert_allclose(fit(x * scale, y).z, fit(x, y).z, rtol=1e-9)
