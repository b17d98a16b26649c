"""Independent reference implementations, which favour simplicity over speed."""

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_expit, log_softmax, softmax


def add_intercept(x):
    return np.column_stack([np.ones(len(x)), x])


def compute_log_likelihood(x, y, beta, weights=1.0, offset=0.0):
    eta = x @ beta + offset
    return np.sum(weights * (y * log_expit(eta) + (1 - y) * log_expit(-eta)))


def fit_newton(x, y, weights=None, offset=0.0):
    """Returns the estimate and its standard errors, by Newton's method with QR and step halving."""
    weights = np.ones(len(y)) if weights is None else weights
    beta = np.zeros(x.shape[1])
    for _ in range(300):
        eta = x @ beta + offset
        r = np.linalg.qr(x * np.sqrt(weights * expit(eta) * expit(-eta))[:, None], mode="r")
        root = np.linalg.inv(r)
        step = root @ (root.T @ (x.T @ (weights * (y * expit(-eta) - (1 - y) * expit(eta)))))
        previous = compute_log_likelihood(x, y, beta, weights, offset)
        while compute_log_likelihood(x, y, beta + step, weights, offset) < previous - 1e-12 * abs(
            previous
        ):
            step /= 2
        beta = beta + step
        if np.max(np.abs(x @ step) / (1 + np.abs(eta)), initial=0) < 1e-11:
            break
    return beta, np.linalg.norm(root, axis=1)


def find_independent_columns(x):
    retained = []
    for j in range(x.shape[1]):
        if len(x) and np.linalg.matrix_rank(x[:, [*retained, j]]) > len(retained):
            retained.append(j)
    return retained


def find_separation(x, y):
    """Returns the perfectly predicted rows and each coefficient's state, by linear programming."""
    return find_margin_separation(x * (2 * y - 1)[:, None])


def build_class_pair_matrix(x, y, class_count):
    """Returns the signed-margin matrix of all pairs of a row and another class, and the pairs."""
    rows, other_classes = np.nonzero(np.arange(class_count) != y[:, None])
    signs = (np.eye(class_count)[y[rows]] - np.eye(class_count)[other_classes])[:, 1:]
    return (signs[:, :, None] * x[rows, None, :]).reshape(len(rows), -1), rows, other_classes


def find_margin_separation(x):
    retained = find_independent_columns(x)
    a = x[:, retained]
    n, p = a.shape
    # Maximise the sum of t, where each margin is at least its t and 0 <= t <= 1.
    bounds = [(None, None)] * p + [(0, 1)] * n
    best = linprog(
        np.r_[np.zeros(p), -np.ones(n)], np.c_[-a, np.eye(n)], np.zeros(n), bounds=bounds
    )
    predicted = best.x[p:] > 0.5
    states = ["aliased"] * x.shape[1]
    names = {
        (0, 0): "finite",
        (1, 0): "plus_infinity",
        (0, 1): "minus_infinity",
        (1, 1): "undetermined",
    }
    for k, j in enumerate(retained):
        violations = [
            predicted.any()
            and linprog(-sign * np.eye(p)[k], -a, np.zeros(n), bounds=(-1, 1)).fun < -1e-7
            for sign in (1, -1)
        ]
        states[j] = names[tuple(map(int, violations))]
    return predicted, states


def make_firth_objective(x, y, weights, offset):
    def evaluate_objective(beta):
        eta = x @ beta + offset
        q, r = np.linalg.qr(x * np.sqrt(weights * expit(eta) * expit(-eta))[:, None])
        diagonal = np.abs(np.diag(r))
        if diagonal.min() <= 1e-13 * diagonal.max():
            return 1e10, np.zeros(len(beta))
        mu, leverage = expit(eta), (q * q).sum(1)
        value = compute_log_likelihood(x, y, beta, weights, offset) + np.log(diagonal).sum()
        return -value, -x.T @ (weights * (y - mu) + leverage * (0.5 - mu))

    return evaluate_objective


def minimize_from_starts(objective, starts, fixed_index=None, value=0.0):
    """Returns the lowest local minimum from `starts`, with `fixed_index` fixed at `value`."""

    def evaluate_restricted(free):
        loss, gradient = objective(np.insert(free, fixed_index, value))
        return loss, np.delete(gradient, fixed_index)

    if fixed_index is not None:
        starts = [np.delete(start, fixed_index) for start in starts]
    function = objective if fixed_index is None else evaluate_restricted
    return min(
        minimize(function, start, jac=True, method="BFGS", options={"gtol": 1e-9}).fun
        for start in starts
    )


