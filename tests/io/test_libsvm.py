"""LIBSVM files give the same results as the same rows in an array."""

import csv
import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from binding import fit
from conftest import (
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_classes,
    simulate_outcomes,
)


def simulate_sparse_sample(row_count=200):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((row_count, 5)).round(3) * (rng.random((row_count, 5)) < 0.5)
    return x, simulate_outcomes(rng, x[:, 0] - x[:, 4])


def format_libsvm_lines(x, labels, index_base=1, index_step=1):
    return [
        " ".join(
            [str(label), *[f"{j + index_base}:{v}" for j, v in enumerate(row) if v][::index_step]]
        )
        for row, label in zip(x.tolist(), labels, strict=True)
    ]


VARIANTS = {
    "plain": lambda lines: "\n".join(lines) + "\n",
    "old Mac": "\r".join,
    "no last line break": "\n".join,
    "Windows": lambda lines: "\ufeff" + "\r\n".join(lines) + "\r\n\r\n",
    "spaces": lambda lines: "".join(f" {line.replace(' ', chr(9) + ' ')}  \n\n" for line in lines),
    "comments": lambda lines: "# a: b\n" + "".join(f"{line} # at 12:30\n" for line in lines),
    "queries": lambda lines: "".join(
        (line + " ").replace(" ", " qid:7 ", 1) + "\n" for line in lines
    ),
}


@pytest.mark.parametrize("row_count", [200, 90_000])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_same_fit(variant, row_count, write_file):
    x, y = simulate_sparse_sample(row_count)
    lines = format_libsvm_lines(
        x, np.where(y, "+1", "-1"), index_step=-1 if variant == "spaces" else 1
    )
    result, expected = fit_json(write_file(VARIANTS[variant](lines)), "--threads", 3), fit(x, y)
    assert (result["n"], result["event"], result["other"]) == (row_count, "1", "-1")
    assert get_coefficient_field(result, "name") == ["(Intercept)", "x1", "x2", "x3", "x4", "x5"]
    assert_allclose(get_coefficient_field(result, "estimate"), expected.estimate, rtol=1e-8)
    assert_allclose(get_coefficient_field(result, "std_error"), expected.std_error, rtol=1e-6)


def predict_from_stdin(model, text):
    process = run_command("predict", model, "-", stdin=text.encode())
    assert process.returncode == 0, process.stderr
    return list(csv.DictReader(io.StringIO(process.stdout)))


@pytest.mark.parametrize("index_base", [0, 1])
def test_saved_model_predicts_libsvm_data(index_base, tmp_path):
    x, y = simulate_sparse_sample(60_000)
    model, text = tmp_path / "model.json", "\n".join(format_libsvm_lines(x, y, index_base))
    result = fit_json("-", "--event", "0", "-o", model, stdin=text.encode())
    beta = np.array(get_coefficient_field(result, "estimate"))
    assert get_coefficient_field(result, "name")[1] == f"x{index_base}"
    assert beta[1] < 0
    probabilities = [float(row["probability"]) for row in predict_from_stdin(model, text)]
    assert_allclose(probabilities, expit(beta[0] + x @ beta[1:]), rtol=1e-12)
    (row,) = predict_from_stdin(model, f"{index_base}:2 999:5")
    assert float(row["log_odds"]) == pytest.approx(beta[0] + 2 * beta[1])
    if index_base:
        assert_command_fails(
            run_command("predict", model, "-", stdin=b"1 1:1\n1 0:2\n"), "line 2", "index 0"
        )
    assert_command_fails(run_command("predict", model, "-", stdin=b"x1,x2\n1,2\n"), "LIBSVM")


