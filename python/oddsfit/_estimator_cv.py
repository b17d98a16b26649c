"""The drop-in replacement for scikit-learn's LogisticRegressionCV."""

import numbers
import warnings
from contextlib import closing
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import validate_data

from . import _core
from ._arrays import FLOAT_DTYPES, Arrays, PerColumn, as_matrix
from ._classifier import COLUMN_RULES, Classifier, warn_penalty_deprecated
from ._folds import fit_fold_paths
from ._scorers import Doubles, HeldOutRows, call_scorer, compute_builtin_scores, is_builtin_scorer
from ._solution import Solution, fit_classifier
from ._validation import validate_labels, validate_weights

Fold = tuple[NDArray[np.int64], NDArray[np.int64]]  # the training rows and the held-out rows

# scikit-learn's parameters whose default is "warn": the effective default, and the warning.
CHANGING_DEFAULTS = {
    "l1_ratios": (
        None,
        "The default value for l1_ratios will change from None to (0.0,) with scikit-learn 1.10. "
        "Pass it, as in l1_ratios=(0,).",
    ),
    "scoring": (
        None,
        "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss' "
        "with scikit-learn 1.11. Pass one or the other.",
    ),
    "use_legacy_attributes": (
        True,
        "The default value of use_legacy_attributes will change from True to False with "
        "scikit-learn 1.10. Pass one or the other.",
    ),
}


class Grid(NamedTuple):
    """The first three axes of each array are the folds, the l1_ratios and the Cs."""

    points: NDArray[np.float64]
    scores: NDArray[np.float64]
    iterations: NDArray[np.int32]
    converged: bool


def validate_list(
    values: Any, name: str, rule: str, minimum: float, maximum: float
) -> NDArray[Any]:
    array = np.asarray(values)
    is_number_list = array.ndim == 1 and len(array) > 0 and array.dtype.kind in "iuf"
    if not is_number_list or not np.all((minimum <= array) & (array <= maximum)):
        raise ValueError(f"{name} must be an array-like of {rule}; got ({name}={values!r})")
    return array


def select_rows(value: Any, rows: NDArray[np.int64], row_count: int) -> Any:
    """Indexes metadata that has an entry for each row, and returns other metadata unchanged."""
    shape = getattr(value, "shape", (len(value),) if isinstance(value, list | tuple) else ())
    return _safe_indexing(value, rows) if shape[:1] == (row_count,) else value


