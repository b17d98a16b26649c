"""The likelihood-ratio test between two models."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import oddsfit
from conftest import PENGUINS, assert_command_fails, fit_json, run_command

DATA = pd.read_csv(PENGUINS).rename(columns={"body_mass_g": "x", "bill_depth_mm": "z"})


def fit_terms(terms, data=DATA, **options):
    return oddsfit.fit(f"sex ~ {terms}", data, **options)


@pytest.mark.parametrize(
    ("reduced", "full", "df"),
    [
        ("1", "species", 2),
        ("x", "ns(x, 3)", 2),
        ("ns(x, 2)", "ns(x, 4)", 2),
        ("poly(x, 2)", "z + poly(x, 3)", 2),
        ("year", "factor(year)", 1),
        ("scale(x) * z", "z * x + factor(species, ref='Gentoo')", 2),
        ("x + offset(z)", "x + z", 1),
    ],
)
def test_statistic_is_the_deviance_difference(reduced, full, df):
    reduced_result, full_result = fit_terms(reduced), fit_terms(full, DATA.dropna())
    statistic = reduced_result.deviance - full_result.deviance
    assert oddsfit.compare(full_result, reduced_result) == pytest.approx(
        (statistic, df, chi2.sf(statistic, df))
    )


@pytest.mark.parametrize(
    ("reduced", "full"),
    [
        ("z", "x + species"),
        ("log(x)", "poly(x, 2)"),
        ("ns(x, 2)", "ns(x, 3)"),
        ("scale(x):z", "x:z + year"),
        ("x", "x + year + offset(z)"),
    ],
)
def test_compare_rejects_models_that_are_not_nested(reduced, full):
    with pytest.raises(ValueError, match="do not look nested"):
        oddsfit.compare(fit_terms(reduced), fit_terms(full))


def test_assume_nested_accepts_merged_levels():
    merged = fit_terms("large", DATA.assign(large=DATA.species == "Gentoo"))
    assert oddsfit.compare(merged, fit_terms("species"), assume_nested=True).df == 1


def test_compare_rejects_different_rows():
    complete = DATA.dropna().sort_values("sex").reset_index(drop=True)
    incomplete = [complete.assign(x=complete.x.mask(complete.index == row)) for row in (20, 21)]
    pairs = [
        (complete, incomplete[0], "n is 333"),
        (*incomplete, "missing values are in"),
        (complete, complete.assign(x=np.roll(complete.x, 1)), "differ in x"),
        (complete, complete[::-1], "response"),
    ]
    for first, second, expected_message in pairs:
        with pytest.raises(ValueError, match=f"different rows.*{expected_message}"):
            oddsfit.compare(fit_terms("x", first), fit_terms("x + z", second))


@pytest.mark.parametrize(
    "options", [{"firth": True}, {"lambda_": 0.1}, {"cov": "hc0"}, {"event": "female"}]
)
def test_compare_rejects_incomparable_likelihoods(options):
    with pytest.raises(ValueError, match=r"penalty|robust|event="):
        oddsfit.compare(fit_terms("x"), fit_terms("x + z", **options))


def test_numbered_columns_are_matched_by_their_values():
    data = DATA.dropna()

    def fit_arrays(*names):
        estimator = oddsfit.LogisticRegression(C=np.inf, inference=True)
        return estimator.fit(data[list(names)].to_numpy(), data.sex).result_

    expected = oddsfit.compare(fit_terms("z"), fit_terms("x + z"))
    assert oddsfit.compare(fit_arrays("z"), fit_arrays("x", "z")) == pytest.approx(expected)
    with pytest.raises(ValueError, match="do not look nested"):
        oddsfit.compare(fit_arrays("year"), fit_arrays("x", "z"))


def test_compare_command(tmp_path):
    reduced, full = tmp_path / "reduced.json", tmp_path / "full.json"
    deviance = fit_json(PENGUINS, "sex ~ island", "-o", reduced)["deviance"]
    deviance -= fit_json(PENGUINS, "sex ~ island + year", "-o", full)["deviance"]
    assert (
        json.loads(run_command("compare", reduced, full, "--json").stdout)["statistic"] == deviance
    )
    assert_command_fails(run_command("compare", reduced, reduced), "nothing to test")


def test_columns_are_checked_under_any_transform_and_in_offsets():
    changed = DATA.assign(z=-DATA.z)
    for reduced, full in [("z", "ns(z, 3)"), ("offset(z / 9)", "x + offset(z / 9)")]:
        with pytest.raises(ValueError, match="differ in z"):
            oddsfit.compare(fit_terms(reduced, changed), fit_terms(full))
    merged = fit_terms("species", DATA.replace({"species": {"Gentoo": "Chinstrap"}}))
    assert oddsfit.compare(merged, fit_terms("species"), assume_nested=True).df == 1


def test_output_cannot_be_redirected_into_either_model_file(tmp_path):
    paths = [tmp_path / "reduced.json", tmp_path / "full.json"]
    for path, formula in zip(paths, ["sex ~ island", "sex ~ island + year"], strict=True):
        fit_json(PENGUINS, formula, "-o", path)
    for path in paths:
        before = path.read_bytes()
        with path.open("a") as file:
            assert run_command("compare", *paths, stdout=file).returncode != 0
        assert path.read_bytes() == before
