"""Fits do not depend on a covariate's origin, or on offsets that the coefficients absorb."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from binding import FitError, fit
from conftest import fit_json, get_coefficient_field, simulate_outcomes

ORIGIN = 1_800_000_000_000  # a Unix time in milliseconds


def simulate_trial(row_count=900):
    rng = np.random.default_rng(11)
    arm, elapsed = rng.integers(4, size=row_count), rng.integers(2000, size=row_count)
    dose = rng.normal(size=row_count).round(2)
    y = simulate_outcomes(rng, (elapsed / 1000 - 1) * (arm - 1.5 + dose))
    return {"y": y, "arm": np.array(list("pqrs"))[arm], "dose": dose, "t": elapsed}


@pytest.mark.parametrize(
    ("formula", "slope_count"), [("y ~ arm * t", 4), ("y ~ arm + arm:t", 4), ("y ~ dose * t", 2)]
)
def test_interaction_slopes_do_not_depend_on_the_origin(write_file, formula, slope_count):
    columns = simulate_trial()
    expected = fit_json(write_file(columns), formula)
    actual = fit_json(write_file(columns | {"t": columns["t"] + ORIGIN}), formula)
    assert set(get_coefficient_field(actual, "state")) == {"finite"}
    # The products are rounded to 2e-16 of the origin, which is 4e-7 of the range of t.
    assert_allclose(
        get_coefficient_field(actual, "estimate")[-slope_count:],
        get_coefficient_field(expected, "estimate")[-slope_count:],
        atol=1e-8,
    )


def test_product_column_of_a_matrix_is_not_aliased():
    columns = simulate_trial()
    treated, time = columns["arm"] == "s", columns["t"] + ORIGIN
    result = fit(np.column_stack([treated, time, treated * time]).astype(float), columns["y"])
    assert result.states == ["finite"] * 4


def test_interaction_of_a_rounded_copy_is_aliased(write_file):
    columns = simulate_trial()
    columns["copy"] = (columns["dose"] / 3).round(11)
    result = fit_json(write_file(columns), "y ~ arm * (dose + copy)")
    aliased = [c["name"] for c in result["coefficients"] if c["state"] == "aliased"]
    assert aliased == [name for name in get_coefficient_field(result, "name") if "copy" in name]


def simulate_small_sample():
    rng = np.random.default_rng(12)
    x = np.column_stack([rng.normal(size=50), np.arange(50) < 12])
    return x, simulate_outcomes(rng, x[:, 0])


@pytest.mark.parametrize("is_separated", [False, True])
@pytest.mark.parametrize("shift", [(0, 0, -900), (0, 300, 0), (5e3, -80, 1e5), (0, 0, 45)])
def test_firth_absorbs_an_offset_in_the_column_space(shift, is_separated):
    x, y = simulate_small_sample()
    y[:12] = 1 if is_separated else y[:12]
    actual = fit(x, y, offset=shift[0] + x @ shift[1:], firth=True)
    assert_allclose(actual.estimate + shift, fit(x, y, firth=True).estimate, atol=1e-6)


@pytest.mark.parametrize("magnitude", [800, 1e9])
def test_firth_ignores_rows_that_their_offsets_predict(magnitude):
    x, y = simulate_small_sample()
    offset = magnitude * (2 * y - 1) * (np.arange(50) >= 47)
    actual = fit(x, y, offset=offset, firth=True)
    assert_allclose(actual.estimate, fit(x[:47], y[:47], firth=True).estimate, atol=1e-6)


def test_firth_rejects_a_coefficient_whose_rows_the_offset_predicts():
    x, y = simulate_small_sample()
    with pytest.raises(FitError, match="offset alone predicts 12 rows"):
        fit(x, y, offset=x[:, 1] * (2 * y - 1) * np.linspace(60, 400, 50), firth=True)
