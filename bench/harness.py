"""Times oddsfit against baseline libraries on the same input.

Each baseline runs at the loosest setting that is still exact, meaning that its error is within the
tolerance. The runs alternate, and the shortest of several times is reported.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

TOLERANCE = 1e-3  # the largest error of a coefficient, in standard errors
PENALISED_TOLERANCE = 1e-6  # relative to the optimal objective
ROUND_COUNT = 5
MAX_ITERATIONS = 1024
COOLDOWN_SECONDS = 0.25  # lets the threads of the previous run stop spinning


@dataclass
class ReferenceFit:
    """The maximum-likelihood estimate and its standard errors, with the intercept first."""

    estimate: np.ndarray
    std_error: np.ndarray

    @classmethod
    def fit_newton(cls, x, y):
        """Fits the logit model by Newton's method in NumPy, on standardised columns."""
        mean, std = x.mean(0, dtype=float), x.std(0, dtype=float)
        z = np.column_stack([np.ones(len(x)), (x - mean) / std])
        theta = np.zeros(z.shape[1])
        for _ in range(50):
            mu = expit(z @ theta)
            root = z * np.sqrt(mu * (1 - mu))[:, None]
            covariance = np.linalg.inv(root.T @ root)
            step = covariance @ (z.T @ (y - mu))
            theta += step
            if np.max(np.abs(step) / np.sqrt(np.diag(covariance))) < 1e-7:
                break
        transform = np.diag(np.r_[1, 1 / std])
        transform[0, 1:] = -mean / std
        return cls(transform @ theta, np.sqrt(np.diag(transform @ covariance @ transform.T)))

    def measure_error(self, estimate):
        """Returns the largest error of a coefficient of `estimate`, in standard errors."""
        return float(np.max(np.abs(estimate - self.estimate) / self.std_error))


@dataclass
class TimedResult:
    """The result of a baseline that runs in another process and measures its own time."""

    seconds: float
    estimate: np.ndarray


