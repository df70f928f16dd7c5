"""Policies against the mean prediction of every setting."""

import itertools
import threading

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.advice.rows.envelopes import merit, planes_above
from ensemble_explorer.model.averaging._kernels import list_leaves
from ensemble_explorer.model.trees import LEAF
from ensemble_explorer.search.compile.scores import score_of
from tests.random_models import every_point, random_model

FREE = ["x0", "x1", "c0"]
LINKS = [("identity", 2), ("sigmoid", 1), ("softmax", 3), ("exp", 1), ("softplus", 1)]
LINKS += [("signed_square", 1), ("step", 1), ("sorted", 3)]


def case(seed, link="sigmoid", outputs=1, missing=True):
    model = random_model(
        seed, numeric=4, link=link, outputs=outputs, vector_leaves=seed % 2 and outputs > 1
    )
    return model, every_point(model, missing=missing).sample(40, random_state=seed)


def means(model, rows, allows=lambda point: True, output=0, locked=None):
    settings = [
        dict(zip(FREE, one, strict=True)) for one in itertools.product(range(6), range(6), "abcd")
    ]
    table = pd.concat(rows.assign(**point, **locked or {}) for point in filter(allows, settings))
    return model.predict(table).reshape(-1, len(rows), len(model.outputs))[..., output].mean(axis=1)


@pytest.mark.parametrize("goal", ["max", "min"])
@pytest.mark.parametrize(("link", "outputs"), LINKS)
def test_no_setting_beats_a_proved_policy(link, outputs, goal):
    for seed in range(2):
        (model, rows), output = case(seed, link, outputs), outputs // 2
        policy = ee.best_policy(model, rows, ee.Constraints(free=FREE), goal, output=output)
        assert (policy.status, list(policy.point)) == ("optimal", FREE)
        best = getattr(means(model, rows, output=output), goal)()
        reached = model.predict(rows.assign(**policy.point)).reshape(len(rows), -1)[:, output]
        assert policy.prediction == policy.bound == pytest.approx(best, rel=1e-9)
        np.testing.assert_allclose(policy.effects["prediction"], reached)


@pytest.mark.parametrize("link", ["identity", "sigmoid"])
@pytest.mark.parametrize("seed", range(3))
def test_a_policy_obeys_every_limit_in_every_row(seed, link):
    model, rows = case(seed, link, missing=False)
    rows = rows[(rows["x2"] <= 3) & (rows["x1"] >= 3)]
    limits = ee.Constraints(
        free=FREE,
        locked={"x3": 2},
        ranges={"x0": (0, 5), "x1": (0, 5)},
        steps={"x0": 1, "x1": 1},
        levels={"c0": ["a", "c", "d"]},
        fall_only=["x1"],
        relations=["x0 + 2 * x1 <= 9", 'x0 + (c0 == "a") >= x2'],
    )

    def allows(point):
        x0, x1, c0 = point.values()
        related = x0 + 2 * x1 <= 9 and x0 + (c0 == "a") >= rows["x2"].max()
        return related and c0 != "b" and x1 <= rows["x1"].min()

    policy = ee.best_policy(model, rows, limits)
    assert allows(policy.point)
    assert policy.prediction == pytest.approx(means(model, rows, allows, locked={"x3": 2}).max())


def test_each_group_gets_its_own_policy_and_unreadable_rows_are_named():
    model, rows = case(3)
    rows = rows.assign(shop=["north", "south", None, "south"] * 10).astype({"x2": object})
    rows.iloc[1, 2] = "n/a"
    policy = ee.best_policy(model, rows, ee.Constraints(free=FREE), "min", by="shop")
    readable = rows.drop(rows.index[1])
    assert list(policy.groups) == ["north", "south", None]
    for label, own in policy.groups.items():
        members = readable[readable["shop"].fillna("") == (label or "")]
        assert own.prediction == pytest.approx(means(model, members).min())
    effects = policy.effects
    assert effects.index.equals(rows.index)
    assert policy.prediction == pytest.approx(effects["prediction"].mean())
    assert policy.gainers == (effects["prediction"] < effects["before"] - 1e-12).sum()
    assert policy.losers == (effects["prediction"] > effects["before"] + 1e-12).sum()
    assert "unreadable: 1 row. The first: 'x2' needs a number" in policy.summary()
    assert policy.to_frame()["rows"].tolist() == [10, 19, 10]
    assert policy.to_dict()["groups"][0]["point"] == policy.groups["north"].point
    assert "north" in policy._repr_html_()


def test_a_cancelled_policy_has_a_true_bound():
    (model, rows), cancel = case(1), threading.Event()
    limits = ee.Constraints(free=FREE)
    policy = ee.best_policy(model, rows, limits, cancel=cancel, progress=lambda _: cancel.set())
    assert policy.status == "cancelled"
    assert policy.bound > means(model, rows).max() >= policy.prediction - 1e-12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limits": ee.Constraints(free=[])}, "needs a feature"),
        ({"limits": ee.Constraints(max_changes=1)}, "max_changes"),
        ({"limits": ee.Constraints(outputs={"y0": (0.1, None)})}, "plain sums"),
        ({"limits": ee.Constraints(free=["x0"], relations=["x0 = x1"])}, "in every row"),
        ({"relative": {"x0": ("-10%", "10%")}}, "No one value of 'x0'"),
        ({"by": "shop"}, "no column 'shop'"),
    ],
)
def test_what_a_policy_cannot_mean_is_refused(options, cause):
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.best_policy(*case(0), **options)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("link", "outputs"), LINKS[1:])
def test_planes_lie_above_every_prediction_within_their_bounds(link, outputs, sign):
    score, rng = (
        score_of(random_model(0, link=link, outputs=outputs), 0, sign),
        np.random.default_rng(0),
    )
    shape = 20_000, len(score.weights)
    low = rng.normal(0, 4, shape)
    width = 10 ** rng.uniform(-11, 1.3, shape)
    near, other = low + width * rng.uniform(-0.2, 1.2, (2, *shape)).clip(0, 1)
    slopes, heights = planes_above(score, low, near, low + width)
    plane, truth = heights + (slopes * (other - near)).sum(axis=1), merit(score, other)
    assert (plane >= truth - 1e-12 * (1 + np.abs(truth) + np.abs(heights))).all()


def test_listed_leaves_are_those_that_the_fixed_features_allow():
    model, rows = case(0)
    trees, cells, is_free = model.trees, model.cells(rows), np.isin(model.names, FREE)

    def reach(node, cell):
        if (feature := trees.feature[node]) == LEAF:
            return [node]
        left = trees.left_segments(node)[cell[feature]]
        sides = [(node + 1, left), (trees.right[node], not left)]
        return [
            n for child, taken in sides if taken or is_free[feature] for n in reach(child, cell)
        ]

    stack, ends, leaves = (np.zeros(size, np.int32) for size in (9, len(cells) + 1, 400))
    for root in trees.roots[:-1].tolist():
        count = list_leaves(trees, root, cells, is_free, stack, ends, leaves)
        listed = [part.tolist() for part in np.split(leaves[:count], ends[1:-1])]
        assert listed == [reach(root, cell) for cell in cells]
