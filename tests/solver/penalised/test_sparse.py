"""A sparse matrix in any format gives the same fit as its dense equivalent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from binding import FitError, fit
from conftest import simulate_outcomes
from reference import PenalisedReference


def split_entries(x, rng):
    """Returns `x` with each entry split into two duplicates, and with unsorted indices."""
    lines = np.repeat(np.arange(len(x.indptr) - 1), np.diff(x.indptr))
    order = np.lexsort((rng.random(2 * x.nnz), np.tile(lines, 2)))
    parts = (np.r_[x.data / 4, x.data * 0.75][order], np.tile(x.indices, 2)[order], 2 * x.indptr)
    return type(x)(parts, x.shape)


def shuffle_entries(x, rng):
    lines = np.repeat(np.arange(len(x.indptr) - 1), np.diff(x.indptr))
    order = np.lexsort((rng.random(x.nnz), lines))
    return type(x)((x.data[order], x.indices[order], x.indptr), x.shape)


def use_int64_indices(x, _):
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


def use_float32(x, _):
    return x.astype(np.float32)


@pytest.mark.parametrize(
    "transform", [lambda x, _: x, split_entries, shuffle_entries, use_int64_indices, use_float32]
)
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    "settings", [{}, {"firth": True}, {"lambda_": 0.002}, {"lambda_": 0.002, "l1_ratio": 0.8}]
)
def test_sparse_equals_dense(settings, form, transform):
    rng = np.random.default_rng(0)
    row_count = 400 if "firth" in settings else 60_000
    x = rng.integers(1, 9, (row_count, 13)) * (rng.random((row_count, 13)) < 0.3) * 1.0
    x[:, 4], x[:, 7], x[:, 12] = rng.integers(2000, 2010, row_count), 0, x[:, 0] - x[:, 1]
    x[::50] *= np.arange(13) == 4
    y = simulate_outcomes(rng, x[:, :4] @ [0.2, -0.2, 0.1, 0])
    matrix = transform(form(x), rng)
    original_arrays = matrix.data.copy(), matrix.indices.copy()
    result, dense = fit(matrix, y, **settings), fit(x, y, **settings)
    assert result.states == dense.states
    for name in ("estimate", "std_error", "ci_low"):
        assert_allclose(result.numbers[name], dense.numbers[name], rtol=1e-6, atol=1e-9)
    assert_allclose((matrix.data, matrix.indices), original_arrays, rtol=0)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("extra_column_count", [0, 40])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"firth": True},
        {"n_labels": 3},
        {"lambda_": 1e-3},
        {"lambda_": 1e-3, "l1_ratio": 1, "n_labels": 3},
        {"lambdas": [1e-2, 1e-3], "l1_ratio": 1, "path": True},
        {"n_lambdas": 12, "lambda_": 1e-3, "l1_ratio": 1, "folds": 3},
    ],
)
def test_dense_columns_with_large_means_stay_accurate(settings, extra_column_count, form):
    rng = np.random.default_rng(0)
    row_count = 400 if "firth" in settings else 20_000
    x = rng.standard_normal((row_count, 3 + extra_column_count)) * (
        rng.random((row_count, 3 + extra_column_count)) < 0.1
    )
    elapsed = rng.random(row_count)
    x[:, 0], x[:, -1] = 1.7e9 + 600 * elapsed, rng.integers(2020, 2023, row_count)
    x[:, 1] = x[:, 0] + rng.exponential(100, row_count)
    y = simulate_outcomes(rng, 4 * elapsed - 2) + (rng.random(row_count) < 0.5) * (
        "n_labels" in settings
    )
    weights = np.arange(row_count) % 7 * 1.0
    x[weights == 0] = 0
    result, dense = (fit(matrix, y, weights=weights, **settings) for matrix in (form(x), x))
    assert result.states == dense.states
    assert np.abs(result.estimate[1:3]).sum() * 600 > 1
    assert result.deviance == pytest.approx(dense.deviance, 1e-8)
    assert_allclose(result.estimate, dense.estimate, rtol=1e-4, atol=1e-8)


def test_separation_and_nan_with_a_dense_column():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    x = np.c_[2020 + rng.random(300), y * (rng.random(300) < 0.1)]
    assert fit(sparse.csr_array(x), y).states == fit(x, y).states
    assert fit(sparse.csr_array(x), y).separated
    x[7, 0] = np.nan
    with pytest.raises(FitError, match=r"x\[7, 0\] is NaN"):
        fit(sparse.csr_array(x), y)


@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 1, "path": True, "n_lambdas": 4}])
def test_parallel_merge_of_wide_sums_matches_serial(settings):
    rng = np.random.default_rng(0)
    x = sparse.random_array((20_000, 30_011), density=1e-3, rng=rng, format="csr")
    y = simulate_outcomes(rng, x @ rng.standard_normal(x.shape[1]))
    serial, parallel = (fit(x, y, lambda_=0.005, threads=threads, **settings) for threads in (1, 7))
    assert parallel.objective == pytest.approx(serial.objective, 1e-6)
    assert_allclose(parallel.estimate, serial.estimate, atol=0.01 * np.abs(serial.estimate).max())


def test_a_million_columns():
    rng = np.random.default_rng(0)
    row_indices, column_indices = np.repeat(np.arange(20_000), 20), rng.integers(0, 10**6, 400_000)
    column_indices[::20] %= 10
    x = sparse.csr_array((np.ones(400_000), (row_indices, column_indices)), (20_000, 10**6))
    y = simulate_outcomes(rng, x[:, :10] @ np.linspace(-2, 2, 10))
    for settings in ({"l1_ratio": 1, "lambda_": 0.008}, {"standardize": False, "lambda_": 1e-4}):
        result = fit(x, y, **settings)
        assert (
            PenalisedReference(x, y, **settings).compute_kkt_violation(
                result.estimate, settings["lambda_"]
            )
            < 1e-4
        )
        assert result.estimate[1] < -0.5
        assert result.estimate[10] > 0.5
    with pytest.raises(FitError, match="limit is 10000 without a penalty"):
        fit(x, y)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_malformed_matrix_error_names_the_entry(form):
    y = [0, 1, 0, 1]
    for field, index, value, message in [
        ("indices", 2, 4, "entry 2 has the index 4"),
        ("indices", 0, -1, "entry 0 has the index -1"),
        ("indptr", 2, 0, "start 2 is 0"),
        ("indptr", 4, 5, "start 4 is 5"),
        ("data", 1, np.nan, r"x\[1, 1\] is NaN"),
    ]:
        x = form(np.eye(4))
        getattr(x, field)[index] = value
        for settings in ({}, {"lambda_": 1, "l1_ratio": 1, "standardize": False}):
            with pytest.raises(FitError, match=message):
                fit(x, y, **settings)
