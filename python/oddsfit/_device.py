"""Arrays in GPU memory, such as those of CuPy and PyTorch, through DLPack."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CUDA, CUDA_MANAGED = 2, 13  # DLPack's device types
LEGACY_STREAM = 1  # the library's own streams wait for it


@dataclass
class DeviceMatrix:
    capsule: object  # it keeps the memory alive
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def is_on_device(x: Any) -> bool:
    if type(x) is np.ndarray or not hasattr(x, "__dlpack_device__"):
        return False
    try:
        return x.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)
    except TypeError:  # pyarrow raises this for types that DLPack cannot represent
        return False


def copy_to_host(values: Any) -> Any:
    """Returns `values` itself unless it is on a GPU."""
    return np.from_dlpack(values, device="cpu") if is_on_device(values) else values


def get_dtype_name(x: Any) -> str:
    return str(x.dtype).removeprefix("torch.")


def compare_with_extremes(y: Any) -> tuple[NDArray[Any], NDArray[np.uint8]] | None:
    """Returns the minimum and the maximum of a GPU vector, and whether each row has the maximum.

    Returns None if the vector has a third value. The array's own library compares the values, so
    only one byte for each row is copied.
    """
    is_supported = hasattr(y, "min") and get_dtype_name(y).startswith(("int", "float32", "float64"))
    if not is_supported or len(y.shape) != 1 or y.shape[0] == 0:
        return None
    minimum, maximum = y.min(), y.max()
    is_maximum = y == maximum
    if not (is_maximum | (y == minimum)).all():
        return None
    return np.array([copy_to_host(minimum), copy_to_host(maximum)]), copy_to_host(is_maximum).view(
        np.uint8
    )


def borrow_device_matrix(x: Any, device: str) -> DeviceMatrix:
    """Exports `x` through DLPack. Its producer makes LEGACY_STREAM wait for pending work."""
    if device != "cuda":
        raise ValueError('X is on a GPU; pass device="cuda" to fit it there, or copy it back')
    kind = get_dtype_name(x)
    if len(x.shape) != 2 or kind not in ("float64", "float32"):
        raise ValueError(
            "X on a GPU must be a matrix of float64 or float32, "
            f"not of {kind} with shape {tuple(x.shape)}"
        )
    return DeviceMatrix(x.__dlpack__(stream=LEGACY_STREAM), tuple(x.shape), np.dtype(kind))
