"""Putting trees on a segment grid: from raw thresholds, or from another grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..support.errors import ModelError
from ..support.numbers import Floats
from . import _kernels
from .features import Feature, Segments
from .trees import IN_SET, LEAF, MISSING_LEFT, Ints, Trees, segment_offsets

MAX_NODES = 100_000_000
MAX_DEPTH = 2_000
MAX_FEATURES = 100_000

_FAULTS = {
    _kernels.BAD_CHILD: "points to a node that does not exist; save the model again",
    _kernels.REVISITED: "reaches one node twice, so it is no tree; save the model again",
    _kernels.TOO_DEEP: f"is deeper than the limit of {MAX_DEPTH:,}; train with a depth limit",
}


@dataclass(frozen=True)
class RawTrees:
    """Trees as an importer reads them, in any node order and not yet trusted.

    Attributes
    ----------
    sizes : (trees,)
        Nodes per tree. Node arrays are the trees' concatenated, each with its root first.
    output : (trees,)
        The first output that each tree adds to.
    left, right : (nodes,)
        Children, counted from the tree's root; ``left`` is -1 at a leaf.
    feature : (nodes,)
    cut : (nodes,)
        A numeric split sends ``x < cut`` to the left, in float64. It may be infinite.
    missing_left : (nodes,)
        For numeric splits.
    value : (nodes, width)
    cover : (nodes,)
    left_segments : mapping of node to boolean array
        For each categorical split, which of its feature's ``n_segments`` go left.
    """

    sizes: NDArray[np.integer]
    output: NDArray[np.integer]
    left: NDArray[np.integer]
    right: NDArray[np.integer]
    feature: NDArray[np.integer]
    cut: Floats
    missing_left: NDArray[np.bool_]
    value: Floats
    cover: NDArray[np.floating]
    left_segments: Mapping[int, NDArray[np.bool_]] = field(default_factory=dict)


class _SetStore:
    """Packs bit sets end to end, storing equal ones once."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._size = 0

    def add(self, members: NDArray[np.bool_]) -> int:
        packed = np.packbits(members, bitorder="little").tobytes()
        if packed not in self._starts:
            self._starts[packed] = self._size
            self._size += len(packed)
        return self._starts[packed]

    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(b"".join(self._starts), np.uint8)


def build_trees(
    raw: RawTrees, features: Sequence[Feature], n_outputs: int
) -> tuple[Trees, tuple[Feature, ...]]:
    """Check raw trees and turn their thresholds into segments.

    Returns the trees, and ``features`` with their cuts. This is the only way by which
    indices from outside reach compiled code.
    """
    _check_shapes(raw, len(features), n_outputs)
    order, right, roots = _walk(raw.sizes, raw.left, raw.right)
    is_leaf = right == LEAF
    tested = np.where(is_leaf, 0, raw.feature[order])
    if not ((tested >= 0) & (tested < len(features))).all():
        raise _damaged("a split tests a feature that the model does not have")
    tested = tested.astype(np.int32)
    tested[is_leaf] = LEAF
    value = np.ascontiguousarray(raw.value[order], dtype=np.float64)
    value[~is_leaf] = 0
    if not np.isfinite(value).all():
        raise _damaged("a leaf's value is not a finite number")

    kind = raw.missing_left[order].astype(np.bool_).astype(np.int8)
    split = np.zeros(len(order), np.int32)
    sets, cut_features = _SetStore(), list(features)
    for index, nodes in _splits_by_feature(tested):
        feature = features[index]
        if feature.levels:
            kind[nodes] = IN_SET
            split[nodes] = [sets.add(_category_set(raw, n, feature)) for n in order[nodes].tolist()]
            continue
        cuts, rank = np.unique(raw.cut[order[nodes]].astype(np.float64), return_inverse=True)
        if np.isnan(cuts[-1]):
            raise _damaged(f"a split on {feature.name!r} has no threshold")
        split[nodes] = rank + (cuts[0] != -np.inf)
        cut_features[index] = replace(feature, cuts=cuts[np.isfinite(cuts)])

    cover = np.nan_to_num(raw.cover[order].astype(np.float32)).clip(0)
    output = raw.output.astype(np.int32)
    width = np.full(len(output), value.shape[1], np.int32)
    offsets = segment_offsets(cut_features)
    trees = Trees(
        roots, output, width, tested, kind, split, right, value, cover, sets.array(), offsets
    )
    return trees.frozen(), tuple(cut_features)


def _damaged(fault: str) -> ModelError:
    return ModelError(f"The model is damaged: {fault}; save it again from its library.")


def _check_shapes(raw: RawTrees, n_features: int, n_outputs: int) -> None:
    n_nodes = len(raw.left)
    for count, most, what in (n_nodes, MAX_NODES, "nodes"), (n_features, MAX_FEATURES, "features"):
        if count > most:
            raise ModelError(f"The model has {count:,} {what}; train one with at most {most:,}.")
    if not n_features:
        raise _damaged("it has no features")
    per_node = raw.left, raw.right, raw.feature, raw.cut, raw.missing_left, raw.cover
    if (
        any(array.shape != (n_nodes,) for array in per_node)
        or raw.value.ndim != 2
        or len(raw.value) != n_nodes
        or raw.output.shape != raw.sizes.shape
        or ((raw.sizes < 1) | (raw.sizes > n_nodes)).any()
        or raw.sizes.sum() != n_nodes
    ):
        raise _damaged("its trees' arrays differ in length")
    if ((raw.output < 0) | (raw.output > n_outputs - raw.value.shape[1])).any():
        raise _damaged("a tree feeds an output that the model does not have")


