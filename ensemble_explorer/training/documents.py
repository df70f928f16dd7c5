"""Working on XGBoost's JSON documents: moving splits, bounding the sum, and joining models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

type Document = dict[str, Any]


def _forest(document: Document) -> Document:
    return document["learner"]["gradient_booster"]["model"]


def _base_scores(document: Document) -> list[float]:
    return [*map(float, document["learner"]["learner_model_param"]["base_score"][1:-1].split(","))]


def scale_base(document: Document, factor: float) -> None:
    """Multiply every prediction of a model whose trees add up to a logarithm."""
    scaled = factor * _base_scores(document)[0]
    document["learner"]["learner_model_param"]["base_score"] = f"[{scaled:.8E}]"


def centre_splits(document: Document, rows: pd.DataFrame) -> None:
    """Move each split to the middle of the gap between the values that it separates.

    XGBoost splits at the upper value, so that a hair below it would pass for the lower one.
    No row changes its side.
    """
    trees = _forest(document)["trees"]
    feature, cut, left = (
        np.concatenate([tree[key] for tree in trees])
        for key in ("split_indices", "split_conditions", "left_children")
    )
    cut = cut.astype(np.float32)
    for index, (_, column) in enumerate(rows.items()):
        nodes = np.flatnonzero((feature == index) & (left != -1))
        if len(nodes) and column.dtype != "category":
            values = np.unique(column.dropna().to_numpy(np.float32))
            above = values.searchsorted(cut[nodes])
            inside = (above > 0) & (above < len(values))  # The others only split off missing.
            low, high = values[above[inside] - 1], values[above[inside]]
            middle = low / 2 + high / 2
            cut[nodes[inside]] = np.where(middle > low, middle, high)
    ends = np.cumsum([len(tree["left_children"]) for tree in trees])
    for tree, own in zip(trees, np.split(cut, ends[:-1]), strict=True):
        tree["split_conditions"] = own.tolist()


def lowest_sum(document: Document) -> float:
    """A bound below every prediction of a model without a link."""
    return _base_scores(document)[0] + sum(
        np.array(tree["split_conditions"])[np.equal(tree["left_children"], -1)].min()
        for tree in _forest(document)["trees"]
    )


def joined(documents: Sequence[Document]) -> Document:
    """One model with the outputs of all, which must have the same inputs.

    A file has one objective. Where theirs differ, XGBoost gives each output's margin.
    """
    if len(documents) == 1:
        return documents[0]
    learner = documents[0]["learner"]
    objectives = [document["learner"]["objective"]["name"] for document in documents]
    is_shared = len({*objectives}) == 1 and objectives[0] != "multi:softprob"
    trees, outputs, bases = [], [], list[float]()
    for document, objective in zip(documents, objectives, strict=True):
        trees += _forest(document)["trees"]
        outputs += [len(bases) + output for output in _forest(document)["tree_info"]]
        scores = np.array(_base_scores(document))
        if not is_shared and objective in ("count:poisson", "binary:logistic"):
            scores = np.log(scores if objective == "count:poisson" else scores / (1 - scores))
        bases += scores.tolist()
    forest = _forest(documents[0]) | {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": [0, len(trees)],
        "tree_info": outputs,
        "trees": [tree | {"id": index} for index, tree in enumerate(trees)],
    }
    sizes = {
        "base_score": str(bases).replace(" ", ""),
        "num_class": "0",
        "num_target": str(len(bases)),
    }
    plain = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}
    return documents[0] | {
        "learner": learner
        | {
            "gradient_booster": {"name": "gbtree", "model": forest},
            "learner_model_param": learner["learner_model_param"] | sizes,
            "objective": learner["objective"] if is_shared else plain,
        }
    }
