"""The base class of the two estimators: their data, fitted attributes and predictions."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ._arrays import (
    Arrays,
    Matrix,
    PerColumn,
    add_column_rules,
    compress_columns,
    get_result_dtype,
    get_shape,
)
from ._labels import EncodedLabels, format_class_names
from ._model import predict_matrix
from ._options import BOTH_PROBABILITIES, LINEAR_PREDICTOR, Options
from ._result import describe_separation
from ._solution import ClassifierSettings, Solution
from ._validation import apply_class_weights, validate_matrix
from ._warnings import SeparationWarning

TIGHT_TOLERANCE = 1e-6
COLUMN_RULES = {
    name: ["array-like", dict, Real, None] for name in ("penalty_factors", "lower", "upper")
}


def warn_penalty_deprecated(hint: str) -> None:
    message = f"'penalty' was deprecated in scikit-learn 1.8. Omit it, and use {hint}."
    warnings.warn(message, FutureWarning, stacklevel=4)


class Classifier:
    """A mixin that precedes a scikit-learn class among the bases, and replaces its solver."""

    class_weight: dict[Any, float] | str | None
    fit_intercept: bool
    max_iter: int
    tol: float
    classes_: NDArray[Any]
    coef_: Any
    intercept_: Any

    # Estimators pickled by earlier releases lack these parameters.
    penalty_factors: PerColumn = None
    lower: PerColumn = None
    upper: PerColumn = None
    device: str = "cpu"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        tags.classifier_tags.multi_class = True
        return tags

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Warns that scikit-learn's callbacks are not called."""
        warnings.warn("oddsfit's solver does not call callbacks; they are ignored.", stacklevel=2)
        return self

    def _make_arrays(
        self,
        x: Matrix,
        encoded: EncodedLabels,
        weights: NDArray[np.float64] | None,
        offset: NDArray[np.float64] | None = None,
    ) -> Arrays:
        names = vars(self).get("feature_names_in_")
        data = Arrays(
            x,
            encoded[1],
            format_class_names(encoded[0]),
            apply_class_weights(self.class_weight, encoded, weights),
            offset,
            self.fit_intercept,
            None if names is None else list(names),
        )
        return add_column_rules(data, self.penalty_factors, self.lower, self.upper)

    def _make_options(self, **extra_options: Any) -> Options:
        return {
            "standardize": False,
            "max_iterations": min(self.max_iter, 2**62) or None,
            "accept_unconverged": True,
            "exact": self.tol < TIGHT_TOLERANCE,
            "device": self.device,
            **extra_options,
        }

    def _make_settings(
        self, inverse_penalties: ArrayLike, start: NDArray[np.float64] | None = None
    ) -> ClassifierSettings:
        values = np.array(inverse_penalties, np.float64, ndmin=1)
        return ClassifierSettings(values, None, start, self.max_iter == 0)

    def _set_point(self, point: NDArray[np.float64], dtype: np.dtype[Any]) -> None:
        self.coef_ = point[:, 1:].astype(dtype)
        self.intercept_ = point[:, 0].astype(dtype)

    def _get_slopes(self) -> NDArray[Any]:
        """Reads `coef_`, which users may have assigned or sparsified."""
        return np.atleast_2d(self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_)

    def _get_point(self, slopes: NDArray[Any] | None = None) -> NDArray[np.float64]:
        slopes = self._get_slopes() if slopes is None else slopes
        point = np.empty((len(slopes), 1 + slopes.shape[1]))
        point[:, 0], point[:, 1:] = self.intercept_, slopes
        return point

    def _emit_warnings(self, solution: Solution) -> None:
        if not solution.converged:
            message = (
                f"oddsfit failed to converge in max_iter={self.max_iter} "
                "iterations. Increase the number of iterations."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif solution.separated and solution.model is not None:
            message = (
                f"{describe_separation(solution.model)} coef_ is a point far along the separating "
                f"direction. Use a finite C{', or firth=True' if len(self.classes_) == 2 else ''}."
            )
            warnings.warn(message, SeparationWarning, stacklevel=3)
        if solution.absent_classes:
            message = (
                "Only one class has weight, so the intercept is infinite."
                if len(solution.absent_classes) == len(self.classes_) - 1
                else f"The classes {list(solution.absent_classes)} have no weight, so their "
                "intercepts are infinite, and they are never predicted."
            )
            warnings.warn(message, SeparationWarning, stacklevel=3)

    def _predict_rows(self, X: Any, offset: ArrayLike | None, kind: int) -> NDArray[Any]:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        x = validate_matrix(self, X, reset=False)
        slopes = self._get_slopes()
        if (compressed := compress_columns(x)) and slopes.shape[1] == get_shape(x)[1]:
            x, slopes = (
                compressed[0],
                slopes.take(compressed[1], axis=1),
            )  # avoids copying all slopes
        out = predict_matrix(self._get_point(slopes), x, kind, offset, {})
        is_float32 = (
            get_result_dtype(x) == np.float32 and getattr(self.coef_, "dtype", None) == np.float32
        )
        return out.astype(np.float32) if is_float32 else out

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Returns the log odds of `classes_[1]` or, with more classes, each linear predictor.

        `offset`, which is for two classes, is 0 by default.
        """
        return self._predict_rows(X, offset, LINEAR_PREDICTOR)

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Returns the probability of each class, in the order of `classes_`."""
        return self._predict_rows(X, offset, BOTH_PROBABILITIES)

    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Returns the logarithm of `predict_proba`."""
        logarithms: NDArray[Any] = np.log(self.predict_proba(X, offset))
        return logarithms

    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Returns the most probable class of each row."""
        scores = self.decision_function(X, offset)
        indices = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        predicted_classes: NDArray[Any] = np.take(self.classes_, indices)
        return predicted_classes
