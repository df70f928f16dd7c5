import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import RFE
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBRegressor

import ensemble_explorer as ee
from tests.importers.oracle import NUMBERS, assert_same, classes, edge_rows, predictions, table

X, y = table()
FULL = X[NUMBERS].fillna(100)
FEW = {"n_estimators": 4, "random_state": 0}
NAMES = classes(y, 3).map({0: "low", 1: "mid", 2: "high"})


def forest():
    return ensemble.RandomForestRegressor(**FEW, max_depth=5)


@pytest.mark.parametrize(
    ("estimator", "rows", "outcome"),
    [
        (tree.DecisionTreeRegressor(), X[NUMBERS], y),
        (tree.DecisionTreeRegressor(max_leaf_nodes=20), FULL, np.c_[y, -y]),
        (tree.DecisionTreeClassifier(class_weight="balanced"), X[NUMBERS], NAMES),
        (tree.ExtraTreeRegressor(), FULL, y),
        (ensemble.RandomForestRegressor(**FEW), X[NUMBERS], y),
        (ensemble.RandomForestRegressor(**FEW, monotonic_cst=[1, 0, 1]), FULL, y),
        (ensemble.RandomForestClassifier(**FEW), FULL, y > 7),
        (ensemble.ExtraTreesClassifier(**FEW), X[NUMBERS], NAMES),
        (ensemble.BaggingRegressor(**FEW, max_features=2), FULL, y),
        (ensemble.BaggingClassifier(**FEW, max_samples=20), FULL, NAMES),
        (ensemble.GradientBoostingRegressor(**FEW, loss="huber"), FULL, y),
        (ensemble.GradientBoostingRegressor(**FEW, init="zero"), FULL, y),
        (ensemble.GradientBoostingClassifier(**FEW), FULL, y > 7),
        (ensemble.GradientBoostingClassifier(**FEW), FULL, NAMES),
        (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), FULL, y > 7),
        (ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), X, y),
        (ensemble.HistGradientBoostingRegressor(max_iter=5), X[NUMBERS], y),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), X, y > 7),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), X, NAMES),
        (GridSearchCV(forest(), {"max_depth": [2, 4]}, cv=2), FULL, y),
        (RFE(forest(), n_features_to_select=2), FULL, y),
        (TransformedTargetRegressor(forest(), func=np.log1p, inverse_func=np.expm1), FULL, y),
        (TransformedTargetRegressor(forest(), transformer=StandardScaler()), FULL, y),
        (MultiOutputRegressor(XGBRegressor(**FEW, n_jobs=1)), FULL, np.c_[y, FULL["age"]]),
        (
            ensemble.VotingRegressor(
                [("a", LGBMRegressor(**FEW, verbose=-1, n_jobs=1)), ("b", forest())], weights=[1, 3]
            ),
            FULL.rename(columns={"size": "floor size"}),
            y,
        ),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_estimators_predict_as_scikit_learn(estimator, rows, outcome):
    model = ee.load(estimator.fit(rows, outcome))
    assert model.names == tuple(rows.columns)
    assert_same(model, estimator, rows)


def test_several_targets_of_a_classifier_are_outputs_side_by_side():
    estimator = ensemble.RandomForestClassifier(**FEW).fit(FULL, np.c_[y > 7, classes(y, 3)])
    model = ee.load(estimator)
    rows = edge_rows(model)
    first, second = estimator.predict_proba(rows)
    np.testing.assert_allclose(model.predict(rows), np.c_[first[:, 1], second], atol=1e-12)


def test_histogram_boosting_scores_an_unseen_label_as_missing():
    estimator = ensemble.HistGradientBoostingRegressor(max_iter=5).fit(X, y)
    unseen = X.assign(colour="pink").astype({"colour": "category"})
    np.testing.assert_allclose(ee.load(estimator).predict(unseen), estimator.predict(unseen))


def test_missing_is_an_error_where_it_is_one_in_scikit_learn():
    model = ee.load(ensemble.GradientBoostingRegressor(**FEW).fit(FULL, y))
    with pytest.raises(ee.ExplorerError, match="cannot score a missing 'size'"):
        model.predict(X)
    with pytest.raises(ee.ExplorerError, match="such rows; drop or fill them"):
        ee.load(model, X)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (Ridge(), "Ridge is not a supported tree model"),
        (ensemble.AdaBoostRegressor(**FEW), "median"),
        (ensemble.BaggingRegressor(Ridge(), **FEW), "Ridge, which is no tree"),
        (ensemble.GradientBoostingRegressor(**FEW, init=Ridge()), "without init"),
        (CalibratedClassifierCV(tree.DecisionTreeClassifier(), cv=2), "recalibrates"),
        (GridSearchCV(forest(), {"max_depth": [2]}, cv=2, refit=False), "refit=True"),
        (
            TransformedTargetRegressor(forest(), func=np.sqrt, inverse_func=np.square),
            "no known link",
        ),
    ],
)
def test_what_cannot_be_exact_is_refused(estimator, reason):
    with pytest.raises(ee.ExplorerError, match=reason):
        ee.load(estimator.fit(FULL, classes(y, 2)))


