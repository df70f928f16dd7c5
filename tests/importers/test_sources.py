import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor, VotingRegressor
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree._tree import Tree
from xgboost import XGBRegressor

import ensemble_explorer as ee
from ensemble_explorer.importers import sources
from tests.damage import damage
from tests.importers.oracle import NUMBERS, assert_same, catboost_or_skip, table

OLD = Path(__file__).parent / "old_releases"
EXPECTED = json.loads((OLD / "predictions.json").read_text())
ROWS = pd.read_csv(OLD / "rows.csv")
X, y = table()


@pytest.mark.filterwarnings("ignore:The model holds no labels")
@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_old_releases_predict_as_those_releases_did(name):
    is_nameless = name.startswith(("xgboost-1.0", "xgboost-1.3"))
    model = ee.load(OLD / name, ROWS[["size", "age"]] if is_nameless else OLD / "rows.csv")
    np.testing.assert_allclose(model.predict(ROWS[:30]), EXPECTED[name], atol=5e-6)


def test_a_file_without_labels_refuses_data_with_too_few_of_them():
    with pytest.raises(ee.ExplorerError, match="no labels for 'colour'"):
        ee.load(OLD / "xgboost-1.7.6-categories.ubj", ROWS[ROWS["colour"] == "red"])


def test_files_open_without_their_libraries():
    code = (
        "import sys, ensemble_explorer as ee; [ee.load(path) for path in sys.argv[1:]];"
        "assert not {'xgboost', 'lightgbm', 'sklearn', 'catboost'} & set(sys.modules)"
    )
    files = [OLD / "xgboost-2.1.4-vector.ubj", OLD / "lightgbm-3.0.0-rf.txt"]
    subprocess.run([sys.executable, "-c", code, *files], check=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a model file"),
        (b'{"name": "x"}', "JSON, but no model"),
        (b'{"learner": 3}', "damaged"),
        (b'{"tree_info": []}', "dump_model"),
        (b"booster[0]:\n0:leaf=1", "dump"),
        (b'{"a":' * 100_000, "damaged"),
        (b"{L" + bytes(7) + b"\1a" + b"[" * 100_000, "damaged"),
        (b"CBM1 and then nothing", "CatBoost cannot read it|needs CatBoost"),
        ((OLD / "xgboost-1.3.3.bin").read_bytes(), "retired binary format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_gets_its_cause(content, cause, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.load(tmp_path / "model.json")


def test_absent_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(ee.ExplorerError, match="does not exist"):
        ee.load(tmp_path / "model.json")
    with (tmp_path / "model.json").open("wb") as file:
        file.truncate(sources.MAX_FILE_BYTES + 1)
    with pytest.raises(ee.ExplorerError, match="limit for a model is 2 GB"):
        ee.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("left_children", 0, "reaches one node twice"),
        ("right_children", 99, "does not exist"),
        ("split_indices", 99, "feature that the model does not have"),
        ("split_conditions", np.nan, "no threshold"),
    ],
)
def test_bad_indices_and_numbers_are_named(key, value, cause, tmp_path):
    document = json.loads((OLD / "xgboost-1.7.6-pruned.json").read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][0][key][0] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.load(tmp_path / "model.json")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["model.pkl", "model.json", "model.skops"])
def test_a_pickle_is_not_run_unasked_whatever_its_name(name, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    with pytest.raises(ee.ExplorerError, match="allow_pickle"):
        ee.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_pickle_and_joblib_files_open_when_allowed(tmp_path):
    forest = RandomForestRegressor(2).fit(X[NUMBERS], y)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(forest))
    joblib.dump(forest, tmp_path / "model.joblib", compress=3)
    for name in ("model.pkl", "model.joblib"):
        assert_same(ee.load(tmp_path / name, allow_pickle=True), forest)


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(HistGradientBoostingClassifier(max_iter=2), {}, scoring="f1", cv=KFold(2)),
        XGBRegressor(n_estimators=2, enable_categorical=True, n_jobs=1),
        VotingRegressor([("a", RandomForestRegressor(2, categorical_features="from_dtype"))]),
        TunedThresholdClassifierCV(HistGradientBoostingClassifier(max_iter=2), cv=2),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(), ["colour", "month"]), remainder=StandardScaler()
            ),
            RandomForestRegressor(2),
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_skops_files_open_without_an_option(estimator, tmp_path):
    skops.io.dump(estimator.fit(X, y > 7), tmp_path / "model.skops")
    assert_same(ee.load(tmp_path / "model.skops"), estimator, X)


