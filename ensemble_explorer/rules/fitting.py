"""The few rules that follow a model best, found by local search on points that it labels."""

import math
from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import inv, lstsq

from ..analysis.row_sets._kernels import Bits
from ..model.ensemble import Model
from ..model.features import Feature, Segments
from ..model.trees import segment_offsets
from ..support.numbers import Floats
from ._kernels import Flags, add_sums, add_values
from .boxes import Box, Boxes
from .paths import count_paths
from .proposals import Proposer
from .sampling import Rows, fitting_cells
from .selection import Products, Selection, Targets, shared_among, steadied
from .thresholds import own_rules, rule_features

MAX_FITTED = 1_000

_FEWEST_POINTS, _MOST_POINTS = 32_768, 131_072
_FEWEST_FOR_LONG = 98_304  # On fewer, a long list follows the sample more than the model.
_LABELLING_STEPS = 120_000_000
_MOST_VALUES = 24_000_000
_POINTS_PER_ROUND = 20_480
_MOST_OUTPUTS = 6
_STEPS, _CYCLES = 10, 6
_OVERSHOOT, _CUTS = 1.25, 3
# Past this length a round costs the cube of it and gains little, so there are fewer.
_LONG_LIST = 250
_RULES_VARIED, _OWN_AT_ONCE, _CANDIDATES_KEPT = 160, 250, 400
# A longer list has a plan of its own, and is offered more of the model's rules.
_VERY_LONG_LIST, _OWN_FOR_LONG = 500, 1_000
# Once such a list passes the first number, a round may replace only the rules that it varies, and
# so many of the weakest beside those that it must cut.
_MOST_FREE, _WEAKEST_FREE = 320, 60
# A condition must remove this share of the squared error that one of the weaker rules does.
# Short lists are for reading, so theirs must do more.
_CONDITION_PRICE, _SHORT_LIST_PRICE = 0.03, 0.1


class _Sample(NamedTuple):
    """Points in random order, as cells of the ``features`` that ``columns`` lists."""

    features: tuple[Feature, ...]
    columns: list[int]
    importance: Floats
    own_rules: list[Box]
    cells: Segments
    margins: Floats


class _Round(NamedTuple):
    """Look at so many ``points`` (0 for the same), grow to ``most`` rules, and ``keep`` some."""

    points: int
    most: int
    keep: int


class _Fit(NamedTuple):
    """The best ``values`` of the constant and some rules, whose rows are ``inside``.

    ``losses`` is the squared error that each rule removes, and ``worth`` that of a weak one.
    """

    inside: Bits
    shared: Floats
    values: Floats
    errors: Floats
    losses: Floats
    worth: float


def fit_rules(
    model: Model, count: int, report: Callable[[float], None]
) -> tuple[tuple[Feature, ...], Boxes, Floats, Floats]:
    """The rules' own features, their boxes, their values (rules, outputs), and the base value."""
    fewest = _FEWEST_FOR_LONG if count > _VERY_LONG_LIST else _FEWEST_POINTS
    sample = model.derived(("rule sample", fewest), lambda: _labelled_sample(model, fewest, report))
    tested = [sample.features[index] for index in sample.columns]
    proposer = Proposer(tested, sample.importance, sample.own_rules)
    targets = _comparable(model, sample.margins)
    rules = _search(proposer, sample.cells, targets, count, report)

    inside = proposer.rows_inside([(), *rules])  # The last rounds looked at every point.
    shared, sums = shared_among(inside), np.zeros((len(inside), sample.margins.shape[1]))
    add_sums(inside, np.ascontiguousarray(sample.margins), sums)
    values = lstsq(shared, sums, cond=1e-15 * len(shared), lapack_driver="gelsy")[0]
    share = shared[0, 1:] / shared[0, 0]
    sizes = ((values[1:] / _scales(model, sample.margins)) ** 2).sum(axis=1)
    order = np.argsort(-sizes * share * (1 - share))
    boxes = [tuple((sample.columns[i], mask) for i, mask in rules[rule]) for rule in order]
    offsets = segment_offsets(sample.features)
    return sample.features, Boxes.from_masks(boxes, offsets), values[1:][order], values[0]