class LogisticRegressionCV(Classifier, linear_model.LogisticRegressionCV):  # type: ignore[misc]
    """scikit-learn's logistic regression with C and l1_ratio chosen by cross-validation.

    Each fold and l1_ratio is one path over all of `Cs`, and every point of it is solved exactly.
    The parameters and the attributes are scikit-learn's. As in `LogisticRegression`, `solver`,
    `dual`, `intercept_scaling` and `random_state` have no effect, and `tol` is for the refit.

    Parameters
    ----------
    n_jobs : int, default=None
        The number of paths that are fitted concurrently. The default is OpenMP's thread count.
    penalty_factors, lower, upper : float, array-like of shape (n_features,) or dict, default=None
        As in `LogisticRegression`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **linear_model.LogisticRegressionCV._parameter_constraints,
        **COLUMN_RULES,
    }

    def __init__(
        self,
        *,
        Cs: int | ArrayLike = 10,
        l1_ratios: ArrayLike | None = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = "warn",
        penalty_factors: PerColumn = None,
        lower: PerColumn = None,
        upper: PerColumn = None,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factors = penalty_factors
        self.lower = lower
        self.upper = upper

    def _resolve_default(self, name: str) -> Any:
        value = getattr(self, name)
        if isinstance(value, str) and value == "warn":
            value, message = CHANGING_DEFAULTS[name]
            warnings.warn(message, FutureWarning, stacklevel=3)
        return value

    def _resolve_inverse_penalties(self) -> NDArray[Any]:
        if isinstance(self.Cs, numbers.Integral):
            return np.logspace(-4, 4, int(self.Cs))
        return validate_list(self.Cs, "Cs", "positive numbers", np.nextafter(0, 1), np.inf)

    def _resolve_l1_ratios(self, given: Any) -> NDArray[Any]:
        """Returns the l1_ratios, which the deprecated `penalty` overrides."""
        if self.penalty != "deprecated":
            warn_penalty_deprecated("l1_ratios=(0,) for 'l2', or l1_ratios=(1,) for 'l1'")
        elif self.l1_ratios is None:
            message = "'l1_ratios=None' was deprecated in scikit-learn 1.8. Use l1_ratios=(0,)."
            warnings.warn(message, FutureWarning, stacklevel=3)
        if self.penalty == "elasticnet" or (self.penalty == "deprecated" and given is not None):
            return validate_list(given, "l1_ratios", "numbers between 0 and 1", 0, 1)
        if given is not None:
            message = (
                "l1_ratios parameter is only used when penalty is 'elasticnet'. "
                f"Got (penalty={self.penalty})"
            )
            warnings.warn(message, stacklevel=3)
        return np.array([float(self.penalty == "l1")])

    def _route_metadata(self, weights: Any, params: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """Returns the metadata for the splitter, and that for the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=weights, **params)
            return routed.splitter.split, routed.scorer.score
        if params:
            raise ValueError(
                f"Passing {sorted(params)} to {type(self).__name__}.fit is only supported if "
                "enable_metadata_routing=True, which sklearn.set_config sets."
            )
        return {}, {} if weights is None else {"sample_weight": weights}

    def _make_folds(self, x: Any, y: NDArray[Any], metadata: dict[str, Any]) -> list[Fold]:
        all_rows = np.arange(len(y), dtype=np.int64)  # normalises masks and negative indices
        splits = check_cv(self.cv, y, classifier=True).split(x, y, **metadata)
        folds = [(all_rows[train], all_rows[test]) for train, test in splits]
        if not folds or not all(len(test) for _, test in folds):
            raise ValueError("cv must give at least one split, and each must hold out some rows")
        return folds

    def _check_class_weight(self, classes: NDArray[Any]) -> None:
        if isinstance(self.class_weight, dict) and not self.class_weight.keys() <= set(classes):
            raise ValueError(
                "The given class_weight dict must have the class labels as keys; "
                f"the classes are {classes.tolist()}, but the keys {list(self.class_weight)}"
            )

    def _search_grid(
        self,
        x: Any,
        data: Arrays,
        folds: list[Fold],
        ratios: NDArray[Any],
        scoring: Any,
        metadata: dict[str, Any],
    ) -> Grid:
        """Fits and scores all paths. A scikit-learn scorer is called on this thread, in order."""
        tasks = [(train, float(ratio)) for train, _ in folds for ratio in ratios]
        thread_count = _core.get_default_thread_count()
        worker_count = min(
            len(tasks), thread_count if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        )
        threads_per_worker = max(1, thread_count // worker_count)
        options = self._make_options(
            standard_errors=False, threads=threads_per_worker, trace=bool(self.verbose)
        )
        shape = (len(folds), len(ratios), len(self.Cs_))
        points = np.empty(
            (*shape, len(data.class_names) if data.is_multinomial else 1, 1 + x.shape[1])
        )
        scores, iterations, converged = np.empty(shape), np.empty(shape, np.int32), True

        @lru_cache(maxsize=1)  # consecutive tasks share a fold
        def select_held_out(fold: int) -> HeldOutRows:
            test = folds[fold][1]
            extra = {key: select_rows(value, test, x.shape[0]) for key, value in metadata.items()}
            return HeldOutRows(x[test], data.codes[test], self.classes_, extra)

        def score_path(index: int, path: Solution) -> Doubles | None:
            if not is_builtin_scorer(scoring, metadata):
                return None
            rows = select_held_out(index // len(ratios))
            return compute_builtin_scores(scoring, path.points, rows, threads_per_worker)

        paths = fit_fold_paths(
            data, self._make_settings(self.Cs_), options, tasks, worker_count, score_path
        )
        with closing(paths):
            for k in range(len(folds)):
                for j, ratio in enumerate(ratios):
                    path, path_scores = next(paths)
                    if path_scores is None:
                        settings = ({"C": value, "l1_ratio": ratio} for value in self.Cs_)
                        path_scores = call_scorer(
                            scoring, path.points, settings, select_held_out(k)
                        )
                    scores[k, j] = path_scores
                    points[k, j], iterations[k, j] = path.points, path.iterations
                    converged &= path.converged
        return Grid(points, scores, iterations, converged)

    def _select_and_refit(
        self, grid: Grid, data: Arrays, ratios: NDArray[Any]
    ) -> tuple[float, float, Solution]:
        """Returns C, l1_ratio and their fit. Ties go to the earliest C, and then ratio."""
        flat_scores = grid.scores.swapaxes(1, 2).reshape(len(grid.scores), -1)
        best = flat_scores.sum(axis=0).argmax() if self.refit else flat_scores.argmax(axis=1)
        c, j = np.divmod(best, len(ratios))
        inverse_penalty, ratio = float(np.mean(self.Cs_[c])), float(np.mean(ratios[j]))
        mean = grid.points[np.arange(len(grid.points)), j, c].mean(axis=0)
        if not self.refit:
            return inverse_penalty, ratio, Solution(mean[None], np.zeros(1, np.int32))
        options = self._make_options(standard_errors=False, l1_ratio=ratio, trace=self.verbose > 1)
        start = mean if inverse_penalty < np.inf else None
        settings = self._make_settings(inverse_penalty, start)
        return inverse_penalty, ratio, fit_classifier(data, settings, options)

    def _use_legacy_attributes(self, has_ratios: bool) -> None:
        """Repeats the attributes for each class, with the axis of Cs before that of l1_ratios."""

        def reorder_axes(values: NDArray[Any]) -> NDArray[Any]:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        classes = self.classes_ if len(self.classes_) > 2 else self.classes_[1:]
        paths, scores = reorder_axes(self.coefs_paths_), reorder_axes(self.scores_)
        self.coefs_paths_: Any = {label: paths[..., k, :] for k, label in enumerate(classes)}
        self.scores_: Any = {label: scores.copy() for label in classes}
        self.n_iter_: Any = reorder_axes(self.n_iter_)[None]
        self.C_: Any = np.full(len(classes), self.C_)
        ratio = self.l1_ratio_ if has_ratios or not self.refit else None
        self.l1_ratio_: Any = np.full(len(classes), ratio)

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Chooses C and l1_ratio and fits. `params` are routed to the splitter and the scorer."""
        self._validate_params()
        given_ratios = self._resolve_default("l1_ratios")
        ratios, inverse_penalties = (
            self._resolve_l1_ratios(given_ratios),
            self._resolve_inverse_penalties(),
        )
        scoring, legacy = (
            self._resolve_default("scoring"),
            self._resolve_default("use_legacy_attributes"),
        )
        x = validate_data(self, X, accept_sparse="csr", dtype=list(FLOAT_DTYPES))
        classes, codes = validate_labels(self, y, x.shape[0])
        weights = validate_weights(sample_weight, len(codes))
        for_splitter, for_scorer = self._route_metadata(weights, params)
        self._check_class_weight(classes)
        data = self._make_arrays(as_matrix(x), (classes, codes), weights)
        folds = self._make_folds(x, classes[codes], for_splitter)
        if scoring is None:
            scoring, for_scorer = "accuracy", {"sample_weight": weights}
        self.classes_, self.Cs_ = classes, inverse_penalties
        grid = self._search_grid(x, data, folds, ratios, scoring, for_scorer)
        self.C_, self.l1_ratio_, solution = self._select_and_refit(grid, data, ratios)
        self._set_point(solution.points[0], solution.points.dtype)
        self.l1_ratios_ = np.array([None]) if given_ratios is None else ratios
        self.scores_, self.n_iter_ = grid.scores, grid.iterations
        self.coefs_paths_ = (  # with the intercept last
            np.roll(grid.points, -1, axis=-1) if self.fit_intercept else grid.points[..., 1:]
        )
        if legacy:
            self._use_legacy_attributes(given_ratios is not None)
        self._emit_warnings(solution._replace(converged=solution.converged and grid.converged))
        return self
