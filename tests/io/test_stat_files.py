"""Stata, SPSS and SAS files give the same results as the same table in memory."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import (
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_outcomes,
)
from stat_writer import write_stat_file

INDICES = np.arange(60)
COLUMNS = {
    "Y": INDICES % 5 < 2,
    "X": [None, *(INDICES[1:] / 8)],
    "K": INDICES % 3 + 1,
    "T": list("uvvu") * 15,
}
LABELS = {"K": {1: "low", 2: "middle", 3: "high", 9: "refused"}}
# By extension: a date's display format, and 1970-01-01 and one day in its units.
DATE_FORMATS = {
    "dta": ("%td", 3653, 1),
    "sav": ("EDATE10", 141428 * 86400, 86400),
    "por": ("DATETIME20", 141428 * 86400, 86400),
    "sas7bdat": ("YYMMDD10", 3653, 1),
    "xport": ("DATETIME20", 3653 * 86400, 86400),
}


@pytest.mark.parametrize("extension", DATE_FORMATS)
def test_all_column_types_match_in_memory_data(extension, tmp_path):
    display_format, epoch, units_per_day = DATE_FORMATS[extension]
    days = INDICES**2 % 17
    path = write_stat_file(
        tmp_path / f"data.{extension}",
        COLUMNS | {"D": epoch + units_per_day * days},
        formats={"D": display_format},
    )
    expected = oddsfit.fit("Y ~ X + factor(K) + T + D", COLUMNS | {"D": days})
    result = fit_json("-", "y ~ x + factor(k) + t + d", stdin=gzip.compress(path.read_bytes()))
    assert (result["n_dropped"], get_coefficient_field(result, "name")) == (1, expected.names)
    assert_allclose(get_coefficient_field(result, "estimate"), expected.coefficients, 1e-9)
    assert_allclose(expected.predict(path), expected.predict(COLUMNS | {"D": days}))
    path.write_bytes(path.read_bytes()[:400])
    assert_command_fails(run_command("fit", path, "y ~ x"), "cannot read")


@pytest.mark.parametrize(("extension", "missing_code"), [("dta", b"a"), ("sav", 9)])
def test_value_labels_and_missing_codes_are_applied(extension, missing_code, tmp_path):
    def write_with_last_code(last_code):
        data = COLUMNS | {"K": [*COLUMNS["K"][:-1], last_code]}
        return write_stat_file(
            tmp_path / f"{last_code!r}.{extension}", data, LABELS, missing={"K": 9}
        )

    result = oddsfit.fit("Y ~ K", write_with_last_code(missing_code))
    assert (result.names[1:], result.n_dropped) == (["K[middle]", "K[high]"], 1)
    assert oddsfit.fit("Y ~ I(K)", write_with_last_code(missing_code)).names[1:] == ["I(K)"]
    assert oddsfit.fit("Y ~ K", write_with_last_code(4)).names[1:] == [
        "K"
    ]  # not every value has a label
    with pytest.warns(oddsfit.UnseenLevelWarning, match="row 60 has '4'"):
        assert np.isnan(result.predict(write_with_last_code(4))).sum() == 1


def test_sas_catalog_supplies_value_labels(tmp_path):
    data = write_stat_file(tmp_path / "data.sas7bdat", COLUMNS, formats={"K": "KF"})
    catalog = write_stat_file(tmp_path / "formats.sas7bcat", {}, LABELS)
    assert oddsfit.fit("Y ~ K", data, catalog=catalog).names[1:] == ["K[middle]", "K[high]"]
    assert_command_fails(run_command("fit", catalog, "Y ~ K"), "--catalog")


@pytest.mark.parametrize("version", [114, 118])
def test_large_stata_file_from_pandas_matches_its_frame(version, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.standard_normal(50_000).astype("f4")})
    frame["g"] = pd.Categorical.from_codes(rng.integers(0, 3, 50_000), ["z", "é", "a"])
    frame["t"] = pd.to_datetime(rng.integers(0, 10**9, 50_000), unit="s")
    frame["y"] = simulate_outcomes(rng, frame.x)
    frame.to_stata(tmp_path / "data.dta", write_index=False, version=version)
    result, expected = oddsfit.fit("y ~ .", tmp_path / "data.dta"), oddsfit.fit("y ~ .", frame)
    assert result.names == expected.names
    assert_allclose(result.coefficients, expected.coefficients, 1e-7)
    assert_command_fails(
        run_command(
            "predict",
            result.save(tmp_path / "m") or tmp_path / "m",
            tmp_path / "data.dta",
            "--sep",
            ";",
        ),
        "--sep",
        status=2,
    )


def test_numeric_labels_in_arithmetic_need_the_codes_option(tmp_path):
    path = write_stat_file(tmp_path / "data.sav", COLUMNS, {"K": {1: "10", 2: "20", 3: "40"}})
    assert_command_fails(run_command("fit", path, "y ~ log(k)"), "label '10'", "--codes")
    result = oddsfit.fit("y ~ k", path, codes=True)
    assert_allclose(result.predict(path), oddsfit.fit("Y ~ K", COLUMNS).predict(COLUMNS))


def test_partly_labelled_column_is_reported_and_predicted_by_code(tmp_path):
    labels = {"K": {1: "low", 3: "high"}}
    path = write_stat_file(tmp_path / "data.sav", COLUMNS, labels)
    assert "K as numbers, since 2 has no label" in oddsfit.fit("y ~ k", path).reading
    result, one_row_path = (
        oddsfit.fit("y ~ factor(k)", path),
        write_stat_file(tmp_path / "one.sav", {"K": [1]}, labels),
    )
    assert result.predict(one_row_path) == result.predict({"K": [1]})


def test_truncated_transport_pipe_is_rejected(tmp_path):
    content = write_stat_file(tmp_path / "data.xport", COLUMNS).read_bytes()
    assert_command_fails(run_command("fit", "-", "y ~ x", stdin=content[:-203]), "truncated")


def test_float32_is_read_as_its_shortest_decimal(tmp_path):
    data = pd.DataFrame({"y": INDICES % 5 < 2, "t": np.float32((INDICES % 3 + 1) / 10)})
    data.to_stata(tmp_path / "data.dta")
    assert oddsfit.fit("y ~ I(t > 0.1)", tmp_path / "data.dta").n_parameters == 2
