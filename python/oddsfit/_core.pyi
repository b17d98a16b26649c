"""The extension module, whose source is in python/binding/."""

from collections.abc import Callable
from typing import Any, NewType, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Arrays, Matrix
from ._options import Options
from ._solution import ClassifierSettings

Model = NewType("Model", object)
Metrics = NewType("Metrics", object)
_Doubles: TypeAlias = NDArray[np.float64]

version: str

def list_options() -> dict[str, int]:
    """Returns the oddsfit_option_type of each keyword in the option table."""

def fit_table(table: object, formula: str | None, options: Options, /) -> Model: ...
def fit_arrays(data: Arrays, options: Options, /) -> Model: ...
def fit_classifier(
    data: Arrays,
    settings: ClassifierSettings,
    options: Options,
    points: _Doubles,
    iterations: NDArray[np.int32],
    /,
) -> tuple[bool, bool, Model | None, bytes]:
    """Fills `points` and `iterations`, and returns converged, separated, model and is_absent."""

def find_used_columns(
    formula_or_model: str | Model, names: list[str], options: Options, is_evaluation: bool = ..., /
) -> bytes:
    """Returns a byte for each name: whether the fit, the prediction or the evaluation reads it."""

def evaluate_model(model: Model | None, data: object, options: Options, /) -> Metrics: ...
def evaluate_coefficients(
    points: _Doubles,
    data: Arrays,
    metric: int,
    min_probability: float,
    options: Options,
    out: _Doubles,
    /,
) -> None: ...
def format_metrics(metrics: Metrics, format: int, /) -> bytearray: ...
def export_code(model: Model, language: int, name: str, options: Options, /) -> bytearray: ...
def get_contribution_names(model: Model, /) -> bytearray: ...
def get_summary(model: Model, /) -> tuple[bool, bool, int, int, int, int, float, float, str | None]:
    """Returns the fields of oddsfit._model.Summary."""

def get_path_points(model: Model, /) -> tuple[bytes, bytes, bytes, int, int, int, int] | None:
    """Returns each point's oddsfit._model.POINT_FIELDS, the indices and the estimates of all
    points, and the path's chosen, folds, best and simplest."""

def get_coefficient_table(model: Model, /) -> bytes:
    """Returns the doubles of oddsfit._result.COEFFICIENT_FIELDS for each coefficient."""

def get_names_and_classes(model: Model, /) -> tuple[list[str], list[str]]:
    """Returns the coefficients' names, and the classes if the model is multinomial."""

def get_covariance(model: Model, /) -> bytearray | None: ...
def get_residuals(model: Model, /) -> bytearray | None:
    """Returns the doubles of oddsfit._result.RESIDUAL_FIELDS for each row."""

def estimate_contrasts(model: Model, options: Options, /) -> Model: ...
def compare_models(a: Model, b: Model, assume_nested: bool, /) -> tuple[float, int, float]: ...
def format_report(model: Model, format: int, /) -> bytearray: ...
def save_report(model: Model, format: int, path: bytes, /) -> None: ...
def load_model(path: bytes, /) -> Model: ...
def parse_model(text: str, /) -> Model: ...
def predict_table(
    model: Model, table: object, kind: int, options: Options, contribution_count: int, /
) -> tuple[bytearray, int, str]:
    """Returns the values, the number of rows with an unseen level, and an example of those."""

def predict_arrays(
    model: Model | _Doubles,
    x: Matrix,
    offset: _Doubles | None,
    kind: int,
    options: Options,
    out: _Doubles,
    /,
) -> None: ...
def factorize_array(values: NDArray[Any], codes: NDArray[np.int32], /) -> list[Any]:
    """Fills `codes` with indices into the distinct values, and returns those values."""

def encode_binary_labels(
    labels: NDArray[Any], codes: NDArray[np.uint8], thread_count: int, /
) -> list[int] | None:
    """Fills `codes` and returns a row of each class; None unless there are two bit patterns."""

def save_shard(stream: object, formula: str, options: Options, number: int, path: bytes, /) -> int:
    """Returns the digest of the rows."""

def serve_request(path: bytes, formula: str, options: Options, request: bytes, /) -> bytearray: ...
def merge_replies(replies: list[bytearray], /) -> bytearray: ...
def fit_shards(
    columns: object, formula: str, options: Options, run_round: Callable[[bytes], bytearray], /
) -> Model: ...
def release_threads() -> None: ...
def get_default_thread_count() -> int: ...
