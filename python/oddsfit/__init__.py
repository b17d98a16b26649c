"""Logistic regression: the exact estimate with its uncertainty, or the reason why none exists.

`fit` takes a formula and a table, and `path` fits a matrix at a sequence of penalties.
`LogisticRegression` and `LogisticRegressionCV` are drop-in replacements for scikit-learn's classes,
and `spark` fits a data frame on a cluster.
"""

import importlib
import os
from typing import TYPE_CHECKING

from . import _bootstrap, _core  # noqa: F401 (_bootstrap must run before _core loads)
from ._fit import fit
from ._metrics import Metrics, metrics
from ._path import PenaltyPath, path
from ._result import Result, compare, load
from ._warnings import SeparationWarning, UnseenLevelWarning

if TYPE_CHECKING:
    from ._estimator import LogisticRegression as LogisticRegression
    from ._estimator_cv import LogisticRegressionCV as LogisticRegressionCV

# The estimators are omitted, so that `import *` works without scikit-learn.
__all__ = [
    "Metrics",
    "PenaltyPath",
    "Result",
    "SeparationWarning",
    "UnseenLevelWarning",
    "compare",
    "fit",
    "load",
    "metrics",
    "path",
]
__version__ = _core.version
_ESTIMATORS = {"LogisticRegression": "._estimator", "LogisticRegressionCV": "._estimator_cv"}

os.register_at_fork(before=_core.release_threads)


def __getattr__(name: str) -> object:
    """Imports scikit-learn and PySpark lazily, as they are optional."""
    if name == "spark":
        return importlib.import_module(".spark", __name__)
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'oddsfit' has no attribute {name!r}")
    try:
        module = importlib.import_module(_ESTIMATORS[name], __name__)
    except ModuleNotFoundError as error:
        raise ImportError(f"oddsfit.{name} needs scikit-learn: pip install scikit-learn") from error
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_ESTIMATORS})
