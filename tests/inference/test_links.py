"""Fits with each link against R's glm and sandwich: see oracles/links.R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import ROOT, get_coefficient_field

ORACLE = json.loads((ROOT / "tests" / "oracles" / "links.json").read_text())
DATA = pd.DataFrame(ORACLE["data"])
CASES = [(link, case) for link, fits in ORACLE["fits"].items() for case in fits]
# R's results have 12 digits, and its refits inside drop1 and uniroot are accurate to about 1e-8.
TOLERANCE = 1e-7


def fit_case(link, case, **options):
    expected = ORACLE["fits"][link][case]
    if expected["is_weighted"] and "sampling_weights" not in options:
        options["weights"] = "w"
    return oddsfit.fit(expected["formula"], DATA, link=link, **options).to_dict(), expected


@pytest.mark.parametrize(("link", "case"), CASES)
def test_estimates_standard_errors_and_deviances(link, case):
    actual, expected = fit_case(link, case)
    assert actual["link"] == link
    for key in ("estimate", "std_error"):
        assert_allclose(get_coefficient_field(actual, key), expected[key], TOLERANCE)
    for key in ("deviance", "null_deviance", "aic"):
        assert_allclose(actual[key], expected[key], 1e-10)


@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc3", "cluster"])
@pytest.mark.parametrize(("link", "case"), CASES)
def test_sandwich_standard_errors(link, case, kind):
    options = {"cluster": "id"} if kind == "cluster" else {"cov": kind}
    actual, expected = fit_case(link, case, **options)
    assert_allclose(get_coefficient_field(actual, "std_error"), expected[kind], TOLERANCE)


@pytest.mark.parametrize("link", ORACLE["fits"])
def test_sampling_weights(link):
    actual, expected = fit_case(link, "weights", sampling_weights="w")
    assert_allclose(get_coefficient_field(actual, "std_error"), expected["sampling"], TOLERANCE)


@pytest.mark.parametrize(("link", "case"), CASES)
def test_profile_intervals_and_likelihood_ratio_tests(link, case):
    actual, expected = fit_case(link, case, ci="profile", term_tests=True)
    for key in ("ci_low", "ci_high"):
        assert_allclose(get_coefficient_field(actual, key), expected[key], TOLERANCE, atol=1e-9)
    statistics = [test["statistic"] for test in actual["term_tests"]]
    assert_allclose(statistics, expected["term_tests"], TOLERANCE)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_large_fit_reports_the_expected_information(link):
    """Repeating every row k times divides the standard errors by sqrt(k)."""
    expected, copy_count = ORACLE["fits"][link]["plain"], 2500
    data = DATA.iloc[np.tile(DATA.index, copy_count)]
    actual = oddsfit.fit(expected["formula"], data, link=link).to_dict()
    assert_allclose(get_coefficient_field(actual, "estimate"), expected["estimate"], TOLERANCE)
    std_errors = np.sqrt(copy_count) * np.array(get_coefficient_field(actual, "std_error"))
    assert_allclose(std_errors, expected["std_error"], TOLERANCE)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_nonlinearity_test_is_the_difference_in_deviance(link):
    spline, linear = (
        oddsfit.fit(f"y ~ {term} + g", DATA, link=link, term_tests=True).to_dict()
        for term in ("ns(x, 3)", "x")
    )
    (test,) = spline["nonlinearity_tests"]
    assert test["statistic"] == pytest.approx(linear["deviance"] - spline["deviance"], TOLERANCE)


def test_cloglog_profile_limit_with_an_extreme_non_event():
    """The Wald limit puts that row at an eta of 200, where its loss is exp(200)."""
    rng = np.random.default_rng(0)
    x, y = np.r_[1e6, rng.standard_normal(399)], np.r_[0, rng.integers(0, 2, 399)]
    x[1:] *= np.sign(x[1:] @ (y[1:] - y[1:].mean()))  # the other rows favour a positive slope
    result = oddsfit.fit("y ~ x", {"x": x, "y": y}, link="cloglog", ci="profile").to_dict()
    offset = result["coefficients"][1]["ci_high"] * x
    profiled = oddsfit.fit("y ~ offset(o)", {"o": offset, "y": y}, link="cloglog").to_dict()
    assert profiled["deviance"] - result["deviance"] == pytest.approx(3.841459, 1e-4)


@pytest.mark.parametrize("link", ORACLE["fits"])
def test_gradient_descent_converges_with_a_large_constant_offset(link):
    expected = oddsfit.fit("y ~ x", DATA, link=link).to_dict()
    actual = oddsfit.fit("y ~ x + offset(o)", DATA.assign(o=50), link=link, solver="gd").to_dict()
    estimates = np.add(get_coefficient_field(actual, "estimate"), [50, 0])
    assert_allclose(estimates, get_coefficient_field(expected, "estimate"), TOLERANCE)
