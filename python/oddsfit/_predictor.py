"""The base class of Result that applies a model to new data: prediction, evaluation and export."""

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Matrix, as_matrix, as_vector, get_column_names, is_sparse
from ._frames import as_table
from ._metrics import Metrics, make_evaluation_arrays
from ._model import get_summary, predict_matrix
from ._options import (
    LANGUAGES,
    LINEAR_PREDICTOR,
    PROBABILITY,
    MissingTokens,
    Options,
    ReaderKeywords,
    check_reader_keywords,
    find_choice,
    make_options,
)
from ._reportable import Reportable
from ._warnings import UnseenLevelWarning


class Predictor(Reportable):
    _model: "_core.Model"
    _from_arrays: bool

    def _get_column_names(self) -> list[str]:
        """Returns the names of one class's slopes, without the prefix of the class."""
        names, labels = _core.get_names_and_classes(self._model)
        if labels:
            width = len(names) // get_summary(self._model).n_predictors
            names = [name.removeprefix(f"{labels[-1]}/") for name in names[-width:]]
        return [name for name in names if name != "(Intercept)"]

    @cached_property
    def _has_numbered_columns(self) -> bool:
        """Whether the columns are x1, x2, ..., as in LIBSVM; a matrix is then unambiguous."""
        names = self._get_column_names()
        first = 0 if names[:1] == ["x0"] else 1
        return all(name == f"x{j}" for j, name in enumerate(names, first))

    def _takes_as_matrix(self, data: Any) -> bool:
        if self._from_arrays:
            return not isinstance(data, str | bytes | os.PathLike | Mapping)
        is_matrix = is_sparse(data) or (isinstance(data, np.ndarray) and not data.dtype.names)
        return is_matrix and self._has_numbered_columns

    def _as_matrix(self, data: Any, na: MissingTokens, reading: ReaderKeywords) -> Matrix:
        if reading:
            raise ValueError(f"{', '.join(reading)} is for a file, not for a matrix")
        if na is not None:
            raise ValueError("na is for a table; remove the incomplete rows of a matrix")
        return as_matrix(data, self._get_column_names() if get_column_names(data) else None)

    def predict(
        self,
        data: Any,
        *,
        log_odds: bool = False,
        limits: bool = False,
        level: float | None = None,
        na: MissingTokens = None,
        offset: ArrayLike | None = None,
        threads: int | None = None,
        **reading: Unpack[ReaderKeywords],
    ) -> NDArray[np.float64]:
        """Returns the probability of the event for each row of `data`.

        `log_odds` selects the linear predictor, which is the log odds for the logit link. A
        multinomial model gives a column for each of `labels`. With `limits` there are three
        columns: the prediction, and the endpoints of its confidence interval at `level`.

        `data` and the reader keywords are as in `fit`; `level` and `na` default to those of the
        fit. A row with a missing value gets NaN. So does a row with a level that the training data
        lacks, which also causes an `UnseenLevelWarning`.

        An estimator's `result_` takes X as the estimator does, with an `offset` if the fit had one.
        The model of a LIBSVM file takes a LIBSVM file or a matrix.
        """
        kind = LINEAR_PREDICTOR if log_odds else PROBABILITY
        if level is not None and not limits:
            raise ValueError("level applies to confidence intervals; add limits=True")
        summary = get_summary(self._model)
        check_reader_keywords(reading)
        options: Options = {"threads": threads or None}
        if limits:
            options |= {"limits": True, "level": summary.level if level is None else level}
        if self._takes_as_matrix(data):
            x = self._as_matrix(data, na, reading)
            return predict_matrix(self._model, x, kind, offset, options)
        if offset is not None:
            raise ValueError("a table's offset is one of its columns; offset= is for a matrix")
        options |= make_options(na=na, **reading)
        width = 3 if limits else summary.n_labels
        return self._predict_table(data, kind, options).reshape((-1, width) if width else -1)

    def _predict_table(
        self, data: Any, kind: int, options: Options, contribution_count: int = 0
    ) -> NDArray[np.float64]:
        table = as_table(data, lambda names: _core.find_used_columns(self._model, names, options))
        values, unseen_count, example = _core.predict_table(
            self._model, table, kind, options, contribution_count
        )
        if unseen_count:
            message = (
                "rows with a level unseen in the fit get NaN, "
                f"and there are {unseen_count}; {example}"
            )
            warnings.warn(message, UnseenLevelWarning, stacklevel=3)
        return np.frombuffer(values)

    def contributions(
        self, data: Any, *, na: MissingTokens = None, **reading: Unpack[ReaderKeywords]
    ) -> dict[str, NDArray[np.float64]]:
        """Returns each term's contribution to the linear predictor, as a dict of columns."""
        names = _core.get_contribution_names(self._model).decode().split("\n")[:-1]
        check_reader_keywords(reading)
        options = make_options(na=na, **reading)
        width = max(1, get_summary(self._model).n_labels)
        values = self._predict_table(data, LINEAR_PREDICTOR, options, len(names))
        return dict(zip(names, values.reshape(-1, width + len(names)).T[width:], strict=True))

    def evaluate(
        self,
        data: Any,
        y: ArrayLike | None = None,
        *,
        weights: str | ArrayLike | None = None,
        sampling_weights: str | None = None,
        threshold: float = 0.5,
        level: float | None = None,
        na: MissingTokens = None,
        offset: ArrayLike | None = None,
        threads: int | None = None,
        **reading: Unpack[ReaderKeywords],
    ) -> Metrics:
        """Evaluates the model on a table that contains its response, as `oddsfit evaluate` does.

        `weights` is the name of a column; the default is the fit's, if the table has that column.
        If `predict` takes a matrix, so does this method, with `y` and any weights as arrays.
        """
        check_reader_keywords(reading)
        options = make_options(
            threads=threads or None,
            level=get_summary(self._model).level if level is None else level,
            threshold=threshold,
            na=na,
            **reading,
        )
        if self._takes_as_matrix(data):
            if y is None or sampling_weights is not None or isinstance(weights, str):
                raise TypeError("a matrix needs y, and any weights as an array in weights")
            x = self._as_matrix(data, na, reading)
            labels = _core.get_names_and_classes(self._model)[1]
            names = labels or [self.other, self.event]
            arrays = make_evaluation_arrays(x, y, names, bool(labels), weights, threads or 0)
            arrays = arrays._replace(offset=as_vector(offset, len(arrays.codes), "offset"))
            return Metrics(_core.evaluate_model(self._model, arrays, options))
        if y is not None or offset is not None or not isinstance(weights, str | None):
            raise TypeError(
                "a table holds its own response, offset and weights; pass the weight column's name"
            )
        options |= {"weights": weights, "sampling_weights": sampling_weights}
        table = as_table(
            data, lambda names: _core.find_used_columns(self._model, names, options, True)
        )
        return Metrics(_core.evaluate_model(self._model, table, options))

    def export(
        self,
        to: Literal["c", "sql"],
        *,
        name: str = "model",
        table: str = "data",
        keep: str | Iterable[str] | None = None,
    ) -> str:
        """Returns code that computes the same values as `predict`: a C file whose function names
        start with `name`, or a SELECT from `table` that also outputs the `keep` columns."""
        language = find_choice(to, "to", LANGUAGES)
        options = make_options(keep=keep)
        return _core.export_code(self._model, language, (name, table)[language], options).decode()
