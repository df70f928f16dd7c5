import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import ensemble_explorer as ee
from tests.importers.oracle import NUMBERS, classes, table

X, y = table()
FULL = table(missing=False)[0]
SMALL = {"n_estimators": 12, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}


def fitted(rows, outcome=y):
    return XGBRegressor(**SMALL).fit(rows, outcome)


def assert_predicts(model, rows, expected):
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-5)


def test_columns_are_matched_by_name_in_any_order_and_spelling():
    estimator = fitted(X)
    rows = X.assign(note="x")[["note", *X.columns[::-1]]].rename(columns={"size": " Size "})
    model = ee.load(estimator, rows)
    assert model.names == tuple(X.columns)
    assert_predicts(model, rows, estimator.predict(X))
    with pytest.raises(ee.ExplorerError, match="lacks the model's features 'age'"):
        ee.load(estimator, X.drop(columns="age"))


def test_labels_survive_a_csv_file(tmp_path):
    rows = X.assign(
        colour=X["colour"].cat.rename_categories(["None", " grey", "007", "?"]),
        month=X["month"].cat.rename_categories(str).where(X["age"] > 0),
    )
    estimator = fitted(rows)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = ee.load(estimator, tmp_path / "rows.csv")
    assert_predicts(model, model.data, estimator.predict(rows))
    model = ee.load(estimator, rows.astype({"month": float}))
    assert_predicts(model, model.data, estimator.predict(rows))


def test_labels_where_the_model_knows_codes_are_refused():
    codes = X[["gain"]].assign(colour=X["colour"].cat.codes.clip(0))
    booster = lgb.train({"verbose": -1}, lgb.Dataset(codes, y, categorical_feature=["colour"]), 2)
    with pytest.raises(ee.ExplorerError, match="knows 'colour' as 0, 1"):
        ee.load(booster, X)


@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_nameless_model_takes_the_tables_columns_in_order_around_the_target(place):
    estimator = fitted(X[NUMBERS].to_numpy(), X["size"].fillna(0) / 30 + X["age"] + X["gain"])
    rows = X[NUMBERS].copy()
    rows.insert(place, "price", estimator.predict(rows.to_numpy()) + np.arange(len(X)) % 2)
    model = ee.load(estimator, rows)
    assert (model.names, model.target, model.outputs) == (tuple(NUMBERS), "price", ("price",))
    assert_predicts(ee.load(estimator), X[NUMBERS], model.predict(rows))


def test_a_nameless_model_refuses_columns_that_cannot_be_its_own():
    estimator = fitted(X[NUMBERS].to_numpy())
    with pytest.raises(ee.ExplorerError, match="3 features without names"):
        ee.load(estimator, X)
    with pytest.raises(ee.ExplorerError, match="order and units"):
        ee.load(estimator, X[["gain", "age", "size"]])


def test_the_target_is_the_column_that_the_model_predicts():
    estimator = fitted(X)
    extra = {"id": np.arange(len(X)), "twice": 2 * y, "predicted": estimator.predict(X)}
    assert ee.load(estimator, X.assign(**extra, price=y)).target == "price"
    assert ee.load(estimator, X.assign(cost=extra["predicted"], price=y)).target == "cost"
    assert ee.load(estimator, X.assign(id=extra["id"], twice=2 * y)).target is None
    with pytest.raises(ee.ExplorerError, match="did you mean 'price'"):
        ee.load(estimator, X.assign(price=y), target="prise")


def test_coded_classes_get_their_names_from_the_target():
    codes = classes(y, 3)
    rows = X.assign(grade=codes.map({0: "low", 1: "mid", 2: "high"}))
    assert ee.load(XGBClassifier(**SMALL).fit(X, codes), rows).outputs == ("low", "mid", "high")
    rows = X.assign(churn=np.where(y > 7, "gone", "stayed"))
    model = ee.load(XGBClassifier(**SMALL).fit(X, y > 7), rows)
    assert (model.outputs, model.output_info[0].title) == (("gone",), "churn = gone")


