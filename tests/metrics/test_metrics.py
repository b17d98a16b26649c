"""Metrics, against scikit-learn and R's pROC, from arrays, frames and files."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit, log_softmax, logit, softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import oddsfit
from conftest import (
    PENGUINS,
    ROOT,
    assert_command_fails,
    run_command,
    simulate_classes,
    simulate_outcomes,
)

ETA_GENERATORS = {
    "smooth": lambda rng, row_count: rng.normal(size=row_count),
    "tied": lambda rng, row_count: rng.integers(-3, 4, row_count) / 2,
    "rare": lambda rng, row_count: rng.normal(-4, 2, row_count),
    "clustered": lambda rng, row_count: (
        rng.choice([-1, 1], row_count) * 10 ** rng.uniform(-12, 0.5, row_count)
    ),
}


def compute_expected_metrics(y, p, w, threshold=0.5):
    fpr, tpr, _ = sk.roc_curve(y, p, sample_weight=w)
    calibration_model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13)
    return {
        "log_loss": sk.log_loss(y, p, sample_weight=w),
        "brier": sk.brier_score_loss(y, p, sample_weight=w),
        "accuracy": sk.accuracy_score(y, p >= threshold, sample_weight=w),
        "auc": sk.roc_auc_score(y, p, sample_weight=w),
        "gini": 2 * sk.auc(fpr, tpr) - 1,
        "ks": np.abs(tpr - fpr).max(),
        "average_precision": sk.average_precision_score(y, p, sample_weight=w),
        "confusion": sk.confusion_matrix(y, p >= threshold, sample_weight=w),
        "calibration_slope": calibration_model.fit(logit(p)[:, None], y, w).coef_.item(),
        "calibration_intercept": brentq(
            lambda a: np.average(y - expit(a + logit(p)), weights=w), -9, 9
        ),
    }


def assert_metrics_equal(actual, expected):
    for name, value in expected.items():
        assert_allclose(actual[name], value, 1e-9, 1e-9, err_msg=name)


def run_evaluate(*arguments, **options):
    process = run_command("evaluate", *arguments, "--json", **options)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.mark.parametrize("kind", ETA_GENERATORS)
@pytest.mark.parametrize(("row_count", "weighted"), [(300, False), (300, True), (120_000, True)])
def test_binary_metrics_match_scikit_learn(kind, row_count, weighted):
    rng = np.random.default_rng(row_count)
    eta = ETA_GENERATORS[kind](rng, row_count)
    y, p, w = (
        simulate_outcomes(rng, 0.3 + 0.8 * eta),
        expit(eta),
        rng.exponential(size=row_count) if weighted else None,
    )
    actual = oddsfit.metrics(y, p, weights=w, threshold=0.4)
    assert_metrics_equal(actual.to_dict(), compute_expected_metrics(y, p, w, 0.4))
    curve = np.array([list(point.values()) for point in actual.roc])
    assert len(curve) < 410
    assert sk.auc(*curve.T) == pytest.approx(actual.auc, abs=0.005)
    if not weighted:
        table = pd.DataFrame(actual.calibration)
        assert_allclose(
            [table.observed / table.n, table.expected / table.n],
            calibration_curve(y, p, n_bins=10, strategy="quantile"),
        )


@pytest.mark.parametrize(
    ("column", "expected"), json.loads((ROOT / "tests/oracles/auc.json").read_text()).items()
)
def test_delong_interval_matches_proc(column, expected):
    data = pd.read_csv(PENGUINS).dropna()
    actual = oddsfit.metrics(data.sex, data[column] / 10_000, level=expected["level"])
    assert_allclose([actual.auc_low, actual.auc, actual.auc_high], expected["limits"], 1e-9)


def test_weights_and_counts_equal_repeated_rows(write_file, tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"x": np.arange(30) // 2, "y": np.arange(30) % 2, "w": rng.integers(0, 9, 30)}
    )
    rows = table.loc[table.index.repeat(table.w), ["x", "y"]]
    expected = oddsfit.fit("y ~ x", rows).evaluate(rows).to_dict()
    counts = {"x": table.x[::2], "s": table.w[1::2], "f": table.w[::2]}
    weighted = oddsfit.fit("y ~ x", table, weights="w")
    for actual in (
        weighted.evaluate(table),
        weighted.evaluate(rows),
        oddsfit.fit("cbind(s, f) ~ x", counts).evaluate(counts),
    ):
        assert_metrics_equal(
            actual.to_dict(),
            {key: expected[key] for key in ("n", "auc", "auc_low", "ks", "brier", "confusion")},
        )
        assert [group["n"] for group in actual.calibration] == [
            group["n"] for group in expected["calibration"]
        ]
    weighted.save(tmp_path / "m.json")
    path = write_file(table.assign(v=7 * (table.w > 0)).to_dict("list"))
    survey, plain = (
        run_evaluate(tmp_path / "m.json", path, "--sampling-weights", "v"),
        weighted.evaluate(table[table.w > 0][["x", "y"]]),
    )
    assert_metrics_equal(survey, {"n": plain.n, "auc_low": plain.auc_low})


def test_file_data_frame_and_matrix_give_equal_metrics(tmp_path):
    data = pd.read_csv(PENGUINS)
    train, test = data[::2].dropna(), data[1::2].dropna()
    result = oddsfit.fit("sex ~ bill_depth_mm + body_mass_g", train, event="female")
    expected = compute_expected_metrics(test.sex == "female", result.predict(test), None)
    result.save(tmp_path / "m.json")
    text = data[1::2].assign(sex=data.sex.str.upper()).to_csv(sep=";", decimal=",").encode()
    actual = run_evaluate(tmp_path / "m.json", "-", stdin=text)
    assert_metrics_equal(
        actual, expected | {"n": len(test), "n_missing": len(data[1::2]) - len(test)}
    )
    assert_metrics_equal(pickle.loads(pickle.dumps(result.evaluate(test))).to_dict(), expected)
    columns = ["bill_depth_mm", "body_mass_g"]
    estimator = oddsfit.LogisticRegression(C=np.inf, inference=True).fit(
        train[columns], train.sex == "female"
    )
    assert_metrics_equal(
        estimator.result_.evaluate(test[columns], test.sex == "female").to_dict(), expected
    )


@pytest.mark.parametrize("penalty", [0, 0.01])
def test_multinomial_metrics_match_scikit_learn(penalty):
    rng = np.random.default_rng(2)
    x = rng.normal(size=900)
    data = {
        "x": x,
        "y": simulate_classes(rng, np.outer(x, [0, 1, -1, 2])),
        "w": rng.exponential(size=900),
    }
    result = oddsfit.fit("y ~ x", data, multinomial=True, lambda_=penalty)
    y, p, w = data["y"], result.predict(data), data["w"]
    expected = {
        "log_loss": sk.log_loss(y, p, sample_weight=w),
        "brier": sk.brier_score_loss(y, p, sample_weight=w),
        "auc": sk.roc_auc_score(y, p, sample_weight=w, multi_class="ovr"),
        "average_precision": sk.average_precision_score(y, p, sample_weight=w),
        "confusion": sk.confusion_matrix(y, p.argmax(1), sample_weight=w),
    }
    assert_metrics_equal(result.evaluate(data, weights="w").to_dict(), expected)
    assert_metrics_equal(oddsfit.metrics(y, np.asfortranarray(p), weights=w).to_dict(), expected)


def test_multinomial_log_loss_is_finite_where_the_probability_underflows():
    rng = np.random.default_rng(2)
    x = rng.normal(size=300)
    training = {"x": x, "y": simulate_classes(rng, np.outer(x, [0, 1, -1]))}
    result = oddsfit.fit("y ~ x", training, multinomial=True)
    data = {"x": [3000, -3000, 0, 3000], "y": [2, 1, 0, 1]}
    log_probabilities = log_softmax(result.predict(data, log_odds=True), 1)
    expected = -log_probabilities[np.arange(4), data["y"]].mean()
    assert result.predict(data)[0, 2] == 0
    assert result.evaluate(data).log_loss == pytest.approx(expected, rel=1e-12)


def test_over_32_classes_have_no_rank_metrics():
    rng = np.random.default_rng(3)
    p, y = softmax(rng.normal(size=(400, 40)), 1), np.arange(400) % 40
    actual = oddsfit.metrics(y, p)
    assert (actual.auc, actual.log_loss) == (None, pytest.approx(sk.log_loss(y, p)))


def test_evaluate_libsvm_file(write_file, tmp_path):
    rng = np.random.default_rng(4)
    x = rng.normal(size=200).round(3)
    y = simulate_outcomes(rng, x)
    path = write_file("".join(f"{2 * a - 1:+.0f} 2:{b}\n" for a, b in zip(y, x, strict=True)))
    result = oddsfit.fit(None, path, lambda_=0.01)
    assert_metrics_equal(
        result.evaluate(path).to_dict(), compute_expected_metrics(y, result.predict(path), None)
    )
    result.save(tmp_path / "m.json")
    assert_command_fails(
        run_command("evaluate", tmp_path / "m.json", write_file("2:1\n")),
        "start each line with its outcome",
    )


def test_probabilities_of_0_and_1_and_a_single_class():
    with_correct_extremes = oddsfit.metrics([0, 0, 1, 0, 1, 1], [0, 0.3, 0.4, 0.6, 0.7, 1])
    without_extremes = oddsfit.metrics([0, 1, 0, 1], [0.3, 0.4, 0.6, 0.7])
    assert_allclose(
        [with_correct_extremes.log_loss * 6, with_correct_extremes.calibration_slope],
        [without_extremes.log_loss * 4, without_extremes.calibration_slope],
    )
    with_incorrect_extreme = oddsfit.metrics([1, 0, 1], [0, 0.3, 0.6])
    assert (
        with_incorrect_extreme.log_loss,
        with_incorrect_extreme.calibration_slope,
        with_incorrect_extreme.auc,
    ) == (np.inf, None, 0.5)
    single_class = oddsfit.metrics([1, 1], [0.2, 0.9])
    assert (single_class.auc, single_class.accuracy) == (None, 0.5)
    assert "only one outcome" in repr(single_class)
    assert_array_equal(
        oddsfit.metrics(["a", "b"], [0.9, 0.2], labels=["b", "a"]).confusion, np.eye(2)
    )


@pytest.mark.parametrize("p", [[0.5, 1.5], [0.5, np.nan], [[0.5, 0.2, 0.2], [0.1, 0.1, 0.8]]])
def test_invalid_probabilities_are_rejected(p):
    with pytest.raises(ValueError, match="not probabilities"):
        oddsfit.metrics([0, 1], p, labels=range(max(2, np.shape(p)[-1])))


@pytest.mark.parametrize("y", [["no", "Yes"], pd.Categorical(["good", "bad"], ["good", "bad"])])
def test_ambiguous_class_order_requires_labels(y):
    with pytest.raises(ValueError, match="give labels="):
        oddsfit.metrics(y, [0.1, 0.9])
    assert oddsfit.metrics(y, [0.1, 0.9], labels=list(y)).auc == 1


def test_booleans_match_the_classes_0_and_1():
    data = {"y": [0, 1, 0, 1, 1], "x": [1, 2, 3, 4, 5]}
    result = oddsfit.fit("y ~ x", data)
    assert result.evaluate(data | {"y": np.array(data["y"], bool)}).auc == result.evaluate(data).auc


def test_evaluate_rejects_invalid_input(write_file, tmp_path):
    model = tmp_path / "m.json"
    run_command("fit", PENGUINS, "sex ~ species", "-o", model)
    assert_command_fails(
        run_command("evaluate", model, write_file("sex,species\nmale,Adelie\nM,Adelie\n")),
        "line 3",
        "'M'",
        "--na",
    )
    assert_command_fails(
        run_command("evaluate", model, write_file("species,x\nAdelie,1\n")), "'sex'"
    )
    assert_command_fails(
        run_command("evaluate", model, write_file("sex,species\nmale,Emperor\n")),
        "no row can be evaluated",
    )
    assert_command_fails(
        run_command("evaluate", model, PENGUINS, "--threshold", "2"), "from 0 to 1", status=2
    )
    path = write_file("sex,species\nmale,Adelie\n")
    assert_command_fails(
        run_command("evaluate", model, path, "--report", path), "the data file", status=2
    )
