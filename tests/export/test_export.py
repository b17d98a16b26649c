"""Exported C and SQL code gives the same probabilities as predict."""

import ctypes
import itertools
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr

import oddsfit
from conftest import (
    PENGUINS,
    assert_command_fails,
    run_command,
    simulate_classes,
    simulate_outcomes,
)
from export_runners import (
    POSTGRES_BIN_DIRECTORY,
    load_exported_library,
    predict_in_c,
    predict_in_duckdb,
    predict_in_sqlite,
    start_postgres,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::oddsfit.SeparationWarning", "ignore::oddsfit.UnseenLevelWarning"
)


RUNNERS = {"c": predict_in_c, "sqlite": predict_in_sqlite, "duckdb": predict_in_duckdb}
DATABASES = ["sqlite", "duckdb", "postgres"]


@pytest.fixture(scope="module")
def postgres_runner():
    if POSTGRES_BIN_DIRECTORY is None:
        pytest.skip("PostgreSQL is not installed")
    with start_postgres() as runner:
        yield runner


def get_runner(request):
    return RUNNERS.get(request.param) or request.getfixturevalue("postgres_runner")


@pytest.fixture(params=DATABASES)
def run_sql(request):
    return get_runner(request)


@pytest.fixture(params=["c", *DATABASES])
def run_export(request):
    return get_runner(request)


@pytest.fixture
def assert_export_agrees(run_export):
    def assert_agreement(result, frame, expected=None):
        expected = result.predict(frame) if expected is None else expected
        assert_allclose(run_export(result, frame), expected, rtol=0, atol=1e-12)

    return assert_agreement


