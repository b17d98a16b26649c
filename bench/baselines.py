"""The baseline libraries for dense arrays, as runners that take an iteration count."""

import logging

import numpy as np
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression
from sklearnex.linear_model import LogisticRegression as IntelLogisticRegression

from harness import TOLERANCE, Runner

logging.getLogger("sklearnex").setLevel(logging.ERROR)

# Each of these disables one stopping rule, so that the other rule decides.
TIGHT_TOLERANCE = 1e-14
UNLIMITED_ITERATIONS = 100_000


def get_estimate(model):
    """Returns the intercept and then the slopes of a fitted binary estimator."""
    return np.r_[np.ravel(model.intercept_), np.ravel(model.coef_)]


def create_glum_model(iterations, alpha=0, **options):
    return GeneralizedLinearRegressor(
        family="binomial",
        alpha=alpha,
        l1_ratio=0,
        gradient_tol=TIGHT_TOLERANCE,
        max_iter=iterations,
        **options,
    )


def list_array_baselines(x, y, c=np.inf, tolerance=TOLERANCE):
    """`c` is scikit-learn's C, the inverse of the ridge penalty."""

    def create_factory(estimator_class, solver, c):
        return lambda iterations: estimator_class(
            C=c, solver=solver, tol=TIGHT_TOLERANCE, max_iter=iterations
        )

    factories = {
        # With C=inf, scikit-learn-intelex falls back to scikit-learn.
        "scikit-learn-intelex": create_factory(IntelLogisticRegression, "lbfgs", min(c, 1e300)),
        **{
            f"scikit-learn {solver}": create_factory(LogisticRegression, solver, c)
            for solver in ("lbfgs", "newton-cholesky", "newton-cg")
        },
        "glum": lambda iterations: create_glum_model(iterations, alpha=1 / (c * len(y))),
    }
    return [
        Runner(
            name,
            lambda iterations, factory=factory: get_estimate(factory(iterations).fit(x, y)),
            tolerance=tolerance,
        )
        for name, factory in factories.items()
    ]
