"""The result of a fit, and the functions that load and compare results."""

import os
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._model import Points, get_path_points, get_summary
from ._options import (
    FIRST_PAPER_FORMAT,
    MODEL,
    PAGE,
    PAPER_FORMATS,
    Contrasts,
    find_choice,
    make_options,
)
from ._predictor import Predictor

COEFFICIENT_FIELDS = ("estimate", "std_error", "z", "p_value", "ci_low", "ci_high", "odds_ratio")
RESIDUAL_FIELDS = ("probability", "deviance", "pearson", "leverage", "cooks")
MAX_LISTED_NAMES = 6


class Result(Predictor):
    """A fitted model, from `fit`, `load` or an estimator's `result_`. It prints as a table.

    Arrays have an entry for each of `names`, which is NaN if the coefficient is aliased or not
    finite; `states` gives the reason. Every other field of `to_dict()`, such as `n`, `aic` or
    `status`, is also an attribute.
    """

    def __init__(
        self, model: "_core.Model", from_arrays: bool = False, data_path: bytes | None = None
    ) -> None:
        self._model = model
        self._data_path = data_path
        self._from_arrays = from_arrays

    def _format_report(self, format: int) -> str:
        return _core.format_report(self._model, format).decode()

    def __repr__(self) -> str:
        reading = f"Read as: {self.reading}\n" if self.reading else ""
        return reading + super().__repr__()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._format_report(MODEL), self._from_arrays)

    def _get_column(self, key: str) -> NDArray[np.float64]:
        return np.frombuffer(_core.get_coefficient_table(self._model))[
            COEFFICIENT_FIELDS.index(key) :: len(COEFFICIENT_FIELDS)
        ].copy()

    @property
    def names(self) -> list[str]:
        """The names of the coefficients, such as `(Intercept)`, `age` and `race[2]`."""
        return _core.get_names_and_classes(self._model)[0]

    @property
    def states(self) -> list[str]:
        """For each coefficient: finite, aliased, plus_infinity, minus_infinity or undetermined."""
        return [coefficient["state"] for coefficient in self._json_fields["coefficients"]]

    @property
    def coefficients(self) -> NDArray[np.float64]:
        """The estimates, on the scale of the linear predictor: log odds for the logit link."""
        return self._get_column("estimate")

    @property
    def std_errors(self) -> NDArray[np.float64]:
        return self._get_column("std_error")

    @property
    def p_values(self) -> NDArray[np.float64]:
        return self._get_column("p_value")

    @property
    def odds_ratios(self) -> NDArray[np.float64]:
        return self._get_column("odds_ratio")

    @property
    def intervals(self) -> NDArray[np.float64]:
        """The two endpoints of each coefficient's confidence interval."""
        return np.column_stack([self._get_column("ci_low"), self._get_column("ci_high")])

    @property
    def covariance(self) -> NDArray[np.float64]:
        """The covariance matrix of the estimates; all NaN for a fit without standard errors."""
        size = len(self.coefficients)
        values = _core.get_covariance(self._model)
        return (
            np.full((size, size), np.nan)
            if values is None
            else np.frombuffer(values).reshape(size, size)
        )

    @property
    def reading(self) -> str | None:
        """The reader settings that were inferred, such as the separator. They are not saved."""
        return get_summary(self._model).reading

    @property
    def lambda_(self) -> float:
        """The penalty of this model: the one given, or the one chosen from a path."""
        return get_summary(self._model).lambda_

    def table(self) -> dict[str, NDArray[Any]]:
        """Returns the coefficient table, as a dict of columns for any data frame library."""
        return {
            "name": np.array(self.names, str),
            "state": np.array(self.states, str),
            **{key: self._get_column(key) for key in COEFFICIENT_FIELDS},
        }

    def to_pandas(self) -> Any:
        """Returns `table()` as a pandas frame, indexed by name."""
        import pandas

        return pandas.DataFrame(self.table()).set_index("name")

    def ask(self, odds_ratio: Contrasts = None, *, combination: Contrasts = None) -> "Result":
        """Returns this result with new `contrasts`, which are specified as for `fit`."""
        options = make_options(odds_ratio=odds_ratio, combination=combination)
        return Result(
            _core.estimate_contrasts(self._model, options), self._from_arrays, self._data_path
        )

    def paper_table(self, format: Literal["md", "csv", "html", "tex"] = "md") -> str:
        """Returns the publication table, with the counts and the odds ratio of each level."""
        return self._format_report(
            FIRST_PAPER_FORMAT + find_choice(format, "format", PAPER_FORMATS)
        )

    def residuals(self) -> dict[str, NDArray[np.float64]]:
        """Returns each row's fitted probability, deviance and Pearson residuals, leverage and
        Cook's distance, or NaN for a dropped row. It needs a fit with ``diagnostics=True``."""
        values = _core.get_residuals(self._model)
        if values is None:
            raise ValueError(
                "residuals need a fit with diagnostics=True, and are not saved with it"
            )
        return dict(
            zip(
                RESIDUAL_FIELDS,
                np.frombuffer(values).reshape(-1, len(RESIDUAL_FIELDS)).T,
                strict=True,
            )
        )

    def _get_path_points(self) -> Points:
        points = get_path_points(self._model)
        if points is None:
            raise ValueError("this model has no path; fit it with path=True or cv=10")
        return points

    def path_table(self) -> dict[str, NDArray[Any]]:
        """Returns the path and its cross-validation loss, as columns with a row for each lambda."""
        return self._get_path_points().make_table()

    def path_coefficients(self) -> NDArray[np.float64]:
        """Returns a row for each lambda and a column for each of `names`; needs ``path=True``."""
        points = self._get_path_points()
        if not len(points.indices) and np.any(self.coefficients):
            raise ValueError("the path's coefficients were not stored; fit it with path=True")
        return points.to_dense()

    def _save_as(self, format: int, path: str | os.PathLike[str]) -> None:
        if os.path.realpath(os.fsencode(path)) == self._data_path:
            raise ValueError(f"{path} is the data file, which would be lost; choose another name")
        _core.save_report(self._model, format, os.fsencode(path))

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Writes the HTML report. Most of its plots need a fit with ``report=True``."""
        self._save_as(PAGE, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Saves the same model file as `oddsfit fit -o`, atomically."""
        self._save_as(MODEL, path)


