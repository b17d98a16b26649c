"""Converts arrays to the layouts that the library borrows, copying them only if necessary."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._device import DeviceMatrix, copy_to_host

FLOAT_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
BORROWABLE_DTYPES = {*FLOAT_DTYPES, *map(np.dtype, ("?", "i1", "u1", "i2", "u2", "i4", "i8"))}

# From this row count, borrowing a frame's columns separately is faster than copying the frame.
MIN_ROWS_TO_BORROW_COLUMNS = 10_000


class Sparse(NamedTuple):
    """The three arrays of a SciPy matrix in CSR or CSC format."""

    values: NDArray[Any]
    starts: NDArray[Any]
    indices: NDArray[Any]
    shape: tuple[int, int]
    by_columns: bool
    wide_indices: bool


# A list holds the columns.
Matrix: TypeAlias = NDArray[Any] | list[NDArray[Any]] | Sparse | DeviceMatrix
PerColumn: TypeAlias = ArrayLike | Mapping[str, float] | None


class Arrays(NamedTuple):
    """The data of a fit, in the order that the extension module expects."""

    x: Matrix
    codes: NDArray[Any]  # class indices: uint8 for a binary model, and otherwise int32
    class_names: list[str]
    weights: NDArray[np.float64] | None = None
    offset: NDArray[np.float64] | None = None
    has_intercept: bool = True
    names: list[str] | None = None
    penalty_factors: NDArray[np.float64] | None = None
    lower: NDArray[np.float64] | None = None
    upper: NDArray[np.float64] | None = None
    fold_groups: NDArray[np.int64] | None = None

    @property
    def is_multinomial(self) -> bool:
        return self.codes.itemsize > 1


def get_shape(x: Matrix) -> tuple[int, ...]:
    return (len(x[0]), len(x)) if isinstance(x, list) else x.shape


def get_result_dtype(x: Matrix) -> np.dtype[Any]:
    """Returns the dtype of coefficients and predictions for `x`: float32 or float64."""
    dtype = x.dtype if isinstance(x, np.ndarray | DeviceMatrix) else x[0].dtype
    return dtype if dtype in FLOAT_DTYPES else FLOAT_DTYPES[0]


def make_borrowable(x: NDArray[Any]) -> NDArray[Any]:
    """Copies `x` only if the library cannot read its dtype, its alignment or its strides."""
    if x.dtype not in BORROWABLE_DTYPES:
        return x.astype(np.float64)
    return x if x.flags.aligned and 0 not in x.strides else x.copy()


def make_contiguous(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    return np.require(values, dtype, ("C", "ALIGNED"))


def is_sparse(x: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(x))


def borrow_sparse(x: Any) -> Sparse:
    """Calls no method that would sort the matrix's indices or sum its duplicates in place."""
    if x.format not in ("csr", "csc"):
        x = x.tocsr()
    by_columns = x.format == "csc"
    if len(x.indptr) != x.shape[by_columns] + 1 or len(x.indices) != len(x.data):
        raise ValueError("the sparse matrix's data, indices and indptr do not fit its shape")
    has_wide_indices = not x.indices.dtype == x.indptr.dtype == np.int32
    return Sparse(
        make_contiguous(x.data, x.dtype if x.dtype in FLOAT_DTYPES else np.float64),
        make_contiguous(x.indptr, np.int64 if has_wide_indices else np.int32),
        make_contiguous(x.indices, np.int64 if has_wide_indices else np.int32),
        x.shape,
        by_columns,
        has_wide_indices,
    )


def compress_columns(x: Matrix) -> tuple[Sparse, NDArray[Any]] | None:
    """For a few rows of a wide CSR matrix, returns a matrix with one column for each stored entry,
    and the original indices of those columns. Returns None for any other matrix."""
    if not isinstance(x, Sparse) or x.by_columns or not 0 < 8 * len(x.indices) < x.shape[1]:
        return None
    if not (x.indices.min() >= 0 and x.indices.max() < x.shape[1] and np.isfinite(x.values).all()):
        return None  # the library reports the error
    indices = np.arange(len(x.indices), dtype=x.indices.dtype)
    return x._replace(indices=indices, shape=(x.shape[0], len(indices))), x.indices


