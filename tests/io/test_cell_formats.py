"""Formatted numbers, dates and labels, and the inference of a column's format."""

import datetime
import json
import unicodedata

import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import assert_command_fails, fit_json, get_coefficient_field, run_command


def remove_column_formats(result):
    """Returns a copy of `result` that accepts new data in any unit."""
    restore, (text, *rest) = result.__reduce__()
    saved = json.loads(text)
    saved["encoding"]["habits"] = []
    return restore(json.dumps(saved), *rest)


IDENTITY_MODEL = remove_column_formats(oddsfit.fit("y ~ 0 + offset(x)", {"y": [0, 1], "x": [0, 0]}))
LARGE_ROW_COUNT = 40_000  # spans several windows of the reader


def count_epoch_days(year, month, day, seconds=0):
    return (datetime.date(year, month, day) - datetime.date(1970, 1, 1)).days + seconds / 86400


def make_csv(cells, separator=",", other_cell="1"):
    rows = (f'{k % 2}{separator}"{cell}"{separator}{other_cell}\n' for k, cell in enumerate(cells))
    return f"y{separator}x{separator}z\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        (["16.826", "1.000"], [16.826, 1]),
        (["1,234", "12,345,678"], [1234, 12345678]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["16.826", "1.234,5", "1,5E+03"], [16826, 1234.5, 1500]),
        (["1\u00a0234,5", "1 000", "2\u202f000\u202f000"], [1234.5, 1000, 2e6]),
        (["1'234.50", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,234.50", "-$5", "$-6", "($7.00)", "$ (8)", "9"], [1234.5, -5, -6, -7, -8, 9]),
        (["1.234,50 €", "\u22123,00\u00a0€"], [1234.5, -3]),
        (["68.1%", "0", "-7 %", "1e1%"], [0.681, 0, -0.07, 0.1]),
        (["12,5%", "3%"], [0.125, 0.03]),
        (
            ["2024-02-29", "1899/12/31", "2000.1.2"],
            [count_epoch_days(2024, 2, 29), count_epoch_days(1899, 12, 31), 10958],
        ),
        (
            ["01/02/2024", "13/02/2024"],
            [count_epoch_days(2024, 2, 1), count_epoch_days(2024, 2, 13)],
        ),
        (
            ["1/2/2024", "2/13/2024 1:30 PM"],
            [count_epoch_days(2024, 1, 2), count_epoch_days(2024, 2, 13, 48600)],
        ),
        (
            ["31 Jan 2024", "31jan2024", "January 31, 2024", "31-JAN-2024"],
            [count_epoch_days(2024, 1, 31)] * 4,
        ),
        (["01JAN1960:12:00:00", "1970-01-01T01:00:00.5+01:00"], [-3652.5, 0.5 / 86400]),
        (["1:30", "06:00", "12:00:00 am"], [1 / 16, 0.25, 0]),
    ],
)
def test_column_format_is_inferred(write_file, cells, expected_values):
    assert (
        IDENTITY_MODEL.predict(write_file(make_csv(cells)), log_odds=True).tolist()
        == expected_values
    )


@pytest.mark.parametrize(
    ("cells", "expected_phrase"),
    [
        (["12.5", "3,5"], "no single decimal mark"),
        (["12%", "15"], "no single decimal mark"),
        (["$5", "€5"], "currency"),
        (["13/01/2024", "01/13/2024"], "no single date format"),
        (["2024-01-31", "45322"], "no single"),
        (["01/02/2024", "03/04/2024"], "--dates dmy"),
        (["31/01/24", "28/02/24"], "--years-from"),
        (["1:10", "1:20"], "ratios"),
        ([*(f"{k},5" for k in range(20)), "4o"], "'4o'"),
        ([*(f"2023-02-{k}" for k in range(10, 30))], "'2023-02-29'"),
    ],
)
def test_inconsistent_or_ambiguous_format_is_rejected(write_file, cells, expected_phrase):
    assert_command_fails(
        run_command("fit", write_file(make_csv(cells * 2)), "y ~ x"),
        "'x'",
        "line ",
        expected_phrase,
    )
    assert run_command("fit", write_file(make_csv(cells * 2)), "y ~ factor(x)").returncode == 0


@pytest.mark.parametrize(
    ("cell", "keywords", "value"),
    [
        ("01/02/2024", {"dates": "mdy"}, count_epoch_days(2024, 1, 2)),
        ("01/02/49", {"dates": "dmy", "years_from": 1950}, count_epoch_days(2049, 2, 1)),
        ("1-Feb-50", {"years_from": 1950}, count_epoch_days(1950, 2, 1)),
        ("1,234", {"decimal": ","}, 1.234),
    ],
)
def test_options_override_the_inference(write_file, cell, keywords, value):
    assert (
        IDENTITY_MODEL.predict(write_file(make_csv([cell])), log_odds=True, **keywords)[0] == value
    )


def test_other_columns_resolve_the_mark_in_a_semicolon_file(write_file):
    for other_cell, value in [("0,5", 16826), ("0.5", 16.826)]:
        assert (
            IDENTITY_MODEL.predict(
                write_file(make_csv(["16.826"], ";", other_cell)), log_odds=True
            )[0]
            == value
        )
    assert_command_fails(
        run_command("fit", write_file(make_csv(["16.826"] * 2, ";")), "y ~ x"),
        "line 2",
        "--decimal",
    )
    assert_command_fails(
        run_command("fit", write_file(make_csv(["1,250"] * 2, "\t", "0,5")), "y ~ x"), "--decimal"
    )


