"""The setting that the data supports best."""

import threading
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ..analysis.realism.restrictions import restrictions_for
from ..model.constraints import NO_LIMITS, Constraints
from ..model.ensemble import Model
from ..model.query import Goal, Query, Start
from ..search.options import Run, RunOptions, running
from ..search.progress import Progress
from ..search.results import result_at
from .opinion.consulting import Consultation, as_recommendation, models_own
from .opinion.opinions import Opinion
from .opinion.tracing import landmarks, traced
from .opinion.views import opinions_for
from .recommendation import Recommendation

__all__ = ["Recommendation", "adopt", "prepare", "recommend", "recommended"]

_SECONDS_PER_REPORT = 0.1


def recommend(
    model: Model,
    limits: Constraints | None = None,
    goal: Goal = "max",
    *,
    start: Start | None = None,
    output: Hashable | None = None,
    objective: str | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    costs: Mapping[str, float] | None = None,
    prices: Mapping[str, Any] | None = None,
    tolerances: Mapping[str, float | str] | None = None,
    **options: Unpack[RunOptions],
) -> Recommendation:
    """Find the setting that the real outcomes support best, and say what to expect there.

    `optimize` finds where the model's errors add up; this asks a second opinion on the model's
    table. It obeys the data's laws, makes only changes that earn their place, and leaves room
    for a target or a bound to come true. Without outcomes it adds only the laws.

    Parameters
    ----------
    model : Model
    limits, goal, start, output, objective, at_least, at_most, costs, prices, tolerances
        As for a `Query`.
    **options
        See `RunOptions`: ``time_limit``, ``client``, ``threads``, ``progress`` and ``cancel``.

    Returns
    -------
    Recommendation
        Its ``expected`` has the likely real outcome, and ``chance`` that of meeting a target.

    Raises
    ------
    ConstraintError
        If no input obeys the limits.

    Examples
    --------
    >>> found = ee.recommend(ee.demo(), ee.Constraints(locked={"age": 28}))
    >>> found.expected.low < found.expected.value < found.expected.high
    True
    """
    query = Query(
        goal=goal,
        objective=objective,
        output=output,
        at_least=at_least,
        at_most=at_most,
        limits=NO_LIMITS if limits is None else limits,
        start=start,
        costs=costs,
        prices=prices,
        tolerances=tolerances,
        basis="data",
    )
    return recommended(model, query, **options)


def recommended(model: Model, query: Query, **options: Unpack[RunOptions]) -> Recommendation:
    """`recommend` for a query."""
    with running(**options) as run:
        return advise(model, query.checked(model), run, explain=True)


def advise(model: Model, query: Query, run: Run, *, explain: bool = False) -> Recommendation:
    """`recommended` for loops: it takes a checked query, and names a blocker only if asked."""
    lawful = replace(query, limits=replace(query.limits, lawful=True), basis="model")
    try:
        opinions = _opinions(model, lawful, _ticker(run))
    except _Cancelled:
        return Recommendation(None, np.nan, np.nan, "cancelled", model, query, run.seconds)
    if not opinions:
        return as_recommendation(models_own(model, lawful, run, explain), query)
    run.refuse_checkpoint("A recommendation")
    laws = restrictions_for(model, lawful.limits, lawful.start)
    found = Consultation(model, lawful, opinions, laws, _in_users_terms(model, query, run)).answer(
        explain
    )
    run.report(
        lambda: Progress.at(found.point, found.prediction, found.objective, np.nan, run.seconds)
    )
    return replace(found, query=query, cohort=laws.cohort, seconds=run.seconds)


def prepare(
    model: Model, query: Query, tick: Callable[[], None] = lambda: None
) -> dict[Hashable, Any]:
    """Do the slow part of a checked query's recommendation; the result can be pickled.

    ``tick`` is called now and then, from any thread, and may raise to stop it.
    """
    prepared: dict[Hashable, Any] = {}
    for output, opinion in _opinions(model, query, tick).items():
        prepared["opinion", output] = opinion
        prepared["landmarks", output] = landmarks(model, output, opinion)
        prepared["traced", output] = traced(model, output, opinion)
    return prepared


def adopt(model: Model, prepared: Mapping[Hashable, Any]) -> None:
    """Give a copy of a model what `prepare` found for the original."""
    for key, value in prepared.items():
        model.derived(key, lambda: value)  # noqa: B023


class _Cancelled(Exception):
    pass


def _ticker(run: Run) -> Callable[[], None]:
    """What a long fit calls now and then, to be heard of and to be stopped."""
    last, caller = -np.inf, threading.current_thread()

    def tick() -> None:
        nonlocal last
        if threading.current_thread() is caller and time.monotonic() - last >= _SECONDS_PER_REPORT:
            last = time.monotonic()
            run.report(lambda: Progress.at(None, np.nan, np.nan, np.nan, run.seconds))
        if run.is_cancelled:
            raise _Cancelled

    return tick


def _opinions(model: Model, query: Query, tick: Callable[[], None]) -> dict[int, Opinion]:
    opinions = opinions_for(model, query, tick)
    for output, opinion in opinions.items():
        traced(model, output, opinion, tick)
    return opinions


def _in_users_terms(model: Model, query: Query, run: Run) -> Run:
    """A run whose listener hears the model's predictions, and no bound."""
    listener = run.options.get("progress")
    if not callable(listener):
        return run

    def translate(progress: Progress) -> None:
        best = progress.point and result_at(model, query, progress.point, "time_limit", 0)
        values = (best.prediction, best.objective) if best else (np.nan, np.nan)
        listener(Progress.at(progress.point, *values, np.nan, run.seconds))

    return run.changed(progress=translate)
