import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier

import ensemble_explorer as ee
from ensemble_explorer.model.outcomes import outcomes_of

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
LABELS = {
    "words": np.where(ROWS.a > 0, "stays", "leaves"),
    "flags": ROWS.a > 0,
    "one and two": 1 + (ROWS.a > 0),
    "three": pd.cut(ROWS.a, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(str),
    "grades": 1 + np.digitize(ROWS.a, [-0.5, 0.5]),
}


def regression(outcomes):
    forest = RandomForestRegressor(5, random_state=0).fit(ROWS, outcomes)
    return ee.load(forest, ROWS.assign(y=outcomes))


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize("route", ["labels", "codes", "train"])
def test_a_class_has_happened_where_an_accurate_model_predicts_it(labels, route):
    table = ROWS.assign(y=labels)
    if route == "train":
        model = ee.train(table, "y", task="classification", keep="a")
    elif route == "codes":
        codes, _ = pd.factorize(labels, sort=labels.dtype == bool)
        model = ee.load(XGBClassifier(n_estimators=9).fit(ROWS, codes), table)
    else:
        model = ee.load(RandomForestClassifier(9, random_state=0).fit(ROWS, labels), table)
    both = ee.combine({"size": regression(ROWS.b), "kind": model})
    for index, chances in enumerate(model.predict(ROWS).reshape(len(ROWS), -1).T):
        outcomes = outcomes_of(model, index)
        assert (outcomes == (chances > 0.5)).mean() > 0.95
        assert outcomes_of(model, index, table.iloc[:1]) == outcomes[0]
        assert (outcomes_of(both, index + 1) == outcomes).all()
    assert (outcomes_of(both, 0) == ROWS.b).all()


def test_each_of_several_targets_finds_its_own_column():
    targets = pd.DataFrame({"cost": 3 * ROWS.a, "size": ROWS.b})
    forest = RandomForestRegressor(5, random_state=0).fit(ROWS, targets)
    model = ee.load(forest, ROWS.join(targets[["size", "cost"]]))
    assert (outcomes_of(model, 0) == targets["cost"]).all()
    assert (outcomes_of(model, 1) == targets["size"]).all()


def test_missing_outcomes_are_nan_and_absent_ones_none():
    model = regression(ROWS.a)
    np.testing.assert_equal(outcomes_of(model, 0, ROWS[:2].assign(y=[None, 4])), [np.nan, 4])
    assert outcomes_of(model, 0, ROWS) is None