def _walk(
    sizes: NDArray[np.integer], left: NDArray[np.integer], right: NDArray[np.integer]
) -> tuple[Ints, Ints, Ints]:
    """The reachable nodes in preorder, with their right children and the roots in that order."""
    order, new_right = np.empty((2, len(left)), np.int32)
    roots = np.empty(len(sizes) + 1, np.int32)
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    children = left.astype(np.int64), right.astype(np.int64)
    count, tree = _kernels.preorder(starts, *children, MAX_DEPTH, order, new_right, roots)
    if count < 0:
        raise ModelError(f"Tree {tree} of the model {_FAULTS[count]}.")
    return order[:count], new_right[:count].copy(), roots


def _category_set(raw: RawTrees, node: int, feature: Feature) -> NDArray[np.bool_]:
    members = raw.left_segments.get(node)
    if members is None or members.shape != (feature.n_segments,):
        raise _damaged(f"a split on {feature.name!r} does not list its categories")
    return members


def _splits_by_feature(tested: Ints) -> Iterator[tuple[int, NDArray[np.intp]]]:
    splits = np.flatnonzero(tested != LEAF)
    counts = np.bincount(tested[splits])
    # NumPy radix-sorts small integers.
    keys = tested[splits].astype(np.min_scalar_type(len(counts)))
    groups = np.split(splits[np.argsort(keys, kind="stable")], np.cumsum(counts)[:-1])
    return ((index, nodes) for index, nodes in enumerate(groups) if len(nodes))


def regrid(
    trees: Trees, features: Sequence[Feature], sources: Sequence[tuple[int, Segments]]
) -> Trees:
    """Express trees over other features, of which the present ones are functions.

    ``sources[f] = (g, lookup)`` says that present feature ``f`` is in segment ``lookup[s]``
    whenever ``features[g]`` is in segment ``s``. Several may share one ``g``, as one-hot
    columns do. Features that no split tests may have any entry.
    """
    tested, kind, split = trees.feature.copy(), trees.kind.copy(), trees.split.copy()
    mirrored = np.zeros(len(tested), np.bool_)
    sets = _SetStore()
    for old, nodes in _splits_by_feature(trees.feature):
        new, lookup = sources[old]
        old_missing = trees.offsets[old + 1] - trees.offsets[old] - 1
        assert lookup.shape == (features[new].n_segments,)
        tested[nodes] = new
        intervals = lookup[:-1]
        rising, falling = (np.diff(intervals) >= 0).all(), (np.diff(intervals) <= 0).all()
        if not features[new].levels and (rising or falling) and intervals.max() < old_missing:
            plain, nodes = nodes[kind[nodes] != IN_SET], nodes[kind[nodes] == IN_SET]
            below = split[plain]
            missing_left = (
                kind[plain] == MISSING_LEFT if lookup[-1] == old_missing else lookup[-1] < below
            )
            if rising:
                split[plain], kind[plain] = intervals.searchsorted(below), missing_left
            else:
                split[plain] = (-intervals).searchsorted(-below, "right")
                kind[plain], mirrored[plain] = ~missing_left, True
        tests = trees.split[nodes].astype(np.int64) * 4 + trees.kind[nodes]
        _, examples, which = np.unique(tests, return_index=True, return_inverse=True)
        starts = [sets.add(trees.left_segments(node)[lookup]) for node in nodes[examples]]
        kind[nodes] = IN_SET
        split[nodes] = np.array(starts, np.int32)[which]
    moved = trees._replace(
        feature=tested, kind=kind, split=split, sets=sets.array(), offsets=segment_offsets(features)
    )
    return (_swap_children(moved, mirrored) if mirrored.any() else moved).frozen()


def _swap_children(trees: Trees, swapped: NDArray[np.bool_]) -> Trees:
    sizes = np.diff(trees.roots)
    root = np.repeat(trees.roots[:-1], sizes)
    left, right = np.arange(len(root)) + 1 - root, trees.right - root
    left[trees.feature == LEAF] = LEAF
    order, new_right, _ = _walk(
        sizes, np.where(swapped, right, left), np.where(swapped, left, right)
    )
    per_node = ("feature", "kind", "split", "value", "cover")
    return trees._replace(
        right=new_right, **{name: getattr(trees, name)[order] for name in per_node}
    )


def coarser_segments(fine: Feature, coarse: Feature) -> Segments:
    """For each segment of ``fine``, the segment of ``coarse`` that contains it."""
    if fine.levels:
        codes = {level: code for code, level in enumerate(coarse.levels)}
        lookup = [codes.get(level, coarse.unseen_segment) for level in fine.levels]
        return np.array([*lookup, coarse.unseen_segment, coarse.missing_segment], np.int32)
    inside = coarse.cuts.searchsorted(fine.edges[:-1], "right")
    return np.append(inside, coarse.missing_segment).astype(np.int32)
