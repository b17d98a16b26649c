"""Penalised objectives and their minima, computed with NumPy and SciPy only.

An objective is the summed log loss plus `penalty` times |b|_1 or |b|^2 / 2, so `penalty` is 1 / C.
Every minimum is certified by its duality gap.
"""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import entr, expit, log_expit, log_softmax, softmax

CACHE_DIRECTORY = Path(__file__).parent.parent / "build-bench-optima"
MAX_RELATIVE_GAP = 1e-10
MAX_NEWTON_STEPS = 200


def solve_conjugate_gradients(multiply, right_side, precondition, rtol):
    shape = (right_side.size, right_side.size)
    operator, inverse = (LinearOperator(shape, f, dtype=float) for f in (multiply, precondition))
    return cg(operator, right_side, rtol=rtol, maxiter=500, M=inverse)[0]


def minimise_with_cache(minimise, name, *arrays):
    """Calls `minimise(start)`, starting from the cached optimum for `name` and `arrays`, if any."""
    digest = hashlib.sha256(name.encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array.data if sparse.issparse(array) else array))
    path = CACHE_DIRECTORY / f"{digest.hexdigest()[:16]}.npy"
    optimum = minimise(np.load(path) if path.exists() else None)
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    np.save(path, optimum)
    return optimum


@dataclass
class Problem:
    """With `has_intercept`, the first column of x holds ones and is not penalised.

    Subclasses define compute_objective, compute_duality_gap and compute_newton_step.
    """

    x: object
    y: np.ndarray
    penalty: float
    has_intercept: bool = False

    @property
    def penalty_weights(self):
        return self.penalty * np.r_[not self.has_intercept, np.ones(self.x.shape[1] - 1)]

    def create_zeros(self):
        return np.zeros(self.x.shape[1])

    def apply_step(self, b, step):
        return b + step

    def minimise_objective(self, start=None):
        """Runs Newton's method with step halving until the gap is below MAX_RELATIVE_GAP."""
        b = self.create_zeros() if start is None else start
        for _ in range(MAX_NEWTON_STEPS):
            objective = self.compute_objective(b)
            if abs(self.compute_duality_gap(b)) < MAX_RELATIVE_GAP * objective:
                return b
            step = self.compute_newton_step(b)
            while self.compute_objective(self.apply_step(b, step)) > objective * (1 + 1e-14):
                step /= 2
            b = self.apply_step(b, step)
        relative_gap = self.compute_duality_gap(b) / objective
        raise RuntimeError(f"no optimum was found: the relative duality gap is {relative_gap:.1e}")

    def find_optimum(self):
        name = f"{type(self).__name__} {self.penalty:g} {self.has_intercept}"
        return minimise_with_cache(self.minimise_objective, name, self.x, self.y)

    def create_error_function(self, optimum):
        """Returns the function that maps an estimate to the relative error of its objective."""
        min_objective = self.compute_objective(optimum)
        return lambda estimate: abs(self.compute_objective(estimate) / min_objective - 1)


class BinaryProblem(Problem):
    def compute_loss(self, b):
        return -log_expit((2 * self.y - 1) * (self.x @ b)).sum()

    def compute_loss_gradient(self, b):
        return self.x.T @ (expit(self.x @ b) - self.y)

    def solve_newton_system(self, b, columns, ridge, right_side):
        """The matrix is the loss's Hessian in `columns`, plus the diagonal `ridge`."""
        mu = expit(self.x @ b)
        root, x = np.sqrt(mu * (1 - mu))[:, None], self.x[:, columns]
        if not sparse.issparse(x):
            x = x * root
            return np.linalg.solve(x.T @ x + np.diag(ridge), right_side)
        x = x.multiply(root).tocsr()
        diagonal = np.ravel(x.power(2).sum(0)) + ridge
        return solve_conjugate_gradients(
            lambda v: x.T @ (x @ v) + ridge * v, right_side, lambda v: v / diagonal, 1e-2
        )


class Ridge(BinaryProblem):
    def compute_objective(self, b):
        return self.compute_loss(b) + self.penalty_weights @ b**2 / 2

    def compute_gradient(self, b):
        return self.compute_loss_gradient(b) + self.penalty_weights * b

    def compute_duality_gap(self, b):
        gradient = self.compute_gradient(b)
        return gradient @ gradient / (2 * self.penalty)

    def compute_newton_step(self, b):
        weights, gradient = self.penalty_weights, self.compute_gradient(b)
        return self.solve_newton_system(b, slice(None), weights, -gradient)


