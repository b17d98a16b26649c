"""The drop-in replacement for scikit-learn's LogisticRegression."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import linear_model

from ._arrays import Arrays, PerColumn, as_vector, get_result_dtype, get_shape
from ._classifier import COLUMN_RULES, Classifier, warn_penalty_deprecated
from ._result import Result
from ._solution import fit_classifier
from ._validation import validate_labels, validate_matrix, validate_weights

# A cache of the settings that scikit-learn has validated, as validation would slow small fits.
VALID_SETTINGS: set[tuple[object, ...]] = set()
MAX_CACHED_SETTINGS = 1000


class LogisticRegression(Classifier, linear_model.LogisticRegression):  # type: ignore[misc]
    """scikit-learn's logistic regression, solved exactly.

    It minimises ``C * sum(weight * log loss) + r * |coef|_1 + (1 - r) * |coef|^2 / 2``, where r is
    `l1_ratio`, on dense or sparse data, and is multinomial for more than two classes. The intercept
    is never penalised, and ``C=np.inf`` gives the maximum-likelihood estimate.

    The parameters are scikit-learn's. Every `solver` supports every penalty and gives the same
    result, and `dual`, `intercept_scaling`, `random_state` and `n_jobs` have no effect. With a
    `tol` below 1e-6, even a large fit converges to rounding error.

    Parameters
    ----------
    inference : bool, default=False
        Also set `result_`, with standard errors, tests and intervals. It needs ``C=np.inf``, and
        treats `sample_weight` as frequency weights, which must be integers.
    firth : bool, default=False
        Use Firth's penalised likelihood. It needs ``C=np.inf`` and two classes.
    penalty_factors, lower, upper : float, array-like of shape (n_features,) or dict, default=None
        A multiplier of each feature's penalty, and bounds on its coefficients. A dict maps feature
        names to values, and its key "." sets the value of the other features.
    device : {"cpu", "cuda"}, default="cpu"
        "cuda" is experimental, and needs a build with CUDA. X may then be in GPU memory.

    Attributes
    ----------
    coef_, intercept_, classes_, n_features_in_, feature_names_in_, n_iter_
        As in scikit-learn. `coef_` is always finite: an aliased column gets 0, and separated data
        gives a point far along the direction of maximum margin, with a `SeparationWarning`. With
        more columns than rows, that direction uses the aliased columns too.
    result_ : Result
        With ``inference=True``. With more than two classes its coefficients are relative to the
        first class, whereas those in `coef_` sum to 0 over the classes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **linear_model.LogisticRegression._parameter_constraints,
        **COLUMN_RULES,
        "inference": ["boolean"],
        "firth": ["boolean"],
        "device": [str],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        inference: bool = False,
        firth: bool = False,
        penalty_factors: PerColumn = None,
        lower: PerColumn = None,
        upper: PerColumn = None,
        device: str = "cpu",
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.inference = inference
        self.firth = firth
        self.penalty_factors = penalty_factors
        self.lower = lower
        self.upper = upper
        self.device = device

    def _check_settings(self) -> None:
        values = [getattr(self, name) for name in self._parameter_constraints]
        key = (type(self), *values, *map(type, values))
        is_hashable = all(isinstance(value, str | float | int | None) for value in values)
        if not is_hashable or key not in VALID_SETTINGS:
            self._validate_params()
            if is_hashable and len(VALID_SETTINGS) < MAX_CACHED_SETTINGS:
                VALID_SETTINGS.add(key)

    def _resolve_penalty(self) -> tuple[float, float]:
        """Returns C and l1_ratio, which the deprecated `penalty` overrides."""
        penalty, ratio = self.penalty, self.l1_ratio
        if penalty == "deprecated":
            if ratio is None:
                message = "'l1_ratio=None' was deprecated in scikit-learn 1.8. Use l1_ratio=0."
                warnings.warn(message, FutureWarning, stacklevel=3)
            return float(self.C), ratio or 0.0
        warn_penalty_deprecated("l1_ratio=0 for 'l2', l1_ratio=1 for 'l1', or C=np.inf for None")
        if penalty == "elasticnet":
            if ratio is None:
                raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
            return float(self.C), ratio
        implied = float(penalty == "l1")
        if ratio is not None and 0 < ratio < 1:
            message = (
                "l1_ratio parameter is only used when penalty is 'elasticnet'. "
                f"Got (penalty={penalty})"
            )
            warnings.warn(message, stacklevel=3)
        elif penalty is not None and ratio not in (None, implied):
            message = (
                f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}; penalty is used."
            )
            warnings.warn(message, stacklevel=3)
        if penalty is None and self.C not in (1, math.inf):
            warnings.warn("Setting penalty=None will ignore the C parameter.", stacklevel=3)
        return math.inf if penalty is None else float(self.C), implied

    def _check_combinations(self, inverse_penalty: float) -> None:
        if (self.inference or self.firth) and inverse_penalty < math.inf:
            raise ValueError(
                "inference=True and firth=True are for the unpenalised "
                f"model; pass C=np.inf, not C={self.C}"
            )
        if self.inference and self.class_weight is not None:
            raise ValueError(
                "inference=True cannot be used with class_weight, "
                "which would make the standard errors wrong"
            )
        if self.n_jobs is not None:
            message = "'n_jobs' has no effect, and scikit-learn 1.10 removes it. Omit it."
            warnings.warn(message, FutureWarning, stacklevel=3)

    def _get_warm_start(self, data: Arrays) -> NDArray[np.float64] | None:
        if not self.warm_start or not hasattr(self, "coef_"):
            return None
        shape = (len(data.class_names) if data.is_multinomial else 1, self.n_features_in_)
        return self._get_point() if np.shape(self.coef_) == shape else None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fits the model, without copying X. `offset` is added to the log odds."""
        self._check_settings()
        inverse_penalty, l1_ratio = self._resolve_penalty()
        self._check_combinations(inverse_penalty)
        x = validate_matrix(self, X, reset=True)
        row_count = get_shape(x)[0]
        encoded = validate_labels(self, y, row_count)
        data = self._make_arrays(
            x,
            encoded,
            validate_weights(sample_weight, row_count),
            as_vector(offset, row_count, "offset"),
        )
        options = self._make_options(
            standard_errors=self.inference,
            firth=self.firth,
            l1_ratio=l1_ratio,
            trace=bool(self.verbose),
        )
        settings = self._make_settings(inverse_penalty, self._get_warm_start(data))
        solution = fit_classifier(data, settings, options)
        self.classes_ = encoded[0]
        self._set_point(solution.points[0], get_result_dtype(x))
        self.n_iter_ = solution.iterations
        self.__dict__.pop("result_", None)
        if self.inference and solution.converged and solution.model is not None:
            self.result_ = Result(solution.model, from_arrays=True)
        self._emit_warnings(solution)
        return self
