"""A reference solver for penalised fits: Newton's method on a logarithmic barrier, in NumPy."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.special import log_softmax


@dataclass
class PenalisedProblem:
    """The summed, weighted log loss plus lasso |b| + ridge b^2 / 2, with b >= lower."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    lasso: np.ndarray
    ridge: np.ndarray
    lower: np.ndarray
    fit_intercept: bool


def compute_log_probabilities(scores):
    if scores.shape[1] == 1:
        scores = np.column_stack([0 * scores, scores])
    return log_softmax(scores, axis=1)


def compute_objective(problem, scores, slopes):
    """`slopes` has a row for each column of x, and a column for each column of `scores`."""
    loss = -problem.weights @ compute_log_probabilities(scores)[np.arange(len(scores)), problem.y]
    return loss + (problem.lasso @ np.abs(slopes) + problem.ridge @ slopes**2 / 2).sum()


def compute_barrier(problem, slopes, mu):
    """Returns the smoothed penalty and its two derivatives. Minimising t - mu log(t^2 - a^2) over
    t gives t = mu + sqrt(mu^2 + a^2), for a = lasso * slope."""
    lasso, ridge, lower = problem.lasso[:, None], problem.ridge[:, None], problem.lower[:, None]
    root = np.hypot(mu, lasso * slopes)
    slack = np.where(np.isfinite(lower), slopes - lower, 1)
    if slack.min() <= 0:
        return np.inf, None, None
    barrier_slope = np.isfinite(lower) * mu / slack
    value = root - mu * np.log(mu + root) + ridge * slopes**2 / 2 - mu * np.log(slack)
    first = lasso**2 * slopes / (mu + root) + ridge * slopes - barrier_slope
    second = lasso**2 * mu / (root * (mu + root)) + ridge + barrier_slope / slack
    return value.sum(), first, second


def find_min_objective(problem):
    """Returns the objective at a feasible point within a relative 1e-8 or so of the minimum. The
    Hessian is formed on orthonormalised columns, which keeps nearly collinear directions."""
    class_count = problem.y.max() + 1
    score_count = 1 if class_count == 2 else class_count
    first_slope = int(problem.fit_intercept)
    x = problem.x
    if problem.fit_intercept:
        x = np.column_stack([np.ones(len(x)), x - x.mean(axis=0)])
    width = x.shape[1]
    basis, triangle = np.linalg.qr(x)
    # The loss does not change along a shift of all classes, so its Hessian is kept off that.
    contrasts = null_space(np.ones((1, score_count))).T if score_count > 1 else np.eye(1)
    to_contrasts, to_basis = np.kron(contrasts, np.eye(width)), np.kron(contrasts, triangle)
    is_free = np.pad(problem.lasso + problem.ridge == 0, (first_slope, 0), constant_values=True)
    shift_root = np.kron(np.full((1, score_count), score_count - 1), np.eye(width)[is_free])
    indicators = np.eye(class_count)[problem.y][:, -score_count:]
    unpenalised = np.zeros((first_slope, score_count))

    def evaluate_objective(theta, mu):
        log_probabilities = compute_log_probabilities(x @ theta)
        value, first, second = compute_barrier(problem, theta[first_slope:], mu)
        value -= problem.weights @ log_probabilities[np.arange(len(x)), problem.y]
        return value, np.exp(log_probabilities[:, -score_count:]), first, second

    def find_step(compute_probabilities, first, second):
        blocks = [[None] * score_count for _ in range(score_count)]
        for k, m in zip(*np.triu_indices(score_count), strict=True):
            curvature = (
                problem.weights
                * compute_probabilities[:, k]
                * ((k == m) - compute_probabilities[:, m])
            )
            blocks[k][m] = blocks[m][k] = (basis.T * curvature) @ basis
        root = np.linalg.cholesky(to_contrasts @ np.block(blocks) @ to_contrasts.T).T @ to_basis
        penalty_root = np.diag(np.sqrt(np.vstack([unpenalised, second]).T.ravel()))
        factor = np.linalg.qr(np.vstack([root, penalty_root, shift_root]), mode="r")
        gradient = x.T @ (problem.weights[:, None] * (compute_probabilities - indicators))
        gradient = gradient @ contrasts.T @ contrasts + np.vstack([unpenalised, first])
        gradient = gradient.T.ravel()
        half_step = solve_triangular(factor, gradient, trans="T")
        step = -solve_triangular(factor, half_step).reshape(score_count, width).T
        return step, half_step @ half_step

    theta = np.zeros((width, score_count))
    theta[first_slope:][np.isfinite(problem.lower)] = 1e-3
    final_mu = 1e-9 * problem.weights.sum() / theta.size
    is_smooth = not problem.lasso.any() and not np.isfinite(problem.lower).any()
    for mu in final_mu * (np.ones(1) if is_smooth else np.geomspace(1e7, 1, 8)):
        for _ in range(100):
            value, *derivatives = evaluate_objective(theta, mu)
            step, decrement = find_step(*derivatives)
            length = 1
            while length > 1e-9 and not evaluate_objective(theta + length * step, mu)[0] < value:
                length /= 2
            if length <= 1e-9:
                break
            theta += length * step
            if decrement < mu:
                break
    return compute_objective(problem, x @ theta, theta[first_slope:])
