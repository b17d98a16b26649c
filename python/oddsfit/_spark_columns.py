"""Selects the columns that leave the JVM, and reassembles them for the library.

Only the used columns are sent. The library sees all names, with nulls in the unused columns.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

MIN_PACKED_COLUMN_COUNT = 8
SUPPORTED_TYPES = (
    types.BooleanType,
    types.CharType,
    types.DateType,
    types.DayTimeIntervalType,
    types.NullType,
    types.NumericType,
    types.StringType,
    types.TimestampNTZType,
    types.TimestampType,
    types.VarcharType,
)


class ColumnLayout(NamedTuple):
    names: list[str]
    plain: list[int]  # the indices of the columns that are sent individually
    packed: list[int]  # of those that follow as one array column, which Spark converts faster

    def list_columns(self, data: DataFrame) -> list[Column]:
        names = ["`" + name.replace("`", "``") + "`" for name in data.columns]
        plain, packed = ([functions.col(names[k]) for k in part] for part in self[1:])
        return [*plain, functions.array(packed)] if packed else plain

    def select_columns(self, data: DataFrame) -> DataFrame:
        data = rename_by_index(data)
        return data.select(self.list_columns(data))

    def is_ambiguous(self) -> bool:
        """Whether Spark, which ignores letter case, cannot find a column by its name."""
        uses = Counter(map(str.lower, self.names))
        return any(uses[self.names[k].lower()] > 1 for k in self.plain + self.packed)

    def make_empty_batch(self, sent: DataFrame) -> pa.RecordBatch:
        """Uses only the schema, as the frame may be a stream."""
        table = sent.sparkSession.createDataFrame([], sent.schema).limit(0).toArrow()
        return self.assemble_batch([column.combine_chunks() for column in table.columns], 0)

    def assemble_batch(self, arrays: Sequence[pa.Array], rows: int) -> pa.RecordBatch:
        columns = dict(zip(self.plain, arrays, strict=False))
        if self.packed:
            values = arrays[-1].flatten().to_numpy(zero_copy_only=False)  # nulls become NaN
            by_column = np.ascontiguousarray(values.reshape(rows, len(self.packed)).T)
            columns |= zip(self.packed, map(pa.array, by_column), strict=True)
        nulls = pa.nulls(rows)
        return pa.record_batch([columns.get(k, nulls) for k in range(len(self.names))], self.names)


def plan_column_layout(data: DataFrame, used: bytes) -> ColumnLayout:
    kinds = {k: field.dataType for k, field in enumerate(data.schema.fields) if used[k]}
    for k, kind in kinds.items():
        if not isinstance(kind, SUPPORTED_TYPES):
            raise ValueError(
                f"the column {data.columns[k]!r} is of the type {kind.simpleString()[:60]}; remove "
                "it, or convert it to columns of numbers, text, booleans or dates"
            )
    doubles = {k for k, kind in kinds.items() if isinstance(kind, types.DoubleType)}
    packed = doubles if len(doubles) >= MIN_PACKED_COLUMN_COUNT else set()
    return ColumnLayout(data.columns, sorted(kinds.keys() - packed), sorted(packed))


def rename_by_index(data: DataFrame) -> DataFrame:
    """Renames the columns to c0, c1, ..., which Spark resolves unambiguously."""
    return data.toDF(*(f"c{k}" for k in range(len(data.columns))))
