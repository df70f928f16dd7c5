"""Searches under the data's laws, against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.analysis.realism.restrictions import broken_laws, restrictions_for
from tests.analysis.lawful_tables import SHAPE, batches, buildings, days, model_of

LAWFUL = ee.Constraints(lawful=True)
GROUP = "group:floor+...+compactness"


@pytest.fixture(scope="module")
def house():
    return model_of(buildings())


@pytest.fixture(scope="module")
def oven():
    return model_of(batches())


def exists(model, point, names):
    return (model.data[names] == pd.Series(point)[names]).all(axis=1).any()


def best(model, start=None, **limits):
    found = ee.optimize(model, replace(LAWFUL, **limits), start=start)
    assert found.status == "optimal"
    return found.point


@pytest.mark.parametrize("table", [buildings, days])
@pytest.mark.parametrize("goal", ["max", "min"])
@pytest.mark.parametrize("seed", range(3))
def test_the_lawful_optimum_is_the_best_combination_that_exists(table, goal, seed):
    model = model_of(table(), seed)  # Each table has every lawful combination.
    found = ee.optimize(model, LAWFUL, goal=goal)
    assert exists(model, found.point, list(model.names))
    assert found.prediction == pytest.approx(getattr(np, goal)(model.predict(model.data)))


def test_a_target_is_reached_with_the_fewest_lawful_changes(house):
    predictions = house.predict(house.data)
    target = np.quantile(predictions, 0.9)
    for start in map(house.row, np.flatnonzero(predictions < target)[::23]):
        found = ee.counterfactual(house, start, LAWFUL, at_least=target)
        changes = (house.data[predictions >= target] != pd.Series(start)).sum(axis=1)
        assert exists(house, found.point, list(house.names))
        assert len(found.changes) == changes.min()


@pytest.mark.parametrize("realistic", [False, True])
def test_identities_hold_on_the_datas_own_steps(oven, realistic):
    limits = ee.Constraints(lawful=not realistic, realistic=realistic)
    for start in map(oven.row, range(4)):
        at_least = oven.predict(start)[0] + 0.5
        for found in (
            ee.counterfactual(oven, start, limits, at_least=at_least),
            ee.optimize(oven, limits, start=start),
        ):
            point = found.point
            assert point["sand"] + point["lime"] + point["clay"] == pytest.approx(100, abs=1e-9)
            assert point["fahrenheit"] == pytest.approx(1.8 * point["celsius"] + 32, abs=1e-9)
            assert abs(point["lb"] - 2.20462 * point["kg"]) < 0.7
            assert all(round(v, 2 if n == "fahrenheit" else 1) == v for n, v in point.items())


@pytest.mark.parametrize(
    ("limits", "fahrenheit"),
    [
        ({"locked": {"fahrenheit": 400}}, 400),
        ({"locked": {"celsius": 200.03}}, 392.06),
        ({"levels": {"fahrenheit": [401]}}, 401),
        ({"ranges": {"celsius": (210, 210)}}, 410),
    ],
)
def test_a_twin_follows_the_users_value(oven, limits, fahrenheit):
    point = best(oven, **limits)
    assert point["fahrenheit"] == pytest.approx(fahrenheit, abs=0.02)
    assert abs(1.8 * point["celsius"] + 32 - fahrenheit) < 0.1
    assert point["celsius"] in (200.03, round(point["celsius"], 1))


@pytest.mark.parametrize("realistic", [False, True])
def test_limits_that_contradict_a_law_win(house, oven, realistic):
    calendar = model_of(days())
    for model, limits in [
        (house, {"locked": {"height": 5}}),
        (house, {"locked": {"height": 7, "floor": 224}}),
        (house, {"locked": {"height": 7}, "levels": {"floor": [224]}}),
        (house, {"ranges": {"height": (4, 5)}}),
        (house, {"levels": {"height": [5, 6]}}),
        (house, {"steps": {"height": 2}}),
        (calendar, {"locked": {"month": 10, "season": "winter"}}),
        (oven, {"locked": {"celsius": 160, "fahrenheit": 450}}),
        (oven, {"ranges": {"sand": (55, 60), "lime": (50, 60)}}),
        (oven, {"ranges": {"kg": (70.02, 70.08)}}),
    ]:
        point = best(model, realistic=realistic, **limits)
        own = ee.Constraints(**limits)
        assert all(own.permits(*item) for item in point.items())
        assert point | own.locked == point


def test_a_law_stands_as_far_as_the_limits_leave_room(house):
    assert best(house, ranges={"height": (3, 6)})["height"] == 3.5
    point = best(house, locked={"height": 6.5})
    assert exists(house, point | {"height": 7}, SHAPE)
    point = best(house, locked={"height": 7, "floor": 224})
    assert exists(house, point, ["floor", "walls", "compactness"])
    assert best(model_of(days()), locked={"month": 10})["season"] == "autumn"


def test_a_lifted_law_is_not_obeyed(house):
    point = best(house, lifted=[GROUP])
    assert not exists(house, point, SHAPE)
    assert all(exists(house, point, [name]) for name in house.names)
    everything = best(house, lifted=ee.laws_of(house).name)
    assert house.predict(everything)[0] == pytest.approx(ee.optimize(house).prediction)
    with pytest.raises(ee.ConstraintError, match="did you mean 'values:height'"):
        best(house, lifted=["value:height"])


def test_a_start_outside_the_catalogue_is_left_alone_or_moved_into_it(house):
    start = house.row(0) | {"height": 4.2}
    now = house.predict(start)[0]
    assert ee.counterfactual(house, start, LAWFUL, at_least=now).point == start
    for gain in 0.05, 0.3, 0.8:
        point = ee.counterfactual(house, start, LAWFUL, at_least=now + gain).point
        assert all(point[name] == start[name] for name in SHAPE) or exists(house, point, SHAPE)
    assert exists(house, best(house, start, realistic=True), SHAPE)


def test_a_start_that_breaks_an_identity_is_mended_if_there_are_changes_to_spare(oven):
    start = oven.row(0) | {"celsius": 151, "fahrenheit": 470}
    point = best(oven, start)
    assert point["fahrenheit"] == pytest.approx(1.8 * point["celsius"] + 32)
    for limits in {"max_changes": 0}, {"free": ["kg", "lb"]}:
        assert best(oven, start, **limits)["fahrenheit"] == 470


def test_a_missing_value_leaves_the_rest_of_its_group_bound(house):
    start = house.row(0) | {"walls": np.nan}
    for limits in {"locked": {"walls": None}}, {"max_changes": 3}:
        assert exists(house, best(house, start, **limits), ["floor", "height", "compactness"])
    assert exists(house, best(house, start), SHAPE)


def test_the_check_names_what_a_point_breaks(house):
    start = house.row(0)
    assert broken_laws(house, LAWFUL, start, house.row(200)) == []
    broken = broken_laws(house, LAWFUL, start, start | {"height": 6.9})
    assert [law.name for law in broken] == ["values:height", GROUP]


def test_every_real_start_gets_the_same_judges(house):
    limits = ee.Constraints(realistic=True)
    first, second = (restrictions_for(house, limits, house.row(row)).judges for row in (0, 200))
    assert len(first) == 2 and first == second


def test_realism_names_the_law_that_a_point_breaks(house, oven):
    point, objections = house.row(0), ee.realism_of(house).objections
    assert objections(point | {"height": 4.999}) == ["No real row comes near height (4.999)."]
    assert objections(point | {"height": 7})[0].startswith("No real row combines floor (220)")
    assert "do not agree" in ee.realism_of(oven).objections(oven.row(0) | {"celsius": 151})[0]


@pytest.mark.parametrize("realistic", [False, True])
def test_every_shape_of_a_float32_catalogue_can_be_advised(realistic):
    rows = buildings()
    model = model_of(rows.astype(dict.fromkeys(["compactness", "glazing"], "float32")))
    for walls in rows.walls.unique():
        point = best(model, locked={"walls": walls}, realistic=realistic)
        assert exists(model, point | {"compactness": np.float32(point["compactness"])}, SHAPE)
