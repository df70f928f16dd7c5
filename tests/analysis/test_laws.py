"""Which laws are found in a table, and which are not invented."""

import gc
import itertools
import json
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.analysis.realism.discovery import find_laws
from ensemble_explorer.analysis.realism.forks import tree_model
from ensemble_explorer.analysis.realism.laws import Combinations
from ensemble_explorer.cli import main
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.refining import with_cuts
from tests.analysis.lawful_tables import batches, buildings, days


def bare(rows):
    labels = {n: tuple(rows[n].dropna().unique()) for n in rows if rows[n].dtype.kind not in "iuf"}
    features = [Feature(name, levels=labels.get(name, ())) for name in rows]
    return tree_model(features, [], "y").with_data(rows)


def sentences(rows, *kinds):
    laws = ee.laws_of(bare(rows))
    laws = laws[laws.kind.isin(kinds)]
    return dict(zip(laws.name, laws.sentence, strict=True))


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_catalogue_is_one_group_with_fixed_values(precision):
    rows = buildings()
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(float), precision))
    assert sentences(rows, "group", "pair", "identity") == {
        "group:floor+...+compactness": (
            "floor, walls, height and compactness come in only 8 combinations."
        )
    }
    fixed = sentences(rows, "values")
    assert fixed["values:height"] == "height is always 3.5 or 7."
    assert fixed["values:glazing"] == "glazing is always 0, 0.1, 0.25 or 0.4."


def test_a_calendar_has_pairs_that_never_occur():
    laws = {law.name: law for law in find_laws(bare(days()))}
    assert set(laws) == {"pair:month+season", "pair:weekday+weekend"}
    assert laws["pair:month+season"].is_broken({"month": 10, "season": "winter"})
    assert laws["pair:weekday+weekend"].is_broken({"weekday": "Friday", "weekend": 1})
    assert not laws["pair:month+season"].is_broken({"month": 10, "season": np.nan})


def test_a_group_is_found_where_no_pair_shows_it():
    a, b, other = np.random.default_rng(0).integers(4, size=(3, 500))
    rows = pd.DataFrame({"a": a, "other": other, "b": b, "c": (a + b) % 4})
    assert list(sentences(rows, "group", "pair")) == ["group:a+b+c"]


def test_a_rare_label_keeps_its_only_partner():
    town = np.append(np.random.default_rng(0).integers(40, size=500), 40)
    rows = pd.DataFrame({"town": [f"t{i}" for i in town], "land": [f"l{i % 4}" for i in town]})
    (law,) = find_laws(bare(rows))
    assert law.is_broken({"town": "t40", "land": "l1"})


def test_an_amount_is_nil_where_its_thing_is_absent():
    rng = np.random.default_rng(0)
    garage = rng.choice(["none", "attached", "apart"], 400)
    rows = pd.DataFrame({"garage": garage, "area": rng.integers(15, 90, 400) * (garage != "none")})
    (law,) = find_laws(bare(rows))
    assert law.is_broken({"garage": "none", "area": 1})
    assert law.is_broken({"garage": "apart", "area": 0})


@pytest.mark.parametrize("gaps", [0, 0.25])
def test_identities_are_found_among_other_columns(gaps):
    rng = np.random.default_rng(0)
    rows = batches(1500).join(pd.DataFrame(rng.normal(size=(1500, 12))).add_prefix("x"))
    assert sentences(rows.mask(rng.random(rows.shape) < gaps), "identity") == {
        "identity:celsius+fahrenheit": "fahrenheit = 1.8 × celsius + 32.",
        "identity:kg+lb": "kg = 0.454 × lb, apart from rounding.",
        "identity:sand+lime+clay": "sand, lime and clay add up to 100.",
    }


def test_parts_that_were_each_rounded_still_add_up():
    parts = 100 * np.random.default_rng(0).dirichlet([8, 4, 2, 1, 0.3], 400)
    assert list(
        sentences(pd.DataFrame(parts.round(1), columns=[*"abcde"]), "identity").values()
    ) == ["a, b, c, d and e add up to 100, apart from rounding."]


