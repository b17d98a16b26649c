"""Times large and small jobs at several thread counts: bench/run threads [JOB...] [OPTION...]

A large job should be 10 times as fast on 16 threads, or reach 70% of the memory read bandwidth. A
small job should not be slower than on one thread.
"""

import argparse
import ctypes
import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import sparse
from sklearn import linear_model
from threadpoolctl import ThreadpoolController

import binding
import oddsfit
from data import draw_classes, draw_outcomes, draw_sparse_coefficients, simulate_text
from evaluation import compute_scikit_learn_metrics
from harness import format_seconds

CORE_COUNT = len(os.sched_getaffinity(0))
NORMAL_COUNT = 400_000_000  # every dense matrix is a view or a transform of these values
MIN_TIMING_SECONDS = 0.15  # a job is repeated for this long at each thread count
MIN_SMALL_TIMING_SECONDS = 0.06
BASELINE_BUDGET_SECONDS = 50  # no baseline is started once the baselines have taken this long
ITERATION_STAGE = 2  # ODDSFIT_ITERATION
COVARIANCE_HC0 = 2  # ODDSFIT_COV_HC0
INTERVAL_PROFILE = 2  # ODDSFIT_CI_PROFILE


@dataclass
class Job:
    """`count_bytes` returns a lower bound on the memory traffic of `run`."""

    title: str
    run: Callable
    run_baseline: Callable | None = None
    count_bytes: Callable | None = None


