import re

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBRegressor

import ensemble_explorer as ee


def fitted(labels, rename=str, **options):
    """A table, its dummies under new names, and a model for which every label matters."""
    random = np.random.default_rng(0)
    codes = random.integers(len(labels), size=200)
    rows = pd.DataFrame(
        {"heat": random.random(200).round(3), "Job Type": pd.Series(labels)[codes].values}
    )
    dummies = pd.get_dummies(rows, columns=["Job Type"], **options).rename(columns=rename)
    estimator = XGBRegressor(n_estimators=8, max_depth=4, n_jobs=1)
    return rows, estimator.fit(dummies, rows.heat + codes**2).predict(dummies), estimator


CLEANED = {
    "brackets": (["<1 year", "1-5 years", ">5 years"], lambda name: name.replace("<", "_")),
    "both signs": (["<5", ">5", "5"], lambda name: name.replace("<", "_")),
    "dropped": (["[0, 5)", "[5, 10)", "10+"], lambda name: re.sub(r"[\[,)]", "", name)),
    "snake case": (["Self-Made", "In Post", "(x)"], lambda name: re.sub(r"\W", "_", name).lower()),
    "capitals": (["clerk", "smith", "cook"], str.upper),
    "accents": (["café", "crème", "thé"], lambda name: name.replace("é", "e").replace("è", "e")),
    "question mark": (["?", "clerk", "smith"], str),
    "dash": (["-", "clerk", "smith"], str),
    "unknown": (["1", "2", "Unknown"], str),
    "region": (["NA", "EU", "None"], str),
    "padded": (["01", "1", "x"], str),
}  # fmt: skip


@pytest.mark.parametrize(("labels", "rename"), CLEANED.values(), ids=CLEANED)
@pytest.mark.parametrize("in_file", [False, True])
def test_cleaned_names_find_their_labels(labels, rename, in_file, tmp_path):
    rows, expected, estimator = fitted(labels, rename)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = ee.load(estimator, tmp_path / "rows.csv" if in_file else rows)
    assert sorted(model.features[1].levels) == sorted(labels)
    np.testing.assert_allclose(model.predict(model.data), expected, rtol=1e-5)


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize(("old", "new"), [("<1", "under 1"), ("1-5", "some"), ("5+", "many")])
def test_a_renamed_label_is_refused_with_its_pair(old, new, drop_first):
    def rename(name):
        return name.replace(old, new).replace("<", "_")

    rows, _, estimator = fitted(["0", "<1", "1-5", "5+"], rename, drop_first=drop_first)
    with pytest.raises(ee.ExplorerError, match=f"'Job Type_{new}' matches no label"):
        ee.load(estimator, rows)


def test_a_table_with_both_forms_shows_which_label_was_renamed():
    rows, expected, estimator = fitted(["F", "M", "X"], lambda name: name.replace("_F", "_woman"))
    dummies = pd.get_dummies(rows).set_axis(estimator.feature_names_in_, axis=1)
    model = ee.load(estimator, dummies.assign(**rows))
    assert model.names == ("heat", "Job Type")
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-5)


def test_gaps_that_were_filled_before_training_are_refused():
    rows, _, estimator = fitted(["clerk", "smith", "not given"])
    with pytest.raises(ee.ExplorerError, match=r"not given.*has missing values"):
        ee.load(estimator, rows.replace("not given", np.nan))


def test_a_label_that_pandas_read_as_missing_keeps_its_dummy():
    rows, expected, estimator = fitted(["NA", "EU", "US"])
    model = ee.load(estimator, rows.replace("NA", np.nan))
    np.testing.assert_allclose(model.predict(model.data), expected, rtol=1e-5)
    rows, expected, estimator = fitted([np.nan, "EU", "US"], dummy_na=True)
    model = ee.load(estimator, rows.fillna("NA"))
    np.testing.assert_allclose(model.predict(model.data), expected, rtol=1e-5)


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_table_may_lack_a_label(drop_first):
    rows, expected, estimator = fitted(["a", "b", "c", "d"], drop_first=drop_first)
    kept = rows["Job Type"] != "c"
    model = ee.load(estimator, rows[kept])
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-5)


def test_a_respelt_flag_is_no_dummy_of_a_column_that_starts_its_name():
    rows = pd.DataFrame({"Job Offer": [0, 1] * 20, "job": ["clerk", "smith", "cook", "cook"] * 10})
    flags = rows[["Job Offer"]].set_axis(["job_offer"], axis=1)
    estimator = XGBRegressor(n_estimators=2, n_jobs=1).fit(flags, flags)
    assert ee.load(estimator, rows).names == ("job_offer",)
