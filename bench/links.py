"""Benchmarks of probit and cloglog fits with standard errors, against statsmodels' GLM."""

import numpy as np
import statsmodels.api as sm

import oddsfit
from baselines import TIGHT_TOLERANCE
from harness import ReferenceFit, Runner, compare_solvers

STATSMODELS_LINKS = {"probit": sm.families.links.Probit(), "cloglog": sm.families.links.CLogLog()}
REFERENCE_ITERATIONS = 25


def compare_link(title, link_name, row_count, column_count):
    """Both sides report standard errors from the expected information."""
    rng, link = np.random.default_rng(7), STATSMODELS_LINKS[link_name]
    x = rng.standard_normal((row_count, column_count))
    eta = x @ rng.standard_normal(column_count)
    y = (rng.random(row_count) < link.inverse(0.8 * eta / eta.std() - 0.5)).astype(float)
    design = sm.add_constant(x)
    columns = {f"x{j}": x[:, j].copy() for j in range(column_count)} | {"y": y}

    def fit_oddsfit(_):
        result = oddsfit.fit("y ~ .", columns, link=link_name)
        return result.coefficients, result.std_errors

    def fit_statsmodels(iterations):
        model = sm.GLM(y, design, sm.families.Binomial(link))
        result = model.fit(maxiter=iterations, tol=TIGHT_TOLERANCE)
        return result.params, result.bse

    reference_fit = ReferenceFit(*fit_statsmodels(REFERENCE_ITERATIONS))

    def measure_error(result):
        estimate, std_errors = result
        std_error_error = np.abs(std_errors / reference_fit.std_error - 1).max()
        return max(reference_fit.measure_error(estimate), std_error_error)

    baselines = [Runner("statsmodels GLM", fit_statsmodels)]
    title = f"{link_name}, {title}, with standard errors"
    return compare_solvers(title, "10x", fit_oddsfit, baselines, measure_error)


def benchmark_links(_directory):
    for link_name in STATSMODELS_LINKS:
        yield compare_link("200k x 30", link_name, 200_000, 30)
