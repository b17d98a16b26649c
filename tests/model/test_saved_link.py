"""The link in the model file."""

import json

import pytest
from numpy.testing import assert_array_equal

import oddsfit
from conftest import PENGUINS, ROOT


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("options", [{"combination": "2 * body_mass_g"}, {"path": True}])
def test_model_round_trips_with_its_link(tmp_path, link, options):
    result = oddsfit.fit("sex ~ species + body_mass_g", PENGUINS, link=link, **options)
    result.save(tmp_path / "model.json")
    loaded = oddsfit.load(tmp_path / "model.json")
    assert loaded.to_dict() == result.to_dict()
    assert_array_equal(loaded.predict(PENGUINS), result.predict(PENGUINS))
    # Releases without links reject every format after 3.
    assert json.loads((tmp_path / "model.json").read_text())["version"] >= 4


@pytest.mark.parametrize("name", ["1-terms", "2-multinomial-path", "3-curves", "4-redacted"])
def test_file_without_a_link_is_a_logit_model(name):
    assert oddsfit.load(ROOT / "tests" / "models" / f"{name}.json").to_dict()["link"] == "logit"


@pytest.mark.parametrize(
    ("formula", "options", "link", "invalid_key"),
    [
        ("sex ~ body_mass_g", {}, "cauchit", "link"),
        ("sex ~ body_mass_g", {}, None, "link"),
        ("sex ~ body_mass_g", {"firth": True}, "probit", "link"),
        ("sex ~ body_mass_g", {"event_rate": 0.1}, "probit", "event_rate"),
        ("island ~ body_mass_g", {"multinomial": True}, "probit", "link"),
    ],
)
def test_unknown_or_inconsistent_link_is_rejected(tmp_path, formula, options, link, invalid_key):
    path = tmp_path / "model.json"
    oddsfit.fit(formula, PENGUINS, **options).save(path)
    document = json.loads(path.read_text())
    document["result"]["link"] = link
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f'damaged: "{invalid_key}"'):
        oddsfit.load(path)
