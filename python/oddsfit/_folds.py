"""Fits the paths of cross-validation's training sets concurrently, on threads."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arrays import Arrays
from ._options import Options
from ._solution import ClassifierSettings, Solution, fit_classifier

Scores = TypeVar("Scores")


def fit_fold_paths(
    data: Arrays,
    settings: ClassifierSettings,
    options: Options,
    tasks: list[tuple[NDArray[np.int64], float]],
    worker_count: int,
    score_path: Callable[[int, Solution], Scores],
) -> Generator[tuple[Solution, Scores], None, None]:
    """Yields the path and the scores of each task, in order. Closing it cancels the other tasks.

    A task is the indices of a training set, and an l1_ratio. `score_path` receives the task's index
    and its path, on the thread that fitted the path.
    """
    cancel_flag = bytearray(1)

    def run_task(index: int) -> tuple[Solution, Scores]:
        training_rows, l1_ratio = tasks[index]
        path = fit_classifier(
            data,
            settings._replace(training_rows=training_rows),
            options | {"path": True, "l1_ratio": l1_ratio, "cancel_flag": cancel_flag},
        )
        return path, score_path(index, path)

    if worker_count == 1:
        yield from map(run_task, range(len(tasks)))
        return
    pool = ThreadPoolExecutor(worker_count)
    try:
        pending = deque(pool.submit(run_task, index) for index in range(len(tasks)))
        while pending:
            yield pending.popleft().result()
    finally:
        cancel_flag[0] = 1
        pool.shutdown(cancel_futures=True)
