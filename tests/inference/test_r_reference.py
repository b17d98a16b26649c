"""Inference against R's car, emmeans and marginaleffects: see oracles/inference.R."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import oddsfit
from conftest import PENGUINS, ROOT, fit_json, get_coefficient_field, run_command, simulate_outcomes

ORACLE = json.loads((ROOT / "tests" / "oracles" / "inference.json").read_text())
FORMULA = (
    "sex ~ species * bill_depth_mm + ns(body_mass_g, df=3) + poly(flipper_length_mm, 2)"
    " + log(bill_length_mm)"
)
CONTRAST_SPECS = [
    "bill_depth_mm per 2",
    "body_mass_g from 3500 to 4000, 6500",
    "species at bill_depth_mm = 15, 18",
    "bill_length_mm from 1 to 2",
]


def get_fields(entries, *keys):
    return np.array([[entry[key] for key in keys] for entry in entries], float).squeeze()


def get_estimates_and_errors(entries):
    return get_fields(entries, "estimate", "std_error").reshape(-1, 2)


@pytest.fixture(scope="module")
def robust_result():
    options = [argument for spec in CONTRAST_SPECS for argument in ("--odds-ratio", spec)]
    options += ["--risks", "body_mass_g from 3500 to 4500", "--margins", "--term-tests"]
    return fit_json(PENGUINS, FORMULA, "--cov", "hc1", "--diagnostics", *options)


def test_splines_polynomials_and_wald_tests(robust_result):
    assert_allclose(get_coefficient_field(robust_result, "estimate"), ORACLE["coefficients"], 1e-8)
    assert_allclose(get_fields(robust_result["term_tests"], "statistic"), ORACLE["wald"], 1e-7)
    assert_allclose(
        robust_result["nonlinearity_tests"][1]["statistic"], ORACLE["nonlinearity_wald"], 1e-7
    )
    spline = fit_json(PENGUINS, FORMULA, "--term-tests")["nonlinearity_tests"][0]
    assert (spline["name"], spline["df"]) == ("ns(body_mass_g, 3)", 2)
    assert_allclose(spline["statistic"], ORACLE["nonlinearity"], 1e-7)


def test_odds_ratios_in_the_fit_and_from_a_saved_model(robust_result, tmp_path):
    assert_allclose(get_estimates_and_errors(robust_result["contrasts"]), ORACLE["contrasts"], 1e-7)
    oddsfit.fit(FORMULA, PENGUINS, cov="hc1").save(tmp_path / "model.json")
    assert (
        oddsfit.load(tmp_path / "model.json").ask(CONTRAST_SPECS).contrasts
        == robust_result["contrasts"]
    )


def test_margins_and_risks(robust_result):
    """The tolerances allow for R's finite differences."""
    margins = sorted(robust_result["margins"], key=lambda margin: margin["name"])
    assert_allclose(get_estimates_and_errors(margins), ORACLE["margins"], 1e-4)
    assert_allclose(get_estimates_and_errors(robust_result["risks"]), ORACLE["risks"], 1e-5)
    assert_allclose(
        get_estimates_and_errors(robust_result["risk_differences"]), ORACLE["difference"], 1e-5
    )
    ((estimate, std_error),) = ORACLE["log_ratio"]
    assert_allclose(
        get_fields(robust_result["risk_ratios"], "estimate", "ci_low", "ci_high"),
        np.exp(estimate + std_error * np.array([0, -1.959963985, 1.959963985])),
        1e-5,
    )


def test_prediction_intervals_inside_and_beyond_the_knots(write_file, tmp_path):
    constants = {"species": "Gentoo", "bill_depth_mm": 15, "flipper_length_mm": 210}
    new_data = {name: [value] * 3 for name, value in constants.items()}
    new_data |= {"bill_length_mm": [45] * 3, "body_mass_g": [2000, 4321, 7000]}
    result = oddsfit.fit(FORMULA, PENGUINS, level=0.9)
    assert_allclose(result.predict(new_data, limits=True, log_odds=True), ORACLE["intervals"], 1e-7)
    result.save(tmp_path / "model.json")
    lines = run_command(
        "predict", tmp_path / "model.json", write_file(new_data), "--limits"
    ).stdout.splitlines()
    assert lines[0] == "probability,log_odds,ci_low,ci_high"
    assert_allclose(
        np.loadtxt(lines[1:], delimiter=",")[:, [0, 2, 3]], expit(ORACLE["intervals"]), 1e-6
    )


def test_diagnostics_use_the_model_based_covariance(robust_result, tmp_path):
    diagnostics = robust_result["diagnostics"]
    assert_allclose(get_fields(diagnostics["inflation"], "vif"), ORACLE["vif"], 1e-6)
    assert_allclose(diagnostics["hosmer_lemeshow"]["statistic"], ORACLE["hosmer_lemeshow"], 1e-7)
    fit_json(PENGUINS, FORMULA, "--residuals", tmp_path / "rows.csv")
    rows = np.genfromtxt(tmp_path / "rows.csv", delimiter=",", skip_header=1)
    assert len(rows) == 344
    assert np.isnan(rows[3]).all()
    assert_allclose(rows[~np.isnan(rows[:, 0])][::40], ORACLE["rows"], 1e-6)
    assert np.nanargmax(rows[:, 4]) + 1 == diagnostics["influential_row"]


def test_spline_with_tied_knots():
    x = np.r_[np.zeros(40), 1:61]
    y = simulate_outcomes(np.random.default_rng(3), np.zeros(100))
    result = oddsfit.fit("y ~ 0 + ns(x, 6)", {"x": x, "y": y})
    actual = result.predict({"x": [-3, 0.5, 1.3125, 20, 60, 70]}, log_odds=True)
    assert_allclose(actual, ORACLE["tied_spline"] @ result.coefficients, 1e-9)
