"""The paper's method: a rule per path, pruned by entropy and impact, then merged."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.ensemble import Model
from ..model.trees import LEAF, Ints, Trees
from ..support.errors import ModelError
from ..support.numbers import Floats
from .boxes import Boxes
from .codes import NONE, Codebook, Codes

MAX_PATHS = 10_000_000
_NODES_AT_ONCE = 200_000


class _Spread(NamedTuple):
    """The cover-weighted mean and standard deviation of the leaves under each node."""

    mean: Floats
    deviation: Floats


def count_paths(model: Model) -> int:
    """The number of rules before any pruning or merging: one per leaf."""
    return (len(model.trees.feature) + model.n_trees) // 2


def path_rules(
    model: Model, entropy: float, impact: float, report: Callable[[float], None]
) -> tuple[Boxes, Floats, Floats]:
    """The rules' boxes, their values of shape (rules, outputs), and the base value."""
    trees, n_outputs = model.trees, len(model.outputs)
    value, stops, base = trees.value, trees.feature == LEAF, model.base.copy()
    if (entropy or impact) and model.n_trees:
        value, stops, base = _pruned(model, entropy, impact)
    elif count_paths(model) > MAX_PATHS:
        raise _too_many()
    book, found, n_rules = Codebook(model), [], 0
    for batch in _batches(trees):
        report(0.6 * int(batch[0]) / model.n_trees)
        for codes, tree, values in _walk(trees, book, batch, value, stops):
            used = values.any(axis=1)
            found.append((codes[used], _by_output(trees, tree[used], values[used], n_outputs)))
            n_rules += int(used.sum())
        if n_rules > MAX_PATHS:
            raise _too_many()
    members, codes = _numbered([codes for codes, _ in found], book)
    values = np.concatenate([np.empty((0, n_outputs)), *(values for _, values in found)])
    del found
    members, values = _merged(members, values, codes, book, report)
    always = members[:, 0] == 0
    base += values[always].sum(axis=0)
    members, values = members[~always], values[~always]
    order = np.argsort(-np.abs(values).max(axis=1), kind="stable")
    width = np.count_nonzero(members.any(axis=0))
    return book.boxes(np.ascontiguousarray(members[order, :width]), codes), values[order], base


def _too_many() -> ModelError:
    return ModelError(
        f"The model has over {MAX_PATHS:,} rules; prune more, or ask for a short list."
    )


