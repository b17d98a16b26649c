"""Runs acceptance cases from pandas and polars frames: cases_from_frames.py DIRECTORY...

The cases' check_cases.py must be on the module path.
"""

import argparse
import json
import sys
import warnings
from pathlib import Path

import pandas as pd
import polars as pl
from check_cases import differences

import oddsfit

READERS = {
    "pandas": pd.read_csv,
    "polars": lambda path: pl.read_csv(path, null_values="NA", infer_schema_length=None),
}


def parse_options(arguments):
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    for name in ("formula", "--event", "--weights", "--solver", "--cov", "--cluster", "--ci"):
        parser.add_argument(name)
    parser.add_argument("--level", type=float)
    parser.add_argument("--lambda", type=float, dest="lambda_")
    parser.add_argument("--l1-ratio", type=float)
    parser.add_argument("--multinomial", action="store_true")
    parser.add_argument("--sampling-weights")
    parser.add_argument("--term-tests", action="store_true")
    parser.add_argument("--margins", action="store_true")
    parser.add_argument("--firth", action="store_true")
    parser.add_argument("--no-standardize", action="store_false", dest="standardize")
    return vars(parser.parse_args(arguments))


def find_failures(case, path, read):
    try:
        result = oddsfit.fit(data=read(path), **parse_options(case["args"])).to_dict()
    except ValueError as error:
        return [str(error) for word in case.get("error", ["\0"]) if word not in str(error)]
    if "error" in case:
        return ["expected an error"]
    from_file = oddsfit.fit(data=path, **parse_options(case["args"])).to_dict()
    for key in ("coefficients", "term_tests", "nonlinearity_tests", "margins"):
        from_file[key] = {entry["name"]: entry for entry in from_file[key]}
    del from_file["iterations"]
    return [
        *differences(case["expect"], result, case.get("rtol", 1e-6), case.get("atol", 1e-9)),
        *differences(from_file, result, 1e-6, 1e-12),
    ]


def main():
    warnings.simplefilter("ignore", oddsfit.SeparationWarning)
    outcomes = []
    for file in sorted(
        path for directory in sys.argv[1:] for path in Path(directory).rglob("case.json")
    ):
        case = json.loads(file.read_text())
        for name, read in READERS.items():
            failures = find_failures(case, file.parent / case["data"], read)
            outcomes.append(not failures)
            if failures:
                print(f"FAIL {file.parent.name} from {name}", *failures[:5], sep="\n    ")
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    return not outcomes or not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())
