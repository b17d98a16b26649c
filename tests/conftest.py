import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from binding import BUILD

ROOT = Path(__file__).resolve().parents[1]
COMMAND = os.environ.get("ODDSFIT_COMMAND", BUILD / "oddsfit")
PENGUINS = ROOT / "examples" / "penguins.csv"
# Multiplies the number of random cases, for a longer hunt than CI makes.
CASE_MULTIPLIER = int(os.environ.get("ODDSFIT_TEST_EFFORT", "1"))
# glibc then overwrites freed memory, so a use after free changes the command's output.
MALLOC_CHECKS = {"MALLOC_PERTURB_": "65", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def run_command(*arguments, stdin=None, env=None, stdout=subprocess.PIPE):
    command = [COMMAND, *map(str, arguments)]
    process = subprocess.run(
        command,
        input=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
        timeout=120,
        env=os.environ | MALLOC_CHECKS | (env or {}),
        check=False,
    )
    process.stdout, process.stderr = (process.stdout or b"").decode(), process.stderr.decode()
    return process


def fit_json(*arguments, **options):
    process = run_command("fit", *arguments, "--json", **options)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def get_coefficient_field(result, key):
    return [coefficient[key] for coefficient in result["coefficients"]]


def assert_command_fails(process, *expected_texts, status=1):
    assert (process.returncode, process.stdout) == (status, "")
    for word in expected_texts:
        assert word in process.stderr


def simulate_outcomes(rng, eta):
    return (rng.random(len(eta)) < expit(eta)).astype(float)


def simulate_classes(rng, eta):
    """Draws from the softmax of each row."""
    return (eta + rng.gumbel(size=eta.shape)).argmax(1)


@pytest.fixture
def write_file(tmp_path):
    """Saves text, bytes, or a dict of columns as CSV, and returns the path."""

    def write_content(content, name="data.csv"):
        path = tmp_path / name
        if isinstance(content, dict):
            with path.open("w", newline="", encoding="utf-8") as file:
                rows = zip(
                    *(np.asarray(values).tolist() for values in content.values()), strict=True
                )
                csv.writer(file, lineterminator="\n").writerows([content, *rows])
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content
