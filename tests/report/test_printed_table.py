"""The plain-text coefficient table and its notes, for each link."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import PENGUINS, run_command

FORMULA = "sex ~ species + bill_depth_mm"


def parse_table_row(text, name):
    (line,) = [line for line in text.splitlines() if line.startswith(f"{name} ")]
    return np.array(line.split()[1:], float)


def test_logit_table_has_interval_of_odds_ratio():
    result = oddsfit.fit(FORMULA, PENGUINS)
    expected = [result.odds_ratios[-1], *np.exp(result.intervals[-1])]
    assert_allclose(parse_table_row(str(result), "bill_depth_mm")[4:], expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("link", "title"), [("probit", "Probit"), ("cloglog", "Complementary log-log")]
)
def test_other_links_have_interval_of_coefficient(link, title):
    result = oddsfit.fit(FORMULA, PENGUINS, link=link, combination="2 * bill_depth_mm", crude=True)
    text = str(result)
    assert text.startswith(f"{title} regression: {FORMULA}\n")
    assert "Contrasts of the linear predictor" in text
    assert "odds" not in text.lower()
    coefficient_table = text.split("Contrasts")[0]
    actual = parse_table_row(coefficient_table, "bill_depth_mm")[4:]
    assert_allclose(actual, result.intervals[-1], rtol=1e-3)


@pytest.mark.parametrize(("link", "expected"), [("logit", "--firth"), ("probit", "--lambda")])
def test_separation_note_suggests_a_penalty_that_the_link_supports(link, expected):
    process = run_command("fit", PENGUINS, "I(body_mass_g > 4800) ~ species", "--link", link)
    assert f"use {expected} to add a penalty" in " ".join(process.stdout.split())
