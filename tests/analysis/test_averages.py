"""Partial dependence, pairs and contributions, each against its definition."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.inspection import partial_dependence

import ensemble_explorer as ee
from ensemble_explorer.analysis import density, moves, pairs, partial
from ensemble_explorer.analysis.jumps import sums
from ensemble_explorer.analysis.partial import segment_averages
from tests.random_models import every_point, random_model

SHAPES = [
    {"depth": 6},
    {"depth": 0},
    {"link": "sigmoid"},
    {"outputs": 3, "link": "softmax"},
    {"outputs": 2, "vector_leaves": True},
]


def with_rows(seed, shape, rows=30):
    model = random_model(seed, **shape)
    return model.with_data(every_point(model, missing=True).sample(rows, random_state=seed))


def predict_output(model, rows, output):
    return model.predict(rows).reshape(len(rows), -1)[:, model.outputs.index(output)]


@pytest.mark.parametrize("shape", SHAPES)
def test_partial_dependence_is_the_mean_prediction(shape, monkeypatch):
    monkeypatch.setattr(moves, "_MARGINS", 200)
    monkeypatch.setattr(partial, "_ROWS", 7)
    model = with_rows(0, shape)
    for row in ee.partial_dependence(model).itertuples():
        moved = model.data.assign(**{row.feature: row.value})
        assert row.prediction == pytest.approx(predict_output(model, moved, row.output).mean())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("most_per_tree", [0, 2_000])
def test_a_long_average_is_the_same_by_jumps_and_on_threads(shape, most_per_tree, monkeypatch):
    model = with_rows(0, shape, rows=600)
    walked = ee.partial_dependence(model)
    monkeypatch.setattr(density, "_WALKS", 1)
    monkeypatch.setattr(sums, "_MOST_PER_TREE", most_per_tree)
    pd.testing.assert_frame_equal(ee.partial_dependence(model), walked, rtol=1e-12, atol=1e-12)


def test_a_table_of_plain_numbers_has_the_usual_cells():
    model = random_model(0, categorical=0)
    rows = every_point(model, missing=True).fillna({"x0": 2}).astype({"x0": int, "x1": "f4"})
    for table in rows, rows.iloc[:, ::-1], rows.convert_dtypes():
        assert (density.cells_to_average(model, table, "This") == model.cells(rows)).all()


def test_partial_dependence_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(8, size=(200, 3)).astype(float), columns=list("abc"))
    classifier = xgboost.XGBClassifier(n_estimators=10, n_jobs=1).fit(rows, rows.a * rows.b > 9)
    ours = ee.partial_dependence(ee.load(classifier), rows).query("feature == 'a'").dropna()
    theirs = partial_dependence(classifier, rows, ["a"], custom_values={"a": ours.value.to_numpy()})
    assert ours.prediction.to_numpy() == pytest.approx(theirs.average[0], abs=1e-6)


def test_only_charts_average_over_a_sample(monkeypatch):
    monkeypatch.setattr(density, "_WALKS", 1)
    model = with_rows(0, {}, rows=1000)
    assert len(density.representative_cells(model)) == 200
    exact = ee.partial_dependence(model)
    pd.testing.assert_frame_equal(exact, ee.partial_dependence(model, model.data))
    first = exact.prediction[exact.feature == "x0"].to_numpy()
    assert segment_averages(model)[: len(first), 0] == pytest.approx(first, abs=0.6)


def test_segment_counts_place_every_row_once_per_feature():
    model = with_rows(0, {}, rows=100)
    counts = density.segment_counts(model)[model.trees.offsets[3] :]
    expected = [(model.data.c0 == level).sum() for level in "abcd"]
    assert list(counts) == [*expected, 0, model.data.c0.isna().sum()]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("x", "y"), [("x0", "c0"), ("c0", "x1"), ("x2", "x0")])
def test_pair_dependence_is_the_prediction_with_both_moved(shape, x, y):
    model = random_model(2, **shape)
    point = model.typical_point()
    for output, table in ee.pair_dependence(model, point, x, y).groupby("output"):
        rows = pd.DataFrame(point | {x: table.x_value, y: table.y_value})
        assert table.prediction.to_numpy() == pytest.approx(predict_output(model, rows, output))


def shapley_by_definition(model, cell, references):
    count = len(cell)
    values = np.zeros((count, len(model.outputs)))
    for taken in map(np.array, itertools.product([False, True], repeat=count)):
        worth = model.margins(np.where(taken, cell, references)).mean(axis=0)
        for feature in range(count):
            others = taken.sum() - taken[feature]
            weight = 1 / (count * math.comb(count - 1, others))
            values[feature] += worth * (weight if taken[feature] else -weight)
    return values


@pytest.mark.parametrize("shape", SHAPES)
def test_contributions_are_shapley_values_and_add_up(shape):
    for seed in range(5):
        model = with_rows(seed, shape)
        point, cell = model.row(0), model.data_cells[0]
        for reference, cells in (None, model.data_cells), (model.row(1), model.data_cells[1:2]):
            table = ee.contributions(model, point, reference)
            expected = shapley_by_definition(model, cell, cells)
            assert table.contribution.to_numpy() == pytest.approx(expected.ravel(), abs=1e-12)
            outputs = table.groupby("output")
            totals = outputs.contribution.sum() + outputs.baseline.first()
            assert totals.to_numpy() == pytest.approx(model.margins(cell[None])[0])


def test_impossible_requests_name_their_cause(monkeypatch):
    model = random_model(0)
    point = model.typical_point()
    monkeypatch.setattr(pairs, "MAX_ROWS", 30)
    for call, cause in [
        (lambda: ee.partial_dependence(model), "real rows"),
        (lambda: ee.partial_dependence(model, every_point(model)[:0]), "empty"),
        (lambda: ee.contributions(model, point), "real rows"),
        (lambda: ee.similar_rows(model, point), "real rows"),
        (lambda: ee.realism_of(model), "real rows"),
        (lambda: ee.pair_dependence(model, point, "c0", "c0"), "different"),
        (lambda: ee.pair_dependence(model, point, "x0", "x9"), "no feature"),
        (lambda: ee.pair_dependence(model, point, "x0", "x2"), "limit"),
    ]:
        with pytest.raises(ee.ExplorerError, match=cause):
            call()