def make_data(seed, n=400):
    """The responses are y (binary) and m (multinomial), and their separated variants s and r."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "a": rng.normal(0, 1 + seed, n),
            "b": rng.lognormal(size=n),
            "i": rng.integers(0, 9, n),
            "k": rng.choice([1, 2, 8, 1000], n),
            "g": rng.choice(["u", "v", "w", "x"][: 3 + seed], n),
            "h": rng.choice(["Été", "ÉTÉ", "Hiver", "ЗИМА", "зима"], n),
            "t": rng.random(n) < 0.5,
        }
    )
    data["y"], data["m"] = (
        simulate_outcomes(rng, data.a),
        simulate_classes(rng, np.outer(data.a, [0, 1, -1])),
    )
    data["s"], data["r"] = np.where(data.g == "w", 1, data.y), np.where(data.g == "w", 2, data.m)
    return data


TRAINING_DATA, NEW_DATA = make_data(0), make_data(1, 60)
for row_index, name in enumerate("abgh"):
    NEW_DATA.loc[row_index, name] = None
OPTIONS_BY_FORMULA = {
    "y ~ a + g + factor(k, ref=8) + t + lower(h) + offset(log(b))": {},
    "y ~ a * g * t + b:factor(k) + a:b": {},
    "y ~ 0 + g:lower(h) + I(i > 3):a + I(i / 2) + I(7 / (k + 1)) + I(2 * a + 1 - 0)": {},
    "y ~ log1p(b) + log2(b + 1) + sqrt(b) + exp(-b) + abs(a)": {},
    "y ~ I(b^0.3) + I(a^3) + I(1.1^-a) + scale(a * b)": {},
    "y ~ factor(log2(k)) + factor(log10(k)):a + I((a < 0) + (i == 2) * (i != 3) - -1)": {},
    "y ~ ns(a, 4) * g + poly(b, 3) + ns(log(b), 1):poly(i, 2) + ns(i, 7)": {},
    "y ~ ns(a, 3) + b + g * factor(k)": {"lambda_": 0.03, "l1_ratio": 1},
    "y ~ a + i + factor(k)": {"na": [3, 1000], "event_rate": 0.01},
    "y ~ 1": {},
    "s ~ a + g + b": {},
    "m ~ ns(a, 2) + g": {"multinomial": True},
    "m ~ a * g + b": {"multinomial": True, "lambda_": 0.02, "l1_ratio": 0.5},
    "r ~ a + g": {"multinomial": True},
}


@pytest.mark.parametrize("formula", OPTIONS_BY_FORMULA)
def test_formula_agrees_with_predict(assert_export_agrees, formula):
    assert_export_agrees(
        oddsfit.fit(formula, TRAINING_DATA, **OPTIONS_BY_FORMULA[formula]), NEW_DATA
    )


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + b + g",
        "y ~ I(a / 1000) + b:g + offset(b)",
        "y ~ ns(a, 3) + log1p(abs(b))",
        "y ~ a:b + poly(a, 2) + exp(b)",
        "m ~ a + b",
    ],
)
def test_extreme_inputs_agree_with_predict(assert_export_agrees, formula):
    result = oddsfit.fit(formula, TRAINING_DATA, multinomial=formula[0] == "m")
    values = [0, 5e-324, -1e-300, 1e-170, 700, -1e6, 1e150, -1e300, 3e307]
    frame = pd.DataFrame(itertools.product(values, values), columns=["a", "b"]).assign(g="v")

    def predict_row(row):
        try:
            return result.predict(frame[row : row + 1])[0]
        except ValueError:
            return np.nan

    assert_export_agrees(result, frame, np.array([predict_row(row) for row in range(len(frame))]))


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_extreme_units_agree_with_predict(assert_export_agrees, unit):
    assert_export_agrees(
        oddsfit.fit("y ~ a + b", TRAINING_DATA.assign(a=TRAINING_DATA.a * unit)),
        NEW_DATA.assign(a=NEW_DATA.a * unit),
    )


@pytest.mark.parametrize("link", ["probit", "cloglog"])
@pytest.mark.parametrize("formula", ["y ~ ns(a, 3) + g + offset(log(b) / 9)", "s ~ a + g"])
def test_other_links_agree_with_predict(assert_export_agrees, link, formula):
    assert_export_agrees(oddsfit.fit(formula, TRAINING_DATA, link=link), NEW_DATA)


@pytest.mark.parametrize(
    ("link", "inverse_link", "min_eta"),
    [
        ("logit", expit, -708),
        ("probit", ndtr, -37),
        ("cloglog", lambda eta: -np.expm1(-np.exp(np.minimum(eta, 700))), -700),
    ],
    ids=["logit", "probit", "cloglog"],
)
def test_inverse_link_is_accurate_in_both_tails(run_export, link, inverse_link, min_eta):
    # Where a is 0, the offset is the linear predictor.
    result = oddsfit.fit(
        "y ~ 0 + a + offset(b)", TRAINING_DATA.assign(b=TRAINING_DATA.b / 9), link=link
    )
    magnitudes = np.array([5e-324, 1e-200, 1e-31, 1e-29, 1e-8, 38, 701, 709, 800, 1e200, 1e307])
    eta = np.r_[np.linspace(min_eta, 0, 300), np.linspace(-9, 9, 301), magnitudes, -magnitudes]
    actual = run_export(result, pd.DataFrame({"a": 0.0, "b": [*eta, None]}))
    # Rounding eta^2 / 2 changes the probit's tail by up to 37^2 * eps / 2 = 1.5e-13.
    assert_allclose(actual, [*inverse_link(eta), np.nan], rtol=1e-12, atol=1e-299)


def test_other_links_name_the_linear_predictor():
    result = oddsfit.fit("y ~ a", TRAINING_DATA, link="probit")
    expected = result.predict({"a": [2.0]}, log_odds=True)[0]
    database = sqlite3.connect(":memory:")
    pd.DataFrame({"a": [2.0], "linear_predictor": 1, "log_odds": 2}).to_sql("data", database)
    rows = database.execute(result.export("sql", keep=["linear_predictor", "log_odds"]))
    names = [column[0] for column in rows.description]
    assert names == ["linear_predictor_input", "log_odds", "probability", "linear_predictor"]
    assert rows.fetchone()[-1] == pytest.approx(expected)
    function = load_exported_library(result).model_linear_predictor
    function.restype = ctypes.c_double
    assert function(np.array([2.0]).ctypes, None) == pytest.approx(expected)


def test_names_and_labels_are_escaped(assert_export_agrees):
    labels = [
        "it's",
        'a"b',
        "back\\",
        "*/ int x; /*",
        "two\nlines",
        "=1+1",
        "??/",
        "%s$a",
        "'; DROP TABLE data; --",
        " pad ",
        "é",
    ]
    data = pd.DataFrame(
        {
            "*/\"'\\\n$b": np.resize(labels, 400),
            "v1": TRAINING_DATA.a,
            "</script> --": TRAINING_DATA.b,
            "m": np.take(labels, TRAINING_DATA.m),
        }
    )
    new = data[:30].copy()
    new.iloc[:3, 0] = ["e\u0301", "unseen", "it"]
    assert_export_agrees(oddsfit.fit("m ~ .", data, multinomial=True), new)


def test_wide_libsvm_model_agrees_with_predict(assert_export_agrees, write_file):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        rng.normal(size=(20, 1010)).round(2), columns=[f"x{j}" for j in range(1, 1011)]
    )
    lines = [
        f"{i % 2} " + " ".join(f"{j}:{v}" for j, v in enumerate(row, 1))
        for i, row in enumerate(x.to_numpy())
    ]
    path = write_file("\n".join(lines))
    result = oddsfit.fit(None, path, lambda_=0.1)
    assert_export_agrees(result, x, result.predict(path))


def test_text_that_sqlite_would_cast_is_missing():
    result = oddsfit.fit("y ~ a", TRAINING_DATA)
    words = ["", "NA", ".", "+", "E", "2024-01-31", "16.03.2020", "7 021", "5-10", "12kg"]
    actual = predict_in_sqlite(result, pd.DataFrame({"a": ["-1.5e-1", *words]}))
    assert_allclose(actual, [*result.predict({"a": [-0.15]}), *[np.nan] * len(words)])


def test_duckdb_accepts_boolean_and_float32_columns():
    data = TRAINING_DATA.assign(
        t=TRAINING_DATA.t.astype(int),
        k=TRAINING_DATA.k / 10,
        h=np.where(TRAINING_DATA.i > 3, "yes", "no"),
    )
    result = oddsfit.fit("y ~ t + factor(k) + h", data)
    typed = data.assign(t=TRAINING_DATA.t, k=data.k.astype("f4"), h=TRAINING_DATA.i > 3)
    assert_allclose(predict_in_duckdb(result, typed), result.predict(data), 0, 1e-12)


def test_command_applies_name_table_and_keep_options(tmp_path):
    model = tmp_path / "m.json"
    run_command("fit", PENGUINS, "species ~ body_mass_g", "--multinomial", "-o", model)
    database = sqlite3.connect(":memory:")
    pd.DataFrame({"label": ["007"], "body_mass_g": [5500]}).to_sql('my "birds"', database)
    rows = database.execute(
        run_command(
            "export", model, "--to", "sql", "--table", 'main.my "birds"', "--keep", "label"
        ).stdout
    )
    assert [column[0] for column in rows.description][:4] == [
        "label_input",
        "label",
        "probability",
        "probability[Adelie]",
    ]
    assert rows.fetchone()[:2] == ("007", "Gentoo")
    assert (
        "void bird_probabilities("
        in run_command("export", model, "--to", "c", "--name", "bird").stdout
    )
    assert_command_fails(
        run_command("export", model, "--to", "c", "--name", "a;b"), "letters", status=2
    )
    assert_command_fails(run_command("export", model), "--to c", status=2)
    assert_command_fails(
        run_command("export", model, "--to", "sql", "--table", "\033[2J"), "control character"
    )


def test_sql_gives_null_for_malformed_numbers(run_sql):
    result = oddsfit.fit("y ~ a", TRAINING_DATA)
    valid = ["+2", "-.5", "3.", "1.5E+1", "-25e-001", "1e-999"]
    malformed = ["+-2", "--2", "..2", "-2..", "2..3", "2e", "2e-", "2e1.0", "-", "1e999", "2e1e1"]
    expected = result.predict({"a": [*map(float, valid), *[None] * len(malformed)]})
    assert_allclose(run_sql(result, pd.DataFrame({"a": valid + malformed})), expected)


def test_sql_scores_dates_and_timestamps(run_sql):
    training_dates = np.datetime64("2000-01-01") + (3000 * TRAINING_DATA.a).to_numpy(int)
    result = oddsfit.fit("y ~ d", {"y": TRAINING_DATA.y, "d": training_dates})
    texts = ["1900-03-01", "2000-02-29", "2023-12-31 06:30:15.5", "2024-01-01T01:00:00-03:30"]
    timestamps = pd.to_datetime(texts, utc=True, format="ISO8601")
    expected = result.predict({"d": timestamps})
    assert_allclose(run_sql(result, pd.DataFrame({"d": texts})), expected, 1e-12)
    for column in timestamps, timestamps.tz_convert(None):
        assert_allclose(run_sql(result, pd.DataFrame({"d": column})), expected, 1e-12)
    assert_allclose(run_sql(result, pd.DataFrame({"d": [11016]})), expected[1], 1e-12)
    invalid = ["1900-02-29", "2024-13-01", "2024-1-01", "2024-01-01 noon", "", None]
    assert np.isnan(run_sql(result, pd.DataFrame({"d": invalid}))).all()


def test_sql_scores_times(run_sql, write_file):
    path = write_file({"y": TRAINING_DATA.y, "t": [f"{hour:02}:30" for hour in TRAINING_DATA.i]})
    result = oddsfit.fit("y ~ t", path)
    actual = run_sql(result, pd.DataFrame({"t": ["18:00:00", "06:00", "6 o'clock"]}))
    assert_allclose(actual, result.predict({"t": [0.75, 0.25, None]}))


def test_sql_power_agrees_at_extreme_exponents(run_sql):
    result = oddsfit.fit("y ~ I(b^i)", TRAINING_DATA.assign(i=TRAINING_DATA.i / 8))
    bases, exponents = np.array(
        list(itertools.product([0, -2, 0.5, -1], [0, 1e-290, -1e-290, 1e305]))
    ).T
    with np.errstate(all="ignore"):
        powers = np.where(np.isfinite(bases**exponents), bases**exponents, np.nan)
    actual = run_sql(result, pd.DataFrame({"b": bases, "i": exponents}))
    assert_allclose(actual, result.predict({"b": powers, "i": np.ones(len(powers))}))


def test_sql_result_names_are_distinct_in_every_database():
    classes = np.array(["é" * 30 + "1", "é" * 30 + "2", "a", "A"])
    result = oddsfit.fit("m ~ 1", {"m": classes[TRAINING_DATA.i % 4]}, multinomial=True)
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE data (x REAL)")
    names = [column[0] for column in database.execute(result.export("sql")).description]
    assert len({name.encode()[:63].lower() for name in names}) == 6
