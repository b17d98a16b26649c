"""Stops scikit-learn's L-BFGS and Newton-CG at their first exact iteration, in a single run.

A search for that iteration would repeat fits that take minutes. Both solvers compute the objective
in every iteration, so monitoring it adds no work.
"""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import optimize
from sklearn.utils import optimize as newton_cg

from harness import PENALISED_TOLERANCE


class EarlyStopping:
    """Stops a fit once it is exact, or once it has taken longer than the fastest exact fit."""

    def __init__(self, min_objective):
        self.target_objective = min_objective * (1 + 0.99 * PENALISED_TOLERANCE)
        self.best_seconds = np.inf

    def fit_model(self, model, x, y, objective_scale):
        """`objective_scale` converts the solver's objective to the scale of `min_objective`."""
        start, search_line = time.perf_counter(), newton_cg._line_search_wolfe12

        def should_stop(objective):
            seconds = time.perf_counter() - start
            if objective_scale * objective <= self.target_objective:
                self.best_seconds = min(self.best_seconds, seconds)
            return seconds >= self.best_seconds

        def check_iteration(intermediate_result):
            if should_stop(intermediate_result.fun):
                raise StopIteration

        def search_line_and_check(function, gradient, point, direction, *arguments, **options):
            result = search_line(function, gradient, point, direction, *arguments, **options)
            if should_stop(result[3]):
                point += result[0] * direction
                raise newton_cg._LineSearchError  # the solver then returns `point`
            return result

        with (
            patch.object(
                optimize, "minimize", partial(optimize.minimize, callback=check_iteration)
            ),
            patch.object(newton_cg, "_line_search_wolfe12", search_line_and_check),
        ):
            return model.fit(x, y)
