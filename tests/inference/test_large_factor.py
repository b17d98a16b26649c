"""The compact covariance of a model with a large factor, against dense linear algebra."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import binding
import oddsfit
from conftest import get_coefficient_field, simulate_outcomes

ROWS_PER_LEVEL = 12
# Above 1,000 coefficients, the covariance matrix is computed on request and is not saved.
EAGER_LEVEL_COUNT, DEFERRED_LEVEL_COUNT = 300, 1050


def generate_data(level_count):
    """Every level has both outcomes. `size` is constant within a level."""
    rng = np.random.default_rng(level_count)
    level = np.arange(level_count).repeat(ROWS_PER_LEVEL)
    data = pd.DataFrame({"site": [f"s{k:04}" for k in level], "z": rng.normal(size=len(level))})
    data["x"], data["size"] = rng.normal(50, 3, len(level)), rng.normal(size=level_count)[level]
    data["y"] = simulate_outcomes(rng, (data.x - 50) / 5)
    data.loc[::ROWS_PER_LEVEL, "y"], data.loc[1::ROWS_PER_LEVEL, "y"] = 0, 1
    return data


def build_design(data, names):
    """Returns the columns called `names`, except the intercept."""
    indicators = pd.get_dummies(data.site, dtype=float).add_prefix("site[").add_suffix("]")
    return pd.concat([data, indicators], axis=1)[names[1:]].to_numpy(float)


def compute_dense_covariance(data, result):
    x = np.c_[np.ones(len(data)), build_design(data, result.names)]
    probability = expit(x @ result.coefficients)
    return np.linalg.inv(x.T @ (x * (probability * (1 - probability))[:, None])), x


def save_and_parse(result, path):
    result.save(path)
    return json.loads(path.read_text())


@pytest.mark.parametrize("formula", ["y ~ site + x + z", "y ~ x + site + z", "y ~ x + z + site"])
@pytest.mark.parametrize("level_count", [EAGER_LEVEL_COUNT, DEFERRED_LEVEL_COUNT])
def test_covariance_is_the_inverse_information(tmp_path, level_count, formula):
    data = generate_data(level_count)
    result = oddsfit.fit(formula, data)
    expected, _ = compute_dense_covariance(data, result)
    std_errors = get_coefficient_field(result.to_dict(), "std_error")
    # The fit's Hessian is from before its last Newton step, which is about 1e-9 long.
    assert_allclose(std_errors, np.sqrt(expected.diagonal()), 1e-8)
    assert_allclose(result.covariance, expected, atol=1e-8)

    document = save_and_parse(result, tmp_path / "model.json")
    assert document["root"] is None
    assert len(document["compact_root"]["columns"]) == 3
    assert (document["covariance"] is None) == (level_count == DEFERRED_LEVEL_COUNT)
    loaded = oddsfit.load(tmp_path / "model.json")
    assert_array_equal(loaded.covariance, result.covariance)
    assert save_and_parse(loaded, tmp_path / "copy.json") == document


def test_threads_can_request_a_deferred_matrix_together():
    data = generate_data(DEFERRED_LEVEL_COUNT)
    expected, result = (oddsfit.fit("y ~ x + site", data) for _ in range(2))
    with ThreadPoolExecutor(4) as executor:
        for actual in executor.map(lambda _: result.covariance, range(4)):
            assert_array_equal(actual, expected.covariance)


def test_contrasts_and_prediction_intervals_of_a_saved_model(tmp_path):
    data = generate_data(DEFERRED_LEVEL_COUNT)
    oddsfit.fit("y ~ x + site + z", data).save(tmp_path / "model.json")
    model = oddsfit.load(tmp_path / "model.json")
    covariance, x = compute_dense_covariance(data, model)
    weights = np.zeros(len(covariance))
    weights[[model.names.index(name) for name in ("site[s0005]", "site[s0900]", "z")]] = 1, -1, 2
    (contrast,) = model.ask(combination="site[s0005] - site[s0900] + 2 * z").contrasts
    assert contrast["std_error"] == pytest.approx(np.sqrt(weights @ covariance @ weights), 1e-9)
    eta, _, upper = model.predict(data[::97], limits=True, log_odds=True).T
    expected = 1.959963984540054 * np.sqrt((x[::97] @ covariance * x[::97]).sum(1))
    assert_allclose(upper - eta, expected, 1e-8)


@pytest.mark.parametrize("separated_sites", [[], ["s0007", "s0100"], ["s0000", "s0007"]])
@pytest.mark.parametrize("formula", ["y ~ x + site", "y ~ size + site + x", "y ~ site + size + x"])
@pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")
def test_aliased_and_separated_levels_match_a_dense_fit(tmp_path, formula, separated_sites):
    data = generate_data(EAGER_LEVEL_COUNT)
    data.loc[data.site.isin(separated_sites), "y"] = 0
    result = oddsfit.fit(formula, data)
    expected = binding.fit(build_design(data, result.names), data.y)
    for key in ("estimate", "std_error"):
        actual = np.array(get_coefficient_field(result.to_dict(), key), float)
        assert_allclose(actual, getattr(expected, key), 1e-7, atol=1e-9)
    assert_allclose(np.sqrt(result.covariance.diagonal()), expected.std_error, 1e-7)

    # The other levels' predictions have the intervals of a fit without the separated rows.
    is_active = ~data.site.isin(separated_sites)
    limiting_fit = oddsfit.fit("y ~ x + site", data[is_active])
    result.save(tmp_path / "model.json")
    assert_allclose(
        oddsfit.load(tmp_path / "model.json").predict(data[is_active], limits=True),
        limiting_fit.predict(data[is_active], limits=True),
        1e-7,
    )


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("kind", ["model", "hc3"])
def test_estimators_and_links_match_a_dense_fit(link, kind):
    data = generate_data(EAGER_LEVEL_COUNT)
    result = oddsfit.fit("y ~ x + site + z", data, link=link, cov=kind)
    expected = binding.fit(
        build_design(data, result.names),
        data.y,
        link={"logit": 0, "cloglog": 2}[link],
        covariance={"model": 1, "hc3": 4}[kind],
    )
    assert_allclose(get_coefficient_field(result.to_dict(), "std_error"), expected.std_error, 1e-8)


def test_diagnostics_and_nonlinearity_test():
    data = generate_data(EAGER_LEVEL_COUNT)
    result = oddsfit.fit("y ~ x + site + z", data, diagnostics=True)
    covariance, x = compute_dense_covariance(data, result)
    probability = expit(x @ result.coefficients)
    leverage = probability * (1 - probability) * (x @ covariance * x).sum(1)
    assert_allclose(result.residuals()["leverage"], leverage, 1e-8)
    slopes = covariance[1:, 1:]
    expected_vif = (slopes.diagonal() * np.linalg.inv(slopes).diagonal())[[0, -1]]
    inflation = result.to_dict()["diagnostics"]["inflation"]
    assert_allclose([inflation[0]["vif"], inflation[2]["vif"]], expected_vif, 1e-8)

    quadratic = oddsfit.fit("y ~ poly(x, 2) + site + z", data, term_tests=True).to_dict()
    expected = result.to_dict()["deviance"] - quadratic["deviance"]
    assert quadratic["nonlinearity_tests"][0]["statistic"] == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize(
    ("key", "corrupt"),
    [
        ("diagonal", lambda values: values[1:]),
        ("indices", lambda values: values[::-1]),
        ("indices", lambda values: [*values[:-1], 10**6]),
        ("columns", lambda values: values[1:]),
        ("columns", lambda values: [column[1:] for column in values]),
    ],
)
def test_damaged_compact_root_is_rejected(tmp_path, key, corrupt):
    path = tmp_path / "model.json"
    document = save_and_parse(oddsfit.fit("y ~ x + site", generate_data(EAGER_LEVEL_COUNT)), path)
    document["compact_root"][key] = corrupt(document["compact_root"][key])
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f'damaged: "{key}"'):
        oddsfit.load(path)