class Lasso(BinaryProblem):
    """Orthant-wise Newton: a step that would change a coefficient's sign sets it to zero."""

    def compute_objective(self, b):
        return self.compute_loss(b) + self.penalty_weights @ np.abs(b)

    def compute_duality_gap(self, b):
        """The dual point is the residual, centred and scaled to be feasible."""
        residual = expit(self.x @ b) - self.y
        if self.has_intercept:
            curvature = np.abs(residual) * (1 - np.abs(residual))
            residual -= curvature * residual.sum() / curvature.sum()
        dual = np.abs(residual) / max(1, np.abs(self.x.T @ residual).max() / self.penalty)
        return self.compute_objective(b) - (entr(dual) + entr(1 - dual)).sum()

    def compute_newton_step(self, b):
        gradient, weights = self.compute_loss_gradient(b), self.penalty_weights
        sign = np.where(b != 0, np.sign(b), -np.sign(gradient))
        subgradient = gradient + weights * sign
        is_free = (b != 0) | (np.abs(gradient) > weights)
        damping = np.abs(subgradient[is_free]).max() / 10 if is_free.any() else 0
        ridge = np.full(is_free.sum(), damping)
        step = self.create_zeros()
        step[is_free] = self.solve_newton_system(b, is_free, ridge, -subgradient[is_free])
        step[(b == 0) & (step * sign < 0)] = 0
        return step

    def apply_step(self, b, step):
        return np.where((b * (b + step) < 0) & (self.penalty_weights > 0), 0, b + step)


class Multinomial(Problem):
    """A ridge penalty without a reference class. `b` has the shape (columns, classes)."""

    def create_zeros(self):
        return np.zeros((self.x.shape[1], self.y.max() + 1))

    def compute_objective(self, b):
        loss = -log_softmax(self.x @ b, axis=1)[np.arange(len(self.y)), self.y].sum()
        return loss + (self.penalty_weights @ b**2).sum() / 2

    def compute_gradient(self, b):
        residual = softmax(self.x @ b, axis=1) - np.eye(b.shape[1])[self.y]
        return (residual.T @ self.x).T + self.penalty_weights[:, None] * b

    def compute_duality_gap(self, b):
        return (self.compute_gradient(b) ** 2).sum() / (2 * self.penalty)

    def compute_newton_step(self, b):
        """Conjugate gradients, preconditioned by the Hessian's diagonal block for each class."""
        mu, x, weights = softmax(self.x @ b, axis=1), self.x, self.penalty_weights
        roots = (x * np.sqrt(p * (1 - p))[:, None] for p in mu.T)
        inverses = np.linalg.inv([root.T @ root + np.diag(weights) for root in roots])

        def multiply_hessian(v):
            v = v.reshape(b.shape)
            mu_change = mu * (x @ v)
            mu_change -= mu * mu_change.sum(1, keepdims=True)
            return ((mu_change.T @ x).T + weights[:, None] * v).ravel()

        def apply_preconditioner(v):
            v = np.einsum("kij,jk->ik", inverses, v.reshape(b.shape))
            return (v - v.mean(1, keepdims=True)).ravel()

        right_side = -self.compute_gradient(b).ravel()
        step = solve_conjugate_gradients(multiply_hessian, right_side, apply_preconditioner, 0.1)
        return step.reshape(b.shape)


def add_intercept(x):
    return np.column_stack([np.ones(len(x)), x])


class LassoPath:
    """glmnet's problem, on the standardised columns `z`. A path has a row for each lambda."""

    def __init__(self, x, y, lambdas):
        self.mean, self.std = x.mean(0), x.std(0)
        self.z = add_intercept((x - self.mean) / self.std)
        self.problems = [Lasso(self.z, y, len(y) * value, has_intercept=True) for value in lambdas]
        optimum = minimise_with_cache(self.minimise_objectives, "LassoPath", x, y, lambdas)
        self.min_objectives = self.compute_objectives(optimum)

    def minimise_objectives(self, starts):
        """Without `starts`, each lambda starts from the optimum at the previous lambda."""
        path = [None]
        for k, problem in enumerate(self.problems):
            path.append(problem.minimise_objective(path[-1] if starts is None else starts[k]))
        return np.array(path[1:])

    def compute_objectives(self, path):
        used_columns = np.flatnonzero(path.any(0) | (np.arange(path.shape[1]) == 0))
        z = self.z[:, used_columns]
        pairs = zip(self.problems, path[:, used_columns], strict=True)
        return np.array([replace(problem, x=z).compute_objective(b) for problem, b in pairs])

    def unstandardise_path(self, path):
        slopes = path[:, 1:] / self.std
        return np.c_[path[:, 0] - slopes @ self.mean, slopes]

    def measure_errors(self, path):
        """Returns the objective's relative error at each lambda. `path` is unstandardised."""
        slopes = path[:, 1:]
        standardised = np.c_[path[:, 0] + slopes @ self.mean, slopes * self.std]
        return np.abs(self.compute_objectives(standardised) / self.min_objectives - 1)
