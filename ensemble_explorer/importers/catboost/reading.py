"""CatBoost with numeric and one-hot features, through its JSON export."""

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from ...model.features import Feature, Value
from ...model.grid import MAX_FEATURES, MAX_NODES, RawTrees
from ...model.labels import label_key
from ...model.outputs import Link, Output
from ...support.errors import DataError, ModelError, listing
from ...support.numbers import Floats
from ..columns import guessed_encoding, named_columns
from ..imported import (
    Imported,
    LeftSegments,
    Peek,
    assemble,
    category_matrix,
    checked_count,
    class_outputs,
    custom_objective,
    damaged,
    distrusting,
    label_outputs,
    own_predict,
    plain_labels,
    unfitted,
    unknown_objective,
    value_outputs,
)
from ..thresholds import cut_at_most_float32
from .nodes import Nodes, nested_nodes, oblivious_nodes

Document = dict[str, Any]

_CLASS_LINKS: dict[str, Link] = {
    "CrossEntropy": "sigmoid",
    "Focal": "sigmoid",
    "Logloss": "sigmoid",
    "MultiClass": "softmax",
    "MultiClassOneVsAll": "sigmoid",
}
_PLAIN_LOSSES = {
    *("RMSE", "MAE", "MAPE", "Quantile", "MultiQuantile", "Expectile", "Huber", "LogCosh", "Lq"),
    *("LogLinQuantile", "MultiRMSE", "MultiRMSEWithMissingValues", "Cox", "SurvivalAft", "RMSPE"),
    *("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "LambdaMart"),
    *("QueryRMSE", "QuerySoftMax", "QueryCrossEntropy", "GroupQuantile"),
    *("StochasticFilter", "StochasticRank"),
}
_TRUTH_HASHES = {"0": 2856682258, "1": 1121341681, "False": 2929637040, "True": 1020970795}
_CONVERT = (
    "import sys, catboost; "
    "catboost.CatBoost().load_model(sys.argv[1]).save_model(sys.argv[2], format='json')"
)


def read_live(source: Any, peek: Peek) -> Imported:
    """Import a fitted model."""
    if not source.is_fitted():
        raise unfitted(source)
    if source.get_text_feature_indices() or source.get_embedding_feature_indices():
        raise _derived_features()
    # The generic class predicts margins, whatever its loss.
    is_raw = not hasattr(source, "score")
    imported = _read(_export(source), peek, is_raw=is_raw)

    def inputs(rows: pd.DataFrame) -> Any:
        texts = {f.name: rows[f.name].map(_text) for f in imported.model.features if f.levels}
        return rows.assign(**texts).set_axis(source.feature_names_, axis=1)

    return replace(imported, predict=own_predict(source), inputs=inputs)


def read_document(document: Document, peek: Peek) -> Imported:
    """Import a model saved as JSON."""
    with distrusting("CatBoost"):
        return _read(document, peek, is_raw=False)


def read_binary(path: Path, peek: Peek) -> Imported:
    """Import a binary file. CatBoost reads it in another process, where damage harms nobody."""
    _require_catboost(f"Reading {path.name!r}")
    with TemporaryDirectory() as folder:
        exported = Path(folder, "model.json")
        command = [sys.executable, "-P", "-c", _CONVERT, str(path.resolve()), str(exported)]
        if subprocess.run(command, capture_output=True).returncode:
            raise damaged("CatBoost cannot read it, or it has text or embedding features")
        return read_document(json.loads(exported.read_bytes()), peek)


def _require_catboost(purpose: str) -> None:
    if find_spec("catboost") is None:
        raise ModelError(f"{purpose} needs CatBoost; install it with: pip install catboost")


def _derived_features() -> ModelError:
    return ModelError(
        "The model splits on text or embedding features, which are not single columns; "
        "train it without them."
    )


def _export(source: Any, pool: Any = None) -> Document:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        source.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _read(document: Document, peek: Peek, *, is_raw: bool) -> Imported:
    info = document["features_info"]
    if info.get("ctrs"):
        raise ModelError(
            "The model turns categories into target statistics, which cannot be shown exactly; "
            "train it with one_hot_max_size set to at least the largest number of categories."
        )
    if info.get("text_features") or info.get("embedding_features"):
        raise _derived_features()
    numeric, categorical = info.get("float_features", []), info.get("categorical_features", [])
    entries = sorted(numeric + categorical, key=lambda entry: entry["flat_feature_index"])
    checked_count(len(entries), "features", MAX_FEATURES)
    if [entry["flat_feature_index"] for entry in entries] != list(range(len(entries))):
        raise damaged("it does not describe every feature")
    names = [str(entry.get("feature_id") or index) for index, entry in enumerate(entries)]
    named = names != [str(index) for index in range(len(names))]

    scale, bias = document.get("scale_and_bias", (1, 0))
    base = np.atleast_1d(np.array(bias, np.float64))
    if "oblivious_trees" in document:
        nodes = oblivious_nodes(document["oblivious_trees"], numeric, categorical)
    else:
        nodes = nested_nodes(document["trees"], numeric, categorical)
    checked_count(len(nodes.left), "nodes", MAX_NODES)
    width = nodes.value.shape[1]
    outputs, factors = (value_outputs(width), 1.0) if is_raw else _outputs(document, width)

    features = [Feature(name) for name in names]
    left_segments: LeftSegments = {}
    for index, (feature, hashes) in _categories(info, names, named, nodes, peek).items():
        features[index] = feature
        splits = np.flatnonzero((nodes.left != -1) & (nodes.feature == index))
        listed = nodes.threshold[splits].astype(np.int64)
        goes_left = ~category_matrix(len(splits), np.arange(len(splits)), listed, hashes)
        left_segments.update(zip(splits.tolist(), goes_left, strict=True))
    missing_left = np.array([entry.get("nan_value_treatment") != "AsTrue" for entry in entries])
    raw = RawTrees(
        sizes=nodes.sizes,
        output=np.zeros(len(nodes.sizes), np.int64),
        left=nodes.left,
        right=nodes.right,
        feature=nodes.feature,
        cut=cut_at_most_float32(nodes.threshold.astype(np.float32)),
        missing_left=missing_left[nodes.feature],
        value=nodes.value * float(scale) * factors,
        cover=nodes.cover,
        left_segments=left_segments,
    )
    base = base if len(base) else np.zeros(1)
    return Imported(assemble(raw, features, outputs, base * factors), named=named)


def _outputs(document: Document, count: int) -> tuple[tuple[Output, ...], Floats | float]:
    """The outputs, and the factors that their links put on the margins."""
    info = document["model_info"]
    loss = info.get("params", {}).get("loss_function", {}).get("type", "UserDefined")
    if loss in _CLASS_LINKS:
        labelling = info.get("class_params", {})
        classes = labelling.get("class_names") or labelling.get("class_to_label")
        return class_outputs(count, _CLASS_LINKS[loss], classes), 1.0
    if loss in ("MultiLogloss", "MultiCrossEntropy"):
        return label_outputs(count), 1.0
    if loss in ("Poisson", "Tweedie"):
        return value_outputs(count, "exp"), 1.0
    if loss == "RMSEWithUncertainty":
        return (Output("mean"), Output("variance", "exp")), np.array([1.0, 2.0])
    if loss in _PLAIN_LOSSES:
        return value_outputs(count), 1.0
    raise custom_objective() if "UserDefined" in loss else unknown_objective(loss)


def _categories(
    info: Document, names: list[str], named: bool, nodes: Nodes, peek: Peek
) -> dict[int, tuple[Feature, list[int]]]:
    """Each categorical feature, with its levels' hashes. Splits name only those hashes."""
    places = [entry["flat_feature_index"] for entry in info.get("categorical_features", [])]
    if not places:
        return {}
    hashes = {
        str(entry["value"]): int(entry["hash"]) for entry in info.get("cat_features_hash", ())
    }
    table = peek()
    if table is not None and not named and table.shape[1] == len(names):
        table = table.set_axis(names, axis=1)
    columns = named_columns(names, table)
    seen = {i: _labels(columns[names[i]]) for i in places if names[i] in columns}
    if unknown := {_text(label) for labels in seen.values() for label in labels} - hashes.keys():
        hashes |= _hashes(unknown)
    found = {}
    for index in places:
        tested = set(nodes.threshold[(nodes.left != -1) & (nodes.feature == index)].tolist())
        levels = seen.get(index) or tuple(
            sorted(text for text, code in hashes.items() if code in tested or len(places) == 1)
        )
        if index in seen and all(label_key(label) in (0, 1) for label in levels):
            levels = _truth_values(levels, tested)
        codes = [hashes.get(_text(level)) or _TRUTH_HASHES[_text(level)] for level in levels]
        is_misread = table is not None and guessed_encoding(table) and not tested <= {*codes}
        if is_misread and not all(str(level).isascii() for level in levels):
            raise DataError(
                f"The model tests a label of {names[index]!r} that is not among "
                f"{listing(levels, 4)}; spell them as in training."
            )
        if tested and tested.isdisjoint(codes):
            raise ModelError(
                f"CatBoost does not save the labels of {names[index]!r}; give the training data "
                "too, spelt as it was in training."
            )
        # With a tested label absent from the data, an unknown label might be that one.
        feature = Feature(
            names[index],
            levels=levels or ("any",),
            accepts_missing=False,
            accepts_unseen=tested.issubset(codes),
        )
        found[index] = feature, codes or [0]
    return found


def _truth_values(labels: tuple[Value, ...], tested: set[float]) -> tuple[Value, ...]:
    """Yes and no as they were in training, since a file does not tell True from "True"."""
    for spell in (lambda label: label, lambda label: bool(label_key(label)), str):
        if any(_TRUTH_HASHES.get(_text(spell(label))) in tested for label in labels):
            return tuple(map(spell, labels))
    return labels


def _labels(column: pd.Series) -> tuple[Value, ...]:
    return plain_labels(column.astype("category").cat.categories)


def _text(label: Value) -> str:
    """A label as CatBoost hashes it."""
    is_whole = isinstance(label, int | float) and label % 1 == 0  # True is "1".
    return str(int(label)) if is_whole else str(label)


def _hashes(texts: Iterable[str]) -> dict[str, int]:
    """CatBoost tells its hashes only in a model's export, so this exports a tiny one."""
    _require_catboost("Matching these categories to the model")
    import catboost

    tiny = catboost.CatBoostRegressor(
        iterations=1, depth=1, thread_count=1, logging_level="Silent", allow_writing_files=False
    ).fit([["a", 0], ["b", 1]], [0, 1], cat_features=[0])
    pool = catboost.Pool([[text, 0] for text in texts], cat_features=[0])
    listed = _export(tiny, pool)["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] for entry in listed}
