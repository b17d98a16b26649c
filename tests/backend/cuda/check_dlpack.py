"""CuPy's arrays and PyTorch's tensors give the CPU's fit. scripts/test-gpu runs this on a GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cupy
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import oddsfit

RNG = np.random.default_rng(0)
X = RNG.standard_normal((100_000, 20)).astype(np.float32).astype(float)
Y = RNG.random(len(X)) < 1 / (1 + np.exp(-X[:, 0]))
WEIGHTS = RNG.integers(3, size=len(X)).astype(float)


@pytest.fixture(params=[cupy.asarray, partial(torch.asarray, device="cuda")], ids=["cupy", "torch"])
def upload(request):
    return request.param


def fit_estimator(x, y, device="cuda", **arrays):
    return oddsfit.LogisticRegression(C=np.inf, inference=True, device=device).fit(x, y, **arrays)


def assert_same_fit(actual, expected):
    assert_array_equal(actual.classes_, expected.classes_)
    assert actual.classes_.dtype == expected.classes_.dtype
    difference = actual.result_.coefficients - expected.result_.coefficients
    assert np.abs(difference / expected.result_.std_errors).max() < 1e-6
    assert_allclose(actual.result_.std_errors, expected.result_.std_errors, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_layout_gives_the_cpu_fit(upload, dtype):
    x, expected = X.astype(dtype), fit_estimator(X, Y, "cpu")
    for matrix in (upload(x), upload(x.T.copy()).T, upload(x.repeat(2, 0))[1::2]):
        assert_same_fit(fit_estimator(matrix, upload(Y)), expected)
    assert_same_fit(fit_estimator(upload(x.repeat(2, 1))[:, ::2], Y), expected)


@pytest.mark.parametrize(
    "y", [Y.astype(float), 4 * Y.astype(np.int32) - 1, Y.astype(np.uint8), Y + (X[:, 1] > 1) * 2]
)
def test_labels_and_weights_may_be_in_gpu_memory(upload, y):
    actual = fit_estimator(upload(X), upload(y), sample_weight=upload(WEIGHTS))
    assert_same_fit(actual, fit_estimator(X, y, "cpu", sample_weight=WEIGHTS))


@pytest.mark.parametrize(
    ("y", "message"),
    [(Y + 0.5, "Unknown label type"), (np.where(Y, 1, np.nan), "NaN"), (Y * 0, "only one class")],
)
def test_invalid_labels_are_rejected(upload, y, message):
    with pytest.raises(ValueError, match=message):
        fit_estimator(upload(X), upload(y))


def test_cross_validation_gives_the_cpu_path(upload):
    fit_path = partial(oddsfit.path, lambdas=[1e-2, 1e-3], cv=3)
    actual, expected = fit_path(upload(X), upload(Y * 1.0), device="cuda"), fit_path(X, Y * 1.0)
    assert_allclose(actual.coef, expected.coef, atol=1e-5)
    assert_allclose(actual.cv_loss, expected.cv_loss, rtol=1e-5)


def test_concurrent_fits_are_identical(upload):
    x = upload(X)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: fit_estimator(x, Y), range(12)))
    for model in models:
        assert_array_equal(model.coef_, models[0].coef_)


def test_fit_waits_for_the_producers_stream():
    source, product = torch.asarray(X, device="cuda"), torch.rand(8192, 8192, device="cuda")
    x = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(20):
            product = product @ product / len(product)
        x.copy_(source)
        assert_same_fit(fit_estimator(x, Y), fit_estimator(X, Y, "cpu"))