@pytest.mark.parametrize(
    ("early", "late", "separator", "expected_values"),
    [
        (
            "01/02/2024",
            "01/13/2024",
            ",",
            [count_epoch_days(2024, 1, 2), count_epoch_days(2024, 1, 13)],
        ),
        ("1.250", "3,5", ";", [1250, 3.5]),
        ("1.250", "3,5", ",", [1250, 3.5]),
    ],
)
def test_last_rows_resolve_an_ambiguous_format(
    write_file, tmp_path, early, late, separator, expected_values
):
    text = make_csv([early] * LARGE_ROW_COUNT + [late] * 3, separator)
    expected = fit_json(
        write_file(make_csv([expected_values[0]] * LARGE_ROW_COUNT + [expected_values[1]] * 3)),
        "y ~ x",
    )
    actual = fit_json("-", "y ~ x", stdin=text.encode())
    assert_allclose(
        get_coefficient_field(actual, "estimate"), get_coefficient_field(expected, "estimate"), 1e-7
    )
    IDENTITY_MODEL.save(tmp_path / "model.json")
    process = run_command("predict", tmp_path / "model.json", "-", stdin=text.encode())
    if early == "1.250" and separator == ",":  # the early rows have already been written
        assert (process.returncode, "--decimal" in process.stderr) == (1, True)
    else:
        lines = process.stdout.split()
        assert [float(lines[k].split(",")[1]) for k in (1, -1)] == expected_values


def test_inferred_format_is_reported_in_one_line(write_file):
    text = "Title;;\ny;x;z\n1;1,5 %;13.01.2024\n0;2 %;14.01.2024\n"
    assert run_command("fit", write_file(text), "y ~ x + z").stderr == (
        "oddsfit: read as: semicolons between fields; column names on line 2; decimal commas; "
        "percentages with a decimal comma in x; dates with the day first in z\n"
    )
    assert run_command("fit", write_file("y,x\n1,1.5\n0,2\n"), "y ~ x").stderr == ""
    assert oddsfit.fit("y ~ 1", write_file("y|x\n1|1\n0|2\n")).reading == "bars between fields"


def test_sep_and_skip_select_the_header(write_file):
    text = "a:b\nc:d\ny:x\n1:1\n0:2\n1:3\n"
    assert fit_json(write_file(text), "y ~ x", "--sep", ":", "--skip", 2)["n"] == 3
    with pytest.raises(ValueError, match="delimited text"):
        oddsfit.fit("y ~ 1", {"y": [0, 1]}, sep=";")


def test_decimal_commas_do_not_split_a_single_column(write_file):
    assert IDENTITY_MODEL.predict(write_file("x\n1,5\n2,25\n"), log_odds=True).tolist() == [
        1.5,
        2.25,
    ]


def test_levels_with_decimal_commas_are_normalized(write_file, tmp_path):
    path, model = write_file(make_csv(["10", "0,5", "2,0"] * 2, ";")), tmp_path / "model.json"
    result = fit_json(path, "y ~ 0 + factor(x)", "-o", model)
    assert get_coefficient_field(result, "name") == ["x[0.5]", "x[2]", "x[10]"]
    assert_allclose(oddsfit.load(model).predict(path), 0.5)


def test_unicode_normalization_forms_are_equivalent(write_file, tmp_path):
    def normalize_csv(form):
        return unicodedata.normalize(form, "oui,région\né,Genève\nà,Genève\né,Zürich\nà,Zürich\n")

    mixed = write_file(normalize_csv("NFD") + normalize_csv("NFC").split("\n", 1)[1])
    formula = unicodedata.normalize("NFD", "oui ~ factor(région, ref='Zürich')")
    result = fit_json(mixed, formula, "-o", tmp_path / "model.json")
    assert (result["event"], get_coefficient_field(result, "name")[1:]) == ("é", ["région[Genève]"])
    assert_allclose(oddsfit.load(tmp_path / "model.json").predict(mixed), 0.5)


def test_lower_merges_labels_in_fit_and_predict(write_file):
    result = oddsfit.fit("y ~ lower(x, ref='B')", write_file(make_csv(["É", "é", "b", "B"])))
    assert result.names[1:] == ["lower(x)[é]"]
    assert_allclose(result.ask("x").predict({"x": ["É", "B"]}), 0.5)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "macintosh"])
def test_encoding_option_converts_the_file(write_file, encoding):
    text = make_csv(["Genève", "Zürich", "Bern"] * LARGE_ROW_COUNT, ";", "5 £")
    path = write_file(text.encode(encoding.replace("macintosh", "mac-roman")))
    assert_command_fails(run_command("fit", path, "y ~ x"), "--encoding")
    assert fit_json(path, "y ~ .", "--encoding", encoding) == fit_json(write_file(text), "y ~ .")


def test_wrong_or_unknown_encoding_is_rejected(write_file):
    path = write_file(b"y,x\n1,a\n0,\x81\n")
    assert_command_fails(
        run_command("fit", path, "y ~ x", "--encoding", "cp1252"), "line 3", "--encoding"
    )
    assert_command_fails(
        run_command("fit", path, "y ~ x", "--encoding", "klingon"), "no encoding", status=2
    )


def test_control_characters_are_not_printed(write_file):
    path = write_file(make_csv(["a\x1b[2J", "b\x9b\x7f\u202e"] * 3).replace("z", "z\x07"))
    for options in ([], ["--json"], ["--odds-ratio", "q\x1b"], ["--\x9b"]):
        process = run_command("fit", path, "y ~ .", *options)
        assert not set(process.stdout + process.stderr) & set("\x1b\x9b\x7f\x07\u202e")
    assert "x[b\x9b\x7f\u202e]" in get_coefficient_field(
        json.loads(run_command("fit", path, "y ~ x", "--json").stdout), "name"
    )
