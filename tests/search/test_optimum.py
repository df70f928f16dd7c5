import os
import threading

import numpy as np
import pandas as pd
import pytest
import xgboost

import ensemble_explorer as ee
from ensemble_explorer.analysis.realism.judge import realism_of
from ensemble_explorer.search.runtime import climbing, memory, walk
from tests.random_models import every_point, random_model
from tests.search.brute_force import (
    KINDS,
    allowed_points,
    obeys,
    predictions,
    random_question,
    whole_model,
)

SEEDS = range(int(os.environ.get("SEARCH_SEEDS", 6)))


@pytest.fixture(params=["with ascent", "without ascent", "smoothed"])
def ascent(request, monkeypatch):
    """On small models the ascent finds the optimum, which would hide an unsound bound."""
    if request.param == "smoothed":
        monkeypatch.setattr(walk, "_SMOOTHING_WORK", 0)
        monkeypatch.setattr(walk, "_SMOOTHING_DEGREE", 0)
    if request.param != "with ascent":
        climb = climbing.climb
        monkeypatch.setattr(climbing, "climb", lambda *arguments: climb(*arguments[:-1], 0))


@pytest.mark.parametrize("coupling", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_optimum_is_that_of_brute_force(kind, coupling, ascent):
    for seed in SEEDS:
        model, rng = whole_model(kind, seed), np.random.default_rng(seed)
        start, limits = random_question(model, rng, coupling=coupling)
        output, goal = rng.integers(len(model.outputs)), ("max", "min")[seed % 2]
        points = allowed_points(model, start, limits)
        options = {"goal": goal, "output": output, "start": start, "threads": 1}
        if points.empty:
            with pytest.raises(ee.ExplorerError, match="loosen"):
                ee.optimize(model, limits, **options)
            continue
        found = ee.optimize(model, limits, **options)
        best = getattr(np, goal)(predictions(model, points, output))
        point = pd.DataFrame([found.point])
        assert found.status == "optimal"
        assert found.prediction == found.bound == pytest.approx(best, rel=1e-9, abs=0), seed
        assert found.prediction == predictions(model, point, output)[0]
        assert obeys(model, point, start, limits).all(), seed


@pytest.mark.parametrize("goal", ["max", "min"])
def test_a_search_that_outgrows_its_memory_still_finds_the_optimum(goal, ascent, monkeypatch):
    monkeypatch.setattr(memory, "_FRAMES", 3)
    model = random_model(1, numeric=5, categorical=0, trees=80, depth=5)
    best = getattr(np, goal)(model.predict(every_point(model)))
    assert ee.optimize(model, goal=goal).prediction == pytest.approx(best)


def test_xgboost_agrees_at_the_point_and_across_its_leeway():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 4)) * [1, 1e-4, 1e6, 1], columns=list("abcd"))
    outcome = np.sin(frame.a) * frame.c / 1e6 + 1e4 * frame.b * frame.d
    source = xgboost.XGBRegressor(n_estimators=30, max_depth=4).fit(frame, outcome)
    found = ee.optimize(ee.load(source, frame), ee.Constraints(ranges={"a": (-0.5, 0.25)}))
    corners = [
        {name: getattr(way, end) for name, way in found.leeway.items()} for end in ("low", "high")
    ]
    assert source.predict(pd.DataFrame([found.point, *corners])) == pytest.approx(
        found.prediction, rel=1e-5
    )
    assert -0.5 <= found.leeway["a"].low <= found.point["a"] <= found.leeway["a"].high <= 0.25


def test_nothing_moves_that_need_not():
    model = ee.demo()
    found = ee.optimize(model)
    for name, before, _ in found.changes:
        assert model.predict(found.point | {name: before})[0] < found.prediction
    assert ee.optimize(model, start=found.point).changes == ()


def test_a_model_that_ignores_every_free_feature_stays_where_it_is():
    model = random_model(0, depth=0)
    start = {"x0": 1.2345, "x1": -7.0, "x2": 1e9, "c0": "c"}
    assert ee.optimize(model, start=start).point == start


def test_a_range_overrides_the_data_and_a_lock_may_lie_outside_it():
    model = ee.demo()
    limits = ee.Constraints(locked={"age": 1000.5}, ranges={"cement": (900, 950)})
    point = ee.optimize(model, limits).point
    assert (point["age"], point["cement"]) == (1000.5, 900)


