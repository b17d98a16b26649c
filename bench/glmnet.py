"""R's glmnet as a baseline, timed inside R."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

from harness import TimedResult


def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


class Glmnet:
    """Passes x and y to glmnet.R through files in `directory`."""

    def __init__(self, x, y, directory):
        self.directory, self.shape = directory, x.shape
        x.T.tofile(directory / "x")
        y.tofile(directory / "y")

    def fit_path(self, fold_count=0, core_count=1):
        """Sets `lambdas` and `selected_lambda`. The estimate has a row for each lambda."""
        script = Path(__file__).with_suffix(".R")
        arguments = map(str, (self.directory, self.shape[0], fold_count, core_count))
        subprocess.run(["Rscript", script, *arguments], check=True)
        values = np.fromfile(self.directory / "path")
        table = values[2:].reshape(-1, self.shape[1] + 2)
        self.lambdas, self.selected_lambda = table[:, 0].copy(), values[1]
        return TimedResult(values[0], table[:, 1:])