def _labelled_sample(model: Model, fewest: int, report: Callable[[float], None]) -> _Sample:
    features, importance = rule_features(model)
    columns, rng = np.flatnonzero(importance).tolist(), np.random.default_rng(0)
    steps = model.n_trees * math.log2(1 + count_paths(model) / model.n_trees)
    count = min(max(_LABELLING_STEPS / steps, fewest), _MOST_POINTS)
    count = 512 * max(int(min(count, _MOST_VALUES / len(features)) / 512), 8)
    fine, cells = fitting_cells(model, features, columns, count, rng, report)
    margins = np.empty((count, len(model.outputs)))
    for start in range(0, count, 1024):
        report(0.2 * start / count)
        margins[start : start + 1024] = model.margins(fine[start : start + 1024])
    raw = margins.copy()
    for index, output in enumerate(model.output_info):
        if output.link == "softmax":  # What all classes share changes no chance.
            margins[:, index] -= raw[:, model.coupled_outputs(index)].mean(axis=1)
    chosen = rng.permutation(_by_sensitivity(model, margins, rng))
    own = own_rules(model, features, columns)
    return _Sample(features, columns, importance[columns], own, cells[chosen], margins[chosen])


def _by_sensitivity(model: Model, margins: Floats, rng: np.random.Generator) -> Segments:
    """Points again, more often where an error in the margin would show in the prediction."""
    error = 0.2 * _scales(model, margins) * rng.choice([-1, 1], margins.shape)
    change = np.abs(model.apply_link(margins + error) - model.apply_link(margins - error))
    change = np.nan_to_num(change / (change.mean(axis=0) + 1e-300), posinf=0).mean(axis=1)
    running = (np.minimum(change, 10) + 0.3).cumsum()
    return running.searchsorted((np.arange(len(margins)) + 0.5) * running[-1] / len(margins))


def _scales(model: Model, margins: Floats) -> Floats:
    """The size of each output's margin; outputs that are compared with each other share one."""
    deviations = margins.std(axis=0)
    scales = np.array([deviations[model.coupled_outputs(i)].max() for i in range(len(deviations))])
    return np.where(scales > 1e-12 * np.abs(margins).max(axis=0), scales, 1)


def _comparable(model: Model, margins: Floats) -> Floats:
    """Margins on one scale, reduced to their main directions if there are many."""
    scaled = (margins - margins.mean(axis=0)) / _scales(model, margins)
    variances, directions = np.linalg.eigh(scaled.T @ scaled)
    main = (variances >= 1e-9 * variances[-1]).sum()
    return scaled @ directions[:, -min(main, _MOST_OUTPUTS) :]