@pytest.mark.parametrize("estimator", [forest(), GridSearchCV(forest(), {})])
def test_an_unfitted_estimator_is_refused(estimator):
    with pytest.raises(ee.ExplorerError, match="not fitted"):
        ee.load(estimator)


BY_TYPE = {"categorical_features": "from_dtype", "random_state": 0}
ODD_LABELS = X.assign(
    colour=X["colour"].astype(object).where(X["colour"].notna(), None), gain=X["gain"] > 0
)


@pytest.mark.parametrize(
    ("estimator", "rows", "outcome"),
    [
        (tree.DecisionTreeRegressor(**BY_TYPE), X, y),
        (tree.DecisionTreeClassifier(**BY_TYPE, max_leaf_nodes=20), X, y > 7),
        (tree.ExtraTreeRegressor(**BY_TYPE, ccp_alpha=0.01), X, np.c_[y, -y]),
        (ensemble.RandomForestRegressor(4, **BY_TYPE), X.dropna(), y[X.dropna().index]),
        (ensemble.RandomForestClassifier(4, **BY_TYPE), X, y > 7),
        (ensemble.ExtraTreesClassifier(4, **BY_TYPE), X, NAMES),
        (
            ensemble.ExtraTreesRegressor(4, categorical_features=[2]),
            X.assign(colour=1, age=np.arange(300)),
            y,
        ),
        (ensemble.RandomForestRegressor(4, categorical_features=["colour", "gain"]), ODD_LABELS, y),
        (
            ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=["colour"]),
            ODD_LABELS,
            y,
        ),
        (ensemble.RandomForestRegressor(4, categorical_features=[1]), FULL.to_numpy(), y),
        (
            ensemble.BaggingRegressor(
                tree.DecisionTreeRegressor(categorical_features=[1]), **FEW, max_samples=9
            ),
            FULL,
            y,
        ),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_native_categories_predict_as_scikit_learn(estimator, rows, outcome):
    model = ee.load(estimator.fit(rows, outcome), rows)
    assert any(feature.levels for feature in model.features)
    np.testing.assert_allclose(model.predict(rows), predictions(estimator, rows), atol=1e-9)


def test_a_forest_scores_an_unseen_label_as_missing():
    estimator = ensemble.ExtraTreesRegressor(4, **BY_TYPE).fit(X, y)
    unseen = X.assign(colour="pink", month=2)
    np.testing.assert_allclose(ee.load(estimator).predict(unseen), estimator.predict(unseen))


def test_voters_may_take_different_columns_and_kinds():
    steps = make_column_transformer((FunctionTransformer(np.log1p), ["age"]))
    voters = [
        ("a", make_pipeline(steps, forest())),
        ("b", XGBRegressor(**FEW, n_jobs=1, enable_categorical=True)),
        ("c", "drop"),
    ]
    rows = X.drop(columns="month")
    estimator = ensemble.VotingRegressor(voters, weights=[1, 2, 3]).fit(rows, y)
    np.testing.assert_allclose(
        ee.load(estimator, rows).predict(rows), estimator.predict(rows), rtol=1e-5
    )


def subclass(kind, change):
    def predict(self, rows):
        return change(kind.predict(self, rows), rows)

    return type("Corrected", (kind,), {"predict": predict})


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (TransformedTargetRegressor, [forest()]),
        (GridSearchCV, [forest(), {}]),
        (RFE, [forest()]),
        (Pipeline, [[("forest", forest())]]),
        (ensemble.VotingRegressor, [[("forest", forest())]]),
        (XGBRegressor, []),
        (LGBMRegressor, []),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_subclass_is_checked_by_its_own_predict(kind, arguments):
    unchanged = subclass(kind, lambda found, rows: found + 0 * rows["age"].notna().to_numpy())
    assert ee.load(unchanged(*arguments).fit(FULL, y), FULL).names == tuple(NUMBERS)
    with pytest.raises(ee.ExplorerError, match="for a test row"):
        ee.load(subclass(kind, lambda found, _: 1.2 * found)(*arguments).fit(FULL, y))
    # No threshold row has a size of exactly 100.
    patched = subclass(kind, lambda found, rows: found + (rows["size"] == 100).to_numpy())
    with pytest.raises(ee.ExplorerError, match="for a row of the data"):
        ee.load(patched(*arguments).fit(FULL.assign(size=FULL["size"] + 0.01), y), FULL)
