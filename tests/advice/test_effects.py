import json
import threading
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

import ensemble_explorer as ee
from tests.random_models import every_point, random_model

START = {"x0": 2, "x1": 3, "x2": 1, "c0": "b"}


def everything(rows, _):
    return np.ones(len(rows), bool)


# Each set of limits, with the same as a filter on rows and their first output.
LIMITS = {
    "none": ({}, everything),
    "box": (
        {"locked": {"x1": 4}, "ranges": {"x0": (1, 4)}, "levels": {"c0": ["a", "c", "d"]}},
        lambda r, _: (r.x1 == 4) & r.x0.between(1, 4) & (r.c0 != "b"),
    ),
    "relations": (
        {"relations": ['x0 + x1 + 2 * (c0 == "a") <= 6', "x2 <= x0"]},
        lambda r, _: (r.x0 + r.x1 + 2 * (r.c0 == "a") <= 6) & (r.x2 <= r.x0),
    ),
    "changes": (
        {"max_changes": 2, "rise_only": ["x0"]},
        lambda r, _: (r.x0 >= 2) & (sum(r[name] != value for name, value in START.items()) <= 2),
    ),
    "values": (
        {"levels": {"x0": [0, 3, 5]}, "free": ["x0", "x1", "c0"], "fall_only": ["x1"]},
        lambda r, _: r.x0.isin([0, 3, 5]) & (r.x2 == 1) & (r.x1 <= 3),
    ),
    "output": ({"outputs": {"y0": (0.1, 0.9)}}, lambda _, y: (y >= 0.1) & (y <= 0.9)),
}


def with_limits(first, *others):
    """The first case under every set of limits, and the others under every second one, in turn."""
    cases = [(*first, limits) for limits in LIMITS]
    return cases + [(*c, limits) for i, c in enumerate(others) for limits in [*LIMITS][i % 2 :: 2]]


def small_leaves(rng, width):
    return 0.25 * rng.normal(size=width)


def with_every_row(model):
    return model.with_data(every_point(model))


def first_output(model, rows):
    return model.predict(rows).reshape(len(rows), -1)[:, 0]


def moves(model, name, obeys=everything, rows=None):
    """Every two rows within the limits that differ only in one feature, in the right order."""
    rows = model.data if rows is None else rows
    table = rows.assign(y=first_output(model, rows), margin=model.margins(model.cells(rows))[:, 0])
    table = table[obeys(rows, table.y)].reset_index()
    pairs = table.merge(table, on=[n for n in model.names if n != name], suffixes=("", "_after"))
    return pairs if name == "c0" else pairs[pairs[name] < pairs[f"{name}_after"]]


def assert_matches(effect, pairs, obeys=everything):
    model, name, sign = effect.model, effect.feature, 1 if effect.direction == "rise" else -1
    key = "margin" if effect.scale == "margin" else "y"
    gaps = sign * (pairs[f"{key}_after"] - pairs[key])
    assert effect.status == "optimal"
    assert effect.gap == effect.bound == pytest.approx(max(gaps.max(), 0) if len(gaps) else 0)
    shown = pd.DataFrame([effect.before, effect.after])
    predictions = first_output(model, shown)
    assert np.all(obeys(shown, predictions))
    assert shown.drop(columns=name).nunique(dropna=False).eq(1).all()
    assert effect.predictions == pytest.approx(predictions)
    values = model.margins(model.cells(shown))[:, 0] if key == "margin" else predictions
    assert sign * (values[1] - values[0]) == pytest.approx(effect.gap)
    assert name == "c0" or effect.after[name] > effect.before[name] or not effect.gap
    return pairs[sign * (pairs.y_after - pairs.y) > 1e-12]["index"].nunique()


@pytest.mark.parametrize(
    ("link", "outputs", "scale", "limits"),
    with_limits(
        ("identity", 1, None),
        ("sigmoid", 1, None),
        ("sigmoid", 1, "prediction"),
        ("exp", 1, "prediction"),
        ("signed_square", 1, "prediction"),
        ("softmax", 3, None),
        ("sorted", 3, None),
    ),
)
def test_the_largest_effect_is_that_of_enumeration(link, outputs, scale, limits):
    settings, obeys = LIMITS[limits]
    seed = len(link) + len(limits)
    model = with_every_row(random_model(seed, link=link, outputs=outputs, leaf=small_leaves))
    for name, direction in ("x0", "rise"), ("x0", "fall"), ("c0", "fall"):
        effect = ee.largest_effect(
            model, name, ee.Constraints(**settings), direction, output=0, scale=scale, start=START
        )
        assert effect.affected_rows == assert_matches(effect, moves(model, name, obeys), obeys)
        json.dumps(effect.to_dict(), allow_nan=False)


