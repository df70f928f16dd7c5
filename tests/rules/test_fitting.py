"""Short lists: they recover what is simple, beat pruning, and are judged on unseen rows."""

import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.rules import fitting
from ensemble_explorer.rules.boxes import pack_rows
from ensemble_explorer.rules.sampling import split_rows
from ensemble_explorer.rules.selection import Products, Selection, Targets
from tests.random_models import every_point, random_model
from tests.rules.test_paths import MODELS


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for name in ("_FEWEST_POINTS", "_MOST_POINTS", "_POINTS_PER_ROUND"):
        monkeypatch.setattr(fitting, name, 4096)


def squared_error(rules, points):
    return np.mean((rules.predict(points) - rules.model.predict(points)) ** 2)


def test_no_single_swap_improves_a_selection():
    rng = np.random.default_rng(0)
    flags = rng.random((30, 256)) < 0.4
    flags[0], flags[7], flags[8] = True, flags[1], ~flags[2]
    targets = Targets(flags.T @ rng.normal(size=(30, 2)))
    inside = pack_rows(flags)
    products = Products.against(inside[:4], np.empty((0, 0)), inside.__getitem__, 30, targets)
    selection = Selection(products.among([*range(30)], inside), 4, 9, np.full(30, 1e-6))
    selection.grow(8)
    selection.shrink(5)
    selection.swap()

    def error(chosen):
        design = flags[[0, *chosen]].T.astype(float)
        return ((design @ np.linalg.lstsq(design, targets.values)[0] - targets.values) ** 2).sum()

    chosen = selection.rules()
    assert len(chosen) == 5
    swaps = ([*set(chosen) - {old}, new] for old in chosen for new in range(1, 30))
    assert error(chosen) <= min(map(error, swaps)) + 1e-3


def test_a_long_list_is_as_close_as_when_every_rule_may_be_replaced(monkeypatch):
    model, twin = (random_model(0, trees=30, depth=4) for _ in range(2))
    points = every_point(model)
    usual = ee.extract_rules(model, max_rules=60)
    settings = {"_MOST_FREE": 20, "_RULES_VARIED": 20, "_WEAKEST_FREE": 5, "_FEWEST_FOR_LONG": 4096}
    for name, value in (settings | {"_VERY_LONG_LIST": 50}).items():
        monkeypatch.setattr(fitting, name, value)
    long = ee.extract_rules(twin, max_rules=60)
    assert len(long) == 60
    assert squared_error(long, points) < 1.3 * squared_error(usual, points)


def test_planted_rules_are_recovered_from_a_forest():
    from sklearn.ensemble import RandomForestRegressor

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 10, (1500, 20)).astype(float)).add_prefix("x")
    table.loc[rng.random(len(table)) < 0.2, "x2"] = np.nan
    outcome = 5 * ((table.x0 >= 5) & (table.x1 < 3)) - 3 * table.x2.isna()
    outcome += 2 * table.x3.between(3, 6) + rng.normal(0, 0.01, len(table))
    forest = RandomForestRegressor(3, min_samples_leaf=3, random_state=0).fit(table, outcome)
    rules = ee.extract_rules(ee.load(forest, table), max_rules=3)
    assert np.abs(rules.predict(table) - outcome).max() < 0.1
    assert sorted(rules.boxes.lengths) == [1, 1, 2]
    assert "x0 is at least 5 and x1 is at most 2" in set(rules.to_frame().rule)


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("kind", MODELS)
def test_a_fitted_list_beats_a_longer_pruned_one(kind, with_data):
    model = MODELS[kind](0)
    points = every_point(model, missing=with_data)
    model = model.with_data(points) if with_data else model
    rules = ee.extract_rules(model, max_rules=15)
    pruned = (ee.extract_rules(model, entropy=t, impact=t) for t in np.arange(1, 0, -0.05))
    rival = next(found for found in pruned if len(found) >= 15)
    assert len(rules) == 15
    assert rules.boxes.lengths.max() <= 4
    assert rules.predict(points).shape == model.predict(points).shape
    assert squared_error(rules, points) < squared_error(rival, points)


def test_rows_set_aside_never_reach_the_fit():
    model = ee.demo()
    unseen = split_rows(model)[1]
    changed = model.data.copy()
    changed.iloc[unseen] = changed.iloc[unseen[:1].repeat(len(unseen))].to_numpy()
    first, second = (
        ee.extract_rules(replace(model, data=data), max_rules=8) for data in (model.data, changed)
    )
    np.testing.assert_array_equal(first.values, second.values)
    assert first.fidelity.data.points == len(unseen) == len(changed) / 10
    assert first.fidelity.data.mean != second.fidelity.data.mean


def test_the_exact_rules_are_returned_when_they_are_few_enough():
    assert ee.extract_rules(random_model(0, trees=3), max_rules=5000).exact


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_tiny_table_will_do(rows):
    model = random_model(0)
    rules = ee.extract_rules(model.with_data(every_point(model).iloc[::99][:rows]), max_rules=1)
    assert len(rules) == 1
    assert "nan" not in rules.summary()
    assert "missing%" not in rules.summary()


def test_cancelling_stops_the_fit_and_spoils_nothing():
    model, cancel, seen = random_model(0), threading.Event(), []

    def progress(done):
        seen.append(done)
        if len(seen) == 12:
            cancel.set()

    with pytest.raises(ee.ExplorerError, match="cancelled"):
        ee.extract_rules(model, max_rules=5, progress=progress, cancel=cancel)
    assert len(seen) == 12
    assert seen == sorted(seen)
    again, fresh = (ee.extract_rules(m, max_rules=5) for m in (model, random_model(0)))
    assert again.sentences() == fresh.sentences()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rules": 0}, "from 1 up"),
        ({"max_rules": 2.5}, "whole number"),
        ({"entropy": -1}, "from 0 up"),
        ({"impact": float("nan")}, "from 0 up"),
        ({"impact": "0.1"}, "must be a number"),
        ({"max_rules": 5, "impact": 0.1}, "not both"),
        ({"max_rules": 1001}, "at most 1,000"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ee.ExplorerError, match=message):
        ee.extract_rules(ee.demo(), **options)
