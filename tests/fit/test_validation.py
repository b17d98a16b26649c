"""Internal validation by the bootstrap and cross-validation, and the event-rate correction."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

import oddsfit
from conftest import (
    PENGUINS,
    assert_command_fails,
    fit_json,
    run_command,
    simulate_classes,
    simulate_outcomes,
)


def generate_noisy_data(row_count, column_count, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return data.assign(y=simulate_outcomes(rng, data.x0))


def test_bootstrap_matches_efrons_optimism():
    data, rng, optimism = generate_noisy_data(200, 10), np.random.default_rng(0), []
    for _ in range(300):
        sample = data.iloc[rng.integers(0, 200, 200)]
        refit = oddsfit.fit("y ~ .", sample)
        optimism.append(
            roc_auc_score(sample.y, refit.predict(sample))
            - roc_auc_score(data.y, refit.predict(data))
        )
    result = oddsfit.fit("y ~ .", data, bootstrap=3000)
    assert result.metrics["auc"] == result.evaluate(data).auc
    actual = result.metrics["auc"] - result.validation["corrected"]["auc"]
    assert actual == pytest.approx(np.mean(optimism), abs=3.5 * np.std(optimism) / np.sqrt(300))
    assert "Overfitting" in repr(result)


def test_leave_one_out_matches_separate_fits():
    data = generate_noisy_data(60, 3)
    held_out_probabilities = [
        oddsfit.fit("y ~ .", data.drop(index=i), lambda_=0.02).predict(data[i : i + 1])[0]
        for i in range(60)
    ]
    actual = oddsfit.fit("y ~ .", data, lambda_=0.02, validate=60).validation["cross_validated"]
    assert (actual["log_loss"], actual["auc"]) == (
        pytest.approx(log_loss(data.y, held_out_probabilities)),
        None,
    )


def test_auc_is_averaged_over_folds():
    data = generate_noisy_data(120, 3).assign(g=np.arange(120) % 4)
    aucs = [
        oddsfit.fit("y ~ . - g", data[data.g != k]).evaluate(data[data.g == k]).auc
        for k in range(4)
    ]
    actual = oddsfit.fit("y ~ .", data, validate=4, cv_group="g").validation["cross_validated"]
    assert actual["auc"] == pytest.approx(np.mean(aucs))
    assert oddsfit.fit("y ~ 1", data, validate=20).validation["cross_validated"]["auc"] == 0.5
    with pytest.raises(ValueError, match="not both"):
        oddsfit.fit("y ~ x0", data, validate=4, cv_group="g", cluster="x1")


def test_results_depend_on_the_seed_and_not_on_threads_or_spilling():
    def get_metrics(*options):
        result = fit_json(
            PENGUINS, "sex ~ species + body_mass_g", "--bootstrap", 30, "--validate", 5, *options
        )
        return [
            value
            for kind in ("corrected", "cross_validated")
            for value in result["validation"][kind].values()
        ]

    assert get_metrics("--threads", 1) == get_metrics("--threads", 3)
    assert_allclose(get_metrics("--memory", "1K"), get_metrics(), 1e-7)
    assert get_metrics("--seed", 1)[0] != get_metrics()[0]


def test_counted_observations_are_resampled_individually():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": rng.choice(list("abcdefghijkl"), 400), "y": rng.integers(0, 2, 400)})
    table = rows.value_counts().reset_index()
    counts = pd.crosstab(rows.g, rows.y).set_axis(["f", "s"], axis=1).reset_index()
    losses = [
        oddsfit.fit(formula, data, weights=weights, bootstrap=1000).validation["corrected"][
            "log_loss"
        ]
        for formula, data, weights in [
            ("y ~ g", rows, None),
            ("y ~ g", table, "count"),
            ("cbind(s, f) ~ g", counts, None),
        ]
    ]
    assert_allclose(losses, losses[0], atol=0.004)
    large = oddsfit.fit(
        "y ~ g", table.assign(count=table["count"] * 100), weights="count", bootstrap=4000
    )
    optimism = large.validation["corrected"]["log_loss"] - large.metrics["log_loss"]
    assert optimism == pytest.approx(12 / 40_000, rel=0.25)  # the AIC's estimate, k / n


@pytest.mark.parametrize("option", ["cluster", "cv_group"])
def test_groups_stay_together(option):
    data = generate_noisy_data(120, 8).assign(id=range(120))
    expected = oddsfit.fit("y ~ . - id", data, bootstrap=50).validation["corrected"]
    result = oddsfit.fit(
        "y ~ .", pd.concat([data] * 4), bootstrap=50, validate=120, **{option: "id"}
    )
    assert result.validation["corrected"] == pytest.approx(expected)
    assert result.validation["cross_validated"] == pytest.approx(
        oddsfit.fit("y ~ . - id", data, validate=120).validation["cross_validated"], abs=1e-7
    )
    assert result.metrics["auc_low"] is None


def test_bootstrap_of_lasso_multinomial_and_firth_fits():
    data = generate_noisy_data(150, 20)
    lasso = oddsfit.fit("y ~ .", data, l1_ratio=1, cv=4, n_lambdas=15, bootstrap=20, validate=4)
    expected = lasso.evaluate(generate_noisy_data(50_000, 20, 1)).auc
    assert (
        lasso.metrics["auc"]
        > lasso.validation["corrected"]["auc"]
        == pytest.approx(expected, abs=0.08)
    )
    multinomial_data = data.assign(
        y=simulate_classes(np.random.default_rng(0), np.outer(data.x0, [0, 1, 2]))
    )
    for result in (
        oddsfit.fit("y ~ .", multinomial_data, multinomial=True, bootstrap=20),
        oddsfit.fit("y ~ .", data, firth=True, bootstrap=20),
    ):
        assert result.validation["corrected"]["log_loss"] > result.metrics["log_loss"] + 0.05


def test_class_with_one_observation(write_file):
    path = write_file({"y": [1] + [0] * 20, "x": [9, *range(20)]})
    assert_command_fails(
        run_command("fit", path, "y ~ x", "--validate", 3), "cannot leave out fold"
    )
    assert fit_json(path, "y ~ x", "--bootstrap", 50)["validation"]["n_failed"] > 5


def test_event_rate_corrects_case_control_sampling(tmp_path):
    rng = np.random.default_rng(0)
    population = pd.DataFrame({"g": rng.choice(list("abc"), 3000)})
    population["y"] = simulate_outcomes(rng, population.g.map({"a": -3, "b": -2, "c": -1}))
    sample = pd.concat([population, *[population[population.y == 1]] * 4])
    expected = oddsfit.fit("y ~ g", population)
    result = oddsfit.fit(
        "y ~ g", sample, event_rate=population.y.mean(), combination="(Intercept) + g[b]"
    )
    result.save(tmp_path / "m.json")
    assert_allclose(
        oddsfit.load(tmp_path / "m.json").predict(population), expected.predict(population)
    )
    assert_allclose(result.intervals.mean(1), expected.coefficients)
    assert result.contrasts[0]["estimate"] == pytest.approx(expected.coefficients[:2].sum())
    assert (
        json.loads(run_command("show", tmp_path / "m.json", "--json").stdout)["event_rate"]
        == population.y.mean()
    )


def test_event_rate_shifts_every_point_of_a_path():
    data = {"y": [0, 1] * 20, "x": np.arange(40) % 2 + np.arange(40) % 3}
    path = oddsfit.fit("y ~ x", data, l1_ratio=1, lambdas=[9, 0.01], event_rate=0.1)
    assert_allclose(path.path_coefficients(), [[logit(0.1), 0], path.coefficients])
    assert expit(path.coefficients[0]) < 0.1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--margins"], "population"),
        (["--risks", "island"], "population"),
        (["--multinomial"], "two outcomes"),
        (["--sampling-weights", "year"], "not both"),
        (["--event-rate", "2"], "proportion"),
    ],
)
def test_event_rate_conflicts_are_rejected(options, expected_message):
    rate = [] if "--event-rate" in options else ["--event-rate", 0.1]
    assert_command_fails(
        run_command("fit", PENGUINS, "sex ~ island", *rate, *options), expected_message, status=2
    )
