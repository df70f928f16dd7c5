"""The paper's method, against the model itself and a plain recursive version of it."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.grid import RawTrees, build_trees, regrid
from ensemble_explorer.model.outputs import Output
from ensemble_explorer.rules import paths
from tests.random_models import every_point, random_model


def scrambled(model, seed):
    """The model with its first feature's segments shuffled, so that it is split by sets."""
    lookups = [np.arange(feature.n_segments) for feature in model.features]
    lookups[0] = np.random.default_rng(seed).permutation(lookups[0])
    return replace(model, trees=regrid(model.trees, model.features, list(enumerate(lookups))))


def stumps(*leaves, cut=2.5):
    """A tree for each pair of leaves, all with the same split."""
    count = len(leaves)
    raw = RawTrees(
        sizes=np.full(count, 3),
        output=np.zeros(count, int),
        left=np.tile([1, -1, -1], count),
        right=np.tile([2, -1, -1], count),
        feature=np.zeros(3 * count, int),
        cut=np.full(3 * count, cut),
        missing_left=np.zeros(3 * count, bool),
        value=np.array([[0, *pair] for pair in leaves], float).reshape(-1, 1),
        cover=np.array([[4, 1, 3], [4, 3, 1]] * count)[:count].ravel(),
    )
    trees, features = build_trees(raw, [Feature("x")], 1)
    return ee.Model(features, (Output("y"),), trees, np.zeros(1))


MODELS = {
    "regression": lambda seed: random_model(seed, depth=5),
    "classes": lambda seed: random_model(seed, outputs=3, link="softmax"),
    "vector leaves": lambda seed: random_model(seed, outputs=2, vector_leaves=True),
    "sets on numbers": lambda seed: scrambled(random_model(seed, numeric=2, depth=5), seed),
    "combined": lambda seed: ee.combine(
        [random_model(seed, link="sigmoid"), random_model(seed + 9, outputs=2, vector_leaves=True)]
    ),
}


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_unpruned_rules_equal_the_model_everywhere(kind, seed, monkeypatch):
    monkeypatch.setattr(paths, "_NODES_AT_ONCE", 100)
    model = MODELS[kind](seed)
    points, rules = every_point(model, missing=True), ee.extract_rules(model)
    np.testing.assert_allclose(rules.predict(points), model.predict(points), atol=1e-12)
    assert rules.exact
    assert len(rules) <= paths.count_paths(model) - model.n_trees


@pytest.mark.parametrize("kind", ["regression", "sets on numbers"])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_left_to_merge(kind, seed):
    model = MODELS[kind](seed)
    boxes = ee.extract_rules(model).boxes
    rules = []
    for box in range(len(boxes)):
        conditions = boxes.conditions(box)
        rule = {
            boxes.feature[c]: frozenset(s for run in boxes.runs(c) for s in range(*run))
            for c in conditions
        }
        assert len(rule) == len(conditions), "one condition per feature"
        rules.append(rule)
    for first, second in itertools.combinations(rules, 2):
        assert first != second
        if first.keys() == second.keys():
            differing = [index for index in first if first[index] != second[index]]
            if len(differing) == 1:
                feature, index = model.features[differing[0]], differing[0]
                possible = feature.n_segments - bool(feature.levels)
                sizes = len(first[index]) + len(second[index]), len(first[index] | second[index])
                assert sizes != (possible, possible)


def test_complementary_and_equal_rules_become_one_and_the_base():
    rules = ee.extract_rules(stumps((1, 3), (10, 30)))
    assert rules.sentences() == ["If x is under 2.5, subtract 22."] or rules.sentences() == [
        "If x is at least 2.5 or missing, add 22."
    ]
    assert list(rules.predict(pd.DataFrame({"x": [0, 9]}))) == [11, 33]
    assert len(ee.extract_rules(stumps((1, 3), (3, 1)))) == 0


def pruned_by_recursion(model, cell, entropy, impact):
    trees = model.trees

    def leaves(node):
        return [node] if trees.feature[node] < 0 else leaves(node + 1) + leaves(trees.right[node])

    def moments(node):
        values, weights = trees.value[leaves(node), 0], trees.cover[leaves(node)]
        mean = np.average(values, weights=weights)
        return mean, np.sqrt(np.average((values - mean) ** 2, weights=weights))

    unit, total = max(moments(root)[1] for root in trees.roots[:-1]), model.base[0]
    for root in trees.roots[:-1]:
        node = root
        while trees.feature[node] >= 0 and moments(node)[1] >= entropy * unit:
            left = trees.left_segments(node)[cell[trees.feature[node]]]
            node = node + 1 if left else trees.right[node]
        effect = moments(node)[0] - moments(root)[0]
        total += moments(root)[0] + (effect if abs(effect) >= impact * unit else 0)
    return total


@pytest.mark.parametrize(("entropy", "impact"), [(0.4, 0), (0, 0.5), (0.3, 0.3), (1.1, 0)])
def test_pruning_follows_its_definition(entropy, impact):
    model = random_model(1, trees=6, depth=4)
    points = every_point(model, missing=True).sample(25, random_state=0)
    rules = ee.extract_rules(model, entropy=entropy, impact=impact)
    expected = [pruned_by_recursion(model, cell, entropy, impact) for cell in model.cells(points)]
    np.testing.assert_allclose(rules.predict(points), expected, atol=1e-12)
    assert not rules.exact
    assert len(rules) < len(ee.extract_rules(model))


def test_thresholds_mean_the_same_at_any_scale():
    model = random_model(2, outputs=2, depth=4)
    trees = model.trees
    factor = np.where(trees.output, 1000, 1).repeat(np.diff(trees.roots))[:, None]
    leaves = (trees.feature < 0)[:, None]
    moved = replace(model, trees=trees._replace(value=(trees.value + 7) * factor * leaves))
    first, second = (ee.extract_rules(m, entropy=0.3, impact=0.3) for m in (model, moved))
    assert sorted(first.to_frame().rule) == sorted(second.to_frame().rule)


@pytest.mark.parametrize("options", [{}, {"entropy": 0.1}, {"max_rules": 5}])
@pytest.mark.parametrize("trees", [0, 3])
def test_a_constant_model_has_no_rules(options, trees):
    model = random_model(0, trees=3, depth=0)
    if not trees:
        none = type(model.trees)(*(array[:0].copy() for array in model.trees))
        model = replace(
            model, trees=none._replace(roots=np.zeros(1, np.int32), offsets=model.trees.offsets)
        )
    rules, point = ee.extract_rules(model, **options), model.typical_point()
    assert rules.predict(point) == pytest.approx(model.predict(point))
    assert (len(rules), rules.sentences(), len(rules.to_frame())) == (0, [], 0)
    assert rules.to_dict()["rules"] == []
    assert len(rules.to_csv().splitlines()) == 2
    assert "0 rules" in rules.to_html()


def test_too_many_paths_are_refused(monkeypatch):
    monkeypatch.setattr(paths, "MAX_PATHS", 20)
    for options in ({}, {"impact": 1e-9}):
        with pytest.raises(ee.ExplorerError, match="over 20 rules"):
            ee.extract_rules(random_model(0), **options)
