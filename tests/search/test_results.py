import json
from dataclasses import replace

import pandas as pd
import pytest

import ensemble_explorer as ee
from tests.random_models import random_model


def test_every_category_in_the_leeway_gives_the_same_prediction():
    model = ee.demo("penguins")
    found = ee.optimize(
        model, ee.Constraints(levels={"island": ["Biscoe", "Dream"]}), output="Adelie"
    )
    for name in ("island", "sex"):
        assert found.point[name] in found.leeway[name].levels
        rows = pd.DataFrame([found.point | {name: label} for label in found.leeway[name].levels])
        assert model.predict(rows)[:, 0] == pytest.approx(found.prediction)
    assert "Torgersen" not in found.leeway["island"].levels


def test_open_ends_become_null_in_json():
    found = ee.optimize(random_model(0, depth=0))
    entries = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert entries["leeway"]["x0"] == {"low": None, "high": None}
    assert list(found.to_frame().leeway) == ["any value"] * 3 + ["any category"]


def test_names_stay_text_in_a_notebook():
    model = random_model(0)
    features = tuple(replace(feature, label="<img src=x>") for feature in model.features)
    markup = ee.optimize(replace(model, features=features))._repr_html_()
    assert "&lt;img src=x&gt;" in markup and "<img" not in markup
