"""An opinion traced by trees, so that the exact search can ask it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...model.combining import combine
from ...model.ensemble import Model
from ...model.features import Feature
from ...model.grid import RawTrees, build_trees, regrid
from ...model.outputs import Output
from ...model.trees import LEAF
from ...support.numbers import Floats
from ...support.progress import waiting
from .axes import Indices, numbers_at, numbers_of
from .boosting import matrix_of, model_of
from .fitting import one_thread
from .opinions import Opinion, segments_of

MARGIN, DEVIATION = Output("margin"), Output("deviation")

_SEGMENTS = 31
_SAMPLE, _REAL_ROWS = 8_000, 4_000
_BEYOND = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 100])


def additive_model(
    features: Sequence[Feature],
    effects: Mapping[int, Floats],
    base: Floats,
    outputs: Sequence[Output],
) -> Model:
    """A model that adds ``effects[f][segment]``, of shape (outputs,), for some features ``f``."""
    parts, first = [], 0
    sets: dict[int, NDArray[np.bool_]] = {}
    for index, values in (effects or {0: np.zeros((features[0].n_segments, len(base)))}).items():
        feature, count = features[index], len(values)
        children, starts, middles = _halvings(count)
        if feature.levels:
            splits = np.flatnonzero(children != LEAF).tolist()
            sets |= {first + node: np.arange(count) < middles[node] for node in splits}
        cuts = np.zeros(len(starts)) if feature.levels else feature.edges[middles]
        parts.append((children, np.full(len(starts), index), cuts, values[starts]))
        first += len(starts)
    left, tested, cuts, leaves = map(np.concatenate, zip(*parts, strict=True))
    sizes = np.array([len(part[0]) for part in parts])
    raw = RawTrees(
        sizes,
        np.zeros_like(sizes),
        left,
        left + 1,
        tested,
        cuts,
        np.zeros(first, bool),
        leaves,
        np.ones(first),
        sets,
    )
    bare = [replace(feature, cuts=np.empty(0)) for feature in features]
    trees, used = build_trees(raw, bare, len(base))
    return Model(used, tuple(outputs), trees, base)


@cache
def _halvings(count: int) -> tuple[Indices, Indices, Indices]:
    """A balanced tree over segments: each node's left child, first segment and middle one."""
    spans, children = [(0, count)], []
    for start, stop in spans:  # The list grows as it is read.
        children.append(len(spans) if stop - start > 1 else LEAF)
        if stop - start > 1:
            spans += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
    starts, stops = np.transpose(spans)
    return np.array(children), starts, (starts + stops) // 2


def mixed(model: Model, weights: Floats, outputs: Sequence[Output], offsets: Floats) -> Model:
    """A model whose margins are ``model``'s times ``weights`` (old, new), plus ``offsets``."""
    trees = model.trees
    firsts = np.repeat(trees.output, np.diff(trees.roots))
    width = trees.value.shape[1]
    padded = np.pad(weights, [(0, width), (0, 0)])
    value = np.einsum("nk,nko->no", trees.value, padded[firsts[:, None] + range(width)])
    trees = trees._replace(
        output=np.zeros_like(trees.output),
        width=np.full_like(trees.width, len(outputs)),
        value=np.ascontiguousarray(value),
    )
    return Model(model.features, tuple(outputs), trees, model.base @ weights + offsets)


