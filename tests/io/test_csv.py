"""The CSV reader: every dialect of the same table gives the same result."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose

from binding import fit
from conftest import (
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_outcomes,
)

CLEAN = "y,x,g\n1,0.5,a\n0,1.5,b\n1,-2,b\n0,4,a\n1,3,a\n0,0.25,b\n0,-1,a\n1,2,b\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMULA = "y ~ x + g"


def map_lines(transform):
    return "".join(transform(line) + "\n" for line in CLEAN.splitlines())


VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "byte order mark": "\ufeff" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "all quoted": map_lines(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": CLEAN.replace(",", " , "),
    "header in capitals": CLEAN.replace("y,x,g", "Y,X,G"),
    "other spellings": CLEAN.replace("0.5", "+.5").replace("-2", "-2.").replace(",4,", ",0.4E1,"),
    "notes": map_lines(lambda line: f'"said ""no"",\r\ntwice",{line},5\'10"'),
    "semicolons": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned by spaces": map_lines(lambda line: "".join(f"{c:>7}" for c in line.split(",")) + " "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "a sep line": "\ufeffsep=;\r\n" + EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "a title": "Results, 2024\n\n" + CLEAN,
    "a title with a quote": '"Raw" results\n' + EUROPEAN,
    "padded titles": "Results;;\nSaved:;2024-01-31;\n;;\n" + EUROPEAN,
    "comments": "# one, two\n# three\n" + CLEAN,
    "empty rows": CLEAN.replace("1,3,a", ',,\n"","",""\n1,3,a') + ",,\n" * 3,
    "an empty first row and column": ",,,\n" + map_lines(lambda line: "," + line),
    "rows that end in a separator": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "row names": '"y" "x" "g"\n'
    + "".join(f'"r{k}" {row}\n' for k, row in enumerate(CLEAN.replace(",", " ").split("\n")[1:-1])),
    "spaces inside quotes": CLEAN.replace("4,a", '4," a\u00a0"').replace(",g", ',"g "'),
    "gzip in two members": b"".join(gzip.compress(x.encode()) for x in (CLEAN[:20], CLEAN[20:])),
    "unused bytes": map_lines(lambda line: line + ",?").encode().replace(b"a,?", b"a,\xe9"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_fit(write_file, name):
    clean, variant = (
        fit_json(write_file(CLEAN), FORMULA),
        fit_json(write_file(VARIANTS[name]), FORMULA),
    )
    assert (variant["n"], variant["n_dropped"]) == (8, 0)
    assert get_coefficient_field(variant, "estimate") == get_coefficient_field(clean, "estimate")


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_predictions_from_a_pipe(write_file, name, tmp_path):
    fit_json(write_file(CLEAN), FORMULA, "-o", tmp_path / "model.json")
    clean = run_command("predict", tmp_path / "model.json", write_file(CLEAN)).stdout
    process = run_command(
        "predict", tmp_path / "model.json", "-", stdin=write_file(VARIANTS[name]).read_bytes()
    )
    assert process.stdout.count("\n,\n") == (name == "empty rows")  # inner empty rows are retained
    assert process.stdout.replace("\n,\n,\n", "\n") == clean


def test_default_markers_drop_rows(write_file):
    incomplete_rows = [
        "1,,a",
        "1,NA,a",
        "1,n/a,a",
        "1,#N/A,a",
        "1,NaN,a",
        "1,null,a",
        "1,.,a",
        '1,"",a',
        "1,2,NA",
        "1,2,",
        "N/A,2,a",
    ]
    result = fit_json(write_file(CLEAN + "\n".join(incomplete_rows)), FORMULA)
    assert get_coefficient_field(result, "estimate") == get_coefficient_field(
        fit_json(write_file(CLEAN), FORMULA), "estimate"
    )
    assert result["n_dropped"] == 11
    assert {entry["column"]: entry["rows"] for entry in result["missing"]} == {
        "y": 1,
        "x": 8,
        "g": 2,
    }


def test_quoted_na_and_null_are_levels_in_a_text_column(write_file):
    result = fit_json(write_file(CLEAN + '1,0,"NA"\n0,0,"NA"\n1,0,null\n0,0,null\n'), FORMULA)
    assert get_coefficient_field(result, "name")[2:] == ["g[a]", "g[b]", "g[null]"]


def test_na_option_replaces_default_markers(write_file):
    result = fit_json(
        write_file(CLEAN + "1,-99.0,a\n1,2,?\n-99,2,a\n1,0,NA\n0,0,NA\n"),
        FORMULA,
        "--na=-99",
        "--na",
        "?",
    )
    assert (result["n"], result["n_dropped"], len(result["coefficients"])) == (10, 3, 4)


def test_dot_excludes_index_and_empty_columns(write_file):
    text = ",y,x,g,notes,,\n" + "".join(
        f"{k},{line},NA,,\n" for k, line in enumerate(CLEAN.splitlines()[1:])
    )
    assert get_coefficient_field(fit_json(write_file(text), "y ~ ."), "name") == [
        "(Intercept)",
        "x",
        "g[b]",
    ]
    padded_sheet = map_lines(lambda line: line + "," * 16381)
    assert get_coefficient_field(fit_json(write_file(padded_sheet), "y ~ ."), "name") == [
        "(Intercept)",
        "x",
        "g[b]",
    ]


@pytest.mark.parametrize("length", range(12, 36))
def test_doubled_quotes_are_unescaped_at_any_offset(write_file, length):
    label = "b" * length + '""' + "c" * (length % 7) + '"'
    text = CLEAN.replace("b", '"' + label.replace('"', '""') + '"')
    assert get_coefficient_field(fit_json(write_file(text), FORMULA), "name")[-1] == f"g[{label}]"


@pytest.mark.parametrize(
    ("text", "expected_phrases"),
    [
        ("", ["empty"]),
        ("y,x,g\n", ["no rows"]),
        (CLEAN + "1,2\n", ["line 10", "2 fields", "header has 3"]),
        (CLEAN + '1,2,"a\nb"\n\n1,2,a,b\n', ["line 13", "4 fields", "quotes"]),
        (CLEAN + '1,2,"a\n1,3,b\n', ["line 10", "field 3", "never closed"]),
        (CLEAN + '1,2,"a"b\n', ["line 10", "closing quote"]),
        (CLEAN + "1,1e999,a\n", ["line 10", "'x' is infinite"]),
        (CLEAN + "1,7,a\n1,8,a\n1,9,a\n1,4o,a\n", ["line 13", "'4o'", "factor(x)"]),
        (gzip.compress(CLEAN.encode())[:-9], ["truncated"]),
        (gzip.compress(CLEAN.encode()) + b"more", ["damaged"]),
        (CLEAN + "1,2,a.\n", ["line 10", "final point"]),
        (CLEAN + "1,2," + "a" * 10_001, ["line 10", "limit is 10000"]),
        (CLEAN.encode() + b"1,2\x80,a\n", ["line 10", "--encoding"]),
        (CLEAN + "1,2,A\n", ["line 10", "'a' and 'A'", "letter case"]),
        (CLEAN.encode() + b"1,2,Z\xfcrich\n", ["line 10", "UTF-8"]),
        (CLEAN.encode("utf-16"), ["line 1", "UTF-8"]),
        (CLEAN.replace(",", ":"), ["no column 'y'", "--sep"]),
        (CLEAN.replace("y,x,g", "y,x,x"), ["more than one column named 'x'"]),
        ("y,x,g\n1,,a\n0,,b\n", ["'x' is missing in 2 of 2"]),
        ("y,x,g\n" + "".join(f"{k % 2},{k},id{k}\n" for k in range(60)), ["'g'", "identifier"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_invalid_file_is_rejected(write_file, text, expected_phrases):
    assert_command_fails(run_command("fit", write_file(text), FORMULA), *expected_phrases)


def test_few_numbers_with_frequent_text_are_a_factor(write_file):
    data = write_file({"y": [0, 1] * 8, "k": ["0", "0", "1", "1", "2", "2", "3+", "3+"] * 2})
    assert get_coefficient_field(fit_json(data, "y ~ k"), "name")[1:] == ["k[1]", "k[2]", "k[3+]"]


def test_numeric_levels_are_normalized_and_sorted(write_file):
    labels = ["10", "9.0", "09", "-0.50", "100000", "12345678901234567890", "12345678901234567891"]
    result = fit_json(write_file({"y": [0, 1] * 7, "k": np.repeat(labels, 2)}), "y ~ 0 + factor(k)")
    assert get_coefficient_field(result, "name") == [
        f"k[{label}]" for label in ["-0.5", "9", "10", *labels[4:]]
    ]


@pytest.fixture(scope="module")
def large_sample():
    rng = np.random.default_rng(0)
    x, level = rng.standard_normal((150_000, 2)), rng.integers(0, 5, 150_000)
    y = simulate_outcomes(rng, x[:, 0] + 0.2 * level)
    lines = [f"{int(a)},{b!r},{c!r},{d}" for a, (b, c), d in zip(y, x.tolist(), level, strict=True)]
    return lines, fit(np.column_stack([x, np.eye(5)[level][:, 1:]]), y)


NOTES = {
    "plain": lambda k: "note",
    "line breaks": lambda k: '"1,2,3,4,x\n0,2,3,4,""y""\n"' if k % 3 else "",
    "unpaired quotes": lambda k: '6" nail' if k % 1001 == 0 else '"a\n1,2,3,4,b"' if k % 2 else "",
    "a huge field": lambda k: '"' + "1,2,3,4,x\n" * 700_000 + '"' if k == 70_000 else "",
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("notes", NOTES)
def test_chunks_are_split_at_row_boundaries(write_file, large_sample, notes, threads):
    lines, expected = large_sample
    text = "y,a,b,g,note\n" + "".join(f"{line},{NOTES[notes](k)}\n" for k, line in enumerate(lines))
    result = fit_json(write_file(text), "y ~ a + b + factor(g)", "--threads", threads)
    assert result["n"] == len(lines)
    assert_allclose(get_coefficient_field(result, "estimate"), expected.estimate, rtol=1e-9)
    line = text.count("\n") + 1
    assert_command_fails(
        run_command("fit", write_file(text + "1,2,3\n" * 9), "y ~ a", "--threads", threads),
        f"line {line}:",
    )


def test_late_non_numeric_cell_is_detected_in_file_and_pipe(write_file, large_sample):
    lines, _ = large_sample
    text = "y,a,b,g\n" + "\n".join(lines + ["0,0,0,5+", "1,0,0,5+"] * 2000)
    from_file, from_pipe = (
        fit_json(write_file(text), "y ~ ."),
        fit_json("-", "y ~ .", stdin=text.encode()),
    )
    assert get_coefficient_field(from_file, "name")[-1] == "g[5+]"
    assert from_pipe == from_file
    assert_command_fails(
        run_command("fit", write_file(text + "\n1,0,O.5,1"), "y ~ ."), "line 154002", "'O.5'"
    )
