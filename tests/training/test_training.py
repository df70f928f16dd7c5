import threading

import numpy as np
import pandas as pd
import pytest
import xgboost

import ensemble_explorer as ee


@pytest.fixture(scope="module")
def shop():
    rng, n = np.random.default_rng(0), 240
    day = pd.date_range("2024-01-01", periods=n)
    heat, town = rng.normal(20, 6, n).round(1), rng.choice(["Köln", "São Paulo", "Bonn"], n)
    sales = (
        heat * 10 + 80 * (town == "Köln") + 60 * (day.day_of_week > 4) + rng.normal(0, 9, n)
    ).round()
    cash = (sales * rng.random(n)).round()
    return pd.DataFrame(
        {
            "row": np.arange(n),
            "OrderID": rng.permutation(n) * 7 + 1000,
            "code": [f"K-{number}" for number in range(n)],
            "comment": [f"a remark about day {number}" for number in range(n)],
            "shop": "ours",
            "day": day,
            "mnth": day.month,
            "heat [°C]": np.where(rng.random(n) < 0.05, np.nan, heat),
            "town": town,
            "sunny": rng.random(n) < 0.5,
            "cash": cash,
            "card": sales - cash,
            "log_sales": np.log(sales + 100),
            "sales": sales,
        }
    )


@pytest.fixture(scope="module")
def saved(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    shop.to_csv(folder / "shop.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    return ee.train(folder / "shop.csv", "Sales ", save=folder / "shop.json"), folder


def test_only_columns_that_help_with_new_rows_are_used(saved):
    model, _ = saved
    assert model.names == ("heat [°C]", "town", "sunny", "day_month", "day_weekday")
    assert model.feature("town").levels == ("Bonn", "Köln", "São Paulo")
    assert model.feature("day_month").format(7) == "July"
    assert model.notes[-1] == (
        "Left out: row (a row number); OrderID, code (an identifier); comment (free text); "
        "shop (always the same); mnth (the same as day_month); log_sales (it restates sales); "
        "cash, card (sales is calculated from cash and card)."
    )


def test_the_saved_file_reopens_with_the_same_table(saved, shop):
    model, folder = saved
    reopened = ee.load(folder / "shop.json", folder / "shop.csv")
    assert (reopened.notes, reopened.target, reopened.outputs) == (model.notes, "sales", ("sales",))
    assert np.array_equal(reopened.predict(shop), model.predict(shop))
    assert np.corrcoef(model.predict(shop), shop.sales)[0, 1] > 0.95


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_xgboost_itself_opens_the_saved_file_and_agrees(tmp_path, suffix):
    table = ee.demo("penguins").data
    model = ee.train(table, "sex", save=tmp_path / f"model.{suffix}")
    rows = table[list(model.names)].astype({"island": "category", "species": "category"})
    theirs = xgboost.Booster(model_file=tmp_path / f"model.{suffix}").inplace_predict(rows)
    assert model.predict(table) == pytest.approx(theirs, abs=1e-5)
    assert "Another 11 had no value" in model.notes[0]


def test_odd_names_and_labels_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    names = ["bell\a", 'say "50%41"', "a<b", "a_b", "東京", "C:\\users"]
    table = pd.DataFrame({name: rng.choice(names, 60) for name in names}).assign(y=rng.random(60))
    ee.train(table, "y", save=tmp_path / "model.json")
    model = ee.load(tmp_path / "model.json", table)
    assert {(*model.names,), (*model.features[0].levels,)} == {(*names,), (*sorted(names),)}


def test_columns_can_be_excluded_and_kept(shop):
    model = ee.train(shop, "sales", exclude=["town", "day"], keep=["row", "cash"])
    assert model.names == ("row", "mnth", "heat [°C]", "sunny", "cash")


def test_a_target_that_is_just_a_formula_keeps_its_terms():
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "noise"])
    assert ee.train(table.assign(y=table.a - table.b), "y").names == ("a", "b", "noise")


def test_the_stated_quality_is_that_of_unseen_rows_even_with_copies():
    noise = pd.DataFrame(np.random.default_rng(0).random((150, 4)), columns=[*"abcy"])
    assert "hardly better than guessing" in ee.train(pd.concat([noise, noise]), "y").notes[-1]


@pytest.mark.parametrize(
    ("name", "values", "task", "outputs", "title"),
    [
        ("quality", [3, 4, 5], None, ("quality",), "quality"),
        ("quality", [3, 4, 5], "classification", ("3", "4", "5"), "quality = 3"),
        ("class", [1, 2, 3], None, ("1", "2", "3"), "class = 1"),
        ("sold", [0, 1], None, ("sold",), "sold = 1"),
        ("sold", [False, True], None, ("sold",), "sold = True"),
        ("state", ["fraud", "no fraud"], None, ("state",), "state = fraud"),
    ],
)
def test_the_target_suggests_the_task(name, values, task, outputs, title):
    x = np.random.default_rng(0).random(60)
    table = pd.DataFrame({"x": x, name: np.array(values)[(x * len(values)).astype(int)]})
    model = ee.train(table, name, task=task)
    assert (model.outputs, model.output_info[0].title) == (outputs, title)
    if len(values) == 2:
        chosen = table[name].astype(str) == title.rpartition(" = ")[2]
        assert np.mean((model.predict(table) > 0.5) == chosen) > 0.9


@pytest.mark.parametrize(
    ("rows", "target", "options", "cause"),
    [
        (240, "seles", {}, "did you mean 'sales'"),
        (240, "sales", {"exclude": "tonw"}, "did you mean 'town'"),
        (240, "shop", {}, "only one value"),
        (240, "day", {}, "only dates"),
        (240, "code", {}, "too many"),
        (240, "town", {"task": "regression"}, "needs numbers"),
        (240, "sales", {"save": "model.pkl"}, r"\.json or \.ubj"),
        (10, "sales", {}, "at least 20"),
    ],
)
def test_what_cannot_be_trained_says_why(shop, rows, target, options, cause):
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.train(shop.head(rows), target, **options)


def test_a_table_of_identifiers_says_what_was_left_out(shop):
    with pytest.raises(ee.ExplorerError, match=r"No column is left.*code .an identifier"):
        ee.train(shop[["code", "sales"]], "sales")


def test_training_can_be_cancelled(shop):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(ee.ExplorerError, match="cancelled"):
        ee.train(shop, "sales", cancel=cancel)