class Inputs:
    """Data that the jobs share. `scale` multiplies the row counts of the large jobs."""

    def __init__(self, scale, directory):
        self.scale, self.directory = scale, directory
        self.get_dense = cache(self.create_dense)
        self.get_csv = cache(self.create_csv)

    def scale_rows(self, row_count):
        return max(1, int(row_count * self.scale))

    @cached_property
    def normal_values(self):
        values = np.empty(max(self.scale_rows(NORMAL_COUNT), 1_000_000))

        def fill_chunk(seed, chunk):
            np.random.default_rng(seed).standard_normal(out=chunk)

        with ThreadPoolExecutor(CORE_COUNT) as pool:
            list(pool.map(fill_chunk, range(64), np.array_split(values, 64)))
        return values

    def get_matrix(self, row_count, column_count):
        return self.normal_values[: row_count * column_count].reshape(row_count, column_count)

    def create_dense(self, row_count, column_count, *, scaled=True, correlation=0, **signal):
        """With a `correlation`, the columns are an AR(1) chain."""
        x = self.get_matrix(self.scale_rows(row_count) if scaled else row_count, column_count)
        if correlation:
            lag = np.abs(np.subtract.outer(np.arange(column_count), np.arange(column_count)))
            x = x @ np.linalg.cholesky(correlation**lag).T
        rng = np.random.default_rng(1)
        nonzero_count = signal.pop("nonzero_count", column_count)
        return x, draw_outcomes(
            x @ draw_sparse_coefficients(column_count, nonzero_count, rng), rng, **signal
        )

    def create_columns(self, row_count, column_count):
        x = self.get_matrix(column_count, self.scale_rows(row_count))
        rng = np.random.default_rng(1)
        y = draw_outcomes(rng.standard_normal(column_count) @ x, rng)
        return {f"x{j}": column for j, column in enumerate(x)} | {"y": y}

    def create_csv(self, row_count, column_count, factor_count=0, *, scaled=True):
        """Beyond 20,000 rows, the file repeats its rows."""
        row_count = self.scale_rows(row_count) if scaled else row_count
        x, y = self.get_dense(min(row_count, 20_000), column_count, scaled=False)
        rng = np.random.default_rng(2)
        levels = np.array([f'zone "{k}", north' for k in range(8)])
        columns = {f"x{j}": column.round(5) for j, column in enumerate(x.T)}
        columns |= {f"f{j}": rng.choice(levels, len(y)) for j in range(factor_count)}
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns | {"y": y.astype(int)}), sink)
        header, body = sink.getvalue().to_pybytes().split(b"\n", 1)
        path = self.directory / f"{row_count}-{column_count}-{factor_count}.csv"
        with path.open("wb") as file:
            file.writelines([header, b"\n", *[body] * (row_count // len(y))])
        return path

    @cached_property
    def text_data(self):
        """Ten copies of 40,000 documents, with independent outcomes."""
        x = sparse.vstack([simulate_text(self.scale_rows(40_000))[0]] * 10, format="csr")
        rng = np.random.default_rng(1)
        eta = x @ draw_sparse_coefficients(x.shape[1], x.shape[1] // 10, rng)
        return x, draw_outcomes(eta - eta.mean(), rng, std=3)


def run_command(*arguments):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([binding.BUILD / "oddsfit", *arguments], check=True, **streams)


def count_fit_bytes(x, y, **options):
    """One read of `x` for each reported iteration. Passes over samples are not counted."""
    stages = []
    signature = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.POINTER(ctypes.c_int), ctypes.c_void_p)
    callback = signature(lambda stage, _: stages.append(stage[0]) is None)
    progress = ctypes.cast(callback, ctypes.c_void_p)
    binding.fit(x, y, standard_errors=False, standardize=False, progress=progress, **options)
    size = x.data.nbytes + x.indices.nbytes if sparse.issparse(x) else x.nbytes
    return stages.count(ITERATION_STAGE) * size


def describe_shape(x):
    return f"{x.shape[0]:,} x {x.shape[1]:,}"


def fit_statsmodels(x, y, **options):
    import statsmodels.api as sm

    return sm.Logit(y, sm.add_constant(x)).fit(disp=False, **options).bse


def create_estimator_job(title, x, y, *, has_baseline=False, is_memory_bound=True, **options):
    options = {"C": np.inf} | options
    classes = y.astype(np.int64)
    return Job(
        f"{describe_shape(x)}, {title}",
        lambda: oddsfit.LogisticRegression(**options).fit(x, classes),
        (lambda: linear_model.LogisticRegression(**options).fit(x, classes))
        if has_baseline
        else None,
        partial(count_fit_bytes, x, y, lambda_=1 / (options["C"] * len(y)))
        if is_memory_bound
        else None,
    )


def create_c_job(title, x, y, run_baseline=None, **options):
    return Job(f"{describe_shape(x)}, {title}", partial(binding.fit, x, y, **options), run_baseline)


def create_formula_job(title, columns, **options):
    title = f"{len(columns['y']):,} rows, {title}"
    return Job(title, partial(oddsfit.fit, "y ~ .", columns, **options))


def create_file_job(path, *, has_baseline=False):
    def run_baseline():
        frame = pd.read_csv(path)
        return fit_statsmodels(frame.drop(columns="y"), frame["y"])

    row_count, column_count, factor_count = map(int, path.stem.split("-"))
    factors = f" and {factor_count} quoted factors" if factor_count else ""
    title = f"{row_count:,} x {column_count}{factors}, CSV file through the command"
    return Job(
        title, partial(run_command, "fit", path, "y ~ ."), run_baseline if has_baseline else None
    )


def create_float32_job(inputs):
    x, y = inputs.get_dense(8_000_000, 30)
    return create_estimator_job("float32", x.astype(np.float32), y)


def create_classes_job(inputs, row_count, column_count, class_count, correlation=0):
    x, _ = inputs.get_dense(row_count, column_count, correlation=correlation)
    rng = np.random.default_rng(1)
    y = draw_classes(x @ rng.standard_normal((column_count, class_count)), rng)
    title = f"{class_count} classes, C=1"
    return create_estimator_job(title, x, y, C=1, has_baseline=True, is_memory_bound=False)


def create_factors_job(inputs, row_count, level_counts):
    rng = np.random.default_rng(4)
    columns = inputs.create_columns(row_count, 1)
    for j, count in enumerate(level_counts):
        columns[f"f{j}"] = pd.Categorical.from_codes(
            rng.integers(count, size=len(columns["y"])), [f"level{k}" for k in range(count)]
        )
    title = f"factors: {len(level_counts)} of {level_counts[0]:,} levels"
    return create_formula_job(title, pd.DataFrame(columns, copy=False))


def create_strings_job(inputs):
    rng = np.random.default_rng(4)
    columns = inputs.create_columns(2_000_000, 10)
    levels = np.array([f"level{k}" for k in range(20)], object)
    columns["f"] = levels[rng.integers(20, size=len(columns["y"]))]
    return create_formula_job("10 columns and a factor of Python strings", columns)


def create_file_prediction_job(inputs):
    path, model_path = inputs.get_csv(1_000_000, 50), inputs.directory / "model.json"
    run_command("fit", path, "y ~ .", "-o", model_path)
    title = f"{inputs.scale_rows(1_000_000):,} x 50, predict from a CSV file"
    return Job(title, partial(run_command, "predict", model_path, path))


def create_separation_job(inputs):
    x, y = inputs.get_dense(1_000_000, 50)
    x = x.copy()
    x[:, -1] = 0
    x[np.flatnonzero(y)[:: int(y.sum()) // 3], -1] = 1
    return create_c_job("one separating level", x, y)


def create_robust_job(inputs, cluster_count=0):
    x, y = inputs.get_dense(2_000_000, 50)
    if not cluster_count:
        run_baseline = partial(fit_statsmodels, x, y, cov_type="HC0")
        return create_c_job("HC0 standard errors", x, y, run_baseline, covariance=COVARIANCE_HC0)
    clusters = np.random.default_rng(0).integers(inputs.scale_rows(cluster_count), size=len(y))
    return create_c_job(f"{inputs.scale_rows(cluster_count):,} clusters", x, y, clusters=clusters)


def create_metrics_job(inputs, row_count):
    p = 1 / (1 + np.exp(1 - 1.5 * inputs.normal_values[:row_count]))
    y = (np.random.default_rng(1).random(row_count) < p).astype(np.int64)
    title = f"metrics of {row_count:,} predictions"
    return Job(title, partial(oddsfit.metrics, y, p), partial(compute_scikit_learn_metrics, y, p))


def create_path_job(title, x, y, **options):
    return Job(f"{describe_shape(x)}, {title}", partial(oddsfit.path, x, y, **options))


def create_estimator_cv_job(inputs):
    x, y = inputs.get_dense(50_000, 200, correlation=0.5, nonzero_count=20, std=3)
    options = {"cv": 10, "scoring": "neg_log_loss"}
    return Job(
        f"{describe_shape(x)}, LogisticRegressionCV, 10 folds",
        lambda: oddsfit.LogisticRegressionCV(**options).fit(x, y),
        lambda: linear_model.LogisticRegressionCV(**options).fit(x, y),
    )


def create_prediction_job(inputs, x):
    training = inputs.get_dense(2000, x.shape[1], scaled=False)
    model, baseline = (
        package.LogisticRegression().fit(*training) for package in (oddsfit, linear_model)
    )
    return Job(
        f"{describe_shape(x)}, predict_proba",
        partial(model.predict_proba, x),
        partial(baseline.predict_proba, x),
        (lambda: x.nbytes + 16 * len(x)) if len(x) > 1 else None,
    )


def list_large_jobs(inputs):
    """Maps each name to a function that creates the job, so only selected jobs generate data."""
    get_dense = inputs.get_dense
    sparse_signal = {"nonzero_count": 20, "std": 3}
    return {
        "arrays": lambda: create_estimator_job(
            "estimator", *get_dense(4_000_000, 100), has_baseline=True
        ),
        "arrays_errors": lambda: create_c_job("with standard errors", *get_dense(1_000_000, 100)),
        "arrays_narrow": lambda: create_estimator_job("estimator", *get_dense(16_000_000, 16)),
        "arrays_wide": lambda: create_estimator_job(
            "correlated", *get_dense(131_072, 1000, correlation=0.9), has_baseline=True
        ),
        "penalty": lambda: create_estimator_job("C=1", *get_dense(4_000_000, 100), C=1),
        "sizes": lambda: create_estimator_job(
            "C=1", *get_dense(15_000, 3000), C=1, has_baseline=True
        ),
        "types": partial(create_float32_job, inputs),
        "signals": lambda: create_estimator_job(
            "nearly separated", *get_dense(2_000_000, 30, std=100)
        ),
        "factors": partial(create_factors_job, inputs, 300_000, [8] * 30),
        "factors_levels": partial(create_factors_job, inputs, 500_000, [2000]),
        "factors_strings": partial(create_strings_job, inputs),
        "csv": lambda: create_file_job(inputs.get_csv(1_000_000, 50), has_baseline=True),
        "csv_quoted": lambda: create_file_job(inputs.get_csv(1_000_000, 2, 8)),
        "files": partial(create_file_prediction_job, inputs),
        "firth": lambda: create_c_job("Firth with intervals", *get_dense(60_000, 20), firth=True),
        "separation": partial(create_separation_job, inputs),
        "inference_hc0": partial(create_robust_job, inputs),
        "inference_clusters": partial(create_robust_job, inputs, 100_000),
        "inference_profile": lambda: create_c_job(
            "profile intervals", *get_dense(500_000, 20), interval=INTERVAL_PROFILE
        ),
        "inference_margins": lambda: create_formula_job(
            "50 columns, margins", inputs.create_columns(1_000_000, 50), margins=True
        ),
        "evaluation_metrics": partial(create_metrics_job, inputs, inputs.scale_rows(5_000_000)),
        "evaluation_bootstrap": lambda: create_formula_job(
            "20 columns, 200 bootstraps", inputs.create_columns(10_000, 20), bootstrap=200
        ),
        "tall_path": lambda: create_path_job(
            "lasso path", *get_dense(200_000, 50, correlation=0.5, **sparse_signal)
        ),
        "wide_path": lambda: create_path_job(
            "lasso path", *get_dense(1000, 20_000, **sparse_signal)
        ),
        "cv": lambda: create_path_job(
            "lasso path, 10 folds", *get_dense(20_000, 200, correlation=0.5, **sparse_signal), cv=10
        ),
        "cv_estimator": partial(create_estimator_cv_job, inputs),
        "text_l2": lambda: create_estimator_job(
            "sparse text, L2", *inputs.text_data, C=1, has_baseline=True
        ),
        "text_l1": lambda: create_estimator_job(
            "sparse text, L1", *inputs.text_data, C=1, l1_ratio=1, is_memory_bound=False
        ),
        "multinomial": partial(create_classes_job, inputs, 30_000, 784, 10, 0.5),
        "multinomial_classes": partial(create_classes_job, inputs, 100_000, 30, 100),
        "predict": lambda: create_prediction_job(
            inputs, inputs.get_matrix(inputs.scale_rows(8_000_000), 50)
        ),
    }


def list_small_jobs(inputs):
    def create_fit_job(*shape):
        x, y = inputs.get_dense(*shape, scaled=False)
        return create_estimator_job("estimator", x, y, has_baseline=True, is_memory_bound=False)

    def create_command_job(*shape):
        return create_file_job(inputs.get_csv(*shape, scaled=False), has_baseline=True)

    shapes = [(100, 3), (500, 10), (3000, 30), (30_000, 30)]
    return {
        **{f"small_{n}x{p}": partial(create_fit_job, n, p) for n, p in shapes},
        **{f"small_csv_{n}x{p}": partial(create_command_job, n, p) for n, p in shapes},
        "small_predict": lambda: create_prediction_job(inputs, inputs.get_matrix(1, 50)),
        "small_metrics": partial(create_metrics_job, inputs, 1000),
    }


def measure_best_time(run, min_seconds):
    """Calls `run` at least once, and again until `min_seconds` have passed."""
    times = []
    while not times or sum(times) < min_seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


class Benchmark:
    """Prints the table. The speed-up and the bandwidth are those of the largest thread count."""

    def __init__(self, thread_counts, with_baselines):
        self.thread_counts = sorted(thread_counts)
        self.baseline_seconds_left = BASELINE_BUDGET_SECONDS if with_baselines else 0
        self.controller = ThreadpoolController()
        self.bandwidth = None

    def print_heading(self):
        counts = [f"{count} thread{'s' * (count > 1)}" for count in self.thread_counts]
        cells = [
            "job",
            "benchmark",
            *counts,
            "speed-up",
            "of the bandwidth",
            "baseline, all threads",
        ]
        print_row(*cells)
        print_row(*["---"] * len(cells))

    def print_times(self, name, title, times, byte_count=None, baseline_seconds=None):
        has_bandwidth = byte_count and self.bandwidth
        print_row(
            name,
            title,
            *map(format_seconds, times),
            f"{times[0] / times[-1]:.2f}x",
            f"{byte_count / times[-1] / self.bandwidth:.0%}" if has_bandwidth else "",
            format_seconds(baseline_seconds) if baseline_seconds else "",
        )

    def measure_passes(self, row_count):
        """Also sets the bandwidth, from the time to read the same array."""
        outputs = [
            subprocess.run(
                [binding.BUILD / "bench_pass", str(row_count), "100", "quick"],
                env=os.environ | {"OMP_NUM_THREADS": str(count)},
                capture_output=True,
                check=True,
                text=True,
            ).stdout
            for count in self.thread_counts
        ]
        times = np.array([re.findall(r"([\d.]+) s", output) for output in outputs], float).T
        byte_count = row_count * 100 * 8
        self.bandwidth = byte_count / times[0, -1]
        kinds = [f"read at {self.bandwidth / 1e9:.0f} GB/s", "gradient"]
        kinds += ["float32 Hessian", "exact Hessian"]
        for kind, row in zip(kinds, times, strict=True):
            self.print_times("passes", f"{row_count:,} x 100, {kind}", row, byte_count)

    def measure_with_threads(self, run, thread_count, min_seconds):
        os.environ["OMP_NUM_THREADS"] = str(thread_count)  # for the command
        with self.controller.limit(limits=thread_count):
            return measure_best_time(run, min_seconds)

    def measure_job(self, name, job, min_seconds):
        time.sleep(0.1)  # lets NumPy's threads stop spinning
        counts = self.thread_counts[::-1]  # the fastest setting also warms the caches up
        times = [self.measure_with_threads(job.run, count, min_seconds) for count in counts][::-1]
        baseline_seconds = None
        if job.run_baseline and self.baseline_seconds_left > 0:
            baseline_seconds = self.measure_with_threads(job.run_baseline, counts[0], min_seconds)
            self.baseline_seconds_left -= max(baseline_seconds, min_seconds)
        self.print_times(
            name, job.title, times, job.count_bytes and job.count_bytes(), baseline_seconds
        )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="prefixes of job names; by default, every job")
    parser.add_argument(
        "--threads",
        type=lambda value: [int(count) for count in value.split(",")],
        default=[count for count in (1, 2, 4, 8, 16) if count <= CORE_COUNT],
        help="thread counts, such as 1,4,16",
    )
    parser.add_argument("--scale", type=float, default=1, help="factor for the large row counts")
    parser.add_argument(
        "--baselines",
        action="store_true",
        help="also time the most widely used library for each job",
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    if arguments.baselines:
        importlib.import_module("statsmodels.api")  # import time is not part of a baseline's time
    start, failed_names = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as directory:
        inputs = Inputs(arguments.scale, Path(directory))
        small_jobs = list_small_jobs(inputs)
        jobs = small_jobs | list_large_jobs(inputs)
        for prefix in arguments.jobs:
            if not any(name.startswith(prefix) for name in ["passes", *jobs]):
                sys.exit(f"there is no job '{prefix}'; choose from passes, {', '.join(jobs)}")
        benchmark = Benchmark(arguments.threads, arguments.baselines)
        benchmark.print_heading()
        benchmark.measure_passes(inputs.scale_rows(1_000_000))
        for name, create_job in jobs.items():
            if not name.startswith(tuple(arguments.jobs) or ""):
                continue
            min_seconds = MIN_SMALL_TIMING_SECONDS if name in small_jobs else MIN_TIMING_SECONDS
            try:
                benchmark.measure_job(name, create_job(), min_seconds)
            except Exception:  # the remaining jobs still run
                traceback.print_exc()
                failed_names.append(name)
    print(f"\n{CORE_COUNT} cores, {time.perf_counter() - start:.0f} s in total")
    if failed_names:
        sys.exit(f"failed: {', '.join(failed_names)}")


if __name__ == "__main__":
    main()
