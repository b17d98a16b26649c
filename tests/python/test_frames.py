"""Every kind of table and column gives the fit that plain arrays give."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import oddsfit
from binding import BUILD
from binding import fit as fit_arrays
from conftest import PENGUINS, fit_json, simulate_outcomes

N = 300
rng = np.random.default_rng(0)
X = rng.integers(0, 100, N)
Y = simulate_outcomes(rng, X / 30 - 1.5)
IS_NULL = np.arange(N) % 17 == 3
LABELS = ["b", "a label of more than twelve bytes", "é"]
CODES = X % 3
FORMULA = "sex ~ species * body_mass_g + factor(year) + island"


def insert_nulls(values):
    return [None if is_null else value for value, is_null in zip(values, IS_NULL, strict=True)]


def assert_same(result, expected):
    assert (result.names, result.n) == (expected.names, expected.n)
    assert_allclose(result.coefficients, expected.coefficients, rtol=1e-9)


def read_penguins():
    return pd.read_csv(PENGUINS)


def round_trip_parquet(directory):
    read_penguins().sample(frac=1, random_state=0).to_parquet(directory / "p.parquet")
    return pq.read_table(directory / "p.parquet")


TABLES = {
    "path": lambda _: PENGUINS,
    "pandas": lambda _: read_penguins(),
    "pandas objects": lambda _: read_penguins().astype(object),
    "pandas nullable": lambda _: read_penguins().convert_dtypes(),
    "pandas arrow": lambda _: read_penguins().convert_dtypes(dtype_backend="pyarrow"),
    "dict of series": lambda _: dict(read_penguins().items()),
    "dict of lists": lambda _: read_penguins().to_dict("list"),
    "records": lambda _: read_penguins().to_records(index=False),
    "polars": lambda _: pl.read_csv(PENGUINS, null_values="NA"),
    "polars categorical": lambda _: pl.read_csv(PENGUINS, null_values="NA").cast(
        {pl.String: pl.Categorical}
    ),
    "duckdb": lambda _: duckdb.read_csv(str(PENGUINS), na_values="NA"),
    "parquet": round_trip_parquet,
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_agree_with_the_command(kind, tmp_path):
    expected = fit_json(PENGUINS, FORMULA)
    result = oddsfit.fit(FORMULA, TABLES[kind](tmp_path))
    assert result.names == [c["name"] for c in expected["coefficients"]]
    assert (result.event, result.n, result.n_dropped) == ("male", 333, 11)
    assert_allclose(
        result.std_errors, [c["std_error"] for c in expected["coefficients"]], rtol=1e-9
    )
    assert np.nansum(result.predict(TABLES[kind](tmp_path))) == pytest.approx(
        np.nansum(result.predict(PENGUINS))
    )


def test_index_is_never_a_column():
    frame = pd.DataFrame({"y": Y, "x": X}, index=pd.Index(rng.permutation(N) * 2, name="id"))
    assert oddsfit.fit("y ~ .", pa.table(frame)).names == ["(Intercept)", "x"]
    assert oddsfit.fit("y ~ .", frame).names == ["(Intercept)", "x"]
    assert oddsfit.fit("y ~ .", pa.Table.from_pandas(frame.rename_axis(None))).names == [
        "(Intercept)",
        "x",
    ]


EPOCH, DAYS = dt.datetime(1970, 1, 1), [dt.timedelta(days=int(x)) for x in X]
NUMERIC = {
    **{
        name: (name, X)
        for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
    },
    **{name: (name, X.astype(name)) for name in ["float16", "float32", "float64"]},
    **{
        str(kind): (kind, [Decimal(int(x)) for x in X])
        for kind in [
            pa.decimal32(6, 2),
            pa.decimal64(12, 5),
            pa.decimal128(30, 20),
            pa.decimal256(50, 3),
        ]
    },
    **{name: (name, [(EPOCH + day).date() for day in DAYS]) for name in ["date32", "date64"]},
    **{
        f"timestamp {unit}": (pa.timestamp(unit, "UTC"), [EPOCH + day for day in DAYS])
        for unit in ["s", "ms", "us", "ns"]
    },
    "duration": (pa.duration("ms"), DAYS),
}


@pytest.mark.parametrize("name", NUMERIC)
def test_numeric_types_with_nulls_slices_and_chunks(name):
    kind, values = NUMERIC[name]
    table = pa.table({"y": Y, "x": pa.array(values, kind, mask=IS_NULL)}).slice(5)
    expected = oddsfit.fit("y ~ x", {"y": Y[5:], "x": np.where(IS_NULL, np.nan, X)[5:]})
    chunked = pa.Table.from_batches(table.to_batches(7))
    for data in (table, chunked, table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_same(oddsfit.fit("y ~ x", data), expected)


def test_negative_and_huge_numbers():
    expected = oddsfit.fit("y ~ x", {"y": Y, "x": (X - 50) / 4})
    for column in [
        pa.array([Decimal(int(x) - 50) / 4 for x in X]),
        pa.array(((X - 50) / 4).astype("float16")),
    ]:
        assert_same(oddsfit.fit("y ~ x", pa.table({"y": Y, "x": column})), expected)
    assert_same(
        oddsfit.fit("y ~ I(x/4)", {"y": Y, "x": (X - 50).astype(">i2")}),
        oddsfit.fit("y ~ I(x/4)", {"y": Y, "x": X - 50.0}),
    )
    identifiers = np.uint64(2**64 - 3) + CODES.astype(np.uint64)
    assert oddsfit.fit("y ~ factor(k)", {"y": Y, "k": identifiers}).names[1:] == [
        f"k[{2**64 - 2}]",
        f"k[{2**64 - 1}]",
    ]


TEXT = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.dictionary(pa.int8(), pa.string()),
    pa.dictionary(pa.uint32(), pa.large_string()),
]


@pytest.mark.parametrize("kind", TEXT, ids=str)
def test_text_types_with_nulls_slices_and_chunks(kind):
    labels = insert_nulls([LABELS[code] for code in CODES])
    chunks = [
        pa.array(["unused", *labels[start : start + 50]], kind).slice(1)
        for start in range(0, N, 50)
    ]
    table = pa.table({"y": Y, "g": pa.chunked_array(chunks)})
    result = oddsfit.fit("y ~ g", table)
    assert_same(oddsfit.fit("y ~ g", {"y": Y, "g": table["g"]}), result)
    assert_same(oddsfit.fit("y ~ g", table.to_pandas(types_mapper=pd.ArrowDtype)), result)
    assert result.names[1:] == ["g[b]", "g[é]"]
    assert_same(result, oddsfit.fit("y ~ g", {"y": Y, "g": labels}))


def test_sliced_struct_with_null_rows():
    rows = pa.StructArray.from_arrays(
        [pa.array(Y), pa.array(X)], ["y", "x"], mask=pa.array(IS_NULL)
    ).slice(3)
    expected = oddsfit.fit("y ~ x", {"y": Y[3:], "x": np.ma.array(X, mask=IS_NULL)[3:]})
    assert_same(oddsfit.fit("y ~ x", pa.chunked_array([rows])), expected)


def test_categories_keep_their_order():
    order = ["never", "low", "medium", "high"]
    frame = pd.DataFrame(
        {
            "y": pd.Categorical(np.where(Y, "dead", "well"), ["well", "dead"]),
            "g": pd.Categorical.from_codes(CODES + 1, order),
            "k": pd.Categorical(X % 2 * 10, [10, 0]),
        }
    )
    arrow = pa.table({name: pa.array(column.cat.as_ordered()) for name, column in frame.items()})
    enums = pl.DataFrame(
        {
            name: pl.Series(
                list(map(str, column)), dtype=pl.Enum(list(map(str, column.cat.categories)))
            )
            for name, column in frame.items()
        }
    )
    by_column = [
        dict(zip(arrow.column_names, arrow.columns, strict=True)),
        enums.to_dict(),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
    ]
    for data in (frame, arrow, enums, *by_column):
        result = oddsfit.fit("y ~ g + k", data)
        assert (result.event, result.names[1:]) == ("dead", ["g[medium]", "g[high]", "k[0]"])
        assert not np.isnan(result.predict({"g": ["low"], "k": [10.0]})).any()


def test_booleans_are_labels_and_also_numbers():
    flag = X % 2 == 0
    expected = oddsfit.fit("y ~ b", {"y": Y, "b": np.where(IS_NULL, np.nan, flag)}).coefficients
    for data in (
        pl.DataFrame({"y": Y > 0, "b": insert_nulls(flag.tolist())}),
        pd.DataFrame({"y": Y > 0, "b": pd.array(insert_nulls(flag), "boolean")}),
        {"y": Y > 0, "b": insert_nulls(flag)},
    ):
        result = oddsfit.fit("y ~ b", data)
        assert (result.event, result.names[1]) == ("True", "b[True]")
        assert_allclose(result.coefficients, expected)
        assert_allclose(oddsfit.fit("y ~ I(b * 1)", data, event=False).coefficients, -expected)


@pytest.mark.parametrize(
    "column",
    [X % 2 == 0, pd.Categorical(CODES * 1.0), (CODES / 5).astype(np.float32)],
    ids=["bool", "categories", "float32"],
)
def test_level_is_the_same_in_a_frame_and_in_a_file(column, tmp_path):
    frame = pd.DataFrame({"y": Y, "g": column})
    result = oddsfit.fit("y ~ factor(g)", frame)
    pl.DataFrame({"g": np.asarray(column)}).write_csv(tmp_path / "new.csv")
    assert_allclose(result.predict(tmp_path / "new.csv"), result.predict(frame), equal_nan=False)


def test_float32_missing_code_and_list_of_times():
    expected = oddsfit.fit("y ~ x", {"y": Y, "x": insert_nulls(X)})
    assert_same(
        oddsfit.fit("y ~ x", {"y": Y, "x": np.where(IS_NULL, -99.9, X).astype("f4")}, na=-99.9),
        expected,
    )
    assert_same(oddsfit.fit("y ~ x", {"y": Y, "x": insert_nulls(X.astype("M8[D]"))}), expected)


def test_strings_are_not_normalised():
    data = {"y": Y, "g": np.array(["01", "1", "NA"])[CODES], "h": np.array(["a", "A"])[X % 2]}
    assert oddsfit.fit("y ~ factor(g) + h", data).names[1:] == ["g[1]", "g[NA]", "h[a]"]
    assert oddsfit.fit("y ~ g + x", data | {"x": X}, na=["NA", 7]).n == np.sum(
        (CODES != 2) & (X != 7)
    )


def test_unused_columns_may_be_of_any_type():
    lists = [[1, 2]] * N
    for data in (
        pa.table({"y": Y, "x": X, "l": lists}),
        pl.DataFrame({"y": Y, "x": X, "l": lists}),
        pd.DataFrame({"y": Y, "x": X, "l": lists}),
        {"y": Y, "x": X, "l": lists},
    ):
        assert oddsfit.fit("y ~ . - l", data).predict(data).shape == (N,)
        with pytest.raises(ValueError, match="'l'"):
            oddsfit.fit("y ~ .", data)


@pytest.mark.parametrize("chunk", [1000, 400_000])
def test_many_rows(chunk):
    rng = np.random.default_rng(1)
    x, g = rng.standard_normal(400_000), rng.integers(0, 5, 400_000)
    y = simulate_outcomes(rng, x + g / 5)
    table = pa.table({"y": y, "x": x, "g": g.astype(str)})
    result = oddsfit.fit(
        "y ~ x + g", pa.RecordBatchReader.from_batches(table.schema, table.to_batches(chunk))
    )
    design = np.column_stack([np.ones(len(x)), x, np.eye(5)[g][:, 1:]])
    assert_allclose(result.coefficients, fit_arrays(design[:, 1:], y).estimate, rtol=1e-9)
    assert_allclose(result.predict(table, log_odds=True), design @ result.coefficients, atol=1e-12)


def make_failing_reader():
    def generate_batches():
        yield pa.record_batch({"y": Y, "x": X})
        raise RuntimeError("the disk is gone")

    return pa.RecordBatchReader.from_batches(
        pa.schema({"y": pa.float64(), "x": pa.int64()}), generate_batches()
    )


@pytest.mark.parametrize(
    ("make", "expected_message"),
    [
        (lambda: {"y": Y, "x": np.where(np.arange(N) == 0, np.inf, X)}, "row 0: 'x' is infinite"),
        (lambda: {"y": Y, "x": X[1:]}, "'x' has 299"),
        (lambda: {"y": Y, "z": X}, "no column 'x'"),
        (lambda: {"y": Y, "x": X + 0j}, "complex"),
        (lambda: {"y": Y, "x": [*X[:-1], "4o"]}, "row 299: 'x' holds numbers, but also '4o'"),
        (lambda: pl.DataFrame({"y": Y, "x": [*map(str, X[:-1]), "NA"]}), "but also 'NA'"),
        (lambda: pd.DataFrame({"y": Y, "x": X})[:0], "no rows"),
        (lambda: pd.DataFrame(np.c_[Y, X, X], columns=["y", "x", "x"]), "more than one column"),
        (lambda: pl.Series("x", X), "single column"),
        (lambda: duckdb.sql("select 1 as y, 'infinity'::date as x"), "'x' is infinite"),
        (make_failing_reader, "the disk is gone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_raises_value_error(make, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        oddsfit.fit("y ~ x", make())


def test_pandas_needs_no_pyarrow_and_fit_no_scikit_learn():
    script = f"""
