"""The link in auxiliary fits and in penalised fits, and the features that need the logit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from sklearn.metrics import log_loss

import oddsfit
from conftest import PENGUINS, assert_command_fails, get_coefficient_field, run_command

pytestmark = pytest.mark.parametrize("link", ["probit", "cloglog"])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(160, 3)), columns=list("abc"))
    return frame.assign(y=(rng.random(160) < ndtr(frame.a - 0.5)) * 1, g=np.arange(160) % 4)


def compute_held_out_loss(data, **options):
    probabilities = np.empty(len(data))
    for group in range(4):
        is_held_out = data.g == group
        model = oddsfit.fit("y ~ a + b + c", data[~is_held_out], **options)
        probabilities[is_held_out] = model.predict(data[is_held_out])
    return log_loss(data.y, probabilities)


@pytest.mark.parametrize("options", [{}, {"lambda_": 0.1}, {"lambda_": 0.01, "l1_ratio": 1}])
def test_odds_ratios_are_null(link, data, options):
    result = oddsfit.fit("y ~ a + b", data, link=link, **options).to_dict()
    assert get_coefficient_field(result, "odds_ratio") == [None] * 3


def test_cross_validation_matches_separate_fits(link, data):
    lambdas, options = [0.1, 0.01], {"link": link, "l1_ratio": 0.5}
    result = oddsfit.fit("y ~ a + b + c", data, lambdas=lambdas, cv=4, cv_group="g", **options)
    actual = [point["cv_loss"] for point in result.to_dict()["path"]["points"]]
    expected = [compute_held_out_loss(data, lambda_=value, **options) for value in lambdas]
    assert_allclose(actual, expected, 1e-8)


def test_validation_refits_with_the_link(link, data):
    result = oddsfit.fit("y ~ a + b + c", data, link=link, validate=4, cv_group="g")
    actual = result.validation["cross_validated"]["log_loss"]
    assert actual == pytest.approx(compute_held_out_loss(data, link=link), 1e-8)


def test_bootstrap_of_a_saturated_model_is_independent_of_the_link(link, data):
    """Every link gives a saturated model the observed proportions."""
    actual, expected = (
        oddsfit.fit("y ~ factor(g)", data, link=name, bootstrap=30).validation["corrected"]
        for name in (link, "logit")
    )
    for key in ("log_loss", "brier"):
        assert actual[key] == pytest.approx(expected[key], 1e-8)


def test_crude_estimates_use_the_link(link, data):
    crude = oddsfit.fit("y ~ a + b", data, link=link, crude=True).to_dict()["crude"][0]
    expected = oddsfit.fit("y ~ a", data, link=link).to_dict()["coefficients"][1]
    assert crude == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")
def test_separation_gives_the_limiting_fit(link, data):
    is_separated = (data.index < 30) & (data.y == 1)
    result = oddsfit.fit("y ~ a + rare", data.assign(rare=is_separated * 1), link=link).to_dict()
    expected = oddsfit.fit("y ~ a", data[~is_separated], link=link).to_dict()
    assert get_coefficient_field(result, "state") == ["finite", "finite", "plus_infinity"]
    for key in ("estimate", "std_error"):
        actual = get_coefficient_field(result, key)[:2]
        assert_allclose(actual, get_coefficient_field(expected, key), 1e-9)


@pytest.mark.parametrize(
    "options",
    [["--firth"], ["--multinomial"], ["--event-rate", 0.1], ["--odds-ratio", "body_mass_g"]],
)
def test_features_of_the_logit_are_rejected_with_the_reason(link, options):
    done = run_command("fit", PENGUINS, "sex ~ body_mass_g", "--link", link, *options)
    assert_command_fails(done, "logit", status=2)
