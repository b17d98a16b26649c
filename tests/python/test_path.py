"""oddsfit.path, and the same penalties through oddsfit.fit."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import ndtr
from sklearn.datasets import dump_svmlight_file

import oddsfit
from conftest import PENGUINS
from optimality import compute_kkt_violation, compute_probabilities, simulate_data

NAMES = list("abcdefghijkl")
WEIGHTS = np.random.default_rng(1).uniform(0, 3, 300)
binary_and_multinomial = pytest.mark.parametrize("n_classes", [2, 3])


def compute_max_violation(path, x, y, l1_ratio, **settings):
    return max(
        compute_kkt_violation(x, y, *fit, l1_ratio, **{"standardize": True} | settings)
        for fit in zip(path.intercept, path.coef, path.lambdas, strict=True)
    )


def make_table(x, y, **more):
    return pd.DataFrame(x, columns=NAMES).assign(y=y, **more)


@binary_and_multinomial
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"standardize": False, "fit_intercept": False},
        {"sample_weight": WEIGHTS},
        {"penalty_factors": np.r_[0, 2, np.ones(10)], "lower": -0.3, "upper": np.r_[0:1:12j]},
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_every_point_is_optimal(n_classes, layout, settings, l1_ratio):
    x, y = simulate_data(n_classes)
    path = oddsfit.path(layout(x), y, l1_ratio, n_lambdas=8, **settings)
    assert path.coef.shape == ((8, 12) if n_classes == 2 else (8, 3, 12))
    assert path.intercept.shape == path.coef.shape[:-1]
    assert compute_max_violation(path, x, y, l1_ratio, **settings) < 1e-9
    assert_array_equal(path.n_nonzero, np.count_nonzero(path.coef.reshape(8, -1), axis=1))
    assert_array_equal(path.sparse_coef.toarray(), path.coef.reshape(-1, 12))
    class_probabilities = compute_probabilities(x, path.intercept[3], path.coef[3])
    losses = -np.log(class_probabilities[np.arange(300), y]) * settings.get("sample_weight", 1)
    assert_allclose(path.deviance[3], 2 * losses.sum())
    assert_allclose(
        path.predict(layout(x), 3),
        class_probabilities[:, 1] if n_classes == 2 else class_probabilities,
    )


def test_default_sequence_starts_where_the_first_slope_enters():
    x, y = simulate_data(2)
    path = oddsfit.path(x, y, smallest_lambda=0.01)
    first = np.abs((x / x.std(axis=0)).T @ (y - y.mean())).max() / 300
    assert_allclose(path.lambdas, np.geomspace(first, 0.01, 100))
    assert path.n_nonzero[:2].tolist() == [0, 1]
    assert (path.chosen, path.cv_loss, path.best_lambda) == (99, None, None)


def test_given_lambdas_keep_their_order_and_an_offset_is_added():
    x, y = simulate_data(2)
    path = oddsfit.path(x, y, lambdas=[0.01, 0.1, 0.001, 0.1], offset=WEIGHTS)
    assert (path.lambdas.tolist(), path.chosen) == ([0.01, 0.1, 0.001, 0.1], 2)
    assert compute_max_violation(path, x, y, 1, offset=WEIGHTS) < 1e-9
    assert_array_equal(path.coef_at(), path.coef[2])
    assert_array_equal(path.coef_at(-1), path.coef[3])
    assert_allclose(
        path.predict(x, log_odds=True, offset=WEIGHTS),
        path.intercept[2] + x @ path.coef[2] + WEIGHTS,
    )
    with pytest.raises(IndexError, match="4 lambdas"):
        path.coef_at(4)
    with pytest.raises(ValueError, match="5 columns"):
        path.predict(x[:, :5])


@binary_and_multinomial
@pytest.mark.parametrize("rule", ["min", "1se"])
def test_cross_validation_matches_separate_paths(n_classes, rule):
    """With as many folds as groups, each group is a fold."""
    x, y = simulate_data(n_classes)
    groups = np.array(list("pqrs"))[np.arange(300) % 4]
    path = oddsfit.path(x, y, n_lambdas=12, cv=4, groups=groups, cv_rule=rule)
    losses = []
    for held_out in (groups == group for group in "pqrs"):
        fold = oddsfit.path(x[~held_out], y[~held_out], lambdas=path.lambdas)
        fits = zip(fold.intercept, fold.coef, strict=True)
        class_probabilities = np.array([compute_probabilities(x[held_out], *fit) for fit in fits])
        losses.append(-np.log(class_probabilities[:, np.arange(75), y[held_out]]).mean(axis=1))
    mean, error = np.mean(losses, axis=0), np.std(losses, axis=0, ddof=1) / 2
    assert_allclose(np.c_[path.cv_loss, path.cv_error], np.c_[mean, error], rtol=1e-4)
    best = mean.argmin()
    simplest = np.argmax(mean <= mean[best] + error[best])
    assert (path.lambda_min, path.lambda_1se) == (path.lambdas[best], path.lambdas[simplest])
    assert path.chosen == (best if rule == "min" else simplest)
    assert path.best_lambda == path.lambdas[path.chosen]
    assert_array_equal(pickle.loads(pickle.dumps(path)).predict(x), path.predict(x, path.chosen))


def test_seed_determines_the_folds():
    x, y = simulate_data(2)
    unset, zero, one = (oddsfit.path(x, y, n_lambdas=5, cv=5, seed=s).cv_loss for s in (None, 0, 1))
    assert unset.tolist() == zero.tolist() != one.tolist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frame_columns_are_selected_by_name(frame):
    x, y = simulate_data(2)
    columns, labels = dict(zip(NAMES, x.T.copy(), strict=True)), np.array(["yes", "no"])[y]
    path = oddsfit.path(frame(columns), pd.Series(labels), n_lambdas=5, upper={"a": np.inf, ".": 0})
    plain = oddsfit.path(x, 1 - y, n_lambdas=5, upper=np.r_[np.inf, np.zeros(11)])
    assert (path.names, path.classes.tolist()) == (NAMES, ["no", "yes"])
    assert_allclose(path.predict(frame(dict(reversed(columns.items())))), plain.predict(x))


def test_million_columns_stay_sparse():
    x, y = simulate_data(2)
    narrow, indices = sparse.csr_array(x), np.arange(12) * 90_000
    wide = sparse.csr_array((narrow.data, indices[narrow.indices], narrow.indptr), (300, 10**6))
    path = oddsfit.path(wide, y, n_lambdas=5)
    expected = oddsfit.path(x, y, lambdas=path.lambdas)
    assert_allclose(path.sparse_coef[:, indices].toarray(), expected.coef, atol=1e-3)
    assert_allclose(path.predict(wide), expected.predict(x), atol=1e-3)
    assert "coef" not in vars(path)


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"lambdas": [0.1, 0]}, "lambdas must be positive numbers.*not '0'"),
        ({"lambdas": []}, "lambdas has shape"),
        ({"lambdas": [0.1], "n_lambdas": 3}, "not both"),
        ({"lambdas": [0.1], "smallest_lambda": 0.01}, "in place of"),
        ({"n_lambdas": 0}, "n_lambdas"),
        ({"l1_ratio": 2}, "(?i)l1.ratio"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 3, "cv_rule": "best"}, "min or 1se"),
        ({"cv": 3, "seed": -1}, "seed"),
        ({"cv_rule": "1se"}, "cv=10"),
        ({"groups": np.arange(300)}, "cv=10"),
        ({"cv": 3, "groups": [None] * 300}, r"groups\[0\] is missing"),
        ({"penalty_factors": [1, 2]}, "12 columns"),
        ({"y": np.r_[np.nan, np.arange(299) % 2]}, r"y\[0\] is missing"),
        ({"y": np.arange(300) / 2}, r"y\[1\] is 0.5"),
        ({"y": np.array([0, "a"] * 150, object)}, "mixes"),
        ({"y": np.ones(300)}, "two classes"),
        ({"y": [0, 1]}, "300 rows"),
        ({"y": np.arange(300) % 3, "offset": 1}, "offset"),
        ({"X": np.ones(300)}, "matrix"),
        ({"X": np.full((300, 2), "a")}, "only numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_arguments_are_rejected(changes, expected_message):
    x, y = simulate_data(2)
    with pytest.raises(ValueError, match=expected_message):
        oddsfit.path(**{"X": x, "y": y} | changes)


@binary_and_multinomial
def test_formula_takes_rules_by_name(n_classes):
    x, y = simulate_data(n_classes)
    result = oddsfit.fit(
        "y ~ .",
        make_table(x, y),
        multinomial=n_classes > 2,
        lambda_=0.02,
        l1_ratio=0.7,
        penalty_factors={"a": 0.1, ".": 2},
        lower=-0.2,
        upper={"b": 0},
    )
    rows = result.coefficients.reshape(-1, 13)
    rules = {"penalty_factors": np.r_[0.1, [2] * 11], "upper": np.r_[np.inf, 0, [np.inf] * 10]}
    fit = (rows[:, 0], rows[:, 1:], 0.02, 0.7)
    assert compute_kkt_violation(x, y, *fit, standardize=True, lower=-0.2, **rules) < 1e-9
    assert (result.lambda_, result.l1_ratio, result.bounded) == (0.02, 0.7, True)


@binary_and_multinomial
def test_formula_path_matches_matrix_path(n_classes, tmp_path):
    x, y = simulate_data(n_classes)
    groups = np.arange(300) % 4
    settings = {"l1_ratio": 1, "n_lambdas": 9, "cv": 4, "cv_rule": "1se"}
    path = oddsfit.path(x, y, groups=groups, **settings)
    table = make_table(x, y, site=groups)
    settings |= {"cv_group": "site", "multinomial": n_classes > 2}
    result = oddsfit.fit("y ~ .", table, path=True, **settings)
    result.save(tmp_path / "model.json")
    for model in (result, oddsfit.load(tmp_path / "model.json")):
        pd.testing.assert_frame_equal(pd.DataFrame(model.path_table()), pd.DataFrame(path.table()))
        rows = model.path_coefficients().reshape(*path.intercept.shape, 13)
        assert_allclose(rows[..., 1:], path.coef, atol=1e-8)
        assert_allclose(model.predict(table), path.predict(x), atol=1e-8)
    without = oddsfit.fit("y ~ .", table, **settings)
    assert without.lambda_ == pytest.approx(path.best_lambda)
    with pytest.raises(ValueError, match="path=True"):
        without.path_coefficients()


def test_multinomial_model_predicts_a_column_for_each_label():
    result = oddsfit.fit("species ~ bill_length_mm", PENGUINS, multinomial=True)
    assert [entry["label"] for entry in result.labels] == ["Adelie", "Chinstrap", "Gentoo"]
    rows, new = np.r_[0, 0, result.coefficients].reshape(3, 2), np.array([[40], [np.nan], [50]])
    expected = compute_probabilities(new, rows[:, 0], rows[:, 1:])
    assert_allclose(result.predict({"bill_length_mm": new[:, 0]}), expected)
    assert_allclose(
        result.predict({"bill_length_mm": new[:, 0]}, log_odds=True), rows[:, 0] + new * rows[:, 1]
    )
    assert result.predict({"bill_length_mm": []}).shape == (0, 3)
    with pytest.raises(TypeError, match="data frame"):
        result.predict(new)
    with pytest.raises(ValueError, match="no path"):
        result.path_table()


@binary_and_multinomial
def test_libsvm_model_predicts_files_and_matrices(n_classes, tmp_path):
    x, y = simulate_data(n_classes)
    file = tmp_path / "data.svm"
    dump_svmlight_file(x, y, str(file), zero_based=False)
    result = oddsfit.fit(None, file, lambda_=0.01, l1_ratio=1, multinomial=n_classes > 2)
    result.save(tmp_path / "model.json")
    expected = oddsfit.path(x, y, lambdas=[0.01]).predict(x)
    for model in (result, oddsfit.load(tmp_path / "model.json")):
        for new in (file, x, sparse.csr_array(x)):
            assert_allclose(model.predict(new), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "options", "expected_message"),
    [
        (ValueError, {"lower": {"beak": 0}}, "beak"),
        (TypeError, {"lower": [0, 1]}, "dict from terms"),
        (TypeError, {"cv": 2.5}, "an integer"),
        (ValueError, {"cv_group": "island"}, "cv=10"),
        (ValueError, {"seed": 1}, "cv=10"),
        (ValueError, {"l1_ratio": 1}, "lambda"),
        (ValueError, {"penalty_factors": 2}, "lambda"),
        (TypeError, {"path": "data.csv"}, "True or False"),
        (TypeError, {"formula": None, "data": {"y": [0, 1]}}, "LIBSVM"),
    ],
    ids=str,
)
def test_fit_rejects_invalid_arguments(kind, options, expected_message):
    with pytest.raises(kind, match=expected_message):
        oddsfit.fit(**{"formula": "sex ~ body_mass_g", "data": PENGUINS} | options)


@pytest.mark.parametrize(
    ("link", "inverse_link"), [("probit", ndtr), ("cloglog", lambda eta: -np.expm1(-np.exp(eta)))]
)
def test_path_with_another_link_matches_the_formula_fit(link, inverse_link):
    x, y = simulate_data(2)
    path = oddsfit.path(x, y, lambdas=[0.01], link=link)
    result = oddsfit.fit("y ~ .", make_table(x, y), lambda_=0.01, l1_ratio=1, link=link)
    assert_allclose(np.r_[path.intercept, path.coef[0]], result.coefficients, atol=1e-8)
    assert_allclose(path.predict(x), inverse_link(path.intercept[0] + x @ path.coef[0]))


def test_pickled_path_without_a_link_is_logit():
    x, y = simulate_data(2)
    path = oddsfit.path(x, y, n_lambdas=3)
    expected = path.predict(x)
    del path.link
    assert_array_equal(pickle.loads(pickle.dumps(path)).predict(x), expected)
