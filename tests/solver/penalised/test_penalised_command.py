"""Penalties and multinomial models through formulas: names, options, saving and prediction."""

import csv
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax

from binding import fit
from conftest import (
    PENGUINS,
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_classes,
    simulate_outcomes,
)
from reference import PenalisedReference


def read_predictions(model, data):
    process = run_command("predict", model, data)
    assert process.returncode == 0, process.stderr
    return list(csv.DictReader(io.StringIO(process.stdout)))


@pytest.fixture
def factor_data():
    rng = np.random.default_rng(0)
    a, k = rng.standard_normal(400), rng.integers(0, 5, 400)
    dummies = np.eye(5)[k, 1:]
    y = simulate_outcomes(rng, a + k / 2 - 1)
    return {"y": y, "a b": a, "k": k}, np.c_[a, dummies, a[:, None] * dummies]


def test_factors_and_bounds_apply_to_terms_and_coefficients(factor_data, write_file):
    data, x = factor_data
    rules = ["--penalty-factor", "a b=0", "--penalty-factor", "`a b`:factor(k)=3", "--lower", ".=0"]
    rules += ["--upper", "k=1", "--upper", "k[4]=inf", "--lower", "ab:k[2]=-0.01"]
    result = fit_json(
        write_file(data), "y ~ `a b` * factor(k)", "--lambda", 0.002, "--l1-ratio", 0.5, *rules
    )
    inf = np.inf
    expected = fit(
        x,
        data["y"],
        lambda_=0.002,
        l1_ratio=0.5,
        penalty_factors=[0, 1, 1, 1, 1, 3, 3, 3, 3],
        lower=[0, 0, 0, 0, 0, 0, -0.01, 0, 0],
        upper=[inf, 1, 1, 1, inf, inf, inf, inf, inf],
    )
    assert_allclose(get_coefficient_field(result, "estimate"), expected.estimate, atol=1e-10)
    assert result["bounded"]
    assert 1 in expected.estimate
    assert expected.estimate[5] > 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--l1-ratio 1", "--lambda"),
        ("--lambda 1 --l1-ratio 2", "from 0"),
        ("--penalty-factor year=0", "needs a penalty"),
        ("--lambda 1 --penalty-factor year=-1", "'year' is -1"),
        ("--lower year", "age=0"),
        ("--lower yaer=0", "'yaer' is not a term"),
        ("--lower (Intercept)=0", "is not a term"),
        ("--lower year=1 --upper year=0", "no value"),
        ("--lower year=0 --firth", "Firth"),
        ("--cv 1", "at least 2"),
        ("--cv 5 --firth", "Firth"),
        ("--seed 3", "--cv"),
        ("--cv-rule 1se", "--cv"),
        ("--cv 5 --cv-rule best", "min or 1se"),
        ("--n-lambdas 5", "--path"),
        ("--path --lambdas 0.1,0", "positive"),
        ("--path --lambdas 0.1,,2", "0.1,0.01"),
        ("--path --lambdas 0.1 --lambda 2", "either"),
        ("--lambda 1 --l1-ratio 1 --solver gd", "gradient descent"),
        ("--multinomial --event male", "ref="),
        ("--multinomial --firth", "binary"),
    ],
)
def test_invalid_penalty_options_are_usage_errors(options, expected_message):
    assert_command_fails(
        run_command("fit", PENGUINS, "sex ~ year", *options.split()), expected_message, status=2
    )


def test_fold_group_column_is_not_a_covariate(factor_data, write_file):
    data, x = factor_data
    options = ("--cv", 5, "--cv-group", "k", "--lambdas", "0.1,0.01", "--cv-rule", "1se")
    result = fit_json(write_file(data), "y ~ .", *options)
    expected = fit(x[:, :1], data["y"], folds=5, fold_groups=data["k"], lambdas=[0.1, 0.01]).path
    assert get_coefficient_field(result, "name") == ["(Intercept)", "a b"]
    assert_allclose([point["cv_loss"] for point in result["path"]["points"]], expected.cv_loss)
    assert result["path"]["chosen"] == expected.simplest