def test_a_skops_file_may_not_bring_functions_of_its_own(tmp_path):
    skops.io.dump(FunctionTransformer(json.dumps), tmp_path / "model.skops")
    with pytest.raises(ee.ExplorerError, match=r"json\.dumps.*could run code"):
        ee.load(tmp_path / "model.skops")


def fuzz(content, path, rounds, seed=0):
    """A damaged file is refused in one line, or is a model that can predict."""
    chance, refused = random.Random(seed), 0
    for _ in range(rounds):
        path.write_bytes(damage(content, chance))
        try:
            model = ee.load(path)
        except ee.ExplorerError as error:
            assert "\n" not in str(error)
            refused += 1
        else:
            cells = [[chance.randrange(f.n_segments) for f in model.features] for _ in range(9)]
            assert not np.isnan(model.margins(np.array(cells))).any()
            model.predict(model.typical_point())
    assert 0 < refused < rounds


@pytest.mark.parametrize(
    "name",
    [
        "xgboost-1.3.3-dart.json",
        "xgboost-1.7.6-categories.json",
        "xgboost-2.1.4-vector.ubj",
        "lightgbm-2.2.3-multiclass.txt",
        "lightgbm-3.3.5-zero.txt",
    ],
)
def test_fuzzed_files_are_refused_or_usable(name, tmp_path):
    fuzz((OLD / name).read_bytes(), tmp_path / "model", 100)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_fuzzed_catboost_files_are_refused_or_usable(policy, tmp_path):
    options = {"thread_count": 1, "allow_writing_files": False, "verbose": 0}
    estimator = (
        catboost_or_skip()
        .CatBoostRegressor(2, depth=2, grow_policy=policy, **options)
        .fit(X[NUMBERS], y)
    )
    estimator.save_model(str(tmp_path / "model"), format="json")
    fuzz((tmp_path / "model").read_bytes(), tmp_path / "model", 100)


OLD_OBJECTS = json.loads((OLD / "objects.json").read_text())


@pytest.mark.parametrize("name", OLD_OBJECTS)
def test_objects_of_earlier_scikit_learns_predict_as_they_did(name):
    rows = ROWS if "pipeline" in name else ROWS.fillna({"size": 1, "age": 1})
    model = ee.load(OLD / name, rows, allow_pickle=not name.endswith(".skops"))
    np.testing.assert_allclose(model.predict(rows[:30]), OLD_OBJECTS[name], rtol=1e-12)
    assert (
        type(pickle.loads(pickle.dumps(RandomForestRegressor(1).fit([[1]], [1])))[0].tree_) is Tree
    )


def logged(folder, flavors):
    folder.mkdir()
    (folder / "MLmodel").write_text(f"flavors:\n  python_function:\n    env: x\n  {flavors}\n")
    return folder


def test_mlflow_folders_open_by_their_manifest(tmp_path):
    boosted = XGBRegressor(n_estimators=2, n_jobs=1).fit(X[NUMBERS], y)
    boosted.save_model(logged(tmp_path / "price", "xgboost: {data: m.ubj}") / "m.ubj")
    for path in tmp_path / "price", tmp_path / "price" / "MLmodel":
        assert ee.load(path).name == "price"
        assert_same(ee.load(path), boosted)
    forest = RandomForestRegressor(2).fit(X[NUMBERS], y)
    folder = logged(tmp_path / "forest", "sklearn: {pickled_model: model.pkl}")
    (folder / "model.pkl").write_bytes(pickle.dumps(forest))
    with pytest.raises(ee.ExplorerError, match="allow_pickle"):
        ee.load(folder)
    assert_same(ee.load(folder, allow_pickle=True), forest)


@pytest.mark.parametrize(
    ("flavors", "cause"),
    [
        ("keras: {}", "only the flavors 'python_function', 'keras'"),
        ("xgboost: {data: ../m.ubj}", "outside its folder"),
        ("xgboost: {data: m.ubj}", "m.ubj' does not exist"),
        ("xgboost: [", "not valid YAML"),
        ("xgboost: 3", "damaged"),
    ],
)
def test_an_mlflow_folder_without_a_tree_model_gets_its_cause(flavors, cause, tmp_path):
    with pytest.raises(ee.ExplorerError, match=cause):
        ee.load(logged(tmp_path / "model", flavors))
