"""Forming a second opinion from a model's table, once for each output."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from ...model.ensemble import Model
from ...model.outcomes import outcomes_of
from ...support.numbers import Floats
from ...support.progress import waiting
from .axes import Axis, Indices, Rows, column_of
from .boosting import fit_committee, rank_axes
from .experience import times_the_table
from .families import Family
from .kinship import Kinship
from .learning import Sample
from .opinions import Blend, Deference, Indifference, Judge, Opinion, predictions_of, tails
from .posterior import Moments, Posterior
from .probing import probe
from .structure import fit_structure

# Why there is no opinion.
type Lack = Literal["no data", "no outcomes", "constant outcomes", "few outcomes"]

FEWEST_OUTCOMES, FEWEST_OF_A_CLASS = 30, 5

_MOST_ROWS, _RANKING_ROWS, _STRUCTURE_ROWS = 100_000, 20_000, 30_000
_MOST_INPUTS, _COMMITTEE_INPUTS = 200, 40
_WEIGHTS = np.linspace(0, 0.9, 19).tolist()
_CLEARLY = 1.8
_MANY_TIMES = 1.5
_USUAL_BEND = 0.15
# Twice the log-likelihood that a row must gain when the noise's variance follows the mean.
_GROWING_NOISE = 0.15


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
    known = outcomes_of(model, output)
    assert known is not None
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(known)))[:_MOST_ROWS]
    table, kinship = model.require_data("This"), Kinship.of(model, known, chosen)
    numbers = np.empty((len(chosen), len(model.features)), order="F")
    for index, feature in enumerate(model.features):
        tick()
        numbers[:, index] = column_of(feature, table)[chosen]
    numbers[np.isinf(numbers)] = np.nan
    outcomes = _without_slips(known[chosen])
    family = _family(model, output, chosen, outcomes)
    scaled = (outcomes - family.centre) / family.unit
    axes = _axes(model, numbers[:_RANKING_ROWS], scaled[:_RANKING_ROWS], family, tick)
    blend, test, margins = _blend(axes, numbers, scaled, kinship, family, tick)
    judge, margins = _judge(model, output, blend, test, margins, numbers)
    ranges = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    ranges[:, [bool(feature.levels) for feature in model.features]] = np.nan
    gaps = np.nan_to_num(np.ptp(ranges, axis=0) / 4) * ~np.isnan(numbers).any(axis=0)
    spread = max(float(margins.std()), 1e-3)
    variation = max(float(family.outcome(margins).std()), 1e-3 * outcomes.std())
    # The better the trees do beside the structure, the less its own doubts can be relied on.
    small = spread * max(0.3, 0.6 - blend.weight)
    usual = max(float(np.quantile(judge.predict(numbers[:500])[1], 0.9)) ** 0.5, small)
    doubts, idle = probe(judge, numbers, ranges, spread, tick)
    return Opinion(
        family, judge, ranges, gaps, doubts, idle, spread, variation, usual, _ends(family, outcomes)
    )


def _blend(
    axes: list[Axis],
    numbers: Floats,
    outcomes: Floats,
    kinship: Kinship,
    family: Family,
    tick: Callable[[], None],
) -> tuple[Blend, _Test, Floats]:
    """The best blend, some rows to test on, and its margins there had they been left out."""
    with ThreadPoolExecutor(1) as pool:
        strongest, trust = axes[:_COMMITTEE_INPUTS], np.ones(len(outcomes))
        growing = pool.submit(
            fit_committee, strongest, numbers, outcomes, kinship.groups, family, tick
        )
        if not kinship.is_absent:
            trust = kinship.trust(outcomes - family.mean(_awaited(growing, tick).left_out))
        some = slice(_STRUCTURE_ROWS)
        sample = Sample(Rows.of(axes, numbers[some]), outcomes[some], trust[some])
        structure, own = fit_structure(axes, sample, family, tick)
        committee = _awaited(growing, tick)
    tested = np.flatnonzero(~np.isnan(committee.left_out[: len(own)]))
    test = _Test(family, tested, outcomes[tested], trust[tested])
    # No table shows a chance that is far below one in its number of rows.
    furthest = float(np.log(2 * len(outcomes))) if family.link == "sigmoid" else np.inf
    own = own[tested].clip(-furthest, furthest)
    gaps = committee.left_out[tested] - own
    weight = min(_WEIGHTS, key=lambda weight: test.losses(own + weight * gaps).sum())
    margins = own + weight * gaps
    knees = np.quantile(margins, [0.2, 0.8])
    blend = Blend(
        axes=tuple(axes),
        structure=structure,
        committee=committee,
        weight=weight,
        knees=knees,
        bends=test.bends(margins, knees),
        common=_common(own),
        discord=float(np.mean(gaps**2)),
        typical=float(np.median(structure.predict(sample.rows.take(slice(500)))[1])) + 1e-12,
        furthest=furthest,
    )
    return blend, test, margins


def _common(margins: Floats) -> tuple[float, float]:
    return margins.mean() - margins.std(), margins.mean() + margins.std()


def _awaited[T](future: Future[T], tick: Callable[[], None]) -> T:
    while not wait([future], 0.05).done:
        tick()
    return future.result()


def _judge(
    model: Model, output: int, blend: Blend, test: _Test, margins: Floats, numbers: Floats
) -> tuple[Judge, Floats]:
    """Whom to believe, and their margins on the test's rows."""
    own: Blend | Indifference = blend
    variance = float(blend.predict(numbers[:500])[1].mean())
    plain = float(test.family.margin(test.outcomes.mean()))
    if not test.excess(margins, np.full(len(margins), plain)) < -_CLEARLY:
        variance += margins.var()
        own = Indifference(plain, variance)
    ratio = times_the_table(model, output)
    if ratio < _MANY_TIMES:
        return own, margins
    modelled = test.family.margin_of(predictions_of(model, numbers[test.rows])[:, output])
    theirs = blend.committee.left_out[test.rows]
    if test.excess(modelled, theirs) > 1:
        return own, margins
    # The error variance of trees falls with about the root of the number of rows.
    error = float(np.mean((modelled - theirs) ** 2) / np.sqrt(ratio))
    variance = max(variance, float(np.mean((modelled - margins) ** 2)) - error)
    weight = variance / (variance + error)
    return Deference(model, output, test.family, own, weight, error, _common(modelled)), modelled


