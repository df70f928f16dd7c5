from dataclasses import replace

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model import differences
from tests.random_models import every_point, random_model


@pytest.mark.parametrize("most_nodes", [4_096, 8], ids=["merged", "apart"])
@pytest.mark.parametrize("seed", range(4))
def test_merged_trees_are_the_difference_in_every_cell(seed, most_nodes, monkeypatch):
    monkeypatch.setattr(differences, "MOST_TWIN_NODES", most_nodes)
    monkeypatch.setattr(differences, "MOST_VERSION_NODES", most_nodes)
    model = random_model(seed, numeric=2, depth=4, outputs=2, vector_leaves=seed % 2)
    weights = np.array([1.0, -2.0])
    for name in "x0", "c0":
        twin = differences.twin_of(model, name)
        effect = differences.effect_model(model, name, twin, weights)
        before = every_point(effect, missing=True)
        after = before.assign(**{name: before[twin.name]})
        if name == "x0":
            before = before.dropna(subset=[name, twin.name])
            after = before.assign(x0=np.maximum(before[name], before[twin.name]))
        expected = (model.predict(after) - model.predict(before)) @ weights
        assert effect.predict(before) == pytest.approx(expected)
    twin = differences.twin_of(model, "x0")
    short = differences.effect_model(model, "x0", twin, weights, max_step=1.5)
    before = every_point(short).query("x0 <= `x0 after` <= x0 + 2")
    expected = (
        model.predict(before.assign(x0=before[twin.name])) - model.predict(before)
    ) @ weights
    assert short.predict(before) == pytest.approx(expected)
    new, rows = random_model(seed + 50, numeric=2, trees=9), every_point(model, missing=True)
    both = ee.combine({"old": model, "new": new})
    change = differences.difference_model(both, np.eye(3)[1], np.eye(3)[2])
    assert change.predict(rows) == pytest.approx(new.predict(rows) - model.predict(rows)[:, 1])


def test_shared_trees_cancel_wherever_they_stand():
    first, second = random_model(0), random_model(1, trees=2)
    joined = ee.combine({"extra": second, "same": first})
    output = np.zeros_like(joined.trees.output)
    longer = replace(first, features=joined.features, trees=joined.trees._replace(output=output))
    both = ee.combine({"old": first, "new": longer})
    assert differences.difference_model(both, *np.eye(2)).n_trees == 2
