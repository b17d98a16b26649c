"""Robust and clustered standard errors against their definitions, on individual rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit, softmax

from binding import FitError, fit
from conftest import (
    PENGUINS,
    assert_command_fails,
    fit_json,
    get_coefficient_field,
    run_command,
    simulate_classes,
    simulate_outcomes,
)
from reference import add_intercept

KINDS = {"hc0": 2, "hc1": 3, "hc3": 4, "robust": 5}


def compute_sandwich_errors(z, y, beta, kind="hc0", clusters=None, weights=1.0, trials=1):
    """Each row is an independent unit. A multinomial `beta` has a row for each class after 0."""
    n, weights = len(y), np.broadcast_to(weights, len(y))
    coefficient_rows = np.reshape(beta, (-1, z.shape[1]))
    p = softmax(np.c_[np.zeros(n), z @ coefficient_rows.T], 1)[:, 1:]
    observed = (
        y[:, None]
        if len(coefficient_rows) == 1
        else y[:, None] == np.arange(1, len(coefficient_rows) + 1)
    )
    scaled_rows = (p[:, :, None] * z[:, None]).reshape(n, -1)
    sizes = (weights * trials)[:, None]
    bread = np.linalg.inv(
        block_diag(*[z.T @ (sizes * q[:, None] * z) for q in p.T])
        - scaled_rows.T @ (sizes * scaled_rows)
    )
    residuals = weights[:, None] * (observed - np.reshape(trials, (-1, 1)) * p)
    if kind == "hc3":
        residuals /= 1 - sizes * p * (1 - p) * (z @ bread * z).sum(1, keepdims=True)
    scores = (residuals[:, :, None] * z[:, None]).reshape(n, -1)
    if clusters is not None:
        codes = np.unique(clusters, return_inverse=True)[1]
        scores = sparse.csr_array((np.ones(n), (codes, np.arange(n)))) @ scores
        kind, n = "robust", len(scores)
    correction = {"hc1": n / (n - coefficient_rows.size), "robust": n / (n - 1)}.get(kind, 1)
    return np.sqrt(correction * ((scores @ bread) ** 2).sum(0))


def generate_data(row_count, class_count=0, column_count=9):
    rng = np.random.default_rng(row_count)
    x = rng.standard_normal((row_count, column_count)) * (
        rng.random((row_count, column_count)) < 0.6
    )
    x[:, 2] = 40 + rng.random(row_count)
    clusters = rng.integers(0, row_count // 5, row_count) * 2
    eta = x[:, :2] + rng.standard_normal(row_count)[clusters, None]
    y = (
        simulate_classes(rng, np.c_[eta, np.zeros(row_count)])
        if class_count
        else simulate_outcomes(rng, eta[:, 0])
    )
    return x, y, clusters, rng.integers(0, 4, row_count)


@pytest.mark.parametrize("to_matrix", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("weighting", ["none", "frequency", "sampling"])
@pytest.mark.parametrize(
    ("row_count", "class_count"), [(300, 0), (300, 3), (30_001, 0), (30_001, 3)]
)
def test_each_estimator_matches_its_definition(row_count, class_count, weighting, to_matrix):
    x, y, clusters, counts = generate_data(row_count, class_count)
    weight_options, units, weights = {}, np.arange(row_count), 1.0
    if weighting == "frequency":
        weight_options, units = {"weights": counts}, np.repeat(units, counts)
    if weighting == "sampling":
        weight_options, units = (
            {"weights": counts * 700.1, "sampling_weights": True},
            units[counts > 0],
        )
        weights = weight_options["weights"][units]
    for kind in [*KINDS, "cluster"]:
        if class_count and kind == "hc3":
            continue
        covariance_options = (
            {"covariance": KINDS[kind]} if kind in KINDS else {"clusters": clusters}
        )
        result = fit(to_matrix(x), y, n_labels=class_count, **weight_options, **covariance_options)
        grouping = None if kind in KINDS else clusters[units]
        expected = compute_sandwich_errors(
            add_intercept(x[units]), y[units], result.estimate, kind, grouping, weights
        )
        assert_allclose(result.std_error, expected, rtol=1e-8)
        assert result.n == len(units)
    assert result.n_clusters == len(set(grouping))


@pytest.mark.parametrize("kind", KINDS)
def test_a_group_of_counts_is_one_unit(kind):
    rng = np.random.default_rng(0)
    x, trials = rng.standard_normal((60, 2)), rng.integers(1, 30, 60)
    events = rng.binomial(trials, expit(x[:, 0] + rng.standard_normal(60)))
    result = fit(x, events, trials - events, covariance=KINDS[kind])
    expected = compute_sandwich_errors(
        add_intercept(x), events, result.estimate, kind, trials=trials
    )
    assert_allclose(result.std_error, expected, rtol=1e-9)


def test_singleton_clusters_match_the_robust_estimator():
    rng = np.random.default_rng(0)
    x = sparse.random_array((180_000, 200), density=0.01, rng=rng, format="csr")
    y = simulate_outcomes(rng, np.zeros(180_000))
    clustered = fit(x, y, clusters=rng.permutation(180_000))
    assert_allclose(
        clustered.std_error, fit(x, y, covariance=KINDS["robust"]).std_error, rtol=1e-10
    )


@pytest.mark.parametrize("kind", [*KINDS, "cluster"])
def test_ill_conditioned_aliased_and_separated_columns(kind):
    """A raw cubic in the year, tiny units, an aliased column, and a level that separates."""
    x, y, clusters, _ = generate_data(500, column_count=3)
    year = 2000.0 + np.arange(500) % 21
    rare = (np.arange(500) < 30) * y
    is_active = rare == 0

    def fit_standard_errors(x, rows):
        covariance_options = (
            {"covariance": KINDS[kind]} if kind in KINDS else {"clusters": clusters[rows]}
        )
        return fit(x[rows], y[rows], **covariance_options).std_error

    expected = fit_standard_errors(np.c_[x[:, :2], (year[:, None] - 2010) ** [1, 2, 3]], is_active)
    edge_cases = np.c_[x[:, 0] * 1e-130, x[:, 1], year[:, None] ** [1, 2, 3], 2 * x[:, 1], rare]
    actual = fit_standard_errors(edge_cases, slice(None))
    assert_allclose(actual[[1, 2, 5]], expected[[1, 2, 5]] * [1e130, 1, 1], rtol=1e-6)
    assert np.isnan(actual[6:]).all()


def test_invalid_clusters_weights_and_leverage_are_rejected():
    x, y, clusters, _ = generate_data(300)
    for settings, message in [
        ({"clusters": np.zeros(300)}, "at least two clusters"),
        ({"clusters": clusters - 2}, r"clusters\[\d+\] is -2"),
        ({"covariance": 3, "weights": np.full(300, 1 / 300)}, "--sampling-weights"),
        ({"covariance": 2, "standard_errors": False}, "need standard_errors"),
        ({"covariance": 6}, "need clusters"),
        ({"sampling_weights": True}, "a weight for each row"),
    ]:
        with pytest.raises(FitError, match=message):
            fit(x, y, **settings)
    with pytest.raises(FitError, match="leverage h is 1"):
        fit(np.eye(5)[:, :1], [1, 2, 3, 1, 2], [3, 1, 2, 2, 2], covariance=4)


@pytest.mark.parametrize("kind", ["hc3", "cluster"])
def test_factors_from_a_file(kind, write_file):
    x, y, clusters, _ = generate_data(3000)
    level = np.arange(3000) % 4
    names = [str(10**18 + cluster) for cluster in clusters]
    path = write_file({"y": y, "a": x[:, 0], "f": np.array(list("pqrs"))[level], "id": names})
    options = ["y ~ a * f", "--cov", kind] if kind in KINDS else ["y ~ .^2", "--cluster", "id"]
    result, dummies = fit_json(path, *options), np.eye(4)[level, 1:]
    z = add_intercept(np.c_[x[:, 0], dummies, dummies * x[:, :1]])
    grouping = None if kind in KINDS else clusters
    expected = compute_sandwich_errors(
        z, y, get_coefficient_field(result, "estimate"), kind, grouping
    )
    assert_allclose(get_coefficient_field(result, "std_error"), expected, rtol=1e-9)
    assert result["cov"] == kind


def test_results_are_invariant_to_the_scale_of_sampling_weights(write_file):
    x, y, _, counts = generate_data(400)
    small, large = (
        fit_json(
            write_file({"y": y, "a": x[:, 0], "w": counts * unit}),
            "y ~ scale(a)",
            "--sampling-weights",
            "w",
        )
        for unit in (1e-9, 1e9)
    )
    for key in ("estimate", "std_error"):
        assert_allclose(
            get_coefficient_field(small, key), get_coefficient_field(large, key), rtol=1e-9
        )
    assert (small["n"], small["events"]) == ((counts > 0).sum(), y[counts > 0].sum())
    assert (small["cov"], small["aic"]) == ("hc0", None)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--cov hc1 --lambda 0.1", "penalty or bounds"),
        ("--cluster island --cv 3", "penalty or bounds"),
        ("--term-tests --lower .=0", "penalty or bounds"),
        ("--cluster island --cov hc3", "own correction"),
        ("--cluster island --ci profile", "--ci profile"),
        ("--sampling-weights year --ci profile", "--ci profile"),
        ("--sampling-weights year --firth", "Firth"),
        ("--sampling-weights year --weights year", "not both"),
        ("--multinomial --cov hc3", "--cov hc1"),
        ("--cov hc2", "hc3 or robust"),
        ("--ci 0.9", "--level"),
    ],
)
def test_conflicting_options_are_rejected(options, expected_message):
    assert_command_fails(
        run_command("fit", PENGUINS, "sex ~ body_mass_g", *options.split()),
        expected_message,
        status=2,
    )


def test_result_names_the_cluster_and_weight_columns_of_a_file():
    result = fit_json(PENGUINS, "sex ~ body_mass_g", "--cluster", "island", "--weights", "year")
    assert (result["cluster"], result["weights"]) == ("island", "year")
