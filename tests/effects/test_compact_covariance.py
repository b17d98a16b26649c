"""Effects of a model with a large factor, whose covariance root is compact, against NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import oddsfit
import reference
from conftest import simulate_outcomes

LEVEL_COUNT = 600


@pytest.fixture(scope="module")
def site_data():
    rng = np.random.default_rng(0)
    row_count = 30 * LEVEL_COUNT
    data = pd.DataFrame({"x": rng.normal(3, 1, row_count), "z": rng.normal(size=row_count)})
    data["site"] = np.arange(row_count) % LEVEL_COUNT
    data["size"] = rng.uniform(1, 2, LEVEL_COUNT)[data.site]  # aliased with the sites
    return data.assign(y=simulate_outcomes(rng, 0.5 * (data.x - 3) - 0.3 * data.z))


def test_effects_and_diagnostics_match_the_dense_inverse_information(site_data):
    data = site_data
    result = oddsfit.fit(
        "y ~ x + factor(site) + z",
        data,
        odds_ratio="site from 5 to 9",
        risks="x from 2 to 4",
        diagnostics=True,
    )
    design = reference.add_intercept(np.c_[data.x, np.eye(LEVEL_COUNT)[data.site, 1:], data.z])
    fitted = expit(design @ result.coefficients)
    weights = fitted * (1 - fitted)
    covariance = np.linalg.inv(design.T * weights @ design)

    contrast = np.eye(len(covariance))[1 + 9] - np.eye(len(covariance))[1 + 5]
    assert_allclose(result.contrasts[0]["std_error"] ** 2, contrast @ covariance @ contrast)
    eta_variances = ((design @ covariance) * design).sum(1)
    assert_allclose(result.residuals()["leverage"], weights * eta_variances)
    eta, _, upper = result.predict(data, log_odds=True, limits=True).T
    assert_allclose(upper - eta, stats.norm.ppf(0.975) * np.sqrt(eta_variances))
    slope_covariance = covariance[1:, 1:]
    x_inflation = slope_covariance[0, 0] * np.linalg.inv(slope_covariance)[0, 0]
    assert_allclose(result.diagnostics["inflation"][0]["vif"], x_inflation)

    design[:, 1] = 2
    risks = expit(design @ result.coefficients)
    gradient = (risks * (1 - risks)) @ design / len(data)
    assert_allclose(result.risks[0]["estimate"], risks.mean())
    assert_allclose(result.risks[0]["std_error"] ** 2, gradient @ covariance @ gradient)


def test_only_observed_combinations_of_aliased_columns_have_intervals(site_data):
    result = oddsfit.fit("y ~ size + factor(site) + x", site_data, odds_ratio=["size", "x"])
    assert [contrast["state"] for contrast in result.contrasts] == ["aliased", "finite"]
    rows = site_data[:LEVEL_COUNT]
    expected = oddsfit.fit("y ~ factor(site) + x", site_data).predict(rows, limits=True)
    assert_allclose(result.predict(rows, limits=True), expected)
    assert np.isnan(result.predict(rows.assign(size=5), limits=True)[:, 1:]).all()