def fit_multinomial_newton(x, y, class_count, weights=None, possible=None, retained=None):
    """Returns the estimates against class 0, their standard errors and the log-likelihood.

    A row can have only its `possible` classes, and only the `retained` coefficients are nonzero.
    """
    weights = np.ones(len(y)) if weights is None else weights
    size = (class_count - 1) * x.shape[1]
    retained = np.arange(size) if retained is None else np.array(retained, int)
    log_mask = 0 if possible is None else np.where(possible, 0, -np.inf)

    def compute_log_probabilities(beta):
        return log_softmax(
            np.c_[np.zeros(len(y)), x @ beta.reshape(class_count - 1, -1).T] + log_mask, 1
        )

    def evaluate_log_likelihood(beta):
        return weights @ compute_log_probabilities(beta)[np.arange(len(y)), y]

    beta, step = np.zeros(size), np.zeros(size)
    for _ in range(200):
        p = np.exp(compute_log_probabilities(beta))[:, 1:]
        gradient = ((np.eye(class_count)[y, 1:] - p) * weights[:, None]).T @ x
        curvatures = (
            weights[:, None, None] * p[:, :, None] * (np.eye(class_count - 1) - p[:, None, :])
        )
        hessian = np.einsum("nab,ni,nj->aibj", curvatures, x, x, optimize=True).reshape(size, size)
        covariance = np.linalg.inv(hessian[np.ix_(retained, retained)])
        step[retained] = covariance @ gradient.ravel()[retained]
        while evaluate_log_likelihood(beta + step) < evaluate_log_likelihood(beta) * (1 + 1e-12):
            step /= 2
        beta = beta + step
        if np.abs(step).max() < 1e-11:
            break
    return beta[retained], np.sqrt(np.diag(covariance)), evaluate_log_likelihood(beta)


class PenalisedReference:
    """The objective as the manual defines it. Estimates have a row for each predictor."""

    def __init__(self, x, y, n_labels=0, intercept=True, weights=None, offset=None, **settings):
        self.x = x.astype(float)
        self.y, self.class_count, self.intercept = y, n_labels, intercept
        weights = np.ones(len(y)) if weights is None else weights
        self.weights = weights / weights.sum()
        self.offset = 0 if offset is None else offset[:, None]
        dense = isinstance(x, np.ndarray)
        mean = self.x.T @ self.weights
        variance = (
            self.weights @ (self.x - mean) ** 2
            if dense
            else self.x.power(2).T @ self.weights - mean**2
        )
        variance[variance < 1e-12 * mean**2] = 0
        self.unit = np.sqrt(variance) if settings.get("standardize", True) else np.ones(x.shape[1])
        self.mean = mean * intercept
        self.ratio = settings.get("l1_ratio", 0)
        self.factors = settings.get("penalty_factors", 1)
        self.lower = np.broadcast_to(settings.get("lower", -np.inf), x.shape[1])
        self.upper = np.broadcast_to(settings.get("upper", np.inf), x.shape[1])

    def compute_parts(self, estimate):
        """Returns the slopes, the mean log loss and the weighted residuals."""
        rows = np.nan_to_num(estimate).reshape(-1, self.x.shape[1] + self.intercept)
        slopes = rows[:, int(self.intercept) :]
        eta = self.x @ slopes.T + rows[:, 0] * self.intercept + self.offset
        outcomes = max(self.class_count, 2)
        eta = np.c_[np.zeros((len(eta), outcomes - len(rows))), eta]
        indicators = np.eye(outcomes)[self.y.astype(int)]
        residuals = (softmax(eta, 1) - indicators)[:, -len(rows) :] * self.weights[:, None]
        return slopes, -self.weights @ (log_softmax(eta, 1) * indicators).sum(1), residuals

    def compute_objective(self, estimate, lambda_):
        slopes, loss, _ = self.compute_parts(estimate)
        b = slopes * self.unit
        penalty = self.ratio * np.abs(b) + (1 - self.ratio) * b**2 / 2
        return loss + lambda_ * (self.factors * penalty).sum()

    def compute_kkt_violation(self, estimate, lambda_):
        """Returns the maximum KKT violation in the units of lambda, or infinity out of bounds."""
        slopes, _, residuals = self.compute_parts(estimate)
        if np.any((slopes < self.lower) | (slopes > self.upper)):
            return np.inf
        sums = residuals.sum(0)[:, None]
        unit = np.where(self.unit > 0, self.unit, np.inf)
        l1_weight = lambda_ * self.factors * self.ratio
        slope = ((self.x.T @ residuals).T - sums * self.mean) / unit
        slope += lambda_ * self.factors * (1 - self.ratio) * slopes * self.unit
        up = np.where(slopes < self.upper, -slope - np.where(slopes < 0, -l1_weight, l1_weight), 0)
        down = np.where(slopes > self.lower, slope - np.where(slopes > 0, -l1_weight, l1_weight), 0)
        violations = np.maximum(up, down)[:, self.unit > 0]
        return max(violations.max(initial=0), np.abs(sums).max() * self.intercept)
