"""Cross-validation of lambda, against a separate fit to each fold's training rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from binding import FitError, fit
from conftest import fit_json, simulate_classes, simulate_outcomes
from reference import PenalisedReference

LAMBDAS = [0.3, 0.1, 0.03, 0.01, 0.001]


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("class_count", [0, 3])
@pytest.mark.parametrize("column_count", [6, 300, 1100])
def test_losses_match_separate_fits(column_count, class_count, to_matrix):
    """With as many groups as folds, the groups are the folds. Their scales differ widely."""
    rng = np.random.default_rng(0)
    groups, weights = rng.choice([7, -3, 2**40, 5], 240, p=[0.1, 0.2, 0.3, 0.4]), rng.random(240)
    x = rng.standard_normal((240, column_count)) * (rng.random((240, column_count)) < 0.5)
    y = simulate_classes(rng, 2 * x[:, :3]) if class_count else simulate_outcomes(rng, 2 * x[:, 0])
    x[groups == 7, 0] *= 20
    settings = {"l1_ratio": 0.9, "n_labels": class_count, "lambdas": LAMBDAS}
    losses, sizes = [], []
    for group in set(groups):
        is_held_out = groups == group
        path = fit(
            x[~is_held_out], y[~is_held_out], weights=weights[~is_held_out], path=True, **settings
        ).path
        reference = PenalisedReference(
            x[is_held_out], y[is_held_out], class_count, weights=weights[is_held_out]
        )
        losses.append([reference.compute_parts(estimate)[1] for estimate in path.estimate])
        sizes.append(weights[is_held_out].sum())
    mean = np.average(losses, 0, sizes)
    std_error = np.sqrt(np.average((losses - mean) ** 2, 0, sizes) / 3)

    for uses_one_se in (False, True):
        cv_options = {
            "folds": 4,
            "fold_groups": groups,
            "weights": weights,
            "one_standard_error": uses_one_se,
        }
        result = fit(to_matrix(x), y, **cv_options, **settings)
        assert_allclose(result.path.cv_loss, mean, rtol=3e-4 if column_count > 1000 else 1e-8)
        assert_allclose(result.path.cv_error, std_error, rtol=2e-3 if column_count > 1000 else 1e-7)
        chosen = np.argmax(mean <= mean.min() + uses_one_se * std_error[mean.argmin()])
        assert (result.path.chosen, result.lambda_) == (chosen, LAMBDAS[chosen])
        single_fit = fit(
            x, y, weights=weights, lambda_=result.lambda_, l1_ratio=0.9, n_labels=class_count
        )
        assert_allclose(result.estimate, single_fit.estimate, atol=1e-8)


def compute_entropy(proportion):
    return -proportion * np.log(proportion) - (1 - proportion) * np.log(1 - proportion)


@pytest.mark.parametrize("is_grouped", [False, True])
def test_folds_are_stratified(is_grouped):
    """In an intercept-only model, folds have equal losses only if they have equal event rates."""
    rng = np.random.default_rng(0)
    y = np.repeat(rng.permutation(np.arange(100) < 15), 2)
    groups = np.arange(200) // 2 if is_grouped else None
    x = rng.standard_normal((200, 2))
    path = fit(x, y, folds=5, fold_groups=groups, lambdas=[100], l1_ratio=1).path
    assert path.cv_loss[0] == pytest.approx(compute_entropy(0.15))
    assert path.cv_error[0] < 1e-12


def test_folds_depend_on_the_seed_and_not_on_the_threads():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 4))
    y = simulate_outcomes(rng, x[:, 0])
    for groups in (None, np.arange(300) // 3):
        first, repeated, reseeded = (
            fit(x, y, folds=5, lambdas=LAMBDAS, fold_groups=groups, **options).path.cv_loss
            for options in ({"threads": 1}, {"threads": 3}, {"seed": 1})
        )
        assert_array_equal(first, repeated)
        assert np.abs(first - reseeded).max() > 1e-4


def test_counted_observations_are_assigned_individually(write_file):
    """Each cell's counts divide evenly, so every fold has the proportions of the full data."""
    dose, events, non_events = [0, 1, 2, 3], [5, 10, 30, 45], [40, 35, 15, 5]
    grouped_path = write_file({"dose": dose, "s": events, "f": non_events}, "grouped.csv")
    weighted_path = write_file({"dose": dose * 2, "y": [1] * 4 + [0] * 4, "n": events + non_events})
    options = ("--cv", 5, "--lambdas", 0.01)
    weighted_result = fit_json(weighted_path, "y ~ dose", "--weights", "n", *options)
    for result in (weighted_result, fit_json(grouped_path, "cbind(s, f) ~ dose", *options)):
        (point,) = result["path"]["points"]
        assert point["cv_loss"] == pytest.approx(
            weighted_result["deviance"] / 2 / weighted_result["n"], 1e-6
        )
        assert point["cv_error"] < 1e-6


def test_impossible_folds_are_rejected():
    x, y = np.arange(8.0)[:, None], np.arange(8) % 2
    with pytest.raises(FitError, match="9 folds need at least as many rows"):
        fit(x, y, folds=9)
    with pytest.raises(FitError, match="3 folds need at least as many groups, and there are 2"):
        fit(x, y, folds=3, fold_groups=np.arange(8) // 4)
    with pytest.raises(FitError, match="every row of the outcome '1'"):
        fit(x, np.arange(8) == 3, folds=4)
    assert fit(x, y, folds=8).path.n_nonzero[0] == 1
