"""Prediction from saved models: the CSV output, passthrough columns and contributions."""

import csv
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import (
    PENGUINS,
    ROOT,
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
)

SAVED_MODEL_DIRECTORY = ROOT / "tests" / "models"


@pytest.fixture
def model_path(tmp_path):
    fit_json(
        PENGUINS,
        "sex ~ species + factor(year) + scale(log(body_mass_g))",
        "-o",
        tmp_path / "model.json",
    )
    return tmp_path / "model.json"


def run_predict(*arguments, **options):
    process = run_command("predict", *arguments, **options)
    assert process.returncode == 0, process.stderr
    return list(csv.DictReader(io.StringIO(process.stdout))), process.stderr


def test_output_has_a_line_for_each_input_row(model_path, write_file):
    new_data = "body_mass_g,year,species\n3750,2007.0,Adelie\nNA,2007,Adelie\n3750,2007,Emperor\n"
    new_data += "3750,N/A,Gentoo\n5900,1999,Gentoo\n5900,2009,Gentoo"
    rows, message = run_predict(model_path, write_file(new_data), "--threshold", 0.7)
    assert [row["label"] for row in rows] == ["female", "", "", "", "", "male"]
    assert [bool(row["probability"]) for row in rows] == [True, False, False, False, False, True]
    assert rows[0]["log_odds"] == run_predict(model_path, PENGUINS)[0][0]["log_odds"]
    assert (
        "4 of 6 rows have no prediction: 2 with a missing value, 2 with a level unseen" in message
    )
    assert "line 4 has 'Emperor' in 'species'" in message


def test_rows_from_a_pipe_keep_their_order(model_path):
    header, *lines = PENGUINS.read_text().splitlines(keepends=True)
    rows, _ = run_predict(
        model_path, "-", "--threads", 3, stdin=(header + "".join(lines) * 500).encode()
    )
    assert rows == run_predict(model_path, PENGUINS)[0] * 500


def test_input_without_rows_gives_only_the_header(model_path, write_file):
    assert (
        run_command("predict", model_path, write_file("body_mass_g,year,species\n")).stdout
        == "probability,log_odds\n"
    )


@pytest.mark.parametrize(
    ("text", "expected_phrases"),
    [
        ("year,species\n2007,Adelie\n", ["no column 'body_mass_g'"]),
        ("body_mass_g,year,species\n4 kg,2007,Adelie\n", ["line 2", "'4 kg'"]),
        ("body_mass_g,year,species\n0,2007,Adelie\n", ["line 2", "infinite"]),
    ],
)
def test_predict_rejects_invalid_rows(model_path, write_file, text, expected_phrases):
    assert_command_fails(run_command("predict", model_path, write_file(text)), *expected_phrases)


def test_missing_value_tokens_of_the_fit_apply(write_file, tmp_path):
    data = write_file({"y": [0, 1, 0, 1, 1], "x": [1, 2, 3, 4, -99]})
    fit_json(data, "y ~ x", "--na=-99", "-o", tmp_path / "model.json")
    assert run_predict(tmp_path / "model.json", data)[0][4]["probability"] == ""


def test_class_names_are_escaped_against_spreadsheet_formulas(write_file, tmp_path):
    data = write_file({"y": ['=1+1,"x"', "@a", "@a", '=1+1,"x"', "@a"], "x": [1, 2, 3, 4, 5]})
    fit_json(data, "y ~ x", "-o", tmp_path / "model.json")
    rows, _ = run_predict(tmp_path / "model.json", data, "--threshold", 0.6)
    assert {row["label"] for row in rows} == {'\'=1+1,"x"', "'@a"}


def test_separated_model_predicts_the_limiting_probabilities(write_file, tmp_path):
    time = 1.7e12 + np.array([0, 100, 300, 300, 300, 300, 300, 301, 900])
    data = write_file(
        {"y": [0, 0, 0, 1, 0, 1, 1, 1, 1], "t": time, "x": [5, 1, 1, 2, 3, 4, 0.5, -9, 2]}
    )
    fit_json(data, "y ~ t + x", "-o", tmp_path / "model.json")
    rows, _ = run_predict(tmp_path / "model.json", data)
    limiting_estimates = get_coefficient_field(
        fit_json(write_file({"y": [0, 1, 0, 1, 1], "x": [1, 2, 3, 4, 0.5]}), "y ~ x"), "estimate"
    )
    assert [row["probability"] for row in rows[:2] + rows[7:]] == ["0", "0", "1", "1"]
    assert_allclose(
        [float(row["log_odds"]) for row in rows[2:7]],
        np.polyval(limiting_estimates[::-1], [1, 2, 3, 4, 0.5]),
        atol=1e-7,
    )


def list_key_paths(node, path=()):
    """Yields the keys that lead to each JSON value. Of a list, it visits only two items."""
    children = (
        node.items()
        if isinstance(node, dict)
        else list(enumerate(node))[:2]
        if isinstance(node, list)
        else []
    )
    for key, child in children:
        yield (*path, key)
        yield from list_key_paths(child, (*path, key))


def test_model_file_with_any_mistyped_value_is_rejected(model_path, write_file):
    for path in list_key_paths(json.loads(model_path.read_text())):
        root = node = json.loads(model_path.read_text())
        for key in path[:-1]:
            node = node[key]
        node[path[-1]] = {"wrong": 1}
        assert_command_fails(
            run_command("predict", write_file(json.dumps(root), "bad.json"), PENGUINS), "bad.json"
        )


