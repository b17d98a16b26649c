"""Rows in shards give the fit that one machine gives. Spark only transports these messages."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import simulate_classes, simulate_outcomes
from oddsfit import _core
from shards import Shards, assert_same_fit, parse_model_file, split_table

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")


def simulate_table(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    x, age = rng.standard_normal(rows), rng.uniform(20, 80, rows).round()
    group = rng.choice(["b", "a", "é"], rows).astype(object)
    group[-40:] = "A last level"  # the reference, in one shard only
    eta = x + (age - 50) / 30 + (group == "a")
    return pd.DataFrame(
        {
            "y": np.where(simulate_outcomes(rng, eta), "yes", "no"),
            "x": np.where(rng.random(rows) < 0.02, np.nan, x),
            "age": age,
            "year": 1e9 + rng.integers(0, 5, rows),
            "group": group,
            "w": rng.integers(0, 4, rows),
            "site": rng.integers(0, 6, rows),
            "kind": simulate_classes(rng, np.column_stack([0 * eta, eta, -x])),
            "hits": rng.binomial(5, 1 / (1 + np.exp(-eta))),
            "rare": np.arange(rows) % 500 == 7,
        }
    ).assign(misses=lambda d: 5 - d.hits, y=lambda d: d.y.where(~d.rare, "yes"))


DATA = simulate_table()
FITS = {
    "plain": ("y ~ x * group + year", {}),
    "splines": ("y ~ ns(age, 4) + poly(x, 3) + scale(year)", {"weights": "w"}),
    "offset": ("y ~ 0 + factor(site) + offset(x)", {"event": "no"}),
    "aliased": ("y ~ age + I(2 * age) + x", {}),
    "grouped": ("cbind(hits, misses) ~ x + group", {"cov": "hc1"}),
    "hc3": ("y ~ x + group", {"cov": "hc3", "weights": "w"}),
    "survey": ("y ~ x + group", {"sampling_weights": "w", "term_tests": True}),
    "clusters": ("y ~ x + age", {"cluster": "site"}),
    "profiles": ("y ~ x + group", {"ci": "profile", "term_tests": True}),
    "contrasts": ("y ~ ns(age, 2) + group", {"odds_ratio": ["age from 30 to 40", "group"]}),
    "ridge": ("y ~ x + age + group", {"lambda_": 0.01}),
    "net": ("y ~ x + age + group", {"lambda_": 0.01, "l1_ratio": 0.5, "upper": {"x": 0.5}}),
    "path": ("y ~ x + age + group", {"l1_ratio": 1, "n_lambdas": 6}),
    "a fold for each site": ("y ~ x + group", {"cv": 6, "cv_group": "site", "n_lambdas": 5}),
    "multinomial": ("kind ~ x + group", {"multinomial": True, "cluster": "site"}),
    "multinomial ridge": ("kind ~ x + group", {"multinomial": True, "lambda_": 0.01}),
    "separated": ("y ~ x + rare + group", {}),
    "completely separated": ("rare ~ I(rare * 2 + age / 100) + x", {}),
}


@pytest.mark.parametrize("order", [None, "y"])
@pytest.mark.parametrize(("formula", "options"), FITS.values(), ids=FITS)
def test_skewed_empty_and_sorted_shards_give_the_same_fit(formula, options, order, tmp_path):
    data = DATA.sort_values(order, ignore_index=True) if order else DATA
    result = Shards(split_table(data), tmp_path).fit(formula, **options)
    expected = oddsfit.fit(formula, data, **options)
    assert_same_fit(result, expected)
    assert_allclose(result.predict(data), expected.predict(data), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(("formula", "options"), FITS.values(), ids=FITS)
def test_losing_files_before_each_round_gives_identical_results(formula, options, tmp_path):
    def delete_files(shards):
        for path in shards.paths:
            path.unlink(missing_ok=True)

    results = [
        Shards(split_table(DATA), tmp_path, callback).fit(formula, **options)
        for callback in (None, delete_files)
    ]
    assert parse_model_file(results[0]) == parse_model_file(results[1])


def test_reply_size_is_independent_of_the_row_count(tmp_path):
    sizes = []
    for rows in (40_000, 400_000):
        data, formula = simulate_table(rows), "y ~ ns(x, 3) + rare + group"
        shards = Shards(split_table(data, (0, 0.5, 1)), tmp_path)
        assert_same_fit(shards.fit(formula), oddsfit.fit(formula, data))
        sizes.append(shards.max_reply_size)
    assert sizes[1] < 2 * sizes[0]


def test_clusters_too_many_for_one_round(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((240_000, 40))
    data = pd.DataFrame(x).add_prefix("x").assign(y=simulate_outcomes(rng, x[:, 0]))
    data["home"] = rng.permutation(len(data)) // 2  # 120,000 sums of 41 numbers
    result = Shards(split_table(data), tmp_path).fit("y ~ .", cluster="home")
    assert_same_fit(result, oddsfit.fit("y ~ .", data, cluster="home"))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_more_columns_than_rows(l1_ratio, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 700))
    data = pd.DataFrame(x).add_prefix("x").assign(y=simulate_outcomes(rng, 2 * x[:, 0]))
    options = {"lambda_": 0.1, "l1_ratio": l1_ratio}
    result = Shards(split_table(data), tmp_path).fit("y ~ .", **options)
    expected = oddsfit.fit("y ~ .", data, **options)
    assert_allclose(result.coefficients, expected.coefficients, atol=1e-8)


def test_drawn_folds_hold_out_every_row_once(tmp_path):
    """So, whatever the folds, the held-out loss is a little above the fitted one."""
    data = simulate_table(6000).sort_values("y", ignore_index=True)
    options = {"cv": 5, "lambdas": [1, 0.03, 0.001], "l1_ratio": 0.5}
    curves = [
        result.path_table()
        for result in (
            Shards(split_table(data), tmp_path).fit("y ~ x + age + group", **options),
            oddsfit.fit("y ~ x + age + group", data, **options),
        )
    ]
    assert_allclose(curves[0]["deviance"], curves[1]["deviance"], rtol=1e-8)
    assert_allclose(curves[0]["cv_loss"], curves[1]["cv_loss"], rtol=3e-3)
    assert np.all(curves[0]["cv_loss"][1:] > curves[0]["deviance"][1:] / (2 * data.x.count()))


@pytest.mark.parametrize(
    ("change", "formula", "options", "words"),
    [
        ({"x": np.inf}, "y ~ x", {}, "shard 3 of the data, row 449: 'x' is infinite"),
        ({"w": -1}, "y ~ x", {"weights": "w"}, "negative"),
        ({"age": 0}, "y ~ log(age)", {}, r"log\(age\)"),
        ({"y": "maybe"}, "y ~ x", {}, "maybe"),
        ({}, "y ~ agee", {}, "agee"),
    ],
)
def test_invalid_row_is_reported(change, formula, options, words, tmp_path):
    data = DATA.copy()
    for column, value in change.items():
        data.loc[len(data) - 1, column] = value
    with pytest.raises(ValueError, match=words):
        Shards(split_table(data), tmp_path).fit(formula, **options)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"solver": "gd"}, "gradient descent"),
        ({"firth": True}, "Firth"),
        ({"margins": True}, "margins"),
        ({"risks": "x"}, "risks"),
        ({"crude": True}, "crude"),
        ({"diagnostics": True}, "diagnostics"),
        ({"report": True}, "plots"),
        ({"bootstrap": 10}, "bootstrap"),
        ({"validate": 5}, "validation"),
    ],
)
def test_unsupported_option_is_rejected_before_the_first_round(options, name, tmp_path):
    shards = Shards(split_table(DATA), tmp_path)
    with pytest.raises(ValueError, match=name):
        shards.fit("y ~ x", **options)
    assert shards.round_count == 0


def test_corrupt_messages_and_files_are_errors(tmp_path):
    options, path, requests = {}, tmp_path / "shard", []
    table = pa.table(DATA)
    _core.save_shard(table.__arrow_c_stream__(), "y ~ x", options, 0, bytes(path))

    def run_round(request):
        requests.append(bytes(request))
        return _core.serve_request(bytes(path), "y ~ x", options, request)[:-3]

    with pytest.raises(ValueError, match=r"message|answer|repl"):
        _core.fit_shards(table.__arrow_c_stream__(), "y ~ x", options, run_round)
    with pytest.raises(ValueError, match="release"):
        _core.serve_request(bytes(path), "y ~ x", options, requests[0].replace(b".", b","))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(OSError, match="shard"):
        _core.serve_request(bytes(path), "y ~ x", options, requests[0])


def test_row_with_a_fractional_weight_stays_in_one_fold(tmp_path):
    """Scaling all weights then changes nothing."""
    options = {"cv": 5, "lambdas": [0.1, 0.001], "weights": "w"}
    curves = [
        Shards(split_table(simulate_table().assign(w=weight)), tmp_path)
        .fit("y ~ x + age", **options)
        .path_table()
        for weight in (1, 0.5, 2.5)
    ]
    for curve in curves[1:]:
        assert_allclose(curve["cv_loss"], curves[0]["cv_loss"], rtol=1e-8)


def drop_last_shard(shards):
    shards.paths.pop().unlink()


def repeat_first_shard(shards):
    shards.paths.append(shards.paths[0])


def replace_rows_of_last_shard(shards):
    shards.paths[-1].unlink()
    shards.tables[-1] = shards.tables[-1].slice(1)
    shards.digests.clear()


@pytest.mark.parametrize("round_number", [2, 5])
@pytest.mark.parametrize(
    ("change_shards", "expected_message"),
    [
        (drop_last_shard, "the 3 shards that replied"),
        (repeat_first_shard, "shard 0 replied 2 times"),
        (replace_rows_of_last_shard, "saved again with other rows"),
    ],
)
def test_round_must_cover_each_row_once(tmp_path, round_number, change_shards, expected_message):
    def before_round(shards):
        if shards.round_count == round_number:
            change_shards(shards)

    with pytest.raises(ValueError, match=expected_message):
        Shards(split_table(DATA), tmp_path, before_round).fit("y ~ x")


@pytest.mark.parametrize(
    ("formula", "expected_message"),
    [("y ~ text", "numbers and missing values as text"), ("y ~ log(text)", "must hold numbers")],
)
def test_numeric_strings_are_an_error_in_shards(formula, expected_message, tmp_path):
    text = DATA.age.astype(str).where(DATA.index != 1400, "?")
    with pytest.raises(ValueError, match=expected_message):
        Shards(split_table(DATA.assign(text=text)), tmp_path).fit(formula, na="?")


@pytest.mark.parametrize("class_count", [2, 3])
def test_nearly_collinear_columns_give_the_same_minimum(class_count, tmp_path):
    rng = np.random.default_rng(6)
    start, delay = rng.uniform(1e9, 1.1e9, 3000), rng.exponential(size=3000)
    y = simulate_classes(rng, np.outer(delay - 1, np.arange(class_count)))
    data = pd.DataFrame({"y": y, "start": start, "end": start + 900 * delay})
    data["shop"] = [f"s{index % 1500}" for index in range(3000)]
    options = {"lambda_": 1e-3, "standardize": False, "multinomial": class_count > 2}
    actual = Shards(split_table(data), tmp_path).fit("y ~ .", **options)
    assert actual.objective == pytest.approx(
        oddsfit.fit("y ~ .", data, **options).objective, rel=1e-6
    )
    # The model without the factor is a feasible point.
    assert actual.objective < oddsfit.fit("y ~ start + end", data, **options).objective