def load(path: str | os.PathLike[str]) -> Result:
    """Reads a model file that `Result.save` or the command has written."""
    os.stat(path)  # for FileNotFoundError
    return Result(_core.load_model(os.fsencode(path)))


class Comparison(NamedTuple):
    statistic: float
    df: int
    p_value: float


def compare(a: Result, b: Result, *, assume_nested: bool = False) -> Comparison:
    """Returns the likelihood-ratio test between two nested models, given in either order.

    Raises ValueError if they were fitted to different rows or, unless `assume_nested`, if their
    terms do not show that one is nested in the other.
    """
    if not (isinstance(a, Result) and isinstance(b, Result)):
        raise TypeError("compare takes two results, from fit, load or an estimator's result_")
    return Comparison(*_core.compare_models(a._model, b._model, assume_nested))


def _restore(text: str, from_arrays: bool) -> Result:
    """Pickles name this function."""
    return Result(_core.parse_model(text), from_arrays)


def describe_separation(model: "_core.Model") -> str:
    result = Result(model)
    names = [
        repr(name)
        for name, state in zip(result.names, result.states, strict=True)
        if state not in ("finite", "aliased")
    ]
    more = f" and {len(names) - MAX_LISTED_NAMES} more" if len(names) > MAX_LISTED_NAMES else ""
    outcome = "have a class ruled out" if get_summary(model).n_labels else "are perfectly predicted"
    return (
        f"The data is separated: {result.n_predicted} of {result.n} rows {outcome}, "
        f"and there is no finite estimate for {', '.join(names[:MAX_LISTED_NAMES])}{more}."
    )
