"""Contrasts, marginal effects and risks of separated data."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import expit

import oddsfit
import reference
from conftest import CASE_MULTIPLIER, simulate_classes, simulate_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")


def index_by_name(estimates):
    return {estimate["name"]: estimate for estimate in estimates}


@pytest.fixture
def separated_cohort():
    """The site "a" has no events."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=500), "arm": rng.choice(["c", "t"], 500)})
    data["site"], data["family"] = rng.choice(list("abc"), 500), rng.integers(60, size=500)
    data["y"] = simulate_outcomes(rng, data.x + (data.arm == "t")) * (data.site != "a")
    return data


@pytest.mark.parametrize("wards", ["pqrst", "tsrqp", "qtpsr"])
def test_confounded_contrast_is_aliased_for_any_level_order(wards):
    data = pd.DataFrame({"arm": list("cctcc"), "ward": list(wards), "s": [5, 9, 14, 0, 7], "f": 11})
    data.loc[4, "arm"] = "t"
    rows = data.melt(["arm", "ward"], var_name="y", value_name="count")
    options = {"weights": "count", "cov": "hc0", "term_tests": True, "margins": True}
    result = oddsfit.fit("y ~ arm + ward", rows, odds_ratio="arm", risks="arm", **options)
    assert result.status == "separated"
    for estimate in result.contrasts[0], result.margins[0], result.risk_differences[0]:
        assert estimate["state"] == "aliased"
    assert result.term_tests[0]["df"] == 0
    unobserved_cell = {"arm": ["t"], "ward": [wards[0]]}
    assert np.isnan(result.predict(unobserved_cell, limits=True)[0, 1:]).all()


@pytest.mark.parametrize("cluster", [None, "family"])
def test_marginal_effects_equal_scaled_effects_of_the_active_rows(separated_cohort, cluster):
    active = separated_cohort[separated_cohort.site != "a"]
    design = reference.add_intercept(np.c_[active.x, active.arm == "t", active.site == "c"])
    beta, _ = reference.fit_newton(design, active.y.to_numpy())
    fitted = expit(design @ beta)
    covariance = np.linalg.inv(design.T * (fitted * (1 - fitted)) @ design)
    if cluster:
        scores = pd.DataFrame(design * (active.y.to_numpy() - fitted)[:, None])
        sums = scores.groupby(active.family.to_numpy()).sum().to_numpy()
        covariance = covariance @ sums.T @ sums @ covariance * len(sums) / (len(sums) - 1)

    def compute_marginal_effects(b):
        eta = b[0] + b[1] * separated_cohort.x + b[2] * (separated_cohort.arm == "t")
        untreated = (b[0] + b[1] * active.x + b[3] * (active.site == "c")).to_numpy()
        slope = b[1] * expit(design @ b) * expit(-design @ b)
        change = expit(untreated + b[2]) - expit(untreated)
        return np.array([slope.sum(), change.sum(), expit(eta).sum()]) / len(separated_cohort)

    steps = 1e-6 * np.eye(4)
    jacobian = (
        np.array(
            [compute_marginal_effects(beta + h) - compute_marginal_effects(beta - h) for h in steps]
        )
        / 2e-6
    )
    result = oddsfit.fit("y ~ x + arm + site", separated_cohort, margins=True, cluster=cluster)
    actual = [index_by_name(result.margins)[name] for name in ("x", "arm[t]", "site[b]")]
    assert_allclose(
        [effect["estimate"] for effect in actual], compute_marginal_effects(beta), rtol=1e-8
    )
    expected_errors = np.sqrt(np.diag(jacobian.T @ covariance @ jacobian))
    assert_allclose([effect["std_error"] for effect in actual], expected_errors, rtol=1e-6)


def test_risk_of_zero_has_no_standard_error(separated_cohort):
    result = oddsfit.fit("y ~ site", separated_cohort, risks=["site", "site from b to a"])
    risks, ratios = index_by_name(result.risks), index_by_name(result.risk_ratios)
    assert (risks["site=a"]["estimate"], risks["site=a"]["std_error"]) == (0, None)
    assert risks["site=b"]["estimate"] == pytest.approx(
        separated_cohort.y[separated_cohort.site == "b"].mean()
    )
    assert ratios["site b vs a"]["state"] == "plus_infinity"
    assert (ratios["site a vs b"]["estimate"], ratios["site a vs b"]["ci_high"]) == (0, None)


def test_risk_between_completely_separated_classes_is_undetermined():
    data = {"x": [1, 2, 3, 7, 8, 9], "y": [0, 0, 0, 1, 1, 1]}
    result = oddsfit.fit("y ~ x", data, risks="x from 2.5 to 4, 6.9, 20", margins=True)
    assert [risk["estimate"] for risk in result.risks] == [0, None, None, 1]
    assert result.margins[0]["state"] == "undetermined"


def test_multinomial_risks_with_an_empty_cell_are_the_observed_proportions():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {"g": rng.choice(list("abc"), 300), "y": simulate_classes(rng, np.zeros((300, 3)))}
    )
    data = data[~((data.g == "b") & (data.y == 0) | (data.g == "c") & (data.y == 2))]
    result = oddsfit.fit("y ~ g", data, multinomial=True, risks="g")
    expected = pd.crosstab(data.y, data.g, normalize="columns").to_numpy().ravel()
    assert_allclose([risk["estimate"] for risk in result.risks], expected, atol=1e-12)


def compute_limit(row, signed_design, beta):
    """The limit of a row's probability by linear programming, or NaN if it is not unique."""
    can_decrease, can_increase = (
        linprog(sign * row, -signed_design, np.zeros(len(signed_design)), bounds=(-1, 1)).fun
        < -1e-7
        for sign in (1, -1)
    )
    if can_decrease and can_increase:
        return np.nan
    return float(can_increase) if can_decrease or can_increase else expit(row @ beta)


def test_risks_agree_with_linear_programming():
    states = set()
    for seed in range(25 * CASE_MULTIPLIER):
        rng = np.random.default_rng(seed)
        x = rng.integers(3, size=(14, 3)).astype(float)
        y = simulate_outcomes(rng, (x - 1) @ [2.5, -1.5, 1])
        design = reference.add_intercept(x)
        is_predicted, coefficient_states = reference.find_separation(design, y)
        if not is_predicted.any() or "aliased" in coefficient_states or y.std() == 0:
            continue
        active, beta = design[~is_predicted], np.zeros(4)
        if columns := reference.find_independent_columns(active):
            beta[columns] = reference.fit_newton(active[:, columns], y[~is_predicted])[0]
        data = dict(zip("abcy", [*x.T, y], strict=True))
        result = oddsfit.fit("y ~ a + b + c", data, risks="a from -1 to 1, 4")
        for value, risk in zip((-1, 1, 4), result.risks, strict=True):
            rows, counts = np.unique(design * [1, 0, 1, 1], axis=0, return_counts=True)
            arguments = itertools.repeat(design * (2 * y - 1)[:, None]), itertools.repeat(beta)
            limits = list(map(compute_limit, rows + np.array([0, value, 0, 0]), *arguments))
            expected = np.average(limits, weights=counts)
            states.add(risk["state"])
            assert risk["estimate"] == (None if np.isnan(expected) else pytest.approx(expected)), (
                seed
            )
    assert states == {"finite", "undetermined"}
