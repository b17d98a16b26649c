"""Benchmarks of CSV dialects, of prediction from file to file, and of data larger than memory."""

import json
import os
import subprocess
import time
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from binding import BUILD, read_file
from data import simulate_dense
from harness import format_row, measure_best_times

COMMAND = BUILD / "oddsfit"


def run_command(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL} | streams
    return subprocess.run([COMMAND, *arguments], check=True, **streams).stdout


def create_frame(x, y):
    names = [f"x{j}" for j in range(x.shape[1])]
    return pl.DataFrame(x, schema=names).with_columns(y=pl.Series(y.astype(int)))


def compare_dialects(directory):
    """Both sides read every column. oddsfit also learns the factor levels, but does not fit."""
    rng = np.random.default_rng(0)
    numeric = create_frame(*simulate_dense(1_000_000, 50))
    levels = [f'{city}, "zone" {k}' for k in range(4) for city in ("Bern", "Genève", "Zürich")]
    text_columns = {
        f"t{j}": pl.Series(levels).gather(rng.integers(0, 12, len(numeric))) for j in range(5)
    }
    mixed = numeric.select("y", *numeric.columns[:10]).with_columns(**text_columns)
    european = {"separator": ";", "decimal_comma": True}
    path = directory / "dialect.csv"
    for title, frame, write_options, read_options in [
        ("1M x 15 with quoted text", mixed, {}, {}),
        ("1M x 15, every field quoted", mixed, {"quote_style": "always"}, {}),
        ("1M x 50, semicolons and decimal commas", numeric, european, european),
    ]:
        frame.write_csv(path, float_precision=5, **write_options)
        seconds, baseline_seconds = measure_best_times(
            lambda: read_file(path, "y ~ ."),
            lambda options=read_options: pl.read_csv(path, **options),
        )
        yield format_row(f"{title}: reading", "1x", seconds, 0, "polars", baseline_seconds, 0)


def compare_file_prediction(directory):
    data_path, model_path = directory / "rows.csv", directory / "model.json"
    output_path, baseline_path = directory / "oddsfit.csv", directory / "baseline.csv"
    create_frame(*simulate_dense(1_000_000, 50)).write_csv(data_path, float_precision=5)
    result = json.loads(run_command("fit", data_path, "y ~ .", "-o", model_path, "--json"))
    estimates = np.array([coefficient["estimate"] for coefficient in result["coefficients"]])
    baseline = LogisticRegression()
    baseline.classes_, baseline.intercept_ = np.array([0, 1]), estimates[:1]
    baseline.coef_ = estimates[None, 1:]

    def predict_oddsfit():
        with output_path.open("wb") as file:
            run_command("predict", model_path, data_path, stdout=file)

    def predict_baseline():
        probabilities = baseline.predict_proba(pl.read_csv(data_path).drop("y").to_numpy())[:, 1]
        pl.DataFrame({"probability": probabilities}).write_csv(baseline_path)

    seconds, baseline_seconds = measure_best_times(predict_oddsfit, predict_baseline)
    actual, expected = (pl.read_csv(path)["probability"] for path in (output_path, baseline_path))
    title, error = "1M x 50, predict from file to file", (actual - expected).abs().max()
    return format_row(title, "2x", seconds, 0, "polars + scikit-learn", baseline_seconds, error)


def benchmark_files(directory):
    return [*compare_dialects(directory), compare_file_prediction(directory)]


class FitMeasurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    estimates: np.ndarray
    std_errors: np.ndarray


def measure_fit(path, is_piped, *options):
    """Runs `oddsfit fit` under GNU time, which reports the peak resident memory."""
    producer = subprocess.Popen(["cat", path], stdout=subprocess.PIPE) if is_piped else None
    arguments = ["fit", "-" if is_piped else path, "y ~ .", "--json", *options]
    start = time.perf_counter()
    process = subprocess.run(
        ["time", "-f", "%M", COMMAND, *arguments],
        stdin=producer and producer.stdout,
        capture_output=True,
        check=True,
    )
    seconds = time.perf_counter() - start
    if producer:
        producer.communicate()
    coefficients = json.loads(process.stdout)["coefficients"]
    values = np.array([[entry["estimate"], entry["std_error"]] for entry in coefficients])
    return FitMeasurement(seconds, int(process.stderr.split()[-1]) * 1024 / 1e6, *values.T)


def benchmark_spill(directory):
    """The baseline is oddsfit without a memory limit. Needs 10 GB of disk and 5 GB of memory."""
    path = directory / "large.csv"
    x, y = simulate_dense(1_000_000, 50)
    with path.open("wb") as file:
        while file.tell() < 4e9:
            order = np.random.default_rng(file.tell()).permutation(len(y))
            create_frame(x[order], y[order]).write_csv(
                file, float_precision=5, include_header=not file.tell()
            )
    os.sync()
    for is_piped in (False, True):
        runs = [
            measure_fit(path, is_piped, *options)
            for _ in range(3)
            for options in ([], ["--memory", "256M"])
        ]
        in_memory, spilled = (min(runs[k::2], key=lambda run: run.seconds) for k in (0, 1))
        source = "pipe" if is_piped else "file"
        title = f"{path.stat().st_size / 1e9:.1f} GB {source}, --memory 256M"
        print(f"{title}: at most {max(run.peak_megabytes for run in runs[1::2]):.0f} MB resident")
        error = np.abs((spilled.estimates - in_memory.estimates) / in_memory.std_errors).max()
        yield format_row(
            title, "0.5x", spilled.seconds, error, "oddsfit in memory", in_memory.seconds, 0
        )
