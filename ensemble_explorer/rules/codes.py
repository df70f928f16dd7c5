"""Conditions as single numbers, so that NumPy can narrow millions of them at once."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.trees import IN_SET, MISSING_LEFT, Ints
from .boxes import Boxes, Condition, mask_edges, possible_mask, to_mask

Codes = NDArray[np.int64]

NONE = 0


def _interval(first: Codes, stop: Codes, missing: Codes) -> Codes:
    return first << 32 | stop << 1 | missing


def _parts(codes: Codes) -> tuple[Codes, Codes, Codes]:
    return codes >> 32, codes >> 1 & 0x7FFFFFFF, codes & 1


class Codebook:
    """Gives every condition on a model's grid one code, the same for equal conditions.

    A positive code packs an interval of a numeric feature's segments, numbered through all
    features, and whether "missing" belongs to it. Any other set of segments gets a negative
    code. `NONE` is no condition: an empty slot, or the outcome of a contradiction.
    """

    def __init__(self, model: Model) -> None:
        self._features, self._trees = model.features, model.trees
        self._offsets = model.trees.offsets.astype(np.int64)
        self._accepts_missing = np.array([f.accepts_missing for f in model.features], np.int64)
        self._sets: list[Condition] = []
        self._set_codes: dict[Condition, int] = {}

    def features(self, codes: Codes) -> Codes:
        """The feature that each condition tests."""
        tested = self._offsets.searchsorted(codes >> 32, "right") - 1
        sets = codes < 0
        tested[sets] = _each(lambda code: self._sets[~code][0], codes[sets])
        return tested

    def left_sides(self, nodes: Ints) -> Codes:
        """What each split asks of the values that go left."""
        trees = self._trees
        feature, kind, split = trees.feature[nodes], trees.kind[nodes], trees.split[nodes]
        first = self._offsets[feature]
        missing = (kind == MISSING_LEFT) & self._accepts_missing[feature]
        codes = self._tidy(feature.astype(np.int64), first, first + split, missing)
        sets = kind == IN_SET
        tests = feature[sets].astype(np.int64) << 32 | split[sets]
        example = dict(zip(tests.tolist(), nodes[sets].tolist(), strict=True))
        codes[sets] = _each(
            lambda test: self._encode(test >> 32, to_mask(trees.left_segments(example[test]))),
            tests,
        )
        return codes

    def opposites(self, feature: Codes, codes: Codes) -> Codes:
        """The complement of each condition; that of `NONE` is the whole feature."""
        start, end = self._offsets[feature], self._offsets[feature + 1] - 1
        first, stop, missing = _parts(codes)
        first, stop = np.maximum(first, start), np.maximum(stop, start)
        opposite = self._tidy(
            feature,
            np.where(first == start, stop, start),
            np.where(first == start, end, first),
            ~missing & self._accepts_missing[feature],
        )
        sets = (codes < 0) | ((first > start) & (stop < end))
        opposite[sets] = _each(self._opposite_set, codes[sets])
        nothing = codes == NONE
        opposite[nothing] = _each(lambda index: self._encode(index, -1), feature[nothing])
        return opposite

    def opposite_places(self, codes: Codes) -> Ints:
        """Where each code's complement is among distinct codes that start with `NONE`, or 0."""
        feature, (first, stop, _) = self.features(codes), _parts(codes)
        inner = (first > self._offsets[feature]) & (stop < self._offsets[feature + 1] - 1)
        # An inner interval's complement is a set: slow to build, and found from the other side.
        asked = np.flatnonzero((codes < 0) | ((codes > 0) & ~inner))
        found = pd.Index(codes).get_indexer(self.opposites(feature[asked], codes[asked]))
        asked, found = asked[found > 0], found[found > 0]
        places = np.zeros(len(codes), np.int32)
        places[asked], places[found] = found, asked
        return places

    def _opposite_set(self, code: int) -> int:
        feature, mask = self._decode(code)
        return self._encode(feature, ~mask)

    def narrowed(self, feature: Codes, earlier: Codes, later: Codes) -> Codes:
        """Where both conditions hold. `NONE` among the ``earlier`` ones sets no limit."""
        (first, stop, missing), (first2, stop2, missing2) = _parts(earlier), _parts(later)
        both = self._tidy(
            feature, np.maximum(first, first2), np.minimum(stop, stop2), missing & missing2
        )
        limited = (earlier != NONE) & (later != NONE)
        sets = limited & ((earlier < 0) | (later < 0))
        (rows, firsts), (columns, seconds) = pd.factorize(earlier[sets]), pd.factorize(later[sets])
        left = [self._decode(code) for code in firsts.tolist()]
        right = [self._decode(code)[1] for code in seconds.tolist()]

        def intersect(pair: int) -> int:
            index, mask = left[pair >> 32]
            return self._encode(index, mask & right[pair & 0xFFFFFFFF])

        both[sets] = _each(intersect, rows.astype(np.int64) << 32 | columns)
        return np.where(limited, both, later)

    def _tidy(self, feature: Codes, first: Codes, stop: Codes, missing: Codes) -> Codes:
        start = self._offsets[feature]
        only_missing = np.where(missing, _interval(start, start, missing), NONE)
        return np.where(first < stop, _interval(first, stop, missing), only_missing)

    def _encode(self, index: int, mask: int) -> int:
        feature = self._features[index]
        mask &= possible_mask(feature)
        if not mask:
            return NONE
        if not feature.levels:
            edges = mask_edges(mask & ~(1 << feature.missing_segment)) or (0, 0)
            if len(edges) == 2:
                first, stop = self._offsets[index] + edges
                return int(_interval(first, stop, np.array(mask >> feature.missing_segment)))
        if (index, mask) not in self._set_codes:
            self._set_codes[index, mask] = ~len(self._sets)
            self._sets.append((index, mask))
        return self._set_codes[index, mask]

    def _decode(self, code: int) -> Condition:
        if code < 0:
            return self._sets[~code]
        first, stop, missing = map(int, _parts(np.array(code)))
        index = int(self._offsets.searchsorted(first, "right")) - 1
        run = (1 << stop - first) - 1 << first - int(self._offsets[index])
        return index, run | missing << self._features[index].missing_segment

    def boxes(self, members: Ints, codes: Codes) -> Boxes:
        """Boxes whose ``members`` index ``codes``, of which the first is `NONE`."""
        feature = self.features(codes)
        first, stop, missing = _parts(codes)
        end = self._offsets[feature + 1]
        used = np.stack([first < stop, missing > 0], axis=1).repeat(2, axis=1)
        used &= (codes > 0)[:, None]
        counts = used.sum(axis=1)
        sets = Boxes.from_masks(
            [(self._sets[~code],) for code in codes[codes < 0].tolist()], self._trees.offsets
        )
        counts[codes < 0] = np.diff(sets.starts)[1:]
        edges, in_set = np.empty(counts.sum(), np.int32), (codes < 0).repeat(counts)
        edges[in_set] = sets.edges
        edges[~in_set] = np.stack([first, stop, end - 1, end], axis=1)[used]
        feature[0] = -1
        starts = np.append(0, counts).cumsum(dtype=np.int32)
        return Boxes(members, feature.astype(np.int32), starts, edges, self._trees.offsets)


def _each(function: Callable[[int], int], keys: Codes) -> Codes:
    """Apply a Python function once to each distinct key."""
    positions, distinct = pd.factorize(keys)
    return np.array([*map(function, distinct.tolist())], np.int64)[positions]
