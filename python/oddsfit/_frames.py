"""Converts a table to a path, an Arrow stream or a list of columns, for the extension module.

pandas frames and dicts become columns in Arrow's memory layout, without the need for pyarrow.
"""

import datetime
import decimal
import itertools
import numbers
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core

ARROW_FORMATS = dict(
    zip(
        ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"],
        "csilCSILefg",
        strict=True,
    )
)


class Column(NamedTuple):
    name: str
    format: str
    length: int
    buffers: tuple[object, ...]
    dictionary: "Column | None" = None
    is_ordered: bool = False
    stream: object = None  # an Arrow stream of one chunk, instead of the format and the buffers


def pack_bits(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.packbits(flags, bitorder="little")


def convert_times(name: str, values: NDArray[Any], missing: NDArray[np.bool_] | None) -> Column:
    unit = np.datetime_data(values.dtype)[0]
    unit = unit if unit in ("ms", "us", "ns") else "s"
    ticks = values.astype(f"{values.dtype.kind}8[{unit}]", order="C", copy=False)
    absent = np.isnat(ticks) if missing is None else np.isnat(ticks) | missing
    arrow_format = f"tD{unit[0]}" if values.dtype.kind == "m" else f"ts{unit[0]}:"
    return Column(name, arrow_format, len(ticks), (pack_bits(~absent), ticks.view(np.int64)))


def convert_array(
    name: str, values: NDArray[Any], missing: NDArray[np.bool_] | None = None
) -> Column:
    kind = values.dtype.kind
    if values.ndim != 1 or kind not in "biufMmOUST":
        raise ValueError(
            f"the column {name!r} has type {values.dtype} and shape {values.shape}; "
            "it must be one-dimensional, with numbers, text, booleans or dates"
        )
    if kind in "Mm":
        return convert_times(name, values, missing)
    if kind in "OUST":
        codes, labels = factorize_values(name, values)
        return convert_codes(
            name, codes if missing is None else np.where(missing, -1, codes), labels
        )
    present = None if missing is None else pack_bits(~missing)
    if kind == "b":
        return Column(name, "b", len(values), (present, pack_bits(values)))
    code = f"{kind}{min(values.itemsize, 8)}"
    return Column(
        name, ARROW_FORMATS[code], len(values), (present, np.ascontiguousarray(values, code))
    )


def is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and value is pandas.NA) or bool(value != value)


def factorize_values(name: str, values: Any) -> tuple[NDArray[Any], list[Any]]:
    """Returns each row's index into the distinct values (-1 if it is missing), and those values."""
    try:
        if hasattr(values, "factorize"):
            codes, distinct = values.factorize()
            return codes, distinct.tolist()
        codes = np.empty(len(values), np.int32)
        has_buffer = values.dtype.kind != "T"
        distinct = _core.factorize_array(values if has_buffer else values.astype(object), codes)
    except (TypeError, NotImplementedError) as error:
        raise ValueError(
            f"the column {name!r} must hold numbers, text, booleans or dates"
        ) from error
    present = np.array([not is_missing(value) for value in distinct], bool)
    if present.all():
        return codes, distinct
    renumbered = np.where(present, np.cumsum(present) - 1, -1)
    return renumbered[codes], [
        value for value, is_present in zip(distinct, present, strict=True) if is_present
    ]


def convert_strings(name: str, labels: Iterable[object]) -> Column:
    texts = [label if isinstance(label, bytes) else str(label).encode() for label in labels]
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return Column(name, "U", len(texts), (None, offsets, b"".join(texts)))


def convert_to_utc(time: datetime.date) -> datetime.date:
    if isinstance(time, datetime.datetime) and time.tzinfo:
        return time.astimezone(datetime.UTC).replace(tzinfo=None)
    return time


