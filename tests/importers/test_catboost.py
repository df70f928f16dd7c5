import numpy as np
import pytest

import ensemble_explorer as ee
from tests.importers.oracle import NUMBERS, assert_same, catboost_or_skip, classes, table

catboost = catboost_or_skip()
CatBoostClassifier, CatBoostRegressor = catboost.CatBoostClassifier, catboost.CatBoostRegressor

X, y = table()
LABELLED = X.assign(colour=X["colour"].astype(object).fillna("né"), month=X["month"].astype(int))
SMALL = {"iterations": 8, "depth": 4, "thread_count": 1, "allow_writing_files": False, "verbose": 0}
ONE_HOT = SMALL | {"cat_features": ["colour", "month"], "one_hot_max_size": 10}


@pytest.mark.parametrize(
    ("estimator", "outcome"),
    [
        (CatBoostRegressor(**SMALL), y),
        (CatBoostRegressor(**SMALL, nan_mode="Max"), y),
        (CatBoostRegressor(**SMALL, grow_policy="Lossguide"), y),
        (CatBoostRegressor(**SMALL, loss_function="Poisson"), y),
        (CatBoostRegressor(**SMALL, loss_function="Tweedie:variance_power=1.5"), y),
        (CatBoostRegressor(**SMALL, loss_function="RMSEWithUncertainty"), y),
        (CatBoostRegressor(**SMALL, loss_function="MultiRMSE"), np.c_[y, -y]),
        (CatBoostClassifier(**SMALL), np.where(y > 7, "high", "low")),
        (CatBoostClassifier(**SMALL, grow_policy="Depthwise"), classes(y, 3)),
        (CatBoostClassifier(**SMALL, loss_function="MultiClassOneVsAll"), classes(y, 3)),
        (CatBoostClassifier(**SMALL, loss_function="MultiLogloss"), np.c_[y > 5, y > 6, y > 7]),
    ],
)
def test_models_and_their_files_predict_as_catboost(estimator, outcome, tmp_path):
    estimator.fit(X[NUMBERS], outcome).save_model(str(tmp_path / "model.json"), format="json")
    model = ee.load(estimator)
    assert_same(model, estimator)
    assert ee.load(tmp_path / "model.json").fingerprint == model.fingerprint


def test_the_generic_class_predicts_scaled_margins():
    generic = catboost.CatBoost(SMALL | {"loss_function": "Logloss"}).fit(
        X[NUMBERS], (y > 7).astype(int)
    )
    generic.set_scale_and_bias(0.5, 3.0)
    assert_same(ee.load(generic), generic)


def test_one_hot_features_take_their_labels_from_the_data_or_the_export(tmp_path):
    estimator = CatBoostRegressor(**ONE_HOT | {"iterations": 30}).fit(LABELLED, y)
    pool = catboost.Pool(LABELLED, cat_features=ONE_HOT["cat_features"])
    estimator.save_model(str(tmp_path / "model.json"), format="json", pool=pool)
    estimator.save_model(str(tmp_path / "model.cb"))
    unseen = LABELLED.assign(colour="pink")
    for source, data in (estimator, LABELLED), ("model.cb", LABELLED), ("model.json", None):
        model = ee.load(tmp_path / source if isinstance(source, str) else source, data)
        assert_same(model, estimator)
        np.testing.assert_allclose(model.predict(unseen), estimator.predict(unseen))
    with pytest.raises(ee.ExplorerError, match="labels of 'colour'; give the training data"):
        ee.load(estimator)


def test_a_label_that_the_data_lacks_is_not_taken_for_an_unseen_one():
    estimator = CatBoostRegressor(**ONE_HOT | {"iterations": 30}).fit(LABELLED, y)
    model = ee.load(estimator, LABELLED[LABELLED["colour"] != "red"])
    with pytest.raises(ee.ExplorerError, match="no category 'red'"):
        model.predict(LABELLED)


def test_target_statistics_are_refused_with_the_setting_that_avoids_them():
    estimator = CatBoostRegressor(**SMALL, cat_features=["colour", "month"]).fit(LABELLED, y)
    with pytest.raises(ee.ExplorerError, match="one_hot_max_size"):
        ee.load(estimator, LABELLED)


@pytest.mark.parametrize("kind", [bool, str, int])
def test_yes_or_no_categories_open_with_their_table_and_its_file(kind, tmp_path):
    rows = X[["gain"]].assign(new=(X["age"] < 3).astype(kind))
    estimator = CatBoostRegressor(**SMALL, cat_features=["new"]).fit(rows, y + 5 * (X["age"] < 3))
    estimator.save_model(str(tmp_path / "model.json"), format="json")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for model in ee.load(estimator, rows), ee.load(tmp_path / "model.json", tmp_path / "rows.csv"):
        np.testing.assert_allclose(model.predict(model.data), estimator.predict(rows))
