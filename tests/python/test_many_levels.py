"""The bordered solver, for a factor with many levels, agrees with a dense QR factorisation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import oddsfit
from conftest import simulate_outcomes

LEVELS = 330


def simulate_table():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(LEVELS), rng.integers(30, 90, LEVELS))
    x, effects = rng.standard_normal(len(site)), rng.standard_normal(LEVELS) / 3
    size = rng.uniform(1, 9, LEVELS)[site]
    columns = {"x": x, "size": size, "near": size + x * x / 1000, "region": site % 7}
    return pd.DataFrame(columns).assign(
        site=pd.Categorical(site), y=simulate_outcomes(rng, x / 2 + effects[site])
    )


DATA = simulate_table()


def get_design_column(name):
    if name == "(Intercept)":
        return np.ones(len(DATA))
    variable, _, level = name.rstrip("]").partition("[")
    return DATA[variable].to_numpy() == int(level) if level else DATA[variable].to_numpy()


@pytest.mark.parametrize(
    ("formula", "aliased"),
    [
        ("y ~ site + x", []),
        ("y ~ 0 + site + x", []),
        ("y ~ x + near + site", []),
        ("y ~ site + size + x", ["size"]),
        ("y ~ x + size + site", [f"site[{LEVELS - 1}]"]),
        (
            "y ~ factor(region) + site + x",
            [f"site[{k}]" for k in range(LEVELS - 7, LEVELS) if k % 7],
        ),
    ],
)
def test_estimates_errors_and_aliasing(formula, aliased):
    result = oddsfit.fit(formula, DATA)
    is_finite = np.array(result.states) == "finite"
    assert np.array(result.names)[~is_finite].tolist() == aliased
    x = sparse.csr_array(
        np.array([get_design_column(name) for name in result.names], float)[is_finite].T
    )
    mu = expit(x @ result.coefficients[is_finite])
    root = np.linalg.inv(np.linalg.qr(x.toarray() * np.sqrt(mu * (1 - mu))[:, None], mode="r"))
    errors = np.linalg.norm(root, axis=1)
    assert_allclose(result.std_errors[is_finite], errors, rtol=1e-8)
    assert np.abs(root @ (root.T @ (x.T @ (DATA.y - mu))) / errors).max() < 1e-8
    assert_allclose(
        result.covariance[np.ix_(is_finite, is_finite)] / np.outer(errors, errors),
        root @ root.T / np.outer(errors, errors),
        atol=1e-8,
    )
