"""A factor with many levels gives a bordered Hessian. The same design as a matrix gives a dense
one, and is the reference for estimates, standard errors, aliasing and separation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import binding
import oddsfit
from conftest import CASE_MULTIPLIER, simulate_outcomes

LEVEL_COUNT = 270
LINKS = ["logit", "probit", "cloglog"]

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")


def simulate_data(seed=0, row_counts=(15, 40), reference_row_count=20):
    """Every site has both outcomes. `size` and `region` are constant within a site."""
    rng = np.random.default_rng(seed)
    counts = np.r_[reference_row_count, rng.integers(*row_counts, LEVEL_COUNT - 1)]
    site = np.repeat(np.arange(LEVEL_COUNT), counts)
    x = rng.standard_normal(len(site))
    y = simulate_outcomes(rng, x / 2 + rng.normal(0, 0.5, LEVEL_COUNT)[site])
    first_rows = np.cumsum(counts) - counts
    x[first_rows + 1], y[first_rows], y[first_rows + 1] = x[first_rows], 0, 1
    size = rng.uniform(1, 9, LEVEL_COUNT)[site]
    columns = {
        "y": y,
        "x": x,
        "site": site,
        "size": size,
        "near_size": size + x * x / 1e4,
        "noisy_size": size * (1 + 1e-11 * rng.standard_normal(len(site))),
        "double_x": 2 * x + 1,
        "region": site % 7,
        "batch": rng.integers(0, 4, len(site)),
    }
    return pd.DataFrame(columns).sample(frac=1, random_state=seed, ignore_index=True)


def build_column(data, name):
    """Returns the design's column for a coefficient name such as `site[3]:x`."""
    column = np.ones(len(data))
    for part in name.split(":") if name != "(Intercept)" else []:
        variable, _, level = part.rstrip("]").partition("[")
        values = data[variable].to_numpy()
        column = column * (values == int(level) if level else values)
    return column


def fit_formula(formula, data, **options):
    factors = dict.fromkeys(["site", "region", "batch"], "category")
    return oddsfit.fit(formula, data.astype(factors), **options)


def assert_equals_dense_fit(formula, data, link="logit", **dense_options):
    actual = fit_formula(formula, data, link=link, **({"cov": "hc1"} if dense_options else {}))
    has_intercept = actual.names[0] == "(Intercept)"
    design = np.column_stack([build_column(data, name) for name in actual.names[has_intercept:]])
    expected = binding.fit(
        sparse.csr_array(design),
        data.y.to_numpy(),
        intercept=has_intercept,
        link=LINKS.index(link),
        **dense_options,
    )
    assert list(actual.states) == expected.states
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-10)
    is_finite = np.array(expected.states) == "finite"
    std_errors = expected.std_error[is_finite]
    assert_allclose(actual.std_errors[is_finite], std_errors, rtol=1e-7)
    differences = (actual.coefficients - expected.estimate)[is_finite]
    assert np.max(np.abs(differences) / std_errors) < 1e-7
    return actual


@pytest.mark.parametrize(
    ("formula", "aliased_count"),
    [
        ("y ~ site", 0),
        ("y ~ 0 + site", 0),
        ("y ~ site + x + batch", 0),
        ("y ~ batch + x + site", 0),
        ("y ~ x + site + batch + x:batch", 0),
        ("y ~ near_size + site + x", 0),
        ("y ~ x + site + double_x", 1),
        ("y ~ x + double_x + site", 1),
        ("y ~ site + size + x", 1),
        ("y ~ size + site + x", 1),
        ("y ~ 0 + size + x + site", 1),
        ("y ~ site + noisy_size + x", 1),
        ("y ~ region + site + x", 6),
        ("y ~ size + near_size + region + site + x + double_x", 8),
        ("y ~ region + x + site + size", 7),
    ],
)
def test_position_and_aliasing(formula, aliased_count):
    result = assert_equals_dense_fit(formula, simulate_data())
    assert list(result.states).count("aliased") == aliased_count


def test_inexact_dependency_on_later_levels():
    assert_equals_dense_fit("y ~ noisy_size + site + x", simulate_data())


@pytest.mark.parametrize("link", LINKS[1:])
def test_other_links(link):
    assert_equals_dense_fit("y ~ x + size + site + batch", simulate_data(), link)


def test_sandwich_covariance():
    assert_equals_dense_fit("y ~ x + size + site", simulate_data(), covariance=3)  # HC1


def test_rare_reference_level():
    """The intercept is then nearly the sum of the levels' columns."""
    data = simulate_data(reference_row_count=2)
    data["weight"] = np.where(data.site == 0, 1, 1000)
    actual = fit_formula("y ~ x + site", data, weights="weight")
    cells = fit_formula("y ~ 0 + x + site", data, weights="weight")
    assert_allclose(actual.coefficients[2:] + actual.coefficients[0], cells.coefficients[2:], 1e-7)
    assert_allclose(actual.std_errors[:2], cells.std_errors[1::-1], rtol=1e-8)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("reference_outcome", [None, 0, 1])
@pytest.mark.parametrize("formula", ["y ~ site + x", "y ~ x + batch + site", "y ~ 0 + x + site"])
def test_levels_with_a_single_class(formula, reference_outcome, link):
    data = simulate_data()
    data.loc[data.site % 9 == 4, "y"] = 0
    data.loc[(data.site % 23 == 5) | (data.site == LEVEL_COUNT - 1), "y"] = 1
    if reference_outcome is not None:
        data.loc[data.site == 0, "y"] = reference_outcome
    result = assert_equals_dense_fit(formula, data, link)

    probabilities = result.predict(data.astype({"site": "category", "batch": "category"}))
    is_single_class = data.groupby("site").y.transform("nunique") == 1
    assert np.array_equal(probabilities[is_single_class], data.y[is_single_class])
    assert np.all(np.abs(probabilities[~is_single_class] - 0.5) < 0.5)


@pytest.mark.parametrize("seed", range(12 * CASE_MULTIPLIER))
def test_single_class_levels_with_other_separating_directions(seed):
    """Two rare columns are nonzero mostly in the single-class levels and in one further level."""
    rng = np.random.default_rng(seed)
    data = simulate_data(seed, row_counts=(2, 6))
    for site in rng.choice(LEVEL_COUNT, 12, replace=False):
        data.loc[data.site == site, "y"] = rng.integers(2)
    is_single_class = data.groupby("site").y.transform("nunique") == 1
    is_nonzero = is_single_class | (data.site == rng.integers(LEVEL_COUNT))
    data["u"] = is_nonzero * rng.integers(-1, 3, len(data)) * 1.0
    data["v"] = is_nonzero * (2 * data.y - 1) * rng.integers(0, 3, len(data))
    formula = ["y ~ u + site + v + x", "y ~ size + site + x + u", "y ~ v + x + site"][seed % 3]
    assert_equals_dense_fit(formula, data)


def test_staged_solver_with_many_numeric_columns():
    """Its Hessians are float32, and are formed from a sample of the rows."""
    data = simulate_data(row_counts=(100, 140))
    noise = np.random.default_rng(1).standard_normal((len(data), 130))
    data = pd.concat([data, pd.DataFrame(noise).add_prefix("z")], axis=1)
    data.loc[data.site == 7, "y"] = 0
    assert_equals_dense_fit("y ~ x + site + " + " + ".join(f"z{j}" for j in range(130)), data)
