"""Planning a model's jumps, and summing rows' predictions over every segment by them."""

from typing import NamedTuple

import numpy as np

from ...model.ensemble import Model
from ...model.features import Segments
from ...model.trees import LEAF, Ints, Trees
from ...support.numbers import Floats
from ..row_sets._kernels import WORD, Bits, padded_columns
from ._kernels import add_predictions, find_jumping, list_changes, list_margins, plan_jumps

# A block of rows visits every choice and jump, and a single row only the nodes beside its path.
# Past this many in an average tree, rows are better walked one by one.
_MOST_PER_TREE = 2_000
_MOST_NODES = 2**16  # In one tree, since slots count them in 16 bits.
_MOST_MARGINS = 2**25  # Of one block, if every row's changed at every segment.
_LINKED_AT_ONCE = 32_768  # Margins; few enough to stay in the cache.


class Plan(NamedTuple):
    """Each node's parent, or -1, and the arrays that `plan_jumps` fills."""

    parents: Ints
    choices: Ints
    jumps: Ints
    ends: Ints


def plan_of(model: Model) -> Plan | None:
    """The model's jumps, unless it is too deep or too finely cut for them to pay."""
    trees, most = model.trees, _MOST_PER_TREE * model.n_trees
    largest = np.diff(trees.roots).max(initial=0)
    margins = WORD * int(trees.offsets[-1]) * len(model.base)
    if len(trees.feature) >= most or largest > _MOST_NODES or margins > _MOST_MARGINS:
        return None
    choices, jumps = np.empty((most, 3), np.int32), np.empty((most, 4), np.int32)
    parents, ends = _parents(trees), np.zeros((model.n_trees + 1, 4), np.int32)
    if not plan_jumps(trees, parents, np.empty((3, largest), np.int32), choices, jumps, ends):
        return None
    return Plan(parents, choices[: ends[-1, 0]].copy(), jumps[: ends[-1, 1]].copy(), ends)


def _parents(trees: Trees) -> Ints:
    parents = np.full(len(trees.feature), -1, np.int32)
    splits = np.flatnonzero(trees.feature != LEAF)
    parents[splits + 1] = parents[trees.right[splits]] = splits
    return parents


class Adder:
    """Sums predictions by a plan. It holds working memory, so each thread needs its own."""

    def __init__(self, model: Model, plan: Plan) -> None:
        self._model, self._plan = model, plan
        offsets, outputs = model.trees.offsets, len(model.base)
        self._lefts = np.empty((len(plan.parents), 1), np.uint64)
        self._jumping = np.empty(len(plan.jumps), np.uint64)
        self._slots = np.indices((int(plan.ends[:, 2].max()), WORD))[0].astype(np.uint16)
        self._places, self._changes = np.empty(0, np.uint32), np.empty(0)
        self._steps = np.zeros(np.diff(offsets).max() * outputs * WORD)
        self._margins = np.empty((offsets[-1] * WORD, outputs))

    def __call__(self, cells: Segments) -> Floats:
        """The cells' summed predictions with each feature moved, shape (segments, outputs)."""
        sums = np.zeros((self._model.trees.offsets[-1], len(self._model.base)))
        size = _LINKED_AT_ONCE // sums.shape[1] + 1
        for start in range(0, len(cells), WORD):
            moved, margins = self._moved_margins(cells[start : start + WORD])
            for some in np.split(margins, range(size, len(margins), size)):
                some[:] = self._model.apply_link(some)
            add_predictions(moved, margins, np.zeros(WORD), sums)
        return sums

    def _moved_margins(self, cells: Segments) -> tuple[Bits, Floats]:
        trees, (parents, choices, jumps, ends) = self._model.trees, self._plan
        lefts, jumping = self._lefts, self._jumping
        columns, everyone = padded_columns(cells), np.uint64(2 ** len(cells) - 1)
        counts = np.zeros(len(columns), np.int64)
        find_jumping(trees, parents, jumps, ends, columns, everyone, lefts, jumping, counts)
        if counts.sum() > len(self._changes):
            room = counts.sum() * 5 // 4
            self._places, self._changes = np.empty(room, np.uint32), np.empty(room)
        current = np.repeat(self._model.base[:, None], WORD, axis=1)
        listing = counts.cumsum() - counts, self._places, self._changes, current
        list_changes(trees, choices, jumps, ends, lefts, jumping, self._slots, *listing)
        moved = np.zeros(trees.offsets[-1], np.uint64)
        count = list_margins(
            trees.offsets, columns, everyone, *listing, self._steps, moved, self._margins
        )
        return moved, self._margins[:count]
