"""A Stata, SPSS or SAS file yields exactly its rows and labels, or an error."""

import struct

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import oddsfit
from sas_writer import COMPRESSED, SasWriter
from stat_writer import NO_COMPRESSION, ROW_COMPRESSION, ZLIB_COMPRESSION, write_stat_file

ROW_COUNT = 120
INDICES = np.arange(ROW_COUNT)
COLUMNS = {"Y": (INDICES % 7 < 3) * 1.0, "X": np.sqrt(INDICES + 0.5), "K": INDICES % 4 + 1.0}
SPSS_CASE_COUNT_OFFSET = 80


def assert_same_fit(formula, path, expected_data, **options):
    actual, expected = oddsfit.fit(formula, path, **options), oddsfit.fit(formula, expected_data)
    assert (actual.n, actual.names) == (expected.n, expected.names)
    assert_allclose(actual.coefficients, expected.coefficients, 1e-9)


@pytest.mark.parametrize("compression", [None, COMPRESSED, 0])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("word_size", [4, 8])
def test_sas_deleted_rows_are_excluded(word_size, byte_order, compression, write_file):
    frame = pd.DataFrame(COLUMNS)[["Y", "X"]]
    is_deleted = (INDICES % 11 == 0) & (INDICES // 50 != 1) | (INDICES == ROW_COUNT - 1)
    path = write_file(SasWriter(word_size, byte_order).build_file(frame, is_deleted, compression))
    assert_same_fit("Y ~ X", path, frame[~is_deleted])
    result = oddsfit.fit("Y ~ X", frame)
    assert_allclose(result.predict(path), result.predict(frame[~is_deleted]))


def test_sas_moved_rows_are_not_reported_as_damage(write_file):
    frame = pd.DataFrame(COLUMNS)[["Y", "X"]]
    content = SasWriter(8, "<").build_file(frame, INDICES < 0, COMPRESSED | 2)
    with pytest.raises(ValueError, match=r"moved.*data new; set old"):
        oddsfit.fit("Y ~ X", write_file(content))


@pytest.mark.parametrize(
    ("extension", "options"),
    [
        ("dta", {}),
        ("sav", {"compression": NO_COMPRESSION}),
        ("sav", {"compression": ROW_COMPRESSION}),
        ("sav", {"compression": ZLIB_COMPRESSION}),
        ("por", {}),
        ("sas7bdat", {}),
        ("xport", {"version": 5}),
        ("xport", {"version": 8}),
    ],
)
def test_second_data_set_is_an_error(extension, options, tmp_path, write_file):
    path = write_stat_file(tmp_path / f"data.{extension}", COLUMNS, **options)
    assert_same_fit("Y ~ X", path, COLUMNS)
    with pytest.raises(ValueError, match=r"several (data sets|members)"):
        oddsfit.fit("Y ~ X", write_file(2 * path.read_bytes()))


@pytest.mark.parametrize("has_row_count", [False, True])
def test_truncated_transport_file_is_an_error(has_row_count, tmp_path, write_file):
    content = write_stat_file(tmp_path / "data.xport", COLUMNS, version=8).read_bytes()
    header_offset = content.index(b"HEADER RECORD*******OBSV8")
    if has_row_count:
        count_offset = header_offset + 48
        content = content[:count_offset] + b"%15d" % ROW_COUNT + content[count_offset + 15 :]
    assert_same_fit("Y ~ X", write_file(content), COLUMNS)
    for data_size in range(80, 24 * ROW_COUNT, 80):
        if has_row_count or data_size % 24:
            with pytest.raises(ValueError, match="truncated"):
                oddsfit.fit("Y ~ X", write_file(content[: header_offset + 80 + data_size]))


@pytest.mark.parametrize("version", [114, 117, 119])
def test_stata_file_truncated_in_its_labels_is_an_error(version, tmp_path, write_file):
    frame = pd.DataFrame(COLUMNS)
    frame["G"] = pd.Categorical.from_codes(INDICES % 3, ["c", "b", "a"])
    frame["H"] = pd.Categorical.from_codes(INDICES % 2, ["z", "w"])
    path = tmp_path / "data.dta"
    frame.to_stata(path, write_index=False, version=version)
    assert_same_fit("Y ~ G + H", path, frame)
    content = path.read_bytes()
    for removed_count in range(1, 400):
        with pytest.raises(ValueError, match="truncated"):
            oddsfit.fit("Y ~ G + H", write_file(content[:-removed_count]))


@pytest.mark.parametrize("compression", [NO_COMPRESSION, ROW_COMPRESSION, ZLIB_COMPRESSION])
def test_spss_file_without_case_count(compression, tmp_path, write_file):
    columns = COLUMNS | {"T": ["u", "v", "v"] * 40}
    path = write_stat_file(
        tmp_path / "data.sav", columns, missing={"X": -9}, compression=compression
    )
    content = bytearray(path.read_bytes())
    struct.pack_into("<i", content, SPSS_CASE_COUNT_OFFSET, -1)
    assert_same_fit("Y ~ X + T", write_file(bytes(content)), columns)
    for removed_count in [3, 8, 41, 104]:
        with pytest.raises(ValueError, match="truncated"):
            oddsfit.fit("Y ~ X", write_file(bytes(content[:-removed_count])))


@pytest.mark.parametrize("version", [117, 118, 119])
def test_strl_columns_equal_fixed_width_columns(version, tmp_path):
    frame = pd.DataFrame(COLUMNS | {"A": ["p", "q", ""] * 40, "B": ["r", "r", "s", "t"] * 30})
    frame.to_stata(tmp_path / "data.dta", version=version, convert_strl=["B", "A"])
    assert_same_fit("Y ~ A + B", tmp_path / "data.dta", frame)


@pytest.mark.parametrize("encoding", [None, "koi8-r"])
def test_strl_is_decoded(encoding, tmp_path, write_file):
    frame = pd.DataFrame(COLUMNS | {"A": ["cafe", "caf_"] * 60})
    frame.to_stata(tmp_path / "data.dta", version=117, convert_strl=["A"])
    path = write_file((tmp_path / "data.dta").read_bytes().replace(b"caf_", b"caf\xe9"))
    expected = frame.replace("caf_", b"caf\xe9".decode(encoding or "windows-1252"))
    assert_same_fit("Y ~ A", path, expected, encoding=encoding)


def test_binary_strl_affects_only_its_column(tmp_path, write_file):
    frame = pd.DataFrame(COLUMNS | {"BLOB": "a_b", "A": ["p", "q"] * 60})
    frame.to_stata(tmp_path / "data.dta", version=118, convert_strl=["BLOB", "A"])
    content = (tmp_path / "data.dta").read_bytes()
    path = write_file(content.replace(b"\x82\4\0\0\0a_b\0", b"\x81\4\0\0\0a\0b\xff"))
    assert_same_fit("Y ~ X + A", path, frame)
    with pytest.raises(ValueError, match="'BLOB' has a strL that is binary"):
        oddsfit.fit("Y ~ BLOB", path)


@pytest.mark.parametrize("extension", ["dta", "sav"])
def test_codes_that_share_a_label_are_separate_levels(extension, tmp_path):
    labels = {"K": {1: "city", 2: "other", 3: "farm", 4: " other"}}
    path = write_stat_file(tmp_path / f"data.{extension}", COLUMNS, labels)
    result, expected = oddsfit.fit("Y ~ K", path), oddsfit.fit("Y ~ factor(K)", COLUMNS)
    assert result.names[1:] == ["K[other (2)]", "K[farm]", "K[ other (4)]"]
    assert_allclose(result.predict(path), expected.predict(COLUMNS))
    assert oddsfit.fit("Y ~ K", path, na="other").n == ROW_COUNT / 2


def test_numeric_labels_match_the_levels_of_the_fit(tmp_path):
    def write_labelled(*labels):
        path = tmp_path / f"{labels}.sav"
        return write_stat_file(path, COLUMNS, {"K": dict(enumerate(labels, 1))})

    by_code = oddsfit.fit("Y ~ factor(K)", COLUMNS)
    by_label = oddsfit.fit("Y ~ factor(K)", COLUMNS | {"K": COLUMNS["K"] - 1})
    expected = by_code.predict(COLUMNS)
    assert_allclose(by_code.predict(write_labelled(*"0123")), expected)
    assert_allclose(by_label.predict(write_labelled(*"0123")), expected)

    permuted = write_labelled(*"4321")
    with pytest.raises(ValueError, match="either codes or labels"):
        by_code.predict(permuted)
    assert_allclose(by_code.predict(permuted, codes=True), expected)
    oddsfit.fit("Y ~ K", permuted).save(tmp_path / "model.json")
    assert_allclose(oddsfit.load(tmp_path / "model.json").predict(permuted), expected)


def test_parser_thread_cites_options_as_keywords(tmp_path, write_file):
    frame = pd.DataFrame(COLUMNS | {"A": ["cafe", "caf_"] * 60})
    frame.to_stata(tmp_path / "data.dta", version=118, convert_strl=["A"])
    path = write_file((tmp_path / "data.dta").read_bytes().replace(b"caf_", b"caf\xff"))
    with pytest.raises(ValueError, match="encoding='windows-1252'"):
        oddsfit.fit("Y ~ A", path)