@pytest.mark.parametrize(
    ("rows", "options"),
    [(FULL, {}), (FULL, {"drop_first": True, "dtype": int}), (X, {}), (X, {"dummy_na": True})],
)
@pytest.mark.parametrize("given", ["dummies", "originals", "both"])
def test_dummy_columns_become_one_category(rows, options, given):
    rows = rows.rename(columns={"colour": "wall_colour"})
    dummies = pd.get_dummies(rows, **options)
    estimator = fitted(dummies)
    data = {"dummies": dummies, "originals": rows, "both": rows.combine_first(dummies)}[given]
    model = pickle.loads(pickle.dumps(ee.load(estimator, data)))
    assert model.names == (*NUMBERS, "wall_colour", "month")
    assert {"green", "grey", "red"} < set(model.feature("wall_colour").levels)
    for form in (dummies, dummies.to_numpy(), rows, model.data):
        assert_predicts(model, form, estimator.predict(dummies))
    assert_predicts(model, dummies.iloc[0].to_dict(), estimator.predict(dummies[:1]))


def test_a_category_whose_name_starts_anothers_is_grouped_too():
    rows = FULL.rename(columns={"month": "colour_year"})
    dummies = pd.get_dummies(rows, drop_first=True)
    assert ee.load(fitted(dummies), dummies).names == (*NUMBERS, "colour", "colour_year")


def test_two_dummies_of_one_category_cannot_both_be_on():
    dummies = pd.get_dummies(FULL)
    with pytest.raises(ee.ExplorerError, match="stand for 'colour'"):
        ee.load(fitted(dummies), dummies).predict(dummies.assign(colour_red=True))


def test_flags_are_grouped_only_where_the_data_shows_one_category():
    number = np.arange(len(X))
    rows = pd.DataFrame(
        {
            "has_garage": number % 2 == 0,
            "has_pool": number % 3 == 0,
            "is_new": number == 5,
            "is_ruin": number == 6,
            **pd.get_dummies(FULL["colour"]),
        }
    )
    model = ee.load(DecisionTreeRegressor().fit(rows, y), rows)
    assert model.names[:4] == tuple(rows.columns[:4])
    assert [feature.levels for feature in model.features[4:]] == [("blue", "green", "grey", "red")]


def test_a_model_passes_through_and_takes_new_data_and_a_description():
    model = ee.load(fitted(X), X.assign(price=y))
    assert ee.load(model) is model
    again = ee.load(model, X[:50], description={"features": {"size": {"unit": "m²"}}})
    assert (len(again.data), again.target, again.feature("size").unit) == (50, None, "m²")


@pytest.mark.parametrize("kind", [bool, int, float])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "estimator",
    [
        XGBRegressor(**SMALL),
        lgb.LGBMRegressor(n_estimators=5, verbose=-1),
        DecisionTreeRegressor(max_depth=3),
        make_pipeline(StandardScaler(), XGBRegressor(**SMALL)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_without_data_a_yes_or_no_is_advised_as_0_or_1(estimator, sign, kind):
    rows = X[["gain"]].assign(coated=(X["age"] < 4).astype(kind))
    model = ee.load(estimator.fit(rows, rows["gain"] + sign * 9 * (X["age"] < 4)))
    start = {"gain": 0, "coated": int(sign < 0)}
    for found in ee.optimize(model, start=start), ee.optimize(model):
        assert found.point["coated"] == int(sign > 0)


@pytest.mark.parametrize("kind", ["boolean", "bool[pyarrow]"])
def test_truth_values_of_any_type_are_flags_and_dummies(kind):
    rows = pd.get_dummies(FULL).assign(new=FULL["age"] < 2)
    estimator = fitted(rows)
    typed = rows.astype(dict.fromkeys(rows.select_dtypes(bool), kind))
    typed.loc[0, "new"] = None
    model = ee.load(estimator, typed)
    assert model.names == (*NUMBERS, "colour", "month", "new")
    assert_predicts(model, typed, estimator.predict(typed))
