"""Numeric columns of 0s and 1s are treated as exposures, not as continuous measurements."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import oddsfit
import reference
from conftest import fit_json, simulate_classes, simulate_outcomes


@pytest.fixture
def cohort_data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"smoker": rng.integers(2, size=3000), "age": rng.normal(size=3000)})
    data["visits"] = np.where(data.index == 2999, 2, rng.integers(2, size=3000))
    data["w"] = rng.integers(1, 4, size=3000)
    data["y"] = simulate_outcomes(rng, 3 * data.smoker + data.age - 2).astype(int)
    data["stage"] = simulate_classes(rng, np.outer(data.smoker, [0, 1, 2]))
    return data


@pytest.mark.parametrize(
    "terms", ["smoker * age", "scale(smoker) * age", "I(2 * smoker) + age + age:smoker"]
)
def test_margin_and_risk_difference_are_the_change_from_0_to_1(cohort_data, terms):
    def build_design(smoker):
        return reference.add_intercept(
            np.c_[smoker + 0 * cohort_data.age, cohort_data.age, smoker * cohort_data.age]
        )

    beta, _ = reference.fit_newton(
        build_design(cohort_data.smoker), cohort_data.y.to_numpy(), cohort_data.w.to_numpy()
    )
    changes = expit(build_design(1) @ beta) - expit(build_design(0) @ beta)
    result = oddsfit.fit(f"y ~ {terms}", cohort_data, weights="w", margins=True, risks="smoker")
    for estimate in result.margins[0], result.risk_differences[0]:
        assert estimate["estimate"] == pytest.approx(np.average(changes, weights=cohort_data.w))


@pytest.mark.parametrize("response", ["y", "stage"])
def test_formula_and_libsvm_margins_equal_those_of_a_factor(cohort_data, write_file, response):
    options = ["--margins"] + ["--multinomial"] * (response == "stage")
    lines = [
        f"{getattr(row, response)}{' 1:1' * row.smoker} 2:{row.age} 3:{row.visits}\n"
        for row in cohort_data.itertuples()
    ]
    path = write_file(dict(cohort_data))
    expected, *others = (
        [(margin["estimate"], margin["std_error"]) for margin in result["margins"]]
        for result in (
            fit_json(path, f"{response} ~ factor(smoker) + age + visits", *options),
            fit_json(path, f"{response} ~ smoker + age + visits", *options),
            fit_json(write_file("".join(lines), "data.libsvm"), *options),
        )
    )
    for actual in others:
        assert_allclose(actual, expected, rtol=1e-7)


def test_column_with_one_other_value_keeps_its_derivative(cohort_data):
    design = reference.add_intercept(cohort_data.visits)
    beta, _ = reference.fit_newton(design, cohort_data.y.to_numpy())
    expected = beta[1] * np.mean(expit(design @ beta) * expit(-design @ beta))
    actual = oddsfit.fit("y ~ visits", cohort_data, margins=True).margins[0]["estimate"]
    assert actual == pytest.approx(expected, rel=1e-9)


def test_paper_table_counts_the_observations_with_the_value_1(cohort_data, tmp_path):
    result = oddsfit.fit("y ~ smoker + visits", cohort_data, weights="w")
    result.save(tmp_path / "model.json")
    estimator = oddsfit.LogisticRegression(C=np.inf, inference=True)
    estimator.fit(cohort_data[["smoker", "visits"]].to_numpy(), cohort_data.y, cohort_data.w)
    expected = [
        [rows.w @ rows.y, rows.w.sum()]
        for rows in (cohort_data[cohort_data.smoker == 1], cohort_data)
    ]
    for model in result, oddsfit.load(tmp_path / "model.json"), estimator.result_:
        rows = csv.DictReader(model.paper_table("csv").splitlines())
        actual = [[int(row[key].replace(",", "")) for key in ("Events", "N")] for row in rows]
        assert actual == expected
