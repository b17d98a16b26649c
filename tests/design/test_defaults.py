"""Default settings either give the intended analysis or an error that names the alternative."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import binding
import oddsfit
import reference
from conftest import (
    PENGUINS,
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_outcomes,
)


@pytest.fixture
def survey_data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = simulate_outcomes(rng, x - 0.5).astype(int)
    return pd.DataFrame({"y": y, "x": x, "w": rng.uniform(20, 400, 300), "id": np.arange(300) % 50})


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", PENGUINS, "sex ~ year", "--cluster", "island", "--cluster", "species"],
        ["fit", PENGUINS, "sex ~ year", "--level=0.9", "--lev", "0.99"],
        ["fit", PENGUINS, "sex ~ year", "--sep", ",", "--sep", ";"],
        ["fit", PENGUINS, "sex ~ year", "--output", "a.json", "-o", "b.json"],
        ["predict", "model.json", PENGUINS, "--threshold", "0.5", "--threshold", "0.2"],
        ["evaluate", "model.json", PENGUINS, "--weights", "year", "--weights", "body_mass_g"],
        ["export", "model.json", "--to", "c", "--to", "sql"],
    ],
)
def test_conflicting_option_values_are_a_usage_error(arguments):
    option = next(argument for argument in map(str, arguments) if argument.startswith("--")).split(
        "="
    )[0]
    assert_command_fails(
        run_command(*arguments), option, "takes one value", arguments[-1], status=2
    )


def test_option_may_repeat_with_the_same_value(tmp_path):
    options = ["--event", "female", "-o", tmp_path / "model.json", "--json"]
    assert fit_json(PENGUINS, "sex ~ year", *options, *options)["event"] == "female"


@pytest.mark.parametrize("options", [[], ["--firth"], ["--cluster", "id"], ["--multinomial"]])
def test_fractional_frequency_weight_is_an_error(survey_data, write_file, options):
    survey_data["w"] = np.where(survey_data.index == 200, 2.5, 2)
    process = run_command("fit", write_file(dict(survey_data)), "y ~ x", "--weights", "w", *options)
    assert_command_fails(process, "line 202", "'w' is 2.5", "--sampling-weights")


def test_fractional_weights_are_counts_with_explicit_covariance(survey_data):
    design, y, weights = reference.add_intercept(survey_data.x), survey_data.y, survey_data.w
    coefficients, std_errors = reference.fit_newton(design, y.to_numpy(), weights.to_numpy())
    result = oddsfit.fit("y ~ x", survey_data, weights="w", cov="model")
    assert_allclose([result.coefficients, result.std_errors], [coefficients, std_errors])
    estimator = oddsfit.LogisticRegression(C=np.inf).fit(design[:, 1:], y, weights)
    assert_allclose(estimator.coef_[0], coefficients[1:], rtol=1e-6)
    with pytest.raises(ValueError, match=r"weights?\[0\].*sampling_weights"):
        estimator.set_params(inference=True).fit(design[:, 1:], y, weights)


def test_auc_interval_does_not_count_fractional_weights_as_observations(survey_data):
    result = oddsfit.fit("y ~ x", survey_data)
    expected = result.evaluate(survey_data).auc_std_error
    actual = result.evaluate(survey_data.assign(w=250.5), weights="w").auc_std_error
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("categories", "event"),
    [
        (["YES", "no"], "YES"),
        (["True", "False"], "True"),
        (["Control", "Case"], "Case"),
        (["positive", "negative"], "positive"),
        (["Y", "N"], "Y"),
        (["low", "high"], "high"),
    ],
)
def test_default_event_of_categorical_response(survey_data, categories, event):
    codes = survey_data.y if categories[1] == event else 1 - survey_data.y
    response = pd.Categorical.from_codes(codes, categories, ordered=True)
    result = oddsfit.fit("y ~ x", survey_data.assign(y=response))
    expected, _ = reference.fit_newton(reference.add_intercept(survey_data.x), survey_data.y.values)
    assert result.event == event
    assert_allclose(result.coefficients, expected)


def test_explicit_reference_overrides_conventional_event(survey_data, write_file):
    path = write_file({"y": np.where(survey_data.y, "case", "control"), "x": survey_data.x})
    default, explicit = fit_json(path, "y ~ x"), fit_json(path, 'factor(y, ref="case") ~ x')
    assert (default["event"], explicit["event"]) == ("case", "control")
    assert_allclose(
        get_coefficient_field(default, "estimate"),
        np.negative(get_coefficient_field(explicit, "estimate")),
    )


def test_library_rejects_fractional_weights_of_arrays(survey_data):
    with pytest.raises(binding.FitError, match=r"weights\[0\].*--sampling-weights"):
        binding.fit(survey_data[["x"]].to_numpy(), survey_data.y, weights=survey_data.w)


def test_library_rejects_l1_ratio_without_penalty(survey_data):
    with pytest.raises(binding.FitError, match="--l1-ratio needs a penalty"):
        binding.fit(survey_data[["x"]].to_numpy(), survey_data.y, l1_ratio=0.5)


@pytest.mark.parametrize(("cluster_count", "expects_warning"), [(3, True), (29, True), (30, False)])
def test_report_warns_of_few_clusters(survey_data, tmp_path, cluster_count, expects_warning):
    data = survey_data.assign(id=survey_data.index % cluster_count)
    oddsfit.fit("y ~ x", data, cluster="id", report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("Few clusters" in page) == expects_warning
    assert ("no check found a problem" in page) != expects_warning


@pytest.mark.parametrize("trial_count", [1, 2, 5, 12, 80])
def test_binomial_groups_cause_no_overdispersion_warning(trial_count):
    rng = np.random.default_rng(trial_count)
    x = rng.normal(size=3000)
    data = {"x": x, "s": rng.binomial(trial_count, expit(0.3 * x))}
    assert "dispers" not in str(oddsfit.fit(f"cbind(s, {trial_count} - s) ~ x", data))


def test_overdispersion_is_reported_unless_standard_errors_are_robust():
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    data = {"x": x, "s": rng.binomial(30, expit(x + 0.7 * rng.normal(size=80)))}
    result = oddsfit.fit("cbind(s, 30 - s) ~ x", data)
    assert f"Overdispersion: the deviance is {result.deviance / 78:.1f} times" in str(result)
    assert "Overdispersion" in result.paper_table("md")
    assert "dispers" not in str(oddsfit.fit("cbind(s, 30 - s) ~ x", data, cov="hc3"))


def test_paper_table_note_counts_perfectly_predicted_observations(survey_data):
    data = survey_data.assign(z=(survey_data.y == 1) & (survey_data.index < 50))
    with pytest.warns(oddsfit.SeparationWarning):
        table = oddsfit.fit("y ~ x + z", data).paper_table("md")
    assert f"{data.z.sum()} of 300 observations are perfectly predicted" in table


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}, {"sampling_weights": "w"}])
def test_separation_note_suggests_firth_only_where_it_is_available(survey_data, options):
    data = survey_data.assign(z=(survey_data.y == 1) & (survey_data.index < 50))
    with pytest.warns(oddsfit.SeparationWarning):
        assert ("firth=True" in str(oddsfit.fit("y ~ x + z", data, **options))) == (not options)