def is_sparse_frame(frame: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if not pandas or not isinstance(frame, pandas.DataFrame) or frame.empty:
        return False
    return all(isinstance(t, pandas.SparseDtype) and t.fill_value == 0 for t in frame.dtypes)


def borrow_frame_columns(frame: Any) -> list[NDArray[Any]] | None:
    """Returns the columns of a long, numeric pandas or polars frame, or None for any other input.

    Columns that already have the common dtype are not copied.
    """
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame) and len(frame) >= MIN_ROWS_TO_BORROW_COLUMNS:
        if is_sparse_frame(frame):
            return None
        columns = [series.to_numpy() for _, series in frame.items()]
    elif (
        polars and isinstance(frame, polars.DataFrame) and len(frame) >= MIN_ROWS_TO_BORROW_COLUMNS
    ):
        columns = [series.to_numpy() for series in frame.iter_columns()]
    else:
        return None
    if not columns or any(c.dtype.kind not in "biuf" or not c.flags.c_contiguous for c in columns):
        return None
    common = np.result_type(*{column.dtype for column in columns})
    return [
        make_borrowable(
            column.astype(common if common in BORROWABLE_DTYPES else np.float64, copy=False)
        )
        for column in columns
    ]


def get_column_names(x: Any) -> list[str] | None:
    names = list(getattr(x, "column_names", None) or getattr(x, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_matrix(x: Any, names: list[str] | None = None) -> Matrix:
    """Converts an array, a sparse matrix or a frame. `names` selects a frame's columns."""
    if names is not None and (present := get_column_names(x)) and present != names:
        if absent := set(names).difference(present):
            raise ValueError(f"the data has no column {min(absent, key=names.index)!r}")
        x = x.select(names) if hasattr(x, "drop_columns") else x[names]
    if columns := borrow_frame_columns(x):
        return columns
    if is_sparse_frame(x):
        x = x.sparse.to_coo()
    elif isinstance(x, np.ma.MaskedArray):
        x = np.where(x.mask, np.nan, x.data)
    elif not is_sparse(x):
        x = np.asarray(copy_to_host(x))
    if x.ndim != 2:
        raise ValueError(f"expected a matrix, but the shape is {x.shape}")
    if x.dtype.kind == "c":
        raise ValueError("the matrix holds complex numbers; pass real ones")
    if is_sparse(x):
        return borrow_sparse(x)
    try:
        return make_borrowable(x)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the matrix must hold only numbers ({error}); "
            "oddsfit.fit takes text columns and missing values"
        ) from error


def as_vector(
    values: ArrayLike | None, length: int, name: str, unit: str = "rows"
) -> NDArray[np.float64] | None:
    """Converts to `length` doubles, and broadcasts a scalar."""
    if values is None:
        return None
    vector = np.asarray(copy_to_host(values), np.float64, order="C")
    if vector.ndim == 0:
        return np.full(length, vector)
    if vector.shape != (length,):
        raise ValueError(f"{name} has shape {vector.shape}, but there are {length} {unit}")
    return vector


def make_column_vector(
    values: PerColumn, data: Arrays, name: str, default: float
) -> NDArray[np.float64] | None:
    """Converts a scalar, a vector, or a dict by column name in which "." sets the default."""
    columns = get_shape(data.x)[1]
    if not isinstance(values, Mapping):
        return as_vector(values, columns, name, "columns")
    vector = np.full(columns, values.get(".", default), np.float64)
    indices = {column: j for j, column in enumerate(data.names or ())}
    for column, value in values.items():
        if column in indices:
            vector[indices[column]] = value
        elif column != ".":
            hint = "" if indices else "; pass a frame, or a number for each column"
            raise ValueError(f"{name} names {column!r}, but X has no column of that name{hint}")
    return vector


def add_column_rules(
    data: Arrays, penalty_factors: PerColumn, lower: PerColumn, upper: PerColumn
) -> Arrays:
    if penalty_factors is None and lower is None and upper is None:
        return data
    return data._replace(
        penalty_factors=make_column_vector(penalty_factors, data, "penalty_factors", 1.0),
        lower=make_column_vector(lower, data, "lower", -np.inf),
        upper=make_column_vector(upper, data, "upper", np.inf),
    )
