"""The command's usage, its printed output and its error messages."""

import json

import pytest

from conftest import PENGUINS, assert_command_fails, fit_json, run_command

BASIC = "sex ~ species + body_mass_g"


@pytest.mark.parametrize("words", [["--help"], ["fit", "--help"], ["predict", "-h"]])
def test_help_has_examples(words):
    process = run_command(*words)
    assert process.returncode == 0
    assert "Example" in process.stdout


@pytest.mark.parametrize(
    ("words", "expected_message"),
    [
        ([], "Usage"),
        (["fitt"], "'fitt'"),
        (["fit", PENGUINS], "formula"),
        (["fit", PENGUINS, "sex", "~", "year"], "single quotes"),
        (["fit", PENGUINS, BASIC, "--bogus"], "'--bogus'"),
        (["fit", PENGUINS, BASIC, "--level"], "needs a value"),
        (["fit", PENGUINS, BASIC, "--level", "95"], "0.95"),
        (["fit", PENGUINS, BASIC, "--threads", "0"], "--threads"),
        (["fit", PENGUINS, BASIC, "--solver", "sgd"], "auto or gd"),
        (["fit", PENGUINS, BASIC, "--learning-rate", "1"], "--solver gd"),
        (["fit", PENGUINS, BASIC, "--solver", "gd", "--firth"], "--firth"),
        (["fit", PENGUINS, BASIC, "--threshold", "0.5"], "'--threshold'"),
        (["fit", PENGUINS, "cbind(year, year) ~ 1", "--event", "1"], "swap"),
        (["predict", "model.json"], "data file"),
    ],
)
def test_usage_error_has_status_2(words, expected_message):
    assert_command_fails(run_command(*words), expected_message, status=2)


@pytest.mark.parametrize(
    ("words", "expected_messages"),
    [
        (["absent.csv", BASIC], ["absent.csv", "No such file"]),
        ([PENGUINS.parent, BASIC], ["Is a directory"]),
        ([PENGUINS, "sex ~ speceis"], ["'speceis'", "did you mean 'species'"]),
        ([PENGUINS, "sex ~ . - colour"], ["'colour'", "'island'"]),
        ([PENGUINS, "sex ~ log(island)"], ["line 2", "'island'", "Torgersen"]),
        ([PENGUINS, "sex ~ log(year - 2007)"], ["line 2", "log(year - 2007)", "infinite"]),
        ([PENGUINS, "sex ~ sqrt(2008 - year)"], ["line 102", "undefined"]),
        ([PENGUINS, "sex ~ scale(0.1 + 0 * year)"], ["do not vary"]),
        ([PENGUINS, "species ~ year"], ["two classes", "'Gentoo' in 124 from line 154"]),
        ([PENGUINS, "I(year > 0) ~ sex"], ["both outcomes"]),
        ([PENGUINS, BASIC, "--event", "m"], ["'male' or 'female'"]),
        ([PENGUINS, BASIC, "--weights", "island"], ["'island' must hold numbers"]),
        ([PENGUINS, "sex ~ factor(island, ref='Anvers')"], ["'Anvers'", "'Biscoe', 'Dream'"]),
        ([PENGUINS, "cbind(bill_depth_mm, year) ~ 1"], ["line 2", "18.7", "whole numbers"]),
        ([PENGUINS, BASIC, "--max-iterations", "2"], ["did not converge in 2"]),
        (
            [PENGUINS, "sex ~ factor(body_mass_g) * factor(bill_length_mm)"],
            ["limit is 10000", "bill_length_mm"],
        ),
    ],
)
def test_data_error_reports_its_location(words, expected_messages):
    assert_command_fails(run_command("fit", *words), *expected_messages)


def test_unknown_kernel_set_is_rejected():
    assert_command_fails(
        run_command("fit", PENGUINS, BASIC, env={"ODDSFIT_KERNELS": "mmx"}),
        "ODDSFIT_KERNELS",
        status=2,
    )


