"""What a rule set says and writes is what it computes."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from ensemble_explorer.model.features import Feature
from ensemble_explorer.rules.sampling import split_rows
from ensemble_explorer.rules.wording import condition_text
from tests.random_models import every_point, random_model
from tests.rules.test_fitting import small_samples  # noqa: F401
from tests.rules.test_paths import scrambled


def holds(condition, column):
    if "levels" in condition:
        inside = column.isin(condition["levels"])
    else:
        inside = pd.Series(False, column.index)
        for low, high in condition["intervals"]:
            ends = -np.inf if low is None else low, np.inf if high is None else high
            inside |= column.between(*ends, inclusive="left")
    return inside.where(column.notna(), condition["missing"])


@pytest.mark.parametrize("options", [{}, {"max_rules": 8}])
def test_the_json_alone_reproduces_predictions_and_coverage(options):
    model = scrambled(random_model(3, outputs=2, trees=6), 0)
    points = every_point(model, missing=True)
    rules = ee.extract_rules(model.with_data(points), **options)
    saved = json.loads(json.dumps(rules.to_dict(), allow_nan=False))
    total = np.tile(saved["base"], (len(points), 1))
    for rule in saved["rules"]:
        true = np.all([holds(c, points[c["feature"]]) for c in rule["conditions"]], axis=0)
        total[true] += rule["values"]
        assert rule["coverage"] == pytest.approx(true.mean())
    np.testing.assert_allclose(total, rules.predict(points), atol=1e-12)
    assert saved["version"] == 1


def test_fidelity_follows_its_definition():
    model = random_model(0, link="sigmoid")
    model = model.with_data(every_point(model))
    rules = ee.extract_rules(model, entropy=0.3, impact=0.3)
    span = np.ptp(model.predict(model.data))
    for given, rows in (None, model.data.iloc[split_rows(model)[1]]), (model.data, model.data):
        (found,) = ee.rule_fidelity(rules, given).itertuples()
        gaps = rules.predict(rows) - model.predict(rows)
        assert found.deviation_data == pytest.approx(np.abs(gaps).mean() / span)
        assert found.rmse_data == pytest.approx(np.mean(gaps**2) ** 0.5 / model.predict(rows).std())
    # Here the data is every point once.
    assert found.deviation_uniform == pytest.approx(found.deviation_data, rel=0.05)
    assert found.reduction == 1 - len(rules) / (model.trees.feature < 0).sum()


def test_the_curve_of_a_model_has_both_methods():
    curve = ee.rule_fidelity(random_model(0, trees=5))
    fitted = curve[curve.method == "fitted"]
    assert fitted.rules.iloc[0] == 10
    assert fitted.deviation_uniform.is_monotonic_decreasing
    assert curve.deviation_data.isna().all()
    assert curve.deviation_uniform.min() == 0
    assert (curve.method == "paper").sum() > 5


CUTS = np.array([2.0, 5.0, 9.0])
MONTH = Feature("m", CUTS, limits=(1, 12), whole=True, value_labels={9: "Sep", 12: "Dec"})
COLOUR = Feature("c", levels=tuple("abcde"), accepts_unseen=True)


@pytest.mark.parametrize(
    ("feature", "runs", "brief", "full"),
    [
        (Feature("x", CUTS, unit="kg"), [(0, 2), (4, 5)], "under 5 kg", "under 5 kg or missing"),
        (Feature("x", CUTS), [(0, 1), (2, 3)], "under 2 or 5 to under 9", None),
        (Feature("x", CUTS), [(4, 5)], "missing", None),
        (Feature("x", CUTS), [(0, 4)], "not missing", None),
        (Feature("x", CUTS[:1] / 2, limits=(0, 1), whole=True), [(1, 2)], "1", None),
        (Feature("x", CUTS / 10, whole=True), [(1, 2)], "0.2 to under 0.5", None),
        (Feature("x", CUTS * 20 - 0.5, whole=True), [(1, 2)], "40 to under 100", None),
        (Feature("x", CUTS * 20 - 0.5, whole=True), [(0, 2)], "under 100", None),
        (MONTH, [(3, 4)], "Sep to Dec", None),
        (COLOUR, [(0, 1), (2, 3), (6, 7)], "a or c", "a, c or missing"),
        (COLOUR, [(1, 6)], "not a", "anything but a or missing"),
        (COLOUR, [(5, 6)], "an unknown label", None),
        (COLOUR, [(0, 6)], "not missing", None),
    ],
)
def test_conditions_read_plainly(feature, runs, brief, full):
    assert condition_text(feature, runs, mention_missing=False) == brief
    assert condition_text(feature, runs, mention_missing=True) == (full or brief)


def test_names_stay_text_in_html_and_csv():
    model = random_model(0, numeric=2, categorical=0)
    names = ["=1+1", "<img src=x onerror=alert(1)>"]
    features = tuple(replace(f, name=n) for f, n in zip(model.features, names, strict=True))
    rules = ee.extract_rules(replace(model, features=features))
    assert "<img" not in rules._repr_html_()
    assert "&lt;img" in rules._repr_html_()
    written = pd.read_csv(io.StringIO(rules.to_csv()))
    assert written.rule.str.startswith("'=1+1").any()
    assert not written.rule.str.startswith("=").any()
    assert list(written.value) == pytest.approx([*rules.base, *rules.values[:, 0]])


def test_an_output_lists_only_its_own_rules_and_explains_its_scale():
    rules = ee.extract_rules(random_model(0, outputs=3, link="softmax"))
    assert len(rules.sentences("y1")) == np.count_nonzero(rules.values[:, 1]) < len(rules)
    assert "for y" in rules.sentences(limit=1)[0]
    assert "share of all the weights" in rules.summary()
