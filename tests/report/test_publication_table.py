"""The publication table, in each format."""

import csv
import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.special import ndtri

import oddsfit
from conftest import PENGUINS, fit_json, run_command

LEVELS = ["50%_a", "<b>", "=1+1", "[x]*y*", "a|b\\", '{$&#~^"}']


@pytest.fixture(scope="module")
def markup_result():
    """A fit whose column name and levels contain the special characters of every format."""
    rows = np.arange(120)
    return oddsfit.fit("y ~ `<i>`", {"<i>": np.array(LEVELS)[rows % 6], "y": rows % 5 < 2})


def test_levels_are_escaped_in_csv(markup_result):
    rows = list(csv.reader(io.StringIO(markup_result.paper_table("csv"))))
    assert [row[1] for row in rows[1:]] == [*LEVELS[:2], "'=1+1", *LEVELS[3:]]


def test_levels_are_escaped_in_html(markup_result):
    page = markup_result.paper_table("html")
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", page)
    assert [html.unescape(cell) for cell in cells[1::6]] == LEVELS
    assert not re.search("<[bi]>", page)


def test_levels_are_escaped_in_markdown(markup_result):
    rows = markup_result.paper_table().splitlines()[2:8]
    expected = [r"50%\_a", "&lt;b&gt;", "=1+1", r"\[x\]\*y\*", "a\\|b\\\\", r'\{\$&amp;#\~\^"\}']
    assert [row.split(" | ")[1].strip() for row in rows] == expected


def test_levels_are_escaped_in_latex(markup_result):
    rows = markup_result.paper_table("tex").splitlines()[4:10]
    assert [row.split(" & ")[1] for row in rows] == [
        r"50\%\_a",
        r"\textless{}b\textgreater{}",
        "=1+1",
        "{[}x{]}{*}y{*}",
        r"a\textbar{}b\textbackslash{}",
        r"\{\$\&\#\textasciitilde{}\textasciicircum{}\texttt{\char34}\}",
    ]


def test_rows_show_counts_reference_level_and_separation():
    data = {"g": list("aabbcc"), "s": [1, 3, 2, 4, 0, 0], "f": [5, 1, 1, 1, 2, 2]}
    with pytest.warns(oddsfit.SeparationWarning):
        table = oddsfit.fit("cbind(s, f) ~ g", data).paper_table("csv")
    assert table.splitlines()[1:] == [
        "g,a,4,10,1 (reference),",
        ",b,6,8,4.50 (0.59 to 34.61),0.148",
        ",c,0,4,0 (separation),",
    ]


def test_multinomial_table_has_rows_for_each_class():
    result = oddsfit.fit("species ~ sex * factor(year)", PENGUINS, multinomial=True, crude=True)
    rows = list(csv.reader(io.StringIO(result.paper_table("csv"))))
    assert rows[9][:5] == ["Gentoo", "", "male", "61", "168"]
    assert rows[9][5].startswith(f"{61 / 58:.2f} (")
    assert rows[-1][:3] == ["Gentoo", "", "male, 2009"]


def test_saved_model_shows_the_result_without_values_of_single_rows(tmp_path):
    options = ["--margins", "--crude", "--diagnostics", "--term-tests", "--risks", "island"]
    options += ["--odds-ratio", "island", "-o", tmp_path / "m.json", "--table", tmp_path / "a.tex"]
    result = fit_json(PENGUINS, "sex ~ island + ns(body_mass_g, 2)", *options)
    process = run_command("show", tmp_path / "m.json", "--json", "--table", tmp_path / "b.tex")
    result["diagnostics"] |= {"largest_leverage": None, "largest_cooks": None, "influential_row": 0}
    assert json.loads(process.stdout) == result
    assert (tmp_path / "a.tex").read_text() == (tmp_path / "b.tex").read_text()


def test_empty_reference_cell_is_not_estimable():
    rows = np.arange(90)
    data = {"g": rows % 3, "h": (rows % 2) * (rows % 3 > 0), "y": rows % 5 < 2}
    table = oddsfit.fit("y ~ factor(g) * h", data).paper_table("csv").splitlines()
    assert table[4].startswith("h,1 vs 0,12,30,not estimable")