@pytest.mark.parametrize(("seed", "link"), [(0, "sigmoid"), (1, "sigmoid"), (2, "exp"), (3, "exp")])
def test_steps_thresholds_and_missing_values(seed, link):
    model = with_every_row(random_model(seed, link=link))
    pairs = moves(model, "x0")
    short = ee.largest_effect(model, "x0", max_step=1)
    assert short.affected_rows == assert_matches(short, pairs[pairs.x0_after - pairs.x0 <= 1])
    settings, obeys = LIMITS["relations"]
    held = ee.largest_effect(
        model, "x0", ee.Constraints(**settings), max_step=2, scale="prediction"
    )
    assert_matches(held, moves(model, "x0", obeys).query("x0_after - x0 <= 2"), obeys)
    assert held.after["x0"] - held.before["x0"] <= 2
    sparse = ee.Constraints(levels={"x0": [0, 1, 4, 5]})
    held = ee.largest_effect(model, "x0", sparse, "fall", max_step=2)
    assert_matches(held, pairs.query("x0 in (0, 4) and x0_after == x0 + 1"))
    flip = ee.largest_effect(model, "x0", direction="fall", across=0.3, scale="prediction")
    assert flip.affected_rows == assert_matches(
        flip, pairs[(pairs.y >= 0.3) & (pairs.y_after < 0.3)]
    )
    rough = ee.largest_effect(model, "x0", scale="prediction", within=0.5)
    assert rough.gap - 1e-9 <= (pairs.y_after - pairs.y).max() <= rough.bound + 1e-9
    assert rough.bound <= 1.5 * rough.gap
    never = ee.largest_effect(model, "x0", across=0.0)
    assert (never.gap, never.status, never.before) == (0, "optimal", None)
    rows, blanks = every_point(model, missing=True), ee.Constraints(allow_missing=model.names)
    for name in "x0", "c0":
        effect = ee.largest_effect(model, name, blanks)
        assert_matches(effect, moves(model, name, rows=rows))


def test_both_settings_are_realistic():
    rows = every_point(random_model(0))
    rows = rows[(rows.x0 <= rows.x1) & ((rows.x0 - rows.x2).abs() <= 1)]
    model = random_model(0).with_data(pd.concat([rows] * 3))

    def is_realistic(table, _):
        return ee.realism_of(model).accepts_rows(table)

    for direction in "rise", "fall":
        effect = ee.largest_effect(model, "x0", ee.Constraints(realistic=True), direction)
        assert_matches(effect, moves(model, "x0", is_realistic, every_point(model)), is_realistic)
        assert effect.gap < ee.largest_effect(model, "x0", direction=direction).gap + 1e-12


def test_an_input_that_cannot_move_alone_says_so():
    model = with_every_row(random_model(0))
    effect = ee.largest_effect(model, "x0", ee.Constraints(relations=["x0 == x1"]))
    assert effect.gap == 0
    assert "cannot change alone" in effect.summary()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 8, (500, 3)), columns=["x0", "x1", "x2"])
    return rows, rows.x0 * rows.x1 / 8 - rows.x2 + 3 * rng.normal(size=len(rows))


