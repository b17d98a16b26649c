"""Exports the model of each acceptance case, and runs it: cases_exported.py DIRECTORY..."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import oddsfit
from cases_from_frames import parse_options
from export_runners import predict_in_c, predict_in_duckdb, predict_in_sqlite, start_postgres


def compute_max_errors(case, path, runners):
    frame = pd.read_csv(path)
    result = oddsfit.fit(data=path, **parse_options(case["args"]))
    frame = frame[:: len(frame) // 2000 + 1]
    expected = np.nan_to_num(result.predict(frame), nan=-1)
    return [np.abs(np.nan_to_num(run(result, frame), nan=-1) - expected).max() for run in runners]


def main():
    warnings.simplefilter("ignore", oddsfit.SeparationWarning)
    max_errors = []
    with start_postgres() as predict_in_postgres:
        runners = [predict_in_c, predict_in_sqlite, predict_in_duckdb, predict_in_postgres]
        for file in sorted(
            path for directory in sys.argv[1:] for path in Path(directory).rglob("case.json")
        ):
            case = json.loads(file.read_text())
            if "error" in case:
                continue
            errors = compute_max_errors(case, file.parent / case["data"], runners)
            max_errors.append(max(errors))
            if max_errors[-1] > 1e-12:
                print(
                    f"FAIL {file.parent.name}: C, SQLite, DuckDB and PostgreSQL are off by", *errors
                )
    print(f"{len(max_errors)} models exported; the largest difference is {max(max_errors):.1e}")
    return int(max(max_errors) > 1e-12)


if __name__ == "__main__":
    sys.exit(main())
