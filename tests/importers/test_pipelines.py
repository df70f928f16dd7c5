import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import preprocessing as prep
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from xgboost import XGBRegressor

import ensemble_explorer as ee
from tests.importers.oracle import NUMBERS, assert_same, catboost_or_skip, predictions, table

TYPED, y = table()
X = TYPED.astype({"colour": object, "month": int})
LABELS = ["colour", "month"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def xgboost(**options):
    return XGBRegressor(n_estimators=8, max_depth=4, n_jobs=1, **options)


def lightgbm(**options):
    return LGBMRegressor(n_estimators=6, min_child_samples=5, verbose=-1, n_jobs=1, **options)


def forest():
    return RandomForestRegressor(3, random_state=0)


def columns(numbers, labels, **options):
    return make_column_transformer((labels, LABELS), (numbers, NUMBERS), **options)


def one_hot(**options):
    return prep.OneHotEncoder(**{"handle_unknown": "ignore"} | options)


def assert_exact(pipeline, rows, outcome=y):
    model = ee.load(pipeline.fit(rows, outcome), rows)
    assert_same(model, pipeline, rows)
    np.testing.assert_allclose(model.predict(rows), predictions(pipeline, rows), rtol=2e-5)
    return model


@pytest.mark.parametrize("last", [xgboost, lightgbm, forest])
@pytest.mark.parametrize(
    "scaler",
    [
        prep.StandardScaler(),
        prep.MinMaxScaler(clip=True),
        prep.RobustScaler(),
        prep.PowerTransformer(),
        prep.QuantileTransformer(n_quantiles=20),
    ],
    ids=lambda scaler: type(scaler).__name__,
)
def test_scaled_thresholds_come_back_in_original_units(scaler, last):
    model = assert_exact(make_pipeline(SimpleImputer(), scaler, last()), X[NUMBERS])
    assert 80 < np.median(model.feature("size").cuts) < 120


@pytest.mark.parametrize(
    "steps",
    [
        [columns(prep.StandardScaler(), one_hot()), xgboost()],
        [columns("passthrough", one_hot(), sparse_threshold=1), xgboost()],
        [columns(prep.StandardScaler(), one_hot(), sparse_threshold=1), lightgbm()],
        [columns("passthrough", one_hot(), sparse_threshold=1), GridSearchCV(xgboost(), {}, cv=2)],
        [columns(prep.MinMaxScaler(), one_hot()), xgboost(missing=0)],
        [columns(SimpleImputer(add_indicator=True), one_hot(drop="first")), forest()],
        [columns("passthrough", one_hot(max_categories=3)), forest()],
        [columns("passthrough", prep.OrdinalEncoder()), lightgbm(zero_as_missing=True)],
        [columns("passthrough", prep.TargetEncoder()), forest()],
        [
            columns("passthrough", one_hot()),
            SimpleImputer(),
            SelectKBest(f_regression, k=6),
            prep.MaxAbsScaler(),
            forest(),
        ],
        [
            columns(
                make_union(SimpleImputer(strategy="median"), prep.StandardScaler()),
                make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()),
            ),
            forest(),
        ],
        [
            columns(
                "passthrough",
                prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
            ),
            HistGradientBoostingRegressor(max_iter=5, categorical_features=[0, 1]),
        ],
        [
            columns(prep.StandardScaler(), prep.OrdinalEncoder()),
            xgboost(enable_categorical=True, feature_types=[*"ccqqq"]),
        ],
    ],
)
def test_encoded_columns_come_back_as_their_labels(steps):
    model = assert_exact(make_pipeline(*steps), X)
    assert model.names == tuple(X.columns)
    assert set(model.feature("colour").levels) == {"red", "green", "blue", "grey"}
    assert model.feature("month").levels == (1, 4, 7, 12)


@pytest.mark.parametrize(
    "last",
    [xgboost(enable_categorical=True), lightgbm(), HistGradientBoostingRegressor(max_iter=5)],
    ids=lambda last: type(last).__name__,
)
def test_categories_may_pass_through_to_a_model_that_takes_them(last):
    steps = columns(prep.StandardScaler(), "passthrough").set_output(transform="pandas")
    model = assert_exact(make_pipeline(steps, last), TYPED)
    assert model.feature("colour").levels == ("blue", "green", "grey", "red")


def test_catboost_takes_imputed_labels():
    steps = make_column_transformer(
        (SimpleImputer(strategy="most_frequent"), ["colour"]), (prep.StandardScaler(), NUMBERS)
    )
    options = {"one_hot_max_size": 9, "thread_count": 1, "allow_writing_files": False}
    last = catboost_or_skip().CatBoostRegressor(20, cat_features=[0], verbose=0, **options)
    assert_exact(make_pipeline(steps, last), X.drop(columns="month"))


