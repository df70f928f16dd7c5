"""Formulas, prices, steps and tolerances, against enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.search import solving
from tests.random_models import every_point
from tests.search.brute_force import (
    allowed_points,
    evaluated,
    obeys,
    predictions,
    settable_question,
    whole_model,
)

KINDS = ["plain", "binary", "exp", "several", "classes", "forest", "quantiles", "deep categories"]
SEEDS = range(12)


def questions(kind, seeds=SEEDS):
    """Random limits with the points that obey them. Where none does, the search must say so."""
    for seed in seeds:
        model, rng = whole_model(kind, seed), np.random.default_rng(seed + 7)
        start, limits = settable_question(model, rng)
        points = allowed_points(model, start, limits).reset_index(drop=True)
        if points.empty:
            with pytest.raises(ee.ConstraintError):
                ee.optimize(model, limits, start=start, output=0)
        else:
            yield model, rng, start, limits, points


def random_formula(model, rng, limits):
    names = [name for name in ("x0", "x1") if limits.locked.get(name, 0) is not None]
    names += ["(c0 == 'b')", "(c0 == 'c')", *rng.choice(model.outputs, rng.integers(3))]
    return " + ".join(f"{rng.normal():.2f} * {name}" for name in names) + " + 2"


def with_values(points, formula):
    return points.dropna(subset=[name for name in ("x0", "x1") if name in formula])


@pytest.mark.parametrize("kind", KINDS)
def test_a_formulas_optimum_is_that_of_enumeration(kind):
    for model, rng, start, limits, points in questions(kind):
        formula, goal = random_formula(model, rng, limits), rng.choice(["max", "min"])
        if (points := with_values(points, formula)).empty:
            continue
        found = ee.optimize(model, limits, goal, objective=formula, start=start)
        best, point = (
            getattr(evaluated(model, points, formula), goal)(),
            pd.DataFrame([found.point]),
        )
        assert (found.status, obeys(model, point, start, limits).all()) == ("optimal", True)
        own = np.asarray(evaluated(model, point, formula)).item()
        assert [own, found.objective, found.bound] == pytest.approx([best] * 3), formula


def total_price(points, start):
    moves = {name: points[name] - start[name] for name in ("x0", "x1")}
    total = (2 * moves["x0"].clip(lower=0) - 0.5 * moves["x0"].clip(upper=0)).fillna(10)
    total += 1.5 * (moves["x0"] != 0) + 0.7 * moves["x1"].abs().fillna(5)
    return total + (points["c0"] != start["c0"]) * (
        1 + points["c0"].map({"a": 3, "b": 0.2}).fillna(0)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_cheapest_way_into_a_band_is_that_of_enumeration(kind):
    prices = {"x0": {"up": 2, "down": 0.5, "fixed": 1.5}, "x1": 0.7}
    prices["c0"] = {"a": 3, "b": 0.2, "fixed": 1}
    for model, rng, start, limits, points in questions(kind):
        values = predictions(model, points, 0)
        low, high = np.quantile(values, np.sort(rng.random(2)), method="nearest")
        band = {"at_least": low, "at_most": high, "output": 0}
        found = ee.counterfactual(model, start, limits, prices=prices, **band)
        best = total_price(points[(values >= low - 1e-13) & (values <= high + 1e-13)], start).min()
        own = total_price(pd.DataFrame([found.point]), start).item()
        assert found.status == "optimal"
        assert [own, found.cost, found.bound] == pytest.approx([best] * 3)


def extremes_within(model, points, reach, value):
    """The lowest and highest value over all whole offsets, which stand for every segment."""
    offsets = itertools.product(*(range(-size, size + 1) for size in reach.values()))
    moved = (
        points.assign(**{n: points[n] + d for n, d in zip(reach, one, strict=True)})
        for one in offsets
    )
    values = np.array([value(rows) for rows in moved])
    return values.min(axis=0), values.max(axis=0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_best_worst_case_is_that_of_enumeration(kind):
    for model, rng, start, limits, _ in questions(kind, range(6)):
        limits, goal = replace(limits, outputs={}), rng.choice(["max", "min"])
        points, tolerances = allowed_points(model, start, limits), {"x0": 1.2, "x1": 0.7}
        lows, highs = extremes_within(
            model, points, {"x0": 1, "x1": 1}, lambda rows, model=model: predictions(model, rows, 0)
        )
        found = ee.optimize(model, limits, goal, output=0, start=start, tolerances=tolerances)
        best = lows.max() if goal == "max" else highs.min()
        assert found.status == "optimal"
        assert [found.worst_case, found.bound] == pytest.approx([best] * 2)
        seen = ee.spread(model, found.point, tolerances, output=0)
        assert (seen.low if goal == "max" else seen.high) == pytest.approx(best)

        least = np.quantile(lows, 0.7, method="nearest")
        passing = points[lows >= least - 1e-13].dropna(subset="x0")
        if len(passing):
            limits = replace(limits, outputs={"y0": (least, None)})
            formula = "x0 + 0.3 * (c0 == 'a')"
            found = ee.optimize(
                model, limits, "min", objective=formula, start=start, tolerances=tolerances
            )
            assert found.objective == pytest.approx(evaluated(model, passing, formula).min())
            assert found.worst_case >= least - 1e-12


@pytest.mark.parametrize("kind", ["plain", "binary"])
def test_a_formula_over_an_output_counts_it_at_its_worst(kind):
    model = whole_model(kind, 1)
    points = every_point(model)
    lows, _ = extremes_within(model, points, {"x1": 1}, model.predict)
    found = ee.optimize(model, objective="3 * y0 - 0.2 * x0", tolerances={"x1": 1})
    assert found.worst_case == pytest.approx((3 * lows - 0.2 * points.x0).max())


def test_a_stopped_search_with_tolerances_still_passes_and_bounds():
    model, tolerances = ee.demo(), {"cement": "2%", "water": "2%", "slag": 5}
    query = ee.Query(goal="min", objective="cement + slag", at_least=60, tolerances=tolerances)
    stopped, proved = ee.solve(model, query, time_limit=0), ee.solve(model, query)
    assert stopped.bound <= proved.objective
    if stopped.point:
        assert ee.spread(model, stopped.point, tolerances, at_least=60).passing == 1


def test_dosing_off_a_corner_fails_often_and_a_robust_mix_never():
    model, query = ee.demo(), ee.Query(goal="min", objective="cement + slag + water", at_least=60)
    tolerances = dict.fromkeys(model.names[:7], "2%")
    corner, robust = (ee.solve(model, replace(query, tolerances=t)) for t in (None, tolerances))
    assert ee.spread(model, corner.point, tolerances, at_least=60).passing < 0.5
    assert ee.spread(model, robust.point, tolerances, at_least=60).passing == 1


@pytest.mark.parametrize("kind", ["plain", "binary", "several"])
def test_all_leeway_obeys_the_limits_and_keeps_the_prediction(kind):
    for model, _, start, limits, _ in questions(kind):
        found = ee.optimize(model, limits, output=0, start=start)
        for name, room in found.leeway.items():
            if room.levels or np.isfinite(room.low):
                between = (
                    []
                    if room.step
                    else np.arange(np.nan_to_num(room.low), np.nan_to_num(room.high))
                )
                values = room.levels or [room.low, room.high, *between]
                points = pd.DataFrame([found.point | {name: value} for value in values])
                assert obeys(model, points, start, limits).all(), name
                assert predictions(model, points, 0) == pytest.approx(found.prediction)


def test_a_relation_may_name_an_output():
    model = whole_model("several", 2)
    points, relation = every_point(model), "y1 + 0.5 * x0 - 0.3 * x1 <= -1"
    found = ee.optimize(model, ee.Constraints(relations=[relation]), output="y0")
    allowed = points[evaluated(model, points, relation)]
    assert found.prediction == pytest.approx(predictions(model, allowed, 0).max())


def test_steps_are_the_decimals_that_people_mean():
    limits = ee.Constraints(steps={"superplasticizer": 0.1, "cement": 2.5, "age": 3.5})
    point = ee.optimize(ee.demo(), limits).point
    assert point["superplasticizer"] == round(point["superplasticizer"], 1)
    assert (point["cement"] % 2.5, point["age"] % 7) == (0, 0)


def test_the_description_gives_steps_prices_and_tolerances_unless_told_otherwise():
    model = ee.demo()
    cement, *others = model.features
    model = replace(model, features=(replace(cement, step=25, price=2.0, tolerance="2%"), *others))
    limits = ee.Constraints(free=["cement"])
    found = ee.counterfactual(model, model.row(7), limits, at_least=39.5)
    assert found.point["cement"] % 25 == 0 and found.worst_case >= 39.5
    assert found.cost == 2 * abs(found.point["cement"] - found.start["cement"]) > 0
    assert ee.counterfactual(model, model.row(7), limits, at_least=39.5, prices={}).cost is None


def test_conflicting_limits_are_named_and_no_others():
    limits = ee.Constraints(
        locked={"age": 1, "fly_ash": 0}, relations=["slag <= 400"], outputs={"strength": (75, None)}
    )
    with pytest.raises(
        ee.ConstraintError, match="the lock on Age together with the bound on Str"
    ) as error:
        ee.optimize(ee.demo(), limits)
    assert "slag" not in str(error.value) and "Fly ash" not in str(error.value)


@pytest.mark.parametrize("wrong", [{"cement": np.nan}, {"age": 27}, {"water": 200.0}])
def test_a_wrong_answer_is_an_error_and_never_a_proof(monkeypatch, wrong):
    def spoilt(*arguments, find=solving.find_optimum):
        found = find(*arguments)
        return replace(found, point=found.point | wrong)

    monkeypatch.setattr(solving, "find_optimum", spoilt)
    with pytest.raises(ee.ExplorerError, match="final check"):
        ee.optimize(ee.demo(), ee.Constraints(locked={"age": 28}))


@pytest.mark.parametrize(
    ("query", "limits", "message"),
    [
        ({"objective": "cemnt * 2"}, {}, "did you mean 'cement'"),
        ({"objective": "cement * slag"}, {}, "numbers only"),
        ({"objective": "cement <= 3"}, {}, "as a limit"),
        ({"objective": "(age == 'x')"}, {}, "has no labels"),
        ({"prices": {"cement": -1}}, {}, "from 0 up"),
        ({"prices": {"cement": {"upp": 1}}}, {}, "'up', 'down', 'fixed'"),
        ({"prices": {"cemnt": 1}}, {}, "did you mean 'cement'"),
        ({"tolerances": {"cement": "two"}}, {}, "like '2%'"),
        ({"tolerances": {"cement": -2}}, {}, "from 0 up"),
        ({}, {"steps": {"cement": 0}}, "above 0"),
        ({}, {"steps": {"cement": 50}, "ranges": {"cement": (110, 140)}}, "in steps of 50"),
        ({}, {"free": ["cemnt"]}, "did you mean 'cement'"),
    ],
)
def test_a_bad_query_names_its_fault(query, limits, message):
    with pytest.raises(ee.ConstraintError, match=message):
        ee.solve(ee.demo(), ee.Query(**query, limits=ee.Constraints(**limits)))
