"""Contrasts, marginal effects, risks and term tests, against predictions on counterfactual data
and against equivalent fits."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import oddsfit
from conftest import (
    PENGUINS,
    ROOT,
    assert_command_fails,
    fit_json,
    run_command,
    simulate_classes,
    simulate_outcomes,
)


def simulate_data(row_count=700, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.uniform(1, 3, row_count) for name in "abc"})
    data["g"], data["h"] = rng.choice(list("pqrs"), row_count), rng.choice(["no", "yes"], row_count)
    data["k"], data["w"] = rng.integers(1, 4, row_count), rng.integers(1, 4, row_count)
    data["y"] = simulate_outcomes(rng, data.a - data.b + (data.g == "q") / 2)
    data["m"] = simulate_classes(rng, np.c_[data.a, data.b, data.c])
    return data


def index_estimates_with_errors(entries):
    return {entry["name"]: (entry["estimate"], entry["std_error"]) for entry in entries}


def apply_delta_method(result, function, tmp_path):
    """Returns a row (estimate, standard error) for each value of function(model). The gradient is
    by central differences, for which each coefficient is perturbed in the model file."""
    path = tmp_path / "perturbed.json"
    result.save(path)
    saved, gradient = json.loads(path.read_text()), []
    for coefficient in saved["result"]["coefficients"]:
        step, perturbed_values = 1e-4 * coefficient["std_error"], []
        for perturbation in (step, -2 * step):
            coefficient["estimate"] += perturbation
            path.write_text(json.dumps(saved))
            perturbed_values.append(function(oddsfit.load(path)))
        coefficient["estimate"] += step
        gradient.append((perturbed_values[0] - perturbed_values[1]) / (2 * step))
    gradient = np.array(gradient)
    variance = np.einsum("ik,ij,jk->k", gradient, result.covariance, gradient)
    return np.c_[function(result), np.sqrt(variance)]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + b + g + h",
        "y ~ 0 + g + h * a + offset(log(a) / 2) + I(b / a - 2^b)",
        "y ~ ns(a, 3) * g + poly(log(b), 3):h + sqrt(a):exp(-b) + abs(b - 2.001)",
        "y ~ h:poly(a, 2):ns(b, 2) + scale(a * b) + g + log1p(a) + log2(b)",
        "m ~ a + g + h * poly(b, 2)",
    ],
)
def test_marginal_effects_and_risks_match_counterfactual_predictions(formula, tmp_path):
    data = simulate_data()
    multinomial = formula[0] == "m"
    result = oddsfit.fit(
        formula, data, weights="w", multinomial=multinomial, cov="hc0", margins=True,
        risks=["h at a = 1.5", "b per 0.5"],
    )  # fmt: skip

    def compute_effects(model):
        def average_prediction(**changes):
            actual = model.predict(data.assign(**changes)).reshape(len(data), -1)
            return np.average(actual, 0, data.w)

        def average_derivative(name):
            return (
                average_prediction(**{name: data[name] + 1e-5})
                - average_prediction(**{name: data[name] - 1e-5})
            ) / 2e-5

        values = [
            average_derivative("a"),
            average_derivative("b"),
            average_prediction(g="s") - average_prediction(g="p"),
            average_prediction(h="yes") - average_prediction(h="no"),
        ]
        values += [
            average_prediction(h="no", a=1.5),
            average_prediction(b=data.b + 0.5) / average_prediction(),
        ]
        return np.array(values)[:, -1]

    actual = index_estimates_with_errors(result.margins + result.risks + result.risk_ratios)
    names = ["a", "b", "g[s]", "h[yes]", "h=no at a=1.5", "b per 0.5"]
    expected = apply_delta_method(result, compute_effects, tmp_path)
    assert_allclose([actual["2/" * multinomial + name] for name in names], expected, 2e-5)


def test_scenarios_in_several_batches():
    data = simulate_data(6000).assign(g=np.arange(6000) % 70)
    result = oddsfit.fit("y ~ factor(g) + a + h", data, margins=True, risks="g")
    means = np.array([result.predict(data.assign(g=level)).mean() for level in range(70)])
    assert_allclose([margin["estimate"] for margin in result.margins[:69]], means[1:] - means[0])
    by_risks = list(index_estimates_with_errors(result.risk_differences).values())
    assert_allclose(by_risks, list(index_estimates_with_errors(result.margins).values())[:69], 1e-9)


def test_frequency_weights_equal_repeated_rows():
    data = simulate_data(200)
    options = {
        "margins": True,
        "risks": "g",
        "crude": True,
        "diagnostics": True,
        "term_tests": True,
    }
    formula = "y ~ ns(a, 4) + poly(b, 2) + g"
    weighted = oddsfit.fit(formula, data, weights="w", **options)
    expanded = oddsfit.fit(formula, data.loc[data.index.repeat(data.w)], **options)
    for key in ("margins", "risks", "risk_ratios", "crude"):
        pair = [
            list(index_estimates_with_errors(getattr(result, key)).values())
            for result in (weighted, expanded)
        ]
        assert_allclose(*pair, 1e-8)
    assert_allclose(weighted.coefficients, expanded.coefficients, 1e-8)
    assert weighted.paper_table("csv") == expanded.paper_table("csv")
    assert_allclose(
        weighted.residuals()["cooks"].repeat(data.w), expanded.residuals()["cooks"], 1e-8
    )
    assert_allclose(*(r.diagnostics["hosmer_lemeshow"]["statistic"] for r in (weighted, expanded)))


def test_computed_factor_changes_with_its_column_and_has_a_marginal_effect():
    data = simulate_data()
    options = {"odds_ratio": ["a from 1.5 to 2.5", "I(a>2) at h=yes"], "risks": "a per 0.3"}
    result = oddsfit.fit("y ~ a + I(a > 2) * h + factor(k) + k:b", data, margins=True, **options)
    rows = data.iloc[[0, 0]].assign(a=[1.5, 2.5], h="yes")
    assert result.contrasts[1]["name"] == "a 2.5 vs 1.5 at h=yes"
    assert_allclose(result.contrasts[1]["estimate"], np.diff(result.predict(rows, log_odds=True)))
    assert_allclose(
        result.contrasts[2]["estimate"], result.contrasts[1]["estimate"] - result.coefficients[1]
    )
    assert_allclose(result.risks[1]["estimate"], result.predict(data.assign(a=data.a + 0.3)).mean())
    margins = index_estimates_with_errors(result.margins)
    assert list(margins) == ["a", "I(a > 2)[True]", "h[yes]", "k[2]", "k[3]", "b"]
    change = result.predict(data.assign(k=3)) - result.predict(data.assign(k=1))
    assert_allclose(margins["k[3]"][0], change.mean())


def test_ill_conditioned_raw_cubic_matches_orthogonal_polynomial(tmp_path):
    data = simulate_data().assign(year=lambda d: 2000 + 5 * d.a)
    actual = []
    for formula in ("y ~ year + I(year^2) + I(year^3)", "y ~ poly(year, 3)"):
        oddsfit.fit(formula, data, cov="hc3").save(tmp_path / "model.json")
        model = oddsfit.load(tmp_path / "model.json")
        (contrast,) = index_estimates_with_errors(
            model.ask("year from 2006 to 2012").contrasts
        ).values()
        actual.append([*contrast, *model.predict({"year": [2010]}, limits=True)[0]])
    assert_allclose(*actual, 1e-6)


def test_empty_cell_has_no_odds_ratio_and_no_confidence_interval():
    data = simulate_data().query("not (g == 'r' and h == 'no')")
    result = oddsfit.fit("y ~ g * h + a + I(2 * c) + c + b", data, odds_ratio="h", margins=True)
    assert [c["state"] for c in result.contrasts] == ["finite", "finite", "aliased", "finite"]
    assert [m["name"] for m in result.margins if m["state"] != "finite"] == ["g[r]", "h[yes]"]
    limits = result.predict(data.iloc[[0, 0]].assign(g="r", h=["no", "yes"]), limits=True)
    assert np.isnan(limits).tolist() == [[False, True, True], [False] * 3]
    assert "not estimable" in str(result)


def test_completely_aliased_term_does_not_affect_other_marginal_effects():
    data = simulate_data().assign(twice=lambda d: 2 * d.a)
    margins = oddsfit.fit("y ~ a + twice", data, margins=True).margins
    assert margins[0] == pytest.approx(oddsfit.fit("y ~ a", data, margins=True).margins[0])
    assert margins[1]["state"] == "aliased"


def test_finite_sum_of_infinite_coefficients_has_an_estimate():
    data = simulate_data()
    data.loc[(data.g == "p") & (data.h == "yes"), "y"] = 1
    with warnings.catch_warnings(action="ignore"):
        result = oddsfit.fit("y ~ g * h", data, odds_ratio="h")
    assert result.contrasts[0]["state"] == "undetermined"
    submodel = oddsfit.fit("y ~ h", data[data.g == "q"])
    expected = (submodel.coefficients[1], submodel.std_errors[1])
    assert_allclose(index_estimates_with_errors(result.contrasts)["h yes vs no at g=q"], expected)


@pytest.mark.parametrize("options", [{"ci": "profile"}, {"firth": True}])
def test_profiled_contrast_equals_profiled_coefficient(options):
    data = simulate_data(80)
    result = oddsfit.fit("y ~ g + a", data, combination="g[r] - g[q]", **options)
    coefficient = oddsfit.fit("y ~ factor(g, ref='q') + a", data, **options).to_dict()[
        "coefficients"
    ][2]
    for key in ("estimate", "p_value", "ci_low", "ci_high"):
        assert_allclose(result.contrasts[0][key], coefficient[key], 1e-6)
    with pytest.raises(ValueError, match="need the data"):
        result.ask("g")


def test_firth_term_tests_use_the_penalty_of_the_full_design():
    data = simulate_data(60)
    result = oddsfit.fit("y ~ g * a + poly(b, 3)", data, firth=True, term_tests=True)
    dummies = pd.get_dummies(data.g).to_numpy(float)[:, 1:]
    x = np.c_[
        np.ones(60),
        dummies,
        data.a,
        np.vander(data.b - 2, 4, True)[:, 1:],
        dummies * data[["a"]].values,
    ]

    def minimize_deviance(*zeros):
        def compute_penalised_loss(theta):
            eta = np.delete(x, zeros, 1) @ theta
            information = x.T * (expit(eta) * expit(-eta)) @ x
            return (np.logaddexp(0, eta) - data.y * eta).sum() - np.linalg.slogdet(information)[
                1
            ] / 2

        return (
            2
            * minimize(
                compute_penalised_loss, np.zeros(11 - len(zeros)), jac="3-point", tol=1e-9
            ).fun
        )

    full, additive = minimize_deviance(), minimize_deviance(8, 9, 10)
    expected = [
        minimize_deviance(1, 2, 3, 8, 9, 10) - additive,
        minimize_deviance(4, 8, 9, 10) - additive,
    ]
    expected += [minimize_deviance(5, 6, 7) - full, additive - full, minimize_deviance(6, 7) - full]
    tests = result.term_tests + result.nonlinearity_tests
    assert_allclose([test["statistic"] for test in tests], expected, 1e-5)


@pytest.mark.parametrize("response", ["y", "m"])
def test_nonlinearity_test_covers_all_terms_of_a_spline(response):
    data, options = simulate_data(), {"multinomial": response == "m"}
    spline_fit = oddsfit.fit(f"{response} ~ g * ns(a, 3) + b", data, term_tests=True, **options)
    expected = oddsfit.compare(spline_fit, oddsfit.fit(f"{response} ~ g * a + b", data, **options))
    (test,) = spline_fit.nonlinearity_tests
    assert_allclose([test[key] for key in expected._fields], expected, 1e-7)


def test_crude_estimates_equal_single_column_fits_on_the_same_rows():
    data = simulate_data()
    data.loc[:50, "b"] = np.nan
    options = {"cluster": "k", "sampling_weights": "w", "level": 0.9}
    result = oddsfit.fit("y ~ a + I(a^2) + b + g * h + offset(c)", data, crude=True, **options)
    crude = {entry["name"]: entry for entry in result.crude}
    for terms, name in [("a + I(a^2)", "a"), ("g", "g[r]"), ("g * h", "g[s]:h[yes]")]:
        submodel = oddsfit.fit(f"y ~ {terms} + offset(c)", data.dropna(), **options)
        expected = submodel.to_dict()["coefficients"][submodel.names.index(name)]
        assert crude[name] == pytest.approx(expected)


def test_names_and_levels_need_no_quotes():
    levels = {"p": "a, b", "q": "a", "r": "1 to 5", "s": "at"}
    data = simulate_data().rename(columns={"a": "dose per kg"}).replace({"g": levels})
    options = ["G from a to a, b, 'at'", "dose per kg per 2", "`dose per kg`"]
    result = oddsfit.fit(
        "y ~ g + `dose per kg`", data, odds_ratio=options, combination="-2*g[a, b]+g[a]"
    )
    _, a, a_b, at, dose = result.coefficients
    expected = [a_b - a, at - a, 2 * dose, dose, a - 2 * a_b]
    assert_allclose([contrast["estimate"] for contrast in result.contrasts], expected)


def test_estimator_result_gives_contrasts_and_intervals():
    data = simulate_data()
    x = data[["a", "b"]].to_numpy()
    result = oddsfit.LogisticRegression(C=np.inf, inference=True).fit(x, data.y).result_
    by_formula = oddsfit.fit("y ~ a + b", data)
    assert_allclose(result.ask("x2 per 3").contrasts[0]["z"], by_formula.table()["z"][2])
    assert_allclose(result.predict(x, limits=True), by_formula.predict(data, limits=True))


def test_marginal_effects_of_a_libsvm_file(write_file):
    data = simulate_data(100)
    lines = "".join(f"{r.y:.0f} 1:{r.a!r} 2:{r.b!r}\n" for r in data.itertuples())
    actual = index_estimates_with_errors(
        fit_json(write_file(lines, "rows.txt"), "--margins")["margins"]
    )
    expected = index_estimates_with_errors(oddsfit.fit("y ~ a + b", data, margins=True).margins)
    assert_allclose([actual["x1"], actual["x2"]], [expected["a"], expected["b"]])


def test_format_1_model_gives_contrasts_from_its_covariance():
    old_model = oddsfit.load(ROOT / "tests" / "models" / "1-terms.json")
    (contrast,) = old_model.ask(
        combination=f"{old_model.names[1]} - {old_model.names[2]}"
    ).contrasts
    v = old_model.covariance
    assert_allclose(contrast["std_error"] ** 2, v[1, 1] + v[2, 2] - 2 * v[1, 2])
    with pytest.raises(ValueError, match="earlier release"):
        oddsfit.compare(old_model, old_model)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--odds-ratio", "mass"], "'body_mass_g'"),
        (["--odds-ratio", "species"], "depends on 'bill_depth_mm'"),
        (["--odds-ratio", "body_mass_g per 10"], "give two values"),
        (["--odds-ratio", "body_mass_g from 0 to 10"], "infinite or undefined"),
        (["--odds-ratio", "body_mass_g from 3000 to 4,000"], "without grouping"),
        (["--odds-ratio", "body_mass_g from 3000 to 4000,5"], "decimal point"),
        (["--odds-ratio", "species from Adelie to Emperor"], "'Gentoo'"),
        (["--odds-ratio", "species per 2"], "'race from 2 to 3'"),
        (["--odds-ratio", "bill_depth_mm at species at species"], "already"),
        (["--risks", "body_mass_g"], "from 0 to 1"),
        (["--risks", "body_mass_g per -5000"], "infinite or undefined"),
        (["--combination", "species"], "as the table shows it"),
        (["--margins", "--lambda", "1"], "penalty or bounds"),
        (["--crude", "--cv", "3"], "penalty or bounds"),
        (["--diagnostics", "--lower", ".=0"], "penalty or bounds"),
        (["--diagnostics", "--multinomial"], "multinomial"),
        (["--diagnostics", "--sampling-weights", "year"], "--sampling-weights"),
        (["--table", "table.docx"], ".tex"),
        (["--table", PENGUINS], "data file"),
        (["--table", "t.csv", "--residuals", "t.csv"], "another option"),
    ],
)
def test_invalid_effect_options_are_rejected(options, expected_message):
    formula = "sex ~ species * bill_depth_mm + log(body_mass_g)"
    assert_command_fails(
        run_command("fit", PENGUINS, formula, *options), expected_message, status=2
    )


@pytest.mark.parametrize(
    ("term", "expected_message", "status"),
    [
        ("ns(year, 3)", "4 different values", 1),
        ("ns(I(year > 2008) * body_mass_g, 2)", "most rows have the value 0", 1),
        ("poly(year, 2, raw=TRUE)", "I(age^2)", 2),
        ("ns(year, 1.5)", "ns(age, 3)", 2),
        ("log(ns(year, 2))", "outside any other", 2),
        ("poly(species, 2)", "must hold numbers", 1),
    ],
)
def test_invalid_spline_and_polynomial_terms_are_rejected(term, expected_message, status):
    assert_command_fails(
        run_command("fit", PENGUINS, f"sex ~ {term}"), expected_message, status=status
    )


@pytest.mark.parametrize("options", [{"firth": True}, {"cov": "hc0"}])
def test_term_loses_the_degrees_of_freedom_that_aliased_columns_span(options):
    data = simulate_data(200)
    data["part"] = np.where(data.g == "p", "p", data.h)  # shares one contrast with g
    data["half"] = data.g.isin(["p", "q"])
    tests = [
        oddsfit.fit(f"y ~ {terms}", data, term_tests=True, **options).term_tests
        for terms in ("part + g", "factor(g, ref='s') + part", "half + g")
    ]
    assert (tests[0][0]["df"], tests[2][0]["df"], tests[2][0]["p_value"]) == (1, 0, None)
    for first, second in zip(tests[0], tests[1][::-1], strict=True):
        assert_allclose(
            [first["df"], first["statistic"]], [second["df"], second["statistic"]], 1e-6
        )


def test_weights_that_sum_to_one_do_not_change_knots_or_leverages():
    data = simulate_data().assign(w=1 / 700)
    plain, weighted = (
        oddsfit.fit("y ~ ns(a, 4)", data, diagnostics=True, weights=w, cov="model")
        for w in (None, "w")
    )
    assert_allclose(weighted.coefficients, plain.coefficients, 1e-7)
    assert_allclose(weighted.residuals()["leverage"], plain.residuals()["leverage"], 1e-7)


def test_effects_of_offsets_and_aliased_variables():
    data = simulate_data().assign(half=lambda d: d.g.isin(["p", "q"]))
    options = {"risks": "half", "odds_ratio": ["b", "k from 1.0 to 2", "a from 1970-01-02 to 3"]}
    result = oddsfit.fit("y ~ g + half + a + factor(k) + offset(b)", data, **options)
    assert [risk["state"] for risk in result.risks] == ["aliased"] * 2
    assert (result.contrasts[0]["estimate"], result.contrasts[0]["p_value"]) == (1, None)
    assert [c["name"] for c in result.contrasts[1:]] == ["k 2 vs 1", "a 3 vs 1"]


def test_cluster_ids_with_two_spellings_of_a_number_are_rejected(write_file):
    data = write_file({"y": [0, 1] * 6, "id": ["1.1", "1.2", "1.10"] * 4})
    assert_command_fails(
        run_command("fit", data, "y ~ 1", "--cluster", "id"), "'1.1' and '1.10'", "line 4"
    )
