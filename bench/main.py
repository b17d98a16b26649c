"""Runs the named benchmark groups, or all of them. Start it through bench/run."""

import subprocess
import sys
import tempfile
from pathlib import Path

import arrays
import evaluation
import files
import growth
import inference
import links
import paths
import penalised
import separated
import shapes
import spark
import tables
from binding import BUILD

TABLE_HEADER = (
    "| benchmark | oddsfit | error | baseline | baseline time | baseline error | speed-up "
    "| target |"
)


def benchmark_passes(_directory):
    print("\nOne pass over 1M x 100 (the target for a gradient is 1.4 times one read of the array)")
    for layout in (["row-major"], ["column-major"], ["row-major", "float32"]):
        process = subprocess.run(
            [BUILD / "bench_pass", "1000000", "100", *layout],
            capture_output=True,
            check=True,
            text=True,
        )
        print(f"  {' '.join(layout)}: {process.stdout}", end="")
    return []


# Each function takes a temporary directory and returns or yields rows of the summary table.
GROUPS = {
    "passes": benchmark_passes,
    "arrays": arrays.benchmark_unpenalised,
    "penalty": arrays.benchmark_ridge,
    "small": arrays.benchmark_small_calls,
    "sizes": shapes.benchmark_sizes,
    "c_api": shapes.benchmark_c_api,
    "types": shapes.benchmark_types,
    "signals": shapes.benchmark_signals,
    "factors": shapes.benchmark_factors,
    "factor_position": shapes.benchmark_factor_positions,
    "links": links.benchmark_links,
    "csv": tables.benchmark_csv_files,
    "flights": tables.benchmark_flights,
    "firth": separated.benchmark_firth,
    "separation": separated.benchmark_separation,
    "files": files.benchmark_files,
    "spill": files.benchmark_spill,
    "inference": inference.benchmark_inference,
    "evaluation": evaluation.benchmark_evaluation,
    "growth": growth.benchmark_growth,
    "tall_path": paths.benchmark_tall_path,
    "wide_path": paths.benchmark_wide_path,
    "cv": paths.benchmark_cross_validation,
    "text_l2": penalised.benchmark_text_ridge,
    "text_l1": penalised.benchmark_text_lasso,
    "fashion": penalised.benchmark_fashion_mnist,
    "spark": spark.benchmark_spark,
    "other_strengths": penalised.benchmark_other_strengths,
}


def main():
    if unknown_names := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"there is no group {', '.join(unknown_names)}; choose from {', '.join(GROUPS)}")
    for name in sys.argv[1:] or GROUPS:
        with tempfile.TemporaryDirectory() as directory:
            rows = list(GROUPS[name](Path(directory)))
        if rows:
            print("", TABLE_HEADER, "| --- " * 8 + "|", *rows, sep="\n", flush=True)


if __name__ == "__main__":
    main()