@pytest.mark.parametrize("seed", range(8))
def test_real_valued_relations_hold_and_nothing_sampled_is_better(seed):
    model, rng = random_model(seed, categorical=0), np.random.default_rng(seed)
    relations = ["x0 + x1 + x2 = 7.3", "x0 <= 0.7 * x1 + 0.4", "1.1 * x2 - x0 >= 0.35"]
    limits = ee.Constraints(ranges=dict.fromkeys(model.names, (0, 5)), relations=relations)
    found = ee.optimize(model, limits)
    x0, x1, x2 = found.point.values()
    assert x0 + x1 + x2 == pytest.approx(7.3, abs=1e-12)
    assert x0 <= 0.7 * x1 + 0.4 + 1e-12 and 1.1 * x2 - x0 >= 0.35 - 1e-12
    rows = pd.DataFrame(rng.uniform(0, 5, (100_000, 2)), columns=["x0", "x1"])
    rows = rows.eval("x2 = 7.3 - x0 - x1").query(" and ".join([*relations[1:], "0 <= x2 <= 5"]))
    assert found.prediction == pytest.approx(model.predict(rows).max())


def test_two_features_cannot_be_equal_on_both_sides_of_a_threshold():
    for seed in range(10):
        model = random_model(seed, numeric=2, categorical=0)
        found = ee.optimize(model, ee.Constraints(relations=["x0 = x1"]))
        assert found.point["x0"] == found.point["x1"]
        assert found.prediction == pytest.approx(model.predict([[x, x] for x in range(6)]).max())


@pytest.mark.parametrize("goal", ["max", "min"])
@pytest.mark.parametrize("seed", range(3))
def test_the_realistic_optimum_is_the_best_realistic_point(seed, goal):
    model, rng = random_model(seed), np.random.default_rng(seed)
    middle = rng.integers(6, size=600)
    low, high = (np.clip(middle + sign * rng.integers(2, size=600), 0, 5) for sign in (-1, 1))
    rows = {"x0": low, "x1": middle, "x2": high, "c0": np.array(list("aabbcd"))[middle]}
    model = model.with_data(pd.DataFrame(rows))
    points = every_point(model)
    realistic = points[realism_of(model).accepts_rows(points)]
    found = ee.optimize(model, ee.Constraints(realistic=True), goal=goal)
    assert len(realistic) < len(points) / 2
    assert found.realistic
    assert found.prediction == pytest.approx(getattr(np, goal)(model.predict(realistic)))


def test_a_realistic_search_keeps_to_the_rows_that_share_its_locks():
    model = ee.demo()
    rows = model.data.query("age == 100")[list(model.names)]

    def beyond(**limits):
        found = ee.optimize(model, ee.Constraints(locked={"age": 100}, **limits))
        assert (f"{len(rows)} real rows" in found.summary()) == found.limits.realistic
        point = pd.Series(found.point)
        return set(point.index[(point < rows.min()) | (point > rows.max())])

    assert beyond()
    assert not beyond(realistic=True)
    assert beyond(realistic=True, ranges={"cement": (400, 540)}) == {"cement"}


@pytest.mark.parametrize("how", ["time_limit", "cancelled"])
def test_a_stopped_search_reports_a_true_bound(how):
    model = random_model(0, numeric=6, categorical=0, trees=600, depth=5)
    cancel, seen = threading.Event(), []
    if how == "cancelled":
        cancel.set()
    options = {"time_limit": 0} if how == "time_limit" else {"cancel": cancel}
    found = ee.optimize(model, progress=seen.append, **options)
    assert found.status == how
    assert found.prediction <= ee.optimize(model).prediction <= found.bound < np.inf
    assert seen[0].point is not None and seen[-1].prediction == found.prediction


@pytest.mark.parametrize(
    ("limits", "options", "message"),
    [
        ({"locked": {"cemnt": 1}}, {}, "did you mean 'cement'"),
        ({"locked": {"age": 28}, "ranges": {"age": (30, 40)}}, {}, "unlock it"),
        ({"ranges": {"age": (3.2, 3.8)}}, {}, "whole numbers"),
        ({"levels": {"age": []}}, {}, "list some numbers"),
        ({"relations": ["water >= cement + 500"]}, {}, "water >= cement"),
        ({"ranges": {"age": (1, 5)}, "rise_only": ["age"]}, {}, "one direction"),
        ({"outputs": {"strength": (500, None)}}, {}, "the bound on Strength"),
        ({}, {"goal": "best"}, "'max' or 'min'"),
        ({}, {"time_limit": -1}, "seconds"),
        ({}, {"output": "cost"}, "no output"),
    ],
)
def test_bad_questions_name_their_fault(limits, options, message):
    with pytest.raises(ee.ExplorerError, match=message):
        ee.optimize(ee.demo(), ee.Constraints(**limits), **options)