import sys
sys.modules["pyarrow"] = sys.modules["sklearn"] = None
import oddsfit, pandas
assert oddsfit.fit({FORMULA!r}, pandas.read_csv({str(PENGUINS)!r})).n == 333
oddsfit.LogisticRegression
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=BUILD / "python",
        capture_output=True,
        text=True,
        check=False,
    )
    assert "ImportError: oddsfit.LogisticRegression needs scikit-learn" in done.stderr


@pytest.mark.parametrize(
    ("base", "kind"),
    [
        (10**18, pa.decimal128(20, 0)),
        (-(2**64), pa.decimal128(38, 10)),
        (10**70, pa.decimal256(76, 0)),
        (10**19, Decimal),
        (10**19, int),
    ],
)
def test_long_identifiers_stay_distinct(base, kind):
    ids = [base + int(k) for k in X]
    if isinstance(kind, type):
        data = pd.DataFrame({"y": Y, "id": pd.Series(map(kind, ids), dtype=object)})
    else:
        data = pa.table({"y": Y, "id": pa.array(map(Decimal, ids), kind)})
    expected = oddsfit.fit("y ~ 1", {"y": Y, "id": X}, cluster="id")
    result = oddsfit.fit("y ~ 1", data, cluster="id")
    assert result.n_clusters == expected.n_clusters
    assert_allclose(result.std_errors, expected.std_errors)
    assert f"id[{sorted(ids)[N // 2]}]" in oddsfit.fit("y ~ factor(id)", data, lambda_=1).names


