"""LogisticRegressionCV against scikit-learn's, tightly converged, and against single fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from oddsfit import LogisticRegression, LogisticRegressionCV, _scorers
from optimality import compute_kkt_violation, simulate_data

SETTINGS = {
    "Cs": [0.1, 0.001, 10],
    "l1_ratios": (0,),
    "cv": 3,
    "scoring": "neg_log_loss",
    "use_legacy_attributes": False,
}
WEIGHTS = np.random.default_rng(1).uniform(0, 3, 300)
binary_and_multinomial = pytest.mark.parametrize("n_classes", [2, 3])


def make_estimator(**parameters):
    return LogisticRegressionCV(**SETTINGS | parameters)


def make_reference(**parameters):
    return linear_model.LogisticRegressionCV(
        **SETTINGS | {"solver": "newton-cholesky", "tol": 1e-13} | parameters
    )


def assert_same_attributes(model, expected):
    names = {name for name in vars(expected) if name.endswith("_")}
    assert {name for name in vars(model) if name.endswith("_")} == names
    for name in names:
        actual_value, expected_value = getattr(model, name), getattr(expected, name)
        assert type(actual_value) is type(expected_value), name
        if isinstance(expected_value, dict):
            assert list(actual_value) == list(expected_value)
            actual_value, expected_value = (
                list(actual_value.values()),
                list(expected_value.values()),
            )
        assert np.shape(actual_value) == np.shape(expected_value), name
        if np.asarray(expected_value).dtype.kind == "f":
            assert_allclose(actual_value, expected_value, atol=1e-7, err_msg=name)
        elif name != "n_iter_":
            assert_array_equal(actual_value, expected_value, name)


@parametrize_with_checks([make_estimator()])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@binary_and_multinomial
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"Cs": 4, "fit_intercept": False, "scoring": None},
        {"refit": False, "class_weight": "balanced"},
        {"class_weight": {"b": 3}, "use_legacy_attributes": True},
        {"l1_ratios": "warn", "use_legacy_attributes": "warn", "scoring": "warn"},
        {"l1_ratios": None, "use_legacy_attributes": True, "refit": False},
        {"l1_ratios": None, "Cs": [1, np.inf]},
    ],
    ids=str,
)
def test_fit_matches_scikit_learn(n_classes, parameters):
    x, codes = simulate_data(n_classes)
    y = np.array(list("cba"))[codes]
    model, expected = (
        make_estimator(**parameters).fit(x, y, WEIGHTS),
        make_reference(**parameters).fit(x, y, WEIGHTS),
    )
    assert_same_attributes(model, expected)
    assert_allclose(model.predict_proba(x), expected.predict_proba(x), atol=1e-7)
    assert_allclose(model.score(x, y), expected.score(x, y))


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("refit", [True, False])
def test_grid_of_l1_ratios_matches_scikit_learn(legacy, refit):
    x, y = simulate_data(3, rows=150, columns=5)
    grid = {"Cs": [0.1, 0.3], "l1_ratios": np.array([1, 0.5, 0]), "fit_intercept": False}
    grid |= {"use_legacy_attributes": legacy, "refit": refit}
    expected = make_reference(solver="saga", tol=1e-12, max_iter=10**4, **grid).fit(x, y)
    assert_same_attributes(make_estimator(**grid).fit(sparse.csc_array(x), y), expected)


@binary_and_multinomial
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weights"])
@pytest.mark.parametrize("scoring", _scorers.BUILTIN_SCORERS)
def test_builtin_scores_match_the_scorers(n_classes, weights, scoring):
    """The smallest C ties all rows, and the outlier has a probability that log_loss clips."""
    if (scoring, n_classes) == ("roc_auc", 3):
        scoring = "roc_auc_ovr"
    x, y = simulate_data(n_classes)
    x[:4, :4] *= [[1e4], [-1e4], [1e4], [-1e4]]
    builtin, reference = (
        make_estimator(scoring=scorer, l1_ratios=[1], Cs=[1e-7, 0.1, 1]).fit(x, y, weights)
        for scorer in (scoring, get_scorer(scoring))
    )
    assert_allclose(builtin.scores_, reference.scores_, rtol=1e-9)


@pytest.mark.parametrize("scoring", ["f1_macro", "average_precision", "balanced_accuracy"])
def test_other_scorers_agree_with_single_fits(scoring):
    x, y = simulate_data(2)
    model = make_estimator(scoring=scoring, l1_ratios=[0.5], Cs=[0.1, 1]).fit(x, y)
    for k, strength in enumerate(model.Cs_):
        single = LogisticRegression(C=strength, l1_ratio=0.5)
        assert_allclose(
            model.scores_[:, 0, k], cross_val_score(single, x, y, cv=3, scoring=scoring)
        )


def test_groups_and_weights_are_routed():
    x, y = simulate_data(2)
    with config_context(enable_metadata_routing=True):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight="importance")
        model, expected = (
            make(cv=GroupKFold(4), scoring=scorer).fit(
                x, y, groups=np.arange(300) % 7, importance=WEIGHTS.tolist()
            )
            for make in (make_estimator, make_reference)
        )
    assert_same_attributes(model, expected)


def test_splits_may_be_masks_or_repeat_rows():
    x, y = simulate_data(2)
    mask, resample = np.arange(300) < 200, np.random.default_rng(0).integers(0, 200, 250)
    splits = [(mask, ~mask), (resample, np.arange(-100, 0))]
    assert_same_attributes(make_estimator(cv=splits).fit(x, y), make_reference(cv=splits).fit(x, y))


@binary_and_multinomial
@pytest.mark.parametrize("intercept", [True, False])
def test_training_set_may_lack_a_class(n_classes, intercept):
    x, y = simulate_data(n_classes)
    train, test = np.flatnonzero(y != 1), np.flatnonzero(y == 1)
    model = make_estimator(cv=[(train, test)], fit_intercept=intercept).fit(x, y)
    for strength, get_point in zip(model.Cs_, model.coefs_paths_[0, 0], strict=True):
        fit = (
            get_point[:, 12] if intercept else 0,
            get_point[:, :12],
            1 / (strength * len(train)),
            0,
        )
        assert compute_kkt_violation(x[train], y[train], *fit, fit_intercept=intercept) < 1e-10


def test_bounds_hold_in_every_fold_for_any_thread_count():
    x, y = simulate_data(2)
    rules = {"lower": 0, "penalty_factors": np.r_[0, np.ones(11)], "l1_ratios": [0, 1]}
    model = make_estimator(n_jobs=1, **rules).fit(x, y)
    assert model.coefs_paths_[..., :12].min() == model.coef_.min() == 0
    assert_same_attributes(make_estimator(n_jobs=4, **rules).fit(x, y), model)


def test_fold_that_does_not_converge_warns():
    with pytest.warns(ConvergenceWarning):
        make_estimator(max_iter=1, refit=False).fit(*simulate_data(2))


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"Cs": [1, 0]}, "Cs must"),
        ({"Cs": []}, "Cs must"),
        ({"l1_ratios": [0.5, 2]}, "l1_ratios must"),
        ({"class_weight": {0: 1, 1: 1, "cat": 2}}, "keys"),
        ({"cv": []}, "at least one split"),
        ({"cv": KFold(3), "lower": 1, "upper": 0}, "bound"),
    ],
    ids=str,
)
def test_invalid_arguments_are_rejected(parameters, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        make_estimator(**parameters).fit(*simulate_data(2))


@binary_and_multinomial
@pytest.mark.parametrize(
    "inverse_penalties", [[np.inf, 0.1, np.inf, 1], [1, np.inf], [np.inf]], ids=str
)
def test_infinite_c_may_have_any_index(n_classes, inverse_penalties):
    x, y = simulate_data(n_classes)
    training_rows = np.arange(250)
    model = make_estimator(Cs=inverse_penalties, cv=[(training_rows, np.arange(250, 300))]).fit(
        x, y
    )
    for value, point in zip(inverse_penalties, model.coefs_paths_[0, 0], strict=True):
        expected = LogisticRegression(C=value).fit(x[training_rows], y[training_rows])
        assert_allclose(point, np.c_[expected.coef_, expected.intercept_], atol=1e-7)
