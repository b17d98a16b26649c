"""The contents of the HTML report, and its layout in Chromium."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import PENGUINS, run_command, simulate_outcomes

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")
MARKUP_LABELS = [
    "</script><script>alert(1)</script>",
    '"><img src=x>',
    "</title></svg>",
    "*/ \\ 'q'",
    "=1+1",
    "two\nlines",
    "w" * 200,
]
# The page forbids scripts, so a parent page measures it in a frame as narrow as a phone.
MEASURING_PAGE = """<iframe src="page.html" width="360" height="600" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
const isClipped = text => {
    const a = text.getBoundingClientRect(), b = text.closest('svg').getBoundingClientRect();
    return a.left < b.left - 2 || a.right > b.right + 2;
};
document.body.textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    active: all('script, img, iframe, link, a').length,
    clipped: all('svg text').filter(isClipped).map(text => text.textContent),
    empty: all('figure svg').filter(svg => svg.getBoundingClientRect().height < 50).length,
    forest: all('.forest > div').length,
    captions: all('figcaption').map(caption => caption.textContent),
    text: page.body.textContent})"></iframe>"""


def simulate_data(rows, columns):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=simulate_outcomes(rng, data.x0))


def measure_report(formula, data, directory, **options):
    """Asserts that the report fits a narrow screen and has no active content, and returns the
    measurements of MEASURING_PAGE."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    oddsfit.fit(formula, data, report=directory / "page.html", **options)
    (directory / "frame.html").write_text(MEASURING_PAGE)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        f"--user-data-dir={directory}/profile",
        "--dump-dom",
    ]
    process = subprocess.run(
        ["chromium", *flags, (directory / "frame.html").as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    )
    layout = json.loads(html.unescape(re.search(r"<body>(.*)</body>", process.stdout, re.S)[1]))
    assert [layout[key] for key in ("overflow", "active", "clipped", "empty")] == [0, 0, [], 0]
    return layout


def test_small_model_fits_narrow_screen(tmp_path):
    layout = measure_report(
        "sex ~ species + ns(body_mass_g, 2) + bill_depth_mm", PENGUINS, tmp_path, bootstrap=20
    )
    assert layout["captions"] == [
        "ROC curve",
        "Calibration by decile",
        "body_mass_g",
        "bill_depth_mm",
        "species",
        "Loss by iteration",
    ]
    assert layout["forest"] == 1 + 3


def test_150_coefficients_fit_narrow_screen(tmp_path):
    layout = measure_report("y ~ .", simulate_data(2000, 149), tmp_path)
    assert (layout["forest"], len(layout["captions"])) == (2 + 149, 3 + 149)


def test_separation_and_markup_in_labels_are_shown_as_text(tmp_path):
    data = simulate_data(280, 1).assign(**{"<b>&": MARKUP_LABELS * 40})
    layout = measure_report(
        "y ~ .", data.assign(y=np.where(data["<b>&"] == "=1+1", 1, data.y)), tmp_path
    )
    for expected_text in [
        "Separation: the covariates",
        "to infinity",
        "<b>&[</script><script>alert(1)</script>]",
        "</title></svg>",
    ]:
        assert expected_text in layout["text"]


def test_multinomial_path_fits_narrow_screen(tmp_path):
    layout = measure_report(
        "species ~ bill_depth_mm + sex", PENGUINS, tmp_path, multinomial=True, l1_ratio=1, cv=4
    )
    assert {
        "ROC curve: Gentoo",
        "Adelie/bill_depth_mm",
        "Coefficients along the path",
        "Cross-validation loss and standard error",
    } < set(layout["captions"])


def test_forest_plot_of_probit_model_has_coefficients_on_linear_axis(tmp_path):
    formula = "sex ~ species + bill_depth_mm"
    layout = measure_report(formula, PENGUINS, tmp_path, link="probit")
    assert layout["forest"] == 1 + 3
    assert "Probit regression" in layout["text"]
    assert "odds" not in layout["text"].lower()
    forest = (tmp_path / "page.html").read_text().split('class="forest"')[1].split("<h2>")[0]
    ticks = np.array(re.findall(r'x="([\d.]+)%" y="14" text-anchor="middle">(.*?)<', forest), float)
    slope, intercept = np.polyfit(ticks[:, 1], ticks[:, 0], 1)
    positions = np.array(re.findall(r'cx="([\d.]+)%"', forest), float)
    coefficients = oddsfit.fit(formula, PENGUINS, link="probit").coefficients[1:]
    assert_allclose(positions, intercept + slope * coefficients, atol=0.15)  # one decimal each


def test_size_is_independent_of_row_and_iteration_counts():
    small, large = (
        oddsfit.fit("y ~ .", simulate_data(rows, 3), report=True)._repr_html_()
        for rows in (1000, 200_000)
    )
    slow = oddsfit.fit(
        "y ~ .", simulate_data(1000, 3), report=True, solver="gd", learning_rate=0.02
    )
    assert slow.iterations > 2000
    assert max(len(large), len(slow._repr_html_())) < 1.3 * len(small)
    assert not re.search(r"http|src=|href=|url\(|\bnan\b|\binf\b", large)


def test_effect_plots_are_correct_and_saved(tmp_path):
    data = pd.read_csv(PENGUINS).dropna()
    result = oddsfit.fit(
        "sex ~ species * log(body_mass_g) + I(year > 2007)",
        data,
        report=tmp_path / "a.html",
        validate=3,
    )
    result.save(tmp_path / "m.json")
    species, mass, _ = json.loads((tmp_path / "m.json").read_text())["plots"]["trends"]
    points = pd.DataFrame(mass["points"])
    reference_values = {
        "species": ["Adelie"] * len(points),
        "body_mass_g": points.x,
        "year": [2008] * len(points),
    }
    assert_allclose(
        points[["probability", "low", "high"]], result.predict(reference_values, limits=True)
    )
    rates = (data.sex == "male").groupby(pd.qcut(data.body_mass_g, 10), observed=True).mean()
    assert_allclose([entry["observed"] for entry in mass["bins"]], rates)
    assert_allclose(*pd.DataFrame(species["bins"])[["observed", "fitted"]].T.to_numpy())
    run_command("show", tmp_path / "m.json", "--report", tmp_path / "b.html")
    expected = (tmp_path / "a.html").read_text().replace("cv=", "--cv")  # in a note
    assert (tmp_path / "b.html").read_text() == expected


def test_penalised_effect_plot_fixes_factor_at_most_frequent_level(tmp_path):
    data = simulate_data(200, 1)
    data["g"] = np.where(np.arange(200) % 4, "b", "a")
    result = oddsfit.fit("y ~ x0 + g", data, lambda_=0.01, report=True)
    result.save(tmp_path / "m.json")
    points = pd.DataFrame(
        json.loads((tmp_path / "m.json").read_text())["plots"]["trends"][0]["points"]
    )
    assert_allclose(points.probability, result.predict({"x0": points.x, "g": ["b"] * len(points)}))


def test_report_is_written_when_an_effect_plot_is_undefined():
    data = simulate_data(200, 1).assign(z=lambda d: d.x0 + np.random.default_rng(1).random(200))
    assert "<figcaption" in oddsfit.fit("y ~ log(z - x0)", data, report=True)._repr_html_()


def test_evaluation_page_contains_the_notebook_fragment(tmp_path):
    run_command("fit", PENGUINS, "sex ~ body_mass_g", "-o", tmp_path / "m.json")
    run_command("evaluate", tmp_path / "m.json", PENGUINS, "--report", tmp_path / "page.html")
    assert (
        oddsfit.load(tmp_path / "m.json").evaluate(PENGUINS)._repr_html_()
        in (tmp_path / "page.html").read_text()
    )