def _batches(trees: Trees) -> list[Ints]:
    numbers = np.arange(len(trees.output), dtype=np.int32)
    batches = np.split(numbers, np.flatnonzero(np.diff(trees.roots[:-1] // _NODES_AT_ONCE)) + 1)
    return [batch for batch in batches if len(batch)]


def _children(trees: Trees, splits: Ints) -> Ints:
    return np.concatenate([splits + 1, trees.right[splits]])


def _by_output(trees: Trees, tree: Ints, values: Floats, n_outputs: int) -> Floats:
    """Leaf values, each moved to the outputs that its tree feeds."""
    spread = np.zeros((len(values), n_outputs + values.shape[1]))
    np.put_along_axis(spread, trees.output[tree, None] + np.arange(values.shape[1]), values, 1)
    return spread[:, :n_outputs]


def _spread(trees: Trees) -> _Spread:
    levels, nodes = [], trees.roots[:-1]
    while len(splits := nodes[trees.feature[nodes] != LEAF]):
        levels.append(splits)
        nodes = _children(trees, splits)
    # Leaves that no training row reached still need a mean.
    weight = np.maximum(trees.cover, 1e-30, dtype=np.float64)[:, None]
    mean, variance = trees.value.copy(), np.zeros_like(trees.value)
    for splits in reversed(levels):
        left, right = splits + 1, trees.right[splits]
        weight[splits] = weight[left] + weight[right]
        share, gap = weight[right] / weight[splits], mean[right] - mean[left]
        mean[splits] = mean[left] + share * gap
        variance[splits] = (1 - share) * (variance[left] + share * gap**2) + share * variance[right]
    return _Spread(mean, np.sqrt(variance))


def _pruned(
    model: Model, entropy: float, impact: float
) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """Each node's value as a leaf, the nodes at which to stop, and the base value."""
    trees, n_outputs = model.trees, len(model.outputs)
    mean, deviation = _spread(trees)
    roots, every_tree = trees.roots[:-1], np.arange(model.n_trees, dtype=np.int32)
    widest = _by_output(trees, every_tree, deviation[roots], n_outputs).max(axis=0)
    widest = np.append(np.where(widest > 0, widest, 1), np.ones(mean.shape[1]))
    sizes = np.diff(trees.roots)
    unit = widest[trees.output[:, None] + np.arange(mean.shape[1])].repeat(sizes, axis=0)
    # A forest's leaves are all far from zero, so impact is measured from each tree's mean.
    base = model.base + _by_output(trees, every_tree, mean[roots], n_outputs).sum(axis=0)
    value = mean - mean[roots].repeat(sizes, axis=0)
    value[(np.abs(value) < impact * unit).all(axis=1)] = 0
    return value, (trees.feature == LEAF) | (deviation < entropy * unit).all(axis=1), base


def _walk(
    trees: Trees, book: Codebook, batch: Ints, value: Floats, stops: NDArray[np.bool_]
) -> Iterator[tuple[Codes, Ints, Floats]]:
    """Some trees' rules, with siblings merged: condition codes, trees and values."""
    nodes, tree = trees.roots[batch], batch
    codes, tested = np.zeros((len(batch), 1), np.int64), np.full((len(batch), 1), -1, np.int32)
    reached = np.ones(len(batch), np.bool_)
    levels = []
    while len(nodes):
        opened = reached & ~stops[nodes]
        levels.append((nodes, tree, codes, reached, opened))
        codes, tested, reached = _descend(trees, book, nodes[opened], codes[opened], tested[opened])
        nodes, tree = _children(trees, nodes[opened]), np.tile(tree[opened], 2)

    # Of two siblings, one hands its value up to the parent and the other keeps the difference.
    carried = value[levels[-1][0]]
    for (nodes, tree, codes, reached, _), (parents, *_, opened) in pairwise(reversed(levels)):
        claim = np.where(carried.any(axis=1), trees.cover[nodes], np.inf)
        left, right = np.split(np.where(reached, claim, -1), 2)
        to_right = (right > left) * len(left)
        usual, other = np.arange(len(left)) + to_right, np.arange(len(left), len(nodes)) - to_right
        kept = reached[other]
        yield codes[other[kept]], tree[other[kept]], (carried[other] - carried[usual])[kept]
        carried, handed_up = value[parents], carried[usual]
        carried[opened] = handed_up
    yield levels[0][2], batch, carried


def _descend(
    trees: Trees, book: Codebook, splits: Ints, codes: Codes, tested: Ints
) -> tuple[Codes, Ints, NDArray[np.bool_]]:
    """The children's conditions and their features, and which children can be reached."""
    feature, rows = trees.feature[splits].astype(np.int64), np.arange(len(splits))
    if (tested[:, -1] >= 0).any():
        codes = np.pad(codes, [(0, 0), (0, 1)])
        tested = np.pad(tested, [(0, 0), (0, 1)], constant_values=-1)
    slot = ((tested == feature[:, None]) | (tested < 0)).argmax(axis=1)
    earlier, left = codes[rows, slot], book.left_sides(splits)
    sides = [
        book.narrowed(feature, earlier, side) for side in (left, book.opposites(feature, left))
    ]
    # A split that sends everything one way adds no condition.
    real = (sides[0] != NONE) & (sides[1] != NONE)
    tested[rows[real], slot[real]] = feature[real]
    both = np.stack([codes, codes])
    both[:, rows[real], slot[real]] = np.stack(sides)[:, real]
    return np.concatenate(both), np.tile(tested, (2, 1)), np.concatenate(sides) != NONE


def _numbered(parts: list[Codes], book: Codebook) -> tuple[Ints, Codes]:
    """Number the distinct codes in the features' order, after `NONE`, which is 0."""
    distinct = pd.unique(np.concatenate([[NONE], *(pd.unique(part.ravel()) for part in parts)]))
    distinct[1:] = distinct[1:][np.lexsort([distinct[1:], book.features(distinct[1:])])]
    index = pd.Index(distinct)
    width = max((part.shape[1] for part in parts), default=1)
    members, row = np.zeros((sum(map(len, parts)), width), np.int32), 0
    for part in parts:
        numbers = index.get_indexer(part.ravel()).reshape(part.shape)
        members[row : row + len(part), : part.shape[1]] = numbers
        row += len(part)
    return members, distinct


def _merged(
    members: Ints, values: Floats, codes: Codes, book: Codebook, report: Callable[[float], None]
) -> tuple[Ints, Floats]:
    """Add equal rules together and merge complementary ones, until none are left."""
    # A rule is known by the sum of its conditions' random keys, which finds partners quickly.
    keys = np.random.default_rng(0).integers(0, 2**64, len(codes), np.uint64)
    keys[0] = 0
    opposite = book.opposite_places(codes)
    # Of two opposite conditions, always the same one gives way, so merging ends.
    gives_way = opposite > np.arange(len(codes))
    rule_keys = sum((keys[column] for column in members.T), np.zeros(len(members), np.uint64))
    rules = np.arange(len(members))
    for done in range(1, MAX_PATHS):
        report(1 - 0.4 / done)
        group, rule_keys = pd.factorize(rule_keys)
        values = np.stack([np.bincount(group, v, len(rule_keys)) for v in values.T], axis=1)
        examples = np.empty(len(rule_keys), np.intp)
        examples[group] = rules
        used = values.any(axis=1)
        rules, values, rule_keys = examples[used], values[used], rule_keys[used]

        row, slot = np.nonzero(gives_way[members[rules]])
        condition = members[rules[row], slot]
        wanted = rule_keys[row] - keys[condition] + keys[opposite[condition]]
        partner = pd.Index(rule_keys).get_indexer(wanted)
        pairs = np.flatnonzero(partner >= 0)
        if not len(pairs):
            break
        pairs = pairs[~np.isin(partner[pairs], row[pairs])]
        pairs = pairs[np.unique(row[pairs], return_index=True)[1]]
        np.subtract.at(values, partner[pairs], values[row[pairs]])
        rule_keys[row[pairs]] -= keys[condition[pairs]]
        members[rules[row[pairs]], slot[pairs]] = 0
    # As unsigned numbers, less one, the zeros sort last.
    in_order = np.sort((members[rules] - 1).view(np.uint32), axis=1).view(np.int32) + 1
    return in_order, values.astype(np.float64)
