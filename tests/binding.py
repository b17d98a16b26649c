"""A ctypes binding of liboddsfit's fit to arrays, for the tests and the benchmarks."""

import ctypes as c
import os
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

BUILD = Path(os.environ.get("ODDSFIT_BUILD", Path(__file__).resolve().parents[1] / "build"))
STATES = ["finite", "aliased", "plus_infinity", "minus_infinity", "undetermined"]


def define_structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


def list_members(kind, names):
    return dict.fromkeys(names.split(), kind)


Options = define_structure(
    size=c.c_size_t,
    threads=c.c_int,
    standard_errors=c.c_bool,
    level=c.c_double,
    firth=c.c_bool,
    lambda_=c.c_double,
    standardize=c.c_bool,
    solver=c.c_int,
    learning_rate=c.c_double,
    max_iterations=c.c_int64,
    accept_unconverged=c.c_bool,
    **list_members(c.c_void_p, "event weights missing progress progress_context"),
    l1_ratio=c.c_double,
    rules=c.c_void_p,
    n_rules=c.c_int64,
    **list_members(c.c_bool, "multinomial path"),
    lambdas=c.c_void_p,
    n_lambdas=c.c_int64,
    folds=c.c_int,
    seed=c.c_uint64,
    fold_group=c.c_char_p,
    one_standard_error=c.c_bool,
    **list_members(c.c_int, "covariance interval"),
    cluster=c.c_char_p,
    **list_members(c.c_bool, "sampling_weights term_tests margins diagnostics crude"),
    questions=c.c_void_p,
    n_questions=c.c_int64,
    prediction_limits=c.c_bool,
    **list_members(c.c_char, "separator decimal_mark"),
    date_order=c.c_int,
    header_line=c.c_int64,
    years_from=c.c_int,
    **list_members(c.c_char_p, "encoding catalog"),
    codes=c.c_bool,
    memory=c.c_int64,
    plots=c.c_bool,
    **list_members(c.c_int, "bootstraps validation_folds"),
    **list_members(c.c_double, "threshold event_rate"),
    contributions=c.c_bool,
    keep=c.c_void_p,
    exact=c.c_bool,
    **list_members(c.c_int, "device link spelling"),
)
Sparse = define_structure(
    values=c.c_void_p,
    type=c.c_int,
    **list_members(c.c_void_p, "starts indices"),
    **list_members(c.c_bool, "wide_indices by_columns"),
    length=c.c_int64,
)
Matrix = define_structure(
    values=c.c_void_p,
    type=c.c_int,
    **list_members(c.c_int64, "rows columns row_stride column_stride"),
    column_values=c.c_void_p,
)
Arrays = define_structure(
    size=c.c_size_t,
    x=Matrix,
    **list_members(c.c_void_p, "y failures weights offset names"),
    no_intercept=c.c_bool,
    **list_members(c.c_void_p, "classes event other start labels"),
    n_labels=c.c_int64,
    **list_members(c.c_void_p, "label_names penalty_factors lower upper fold_groups clusters"),
)
TermTest = define_structure(
    name=c.c_char_p, df=c.c_int64, **list_members(c.c_double, "statistic p_value")
)
Summary = define_structure(
    **list_members(c.c_char_p, "formula response event other"),
    **list_members(c.c_bool, "separated converged firth"),
    lambda_=c.c_double,
    standardized=c.c_bool,
    **list_members(c.c_double, "n n_predicted"),
    n_dropped=c.c_int64,
    **list_members(c.c_double, "events non_events"),
    **list_members(c.c_int64, "n_coefficients n_parameters iterations"),
    **list_members(c.c_double, "level log_likelihood deviance null_deviance aic bic pseudo_r2"),
    **list_members(c.c_int64, "n_labels n_predictors"),
    **list_members(c.c_void_p, "labels label_counts"),
    l1_ratio=c.c_double,
    bounded=c.c_bool,
    **list_members(c.c_double, "objective optimality"),
    **list_members(c.c_int, "covariance interval"),
    cluster=c.c_char_p,
    n_clusters=c.c_int64,
    sampling_weights=c.c_bool,
    n_term_tests=c.c_int64,
    term_tests=c.POINTER(TermTest),
)
Point = define_structure(
    lambda_=c.c_double,
    **list_members(c.c_int64, "n_nonzero iterations"),
    **list_members(c.c_double, "deviance cv_loss cv_error"),
    n_entries=c.c_int64,
    indices=c.POINTER(c.c_int64),
    estimates=c.POINTER(c.c_double),
)
LambdaPath = define_structure(
    count=c.c_int64,
    points=c.POINTER(Point),
    **list_members(c.c_int64, "chosen folds best simplest"),
)
NUMBERS = "estimate std_error z p_value ci_low ci_high odds_ratio"
Coefficient = define_structure(name=c.c_char_p, state=c.c_int, **list_members(c.c_double, NUMBERS))

