"""Fits and predicts on Apache Spark. The driver runs the solver, and executors keep the rows."""

from numbers import Integral
from typing import Any

import numpy as np

try:
    import pyarrow as pa
    from pyspark.sql import DataFrame, functions, types
    from pyspark.sql.pandas.functions import ArrowUDFType, arrow_udf
except ModuleNotFoundError as error:
    raise ImportError("oddsfit.spark needs PySpark: pip install 'oddsfit[spark]'") from error

from . import _core, _fit
from ._model import get_summary
from ._options import PROBABILITY, MissingTokens, make_options
from ._result import Result
from ._spark_columns import plan_column_layout, rename_by_index
from ._spark_rounds import fit_on_executors

__all__ = ["fit", "predict"]


def check_frame(data: object) -> None:
    if not isinstance(data, DataFrame):
        raise TypeError(
            f"the data must be a Spark DataFrame, not {type(data).__name__}; "
            "oddsfit.fit and Result.predict take other tables"
        )


def fit(formula: str, data: DataFrame, *, shards: int | None = None, **options: Any) -> Result:
    """Fits a Spark data frame as `oddsfit.fit` would, with the same options and result.

    The frame is read once, into at most `shards` files on the executors' local disks, which are
    deleted afterwards. By default there is one for each task that the cluster can run at once.

    Gradient descent, Firth's method, marginal effects, risks, crude estimates, diagnostics, the
    report's plots, the bootstrap and validation are not supported, and raise ValueError.
    """
    if not isinstance(formula, str):
        raise TypeError("the formula comes first, as in fit('y ~ a + b', data)")
    check_frame(data)
    if data.isStreaming or type(data).__module__.startswith("pyspark.sql.connect"):
        raise ValueError(
            "a fit needs a batch data frame in a classic session; it cannot run on a stream, or "
            "through Spark Connect, which cannot send a task to the executor that has its rows"
        )
    if options.get("memory") is not None:
        raise ValueError("memory is for one machine; executors cache what their memory allows")
    if isinstance(shards, bool) or not isinstance(shards, Integral | None):
        raise TypeError(f"shards must be an integer, not {shards!r}")
    count = None if shards is None else int(shards)
    if count is not None and not 0 < count < 2**31:
        raise ValueError(f"shards must be at least 1 and below 2**31, not {shards}")
    rows = _fit.ExternalData(lambda settings: fit_on_executors(formula, data, settings, count))
    return _fit.fit(formula, rows, **options)


def predict(
    result: Result, data: DataFrame, *, column: str = "probability", na: MissingTokens = None
) -> DataFrame:
    """Returns the data frame with an additional column: the probability of the event.

    For a multinomial model the column is a struct, with a field for each class. It is null for a
    row with a missing value, or with a level that the training data lacks. `na` defaults to that of
    the fit.
    """
    if not isinstance(result, Result):
        raise TypeError("the result comes first, as in predict(result, data)")
    check_frame(data)
    if not isinstance(column, str):
        raise TypeError(f"column is the name of the new column, not {column!r}")
    if column.lower() in map(str.lower, data.columns):
        raise ValueError(f"the data has a column {column!r} already; choose another with column=")
    options = make_options(threads=1, na=na)
    layout = plan_column_layout(data, _core.find_used_columns(result._model, data.columns, options))
    labels = _core.get_names_and_classes(result._model)[1]
    double = types.DoubleType()
    kind = types.StructType([types.StructField(label, double) for label in labels])

    def predict_batch(*arrays: pa.Array) -> pa.Array:
        model, rows = result._model, layout.assemble_batch(arrays[1:], len(arrays[0]))
        values = _core.predict_table(model, rows.__arrow_c_stream__(), PROBABILITY, options, 0)[0]
        table = np.frombuffer(values).reshape(-1, get_summary(model).n_labels or 1)
        columns = [pa.array(probabilities, from_pandas=True) for probabilities in table.T]
        if not labels:
            return columns[0]
        return pa.StructArray.from_arrays(columns, labels, mask=columns[0].is_null())

    empty_batch = layout.make_empty_batch(
        layout.select_columns(data)
    )  # so that a type error is raised now
    _core.predict_table(result._model, empty_batch.__arrow_c_stream__(), PROBABILITY, options, 0)
    udf = arrow_udf(predict_batch, kind if labels else double, ArrowUDFType.SCALAR)
    # Renaming would invalidate the column references in the caller's joins, so it is avoided.
    source = rename_by_index(data) if layout.is_ambiguous() else data
    output = source.select(
        "*", udf(functions.lit(True), *layout.list_columns(source)).alias(column)
    )
    return output if source is data else output.toDF(*data.columns, column)
