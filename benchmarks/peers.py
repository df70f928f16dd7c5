"""Exact peers: Veritas, and HiGHS on Mišić's formulation.

Both get the trees on the segment grid, already pruned to the locks. That conversion is not timed,
while our time covers everything from the loaded model to the finished result.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import veritas
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array

from ensemble_explorer import Model
from ensemble_explorer.model.trees import IN_SET, LEAF


class Split(NamedTuple):
    """Segments below ``threshold`` go left. A leaf is a plain float."""

    feature: int
    threshold: int
    left: Node
    right: Node


Node = Split | float


@dataclass(frozen=True)
class Attempt:
    """Where a solver stood after some seconds, as margins to maximise."""

    seconds: float
    best: float
    bound: float
    proved: bool


def plain_trees(model: Model, locked: Mapping[str, Any], sign: int) -> list[Node]:
    """Trees whose sum is the margin times ``sign``, without branches that no input reaches."""
    trees = model.trees
    if (trees.kind[trees.feature != LEAF] == IN_SET).any():
        raise ValueError("The peers take numeric splits only.")
    features, splits, rights = trees.feature.tolist(), trees.split.tolist(), trees.right.tolist()

    def convert(node: int, box: dict[int, tuple[int, int]]) -> Node:
        feature, threshold = features[node], splits[node]
        if feature == LEAF:
            return sign * float(trees.value[node, 0])
        first, stop = box[feature]
        if threshold >= stop:
            return convert(node + 1, box)
        if threshold <= first:
            return convert(rights[node], box)
        left = convert(node + 1, box | {feature: (first, threshold)})
        right = convert(rights[node], box | {feature: (threshold, stop)})
        return Split(feature, threshold, left, right)

    whole = {index: (0, feature.n_values) for index, feature in enumerate(model.features)}
    for name, value in locked.items():
        segment = model.feature(name).segment(value)
        whole[model.feature_index(name)] = segment, segment + 1
    return [sign * float(model.base[0]), *(convert(root, whole) for root in trees.roots[:-1])]


def _constant(trees: list[Node]) -> float:
    return sum(tree for tree in trees if not isinstance(tree, Split))


class Veritas:
    """Veritas at its best setting for proofs, ``focal_eps = 1.0``."""

    name = "Veritas"

    def __init__(self, trees: list[Node]) -> None:
        self._ensemble = veritas.AddTree(1, veritas.AddTreeType.REGR)
        self._ensemble.set_base_score(0, _constant(trees))
        for node in trees:
            if isinstance(node, Split):
                tree = self._ensemble.add_tree()
                self._copy(node, tree, tree.root())

    def _copy(self, node: Node, tree: Any, place: int) -> None:
        if isinstance(node, Split):
            tree.split(place, node.feature, node.threshold - 0.5)
            self._copy(node.left, tree, tree.left(place))
            self._copy(node.right, tree, tree.right(place))
        else:
            tree.set_leaf_value(place, 0, node)

    def attempts(self, marks: Sequence[float]) -> Iterator[Attempt]:
        """Its state after each number of seconds."""
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        config.focal_eps = 1.0
        config.max_memory = 8 * 2**30
        started = time.perf_counter()
        search, reason = config.get_search(self._ensemble), veritas.StopReason.NONE
        for mark in marks:
            while reason == veritas.StopReason.NONE and time.perf_counter() - started < mark:
                reason = search.steps(20)
            seconds = time.perf_counter() - started
            best = search.get_solution(0).output if search.num_solutions() else -math.inf
            proved = reason in (veritas.StopReason.OPTIMAL, veritas.StopReason.NO_MORE_OPEN)
            yield Attempt(seconds, best, best if proved else search.current_bounds().best, proved)


class Highs:
    """A weight per leaf and a binary per threshold, which is 1 where the input goes left."""

    name = "HiGHS"

    def __init__(self, trees: list[Node]) -> None:
        self._constant = _constant(trees)
        self._gains: list[float] = []
        self._binaries: dict[tuple[int, int], int] = defaultdict(lambda: self._variable(0.0))
        self._rows: list[tuple[Mapping[int, float], float, float]] = []
        for tree in trees:
            if isinstance(tree, Split):
                self._rows.append((self._leaves(tree), 1, 1))
        ordered = sorted(self._binaries.items())
        for ((feature, _), lower), ((other, _), upper) in pairwise(ordered):
            if feature == other:
                self._rows.append(({lower: 1, upper: -1}, -math.inf, 0))

    def _variable(self, gain: float) -> int:
        self._gains.append(gain)
        return len(self._gains) - 1

    def _leaves(self, node: Node) -> dict[int, int]:
        if not isinstance(node, Split):
            return {self._variable(node): 1}
        goes_left = self._binaries[node.feature, node.threshold]
        left, right = self._leaves(node.left), self._leaves(node.right)
        self._rows.append((left | {goes_left: -1}, -math.inf, 0))
        self._rows.append((right | {goes_left: 1}, -math.inf, 1))
        return left | right

    def minimise_cost(self, costs: Sequence[np.ndarray], least: float) -> None:
        """Ask instead for the lowest sum of rising costs per segment that reaches a margin."""
        self._rows.append((dict(enumerate(self._gains)), least - self._constant, math.inf))
        self._gains = [0.0] * len(self._gains)
        paid = [own[0] for own in costs]
        for (feature, threshold), goes_left in sorted(self._binaries.items()):
            self._gains[goes_left] = costs[feature][threshold] - paid[feature]
            paid[feature] = costs[feature][threshold]
        self._constant = -sum(paid)

    def attempts(self, marks: Sequence[float]) -> Iterator[Attempt]:
        """Its state after each number of seconds; SciPy cannot resume, so each starts anew."""
        terms, lows, highs = zip(*self._rows, strict=True)
        matrix = csr_array(
            (
                [weight for row in terms for weight in row.values()],
                [column for row in terms for column in row],
                np.cumsum([0, *map(len, terms)]),
            )
        )
        integrality = np.zeros(len(self._gains))
        integrality[list(self._binaries.values())] = 1
        for mark in marks:
            started = time.perf_counter()
            result = milp(
                -np.array(self._gains),
                constraints=LinearConstraint(matrix, lows, highs),
                integrality=integrality,
                bounds=(0, 1),
                options={"time_limit": mark, "mip_rel_gap": 1e-6},
            )
            yield Attempt(
                time.perf_counter() - started,
                -math.inf if result.fun is None else self._constant - result.fun,
                math.inf
                if result.mip_dual_bound is None
                else self._constant - result.mip_dual_bound,
                result.status == 0,
            )
