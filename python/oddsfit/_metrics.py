"""Evaluation metrics of predicted probabilities."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Arrays, Matrix, as_vector, get_shape, make_borrowable
from ._files import write_atomically
from ._labels import encode_labels, format_class_names
from ._options import HTML, JSON, PAGE, TABLE
from ._reportable import Reportable


class Metrics(Reportable):
    """The metrics from `Result.evaluate` or `metrics`. It prints as tables; a notebook adds plots.

    Each field of `to_dict()`, such as `auc`, `log_loss` or `confusion`, is also an attribute.
    """

    def __init__(self, source: "_core.Metrics | dict[int, str]") -> None:
        self._source = source

    def _format_report(self, format: int) -> str:
        if isinstance(self._source, dict):
            return self._source[format]
        return _core.format_metrics(self._source, format).decode()

    def __reduce__(self) -> tuple[Any, ...]:
        return Metrics, (
            {format: self._format_report(format) for format in (TABLE, HTML, JSON, PAGE)},
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON of `oddsfit evaluate --json`, but an infinite log loss is `inf`."""
        fields = super().to_dict()
        return fields | ({"log_loss": np.inf} if fields["log_loss"] is None else {})

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Writes the HTML report of `oddsfit evaluate --report`, atomically."""
        write_atomically(path, self._format_report(PAGE))


def find_class_index(label: object, names: list[str]) -> int:
    """Returns the index of `label` in `names`. 1, 1.0 and True match each other."""
    spellings = [str(label)]
    if isinstance(label, int | float) and float(label).is_integer():
        spellings += [str(int(label)), str(float(label))]
        if label in (0, 1):
            spellings.append(str(bool(label)))
    for spelling in spellings:
        if spelling in names:
            return names.index(spelling)
    raise ValueError(f"y has {label!r}, which is not among the labels {names[:10]}")


def check_class_order(y: object, classes: list[Any]) -> None:
    """Rejects classes whose order is ambiguous.

    scikit-learn sorts by code point, whereas `fit` ignores letter case and follows a categorical.
    """
    categories = getattr(getattr(y, "dtype", None), "categories", None)
    if categories is not None:
        other = [label for label in categories if label in classes]
    else:
        other = (
            sorted(classes, key=str.lower) if all(isinstance(x, str) for x in classes) else classes
        )
    if other != classes:
        raise ValueError(
            f"the labels could be in the order {classes[:5]} or {other[:5]}; give labels= in the "
            "order of the predictions, with the event last"
        )


def make_evaluation_arrays(
    x: Matrix,
    y: ArrayLike,
    names: list[str] | None,
    is_multinomial: bool,
    weights: ArrayLike | None,
    threads: int,
) -> Arrays:
    """`names` has the classes in the order of the predictions; by default, y's sorted classes."""
    row_count = get_shape(x)[0]
    classes, codes = encode_labels(y, row_count, "y", threads)
    if names is None:
        names = format_class_names(classes) if len(classes) > 1 else ["0", "1"]
        check_class_order(y, classes.tolist())
    if not is_multinomial and len(names) != 2:
        raise ValueError(
            f"there are {len(names)} labels, so give a column of probabilities for each"
        )
    indices = np.array(
        [find_class_index(label, names) for label in classes.tolist()],
        np.int32 if is_multinomial else np.uint8,
    )
    if not np.array_equal(indices, np.arange(len(indices))):
        codes = indices[codes]
    return Arrays(
        x, codes.astype(indices.dtype, copy=False), names, as_vector(weights, row_count, "weights")
    )


def metrics(
    y: ArrayLike,
    probability: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    threshold: float = 0.5,
    level: float = 0.95,
    threads: int | None = None,
) -> Metrics:
    """Evaluates predicted probabilities from any model.

    `probability` has a column for each of `labels`, which by default are the sorted classes of `y`.
    With two classes, the column of the second is sufficient. `weights` are frequency weights.
    """
    p = np.asarray(probability, np.float64)
    if p.ndim not in (1, 2):
        raise ValueError(f"probability has shape {p.shape}; give a row for each of y")
    p = p[:, None] if p.ndim == 1 else p[:, 1:] if p.shape[1] == 2 else p
    names = None if labels is None else format_class_names(np.asarray(labels))
    arrays = make_evaluation_arrays(
        make_borrowable(p) if p.shape[1] > 1 else np.ascontiguousarray(p[:, 0]).reshape(-1, 1),
        y,
        names,
        p.shape[1] > 1,
        weights,
        threads or 0,
    )
    options = {"threads": threads or None, "level": level, "threshold": threshold}
    return Metrics(_core.evaluate_model(None, arrays, options))
