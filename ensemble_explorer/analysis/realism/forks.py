"""Trees written as nested questions, and the models that they make."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.ensemble import Model
from ...model.features import Feature
from ...model.grid import RawTrees, build_trees
from ...model.outputs import Output
from ...model.trees import LEAF


class Question(NamedTuple):
    """Is a number under ``cut``, or is a category's segment one of ``members``?

    ``missing`` is the answer for a missing number, so the defaults ask whether there is one.
    """

    feature: str
    cut: float = math.inf
    missing: bool = False
    members: frozenset[int] | None = None


class Fork(NamedTuple):
    """A node that asks one question. A leaf is a plain float."""

    question: Question
    yes: Fork | float
    no: Fork | float


type Tree = Fork | float


def highest(tree: Tree) -> float:
    """The value of a tree's best leaf."""
    return max(highest(tree.yes), highest(tree.no)) if isinstance(tree, Fork) else tree


def tree_model(features: Sequence[Feature], trees: Sequence[Tree], name: str) -> Model:
    """The sum of some trees, on a grid of their own. It scores any value of the features."""
    bare = [
        replace(feature, cuts=np.empty(0), accepts_missing=True, accepts_unseen=True)
        for feature in features
    ]
    built, cut = build_trees(_raw_trees(trees or [0.0], bare), bare, 1)
    return Model(cut, (Output(name),), built, np.zeros(1), name=name)


def _raw_trees(trees: Sequence[Tree], features: Sequence[Feature]) -> RawTrees:
    nodes: list[tuple[int, int, Question, float]] = []
    sizes, unasked = [], Question(features[0].name)
    for tree in trees:
        waiting = [tree]
        for node in waiting:  # Breadth first: the list grows while it is read.
            if isinstance(node, Fork):
                nodes.append((len(waiting), len(waiting) + 1, node.question, 0.0))
                waiting += [node.yes, node.no]
            else:
                nodes.append((LEAF, LEAF, unasked, node))
        sizes.append(len(waiting))
    left, right, asked, values = zip(*nodes, strict=True)
    positions = {feature.name: index for index, feature in enumerate(features)}
    sets = {}
    for question in set(asked):
        if question.members is not None:
            sets[question] = np.zeros(features[positions[question.feature]].n_segments, np.bool_)
            sets[question][list(question.members)] = True
    return RawTrees(
        sizes=np.array(sizes),
        output=np.zeros(len(sizes), np.int32),
        left=np.array(left),
        right=np.array(right),
        feature=np.array([positions[question.feature] for question in asked]),
        cut=np.array([question.cut for question in asked]),
        missing_left=np.array([question.missing for question in asked]),
        value=np.array(values)[:, None],
        cover=np.ones(len(nodes)),
        left_segments={node: sets[q] for node, q in enumerate(asked) if q.members is not None},
    )
