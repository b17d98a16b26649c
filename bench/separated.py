"""Benchmarks of separated data and of Firth's penalised likelihood."""

import shutil
import subprocess
from functools import partial

import numpy as np
import polars as pl
from firthmodels import FirthLogisticRegression

from baselines import get_estimate
from binding import fit
from data import simulate_dense
from files import run_command
from harness import ReferenceFit, Runner, compare_solvers, format_row, measure_best_times
from tables import write_csv

LOGISTF_SCRIPT = """
data <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(model <- logistf::logistf(y ~ ., data))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, coef(model), model$ci.lower, model$ci.upper)))
"""


def benchmark_firth(directory):
    """All solvers run at their defaults.

    An error is the distance from oddsfit's estimates and confidence intervals, in standard errors.
    """
    path = write_csv(*simulate_dense(20_000, 20), directory / "firth.csv")
    frame = pl.read_csv(path)
    x, y = np.ascontiguousarray(frame.drop("y").to_numpy()), frame["y"].to_numpy()

    def fit_oddsfit(_=None):
        result = fit(x, y, firth=True)
        return np.r_[result.estimate, result.ci_low, result.ci_high]

    def fit_firthmodels(_=None):
        model = FirthLogisticRegression().fit(x, y).lrt()
        intervals = np.roll(model.conf_int(method="pl"), 1, axis=0)  # its intercept is last
        return np.r_[get_estimate(model), intervals[:, 0], intervals[:, 1]]

    fit_firthmodels()  # makes Numba compile it
    measure_error = ReferenceFit(fit_oddsfit(), np.tile(fit(x, y).std_error, 3)).measure_error
    title = "Firth with all intervals and tests, 20k x 20"
    baselines = [Runner("firthmodels", fit_firthmodels, is_tunable=False)]
    yield compare_solvers(title, "3x", fit_oddsfit, baselines, measure_error)
    if not shutil.which("Rscript"):
        print("  logistf is skipped, because Rscript is not on the PATH")
        return
    command = ["Rscript", "-e", LOGISTF_SCRIPT, path]
    outputs = [subprocess.run(command, capture_output=True, check=True).stdout for _ in range(2)]
    baseline_seconds, *values = min([*map(float, output.split())] for output in outputs)
    (seconds,) = measure_best_times(fit_oddsfit)
    yield format_row(title, "20x", seconds, 0, "R logistf", baseline_seconds, measure_error(values))


def benchmark_separation(directory):
    """Prints the cost of one separating level, and the time for complete separation."""
    print("\nSeparation")
    rng = np.random.default_rng(0)
    x, y = simulate_dense(1_000_000, 50)
    is_rare = np.isin(np.arange(len(y)), rng.choice(np.flatnonzero(y), 3, replace=False))
    levels = rng.choice(["a", "b", "c", "d"], len(y))
    paths = [
        write_csv(x, y, directory / f"{k}.csv", g=pl.Series(column))
        for k, column in enumerate([levels, np.where(is_rare, "rare", levels)])
    ]
    matrices = x, np.column_stack([x[:, :-1], is_rare])
    run_pairs = {
        "from a file": [partial(run_command, "fit", path, "y ~ .") for path in paths],
        "from arrays": [partial(fit, matrix, y) for matrix in matrices],
        "from arrays, without standard errors": [
            partial(fit, matrix, y, standard_errors=False) for matrix in matrices
        ],
    }
    for name, runs in run_pairs.items():
        seconds, separated_seconds = measure_best_times(*runs)
        print(
            f"  1M x 50 {name}: {seconds:.3f} s, and {separated_seconds:.3f} s with a separating "
            f"level ({separated_seconds / seconds:.1f} times)"
        )
    for row_count, column_count in [(100_000, 50), (500, 2000), (20_000, 300)]:
        x = rng.standard_normal((row_count, column_count))
        y = x @ rng.standard_normal(column_count) > 0
        (seconds,) = measure_best_times(partial(fit, x, y), round_count=1)
        print(f"  completely separated {row_count:,} x {column_count:,}: {seconds:.2f} s")
    return []