def test_a_close_fit_or_a_contrary_row_is_no_identity():
    rows = batches(6000)[["celsius", "fahrenheit"]]
    noise = np.random.default_rng(0).normal(0, 0.5, len(rows)).round(2)
    assert not sentences(rows.assign(fahrenheit=rows.fahrenheit + noise), "identity")
    for row in range(3):
        assert not sentences(rows.assign(celsius=rows.celsius + (rows.index == row)), "identity")


@pytest.mark.parametrize(
    ("make", "step"),
    [
        (lambda x: x.round(2), "0.01"),
        (lambda x: x.round(1).astype(np.float32), "0.1"),
        (lambda x: x.round() * 25, "25"),
        (lambda x: np.where(x < 20, x.mean(), x.round(1)), "0.1"),
        (lambda x: x.round(), None),
        (lambda x: x, None),
    ],
)
def test_the_resolution_is_the_datas(make, step):
    rows = pd.DataFrame({"x": make(np.random.default_rng(0).uniform(0, 300, 500))})
    assert sentences(rows, "step") == ({"step:x": f"x comes in steps of {step}."} if step else {})


@pytest.mark.parametrize("count", [1, 5, 40, 100, 400, 2000])
def test_independent_columns_get_no_law_that_unseen_rows_break(count):
    rng, size = np.random.default_rng(count), count + 500
    makers = [
        lambda: rng.poisson(rng.uniform(0.2, 5), size),
        lambda: rng.choice([*"abcdefgh"], size, p=rng.dirichlet(np.full(8, 0.6))),
        lambda: rng.lognormal(0, 1, size).round(1) * (rng.random(size) < 0.5),
        lambda: rng.zipf(2.5, size) * 5,
    ]
    rows = pd.DataFrame({f"x{i}": makers[i % 4]() for i in range(32)})
    laws = find_laws(bare(rows).with_data(rows[:count]))
    assert not [law for law in laws if law.kind in ("group", "identity", "pair")]
    checked = [law for law in laws if law.kind != "step" or count > 5]
    broken = [any(law.is_broken(row) for law in checked) for row in rows[count:].to_dict("records")]
    assert np.mean(broken) <= 0.05


@pytest.mark.parametrize("table", [buildings, days, batches])
@pytest.mark.parametrize("count", [60, 150])
def test_unseen_rows_obey_the_laws_of_a_sample(table, count):
    rows = table()
    seen = rows.sample(count, random_state=0)
    laws = find_laws(bare(rows).with_data(seen))
    unseen = rows.drop(seen.index).to_dict("records")
    assert laws and np.mean([any(law.is_broken(row) for law in laws) for row in unseen]) <= 0.05


@pytest.mark.parametrize("table", [buildings, days])
def test_a_laws_tree_says_what_the_law_says(table):
    model = bare(table())
    for law in find_laws(model):
        if isinstance(law, Combinations):
            axes = [[*column.values, np.nan] for column in law.columns]
            points = pd.DataFrame(itertools.product(*axes), columns=law.features)
            judge = tree_model([*map(model.feature, law.features)], [law.tree(-1.0)], "law")
            broken = [law.is_broken(point) for point in points.to_dict("records")]
            assert list(judge.predict(points) < 0) == broken


def test_laws_are_kept_for_as_long_as_the_table():
    model = bare(buildings())
    derived = with_cuts(replace(model), {"height": [5.0]})
    assert find_laws(derived) is find_laws(model)
    assert ee.realism_of(derived).classifier is ee.realism_of(model).classifier
    kept = weakref.ref(find_laws(model)[0])
    del model, derived
    gc.collect(), gc.collect()
    assert kept() is None


def test_the_command_lists_names_and_sentences(capsys):
    assert main(["laws", "concrete"]) == 0
    assert "values:age" in capsys.readouterr().out
    assert main(["laws", "concrete", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)["laws"]
    assert [law["sentence"] for law in listed] == list(ee.laws_of(ee.demo()).sentence)
    with pytest.raises(ee.DataError, match="real rows"):
        ee.laws_of(replace(ee.demo(), data=None))


def test_one_hot_columns_are_one_law():
    rows = pd.get_dummies(np.random.default_rng(0).choice([*"abcde"], 300), dtype=int)
    assert list(ee.laws_of(bare(rows)).sentence) == ["a, b, c, d and e add up to 1."]
