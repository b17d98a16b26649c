"""Under separation, predictions follow a direction close to the maximum margin."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC

import oddsfit
from conftest import run_command

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")


def make_clusters(rng, row_count, column_count, class_count, distance):
    """Gaussian classes whose centres are about `distance` from the origin."""
    centres = rng.normal(size=(class_count, column_count)) * distance / np.sqrt(column_count)
    y = np.arange(row_count) % class_count
    return centres[y] + rng.normal(size=(row_count, column_count)), y


def compute_margin(x, y, coef, intercept):
    return ((2 * y - 1) * (x @ coef[0] + intercept)).min() / np.linalg.norm(coef)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("row_count", "column_count"), [(60, 30), (50, 200), (3000, 10)])
def test_margin_is_close_to_the_hard_margin_svm(row_count, column_count, convert):
    x, y = make_clusters(np.random.default_rng(1), row_count, column_count, 2, distance=8)
    actual = oddsfit.LogisticRegression(C=np.inf).fit(convert(x), y)
    expected = SVC(kernel="linear", C=1e6).fit(x, y)
    assert compute_margin(x, y, actual.coef_, actual.intercept_) >= 0.9 * compute_margin(
        x, y, expected.coef_, expected.intercept_
    )


@pytest.mark.parametrize("column_count", [25, 120])
def test_multinomial_predictions_do_not_depend_on_the_reference_class(column_count):
    x, y = make_clusters(np.random.default_rng(2), 1060, column_count, 4, distance=5)
    forward, backward = (
        oddsfit.LogisticRegression(C=np.inf).fit(x[:60], labels).predict(x[60:])
        for labels in (y[:60], 3 - y[:60])
    )
    assert np.mean(forward == y[60:]) > 0.97
    assert np.mean(forward == 3 - backward) > 0.995


@pytest.mark.parametrize("column_count", [40, 200])
def test_conflicting_duplicates_keep_their_odds_and_the_accuracy(column_count):
    x, y = make_clusters(np.random.default_rng(3), 1060, column_count, 2, distance=5)
    middle = np.tile(x[:60].mean(axis=0), (3, 1))
    model = oddsfit.LogisticRegression(C=np.inf).fit(np.r_[x[:60], middle], np.r_[y[:60], 0, 1, 1])
    assert model.predict_proba(middle)[:, 1] == pytest.approx(2 / 3)
    assert model.score(x[60:], y[60:]) > 0.97


def test_aliased_column_of_tall_data_stays_zero():
    x, y = make_clusters(np.random.default_rng(4), 80, 5, 2, distance=8)
    model = oddsfit.LogisticRegression(C=np.inf).fit(np.column_stack([x, x[:, 0]]), y)
    assert model.coef_[0, -1] == 0


@pytest.mark.parametrize("column_count", [40, 150])
def test_saved_model_predicts_new_rows_in_any_units(tmp_path, column_count):
    rng = np.random.default_rng(5)
    x, y = make_clusters(rng, 560, column_count, 2, distance=5)
    frame = pd.DataFrame(x * 10 ** rng.uniform(-3, 3, column_count)).add_prefix("x").assign(y=y)
    frame[:60].to_csv(tmp_path / "training.csv", index=False)
    frame[60:].to_csv(tmp_path / "new.csv", index=False)
    assert (
        run_command("fit", tmp_path / "training.csv", "y ~ .", "-o", tmp_path / "m.json").returncode
        == 0
    )
    process = run_command("predict", tmp_path / "m.json", tmp_path / "new.csv")
    assert process.returncode == 0, process.stderr
    assert np.mean((pd.read_csv(io.StringIO(process.stdout)).probability > 0.5) == y[60:]) > 0.97