@pytest.mark.parametrize("penalty", [[], ["--lambda", 0.01, "--l1-ratio", 0.5]])
def test_saved_multinomial_model_predicts_softmax(penalty, factor_data, write_file, tmp_path):
    data, x = factor_data
    y = simulate_classes(np.random.default_rng(1), x[:, :3])
    labels, model = np.array(["=a", "b,c", "d"]), tmp_path / "model.json"
    path = write_file(data | {"y": labels[y]})
    result = fit_json(path, "y ~ `a b` * factor(k)", "--multinomial", "-o", model, *penalty)
    settings = {"lambda_": 0.01, "l1_ratio": 0.5} if penalty else {}
    assert_allclose(
        get_coefficient_field(result, "estimate"),
        fit(x, y, n_labels=3, **settings).estimate,
        atol=1e-9,
    )
    assert result["coefficients"][0]["name"] == ("=a" if penalty else "b,c") + "/(Intercept)"
    assert [entry["n"] for entry in result["labels"]] == np.bincount(y).tolist()
    beta = np.reshape(get_coefficient_field(result, "estimate"), (-1, 10))
    expected = softmax(np.c_[np.zeros((400, 3 - len(beta))), beta[:, 0] + x @ beta[:, 1:].T], 1)
    rows = read_predictions(model, path)
    assert_allclose([[float(row[f"probability[{k}]"]) for k in labels] for row in rows], expected)
    assert [row["label"] for row in rows] == [["'=a", "b,c", "d"][k] for k in expected.argmax(1)]
    assert_allclose([float(row["probability"]) for row in rows], expected.max(1))
    assert_command_fails(
        run_command("predict", model, path, "--threshold", 0.5), "most probable", status=2
    )


def test_separated_class_has_probability_zero(write_file, tmp_path):
    table = write_file({"g": list("uuuvv"), "y": list("abcab"), "n": [1, 2, 5, 1, 3]})
    model = tmp_path / "model.json"
    result = fit_json(table, "y ~ g", "--multinomial", "--weights", "n", "-o", model)
    assert (result["status"], result["n_predicted"]) == ("separated", 4)
    assert get_coefficient_field(result, "state") == [
        "finite",
        "finite",
        "finite",
        "minus_infinity",
    ]
    rows = read_predictions(model, write_file("g\nu\nv\nw\n", "new.csv"))
    actual = [[float(row[f"probability[{k}]"] or "nan") for k in "abc"] for row in rows]
    assert_allclose(actual, [[1 / 8, 2 / 8, 5 / 8], [1 / 4, 3 / 4, 0], [np.nan] * 3], rtol=1e-9)


def test_multinomial_response_validation(write_file):
    rows = {"y": ["b", "a", "c", "A"] * 3, "x": range(12)}
    assert_command_fails(
        run_command("fit", write_file(rows), "y ~ x", "--multinomial"), "letter case"
    )
    result = fit_json(write_file(rows), 'factor(y, ref="c") ~ x', "--multinomial")
    assert [entry["label"] for entry in result["labels"]] == ["c", "A", "a", "b"]
    assert_command_fails(run_command("fit", PENGUINS, "species ~ year"), "--multinomial")
    assert_command_fails(
        run_command("fit", write_file({"y": range(1001)}), "y ~ 1", "--multinomial"), "1001", "1000"
    )
    assert_command_fails(
        run_command("fit", write_file(rows), "cbind(x, x) ~ 1", "--multinomial"),
        "--weights",
        status=2,
    )


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_factor_of_a_hundred_thousand_levels_with_an_interaction(l1_ratio, write_file, tmp_path):
    rng = np.random.default_rng(0)
    level, a = np.arange(300_000) % 100_000, rng.standard_normal(300_000).round(2)
    y, model = simulate_outcomes(rng, a + level % 3 - 1), tmp_path / "model.json"
    path = write_file({"y": y, "level": level, "a": a})
    options = ("--lambda", 0.002 if l1_ratio else 0.3, "--l1-ratio", l1_ratio, "-o", model)
    table = run_command("fit", path, "y ~ a * factor(level)", *options).stdout
    saved = json.loads(model.read_text())["result"]
    beta = np.array(saved["estimates"], float)
    dummies = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), level)))[:, 1:]
    x = sparse.hstack([a[:, None], dummies, dummies * a[:, None]], "csr")
    assert (
        PenalisedReference(x, y, l1_ratio=l1_ratio).compute_kkt_violation(beta, saved["lambda"])
        < 1e-4
    )
    assert "200,000 coefficients" in table
    assert np.count_nonzero(beta) > 100
    actual = [float(row["probability"]) for row in read_predictions(model, path)]
    assert_allclose(actual, expit(beta[0] + x @ beta[1:]), rtol=1e-12)
    assert_command_fails(run_command("fit", path, "y ~ factor(level)"), "100000 levels", "--lambda")
