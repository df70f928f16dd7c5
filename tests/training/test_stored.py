"""The files in release_0_1/ were written by `ee.train` of release 0.1.0, from made-up rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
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


def test_the_table_of_an_earlier_releases_model_raises_no_question(tmp_path):
    rows = pd.read_csv(FOLDER / "rows.csv", dtype=str, keep_default_na=False)
    rows["heat [°C]"] = rows["heat [°C]"].str.replace("-999", "99999")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = ee.load(FOLDER / "sales.json", tmp_path / "rows.csv")
    assert model.feature("heat [°C]").high == 99999
    assert "99999 recurs" in " ".join(model.notes)


def test_classes_that_look_like_amounts_stay_classes(tmp_path):
    rows = pd.DataFrame({"x": np.arange(60) / 7, "pack": np.repeat(["5 kg", "9 kg", "25 kg"], 20)})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    ee.train(rows, "pack", save=tmp_path / "pack.json")
    assert ee.load(tmp_path / "pack.json", tmp_path / "rows.csv").data.pack.equals(rows.pack)
