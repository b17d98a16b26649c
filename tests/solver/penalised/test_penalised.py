"""Penalties and bounds. The problem is convex, so an estimate that satisfies the KKT conditions,
which the reference computes independently, is the optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from binding import FitError, fit
from conftest import CASE_MULTIPLIER, simulate_classes, simulate_outcomes
from reference import PenalisedReference


def make_random_problem(rng, row_count, column_count):
    """Returns random settings and data with correlated, rare, duplicate and constant columns."""
    x = rng.standard_normal((row_count, column_count)) + rng.choice(
        [0, 1, 5]
    ) * rng.standard_normal((row_count, 1))
    x *= rng.random((row_count, column_count)) < rng.choice([0.05, 0.3, 1, 1], column_count)
    if column_count > 3 and rng.random() < 0.3:
        x[:, 1], x[:, 2] = x[:, 0], 3
    class_count = int(rng.choice([0, 0, 0, 3, 4]))
    signal = (
        x[:, :8]
        @ rng.standard_normal((min(column_count, 8), max(class_count, 1)))
        * rng.choice([0.2, 2])
    )
    y = simulate_classes(rng, signal) if class_count else simulate_outcomes(rng, signal[:, 0])
    y[: max(class_count, 2)] = range(max(class_count, 2))
    x *= 10 ** (rng.choice([0, 1.5]) * rng.uniform(-1, 1, column_count))
    settings = {
        "n_labels": class_count,
        "l1_ratio": rng.choice([0, 0.3, 1, 1]),
        "intercept": rng.random() < 0.8,
        "standardize": rng.random() < 0.6,
    }
    if rng.random() < 0.3:
        settings["weights"] = np.r_[
            np.ones(4), rng.integers(0, 4, row_count - 4)
        ] * 10.0 ** rng.integers(-2, 3)
    if rng.random() < 0.2 and not class_count:
        settings["offset"] = rng.standard_normal(row_count)
    if rng.random() < 0.3:
        settings["penalty_factors"] = rng.choice([0.1, 1, 3], column_count)
    if rng.random() < 0.3:
        settings["lower"] = rng.choice(
            [-np.inf, -0.1, 0, 0.01], column_count, p=[0.4, 0.25, 0.3, 0.05]
        )
        settings["upper"] = rng.choice([np.inf, 0.2], column_count)
    forms = [np.asarray, np.asfortranarray, np.float32, sparse.csr_array, sparse.csc_array]
    return forms[rng.integers(len(forms))](x), y, settings


SHAPES = [(8, 1), (30, 5), (200, 17), (25, 60), (60, 400), (1500, 40), (400, 250)]


@pytest.mark.parametrize("seed", range(4 * CASE_MULTIPLIER))
def test_small_fits_satisfy_kkt_conditions(seed):
    for case in range(70):
        rng = np.random.default_rng([seed, case])
        x, y, settings = make_random_problem(rng, *SHAPES[case % len(SHAPES)])
        lambda_ = 10 ** rng.uniform(-5, 0)
        print("case", case, lambda_, settings.keys())
        result = fit(x, y, lambda_=lambda_, **settings)
        problem = PenalisedReference(x, y, **settings)
        assert problem.compute_kkt_violation(result.estimate, lambda_) < 1e-8
        assert result.objective == pytest.approx(
            problem.compute_objective(result.estimate, lambda_), 1e-9
        )
        assert result.optimality < 1e-6
        assert np.isnan(result.std_error).all()


@pytest.mark.parametrize("seed", range(2 * CASE_MULTIPLIER))
def test_every_point_of_a_path_is_the_optimum(seed):
    for case in range(21):
        rng = np.random.default_rng([seed, case, 1])
        x, y, settings = make_random_problem(rng, *SHAPES[case % len(SHAPES)])
        print("case", case)
        path = fit(x, y, path=True, n_lambdas=25, **settings).path
        problem = PenalisedReference(x, y, **settings)
        for lambda_, estimate, deviance in zip(
            path.lambda_, path.estimate, path.deviance, strict=True
        ):
            assert problem.compute_kkt_violation(estimate, lambda_) < 1e-8 * max(1, lambda_)
            total = np.sum(settings.get("weights", np.ones(len(y))))
            assert deviance == pytest.approx(2 * total * problem.compute_parts(estimate)[1], 1e-8)


def test_the_path_starts_where_the_first_coefficient_enters():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 6))
    y, offset = simulate_outcomes(rng, x[:, :3].sum(1)), rng.standard_normal(300)
    settings = {"l1_ratio": 0.5, "offset": offset, "penalty_factors": [0, 2, 1, 1, 1, 1]}
    path = fit(x, y, path=True, **settings).path
    assert len(path.lambda_) == 100
    assert path.lambda_[-1] / path.lambda_[0] == pytest.approx(1e-4)
    assert path.n_nonzero[0] == 1
    assert path.chosen == 99
    assert (
        np.count_nonzero(fit(x, y, lambda_=path.lambda_[0] * (1 - 1e-6), **settings).estimate) == 3
    )


def test_given_lambdas_keep_their_order():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 4))
    y, lambdas = simulate_outcomes(rng, x[:, 0]), [0.01, 0.2, 0.001, 0.05, 0.2]
    result = fit(x, y, path=True, lambdas=lambdas, l1_ratio=1)
    assert_array_equal(result.path.lambda_, lambdas)
    assert result.lambda_ == 0.001
    for lambda_, estimate in zip(lambdas, result.path.estimate, strict=True):
        assert_allclose(estimate, fit(x, y, lambda_=lambda_, l1_ratio=1).estimate, atol=1e-10)


def refine_objective(problem, estimate, lambda_):
    """Returns the objective after FISTA steps from `estimate`, on standardised columns."""
    x = problem.x
    spread = PenalisedReference(x, problem.y).unit
    scale = np.where(spread > 0, spread, np.inf)
    coefficients = np.nan_to_num(estimate).reshape(-1, x.shape[1] + 1)

    def unstandardise_estimate(z):
        slopes = z[:, 1:] / scale
        return np.c_[z[:, 0] - slopes @ problem.mean, slopes]

    def compute_gradient(z):
        residuals = problem.compute_parts(unstandardise_estimate(z))[2]
        sums = residuals.sum(0)[:, None]
        return np.c_[sums, ((x.T @ residuals).T - sums * problem.mean) / scale]

    l1_scale = np.r_[0, lambda_ * problem.unit / scale]
    l2_weight = (1 - problem.ratio) * l1_scale**2 / lambda_
    z = extrapolated = np.c_[
        coefficients[:, 0] + coefficients[:, 1:] @ problem.mean, coefficients[:, 1:] * spread
    ]
    min_objective, step_size = problem.compute_objective(estimate, lambda_), 4.0
    for step in range(150 if x.shape[0] < 10**5 else 15):
        moved = extrapolated - step_size * compute_gradient(extrapolated)
        new = np.sign(moved) * np.maximum(np.abs(moved) - step_size * problem.ratio * l1_scale, 0)
        new /= 1 + step_size * l2_weight
        objective = problem.compute_objective(unstandardise_estimate(new), lambda_)
        if objective > min_objective * (1 + 1e-13):
            extrapolated, step_size = z, step_size / 2
        else:
            z, extrapolated, min_objective = new, new + step / (step + 3) * (new - z), objective
    return min_objective


def make_large_matrix(rng, kind):
    if kind == "text":
        column_indices = np.minimum(rng.zipf(1.2, 600_000), 30_000) - 1
        x = sparse.csr_array((np.ones(600_000), (np.repeat(np.arange(20_000), 30), column_indices)))
        return x / 10
    shape = {"tall": (150_000, 30), "wide": (400, 12_000), "square": (3000, 1400)}[kind]
    return rng.standard_normal(shape) + rng.standard_normal((shape[0], 1))


@pytest.mark.parametrize("class_count", [0, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("kind", ["tall", "wide", "square", "text"])
def test_large_fits_are_within_1e_6_of_the_min_objective(kind, l1_ratio, class_count):
    rng = np.random.default_rng(1)
    x = make_large_matrix(rng, kind)
    signal = (
        x[:, :30] @ rng.standard_normal((30, max(class_count, 1))) * (3 if kind == "text" else 0.4)
    )
    y = simulate_classes(rng, signal) if class_count else simulate_outcomes(rng, signal[:, 0])
    settings = {"n_labels": class_count, "l1_ratio": l1_ratio, "standardize": kind != "text"}
    lambda_ = {"tall": 1e-3, "wide": 0.02, "square": 0.005, "text": 5e-5}[kind]
    result, problem = fit(x, y, lambda_=lambda_, **settings), PenalisedReference(x, y, **settings)
    assert result.objective == pytest.approx(
        problem.compute_objective(result.estimate, lambda_), 1e-9
    )
    assert result.objective < refine_objective(problem, result.estimate, lambda_) * (1 + 1e-6)
    violation = problem.compute_kkt_violation(result.estimate, lambda_)
    assert violation < 1e-3
    assert violation < 10 * result.optimality + 1e-12


@pytest.mark.parametrize("kind", ["tall", "wide", "text"])
def test_large_paths_miss_no_column(kind):
    rng = np.random.default_rng(2)
    x = make_large_matrix(rng, kind)
    y = simulate_outcomes(rng, x[:, :30] @ rng.standard_normal(30) * (3 if kind == "text" else 0.4))
    settings = {"l1_ratio": 1, "standardize": kind != "text"}
    path = fit(
        x, y, path=True, n_lambdas=40, lambda_=5e-5 if kind == "text" else 0, **settings
    ).path
    problem = PenalisedReference(x, y, **settings)
    for lambda_, estimate in zip(path.lambda_, path.estimate, strict=True):
        assert problem.compute_kkt_violation(estimate, lambda_) < 1e-5 + 0.005 * lambda_


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(("smoothness", "lambda_"), [(1, 1e-3), (2, 1e-2), (2, 3e-4)])
def test_lasso_converges_on_correlated_spectra(smoothness, lambda_, is_shuffled):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 11_000))
    for _ in range(smoothness):
        x = x.cumsum(1)
    y = simulate_outcomes(rng, (x[:, ::1000] / x[:, ::1000].std(0)) @ rng.standard_normal(11))
    x = x[:, rng.permutation(11_000)] if is_shuffled else x
    problem = PenalisedReference(x, y, l1_ratio=1)
    path_estimate = fit(x, y, l1_ratio=1, lambda_=lambda_, path=True).estimate
    single_estimate = fit(x, y, l1_ratio=1, lambda_=lambda_).estimate
    assert problem.compute_kkt_violation(path_estimate, lambda_) < 1e-4 * lambda_
    assert problem.compute_objective(single_estimate, lambda_) < problem.compute_objective(
        path_estimate, lambda_
    ) * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_path_deviance_matches_coefficients_on_collinear_columns(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((70_000, 20))
    x[:, 0] = (1.7e9 + 2e5 * rng.random(70_000)) * (rng.random(70_000) > 0.1)
    x[:, 1] = x[:, 0] + rng.exponential(100, 70_000) * (x[:, 0] > 0)
    y = simulate_outcomes(rng, x[:, 2] + (x[:, 0] > 0))
    path = fit(x, y, l1_ratio=1, path=True, n_lambdas=20).path
    for deviance, estimate in zip(path.deviance, path.estimate, strict=True):
        assert 2 * len(y) * PenalisedReference(x, y).compute_parts(estimate)[1] == pytest.approx(
            deviance, 1e-8
        )


@pytest.mark.parametrize(("class_count", "column_count"), [(4, 300), (14, 70), (61, 21)])
@pytest.mark.parametrize("classes_per_centre", [1, 2])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
def test_multinomial_ridge_converges_with_overlapping_classes(
    class_count, column_count, classes_per_centre, form
):
    rng = np.random.default_rng(2)
    y = np.arange(3001) % class_count
    centres = rng.standard_normal((class_count, column_count)) * 4 / np.sqrt(column_count)
    x = form(rng.standard_normal((len(y), column_count)) + centres[y // classes_per_centre])
    settings = {"n_labels": class_count, "weights": rng.integers(1, 4, len(y))}
    result = fit(x, y, lambda_=1e-3, **settings)
    assert PenalisedReference(x, y, **settings).compute_kkt_violation(result.estimate, 1e-3) < 1e-10


@pytest.mark.parametrize("lambda_", [1e-2, 1e-5])
def test_multinomial_ridge_on_embeddings_reaches_the_optimum(lambda_):
    """The shared correlations must tolerate constant, duplicate and badly scaled columns."""
    rng = np.random.default_rng(3)
    class_count, column_count = 20, 96
    y = np.minimum(rng.geometric(0.12, 6000), class_count) - 1
    x = rng.standard_normal((len(y), column_count))
    x += rng.standard_normal((class_count, column_count))[y] / 4
    rotation = np.linalg.qr(rng.standard_normal((column_count, column_count)))[0]
    x = (x / np.arange(1, column_count + 1)) @ rotation + rng.standard_normal(column_count)
    x[:, 0], x[:, 1], x[:, 2] = 3, x[:, 3], 1e-6 * x[:, 2]
    settings = {"n_labels": class_count, "standardize": False}
    result = fit(x, y, lambda_=lambda_, **settings)
    assert (
        PenalisedReference(x, y, **settings).compute_kkt_violation(result.estimate, lambda_) < 1e-10
    )


def test_bounds_without_penalty_match_fit_on_free_columns():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 4))
    x[:, 3] = x[:, 2] * 2
    y = simulate_outcomes(rng, x @ [1, -1, 0.5, 0])
    result = fit(x, y, lower=[0, 0, -np.inf, -np.inf], upper=[0.3, np.inf, np.inf, np.inf])
    free_column_fit = fit(x[:, 2:3], y, offset=0.3 * x[:, 0])
    assert result.states == ["finite"] * 4 + ["aliased"]
    assert result.bounded
    assert_array_equal(result.estimate[1:3], [0.3, 0])
    assert_allclose(result.estimate[[0, 3]], free_column_fit.estimate, rtol=1e-10)
    assert np.isnan(result.std_error).all()
    assert np.isnan(result.aic)


@pytest.mark.parametrize("class_count", [0, 3])
def test_separation_in_unconstrained_column_is_an_error(class_count):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 3))
    y = rng.integers(0, class_count or 2, 200)
    x[:, 1] = (y == 1) & (rng.random(200) < 0.2)
    unpenalised_settings, inf = (
        {"penalty_factors": [1, 0, 1], "lambda_": 0.1, "n_labels": class_count},
        np.inf,
    )
    for settings in (
        unpenalised_settings,
        unpenalised_settings | {"lower": [-inf, 0, -inf]},
        {"lower": [0, 0, 0], "n_labels": class_count},
    ):
        with pytest.raises(FitError, match=r"no optimum.*'x2'"):
            fit(x, y, **settings)
    bounded_fit = fit(x, y, **unpenalised_settings, lower=[-inf, -2, -inf], upper=[inf, 2, inf])
    assert bounded_fit.estimate.max() == 2
    if not class_count:
        baseline = fit(x, y, upper=[inf, 40, inf]).estimate
        for bound in (2, 100, 1e4):
            for lower in ([-inf] * 3, [-bound] * 3):
                estimate = fit(x, y, lower=lower, upper=[inf, bound, inf]).estimate
                assert estimate[2] == bound
                assert bound == 2 or np.allclose(np.delete(estimate - baseline, 2), 0, atol=1e-9)


@pytest.mark.parametrize("lambda_", [1e-14, 1e-9, 1e6])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_extreme_lambdas_on_separated_data(lambda_, l1_ratio):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((90, 5))
    y = (x @ rng.standard_normal((5, 3))).argmax(1)
    for outcome, settings in ((y, {"n_labels": 3}), (y == 0, {})):
        result = fit(x, outcome, lambda_=lambda_, l1_ratio=l1_ratio, **settings)
        problem = PenalisedReference(x, outcome, l1_ratio=l1_ratio, **settings)
        assert (
            problem.compute_kkt_violation(result.estimate, lambda_) < 1e-9 * min(lambda_, 1) + 1e-15
        )


@pytest.mark.parametrize("lambda_", [1e100, 1e308])
def test_huge_lambda_gives_intercept_only_model(lambda_):
    x, y = np.random.default_rng(0).standard_normal((40, 3)), np.arange(40) % 4 % 3
    result = fit(x, y, lambda_=lambda_, n_labels=3, l1_ratio=0.5)
    assert_allclose(result.estimate, np.outer([2, -1, -1], [np.log(2) / 3, 0, 0, 0]).ravel())


def test_negligible_lasso_matches_unpenalised_raw_cubic():
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2020, 3000).astype(float)
    y, x = simulate_outcomes(rng, np.sin(year / 5)), np.column_stack([year, year**2, year**3])
    assert fit(x, y, lambda_=1e-16, l1_ratio=1).deviance == pytest.approx(
        fit(x, y).deviance, abs=1e-4
    )


def test_start_does_not_change_the_estimate():
    rng = np.random.default_rng(0)
    x, y, _ = make_random_problem(np.random.default_rng(3), 200, 10)
    y, settings = (y > 0) * 1.0, {"lambda_": 0.01, "l1_ratio": 0.5}
    cold_fit = fit(x, y, **settings)
    assert fit(x, y, start=cold_fit.estimate, **settings).iterations <= 1
    for start in (1e6 * rng.standard_normal(11), np.full(11, np.nan)):
        assert_allclose(fit(x, y, start=start, **settings).estimate, cold_fit.estimate, atol=1e-9)
