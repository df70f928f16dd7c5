import json
import re

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import ensemble_explorer as ee
from tests.importers.oracle import NUMBERS, assert_same, classes, table

X, y = table()
SMALL = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def matrix(rows, **options):
    return xgb.DMatrix(rows, enable_categorical=True, nthread=1, **options)


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"objective": "reg:squarederror"}, y),
        ({"objective": "reg:squaredlogerror"}, y),
        ({"objective": "reg:pseudohubererror", "base_score": 6}, y),
        ({"objective": "reg:absoluteerror"}, y),
        ({"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.45, 0.5]}, y),
        ({"objective": "reg:gamma"}, y),
        ({"objective": "reg:tweedie"}, y),
        ({"objective": "reg:logistic"}, y / y.max()),
        ({"objective": "count:poisson"}, y.round()),
        ({"objective": "survival:cox"}, y),
        ({"objective": "survival:aft"}, y),
        ({"objective": "binary:logistic"}, y > 7),
        ({"objective": "binary:logistic"}, np.c_[y > 7, y > 5]),
        ({"objective": "binary:logitraw"}, y > 7),
        ({"objective": "binary:hinge"}, y > 7),
        ({"objective": "multi:softprob", "num_class": 3}, classes(y, 3)),
        ({"objective": "rank:pairwise"}, classes(y, 3)),
        ({"objective": "rank:ndcg"}, classes(y, 3)),
        ({"objective": "rank:map"}, y > 7),
        ({"booster": "dart", "rate_drop": 0.5}, y),
        ({"num_parallel_tree": 3, "subsample": 0.7}, np.c_[y, -y]),
        ({"max_cat_to_onehot": 10}, y),
        ({"grow_policy": "lossguide", "max_leaves": 9}, y),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_boosters_and_their_files_predict_as_xgboost(options, outcome, tmp_path):
    rows = matrix(X, label=outcome, label_lower_bound=y, label_upper_bound=y)
    booster = xgb.train({"max_depth": 4, "nthread": 1, **options}, rows, 6)
    for name in ("model.json", "model.ubj"):
        booster.save_model(tmp_path / name)
    model = ee.load(booster)
    assert_same(model, lambda rows: booster.predict(matrix(rows)), X)
    for name in ("model.json", "model.ubj"):
        assert ee.load(tmp_path / name).fingerprint == model.fingerprint


def test_every_objective_of_the_installed_release_is_known():
    with pytest.raises(xgb.core.XGBoostError) as refusal:
        xgb.train({"objective": "?"}, matrix(X, label=y), 1)
    objectives = re.findall(r"candidate: (\S+)", str(refusal.value))
    assert len(objectives) > 15
    rows = matrix(X, label=y > 7, label_lower_bound=y, label_upper_bound=y)
    needs = {"reg:quantileerror": "quantile_alpha", "reg:expectileerror": "expectile_alpha"}
    for name in objectives:
        options = {needs[name]: 0.5} if name in needs else {"num_class": 2 * ("multi" in name)}
        labelled = matrix(X, label=y) if name == "reg:gamma" else rows
        booster = xgb.train({"objective": name, "nthread": 1, **options}, labelled, 2)
        assert ee.load(booster).n_trees >= 2  # Loading compares it with XGBoost.


def test_a_softmax_booster_gives_chances_whose_largest_is_its_class():
    options = {"objective": "multi:softmax", "num_class": 3, "nthread": 1}
    booster = xgb.train(options, matrix(X, label=classes(y, 3)), 4)
    assert (ee.load(booster).predict(X).argmax(axis=1) == booster.predict(matrix(X))).all()


@pytest.mark.parametrize(
    ("estimator", "outcome"),
    [
        (xgb.XGBRegressor(multi_strategy="multi_output_tree"), np.c_[y, y**2]),
        (xgb.XGBClassifier(multi_strategy="multi_output_tree"), classes(y, 3)),
        (xgb.XGBRegressor(tree_method="exact", gamma=20), y),
        (xgb.XGBRegressor(missing=0), y),
        (xgb.XGBRegressor(missing=0.3), y),
        (xgb.XGBClassifier(num_parallel_tree=3, subsample=0.8), classes(y, 3)),
    ],
)
def test_estimators_predict_as_xgboost(estimator, outcome):
    estimator.set_params(**SMALL | {"enable_categorical": False}).fit(X[NUMBERS], outcome)
    model = ee.load(estimator)
    assert_same(model, estimator)
    assert len(model.outputs) == np.size(model.predict(X.iloc[0]))


def test_early_stopping_follows_the_object(tmp_path):
    noise = np.random.default_rng(0).normal(0, 3, len(y))
    estimator = xgb.XGBRegressor(**SMALL | {"n_estimators": 50}, early_stopping_rounds=3)
    estimator.fit(X[:200], (y + noise)[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    booster = estimator.get_booster()
    estimator.save_model(tmp_path / "estimator.json")
    booster.save_model(tmp_path / "booster.json")
    for source in (estimator, tmp_path / "estimator.json"):
        assert ee.load(source).n_trees == estimator.best_iteration + 1
        assert_same(ee.load(source), estimator, X)
    for source in (booster, tmp_path / "booster.json"):
        assert ee.load(source).n_trees == estimator.best_iteration + 4


def test_an_unseen_label_is_an_error_as_it_is_in_xgboost():
    model = ee.load(xgb.XGBRegressor(**SMALL).fit(X, y), X)
    assert model.feature("month").levels == (1, 4, 7, 12)
    with pytest.raises(ee.ExplorerError, match="no category 'pink'"):
        model.predict(model.typical_point() | {"colour": "pink"})


def test_bare_codes_are_truncated_and_unknown_ones_go_left():
    codes = np.c_[X["month"].cat.codes, X["gain"]]
    estimator = xgb.XGBRegressor(**SMALL, feature_types=["c", "q"]).fit(codes, y)
    rows = np.array([[code, 0.5] for code in (0, 1.7, 2.2, 3, 9, -0.5, -1, np.nan)])
    model = ee.load(estimator, codes)
    assert model.features[0].levels == (0, 1, 2, 3)
    np.testing.assert_allclose(model.predict(rows), estimator.predict(rows), rtol=1e-5)


def test_non_ascii_labels_are_taken_from_the_data_when_the_file_cut_them_short(tmp_path):
    labels = ["blau", "grün", "grå", "紅色"]
    foreign = X.assign(colour=X["colour"].cat.rename_categories(labels))
    estimator = xgb.XGBRegressor(**SMALL).fit(X, y)
    document = json.loads(estimator.get_booster().save_raw("json"))
    offsets = np.cumsum([0, *map(len, labels)]).tolist()
    text = np.frombuffer("".join(labels).encode()[: offsets[-1]], np.int8).tolist()
    encodings = document["learner"]["gradient_booster"]["model"]["cats"]["enc"]
    encodings[1], document["version"] = {"offsets": offsets, "values": text}, [3, 2, 0]
    path = tmp_path / "model.json"
    path.write_text(json.dumps(document))
    for source in (path, xgb.XGBRegressor(**SMALL).fit(foreign, y)):
        model = ee.load(source, foreign)
        np.testing.assert_allclose(model.predict(foreign), estimator.predict(X), rtol=1e-5)
    with pytest.raises(ee.ExplorerError, match=r"non-ASCII labels of 'colour'.*training data"):
        ee.load(path)


def test_a_sliced_booster_has_labels_whether_or_not_xgboost_kept_them():
    booster = xgb.train({"nthread": 1}, matrix(X, label=y), 6)
    assert_same(
        ee.load(booster[:3], X), lambda r: booster.predict(matrix(r), iteration_range=(0, 3)), X
    )


def test_a_model_without_trees_predicts_its_base():
    booster = xgb.train({"base_score": 2.5}, matrix(X[NUMBERS], label=y), 0)
    assert ee.load(booster).predict(X[:2]).tolist() == [2.5, 2.5]


class Shifted(xgb.XGBRegressor):
    def predict(self, rows, **options):
        return super().predict(rows, **options) + 0.001


def squared_error(truth, guess):
    return guess - truth, np.ones_like(truth)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (xgb.XGBRegressor(booster="gblinear", n_estimators=2), "linear"),
        (xgb.XGBRegressor(objective=squared_error, **SMALL), "custom objective"),
        (Shifted(**SMALL), "cannot be reproduced exactly"),
    ],
)
def test_what_cannot_be_exact_is_refused(estimator, reason):
    with pytest.raises(ee.ExplorerError, match=reason):
        ee.load(estimator.fit(X[NUMBERS], y))


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(ee.ExplorerError, match="not fitted"):
        ee.load(xgb.XGBRegressor())


def test_integer_column_names_are_text():
    numbered = pd.DataFrame(X[NUMBERS].to_numpy(), columns=[2, 0, 1])
    estimator = xgb.XGBRegressor(**SMALL).fit(numbered, y)
    model = ee.load(estimator, numbered[[0, 1, 2]])
    assert model.names == ("2", "0", "1")
    np.testing.assert_allclose(model.predict(model.data), estimator.predict(numbered), rtol=1e-5)
