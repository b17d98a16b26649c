"""The keywords for standard errors, intervals and tests."""

import pandas as pd
import pytest

import oddsfit
from conftest import PENGUINS, fit_json, run_command

FORMULA = "sex ~ species + body_mass_g"


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({"cov": "HC3"}, "--cov hc3"),
        ({"cluster": "year", "term_tests": True}, "--cluster year --term-tests"),
        ({"sampling_weights": "flipper_length_mm"}, "--sampling-weights flipper_length_mm"),
        ({"ci": "profile", "term_tests": True}, "--ci profile --term-tests"),
    ],
)
def test_result_matches_the_command_and_survives_saving(settings, options, tmp_path):
    result = oddsfit.fit(FORMULA, pd.read_csv(PENGUINS), **settings)
    assert result.to_dict() == fit_json(PENGUINS, FORMULA, *options.split())
    result.save(tmp_path / "model.json")
    loaded = oddsfit.load(tmp_path / "model.json")
    assert loaded.to_dict() == result.to_dict()
    assert f"{loaded}\n" == run_command("fit", PENGUINS, FORMULA, *options.split()).stdout


def test_invalid_choices_are_rejected():
    with pytest.raises(ValueError, match="cov must be one of"):
        oddsfit.fit(FORMULA, PENGUINS, cov="cluster")
    with pytest.raises(ValueError, match="not both"):
        oddsfit.fit(FORMULA, PENGUINS, weights="year", sampling_weights="year")


def test_term_name_is_escaped_in_html():
    data = {"y": [0, 1, 0, 1, 1, 0], "<b>": [1, 2, 3, 4, 2, 2]}
    assert "<b>" not in oddsfit.fit("y ~ .", data, term_tests=True)._repr_html_()