@dataclass
class Runner:
    """A solver and its best run so far.

    `run(iterations)` returns an estimate or a TimedResult. It ignores its argument unless
    `is_tunable` is true.
    """

    name: str
    run: Callable
    is_tunable: bool = True
    tolerance: float = TOLERANCE
    iterations: int = 0
    inexact_iterations: int = 0  # the largest setting that is known to miss the tolerance
    seconds: float = 0.0
    error: float = np.inf

    @property
    def is_exact(self):
        return self.error <= self.tolerance and np.isfinite(self.error)

    @property
    def can_tighten(self):
        return self.iterations < (MAX_ITERATIONS if self.is_tunable else 1)

    def describe_setting(self):
        return f"{self.iterations} iterations" if self.is_tunable else ""

    def get_argument(self, iterations):
        return iterations

    def choose_next_iterations(self):
        return max(4, 2 * self.iterations)

    def measure_run(self, iterations, measure_error):
        """Returns the seconds and the error of one run."""
        time.sleep(COOLDOWN_SECONDS)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            start = time.perf_counter()
            estimate = self.run(self.get_argument(iterations))
            seconds = time.perf_counter() - start
        if isinstance(estimate, TimedResult):
            seconds, estimate = estimate.seconds, estimate.estimate
        return seconds, measure_error(estimate)

    def tighten_setting(self, measure_error):
        self.inexact_iterations, self.iterations = self.iterations, self.choose_next_iterations()
        self.seconds, self.error = self.measure_run(self.iterations, measure_error)

    def repeat_run(self, measure_error):
        """Some solvers are randomised, so a faster run counts only if it is still exact."""
        seconds, error = self.measure_run(self.iterations, measure_error)
        if seconds < self.seconds and (error <= self.tolerance or not self.is_exact):
            self.seconds, self.error = seconds, error

    def bisect_setting(self, measure_error):
        """Finds the smallest iteration count that is exact, to within 5%."""
        while self.is_tunable and (
            self.iterations - self.inexact_iterations > max(1, self.iterations // 20)
        ):
            middle = (self.inexact_iterations + self.iterations) // 2
            seconds, error = self.measure_run(middle, measure_error)
            if error <= self.tolerance:
                self.iterations, self.seconds, self.error = middle, seconds, error
            else:
                self.inexact_iterations = middle


@dataclass
class ToleranceRunner(Runner):
    """`run(tol)` takes the solver's own tolerance, which is 10^(1 - iterations / 4)."""

    tolerance: float = PENALISED_TOLERANCE
    inexact_seconds: float = 0.0  # the time at `inexact_iterations`

    @property
    def can_tighten(self):
        return self.get_argument(self.iterations) > 1e-12

    def describe_setting(self):
        return f"tol {self.get_argument(self.iterations):.1e}"

    def get_argument(self, iterations):
        return 10 ** (1 - iterations / 4)

    def choose_next_iterations(self):
        """Divides tol by at most 10, assuming that the error is proportional to tol squared."""
        increment = 2 * np.log10(self.error / self.tolerance)
        return self.iterations + int(np.ceil(np.fmin(increment, 4)))

    def tighten_setting(self, measure_error):
        self.inexact_seconds = self.seconds
        super().tighten_setting(measure_error)

    def bisect_setting(self, measure_error):
        """Stops once the interval is narrow in time, in tol or in the error."""
        while (
            self.inexact_seconds < 0.85 * self.seconds
            and self.iterations - self.inexact_iterations > 1 / 8
            and self.error < self.tolerance / 2
        ):
            middle = (self.inexact_iterations + self.iterations) / 2
            seconds, error = self.measure_run(middle, measure_error)
            if error <= self.tolerance:
                self.iterations, self.seconds, self.error = middle, seconds, error
            else:
                self.inexact_iterations, self.inexact_seconds = middle, seconds


def calibrate_baselines(baselines, measure_error):
    """Finds each baseline's loosest exact setting, and returns those near the fastest.

    The fastest inexact baseline is always tightened next. A baseline is abandoned once it is slower
    than an exact one without being exact itself.
    """

    def get_best_seconds():
        return min((runner.seconds for runner in baselines if runner.is_exact), default=np.inf)

    def is_candidate(runner):
        return not runner.is_exact and runner.can_tighten and runner.seconds < get_best_seconds()

    while candidates := [runner for runner in baselines if is_candidate(runner)]:
        min(candidates, key=lambda runner: runner.seconds).tighten_setting(measure_error)
    for runner in sorted(baselines, key=lambda runner: runner.seconds):
        if runner.is_exact and runner.seconds < 2.5 * get_best_seconds():
            runner.bisect_setting(measure_error)
    max_seconds = 1.5 * get_best_seconds()
    return [runner for runner in baselines if runner.is_exact and runner.seconds < max_seconds]


def measure_best_times(*functions, round_count=ROUND_COUNT, call_count=1):
    """Returns the shortest time per call of each function. The functions alternate."""
    best_times = [np.inf] * len(functions)
    for _ in range(round_count):
        for k, function in enumerate(functions):
            time.sleep(COOLDOWN_SECONDS)
            start = time.perf_counter()
            for _ in range(call_count):
                function()
            best_times[k] = min(best_times[k], (time.perf_counter() - start) / call_count)
    return best_times


def format_seconds(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.01 else f"{seconds * 1e6:,.0f} µs"


def format_row(title, target, seconds, error, baseline_name, baseline_seconds, baseline_error):
    """Returns a row of the summary table in Markdown. `seconds` and `error` are oddsfit's."""
    return (
        f"| {title} | {format_seconds(seconds)} | {error:.0e} | {baseline_name} "
        f"| {format_seconds(baseline_seconds)} | {baseline_error:.0e} "
        f"| {baseline_seconds / seconds:.1f}x | {target} |"
    )


def choose_round_count(seconds):
    return ROUND_COUNT if seconds < 8 else 2 if seconds < 45 else 1


def compare_solvers(title, target, run_oddsfit, baselines, measure_error):
    """Prints the time and the error of every solver, and returns a row of the summary table."""
    print(f"\n{title}", flush=True)
    oddsfit = Runner("oddsfit", run_oddsfit, is_tunable=False, tolerance=baselines[0].tolerance)
    oddsfit.tighten_setting(measure_error)
    candidates = calibrate_baselines(baselines, measure_error)
    for round_index in range(1, ROUND_COUNT):
        for runner in [oddsfit, *candidates]:
            if round_index < choose_round_count(runner.seconds):
                runner.repeat_run(measure_error)
    for runner in [oddsfit, *baselines]:
        status = "" if runner.is_exact else "  not exact"
        print(
            f"  {runner.name:38}{runner.describe_setting():>16}{runner.seconds:9.3f} s"
            f"   error {runner.error:.1e}{status}",
            flush=True,
        )
    fastest = min(baselines, key=lambda runner: (not runner.is_exact, runner.seconds))
    title += "" if oddsfit.is_exact else " (oddsfit is not exact)"
    name = fastest.name if fastest.is_exact else f"{fastest.name} (not exact)"
    return format_row(
        title, target, oddsfit.seconds, oddsfit.error, name, fastest.seconds, fastest.error
    )
