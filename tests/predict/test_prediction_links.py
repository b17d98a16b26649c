"""Predictions of each link, against SciPy's distribution functions."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import oddsfit
from conftest import run_command

# The inverse link is the distribution function of each of these.
DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
FORMULA = "y ~ x + g + offset(shift)"

pytestmark = pytest.mark.parametrize("link", DISTRIBUTIONS)


def simulate_data(link, row_count=600):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=row_count), "g": rng.choice(list("abc"), row_count)})
    data["shift"] = rng.uniform(-0.5, 0.5, row_count)
    eta = 0.8 * data.x + 0.5 * (data.g == "b") + data["shift"]
    return data.assign(y=(rng.random(row_count) < DISTRIBUTIONS[link].cdf(eta)).astype(int))


def build_design(data):
    return np.c_[np.ones(len(data)), data.x, data.g == "b", data.g == "c"]


def test_confidence_intervals_are_transformed_wald_intervals(link):
    data = simulate_data(link)
    result = oddsfit.fit(FORMULA, data, link=link)
    design = build_design(data)
    eta = design @ result.coefficients + data["shift"].to_numpy()
    std_error = np.sqrt(np.einsum("ij,jk,ik->i", design, result.covariance, design))
    expected = eta[:, None] + np.outer(std_error, [0, -1, 1]) * stats.norm.ppf(0.95)
    options = {"limits": True, "level": 0.9}
    assert_allclose(result.predict(data, log_odds=True, **options), expected, atol=1e-12)
    assert_allclose(result.predict(data, **options), DISTRIBUTIONS[link].cdf(expected), rtol=1e-11)


def test_small_probabilities_have_full_relative_accuracy(link):
    result = oddsfit.fit("y ~ x", simulate_data(link), link=link)
    new_data = {"x": np.r_[np.linspace(-35, 35, 71), -1e300, 1e300]}
    eta = result.predict(new_data, log_odds=True)
    with np.errstate(over="ignore"):
        assert_allclose(result.predict(new_data), DISTRIBUTIONS[link].cdf(eta), rtol=1e-12)


@pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")
def test_separated_level_has_probability_zero_and_no_interval(link):
    data = simulate_data(link)
    data.loc[data.g == "c", "y"] = 0
    actual = oddsfit.fit("y ~ x + g", data, link=link).predict(data, limits=True)
    active = data[data.g != "c"]
    expected = oddsfit.fit("y ~ x + g", active, link=link).predict(active, limits=True)
    assert_allclose(actual[data.g != "c"], expected, rtol=1e-7)
    np.testing.assert_equal(actual[data.g == "c"], [[0, np.nan, np.nan]] * (data.g == "c").sum())


def test_command_names_the_linear_predictor_and_its_contributions(link, tmp_path):
    data = simulate_data(link)
    result = oddsfit.fit(FORMULA, data, link=link)
    result.save(tmp_path / "model.json")
    data.to_csv(tmp_path / "data.csv", index=False)
    output = run_command(
        "predict", tmp_path / "model.json", tmp_path / "data.csv", "--contributions"
    ).stdout
    header, *rows = csv.reader(output.splitlines())
    scale = "log_odds" if link == "logit" else "linear_predictor"
    terms = ["(Intercept)", "x", "g", "(offset)"]
    assert header == ["probability", scale, *(f"{scale}[{term}]" for term in terms)]
    values = np.array(rows, float)
    assert_allclose(values[:, 3], data.x * result.coefficients[1])
    assert_allclose(values[:, 2:].sum(1), values[:, 1], atol=1e-12)
    assert_allclose(values[:, 0], DISTRIBUTIONS[link].cdf(values[:, 1]), rtol=1e-12)
