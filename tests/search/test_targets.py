import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import ensemble_explorer as ee
from tests.random_models import random_model
from tests.search.brute_force import (
    allowed_points,
    changed,
    obeys,
    predictions,
    random_question,
    whole_model,
)
from tests.search.test_optimum import SEEDS, ascent  # noqa: F401


def moves(model, points, start, limits, costs):
    """Each point's number of changes and total move."""
    differs, total = changed(points, start, limits), 0
    for name in differs:
        feature = model.feature(name)
        share = (
            differs[name] if feature.levels else ((points[name] - start[name]).abs() / 5).fillna(1)
        )
        total = total + costs.get(name, 1) * share
    return pd.DataFrame({"count": differs.sum(axis=1), "move": total})


@pytest.mark.parametrize("coupling", [False, True])
@pytest.mark.parametrize("kind", ["plain", "binary", "classes", "forest", "quantiles", "deep"])
def test_the_changes_are_the_fewest_and_smallest_of_brute_force(kind, coupling, ascent):  # noqa: F811
    for seed in SEEDS:
        model, rng = whole_model(kind, seed), np.random.default_rng(seed + 100)
        start, limits = random_question(model, rng, coupling=coupling)
        points, output = allowed_points(model, start, limits), rng.integers(len(model.outputs))
        if points.empty:
            continue
        sign, costs = (1, -1)[seed % 2], {"x0": rng.choice([0.2, 1, 7])}
        values = predictions(model, points, output)
        # A value that some point has exactly, which must count as reaching it.
        target = sign * np.quantile(sign * values, rng.choice([0.6, 0.9, 1]), method="nearest")
        wish = {"at_least" if sign > 0 else "at_most": target}
        found = ee.counterfactual(model, start, limits, output=output, costs=costs, **wish)
        best = moves(model, points[sign * values >= sign * target - 1e-13], start, limits, costs)
        point = pd.DataFrame([found.point])
        own = moves(model, point, start, limits, costs).iloc[0]
        assert found.status == "optimal", seed
        assert sign * found.prediction >= sign * target - 1e-12
        assert obeys(model, point, start, limits).all()
        assert list(own) == pytest.approx(list(best.sort_values(["count", "move"]).iloc[0])), seed


@pytest.mark.parametrize("seed", range(6))
def test_a_target_out_of_reach_gives_the_nearest_miss_and_the_limit_to_release(seed):
    model = whole_model("plain", seed)
    start = {"x0": 2, "x1": 3, "x2": 1, "c0": "a"}
    limits = ee.Constraints(locked={"x0": 2}, ranges={"x1": (3, 4)}, levels={"c0": ["a"]})

    def best(limits):
        return model.predict(allowed_points(model, start, limits)).max()

    released = {
        "the lock on x0": best(replace(limits, locked={})),
        "the range of x1": best(replace(limits, ranges={})),
        "the list of values for c0": best(replace(limits, levels={})),
    }
    found = ee.counterfactual(model, start, limits, at_least=best(limits) + 0.01)
    assert found.status == "infeasible"
    assert found.prediction == found.bound == pytest.approx(best(limits))
    if max(released.values()) == best(limits):
        assert found.blocker is None
    else:
        assert found.blocker.prediction == pytest.approx(max(released.values()))
        assert released[found.blocker.text] == max(released.values())
        assert found.blocker.text in found.summary()


def test_a_value_outside_the_data_or_missing_is_not_a_forced_change():
    model = ee.demo()
    start = model.typical_point() | {"age": 900, "slag": np.nan}
    found = ee.counterfactual(model, start, at_least=model.predict(start)[0])
    assert (found.status, found.changes) == ("optimal", ())
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["point"]["slag"] is None


def test_a_move_within_a_segment_that_a_relation_forces_counts_as_a_change():
    model = random_model(3, numeric=2, categorical=0, depth=0)
    limits = ee.Constraints(relations=["x0 + 2 * x1 = 3.1"])
    found = ee.counterfactual(model, {"x0": 1, "x1": 1}, limits, at_least=-100)
    assert found.point == {"x0": 1, "x1": 1.05}


@pytest.mark.parametrize("seed", range(4))
def test_the_best_with_few_changes_is_that_of_brute_force(seed):
    model, start = whole_model("plain", seed), {"x0": 0, "x1": 3, "x2": 5, "c0": "b"}
    limits = [ee.Constraints(max_changes=count) for count in (1, 2, 3)]
    best = [model.predict(allowed_points(model, start, each)).max() for each in limits]
    assert [found.prediction for found in ee.best_by_changes(model, start)] == pytest.approx(best)


def test_alternatives_to_an_optimum_lie_far_from_each_other():
    model = ee.demo()
    found = ee.optimize(model)
    answers = [found, *ee.alternatives(model, found)]
    assert len(answers) == 4
    for first, second in itertools.combinations(answers, 2):
        apart = [abs(first.point[f.name] - second.point[f.name]) / f.width for f in model.features]
        assert sorted(apart)[-2] >= 0.199
        assert first.prediction >= second.prediction


def test_alternatives_to_a_target_change_other_features():
    model = ee.demo()
    found = ee.counterfactual(model, model.typical_point(), at_least=55)
    answers = [found, *ee.alternatives(model, found, count=2)]
    assert len(answers) == 3 and all(answer.prediction >= 55 for answer in answers)
    for first, second in itertools.combinations(answers, 2):
        assert {c.feature for c in first.changes} - {c.feature for c in second.changes}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "at_least or at_most"),
        ({"at_least": 0.4, "at_most": 0.2}, "swap them"),
        ({"at_least": 50}, "write 50% as 0.5"),
        ({"at_least": "high"}, "must be a number"),
        ({"at_least": 0.5, "costs": {"sex": -1}}, "from 0 up"),
    ],
)
def test_bad_targets_name_their_fault(options, message):
    model = ee.demo("penguins")
    with pytest.raises(ee.ExplorerError, match=message):
        ee.counterfactual(model, model.typical_point(), output="Gentoo", **options)


@pytest.mark.parametrize("wish", [{"at_least": 1.0}, {"at_least": 0.5}, {"at_most": 0.0}])
def test_a_forest_reaches_a_share_that_its_votes_add_up_to(wish):
    rows = pd.DataFrame({"x": np.linspace(0, 1, 60)})
    forest = RandomForestClassifier(14, random_state=0).fit(rows, rows.x > 0.5)
    found = ee.counterfactual(ee.load(forest, rows), {"x": 1 - max(wish.values())}, **wish)
    assert found.status == "optimal"
    assert found.prediction == pytest.approx(
        forest.predict_proba(pd.DataFrame([found.point]))[0, 1]
    )
    assert 0 <= found.prediction <= 1
