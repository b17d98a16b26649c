"""LogisticRegression against scikit-learn's, tightly converged."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsfit
import reference
from conftest import simulate_outcomes
from oddsfit import LogisticRegression

rng = np.random.default_rng(0)
X = rng.standard_normal((600, 9)) * np.logspace(-1, 2, 9) + 3
Y = simulate_outcomes(rng, X[:, 2] - X[:, 3] + 0.02 * X[:, 7]).astype(int)
WEIGHTS = rng.uniform(0, 3, 600)


def make_reference(**parameters):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-13, **parameters)


def get_point(model):
    return np.r_[model.intercept_, model.coef_[0]]


@parametrize_with_checks([LogisticRegression(), LogisticRegression(l1_ratio=0.5, C=10)])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", [None, WEIGHTS, 2.5], ids=["plain", "weights", "one weight"])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 1e-4},
        {"C": np.inf},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {1: 4}, "C": 0.1},
    ],
    ids=str,
)
def test_fit_matches_scikit_learn(parameters, weights):
    actual, expected = (
        LogisticRegression(**parameters).fit(X, Y, weights),
        make_reference(**parameters).fit(X, Y, weights),
    )
    assert_allclose(get_point(actual), get_point(expected), rtol=1e-8)
    for method in ("decision_function", "predict_proba", "predict_log_proba", "predict"):
        assert_allclose(
            getattr(actual, method)(X), getattr(expected, method)(X), rtol=1e-7, atol=1e-9
        )


def test_solver_parameter_does_not_change_the_fit():
    for solver in ["lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"]:
        assert_array_equal(
            get_point(LogisticRegression(solver=solver).fit(X, Y)),
            get_point(LogisticRegression().fit(X, Y)),
        )


@pytest.mark.parametrize("strength", [1, 1e8])
def test_ridge_is_optimal_on_collinear_and_wide_data(strength):
    for x, y in [
        (np.c_[X, 1e4 * X[:, :2], np.ones(600)], Y),
        (rng.standard_normal((30, 200)), Y[:30]),
    ]:
        model = LogisticRegression(C=strength).fit(x, y)
        class_probabilities = model.predict_proba(x)
        residual = np.where(y, -class_probabilities[:, 0], class_probabilities[:, 1])
        assert np.all(
            np.abs(x.T @ residual + model.coef_[0] / strength)
            < 1e-9 * (np.abs(x).T @ np.abs(residual))
        )


@pytest.mark.parametrize("strength", [1e-5, 1])
def test_large_penalised_fit_reaches_the_minimum_objective(strength):
    x = np.random.default_rng(1).standard_normal((300_000, 20))
    y = simulate_outcomes(rng, x[:, 0] - x[:, 1])

    def compute_objective(model):
        return np.sum(model.coef_**2) / 2 / strength - reference.compute_log_likelihood(
            reference.add_intercept(x), y, get_point(model)
        )

    assert compute_objective(LogisticRegression(C=strength).fit(x, y)) < compute_objective(
        make_reference(C=strength).fit(x, y)
    ) * (1 + 1e-7)


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 1],
        [False, True],
        [0.0, 3.0],
        ["no", "yes"],
        ["alive", "dead"],
        np.array(["a", "b"], object),
        np.array([7, 200], np.uint8),
    ],
    ids=str,
)
@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, pd.Categorical])
def test_label_types_give_the_same_predictions(labels, wrap):
    for y in (Y, 1 - Y):
        model = LogisticRegression().fit(X, wrap(np.asarray(labels)[y]))
        plain = LogisticRegression().fit(X, y)
        assert model.classes_.tolist() == list(labels)
        assert_array_equal(model.predict(X), np.asarray(labels)[plain.predict(X)])


@pytest.mark.parametrize("strength", [1e6, 1e9, 1e12, 1e15, 1e20, 1e42, 1e300, 1e308])
def test_huge_c_with_all_dummies_gives_the_minimum_norm_solution(strength):
    dummies = np.eye(3)[np.arange(600) % 3]
    model, plain = (
        LogisticRegression(C=strength).fit(np.c_[X, dummies], Y),
        make_reference(C=np.inf).fit(np.c_[X, dummies[:, 1:]], Y),
    )
    effects = np.r_[0, plain.coef_[0, 9:]]
    assert_allclose(model.coef_[0], np.r_[plain.coef_[0, :9], effects - effects.mean()], atol=1e-5)


def test_class_with_zero_weight_warns_of_separation():
    with pytest.warns(oddsfit.SeparationWarning, match="one class"):
        assert LogisticRegression().fit(X, Y, Y == 0).predict_proba(X)[:, 1].max() < 1e-12


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("spread", [0, 3])
def test_many_more_columns_than_rows(intercept, spread):
    x = (1 + np.random.default_rng(3).standard_normal((80, 900))) * np.logspace(0, spread, 900)
    model = LogisticRegression(fit_intercept=intercept).fit(x, Y[:80])
    class_probabilities = model.predict_proba(x)
    residual = np.where(Y[:80], -class_probabilities[:, 0], class_probabilities[:, 1])
    assert_allclose(model.coef_[0], -x.T @ residual, atol=1e-8 * np.abs(model.coef_).max())
    assert not intercept or abs(residual.sum()) < 1e-8 * np.abs(residual).sum()


def test_negative_zero_is_the_same_class_as_zero():
    y = np.where(Y, 1, np.where(np.arange(600) % 2, -0.0, 0.0))
    assert_array_equal(
        get_point(LogisticRegression().fit(X, y)), get_point(LogisticRegression().fit(X, Y))
    )


def test_layouts_agree_and_are_not_copied():
    x = np.random.default_rng(2).integers(-9, 9, (40_000, 30))
    y = simulate_outcomes(rng, x[:, 0] / 9)
    expected, names = get_point(LogisticRegression().fit(x, y)), [f"c{j}" for j in range(30)]
    for dtype in (np.float64, np.float32):
        values = x.astype(dtype)
        columns = {name: values[:, j].copy() for j, name in enumerate(names)}
        for layout in (
            values,
            np.asfortranarray(values),
            pd.DataFrame(values, columns=names),
            pd.DataFrame(columns, copy=False),
            pl.DataFrame(columns),
        ):
            tracemalloc.start()
            model = LogisticRegression().fit(layout, y)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < values.nbytes / 10
            assert (
                model.coef_.dtype
                == model.intercept_.dtype
                == model.predict_proba(layout).dtype
                == dtype
            )
            assert_allclose(get_point(model), expected, rtol=1e-6)
    mixed = pd.DataFrame(x, columns=names).astype({"c1": float, "c2": "Int64", "c3": np.int8})
    assert_allclose(get_point(LogisticRegression().fit(mixed, y)), expected, rtol=1e-9)


def test_feature_names_are_checked():
    frame = pd.DataFrame(X, columns=list("abcdefghi"))
    model = LogisticRegression(C=np.inf, inference=True).fit(frame, np.array(["no", "yes"])[Y])
    assert (model.result_.names, model.result_.event) == (["(Intercept)", *"abcdefghi"], "yes")
    assert_allclose(
        model.result_.predict(frame[list("ihgfedcba")]), model.predict_proba(frame)[:, 1]
    )
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("bacdefghi")])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_inference_with_weights_and_an_offset():
    offset, counts = X[:, 0] ** 2 / 9, np.ceil(WEIGHTS)
    model = pickle.loads(
        pickle.dumps(LogisticRegression(C=np.inf, inference=True).fit(X, Y, counts, offset))
    )
    estimate, errors = reference.fit_newton(reference.add_intercept(X), Y, counts, offset)
    assert_allclose(get_point(model), estimate, rtol=1e-9)
    assert_allclose(model.result_.std_errors, errors, rtol=1e-9)
    assert_allclose(model.decision_function(X, offset), model.decision_function(X) + offset)
    for new in (X, X.tolist(), pd.DataFrame(X)):
        assert_allclose(
            model.result_.predict(new, offset=offset), model.predict_proba(X, offset)[:, 1]
        )
    assert not hasattr(model.set_params(inference=False).fit(X, Y), "result_")


def test_separation_warns_and_firth_is_finite():
    x = np.c_[X[:, :3], np.arange(600) < 4, 2 * X[:, 0]]
    y = np.maximum(Y, x[:, 3])
    with pytest.warns(oddsfit.SeparationWarning, match="'x4'"):
        model = LogisticRegression(C=np.inf).fit(x, y)
    assert model.coef_[0, 4] == 0
    assert model.decision_function(x[:4]).min() >= 30 - 1e-9
    assert_allclose(
        get_point(model)[:4], get_point(make_reference(C=np.inf).fit(x[4:, :3], y[4:])), rtol=1e-8
    )
    firth = LogisticRegression(C=np.inf, firth=True, inference=True).fit(x, y)
    table = oddsfit.fit("y ~ .", {"y": y} | {f"x{j + 1}": x[:, j] for j in range(5)}, firth=True)
    assert_allclose(firth.result_.intervals, table.intervals, rtol=1e-7)


def test_max_iter_warns_and_warm_start_continues():
    model, best = (
        LogisticRegression(max_iter=2, warm_start=True),
        get_point(LogisticRegression().fit(X, Y)),
    )
    with pytest.warns(ConvergenceWarning):
        model.fit(X, Y)
    assert model.n_iter_.tolist() == [2]
    assert 1e-3 < np.max(np.abs(get_point(model) - best)) < 2
    assert_allclose(get_point(model.set_params(max_iter=4).fit(X, Y)), best, rtol=1e-9)
    assert model.fit(X, Y).n_iter_.tolist() == [0]


@pytest.mark.parametrize(
    ("parameters", "x", "y", "expected_message"),
    [
        ({"inference": True}, X, Y, "C=np.inf"),
        ({"firth": True}, X, Y, "C=np.inf"),
        ({"inference": True, "C": np.inf, "class_weight": "balanced"}, X, Y, "class_weight"),
        ({"lower": [0, 0]}, X, Y, "there are 9 columns"),
        ({"upper": {"age": 0}}, X, Y, "no column of that name"),
        ({"class_weight": {0: -1}}, X, Y, "class_weight"),
        ({"C": 1e-320}, X, Y, "too small"),
        ({"C": -1}, X, Y, "'C' parameter"),
        ({"solver": "newton"}, X, Y, "'solver' parameter"),
        ({}, np.where(X[7, 2] == X, np.nan, X), Y, r"x\[7, 2\] is NaN"),
        ({}, X, np.where(Y, 1, np.nan), "NaN"),
        ({}, X, Y / 2, "Unknown label type"),
        ({"C": np.inf, "lower": 0}, X, np.arange(600) % 3, "finite C"),
        ({}, X, Y * 0, "one class"),
        ({}, X, Y[1:], "inconsistent numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_arguments_are_rejected(parameters, x, y, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        LogisticRegression(**parameters).fit(x, y)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_invalid_weight_is_reported_by_index(weight):
    with pytest.raises(ValueError, match=r"sample_weight\[5\]"):
        LogisticRegression().fit(X, Y, np.where(np.arange(600) == 5, weight, 1))


def test_fractional_weights_with_inference_refer_to_the_formula_interface():
    with pytest.raises(ValueError, match=r"sampling_weights=.*keywords of oddsfit\.fit"):
        LogisticRegression(C=np.inf, inference=True).fit(X, Y, WEIGHTS)


def test_pickle_without_bound_parameters_loads():
    model = LogisticRegression().fit(X, Y)
    for name in ("penalty_factors", "lower", "upper"):
        del vars(model)[name]
    old = pickle.loads(pickle.dumps(model))
    assert old.get_params() == LogisticRegression().get_params()
    assert_array_equal(old.predict_proba(X), old.fit(X, Y).predict_proba(X))


def test_meta_estimators_match_scikit_learn():
    def compute_results(model):
        pipeline = make_pipeline(StandardScaler(), model)
        search = GridSearchCV(
            pipeline, {"logisticregression__C": [0.01, 1]}, scoring="neg_log_loss", n_jobs=2
        ).fit(X, Y)
        return np.r_[
            search.cv_results_["mean_test_score"],
            CalibratedClassifierCV(pipeline).fit(X, Y).predict_proba(X)[:, 1],
        ]

    assert_allclose(
        compute_results(LogisticRegression()), compute_results(make_reference()), rtol=1e-6
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "i2", "u2", "i1", "u1", "?"])
@pytest.mark.parametrize("columns", [3, 13, 70])
def test_no_type_or_stride_is_copied(dtype, columns):
    limits = np.iinfo(dtype) if dtype[0] in "iu" else None
    low, high = (limits.min, limits.max) if limits else (0, 1)
    generator = np.random.default_rng(3)
    parent = generator.integers(low, high, (60_002, 2 * columns), endpoint=True).astype(dtype)
    y = simulate_outcomes(generator, parent[::2, 0] / high)
    for x in (
        parent[::2, ::2],
        parent[::2, :columns],
        parent[::2, columns - 1 :: -1].copy(),
        parent[::2, columns - 1 :: -1],
        np.asfortranarray(parent)[::2, :columns],
        np.asfortranarray(parent[::2, :columns]),
    ):
        tracemalloc.start()
        model = LogisticRegression(C=np.inf, inference=True).fit(x, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 4 * x.size
        doubles = x.astype(float)
        expected = LogisticRegression(C=np.inf, inference=True).fit(doubles, y)
        assert model.coef_.dtype == ("f4" if dtype == "f4" else "f8")
        errors = (
            model.result_.coefficients - expected.result_.coefficients
        ) / expected.result_.std_errors
        assert np.abs(errors).max() < 1e-9
        assert_allclose(model.result_.predict(x), expected.result_.predict(doubles), rtol=1e-9)


@pytest.mark.parametrize("dtype", ["i8", "u8", "u1"])
def test_encoding_by_counting_matches_sorting(dtype):
    generator = np.random.default_rng(4)
    x, y = generator.standard_normal((3000, 2)), generator.choice([200, 3, 7], 3000)
    counted, listed = (LogisticRegression().fit(x, y.astype(kind)) for kind in (dtype, float))
    assert (counted.classes_.tolist(), counted.classes_.dtype) == ([3, 7, 200], dtype)
    assert_array_equal(counted.coef_, listed.coef_)