def landmarks(model: Model, output: int, opinion: Opinion) -> list[Floats]:
    """For each number, some real values: all over its range, and more where it matters."""

    def find() -> list[Floats]:
        numbers = real_rows(model)
        found, count = [], _SEGMENTS
        for index, column in enumerate(numbers.T):
            values = np.unique(np.append(column, opinion.ranges[:, index]))
            values = values[np.isfinite(values)]
            if len(values) > count and not model.features[index].levels:
                values = values[
                    _evenly(np.linspace(0, 1, len(values)) + _shares(values), 4 * count)
                ]
                moved = np.repeat(numbers[:: -(-len(numbers) // 6)], len(values), axis=0)
                moved[:, index] = np.resize(values, len(moved))
                climbs = np.zeros(len(values) - 1)
                if not opinion.idle[index]:
                    climbs = np.abs(
                        np.diff(opinion.predict(moved)[0].reshape(-1, len(values)))
                    ).sum(axis=0)
                climbed = _shares(np.append(0, climbs.cumsum()))
                values = values[_evenly(np.linspace(0, 1, len(values)) + climbed, count)]
            found.append(values)
        return found

    return model.derived(("landmarks", output), find)


def midpoints(marks: Floats) -> Floats:
    """The cuts between a number's `landmarks`, each of which stands for its segment."""
    return marks[:-1] / 2 + marks[1:] / 2


def real_rows(model: Model) -> Floats:
    """Some of the data's rows in a shuffled order, as `numbers_of` gives them."""

    def draw() -> Floats:
        table = model.require_data("This")
        chosen = np.random.default_rng(0).permutation(len(table))[:_REAL_ROWS]
        numbers = numbers_of(model.features, table.iloc[chosen])
        return np.where(np.isinf(numbers), np.nan, numbers)

    return model.derived("real rows", draw)


def _shares(rising: Floats) -> Floats:
    return (rising - rising[0]) / (np.ptp(rising) or 1)


def _evenly(rising: Floats, count: int) -> Indices:
    """At most ``count`` positions that are evenly spread, with both sides of any leap."""
    after = rising.searchsorted(np.linspace(rising[0], rising[-1], count)).clip(max=len(rising) - 1)
    leaps = after[1:][np.diff(after) == 0]
    return np.union1d(after, (leaps - 1).clip(0))


def traced(
    model: Model, output: int, opinion: Opinion, tick: Callable[[], None] = lambda: None
) -> Model:
    """A model with the outputs `MARGIN` and `DEVIATION`, close to the opinion's.

    It has a tree for each input's own effect, and boosted trees for what those leave.
    """

    def trace() -> Model:
        with waiting("Preparing recommendations"), one_thread():
            return _trace(model, opinion, landmarks(model, output, opinion), tick)

    return model.derived(("traced", output), trace)


def _trace(model: Model, opinion: Opinion, marks: list[Floats], tick: Callable[[], None]) -> Model:
    features = [
        f if f.levels else replace(f, cuts=midpoints(values))
        for f, values in zip(model.features, marks, strict=True)
    ]
    rng = np.random.default_rng(0)
    real = real_rows(model)
    numbers = np.asfortranarray(real[np.arange(_SAMPLE) % len(real)])
    shares = rng.random(_SAMPLE) ** 1.3
    cells = np.empty(numbers.shape, np.int32, order="F")
    for index, (feature, values) in enumerate(zip(features, marks, strict=True)):
        moved = np.flatnonzero(rng.random(_SAMPLE) < shares)
        if feature.levels:
            numbers[moved, index] = rng.integers(feature.n_segments, size=len(moved))
        elif len(values):
            numbers[moved, index] = rng.choice(values, len(moved))
        cells[:, index] = segments_of(feature, numbers[:, index])
        if not feature.levels:
            numbers[:, index] = np.append(values if len(values) else 0, np.nan)[cells[:, index]]
    tick()
    numbers[:, opinion.idle] = numbers_at(model.features, [model.typical_point()])[0, opinion.idle]
    cells[:, opinion.idle] = 0
    margins, deviations = opinion.predict_warily(numbers)
    # How hopeless a hopeless setting is would only distract the trees.
    residuals = np.column_stack([margins, deviations.clip(max=8 * opinion.usual)])
    base = residuals.mean(axis=0)
    residuals -= base
    effects = _backfit(features, cells, residuals, 0.01 * opinion.spread)
    parts = []
    for output, rounds in enumerate((50, 25)):
        tick()
        parts.append(_boosted(features, cells, residuals[:, output], rounds, 0.03 * opinion.spread))
    parts.append(additive_model(features, effects, base, [MARGIN, DEVIATION]))
    return _added(parts)


def _backfit(
    features: Sequence[Feature], cells: Indices, residuals: Floats, least: float
) -> dict[int, Floats]:
    """Each feature's mean effect in each segment, taken out of ``residuals``; if it is no noise."""
    effects = {index: np.zeros((f.n_segments, 2)) for index, f in enumerate(features)}
    for sweep in range(4):
        for index, effect in list(effects.items()):
            column = cells[:, index]
            counts = np.bincount(column, minlength=len(effect))
            sums = [np.bincount(column, one, len(effect)) for one in residuals.T]
            step = np.column_stack(sums) / counts.clip(1)[:, None]
            noise = residuals[:, 0].var() * np.count_nonzero(counts)
            size = counts @ ((effect + step) ** 2).sum(axis=1)
            if sweep == 2 and size < 2 * noise + len(column) * (least / 3) ** 2:
                step = -effects.pop(index)
            effect += step
            residuals -= step[column]
    return effects


def _boosted(
    features: Sequence[Feature], cells: Indices, residuals: Floats, rounds: int, enough: float
) -> Model:
    import xgboost

    sizes = [feature.n_segments - 1 for feature in features]
    matrix = matrix_of(cells, sizes, residuals, nthread=1)
    settings = {"max_depth": 4, "eta": 0.5, "base_score": 0, "min_child_weight": 10, "nthread": 1}
    booster = xgboost.Booster(settings, [matrix])
    for step in range(rounds):
        booster.update(matrix, step)
        if np.std(residuals - booster.predict(matrix)) < enough:
            break
    coded = model_of([booster], sizes, 0.0)
    lookups = [(i, np.arange(f.n_segments, dtype=np.int32)) for i, f in enumerate(features)]
    return replace(coded, features=tuple(features), trees=regrid(coded.trees, features, lookups))


def with_doubts(tracing: Model, opinion: Opinion, indices: Sequence[int]) -> Model:
    """A traced opinion whose deviation also grows as some numbers leave the data's range."""
    features, effects = list(tracing.features), {}
    for index in indices:
        low, high = opinion.ranges[:, index]
        inner = np.append(0, _BEYOND[:-1]) * (high - low)
        cuts = np.append(low - inner[::-1], np.nextafter(high + inner, np.inf))
        doubts = _BEYOND * (high - low) * opinion.doubts[index]
        features[index] = replace(features[index], cuts=cuts)
        effects[index] = np.outer(opinion.wary(np.hstack([doubts[::-1], 0, doubts, 0])), [0, 1])
    return _added([tracing, additive_model(features, effects, np.zeros(2), [MARGIN, DEVIATION])])


def _added(parts: Sequence[Model]) -> Model:
    """The sum of two pairs of a margin and a deviation."""
    return mixed(combine(parts), np.tile(np.eye(2), (2, 1)), [MARGIN, DEVIATION], np.zeros(2))
