"""Reads a library model's summary and path as arrays, and predicts a matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Matrix, as_vector, get_shape
from ._options import BOTH_PROBABILITIES, Options

POINT_FIELDS = ("lambda", "n_nonzero", "iterations", "deviance", "cv_loss", "cv_error", "entries")


class Summary(NamedTuple):
    converged: bool
    separated: bool
    iterations: int
    n_coefficients: int
    n_predictors: int
    n_labels: int  # 0 for a binary model
    lambda_: float
    level: float
    reading: str | None


def get_summary(model: "_core.Model") -> Summary:
    return Summary(*_core.get_summary(model))


class Points(NamedTuple):
    """A path. Point k has the nonzero coefficients indices[starts[k]:starts[k + 1]].

    Pickles of PenaltyPath name this class.
    """

    numbers: dict[str, NDArray[np.float64]]
    starts: NDArray[np.int64]
    indices: NDArray[np.int64]
    estimates: NDArray[np.float64]
    n_coefficients: int
    chosen: int
    folds: int
    best: int
    simplest: int

    def to_dense(self, first: int = 0, count: int | None = None) -> NDArray[np.float64]:
        """Returns a row of coefficients for each of `count` points, by default for all."""
        rows = np.zeros((len(self.starts) - 1 if count is None else count, self.n_coefficients))
        for k, row in enumerate(rows, first):
            entries = slice(self.starts[k], self.starts[k + 1])
            row[self.indices[entries]] = self.estimates[entries]
        return rows

    def make_table(self) -> dict[str, NDArray[np.generic]]:
        numbers = self.numbers
        cv_fields = ("cv_loss", "cv_error") if self.folds else ()
        return {
            "lambda": numbers["lambda"].copy(),
            "n_nonzero": numbers["n_nonzero"].astype(np.int64),
            **{key: numbers[key].copy() for key in ("deviance", *cv_fields)},
            "chosen": np.arange(len(self.starts) - 1) == self.chosen,
        }


def get_path_points(model: "_core.Model") -> Points | None:
    path = _core.get_path_points(model)
    if path is None:
        return None
    columns = np.frombuffer(path[0]).reshape(-1, len(POINT_FIELDS)).T.copy()
    numbers = dict(zip(POINT_FIELDS, columns, strict=True))
    return Points(
        numbers,
        np.r_[0, np.cumsum(numbers.pop("entries"), dtype=np.int64)],
        np.frombuffer(path[1], np.int64),
        np.frombuffer(path[2]),
        get_summary(model).n_coefficients,
        *path[3:],
    )


def insert_intercepts(rows: NDArray[np.float64], has_intercept: bool) -> NDArray[np.float64]:
    """Returns rows that each start with an intercept, which is 0 if the model has none."""
    return rows if has_intercept else np.insert(rows, 0, 0.0, axis=-1)


def predict_matrix(
    model: "_core.Model | NDArray[np.float64]",
    x: Matrix,
    kind: int,
    offset: ArrayLike | None,
    options: Options,
) -> NDArray[np.float64]:
    """`model` may be rows of an intercept and slopes: one row, or one for each class."""
    row_count = get_shape(x)[0]
    if options.get("limits"):
        width = 3
    else:
        width = len(model) if isinstance(model, np.ndarray) else get_summary(model).n_labels
    is_matrix = width > 1 or kind == BOTH_PROBABILITIES
    out = np.empty((row_count, max(width, 2)) if is_matrix else row_count)
    _core.predict_arrays(model, x, as_vector(offset, row_count, "offset"), kind, options, out)
    return out
