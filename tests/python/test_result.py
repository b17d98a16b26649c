"""oddsfit.fit's options and its result."""

import inspect
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oddsfit
from conftest import PENGUINS, fit_json, run_command
from oddsfit._options import OPTION_TYPES, ReaderKeywords

FORMULA = "sex ~ species + scale(body_mass_g) + I(2 * body_mass_g)"


@pytest.fixture(scope="module")
def result():
    return oddsfit.fit(FORMULA, PENGUINS)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"level": 0.9, "event": "female"}, ["--level", 0.9, "--event", "female"]),
        ({"link": "probit"}, ["--link", "probit"]),
        ({"firth": True, "threads": 1}, ["--firth"]),
        (
            {"weights": "year", "na": ["NA", 3750]},
            ["--weights", "year", "--na", "NA", "--na", 3750],
        ),
        ({"lambda_": 0.1, "standardize": False}, ["--lambda", 0.1, "--no-standardize"]),
        ({"solver": "gd", "learning_rate": 2}, ["--solver", "gd", "--learning-rate", 2]),
    ],
)
def test_keywords_match_the_flags(options, words):
    assert oddsfit.fit(FORMULA, PENGUINS, **options).to_dict() == fit_json(
        PENGUINS, FORMULA, *words
    )


def test_result_prints_and_saves_as_the_command_does(result, tmp_path):
    printed = run_command("fit", PENGUINS, FORMULA, "-o", tmp_path / "command.json").stdout
    assert f"{result}\n" == printed
    result.save(tmp_path / "python.json")
    assert (tmp_path / "python.json").read_bytes() == (tmp_path / "command.json").read_bytes()
    for copy in (oddsfit.load(tmp_path / "command.json"), pickle.loads(pickle.dumps(result))):
        assert copy.to_dict() == result.to_dict()
        assert_array_equal(copy.covariance, result.covariance)
        assert_array_equal(copy.predict(PENGUINS), result.predict(PENGUINS))


def test_arrays_match_the_coefficient_table(result):
    rows = pd.DataFrame(result.to_dict()["coefficients"]).set_index("name")
    pd.testing.assert_frame_equal(result.to_pandas(), rows)
    assert result.states == ["finite"] * 4 + ["aliased"]
    assert_array_equal(result.intervals, rows[["ci_low", "ci_high"]])
    assert_array_equal(
        np.c_[result.coefficients, result.p_values, result.odds_ratios],
        rows[["estimate", "p_value", "odds_ratio"]],
    )
    assert_allclose(np.sqrt(np.diag(result.covariance)), result.std_errors)
    assert (result.status, "aic" in dir(result), hasattr(result, "nothing")) == (
        "converged",
        True,
        False,
    )


def test_rows_without_a_prediction(result):
    new = {"species": ["Adelie", None, "Emperor"], "body_mass_g": [4000, 4000, 4000]}
    with pytest.warns(oddsfit.UnseenLevelWarning, match="row 2 has 'Emperor' in 'species'"):
        assert np.isnan(result.predict(new)).tolist() == [False, True, True]
    assert result.predict({"species": [], "body_mass_g": []}).shape == (0,)


