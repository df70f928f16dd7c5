"""The files in release_0_1/ were written by `ee.train` of release 0.1.0, from made-up rows."""

import json
from pathlib import Path

import numpy as np
import pytest

import ensemble_explorer as ee

FOLDER = Path(__file__).with_name("release_0_1")


@pytest.mark.parametrize("name", ["sales.json", "band.ubj"])
def test_an_earlier_releases_model_opens_unchanged(name):
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    model = ee.load(FOLDER / name, FOLDER / "rows.csv")
    assert ([*model.names], [*model.outputs]) == (expected["names"], expected["outputs"])
    assert [*model.notes[: len(expected["notes"])]] == expected["notes"]
    assert model.fingerprint == expected["fingerprint"]
    assert model.predict(model.data) == pytest.approx(np.array(expected["predictions"]), abs=1e-4)
    assert model.output_info[0].held_out is None


def test_an_earlier_releases_description_opens():
    model = ee.load(FOLDER / "sales.json", FOLDER / "rows.csv", description=FOLDER / "sales.toml")
    heat = model.feature("heat [°C]")
    assert (model.name, heat.title, heat.limits, heat.step) == ("Shop", "Heat", (10, 30), None)
    assert model.output_info[0].format(5) == "5 €"
