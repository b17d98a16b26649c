"""The package inside a host process: threads, signals and forks. Each test starts a process."""

import os
import subprocess
import sys

import pytest

from binding import BUILD

PRELUDE = """
import os, signal, threading, time
import numpy as np
import oddsfit
from oddsfit import LogisticRegression

rng = np.random.default_rng(0)
x = rng.standard_normal((100_000, 20))
y = rng.random(100_000) < 0.4

def fit_slope(_=None):
    return LogisticRegression().fit(x, y).coef_[0, 0]

def count_new_threads():
    before = len(os.listdir("/proc/self/task"))
    fit_slope()
    return len(os.listdir("/proc/self/task")) - before

def run_endless_fit():
    data = {"y": y, "x": x[:, 0]}
    oddsfit.fit("y ~ x", data, solver="gd", learning_rate=1e-9, max_iterations=10**9)
"""
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it has one core")


def run_script(script, prelude=PRELUDE, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    done = subprocess.run(
        [sys.executable, "-c", prelude + script],
        env=inherited | {"PYTHONPATH": str(BUILD / "python")} | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_other_threads_run_and_ctrl_c_stops_a_fit():
    script = """
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    run_endless_fit()
except KeyboardInterrupt:
    print("stopped", np.isfinite(fit_slope()))
"""
    assert run_script(script) == "stopped True"


def test_interruption_leaves_no_threads_of_cross_validation():
    script = """
def interrupt(*_):
    raise KeyboardInterrupt

search = oddsfit.LogisticRegressionCV(
    Cs=3, l1_ratios=[0], scoring=interrupt, n_jobs=2, use_legacy_attributes=False
)
try:
    search.fit(x, y)
except KeyboardInterrupt:
    print(threading.active_count())
"""
    assert run_script(script) == "1"


def test_path_needs_neither_scikit_learn_nor_scipy():
    script = """
import sys
sys.modules.update(sklearn=None, scipy=None, joblib=None)
import numpy as np
import oddsfit

x = np.random.default_rng(0).standard_normal((60, 4))
path = oddsfit.path(x, np.arange(60) % 3, n_lambdas=5, cv=3)
print(path.coef.shape, path.predict(x).shape)
"""
    assert run_script(script, prelude="") == "(5, 3, 4) (60, 3)"


@needs_two_cores
def test_every_thread_limit_is_respected():
    count = "print(count_new_threads())"
    assert int(run_script(count)) > 0
    assert run_script(count, OMP_NUM_THREADS="1") == "0"
    assert run_script("os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n" + count) == "0"
    assert (
        run_script("import threadpoolctl\nwith threadpoolctl.threadpool_limits(1):\n    " + count)
        == "0"
    )


def test_forked_child_fits_after_its_parent_has():
    script = """
import multiprocessing
first = fit_slope()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit_slope, range(4)) == [first] * 4 and fit_slope() == first)
"""
    assert run_script(script) == "True"


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_fits_under_joblib(backend):
    script = f"""
from joblib import Parallel, delayed
slopes = Parallel(2, backend={backend!r})(delayed(fit_slope)() for _ in range(6))
print(np.allclose(slopes, fit_slope(), rtol=1e-9))
"""
    assert run_script(script) == "True"


def test_coexists_with_pytorch():
    if subprocess.run(
        [sys.executable, "-c", "import torch"], capture_output=True, check=False
    ).returncode:
        pytest.skip("PyTorch is not installed")
    script = """
first = fit_slope()
import torch
threads = torch.get_num_threads()
gram = (torch.from_numpy(x).T @ torch.from_numpy(x)).numpy()
print(np.allclose(gram, x.T @ x), fit_slope() == first, torch.get_num_threads() == threads)
"""
    assert run_script(script) == "True True True"
