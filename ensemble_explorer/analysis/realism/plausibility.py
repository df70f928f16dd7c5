"""Learning, as a tree ensemble, how plausible a combination of inputs is."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...model.ensemble import Model
from ...model.features import Feature, Segments
from ...model.grid import RawTrees, build_trees
from ...model.outputs import Output
from ...model.trees import LEAF
from ...support.numbers import roundest_between
from ..density import segment_counts
from .boosting import Fork, learn

_FEWEST_ROWS, _MOST_ROWS = 60, 2_400
_MOST_FEATURES, _MOST_QUESTIONS, _QUESTIONS_PER_FEATURE = 100, 600, 15
# The share of unseen real rows that are turned away. It is well under the 5% that is promised,
# because a sample measures it only roughly.
_REJECTED = 0.02
# How far beyond the data's range a value may lie, as a share of that range.
_SLACK = 0.1
_GENERATIONS, _BREEDING_WALKS = 12, 1_500_000


@dataclass(frozen=True)
class _Question:
    """Is a number under ``cut``, or is a category's segment one of ``members``?"""

    feature: int
    cut: float = math.inf
    missing: bool = False
    members: NDArray[np.bool_] | None = field(default=None, compare=False)


def busiest_features(model: Model, count: int) -> list[int]:
    """The positions of the ``count`` features that the model tests most often, in its order."""
    tests = np.bincount(model.trees.feature - LEAF, minlength=len(model.features) + 1)[1:]
    return sorted(np.argsort(-tests, kind="stable")[:count].tolist())


def learn_classifier(model: Model) -> tuple[Model, float]:
    """A model whose margin is high for rows like the data's, and the least margin that passes."""
    questions, trees, cut = _combinations(model)
    # One tree per feature vetoes values that the data never comes near, whatever the rest say.
    veto = cut - sum(map(_highest, trees)) - 1
    for index in range(len(model.features)):
        tree: Fork | float = 0.0
        for question, refused in _extremes(model, index):
            questions.append(question)
            tree = Fork(len(questions) - 1, *((veto, tree) if refused else (tree, veto)))
        trees.append(tree)
    bare = [replace(feature, cuts=np.empty(0)) for feature in model.features]
    built, features = build_trees(_raw_trees(trees, questions), bare, 1)
    return Model(features, (Output("realism"),), built, np.zeros(1), name="Realism"), cut


