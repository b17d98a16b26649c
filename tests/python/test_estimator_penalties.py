"""LogisticRegression with every penalty, with many classes, and on sparse data."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from oddsfit import LogisticRegression, SeparationWarning
from optimality import compute_kkt_violation, compute_probabilities, simulate_data

WEIGHTS = np.random.default_rng(1).uniform(0, 3, 300)
binary_and_multinomial = pytest.mark.parametrize("n_classes", [2, 4])


def make_reference(**parameters):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-13, **parameters)


def get_point(model):
    return np.c_[model.intercept_, model.coef_]


def compute_model_violation(model, x, y, weights=None, **rules):
    total = len(y) if weights is None else weights.sum()
    return compute_kkt_violation(
        *(x, y, model.intercept_, model.coef_, 1 / (model.C * total), model.l1_ratio),
        sample_weight=weights,
        fit_intercept=model.fit_intercept,
        **rules,
    )


@binary_and_multinomial
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
def test_fit_meets_the_optimality_conditions(n_classes, layout, intercept, l1_ratio):
    x, y = simulate_data(n_classes)
    model = LogisticRegression(C=0.05, l1_ratio=l1_ratio, fit_intercept=intercept)
    assert compute_model_violation(model.fit(layout(x), y, WEIGHTS), x, y, WEIGHTS) < 1e-10
    assert (model.coef_ == 0).any() == (l1_ratio > 0)
    assert_allclose(
        model.predict_proba(layout(x)), compute_probabilities(x, model.intercept_, model.coef_)
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_elastic_net_matches_scikit_learn(n_classes, l1_ratio):
    x, y = simulate_data(n_classes)
    settings = {"C": 0.1, "l1_ratio": l1_ratio}
    expected = linear_model.LogisticRegression(solver="saga", tol=1e-12, max_iter=10**4, **settings)
    actual = LogisticRegression(**settings).fit(x, y)
    assert_allclose(get_point(actual), get_point(expected.fit(x, y)), atol=1e-8)
    assert_array_equal(actual.coef_ == 0, expected.coef_ == 0)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": np.inf},
        {"C": np.inf, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"b": 4}, "C": 0.1},
    ],
    ids=str,
)
def test_many_classes_match_scikit_learn(parameters):
    x, codes = simulate_data(4)
    y = np.array(list("dbac"))[codes]
    actual = LogisticRegression(**parameters).fit(x, y, WEIGHTS)
    expected = make_reference(**parameters).fit(x, y, WEIGHTS)
    assert_allclose(get_point(actual), get_point(expected), atol=1e-8)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(actual, method)(x), getattr(expected, method)(x), atol=1e-7)
    assert_array_equal(actual.predict(x), expected.predict(x))


def test_inference_for_many_classes():
    x, y = simulate_data(3, columns=4)
    frame = pd.DataFrame(x, columns=list("abcd"))
    model = LogisticRegression(C=np.inf, inference=True).fit(frame, np.array(["u", "v", "w/x"])[y])
    result = pickle.loads(pickle.dumps(model)).result_
    assert result.names == [
        f"{k}/{name}" for k in ("v", "w/x") for name in ("(Intercept)", *"abcd")
    ]
    assert_allclose(result.coefficients, (get_point(model)[1:] - get_point(model)[0]).ravel())
    class_probabilities, design = model.predict_proba(frame), np.c_[np.ones(300), x]
    information = sum(
        np.kron(np.diag(p) - np.outer(p, p), np.outer(row, row))
        for p, row in zip(class_probabilities[:, 1:], design, strict=True)
    )
    assert_allclose(result.covariance, np.linalg.inv(information), rtol=1e-7)
    for new in (frame[list("dcba")], x, sparse.csc_array(x)):
        assert_allclose(result.predict(new), class_probabilities)


def test_many_classes_can_be_separated():
    x, y = simulate_data(3, columns=4)
    x = np.c_[x, (y == 2) & (np.arange(300) < 40)]
    with pytest.warns(SeparationWarning, match="a class ruled out.*2/x5"):
        model = LogisticRegression(C=np.inf).fit(x, y)
    marked = x[:, 4] == 1
    assert model.predict_proba(x[marked])[:, 2].min() > 1 - 1e-12
    assert_allclose(
        get_point(model)[:, :5],
        get_point(make_reference(C=np.inf).fit(x[~marked, :4], y[~marked])),
        atol=1e-8,
    )


@pytest.mark.parametrize("absent", [[0], [1, 3], [0, 1, 3]], ids=str)
@pytest.mark.parametrize("parameters", [{}, {"l1_ratio": 1}, {"C": np.inf}], ids=str)
def test_classes_with_zero_weight_are_never_predicted(absent, parameters):
    x, y = simulate_data(4)
    x, weights = x + 1000, 1.0 * ~np.isin(y, absent)
    with pytest.warns(SeparationWarning, match="weight"):
        model = LogisticRegression(**parameters).fit(x, y, weights)
    assert model.predict_proba(x)[:, absent].max() < 1e-12
    assert compute_model_violation(model, x, y, weights) < 1e-8


@binary_and_multinomial
def test_class_with_zero_weight_has_finite_fit_without_intercept(n_classes):
    x, y = simulate_data(n_classes)
    model = LogisticRegression(fit_intercept=False, class_weight="balanced")
    model.fit(x, y, 1.0 * (y > 0))
    balanced = (y > 0) * np.sum(y > 0) / (n_classes * np.bincount(y)[y])
    assert compute_model_violation(model, x, y, balanced) < 1e-10


@binary_and_multinomial
@pytest.mark.parametrize("parameters", [{}, {"l1_ratio": 1}, {"C": np.inf}], ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_warm_start_changes_only_the_iteration_count(n_classes, parameters, intercept):
    x, y = simulate_data(n_classes)
    model = LogisticRegression(warm_start=True, fit_intercept=intercept, **parameters).fit(x, y)
    first, iterations = model.predict_proba(x), model.n_iter_[0]
    assert model.fit(x, y).n_iter_[0] <= 1 < iterations
    assert_allclose(model.fit(x[:200], y[:200]).fit(x, y).predict_proba(x), first, atol=1e-9)


def test_zero_iterations_return_the_initial_point():
    with pytest.warns(ConvergenceWarning):
        model = LogisticRegression(max_iter=0).fit(*simulate_data(3))
    assert (model.n_iter_.tolist(), get_point(model).any()) == ([0], False)


@binary_and_multinomial
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_penalty_factors_and_bounds(n_classes, l1_ratio):
    x, y = simulate_data(n_classes)
    factors, upper = np.r_[0, 3, np.ones(10)], np.r_[np.inf, 0.1, 0, np.full(9, np.inf)]
    rules = {"penalty_factors": factors, "lower": -0.2, "upper": upper}
    model = LogisticRegression(C=0.2, l1_ratio=l1_ratio, **rules).fit(x, y)
    assert compute_model_violation(model, x, y, **rules) < 1e-10
    assert model.coef_.min() == -0.2
    by_name = LogisticRegression(
        C=0.2,
        l1_ratio=l1_ratio,
        penalty_factors={"a": 0, "b": 3},
        lower={".": -0.2},
        upper={"b": 0.1, "c": 0},
    ).fit(pd.DataFrame(x, columns=list("abcdefghijkl")), y)
    assert compute_model_violation(by_name, x, y, **rules) < 1e-10


def test_bounds_without_a_penalty():
    x, y = simulate_data(2)
    model = LogisticRegression(C=np.inf, lower=0).fit(x, y)
    assert compute_model_violation(model, x, y, lower=0) < 1e-10
    assert model.coef_.min() == 0


@pytest.mark.filterwarnings("ignore:Inconsistent values")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": 1}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.4}, {"l1_ratio": 0.4}),
        ({"penalty": None}, {"C": np.inf, "l1_ratio": 1}),
    ],
    ids=str,
)
def test_deprecated_penalty_parameter_maps_to_l1_ratio(old, new):
    x, y = simulate_data(2)
    with pytest.warns(FutureWarning, match="'penalty' was deprecated"):
        model = LogisticRegression(**old).fit(x, y)
    assert_array_equal(get_point(model), get_point(LogisticRegression(**new).fit(x, y)))


def shuffle_and_duplicate_entries(kind, x, index_type):
    """Each entry is split in two, and those of a row or column are out of order."""
    plain = kind(x)
    owners = np.repeat(np.arange(len(plain.indptr) - 1), 2 * np.diff(plain.indptr))
    order = np.argsort(owners + np.random.default_rng(0).random(len(owners)))
    parts = (plain.data.repeat(2)[order] / 2, plain.indices.repeat(2)[order], 2 * plain.indptr)
    matrix = kind(parts, shape=x.shape)
    matrix.indices, matrix.indptr = (part.astype(index_type) for part in parts[1:])
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    return matrix


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sparse_layouts_agree_and_are_not_modified(kind, index_type, dtype):
    x, y = simulate_data(3)
    x = x.astype(dtype)
    matrix = shuffle_and_duplicate_entries(kind, x, index_type)
    indices = matrix.indices.copy()
    model, dense = (LogisticRegression(l1_ratio=0.5).fit(data, y) for data in (matrix, x))
    assert model.coef_.dtype == model.predict_proba(matrix).dtype == dtype
    assert_allclose(get_point(model), get_point(dense), atol=1e-7)
    assert_allclose(model.predict_proba(matrix), dense.predict_proba(x), atol=1e-6)
    assert_array_equal(matrix.indices, indices)


@pytest.mark.parametrize("kind", ["coo", "lil", "dok", "bsr", "csr", "pandas"])
def test_other_sparse_formats_and_types(kind):
    x, y = simulate_data(2)
    x = x.astype(int)
    matrix = sparse.coo_array(x)
    data = (
        pd.DataFrame(x).astype(pd.SparseDtype(int, 0))
        if kind == "pandas"
        else matrix.asformat(kind)
    )
    assert_allclose(
        get_point(LogisticRegression().fit(data, y)),
        get_point(make_reference().fit(x, y)),
        atol=1e-9,
    )


def test_invalid_sparse_data_is_rejected():
    x, y = simulate_data(2)
    x[7, 2] = np.nan
    with pytest.raises(ValueError, match=r"x\[7, 2\] is NaN"):
        LogisticRegression().fit(sparse.csc_array(x), y)
    matrix = sparse.csr_array(np.nan_to_num(x))
    matrix.indices[5] = 12
    with pytest.raises(ValueError, match="12"):
        LogisticRegression().fit(matrix, y)
    matrix.indptr = matrix.indptr[:-1]
    with pytest.raises(ValueError, match="indptr"):
        LogisticRegression().fit(matrix, y)


@pytest.mark.parametrize("classes", [2, 3])
def test_prediction_for_few_rows_of_wide_sparse_data(classes):
    x = sparse.random_array((60, 2000), density=0.02, rng=0, format="csr")
    model = LogisticRegression().fit(x, np.arange(60) % classes)
    assert_allclose(model.predict_proba(x[:3]), model.predict_proba(x.toarray())[:3], rtol=1e-12)
    row = x[[5]]
    row.data[1] = np.nan
    with pytest.raises(ValueError, match=rf"x\[0, {row.indices[1]}\] is NaN"):
        model.predict(row)
    with pytest.raises(ValueError, match="1999 features"):
        model.predict(x[:1, 1:])


def test_sparse_data_is_not_copied():
    x, y = simulate_data(2, rows=20_000, columns=60)
    for matrix in (sparse.csr_array(x), sparse.csc_array(x.astype(np.float32))):
        tracemalloc.start()
        LogisticRegression().fit(matrix, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < matrix.data.nbytes / 10


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_sparse_fit_with_a_million_columns(l1_ratio):
    x, y = simulate_data(2)
    narrow, indices = sparse.csr_array(x), np.arange(12) * 90_000
    wide = sparse.csr_array((narrow.data, indices[narrow.indices], narrow.indptr), (300, 10**6))
    model, expected = (LogisticRegression(l1_ratio=l1_ratio).fit(m, y) for m in (wide, x))
    assert np.count_nonzero(model.coef_) == np.count_nonzero(expected.coef_)
    assert_allclose(model.coef_[:, indices], expected.coef_, atol=1e-3)
    assert_allclose(model.sparsify().predict_proba(wide), expected.predict_proba(x), atol=1e-3)
    with pytest.raises(ValueError, match=r"10,?000"):
        LogisticRegression(C=np.inf).fit(wide, y)


def test_tight_tolerance_converges_large_fit_to_rounding_error():
    x = sparse.random_array((2500, 2000), density=0.01, rng=0, format="csr")
    y = np.arange(2500) % 2
    model = LogisticRegression(C=100, tol=1e-10).fit(x, y)
    slopes = x.T @ (model.predict_proba(x)[:, 1] - y) + model.coef_[0] / 100
    assert np.abs(slopes).max() < 1e-9


def test_na_is_rejected_for_a_matrix():
    x, y = np.arange(8.0)[:, None], [0, 1, 0, 0, 1, 0, 1, 1]
    result = LogisticRegression(C=np.inf, inference=True).fit(x, y).result_
    for apply in (lambda: result.predict(x, na=7), lambda: result.evaluate(x, y, na=7)):
        with pytest.raises(ValueError, match="na is for a table"):
            apply()
