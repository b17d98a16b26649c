"""Encodes labels as their sorted classes and each row's class index."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._device import compare_with_extremes, copy_to_host, is_on_device
from ._frames import is_missing

EncodedLabels: TypeAlias = tuple[NDArray[Any], NDArray[Any]]  # the classes, and the codes
MAX_COUNTED_LABEL = 1000


def encode_two_classes(y: NDArray[Any], thread_count: int) -> EncodedLabels | None:
    """Returns None unless `y` has exactly two bit patterns, and they are valid classes."""
    if y.ndim != 1 or y.dtype.kind not in "biufUS":
        return None
    y, codes = np.ascontiguousarray(y), np.empty(len(y), np.uint8)
    class_rows = _core.encode_binary_labels(y, codes, thread_count)
    if class_rows is None:
        return None
    classes = y[class_rows]
    first, second = classes.tolist()
    is_integral = y.dtype.kind != "f" or (first < second and first % 1 == second % 1 == 0)
    return (classes, codes) if is_integral else None


def encode_by_counting(y: NDArray[Any]) -> EncodedLabels | None:
    """Returns None unless the labels are small non-negative integers, and the rows are many."""
    if y.ndim != 1 or y.dtype.kind not in "iu" or len(y) < 2 * MAX_COUNTED_LABEL:
        return None
    if not (y.min() >= 0 and y.max() < MAX_COUNTED_LABEL):
        return None
    present = np.bincount(y.astype(np.intp, copy=False)) > 0
    indices = (present.cumsum() - 1).astype(np.int32 if present.sum() > 2 else np.uint8)
    return np.flatnonzero(present).astype(y.dtype), indices[y]


def encode_without_sorting(y: NDArray[Any], thread_count: int = 0) -> EncodedLabels | None:
    return encode_two_classes(y, thread_count) or encode_by_counting(y)


def encode_on_device(y: Any) -> EncodedLabels | None:
    """Returns None unless `y` is on a GPU and has two valid classes."""
    encoded = compare_with_extremes(y) if is_on_device(y) else None
    return encoded if encoded and encode_two_classes(encoded[0], thread_count=1) else None


def encode_by_sorting(y: NDArray[Any]) -> EncodedLabels:
    classes, codes = np.unique(y, return_inverse=True)
    return classes, codes.astype(np.int32 if len(classes) > 2 else np.uint8)


def format_class_names(classes: NDArray[Any]) -> list[str]:
    return list(map(str, classes.tolist()))


def encode_labels(values: Any, row_count: int, name: str, thread_count: int) -> EncodedLabels:
    """Encodes one label for each row, and rejects missing labels. `name` is for messages."""
    if (encoded := encode_on_device(values)) and len(encoded[1]) == row_count:
        return encoded
    labels = np.asarray(copy_to_host(values))
    if labels.shape != (row_count,):
        raise ValueError(f"{name} has shape {labels.shape}, but there are {row_count} rows")
    missing = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else np.zeros(1, bool)
    if labels.dtype.kind == "O":
        missing = missing | np.fromiter(map(is_missing, labels), bool, row_count)
    elif labels.dtype.kind in "fMm":
        missing = missing | np.isnan(labels)
    if missing.any():
        raise ValueError(f"{name}[{missing.argmax()}] is missing; remove that row")
    try:
        return encode_without_sorting(labels, thread_count) or encode_by_sorting(labels)
    except TypeError as error:
        raise ValueError(f"{name} mixes numbers and text; make it one or the other") from error


def encode_response(y: Any, row_count: int, thread_count: int) -> EncodedLabels:
    classes, codes = encode_labels(y, row_count, "y", thread_count)
    if classes.dtype.kind == "f":
        is_invalid = np.isinf(classes) | (classes != np.floor(classes))
        if is_invalid.any():
            row = is_invalid[codes].argmax()
            raise ValueError(
                f"y[{row}] is {classes[codes[row]]}; labels must be integers, text or booleans"
            )
    if len(classes) < 2:
        raise ValueError(f"a fit needs at least two classes, but y has {classes.tolist()}")
    return classes, codes
