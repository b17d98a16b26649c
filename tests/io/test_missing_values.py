"""Markers and codes for missing values, in files and in data frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import assert_command_fails, fit_json, run_command
from stat_writer import write_stat_file

INDICES = np.arange(180)
Y = (INDICES % 7 < 3) * 1.0


@pytest.mark.parametrize("marker", ["?", "\\N", "-", "None", "Unknown", "n.a."])
def test_common_marker_among_few_numbers_is_an_error(marker, write_file):
    columns = {"y": Y, "x": ["0", "1", "2", marker] * 45}
    assert_command_fails(
        run_command("fit", write_file(columns), "y ~ x"), f"also '{marker}'", "--na"
    )
    with pytest.raises(ValueError, match="missing value"):
        oddsfit.fit("y ~ x", columns)
    assert fit_json(write_file(columns), "y ~ x", f"--na={marker}")["n"] == 135
    assert len(fit_json(write_file(columns), "y ~ factor(x)")["coefficients"]) == 4


def test_marker_in_a_text_column_is_a_level(write_file):
    result = fit_json(write_file({"y": Y, "x": ["a", "b", "1", "?"] * 45}), "y ~ x")
    assert len(result["coefficients"]) == 4


@pytest.mark.parametrize("container", ["pandas", "polars", "sav"])
@pytest.mark.parametrize(("marker", "na"), [("?", "?"), (" ?", "?"), ("\t", None)])
def test_numeric_strings_with_markers_are_numbers(container, marker, na, tmp_path):
    values = np.where(INDICES % 9 == 0, np.nan, INDICES % 13 / 2)
    columns = {"Y": Y, "X": [marker if np.isnan(value) else f" {value}" for value in values]}
    if container == "sav":
        data = write_stat_file(tmp_path / "data.sav", columns)
    else:
        data = {"pandas": pd, "polars": pl}[container].DataFrame(columns)
    for formula in ["Y ~ X", "Y ~ sqrt(X)"]:
        actual, expected = (
            oddsfit.fit(formula, data, na=na),
            oddsfit.fit(formula, {"Y": Y, "X": values}),
        )
        assert (actual.names, actual.n) == (expected.names, expected.n)
        assert_allclose(actual.predict(data), expected.predict({"X": values}))


def test_numeric_strings_are_converted_on_disk():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(60_000) < 0.1, np.nan, rng.integers(0, 500, 60_000) / 8)
    y = rng.random(60_000) < 0.4
    strings = pd.DataFrame({"y": y, "x": values.astype(str)})
    actual = oddsfit.fit("y ~ x", strings, na="nan", memory="200K")
    assert "on disk" in actual.reading
    assert_allclose(actual.coefficients, oddsfit.fit("y ~ x", {"y": y, "x": values}).coefficients)


def test_numeric_strings_without_markers_stay_a_factor():
    columns = {"y": Y, "x": ["01", "02", "99"] * 60}
    assert oddsfit.fit("y ~ x", columns, na="99").names == ["(Intercept)", "x[02]"]
    for cells in ["1", "2", "99"], ["01", "2", "?"]:
        assert oddsfit.fit("y ~ x", columns | {"x": cells * 60}, na=[99, "?"]).names[1] == "x[2]"


def test_non_numeric_cell_in_arithmetic_is_located():
    with pytest.raises(ValueError, match=r"row 2: 'x' must hold numbers.*'many'"):
        oddsfit.fit("y ~ log(x)", {"y": Y, "x": ["1", "2", "many"] * 60})


@pytest.mark.parametrize(
    ("code", "cells", "expected_count"),
    [
        ("9", ["900%", "5%", "7%"], 180),
        ("9", ["9", "5%", "7%"], 120),
        ("99", ["1970-04-10", "1970-01-05", "1971-01-01"], 180),
        ("0.25", ["06:00", "06:30", "18:00"], 180),
        ("9999", ["$9,999", "$5", "$7"], 120),
    ],
)
def test_numeric_code_matches_only_numbers_in_text(code, cells, expected_count, write_file):
    result = fit_json(write_file({"y": Y, "x": cells * 60}), "y ~ x", "--na", code)
    assert result["n"] == expected_count


@pytest.mark.parametrize("formula", ["Y ~ D", "Y ~ factor(D)"])
@pytest.mark.parametrize(("na", "expected_count"), [(99, 180), (3752, 180), ("1970-04-10", 120)])
def test_typed_date_matches_only_a_date(formula, na, expected_count, tmp_path):
    days = np.tile([99, 5, 400], 60)
    path = write_stat_file(tmp_path / "data.dta", {"Y": Y, "D": days + 3653}, formats={"D": "%td"})
    for data in path, {"Y": Y, "D": days.astype("M8[D]")}:
        assert oddsfit.fit(formula, data, na=na).n == expected_count


def test_level_named_na_in_new_data(write_file):
    result = oddsfit.fit("y ~ x", {"y": Y, "x": ["EU", "NA", "SA"] * 60})
    expected = result.predict({"x": ["NA"]})[0]
    assert_allclose(result.predict(write_file("id,x\n1,NA\n2,\n")), [expected, np.nan])
    assert_allclose(result.predict(write_file('id,x\n1,"NA"\n2,NA\n')), [expected, np.nan])
    assert np.isnan(result.predict(write_file('"id","x"\n1,NA\n'))).all()
    assert np.isnan(result.predict(write_file("id,x\n1,NA\n"), na="NA")).all()