class _Test(NamedTuple):
    """Outcomes against which to try margins that were made without them."""

    family: Family
    rows: Indices
    outcomes: Floats
    trust: Floats

    def losses(self, margins: Floats) -> Floats:
        return self.trust * self.family.deviance(self.outcomes, margins)

    def bends(self, margins: Floats, knees: Floats) -> Floats:
        """The slopes of the errors in the two tails, by ridge regression."""
        weights, responses = self.family.linearised(self.outcomes, margins)
        weights, errors = weights * self.trust, responses - margins
        noise = float(weights @ errors**2) / self.trust.sum() if self.family.noisy else 1.0
        moments = Moments.of(tails(margins, knees), weights, errors, self.trust.sum())
        return Posterior.given(moments, np.full(2, _USUAL_BEND**2), noise + 1e-12).mean.clip(
            -0.7, 0.5
        )

    def excess(self, margins: Floats, rivals: Floats) -> float:
        """By how many standard errors some margins do worse than their rivals."""
        excess = self.losses(margins) - self.losses(rivals)
        return float(excess.mean() / (excess.std() + 1e-300) * np.sqrt(self.trust.sum()))


def _without_slips(outcomes: Floats) -> Floats:
    """Outcomes with the wildest drawn in, since one slipped decimal point would ruin the fit."""
    low, high = np.quantile(outcomes, [0.005, 0.995], method="lower")
    return outcomes.clip(2 * low - high, 2 * high - low) if low < high else outcomes


def _family(model: Model, output: int, chosen: Indices, outcomes: Floats) -> Family:
    """Amounts whose noise clearly grows with their size get a log link."""
    if model.output_info[output].probability:
        return Family("sigmoid")
    if outcomes.min() >= 0:
        cells = model.data_cells[chosen[:_RANKING_ROWS]]
        means = model.apply_link(model.margins(cells))[:, output].clip(outcomes.mean() / 20)
        squares = (outcomes[: len(means)] - means) ** 2 + 1e-9 * outcomes.var()
        if (
            np.log(squares.mean() / np.mean(squares / means)) - np.log(means).mean()
            > _GROWING_NOISE
        ):
            return Family("exp", 0.0, float(outcomes.mean()))
    return Family("identity", float(outcomes.mean()), float(outcomes.std()))


def _axes(
    model: Model, numbers: Floats, outcomes: Floats, family: Family, tick: Callable[[], None]
) -> list[Axis]:
    """The inputs that tell rows apart, strongest first."""
    axes = []
    for index, feature in enumerate(model.features):
        tick()
        if axis := Axis.fitted(index, feature, numbers[:, index], outcomes):
            axes.append(axis)
    axes = axes or [Axis(0, 1, *np.empty((3, 0)))]
    order = rank_axes(axes, numbers, outcomes, family, tick)
    return [axes[position] for position in order[:_MOST_INPUTS]]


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