@pytest.mark.parametrize("form", ["{}.5%", "${},000.50", "2020-01-{:02}"])
def test_numbers_and_dates_as_strings_are_rejected(form):
    data = {"y": np.arange(240) // 7 % 2, "x": [form.format(1 + k % 12) for k in range(240)]}
    with pytest.raises(ValueError, match="numbers or dates as text"):
        oddsfit.fit("y ~ x", data)
    assert len(oddsfit.fit("y ~ factor(x)", data).names) == 12
    with pytest.raises(ValueError, match="numbers or dates as text"):
        oddsfit.fit("y ~ x", data | {"x": data["x"][:3] * 80})
    assert len(oddsfit.fit("y ~ x", data | {"x": [*data["x"][:2], "other"] * 80}).names) == 3


def test_single_rows_are_predicted_as_in_a_table():
    frame = pd.DataFrame({"y": [0, 1, 1, 0, 1, 0], "x": [1.0, 2, 3, 4, 5, 3], "g": list("aaabbb")})
    result = oddsfit.fit("y ~ x + g", frame, lambda_=0.1)
    expected, records = result.predict(frame).tolist(), frame.to_dict("records")
    assert result.predict(records).tolist() == expected
    assert (
        result.predict(records[4]).tolist()
        == result.predict(frame.iloc[4]).tolist()
        == [expected[4]]
    )
    with pytest.raises(TypeError, match="single column"):
        result.predict(frame["x"])


def test_citation_at_the_start_of_a_message_is_a_keyword():
    with pytest.raises(ValueError, match=r"^encoding= and catalog= "):
        oddsfit.fit("y ~ 1", {"y": [0, 1]}, encoding="latin1")


@pytest.mark.parametrize(("precision", "scale"), [(18, 17), (38, 25), (76, 60)])
def test_decimal_is_correctly_rounded(precision, scale):
    texts = [f"{value:.{min(scale, 20)}f}" for value in np.random.default_rng(0).normal(size=500)]
    decimal_type = pa.decimal128 if precision <= 38 else pa.decimal256
    table = pa.table({"x": pa.array(map(Decimal, texts), decimal_type(precision, scale))})
    result = oddsfit.fit("y ~ 0 + offset(x)", {"y": Y, "x": X})
    assert result.predict(table, log_odds=True).tolist() == list(map(float, texts))


def test_single_row_ignores_unused_entries():
    result = oddsfit.fit("y ~ x", {"y": Y, "x": X})
    expected = result.predict({"x": [2.0]})
    assert result.predict({"x": 2.0, "history": [1, 2, 3], "address": {"city": "a"}}) == expected
    assert result.predict({"x": [2.0], "source": "web"}) == expected


@pytest.mark.parametrize(
    ("dtype", "event", "expected_event"),
    [(bool, 0, "False"), (bool, 1.0, "True"), (int, False, "0"), (float, True, "1")],
)
def test_event_may_be_a_boolean_or_a_number(dtype, event, expected_event):
    data = {"y": np.asarray(Y, dtype), "x": X}
    assert oddsfit.fit("y ~ x", data, event=event).event == expected_event