library = c.CDLL(str(BUILD / "liboddsfit.so"))
library.oddsfit_model_summary.restype = c.POINTER(Summary)
library.oddsfit_model_coefficient.restype = c.POINTER(Coefficient)
library.oddsfit_model_path.restype = c.POINTER(LambdaPath)


class FitError(Exception):
    pass


@dataclass
class Fit:
    summary: Summary
    states: list
    numbers: dict

    def __getattr__(self, name):
        return self.numbers[name] if name in self.numbers else getattr(self.summary, name)


def get_default_options():
    options = Options()
    library.oddsfit_options_init(c.byref(options), c.c_size_t(c.sizeof(options)))
    return options


def read_path(path, size):
    points = path.points[: path.count]
    names = ("lambda_", "n_nonzero", "iterations", "deviance", "cv_loss", "cv_error")
    fields = {name: np.array([getattr(point, name) for point in points]) for name in names}
    estimates = np.zeros((path.count, size))
    for row, point in zip(estimates, points, strict=True):
        if point.n_entries:
            indices, values = (
                np.ctypeslib.as_array(v, [point.n_entries])
                for v in (point.indices, point.estimates)
            )
            row[indices] = values
    chosen = {name: getattr(path, name) for name in ("chosen", "best", "simplest")}
    return SimpleNamespace(**fields, **chosen, estimate=estimates)


def read_model(model):
    summary = Summary.from_buffer_copy(library.oddsfit_model_summary(model).contents)
    size = summary.n_coefficients
    first = library.oddsfit_model_coefficient(model, c.c_int64(0))
    layout = np.dtype(
        [("name", "u8"), ("state", "i4"), *((n, "f8") for n in NUMBERS.split())], True
    )
    rows = np.frombuffer(c.string_at(first, size * layout.itemsize) if size else b"", layout)
    numbers = {name: rows[name].copy() for name in NUMBERS.split()}
    tests = summary.term_tests[: summary.n_term_tests]
    numbers["term_tests"] = np.array([(t.df, t.statistic, t.p_value) for t in tests])
    if path := library.oddsfit_model_path(model):
        numbers["path"] = read_path(path.contents, size)
    return Fit(summary, [STATES[state] for state in rows["state"].tolist()], numbers)


def describe_matrix(x, owners):
    """Appends to `owners` the objects whose memory the matrix points to."""
    if isinstance(x, Matrix):
        return x
    x = x if x.dtype in (np.float32, np.float64) else x.astype(float)
    owners.append(x)
    if isinstance(x, np.ndarray):
        strides = [stride // x.itemsize for stride in x.strides]
        return Matrix(x.ctypes.data, x.dtype == np.float32, *x.shape, *strides)
    sparse = Sparse(
        x.data.ctypes.data,
        x.dtype == np.float32,
        x.indptr.ctypes.data,
        x.indices.ctypes.data,
        x.indices.dtype == np.int64,
        x.format == "csc",
        len(x.data),
    )
    owners.append(sparse)
    return Matrix(c.addressof(sparse), 2, *x.shape)


ARRAYS = {
    **dict.fromkeys(["failures", "weights", "offset", "start"], float),
    **dict.fromkeys(["y", "penalty_factors", "lower", "upper"], float),
    "labels": np.int32,
    **dict.fromkeys(["fold_groups", "clusters"], np.int64),
}


def read_file(path, formula):
    """Starts a fit, and cancels it when the file has been read."""
    callback = c.CFUNCTYPE(c.c_bool, c.POINTER(c.c_int), c.c_void_p)(lambda stage, _: stage[0] == 0)
    options, model, message = get_default_options(), c.c_void_p(), c.create_string_buffer(512)
    options.progress = c.cast(callback, c.c_void_p)
    library.oddsfit_fit_file(
        bytes(path), formula.encode(), c.byref(options), c.byref(model), message
    )
    if message.value != b"cancelled":
        raise FitError(message.value.decode())


def fit(x, y, failures=None, intercept=True, n_labels=0, lambdas=None, **settings):
    """With `n_labels`, y holds class indices. Settings are fields of Arrays or of Options."""
    owners = []

    def get_address(values, kind):
        owners.append(np.ascontiguousarray(values, kind))
        return owners[-1].ctypes.data

    data = Arrays(
        c.sizeof(Arrays), describe_matrix(x, owners), no_intercept=not intercept, n_labels=n_labels
    )
    options = get_default_options()
    if lambdas is not None:
        options.lambdas, options.n_lambdas = get_address(lambdas, float), len(lambdas)
    for name, value in {"labels" if n_labels else "y": y, "failures": failures, **settings}.items():
        if name not in ARRAYS:
            setattr(options, name, value)
        elif value is not None:
            setattr(data, name, get_address(value, ARRAYS[name]))
    model, message = c.c_void_p(), c.create_string_buffer(512)
    if library.oddsfit_fit_arrays(c.byref(data), c.byref(options), c.byref(model), message):
        raise FitError(message.value.decode())
    try:
        return read_model(model)
    finally:
        library.oddsfit_model_free(model)
