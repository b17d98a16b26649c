"""The estimators' fits, through oddsfit_fit_classifier.

A point has a row for each of K > 2 classes, or one row for two classes. Each row holds an intercept
and then the slopes.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Arrays, get_shape
from ._options import Options


class ClassifierSettings(NamedTuple):
    """The fields of oddsfit_classifier_settings, in the order that the extension module expects."""

    inverse_penalties: NDArray[np.float64]  # the values of C
    training_rows: NDArray[np.int64] | None = None
    start: NDArray[np.float64] | None = None
    no_iterations: bool = False


class Solution(NamedTuple):
    points: NDArray[np.float64]  # one for each value of C
    iterations: NDArray[np.int32]
    converged: bool = True
    separated: bool = False
    model: "_core.Model | None" = None
    absent_classes: tuple[str, ...] = ()  # with zero weight, so their intercept is minus infinity


def fit_classifier(data: Arrays, settings: ClassifierSettings, options: Options) -> Solution:
    point_count = len(settings.inverse_penalties)
    row_count = len(data.class_names) if data.is_multinomial else 1
    points = np.empty((point_count, row_count, 1 + get_shape(data.x)[1]))
    iterations = np.empty(point_count, np.int32)
    try:
        converged, separated, model, is_absent = _core.fit_classifier(
            data, settings, options, points, iterations
        )
    except ValueError as error:
        if re.match(r"x\[.*\] is NaN", str(error)):  # callers match scikit-learn's message
            raise ValueError(f"Input X contains NaN: {error}") from None
        if "lambda_=" in str(error):
            raise ValueError(f"{error} (here: a finite C)") from None
        if "sampling_weights=" in str(error):
            raise ValueError(f"{error} (both are keywords of oddsfit.fit)") from None
        raise
    absent_classes = tuple(itertools.compress(data.class_names, is_absent))
    return Solution(points, iterations, converged, separated, model, absent_classes)