def test_truncated_foreign_and_newer_model_files_are_rejected(model_path, write_file):
    text = model_path.read_text()
    assert_command_fails(
        run_command("predict", write_file(text[: len(text) // 2], "cut.json"), PENGUINS),
        "cut.json",
        "damaged at line",
    )
    assert_command_fails(run_command("predict", PENGUINS, model_path), "not an oddsfit model")
    assert_command_fails(
        run_command("predict", write_file(text.replace('"version": 4', '"version": 99')), PENGUINS),
        "upgrade",
    )


@pytest.mark.parametrize(
    "saved", sorted(SAVED_MODEL_DIRECTORY.glob("*.json")), ids=lambda path: path.stem
)
def test_models_of_every_released_format_predict(saved):
    rows, _ = run_predict(saved, PENGUINS)
    expected = np.loadtxt(saved.with_suffix(".txt"))
    assert_allclose(
        [float(row["probability"] or "nan") for row in rows[::20]], expected, rtol=1e-12
    )


def test_saved_libsvm_model_predicts(write_file):
    rows, _ = run_predict(SAVED_MODEL_DIRECTORY / "libsvm" / "2.json", write_file("1 0:2 2:1\n"))
    saved = json.loads((SAVED_MODEL_DIRECTORY / "libsvm" / "2.json").read_text())["result"][
        "coefficients"
    ]
    expected = np.dot([c["estimate"] for c in saved], [1, 2, 0, 1])
    assert float(rows[0]["log_odds"]) == pytest.approx(expected)


def test_passthrough_columns_are_copied_verbatim(write_file, tmp_path):
    ids = ["007", "NA", "1.50", "", 'a,"b"', "two\nlines", "=1+1", "é"]
    oddsfit.fit("sex ~ body_mass_g", PENGUINS).save(tmp_path / "m.json")
    path = write_file(
        {"id": ids, "body_mass_g": ["", *range(4001, 4008)], "label": list("abcdefgh")}
    )
    process = run_command(
        "predict",
        tmp_path / "m.json",
        path,
        "--threshold",
        0.5,
        *["--keep", "label", "--keep", "ID", "--keep", "body_mass_g"],
    )
    header, *rows = csv.reader(io.StringIO(process.stdout))
    assert header == ["label_input", "ID", "body_mass_g", "probability", "log_odds", "label"]
    assert [row[1] for row in rows] == [*ids[:6], "'=1+1", "é"]
    assert [(row[2], bool(row[3])) for row in rows] == [
        ("", False),
        *((str(x), True) for x in range(4001, 4008)),
    ]
    assert_command_fails(run_command("predict", tmp_path / "m.json", path, "--keep", "di"), "'di'")


@pytest.mark.parametrize(
    "formula",
    [
        "sex ~ species * ns(body_mass_g, 2) + year + offset(bill_depth_mm / 9)",
        "species ~ sex + year",
    ],
)
def test_contributions_sum_to_the_log_odds(formula, tmp_path):
    result = oddsfit.fit(formula, PENGUINS, multinomial=formula.startswith("species"))
    contributions, log_odds = (
        result.contributions(PENGUINS),
        result.predict(PENGUINS, log_odds=True),
    )
    class_prefix = "Gentoo/" if result.labels else ""
    assert_allclose(
        sum(x for name, x in contributions.items() if name.startswith(class_prefix)),
        log_odds[:, 2] if class_prefix else log_odds,
        atol=1e-10,
    )
    assert (
        contributions[f"{class_prefix}year"][0]
        == 2007 * result.coefficients[result.names.index(f"{class_prefix}year")]
    )
    result.save(tmp_path / "m.json")
    rows, _ = run_predict(
        tmp_path / "m.json", PENGUINS, "--contributions", *([] if class_prefix else ["--limits"])
    )
    for name, values in contributions.items():
        assert_allclose([float(row[f"log_odds[{name}]"] or "nan") for row in rows], values)


def test_passthrough_retains_the_text_of_model_columns(write_file, tmp_path):
    indices = np.arange(40)
    training = {"y": indices % 3 == 0, "w": indices % 5, "x": indices, "g": ["a", "b"] * 20}
    model_path = tmp_path / "model.json"
    fit_json(write_file(training), "y ~ w + x + g", "-o", model_path)
    path = write_file("w,x,g\n1,0012,a\n2,123456789012345678901,NA\n3,N/A,b\n4,1.50,b\n")
    with_passthrough, without_passthrough = (
        list(csv.DictReader(run_command("predict", model_path, path, *options).stdout.splitlines()))
        for options in (["--keep", "x", "--keep", "g"], [])
    )
    assert [row["x"] for row in with_passthrough] == [
        "0012",
        "123456789012345678901",
        "N/A",
        "1.50",
    ]
    assert [row["g"] for row in with_passthrough] == ["a", "NA", "b", "b"]
    assert [row["probability"] for row in with_passthrough] == [
        row["probability"] for row in without_passthrough
    ]


def test_escaped_keys_stay_distinct(write_file, tmp_path):
    model_path = tmp_path / "model.json"
    fit_json(write_file("y\n0\n1\n"), "y ~ 1", "-o", model_path)
    keys = ["=a", "'=a", "''=a", "'a", "-1", "'-1", "a\x01", "a\x02", "a?"]
    output = run_command("predict", model_path, write_file({"id": keys}), "--keep", "id").stdout
    assert len({row["id"] for row in csv.DictReader(output.splitlines())}) == len(keys)
