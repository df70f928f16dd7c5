"""Candidate rules: changes to the present ones that the errors suggest."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from ..analysis.row_sets._kernels import Bits
from ..model.features import Feature, Segments
from ..model.trees import segment_offsets
from ..support.numbers import Floats
from ._kernels import best_cover, best_splits, tally
from .boxes import Box, Boxes, Condition, mask_edges, possible_mask, rows_below, to_flags, to_mask
from .parts import in_parts
from .thresholds import cut_digits

_MOST_CONDITIONS = 4
_FEATURES_AT_ONCE = 12
_SPLITS_PER_BOX = 2
_ALWAYS: Box = ()
# What reading costs, relative to one condition.
_DIGIT_PRICE = 0.15
_LEVEL_PRICE = 0.05


class Proposer:
    """Proposes and prices boxes, over the sample that it was last told to `look_at`."""

    def __init__(self, features: Sequence[Feature], importance: Floats, own: list[Box]) -> None:
        self._features, self._offsets = features, segment_offsets(features)
        self._possible = [possible_mask(feature) for feature in features]
        self._digits = [cut_digits(feature) for feature in features]
        self._importance = importance / importance.sum()
        self._prices: dict[Condition, float] = {}
        self._rng = np.random.default_rng(0)
        self._own = [reduce(lambda box, c: self._narrowed(box, *c), rule, _ALWAYS) for rule in own]

    def look_at(self, cells: Segments) -> None:
        """Take a sample of shape (rows, features)."""
        self._cells, self._below = cells, rows_below(cells, self._offsets)

    def rows_inside(self, boxes: Sequence[Box]) -> Bits:
        return Boxes.from_masks(boxes, self._offsets).rows_inside(self._below, len(self._cells))

    def prices(self, boxes: Sequence[Box]) -> Floats:
        """How hard each box is to read: about 1 for each condition."""
        prices = self._prices
        for condition in {condition for box in boxes for condition in box} - prices.keys():
            prices[condition] = self._price(*condition)
        return np.array([sum(map(prices.__getitem__, box)) for box in boxes], np.float64)

    def _price(self, index: int, mask: int) -> float:
        feature = self._features[index]
        if feature.levels:
            listed = min(mask.bit_count(), (self._possible[index] & ~mask).bit_count())
            return 1 + _LEVEL_PRICE * listed
        return 1 + _DIGIT_PRICE * sum(self._digits[index][e - 1] for e in self._bounds(index, mask))

    def _bounds(self, index: int, mask: int) -> list[int]:
        return [edge for edge in mask_edges(mask) if 0 < edge < self._features[index].n_values]

    def propose(
        self, rules: Sequence[Box], values: Floats, errors: Floats, n_own: int
    ) -> Iterator[Box]:
        """Some of the model's own rules, and variants of ``rules``, which leave ``errors``."""
        for number in self._rng.permutation(len(self._own))[:n_own]:
            yield self._own[number]
        shorter = [(rule, c, tuple(x for x in rule if x != c)) for rule in rules for c in rule]
        boxes = list(dict.fromkeys([(), *rules, *(parent for *_, parent in shorter)]))
        row_of = {box: row for row, box in enumerate(boxes)}
        columns = self._columns(rules)
        features = [self._features[index] for index in columns]
        offsets = segment_offsets(features)
        totals = np.zeros((len(boxes), offsets[-1], 2))
        segments = np.ascontiguousarray(self._cells[:, columns] + offsets[:-1]).view(np.uint32)
        inside, pairs = self.rows_inside(boxes), totals.view(np.complex128)[..., 0]
        in_parts(lambda part: tally(inside[part], segments, errors, pairs[part]), *inside.shape)
        spans = {index: slice(*offsets[i : i + 2]) for i, index in enumerate(columns)}

        value_of = dict(zip(rules, values.tolist(), strict=True))
        for rule, (index, mask), parent in shorter:
            yield parent
            masks = [*self._nudged(index, mask), self._opposite(index, mask)]
            if index in spans:
                feature = self._features[index]
                covered = to_flags(mask, feature.n_segments)
                total = totals[row_of[parent], spans[index]]
                best_cover(total, value_of[rule], not feature.levels, covered)
                masks.append(to_mask(covered))
            for changed in masks:
                yield self._narrowed(parent, index, changed)

        gains = np.empty((len(boxes), len(columns)))
        sides = np.zeros(totals.shape[:2], np.bool_)
        best_splits(totals, offsets, np.array([not f.levels for f in features]), gains, sides)
        for row, ranking in enumerate(np.argsort(-gains, axis=1).tolist()):
            for column in ranking[: _SPLITS_PER_BOX if row else None]:
                index = columns[column]
                mask = to_mask(sides[row, spans[index]])
                for side in (mask, ~mask):
                    yield self._narrowed(boxes[row], index, side)

    def _columns(self, rules: Sequence[Box]) -> list[int]:
        """The features to scan now. On wide tables they take turns, the useful ones more often."""
        count = len(self._features)
        used = np.bincount([index for rule in rules for index, _ in rule], minlength=count)
        weights = self._importance + used / (used.sum() or 1) + 0.2 / count
        chosen = self._rng.choice(
            count, min(count, _FEATURES_AT_ONCE), replace=False, p=weights / weights.sum()
        )
        return sorted(chosen.tolist())

    def _opposite(self, index: int, mask: int) -> int:
        one_run = self._features[index].levels or len(self._bounds(index, mask)) < 2
        return ~mask if one_run else mask

    def _nudged(self, index: int, mask: int) -> Iterator[int]:
        """A condition with one end moved to a near threshold, or to a rounder one."""
        feature, random = self._features[index], self._rng.random
        if feature.levels:
            yield mask ^ 1 << int(random() * feature.n_segments)
            return
        digits = self._digits[index]
        for edge in self._bounds(index, mask):
            direction = 1 if random() < 0.5 else -1
            ahead = digits[edge:] if direction > 0 else digits[: edge - 1][::-1]
            rounder = np.flatnonzero(ahead < digits[edge - 1])
            if len(rounder) and random() < 0.5:
                moved = edge + direction * (int(rounder[0]) + 1)
            else:
                moved = edge + direction * int((2 + feature.n_values / 8) ** random())
            moved = min(max(moved, 0), feature.n_values)
            changed = mask ^ abs((1 << moved) - (1 << edge))
            if len(mask_edges(changed & (1 << feature.n_values) - 1)) == 2:
                yield changed

    def _narrowed(self, box: Box, index: int, mask: int) -> Box:
        """``box`` with a further condition; as it was if that says nothing or is one too many."""
        conditions = dict(box)
        conditions[index] = mask = mask & conditions.get(index, self._possible[index])
        if mask in (0, self._possible[index]) or len(conditions) > _MOST_CONDITIONS:
            return box
        return tuple(sorted(conditions.items()))
