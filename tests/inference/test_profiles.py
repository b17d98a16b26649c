"""Profile intervals and term tests, against fits of the restricted models."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

from binding import fit
from conftest import fit_json, get_coefficient_field, simulate_classes, simulate_outcomes
from reference import add_intercept, compute_log_likelihood, fit_newton

PROFILE = 2


def maximise_log_likelihood(z, y, offset=0.0):
    beta = fit_newton(z, y, offset=offset)[0]
    return compute_log_likelihood(z, y, beta, offset=offset)


@pytest.mark.parametrize("row_count", [25, 60, 400, 50_000])
def test_deviance_at_endpoints_exceeds_its_minimum_by_the_quantile(row_count):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((row_count, 3)) * [1, 30, 1] + [0, 0, 5]
    y = simulate_outcomes(rng, 1.5 * x[:, 0] - 1)
    result, wald, z = fit(x, y, interval=PROFILE, level=0.99), fit(x, y), add_intercept(x)
    assert_array_equal(result.p_value, wald.p_value)
    for j in range(4):
        assert result.ci_low[j] < result.estimate[j] < result.ci_high[j]
        for endpoint in (result.ci_low[j], result.ci_high[j]):
            constrained = maximise_log_likelihood(np.delete(z, j, 1), y, endpoint * z[:, j])
            assert 2 * (result.log_likelihood - constrained) == pytest.approx(
                chi2.ppf(0.99, 1), 1e-7
            )


def test_separated_intervals_match_the_limiting_fit():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((120, 2))
    y = simulate_outcomes(rng, x[:, 0])
    rare = (np.arange(120) < 20) * y
    actual = fit(np.c_[x, rare], y, interval=PROFILE)
    expected = fit(x[rare == 0], y[rare == 0], interval=PROFILE)
    assert_allclose(
        [actual.ci_low[:3], actual.ci_high[:3]], [expected.ci_low, expected.ci_high], rtol=1e-7
    )


def test_saturated_multinomial_matches_its_binary_fits():
    rng = np.random.default_rng(0)
    x = 7.0 + (rng.random((90, 1)) < 0.4)
    y = simulate_classes(rng, (x - 7) * [0, 1, -0.5])
    actual = fit(x, y, n_labels=3, interval=PROFILE)
    binary_fits = [fit(x[y != other], y[y != other] > 0, interval=PROFILE) for other in (2, 1)]
    assert_allclose(actual.ci_low, np.ravel([binary.ci_low for binary in binary_fits]), rtol=1e-6)


def test_firth_with_wald_intervals_keeps_likelihood_ratio_tests():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 2))
    y = simulate_outcomes(rng, x[:, 0])
    wald, profiled = fit(x, y, firth=True, interval=1), fit(x, y, firth=True)
    assert_array_equal(wald.p_value, profiled.p_value)
    assert_allclose(wald.ci_high, wald.estimate + 1.959963984540054 * wald.std_error)


@pytest.fixture
def data(write_file):
    rng = np.random.default_rng(0)
    a, b, f = rng.standard_normal(600), rng.standard_normal(600), rng.integers(0, 4, 600)
    y = simulate_outcomes(rng, a * f / 3 + f / 4 - 0.5)
    columns = {"y": y, "a": a, "b": b, "f": f, "twin": 2 * b, "rare": y * (np.arange(600) < 9)}
    return write_file(columns | {"label": y + (b > 1), "id": np.arange(600) // 6})


@pytest.mark.parametrize(("response", "options"), [("y", []), ("label", ["--multinomial"])])
def test_each_term_is_tested_without_those_that_contain_it(response, options, data):
    nested = {
        "a": ("a + factor(f) + rare", "factor(f) + rare"),
        "factor(f)": ("a + factor(f) + rare", "a + rare"),
        "rare": ("a * factor(f) + rare", "a * factor(f)"),
        "a:factor(f)": ("a * factor(f) + rare", "a + factor(f) + rare"),
    }
    result = fit_json(data, f"{response} ~ a * factor(f) + rare", "--term-tests", *options)
    assert [test["name"] for test in result["term_tests"]] == list(nested)
    for test in result["term_tests"]:
        larger, smaller = (
            fit_json(data, f"{response} ~ {f}", *options) for f in nested[test["name"]]
        )
        assert test["df"] == larger["n_parameters"] - smaller["n_parameters"]
        assert test["statistic"] == pytest.approx(smaller["deviance"] - larger["deviance"], 1e-8)
        assert test["p_value"] == pytest.approx(chi2.sf(test["statistic"], test["df"]), 1e-10)


def test_aliased_terms_and_single_term(data):
    tests = fit_json(data, "y ~ b + twin", "--term-tests")["term_tests"]
    assert [(test["df"], test["p_value"]) for test in tests] == [(0, None)] * 2
    single_term = fit_json(data, "y ~ 0 + a", "--term-tests")
    deviance_increase = single_term["null_deviance"] - single_term["deviance"]
    assert single_term["term_tests"][0]["statistic"] == pytest.approx(deviance_increase)


def test_wald_tests_use_the_chosen_covariance(data, tmp_path):
    saved = tmp_path / "model.json"
    result = fit_json(data, "y ~ a * factor(f)", "--term-tests", "--cluster", "id", "-o", saved)
    beta, lower = np.array(get_coefficient_field(result, "estimate")), np.zeros((8, 8))
    lower[np.tril_indices(8)] = np.concatenate(json.loads(saved.read_text())["covariance"])
    covariance = lower + np.tril(lower, -1).T

    def compute_wald(*columns):
        return beta[[*columns]] @ np.linalg.solve(
            covariance[np.ix_(columns, columns)], beta[[*columns]]
        )

    interaction = compute_wald(5, 6, 7)
    assert_allclose(
        [test["statistic"] for test in result["term_tests"]],
        [
            compute_wald(1, 5, 6, 7) - interaction,
            compute_wald(2, 3, 4, 5, 6, 7) - interaction,
            interaction,
        ],
    )
    few_clusters = fit_json(data, "y ~ factor(f) + a", "--term-tests", "--cluster", "label")[
        "term_tests"
    ]
    assert [test["statistic"] is None for test in few_clusters] == [True, False]


def test_columns_of_an_array_are_terms():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200_000, 20))
    y = simulate_outcomes(rng, x[:, 0] / 10)
    result = fit(x, y, term_tests=True)
    for j in (0, 19):
        deviance_increase = fit(np.delete(x, j, 1), y).deviance - result.deviance
        assert_allclose(
            result.term_tests[j],
            [1, deviance_increase, chi2.sf(deviance_increase, 1)],
            rtol=1e-6,
            atol=1e-8,
        )
