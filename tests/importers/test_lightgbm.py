import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest

import ensemble_explorer as ee
from tests.importers.oracle import NUMBERS, assert_same, classes, table

X, y = table()
QUIET = {"verbose": -1, "num_threads": 1, "num_leaves": 12, "min_data_in_leaf": 5}
QUIET |= {"min_data_per_group": 5, "cat_smooth": 1}


def train(rows, outcome=y, rounds=6, dataset=None, **options):
    return lgb.train(QUIET | options, lgb.Dataset(rows, outcome, **dataset or {}), rounds)


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        *(({"objective": name}, y) for name in ("l2", "l1", "huber", "quantile", "mape", "fair")),
        *(({"objective": name}, y) for name in ("poisson", "gamma", "tweedie")),
        ({"reg_sqrt": True}, y - 6),
        ({"objective": "binary", "sigmoid": 0.7}, y > 7),
        ({"objective": "cross_entropy"}, y / y.max()),
        ({"objective": "cross_entropy_lambda"}, y / y.max()),
        ({"objective": "multiclass", "num_class": 3}, classes(y, 3)),
        ({"objective": "multiclassova", "num_class": 3, "sigmoid": 2}, classes(y, 3)),
        ({"objective": "lambdarank"}, classes(y, 3)),
        ({"boosting": "dart", "drop_rate": 0.5}, y),
        (
            {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6, "objective": "binary"},
            y > 7,
        ),
        ({"zero_as_missing": True}, y),
        ({"use_missing": False}, y),
        ({"min_gain_to_split": 300, "learning_rate": 0.5}, y),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_boosters_and_their_files_predict_as_lightgbm(options, outcome, tmp_path):
    booster = train(X, outcome, dataset={"group": [len(X)]}, **options)
    booster.save_model(tmp_path / "model.txt")
    model = ee.load(booster)
    assert_same(model, booster, X)
    assert ee.load(tmp_path / "model.txt").fingerprint == model.fingerprint


def test_a_model_of_single_leaves_predicts_the_mean():
    model = ee.load(train(X[NUMBERS], min_gain_to_split=1e9))
    assert model.predict(X[:1]) == pytest.approx(y.mean())


def test_splits_on_one_feature_may_differ_in_how_they_treat_zero():
    first = train(X[NUMBERS], zero_as_missing=True)
    booster = lgb.train(QUIET, lgb.Dataset(X[NUMBERS], y), 4, init_model=first)
    assert_same(ee.load(booster), booster)


def test_an_estimator_keeps_its_class_names_and_best_round():
    labels = classes(y, 3)
    estimator = lgb.LGBMClassifier(n_estimators=60, learning_rate=0.6, **QUIET)
    estimator.fit(X, labels.map({0: "low", 1: "mid", 2: "high"}))
    assert ee.load(estimator).outputs == ("high", "low", "mid")
    stop = lgb.early_stopping(2, verbose=False)
    estimator.fit(X[:200], labels[:200], eval_X=X[200:], eval_y=labels[200:], callbacks=[stop])
    model = ee.load(estimator)
    assert model.n_trees == 3 * estimator.best_iteration_ < 180
    assert_same(model, estimator, X)


def test_labels_find_their_columns_among_ordered_and_constant_ones():
    grades = pd.cut(X["gain"], 3, labels=["poor", "fair", "good"])
    rows = X.drop(columns="gain").assign(site=pd.Categorical(["here"] * len(X)), grade=grades)
    booster = train(rows)
    for data in (None, rows, rows.astype(object).infer_objects()):
        model = ee.load(booster, data)
        assert model.feature("grade").levels == ("poor", "fair", "good")
        assert model.feature("month").levels == (1, 4, 7, 12)
        assert_same(model, booster, rows)
    unseen = rows.assign(
        colour=pd.Categorical(["pink"] * len(X)), grade=pd.Categorical(["?"] * len(X))
    )
    np.testing.assert_allclose(model.predict(unseen), booster.predict(unseen))


def test_labels_that_two_columns_could_have_need_the_data():
    rows = pd.DataFrame({"rank": X["age"] % 3, "grade": pd.cut(X["gain"], 3, labels=[*"abc"])})
    booster = train(rows)
    with pytest.raises(ee.ExplorerError, match=r"'rank' or 'grade'.*give its data"):
        ee.load(booster)
    assert_same(ee.load(booster, rows), booster, rows)


def test_integer_codes_are_categories_and_fractions_are_truncated():
    rows = X[["month", "gain"]].astype(float).replace({"month": {1: 0, 12: 900}})
    booster = train(rows, dataset={"categorical_feature": ["month"]})
    model = ee.load(booster, rows)
    assert model.feature("month").levels == (0, 4, 7, 900)
    odd = pd.DataFrame({"month": [4.9, -0.5, -1, 5, 900, np.nan], "gain": 1.0})
    np.testing.assert_allclose(model.predict(odd), booster.predict(odd))


def test_names_get_their_spaces_back_from_the_data(tmp_path):
    spaced = X.rename(columns={"size": "floor size", "colour": "wall colour"})
    booster = train(spaced)
    spaced[spaced.columns[::-1]].to_csv(tmp_path / "rows.csv", index=False)
    for data in (spaced, tmp_path / "rows.csv"):
        assert ee.load(booster, data).names == tuple(spaced.columns)
    np.testing.assert_allclose(ee.load(booster).predict(spaced), booster.predict(spaced))


def test_a_file_with_windows_line_ends_reads_the_same(tmp_path):
    booster = train(X)
    (tmp_path / "model.txt").write_text(booster.model_to_string(), "utf-8-sig", newline="\r\n")
    assert ee.load(tmp_path / "model.txt").fingerprint == ee.load(booster).fingerprint


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"linear_tree": True}, "linear_tree=False"),
        ({"objective": lambda truth, guess: (guess - truth, np.ones(len(y)))}, "custom objective"),
        ({"pred_early_stop": True}, "pred_early_stop"),
    ],
)
def test_what_cannot_be_exact_is_refused(options, reason):
    with pytest.raises(ee.ExplorerError, match=reason):
        ee.load(lgb.LGBMRegressor(n_estimators=3, **QUIET, **options).fit(X[NUMBERS], y))


def test_a_files_names_keep_their_spaces(tmp_path):
    rows = X.rename(columns={"size": "floor size"}).astype({"colour": object}).round(3)
    dummies = pd.get_dummies(
        rows.rename(columns={"colour": "wall colour"}), columns=["wall colour"]
    )
    estimator = lgb.LGBMRegressor(n_estimators=5, **QUIET).fit(dummies, y)
    rows.rename(columns={"colour": "wall colour"}).to_csv(tmp_path / "rows.csv", index=False)
    model = ee.load(estimator, tmp_path / "rows.csv")
    assert model.names == ("floor size", "age", "month", "gain", "wall colour")
    np.testing.assert_allclose(model.predict(model.data), estimator.predict(dummies))
