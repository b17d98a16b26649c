"""Benchmarks of the lasso path, and of cross-validation over it."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegressionCV

import oddsfit
from baselines import UNLIMITED_ITERATIONS, get_estimate
from data import simulate_sparse_model
from glmnet import Glmnet, has_r_package
from harness import Runner, ToleranceRunner, compare_solvers
from optimum import Lasso, LassoPath, Ridge, add_intercept
from worker import CORE_COUNT, ISOLATED_PYTHON, create_adelie_solver, start_worker

ROUNDING_ERROR = 1e-13  # relative, in an objective
FOLD_COUNT = 10


def create_default_runner(name, run):
    """Returns a runner that counts as exact at its default settings, whatever its error."""
    return Runner(name, lambda _: run(), is_tunable=False, tolerance=np.inf)


class PathComparison:
    """Every solver uses glmnet's lambdas. A path's error is the largest over its lambdas."""

    def __init__(self, title, x, y, directory):
        self.title, self.x, self.y = title, x, y
        self.glmnet = Glmnet(x, y, directory)
        glmnet_path = self.glmnet.fit_path().estimate
        self.lambdas = self.glmnet.lambdas
        self.problem = LassoPath(x, y, self.lambdas)
        self.glmnet_errors = self.problem.measure_errors(glmnet_path)

    def fit_oddsfit(self, **options):
        self.result = oddsfit.path(self.x, self.y, l1_ratio=1.0, lambdas=self.lambdas, **options)
        return self.result

    def measure_errors(self, path):
        """`path` is an array or the result of oddsfit.path."""
        is_array = isinstance(path, np.ndarray)
        return self.problem.measure_errors(path if is_array else np.c_[path.intercept, path.coef])

    def compare_with(self, baselines, target, **options):
        title = f"{self.title}, {len(self.lambdas)} lambdas"
        row = compare_solvers(
            title,
            target,
            lambda _: self.fit_oddsfit(**options),
            baselines,
            lambda path: self.measure_errors(path).max(),
        )
        errors = self.measure_errors(self.result)
        worse_count = np.sum(~(errors <= self.glmnet_errors + ROUNDING_ERROR))
        print(
            f"  largest error: oddsfit {errors.max():.1e}, glmnet {self.glmnet_errors.max():.1e}; "
            f"oddsfit is farther from the optimum at {worse_count} lambdas"
        )
        note = f" (oddsfit is less exact than glmnet at {worse_count} lambdas)"
        return row.replace(title, title + note) if worse_count else row


def check_glmnet():
    """Returns whether glmnet is installed, and prints a note if it is not."""
    if not (is_installed := has_r_package("glmnet")):
        print("\nThe lasso path is skipped, because no Rscript with glmnet is on the PATH")
    return is_installed


def benchmark_tall_path(directory):
    if not check_glmnet():
        return
    x, y = simulate_sparse_model(200_000, 50, 15)
    comparison = PathComparison("lasso path, 200k x 50", x, y, directory)
    glmnet = create_default_runner("glmnet", comparison.glmnet.fit_path)
    yield comparison.compare_with([glmnet], "10x")


def benchmark_wide_path(directory):
    if not check_glmnet():
        return
    x, y = simulate_sparse_model(1000, 20_000, 30)
    comparison = PathComparison("lasso path, 1,000 x 20,000", x, y, directory)
    glmnet = create_default_runner("glmnet", comparison.glmnet.fit_path)
    yield comparison.compare_with([glmnet], "3x")
    data = comparison.problem.z[:, 1:], y, comparison.lambdas
    with start_worker(ISOLATED_PYTHON, create_adelie_solver, *data) as run_adelie:

        def fit_adelie(thread_count):
            result = run_adelie(thread_count)
            result.estimate = comparison.problem.unstandardise_path(result.estimate)
            return result

        baselines = [
            create_default_runner(f"adelie, n_threads={count}", partial(fit_adelie, count))
            for count in sorted({1, CORE_COUNT})
        ]
        yield comparison.compare_with(baselines, "2x")


def compare_cv_estimators(title, problem_class, x, y, solvers, **options):
    """`solvers` lists (solver, n_jobs). An error is that of the final fit, at the selected C."""
    options |= {"cv": FOLD_COUNT, "scoring": "neg_log_loss"}
    design = add_intercept(x)

    def measure_error(model):
        problem = problem_class(design, y, 1 / np.ravel(model.C_)[0], has_intercept=True)
        return problem.create_error_function(problem.minimise_objective())(get_estimate(model))

    def create_baseline(solver, job_count):
        settings = {"solver": solver, "n_jobs": job_count, "max_iter": UNLIMITED_ITERATIONS}
        return ToleranceRunner(
            f"scikit-learn {solver}, {job_count} jobs",
            lambda tol: LogisticRegressionCV(tol=tol, **settings, **options).fit(x, y),
        )

    return compare_solvers(
        f"LogisticRegressionCV, 20k x 200, {title}",
        "5x",
        lambda _: oddsfit.LogisticRegressionCV(**options).fit(x, y),
        [create_baseline(*solver) for solver in solvers],
        measure_error,
    )


def benchmark_cross_validation(directory):
    x, y = simulate_sparse_model(20_000, 200, 20)
    job_counts = sorted({1, CORE_COUNT})
    solvers = [(name, count) for name in ("lbfgs", "newton-cholesky") for count in job_counts]
    yield compare_cv_estimators("L2, 10 Cs", Ridge, x, y, solvers, l1_ratios=(0.0,))
    if not check_glmnet():
        return
    comparison = PathComparison(f"{FOLD_COUNT}-fold CV, 20k x 200", x, y, directory)
    if (core_count := CORE_COUNT if has_r_package("doMC") else 1) < CORE_COUNT:
        print("\ncv.glmnet uses only one core, because the R package doMC is not installed")
    cv_glmnet = create_default_runner(
        f"cv.glmnet, {core_count} cores",
        partial(comparison.glmnet.fit_path, FOLD_COUNT, core_count),
    )
    yield comparison.compare_with([cv_glmnet], "5x", cv=FOLD_COUNT)
    print(
        f"  selected lambda, on different folds: oddsfit {comparison.result.best_lambda:.3g}, "
        f"cv.glmnet {comparison.glmnet.selected_lambda:.3g}"
    )
    yield compare_cv_estimators(
        f"L1, {len(comparison.lambdas)} Cs",
        Lasso,
        np.ascontiguousarray(comparison.problem.z[:, 1:]),
        y,
        [("saga", CORE_COUNT)],
        Cs=1 / (len(y) * comparison.lambdas),
        l1_ratios=(1.0,),
    )