def _combinations(model: Model) -> tuple[list[_Question], list[Fork | float], float]:
    """Trees for how columns go together, with a cut set on rows that they did not see."""
    data = model.require_data("Judging realism")
    rows = np.random.default_rng(0).choice(len(data), min(len(data), _MOST_ROWS), replace=False)
    chosen = busiest_features(model, _MOST_FEATURES)
    each = min(_QUESTIONS_PER_FEATURE, _MOST_QUESTIONS // len(chosen))
    asked = [
        pair
        for index in chosen
        for pair in _ask(index, model.features[index], data[model.names[index]].iloc[rows], each)
    ]
    questions = [question for question, _ in asked]
    columns = np.array([question.feature for question in questions], np.intp)
    if len(rows) < _FEWEST_ROWS or len(set(columns)) < 2:
        return [], [], -1.0
    real = np.array([answers for _, answers in asked])
    donors = _tempting_mixtures(model, model.data_cells[rows])
    trees, margins = learn(real, np.take_along_axis(real, donors.T[columns], axis=1), columns)
    lowest_passed = np.sort(margins)[int(_REJECTED * len(margins)) - 1]
    # The cut stays clear of a margin that rows have, so that rounding cannot decide.
    return questions, [*trees], float(lowest_passed) - 1e-6


def _tempting_mixtures(model: Model, cells: Segments) -> NDArray[np.int64]:
    """Mixtures of rows, bred for extreme predictions: where a search will test the classifier.

    Each is given as the row from which it takes each feature, shape (mixtures, features).
    """
    rng, width = np.random.default_rng(0), cells.shape[1]
    goals = list(itertools.product(range(len(model.outputs))[:3], (1, -1)))
    work = len(goals) * _GENERATIONS * (model.n_trees + width)
    brood = min(max(_BREEDING_WALKS // work, 60), 600)
    bred = []
    for output, sign in goals:
        parents = np.arange(len(cells))[:, None]
        for _ in range(_GENERATIONS):
            children = np.take_along_axis(
                parents, rng.integers(len(parents), size=(brood, width)), 0
            )
            mutated = rng.random(children.shape) < 0.1
            children[mutated] = rng.integers(len(cells), size=mutated.sum())
            margins = model.margins(np.take_along_axis(cells, children, 0))[:, output]
            parents = children[np.argsort(sign * margins, kind="stable")[: brood // 6]]
            bred.append(parents)
    return np.concatenate(bred)


def _ask(
    index: int, feature: Feature, column: pd.Series, count: int
) -> Iterator[tuple[_Question, NDArray[np.bool_]]]:
    """About ``count`` questions on one column, each with the rows' answers."""
    if feature.levels:
        segments = feature.segments(column)
        sizes = np.bincount(segments)
        commonest = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
        for segment in commonest[: len(commonest) - (len(commonest) <= 2)]:
            members = np.arange(feature.n_segments) == segment
            yield _Question(index, members=members), segments == segment
        return
    numbers = feature.numbers(column)
    present = numbers[np.isfinite(numbers)]
    distinct = np.unique(present)
    if 0 < len(present) < len(numbers):
        yield _Question(index), ~np.isnan(numbers)
    above = np.arange(1, len(distinct))
    if len(above) > count:
        # Shares from 1% to 99%, closer together in the tails.
        shares = 0.5 - 0.49 * np.cos(np.linspace(0, np.pi, count))
        marks = np.quantile(present, shares, method="lower")
        above = np.unique(distinct.searchsorted(marks, "right").clip(max=len(distinct) - 1))
    lower, upper = distinct[above - 1], distinct[above]
    # The model's own cut serves where it has one: two cuts side by side would leave a sliver.
    own = feature.edges[feature.edges.searchsorted(lower, "right")]
    for cut in np.where(own <= upper, own, roundest_between(np.nextafter(lower, np.inf), upper)):
        yield _Question(index, cut), numbers < cut


def _extremes(model: Model, index: int) -> list[tuple[_Question, bool]]:
    """Questions that find values unlike any in a column, each with the answer that does."""
    feature = model.features[index]
    start = model.trees.offsets[index]
    counts = segment_counts(model)[start : start + feature.n_segments]
    absent = counts == 0
    if feature.levels:
        # Levels seen once tell how often the next real row will bring a new one (Good-Turing).
        if np.count_nonzero(counts == 1) + 1 > _REJECTED * counts.sum():
            absent[: feature.n_values] = False
        return [(_Question(index, members=absent), True)]
    numbers = feature.numbers(model.require_data("Judging realism")[feature.name])
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return [(_Question(index), True)]
    low, high = float(numbers.min()), float(numbers.max())
    slack = (high - low) * max(_SLACK, 3 / len(numbers))
    upper = _Question(index, math.nextafter(high + slack, math.inf), missing=not absent[-1])
    return [(_Question(index, low - slack), True), (upper, False)]


def _highest(tree: Fork | float) -> float:
    return max(_highest(tree.yes), _highest(tree.no)) if isinstance(tree, Fork) else tree


def _raw_trees(trees: Sequence[Fork | float], questions: Sequence[_Question]) -> RawTrees:
    nodes: list[tuple[int, int, _Question, float]] = []
    sizes = []
    for tree in trees:
        waiting = [tree]
        for node in waiting:  # Breadth first: the list grows while it is read.
            if isinstance(node, Fork):
                nodes.append((len(waiting), len(waiting) + 1, questions[node.question], 0.0))
                waiting += [node.yes, node.no]
            else:
                nodes.append((LEAF, LEAF, _Question(0), node))
        sizes.append(len(waiting))
    left, right, asked, values = zip(*nodes, strict=True)
    return RawTrees(
        sizes=np.array(sizes),
        output=np.zeros(len(sizes), np.int32),
        left=np.array(left),
        right=np.array(right),
        feature=np.array([question.feature for question in asked]),
        cut=np.array([question.cut for question in asked]),
        missing_left=np.array([question.missing for question in asked]),
        value=np.array(values)[:, None],
        cover=np.ones(len(nodes)),
        left_segments={n: q.members for n, q in enumerate(asked) if q.members is not None},
    )
