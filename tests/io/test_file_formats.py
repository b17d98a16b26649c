"""The table of file formats: detection by signature, and the options that each format accepts."""

import bz2
import gzip
import lzma

import pytest

from conftest import assert_command_fails, run_command
from stat_writer import write_stat_file

CSV = b"y,x\n1,2\n0,3\n1,4\n"
UNSUPPORTED_FILES = {
    "xlsx": (b"PK\3\4....", ["workbook", "CSV"]),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ["workbook", "read_excel"]),
    "parquet": (b"PAR1\x15\0", ["Parquet", "read_parquet"]),
    "feather": (b"ARROW1\0\0", ["Feather", "read_ipc"]),
    "sqlite": (b"SQLite format 3\0", ["SQLite", "sqlite3 -header"]),
    "zstd": (b"\x28\xb5\x2f\xfd", ["compressed", "pipe"]),
    "xz": (lzma.compress(CSV), ["compressed", "pipe"]),
    "bzip2": (bz2.compress(CSV), ["compressed", "pipe"]),
    "rds": (gzip.compress(b"X\n\0\0\0\3"), ["R objects", "write.csv"]),
    "rdata": (gzip.compress(b"RDX3\nX\n\0\0\0\3"), ["R objects", "write.csv"]),
}


@pytest.mark.parametrize("formula", [["y ~ x"], []], ids=["formula", "libsvm"])
@pytest.mark.parametrize("name", UNSUPPORTED_FILES)
def test_unsupported_format_has_a_conversion_hint(write_file, name, formula):
    content, expected_phrases = UNSUPPORTED_FILES[name]
    assert_command_fails(run_command("fit", write_file(content), *formula), *expected_phrases)


@pytest.mark.parametrize(
    ("extension", "description"),
    [
        ("dta", "a Stata file"),
        ("sav", "an SPSS file"),
        ("por", "an SPSS portable file"),
        ("sas7bdat", "a SAS file"),
        ("xport", "a SAS transport file"),
    ],
)
def test_binary_format_is_detected_and_rejects_text_options(extension, description, tmp_path):
    path = write_stat_file(tmp_path / f"data.{extension}", {"Y": [1, 0, 1], "X": [2, 3, 4]})
    content = path.read_bytes()
    assert f"read as: {description}" in run_command("fit", "-", "Y ~ X", stdin=content).stderr
    assert_command_fails(run_command("fit", path, "Y ~ X", "--sep", ";"), description, status=2)
    assert_command_fails(run_command("fit", path), "needs a formula")


def test_catalog_is_rejected_for_other_formats(write_file, tmp_path):
    stata_path = write_stat_file(tmp_path / "data.dta", {"y": [1, 0, 1], "x": [2, 3, 4]})
    for path in write_file(CSV), stata_path:
        process = run_command("fit", path, "y ~ x", "--catalog", "formats.sas7bcat")
        assert_command_fails(process, "not a SAS file", "--catalog", status=2)
