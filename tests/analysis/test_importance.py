from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost

import ensemble_explorer as ee
from tests.random_models import every_point, random_model


@pytest.mark.parametrize(("link", "outputs"), [("identity", 1), ("sigmoid", 1), ("softmax", 3)])
def test_importance_is_the_mean_distance_from_the_average_over_donors(link, outputs):
    model = random_model(3, link=link, outputs=outputs)
    rows = every_point(model, missing=True).sample(40, random_state=0)
    weighed = ee.importance(model.with_data(rows))
    for name, size, _ in weighed.inputs.itertuples(index=False):
        donors = [model.predict(rows.assign(**{name: value})) for value in rows[name]]
        distance = np.abs(model.predict(rows) - np.mean(donors, axis=0)).sum() / len(rows)
        assert size == pytest.approx(distance / min(outputs, 2))
    assert weighed.inputs["importance"].is_monotonic_decreasing
    assert ee.importance(model, rows).order == weighed.order


def test_the_pair_that_works_together_leads_and_sums_have_none():
    rows = pd.DataFrame(np.random.default_rng(0).choice([-1, 1], (400, 4)), columns=[*"abcd"])
    outcome = 9 * rows.a + rows.b * (2 * rows.c + 1)
    deep = xgboost.XGBRegressor(n_estimators=40, max_depth=3).fit(rows, outcome)
    weighed = ee.importance(ee.load(deep, rows))
    assert {*weighed.pairs.iloc[0, :2]} == {"b", "c"}
    assert weighed.pairs["importance"][0] == pytest.approx(2, rel=0.15)
    assert (weighed.order[0], weighed.order[-1]) == ("a", "d")
    stumps = xgboost.XGBClassifier(n_estimators=20, max_depth=1).fit(rows, rows.sum(axis=1) > 0)
    assert ee.importance(ee.load(stumps, rows)).pairs.empty


def test_importance_needs_rows():
    with pytest.raises(ee.DataError, match="needs real rows"):
        ee.importance(replace(ee.demo(), data=None))
