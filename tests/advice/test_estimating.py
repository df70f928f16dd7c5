"""Estimates against a known truth."""

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.support.errors import DataError
from tests.advice.worlds import INPUTS, bakery, booster, chance, model_of, shop, table, truth


def holds(expected, true):
    return np.mean((expected.low <= true) & (true <= expected.high))


@pytest.mark.parametrize(("model", "mean"), [(bakery, truth), (shop, chance)])
def test_estimates_beat_the_model_and_their_ranges_mostly_hold(model, mean):
    rows = table(500, seed=1).set_axis(range(1_000, 1_500))
    expected, true = ee.estimate(model(), rows), mean(rows)
    assert expected.index.equals(rows.index)
    assert np.std(expected.value - true) < 0.7 * np.std(model().predict(rows) - true)
    assert 0.65 < holds(expected, true) < 0.98
    assert np.mean(expected.high - expected.low) < 0.6 * true.std()


def test_the_range_grows_outside_the_data():
    point = bakery().typical_point()
    expected = ee.estimate(bakery(), [point | {"time": time} for time in (5, 12, 30)])
    widths = (expected.high - expected.low).tolist()
    assert widths[0] < widths[1] / 2 < widths[2] / 4


def test_the_models_own_optimum_gets_a_soberer_expectation():
    found = ee.optimize(bakery())
    true = truth(found.point).item()
    assert abs(found.expected.value - true) < abs(found.prediction - true)
    assert found.expected == pytest.approx(ee.estimate(bakery(), found.point).iloc[0].tolist())


def test_counts_are_never_expected_below_zero():
    rows = table(300)
    rows["taste"] = np.random.default_rng(0).poisson(np.exp((truth(rows) - 20) / 3))
    expected = ee.estimate(model_of(rows), rows)
    assert (expected.low >= 0).all()
    assert holds(expected, np.exp((truth(rows) - 20) / 3)) > 0.65


def test_gaps_and_one_slipped_decimal_point_do_little_harm():
    rows = table(400)
    rows.loc[7, "taste"] *= 100
    rows.loc[::9, "time"] = np.nan
    rows.loc[::11, "oven"] = np.nan
    model = ee.load(
        booster(table(400)),
        rows.assign(taste=rows.taste.mask(rows.index % 10 == 0)),
        target="taste",
    )
    fresh = table(200, seed=1)
    assert np.std(ee.estimate(model, fresh).value - truth(fresh)) < 0.35 * truth(fresh).std()


def test_copies_of_rows_do_not_narrow_the_range():
    rows = table(150)
    once, often = (ee.estimate(model_of(one), rows) for one in (rows, pd.concat([rows] * 4)))
    assert np.mean(often.high - often.low) > 0.75 * np.mean(once.high - once.low)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (None, "no real rows"),
        (table(100)[INPUTS], "no real outcomes"),
        (table(100).assign(taste=3.0), "every real outcome is the same"),
        (table(12), "too few real outcomes"),
    ],
)
def test_no_range_is_made_up(rows, message):
    target = "taste" if rows is not None and "taste" in rows else None
    model = ee.load(booster(table(100)), rows, target=target)
    with pytest.raises(DataError, match=message):
        ee.estimate(model, table(3))
    found, proved = ee.recommend(model), ee.optimize(model, ee.Constraints(lawful=rows is not None))
    assert (found.expected, found.chance, found.point) == (None, None, proved.point)
    assert "no range" in found.summary()
    assert "proved" not in found.summary()
