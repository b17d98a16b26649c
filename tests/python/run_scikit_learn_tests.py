"""Runs the installed scikit-learn's test_logistic.py on the estimators. Arguments go to pytest.

The tests in EXPECTED_FAILURES are expected to fail, and those of its private solvers are skipped.
"""

import inspect
import re
import sys

import pytest
from sklearn.linear_model.tests import test_logistic

import oddsfit

# Reasons, each with patterns for the start of a test's name.
EXPECTED_FAILURES = {
    "every solver supports every problem, whereas scikit-learn's raise errors": [
        "test_check_solver_option",
        "test_liblinear_multiclass_raises",
        "test_liblinear_with_large_values",
        "test_large_sparse_matrix.*(liblinear|sag)",
    ],
    "the solution is exact, so random_state does not change it": [
        "test_liblinear_dual_random_state"
    ],
    "it expects the ConvergenceWarning to name one of scikit-learn's solvers": [
        "test_max_iter",
        "test_newton_cholesky_fallback_to_lbfgs",
    ],
    "float32 gives float32 whatever the solver": ["test_dtype_match.*liblinear"],
    "the data is separated, which gives a SeparationWarning": ["test_c_inf_no_warning"],
    "without a penalty, a step also uses the earlier steps of its fit": [
        "test_warm_start_newton_solver.inf"
    ],
    "callbacks are not supported": ["test_logistic_regression_callback_support"],
}


class EstimatorSubstitution:
    def pytest_collection_modifyitems(self, items):
        replacements = {
            getattr(test_logistic, name): getattr(oddsfit, name)
            for name in ("LogisticRegression", "LogisticRegressionCV")
        }
        vars(test_logistic).update({kind.__name__: kind for kind in replacements.values()})
        for item in items:
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            for name, value in parameters.items():
                if inspect.isclass(value):
                    parameters[name] = replacements.get(value, value)
            source = inspect.getsource(item.function)
            if "_logistic_regression_path" in source or "_log_reg_scoring_path(" in source:
                item.add_marker(pytest.mark.skip("it calls scikit-learn's private solver"))
            for reason, names in EXPECTED_FAILURES.items():
                if any(re.match(name, item.name) for name in names):
                    item.add_marker(pytest.mark.xfail(reason=reason))


if __name__ == "__main__":
    arguments = [test_logistic.__file__, "-q", "-p", "no:cacheprovider", *sys.argv[1:]]
    sys.exit(pytest.main(arguments, plugins=[EstimatorSubstitution()]))
