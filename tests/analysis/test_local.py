from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.analysis.local import segment_margins
from ensemble_explorer.model.grid import regrid
from tests.random_models import random_model

SHAPES = [
    {"depth": 6},
    {"depth": 0},
    {"depth": 8, "numeric": 1, "trees": 3},
    {"outputs": 3, "link": "softmax"},
    {"outputs": 2, "vector_leaves": True},
]


def random_cell(model, rng):
    return np.array([rng.integers(f.n_segments) for f in model.features], np.int32)


def moved_cells(model, cell):
    cells = np.tile(cell, (model.trees.offsets[-1], 1))
    for index, start in enumerate(model.trees.offsets[:-1]):
        count = model.features[index].n_segments
        cells[start : start + count, index] = np.arange(count)
    return cells


def with_set_splits_on_numbers(model, rng):
    sources = [(i, rng.permutation(f.n_segments)) for i, f in enumerate(model.features)]
    return replace(model, trees=regrid(model.trees, model.features, sources))


@pytest.mark.parametrize("shape", SHAPES)
def test_one_pass_equals_scoring_every_moved_cell(shape):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        model = random_model(seed, **shape)
        if seed % 3 == 0:
            model = with_set_splits_on_numbers(model, rng)
        for cell in (random_cell(model, rng) for _ in range(8)):
            margins, current = segment_margins(model, cell)
            assert margins == pytest.approx(model.margins(moved_cells(model, cell)), abs=1e-12)
            assert (current == model.margins(cell[None])[0]).all()
            assert (margins[model.trees.offsets[:-1] + cell] == current).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_each_row_is_the_prediction_at_its_value(shape):
    model = random_model(1, **shape)
    point = model.typical_point()
    table = ee.local_dependence(model, point)
    assert list(table) == ["feature", "low", "high", "value", "output", "prediction"]
    rows = pd.DataFrame([point | {row.feature: row.value} for row in table.itertuples()])
    predictions = model.predict(rows).reshape(len(rows), -1)
    outputs = [model.outputs.index(name) for name in table.output]
    assert table.prediction.to_numpy() == pytest.approx(predictions[range(len(rows)), outputs])
    intervals = table.dropna(subset="low")
    assert ((intervals.low <= intervals.value) & (intervals.value < intervals.high)).all()


def test_missing_is_listed_only_where_the_model_scores_it():
    model = random_model(0)
    features = tuple(replace(f, accepts_missing=f.name == "x1") for f in model.features)
    table = ee.local_dependence(replace(model, features=features), model.typical_point())
    assert list(table.feature[table.value.isna()]) == ["x1"]
    assert list(table.value[table.feature == "c0"]) == list("abcd")


def test_editing_a_result_leaves_later_ones_alone():
    model = random_model(0)
    first = ee.local_dependence(model, model.typical_point())
    expected = first.copy()
    first.loc[:, ["low", "value", "prediction"]] = 0
    first.loc[:, "feature"] = "edited"
    first.columns.name = "edited"
    pd.testing.assert_frame_equal(ee.local_dependence(model, model.typical_point()), expected)
