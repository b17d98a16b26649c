"""Marginal effects, risks, contrasts, diagnostics and model comparison under each link, against
NumPy computations that use SciPy's distribution functions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit, xlogy

import oddsfit
from conftest import assert_command_fails, fit_json, run_command

# The inverse link is the distribution function of each of these.
DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
FORMULA = "y ~ x + z + I(z^2) + g + z:g"

for_each_link = pytest.mark.parametrize("link", DISTRIBUTIONS)
for_non_logit_links = pytest.mark.parametrize("link", ["probit", "cloglog"])


def simulate_data(link, row_count=500):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.uniform(-1, 1, row_count) for name in "xz"})
    data["g"], data["w"] = rng.choice(["a", "b"], row_count), rng.integers(1, 4, row_count)
    probability = DISTRIBUTIONS[link].cdf(data.x - data.z + 0.4 * (data.g == "b") - 0.3)
    data["y"], data["events"] = rng.binomial(1, probability), rng.binomial(5, probability)
    return data.assign(non_events=5 - data.events)


def build_design(data):
    is_b = data.g == "b"
    return np.c_[np.ones(len(data)), data.x, data.z, data.z**2, is_b, data.z * is_b]


def apply_delta_method(function, beta, covariance):
    """Returns a row (estimate, standard error) for each value of function(beta). The central
    differences have a relative error near 1e-9."""
    steps = 1e-5 * np.eye(len(beta))
    jacobian = np.array([function(beta + step) - function(beta - step) for step in steps]) / 2e-5
    return np.c_[function(beta), np.sqrt(np.diag(jacobian.T @ covariance @ jacobian))]


def list_estimates_with_errors(entries):
    return [(entry["estimate"], entry["std_error"]) for entry in entries]


@for_each_link
def test_marginal_effects_and_risks_match_the_delta_method(link):
    data, distribution = simulate_data(link), DISTRIBUTIONS[link]
    result = oddsfit.fit(FORMULA, data, link=link, weights="w", margins=True, risks="g")

    def compute_effects(beta):
        density = distribution.pdf(build_design(data) @ beta)
        z_slope = beta[2] + 2 * beta[3] * data.z + beta[5] * (data.g == "b")
        risks = [distribution.cdf(build_design(data.assign(g=level)) @ beta) for level in "ab"]
        x_effect, z_effect, risk_a, risk_b = np.average(
            [density * beta[1], density * z_slope, *risks], axis=1, weights=data.w
        )
        return np.array([x_effect, z_effect, risk_b - risk_a, risk_a, risk_b, risk_b / risk_a])

    expected = apply_delta_method(compute_effects, result.coefficients, result.covariance)
    actual = list_estimates_with_errors(result.margins + result.risks + result.risk_ratios)
    assert_allclose(actual, expected, rtol=1e-7)
    risk, std_error = expected[3]
    half_width = stats.norm.ppf(0.975) * std_error / (risk * (1 - risk))
    assert_allclose(
        [result.risks[0]["ci_low"], result.risks[0]["ci_high"]],
        expit(logit(risk) + np.array([-half_width, half_width])),
        rtol=1e-7,
    )


@for_each_link
def test_libsvm_marginal_effects_match_those_of_a_formula(link, write_file):
    data = simulate_data(link, 150).assign(is_b=lambda frame: (frame.g == "b").astype(int))
    lines = "".join(f"{row.y} 1:{row.x!r} 2:{row.is_b}\n" for row in data.itertuples())
    actual = fit_json(write_file(lines, "rows.txt"), "--margins", "--link", link)["margins"]
    expected = oddsfit.fit("y ~ x + g", data, link=link, margins=True).margins
    assert_allclose(list_estimates_with_errors(actual), list_estimates_with_errors(expected))


@for_each_link
@pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")
@pytest.mark.parametrize("outcome", [0, 1])
def test_perfectly_predicted_rows_contribute_their_limit(link, outcome):
    data = simulate_data(link)
    data.loc[data.g == "b", "y"] = outcome
    options = {"link": link, "margins": True, "risks": "x from 0 to 1"}
    result = oddsfit.fit("y ~ x + g", data, **options)
    active = oddsfit.fit("y ~ x", data[data.g == "a"], **options)
    active_fraction = (data.g == "a").mean()
    expected = np.array(list_estimates_with_errors(active.margins + active.risks)) * active_fraction
    expected[1:, 0] += outcome * (1 - active_fraction)
    actual = list_estimates_with_errors(result.margins[:1] + result.risks)
    assert_allclose(actual, expected, rtol=1e-7)


@for_each_link
@pytest.mark.parametrize("trial_count", [1, 5])
def test_diagnostics_follow_the_definitions_of_r(link, trial_count):
    """The definitions are those of residuals(), hatvalues() and cooks.distance() for a glm."""
    data, distribution = simulate_data(link), DISTRIBUTIONS[link]
    response = "y" if trial_count == 1 else "cbind(events, non_events)"
    events = (data.y if trial_count == 1 else data.events).to_numpy()
    result = oddsfit.fit(response + FORMULA[1:], data, link=link, diagnostics=True)
    design = build_design(data)
    eta = design @ result.coefficients
    p, q, non_events = distribution.cdf(eta), distribution.sf(eta), trial_count - events
    working_weights = trial_count * distribution.pdf(eta) ** 2 / (p * q)
    leverage = (np.linalg.qr(design * np.sqrt(working_weights)[:, None]).Q ** 2).sum(1)
    pearson = (events - trial_count * p) / np.sqrt(trial_count * p * q)
    half_deviance = xlogy(events, events / (trial_count * p))
    half_deviance += xlogy(non_events, non_events / (trial_count * q))
    expected = {
        "probability": p,
        "deviance": np.sign(pearson) * np.sqrt(2 * half_deviance),
        "pearson": pearson,
        "leverage": leverage,
        "cooks": (pearson / (1 - leverage)) ** 2 * leverage / design.shape[1],
    }
    for name, actual in result.residuals().items():
        assert_allclose(actual, expected[name], rtol=1e-7, atol=1e-10, err_msg=name)


@for_non_logit_links
def test_combination_has_no_odds_ratio(link):
    result = oddsfit.fit(FORMULA, simulate_data(link), link=link, combination="x - 2 * z")
    weights = np.array([0, 1, -2, 0, 0, 0])
    expected = weights @ result.coefficients, np.sqrt(weights @ result.covariance @ weights)
    for contrasts in result.contrasts, result.ask(combination="x - 2 * z").contrasts:
        assert_allclose(list_estimates_with_errors(contrasts), [expected])
        assert contrasts[0]["odds_ratio"] is None


@for_non_logit_links
def test_odds_ratio_request_is_an_error(link, write_file):
    data = simulate_data(link)
    with pytest.raises(ValueError, match=f"odds ratio.*{link}"):
        oddsfit.fit("y ~ x", data, link=link).ask("x")
    path = write_file(data.to_dict("list"))
    assert_command_fails(
        run_command("fit", path, "y ~ x", "--link", link, "--odds-ratio", "x"), "logit", status=2
    )


@for_non_logit_links
@pytest.mark.parametrize("assume_nested", [False, True])
def test_only_models_with_the_same_link_are_nested(link, assume_nested):
    data = simulate_data(link)
    reduced, full = (oddsfit.fit(formula, data, link=link) for formula in ("y ~ x", "y ~ x + z"))
    statistic = oddsfit.compare(reduced, full, assume_nested=assume_nested).statistic
    assert statistic == pytest.approx(reduced.deviance - full.deviance)
    with pytest.raises(ValueError, match=f"different links.*logit.*{link}"):
        oddsfit.compare(oddsfit.fit("y ~ x", data), full, assume_nested=assume_nested)
