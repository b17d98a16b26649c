"""device="cuda" without a GPU. tests/backend/cuda tests the back end itself."""

import numpy as np
import pytest

import oddsfit
from conftest import assert_command_fails, run_command
from oddsfit import _core
from oddsfit._arrays import Arrays
from oddsfit._device import borrow_device_matrix

X, Y = np.arange(12.0).reshape(6, 2) ** 2, np.array([0, 1, 0, 1, 1, 0])


class FakeDeviceArray:
    """A host array that reports a GPU device, and records the streams of its DLPack exports."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.streams = array, array.shape, array.dtype, []

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None, **more):
        self.streams.append(stream)
        return self.array.__dlpack__(**more)


def test_build_without_cuda_rejects_device_cuda(write_file):
    x, data = FakeDeviceArray(X), {"y": Y, "x": X[:, 0]}
    for fit in (
        lambda: oddsfit.fit("y ~ x", data, device="cuda"),
        lambda: oddsfit.path(x, FakeDeviceArray(Y), device="cuda"),
        lambda: oddsfit.LogisticRegression(device="cuda").fit(x, FakeDeviceArray(Y)),
    ):
        with pytest.raises(RuntimeError, match=r"has no CUDA.*device="):
            fit()
    assert x.streams == [1, 1]
    assert_command_fails(
        run_command("fit", write_file(data), "y ~ x", "--device", "cuda"), "has no CUDA"
    )
    assert_command_fails(
        run_command("fit", write_file(data), "y ~ x", "--device", "gpu"), "cpu or cuda", status=2
    )
    assert run_command("fit", write_file(data), "y ~ x", "--device", "cpu").returncode == 0


def test_gpu_matrix_is_rejected_by_cpu_fit():
    with pytest.raises(ValueError, match='pass device="cuda"'):
        oddsfit.LogisticRegression().fit(FakeDeviceArray(X), Y)
    with pytest.raises(ValueError, match="float64 or float32, not of int64"):
        oddsfit.path(FakeDeviceArray(X.astype(int)), Y, device="cuda")
    with pytest.raises(ValueError, match="needs X on the host"):
        _core.fit_arrays(
            Arrays(borrow_device_matrix(FakeDeviceArray(X), "cuda"), Y.astype("u1"), ["0", "1"]), {}
        )


def test_outcomes_and_new_rows_are_copied_from_a_gpu():
    model = oddsfit.LogisticRegression().fit(X, FakeDeviceArray(Y), FakeDeviceArray(Y + 1.0))
    expected = oddsfit.LogisticRegression().fit(X, Y, Y + 1.0).predict_proba(X)
    assert np.array_equal(model.predict_proba(FakeDeviceArray(X)), expected)


class MockDeviceVector(np.ndarray):
    """Reports that it is on a GPU, as do the results of its operators, and counts copied bytes."""

    copied_bytes = 0

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array.view(MockDeviceVector)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None, **options):
        MockDeviceVector.copied_bytes += self.nbytes
        return np.asarray(self).__dlpack__(**options)


@pytest.mark.parametrize("y", [Y * 1.0, 3 - 4 * Y])
def test_two_classes_are_encoded_before_they_are_copied(y, monkeypatch):
    monkeypatch.setattr(MockDeviceVector, "copied_bytes", 0)
    actual = oddsfit.LogisticRegression().fit(X, y.view(MockDeviceVector))
    expected = oddsfit.LogisticRegression().fit(X, y)
    np.testing.assert_array_equal(actual.classes_, expected.classes_, strict=True)
    np.testing.assert_array_equal(actual.coef_, expected.coef_)
    assert MockDeviceVector.copied_bytes == len(y) + 2 * y.itemsize


def test_other_labels_on_a_gpu_are_checked_on_the_host():
    model = oddsfit.LogisticRegression().fit(X, (np.arange(6) % 3).view(MockDeviceVector))
    assert model.classes_.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"y\[0\] is 0.5"):
        oddsfit.path(X, (Y + 0.5).view(MockDeviceVector))
    with pytest.raises(ValueError, match="there are 6 rows"):
        oddsfit.path(X, Y[1:].view(MockDeviceVector))
