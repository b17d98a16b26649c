"""New data is parsed with the column formats of the training data; a unit mismatch is an error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oddsfit
from conftest import assert_command_fails, fit_json, run_command


@pytest.fixture
def fit_model(write_file):
    """Returns a function that fits a file whose column x cycles through `cells`."""

    def fit_cells(separator, *cells, formula="y ~ x", **options):
        rows = [
            f"{int(i % 7 < 2 + i % len(cells))}{separator}{cells[i % len(cells)]}\n"
            for i in range(210)
        ]
        return oddsfit.fit(
            formula, write_file(f"y{separator}x\n" + "".join(rows), "fit.csv"), **options
        )

    return fit_cells


@pytest.mark.parametrize(
    ("training_column", "options", "new_file", "expected_values"),
    [
        (["\t", "0,5", "1,234", "2,75"], {}, "y\tx\n1\t1,234\n", [1.234]),
        (["\t", "0,5", "1,234", "2,75"], {}, "y,x\n1,1.234\n", [1.234]),
        (["\t", "0,5", "1,234", "2,75"], {}, "y\tx\n1\t1.234\n1\t0.5\n", [1.234, 0.5]),
        ([";", "950", "1.234", "2.500,5"], {}, "y;x\n1;1.234\n", [1234]),
        ([";", "950", "1.234", "2.500,5"], {}, "x\n1 234\n2 345\n", [1234, 2345]),
        ([",", "31/01/2024", "01/02/2024"], {}, "x\n01/02/2024\n", [19754]),
        ([",", "31/01/24", "01/02/24"], {"years_from": 1950}, "x\n01/02/24\n", [19754]),
        ([",", "2024-01-31", "2024-02-03"], {}, "x\n19754\n", [19754]),
        ([",", "19753", "19756"], {}, "x\n2024-02-01\n", [19754]),
        ([",", "5%", "30%"], {}, "x\n0.12\n", [0.12]),
        ([",", "0.05", "0.3"], {}, "x\n12%\n", [0.12]),
        ([",", "$5", "$30"], {}, "x\n12\n", [12]),
    ],
)
def test_training_format_resolves_ambiguous_new_data(
    fit_model, write_file, tmp_path, training_column, options, new_file, expected_values
):
    result = fit_model(*training_column, **options)
    result.save(tmp_path / "m.json")
    actual = oddsfit.load(tmp_path / "m.json").predict(write_file(new_file), log_odds=True)
    intercept, slope = result.coefficients
    assert_allclose(actual, intercept + slope * np.array(expected_values))


@pytest.mark.parametrize(
    ("training_column", "new_value", "expected_message"),
    [
        ([";", "950", "1.234", "2.500,5"], "1.234", "decimal"),
        ([",", "5%", "30%"], "12", "plain numbers.*the fit had percentages"),
        ([",", "5", "30"], "12%", "percentages.*the fit had plain numbers"),
        ([",", "2024-01-31", "2024-06-01"], "45323", "the fit had dates"),
        ([",", "2024-01-31", "2024-06-01"], "18:00", "times of day"),
        ([",", "$5", "$30"], "€12", "€"),
    ],
)
def test_predict_rejects_unit_mismatch(
    fit_model, write_file, training_column, new_value, expected_message
):
    with pytest.raises(ValueError, match=expected_message):
        fit_model(*training_column).predict(write_file(f"x\n{new_value}\n"))


@pytest.mark.parametrize(
    ("cells", "formula", "expected_message"),
    [
        (["250.1", "250.10", "250.2"], "y ~ factor(x)", "one number"),
        (["0", "1", "#DIV/0!"], "y ~ x", r"--na|\bna="),
        (["0", "1", ".a"], "y ~ x", r"--na|\bna="),
        (["New York", "New  York"], "y ~ x", "spacing"),
    ],
)
def test_fit_rejects_ambiguous_labels(fit_model, cells, formula, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        fit_model(",", *cells, formula=formula)


def test_dates_pass_through_unchanged_and_exports_state_their_unit(fit_model, write_file, tmp_path):
    result = fit_model(",", "31/01/2024", "01/02/2024")
    result.save(tmp_path / "m.json")
    output = run_command(
        "predict", tmp_path / "m.json", write_file("x\n01/02/2024\n"), "--keep", "x"
    ).stdout
    assert "\n01/02/2024," in output
    assert "days since 1970" in result.export("c")
    assert "days since 1970" in result.export("sql")


def test_output_never_overwrites_the_data_file(fit_model, tmp_path):
    result, path = fit_model(",", "1", "2"), tmp_path / "fit.csv"
    original_bytes = path.read_bytes()
    for save in result.save, result.save_report:
        with pytest.raises(ValueError, match="the data file"):
            save(path)
    result.save(tmp_path / "m.json")
    with path.open("ab") as file:
        process = run_command("predict", tmp_path / "m.json", path, stdout=file)
    assert_command_fails(process, "the data file", status=2)
    assert path.read_bytes() == original_bytes


def test_contrast_values_use_the_unit_of_the_column(write_file):
    rows = [f"{k % 3 == 0:d},{5 + k % 11}.5%,202{k % 4}-03-1{k % 7},{k % 5}" for k in range(90)]
    arguments = [write_file("y,rate,day,k\n" + "\n".join(rows)), "y ~ .", "--odds-ratio"]
    for formatted, plain in [("per 1.1%", "per 0.011"), ("from 7% to 9 %", "from 0.07 to 0.09")]:
        assert fit_json(*arguments, f"rate {formatted}") == fit_json(*arguments, f"rate {plain}")
    assert_command_fails(
        run_command("fit", *arguments, "rate from 7 to 9"), "percentages", "12%", status=2
    )
    assert_command_fails(
        run_command("fit", *arguments, "k at day = 2021"), "dates", "2024-01-31", status=2
    )
    assert_command_fails(run_command("fit", *arguments, "k per 1%"), "at '%'", status=2)


@pytest.mark.parametrize(
    ("training_cells", "new_cell"),
    [(["0.1%", "3%"], "0.4"), (["20%", "900%"], "25"), (["0.2", "0.9"], "0.5%")],
)
def test_predict_rejects_percentage_points_without_the_unit(
    fit_model, write_file, training_cells, new_cell
):
    with pytest.raises(ValueError, match="percentages"):
        fit_model(",", *training_cells).predict(write_file(f"x\n{new_cell}\n"))


def test_predict_accepts_a_fraction_just_outside_the_range(fit_model, write_file):
    result = fit_model(",", "5%", "30%")
    assert result.predict(write_file("x\n0.4\n")) == result.predict(write_file("x\n40%\n"))
