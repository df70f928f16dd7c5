import pickle

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.features import Feature
from ensemble_explorer.support.numbers import format_number, nearest_readable
from tests.random_models import every_point, random_model


@pytest.mark.parametrize("seed", range(30))
def test_each_segment_has_a_value_inside_it(seed):
    rng = np.random.default_rng(seed)
    cuts = rng.normal(size=20) * 10.0 ** rng.integers(-12, 12) + rng.choice([0, 1e6])
    cuts = np.unique([*cuts, np.nextafter(cuts[0], np.inf)])
    limits = tuple(np.quantile(cuts, [0.3, 0.8])) if seed % 2 else None
    feature = Feature("x", cuts, limits=limits, whole=seed % 3 == 0)
    assert list(feature.segments(pd.Series(feature.values))) == list(range(feature.n_values))


@pytest.mark.parametrize(
    ("near", "low", "high", "expected"),
    [
        (5.123, 0, 9, 5.123),
        (0, 27.299999, 30, 27.3),
        (99, 1, 27.299999, 27.2),
        (0, 1.231, 1.239, 1.231),
    ],
)
def test_the_nearest_readable_value(near, low, high, expected):
    assert nearest_readable(near, low, high, decimals=1) == expected


def test_thresholds_are_described_without_float32_noise():
    below_its_threshold = float(np.nextafter(np.float32(27.3), np.float32(0))) + 1e-6
    feature = Feature("x", np.array([below_its_threshold, np.nextafter(40.5, 99)]))
    texts = [feature.describe(i, i + 1) for i in range(4)]
    assert texts == ["under 27.3", "27.3 to 40.5", "over 40.5", "missing"]
    assert Feature("n", np.array([2.5, 3.5]), whole=True).describe(1, 2) == "3"


def test_numbers_keep_their_whole_part():
    texts = [format_number(x) for x in (1987, 123456.7, 0.00123456, -2.5, 3e20)]
    assert texts == ["1987", "123,457", "0.001235", "-2.5", "3e+20"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x0": "warm"}, "needs a number"),
        ({"c0": "e"}, "no category 'e'"),
        ({"x9": 1}, "no feature"),
    ],
)
def test_a_bad_point_names_its_fault(change, message):
    model = random_model(0)
    with pytest.raises(ee.ExplorerError, match=message):
        model.predict(model.typical_point() | change)


def test_a_model_survives_pickling_frozen():
    model = random_model(0)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict(every_point(model)), model.predict(every_point(model)))
    assert not any(array.flags.writeable for array in copy.trees)