def test_a_usual_classifier_ignores_dropped_columns_and_unseen_labels():
    rows = X.assign(note="free text", sold=X["age"] > 3)
    steps = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), prep.StandardScaler()),
            make_column_selector(dtype_include=float),
        ),
        (
            make_pipeline(SimpleImputer(strategy="constant", fill_value="missing"), one_hot()),
            ["colour"],
        ),
        (one_hot(drop="if_binary"), ["sold"]),
    )
    pipeline = make_pipeline(steps, GradientBoostingClassifier(n_estimators=8))
    model = assert_exact(pipeline, rows, y > 7)
    assert model.names == ("size", "colour", "age", "gain", "sold")
    assert "missing" not in model.feature("colour").levels
    for label in ("pink", "missing"):
        odd = rows.assign(colour=label)
        np.testing.assert_allclose(model.predict(odd), predictions(pipeline, odd))


def test_an_unseen_label_is_an_error_where_the_encoder_makes_it_one():
    model = assert_exact(make_pipeline(columns("passthrough", prep.OneHotEncoder()), xgboost()), X)
    assert [f.accepts_missing for f in model.features] == [True, True, True, False, True]
    with pytest.raises(ee.ExplorerError, match="no category 'pink'"):
        model.predict(X.assign(colour="pink"))


def test_an_imputer_may_take_a_number_for_missing():
    rows = X[["age", "gain"]]
    assert_exact(
        make_pipeline(SimpleImputer(missing_values=0), prep.StandardScaler(), forest()), rows
    )


@pytest.mark.parametrize(
    "step", [prep.FunctionTransformer(np.log), prep.PowerTransformer("box-cox")]
)
def test_steps_for_positive_numbers_are_probed_with_positive_numbers(step):
    rows = X[["size", "age"]].fillna(90) + 1
    pipeline = make_pipeline(step, prep.StandardScaler(), xgboost()).fit(rows, y)
    np.testing.assert_allclose(ee.load(pipeline).predict(rows), pipeline.predict(rows), rtol=1e-5)


def test_missing_is_refused_where_a_forest_gets_sparse_rows():
    steps = columns(prep.StandardScaler(), one_hot(), sparse_threshold=1)
    model = assert_exact(make_pipeline(steps, forest()), X.fillna({"size": 100}))
    assert [f.accepts_missing for f in model.features] == [False, True, False, True, False]


def test_bins_come_back_as_their_edges():
    rows = X[["age", "gain"]]
    assert_exact(make_pipeline(prep.KBinsDiscretizer(4, strategy="uniform"), xgboost()), rows)


def test_float32_columns_are_scaled_in_float32():
    rows = X[NUMBERS].astype(np.float32)
    pipeline = make_pipeline(prep.StandardScaler(), xgboost()).fit(rows, y)
    model = ee.load(pipeline, rows)
    assert_same(model, lambda edges: pipeline.predict(edges.astype(np.float32)))


def test_a_pipeline_fitted_on_an_array_takes_the_tables_names():
    pipeline = make_pipeline(prep.StandardScaler(), xgboost()).fit(X[NUMBERS].to_numpy(), y)
    model = ee.load(pipeline, X[NUMBERS])
    assert model.names == tuple(NUMBERS)
    assert_same(model, lambda rows: pipeline.predict(rows.to_numpy()))


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, rows, outcome=None):
        return self

    def transform(self, rows):
        return pd.DataFrame(rows) * 2


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (PCA(2), "PCA"),
        (KNNImputer(), "KNNImputer"),
        (prep.Normalizer(), "Normalizer"),
        (prep.PolynomialFeatures(), "PolynomialFeatures"),
        (prep.FunctionTransformer(np.sin), r"FunctionTransformer\(sin\)"),
        (Doubler(), "Doubler"),
    ],
)
def test_a_step_that_may_mix_or_reorder_is_refused_by_name(step, name):
    with pytest.raises(ee.ExplorerError, match=f"step {name} is not known"):
        ee.load(make_pipeline(step, forest()).fit(X[["age", "gain"]], y))


def test_an_unfitted_pipeline_is_refused():
    with pytest.raises(ee.ExplorerError, match="not fitted"):
        ee.load(make_pipeline(prep.StandardScaler(), forest()))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_dict_vectorizer_gives_back_its_keys_and_labels(is_sparse):
    rows = X.astype({"colour": object, "month": int})
    last = XGBRegressor(n_estimators=5, n_jobs=1)
    pipeline = make_pipeline(DictVectorizer(sparse=is_sparse), last).fit(rows.to_dict("records"), y)
    model = ee.load(pipeline, rows)
    assert model.feature("colour").levels == ("blue", "green", "grey", "red")
    assert_same(model, lambda edges: pipeline.predict(edges.to_dict("records")))


def test_a_fitted_step_that_takes_no_table_is_named():
    texts = X["colour"].astype(object).fillna("none")
    with pytest.raises(ee.ExplorerError, match="step CountVectorizer is not known"):
        ee.load(make_pipeline(CountVectorizer(), XGBRegressor(n_estimators=1)).fit(texts, y))