def test_event_can_be_chosen():
    male, female = fit_json(PENGUINS, BASIC), fit_json(PENGUINS, BASIC, "--event", "Female")
    assert (male["event"], female["event"], female["other"]) == ("male", "female", "male")
    assert female["coefficients"][3]["z"] == pytest.approx(-male["coefficients"][3]["z"], rel=1e-10)


@pytest.mark.parametrize(
    ("labels", "event"),
    [
        (["9", "10"], "10"),
        (["-1", "+1"], "1"),
        (["no", "Yes"], "Yes"),
        (["0.0", "1.0", "1"], "1"),
        (["No", "yes", "YES", "YES"], "YES"),
    ],
)
def test_class_that_sorts_last_is_the_event(write_file, labels, event):
    assert fit_json(write_file({"y": labels * 3}), "y ~ 1")["event"] == event


def test_separation_is_explained():
    process = run_command("fit", PENGUINS, "I(body_mass_g > 5000) ~ species + sex")
    text = " ".join(process.stdout.split())
    assert process.returncode == 0
    for words in [
        "species[Gentoo] +infinity",
        "214 of 333 observations",
        "(Intercept) goes to -infinity",
        "--firth",
        "merge",
    ]:
        assert words in text


def test_notes_report_aliasing_and_few_events(write_file):
    data = write_file({"y": [0, 1, 0, 1, 1, 0], "x": [1, 2, 3, 4, 2, 2], "g": ["a"] * 6})
    text = " ".join(run_command("fit", data, "y ~ x + I(2 * x) + g").stdout.split())
    for words in ["Aliased: I(2 * x)", "g is always a", "Few events", "--firth"]:
        assert words in text
    assert "Few events" not in run_command("fit", PENGUINS, BASIC).stdout


def test_level_that_resembles_a_missing_value_has_a_note(write_file):
    data = write_file({"y": [0, 1] * 4, "g": ["yes", "yes", "no", "no", "NaN", "NaN", "no", "no"]})
    assert "--na 'NaN'" in " ".join(run_command("fit", data, "y ~ g").stdout.split())


def test_control_characters_in_names_are_replaced(write_file):
    data = write_file(
        {
            "y": [0, 1] * 6,
            "g\x1b[2J": ["a", "a", "b\x07\x9b", "b\x07\x9b", "長い名前", "長い名前"] * 2,
        }
    )
    table = run_command("fit", data, "y ~ .").stdout
    assert "g?[2J[b???]" in table
    assert all(
        c.isprintable() or c == "\n" for c in table + run_command("fit", data, "y ~ `\x1b`").stderr
    )
    assert fit_json(data, "y ~ .")["coefficients"][1]["name"] == "g\x1b[2J[b\x07\x9b]"


def test_data_is_never_overwritten(write_file, tmp_path):
    data = write_file(PENGUINS.read_bytes())
    (tmp_path / "link").symlink_to(data)
    assert_command_fails(
        run_command("fit", data, BASIC, "-o", tmp_path / "link"), "data file", status=2
    )
    assert data.read_bytes() == PENGUINS.read_bytes()


def test_saving_is_atomic(write_file, tmp_path):
    model = write_file("old", "model.json")
    model.chmod(0o640)
    assert_command_fails(run_command("fit", PENGUINS, "sex ~ absent", "-o", model))
    assert model.read_text() == "old"
    (tmp_path / "link").symlink_to(model)
    result = fit_json(PENGUINS, BASIC, "-o", tmp_path / "link")
    assert json.loads(model.read_text())["result"] == result
    assert model.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "model.json"]


@pytest.mark.parametrize("path", ["/dev/full", "/absent/model.json"])
def test_result_is_printed_even_if_it_cannot_be_saved(path):
    process = run_command("fit", PENGUINS, BASIC, "-o", path)
    assert process.returncode == 1
    assert "Log-likelihood" in process.stdout
    assert f"cannot save the model to {path}" in process.stderr
