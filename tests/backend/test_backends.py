"""Complete fits agree between the ways in which a back end holds the rows and columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import oddsfit
from conftest import fit_json, get_coefficient_field
from python.shards import Shards, split_table

ROW_COUNT = 30_000
FORMULA = "y ~ a + b + g"
LINKS = ["probit", "cloglog"]


@pytest.fixture(scope="module")
def link_data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((ROW_COUNT, 2)), columns=["a", "b"])
    data["g"] = rng.choice(list("pqrs"), ROW_COUNT)
    data["site"] = [f"s{k}" for k in rng.integers(300, size=ROW_COUNT)]
    data["y"] = (rng.random(ROW_COUNT) < norm.cdf(data.a / 2 - (data.g == "q") / 3)).astype(int)
    return data


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("options", [{}, {"cov": "hc3"}, {"cluster": "site"}], ids=str)
def test_shards_use_the_link(link_data, tmp_path, link, options):
    expected = oddsfit.fit(FORMULA, link_data, link=link, **options)
    actual = Shards(split_table(link_data), tmp_path).fit(FORMULA, link=link, **options)
    assert_allclose(actual.coefficients, expected.coefficients, atol=1e-9)
    assert_allclose(actual.std_errors, expected.std_errors, rtol=1e-8)
    assert abs(actual.coefficients[1] / oddsfit.fit(FORMULA, link_data).coefficients[1] - 1) > 0.2


@pytest.mark.parametrize("link", LINKS)
def test_spilled_rows_use_the_link(link_data, write_file, link):
    arguments = (
        write_file(link_data.to_csv(index=False)),
        FORMULA,
        "--link",
        link,
        "--cluster",
        "site",
    )
    expected, actual = fit_json(*arguments), fit_json(*arguments, "--memory", "200K")
    for field in ("estimate", "std_error"):
        assert_allclose(
            get_coefficient_field(actual, field), get_coefficient_field(expected, field), rtol=1e-8
        )


def test_column_subset_with_a_large_factor_matches_the_smaller_model(link_data, write_file):
    """A term test refits on a column subset, which retains the factor's diagonal block."""
    path = write_file(link_data.to_csv(index=False))
    full = fit_json(path, "y ~ a + site + g", "--term-tests")
    statistics = {test["name"]: test["statistic"] for test in full["term_tests"]}
    for term, formula in [("a", "y ~ site + g"), ("g", "y ~ a + site"), ("site", "y ~ a + g")]:
        expected = fit_json(path, formula)["deviance"] - full["deviance"]
        assert statistics[term] == pytest.approx(expected, rel=1e-8)
