from dataclasses import replace

import numpy as np
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.grid import build_trees, regrid
from ensemble_explorer.support.errors import ModelError
from tests.random_models import every_point, random_model, random_raw_trees

FEATURES = [Feature("x0"), Feature("x1")]


def raw_trees(seed):
    rng = np.random.default_rng(seed)
    options = {"trees": 5, "depth": 4, "outputs": 1, "vector_leaves": False}
    return random_raw_trees(rng, FEATURES, leaf=lambda rng, n: rng.normal(size=n), **options)


def walk(raw, row):
    total = 0
    for root in np.cumsum(raw.sizes) - raw.sizes:
        node = root
        while raw.left[node] >= 0:
            x = row[raw.feature[node]]
            left = raw.missing_left[node] if np.isnan(x) else x < raw.cut[node]
            node = root + (raw.left if left else raw.right)[node]
        total += raw.value[node, 0]
    return total


@pytest.mark.parametrize("seed", range(5))
def test_the_grid_picks_the_leaves_of_the_raw_thresholds(seed):
    raw = raw_trees(seed)
    raw.cut[::7], raw.cut[::11] = np.inf, -np.inf
    trees, features = build_trees(raw, FEATURES, 1)
    model = replace(random_model(0), features=features, trees=trees, base=np.zeros(1))
    cuts = np.arange(0.5, 5)
    axis = [*cuts, *np.nextafter(cuts, 0), np.nan]
    rows = np.array([[a, b] for a in axis for b in axis])
    assert model.predict(rows) == pytest.approx([walk(raw, row) for row in rows])


@pytest.mark.parametrize(
    ("array", "entry", "message"),
    [
        ("left", 0, "twice"),
        ("right", 10**6, "does not exist"),
        ("left", -5, "does not exist"),
        ("feature", 2, "feature that the model does not have"),
        ("cut", np.nan, "no threshold"),
        ("output", 1, "output"),
        ("sizes", 1, "length"),
    ],
)
def test_damaged_trees_are_refused(array, entry, message):
    raw = raw_trees(0)
    getattr(raw, array)[0] = entry
    with pytest.raises(ModelError, match=message):
        build_trees(raw, FEATURES, 1)


@pytest.mark.parametrize("order", ["rising", "falling", "shuffled"])
@pytest.mark.parametrize("seed", range(4))
def test_regridding_composes_with_any_lookup(order, seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    features = tuple(Feature(f"z{i}", np.arange(8.0)) for i in range(2))
    sources = []
    for index, old in enumerate(model.features):
        lookup = rng.integers(old.n_segments, size=10)
        if order != "shuffled":
            lookup[:-1] = np.sort(lookup[:-1] % old.n_values)[:: 1 if order == "rising" else -1]
        sources.append((index % 2, lookup))
    moved = replace(model, features=features, trees=regrid(model.trees, features, sources))
    cells = np.indices((10, 10)).reshape(2, -1).T
    old_cells = np.stack([lookup[cells[:, new]] for new, lookup in sources], axis=1)
    assert np.array_equal(moved.margins(cells), model.margins(old_cells))


def test_a_combined_model_predicts_what_its_members_do():
    first = random_model(1, numeric=2, link="exp")
    second = random_model(2, outputs=3, link="softmax", vector_leaves=True)
    both = ee.combine({"cost": first, "grade": second})
    rows = every_point(both, missing=True)
    assert both.outputs == ("cost", "grade: y0", "grade: y1", "grade: y2")
    assert both.predict(rows) == pytest.approx(np.c_[first.predict(rows), second.predict(rows)])
