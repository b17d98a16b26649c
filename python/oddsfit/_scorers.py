"""Scores of held-out rows at every point of a path.

A scikit-learn scorer takes longer to validate its arguments than a point of the path takes to fit,
so the library computes the most common metrics, for all points at once.
"""

import copy
import inspect
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from . import _core
from ._arrays import Arrays, as_matrix, as_vector
from ._estimator import LogisticRegression
from ._labels import format_class_names

Doubles: TypeAlias = NDArray[np.float64]

# scikit-learn's names, in the order of oddsfit_metric.
BUILTIN_SCORERS = ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc")
MIN_PROBABILITY = float(np.finfo(np.float64).eps)  # scikit-learn's log loss clips to this


class HeldOutRows(NamedTuple):
    x: Any
    codes: NDArray[Any]
    classes: NDArray[Any]
    metadata: dict[str, Any]  # for the scorer


def is_builtin_scorer(scoring: Any, metadata: dict[str, Any]) -> bool:
    """Whether `scoring` is one of BUILTIN_SCORERS, and `metadata` has at most weights."""
    is_name = isinstance(scoring, str) and scoring in BUILTIN_SCORERS
    return is_name and metadata.keys() <= {"sample_weight"}


def compute_builtin_scores(
    scoring: str, points: Doubles, rows: HeldOutRows, thread_count: int
) -> Doubles | None:
    """Returns None if the metric is undefined on these rows, so that its scorer reports why."""
    weights = as_vector(rows.metadata.get("sample_weight"), len(rows.codes), "sample_weight")
    data = Arrays(as_matrix(rows.x), rows.codes, format_class_names(rows.classes), weights)
    metric, values = BUILTIN_SCORERS.index(scoring), np.empty(len(points))
    options = {"threads": thread_count}
    _core.evaluate_coefficients(points, data, metric, MIN_PROBABILITY, options, values)
    if np.isnan(values).any():
        return None
    return -values if scoring.startswith("neg_") else values


def bind_classes(scorer: Any, classes: NDArray[Any]) -> Any:
    """Returns a scorer whose metric is given all classes, as held-out rows may lack some.

    The scorer's own arguments take precedence.
    """
    if not hasattr(scorer, "_score_func"):
        return scorer
    parameters = inspect.signature(scorer._score_func).parameters
    if "labels" not in parameters:
        return scorer
    event = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in parameters else {}
    bound = copy.copy(scorer)
    bound._kwargs = {"labels": classes, **event, **scorer._kwargs}
    return bound


def call_scorer(
    scoring: Any, points: Doubles, settings: Iterable[dict[str, float]], rows: HeldOutRows
) -> Doubles:
    """Returns the score of each point, which the scorer sees as an estimator with its settings."""
    scorer, y = bind_classes(get_scorer(scoring), rows.classes), rows.classes[rows.codes]
    model = LogisticRegression()
    model.classes_, model.n_features_in_ = rows.classes, points.shape[2] - 1
    scores = np.empty(len(points))
    for k, parameters in enumerate(settings):
        model.__dict__.update(parameters)
        model._set_point(points[k], points.dtype)
        scores[k] = scorer(model, rows.x, y, **rows.metadata)
    return scores
