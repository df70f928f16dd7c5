import numpy as np
import pandas as pd
import pytest
import xgboost

import ensemble_explorer as ee
from ensemble_explorer.data.descriptions import describe
from ensemble_explorer.training.demos import DEMOS, demo_files


@pytest.mark.parametrize("name", DEMOS)
def test_a_demo_predicts_as_xgboost_does_and_credits_its_data(name):
    model, files = ee.demo(name), demo_files(name)
    rows = pd.read_csv(files.table).drop(columns=model.target)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    theirs = xgboost.Booster(model_file=files.model).inplace_predict(rows)
    assert model.predict(model.data) == pytest.approx(theirs, abs=1e-3)
    assert all(feature.label for feature in model.features)
    assert "Licence CC" in model.notes[-1]


def test_the_penguins_classes_have_their_right_names():
    model = ee.demo("penguins")
    named = np.array(model.outputs)[model.predict(model.data).argmax(axis=1)]
    assert np.mean(named == model.data.species) > 0.98


def test_a_description_changes_what_is_shown_and_no_prediction(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text(
        '[features.age]\nlabel = "Curing"\nrange = [1, 90]\nvalues = { 7 = "a week" }\n'
        '[outputs.strength]\nunit = "N/mm²"\n',
        encoding="utf-8-sig",
    )
    plain = ee.demo()
    model = ee.load(plain, description=path)
    age = model.feature("age")
    assert (age.title, age.unit, age.low, age.high) == ("Curing", "days", 1, 90)
    assert (age.format(7), age.parse("a week")) == ("a week", 7)
    assert model.output_info[0].format(5) == "5 N/mm²"
    assert np.array_equal(model.predict(plain.data), plain.predict(plain.data))


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"version": "1"}, "a whole number"),
        ({"feature": {}}, "did you mean 'features'"),
        ({"features": {"iland": {}}}, "did you mean 'island'"),
        ({"features": {"sex": "Sex"}}, "must be a table"),
        ({"features": {"sex": {"label": 3}}}, "text in quotes"),
        ({"features": {"sex": {"range": [0, 1]}}}, "no range"),
        ({"features": {"sex": {"values": {"m": "Male"}}}}, "no category 'm'"),
        ({"features": {"body_mass": {"range": [9, 1]}}}, "lowest, highest"),
        ({"outputs": {"Emperor": {}}}, "no output"),
        ({"classes": ["a", "b"]}, "list 3"),
        ("absent.toml", "Cannot open"),
        (demo_files("penguins").table, "not valid TOML"),
    ],
)
def test_a_faulty_description_says_what_is_wrong(description, cause):
    with pytest.raises(ee.ExplorerError, match=cause):
        describe(ee.demo("penguins"), description)


def test_steps_tolerances_and_prices_are_read(tmp_path):
    (tmp_path / "d.toml").write_text("""
        [features]
        body_mass = { step = 25, tolerance = "2%", price = 0.1 }
        bill_depth = { tolerance = 0, price = { up = 3, down = 0, fixed = 20 } }
        island = { price = { Dream = 80, fixed = 5 } }
    """)
    model = ee.load(ee.demo("penguins"), description=tmp_path / "d.toml")
    assert [(f.step, f.tolerance, f.price) for f in model.features if f.price is not None] == [
        (None, None, {"Dream": 80, "fixed": 5}),
        (None, 0, {"up": 3, "down": 0, "fixed": 20}),
        (25, "2%", 0.1),
    ]


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("body_mass", {"step": 0}, "above 0"),
        ("body_mass", {"step": True}, "above 0"),
        ("body_mass", {"tolerance": "-2%"}, "below 100%"),
        ("body_mass", {"tolerance": float("nan")}, "from 0 up"),
        ("body_mass", {"price": -1}, "from 0 up"),
        ("body_mass", {"price": {"upp": 1}}, "use 'up'"),
        ("body_mass", {"price": {"up": "3"}}, "from 0 up"),
        ("island", {"step": 1}, "is a category"),
        ("island", {"price": {"Dreem": 1}}, "did you mean 'Dream'"),
    ],
)
def test_a_bad_step_tolerance_or_price_says_why(name, entry, cause):
    with pytest.raises(ee.ExplorerError, match=f"{name}.*{cause}"):
        ee.load(ee.demo("penguins"), description={"features": {name: entry}})
