"""Benchmarks of one penalised fit, on sparse text and on Fashion-MNIST. `c` is scikit-learn's C.

No solver fits an intercept to the text, because celer and LIBLINEAR's dual solver cannot leave one
unpenalised.
"""

import os
import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from celer import celer_path
from skglm import SparseLogisticRegression
from sklearn.linear_model import LogisticRegression

import oddsfit
from baselines import TIGHT_TOLERANCE, UNLIMITED_ITERATIONS, IntelLogisticRegression
from data import load_fashion_mnist, simulate_text
from early_stopping import EarlyStopping
from harness import PENALISED_TOLERANCE, Runner, ToleranceRunner, compare_solvers
from optimum import Lasso, Multinomial, Ridge, add_intercept
from worker import CORE_COUNT, ISOLATED_PYTHON, create_liblinear_solver, start_worker


def get_coefficients(model):
    """Returns a column for each class, intercepts first; or a vector if there is no intercept."""
    return np.vstack([model.intercept_, model.coef_.T]) if model.fit_intercept else model.coef_[0]


def create_oddsfit_run(x, y, **options):
    return lambda _: get_coefficients(oddsfit.LogisticRegression(**options).fit(x, y))


def create_scikit_learn_baseline(x, y, solver, c):
    def fit_model(tol):
        model = LogisticRegression(
            C=c, solver=solver, tol=tol, max_iter=UNLIMITED_ITERATIONS, fit_intercept=False
        )
        return get_coefficients(model.fit(x, y))

    return ToleranceRunner(f"scikit-learn {solver}", fit_model)


@contextmanager
def start_liblinear_workers(x, y):
    """Yields a function that lists the runners for `c` and for LIBLINEAR's solver numbers (-s)."""
    with (
        start_worker(ISOLATED_PYTHON, create_liblinear_solver, x, y) as official,
        start_worker(sys.executable, create_liblinear_solver, x, y) as multicore,
    ):

        def create_runner(name, run, options, c):
            return ToleranceRunner(
                f"{name} {options}", lambda tol: run(f"{options} -c {c} -e {tol}")
            )

        def list_runners(c, serial_solvers, parallel_solver):
            parallel_options = f"-s {parallel_solver} -m {CORE_COUNT}"
            return [
                *(create_runner("LIBLINEAR", official, f"-s {s}", c) for s in serial_solvers),
                create_runner("LIBLINEAR multicore", multicore, parallel_options, c),
            ]

        yield list_runners


def compare_on_text(penalty_name, x, problem, c, l1_ratio, baselines):
    return compare_solvers(
        f"{penalty_name}, sparse text 400k x 50k, C={c:g}",
        "3x",
        create_oddsfit_run(x, problem.y, C=c, l1_ratio=l1_ratio, fit_intercept=False),
        baselines,
        problem.create_error_function(problem.find_optimum()),
    )


def benchmark_text_ridge(_directory, c_values=(1,)):
    x, y = simulate_text()
    solvers = ("lbfgs", "newton-cg", "sag")
    with start_liblinear_workers(x, y) as list_liblinear_runners:
        for c in c_values:
            baselines = list_liblinear_runners(c, serial_solvers=(0, 7), parallel_solver=0)
            baselines += [create_scikit_learn_baseline(x, y, solver, c) for solver in solvers]
            yield compare_on_text("L2", x, Ridge(x, y, 1 / c), c, 0, baselines)


def list_csc_baselines(x, y, c):
    """The conversion of x to CSC is not timed. celer is too slow to run above C = 1."""
    signs = 2 * y - 1

    def fit_skglm(tol):
        model = SparseLogisticRegression(
            1 / (c * len(y)), tol=tol, max_iter=UNLIMITED_ITERATIONS, fit_intercept=False
        )
        return get_coefficients(model.fit(x, signs))

    def fit_celer(tol):
        alphas = np.array([1 / c])
        path = celer_path(x, signs, "logreg", alphas=alphas, tol=tol, max_iter=1000, use_PN=True)
        return path[1][:, 0]

    baselines = [ToleranceRunner("skglm", fit_skglm), ToleranceRunner("celer", fit_celer)]
    return baselines if c <= 1 else baselines[:1]


def benchmark_text_lasso(_directory, c_values=(1,)):
    x, y = simulate_text()
    csc_x = x.tocsc()
    list_csc_baselines(csc_x[:1000], y[:1000], 1)[0].run(1e-4)  # makes Numba compile skglm
    with start_liblinear_workers(x, y) as list_liblinear_runners:
        for c in c_values:
            baselines = list_liblinear_runners(c, serial_solvers=(6,), parallel_solver=6)
            baselines += list_csc_baselines(csc_x, y, c)
            yield compare_on_text("L1", x, Lasso(csc_x, y, 1 / c), c, 1, baselines)


def list_multinomial_baselines(x, y, c, min_objective):
    """The solver that is usually fastest is first, so that EarlyStopping can cut the others off.

    The objective of scikit-learn-intelex is a sum over the rows, and scikit-learn's is a mean.
    """
    early_stopping = EarlyStopping(min_objective)

    def create_baseline(name, estimator_class, objective_scale, solver):
        def fit_model(_):
            model = estimator_class(
                C=c, solver=solver, tol=TIGHT_TOLERANCE, max_iter=UNLIMITED_ITERATIONS
            )
            with patch.dict(os.environ, SKLEARNEX_PREVIEW="1"):  # enables Intel's newton-cg
                return get_coefficients(early_stopping.fit_model(model, x, y, objective_scale))

        return Runner(
            f"{name} {solver}", fit_model, is_tunable=False, tolerance=PENALISED_TOLERANCE
        )

    return [
        create_baseline("scikit-learn-intelex", IntelLogisticRegression, 1, "newton-cg"),
        create_baseline("scikit-learn", LogisticRegression, len(y), "newton-cg"),
        create_baseline("scikit-learn-intelex", IntelLogisticRegression, 1, "lbfgs"),
    ]


def benchmark_fashion_mnist(_directory, c_values=(1,)):
    x, y = load_fashion_mnist()
    for c in c_values:
        problem = Multinomial(add_intercept(x), y, 1 / c, has_intercept=True)
        optimum = problem.find_optimum()
        yield compare_solvers(
            f"L2 multinomial, Fashion-MNIST, C={c:g}",
            "4x",
            create_oddsfit_run(x, y, C=c),
            list_multinomial_baselines(x, y, c, problem.compute_objective(optimum)),
            problem.create_error_function(optimum),
        )


def benchmark_other_strengths(directory):
    for benchmark in (benchmark_text_ridge, benchmark_text_lasso, benchmark_fashion_mnist):
        yield from benchmark(directory, c_values=(0.1, 10))
