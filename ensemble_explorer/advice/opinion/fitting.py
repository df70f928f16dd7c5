"""Forming a second opinion from a model's table, once for each output."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...model.ensemble import Model
from ...model.outcomes import outcomes_of
from ...model.trees import Ints
from ...support.numbers import Floats
from ...support.progress import waiting
from .axes import Axis, Rows, column_of
from .boosting import fit_committee, rank_axes
from .experience import times_the_table
from .families import Family
from .opinions import Blend, Deference, Indifference, Judge, Opinion
from .structure import fit_structure

# Why there is no opinion.
type Lack = Literal["no data", "no outcomes", "constant outcomes", "few outcomes"]

FEWEST_OUTCOMES, FEWEST_OF_A_CLASS = 30, 5

_MOST_ROWS, _RANKING_ROWS, _STRUCTURE_ROWS = 100_000, 20_000, 30_000
_MOST_INPUTS, _COMMITTEE_INPUTS = 200, 40


def lack_of(model: Model, output: int) -> Lack | None:
    """What keeps the table from saying anything about an output."""

    def find() -> Lack | None:
        if model.data is None:
            return "no data"
        outcomes = outcomes_of(model, output)
        if outcomes is None:
            return "no outcomes"
        known = outcomes[~np.isnan(outcomes)]
        unusual = len(known) - np.unique_counts(known).counts.max()
        if len(known) >= FEWEST_OUTCOMES and not unusual:
            return "constant outcomes"
        return (
            "few outcomes" if len(known) < FEWEST_OUTCOMES or unusual < FEWEST_OF_A_CLASS else None
        )

    return model.derived(("lack of outcomes", output), find)


def opinion_of(
    model: Model, output: int, tick: Callable[[], None] = lambda: None
) -> Opinion | None:
    """The model's opinion on an output. ``tick`` is called often, and may raise to give up."""
    if lack_of(model, output):
        return None

    def fit() -> Opinion:
        with waiting("Weighing the real outcomes"), one_thread():
            return _fit(model, output, tick)

    return model.derived(("opinion", output), fit)


_users: list[Any] = []
_users_lock = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread: sums then come out the same anywhere, and small ones quicker."""
    from threadpoolctl import threadpool_limits

    # The limit is the whole process's, so the last to leave restores what the first found.
    with _users_lock:
        _users.append(_users[0] if _users else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _users_lock:
            limit = _users.pop()
            if not _users:
                limit.restore_original_limits()


def _fit(model: Model, output: int, tick: Callable[[], None]) -> Opinion:
    outcomes = outcomes_of(model, output)
    assert outcomes is not None
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(outcomes)))[:_MOST_ROWS]
    outcomes, table = outcomes[chosen], model.require_data("This")
    numbers = np.empty((len(chosen), len(model.features)), order="F")
    for index, feature in enumerate(model.features):
        tick()
        numbers[:, index] = column_of(feature, table)[chosen]
    numbers[np.isinf(numbers)] = np.nan
    family = _family(model, output, outcomes)
    scaled, sample = (outcomes - family.centre) / family.unit, slice(_RANKING_ROWS)
    fitted = (
        Axis.fitted(index, feature, numbers[sample, index], scaled[sample])
        for index, feature in enumerate(model.features)
    )
    axes = [axis for axis in fitted if axis] or [Axis(0, 1, *np.empty((3, 0)))]
    tick()
    order = rank_axes(axes, Rows.of(axes, numbers[sample]), scaled[sample], family)
    axes = [axes[position] for position in order[:_MOST_INPUTS]]
    bins = np.column_stack([axis.bins(numbers[:, axis.index]) for axis in axes[:_COMMITTEE_INPUTS]])
    sizes = [axis.size for axis in axes[:_COMMITTEE_INPUTS]]
    committee = fit_committee(sizes, bins, scaled, _folds(bins), family, tick)
    sample = slice(_STRUCTURE_ROWS)
    structure, own = fit_structure(
        axes, Rows.of(axes, numbers[sample]), scaled[sample], family, tick
    )
    tested = np.flatnonzero(~np.isnan(committee.left_out[: len(own)]))
    own, theirs, scaled = own[tested], committee.left_out[tested], scaled[tested]
    weight = _committee_weight(family, scaled, own, theirs)
    blended = own + weight * (theirs - own)
    judge: Judge
    judge = Blend(tuple(axes), structure, committee, weight, float(np.mean((own - theirs) ** 2)))
    if (ratio := times_the_table(model, output)) > 2:
        modelled = Deference(model, output, family, 0).predict(numbers[tested])[0]
        if family.deviance(scaled, modelled).sum() <= family.deviance(scaled, blended).sum():
            variance = np.mean((modelled - theirs) ** 2) / np.sqrt(ratio)
            judge, blended = Deference(model, output, family, float(variance)), modelled
    gains = family.deviance(scaled, np.full(len(scaled), family.margin(scaled.mean())))
    gains -= family.deviance(scaled, blended)
    ranges = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    ranges[:, [bool(feature.levels) for feature in model.features]] = np.nan
    spread = float(blended.std())
    if gains.mean() <= 1.5 * gains.std() / np.sqrt(len(gains)) and isinstance(judge, Blend):
        variance = spread**2 + float(judge.predict(numbers[:500])[1].mean())
        judge = Indifference(float(family.margin(scaled.mean())), variance)
    return Opinion(
        family,
        judge,
        ranges,
        _doubts(judge, numbers[:100], ranges, spread),
        spread,
        _ends(family, outcomes),
    )


def _family(model: Model, output: int, outcomes: Floats) -> Family:
    if model.output_info[output].probability:
        return Family("sigmoid")
    return Family("identity", float(outcomes.mean()), float(outcomes.std()))


def _ends(family: Family, outcomes: Floats) -> tuple[float, float]:
    """Amounts stay above zero, and outcomes that pile up at their lowest or highest stop there."""
    low, high = (
        end if np.count_nonzero(outcomes == end) > 2 + len(outcomes) / 100 else side * np.inf
        for end, side in ((outcomes.min(), -1), (outcomes.max(), 1))
    )
    if family.link == "sigmoid":
        return -np.inf, np.inf
    low = max(low, 0) if outcomes.min() >= 0 else low
    return float(family.margin_of(low)), float(family.margin_of(high))


def _folds(bins: Ints) -> Ints:
    """Rows that repeat a design share a fold, unless designs are few."""
    designs, distinct = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(bins), index=False))
    return designs if len(distinct) >= FEWEST_OUTCOMES else np.arange(len(bins))


def _committee_weight(family: Family, outcomes: Floats, own: Floats, theirs: Floats) -> float:
    weights = np.linspace(0, 0.9, 19)
    losses = [family.deviance(outcomes, own + weight * (theirs - own)).sum() for weight in weights]
    return float(weights[np.argmin(losses)])


def _doubts(judge: Judge, numbers: Floats, ranges: Floats, spread: float) -> Floats:
    """Outside the data, an input may have any effect as steep as the one that it has inside."""
    doubts = np.zeros(numbers.shape[1])
    for index in np.flatnonzero(ranges[1] > ranges[0]):
        moved = np.repeat(numbers[:8], 3, axis=0)
        moved[:, index] = np.resize(np.linspace(*ranges[:, index], 3), len(moved))
        effect = np.abs(np.diff(judge.predict(moved)[0].reshape(-1, 3))).sum(axis=1).mean()
        doubts[index] = (effect + spread / 20) / np.ptp(ranges[:, index])
    return doubts