def test_multinomial_fit_with_large_indices(write_file, tmp_path):
    x, _ = simulate_sparse_sample()
    y = simulate_classes(np.random.default_rng(1), x[:, :3])
    text, model = (
        "\n".join(format_libsvm_lines(x, np.array([-2, 9, 10])[y], 19_996)),
        tmp_path / "model.json",
    )
    assert_command_fails(run_command("fit", write_file(text)), "(-2, 9, 10)", "--multinomial")
    result = fit_json(write_file(text), "--multinomial", "--lambda", 0.01, "-o", model)
    beta = np.reshape(get_coefficient_field(result, "estimate"), (3, -1))[:, [0, *range(-5, 0)]]
    assert result["coefficients"][-1]["name"] == "10/x20000"
    assert_allclose(beta.ravel(), fit(x, y, n_labels=3, lambda_=0.01).estimate, atol=2e-3)
    actual = [
        [float(row[f"probability[{k}]"]) for k in (-2, 9, 10)]
        for row in predict_from_stdin(model, text)
    ]
    assert_allclose(actual, softmax(beta[:, 0] + x @ beta[:, 1:].T, 1), rtol=1e-12)
    table = run_command("fit", write_file(text), "--multinomial", "--lambda", 1).stdout
    assert "Of 60,003 coefficients, 59,985 are exactly 0" in table
    assert table.count("/x") == 15


@pytest.mark.parametrize(
    ("line", "expected_phrase"),
    [
        ("1 2:x", "'2:x' is not index:value"),
        ("1 2:1,5", "'2:1,5'"),
        ("1 2:nan", "'2:nan'"),
        ("1 2:1e999", "'2:1e999'"),
        ("1 -2:1", "'-2:1'"),
        ("1 2:", "'2:'"),
        ("1 3", "'3'"),
        ("yes 1:1", "'yes' is not a label"),
        ("1,2 1:1", "'1,2' is not a label"),
        ("2:1 3:1", "'2:1' is not a label"),
        ("1 2:1 1:1 2:3", "an index twice"),
        ("1 99999999999999999999:1", "above the limit"),
        ("1 \x1b[0m:1", "'?[0m:1'"),
    ],
)
def test_invalid_line_is_located(line, expected_phrase, write_file):
    assert_command_fails(
        run_command("fit", write_file(f"1 1:1\n\n0 1:2\n{line}\n")), "line 4", expected_phrase
    )


def test_invalid_files_and_options_are_rejected(write_file):
    assert_command_fails(run_command("fit", write_file("y,x\n1,2\n")), "needs a formula", status=2)
    assert_command_fails(run_command("fit", write_file("")), "no rows")
    assert_command_fails(
        run_command("fit", write_file("1 3:nan\n")), "line 1: '3:nan' is not index:value"
    )
    assert_command_fails(
        run_command("fit", write_file(gzip.compress(b"1 1:1\n"))), "only one label"
    )
    assert_command_fails(
        run_command("fit", write_file("1 1:1\n" * 99), "--memory", "1K"), "held in memory"
    )
    assert_command_fails(run_command("fit", write_file("1 1:1\n1.0 1:2\n")), "only one label")
    assert_command_fails(
        run_command("fit", write_file("1 1:1\n0 1:2\n"), "--event", "2"), "--event 0 or 1"
    )
    assert_command_fails(
        run_command("fit", write_file("1 1:1\n0 1:2\n"), "--weights", "w"), "--weights", status=2
    )


def test_index_base_must_match_the_model(write_file, tmp_path):
    model_path = tmp_path / "model.json"
    fit_json(write_file("1 0:1 2:1\n0 1:1\n1 1:2\n0 0:3 2:2\n"), "--lambda", 0.1, "-o", model_path)
    for command in "predict", "evaluate":
        process = run_command(command, model_path, "-", stdin=b"1 1:1\n0 2:1 3:1\n")
        assert_command_fails(process, "count indices from 1", "0:0")
    assert len(predict_from_stdin(model_path, "1 0:0 1:1\n0 2:1 3:1\n")) == 2
    process = run_command("predict", model_path, "-", stdin=b"1 1:1\n")
    assert process.returncode == 0
    assert "indices from 0" in process.stderr


def test_isolated_large_index_needs_a_memory_budget(write_file):
    process = run_command("fit", write_file("1 1:1\n0 50000000:2\n"), "--lambda", 0.1)
    assert_command_fails(process, "index 50000000", "only 2 entries", "--memory")
