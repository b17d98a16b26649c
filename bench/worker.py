"""Runs and times a baseline in a subprocess, for libraries that cannot share one environment."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from harness import TimedResult

ISOLATED_PYTHON = Path(__file__).parent.parent / ".venv-bench-isolated" / "bin" / "python"
CORE_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def create_liblinear_solver(x, y):
    from liblinear.liblinearutil import problem, train

    converted_problem = problem(y, x)

    def fit_model(options):
        model = train(converted_problem, f"-q {options}")
        sign = 1 if model.get_labels()[0] == 1 else -1
        return sign * np.ctypeslib.as_array(model.w, (x.shape[1],))

    return fit_model


def create_adelie_solver(x, y, lambdas):
    from adelie import glm, grpnet

    x = np.asfortranarray(x)

    def fit_path(thread_count):
        state = grpnet(
            x,
            glm.binomial(y),
            lmda_path=lambdas,
            n_threads=thread_count,
            early_exit=False,
            progress_bar=False,
        )
        return np.column_stack([state.intercepts, state.betas.toarray()])

    return fit_path


@contextmanager
def start_worker(python, create_solver, *data):
    """Yields a proxy for `create_solver(*data)` in the interpreter `python`.

    Each call of the proxy returns a TimedResult, which excludes the creation of the solver.
    """
    connection, child_connection = Pipe()
    command = [python, __file__, create_solver.__name__, str(child_connection.fileno())]

    def send_request(request):
        connection.send(request)
        return connection.recv()

    with subprocess.Popen(command, pass_fds=[child_connection.fileno()]), connection:
        child_connection.close()
        send_request(data)
        yield send_request


def serve_requests(create_solver, connection):
    solver = create_solver(*connection.recv())
    connection.send(None)
    while True:
        try:
            setting = connection.recv()
        except EOFError:
            return
        start = time.perf_counter()
        estimate = solver(setting)
        connection.send(TimedResult(time.perf_counter() - start, estimate))


if __name__ == "__main__":
    serve_requests(globals()[sys.argv[1]], Connection(int(sys.argv[2])))
