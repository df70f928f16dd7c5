import json
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost

import ensemble_explorer as ee
from ensemble_explorer.report.trust import trust_section
from ensemble_explorer.support.markup import to_html
from tests.random_models import random_model

COLUMNS = ["income", "debt", "noise", "sex", "unused"]


def applicants(seed, size=700):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers(0, 7, (size, 3)), columns=COLUMNS[:3])
    rows["sex"], rows["unused"] = pd.Categorical(rng.choice(["f", "m"], size)), 1
    score = rows.income - rows.debt + (rows.sex == "m") + 1.5 * rng.normal(size=size)
    return rows.assign(repaid=1 * (score > 0))


def trained(trees):
    rows = applicants(0)
    settings = {"max_depth": 3, "enable_categorical": True, "monotone_constraints": {"income": 1}}
    estimator = xgboost.XGBClassifier(n_estimators=trees, **settings)
    return estimator, ee.load(estimator.fit(rows[COLUMNS], rows.repaid), rows, target="repaid")


@pytest.fixture(scope="module")
def lender():
    """A model, and by enumeration the most that sex alone moves its chance."""
    estimator, model = trained(25)
    grid = pd.DataFrame(np.indices((7, 7, 7)).reshape(3, -1).T, columns=COLUMNS[:3])
    women, men = (
        estimator.predict_proba(grid.assign(sex=pd.Categorical([sex] * 343, ["f", "m"]), unused=1))
        for sex in "fm"
    )
    return model, float(np.abs(men - women).max())


def test_findings_come_one_by_one_and_end_gravest_first(lender):
    model, most = lender
    seen = []
    found = ee.check(model, test=applicants(1), against=trained(5)[1], on_finding=seen.append)
    assert sorted(seen, key=id) == sorted(found, key=id)
    order = ["broken", "unproved", "warning", "note", "good"]
    assert [one.gravity for one in found] == sorted((one.gravity for one in found), key=order.index)
    inputs = {one.feature: one for one in found if one.kind == "input"}
    assert list(inputs.keys() ^ COLUMNS) == []
    assert inputs["income"].gravity == "good"
    assert "never lowers" in inputs["income"].title
    assert "can change the decision" in inputs["sex"].title
    effect = inputs["sex"].evidence[0]
    assert effect.gap - 1e-6 <= most <= effect.bound + 1e-6
    assert model.predict(inputs["sex"].point).item() == pytest.approx(effect.predictions[1])
    assert {"error", "importance", "version"} <= {one.kind for one in found}
    assert (found.verdict, found.skipped) == (None, ())
    assert found.to_frame()["title"].tolist() == [one.title for one in found]
    json.dumps(found.to_dict(), allow_nan=False)


def test_promises_are_judged_on_the_prediction(lender):
    model, most = lender
    old = trained(5)[1]
    apart = ee.largest_difference(old, model, scale="prediction").gap
    for promise, verdict in [
        ({"never_falls": "income"}, "kept"),
        ({"never_rises": ["income"]}, "broken"),
        ({"max_effect": {"sex": most + 1e-4}}, "kept"),
        ({"max_effect": {"sex": most - 1e-4}}, "broken"),
        ({"max_effect": {"debt": 0.05}, "never_falls": "income"}, "broken"),
        ({"against": old, "max_difference": apart + 1e-4}, "kept"),
        ({"against": old, "max_difference": apart - 1e-4}, "broken"),
    ]:
        found = ee.check(model, only_promises=True, **promise)
        assert found.verdict == verdict
        assert found[0].title.startswith(f"Promise {verdict}")
        assert {one.kind for one in found} == {"promise"}


def test_a_promise_covers_rows_with_missing_values():
    rows = pd.DataFrame({"a": [0, 1] * 60, "b": [1.0, 1.0, 2.0, 2.0, np.nan, np.nan] * 20})
    outcome = np.where(rows.b.isna(), 9 - rows.a, rows.a)
    model = ee.load(xgboost.XGBRegressor(n_estimators=10).fit(rows, outcome), rows)
    assert ee.largest_effect(model, "a", direction="fall").gap == 0
    found = ee.check(model, never_falls="a")
    assert found.verdict == "broken"
    assert np.isnan(found[0].point["b"])


def test_an_open_search_leaves_a_promise_unproved():
    model = random_model(0, numeric=25, trees=200, depth=5)
    stopped = ee.largest_effect(model, "x0", time_limit=0)
    between = (stopped.gap + stopped.bound) / 2
    found = ee.check(model, max_effect={"x0": between}, time_limit=0)
    assert found.verdict == "unproved"
    assert "proved" not in found[0].text
    assert "nothing exceeds" in found[0].text
    assert found.skipped == model.names
    cancel = threading.Event()
    partial = ee.check(random_model(0), on_finding=lambda _: cancel.set(), cancel=cancel)
    assert partial.is_cancelled
    assert "stopped before it reached" in partial.summary()


def test_what_cannot_be_measured_is_a_finding(lender):
    model, _ = lender
    for data, cause in (None, "needs real rows"), (model.data[COLUMNS], "no real outcomes"):
        found = ee.check(replace(model, data=data, target=None))
        assert found[0].kind == "unmeasured"
        assert cause in found[0].text
    shuffled = applicants(1).assign(repaid=applicants(2).repaid)
    titles = [one.title for one in ee.check(model, test=shuffled)]
    assert titles[0] == "It is hardly better than guessing"
    assert "Its chances do not come true" in titles


def test_errors_name_their_cause(lender):
    model, _ = lender
    for options, cause in [
        ({"never_falls": "incme"}, "did you mean 'income'"),
        ({"never_falls": "sex"}, "is a category"),
        ({"max_effect": {"sex": -1}}, "from 0 up"),
        ({"max_difference": 0.1}, "needs the earlier version"),
        ({"only_promises": True}, "no promise"),
        ({"test": model.data[COLUMNS]}, "no real outcomes"),
        ({"against": ee.demo()}, "different features"),
        ({"never_falls": "debt", "limits": ee.Constraints(free=["sex"])}, "hold 'debt' still"),
    ]:
        with pytest.raises(ee.ExplorerError, match=cause):
            ee.check(model, **options)


def test_the_report_is_brief_and_keeps_names_as_text():
    model = ee.demo()
    features = tuple(replace(one, label=f"<i>{one.name}</i>") for one in model.features)
    text = to_html(trust_section(replace(model, features=features), 0))
    assert "How far to trust this" in text
    assert "which flatter it" in text
    assert "&lt;i&gt;age" in text
    assert text.count("<p>") == 4
