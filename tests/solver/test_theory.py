"""Verifies docs/theory.md. The C tests cover finite differences and extreme values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from conftest import PENGUINS, assert_command_fails, fit_json, get_coefficient_field, run_command

FORMULA = "sex ~ species + bill_depth_mm + body_mass_g"


def trace_losses(*options):
    process = run_command("fit", PENGUINS, FORMULA, "--trace", *options)
    assert process.returncode == 0, process.stderr
    return np.array([float(line.split()[-1]) for line in process.stderr.splitlines()])


def predict_probabilities(model, data):
    return np.array(
        [
            float(line.split(",")[0] or "nan")
            for line in run_command("predict", model, data).stdout.splitlines()[1:]
        ]
    )


def test_the_mean_log_loss_is_minus_the_log_likelihood_over_n(tmp_path):
    result = fit_json(PENGUINS, FORMULA, "-o", tmp_path / "model.json")
    sex = np.array([line.split(",")[6] for line in PENGUINS.read_text().splitlines()[1:]])
    male = predict_probabilities(tmp_path / "model.json", PENGUINS)
    row_losses = -np.log(np.where(sex == "male", male, 1 - male)[sex != "NA"])
    assert row_losses.mean() == pytest.approx(-result["log_likelihood"] / result["n"], rel=1e-13)
    assert trace_losses()[-1] == pytest.approx(row_losses.mean(), rel=1e-13)


@pytest.mark.parametrize("rate", [[], ["--learning-rate", "2"]])
def test_gradient_descent_converges_to_the_newton_estimate(rate):
    newton, descent = (
        fit_json(PENGUINS, FORMULA),
        fit_json(PENGUINS, FORMULA, "--solver", "gd", *rate),
    )
    for key in ("estimate", "std_error"):
        assert_allclose(
            get_coefficient_field(descent, key), get_coefficient_field(newton, key), rtol=1e-8
        )
    trace = trace_losses("--solver", "gd", *rate)
    assert trace[0] == pytest.approx(np.log(2))
    assert np.all(np.diff(trace) < 1e-14)
    assert len(trace) == descent["iterations"] + 1 > 3 * newton["iterations"]


def test_gradient_descent_converges_when_ill_conditioned():
    formula = "sex ~ species * flipper_length_mm"
    newton, descent = fit_json(PENGUINS, formula), fit_json(PENGUINS, formula, "--solver", "gd")
    assert_allclose(
        get_coefficient_field(descent, "z"), get_coefficient_field(newton, "z"), atol=1e-6
    )


def test_fixed_rate_follows_the_update_formula(write_file):
    x, y = np.array([1.0, 2, 3, 5, 8, 9]), np.array([0, 1, 0, 1, 0, 1])
    design, beta, expected = (
        np.column_stack([np.ones(6), (x - x.mean()) / x.std()]),
        np.zeros(2),
        [],
    )
    for _ in range(4):
        mu = 1 / (1 + np.exp(-design @ beta))
        expected.append(-np.mean(np.log(np.where(y, mu, 1 - mu))))
        beta -= 0.7 * design.T @ (mu - y) / 6
    process = run_command(
        "fit",
        write_file({"y": y, "x": x}),
        "y ~ x",
        "--solver",
        "gd",
        "--learning-rate",
        0.7,
        "--trace",
    )
    assert_allclose(
        [float(line.split()[-1]) for line in process.stderr.splitlines()[:4]], expected, rtol=1e-13
    )


@pytest.mark.parametrize("rate", [60, 1e4, 1e300])
def test_divergent_rate_is_an_error(rate):
    assert_command_fails(
        run_command("fit", PENGUINS, FORMULA, "--solver", "gd", "--learning-rate", rate),
        "diverges",
        "smaller rate",
    )


def test_tiny_rate_reaches_the_iteration_limit():
    process = run_command(
        "fit", PENGUINS, FORMULA, "--solver", "gd", "--learning-rate", 1e-4, "--max-iterations", 500
    )
    assert_command_fails(process, "did not converge in 500 iterations")


def test_one_unit_multiplies_the_odds_by_exp_of_the_coefficient(write_file, tmp_path):
    depth = fit_json(PENGUINS, FORMULA, "-o", tmp_path / "model.json")["coefficients"][3]
    new_data = write_file(
        {
            "species": ["Adelie"] * 2 + ["Gentoo"] * 2,
            "bill_depth_mm": [17, 18, 14.5, 15.5],
            "body_mass_g": [3500] * 2 + [5000] * 2,
        }
    )
    probability = predict_probabilities(tmp_path / "model.json", new_data)
    odds = probability / (1 - probability)
    assert_allclose(odds[1::2] / odds[::2], np.exp(depth["estimate"]), rtol=1e-12)
    assert depth["odds_ratio"] == pytest.approx(np.exp(depth["estimate"]), rel=1e-15)
