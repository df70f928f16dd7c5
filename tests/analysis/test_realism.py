import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.analysis.realism.orderings import find_orderings
from ensemble_explorer.model.features import Feature
from ensemble_explorer.model.relations import parse_relation
from tests.random_models import every_point, random_model


def weather(rows, seed=0):
    """``x0 <= x1 <= x2`` move together, and ``c0`` is "a" or "b" on cold days only."""
    rng = np.random.default_rng(seed)
    mean = rng.normal(2.5, 1, rows)
    return pd.DataFrame(
        {
            "x0": mean - rng.uniform(0.1, 1, rows),
            "x1": mean,
            "x2": mean + rng.uniform(0.1, 1, rows),
            "c0": np.where(mean < 2.5, rng.choice(["a", "b"], rows), "c"),
        }
    )


def orderings_of(frame, **units):
    return find_orderings([Feature(name, unit=units.get(name, "")) for name in frame], frame)


@pytest.fixture(scope="module")
def model():
    return random_model(0, trees=30).with_data(weather(400))


@pytest.mark.parametrize("rows", [10, 60, 300, 5000])
def test_unseen_real_rows_pass(rows):
    realism = ee.realism_of(random_model(0).with_data(weather(rows)))
    assert realism.accepts_rows(weather(2000, seed=1)).mean() >= (0.95 if rows > 100 else 0.85)


def test_combinations_that_never_occur_are_flagged(model):
    days = weather(1000, seed=1)
    realism = ee.realism_of(model)
    assert realism.accepts_rows(days[days.x1 > 3].assign(c0="a")).mean() < 0.1
    assert not realism.accepts_rows(days.assign(x0=days.x2, x2=days.x0)).any()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"x2": 100}, "x2 (100) is beyond"),
        ({"x0": -100}, "x0 (-100) is beyond"),
        ({"x0": None}, "x0 (missing)"),
        ({"c0": "d"}, "c0 (d)"),
        ({"x0": 4.5}, "x0 is above x1"),
    ],
)
def test_values_unlike_any_real_one_are_flagged_with_the_reason(model, change, reason):
    realism, point = ee.realism_of(model), model.typical_point()
    assert realism.accepts(point) and not realism.objections(point)
    assert not realism.accepts(point | change)
    assert reason in realism.objections(point | change)[0]


def test_the_mask_says_what_accepts_says_of_each_moved_point():
    days = weather(400)
    model = random_model(0, trees=30).with_data(days.mask(np.arange(1600).reshape(-1, 4) % 13 == 0))
    realism = ee.realism_of(model)
    assert realism.orderings
    points = [*every_point(model, missing=True).sample(30, random_state=0).iloc, *days[:30].iloc]
    for point in map(model.parse_point, points):
        masks = np.split(realism.segment_mask(point), model.trees.offsets[1:-1])
        for feature, mask in zip(model.features, masks, strict=True):
            for value in [*feature.values, np.nan]:
                own = feature.segment(value) == feature.segment(point[feature.name])
                moved = point if own else point | {feature.name: value}
                assert mask[feature.segment(value)] == realism.accepts(moved)


def test_the_classifier_leaves_no_sliver_beside_the_models_cuts():
    model = ee.demo()
    for own, judged in zip(model.features, ee.realism_of(model).classifier.features, strict=True):
        assert np.diff(np.union1d(own.cuts, judged.cuts)).min() > 1e-4


def test_learning_is_repeatable(model):
    first, again = ee.realism_of(model), ee.realism_of(model.with_data(model.data))
    assert first is ee.realism_of(model) and again is not first
    assert (first.classifier.fingerprint, first.cut) == (again.classifier.fingerprint, again.cut)


def test_independent_columns_get_no_invented_pattern():
    rng = np.random.default_rng(0)
    model = random_model(0, numeric=6, categorical=0)
    rows = pd.DataFrame(rng.uniform(0, 5, (3000, 6)), columns=model.names)
    realism = ee.realism_of(model.with_data(rows[:1000]))
    assert realism.accepts_rows(rows[1000:]).all() and not realism.orderings


@pytest.mark.parametrize("rows", [1, 2, 100])
@pytest.mark.parametrize("odd", [{}, {"x0": 1.0, "x1": 1.0, "x2": np.nan, "c0": "a"}])
def test_tiny_constant_and_empty_columns_accept_their_own_rows(rows, odd):
    model = random_model(0).with_data(weather(rows).assign(**odd))
    assert ee.realism_of(model).accepts_rows(model.data).mean() >= 0.95


def test_orderings_are_the_essential_ones_and_read_back(model):
    realism = ee.realism_of(model)
    assert realism.ordering_sentences() == ["x0 is never above x1.", "x1 is never above x2."]
    assert [parse_relation(o.text)[0] for o in realism.orderings] == list(realism.orderings)


def test_columns_on_different_scales_are_not_ordered():
    rng = np.random.default_rng(0)
    cars = rng.integers(0, 4, 1000)
    frame = pd.DataFrame({"cars": cars, "area": cars * 200, "year": rng.integers(1900, 2000, 1000)})
    assert orderings_of(frame) == []
    assert orderings_of(weather(300)[["x0", "x1"]], x0="kg", x1="°C") == []


def test_one_contrary_row_in_a_large_table_ends_an_ordering():
    days = weather(50_000).drop(columns="c0")
    days.loc[31_337, "x1"] = days.x2[31_337] + 1
    assert orderings_of(days) == [("x0", "x1"), ("x0", "x2")]


def test_a_middle_column_with_gaps_does_not_link_its_neighbours():
    days = weather(500).drop(columns="c0")
    days.loc[0, "x1"] = np.nan
    assert ("x0", "x2") in orderings_of(days)


def test_copies_of_a_column_are_tied_to_the_first():
    days = weather(300)[["x0", "x1"]].assign(a=lambda d: d.x1, b=lambda d: d.x1)
    tied = {("x1", "a"), ("a", "x1"), ("x1", "b"), ("b", "x1")}
    assert set(orderings_of(days)) == {("x0", "x1"), *tied}


def test_similar_rows_come_nearest_first_with_their_other_columns():
    days = weather(200).assign(sold=np.arange(200))
    days.loc[5, "x0"] = np.nan
    model = random_model(0).with_data(days)
    assert ee.similar_rows(model, model.row(5)).sold.iloc[0] == 5
    point = model.row(9) | {"x1": 3.0}
    numbers = days[["x0", "x1", "x2"]]
    gaps = ((numbers - pd.Series(point)[numbers.columns]) / (2 * numbers.std(ddof=0))).astype(float)
    distance = (gaps.fillna(1) ** 2).sum(axis=1) + (days.c0 != point["c0"])
    assert list(ee.similar_rows(model, point, 7).index) == list(distance.nsmallest(7).index)
    assert len(ee.similar_rows(model, point, 1000)) == 200


def test_no_real_row_is_unusual_but_a_gentoo_on_torgersen_is():
    penguins = ee.demo("penguins").data.dropna(subset="body_mass")
    model = ee.train(penguins, "body_mass")
    realism, rows = ee.realism_of(model), model.data
    assert realism.accepts_rows(rows).all()
    assert not realism.accepts_rows(rows[rows.species == "Gentoo"].assign(island="Torgersen")).any()


def test_a_real_row_passes_even_if_the_classifier_has_doubts():
    model = ee.demo()
    realism = ee.realism_of(model)
    doubted = np.flatnonzero(realism.classifier.predict(model.data) < realism.cut)
    assert len(doubted) and realism.accepts_rows(model.data).all()
    assert all(realism.accepts(p) and not realism.objections(p) for p in map(model.row, doubted))
