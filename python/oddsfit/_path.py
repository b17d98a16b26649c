"""Regularisation paths from arrays. This module needs neither scikit-learn nor SciPy."""

import operator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import (
    Arrays,
    PerColumn,
    add_column_rules,
    as_matrix,
    as_vector,
    get_column_names,
    get_shape,
)
from ._device import borrow_device_matrix, is_on_device
from ._labels import encode_labels, encode_response, format_class_names
from ._model import Points, get_path_points, insert_intercepts, predict_matrix
from ._options import LINEAR_PREDICTOR, PROBABILITY, Link, make_options


class PenaltyPath:
    """The result of `path`: fits to p columns at L values of lambda.

    Attributes
    ----------
    lambdas, n_nonzero, deviance : Arrays of shape (L,). `n_nonzero` does not count intercepts.
    intercept, coef : Of shape (L,) and (L, p), or with K > 2 classes (L, K) and (L, K, p).
    classes : The sorted classes. With two classes, the second is the event.
    names : The names of the columns, or None if they had none.
    chosen : The index of the point that `cv_rule` chose, or else of the smallest lambda.
    cv_loss, cv_error : The mean log loss of held-out rows, and its standard error.
    best_lambda, lambda_min, lambda_1se : The lambda that `cv_rule` chose, and the choice of each
        rule. These and the previous two attributes are None without cross-validation.
    link : The link function.
    """

    link: Link = "logit"  # for paths that were pickled by earlier releases

    def __init__(
        self,
        points: Points,
        classes: NDArray[Any],
        names: list[str] | None,
        has_intercept: bool,
        link: Link,
    ) -> None:
        self._points = points
        self._has_intercept = has_intercept
        self.link = link
        self._row_shape = (len(classes),) if len(classes) > 2 else ()
        self._n_rows = len(classes) if len(classes) > 2 else 1
        self._width = points.n_coefficients // self._n_rows
        self.classes = classes
        self.names = names
        self.lambdas = points.numbers["lambda"]
        self.n_nonzero = points.numbers["n_nonzero"].astype(np.int64)
        self.deviance = points.numbers["deviance"]
        self.chosen = points.chosen
        self.cv_loss = points.numbers["cv_loss"] if points.folds else None
        self.cv_error = points.numbers["cv_error"] if points.folds else None
        self.best_lambda, self.lambda_min, self.lambda_1se = (
            float(self.lambdas[k]) if points.folds else None
            for k in (points.chosen, points.best, points.simplest)
        )

    def __repr__(self) -> str:
        text = (
            f"PenaltyPath: {len(self.lambdas)} lambdas from {self.lambdas.max():.4g} "
            f"down to {self.lambdas.min():.4g}"
        )
        if self.cv_loss is None:
            return text
        return (
            f"{text}; {self._points.folds}-fold cross-validation chose {self.best_lambda:.4g}, "
            f"with {self.n_nonzero[self.chosen]} slopes that are not 0"
        )

    def _locate_entries(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns each estimate's row among those of all points, and its column (intercept: -1)."""
        rows, columns = np.divmod(self._points.indices, self._width)
        first_rows = np.arange(len(self.lambdas)) * self._n_rows
        rows += np.repeat(first_rows, np.diff(self._points.starts))
        return rows, columns - self._has_intercept

    @cached_property
    def intercept(self) -> NDArray[np.float64]:
        rows, columns = self._locate_entries()
        values = np.zeros(len(self.lambdas) * self._n_rows)
        values[rows[columns < 0]] = self._points.estimates[columns < 0]
        return values.reshape(len(self.lambdas), *self._row_shape)

    @cached_property
    def coef(self) -> NDArray[np.float64]:
        rows = self._points.to_dense().reshape(len(self.lambdas), *self._row_shape, self._width)
        return rows[..., int(self._has_intercept) :]

    @cached_property
    def sparse_coef(self) -> Any:
        """`coef` as a SciPy CSR array. With K > 2 classes, row l * K + k is `coef[l, k]`."""
        from scipy import sparse

        rows, columns = self._locate_entries()
        slopes = columns >= 0
        return sparse.csr_array(
            (self._points.estimates[slopes], (rows[slopes], columns[slopes])),
            shape=(len(self.lambdas) * self._n_rows, self._width - self._has_intercept),
        )

    def _get_point(self, point: int | None) -> NDArray[np.float64]:
        count = len(self.lambdas)
        index = self.chosen if point is None else operator.index(point)
        if not -count <= index < count:
            raise IndexError(f"there is no point {index} on a path of {count} lambdas")
        rows = self._points.to_dense(index % count, 1).reshape(self._n_rows, self._width)
        return insert_intercepts(rows, self._has_intercept)

    def coef_at(self, point: int | None = None) -> NDArray[np.float64]:
        """Returns `coef[point]`, by default at `chosen`, without making the other points dense."""
        slopes = self._get_point(point)[:, 1:]
        return slopes if self._row_shape else slopes[0]

    def predict(
        self,
        X: Any,
        point: int | None = None,
        *,
        log_odds: bool = False,
        offset: ArrayLike | None = None,
        threads: int | None = None,
    ) -> NDArray[np.float64]:
        """Returns the probability of `classes[1]` or, with more classes, a column for each.

        `point` is an index into `lambdas`, by default `chosen`. `log_odds` selects the linear
        predictor. `offset` is 0 by default.
        """
        x, rows = as_matrix(X, self.names), self._get_point(point)
        if (columns := get_shape(x)[1]) != rows.shape[1] - 1:
            raise ValueError(f"X has {columns} columns, but the path has {rows.shape[1] - 1}")
        kind = LINEAR_PREDICTOR if log_odds else PROBABILITY
        return predict_matrix(
            rows, x, kind, offset, {"threads": threads or None, "link": self.link}
        )

    def table(self) -> dict[str, NDArray[Any]]:
        """Returns a row for each lambda, as a dict of columns for any data frame library."""
        return self._points.make_table()


def path(
    X: Any,
    y: ArrayLike,
    l1_ratio: float = 1.0,
    lambdas: ArrayLike | None = None,
    *,
    link: Link = "logit",
    n_lambdas: int | None = None,
    smallest_lambda: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    penalty_factors: PerColumn = None,
    lower: PerColumn = None,
    upper: PerColumn = None,
    cv: int | None = None,
    groups: ArrayLike | None = None,
    cv_rule: Literal["min", "1se"] = "min",
    seed: int | None = None,
    max_iterations: int | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    threads: int | None = None,
    trace: bool = False,
) -> PenaltyPath:
    """Minimises the mean log loss + lambda (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2) for each
    of a sequence of lambdas.

    Parameters
    ----------
    X : An array, a SciPy sparse matrix or a numeric frame. Floating-point data is not copied.
    y : The class of each row. With more than two classes the model is multinomial.
    l1_ratio : 1 is the lasso and 0 is ridge regression.
    lambdas : Positive numbers in any order, which the results preserve. By default there are
        `n_lambdas` (100), evenly spaced on a logarithmic scale, from the smallest lambda at which
        all slopes are 0 down to `smallest_lambda`.
    standardize : Penalise the coefficients of columns that are scaled to variance 1. Coefficients
        are always reported on the original scale.
    sample_weight : Frequency weights.
    offset : Added to the linear predictor of a binary model.
    penalty_factors, lower, upper : A multiplier of lambda, and bounds on the slope. Each is a
        number, one number for each column, or a dict by column name in which "." sets the default.
    cv : The number of cross-validation folds, which are stratified by class and drawn from `seed`.
    groups : A label for each row. Rows with the same label share a fold.
    cv_rule : ``"min"`` chooses the lambda with the minimum held-out loss, and ``"1se"`` the largest
        lambda within one standard error of that minimum.
    link, max_iterations, threads, device, trace : As for `fit`.

    Raises ValueError for invalid data, or a fit that does not converge.
    """
    if cv is None and (groups is not None or seed is not None):
        raise ValueError("groups and seed are for cross-validation; add the folds, such as cv=10")
    if smallest_lambda is not None and (lambdas is not None or not 0 < smallest_lambda < np.inf):
        raise ValueError("smallest_lambda must be a positive number, in place of lambdas")
    x = borrow_device_matrix(X, device) if is_on_device(X) else as_matrix(X)
    rows = get_shape(x)[0]
    classes, codes = encode_response(y, rows, threads or 0)
    data = Arrays(
        x,
        codes,
        format_class_names(classes),
        weights=as_vector(sample_weight, rows, "sample_weight"),
        offset=as_vector(offset, rows, "offset"),
        has_intercept=fit_intercept,
        names=get_column_names(X),
    )
    if groups is not None:
        group_codes = encode_labels(groups, rows, "groups", threads or 0)[1]
        data = data._replace(fold_groups=group_codes.astype(np.int64))
    options = make_options(
        path=True,
        link=link,
        l1_ratio=l1_ratio,
        lambdas=lambdas,
        n_lambdas=n_lambdas,
        lambda_=smallest_lambda,
        standardize=standardize,
        cv=cv,
        cv_rule=cv_rule,
        seed=seed,
        max_iterations=max_iterations or None,
        device=device,
        threads=threads or None,
        trace=trace,
    )
    data = add_column_rules(data, penalty_factors, lower, upper)
    points = get_path_points(_core.fit_arrays(data, options))
    assert points is not None
    return PenaltyPath(points, classes, data.names, bool(fit_intercept), link)