def test_html_escapes_names():
    label = "</td><script>alert(1)</script>&amp;"
    page = oddsfit.fit(
        "y ~ `<b>`", {"y": [0, 1] * 4, "<b>": ["!", "!", label, label] * 2}
    )._repr_html_()
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(page)
    assert tags == {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert f"<b>[{label}]" in texts


def test_separation_warns():
    with pytest.warns(oddsfit.SeparationWarning, match="4 of 4 rows.*'x'.*firth=True"):
        result = oddsfit.fit("y ~ x", {"y": [0, 0, 1, 1], "x": [1, 2, 3, 4]})
    assert result.states == ["minus_infinity", "plus_infinity"]
    assert result.predict({"x": [0, 9]}).tolist() == [0, 1]


def test_errors_raise_the_expected_exception_types(tmp_path, capsys):
    for kind, call in [
        (FileNotFoundError, lambda: oddsfit.fit(FORMULA, tmp_path / "absent.csv")),
        (FileNotFoundError, lambda: oddsfit.load(tmp_path / "absent.json")),
        (ValueError, lambda: oddsfit.load(PENGUINS)),
        (ValueError, lambda: oddsfit.fit("sex ~ (", PENGUINS)),
        (ValueError, lambda: oddsfit.fit(FORMULA, PENGUINS, max_iterations=1, trace=True)),
        (TypeError, lambda: oddsfit.fit(FORMULA, np.zeros((3, 3)))),
        (TypeError, lambda: oddsfit.fit(PENGUINS, FORMULA)),
        (OSError, lambda: oddsfit.fit(FORMULA, PENGUINS).save(tmp_path / "absent" / "model.json")),
    ]:
        with pytest.raises(kind):
            call()
    assert "iteration    1" in capsys.readouterr().err


@pytest.mark.parametrize("intercept", ["1", "0"])
@pytest.mark.parametrize("solver", ["auto", "gd"])
def test_standardised_ridge_meets_its_optimality_conditions(intercept, solver):
    rng = np.random.default_rng(0)
    x, g, w = 5 + 10 * rng.standard_normal(200), rng.integers(0, 5, 200), rng.integers(1, 4, 200)
    data = {"y": x > 5, "x": x, "twice": 2 * x, "flat": np.full(200, 0.1), "g": g, "w": w}
    result = oddsfit.fit(
        f"y ~ {intercept} + x + twice + factor(g) + flat",
        data,
        lambda_=0.01,
        weights="w",
        solver=solver,
    )
    design = np.column_stack([x, 2 * x, np.eye(5)[g][:, int(intercept) :]])
    variance = np.diag(np.cov(design.T, fweights=w, ddof=0))
    residual = w * (result.predict(data) - data["y"]) / w.sum()
    slopes = result.coefficients[int(intercept) : -1]
    assert_allclose(design.T @ residual + 0.01 * variance * slopes, 0, atol=1e-9)
    assert (result.status, set(result.states), result.coefficients[-1]) == (
        "converged",
        {"finite"},
        0,
    )
    assert np.isnan(result.std_errors).all()
    assert "do not apply" in " ".join(str(result).split())


def test_error_message_cites_keywords():
    with pytest.raises(ValueError, match=r"use multinomial=True.* na=") as caught:
        oddsfit.fit("species ~ body_mass_g", PENGUINS)
    assert "--" not in str(caught.value)


def test_report_note_cites_keywords():
    result = oddsfit.fit("y ~ x", {"y": [0, 1, 0, 1, 1, 0], "x": [1, 2, 3, 4, 2, 2]})
    assert "firth=True" in str(result)
    assert "--firth" not in str(result)


@pytest.mark.parametrize("name", ["--firth", "\x01firth\x03"])
def test_text_from_the_user_is_not_a_citation(name):
    with pytest.raises(ValueError, match="firth") as caught:
        oddsfit.fit("sex ~ year", PENGUINS, weights=name)
    assert "firth=True" not in str(caught.value)


def test_every_option_of_the_table_is_a_documented_keyword():
    functions = (
        oddsfit.fit,
        oddsfit.Result.predict,
        oddsfit.Result.evaluate,
        oddsfit.Result.export,
    )
    keywords = {name for function in functions for name in inspect.signature(function).parameters}
    internal = {"accept_unconverged", "contributions", "exact", "plots", "spelling"}
    assert OPTION_TYPES.keys() - keywords - ReaderKeywords.__optional_keys__ == internal | {
        "standard_errors"
    }


@pytest.mark.parametrize(
    ("keywords", "expected_type", "expected_message"),
    [
        ({"firth": "yes"}, TypeError, "firth must be True or False, not 'yes'"),
        ({"threads": 1.5}, TypeError, "threads must be an integer, not 1.5"),
        ({"level": "high"}, TypeError, "level must be a number, not 'high'"),
        ({"cluster": [1, 2]}, TypeError, "cluster is the name of a column"),
        ({"odds_ratio": [3]}, TypeError, "odds_ratio must be a string such as 'age per 10'"),
        ({"exact": True}, TypeError, "unexpected keyword argument 'exact'"),
        ({"level": 95}, ValueError, "level must be a confidence level between 0 and 1"),
        ({"link": "log"}, ValueError, "link must be logit, probit or cloglog, not 'log'"),
        ({"link": "probit", "firth": True}, ValueError, "logit link; remove firth=True"),
        ({"learning_rate": 1}, ValueError, "add solver='gd'"),
        ({"cv": 3, "seed": 2**64}, ValueError, "seed must be"),
        ({"memory": "large"}, ValueError, "memory must be a size"),
    ],
    ids=str,
)
def test_invalid_keyword_is_rejected(keywords, expected_type, expected_message):
    with pytest.raises(expected_type, match=expected_message):
        oddsfit.fit("sex ~ year", PENGUINS, **keywords)


def test_iterator_and_numpy_values_are_accepted():
    actual = oddsfit.fit(
        FORMULA, PENGUINS, na=iter(["NA", 3750]), term_tests=np.True_, threads=np.int8(1)
    )
    expected = oddsfit.fit(FORMULA, PENGUINS, na=["NA", "3750"], term_tests=True, threads=1)
    assert actual.to_dict() == expected.to_dict()
