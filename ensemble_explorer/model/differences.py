"""Models of a difference: between two values of one feature, or between two models.

Side by side, two sums of nearly equal trees leave a search with a bound that is far too loose. So
each tree is merged with its twin into one tree of differences, in which all that they share is 0.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, count, pairwise, zip_longest

import numpy as np
from numpy.typing import NDArray

from ..support.errors import ModelError
from ..support.numbers import Floats
from .ensemble import Model
from .features import Feature
from .grid import MAX_DEPTH
from .kernels.merging import NO_ROOM, NODE, NONE, STEP, TOO_DEEP, merge_trees
from .outputs import Output
from .trees import IN_SET, LEAF, Ints, Trees, segment_offsets

# A merged tree can have the product of its parts' leaves. Past these sizes they stay apart.
MOST_TWIN_NODES, MOST_VERSION_NODES = 4_096, 64


def twin_of(model: Model, name: str) -> Feature:
    """The feature that holds a second value of another."""
    names = (f"{name} after{'_' * extra}" for extra in count())
    return replace(model.feature(name), name=next(n for n in names if n not in model.names))


def with_twin(model: Model, name: str, twin: Feature) -> tuple[Model, Model]:
    """A model without its data, with ``twin`` as a last feature: ignoring it, and reading it
    in place of ``name``.
    """
    features, tested = (*model.features, twin), model.trees.feature
    before = model.trees._replace(offsets=segment_offsets(features))
    moved = np.where(tested == model.feature_index(name), len(model.features), tested)
    first, second = (
        Model(features, model.output_info, trees, model.base)
        for trees in (before, before._replace(feature=moved))
    )
    return first, second


def effect_model(
    model: Model, name: str, twin: Feature, weights: Floats, max_step: float | None = None
) -> Model:
    """How ``weights @ margins`` changes when a feature takes the value of its twin.

    The twin is a new last feature. If it is a number, it counts as the larger of the two, so the
    result is 0 wherever the twin is not above the feature; neither may be missing. That holds
    for threshold splits: where a number is split by sets, keep the two in order by a relation.

    With ``max_step`` the twin passes no threshold that is further than that from the feature's
    segment, in whole numbers if it takes those. That changes nothing where the two are so close,
    and tightens the search's bound.
    """
    index, trees = model.feature_index(name), model.trees
    values, feeds = _weighted_values(trees, weights)
    tests = np.diff(np.flatnonzero(trees.feature == index).searchsorted(trees.roots)) > 0
    roots = trees.roots[:-1][feeds & tests]
    reading = index, len(model.features), NONE if twin.levels else index
    pairs = np.column_stack([roots, roots])
    earliest = np.zeros(twin.n_segments, np.int32)
    if max_step is not None:
        starts, ends = twin.spans()
        earliest[:-1] = ends.searchsorted(starts - max_step)
    settings = np.array(reading, np.int32), earliest, MOST_TWIN_NODES
    return _merged(trees, values, pairs, settings, (*model.features, twin), 0.0)


def difference_model(both: Model, first: Floats, second: Floats) -> Model:
    """``(second - first) @ margins``, for two versions that `combine` has joined.

    Each weighs the outputs of one version only. Trees are twins if they have the same splits or,
    failing that, the same place.
    """
    trees = both.trees
    (old_values, old), (new_values, new) = (_weighted_values(trees, w) for w in (first, second))
    pairs = np.array(_twin_roots(trees, old, new), np.int32).reshape(-1, 2)
    base = float((second - first) @ both.base)
    settings = np.full(3, NONE, np.int32), np.empty(0, np.int32), MOST_VERSION_NODES
    return _merged(trees, old_values + new_values, pairs, settings, both.features, base)


def _twin_roots(
    trees: Trees, old: NDArray[np.bool_], new: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    def shapes(chosen: NDArray[np.bool_]) -> Iterator[tuple[int, bytes]]:
        for root, stop in compress(pairwise(trees.roots.tolist()), chosen):
            thresholds = trees.split[root:stop] * (trees.kind[root:stop] != IN_SET)
            yield root, trees.feature[root:stop].tobytes() + thresholds.tobytes()

    unmatched: dict[bytes, deque[int]] = defaultdict(deque)
    for root, shape in shapes(new):
        unmatched[shape].append(root)
    twins = [(root, (unmatched[shape] or deque([NONE])).popleft()) for root, shape in shapes(old)]
    lone = [root for root, twin in twins if twin == NONE]
    by_place = zip_longest(lone, sorted(chain(*unmatched.values())), fillvalue=NONE)
    return [*(pair for pair in twins if pair[1] != NONE), *by_place]


def _weighted_values(trees: Trees, weights: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Each node's share of ``weights @ margins``, and which trees have any."""
    columns = np.arange(trees.value.shape[1])
    outputs = (trees.output[:, None] + columns).clip(max=len(weights) - 1)
    by_tree = np.where(columns < trees.width[:, None], weights[outputs], 0.0)
    by_node = by_tree.repeat(np.diff(trees.roots), axis=0)
    return np.einsum("nk,nk->n", trees.value, by_node), by_tree.any(axis=1)


def _merged(
    trees: Trees,
    values: Floats,
    pairs: Ints,
    settings: tuple[Ints, Ints, int],
    features: tuple[Feature, ...],
    base: float,
) -> Model:
    path, roots = np.empty(MAX_DEPTH, STEP), np.empty(2 * len(pairs) + 1, np.int32)
    # Pages of memory that are never written cost nothing, so the first guess is generous.
    n_trees, room = NO_ROOM, 4 * len(trees.feature) + MOST_TWIN_NODES
    while n_trees == NO_ROOM:
        nodes, room = np.empty(room, NODE), 4 * room
        n_trees = merge_trees(trees, values, pairs, *settings, path, nodes, roots)
    if n_trees == TOO_DEEP:
        raise ModelError(
            f"Comparing two settings needs trees at most {MAX_DEPTH // 2:,} deep; "
            "train with a depth limit."
        )
    nodes = nodes[: roots[n_trees]]
    is_split = nodes["feature"] != LEAF
    merged = Trees(
        roots=roots[: n_trees + 1],
        output=np.zeros(n_trees, np.int32),
        width=np.ones(n_trees, np.int32),
        feature=nodes["feature"].copy(),
        kind=trees.kind[nodes["source"]] * is_split,
        split=nodes["split"].copy(),
        right=nodes["right"].copy(),
        value=nodes["value"][:, None].copy(),
        cover=np.ones(len(nodes), np.float32),
        sets=trees.sets,
        offsets=segment_offsets(features),
    )
    return Model(features, (Output("difference"),), merged, np.array([base]))
