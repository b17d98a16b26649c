"""Penalised probit and complementary log-log fits, against SciPy's L-BFGS-B."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.optimize import minimize

from binding import fit

# The distribution whose distribution function is the inverse link, for each oddsfit_link.
DISTRIBUTIONS = {1: stats.norm, 2: stats.gumbel_l}


def make_objective(x, y, distribution, lambda_, l1_ratio):
    """Returns the objective and its gradient in [intercept, positive parts, negative parts]."""

    def evaluate_objective(parameters):
        positive, negative = np.split(parameters[1:], 2)
        slopes = positive - negative
        eta = parameters[0] + x @ slopes
        log_probability = np.where(y, distribution.logcdf(eta), distribution.logsf(eta))
        residual = (1 - 2 * y) * np.exp(distribution.logpdf(eta) - log_probability) / len(y)
        l1, l2 = lambda_ * l1_ratio, lambda_ * (1 - l1_ratio)
        gradient = x.T @ residual + l2 * slopes
        objective = -log_probability.mean() + l1 * parameters[1:].sum() + l2 * slopes @ slopes / 2
        return objective, np.r_[residual.sum(), l1 + gradient, l1 - gradient]

    return evaluate_objective


@pytest.mark.parametrize("link", DISTRIBUTIONS)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(300, 8), (60_000, 12), (150, 900), (6000, 12_000)])
def test_penalised_fit_reaches_the_min_objective(shape, l1_ratio, link):
    rng = np.random.default_rng(0)
    if shape[1] > 10_000:  # too wide for the dense Hessian, so the duality gap ends the fit
        x, lambda_ = sparse.random_array(shape, density=0.004, rng=rng, format="csr"), 1e-4
    else:
        x, lambda_ = rng.standard_normal(shape), 0.02
    eta = x @ rng.standard_normal(shape[1])
    y = (rng.random(shape[0]) < DISTRIBUTIONS[link].cdf(eta / eta.std() - 0.5)).astype(float)
    result = fit(x, y, link=link, lambda_=lambda_, l1_ratio=l1_ratio, standardize=False)
    evaluate_objective = make_objective(x, y, DISTRIBUTIONS[link], lambda_, l1_ratio)
    slopes = np.nan_to_num(result.estimate[1:])
    start = np.r_[result.estimate[0], np.maximum(slopes, 0), np.maximum(-slopes, 0)]
    assert result.objective == pytest.approx(evaluate_objective(start)[0], 1e-9)
    refined = minimize(
        evaluate_objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] + [(0, None)] * (2 * shape[1]),
        options={"ftol": 0, "gtol": 0, "maxiter": 60},
    )
    assert result.objective <= refined.fun * (1 + 1e-6)
    assert np.count_nonzero(slopes) > 3