@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBRegressor(n_estimators=40, max_depth=4, monotone_constraints=(1, 0, -1)),
        xgboost.XGBClassifier(n_estimators=40, max_depth=4, monotone_constraints=(1, 0, -1)),
        lightgbm.LGBMRegressor(n_estimators=30, monotone_constraints=[1, 0, -1], verbose=-1),
        HistGradientBoostingRegressor(max_iter=20, monotonic_cst=[1, 0, -1]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_monotone_constraints_are_proved(estimator, table):
    rows, outcome = table
    rows = rows + np.random.default_rng(1).uniform(size=rows.shape)
    is_classifier = hasattr(estimator, "predict_proba")
    model = ee.load(estimator.fit(rows, outcome > 0 if is_classifier else outcome), rows)
    for name, direction in ("x0", "fall"), ("x2", "rise"):
        effect = ee.largest_effect(model, name, direction=direction)
        assert (effect.status, effect.gap, effect.bound, effect.affected_rows) == (
            "optimal",
            0,
            0,
            0,
        )
        assert effect.after[name] > effect.before[name]
        assert "never" in effect.summary()
    free = ee.largest_effect(model, "x1", direction="fall")
    shown = pd.DataFrame([free.before, free.after])
    own = estimator.predict_proba(shown)[:, 1] if is_classifier else estimator.predict(shown)
    assert free.predictions == pytest.approx(own, rel=1e-4)
    assert own[1] < own[0]


def test_a_number_that_is_split_by_sets(table):
    rows, outcome = table
    estimator = lightgbm.LGBMRegressor(n_estimators=15, zero_as_missing=True, verbose=-1)
    model = ee.load(estimator.fit(rows - 3, outcome + 9 * (rows.x0 == 3)), rows - 3)
    grid = pd.DataFrame(np.indices((8, 8, 8)).reshape(3, -1).T - 3, columns=rows.columns)
    for direction in "rise", "fall":
        assert_matches(
            ee.largest_effect(model, "x0", None, direction), moves(model, "x0", rows=grid)
        )


def assert_largest(change, rows, obeys=everything):
    values = [
        m.margins(m.cells(rows))[:, 0] if change.scale == "margin" else first_output(m, rows)
        for m in (change.old, change.new)
    ]
    within = obeys(rows, first_output(change.old, rows)) & obeys(
        rows, first_output(change.new, rows)
    )
    gaps = pd.Series(np.abs(values[1] - values[0]))[np.asarray(within)]
    assert change.status == "optimal"
    assert change.gap == change.bound == pytest.approx(gaps.max())
    assert gaps[
        (rows == pd.Series(change.point)[rows.columns]).all(axis=1)
    ].item() == pytest.approx(change.gap)
    return within


@pytest.mark.parametrize(
    ("links", "outputs", "scale", "limits"),
    with_limits(
        (("identity", "identity"), 1, None),
        (("sigmoid", "sigmoid"), 1, None),
        (("sigmoid", "sigmoid"), 1, "prediction"),
        (("exp", "exp"), 1, "prediction"),
        (("exp", "identity"), 1, None),
        (("softmax", "softmax"), 3, None),
    ),
)
def test_the_largest_difference_is_that_of_enumeration(links, outputs, scale, limits):
    settings, obeys = LIMITS[limits]
    old, new = (
        random_model(
            seed, link=link, outputs=outputs, vector_leaves=seed, trees=9, leaf=small_leaves
        )
        for seed, link in enumerate(links)
    )
    rows = every_point(old)
    change = ee.largest_difference(
        with_every_row(old), new, ee.Constraints(**settings), output=0, scale=scale, start=START
    )
    within = assert_largest(change, rows, obeys)
    if limits != "output":
        apart = np.abs(first_output(new, rows) - first_output(old, rows))[within]
        assert change.real_rows[:3] == pytest.approx((len(apart), apart.mean(), apart.max()))
    json.dumps(change.to_dict(), allow_nan=False)


def test_versions_from_different_libraries(table):
    rows, outcome = table
    grid = pd.DataFrame(np.indices((8, 8, 8)).reshape(3, -1).T, columns=rows.columns)
    estimators = [
        xgboost.XGBClassifier(n_estimators=15, max_depth=3).fit(rows, outcome > 0),
        RandomForestClassifier(5, max_depth=4, random_state=0).fit(rows, outcome > 0),
        lightgbm.LGBMClassifier(n_estimators=15, verbose=-1).fit(rows.iloc[:, ::-1], outcome > 0),
    ]
    chances = [e.predict_proba(grid[list(e.feature_names_in_)])[:, 1] for e in estimators]
    old, *others = (ee.load(estimator, rows) for estimator in estimators)
    for new, chance in zip(others, chances[1:], strict=True):
        change = ee.largest_difference(old, new, scale="prediction")
        assert_largest(change, grid)
        assert change.gap == pytest.approx(np.abs(chance - chances[0]).max(), rel=1e-5)
        flips = (old.predict(rows) >= 0.5) != (new.predict(rows) >= 0.5)
        assert change.real_rows.decisions == flips.sum()
    assert "proved to agree" in ee.largest_difference(old, old).summary()


@pytest.mark.parametrize("link", ["identity", "sigmoid", "exp", "softmax"])
def test_a_stopped_search_gives_a_bound_and_claims_no_proof(link):
    sizes = {"numeric": 25, "trees": 150, "depth": 5, "outputs": 3 if link == "softmax" else 1}
    old, new = (
        random_model(seed, link=link, leaf=lambda *of: small_leaves(*of) / 10, **sizes)
        for seed in (0, 1)
    )
    cancel = threading.Event()
    cancel.set()
    for stop, status in ({"time_limit": 0}, "time_limit"), ({"cancel": cancel}, "cancelled"):
        settings = {"output": 0, "scale": "prediction", **stop}
        for found in (
            ee.largest_effect(old, "x0", **settings),
            ee.largest_difference(old, new, **settings),
        ):
            assert found.status == status
            assert found.gap < found.bound < np.inf
            assert "prove" not in found.summary()
            assert "nothing exceeds" in found.summary()


def test_errors_name_their_cause():
    model = with_every_row(random_model(0))
    for name, options, cause in [
        ("x9", {}, "no feature 'x9'"),
        ("x0", {"direction": "up"}, "'rise' or 'fall'"),
        ("x0", {"limits": ee.Constraints(locked={"x0": 1})}, "hold 'x0' still"),
        ("c0", {"max_step": 1}, "is a category"),
        ("x0", {"max_step": 0}, "above 0"),
        ("x0", {"limits": ee.Constraints(outputs={"y0": (99, None)})}, "No input"),
        ("x0", {"limits": ee.Constraints(relations=["x0 + x1 >= 11"])}, r"x0 \+ x1 >= 11"),
    ]:
        with pytest.raises(ee.ExplorerError, match=cause):
            ee.largest_effect(model, name, **options)
    features = (replace(model.features[0], name="z"), *model.features[1:])
    with pytest.raises(ee.ModelError, match="old one has 'x0', and only the new one has 'z'"):
        ee.largest_difference(model, replace(model, features=features, data=None))
