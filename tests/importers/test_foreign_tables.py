"""Tables that are not what their model was trained on, and tables that only look so."""

import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from xgboost import XGBClassifier, XGBRegressor

import ensemble_explorer as ee
from ensemble_explorer.model.outcomes import outcomes_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The model holds no labels")

RANDOM = np.random.default_rng(0)
RAW = pd.DataFrame(RANDOM.uniform([150, 0, 500], [250, 60, 900], (400, 3)), columns=[*"abc"])
PRICE = np.exp(RAW.a / 50 - RAW.b / 40 + RAW.c / 300 + RANDOM.normal(0, 0.1, 400))
SMALL = {"n_estimators": 15, "max_depth": 3, "n_jobs": 1}
ESTIMATORS = XGBRegressor, RandomForestRegressor, lambda **o: lgb.LGBMRegressor(**o, verbose=-1)

SCALINGS = {
    "standard": lambda rows: (rows - rows.mean()) / rows.std(),
    "unit range": lambda rows: (rows - rows.min()) / (rows.max() - rows.min()),
    "logs": np.log1p,
    "thousands": lambda rows: rows * 1000,
}


@pytest.mark.parametrize("scaling", SCALINGS.values(), ids=SCALINGS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_table_on_another_scale_is_refused(scaling, estimator):
    with pytest.raises(ee.ExplorerError, match="units that it was trained on"):
        ee.load(estimator(**SMALL).fit(scaling(RAW), np.log(PRICE)), RAW)


def test_one_column_in_other_units_is_named():
    estimator = XGBRegressor(**SMALL).fit(RAW, PRICE)
    with pytest.warns(UserWarning, match="splits 'b' from .* but the data runs from 32"):
        model = ee.load(estimator, RAW.assign(b=32 + RAW.b * 1.8))
    assert "units" in model.notes[0]


@pytest.mark.parametrize("size", [1, 5, 40, 400])
def test_samples_of_the_training_table_raise_no_doubt(size):
    rare = PRICE.quantile(0.98) < PRICE
    for estimator in (
        XGBClassifier(**SMALL, scale_pos_weight=50),
        RandomForestClassifier(**SMALL, class_weight="balanced", random_state=0),
    ):
        assert ee.load(estimator.fit(RAW, rare), RAW[:size]).notes == ()


@pytest.mark.parametrize("function", [np.log, np.log10, np.sqrt])
@pytest.mark.parametrize("target", ["price", None])
def test_an_outcome_that_was_transformed_is_compared_on_that_scale(function, target):
    estimator = XGBRegressor(**SMALL).fit(RAW, function(PRICE))
    with pytest.warns(UserWarning, match=rf"predicts {function.__name__}\(price\)"):
        model = ee.load(estimator, RAW.assign(price=PRICE), target=target)
    assert model.output_info[0].title == f"{function.__name__}(price)"
    np.testing.assert_allclose(outcomes_of(model, 0), function(PRICE))


def test_an_outcome_in_other_units_is_noticed():
    estimator = XGBRegressor(**SMALL).fit(RAW, SCALINGS["standard"](PRICE))
    with pytest.warns(UserWarning, match="another scale"):
        ee.load(estimator, RAW.assign(price=PRICE), target="price")


SPARSE = {
    "flags": np.eye(4)[RANDOM.integers(4, size=(400, 2))].reshape(400, -1),
    "counts": RANDOM.poisson(0.8, (400, 4)).astype(float),
    "signed": RANDOM.normal(size=(400, 4)) * (RANDOM.random((400, 4)) < 0.5),
}


@pytest.mark.parametrize("dense", SPARSE.values(), ids=SPARSE)
@pytest.mark.parametrize("method", ["hist", "exact"])
def test_zeros_are_read_as_in_training(dense, method, tmp_path):
    matrix, weights = sparse.csr_array(dense), np.arange(dense.shape[1]) - 1.5
    outcome = dense @ weights + (dense == 0) @ weights[::-1] * 2
    estimator = XGBRegressor(**SMALL, tree_method=method).fit(matrix, outcome)
    estimator.save_model(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="Zeros count as missing"):
        from_dense = ee.load(tmp_path / "model.json", dense)
    for model in from_dense, ee.load(estimator, matrix):
        for rows in matrix, dense, model.data:
            np.testing.assert_allclose(model.predict(rows), estimator.predict(matrix), atol=1e-5)
    np.testing.assert_allclose(
        ee.load(estimator).predict(matrix), estimator.predict(matrix), atol=1e-5
    )

    estimator.fit(dense, outcome)
    for rows in dense, dense[dense[:, 0] == 0], dense[:3]:
        model = ee.load(estimator, rows)
        np.testing.assert_allclose(model.predict(model.data), estimator.predict(rows), atol=1e-5)


@pytest.mark.parametrize("stores_zeros", [False, True])
@pytest.mark.parametrize(
    "estimator", [*ESTIMATORS, lambda **o: make_pipeline(MaxAbsScaler(), XGBRegressor(**o))]
)
def test_sparse_data_predicts_as_in_its_library(estimator, stores_zeros):
    matrix = sparse.csr_matrix(SPARSE["signed"])
    matrix.data[:50] *= not stores_zeros
    source = estimator(**SMALL).fit(matrix, (SPARSE["signed"] == 0) @ [1, 2, 3, 4])
    model = ee.load(source, matrix)
    np.testing.assert_allclose(model.predict(model.data), source.predict(matrix), atol=1e-5)


def test_a_sparse_matrix_that_is_too_large_to_fill_in_is_refused():
    estimator = XGBRegressor(**SMALL).fit(SPARSE["counts"], PRICE)
    with pytest.raises(ee.ExplorerError, match="give fewer rows"):
        ee.load(estimator, sparse.coo_array((10**9, 4)))


def without_labels(path, shares, effects, order="abcde", trees=4):
    """Save a model as XGBoost did before 3.1; return a fresh table for it, and its predictions."""
    random = np.random.default_rng(1)
    codes = random.choice(len(shares), 1200, p=np.divide(shares, sum(shares)))
    rows = pd.DataFrame({"x": random.random(1200)})
    rows["kind"] = pd.Categorical.from_codes(codes, [*order[: len(shares)]])
    outcome = rows.x + np.take(effects, codes) + random.normal(0, 0.1, 1200)
    estimator = XGBRegressor(
        n_estimators=trees, max_depth=2, n_jobs=1, max_cat_to_onehot=9, enable_categorical=True
    )
    document = json.loads(estimator.fit(rows[:600], outcome[:600]).get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    path.write_text(json.dumps(document | {"version": [2, 1, 4]}))
    return rows.assign(y=outcome).astype({"kind": str})[600:], estimator.predict(rows[600:])


@pytest.mark.parametrize(("shares", "dropped"), [([1, 1, 1, 1], []), ([1, 5, 2, 3], ["y"])])
def test_a_table_that_would_shift_an_old_files_labels_is_refused(shares, dropped, tmp_path):
    path = tmp_path / "old.json"
    rows, expected = without_labels(path, shares, [0, 5, 0, 0])
    rows = rows.drop(columns=dropped)
    np.testing.assert_allclose(ee.load(path, rows).predict(rows), expected, rtol=1e-5)
    with_new_label = pd.concat([rows, rows[:5].assign(kind="ab")])
    for wrong in rows[rows.kind != "a"], with_new_label:
        with pytest.raises(ee.ExplorerError, match="holds no labels for 'kind'"):
            ee.load(path, wrong)
    declared = rows.astype({"kind": "category"})[rows.kind != "a"]
    np.testing.assert_allclose(ee.load(path, declared).predict(rows), expected, rtol=1e-5)


def test_labels_that_nothing_confirms_get_a_warning(tmp_path):
    rows, _ = without_labels(tmp_path / "old.json", [1, 1, 1], [0, 2, 5])
    assert ee.load(tmp_path / "old.json", rows).notes == ()
    with pytest.warns(UserWarning, match="in the order 'a', 'b', 'c'"):
        ee.load(tmp_path / "old.json", rows.drop(columns="y"))


def test_more_labels_than_the_splits_know_are_refused_even_in_a_few_rows(tmp_path):
    rows, _ = without_labels(tmp_path / "old.json", [1, 1, 1], [0, 2, 5], trees=60)
    with pytest.raises(ee.ExplorerError, match="uses 3 categories, but the data has 4"):
        ee.load(
            tmp_path / "old.json", rows[:4].assign(kind=["a", "ab", "b", "c"]).drop(columns="y")
        )


def test_labels_that_were_not_in_sorted_order_are_noticed_by_the_outcomes(tmp_path):
    rows, _ = without_labels(tmp_path / "old.json", [1, 1, 1], [0, 2, 5], ["low", "mid", "high"])
    with pytest.raises(ee.ExplorerError, match="order of training"):
        ee.load(tmp_path / "old.json", rows, target="y")


def test_labels_in_another_case_or_code_page_stop_the_loading(tmp_path):
    towns = pd.Categorical(RANDOM.choice(["Łódź", "Kraków", "Opole"], 400))
    rows = RAW.assign(town=towns)
    estimator = lgb.LGBMRegressor(**SMALL, verbose=-1).fit(rows, towns.codes)
    with pytest.raises(ee.ExplorerError, match="'OPOLE' for 'town', where the model knows 'Opole'"):
        ee.load(estimator, rows.astype({"town": str}).replace("Opole", "OPOLE"))
    rows.to_csv(tmp_path / "rows.csv", index=False, encoding="cp1250")
    model = ee.load(estimator, tmp_path / "rows.csv", table_options={"encoding": "cp1250"})
    np.testing.assert_allclose(model.predict(model.data), estimator.predict(rows))


def test_later_rows_are_not_taken_for_other_units():
    rows = RAW.assign(day=19_000 + np.arange(400), year=2018 + np.arange(400) // 80)
    estimator = XGBRegressor(**SMALL).fit(rows[:300], (PRICE + rows.day)[:300])
    assert "follow no trend" in ee.load(estimator, rows[320:]).notes[0]


def test_a_standardised_outcome_is_noticed():
    estimator = XGBRegressor(**SMALL).fit(RAW, (PRICE - PRICE.mean()) / PRICE.std())
    with pytest.warns(UserWarning, match="another scale"):
        ee.load(estimator, RAW.assign(price=PRICE / 20), target="price")


def test_a_code_that_cannot_change_a_prediction_does_not_stop_the_loading(tmp_path):
    RAW.assign(unused=RAW.a.mask(RAW.index < 3, -999)).to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(UserWarning, match="-999 recurs in 'unused'"):
        ee.load(XGBRegressor(**SMALL).fit(RAW, PRICE), tmp_path / "t.csv")


def test_extra_trees_tell_a_flag_from_a_share_without_data():
    rows = RAW.assign(flag=RAW.index % 2, share=(RAW.a - 150) / 100).drop(columns="a")
    forest = ExtraTreesRegressor(10, max_depth=6, random_state=0).fit(rows, PRICE * (1 + rows.flag))
    assert [feature.name for feature in ee.load(forest).features if feature.whole] == ["flag"]


@pytest.mark.parametrize("naming", [str, lambda label: f"region_{label}".lower()])
def test_dummies_without_a_prefix_or_in_lower_case_keep_na(naming, tmp_path):
    rows = RAW.assign(region=np.resize(["Asia", "NA", "Europe"], 400))
    dummies = RAW.join(pd.get_dummies(rows.region).rename(columns=naming))
    estimator = XGBRegressor(**SMALL).fit(dummies, PRICE + 900 * (rows.region == "NA"))
    rows.to_csv(tmp_path / "t.csv", index=False)
    model = ee.load(estimator, tmp_path / "t.csv")
    assert model.feature("region").levels == ("Asia", "Europe", "NA")
    assert model.predict(model.data) == pytest.approx(estimator.predict(dummies), rel=1e-4)


def test_a_flag_that_is_named_after_another_column_does_not_make_that_text(tmp_path):
    rows = RAW.assign(price_known=RAW.index % 2)
    rows.assign(price=PRICE).to_csv(tmp_path / "t.csv", index=False)
    model = ee.load(XGBRegressor(**SMALL).fit(rows, PRICE), tmp_path / "t.csv")
    assert (model.names, model.target) == ((*rows,), "price")


def test_two_digit_years_are_read_in_the_century_that_the_model_learned(tmp_path):
    born = pd.Series([f"3/15/{58 + n % 30}" for n in range(400)])
    rows = RAW.assign(born_year=pd.to_datetime(born, format="mixed").dt.year)
    estimator = XGBRegressor(**SMALL).fit(rows, np.arange(400) % 30)
    RAW.assign(born=born).to_csv(tmp_path / "t.csv", index=False)
    model = ee.load(estimator, tmp_path / "t.csv")
    assert model.predict(model.data) == pytest.approx(estimator.predict(rows), abs=1e-4)