def _plan(count: int, n_points: int) -> Iterator[_Round]:
    """Grow slowly; then overshoot and cut back, by less each time; then settle on every point.

    Each cycle looks at other points, so that no threshold is tuned to the noise of one sample.
    """
    window = max(_POINTS_PER_ROUND, 64 * count)
    for step in range(_STEPS):
        size = math.ceil(count * ((step + 1) / _STEPS) ** 1.5)
        yield _Round(0 if step % 4 else window, size, size)
    cycles = min(_CYCLES, max(2, _CYCLES * _LONG_LIST // count))
    for cycle in range(cycles):
        most = count + 2 + round(min(count, 150) * (0.45 - 0.35 * cycle / cycles))
        yield _Round(window, most, most)
        yield _Round(0, most, most)
        yield _Round(0, most, count)
    for step in range(3):
        yield _Round(0 if step else n_points, count + 4, count)


def _long_plan(count: int, n_points: int) -> Iterator[_Round]:
    """Grow past the length, on other points each time; then cut back in steps, on every point."""
    for step in range(1, _STEPS + 1):
        size = round(count * _OVERSHOOT * step / _STEPS)
        yield _Round(max(_POINTS_PER_ROUND, 48 * size), size, size)
    for keep in np.linspace(size, count, _CUTS + 1)[1:].round().astype(int).tolist():
        yield _Round(n_points, size + count // 25, keep)
        size = keep


def _search(
    proposer: Proposer, cells: Segments, scaled: Floats, count: int, report: Callable[[float], None]
) -> list[Box]:
    rng, plan, start = (
        np.random.default_rng(0),
        list((_long_plan if count > _VERY_LONG_LIST else _plan)(count, len(cells))),
        0,
    )
    share = np.interp(count, [25, 100], [_SHORT_LIST_PRICE, _CONDITION_PRICE])
    n_own = _OWN_FOR_LONG if count > _VERY_LONG_LIST else _OWN_AT_ONCE
    rules: list[Box] = []
    dropped: list[Box] = []
    last_varied: dict[Box, int] = {}
    for done, (points, most, keep) in enumerate(plan):
        report(0.2 + 0.8 * done / (len(plan) + 6))
        if points:
            rows = (start + np.arange(points)) % len(cells) if points < len(cells) else slice(None)
            start += points
            proposer.look_at(cells[rows])
            targets = Targets(scaled[rows])
        fit = _least_squares(proposer.rows_inside([(), *rules]), targets)
        # One mix of the outputs at a time suggests candidates, which all of them then judge.
        mix = fit.errors.T @ fit.errors @ rng.normal(size=scaled.shape[1])
        mix /= np.linalg.norm(mix) or 1
        settles = count > _VERY_LONG_LIST and len(rules) > _MOST_FREE
        varied = _varied(rules, last_varied, done, count, rng)
        proposed = proposer.propose(
            [rules[i] for i in varied],
            fit.values[varied + 1] @ mix,
            fit.errors @ mix,
            n_own,
        )
        is_free = np.full(len(rules), not settles)
        is_free[varied] = True
        is_free[fit.losses.argsort()[: _WEAKEST_FREE + max(len(rules) - keep, 0)]] = True
        free, settled = ([*compress(rules, flags)] for flags in (is_free, ~is_free))
        pool = list(dict.fromkeys([*settled, (), *free, *dropped, *proposed]))[len(settled) :]
        prices = proposer.prices(pool) * share * fit.worth

        products = _products(proposer, pool, fit, is_free, targets)
        trial = Selection(products, len(free) + 1, len(free) + 1, prices)
        kept = trial.promising(_CANDIDATES_KEPT + min(count, _LONG_LIST))
        pool = [pool[number] for number in kept]
        products = products.among(kept, proposer.rows_inside(pool))
        slots = max(most, len(rules)) - len(settled) + 1
        selection = Selection(products, len(free) + 1, slots, prices[kept])
        selection.shrink(len(free))
        selection.swap()
        selection.grow(most - len(settled))
        selection.swap()
        selection.shrink(keep - len(settled))
        selection.swap()
        rules = settled + [pool[number] for number in selection.rules()]
        dropped = sorted(set(free) - set(rules)) + dropped[:200]
    return rules


def _varied(
    rules: list[Box], last_varied: dict[Box, int], now: int, count: int, rng: np.random.Generator
) -> Rows:
    """The rules to suggest variants of: any, or of a long list those that have waited longest."""
    order = rng.permutation(len(rules))
    if count > _VERY_LONG_LIST and len(rules) > _MOST_FREE:
        order = order[np.argsort([last_varied.get(rules[i], -1) for i in order], kind="stable")]
    varied = order[: min(max(count, 100), _RULES_VARIED)]
    last_varied |= {rules[i]: now for i in varied}
    return varied


def _products(
    proposer: Proposer, pool: list[Box], fit: _Fit, is_free: Flags, targets: Targets
) -> Products:
    settled = np.flatnonzero(~is_free) + 1
    rules = fit.inside[np.concatenate([settled, [0], np.flatnonzero(is_free) + 1])]
    theirs = fit.shared[np.ix_(settled, settled)]
    return Products.against(
        rules, theirs, lambda part: proposer.rows_inside(pool[part]), len(pool), targets
    )


def _least_squares(inside: Bits, targets: Targets) -> _Fit:
    shared = shared_among(inside)
    inverse = inv(steadied(shared), assume_a="pos")
    values = inverse @ targets.sums(inside).T
    errors = targets.values.copy()
    add_values(inside, -values, errors)
    losses = ((values**2).sum(axis=1) / inverse.diagonal())[1:]
    worth = min(np.quantile(losses, 0.2), (errors**2).sum() / len(losses)) if len(losses) else 0
    return _Fit(inside, shared, values, errors, losses, float(worth))
