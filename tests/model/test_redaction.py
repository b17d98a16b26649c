"""A saved model has what prediction needs, and aggregates of at least 10 observations."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import oddsfit
from conftest import PENGUINS, ROOT, simulate_outcomes


def generate_patients(row_count):
    rng = np.random.default_rng(row_count)
    data = pd.DataFrame(
        {"cost": rng.lognormal(8, 1, row_count), "days": rng.normal(size=row_count)}
    )
    data["y"] = simulate_outcomes(rng, data.days / 2) if row_count > 10 else data.days.rank() % 2
    data["w"] = rng.uniform(100, 200, row_count)
    return data


def list_numbers(node):
    if isinstance(node, dict | list):
        children = node.values() if isinstance(node, dict) else node
        return [number for child in children for number in list_numbers(child)]
    return [node] if isinstance(node, float) else []


def save_and_parse(result, directory):
    result.save(directory / "model.json")
    return json.loads((directory / "model.json").read_text())


@pytest.mark.parametrize("row_count", [9, 25, 45, 101, 1101])
@pytest.mark.parametrize(
    "options", [{"diagnostics": True}, {"sampling_weights": "w"}, {"lambda_": 0.1}]
)
def test_file_has_no_value_of_a_single_row(tmp_path, row_count, options):
    data = generate_patients(row_count)
    result = oddsfit.fit("y ~ log(cost) + days", data, report=True, **options)
    saved = save_and_parse(result, tmp_path)
    row_values = [data.cost, data.days, result.predict(data)]
    if "diagnostics" in options:
        row_values += [result.residuals()["cooks"], result.residuals()["leverage"]]
    ratios = np.divide.outer(list_numbers(saved), np.concatenate(row_values))
    assert np.abs(ratios - 1).min() > 1e-11
    groups = saved["result"]["metrics"]["calibration"]
    groups += [entry for plot in saved["plots"]["trends"] for entry in plot["bins"]]
    min_size = 10 * data.w.min() if "sampling_weights" in options else 10
    assert all(group["n"] >= min_size for group in groups)
    assert len(saved["plots"]["trends"]) == (2 if row_count >= 40 else 0)
    assert_array_equal(oddsfit.load(tmp_path / "model.json").predict(data), result.predict(data))


def test_ranges_are_tail_means_and_merged_bins_keep_the_totals(tmp_path):
    data = generate_patients(64)
    saved = save_and_parse(oddsfit.fit("y ~ cost", data, report=True), tmp_path)
    expected_range = [data.cost.nsmallest(10).mean(), data.cost.nlargest(10).mean()]
    (column_format,) = [entry for entry in saved["encoding"]["habits"] if entry["column"] == "cost"]
    assert [column_format["low"], column_format["high"]] == [
        float(f"{x:.2g}") for x in expected_range
    ]
    (plot,) = saved["plots"]["trends"]
    assert [plot["points"][k]["x"] for k in (0, -1)] == pytest.approx(expected_range)
    bins = pd.DataFrame(plot["bins"])
    assert [bins.n @ bins.x, bins.n @ bins.observed] == pytest.approx(
        [data.cost.sum(), data.y.sum()]
    )


def test_counts_of_small_groups_are_suppressed_with_their_complement(tmp_path):
    data = generate_patients(100)
    data["ward"] = ["a"] * 50 + ["b"] * 20 + ["c"] * 27 + ["d"] * 3
    data["rare"], data["common"] = (data.index % 30 == 0) * 1, data.index % 2
    result = oddsfit.fit("y ~ ward + rare + common", data, firth=True, report=True)
    saved = save_and_parse(result, tmp_path)
    counts = pd.crosstab(data.ward, data.y).to_numpy().tolist()
    assert saved["encoding"]["variables"][0]["counts"] == [
        *counts[0],
        None,
        None,
        *counts[2],
        None,
        None,
    ]
    assert [entry["counts"] for entry in saved["encoding"]["indicators"]] == [
        [None, None],
        data.y[data.common == 1].value_counts().sort_index().tolist(),
    ]
    assert [entry["n"] for entry in saved["plots"]["trends"][0]["bins"]] == [50, 27]
    loaded = oddsfit.load(tmp_path / "model.json")
    assert f"\n,d,{counts[3][1]},3," in result.paper_table("csv")
    assert "\n,d,,," in loaded.paper_table("csv")
    assert save_and_parse(loaded, tmp_path) == saved


def test_format_3_opens_with_its_row_values_and_is_saved_without_them(tmp_path):
    path = ROOT / "tests" / "models" / "3-report.json"
    original, model = json.loads(path.read_text()), oddsfit.load(path)
    heaviest = pd.read_csv(PENGUINS).body_mass_g.max()
    assert heaviest in list_numbers(original)
    assert model.to_dict() == original["result"] | {"link": "logit"}
    assert heaviest not in list_numbers(save_and_parse(model, tmp_path))
