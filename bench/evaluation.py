"""Benchmarks of the evaluation metrics and of bootstrap validation.

A baseline's error is its distance from oddsfit's result.
"""

import shutil
import subprocess

import numpy as np
from sklearn import metrics

import oddsfit
from data import simulate_dense
from harness import format_row, measure_best_times

R_SCRIPT = r"""
suppressMessages(library(rms))
data <- as.data.frame(matrix(readBin(commandArgs(TRUE)[1], "double", 21e4), ncol = 21))
seconds <- system.time(result <- validate(lrm(V21 ~ ., data, x = TRUE, y = TRUE), B = 200))[[3]]
cat(seconds, result["Dxy", "index.corrected"])
"""


def compute_scikit_learn_metrics(y, p):
    """Omits the AUC's confidence interval and the calibration fits, which oddsfit computes."""
    fpr, tpr, _ = metrics.roc_curve(y, p)
    metrics.confusion_matrix(y, p >= 0.5)
    return {
        "auc": metrics.auc(fpr, tpr),
        "ks": np.abs(tpr - fpr).max(),
        "average_precision": metrics.average_precision_score(y, p),
        "log_loss": metrics.log_loss(y, p),
        "brier": metrics.brier_score_loss(y, p),
    }


def compare_metrics(row_count, size_label, target):
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(-1, 1.5, row_count)))
    y = (rng.random(row_count) < p).astype(np.int64)
    actual, expected = oddsfit.metrics(y, p).to_dict(), compute_scikit_learn_metrics(y, p)
    error = max(abs(value - actual[name]) for name, value in expected.items())
    seconds, baseline_seconds = measure_best_times(
        lambda: oddsfit.metrics(y, p).to_dict(),
        lambda: compute_scikit_learn_metrics(y, p),
        round_count=2,
    )
    title = f"metrics of {size_label} predictions"
    return format_row(title, target, seconds, 0, "scikit-learn", baseline_seconds, error)


def compare_bootstrap(directory):
    x, y = simulate_dense(10_000, 20)
    np.c_[x, y].T.tofile(directory / "data")
    command = ["Rscript", "-e", R_SCRIPT, directory / "data"]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    baseline_seconds, baseline_gini = map(float, output.split())
    columns = {f"x{j}": x[:, j].copy() for j in range(20)} | {"y": y}

    def compute_corrected_gini():
        return oddsfit.fit("y ~ .", columns, bootstrap=200).validation["corrected"]["gini"]

    (seconds,) = measure_best_times(compute_corrected_gini)
    title, error = "10k x 20, 200 bootstraps", abs(baseline_gini - compute_corrected_gini())
    return format_row(title, "30x", seconds, 0, "R rms::validate", baseline_seconds, error)


def benchmark_evaluation(directory):
    yield compare_metrics(10_000_000, "10M", "5x")
    yield compare_metrics(1000, "1,000", "2x")
    if shutil.which("Rscript"):
        yield compare_bootstrap(directory)
    else:
        print("  rms::validate is skipped, because Rscript is not on the PATH")
