"""Compares each formula with its design matrix under R's coding rules, and checks parse errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import reference
from conftest import (
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_outcomes,
)

rng = np.random.default_rng(0)
ROW_COUNT = 600
a, b, w = (
    rng.uniform(1, 3, ROW_COUNT),
    rng.standard_normal(ROW_COUNT),
    rng.integers(0, 4, ROW_COUNT),
)
g, h, k = (
    rng.choice(["p", "q", "r", "s"], ROW_COUNT),
    rng.choice(["u", "v"], ROW_COUNT),
    rng.choice([2, 10, 30], ROW_COUNT),
)
y = simulate_outcomes(rng, a - 2 + 0.5 * b).astype(int)
DATA = {"y": y, "a": a, "b": b, "g": g, "h": h, "k": k, "a b": a * b, "w": w}
COLUMN_VALUES = {
    "(Intercept)": np.ones(ROW_COUNT),
    **{name: DATA[name] for name in ("a", "b", "k", "a b", "w")},
    **{f"{name}[{level}]": DATA[name] == level for name in "ghk" for level in set(DATA[name])},
    "log(a)": np.log(a),
    "sqrt(abs(b))": np.sqrt(np.abs(b)),
    "I(-a^2 + 2^-b/3 * (a - b - 1))": -(a**2) + 2**-b / 3 * (a - b - 1),
    "scale(log1p(a))": (np.log1p(a) - np.log1p(a).mean()) / np.log1p(a).std(ddof=1),
    "I(a >= 2)[False]": a < 2,
    "I(a >= 2)[True]": a >= 2,
    "b > 0[True]": b > 0,
    "I((a < 2) * (b != 0))": a < 2,
    "exp(`a b`/9)": np.exp(a * b / 9),
}

EXPECTED_COLUMNS = {
    "1": "",
    "a*h": "a, h[v], a:h[v]",
    "h:a + g": "g[q], g[r], g[s], h[u]:a, h[v]:a",
    "g*h": "g[q], g[r], g[s], h[v], g[q]:h[v], g[r]:h[v], g[s]:h[v]",
    "h/factor(k)": "h[v], h[u]:k[10], h[v]:k[10], h[u]:k[30], h[v]:k[30]",
    "a + a:g": "a, a:g[q], a:g[r], a:g[s]",
    "0 + a + g + h": "a, g[p], g[q], g[r], g[s], h[v]",
    "h:g - 1": "h[u]:g[p], h[v]:g[p], h[u]:g[q], h[v]:g[q], "
    "h[u]:g[r], h[v]:g[r], h[u]:g[s], h[v]:g[s]",
    "-1 + a:b + b + a": "b, a, a:b",
    "(a + b + h)^2 - a:b": "a, b, h[v], a:h[v], b:h[v]",
    "(a + b + k)^9": "a, b, k, a:b, a:k, b:k, a:b:k",
    "a*b*h - a:b:h - h": "a, b, a:b, a:h[v], b:h[v]",
    "a + a + a^2 + a:a": "a",
    "C(k, ref=30) + factor(g, ref='r')": "k[2], k[10], g[p], g[q], g[s]",
    "a:factor(k) + k": "k, a:k[2], a:k[10], a:k[30]",
    ". - G - w": "a, b, h[v], k, a b",
    "log(a) + sqrt(abs(b)) + scale(log1p(a))": "log(a), sqrt(abs(b)), scale(log1p(a))",
    "I(-a**2+2^-b/3*(a-b-1)) + exp(`a b`/9)": "I(-a^2 + 2^-b/3 * (a - b - 1)), exp(`a b`/9)",
    "I(a>=2) + factor(b > 0)": "I(a >= 2)[True], b > 0[True]",
    "I(a>=2):b + I((a<2)*(b!=0))": "I((a < 2) * (b != 0)), I(a >= 2)[False]:b, I(a >= 2)[True]:b",
}


def build_design(names):
    return np.column_stack(
        [np.prod([COLUMN_VALUES[part] for part in name.split(":")], axis=0) for name in names]
    ).astype(float)


@pytest.mark.parametrize("formula", EXPECTED_COLUMNS)
def test_formula_gives_expected_columns_and_predictions(write_file, tmp_path, formula):
    names = [name for name in EXPECTED_COLUMNS[formula].split(", ") if name]
    if not any(token in formula for token in ("0 +", "g - 1", "-1 +")):
        names.insert(0, "(Intercept)")
    result = fit_json(write_file(DATA), f"y ~ {formula}", "-o", tmp_path / "model.json")
    assert get_coefficient_field(result, "name") == names
    estimate, std_errors = reference.fit_newton(build_design(names), y)
    assert_allclose(get_coefficient_field(result, "estimate"), estimate, rtol=1e-8)
    assert_allclose(get_coefficient_field(result, "std_error"), std_errors, rtol=1e-8)
    process = run_command(
        "predict",
        tmp_path / "model.json",
        write_file({name: values[:50] for name, values in DATA.items()}),
    )
    assert_allclose(
        [float(line.split(",")[1]) for line in process.stdout.splitlines()[1:]],
        build_design(names)[:50] @ estimate,
        atol=1e-8,
    )


def test_offsets_are_summed_and_included_in_null_model(write_file):
    result = fit_json(write_file(DATA), "y ~ a + offset(b/2) + offset(log(a))")
    offset, design = b / 2 + np.log(a), build_design(["(Intercept)", "a"])
    assert_allclose(
        get_coefficient_field(result, "estimate"),
        reference.fit_newton(design, y, offset=offset)[0],
        rtol=1e-9,
    )
    null_estimate = reference.fit_newton(design[:, :1], y, offset=offset)[0]
    assert result["null_deviance"] == pytest.approx(
        -2 * reference.compute_log_likelihood(design[:, :1], y, null_estimate, offset=offset)
    )
    offset_only = fit_json(write_file(DATA), "y ~ 0 + offset(b)")
    assert offset_only["log_likelihood"] == pytest.approx(
        reference.compute_log_likelihood(b[:, None], y, [1])
    )


def test_frequency_weights_equal_repeated_rows_for_scale_and_levels(write_file):
    data = DATA | {"g": np.where(w == 0, "never", g), "a": np.where(w == 0, np.inf, a)}
    weighted = fit_json(write_file(data), "y ~ scale(a) + g", "--weights", "w")
    repeated = fit_json(
        write_file({name: values.repeat(w) for name, values in data.items()}), "y ~ scale(a) + g"
    )
    assert (weighted["n"], weighted["n_dropped"]) == (w.sum(), 0)
    assert_allclose(
        get_coefficient_field(weighted, "std_error"),
        get_coefficient_field(repeated, "std_error"),
        rtol=1e-10,
    )
    assert weighted["bic"] == pytest.approx(repeated["bic"], rel=1e-12)


@pytest.mark.parametrize("trials", [12, 10**10])
def test_grouped_counts_give_binomial_likelihood(write_file, trials):
    successes = np.array([0, 3, 5, 11])
    data = write_file({"s": [*successes, 0], "n": [trials] * 4 + [0], "x": range(5)})
    result = fit_json(data, "cbind(s, n - s) ~ x")
    probabilities = reference.expit(
        np.polyval(get_coefficient_field(result, "estimate")[::-1], range(4))
    )
    log_likelihood = np.log(binom.pmf(successes, trials, probabilities)).sum()
    saturated = np.log(binom.pmf(successes, trials, successes / trials)).sum()
    assert result["n"] == 4
    assert_allclose(
        [result["log_likelihood"], result["deviance"]],
        [log_likelihood, 2 * (saturated - log_likelihood)],
        rtol=1e-9,
    )


def test_firth_on_factors_equals_firth_on_dummy_columns(write_file):
    coded = fit_json(write_file(DATA), "y ~ g*h + a + a:g", "--firth")
    names = get_coefficient_field(coded, "name")[1:]
    dense = fit_json(
        write_file({"y": y} | dict(zip(names, build_design(names).T, strict=True))),
        "y ~ .",
        "--firth",
    )
    for key in ("estimate", "ci_low", "p_value"):
        assert_allclose(
            get_coefficient_field(coded, key), get_coefficient_field(dense, key), rtol=1e-6
        )


@pytest.mark.parametrize(
    ("formula", "expected_message"),
    [
        ("y", "'~'"),
        ("~ a", "needs a response"),
        ("y ~", "end of the formula"),
        ("y ~ a + + ", "end of the formula"),
        ("y ~ a b", "character 7"),
        ("y ~ (a + b", "expected ')'"),
        ("y ~ a)", "closes nothing"),
        ("y ~ `a", "never closed"),
        ("y ~ sin(a)", "no such function"),
        ("y ~ log(a, 2)", "no further argument"),
        ("y ~ 2 * a", "I(2 * x)"),
        ("y ~ a^0.5", "whole number"),
        ("y ~ a > 2", "inside I()"),
        ("y ~ 2nd", "backticks"),
        ("y ~ log(factor(a))", "factor()"),
        ("y ~ a:offset(b)", "offset()"),
        ("y ~ a + y", "is the response"),
        ("y ~ " + "(" * 100 + "a" + ")" * 100, "64 deep"),
        ("y ~ I(" + "a+" * 600 + "a)", "500 operations"),
        ("y ~ (" + "+".join(f"I(a^{k})" for k in range(100)) + ")^9", "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_formula_is_a_usage_error(write_file, formula, expected_message):
    assert_command_fails(run_command("fit", write_file(DATA), formula), expected_message, status=2)


def test_long_sum_does_not_overflow_the_stack(write_file):
    assert get_coefficient_field(
        fit_json(write_file(DATA), "y ~ " + "a+b+" * 20_000 + "a"), "name"
    ) == [
        "(Intercept)",
        "a",
        "b",
    ]


def test_date_literal_is_days_since_1970(write_file):
    days = np.arange(200) * 100 - 3000
    path = write_file({"y": y[:200], "day": days.astype("M8[D]").astype(str), "n": days})
    for date, number in [("2000-03-01", 11017), ("'1969-12-01'", -31)]:
        by_date, by_days = (
            fit_json(path, f"y ~ I({condition})")
            for condition in (f"day > {date}", f"n > {number}")
        )
        assert by_date["deviance"] == by_days["deviance"] < by_days["null_deviance"]
        assert by_date["coefficients"][1]["name"] == f"I(day > {number})[True]"
    assert_command_fails(
        run_command("fit", path, "y ~ I(day > 2001-02-30)"), "no such date", status=2
    )


@pytest.mark.parametrize(
    ("formula", "expected_hint"),
    [
        ("y ~ I(1.5 < a < 2)", "I((a < x) * (x < b))"),
        ("I(0 <= b <= 1) ~ a", "do not chain"),
        ("y ~ a + (1 | g)", "--cluster"),
        ("y ~ rcs(a, 4)", "ns(x, 3)"),
        ("y ~ np.log(a)", "leave out 'np.'"),
    ],
)
def test_unsupported_syntax_error_suggests_equivalent(write_file, formula, expected_hint):
    assert_command_fails(run_command("fit", write_file(DATA), formula), expected_hint, status=2)


def test_output_has_notes_on_event_powers_and_percentages(write_file):
    path = write_file(
        {"y": np.where(y, "case", "healthy"), "a": a, "rate": [f"{v:.2f}%" for v in a + b]}
    )
    notes = ["add --event 'case'", "write I(a^2)", "an increase of 100 percentage points"]
    ambiguous_output = " ".join(run_command("fit", path, "y ~ a^2 + rate").stdout.split())
    explicit_output = run_command(
        "fit", path, "y ~ (a + I(100 * rate))^2 + I(a^2)", "--event", "case"
    ).stdout
    assert all(note in ambiguous_output for note in notes)
    assert not any(word in explicit_output for word in ("Event:", "Powers:", "Percentages:"))


def test_scaled_response_ignores_sampling_weights(write_file):
    path = write_file({"a": a, "b": b, "w": np.exp(3 * b) / 1e6})
    result = fit_json(path, "I(scale(b) > 0) ~ a", "--sampling-weights", "w")
    assert result["events"] == (b > b.mean()).sum()


@pytest.mark.parametrize(
    ("build_formula", "limit", "expected_message"),
    [
        (lambda depth: "y ~ " + "(a + " * depth + "a" + ")" * depth, 64, "64 deep"),
        (lambda depth: "y ~ " + "abs(1 + 1 * -" * depth + "a" + ")" * depth, 64, "64 deep"),
        (lambda count: "y ~ abs(a" + " * 1" * count + ")", 500, "500 operations"),
        (lambda count: "y ~ I(a" + "^1" * count + ")", 500, "500 operations"),
    ],
)
def test_documented_limits_are_exact(build_formula, limit, expected_message, write_file):
    path = write_file({"y": [0, 1, 0, 1, 1], "a": [2, 3, 5, 7, 4]})
    assert len(fit_json(path, build_formula(limit))["coefficients"]) == 2
    assert_command_fails(
        run_command("fit", path, build_formula(limit + 1)), expected_message, status=2
    )
