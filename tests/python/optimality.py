"""Data for penalised fits, and their optimality conditions in NumPy."""

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax


def simulate_data(n_classes, rows=300, columns=12, seed=0):
    """Half of X is zeros, its columns differ in scale, and the first four determine y."""
    rng = np.random.default_rng(seed)
    x = (rng.standard_normal((rows, columns)) + 0.5) * (rng.random((rows, columns)) < 0.5)
    scores = x[:, :4] @ rng.standard_normal((4, n_classes))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return x * np.geomspace(0.5, 4, columns), y


def compute_probabilities(x, intercept, coef, offset=0):
    """Returns a column for each class."""
    scores = x @ np.atleast_2d(coef).T + intercept
    if scores.shape[1] > 1:
        return softmax(scores, axis=1)
    return expit(np.outer(scores[:, 0] + offset, [-1, 1]))


def compute_kkt_violation(
    x,
    y,
    intercept,
    coef,
    lambda_,
    l1_ratio,
    *,
    sample_weight=None,
    offset=0,
    standardize=False,
    fit_intercept=True,
    penalty_factors=1,
    lower=-np.inf,
    upper=np.inf,
):
    """Returns the length of a proximal gradient step, which is 0 only at the optimum."""
    coef = np.atleast_2d(coef)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    weights = weights / weights.sum()
    class_probabilities = compute_probabilities(x, intercept, coef, offset)
    residuals = (
        weights[:, None] * (class_probabilities - np.eye(class_probabilities.shape[1])[y])
    )[:, -len(coef) :]
    scale = 1
    if standardize:
        dense = x.toarray() if sparse.issparse(x) else x
        scale = np.sqrt(weights @ (dense - weights @ dense) ** 2)
    strength = lambda_ * np.asarray(penalty_factors)
    step = coef - (x.T @ residuals).T - strength * (1 - l1_ratio) * scale**2 * coef
    shrunk = np.sign(step) * np.maximum(np.abs(step) - strength * l1_ratio * scale, 0)
    intercept_gradient = residuals.sum(axis=0) if fit_intercept else intercept
    return max(np.abs(shrunk.clip(lower, upper) - coef).max(), np.abs(intercept_gradient).max())
