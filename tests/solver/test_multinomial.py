"""Compares unpenalised multinomial fits with Newton's method and linear programmes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import reference
from binding import FitError, fit
from conftest import CASE_MULTIPLIER, simulate_classes
from test_separation import make_small_design


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 2, 3), (2001, 11, 8), (60_000, 9, 4), (1500, 1, 14)])
def test_estimates_and_standard_errors(shape, convert):
    row_count, column_count, class_count = shape
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((row_count, column_count)) + 2).astype(np.float32).astype(float)
    y = simulate_classes(rng, (x - 2) @ rng.standard_normal((column_count, class_count)) / 3)
    weights = rng.integers(0, 4, row_count) * 1.0
    estimate, errors, log_likelihood = reference.fit_multinomial_newton(
        reference.add_intercept(x), y, class_count, weights
    )
    result = fit(convert(x), y, n_labels=class_count, weights=weights)
    assert_allclose(result.estimate, estimate, rtol=1e-7, atol=1e-9)
    assert_allclose(result.std_error, errors, rtol=1e-7)
    assert result.log_likelihood == pytest.approx(log_likelihood, 1e-11)
    class_weights = np.bincount(y, weights)
    assert result.null_deviance == pytest.approx(
        -2 * class_weights @ np.log(class_weights / class_weights.sum())
    )


def test_approximate_fit_is_within_a_thousandth_of_a_standard_error():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((250_000, 17)) * 10 ** rng.uniform(-2, 2, 17)
    y = simulate_classes(rng, x / x.std(0) @ rng.standard_normal((17, 4)) / 2 + [0, 0, -3, 1])
    exact, approximate = (fit(x, y, n_labels=4, standard_errors=errors) for errors in (True, False))
    assert np.max(np.abs(approximate.estimate - exact.estimate) / exact.std_error) < 1e-3


def test_two_classes_equal_the_binary_model():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((200, 3)), rng.integers(0, 2, 200)
    multinomial, binary = fit(x, y, n_labels=2), fit(x, y)
    assert_allclose(
        [multinomial.estimate, multinomial.std_error],
        [binary.estimate, binary.std_error],
        rtol=1e-9,
    )


def test_raw_cubic_is_accurate_and_linear_combination_is_aliased():
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2020, 2000).astype(float)
    y = simulate_classes(rng, np.sin(year[:, None] / [4, 6, 9]))
    powers = np.arange(1, 4)
    raw = fit(np.c_[year[:, None] ** powers, 3 * year + 1], y, n_labels=3)
    centred = fit((year[:, None] - 2005) ** powers, y, n_labels=3)
    assert raw.states == (["finite"] * 4 + ["aliased"]) * 2
    assert raw.n_parameters == 8
    assert_allclose(raw.estimate[[3, 8]], centred.estimate[[3, 7]], rtol=1e-7)
    assert_allclose(raw.std_error[[3, 8]], centred.std_error[[3, 7]], rtol=1e-7)


@pytest.mark.parametrize("seed", range(4 * CASE_MULTIPLIER))
def test_separation_agrees_with_a_linear_programme(seed):
    separation_flags = []
    for case in range(80):
        rng = np.random.default_rng([seed, case])
        x = make_small_design(rng)[0][:, :3]
        class_count, intercept = min(len(x), int(rng.integers(3, 5))), case % 5 > 0
        y = simulate_classes(
            rng, x @ rng.standard_normal((x.shape[1], class_count)) * rng.choice([0.2, 1, 5])
        )
        y[:class_count] = range(class_count)
        design = reference.add_intercept(x) if intercept else x
        if not design.any():
            continue
        margins, rows, other_classes = reference.build_class_pair_matrix(design, y, class_count)
        is_separated, states = reference.find_margin_separation(margins)
        print("case", case)
        convert = sparse.csr_array if case % 3 == 0 else np.asarray
        result = fit(convert(x), y, n_labels=class_count, intercept=intercept)
        assert (result.states, result.separated) == (states, is_separated.any())
        assert result.n_predicted == len(set(rows[is_separated]))
        separation_flags.append(result.separated)

        possible = np.ones((len(y), class_count), bool)
        possible[rows[is_separated], other_classes[is_separated]] = False
        if independent := reference.find_independent_columns(margins[~is_separated]):
            limit = reference.fit_multinomial_newton(
                design, y, class_count, None, possible, independent
            )
            finite = np.array(states)[independent] == "finite"
            assert_allclose(
                result.estimate[independent][finite], limit[0][finite], rtol=1e-6, atol=1e-7
            )
            assert_allclose(result.std_error[independent][finite], limit[1][finite], rtol=1e-6)
            assert result.log_likelihood == pytest.approx(limit[2], abs=1e-8)
    assert 0.2 < np.mean(separation_flags) < 0.9


def test_one_empty_cell_in_large_data_is_found():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((120_000, 6))
    y = simulate_classes(rng, x @ rng.standard_normal((6, 3)) / 2)
    x[:, 5] = (y != 2) & (rng.random(len(y)) < 1e-4)
    result = fit(x, y, n_labels=3, standard_errors=False)
    assert result.states == ["finite"] * 13 + ["minus_infinity"]
    assert result.n_predicted == x[:, 5].sum()


def test_error_names_the_invalid_class():
    x = np.arange(6.0)[:, None]
    with pytest.raises(FitError, match=r"labels\[4\] is 3"):
        fit(x, [0, 1, 2, 0, 3, 1], n_labels=3)
    with pytest.raises(FitError, match="'1' has no rows"):
        fit(x, [0, 2, 2, 0, 0, 2], n_labels=3)
    with pytest.raises(FitError, match="no offset"):
        fit(x, [0, 1, 2, 0, 1, 2], n_labels=3, offset=x[:, 0])
