import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import metrics
from sklearn.calibration import calibration_curve

import ensemble_explorer as ee


def table(seed, size=600):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({name: rng.uniform(0, 10, size).round(3) for name in "abc"})
    rows["shop"] = pd.Categorical(rng.choice(["east", "north", "west"], size))
    rows["y"] = 3 * rows.a + rows.b + rng.normal(size=size)
    return rows


def fitted(kind, rows):
    estimator = kind(n_estimators=20, max_depth=3, enable_categorical=True)
    return estimator.fit(rows.drop(columns="y"), rows.y)


@pytest.fixture(scope="module")
def regressor():
    estimator = fitted(xgboost.XGBRegressor, table(0))
    return estimator, ee.load(estimator, table(0), target="y")


def test_errors_are_those_of_scikit_learn(regressor, tmp_path):
    estimator, model = regressor
    test = table(1).set_axis(range(1000, 1600))
    test.loc[1003, "y"] = np.nan
    known = test.dropna()
    predicted = estimator.predict(known.drop(columns="y"))
    measured = ee.evaluate(model, test)
    assert (measured.basis, measured.rows) == ("new", 599)
    assert measured.mae == pytest.approx(metrics.mean_absolute_error(known.y, predicted), 1e-5)
    assert measured.rmse == pytest.approx(metrics.root_mean_squared_error(known.y, predicted), 1e-5)
    assert measured.r2 == pytest.approx(metrics.r2_score(known.y, predicted), 1e-5)
    assert measured.baseline_mae == pytest.approx((known.y - known.y.mean()).abs().mean())
    assert measured.to_frame().index.equals(known.index)
    assert "599 new rows" in measured.summary()
    json.dumps(measured.to_dict(), allow_nan=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    assert ee.evaluate(model, tmp_path / "test.csv").mae == pytest.approx(measured.mae)


def test_own_rows_never_pass_for_new_ones(regressor, tmp_path):
    estimator, model = regressor
    table(0).sample(200, random_state=0).to_csv(tmp_path / "again.csv", index=False)
    for rows in None, table(0), tmp_path / "again.csv":
        measured = ee.evaluate(model, rows)
        assert (measured.basis, measured.unseen) == ("own", None)
        assert "not its error on new rows" in measured.summary()
    mixed = ee.evaluate(model, pd.concat([table(0)[:100], table(1)]))
    assert (mixed.basis, mixed.shared_rows) == ("mixed", 100)
    assert mixed.unseen.mae == pytest.approx(ee.evaluate(model, table(1)).mae)
    assert mixed.summary().startswith("On 600 new rows")
    without_data = ee.evaluate(ee.load(estimator), table(0))
    assert without_data.basis == "unknown"
    assert "If it was trained on them" in without_data.summary()


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_two_classes(threshold):
    train, test = (table(seed).assign(y=lambda t: 1 * (t.y + t.c % 1 * 9 > 28)) for seed in (0, 1))
    estimator = fitted(xgboost.XGBClassifier, train)
    chances = estimator.predict_proba(test.drop(columns="y"))[:, 1]
    measured = ee.evaluate(ee.load(estimator, train, target="y"), test, threshold=threshold)
    decided = chances >= (threshold or 0.5)
    expected = metrics.confusion_matrix(test.y, decided, labels=[1, 0])
    assert measured.confusion.to_numpy().tolist() == expected.tolist()
    assert measured.accuracy == pytest.approx(metrics.accuracy_score(test.y, decided))
    assert measured.auc == pytest.approx(metrics.roc_auc_score(test.y, chances), 1e-4)
    assert measured.baseline_accuracy == pytest.approx(1 - test.y.mean())
    real, predicted = calibration_curve(test.y, chances, n_bins=10, strategy="uniform")
    assert measured.calibration["real"].tolist() == pytest.approx(real)
    assert measured.calibration["predicted"].tolist() == pytest.approx(predicted, 1e-5)


def test_many_classes_even_if_the_table_lacks_one():
    model = ee.demo("penguins")
    rows = model.data[model.data.species != "Gentoo"].assign(bill_length_mm=42.0)
    likeliest = np.array(model.outputs)[model.predict(rows).argmax(axis=1)]
    measured = ee.evaluate(model, rows)
    expected = metrics.confusion_matrix(rows.species.astype(str), likeliest, labels=model.outputs)
    assert measured.confusion.to_numpy().tolist() == expected.tolist()
    assert measured.to_frame()["predicted"].tolist() == likeliest.tolist()
    assert ee.evaluate(model, rows, output="Adelie").confusion.shape == (2, 2)
    assert "Really Gentoo" in measured._repr_html_()


def test_a_planted_weak_group_is_found_and_noise_is_not(regressor):
    _, model = regressor
    test = table(2, 2_000)
    exact = model.predict(test)
    noises = np.random.default_rng(0).normal(size=(6, len(test)))
    for noise in noises:
        assert ee.evaluate(model, test.assign(y=exact + noise)).worst_groups.empty
    planted = (test.shop == "west") & (test.c > 5)
    groups = ee.evaluate(model, test.assign(y=exact + noises[0] * (1 + 4 * planted))).worst_groups
    assert "shop is west" in groups.group[0]
    assert "c is at least" in groups.group[0]
    assert groups.rows[0] == pytest.approx(planted.sum(), rel=0.1)
    assert planted[groups.example[0]]


def test_errors_name_their_cause(regressor):
    _, model = regressor
    for rows, options, cause in [
        (table(1).drop(columns="y"), {}, "no real outcomes"),
        (table(1).assign(y=np.nan), {}, "'y' holds no outcomes"),
        (table(1).drop(columns="b"), {}, "'b'"),
        (table(1), {"threshold": 0.5}, "not a chance"),
        (table(1), {"target": "z"}, "no column of outcomes 'z'"),
    ]:
        with pytest.raises(ee.DataError, match=cause):
            ee.evaluate(model, rows, **options)
    with pytest.raises(ee.DataError, match="needs real rows"):
        ee.evaluate(replace(model, data=None))
