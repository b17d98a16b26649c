"""Runs acceptance cases on two executors, against one machine: cases_on_spark.py DIRECTORY...

The cases' check_cases.py must be on the module path.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import oddsfit
import oddsfit.spark
from cases_from_frames import READERS, parse_options
from cluster import local_cluster
from shards import assert_same_fit


def check_case(case, table, session):
    options = parse_options(case["args"])
    expected_words = ["gradient descent"] if options.get("solver") == "gd" else case.get("error")
    try:
        result = oddsfit.spark.fit(data=session.createDataFrame(table), **options)
    except ValueError as error:
        if not expected_words or any(word not in str(error) for word in expected_words):
            raise
        return
    assert not expected_words, "expected an error"
    assert_same_fit(result, oddsfit.fit(data=table, **options))


def main():
    warnings.simplefilter("ignore")
    files = sorted(
        path for directory in sys.argv[1:] for path in Path(directory).rglob("case.json")
    )
    failed = 0
    with tempfile.TemporaryDirectory() as directory, local_cluster(Path(directory)) as session:
        # Otherwise a small frame is one partition, on the driver.
        session.conf.set("spark.sql.execution.arrow.localRelationThreshold", "0")
        session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "16")
        for file in files:
            case = json.loads(file.read_text())
            try:
                check_case(case, READERS["polars"](file.parent / case["data"]).to_arrow(), session)
            except (AssertionError, ValueError) as error:
                failed += 1
                print(f"FAIL {file.parent.name}: {error}")
    print(f"{len(files) - failed} passed, {failed} failed")
    return not files or failed > 0


if __name__ == "__main__":
    sys.exit(main())
