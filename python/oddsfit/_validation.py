"""Validates an estimator's X, y and weights as scikit-learn does.

scikit-learn's validation can take longer than the fit, so plain inputs bypass it. The library
detects values that are not finite.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from ._arrays import (
    BORROWABLE_DTYPES,
    FLOAT_DTYPES,
    Matrix,
    as_vector,
    borrow_frame_columns,
    borrow_sparse,
    is_sparse,
    make_borrowable,
)
from ._device import borrow_device_matrix, copy_to_host, is_on_device
from ._labels import EncodedLabels, encode_by_sorting, encode_on_device, encode_without_sorting


def validate_matrix(estimator: Any, x: Any, reset: bool) -> Matrix:
    """Returns X, after recording or checking its features."""
    if is_on_device(x) and reset:
        on_device = borrow_device_matrix(x, estimator.device)
        estimator.n_features_in_ = on_device.shape[1]
        vars(estimator).pop("feature_names_in_", None)
        return on_device
    x = copy_to_host(x)
    is_plain_array = type(x) is np.ndarray and x.dtype in BORROWABLE_DTYPES
    is_numeric_sparse = is_sparse(x) and x.dtype.kind in "biuf"
    if (is_plain_array or is_numeric_sparse) and x.ndim == 2 and 0 not in x.shape:
        expected = x.shape[1] if reset else getattr(estimator, "n_features_in_", x.shape[1])
        if expected != x.shape[1] or "feature_names_in_" in vars(estimator):
            validate_data(estimator, x, reset=reset, skip_check_array=True)
        elif reset:
            estimator.n_features_in_ = expected
        return make_borrowable(x) if is_plain_array else borrow_sparse(x)
    if columns := borrow_frame_columns(x):
        validate_data(estimator, x, reset=reset, skip_check_array=True)
        return columns
    x = validate_data(
        estimator,
        x,
        reset=reset,
        accept_sparse=True,
        dtype=list(FLOAT_DTYPES),
        ensure_all_finite=False,
    )
    return borrow_sparse(x) if is_sparse(x) else make_borrowable(x)


def validate_labels(estimator: Any, y: Any, row_count: int) -> EncodedLabels:
    """Returns the sorted classes, and each row's class index."""
    name = type(estimator).__name__
    if y is None:
        raise ValueError(
            f"This {name} estimator requires y to be passed, but the target y is None."
        )
    encoded = encode_on_device(y) or encode_without_sorting(np.asarray(y := copy_to_host(y)))
    if encoded is None:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        encoded = encode_by_sorting(y)
    classes, codes = encoded
    if len(classes) < 2:
        raise ValueError(
            f"{name} needs samples of 2 classes, but y has only one class: {classes[0]}"
        )
    if len(codes) != row_count:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"[{row_count}, {len(codes)}]"
        )
    return encoded


def validate_weights(sample_weight: ArrayLike | None, row_count: int) -> NDArray[np.float64] | None:
    weights = as_vector(sample_weight, row_count, "sample_weight")
    if weights is None:
        return None
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = np.argmin(np.isfinite(weights) & (weights >= 0))
        raise ValueError(
            f"sample_weight[{row}] is {weights[row]}; weights must be finite and not negative"
        )
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def apply_class_weights(
    class_weight: Any, encoded: EncodedLabels, weights: NDArray[np.float64] | None
) -> NDArray[np.float64] | None:
    """Returns each row's weight multiplied by that of its class."""
    if class_weight is None:
        return weights
    classes, codes = encoded
    totals = np.bincount(codes, weights, len(classes)).astype(np.float64)
    with np.errstate(divide="ignore"):
        by_class = compute_class_weight(
            class_weight, classes=classes, y=classes, sample_weight=totals
        )
    by_class[totals == 0] = 0  # "balanced" makes it infinite
    if not (by_class.min() >= 0 and 0 < by_class.max() < np.inf):
        raise ValueError(
            f"class_weight is {class_weight}; its weights must be finite and not negative, "
            "and must leave some row a weight that is not zero"
        )
    by_row: NDArray[np.float64] = by_class[codes] if weights is None else by_class[codes] * weights
    return by_row