def as_plain_array(labels: list[Any]) -> NDArray[Any] | None:
    """Returns a typed array if the objects are all booleans, all numbers or all times."""

    def has_only(*kinds: type) -> bool:
        return all(isinstance(label, kinds) for label in labels)

    if has_only(bool, np.bool_):
        return np.array(labels, bool)
    if has_only(np.datetime64) or has_only(np.timedelta64):
        return np.array(labels)
    if has_only(numbers.Integral) and all(abs(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    if has_only(numbers.Real, decimal.Decimal):
        doubles = np.array(labels, np.float64)
        large = np.flatnonzero(np.abs(doubles) >= 2**53)  # distinct identifiers must stay distinct
        return doubles if len(set(doubles[large])) == len({labels[k] for k in large}) else None
    if has_only(datetime.date):
        return np.array([convert_to_utc(label) for label in labels], "M8[us]")
    return np.array(labels, "m8[us]") if has_only(datetime.timedelta) else None


def convert_codes(
    name: str, codes: NDArray[Any], labels: list[Any], is_categorical: bool = False
) -> Column:
    """`codes` holds indices into `labels`, or -1. A categorical keeps the order of its labels."""
    plain = as_plain_array(labels)
    if plain is not None and not is_categorical:
        return convert_array(name, plain[codes] if labels else np.zeros(len(codes)), codes < 0)
    if not is_categorical and not all(
        isinstance(label, str | bytes | numbers.Real | decimal.Decimal) for label in labels
    ):
        raise ValueError(f"the column {name!r} must hold numbers, text, booleans or dates")
    dictionary = convert_strings(name, labels) if plain is None else convert_array(name, plain)
    return convert_array(name, codes, codes < 0)._replace(
        dictionary=dictionary, is_ordered=is_categorical
    )


def convert_arrow_array(name: str, values: Any) -> Column:
    """Converts a polars series or a pyarrow array."""
    if hasattr(values, "rechunk"):
        single_chunk = values.rechunk()
    else:
        pyarrow = sys.modules["pyarrow"]
        single_chunk = pyarrow.chunked_array(
            [values.combine_chunks() if isinstance(values, pyarrow.ChunkedArray) else values]
        )
    return Column(name, "", len(single_chunk), (), stream=single_chunk.__arrow_c_stream__())


def convert_series(name: str, series: Any) -> Column:
    dtype = series.dtype
    storage = getattr(dtype, "storage", None)  # of a string type
    if hasattr(dtype, "pyarrow_dtype") or storage == "pyarrow":
        return convert_arrow_array(name, series.array.__arrow_array__())
    if dtype.name == "category":
        return convert_codes(
            name, series.array.codes, dtype.categories.tolist(), is_categorical=True
        )
    if isinstance(dtype, np.dtype) or storage == "python":
        return convert_array(name, np.asarray(series))
    if dtype.kind in "biuf":  # nullable or sparse
        plain = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "subtype", np.float64)
        return convert_array(name, series.to_numpy(plain, na_value=0), series.isna().to_numpy())
    if getattr(dtype, "tz", None) is not None:
        return convert_array(name, series.dt.tz_convert(None).to_numpy())
    return convert_codes(name, *factorize_values(name, series))


def convert_column(name: str, values: Any) -> Column:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(
        values, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return convert_series(name, pandas.Series(values, copy=False))
    if type(values).__module__.partition(".")[0] in ("polars", "pyarrow"):
        return convert_arrow_array(name, values)
    if isinstance(values, np.ma.MaskedArray):
        return convert_array(name, values.data, np.ma.getmaskarray(values))
    if isinstance(values, list | tuple):  # NumPy would convert a NaN among strings to "nan"
        return convert_array(name, np.fromiter(values, object, len(values)))
    return convert_array(name, np.asarray(values))


def convert_columns(
    names: list[str], used: bytes, get_values: Callable[[int], Any], rows: int | None
) -> list[Column]:
    """Converts the columns for which `used` is set. The others keep their names, and hold nulls."""
    columns = {k: convert_column(name, get_values(k)) for k, name in enumerate(names) if used[k]}
    lengths = {column.length: column.name for column in columns.values()}
    if len(lengths) > 1:
        raise ValueError(
            "the columns differ in length: "
            + ", ".join(f"{name!r} has {n}" for n, name in lengths.items())
        )
    if rows is None:
        rows = next(iter(lengths)) if lengths else len(get_values(0)) if names else 0
    return [columns.get(k) or Column(name, "n", rows, ()) for k, name in enumerate(names)]


def is_scalar(value: object) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Sized)


def is_single_row(data: Mapping[Any, Any], find_used: Callable[[list[str]], bytes]) -> bool:
    """Only the entries that the model uses decide; the others may be of any type."""
    flags = [is_scalar(value) for value in data.values()]
    if all(flags) or not any(flags):
        return all(flags)
    used_flags = list(itertools.compress(flags, find_used(list(map(str, data)))))
    return bool(used_flags) and all(used_flags)


def convert_rows_to_columns(data: Any, find_used: Callable[[list[str]], bytes]) -> Any:
    """Converts one row (a dict or a pandas series) or a list of dicts, and returns other data."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series):
        if not all(isinstance(name, str) for name in data.index):
            raise TypeError("the data is a single column; give a table of named columns")
        data = data.to_dict()
    if isinstance(data, Mapping) and is_single_row(data, find_used):
        data = [data]
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return {name: [row.get(name) for row in data] for name in names}
    return data


def as_table(data: Any, find_used: Callable[[list[str]], bytes]) -> object:
    """`find_used` returns a byte for each column name: whether the library reads that column."""
    if isinstance(data, str | bytes | os.PathLike):
        path = os.fsencode(data)
        os.stat(path)  # for FileNotFoundError
        return os.path.join(b".", path) if path == b"-" else path
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        names = list(map(str, data.columns))
        return convert_columns(names, find_used(names), lambda k: data.iloc[:, k], len(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    data = convert_rows_to_columns(data, find_used)
    if isinstance(data, Mapping):
        keys = list(data)
        names = list(map(str, keys))
        return convert_columns(names, find_used(names), lambda k: data[keys[k]], None)
    if hasattr(data, "drop_columns") and (
        pandas_metadata := data.schema.pandas_metadata
    ):  # from pyarrow
        data = data.drop_columns(
            [name for name in data.column_names if name in pandas_metadata["index_columns"]]
        )
    if hasattr(data, "__arrow_c_stream__"):
        return data.__arrow_c_stream__()
    raise TypeError(
        "the data must be a path, a dict of columns, or a data frame that has __arrow_c_stream__, "
        f"not {type(data).__name__}; collect a lazy frame first, "
        "and give plain arrays to LogisticRegression"
    )
