"""Evaluation and effect plots under the probit and cloglog links, against SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import oddsfit
from conftest import fit_json

# The inverse link is the distribution function of each of these.
DISTRIBUTIONS = {"probit": stats.norm, "cloglog": stats.gumbel_l}

pytestmark = pytest.mark.parametrize("link", DISTRIBUTIONS)


def simulate_data(link, seed=0, row_count=800):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.uniform(-1, 1, row_count) for name in "xz"})
    data["w"] = rng.integers(1, 4, row_count)
    return data.assign(y=rng.binomial(1, DISTRIBUTIONS[link].cdf(1.5 * data.x - data.z - 0.3)))


def test_model_metrics_equal_those_of_its_probabilities(link):
    """test_metrics.py compares oddsfit.metrics with scikit-learn. It knows no link, so this also
    shows that the calibration line is fitted to the logit of the probability."""
    result = oddsfit.fit("y ~ x + z", simulate_data(link), link=link)
    data = simulate_data(link, seed=1)
    eta = np.c_[np.ones(len(data)), data.x, data.z] @ result.coefficients
    expected = oddsfit.metrics(data.y, DISTRIBUTIONS[link].cdf(eta), weights=data.w).to_dict()
    actual = result.evaluate(data, weights="w").to_dict()
    names = ["log_loss", "brier", "accuracy", "auc", "auc_low", "ks", "average_precision"]
    for name in [*names, "calibration_intercept", "calibration_slope", "confusion"]:
        assert_allclose(actual[name], expected[name], rtol=1e-9, err_msg=name)


def test_log_loss_is_finite_where_the_probability_underflows(link):
    result = oddsfit.fit("y ~ x", simulate_data(link), link=link)
    data = {"x": np.array([-900.0, 0.0, 45.0]), "y": [1, 1, 0]}
    eta = result.coefficients[0] + result.coefficients[1] * data["x"]
    distribution = DISTRIBUTIONS[link]
    # In the lower tail of cloglog, log P(event) tends to eta, and SciPy's logcdf underflows.
    first_loss = -eta[0] if link == "cloglog" else -distribution.logcdf(eta[0])
    losses = [first_loss, -distribution.logcdf(eta[1]), -distribution.logsf(eta[2])]
    assert result.evaluate(data).log_loss == pytest.approx(np.mean(losses), rel=1e-12)
    first_rows = {name: values[:2] for name, values in data.items()}
    assert result.evaluate(first_rows).log_loss == pytest.approx(np.mean(losses[:2]), rel=1e-12)


def test_effect_plot_shows_the_inverse_link_with_its_interval(link, write_file, tmp_path):
    path, model_path = write_file(simulate_data(link).to_dict("list")), tmp_path / "model.json"
    fit_json(path, "y ~ x", "--link", link, "-o", model_path, "--report", tmp_path / "report.html")
    result = oddsfit.load(model_path)
    (plot,) = json.loads(model_path.read_text())["plots"]["trends"]
    points = pd.DataFrame(plot["points"])
    design = np.c_[np.ones(len(points)), points.x]
    std_error = np.sqrt(((design @ result.covariance) * design).sum(1))
    half_widths = np.outer(std_error, [0, -1, 1]) * stats.norm.ppf(0.975)
    expected = DISTRIBUTIONS[link].cdf((design @ result.coefficients)[:, None] + half_widths)
    assert_allclose(points[["probability", "low", "high"]], expected, rtol=1e-10)
