"""Inputs that are large enough for the parallel code paths give the results of one thread."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as reference

import binding
import oddsfit
from oddsfit._frames import factorize_values
from oddsfit._labels import encode_two_classes

THREAD_COUNT = 7


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32, np.int64])
def test_two_classes_are_encoded_in_parallel(dtype):
    is_event = np.random.default_rng(0).random(600_001) < 0.3
    y = np.where(is_event, 5, -2).astype(dtype)
    classes, codes = encode_two_classes(y, THREAD_COUNT)
    assert classes.tolist() == [-2, 5]
    assert_array_equal(codes, is_event)
    y[-1] = 7
    assert encode_two_classes(y, THREAD_COUNT) is None


@pytest.mark.parametrize("dtype", [object, "U7", "S7", "T"])
@pytest.mark.parametrize("level_count", [3, 20_000])  # the second exceeds the cache
def test_strings_are_factorized_in_order_of_appearance(dtype, level_count):
    numbers = np.random.default_rng(0).integers(level_count, size=100_000)
    values = np.char.add("é" if dtype != "S7" else "e", numbers.astype(str)).astype(dtype)[::-2]
    codes, distinct = factorize_values("column", values)
    assert distinct == list(dict.fromkeys(values.tolist()))
    assert [distinct[code] for code in codes] == values.tolist()


@pytest.mark.parametrize("decimals", [1, 4, 12])  # ties that exceed a chunk, that cross one, none
def test_metrics_are_independent_of_thread_count(decimals):
    rng = np.random.default_rng(0)
    p = rng.uniform(0.06, 0.94, 400_003).round(decimals)
    y, weights = rng.random(len(p)) < p, rng.integers(0, 3, len(p))
    serial, parallel = (
        oddsfit.metrics(y, p, weights=weights, threads=count).to_dict()
        for count in (1, THREAD_COUNT)
    )
    for name in ("calibration_intercept", "calibration_slope"):  # these come from a fit
        assert parallel.pop(name) == pytest.approx(serial.pop(name), abs=1e-9)
    assert parallel == serial
    options = {"sample_weight": weights}
    assert parallel["auc"] == pytest.approx(reference.roc_auc_score(y, p, **options), 1e-12)
    expected = reference.average_precision_score(y, p, **options)
    assert parallel["average_precision"] == pytest.approx(expected, 1e-12)


def test_metrics_report_the_first_invalid_row():
    p, y = np.full(400_000, 0.5), np.arange(400_000) % 2
    invalid = np.isin(np.arange(len(p)), [200_001, 399_999])
    with pytest.raises(ValueError, match="row 200001 are not probabilities"):
        oddsfit.metrics(y, p + invalid, threads=THREAD_COUNT)
    with pytest.raises(ValueError, match=r"weights\[200001\]"):
        oddsfit.metrics(y, p, weights=1 - 2.0 * invalid, threads=THREAD_COUNT)


def test_evaluation_grows_its_list_in_parallel():
    """Two threads read the table in several rounds."""
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.standard_normal(400_000) for j in range(10)}
    data["y"] = rng.random(400_000) < 1 / (1 + np.exp(-data["x0"]))
    model = oddsfit.fit("y ~ .", data)
    expected = reference.roc_auc_score(data["y"], model.predict(data))
    assert model.evaluate(data, threads=2).to_dict()["auc"] == pytest.approx(expected, 1e-12)


def test_separation_is_independent_of_thread_count():
    x = np.random.default_rng(0).standard_normal((20_000, 30))
    y = x[:, :5].sum(axis=1) > 0
    serial, parallel = (binding.fit(x, y, threads=count) for count in (1, THREAD_COUNT))
    assert serial.states[1:6] == ["plus_infinity"] * 5
    assert parallel.states == serial.states


def test_wide_ridge_is_independent_of_thread_count():
    """The fit runs in the span of the rows, whose Gram matrix is summed over strips of columns."""
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((300, 20_000)), rng.random(300) < 0.4
    serial, parallel = (
        binding.fit(x, y, lambda_=0.01, threads=count) for count in (1, THREAD_COUNT)
    )
    assert parallel.objective == pytest.approx(serial.objective, 1e-6)


def test_wide_path_is_independent_of_thread_count():
    """The rows are fewer than a run for each thread, and the active set exceeds 256 columns."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((701, 3000))
    y = rng.random(len(x)) < 1 / (1 + np.exp(-x[:, :20].sum(axis=1) / 3))
    serial, parallel = (
        oddsfit.path(x, y, n_lambdas=20, threads=count) for count in (1, THREAD_COUNT)
    )
    assert_allclose(parallel.coef, serial.coef, atol=1e-3)


def test_factor_with_many_levels_is_independent_of_thread_count():
    rng = np.random.default_rng(0)
    level, x = rng.integers(800, size=60_000), rng.standard_normal(60_000)
    data = {"y": rng.random(len(x)) < 1 / (1 + np.exp(-x)), "x": x, "level": level}
    serial, parallel = (
        oddsfit.fit("y ~ x + factor(level)", data, threads=count) for count in (1, THREAD_COUNT)
    )
    assert_allclose(parallel.coefficients, serial.coefficients, atol=1e-8)
    assert_allclose(parallel.covariance, serial.covariance, atol=1e-8)


def test_outcomes_are_counted_by_factors_and_batches(tmp_path):
    rng = np.random.default_rng(0)
    data = {
        name: rng.integers(count, size=200_000) for name, count in [("a", 3), ("b", 7), ("y", 2)]
    }
    oddsfit.fit("y ~ factor(a) + factor(b)", data, threads=THREAD_COUNT).save(tmp_path / "model")
    counts = re.findall(r'"counts": *(\[[^]]*])', (tmp_path / "model").read_text())
    for name in "ab":
        assert np.bincount(2 * data[name] + data["y"]).tolist() in map(json.loads, counts)