def test_penalised_multinomial_odds_ratios_are_relative_to_first_class():
    unpenalised, ridge = (
        oddsfit.fit("species ~ sex", PENGUINS, multinomial=True, lambda_=x) for x in (0, 1e-9)
    )
    last_row = ridge.paper_table("csv").splitlines()[-1].split(",")
    assert float(last_row[-1]) == pytest.approx(unpenalised.odds_ratios[-1], abs=1e-3)


@pytest.mark.parametrize(
    ("link", "title", "compute_eta"),
    [
        ("probit", "Probit", ndtri),
        ("cloglog", "Complementary log-log", lambda p: np.log(-np.log1p(-p))),
    ],
)
def test_other_links_show_coefficients_instead_of_odds_ratios(link, title, compute_eta):
    data = {"g": list("aabbcc"), "s": [1, 3, 2, 4, 0, 0], "f": [5, 1, 1, 1, 2, 2]}
    with pytest.warns(oddsfit.SeparationWarning):
        result = oddsfit.fit("cbind(s, f) ~ g", data, link=link)
    # The model is saturated, so a coefficient is a difference of transformed proportions.
    expected = compute_eta(6 / 8) - compute_eta(4 / 10)
    low, high = result.intervals[1]
    assert result.paper_table("csv").splitlines() == [
        "Variable,Level,Events,N,Coefficient (95% CI),p",
        "g,a,4,10,0 (reference),",
        f",b,6,8,{expected:.2f} ({low:.2f} to {high:.2f}),{result.p_values[1]:.3f}",
        ",c,0,4, -infinity (separation),",  # the space stops a spreadsheet from parsing a formula
    ]
    assert f"{title} regression." in result.paper_table("md")
    assert "odds" not in result.paper_table("md").lower()


def test_small_coefficients_keep_two_digits_of_their_standard_error():
    result = oddsfit.fit("sex ~ body_mass_g", PENGUINS, link="probit", crude=True)
    header, row = csv.reader(io.StringIO(result.paper_table("csv")))
    assert header[4::2] == ["Crude coefficient (95% CI)", "Adjusted coefficient (95% CI)"]
    estimates = [float(number) for number in re.findall(r"[\d.]+", row[6])]
    expected = [result.coefficients[1], *result.intervals[1]]
    assert estimates == pytest.approx(expected, abs=result.std_errors[1] / 20)


def build_latex_table(labels):
    columns = {"y": np.arange(4 * len(labels)) // len(labels) % 2, "g": 4 * labels}
    return oddsfit.fit("y ~ factor(g)", columns).paper_table("tex")


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Wałęsa", r"Wał{\fontencoding{T1}\selectfont\k{e}}sa"),
        ("H₂O", r"H\textsubscript{2}O"),
        ("TGF-β", r"TGF-$\beta$"),
        ("ζωή", "ζωή"),
        ("ệ", r"{\^{{\d{e}}}}"),
    ],
)
def test_latex_commands_for_characters_outside_ot1(label, expected):
    assert f"& {expected} &" in build_latex_table(["a", label])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_documented_characters_compile_with_pdflatex(tmp_path):
    ranges = [(0xA1, 0x180), (0x1CD, 0x1DD), (0x218, 0x21C), (0x2074, 0x208F), (0x2150, 0x2180)]
    labels = [f"x{chr(code)}x" for start, end in ranges for code in range(start, end)]
    labels += [*"αβγδεκλμπστχωΔΩ≈≠≤∞√→€‰„«…™ḍṣẹấ", "\N{MINUS SIGN}1", "1\N{THIN SPACE}000"]
    source = (
        rf"\documentclass{{article}}\begin{{document}}{build_latex_table(labels)}\end{{document}}"
    )
    (tmp_path / "table.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "table.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert re.findall(r"^! .*", process.stdout.decode(errors="replace"), re.MULTILINE) == []
    assert process.returncode == 0
